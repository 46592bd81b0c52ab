"""The library's file and tables, and its initialisation."""

import os
import resource
from collections import Counter
from functools import partial

from splice.conformance import resource_counts
from splice.conformance.areas.common import run_life_cycle
from splice.conformance.elf import linkage
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.objects import Instance
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, NotApplicableError, abi_text, need, require
from splice.errors import InputError, VendorError
from splice.native._ffi import ffi, lib
from splice.native.handle import CData

_ENTRY = "SpliceVendorQuery"
_LINKER_SYMBOLS = {"_init", "_fini", "_edata", "_end", "_etext", "__end__", "_bss_end__"}


@check("2.2")
def loads(fixture: Fixture) -> None:
    """Loads, under its own id, with every required function."""
    _ = fixture.driver


@check("2.2", local=True)
def exports_one_symbol(fixture: Fixture) -> None:
    """Exports SpliceVendorQuery and nothing else, and links nothing of Splice."""
    found = linkage(fixture.path)
    if found is None:
        raise NotApplicableError("its symbols cannot be read")
    extra = sorted(
        name
        for name in found.exported
        if name not in {_ENTRY, *_LINKER_SYMBOLS} and not name.startswith(("__bss_", "__odr_asan"))
    )
    shown = ", ".join(extra[:8]) + (f" and {len(extra) - 8} more" if len(extra) > 8 else "")
    remedy = "build it with -fvisibility=hidden, and link it with `splice config --version-script`"
    require(not extra, f"it also exports {shown}; {remedy}")
    linked = [name for name in found.libraries if name.startswith("libsplice.")]
    linked += [name for name in found.imported if name.startswith("Splice")]
    require(not linked, f"it links {', '.join(linked)}; use the services in SpliceHost")


@check("2.6")
def starts(fixture: Fixture) -> str:
    """Initialises, and opens the device."""
    try:
        instance = fixture.instance()
    except VendorError as cause:
        if fixture.target.subject.options and _starts_without_options(fixture, cause):
            raise InputError(f"{fixture.target.id}: {cause}") from None
        if cause.status == "unavailable":
            raise BrokenRuleError(f"it has no device to test: {cause}", "5.1") from None
        raise BrokenRuleError(str(cause), "1.4" if cause.status == "incompatible" else "") from None
    if fixture.target.device >= (count := instance.device_count()):
        raise InputError(
            f"{fixture.target.id} has no device {fixture.target.device}; "
            f"it has {count}, numbered from 0"
        )
    device, info = fixture.open(instance).capabilities, fixture.library.info
    fixture.facts |= {
        "vendor": info.version,
        "vendor_abi": abi_text(fixture.driver.root.abi_version),
    }
    virtual = ", virtual" if device.is_virtual else ""
    return f"{info.name} {info.version}, on {device.name} ({device.device_class}{virtual})"


def _starts_without_options(fixture: Fixture, cause: VendorError) -> bool:
    """Whether the options are to blame: they are wrong, or this machine cannot serve them."""
    if cause.status == "invalid argument":
        return True
    plain = partial(Instance, fixture.driver, fixture.host(), {}, 0)
    return status_of(lambda: plain().close()) == "ok"


def _tables(fixture: Fixture) -> dict[str, CData]:
    tables = {"root": fixture.driver.root, **fixture.driver.tables}
    return {name: table for name, table in tables.items() if table is not None}


@check("1.1", local=True)
def tables_fit_the_version(fixture: Fixture) -> None:
    """Lays out its tables as the headers of its ABI version do."""
    fixture.bypass_layer()
    is_newer = fixture.driver.root.abi_version > lib.SPLICE_ABI_VERSION
    for name, table in _tables(fixture).items():
        size, known = table.struct_size, ffi.sizeof(table[0])
        require(
            size % ffi.sizeof("void *") == 0 and (size <= known or is_newer),
            f"its {name} table has {size} bytes, and that of its ABI version has {known}",
        )


@check("2.3", local=True)
def asking_has_no_side_effect(fixture: Fixture) -> None:
    """Opens no file, starts no thread and loads no library before Initialize."""
    fixture.bypass_layer()
    before = Counter(resource_counts.descriptors()), resource_counts.threads()
    driver, host = fixture.driver, fixture.host()
    files = set(resource_counts.mapped_files())
    driver.call("CheckRuntimeCompatibility", driver.root, host.table)
    opened = [
        *(Counter(resource_counts.descriptors()) - before[0]),
        *set(resource_counts.mapped_files()) - files,
    ]
    require(not opened, f"before Initialize, it opened {', '.join(opened)}")
    require(resource_counts.threads() <= before[1], "before Initialize, it started a thread")
    require(not host.live, "CheckRuntimeCompatibility kept memory")


@check("2.3", local=True)
def tables_are_constant(fixture: Fixture) -> None:
    """Never changes its tables."""
    fixture.bypass_layer()
    before = {name: bytes(ffi.buffer(t, t.struct_size)) for name, t in _tables(fixture).items()}
    run_life_cycle(fixture)
    for name, table in _tables(fixture).items():
        require(
            ffi.buffer(table, len(before[name]))[:] == before[name], f"its {name} table changed"
        )


@check("2.6", local=True)
def survives_without_its_driver(fixture: Fixture) -> None:
    """Starts, or says that it is unavailable, when no file can be opened."""
    need(not fixture.target.in_process, "it could spoil the driver for the checks that follow")
    _, host = fixture.driver, fixture.host()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    lowest_free = os.dup(1)
    os.close(lowest_free)
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
    try:
        status = status_of(lambda: fixture.instance(host))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    require(
        status in ("ok", "unavailable", "out of memory"),
        f"with no driver that can be opened, Initialize gave '{status}' and not 'unavailable'",
    )
