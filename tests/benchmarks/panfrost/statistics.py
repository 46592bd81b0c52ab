"""Reads a kernel's statistics and its inner loop from what Mesa's Mali compiler prints."""

import re
from dataclasses import dataclass

# Valhall runs these in its special function unit, at a quarter of the rate.
SPECIAL = re.compile(r"(IMUL|SHADDX|[LR]SHIFT_|MUX|FRCP|FRSQ|FEXP|FLOG|F(SIN|COS)_TABLE|BITREV)")
SPECIAL_CYCLES = 4
# The multiply-adds that each instruction does for one work item.
PRODUCTS = {"FMA.f32": 1, "FMA.v2f16": 2, "IMUL.i32": 1, "IDP.v4i8": 4, "IDPADD.v4s8": 4}

_SUMMARY = re.compile(r"shader: (\d+) instrs.* (\d+):(\d+) spills:fills.* (\d+) registers used")
_BLOCK = re.compile(r"^block(\d+) \{\n(.*?)^\}(?: -> ([\w ]*?))?(?: *from [\w ]*)? *$", re.M | re.S)
_INSTRUCTION = re.compile(r"^\s+([*+])?\s*(?:\S+ = )?([A-Z][\w.]*)(.*)$", re.M)


@dataclass(frozen=True)
class Loop:
    """One trip of a work item round a loop, on its longest path."""

    multiply_adds: int
    peak_cycles: int  # The cycles of the multiply-adds alone.
    arithmetic_cycles: int
    loads: int

    @property
    def share_of_peak(self):
        return self.peak_cycles / self.arithmetic_cycles


@dataclass(frozen=True)
class Statistics:
    instructions: int
    registers: int
    spills: int
    fills: int
    private_bytes: int
    loop: Loop | None  # The innermost loop with the most multiply-adds.


def _multiply_adds(name, operands):
    """Mali multiplies floats by adding -0. That is not one of the layer's multiply-adds, and nor is
    an integer product with a constant, which makes an address or adds up bytes.
    """
    factors = operands.split(",")
    if name.startswith("FMA.f32") and ".neg" in factors[2]:
        return 0
    if name.startswith(("IDP", "IMUL")) and any(
        re.match(r" *(u\d|fau)", each) for each in factors[:2]
    ):
        return 0
    return next((count for kind, count in PRODUCTS.items() if name.startswith(kind)), 0)


def _measure(text):
    """Bifrost issues a tuple of two instructions in each cycle. Valhall issues one arithmetic
    instruction, and can also be limited by its special function unit.
    """
    instructions = _INSTRUCTION.findall(text)
    products = [_multiply_adds(name, operands) for _, name, operands in instructions]
    names = [name for _, name, _ in instructions]
    tuples = sum(slot == "*" for slot, _, _ in instructions)
    special = sum(bool(SPECIAL.match(name)) for name in names)
    loads = sum(name.startswith(("LOAD", "LD_")) for name in names)
    return Loop(
        multiply_adds=sum(products),
        peak_cycles=sum(map(bool, products)),
        arithmetic_cycles=tuples or max(len(names) - loads, special * SPECIAL_CYCLES),
        loads=loads,
    )


def _inner_loop(output):
    """The compiler prints its blocks after each stage, and a loop ends with a jump backwards."""
    blocks = _BLOCK.findall(output[output.rindex("\nblock0 {") :])
    places = {f"block{number}": place for place, (number, _, _) in enumerate(blocks)}
    loops = [
        range(places[target], place + 1)
        for place, (_, _, targets) in enumerate(blocks)
        for target in targets.split()
        if places[target] <= place
    ]
    measured = [
        _measure("".join(blocks[place][1] for place in loop))
        for loop in loops
        if not any(other.start in loop[1:] for other in loops)
    ]
    best = max(measured, key=lambda loop: loop.multiply_adds, default=None)
    return best if best and best.multiply_adds else None


def read_statistics(output):
    """rusticl builds a kernel twice: for any launch, and for one with no offset. Each figure is the
    larger of the two, and the loop is that of the second, which is the one that the vendor runs.
    """
    builds = [tuple(map(int, figures)) for figures in _SUMMARY.findall(output)]
    instructions, spills, fills, registers = map(max, zip(*builds, strict=True))
    private = max(map(int, re.findall(r"^scratch: (\d+)$", output, re.M)), default=0)
    return Statistics(instructions, registers, spills, fills, private, _inner_loop(output))
