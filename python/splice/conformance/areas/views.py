"""Graph views that are laid out differently, or that hold something unknown."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from splice.conformance.areas.common import (
    claimed_operators,
    compile_view,
    load_view,
    need_views,
    refuses,
    support,
)
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.views import CopiedView
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.conformance.workloads import Workload
from splice.ir.graph import NO_TENSOR
from splice.native._ffi import ffi, lib
from splice.native.handle import CData

_UNKNOWN_CODE = 0x7777
_INT, _FLOAT, _BYTES = (
    lib.SPLICE_ATTRIBUTE_INT,
    lib.SPLICE_ATTRIBUTE_FLOAT,
    lib.SPLICE_ATTRIBUTE_BYTES,
)

# Alters one operator of a view, or something that it uses.
_Change = Callable[[CopiedView, CData], object]


@check("6.2", local=True)
def reads_only_what_is_there(fixture: Fixture) -> None:
    """Runs each operator from a view that is read-only, and whose parts end at guard pages."""
    need_views(fixture)
    for executable in claimed_operators(fixture):
        view = CopiedView(executable.workload.view)
        view.reverse_attributes()
        view.allow()
        copied = load_view(fixture, executable.workload, view)
        if not fixture.capabilities.loads_graph_views:
            view.allow(0)  # It was lent only until Compile returned.
        message = "its results depend on how a graph view is laid out in memory"
        require(copied.context().ready().run() == executable.context().ready().run(), message)
        copied.discard()


@check("6.3")
def takes_tensors_in_any_order(fixture: Fixture) -> None:
    """Gives the same results however a graph numbers its tensors, and whatever version it gives."""
    graph = fixture.workload.graph
    last = len(graph.tensors)

    def flipped(indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(NO_TENSOR if index == NO_TENSOR else last - index for index in indices)

    operators = tuple(
        replace(op, inputs=flipped(op.inputs), outputs=flipped(op.outputs), version=op.version + 2)
        for op in graph.operators
    )
    unused = replace(graph.tensors[graph.inputs[0]], name="unused")
    other = replace(
        graph,
        tensors=(unused, *graph.tensors[::-1]),
        operators=operators,
        inputs=flipped(graph.inputs),
        outputs=flipped(graph.outputs),
    )
    for executable in fixture.load_each_way(replace(fixture.workload, graph=other)):
        answer = executable.context().ready().run()
        require(answer == fixture.expected(), "its results depend on how tensors are numbered")


def _declines(fixture: Fixture, workload: Workload, what: str, change: _Change) -> None:
    """Changes each operator in turn. The vendor must decline it, or else the whole request."""
    for index, op in enumerate(workload.graph.operators):
        view = CopiedView(workload.view)
        if change(view, view.pointer.graphs[0].operators[index]) is False:
            continue
        given = f"{op.label} with {what}"
        fixture.note(given)
        if fixture.driver.has("Support"):
            claims: list[bool] = []
            status = status_of(partial(_ask, fixture, view, claims))
            is_declined = status == "unsupported" or claims[index : index + 1] == [False]
            require(is_declined, f"Support does not decline {given}")
        if fixture.driver.has("Compile"):
            refuses(f"Compile, given {given},", partial(compile_view, fixture, view), "unsupported")
        if fixture.capabilities.loads_graph_views:
            load = partial(fixture.device.load, workload, view)
            refuses(f"ExecutableLoad, given {given},", load, "unsupported")


def _ask(fixture: Fixture, view: CopiedView, claims: list[bool]) -> None:
    claims += support(fixture, view)


def _subjects(fixture: Fixture) -> Iterator[Workload]:
    """The default workload, and then one form of each operator and type that the vendor claims."""
    fixture.bypass_layer()
    is_read = fixture.driver.has("Support") or fixture.capabilities.loads_graph_views
    need(is_read, "it reads no graph views")
    yield fixture.workload
    yield from fixture.one_form_of_each


def _on_operand(position: int, field: str, value: int, view: CopiedView, op: CData) -> bool:
    """Sets a field of an operand, counting its outputs first. False if there is no such field."""
    indices = [op.outputs[i] for i in range(op.output_count)]
    indices += [op.inputs[i] for i in range(op.input_count) if op.inputs[i] != NO_TENSOR]
    if position >= len(indices):
        return False
    tensor = view.pointer.graphs[0].tensors[indices[position]]
    owner = tensor.quantization if field == "scheme" else tensor
    if owner != ffi.NULL:
        setattr(owner, field, value)
    return bool(owner != ffi.NULL)


def _mark(
    part: Callable[[CopiedView, CData], CData], bit: int, view: CopiedView, op: CData
) -> None:
    part(view, op).must_understand = bit


_PARTS: dict[str, Callable[[CopiedView, CData], CData]] = {
    "itself": lambda _view, op: op,
    "its graph": lambda view, _op: view.pointer.graphs[0],
    "its view": lambda view, _op: view.pointer,
}


@check("1.5", local=True)
def declines_unknown_bits(fixture: Fixture) -> None:
    """Declines an operator if it, its tensor or its graph has an unknown must_understand bit."""
    for number, workload in enumerate(_subjects(fixture)):
        for bit in (1 << 30,) if number else (1 << 30, 1 << 1, 1 << 9, 1 << 31):
            for name, part in _PARTS.items():
                _declines(fixture, workload, f"an unknown bit in {name}", partial(_mark, part, bit))
            for position in range(4):
                change = partial(_on_operand, position, "must_understand", bit)
                _declines(fixture, workload, f"an unknown bit in operand {position}", change)


def _with_attribute(name: str, kind: int, value: int, view: CopiedView, op: CData) -> None:
    view.set_attribute(op, name, kind, value)


@check("1.6", local=True)
def declines_unknown_codes(fixture: Fixture) -> None:
    """Declines an operator code, attribute, element type or quantisation that it does not know."""
    for workload in _subjects(fixture):
        changes: dict[str, _Change] = {}
        for shift in (8, 16):  # A narrow field would cut these to the known code.
            changes[f"2^{shift} added to its code"] = partial(_with_code, 1 << shift)
        for kind in (_INT, _FLOAT, _BYTES):
            added = partial(_with_attribute, "from_the_future", kind, 1)
            changes[f"an unknown attribute of type {kind}"] = added
        first = workload.graph.operators[0]
        for name in {"fused_activation_function", "padding"}.intersection(first.attributes):
            changes[f"an unknown {name}"] = partial(_with_attribute, name, _INT, 77)
            changes[f"the attribute {name}_2"] = partial(_with_attribute, f"{name}_2", _INT, 1)
        for position in range(4):
            for field in ("element_type", "scheme"):
                change = partial(_on_operand, position, field, _UNKNOWN_CODE)
                changes[f"an unknown {field} in operand {position}"] = change
        for what, each in changes.items():
            _declines(fixture, workload, what, each)


def _with_code(added: int, _view: CopiedView, op: CData) -> None:
    op.code += added
