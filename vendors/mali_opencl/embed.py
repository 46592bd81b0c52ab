#!/usr/bin/env python3
"""Writes OpenCL source files into one C file: embed.py OUTPUT SOURCE...

A driver cannot read the files that a kernel includes. So each kernel is given as a list of parts:
what it includes, in order and once each, and then itself.
"""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include "(.*)"$', re.MULTILINE)


def parts_of(name: str, texts: dict[str, str]) -> list[str]:
    included = [part for each in INCLUDE.findall(texts[name]) for part in parts_of(each, texts)]
    return list(dict.fromkeys([*included, name]))


def main(output: str, *sources: str) -> None:
    texts = {path.name: path.read_text("ascii") for path in map(Path, sources)}
    lines = ['#include "mali_opencl/programs.h"']
    for name, text in texts.items():
        # Write an array of numbers, because C compilers need not accept a string literal this long.
        numbers = ",".join(map(str, INCLUDE.sub("", text).encode()))
        lines.append(f"static const char {name.replace('.', '_')}[] = {{{numbers},0}};")
    lines.append("const MaliSource mali_sources[] = {")
    for name, text in texts.items():
        if kernel := re.search(r"^KERNEL\((\w+),", text, re.MULTILINE):
            parts = [part.replace(".", "_") for part in parts_of(name, texts)]
            listed = f"(const char *const[]){{{', '.join(parts)}}}"
            lines.append(f'    {{"{kernel[1]}", {listed}, {len(parts)}}},')
    Path(output).write_text("\n".join([*lines, "    {NULL, NULL, 0}};", ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
