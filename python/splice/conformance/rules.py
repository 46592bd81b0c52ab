"""The rules of the specification that bind a vendor, and which of them a result bears on."""

from collections.abc import Iterator

from splice.conformance.numbers import Cell
from splice.conformance.results import Result

RULES = {
    "1.1": "Layout",
    "1.2": "Sized structs",
    "1.3": "No access beyond a struct's size",
    "1.4": "Compatible versions",
    "1.5": "Bits that must be understood",
    "1.6": "Unknown codes",
    "2.1": "The library's name",
    "2.2": "One exported symbol",
    "2.3": "No side effect before Initialize",
    "2.4": "Complete tables",
    "2.6": "An absent driver",
    "2.7": "Options and threads",
    "3.1": "No global state",
    "3.4": "Calls from any thread",
    "3.5": "Borrowed pointers",
    "3.6": "No leaks",
    "3.8": "The application's process",
    "4.1": "Error messages",
    "4.2": "No aborting or printing",
    "4.3": "Clean failures",
    "4.4": "Host memory",
    "4.5": "Scratch memory",
    "5.1": "Accurate capabilities",
    "5.2": "Virtual devices",
    "5.4": "Compiling with no device",
    "5.5": "Supported operators run",
    "5.6": "Claims of exactness",
    "5.7": "Damaged or foreign bytecode",
    "5.8": "Reproducible compiling",
    "5.9": "Declared precision",
    "6.2": "Untrusted graphs",
    "6.3": "Entry points and ports",
    "6.4": "Separate contexts",
    "6.13": "Separate executables",
    "7.1": "Buffer requirements",
    "7.4": "Bindings and offsets",
    "7.6": "The bytes that are read and written",
    "7.7": "State",
    "7.8": "Locks",
    "7.9": "Device buffers",
    "7.10": "Updating in place",
    "8.1": "Output events",
    "8.2": "Input events",
    "8.3": "Order and cancelling",
    "8.6": "Events between contexts, and callbacks",
    "8.8": "Contexts behave alike",
    "8.9": "Descriptors",
    "8.10": "Chains",
    "9.1": "Exact integers",
    "9.2": "Inexact integers",
    "9.3": "float32",
    "9.4": "Dynamic range",
    "9.6": "Composites",
    "9.7": "Packed weights",
    "9.8": "float16 tensors",
    "9.9": "Reduced precision",
}

# The rules that the loader or the validation layer checks during these checks.
_ALSO = {
    "loading.loads": ("2.1", "2.4"),
    "versions.fills_structs_of_any_size": ("1.2",),
    "arguments.refuses_unknown_options": ("4.1",),
    "numbers.composites": ("9.6",),
    "numbers.packed_weights": ("9.7",),
}
_BY_TYPE = {"dynamic_range": "9.4", "weight_only": "9.7", "float16": "9.8", "float32": "9.3"}


def rules_tested(result: Result, own: str) -> set[str]:
    """The rules that a check has tested, given its `own` one."""
    cells = [cell for cell in result.numbers.cells if cell.ran] if result.numbers else []
    return {own, *_ALSO.get(result.check, ()), *(rule for c in cells for rule in _rules_of(c))}


def _rules_of(cell: Cell) -> Iterator[str]:
    if cell.precision:
        yield from ("5.9", "9.9")
    elif cell.type in _BY_TYPE:
        yield _BY_TYPE[cell.type]
    elif cell.exact < cell.claimed:
        yield "9.2"
    if cell.exact:
        yield from ("5.6",) if cell.type in _BY_TYPE else ("5.6", "9.1")


def in_order(rules: set[str]) -> list[str]:
    return sorted(rules, key=lambda rule: [int(part) for part in rule.split(".")])
