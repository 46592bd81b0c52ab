"""Whether a device's capabilities and its compiler's claims are true."""

import re
from collections import Counter
from itertools import takewhile

from splice.conformance import resource_counts, workloads
from splice.conformance.areas.common import exercise, kinds
from splice.conformance.host.buffers import is_device_kind, kind_name
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.objects import Device
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require
from splice.errors import VendorError
from splice.native.buffer import Requirements

# The paths that a process opens to reach hardware, or to reach a service that drives it.
_HARDWARE = re.compile(r"/dev/(?!null|zero|u?random|shm/|pts/|tty$)|/sys/|socket:")
_MAX_BUDGET = 1 << 30  # A larger one is not filled, since it may be the host's own memory.


@check("5.1")
def devices_are_as_listed(fixture: Fixture) -> None:
    """Describes each device in the same way every time, and opens each."""
    instance = fixture.instance()
    listed = [instance.capabilities(index) for index in range(instance.device_count())]
    for index, capabilities in enumerate(listed):
        device = Device(instance, index)
        if index != fixture.target.device and capabilities.target == fixture.capabilities.target:
            exercise(fixture, device)
        device.close()
    exercise(fixture, fixture.open(instance))
    now = [instance.capabilities(index) for index in range(instance.device_count())]
    require(now == listed, "its capabilities changed once it had been used")


@check("5.1")
def takes_what_it_lists(fixture: Fixture) -> None:
    """Registers each kind of buffer, and loads each kind of executable, that it lists."""
    try:
        for kind in kinds(fixture):
            what = kind_name(kind)
            fixture.device.buffer(Requirements(4096, 4096, (kind,)))
        if fixture.capabilities.loads_graph_views:
            what = "graph views"
            fixture.device.load(fixture.workload, fixture.workload.view)
        if fixture.compiles:
            what = "bytecode"
            fixture.device.load(fixture.workload, fixture.bytecode(fixture.workload))
    except VendorError as cause:
        raise BrokenRuleError(f"it lists {what}, and then {cause}") from None


@check("5.1")
def keeps_to_its_budget(fixture: Fixture) -> None:
    """Gives out at least half of its budget and no more than all, and takes it back."""
    budget, own = fixture.capabilities.memory_budget, list(filter(is_device_kind, kinds(fixture)))
    need(budget and own, "it has no memory of its own with a budget")
    device = fixture.open(fixture.instance(fixture.host(None)))

    def fits(size: int) -> bool:
        return status_of(lambda: device.buffer(Requirements(size, 64, (own[0],)))) == "ok"

    require(not fits(budget + 4096), f"it made a buffer larger than its budget of {budget} bytes")
    for _ in range(3 if budget <= _MAX_BUDGET else 0):
        count = sum(1 for _ in takewhile(fits, [budget // 8] * 9))
        message = f"it made {count} buffers, each an eighth of its budget of {budget} bytes"
        require(4 <= count <= 8, message)
        while device.buffers:
            device.buffers[-1].close()


@check("5.2", local=True)
def says_if_it_is_virtual(fixture: Fixture) -> None:
    """Reports its device as a CPU or as virtual, unless it opens some hardware."""
    before = Counter(resource_counts.descriptors() + resource_counts.mapped_files())
    fixture.ready().run()
    device = fixture.capabilities
    opened = Counter(resource_counts.descriptors() + resource_counts.mapped_files()) - before
    # A driver that stays open is opened only once in a process.
    seen = [*opened, *(before if fixture.target.in_process else ())]
    require(
        device.is_virtual or device.device_class == "cpu" or any(map(_HARDWARE.match, seen)),
        f"'{device.name}' is not a CPU and ran with no device file or socket open, so it must set "
        "SPLICE_IS_VIRTUAL",
    )


@check("5.4")
def compiles_with_no_instance(fixture: Fixture) -> None:
    """Gives the same verdicts and usable bytecode before any instance exists."""
    need(fixture.library.info.has_compiler, "its compiler is not in its library")
    offered = workloads.joined(list(workloads.layers(fixture.target.settings.seed, 1)))
    options = fixture.target.subject.options
    verdicts = fixture.compiler.support(offered.graph, "", options)
    instance = fixture.instance()
    require(
        fixture.compiler.support(offered.graph, "", options) == verdicts,
        "its verdicts depend on whether an instance exists",
    )
    instance.close()
    again = fixture.compiler.support(offered.graph, "", options)
    require(again == verdicts, "asked again, it gives other verdicts", "5.8")
    if fixture.compiles:
        bytecode = fixture.bytecode(fixture.workload)
        answer = fixture.device.load(fixture.workload, bytecode).context().ready().run()
        require(
            answer == fixture.expected(), "what it compiled with no instance gives other results"
        )
