"""Puts into words why each operator went where it did, and why a device got little or nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from splice.planning.cost_model import INFEASIBLE, Cost, CostModel, Owners
from splice.planning.decision import Alternative, Choice
from splice.planning.estimates import DeviceCosts
from splice.planning.precision import refusal_of
from splice.planning.support_query import SupportQuery, refusal
from splice.planning.vendors import Device
from splice.support.forking import cached_property

_LATER = "it comes later in the order of preference"
_PINNED = "the operator is pinned to another vendor"
_ONLY_PINNED = "it is not listed, and gets only what is pinned to it"
_OVER_LIMIT = "it would take more partitions than the limit"
_SLOWER = "it is slower"
_TIED = "it is no faster"
_CUTS = "it is faster here, but the cuts would cost more than it saves"
_CUTS_OR_LIMIT = "it is faster here, but the cuts would cost more or exceed the limit on partitions"


def duration(ns: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if ns >= 0.9995 * size:
            return f"{ns / size:.3g} {unit}" if ns < 999 * size else f"{ns / size:.0f} {unit}"
    return f"{ns:.0f} ns"


@dataclass(frozen=True)
class Outcome:
    """`owners` index `query.devices`. With no `costs`, the order of preference decided."""

    query: SupportQuery
    owners: Owners
    costs: Sequence[DeviceCosts] | None = None
    is_limited: bool = False
    unasked: Sequence[Device] = ()

    def choices(self) -> list[Choice]:
        unasked = tuple(Alternative(device.label, None, 0, _LATER) for device in self.unasked)
        return [self._choice(op, owner, unasked) for op, owner in enumerate(self.owners)]

    @cached_property
    def _devices(self) -> list[Device]:
        return self.query.devices

    def _time(self, op: int, number: int) -> float:
        if self.costs is None:
            return self.query.verdicts[self._devices[number]][op].estimated_ns
        return self.costs[number].compute[op]

    def _choice(self, op: int, owner: int, unasked: tuple[Alternative, ...]) -> Choice:
        device = self._devices[owner]
        others = [self._alternative(op, n, owner) for n in range(len(self._devices)) if n != owner]
        # Under placement by preference, only the devices ahead of the owner need an explanation.
        shown = others[:owner] if self.costs is None else others
        clauses = [f"{o.vendor} {'lost' if o.supported else 'declined'}: {o.reason}" for o in shown]
        if self.query.pins[op]:
            clauses = ["pinned"]
        elif self.costs is not None and any(other.supported for other in others):
            clauses.insert(0, "cheapest")
        reason = "; ".join(clauses) or ("first choice" if self.costs is None else "only choice")
        verdict, time = self.query.verdicts[device][op], round(self._time(op, owner))
        return Choice(device, verdict.exact, reason, time, (*others, *unasked), verdict.precision)

    def _alternative(self, op: int, number: int, owner: int) -> Alternative:
        device = self._devices[number]
        verdict = self.query.verdicts[device][op]
        if not verdict.supported:
            return Alternative(device.label, False, 0, refusal(verdict))
        time = self._time(op, number)
        if self.query.pins[op]:
            reason = _PINNED
        elif device not in self.query.candidates:
            reason = _ONLY_PINNED
        elif self.costs is None:
            reason = _LATER if number > owner else _OVER_LIMIT
        elif time >= (winning := self._time(op, owner)):
            reason = _SLOWER if time > winning else _TIED
        else:
            reason = _CUTS_OR_LIMIT if self.is_limited else _CUTS
        return Alternative(device.label, True, round(time), reason)


def unused(query: SupportQuery, cost_model: CostModel, owners: Owners, cost: Cost) -> Iterator[str]:
    """Explains each device that runs no operator. A fallback is normally unused, and is skipped."""
    used = set(owners)
    for number, device in enumerate(query.devices):
        if number not in used and not device.capabilities.is_fallback and owners:
            withheld = query.withheld.get(device)
            why = (
                refusal_of(withheld) if withheld else _why_unused(cost_model, number, owners, cost)
            )
            yield f"{device.label} is left unused: {why}."


def _why_unused(cost_model: CostModel, device: int, owners: Owners, cost: Cost) -> str:
    count = sum(times[device] < INFEASIBLE for times in cost_model.compute)
    if not count:
        return "it declined every operator that is not pinned"
    faster = [
        device if times[device] < times[owner] else owner
        for times, owner in zip(cost_model.compute, owners, strict=True)
    ]
    if device not in faster:
        return f"it is no faster at any of the {count} operators that it supports"
    other = replace(cost_model, max_partitions=None).cost(faster)
    saved = cost.compute - other.compute
    added = other.total - cost.total + saved
    start = (
        f"it is faster at {faster.count(device)} of {len(owners)} operators, by {duration(saved)} "
        f"in all, but giving it those makes {other.partitions} partition"
        f"{'' if other.partitions == 1 else 's'}"
    )
    if added >= saved:
        return f"{start}, and their launches and copies add {duration(added)}"
    if cost_model.max_partitions and other.partitions > cost_model.max_partitions:
        return f"{start}, and the limit is {cost_model.max_partitions}"
    return f"{start}, and no whole plan that uses it was found to be faster"


def assumed(query: SupportQuery, devices: Sequence[Device]) -> Iterator[str]:
    for device in devices if len(query.candidates) > 1 else ():
        if count := sum(v.supported and not v.estimated_ns for v in query.verdicts[device]):
            yield (
                f"{device.label} gives no estimate for {count} of the operators that it supports, "
                "so their times are assumed. Tuning measures them."
            )
