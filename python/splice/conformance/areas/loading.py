"""The library's file, its tables, and starting it."""

import os
import resource
from collections import Counter

from splice.conformance import census
from splice.conformance.areas.common import whole_life
from splice.conformance.elf import linkage
from splice.conformance.host.rig import Rig, status_of
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, NotApplicableError, need, require
from splice.errors import InputError, VendorError
from splice.native._ffi import ffi, lib
from splice.native.handle import CData

_ENTRY = "SpliceVendorQuery"
_LINKERS_OWN = {"_init", "_fini", "_edata", "_end", "_etext", "__end__", "_bss_end__"}


@check("2.2")
def loads(rig: Rig) -> None:
    """Loads, under its own id, with every function that it needs."""
    _ = rig.driver


@check("2.2", local=True)
def exports_one_symbol(rig: Rig) -> None:
    """Exports SpliceVendorQuery and nothing else, and links nothing of Splice."""
    found = linkage(rig.path)
    if found is None:
        raise NotApplicableError("its symbols cannot be read")
    extra = sorted(
        name
        for name in found.exported
        if name not in {_ENTRY, *_LINKERS_OWN} and not name.startswith(("__bss_", "__odr_asan"))
    )
    shown = ", ".join(extra[:8]) + (f" and {len(extra) - 8} more" if len(extra) > 8 else "")
    require(not extra, f"it also exports {shown}; build it with -fvisibility=hidden")
    linked = [name for name in found.libraries if name.startswith("libsplice.")]
    linked += [name for name in found.imported if name.startswith("Splice")]
    require(not linked, f"it links {', '.join(linked)}; use the services in SpliceHost")


@check("2.6")
def starts(rig: Rig) -> str:
    """Initialises, and opens the device."""
    try:
        instance = rig.instance()
    except VendorError as cause:
        if cause.status == "invalid argument" and rig.target.subject.options:
            raise InputError(f"{rig.target.id}: {cause}") from None
        if cause.status == "unavailable":
            raise BrokenRuleError(f"it has no device to test: {cause}", "5.1") from None
        raise BrokenRuleError(str(cause), "1.4" if cause.status == "incompatible" else "") from None
    if rig.target.device >= (count := instance.device_count()):
        raise InputError(
            f"{rig.target.id} has no device {rig.target.device}; it has {count}, numbered from 0"
        )
    device, info = rig.open(instance).capabilities, rig.library.info
    virtual = ", virtual" if device.is_virtual else ""
    return f"{info.name} {info.version}, on {device.name} ({device.device_class}{virtual})"


def _tables(rig: Rig) -> dict[str, CData]:
    tables = {"root": rig.driver.root, **rig.driver.tables}
    return {name: table for name, table in tables.items() if table is not None}


@check("1.1", local=True)
def tables_fit_the_version(rig: Rig) -> None:
    """Lays out its tables as the headers of its ABI version do."""
    rig.bypass_layer()
    is_newer = rig.driver.root.abi_version > lib.SPLICE_ABI_VERSION
    for name, table in _tables(rig).items():
        size, known = table.struct_size, ffi.sizeof(table[0])
        require(
            size % ffi.sizeof("void *") == 0 and (size <= known or is_newer),
            f"its {name} table has {size} bytes, and that of its ABI version has {known}",
        )


@check("2.3", local=True)
def asking_has_no_side_effect(rig: Rig) -> None:
    """Opens, starts and loads nothing until Initialize."""
    rig.bypass_layer()
    before = Counter(census.descriptors()), census.threads()
    driver, host = rig.driver, rig.host()
    files = set(census.mapped_files())
    driver.call("CheckRuntimeCompatibility", driver.root, host.table)
    opened = [*(Counter(census.descriptors()) - before[0]), *set(census.mapped_files()) - files]
    require(not opened, f"before Initialize, it opened {', '.join(opened)}")
    require(census.threads() <= before[1], "before Initialize, it started a thread")
    require(not host.live, "CheckRuntimeCompatibility kept memory")


@check("2.3", local=True)
def tables_are_constant(rig: Rig) -> None:
    """Never changes its tables."""
    rig.bypass_layer()
    before = {name: bytes(ffi.buffer(t, t.struct_size)) for name, t in _tables(rig).items()}
    whole_life(rig)
    for name, table in _tables(rig).items():
        require(
            ffi.buffer(table, len(before[name]))[:] == before[name], f"its {name} table changed"
        )


@check("2.6", local=True)
def survives_without_its_driver(rig: Rig) -> None:
    """Starts, or says that it is unavailable, when no file can be opened."""
    need(not rig.target.in_process, "it could spoil the driver for the checks that follow")
    _, host = rig.driver, rig.host()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    lowest_free = os.dup(1)
    os.close(lowest_free)
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
    try:
        status = status_of(lambda: rig.instance(host))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    require(
        status in ("ok", "unavailable", "out of memory"),
        f"with no driver that can be opened, Initialize gave '{status}' and not 'unavailable'",
    )
