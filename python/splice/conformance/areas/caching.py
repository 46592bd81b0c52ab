"""Anything that a vendor keeps under too weak a key."""

from collections.abc import Iterator, Sequence
from functools import cache

from splice.conformance.areas.common import compile_view, load_view, need_views
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import GuardedMemory
from splice.conformance.host.objects import Device, Executable
from splice.conformance.host.views import CopiedView
from splice.conformance.numbers import twins
from splice.conformance.numbers.runner import Reference
from splice.conformance.numbers.sample import Sample, merge
from splice.conformance.numbers.tolerance import Accuracy, find_mismatch
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require
from splice.conformance.workloads import Workload
from splice.errors import VendorError
from splice.native._ffi import ffi
from splice.planning.splitting import TOO_LARGE


@cache
def _reference() -> Reference:
    return Reference()


def _workload(sample: Sample) -> Workload:
    return Workload(sample.name, sample.graph, sample.inputs)


def _families(fixture: Fixture) -> Iterator[tuple[twins.Recipe, list[Sample]]]:
    """For each recipe that the vendor claims: its first graph, and the twins that it claims too."""
    for recipe in twins.RECIPES:
        first, *others = twins.family(_reference(), recipe, fixture.target.settings.seed)
        if any(fixture.claimed([_workload(first)])):
            verdicts = iter(fixture.verdicts(_workload(merge(others))))
            claims = [[next(verdicts).supported for _ in each.operators] for each in others]
            yield (
                recipe,
                [first, *(each for each, own in zip(others, claims, strict=True) if all(own))],
            )


def _is_right(fixture: Fixture, sample: Sample, executable: Executable) -> bool:
    context = executable.context().ready()
    context.run()
    accuracy = Accuracy.of(
        zip(sample.operators, fixture.verdicts(executable.workload), strict=True)
    )
    evaluated = _reference().evaluate(sample)
    return not find_mismatch(
        _reference(), evaluated, accuracy.inexact, context.outputs(), accuracy.precisions
    )


def _load(fixture: Fixture, sample: Sample, device: Device | None = None) -> Executable | None:
    try:
        return fixture.load(_workload(sample), device)
    except VendorError as cause:
        if cause.status in TOO_LARGE:
            return None
        raise


def _blame(fixture: Fixture, recipe: twins.Recipe, twin: Sample, how: str) -> None:
    """Fails the check if such a graph is right when no twin came before it. Otherwise the vendor's
    arithmetic is wrong, and the numerical checks say so.
    """
    strangers = twins.family(_reference(), recipe, fixture.target.settings.seed, is_other=True)
    stranger = next((each for each in strangers if each.name == twin.name), None)
    executable = stranger and _load(fixture, stranger, fixture.open())
    if stranger and executable and _is_right(fixture, stranger, executable):
        raise BrokenRuleError(f"{twin.name} is right alone, and wrong {how}")


@check("6.13")
def tells_alike_executables_apart(fixture: Fixture) -> str:
    """Gives their own results to executables that differ in only one weight, scale or attribute."""
    count = 0
    for recipe, family in _families(fixture):
        loaded = [(each, executable) for each in family if (executable := _load(fixture, each))]
        if not loaded or not _is_right(fixture, *loaded[0]):
            continue
        for twin, executable in loaded[1:]:
            if not _is_right(fixture, twin, executable):
                _blame(fixture, recipe, twin, "while its twins are loaded")
            count += 1
        # The last must outlive what it may share with the others.
        (*older, (last, executable)) = loaded
        answer = executable.context().ready().run()
        for _, each in older:
            each.discard()
        message = f"{last.name} changed when its twins were unloaded"
        require(executable.context().ready().run() == answer, message)
        executable.discard()
        _load_in_turn(fixture, recipe, [each for each, _ in loaded])
    need(count, "it claims none of the layers that the suite makes twins of")
    return f"{count} twins"


def _load_in_turn(fixture: Fixture, recipe: twins.Recipe, family: Sequence[Sample]) -> None:
    for twin in family[::-1]:
        executable = fixture.load(_workload(twin))
        if not _is_right(fixture, twin, executable):
            _blame(fixture, recipe, twin, "after its twins were unloaded")
        executable.discard()


@check("6.13")
def tells_alike_operators_apart(fixture: Fixture) -> None:
    """Gives their own results to operators of one graph that differ in one constant or scale."""
    families = list(_families(fixture))
    need(families, "it claims none of the layers that the suite makes twins of")
    for recipe, family in families:
        if executable := _load(fixture, whole := merge(family)):
            if not _is_right(fixture, whole, executable):
                alone = (_is_right(fixture, each, fixture.load(_workload(each))) for each in family)
                require(
                    not all(alone), f"twins of {recipe.name} are right alone, and wrong together"
                )
            executable.discard()


def _overwrite(view: CopiedView, source: Workload) -> None:
    """Gives a view the constants and scales of one that has the same structure."""
    ours, theirs = view.pointer.graphs[0], source.view.pointer.graphs[0]
    for tensor, other in ((ours.tensors[i], theirs.tensors[i]) for i in range(ours.tensor_count)):
        ffi.memmove(tensor.data, other.data, tensor.data_size)
        if scaling := tensor.quantization:
            ffi.memmove(scaling.scales, other.quantization.scales, 4 * scaling.count)
            ffi.memmove(scaling.zero_points, other.quantization.zero_points, 4 * scaling.count)


@check("6.13", local=True)
def forgets_addresses_when_unloading(fixture: Fixture) -> None:
    """Reads new weights or bytecode that lie where those of an unloaded executable lay."""
    need_views(fixture)
    for _, family in _families(fixture):
        work = [_workload(each) for each in family if each is family[0] or twins.is_of_values(each)]
        view = CopiedView(work[0].view)
        for workload in work if (first := _load(fixture, family[0])) else ():
            expected = fixture.expected(0, workload)
            _overwrite(view, workload)
            executable = load_view(fixture, workload, view)
            message = f"{workload.name} gets the results of a graph that had the same addresses"
            require(executable.context().ready().run() == expected, message)
            executable.discard()
        if first and fixture.driver.has("Compile"):
            _reuse_bytecode_memory(fixture, work)


def _reuse_bytecode_memory(fixture: Fixture, work: Sequence[Workload]) -> None:
    compiled = {workload: compile_view(fixture, workload.view) for workload in work}
    pages = GuardedMemory.of(compiled[work[0]], 16)
    for workload, bytecode in compiled.items():
        if len(bytecode) == pages.bytes.size:
            expected, pages.bytes[:] = fixture.expected(0, workload), memoryview(bytecode)
            executable = fixture.device.load(workload, pages)
            message = f"{workload.name} gets the results of bytecode that had the same address"
            require(executable.context().ready().run() == expected, message)
            executable.discard()
