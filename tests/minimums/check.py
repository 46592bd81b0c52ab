"""For `./dev minimums`, which runs these on the oldest versions that pyproject.toml declares."""

from importlib import metadata

import onnx.parser
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.cli.conftest import cli, saved  # noqa: F401
from tests.support.models import adder

# ruff: noqa: F811  The fixtures are imported.


@pytest.mark.parametrize("declared", metadata.requires("splice-dispatch"))
def test_the_minimum_is_what_is_installed(declared):
    requirement = Requirement(declared)
    (minimum,) = (each.version for each in requirement.specifier if each.operator == ">=")
    assert Version(metadata.version(requirement.name)) == Version(minimum)


def test_help(cli):
    assert "new-vendor" in cli("--help").out
    assert "MODEL" in cli("run", "--help").out
    cli("run").assert_refused("MODEL")


def test_demo(cli):
    assert cli("demo", "--json").json["passed"]


def test_doctor(cli, saved):
    done = cli("doctor", saved(adder(dtype="int8")))
    assert (done.status, "Problem" in done.out) == (0, False), done.out + done.err
    assert "reference" in done.out


def test_conformance(cli):
    done = cli("conformance", "cpu")
    assert (done.status, "cpu conforms." in done.out) == (0, True), done.out + done.err


def test_vela_and_compare(cli, saved):
    assert cli("disassemble", saved(adder(dtype="int8")), "--json").json["streams"]
    report = cli("compare", saved(adder(dtype="int8")), "--vendors", "ethos_u_sim", "--json").json
    assert (report["vendors"][0]["compared"], report["faults"]) == (1, [])


def test_onnx(cli, saved):
    text = """
        <ir_version: 9, opset_import: ["" : 20]>
        main (float[2, 2] x) => (float y) {
            soft = Mish(x)
            y = Det(soft)
        }
    """
    path = saved(onnx.parser.parse_model(text).SerializeToString(), "model.onnx")
    cli("inspect", path).assert_refused("does not implement: Det")
    report = cli("compile", path, "--format", "onnxruntime", "-o", "out.onnx", "--json").json
    assert (report["contexts"], [each["kind"] for each in report["leftovers"]]) == (1, ["Det"])
