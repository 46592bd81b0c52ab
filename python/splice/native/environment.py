"""splice/environment.h: finding vendor libraries, and the calls that need no instance."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from splice.native import callbacks, custom
from splice.native._ffi import ffi, lib
from splice.native.dispatch import GraphView, Instance
from splice.native.handle import (
    Bytes,
    CData,
    Handle,
    addresses,
    as_aligned,
    c_string,
    call,
    create,
    struct,
    text,
)

Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class LibraryInfo:
    """One attempt to load a library or to read a directory. `error` is None if it succeeded."""

    id: str
    path: str
    error: str | None
    name: str = ""
    version: str = ""
    has_compiler: bool = False
    abi_version: str = ""
    imports_device_buffers: bool = False
    has_own_buffers: bool = False


PRECISIONS = "", "float16", "bfloat16"  # By their values in SplicePrecision.


@dataclass(frozen=True)
class Verdict:
    supported: bool
    exact: bool
    estimated_ns: int
    reason: str
    precision: str = ""  # "float16" or "bfloat16", if float32 values are held or computed in that.
    is_precision_requested: bool = False  # One of the vendor's options asked for that precision.

    @classmethod
    def from_c(cls, c: CData) -> "Verdict":
        precision = PRECISIONS[c.precision] if c.supported else ""
        is_requested = bool(precision) and not c.must_understand
        return cls(
            bool(c.supported),
            bool(c.exact),
            c.estimated_ns,
            text(c.reason),
            precision,
            is_requested,
        )


@dataclass(frozen=True)
class HostCommand:
    """A `SpliceHosting`: how to start the `splice-host` that vendors are to run in."""

    words: Sequence[str]
    is_local: bool = False
    mirrors: bool = False
    timeout_ns: int = 0
    variables: Mapping[str, str] | None = None
    ids: Sequence[str] | None = None

    def to_c(self, held: list[CData]) -> CData:
        def strings(items: Sequence[str] | None) -> CData:
            if items is None:
                return ffi.NULL
            texts = [ffi.new("char[]", c_string(item)) for item in items]
            held.extend([*texts, ffi.new("const char *[]", [*texts, ffi.NULL])])
            return held[-1]

        variables = self.variables
        return struct(
            "SpliceHosting",
            flags=self.is_local * lib.SPLICE_HOSTING_LOCAL
            | self.mirrors * lib.SPLICE_HOSTING_MIRROR,
            timeout_ns=self.timeout_ns,
            command=strings(self.words),
            variables=strings(
                None if variables is None else [f"{k}={v}" for k, v in variables.items()]
            ),
            ids=strings(self.ids),
        )


def _info(library: CData) -> LibraryInfo:
    info = struct("SpliceLibraryInfo")
    lib.SpliceLibraryGetInfo(library, info)
    identity = text(info.id), os.fsdecode(ffi.string(info.path))
    if info.status:
        return LibraryInfo(*identity, text(info.message))
    vendor = info.vendor
    return LibraryInfo(
        *identity,
        None,
        text(vendor.name),
        text(vendor.version),
        bool(vendor.compiler),
        "{}.{}".format(*divmod(vendor.abi_version, 1 << 16)),
        bool(vendor.buffer_handlers and vendor.buffer_handlers.Import),
        bool(vendor.buffer_handlers),
    )


class _Options:
    """A `SpliceOptions`, with the strings that it points to."""

    def __init__(self, options: Mapping[str, str] | None, threads: int, flags: int = 0) -> None:
        pairs = dict(options or {})
        self._strings = [ffi.new("char[]", c_string(s)) for s in (*pairs, *pairs.values())]
        self._array = ffi.new("const char *[]", self._strings)
        self.pointer = struct(
            "SpliceOptions",
            threads=threads,
            count=len(pairs),
            keys=self._array,
            values=self._array + len(pairs),
            flags=flags,
        )


class Library:
    """A vendor library that has loaded. It keeps its environment alive."""

    def __init__(self, environment: "Environment", pointer: CData) -> None:
        self._environment = environment.pointer
        self._pointer = pointer
        self.info = _info(pointer)

    def check_runtime_compatibility(self) -> None:
        call(lib.SpliceDispatchCheckRuntimeCompatibility, self._pointer)

    def initialize(
        self,
        options: Mapping[str, str] | None = None,
        threads: int = 0,
        *,
        real_devices_only: bool = False,
    ) -> Instance:
        """Makes an instance. With `threads` at 0 the vendor chooses. With `real_devices_only` it
        may leave out its virtual devices, and so may have no devices at all.
        """
        settings = _Options(options, threads, lib.SPLICE_REAL_DEVICES_ONLY * real_devices_only)
        return Instance(
            create(lib.SpliceDispatchInitialize, "SpliceDispatch", self._pointer, settings.pointer)
        )

    def support(
        self,
        view: GraphView,
        target: str = "",
        options: Mapping[str, str] | None = None,
        threads: int = 0,
    ) -> list[Verdict]:
        """The vendor's verdict on each operator of the view's first graph."""
        settings = _Options(options, threads)
        count = view.pointer.graphs[0].operator_count
        verdicts = ffi.new("SpliceVerdict[]", [[ffi.sizeof("SpliceVerdict")]] * count)
        pointers = ffi.new("SpliceVerdict *[]", [verdicts + i for i in range(count)])
        call(
            lib.SpliceDispatchSupport,
            self._pointer,
            settings.pointer,
            c_string(target),
            view.pointer,
            pointers,
        )
        return [Verdict.from_c(verdict) for verdict in verdicts]

    def compile(
        self, view: GraphView, target: str = "", options: Mapping[str, str] | None = None
    ) -> bytes:
        settings = _Options(options, 0)
        bytecode = bytearray()
        request = self._pointer, settings.pointer, c_string(target), view.pointer
        call(lib.SpliceDispatchCompile, *request, callbacks.write, ffi.new_handle(bytecode))
        return bytes(bytecode)


class Environment(Handle):
    """A list of vendor libraries, empty at first. Vendors' messages go to the `splice` logger."""

    def __init__(self) -> None:
        options = struct("SpliceEnvironmentOptions", Log=callbacks.log)
        pointer = create(lib.SpliceEnvironmentCreate, "SpliceEnvironment", options)
        super().__init__(pointer, lib.SpliceEnvironmentDestroy)

    def add_directory(self, path: Path) -> None:
        """Adds every library there. One that fails to load is listed, and does not raise."""
        call(lib.SpliceEnvironmentAddDirectory, self.pointer, c_string(os.fspath(path)))

    def add_library(self, path: Path) -> None:
        call(lib.SpliceEnvironmentAddLibrary, self.pointer, c_string(os.fspath(path)))

    def add_hosted_directory(self, command: HostCommand, path: Path | None = None) -> None:
        """As `add_directory`, in another process. With no path, that process uses its own search
        path.
        """
        held: list[CData] = []
        directory = ffi.NULL if path is None else c_string(os.fspath(path))
        call(lib.SpliceEnvironmentAddHostedDirectory, self.pointer, command.to_c(held), directory)

    def add_hosted_library(self, command: HostCommand, path: Path) -> None:
        held: list[CData] = []
        arguments = self.pointer, command.to_c(held), c_string(os.fspath(path))
        call(lib.SpliceEnvironmentAddHostedLibrary, *arguments)

    def add_custom_operator(self, name: str, factory: custom.Factory) -> None:
        custom.register(self, name, factory)

    def add_custom_operator_library(self, path: Path) -> None:
        call(lib.SpliceEnvironmentAddCustomOperatorLibrary, self.pointer, c_string(os.fspath(path)))

    @property
    def libraries(self) -> list[LibraryInfo]:
        """Every attempt to load a library so far, in order, including failures."""
        found: list[LibraryInfo] = []
        while library := lib.SpliceEnvironmentGetLibrary(self.pointer, len(found)):
            found.append(_info(library))
        return found

    def find_library(self, vendor: str) -> Library:
        find = lib.SpliceEnvironmentFindLibrary
        return Library(self, create(find, "SpliceLibrary", self.pointer, c_string(vendor)))

    def decode_graph_view(
        self, data: Bytes, constants: Sequence[NDArray[np.uint8]] = ()
    ) -> GraphView:
        """Checks a serialised graph, which must not change while the view is in use. Its constants
        follow it in `data`, unless they are passed in `constants`.
        """
        aligned = as_aligned(data)
        pointer = create(
            lib.SpliceGraphViewDecodeWithConstants,
            "SpliceGraphView",
            self.pointer,
            ffi.from_buffer(aligned),
            aligned.size,
            addresses(constants),
            len(constants),
        )
        return GraphView(pointer, (aligned, constants))
