"""Whether what a device and its compiler say of themselves is true."""

import re
from collections import Counter

from splice.conformance import census, probes
from splice.conformance.areas.common import exercise, kinds
from splice.conformance.host.buffers import is_device_kind, kind_name
from splice.conformance.host.objects import Device
from splice.conformance.host.rig import Rig, status_of
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require
from splice.errors import VendorError
from splice.native.buffer import Requirements

# What a process opens in order to reach hardware, or a service that does.
_HARDWARE = re.compile(r"/dev/(?!null|zero|u?random|shm/|pts/|tty$)|/sys/|socket:")


@check("5.1")
def devices_are_as_listed(rig: Rig) -> None:
    """Describes each device in the same way every time, and opens each."""
    instance = rig.instance()
    listed = [instance.capabilities(index) for index in range(instance.device_count())]
    for index in range(len(listed)):
        Device(instance, index).close()
    exercise(rig, rig.open(instance))
    now = [instance.capabilities(index) for index in range(instance.device_count())]
    require(now == listed, "its capabilities changed once it had been used")


@check("5.1")
def takes_what_it_lists(rig: Rig) -> None:
    """Registers each kind of buffer, and loads each kind of executable, that it lists."""
    try:
        for kind in kinds(rig):
            what = kind_name(kind)
            rig.device.buffer(Requirements(4096, 4096, (kind,)))
        if rig.capabilities.loads_graph_views:
            what = "graph views"
            rig.device.load(rig.probe, rig.probe.view)
        if rig.compiles:
            what = "bytecode"
            rig.device.load(rig.probe, rig.bytecode(rig.probe))
    except VendorError as cause:
        raise BrokenRuleError(f"it lists {what}, and then {cause}") from None


@check("5.1")
def keeps_to_its_budget(rig: Rig) -> None:
    """Runs out of memory, rather than make a buffer that is larger than its budget."""
    budget, own = rig.capabilities.memory_budget, list(filter(is_device_kind, kinds(rig)))
    need(budget and own, "it has no memory of its own with a budget")
    status = status_of(lambda: rig.device.buffer(Requirements(budget + 4096, 64, (own[0],))))
    require(status != "ok", f"it made a buffer larger than its budget of {budget} bytes")


@check("5.2", local=True)
def says_if_it_is_virtual(rig: Rig) -> None:
    """Calls itself a CPU or virtual, unless it opens some hardware."""
    before = Counter(census.descriptors() + census.mapped_files())
    rig.ready().run()
    device = rig.capabilities
    opened = Counter(census.descriptors() + census.mapped_files()) - before
    # A driver that stays open is opened only once in a process.
    seen = [*opened, *(before if rig.target.in_process else ())]
    require(
        device.is_virtual or device.device_class == "cpu" or any(map(_HARDWARE.match, seen)),
        f"'{device.name}' is not a CPU and ran with no device file or socket open, so it must set "
        "SPLICE_IS_VIRTUAL",
    )


@check("5.4")
def compiles_with_no_instance(rig: Rig) -> None:
    """Gives the same verdicts and usable bytecode before any instance exists."""
    need(rig.library.info.has_compiler, "its compiler is not in its library")
    offered = probes.joined(list(probes.layers(rig.target.settings.seed, 1)))
    options = rig.target.subject.options
    verdicts = rig.compiler.support(offered.graph, "", options)
    instance = rig.instance()
    require(
        rig.compiler.support(offered.graph, "", options) == verdicts,
        "its verdicts depend on whether an instance exists",
    )
    instance.close()
    if rig.compiles:
        bytecode = rig.bytecode(rig.probe)
        answer = rig.device.load(rig.probe, bytecode).context().ready().run()
        require(answer == rig.expected(), "what it compiled with no instance gives other results")
