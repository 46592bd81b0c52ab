"""Tells a basic fault from the failures that merely follow from it.

A vendor that cannot find a buffer's bytes fails nearly every check, under nearly every rule. So the
basic checks run first, each adding one difficulty to those before it. A later failure is put down
to the first of them that failed.
"""

from collections.abc import Callable, Iterator, Mapping

from splice.conformance.results import Result

_EVERYTHING = None
_NUMBERS = "numbers", "models"

# Each basic check, with the areas that rely on what it checks.
_BASICS: Mapping[str, tuple[str, ...] | None] = {
    "life_cycle.runs_something": _EVERYTHING,
    "capabilities.takes_what_it_lists": _EVERYTHING,
    "handlers.locks_make_a_range_coherent": _EVERYTHING,
    "binding.honours_offsets": _EVERYTHING,
    "requirements.are_enough": _EVERYTHING,
    "buffers.scratch_does_not_last": _EVERYTHING,
    "buffers.keeps_to_its_ports": _EVERYTHING,
    "executables.keeps_names_and_port_order": _EVERYTHING,
    "binding.reads_what_is_there_now": _EVERYTHING,
    "binding.uses_what_is_attached_now": _EVERYTHING,
    "executables.contexts_share_only_weights": _EVERYTHING,
    "life_cycle.siblings_go_in_any_order": _EVERYTHING,
    "events.signals_when_outputs_are_ready": _EVERYTHING,
    "life_cycle.instances_are_separate": _EVERYTHING,
    "concurrency.any_thread_may_call": _EVERYTHING,
    "arguments.refuses_unknown_options": ("life_cycle", "leaks", "process", "arguments"),
    "arguments.works_after_refusing": _EVERYTHING,
    "requirements.never_change": ("requirements", "sharing", "scale"),
    "bytecode.loads_from_any_address": ("bytecode", "scale", "caching", "leaks"),
    "bytecode.refuses_what_is_not_bytecode": ("bytecode", "leaks", "life_cycle"),
    "bytecode.refuses_damage": ("scale", "leaks", "life_cycle"),
    "bytecode.loads_from_a_file": ("leaks", "process"),
    "bytecode.compiles_to_the_same_bytes": ("concurrency",),
    "allocation.survives_each_failure": ("arguments", "events"),
    "events.waits_for_input_events": ("events", "queues", "scale", "process", "leaks"),
    "events.passes_on_a_failed_input": ("events", "queues", "leaks"),
    "events.captures_bindings": ("events", "queues", "scale"),
    "events.runs_in_order": ("events", "queues", "scale", "state"),
    "events.cancels_without_waiting": ("events", "queues", "leaks"),
    "events.feeds_its_own_events": ("queues", "leaks", "scale"),
    "state.lasts_in_its_buffers": ("state", "executables", "buffers", "binding", *_NUMBERS),
    "buffers.every_operator_keeps_to_its_ports": ("binding", "concurrency", "scale", *_NUMBERS),
    "caching.tells_alike_executables_apart": ("caching", "scale", *_NUMBERS),
    "concurrency.contexts_run_at_once": ("concurrency", "graphs", "queues"),
    "graphs.chains_equal_their_nodes": ("graphs",),
}
_ORDER = list(_BASICS)
_LAST = "life_cycle.prints_nothing"  # It also reports what was printed in the others.


def rank(name: str) -> int:
    """Sorts checks into the order in which they run: loading, the basics, and then the rest."""
    if name.startswith("loading."):
        return -1
    if name == _LAST:
        return len(_ORDER) + 1
    return _ORDER.index(name) if name in _BASICS else len(_ORDER)


def basics_of(name: str) -> Iterator[str]:
    """The basic checks that this one relies on, most basic first."""
    area = name.partition(".")[0]
    for basic in _ORDER[: max(rank(name), 0)]:
        if (areas := _BASICS[basic]) is _EVERYTHING or area in areas:
            yield basic


def find_cause(failure: Result, run: Callable[[str], Result], earlier: Mapping[str, Result]) -> str:
    """Names the check whose failure may explain this one, or is empty. It calls `run` on basic
    checks, which may not have been selected.
    """
    failures = [each for each in earlier.values() if each.is_failure]
    basics = (each for each in map(run, basics_of(failure.check)) if each.is_failure)
    cause = next((each for each in failures if _repeats(failure, each)), None) or next(basics, None)
    return (cause.follows_from or cause.check) if cause else ""


def _repeats(failure: Result, earlier: Result) -> bool:
    """Whether a failure has only the findings of an earlier one, or only its operators."""
    if failure.numbers and earlier.numbers:
        wrong, known = (
            {(cell.operator, cell.type) for cell in each.cells if cell.failed}
            for each in (failure.numbers, earlier.numbers)
        )
        return bool(wrong) and wrong <= known
    return {each.message for each in failure.findings} <= {
        each.message for each in earlier.findings
    }
