"""The kernels of `mali_opencl` under Mesa's Mali compiler: `./dev bench mali [MODEL...]`.

These are compiler statistics and not timings. It exits 1 if a kernel spills registers or uses
private memory. Builds are kept, so only the kernels that have changed are compiled again.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.method import MODELS
from tests.benchmarks.panfrost.mesa import GPU_IDS, Mesa
from tests.benchmarks.panfrost.statistics import read_statistics
from tests.benchmarks.panfrost.variants import record
from tests.benchmarks.sets import MODERN
from tools.models import default_folder

LAYERS = ("conv", "depthwise", "gemm")  # The kernels whose inner loop is multiply-adds.
BATCH = 12  # Programs for each start of qemu.
HEADINGS = (
    "Kernel",
    "Instructions",
    "Registers",
    "Spills:fills",
    "Private bytes",
    "Arithmetic cycles / MAC",
    "Load cycles / MAC",
    "Share of peak",
)


def public_models():
    """Those that are on this machine. Vela's output holds nothing that this vendor runs."""
    shared = [*MODELS.glob("*.tflite"), *MODELS.with_name("llm").glob("*.tflite")]
    modern = [default_folder() / name for name in MODERN if name.endswith(".tflite")]
    return sorted(p for p in (*shared, *modern) if p.exists() and "vela" not in p.name)


def measure(mesa, gpu, programs):
    batches = [programs[start : start + BATCH] for start in range(0, len(programs), BATCH)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for batch, outputs in zip(
            batches, pool.map(lambda b: mesa.compile(gpu, b), batches), strict=True
        ):
            yield from zip(batch, map(read_statistics, outputs), strict=True)


def print_row(cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def report(mesa, gpu, programs):
    """Prints a table, and returns the statistics of each program."""
    print(f"\n## {gpu}\n")
    print_row(HEADINGS)
    print_row(["---"] * len(HEADINGS))
    found = []
    for program, figures in measure(mesa, gpu, programs):
        found.append(figures)
        cycles = ["", "", ""]
        if (loop := figures.loop) and program.kernel in LAYERS:
            counts = loop.arithmetic_cycles, loop.loads
            cycles = [f"{count / loop.multiply_adds:.3f}" for count in counts]
            cycles.append(f"{loop.share_of_peak:.0%}")
        spills = f"{figures.spills}:{figures.fills}"
        sizes = figures.instructions, figures.registers, spills, figures.private_bytes
        print_row([f"`{program.label}`", *sizes, *cycles])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="the default is the public models")
    parser.add_argument("--gpu", action="append", choices=GPU_IDS, help="the default is all")
    parser.add_argument("--all", action="store_true", help="add the variants of the tests' cases")
    folder = default_folder().with_name("splice-mesa")
    parser.add_argument(
        "--folder", type=Path, default=folder, help="where Mesa and builds are kept"
    )
    arguments = parser.parse_args()
    if missing := [str(path) for path in arguments.models if not path.exists()]:
        parser.error(f"there is no {', '.join(missing)}")
    models, gpus = arguments.models or public_models(), arguments.gpu or list(GPU_IDS)
    try:
        mesa = Mesa(arguments.folder.resolve())
        found = [
            figures
            for gpu in gpus
            for figures in report(
                mesa, gpu, record(mesa.describe(gpu), models, arguments.all or not models)
            )
        ]
    except RuntimeError as cause:
        parser.exit(2, f"{cause}\n")
    spilling = sum(bool(figures.spills or figures.fills) for figures in found)
    private = sum(bool(figures.private_bytes) for figures in found)
    print(
        f"\nMesa {mesa.version}, {len(models)} models, {', '.join(gpus)}: of {len(found)} builds, "
        f"{spilling} spill and {private} use private memory"
    )
    sys.exit(1 if spilling or private else 0)


if __name__ == "__main__":
    main()
