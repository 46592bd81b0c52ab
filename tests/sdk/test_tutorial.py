"""Follows docs/vendor-tutorial.md, from a wheel, in an empty environment outside the checkout.

A `sh` block is run, a `diff` block is applied to the vendor's source, and each line of a `text`
block must be in what the last commands printed.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import splice
from tests.bridges.stock import Interpreted, assert_all_identical, litert
from tests.support.models import random_inputs, with_logits
from tests.support.needs import ROOT, missing, need_model

BLOCKS = re.findall(
    r"^```(\w+)\n(.*?)^```", (ROOT / "docs/vendor-tutorial.md").read_text(), re.M | re.S
)
MODEL = "mlperf_resnet8_int8"


class Shell:
    """Runs scripts one after another, as if they were typed into one terminal."""

    def __init__(self, folder, **variables):
        self._state = folder / ".state"
        self.folder = folder
        # Nothing of this checkout's environment: only the Python that it was made from.
        path = [Path(sys.executable).resolve().parent, *os.environ["PATH"].split(os.pathsep)]
        outside = [str(p) for p in path if not Path(p).is_relative_to(sys.prefix)]
        kept = {k: v for k, v in os.environ.items() if not re.match("PYTHON|PYTEST|VIRTUAL", k)}
        self._variables = {**kept, "PATH": os.pathsep.join(outside), **variables}

    def run(self, script):
        # `set -e` overlooks a failure before `&&`.
        script = f"{script.replace(' && ', '; ')}\nenv -0 > '{self._state}'"
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.folder,
            env=self._variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode and "NewConnectionError" in done.stdout:
            missing(
                "needs a package index, to build a wheel and install it in an empty environment"
            )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        self._variables = dict(v.split("=", 1) for v in self._state.read_text().split("\0") if v)
        self.folder = Path(self._variables["PWD"])
        return done.stdout


def apply(diff, path):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    source = path.read_text()
    assert source.count(old) == 1, diff
    path.write_text(source.replace(old, new))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell = Shell(folder, PYTHON=sys.executable, ROOT=str(ROOT))
    shell.run('"$PYTHON" -m pip wheel --no-deps -Cbuild-dir="$ROOT/build/wheel" "$ROOT"')
    return next(folder.glob("*.whl"))


def test_the_tutorial(wheel, tmp_path):
    model = need_model(MODEL)
    shell, printed = Shell(tmp_path, SPLICE=str(wheel), MODEL=str(model)), ""
    for kind, block in BLOCKS:
        if kind == "sh":
            printed = shell.run(block)
        elif kind == "diff":
            apply(block, shell.folder / "acme.c")
        else:
            assert all(line in printed for line in block.splitlines()), f"{block}\n{printed}"
        if kind == "sh" and "meson compile" in block:
            assert "warning:" not in printed

    # Every part of the SDK is in the wheel, and works from there.
    config = json.loads(shell.run("splice config --json"))
    assert all(Path(config[k]).is_relative_to(tmp_path) for k in config if k.endswith("_dir"))
    shell.run("""
        splice compile "$MODEL" --library-dir build --vendors acme -o model.splice
        SPLICE_LIBRARY_PATH=build "$(splice config --program-dir)/splice-run" model.splice
    """)
    assert list(Path(config["litert_dir"]).glob("libLiteRtDispatch_*.so"))
    data = with_logits(model.read_bytes())
    delegates = [
        litert("interpreter").load_delegate(config["tflite_delegate"], options)
        for options in (
            {"vendor": "acme", "library_dir": shell.folder / "build"},
            {"vendor": "cpu"},
        )
    ]
    reference = splice.load(data, ["reference"])
    inputs = random_inputs(reference)
    assert_all_identical(Interpreted(data, delegates).run(*inputs), reference.run(*inputs))
