"""Follows a page of the manual, as its reader would.

A `sh` block is run. A `python` block is run after the page's earlier ones. A `c` block is saved as
app.c, and a `diff` block is applied to acme.c. A `cpp` or `cmake` block must be a part of the
XNNPACK example. Each line of a `text` block must be in what the last block printed.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.needs import ROOT, missing

EXCERPTED = {"cpp": "xnnpack.cc", "cmake": "CMakeLists.txt"}


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


class Shell:
    """Runs scripts one after another, as if they were typed into one terminal."""

    def __init__(self, folder, installed=False, **variables):
        """Unless Splice is to be `installed`, it has only the Python that ours was made from."""
        self._state = folder / ".state"
        self.folder = folder
        path = [Path(sys.executable).resolve().parent, *os.environ["PATH"].split(os.pathsep)]
        path = [str(p) for p in path if not Path(p).is_relative_to(sys.prefix)]
        path = [f"{sys.prefix}/bin", *path] if installed else path
        kept = {k: v for k, v in os.environ.items() if not re.match("PYTHON|PYTEST|VIRTUAL", k)}
        self._variables = {**kept, "PATH": os.pathsep.join(path), **variables}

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
            missing("needs a package index, to install Splice in an empty environment")
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        self._variables = dict(v.split("=", 1) for v in self._state.read_text().split("\0") if v)
        self.folder = Path(self._variables["PWD"])
        return done.stdout


def _apply(diff, path):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    source = path.read_text()
    assert source.count(old) == 1, diff
    path.write_text(source.replace(old, new))


def follow(blocks, shell):
    printed = program = ""
    for kind, block in blocks:
        if kind == "sh":
            printed = shell.run(block)
            assert "warning:" not in printed
        elif kind == "python":
            program += block
            (shell.folder / "example.py").write_text(program)
            printed = shell.run("python example.py")
        elif kind == "c":
            (shell.folder / "app.c").write_text(block)
        elif kind == "diff":
            _apply(block, shell.folder / "acme.c")
        elif kind in EXCERPTED:
            assert block in (ROOT / "examples" / "xnnpack_vendor" / EXCERPTED[kind]).read_text()
        else:
            assert kind == "text"
            assert all(line in printed for line in block.splitlines()), f"{block}\n{printed}"
