"""Asks devices which operators they support, and refuses a model that they cannot run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from splice.errors import UnsupportedError
from splice.ir.composites import kind_of
from splice.ir.graph import Graph
from splice.native.dispatch import GraphView
from splice.native.environment import Environment, Verdict
from splice.planning import compilers
from splice.planning.precision import Consent, refusal_of
from splice.planning.vendors import Device
from splice.support.forking import cached_property

_MAX_INDICES_LISTED = 8


@dataclass(frozen=True)
class _Retraction:
    device: Device
    sources: Collection[int] | None  # None means every operator.
    reason: str


class SupportQuery:
    """Each device's verdict on each operator of one graph. A device is asked only when needed.

    `pins` maps an operator's index in the source model to the device that must run it.
    """

    def __init__(
        self,
        environment: Environment,
        graph: Graph,
        pins: Mapping[int, Device],
        consent: Consent | None = None,
    ) -> None:
        self.graph = graph
        self.consent = consent or Consent()
        self.withheld: dict[Device, str] = {}  # The reduced precision that a device may not use.
        self.pins = [pins.get(op.source) for op in graph.operators]
        self.verdicts: dict[Device, Sequence[Verdict]] = {}
        self.candidates: list[Device] = []  # The devices that may run unpinned operators.
        self.unsupported = [index for index, pin in enumerate(self.pins) if pin is None]
        self._environment = environment
        self._pins_by_source = pins
        self._retractions: list[_Retraction] = []

    def on(self, graph: Graph) -> "SupportQuery":
        """A query on another form of the graph, with the same pins and the retractions so far."""
        query = SupportQuery(self._environment, graph, self._pins_by_source, self.consent)
        query._retractions = list(self._retractions)
        return query

    def check_pins(self) -> None:
        for device in dict.fromkeys(filter(None, self.pins)):
            self.ask(device)
        refused = {
            i: [pin]
            for i, pin in enumerate(self.pins)
            if pin and not self.verdicts[pin][i].supported
        }
        if refused:
            raise UnsupportedError(self._explain(refused) + "\nEach is pinned to that vendor.")

    @property
    def devices(self) -> list[Device]:
        """The devices that were asked, in order of preference."""
        return list(dict.fromkeys((*self.candidates, *self.verdicts)))

    def add_candidates(self, devices: Iterable[Device], only_as_needed: bool = False) -> None:
        """With `only_as_needed`, it stops as soon as every operator is supported somewhere."""
        for device in devices if self.unsupported or not only_as_needed else ():
            if device not in self.candidates:
                self.candidates.append(device)
                verdicts = self.ask(device)
                self.unsupported = [
                    index for index in self.unsupported if not verdicts[index].supported
                ]
            if only_as_needed and not self.unsupported:
                break

    def allowed(self, device: Device) -> list[bool]:
        """Whether each operator may go to a device that was asked."""
        is_candidate = device in self.candidates
        return [
            pin is device if pin else is_candidate and verdict.supported
            for pin, verdict in zip(self.pins, self.verdicts[device], strict=True)
        ]

    def retract(self, device: Device, sources: Collection[int], reason: str) -> None:
        """Marks operators as unsupported on a device, by their index in the source model. The
        second time, the device loses every operator that is not pinned to it.
        """
        again = any(each.device is device for each in self._retractions)
        self._retractions.append(_Retraction(device, None if again else sources, reason))
        if device in self.verdicts:
            self._apply(self._retractions[-1])
        self.unsupported = [
            index
            for index, pin in enumerate(self.pins)
            if not pin
            and not any(self.verdicts[candidate][index].supported for candidate in self.candidates)
        ]

    def is_retracted(self, source: int) -> bool:
        """True if some device's claim on this particular source operator has been retracted."""
        return any(source in (each.sources or ()) for each in self._retractions)

    def check(self, remedy: str) -> None:
        if self.unsupported:
            explanation = self._explain(dict.fromkeys(self.unsupported, self.candidates))
            raise UnsupportedError(explanation + (self._name_adopter() or remedy))

    def ask(self, device: Device) -> Sequence[Verdict]:
        if device not in self.verdicts:
            found = compilers.verdicts(self._environment, device, self.graph, self._view)
            self.verdicts[device] = [
                verdict if pin is device else self._with_consent(device, verdict)
                for pin, verdict in zip(self.pins, found, strict=True)
            ]
            for retraction in self._retractions:
                if retraction.device is device:
                    self._apply(retraction)
        return self.verdicts[device]

    def _with_consent(self, device: Device, verdict: Verdict) -> Verdict:
        if self.consent.covers(device, verdict):
            return verdict
        self.withheld[device] = verdict.precision
        return Verdict(False, False, 0, refusal_of(verdict.precision))

    @cached_property
    def _view(self) -> GraphView:
        return compilers.whole_view(self._environment, self.graph)

    def _apply(self, retraction: _Retraction) -> None:
        device, sources = retraction.device, retraction.sources
        declined = Verdict(False, False, 0, retraction.reason)
        self.verdicts[device] = [
            declined
            if verdict.supported and not pin and (sources is None or op.source in sources)
            else verdict
            for op, pin, verdict in zip(
                self.graph.operators, self.pins, self.verdicts[device], strict=True
            )
        ]

    def _name_adopter(self) -> str:
        names = {self.graph.operators[index].custom_name for index in self.unsupported}
        for vendor, adopter in compilers.adopters() if any(names) else ():
            if adopter.custom_name in names and all(d.vendor != vendor for d in self.candidates):
                return f"\nThis model was compiled for {vendor}: list that among the vendors."
        return ""

    def _explain(self, declined: Mapping[int, Sequence[Device]]) -> str:
        groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for index, devices in declined.items():
            op = self.graph.operators[index]
            why = "; ".join(f"{d.label}: {refusal(self.verdicts[d][index])}" for d in devices)
            groups[kind_of(op), why or "there is no device"].append(op.source)
        lines = [f"no vendor takes {len(declined)} of the model's operators:"]
        for (label, why), sources in groups.items():
            listed = ", ".join(map(str, sources[:_MAX_INDICES_LISTED]))
            more = ", ..." if len(sources) > _MAX_INDICES_LISTED else ""
            lines.append(f"  {label} ({listed}{more}): {why}")
        return "\n".join(lines)


def refusal(verdict: Verdict) -> str:
    return verdict.reason or "it gave no reason"
