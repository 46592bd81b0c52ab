"""Entry points, the contexts that share an executable, and invalid graph views."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from splice.conformance import workloads
from splice.conformance.areas.common import load_view, need_views, support
from splice.conformance.host.context import INPUT, STATE
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.guarded_memory import AT_GUARD_PAGE
from splice.conformance.host.objects import Device
from splice.conformance.host.views import CopiedView
from splice.conformance.registry import check
from splice.conformance.results import NotApplicableError, need, require
from splice.conformance.workloads import Workload
from splice.errors import Error, VendorError
from splice.ir.graph import NO_TENSOR, ElementType, Graph, Quantization, Tensor
from splice.native._ffi import lib
from splice.native.dispatch import GraphView
from splice.planning.splitting import TOO_LARGE

_ENTRY_POINTS = 20


@check("6.3")
def keeps_names_and_port_order(fixture: Fixture) -> None:
    """Keeps a graph's name, and its ports in the order that the graph lists them."""
    one = fixture.any_workload(1)
    whole = workloads.joined([one, replace(one, values=one.inputs(1))])
    graph, expected = whole.graph, fixture.expected(0, one) + fixture.expected(1, one)
    orders = (
        (replace(graph, inputs=graph.inputs[::-1], name="one"), whole.values[::-1], expected),
        (replace(graph, outputs=graph.outputs[::-1], name="two"), whole.values, expected[::-1]),
    )
    for reordered, values, answer in orders:
        for executable in fixture.load_each_way(Workload(whole.name, reordered, values)):
            name = executable.entry_point().name
            require(name == reordered.name, f"the entry point '{reordered.name}' is now '{name}'")
            message = "its ports are not in the order of the graph's"
            require(executable.context().ready().run() == answer, message)


@check("6.3", local=True)
def keeps_several_entry_points(fixture: Fixture) -> None:
    """Keeps each entry point of a view, or refuses a view that has several."""
    need_views(fixture)
    larger = [fixture.any_workload(2, side) for side in range(2, _ENTRY_POINTS)]
    shapes = fixture.any_workload(1), fixture.workload, *larger
    parts = [each.named(f"entry_{number}") for number, each in enumerate(shapes)]
    for count in (2, len(parts)):
        view = CopiedView(parts[0].view, *(part.view for part in parts[1:count]))
        try:
            executable = load_view(fixture, parts[0], view)
        except VendorError as cause:
            if cause.status not in TOO_LARGE:
                raise
            need(count > 2, "it takes one entry point at a time")
            return
        found = fixture.driver.ask("GetEntryPointCount", executable.pointer)
        require(found == count, f"a view with {count} entry points gave an executable with {found}")
        contexts = [executable.context(index, parts[index]).ready() for index in range(count)]
        for index, context in reversed(list(enumerate(contexts))):
            require(
                executable.entry_point(index).name == parts[index].graph.name
                and context.run() == fixture.expected(0, parts[index]),
                f"entry point {index} of {count} is not that of the view",
            )
            context.require_guards("7.6")


@check("6.3")
def keeps_any_name(fixture: Fixture) -> None:
    """Keeps a long or unusual name whole, or refuses it. Tensors' names make no difference."""
    one = fixture.workload
    for name in ("", "na\u00efve/%s%n 'x' ..", "n" * 70, "n" * 300, "n" * 70000):
        tensors = tuple(replace(tensor, name=name[:5000]) for tensor in one.graph.tensors)
        workload = replace(one, graph=replace(one.graph, tensors=tensors, name=name))
        fixture.note(f"names of {len(name)} characters")
        try:
            executable = fixture.load(workload)
        except VendorError as cause:
            if cause.status in TOO_LARGE and len(name) > 63:
                continue
            raise
        found = executable.entry_point().name
        require(found == name, f"a name of {len(name)} characters is now '{found[:80]}'")
        message = "its results depend on the names of tensors"
        require(executable.context().ready().run() == fixture.expected(), message)


@check("6.4")
def contexts_share_only_weights(fixture: Fixture) -> None:
    """Gives each context of an executable its own bindings."""
    expected = [fixture.expected(variant) for variant in range(3)]
    executable = fixture.load()
    contexts = [executable.context().ready() for _ in expected]
    for variant, context in enumerate(contexts):
        context.feed(variant)
    for context in contexts:
        context.invoke()
    answers = [context.answer() for context in contexts]
    require(answers == expected, "contexts of one executable do not keep their own bindings")
    contexts[0].close()
    contexts[2].close()
    require(contexts[1].run(2) == expected[2], "destroying one context changed another's results")


@check("8.8")
def contexts_behave_alike(fixture: Fixture) -> None:
    """Gives the same results from a second context that has the same bindings."""
    for workload in filter(None, (fixture.workload, fixture.stateful)):
        alone = fixture.ready(workload)
        expected = [alone.run(variant) for variant in range(3)]
        first = fixture.ready(workload)
        second = first.executable.context()
        second.attach(first.bound)
        answers = [first.run(0), second.run(1), first.run(2)]
        state = " and state" if first.ports_of(STATE) else ""
        require(
            answers == expected, f"two contexts with the same buffers{state} behave differently"
        )


def _reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    data = None if tensor.data is None else np.resize(tensor.data, shape)
    return replace(tensor, shape=shape, data=data)


def _distortions(tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
    yield "has one element", _reshaped(tensor, (1,) * len(tensor.shape))
    yield "is a scalar", _reshaped(tensor, ())
    yield "is empty", _reshaped(tensor, (*tensor.shape[:-1], 0))
    yield "is larger", _reshaped(tensor, tuple(2 * length for length in tensor.shape))
    other = ElementType.INT8 if tensor.type.bits > 8 else ElementType.INT64
    data = None if tensor.data is None else np.zeros(tensor.shape, other.dtype)
    yield f"is {other}", replace(tensor, type=other, data=data)
    if (scaling := tensor.quantization) is not None:
        yield "has no scale", replace(tensor, quantization=None)
        if not scaling.block_size:
            zero = Quantization(0 * scaling.scales, scaling.zero_points, scaling.axis)
            yield "has a scale of zero", replace(tensor, quantization=zero)
        for axis, length in enumerate(tensor.shape):
            along = Quantization.of([0.5] * length, 0, axis)
            yield f"has scales along axis {axis}", replace(tensor, quantization=along)
    if tensor.data is not None and tensor.type is ElementType.INT32 and not scaling:
        for value in (-9, 2**31 - 1):
            yield f"holds {value}", replace(tensor, data=np.full_like(tensor.data, value))
    if tensor.shape and tensor.shape[-1] > 1:
        yield "has a shorter row", _reshaped(tensor, (*tensor.shape[:-1], tensor.shape[-1] // 2))


def _invalid_graphs(graph: Graph) -> Iterator[tuple[str, Graph]]:
    """Yields one-operator graphs that are well formed but semantically invalid."""
    (op,) = graph.operators
    for index in {*op.inputs, *op.outputs} - {NO_TENSOR}:
        for what, tensor in _distortions(graph.tensors[index]):
            tensors = (*graph.tensors[:index], tensor, *graph.tensors[index + 1 :])
            yield f"tensor {index} {what}", replace(graph, tensors=tensors)
    changes = {
        "the last input is missing": replace(op, inputs=op.inputs[:-1]),
        "the first input is left out": replace(op, inputs=(NO_TENSOR, *op.inputs[1:])),
    }
    for name, usual in op.attributes.items():
        for value in (0, -1, 2**31 - 1) if isinstance(usual, int) else ():
            changes[f"{name} is {value}"] = replace(op, attributes={**op.attributes, name: value})
    for what, changed in changes.items():
        yield what, replace(graph, operators=(changed,))


@check("6.2", local=True)
def survives_nonsense(fixture: Fixture) -> str:
    """Refuses wrong shapes, types and attributes, or runs them within its buffers."""
    need_views(fixture)
    seed, tried = fixture.target.settings.seed, 0
    # With many channels, a read past a short operand goes far enough to meet a guard page.
    wide = workloads.layers(seed, 1, 1, ("DEPTHWISE_CONV_2D", "ADD"), channels=20_000)
    layers = chain(workloads.layers(seed, 1), wide, workloads.heavy(seed, 1 << 18))
    device = fixture.open(fixture.instance(fixture.host(AT_GUARD_PAGE)))
    for sound in [*fixture.claimed(layers), *fixture.one_form_of_each]:
        for what, graph in _invalid_graphs(sound.graph):
            workload = Workload(f"{sound.name}, where {what}", graph, ())
            try:
                view = workload.view
            except Error:
                continue  # The host would refuse it.
            fixture.note(workload.name)
            _try_invalid_graph(fixture, device, workload, view)
            tried += 1
    if not tried:
        raise NotApplicableError("no view could be distorted")
    return f"{tried} views"


def _try_invalid_graph(
    fixture: Fixture, device: Device, workload: Workload, view: GraphView
) -> None:
    if fixture.driver.has("Support"):
        status_of(partial(support, fixture, view))
    try:
        executable = load_view(fixture, workload, view, device)
    except VendorError:
        return
    context = executable.context()
    if sum(context.requirements(port).size for port in context.ports) < 1 << 26:
        context.ready(lib.SPLICE_BUFFER_HOST, AT_GUARD_PAGE).fill(INPUT, 1)
        status_of(context.invoke)
        context.require_guards()
    executable.discard()
