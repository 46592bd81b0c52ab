"""Places a model again when a vendor fails to compile or load operators that it claimed."""

import warnings
from collections.abc import Callable, Iterable, Sequence

from splice.errors import UnsupportedError, VendorError, VendorWarning
from splice.ir.graph import Graph
from splice.native.environment import Environment
from splice.native.session import LoadedPlan
from splice.planning.decision import Decision
from splice.planning.entry import Entry
from splice.planning.offers import lower_and_place
from splice.planning.placement import Policy
from splice.planning.plan import PartitionError, Plan
from splice.planning.splitting import cause_of, is_too_large, load_splitting
from splice.planning.support_query import SupportQuery
from splice.planning.vendors import Device


def load_with_fallback(
    environment: Environment,
    entry: Entry,
    query: SupportQuery,
    listed: Sequence[Device],
    fallbacks: Callable[[], Iterable[Device]] | None,
    policy: Policy,
) -> tuple[Plan, LoadedPlan, dict[str, Device]]:
    """Gives the plan, and its devices by label. A partition that fails is split. If an operator
    still fails and no other vendor may take it, that failure is raised.
    """

    def decide() -> tuple[Graph, Decision]:
        return lower_and_place(query, listed, fallbacks, policy)

    def is_recoverable(failure: PartitionError) -> bool:
        # Many SDKs have one error for everything. A vendor that is merely installed must not stop
        # a model from loading with it.
        is_unasked = failure.device not in query.consent.devices
        return is_too_large(failure) or (is_unasked and failure.status == "failed")

    graph, decision = decide()
    while True:
        try:
            return load_splitting(environment, entry, graph, decision, policy, is_recoverable)
        except PartitionError as blamed:
            failure = VendorError(str(blamed), blamed.status)
            pinned = zip(query.graph.operators, query.pins, strict=True)
            is_pinned = all(pin for op, pin in pinned if op.source in blamed.sources)
            if is_pinned or not is_recoverable(blamed):
                raise failure from None
            cause = cause_of(failure)
            query.retract(blamed.device, blamed.sources, f"it failed to load: {cause}")
            try:
                graph, decision = decide()
            except UnsupportedError:
                raise failure from None
            warnings.warn(
                f"{cause}; other vendors take those operators", VendorWarning, stacklevel=5
            )
