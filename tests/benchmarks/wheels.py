"""The `cpu` vendor of each wheel in dist/, beside one built from source: `./dev bench wheels`.

This machine's wheel is timed. On x86-64, qemu also counts the instructions of the AArch64 one,
unless `--times` is given.
"""

import platform
import statistics
import sys
import tempfile
import zipfile
from pathlib import Path

import splice
from tests.benchmarks import arm
from tests.benchmarks.method import MODELS, SETTLE_SECONDS, compare, processor
from tests.benchmarks.sets import FLOAT, QUANTIZED
from tests.support import native
from tests.support.models import random_inputs
from tests.support.needs import ROOT
from tools.models import default_folder

ENCODERS = ["minilm_f32", "minilm_dyn8", "minilm_dyn4b32"]
ON_ARM = ["mlperf_kws_int8", "mlperf_vww_int8", "mobilenet_v2_100_224_int8", "mlperf_vww_f32"]


def unpack_vendors(machine, folder):
    wheels = list((ROOT / "dist").glob(f"*-{splice.__version__}-*_{machine}.whl"))
    if not wheels:
        sys.exit(f"dist has no wheel for {machine}; run ./dev wheels")
    with zipfile.ZipFile(wheels[0]) as archive:
        member = "splice/sdk/vendors/libsplice_vendor_cpu.so"
        return Path(archive.extract(member, folder / machine)).parent


def time_ratio(path, vendors, threads):
    with (
        splice.load(path, ["cpu"], threads=threads, library_dirs=[vendors]) as wheel,
        splice.load(path, ["cpu"], threads=threads) as source,
    ):
        inputs = random_inputs(source)
        sides = wheel.bind(inputs).run, source.bind(inputs).run
        return compare(*sides, 9, 0.05, SETTLE_SECONDS * (threads > 1)).ratio


def print_table(columns, sets):
    """Each set maps a model's name to its ratios."""
    print(f"\n| Model | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
    for rows in filter(None, sets):
        means = map(statistics.geometric_mean, zip(*rows.values(), strict=True))
        for name, ratios in (*rows.items(), ("Geometric mean", means)):
            print(f"| {name} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |", flush=True)


def print_times(folder):
    vendors = unpack_vendors(platform.machine(), folder)
    sets = [[MODELS / f"{name}.tflite" for name in names] for names in (QUANTIZED, FLOAT)]
    sets.append([p for name in ENCODERS if (p := default_folder() / f"{name}.tflite").exists()])
    print(f"The wheel's time over the source build's, on {processor()}")
    print_table(
        ["1 thread", "2 threads"],
        ({p.stem: [time_ratio(p, vendors, n) for n in (1, 2)] for p in paths} for paths in sets),
    )


def print_instructions(folder):
    runner, source = arm.programs_of(native.build("aarch64"))
    wheel, rows = unpack_vendors("aarch64", folder), {}
    for name in ON_ARM:
        inputs = arm.save(name, folder)
        rows[name] = [
            arm.count_instructions(runner, wheel, part, folder, inputs)
            / arm.count_instructions(runner, source, part, folder, inputs)
            for part in arm.PROCESSORS
        ]
    print("\nThe AArch64 wheel's instructions over the source build's")
    print_table(arm.PROCESSORS, [rows])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as drafts:
        print_times(Path(drafts))
        if platform.machine() != "aarch64" and "--times" not in sys.argv:
            print_instructions(Path(drafts))
