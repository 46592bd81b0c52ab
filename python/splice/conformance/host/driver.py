"""Calls to one vendor's tables."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

from splice.conformance.results import require
from splice.conformance.trace import Trace
from splice.errors import VendorError
from splice.native._ffi import ffi, lib
from splice.native.handle import CData, c_string, struct, text

_TABLES = {
    "dispatch": "SpliceDispatchInterface",
    "compiler": "SpliceCompilerInterface",
    "async": "SpliceAsyncInterface",
    "graph": "SpliceGraphInterface",
    "buffer_handlers": "SpliceBufferHandlers",
}
_REVOKED = b"\xdd"

# Takes a struct's type name and the struct, and returns the struct to pass instead.
Tamper: TypeAlias = Callable[[str, CData], CData]


def field(type_name: str, table: CData, name: str) -> CData | None:
    """Returns a pointer from a vendor's table, or None if it is null or beyond the table's end."""
    if table is None or table.struct_size <= ffi.offsetof(type_name, name):
        return None
    return getattr(table, name) or None


class Loan:
    """Memory that is valid for the vendor only during one call."""

    def __init__(self, tamper: Tamper | None) -> None:
        self._tamper = tamper
        self.items: list[CData] = []

    def array(self, item: str, values: Any) -> CData:
        self.items.append(ffi.new(f"{item}[]", values))
        return self.items[-1]

    def struct(self, type_name: str, **fields: object) -> CData:
        made = struct(type_name, **fields)
        self.items.append(self._tamper(type_name, made) if self._tamper else made)
        return self.items[-1]

    def options(self, options: Mapping[str, str], threads: int) -> CData:
        keys, values = (
            self.array("char *", [self.array("char", c_string(each)) for each in strings])
            for strings in (options, options.values())
        )
        return self.struct(
            "SpliceOptions", threads=threads, count=len(options), keys=keys, values=values
        )


class Driver:
    """Calls a vendor's functions. If `root` is not a validation layer, pass a `trace` to record the
    calls in.
    """

    def __init__(self, vendor: str, root: CData, trace: Trace | None) -> None:
        self.root = root
        self.tamper: Tamper | None = None
        self.revokes = False  # Whether a loan is overwritten as soon as it ends.
        # Whether a call that fails must leave a message, and its result as it was. The validation
        # layer hides both.
        self.checks_failures = False
        self.around: Callable[[str, Callable[[], Any]], Any] = lambda _name, call: call()
        self._vendor, self._trace = vendor, trace
        self.tables = {name: field("SpliceVendor", root, name) for name in _TABLES}
        self._slots = {
            slot: field(type_name, self.tables[name], slot)
            for name, type_name in _TABLES.items()
            for slot, _ in ffi.typeof(type_name).fields[1:]
        }

    def load_extension(self, name: str, type_name: str) -> bool:
        """Makes the functions of an extension callable. Returns whether the vendor has them all."""
        get = field("SpliceVendor", self.root, "GetExtension")
        with self.tracing("GetExtension"):
            found = get and get(self.root, name.encode())
        table = ffi.cast(f"{type_name} *", found) if found else None
        slots = [slot for slot, _ in ffi.typeof(type_name).fields[1:]]
        self._slots.update({slot: field(type_name, table, slot) for slot in slots})
        return all(map(self.has, slots))

    def has(self, slot: str) -> bool:
        return self._slots[slot] is not None

    def ask(self, slot: str, *arguments: object) -> Any:
        """Calls a function that returns no status."""
        return self.around(slot, lambda: self._enter(slot, *arguments))

    def call(self, slot: str, *arguments: object, result: CData = None) -> None:
        """Makes a call whose last parameter is a `SpliceError`, and raises if it fails."""

        def attempt() -> None:
            error = ffi.new("SpliceError *")
            if status := self._enter(slot, *arguments, error):
                message = f"{slot} failed, and left no message"
                require(error.message[0] != b"\0" or not self.checks_failures, message, "4.1")
                is_clean = not (self.checks_failures and result and result[0])
                require(is_clean, f"{slot} failed, and still wrote its result", "4.3")
                name = text(lib.SpliceStatusName(status))
                raise VendorError(f"{slot} failed with '{name}': {text(error.message)}", name)

        self.around(slot, attempt)

    def create(self, slot: str, type_name: str, *arguments: object) -> CData:
        result = ffi.new(f"{type_name} **")
        self.call(slot, *arguments, result, result=result)
        return result[0]

    def _enter(self, slot: str, *arguments: object) -> Any:
        function: Any = self._slots[slot]
        with self.tracing(slot):
            return function(*arguments)

    def tracing(self, name: str) -> AbstractContextManager[None]:
        return self._trace.call(self._vendor, name) if self._trace else nullcontext()

    @contextmanager
    def lending(self, kept: list[object]) -> Iterator[Loan]:
        """Yields a loan, and keeps it alive in `kept`. So a vendor that uses it after the call
        fails only the check that sets `revokes`.
        """
        loan = Loan(self.tamper)
        kept.append(loan)
        yield loan
        for item in loan.items if self.revokes else ():
            memory = ffi.buffer(item)
            memory[:] = _REVOKED * len(memory)
