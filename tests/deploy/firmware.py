"""Builds examples/cortex-m7 around a header that `splice compile` wrote, and runs it."""

import fcntl
import functools
import os
import subprocess

from tests.support import native
from tests.support.needs import ROOT, need_program

BOARD = "qemu-system-arm -M mps2-an500 -display none -semihosting -kernel firmware.elf"


@functools.cache
def libraries():
    need_program("arm-none-eabi-gcc", "gcc-arm-none-eabi picolibc-arm-none-eabi")
    need_program("qemu-system-arm", "qemu-system-arm")
    directory = ROOT / "build" / "cortex-m7"
    directory.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "build.ninja").exists():
            cross = "--cross-file", ROOT / "tools/cross/cortex-m7.ini"
            werror = f"-Dwerror={str('CI' in os.environ).lower()}"
            native.run("meson", "setup", directory, ROOT, *cross, werror)
        native.run("meson", "compile", "-C", directory)
    return directory


def link(folder, arena_bytes, *options):
    """The linker refuses more than 1 MB of flash, or 320 KB of RAM. Gives the program's symbols."""
    script = ROOT / "examples/cortex-m7/build.sh"
    native.run(script, libraries(), folder, arena_bytes, "-Werror", *options)
    listing = native.run("arm-none-eabi-nm", folder / "firmware.elf")
    return {line.split()[-1] for line in listing.splitlines()}


def sizes(folder):
    """The bytes of flash and of RAM, with the stack."""
    listing = native.run("arm-none-eabi-size", folder / "firmware.elf")
    text, data, zeroed = map(int, listing.splitlines()[1].split()[:3])
    return text + data, data + zeroed


def run(folder, inputs):
    """Gives the exit status, and what follows the first word of each line, by that word."""
    (folder / "input.bin").write_bytes(b"".join(array.tobytes() for array in inputs))
    done = subprocess.run(
        BOARD.split(), cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
    )
    said = {}
    for line in (done.stdout + done.stderr).decode().splitlines():
        word, _, rest = line.partition(" ")
        said.setdefault(word, []).append(rest)
    return done.returncode, said
