"""Mesa's Mali compiler, with no Mali.

Only Debian's arm64 Mesa has the Panfrost driver. It runs under qemu, on a shim of the kernel's
driver that claims to be any Mali and executes nothing.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support import debian_arm
from tests.support.needs import ROOT

HERE = Path(__file__).parent
GPU_IDS = {"G52": "7212", "G610": "a867", "G720": "c800:4"}
PROGRAMS = {
    "apt-get": "apt",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "qemu-aarch64": "qemu-user",
}
PACKAGES = ("mesa-opencl-icd", "mesa-drm-shim", "ocl-icd-libopencl1")
LIBRARIES = "usr/lib/aarch64-linux-gnu"


@dataclass(frozen=True)
class Program:
    """What the vendor asked a driver to build."""

    kernel: str
    options: str
    source: str

    @property
    def label(self):
        """Its name in profiles."""
        macros = dict(word[2:].partition("=")[::2] for word in self.options.split()[1:])
        types = [macros.pop(key) for key in ("FIRST", "SECOND", "THIRD", "RESULT") if key in macros]
        tile = [f"{macros.pop('ROWS')}x{macros.pop('COLUMNS')}"] if "ROWS" in macros else []
        features = [key.lower() for key, value in macros.items() if not value]
        return "_".join(
            [*(types if len(set(types)) > 1 else types[:1]), self.kernel, *tile, *features]
        )


def run(*command, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout[-3000:]}")
    return result.stdout


class Mesa:
    """Keeps Mesa, and the output of every build, in `folder`."""

    def __init__(self, folder):
        for program, packages in PROGRAMS.items():
            if not shutil.which(program):
                raise RuntimeError(f"needs {program}: apt-get install {packages}")
        self._folder, self._root = folder, folder / "root"
        (folder / "builds").mkdir(parents=True, exist_ok=True)
        if not self._root.exists():
            print(f"Unpacking Debian's Mesa for arm64 in {folder}...", flush=True)
            debian_arm.unpack(PACKAGES, self._root)
        self.version = (self._root / "version").read_text().partition("-")[0]
        compiler = "aarch64-linux-gnu-gcc", f"-I{ROOT}/vendors"
        run(*compiler, "-shared", "-fPIC", HERE / "sync_files.c", "-o", folder / "sync_files.so")
        loader = self._root / LIBRARIES / "libOpenCL.so.1", "-Wl,--allow-shlib-undefined"
        run(*compiler, HERE / "build_programs.c", *loader, "-o", folder / "build_programs")

    def _emulate(self, gpu, *arguments):
        shim = self._root / LIBRARIES / "libpanfrost_noop_drm_shim.so"
        variables = {
            "PAN_GPU_ID": GPU_IDS[gpu],
            "RUSTICL_ENABLE": "panfrost",
            "OCL_ICD_VENDORS": str(self._root / "etc/OpenCL/vendors"),
            "BIFROST_MESA_DEBUG": "shaderdb,shaders",
            "MESA_SHADER_CACHE_DISABLE": "true",  # A cached kernel prints nothing.
        }
        return run(
            *("qemu-aarch64", "-L", self._root, "-cpu", "cortex-a72"),
            *("-E", f"LD_PRELOAD={self._folder / 'sync_files.so'}:{shim}"),
            *(self._folder / "build_programs", *arguments),
            env=os.environ | variables,
        )

    def describe(self, gpu):
        """The lines that build_programs.c prints about the device."""
        kept = self._folder / f"builds/{self.version}-{gpu}"
        if not kept.exists():
            kept.write_text(self._emulate(gpu))
        return re.findall(r"^device: (.*)$", kept.read_text(), re.MULTILINE)

    def _output_path(self, gpu, program):
        key = hashlib.sha256(repr((self.version, gpu, program)).encode()).hexdigest()
        return self._folder / "builds" / key[:32]

    def compile(self, gpu, programs):
        """What the compiler prints for each program: its statistics and its disassembly."""
        new = [each for each in programs if not self._output_path(gpu, each).exists()]
        with tempfile.TemporaryDirectory() as scratch:
            arguments = []
            for number, program in enumerate(new):
                (source := Path(scratch, f"{number}.cl")).write_text(program.source)
                arguments += [program.kernel, program.options, source]
            output = self._emulate(gpu, *arguments) if new else ""
        for program, part in zip(new, re.split(r"(?m)^== \d+\n", output)[1:], strict=True):
            self._output_path(gpu, program).write_text(part)
        return [self._output_path(gpu, each).read_text() for each in programs]
