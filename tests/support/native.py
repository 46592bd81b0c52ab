"""Builds the C libraries and C tests with plain meson, for this machine or for an emulated one."""

import contextlib
import fcntl
import functools
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from tests.support.needs import ROOT, SKIP_SLOW, need_program, need_sanitizers

CROSS = {
    "aarch64": ("aarch64-linux-gnu", "qemu-aarch64", "arm64"),
    "armv7": ("arm-linux-gnueabihf", "qemu-arm", "armhf"),
}
SANITIZE = [
    "-Db_sanitize=address,undefined",
    "-Db_lundef=false",
    "-Dc_args=-fno-sanitize-recover=all -g1",  # Lines are enough for a report, and quicker.
    "-Doptimization=1",
]
LIBFUZZER = [
    "-Dlibfuzzer=true",
    "-Dc_args=-fno-sanitize-recover=all -fsanitize=fuzzer-no-link -g1",
    "-Dwerror=false",
]
COMPILERS = {"libfuzzer": "clang", "musl": "musl-gcc"}
THREAD = ["-Db_sanitize=thread", "-Db_lundef=false", "-Doptimization=0", "-Dc_args=-g1"]


def run(*command, variables=None, **options):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "PATH": path, **(variables or {})},
        **options,
    )
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


@dataclass(frozen=True)
class Build:
    name: str
    directory: Path

    @property
    def vendor_dirs(self):
        places = "vendors/reference", "vendors/cpu", "tests/vendors/demanding"
        return [self.directory / place for place in places]

    @property
    def compiler(self):
        return f"{CROSS[self.name][0]}-gcc" if self.name in CROSS else "cc"

    @property
    def library(self):
        return self.directory / "dispatch_core" / "libsplice.so"

    def launcher(self, cpu=None):
        if self.name not in CROSS:
            return []
        triple, qemu, _ = CROSS[self.name]
        return [qemu, "-L", f"/usr/{triple}", *(["-cpu", cpu] if cpu else [])]

    def run(self, program, *arguments, cpu=None):
        path = self.directory / "tests" / "c" / program
        return run(*self.launcher(cpu), path, *arguments, timeout=600)

    def run_plans(self, jobs, folder, cpu=None, threads=2, side="end", **options):
        """Runs each (plan, inputs) in the C runtime. Gives each one's outputs, and the kernels
        that ran. `side` is where each tensor meets a guard page, and the options are for `cpu`.
        """
        stems = [folder / str(index) for index in range(len(jobs))]
        for stem, (plan, inputs) in zip(stems, jobs, strict=True):
            stem.with_suffix(".plan").write_bytes(bytes(plan.encoded))
            stem.with_suffix(".in").write_bytes(b"".join(array.tobytes() for array in inputs))
        directories = ":".join(map(str, self.vendor_dirs))
        settings = [f"{key}={value}" for key, value in options.items()]
        said = self.run("run_plans", directories, threads, side, *settings, *stems, cpu=cpu)
        kernels = set(said.replace("+", " ").split())
        results = []
        for stem, (plan, _) in zip(stems, jobs, strict=True):
            with stem.with_suffix(".out").open("rb") as file:
                results.append(
                    [
                        np.fromfile(file, p.dtype, int(np.prod(p.shape))).reshape(p.shape)
                        for p in plan.outputs
                    ]
                )
        return results, kernels


def _linux_headers():
    """Debian's musl-gcc lacks these, and must not see the glibc headers beside them."""
    folder, multiarch = ROOT / "build" / "linux-headers", run("cc", "-print-multiarch").strip()
    folder.mkdir(parents=True, exist_ok=True)
    for source in ("linux", "asm-generic", f"{multiarch}/asm"):
        with contextlib.suppress(FileExistsError):
            (folder / Path(source).name).symlink_to(f"/usr/include/{source}")
    return folder


@functools.cache
def build(name):
    """`name` is "host", "sanitized", "thread", "libfuzzer", "musl", or a key of CROSS."""
    if os.environ.get(SKIP_SLOW) and name not in ("host", "aarch64"):
        pytest.skip(f"only --all and --slow make the {name} build")
    options = ["-Dtests=true", f"-Dwerror={str('CI' in os.environ).lower()}"]
    if name in CROSS:
        triple, qemu, debian = CROSS[name]
        need_program(f"{triple}-gcc", f"gcc-{triple} libc6-dev-{debian}-cross")
        need_program(qemu, "qemu-user")
        options += ["--cross-file", ROOT / "tools" / "cross" / f"{name}.ini"]
    elif name == "sanitized":
        need_sanitizers()
        options += SANITIZE
    elif name == "thread":
        need_sanitizers("thread")
        options += THREAD
    elif name == "libfuzzer":
        need_program("clang", "clang libclang-rt-dev llvm")
        options += [*SANITIZE, *LIBFUZZER]
    elif name == "musl":
        need_program("musl-gcc", "musl-tools")
        options += ["-Doptimization=1", f"-Dc_args=-idirafter {_linux_headers()}"]
    directory = ROOT / "build" / name
    directory.mkdir(parents=True, exist_ok=True)
    with (directory.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Test processes run side by side.
        if not (directory / "build.ninja").exists():
            variables = {"CC": COMPILERS[name]} if name in COMPILERS else {}
            run("meson", "setup", directory, ROOT, *options, variables=variables)
        run("meson", "compile", "-C", directory)
    return Build(name, directory)
