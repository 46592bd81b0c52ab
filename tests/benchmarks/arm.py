"""Proxies for the speed of `cpu` on Arm, which need no Arm hardware: `./dev bench arm [MODEL...]`.

It needs the AArch64 cross compiler, qemu-user and llvm-19.
"""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np

import splice
from tests.benchmarks.method import MODELS
from tests.support import native
from tests.support.models import random_inputs
from tools.models import default_folder

PROCESSORS = ["cortex-a53", "cortex-a76", "max"]
# XNNPACK's millions for one inference, from ai-edge-litert 2.4.1's AArch64 wheel under qemu.
# For SmolLM2 that is one decode step. Each is the count for two inferences, less that for one.
# On `max`, the last three are with `sme=off`.
PEER = {
    "mlperf_kws_int8": (1.34, 0.72, 0.74),
    "mlperf_resnet8_int8": (5.02, 1.50, 1.26),
    "mlperf_vww_int8": (4.02, 1.93, 1.90),
    "mobilenet_v2_100_224_int8": (132.3, 49.6, 44.5),
    "mlperf_vww_f32": (5.51, 3.52, 3.52),
    "minilm_dyn8": (None, 195.5, 148.0),
    "smollm2_dyn8": (None, 74.8, 79.2),
    "smollm2_dyn4b32": (None, 81.2, 84.3),
}
# The file, the function, and the instruction that multiplies. Neoverse N1 has no i8mm.
LOOPS = [
    ("neon", "q8_gemm_4x16c1_neon_full", "smlal"),
    ("neon_dot", "q8_gemm_5x16c4_neon_dot_full", "sdot"),
    ("neon", "f32_gemm_5x16_neon_full", "fmla"),
    ("neon_fp16", "f16_gemm_4x16_neon_fp16_full", "fmla"),
]
ITERATIONS = 200


def save(name, folder):
    """Gives the options with which splice-run finds the inputs."""
    path = MODELS / f"{name}.tflite"
    path = path if path.exists() else default_folder() / path.name
    signature = "decode" if name.startswith("smollm2") else None
    with splice.load(path, ["cpu"], strict=True, signature=signature) as model:
        model.save(folder / "model.splice")
        if signature:
            return []  # They are then zeros.
        values = [np.ones(port.shape, port.dtype) for port in model.inputs]
        values = random_inputs(model) if len(values) == 1 else values
    for index, value in enumerate(values):
        value.tofile(folder / str(index))
    return [word for index in range(len(values)) for word in ("-i", folder / str(index))]


def count_instructions(runner, vendors, processor, folder, inputs):
    """For one inference of the model that `save` wrote, with the `cpu` in the folder `vendors`."""
    if not (plugin := folder / "count.so").exists():
        source = Path(__file__).with_name("count_instructions.c")
        native.run("cc", "-O2", "-shared", "-fPIC", source, "-o", plugin)
    command = [
        *("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", processor, "-plugin", plugin),
        *(runner, folder / "model.splice", *inputs, "--threads", 1, "--warm-up", 0),
        *("--library-dir", vendors, "--runs"),
    ]
    fewer, more = (int(native.run(*command, runs).split()[-1]) for runs in (1, 2))
    return more - fewer


def programs_of(build):
    return build.directory / "dispatch_core/runner/splice-run", build.directory / "vendors/cpu"


def print_instructions(build, folder, names):
    print(f"| Model | {' | '.join(PROCESSORS)} |\n{'|---' * 4}|")
    for name in names:
        inputs = save(name, folder)
        cells = []
        for processor, peer in zip(PROCESSORS, PEER[name], strict=True):
            if peer is None:
                cells.append("")
                continue
            count = count_instructions(*programs_of(build), processor, folder, inputs)
            cells.append(f"{count / 1e6:.4g} ({peer})")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def assembly(build, name):
    entries = json.loads((build.directory / "compile_commands.json").read_text())
    entry = next(each for each in entries if each["file"].endswith(f"microkernels/{name}.c"))
    words = shlex.split(entry["command"])
    return native.run(*words[: words.index("-MD")], "-S", "-o-", entry["file"], cwd=build.directory)


def inner_loop(text, function, multiply):
    """Of the function's loops that have no branch inside, the one that multiplies most."""
    body = re.search(rf"^{function}[.\w]*:\n(.*?)\.cfi_endproc", text, re.M | re.S)[1]
    body = re.sub(r"^(#|//).*\n", "", body, flags=re.M)  # What surrounds inline assembly.
    loops = re.findall(r"^(\.L\d+):\n((?:\t(?!b).*\n)*\tb\w*\t\1\n)", body, re.M)
    label, loop = max(loops, key=lambda each: each[1].count(multiply))
    return f"{label}:\n{loop}"


def simulate(loop, figure):
    command = "llvm-mca-19", "-mtriple=aarch64", "-mcpu=neoverse-n1", f"-iterations={ITERATIONS}"
    return float(re.search(rf"{figure}: +([\d.]+)", native.run(*command, input=loop))[1])


def print_loops(build):
    print("\n| Kernel | Multiplies with | Share of the peak on neoverse-n1 |\n|---|---|---|")
    for name, function, multiply in LOOPS:
        loop = inner_loop(assembly(build, name), function, multiply)
        multiplies = "".join(line for line in loop.splitlines(True) if multiply in line)
        share = (
            simulate(multiplies, "Block RThroughput") * ITERATIONS / simulate(loop, "Total Cycles")
        )
        print(f"| `{name}` | `{multiply}` | {share:.0%} |")


def main():
    build = native.build("aarch64")
    print("Millions of instructions for one inference, with XNNPACK's in brackets\n")
    with tempfile.TemporaryDirectory() as folder:
        print_instructions(build, Path(folder), sys.argv[1:] or PEER)
    print_loops(build)


if __name__ == "__main__":
    main()
