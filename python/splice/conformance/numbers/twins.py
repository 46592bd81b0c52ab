"""Graphs that are alike in all but one respect, which a cache with too weak a key confuses."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from splice.conformance.numbers.cases.case import Case
from splice.conformance.numbers.cases.network import Network
from splice.conformance.numbers.runner import Reference
from splice.conformance.numbers.sample import Sample, merge
from splice.conformance.numbers.saving import as_model
from splice.errors import Error
from splice.ir.graph import Array, Graph, Quantization, Tensor
from splice.ir.operators import OPERATORS

_OF_VALUES = " in tensor "
_SIBLINGS = {
    "ADD": ("SUB", "MUL"),
    "MAX_POOL_2D": ("AVERAGE_POOL_2D",),
    "LOGISTIC": ("TANH",),
    "RELU": ("RELU6",),
}
_ATTRIBUTES = {
    "fused_activation_function": (1, 3),
    "padding": (1,),
    "stride_h": (2,),
    "stride_w": (2,),
    "dilation_h_factor": (2,),
    "dilation_w_factor": (2,),
    "filter_height": (2,),
    "filter_width": (2,),
    "beta": (0.5,),
    "alpha": (0.5,),
}


@dataclass(frozen=True)
class Recipe:
    """`make` adds layers to an image, and returns their result."""

    layer: str
    dtype: str
    make: Callable[[Network, int], int]

    @property
    def name(self) -> str:
        return f"{self.dtype} {self.layer}"


def _conv(net: Network, x: int, depthwise: bool = False) -> int:
    plain = {"dilation_h_factor": 1, "dilation_w_factor": 1, "fused_activation_function": 0}
    options = {"depthwise": depthwise, "keeps_size": True, "gain": 2, **plain}
    return net.conv(x, net.shape(x)[3], (3, 3), **options)  # type: ignore[arg-type]


def _wide_dense(net: Network, x: int) -> int:
    """It has more weights than a hash of the first few kilobytes covers."""
    return net.dense(net.input((2, 16 + net.shape(x)[3])), 4099, fused_activation_function=0)


def _pool(net: Network, x: int) -> int:
    window = {"filter_height": 3, "filter_width": 3, "stride_h": 1, "stride_w": 1}
    return net.case.operator("MAX_POOL_2D", [x], **window)  # type: ignore[arg-type]


def _two_sums(net: Network, x: int) -> int:
    other = net.input(net.shape(x))
    return net.apply("ADD", [net.apply("ADD", [x, other]), other])


_LAYERS: dict[str, Callable[[Network, int], int]] = {
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": lambda net, x: _conv(net, x, True),
    "FULLY_CONNECTED": _wide_dense,
    "ADD": _two_sums,
    "ADD of a constant": lambda net, x: net.apply("ADD", [x, net.constant(net.shape(x))]),
    "MAX_POOL_2D": _pool,
    "LOGISTIC": lambda net, x: net.squash("LOGISTIC", x),
    "TANH": lambda net, x: net.squash("TANH", x),
    "SOFTMAX": lambda net, x: net.squash("SOFTMAX", x),
    "RELU": lambda net, x: net.apply("RELU", [x]),
    "LEAKY_RELU": lambda net, x: net.apply("LEAKY_RELU", [x], alpha=0.2),
}
RECIPES = [
    Recipe(layer, dtype, make)
    for (layer, make), dtype in product(_LAYERS.items(), ("int8", "float32"))
]


def is_of_values(twin: Sample) -> bool:
    """Whether a twin differs from the first of its family only in a constant or a scale."""
    return _OF_VALUES in twin.name


def family(reference: Reference, recipe: Recipe, seed: int, is_other: bool = False) -> list[Sample]:
    """A graph, and then its twins. The other family has the same names, but other shapes."""
    case = Case(f"twins.{recipe.name}-{seed}.{is_other}")
    net = Network(case, recipe.dtype)
    output = recipe.make(net, net.input((1, 6 + is_other, 9, 10 + is_other)))
    whole = Sample.of(recipe.name, case.graph([output]), case.values)
    first = merge([whole.part(whole.operators)])
    found = []
    for respect, graph, inputs in [("", first.graph, first.inputs), *_twins(first)]:
        with suppress(Error):  # Not every change is valid for every operator.
            simple = reference.simplify(as_model(graph))
            if len(simple.operators) == len(graph.operators):
                found.append(merge([Sample.of(f"{recipe.name}{respect}", simple, inputs)]))
    return found


def _twins(first: Sample) -> Iterator[tuple[str, Graph, list[Array]]]:
    graph, inputs = first.graph, first.inputs
    for index, tensor in enumerate(graph.tensors):
        for what, other in (*_other_values(tensor), *_other_scales(tensor)):
            tensors = (*graph.tensors[:index], other, *graph.tensors[index + 1 :])
            yield (
                f" with {what}{_OF_VALUES}{index}",
                replace(graph, tensors=_rebiased(graph, tensors)),
                inputs,
            )
    *before, op = graph.operators
    changes = []
    for kind in _SIBLINGS.get(op.kind, ()):
        attributes = {k: op.attributes.get(k, v) for k, v in OPERATORS[kind].defaults.items()}
        changes.append((f" as {kind}", replace(op, kind=kind, attributes=attributes)))
    for name in _ATTRIBUTES.keys() & op.attributes.keys():
        for value in _ATTRIBUTES[name]:
            changed = replace(op, attributes={**op.attributes, name: value})
            changes.append((f" with {name} {value}", changed))
    if before:
        rewired = replace(op, inputs=(op.inputs[0], graph.inputs[0]))
        changes.append((" with another operand", rewired))
        yield " with its inputs swapped", replace(graph, inputs=graph.inputs[::-1]), inputs
    for what, changed in sorted(changes, key=lambda each: each[0]):
        yield what, replace(graph, operators=(*before, changed)), inputs
    if all(value.ndim == 4 for value in inputs) and graph.operators[0].kind != "ADD":
        turned = inputs[0].reshape(np.take(inputs[0].shape, [0, 2, 1, 3]))
        tensors = (replace(graph.tensors[0], shape=turned.shape), *graph.tensors[1:])
        yield " with its height and width swapped", replace(graph, tensors=tensors), [turned]


def _rebiased(graph: Graph, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Gives a layer's bias the product of its input's and its filter's scales."""
    op = graph.operators[0]
    if len(op.inputs) != 3:
        return tensors
    x, weights, bias = (tensors[index] for index in op.inputs)
    if not (x.quantization and weights.quantization):
        return tensors
    scaling = Quantization.of(weights.quantization.scales * x.quantization.scales[0])
    return tuple(replace(t, quantization=scaling) if t is bias else t for t in tensors)


def _other_values(tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
    if tensor.data is None:
        return
    flat = tensor.data.reshape(-1)
    for what, place in (("last", -1), ("middle", flat.size // 2 + 1 | 1)):
        data = flat.copy()
        data[place] = flat.min() if flat[place] > 0 else flat.max()
        yield f"another {what} value", replace(tensor, data=data.reshape(tensor.shape))
    # This keeps every sum of bytes or of words.
    yield "the values in another order", replace(tensor, data=np.roll(tensor.data, 8))


def _other_scales(tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
    if not (scaling := tensor.quantization) or tensor.type.bits > 8:
        return
    scales = scaling.scales.copy()
    scales[-1] *= 1.5
    yield "another scale", replace(tensor, quantization=replace(scaling, scales=scales))
    if tensor.data is None:
        moved = scaling.zero_points - 9 * np.sign(scaling.zero_points + 0.5).astype(np.int32)
        yield (
            "another zero point",
            replace(tensor, quantization=replace(scaling, zero_points=moved)),
        )
