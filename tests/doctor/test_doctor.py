"""`splice doctor`, on the test vendors."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from splice.ir.builder import GraphBuilder
from splice.ir.work import count_macs
from splice.tools.doctor import machine
from tests.support.models import add_softmax_add, demo_model
from tests.support.needs import need_model


def by_id(report):
    return {vendor["id"]: vendor for vendor in report["vendors"]}


def test_each_device_is_described(cli, test_vendors):
    options = "--option", "demanding.async=1", "--option", "demanding.descriptors=1"
    report = cli(
        "doctor",
        "--vendors",
        "demanding,cpu,reference",
        "--library-dir",
        test_vendors,
        *options,
        "--json",
    ).json
    vendors = by_id(report)
    demanding = vendors["demanding"]
    assert [demanding[key] for key in ("version", "abi_version", "compiler")] == [
        "3",
        "1.1",
        "device",
    ]
    vault, rows = demanding["devices"]
    assert (vault["virtual"], vault["dedicated_memory"], vault["runs_async"]) == (True, True, True)
    assert (vault["imports"], vault["shares"]["cpu"]) == (["its own kind 0x10007"], [])
    assert (rows["imports"], rows["shares"]["cpu"]) == (
        ["host", "shared memory", "dma-buf"],
        ["host"],
    )
    assert list(rows["operators"]) == ["ADD"]
    assert set(rows["formats"].values()) == {"it only adds"}

    (cpu,), (reference,) = vendors["cpu"]["devices"], vendors["reference"]["devices"]
    assert (cpu["virtual"], cpu["fallback"], reference["fallback"]) == (False, False, True)
    assert cpu["formats"]["int8 per channel"] is None
    assert (cpu["contiguous_memory"], cpu["layout"]) == (False, "dense")
    assert set(reference["formats"].values()) == {None}
    assert len(reference["operators"]) == report["operators_asked"] > 100


def test_libraries_that_fail_or_crash_are_lines_in_the_report(cli, host_build, tmp_path):
    for place, name in (
        ("remote", "stillborn"),
        ("vendors/faulty", "driverless"),
        ("vendors/faulty", "major"),
    ):
        shutil.copy(
            host_build.directory / "tests" / place / f"libsplice_vendor_{name}.so", tmp_path
        )
    (tmp_path / "libsplice_vendor_empty.so").touch()
    outcome = cli(
        "doctor", "--library-dir", tmp_path, "--vendors", "stillborn,driverless,major,empty"
    )
    assert outcome.status == 0
    for words in ("SIGSEGV", "libacme.so is not installed", "built for ABI 2.3", "no ELF header"):
        assert any("Not usable" in line and words in line for line in outcome.out.splitlines())


def test_a_model_is_divided_into_pieces(cli, saved, test_vendors):
    arguments = "--vendors", "demanding,cpu", "--library-dir", test_vendors
    vendors = by_id(cli("doctor", saved(add_softmax_add()), *arguments, "--json").json)
    declined = {"operator": "SOFTMAX", "count": 1, "macs": 0, "reason": "it only adds"}
    share = {"operators": 3, "macs": 0, "pieces": 2, "declined": [declined]}
    assert vendors["demanding"]["devices"][0]["model"] == share

    lines = cli("doctor", saved(demo_model()), *arguments, "--operators").out.splitlines()
    rows = [line.split() for line in lines]
    assert ["cpu", "100%"] in [row[:2] for row in rows]
    assert ["demanding", "0%"] in [row[:2] for row in rows]
    assert any(row[:3] == ["CONV_2D", "-", "-"] and "int8" in row for row in rows)


def test_mobilenet_has_the_macs_that_its_authors_give(cli):
    report = cli(
        "doctor", need_model("mobilenet_v2_100_224_int8"), "--vendors", "cpu", "--json"
    ).json
    assert round(report["model"]["macs"], -7) == 300_000_000


@pytest.mark.parametrize(
    ("kind", "shapes", "attributes", "expected"),
    [
        ("CONV_2D", [(1, 4, 4, 6), (8, 3, 3, 3)], {"stride_w": 1, "stride_h": 1}, 16 * 8 * 27),
        ("FULLY_CONNECTED", [(2, 5), (7, 5)], {}, 2 * 7 * 5),
        ("BATCH_MATMUL", [(3, 2, 5), (3, 5, 7)], {}, 3 * 2 * 7 * 5),
        ("BATCH_MATMUL", [(3, 5, 2), (3, 5, 7)], {"adj_x": 1}, 3 * 2 * 7 * 5),
        ("RNN", [(2, 5), (7, 5), (7, 7), (7,), (2, 7)], {}, 2 * 7 * (5 + 7)),
        ("ADD", [(2, 5), (2, 5)], {}, 0),
    ],
)
def test_macs(kind, shapes, attributes, expected):
    builder = GraphBuilder()
    operands = [builder.constant(np.zeros(shape, np.float32)) for shape in shapes]
    if kind == "RNN":
        builder.tensors[-1] = replace(builder.tensors[-1], is_state=True)
    graph = builder.graph([builder.operator(kind, operands, **attributes)])
    assert count_macs(graph, graph.operators[0]) == expected


def test_a_launcher_shows_the_far_side_only(cli):
    report = cli("doctor", "--launcher", "env", "--vendors", "cpu", "--json").json
    assert report["machine"] is None
    assert "CONV_2D" in by_id(report)["cpu"]["devices"][0]["operators"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--vendors", "cup"], "there is no vendor 'cup'"),
        (["--option", "cup.isa=neon"], "there is no vendor 'cup'"),
        (["--option", "cpu.colour=red"], "colour"),
        (["absent.tflite", "--vendors", "cpu"], "absent.tflite: cannot read the file"),
    ],
    ids=str,
)
def test_mistakes_are_refused(arguments, words, cli):
    cli("doctor", *arguments).assert_refused(words)


def fake_machine(root, features, cores):
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("".join(f"Features\t: {line}\n\n" for line in features))
    for number, (capacity, khz) in enumerate(cores):
        folder = root / f"sys/devices/system/cpu/cpu{number}"
        (folder / "cpufreq").mkdir(parents=True)
        (folder / "cpufreq/cpuinfo_max_freq").write_text(f"{khz}\n")
        if capacity:
            (folder / "cpu_capacity").write_text(f"{capacity}\n")
    return machine.describe(root)


@pytest.mark.parametrize(
    ("cores", "expected"),
    [
        (
            [(414, 1800000)] * 2 + [(1024, 2400000), (1002, 2352000)],
            {"big": (2, 3), "little": (0, 1)},
        ),
        ([(0, 1000000), (0, 2000000), (0, 3000000)], {"big": (2,), "middle": (1,), "little": (0,)}),
        ([(1024, 1500000)] * 2, {"": (0, 1)}),
        ([], {}),
    ],
)
def test_big_and_little_cores(cores, expected, tmp_path):
    assert {c.role: c.cores for c in fake_machine(tmp_path, [], cores).clusters} == expected


def test_a_board_and_its_cores_are_named(tmp_path):
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/model").write_text("Radxa ROCK 5B\0")
    cores = [("0x41", "0xd05")] * 2 + [("0x41", "0xd0b"), ("0x51", "0xd05")]
    text = "".join(f"CPU implementer\t: {maker}\nCPU part\t: {part}\n\n" for maker, part in cores)
    (tmp_path / "proc/cpuinfo").write_text(text)
    found = machine.describe(tmp_path)
    assert found.board == "Radxa ROCK 5B"
    assert found.processors == ("Cortex-A55", "Cortex-A76", "implementer 0x51, part 0xd05")


def test_an_instruction_counts_only_if_every_core_has_it(tmp_path):
    found = fake_machine(tmp_path, ["fp asimd asimddp i8mm", "fp asimd asimddp"], [])
    assert (found.vector_instructions, found.dot_product_instructions) == (("NEON",), ("dotprod",))
