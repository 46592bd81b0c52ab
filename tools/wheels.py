"""Builds a manylinux wheel, and an archive of the C libraries alone, for each processor.

gcc compiles, because the kernels are tuned and measured with it. zig supplies glibc 2.28's headers
for each processor, and links against that version's symbols. A wheel uses Python's stable ABI, so
one file serves Python 3.10 and later.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from importlib import resources
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "wheels"
DIST = ROOT / "dist"
PROCESSORS = ("x86_64", "aarch64")
GLIBC = "2.28"
OLDEST_PYTHON = "cp310"


def run(*command: object, **variables: str) -> str:
    """Gives what the command prints. If it fails, that is shown."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | variables
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}./dev wheels: {command[0]} failed")
    return done.stdout


def platform_tag(processor: str) -> str:
    return f"manylinux_{GLIBC.replace('.', '_')}_{processor}"


def python_headers(processor: str) -> Path:
    """Debian's Python.h looks for its configuration in a folder named after the processor. The
    stable ABI is the same on both, so this machine's serves.
    """
    folder = BUILD / "include"
    name = f"python{sysconfig.get_python_version()}"
    link = folder / f"{processor}-linux-gnu" / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(Path("/usr/include", sysconfig.get_config_var("MULTIARCH") or "", name))
    return folder


def header_flags(zig: str, processor: str) -> list[str]:
    """zig's headers for the C library in place of this machine's, and then gcc's own."""
    family = {"x86_64": "x86"}.get(processor, processor)
    names = f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any"
    folders = [
        *(Path(zig).parent / "lib" / "libc" / "include" / name for name in names),
        python_headers(processor),
    ]
    version = f"-D__GLIBC_MINOR__={GLIBC.partition('.')[2]}"
    return [
        "-nostdinc",
        version,
        *(f"-isystem{folder}" for folder in folders),
        "-iwithprefix",
        "include",
    ]


def write_cross_file(processor: str) -> Path:
    gcc, zig = f"{processor}-linux-gnu-gcc", str(resources.files("ziglang") / "zig")
    if not shutil.which(gcc):
        package = f"gcc-{processor.replace('_', '-')}-linux-gnu"
        sys.exit(f"./dev wheels: it needs {gcc}, from Debian's {package}")
    wrapper = ROOT / "tools" / "cross" / "manylinux-cc"
    compiler = [str(wrapper), gcc, zig, f"{processor}-linux-gnu.{GLIBC}"]
    path = BUILD / f"{processor}.ini"
    text = f"""\
[binaries]
c = {compiler}
ar = {[zig, "ar"]}
python = {sys.executable!r}

[built-in options]
c_args = {header_flags(zig, processor)}
c_link_args = ['-s']
b_pie = true

[host_machine]
system = 'linux'
cpu_family = '{processor}'
cpu = '{processor}'
endian = 'little'
"""
    if not path.exists() or path.read_text() != text:  # Meson would build everything again.
        path.write_text(text)
    return path


def build_wheel(processor: str, cross_file: Path) -> Path:
    python, tag = (sys.executable, "-m"), platform_tag(processor)
    settings = (
        f"-Cbuild-dir={BUILD / f'{processor}-python'}",
        f"-Csetup-args=--cross-file={cross_file}",
        "-Csetup-args=-Dpython.allow_limited_api=true",
    )
    with tempfile.TemporaryDirectory(dir=BUILD) as drafts:
        pip = *python, "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", drafts
        run(*pip, *settings, ROOT, _PYTHON_HOST_PLATFORM=f"linux-{processor}")
        (draft,) = Path(drafts).iterdir()
        audit = " ".join(run(*python, "auditwheel", "show", draft).split())
        if f'following platform tag: "{tag}"' not in audit:
            sys.exit(f"{audit}\n./dev wheels: the wheel does not keep to {tag}")
        tags = f"--python-tag={OLDEST_PYTHON}", f"--platform-tag={tag}"
        name = run(*python, "wheel", "tags", *tags, draft).strip()
        return Path(shutil.move(Path(drafts, name), DIST / name))


def build_archive(processor: str, cross_file: Path) -> Path:
    """It holds what `meson install` gives, and works wherever it is unpacked."""
    build = BUILD / f"{processor}-c"
    options = "--cross-file", cross_file, "--prefix=/", "--libdir=lib"
    run("meson", "setup", "--reconfigure", build, ROOT, *options)
    version = json.loads(run("meson", "introspect", "--projectinfo", build))["version"]
    name = f"splice-{version}-{platform_tag(processor)}"
    with tempfile.TemporaryDirectory(dir=BUILD) as drafts:
        run("meson", "install", "-C", build, "--destdir", Path(drafts, name))
        with tarfile.open(DIST / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(Path(drafts, name), name)
    return DIST / f"{name}.tar.gz"


def main() -> None:
    parser = argparse.ArgumentParser("./dev wheels", description=__doc__)
    parser.add_argument("--processor", choices=PROCESSORS, help="default: both")
    arguments = parser.parse_args()
    DIST.mkdir(exist_ok=True)
    for processor in [arguments.processor] if arguments.processor else PROCESSORS:
        print(f"Building for {processor}...", flush=True)
        cross_file = write_cross_file(processor)
        for build in (build_wheel, build_archive):
            print(build(processor, cross_file), flush=True)


if __name__ == "__main__":
    main()
