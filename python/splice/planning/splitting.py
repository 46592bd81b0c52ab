"""Compiles and loads a plan, and splits the partitions that are beyond a vendor's limits."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from splice.errors import VendorError
from splice.ir.graph import Graph
from splice.native.environment import Environment
from splice.native.session import LoadedPlan
from splice.planning.decision import Decision
from splice.planning.encoding import graph_view
from splice.planning.entry import Entry
from splice.planning.placement import Policy
from splice.planning.plan import Executables, PartitionError, Plan, make_plan, regions_of
from splice.planning.vendors import Device

# A compiler or a device gives these for a partition that is too large (rule 5.5).
TOO_LARGE = "unsupported", "out of memory"

_PARTITION = re.compile(r"^partition (\d+): ")  # How the plan runtime says where it failed.
_MAX_MISFITS = 8  # Once this many operators fail even alone, the device is given up.


def is_too_large(failure: PartitionError) -> bool:
    return failure.status in TOO_LARGE


def cause_of(failure: VendorError) -> str:
    return _PARTITION.sub("", str(failure))


def load_splitting(
    environment: Environment,
    entry: Entry,
    graph: Graph,
    decision: Decision,
    policy: Policy,
    may_split: Callable[[PartitionError], bool] = is_too_large,
) -> tuple[Plan, LoadedPlan, dict[str, Device]]:
    """Gives the plan, and its devices by label. Raises a `PartitionError` that names the operators
    which splitting does not help.
    """
    executables, split = Executables(environment, graph), set[Device]()
    devices = {choice.device.label: choice.device for choice in decision.choices}
    regions = regions_of(graph, decision, policy.max_partition_ops)
    while True:
        try:
            decision = replace(decision, regions=regions)
            plan = make_plan(environment, entry, graph, decision, executables=executables)
            return plan, _load(environment, plan, devices), devices
        except PartitionError as failure:
            device = failure.device
            if device in split or not may_split(failure):
                raise
            split.add(device)
            regions = _Splitter(executables, failure, may_split).split(regions, decision)
            count = sum(decision.choices[region[0]].device is device for region in regions)
            if policy.max_partitions and len(regions) > policy.max_partitions:
                raise
            note = f"{device.label} gets {count} smaller partitions, after {cause_of(failure)}."
            decision = replace(decision, notes=(*decision.notes, note))


def _load(environment: Environment, plan: Plan, devices: Mapping[str, Device]) -> LoadedPlan:
    instances = dict.fromkeys(device.instance for device in devices.values())
    try:
        return LoadedPlan(environment, plan.data, plan.constants, list(instances))
    except VendorError as failure:
        if not (named := _PARTITION.match(str(failure))):
            raise
        partition = plan.partitions[int(named[1])]
        raise PartitionError(failure, devices[partition.label], set(partition.ops)) from None


class _Splitter:
    """Halves one device's regions until each piece compiles and loads alone. That finds a limit of
    any kind: on operators, on ports or on bytes.
    """

    def __init__(
        self,
        executables: Executables,
        failure: PartitionError,
        may_split: Callable[[PartitionError], bool],
    ) -> None:
        self._executables, self._device, self._may_split = executables, failure.device, may_split
        self._misfits: list[PartitionError] = []
        try:
            self._context = self._device.instance.create_device_context(self._device.index)
        except VendorError:
            raise failure from None

    def split(self, regions: Sequence[list[int]], decision: Decision) -> list[list[int]]:
        operators, device = self._executables.graph.operators, self._device
        owned = [i for i, choice in enumerate(decision.choices) if choice.device is device]
        pieces: list[list[int]] = []
        with self._context:
            for region in regions:
                is_own = decision.choices[region[0]].device is device
                pieces += self._pieces(region) if is_own else [region]
        if len(self._misfits) >= _MAX_MISFITS:
            raise PartitionError(self._misfits[0], device, {operators[i].source for i in owned})
        if self._misfits:
            sources = set[int]().union(*(each.sources for each in self._misfits))
            raise PartitionError(self._misfits[0], device, sources)
        return pieces

    def _pieces(self, region: list[int]) -> Iterator[list[int]]:
        if len(self._misfits) >= _MAX_MISFITS:
            return
        try:
            self._try(region)
        except PartitionError as failure:
            if not self._may_split(failure):
                raise
            if len(region) == 1:
                self._misfits.append(failure)
            else:
                yield from self._pieces(region[: len(region) // 2])
                yield from self._pieces(region[len(region) // 2 :])
        else:
            yield region

    def _try(self, region: list[int]) -> None:
        executables = self._executables
        found = executables.of(self._device, region)
        source = found if isinstance(found, bytes) else graph_view(executables.environment, found)
        try:
            self._context.load_executable(source).close()
        except VendorError as cause:
            raise executables.blame(cause, self._device, region) from None
