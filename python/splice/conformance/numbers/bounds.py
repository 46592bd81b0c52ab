"""The error bound of one inexact operator against `reference`, by the rules of section 9."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from splice.conformance.numbers.runner import RUNS, Reference
from splice.conformance.numbers.sample import Sample, operands
from splice.ir.graph import Array, ElementType, Graph, Operator, Tensor
from splice.ir.weights import PACKED_TYPES, dequantized, is_blockwise
from splice.ir.widening import WEIGHT_ONLY
from splice.ir.work import count_terms

FLUSHED = 2.0**-120
# For each reduced precision: its epsilon, the value below which it may flush, and its largest.
REDUCED = {"float16": (2.0**-10, 2.0**-14, 65504.0), "bfloat16": (2.0**-7, 0.0, math.inf)}

# For each layer, the positions of its input and its weights. Any bias comes after both.
_LAYERS = {
    **dict.fromkeys(
        ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "FULLY_CONNECTED", "BATCH_MATMUL"), (0, 1)
    ),
    "Convolution2DTransposeBias": (0, 1),
    "TRANSPOSE_CONV": (2, 1),
    "CONV_3D_TRANSPOSE": (2, 1),
}
_SEGMENTS = ("SEGMENT_SUM", "UNSORTED_SEGMENT_SUM", "SCATTER_ND", "STABLEHLO_SCATTER")
# Run on the absolute values of its operands, each of these operators returns the sum of the
# absolute values of its terms.
_SUMS = {*_LAYERS, *_SEGMENTS, "ADD", "SUB", "ADD_N", "AVERAGE_POOL_2D", "MEAN", "SUM", "CUMSUM"}
_SUMS |= {"REDUCE_WINDOW"}


def is_real(tensor: Tensor) -> bool:
    return tensor.type.has_dtype and tensor.type.dtype.kind in "fc"


def is_quantized(tensor: Tensor) -> bool:
    """Only a quantised tensor may be 1 LSB off. Other integers and booleans must match exactly."""
    return tensor.quantization is not None and not is_real(tensor)


def is_recurrent(op: Operator) -> bool:
    return op.kind.endswith(("LSTM", "RNN", "SVDF"))


def is_dynamic_range(graph: Graph, op: Operator) -> bool:
    return (
        (op.label in _LAYERS or is_recurrent(op))
        and is_real(graph.tensors[op.outputs[0]])
        and WEIGHT_ONLY not in op.attributes
        and any(graph.tensors[index].type.bits <= 8 for index in operands(op))
    )


def bounds(reference: Reference, sample: Sample, op: Operator) -> list[Array]:
    """The allowed absolute error of each output, as an array that broadcasts to its shape."""
    found = []
    for index in op.outputs:
        tensor = sample.graph.tensors[index]
        if not is_real(tensor):
            found.append(np.array(float(is_quantized(tensor))))
            continue
        magnitude = _magnitude(reference, sample, op, sample.values[index])
        bound = (count_terms(sample.graph, op) + 8) * 2.0**-23 * magnitude + FLUSHED
        if tensor.type is ElementType.FLOAT16:
            size = _largest(sample.values[index]) if op.label in _SUMS else magnitude
            bound = bound + 2.0**-10 * size + 2.0**-24
        found.append(np.asarray(bound))
    return found


def reduced_precision(
    reference: Reference, sample: Sample, op: Operator, precision: str
) -> list[Array]:
    """The error that each output may have on top of `bounds`, in a reduced precision (rule 9.9)."""
    epsilon, smallest, largest = REDUCED[precision]
    floats = [i for i in operands(op) if sample.graph.tensors[i].type is ElementType.FLOAT32]
    rounded = {index: _rounded(_value(sample, index), precision) for index in floats}
    is_beyond = any(_largest(_value(sample, index)) > largest for index in floats)
    results = reference.run(_with_operands(sample, op, rounded)) if op.outputs else []
    found = []
    for index, result in zip(op.outputs, results, strict=True):
        with np.errstate(invalid="ignore", over="ignore"):
            moved = np.abs(result.astype(np.complex128) - sample.values[index])
        bound = np.nan_to_num(moved, nan=0, posinf=np.inf)
        if is_real(sample.graph.tensors[index]):
            size = np.asarray(_magnitude(reference, sample, op, sample.values[index]))
            own = (math.sqrt(count_terms(sample.graph, op)) + 8) * (epsilon * size + smallest)
            bound = bound + np.where(size > largest, np.inf, own)
        found.append(np.asarray(np.inf if is_beyond else bound))
    return found


def _rounded(values: Array, precision: str) -> Array:
    if precision == "float16":
        with np.errstate(over="ignore"):
            return values.astype(np.float16).astype(np.float32)
    bits = np.ascontiguousarray(values).view(np.uint32)
    nearest = (bits + 0x7FFF + (bits >> 16 & 1) & 0xFFFF0000).view(np.float32).reshape(values.shape)
    return np.where(np.isnan(values), values, nearest)


def _with_operands(sample: Sample, op: Operator, changed: Mapping[int, Array]) -> Sample:
    """The operator alone, with other values for some operands."""
    tensors = tuple(
        replace(tensor, data=changed[index])
        if index in changed and tensor.data is not None
        else tensor
        for index, tensor in enumerate(sample.graph.tensors)
    )
    graph = Graph(tensors, (op,), (), op.outputs)
    return Sample(sample.name, graph, {**sample.values, **changed}).part([op])


def activation_rounding(reference: Reference, sample: Sample, op: Operator) -> Array:
    """The error that a dynamic-range operator may add by rounding its input to 8 bits, as LiteRT
    does.
    """
    if is_recurrent(op):
        return np.array(
            _largest(sample.values[op.outputs[0]], 1) * _time_steps(sample.graph, op) / 32
        )
    source, weights = (op.inputs[position] for position in _LAYERS[op.label])
    half_lsb = _largest(_value(sample, source)) / 254

    def rounding(index: int, value: Array) -> Array:
        return value if index == weights else np.full_like(value, half_lsb * (index == source))

    return _of_absolute_values(reference, sample, op, rounding)


def _value(sample: Sample, index: int) -> Array:
    data = sample.graph.tensors[index].data
    return sample.values[index] if data is None else data


def _largest(values: Array, least: float = 0) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=least))


def _time_steps(graph: Graph, op: Operator) -> int:
    if "SEQUENCE" not in op.kind:
        return 1
    return graph.tensors[op.inputs[0]].shape[0 if op.attributes["time_major"] else 1]


def _magnitude(reference: Reference, sample: Sample, op: Operator, result: Array) -> Array | float:
    """The magnitude that scales the error bound: `m` in rule 9.3."""
    if op.label in _SUMS and result.dtype in (np.float32, np.float16):
        return _of_absolute_values(reference, sample, op, lambda _, value: value)
    if is_recurrent(op):  # Each time step inherits the error of those before it.
        return _largest(result, 4) * RUNS * _time_steps(sample.graph, op)
    if op.kind in ("LOGISTIC", "TANH"):
        return 1.0
    if op.kind in ("GELU", "LOG_SOFTMAX", "RESIZE_BILINEAR"):  # Terms as large as the input cancel.
        return max(
            _largest(_value(sample, op.inputs[0]), op.kind == "LOG_SOFTMAX"), _largest(result)
        )
    return _largest(result)


def _dequantized(tensor: Tensor, stored: Array) -> Array:
    assert tensor.quantization is not None
    if tensor.type in PACKED_TYPES or is_blockwise(tensor):
        return dequantized(tensor)
    shape = [-1 if axis == tensor.quantization.axis else 1 for axis in range(stored.ndim)]
    return np.asarray(stored.view(np.int8) * tensor.quantization.scales.reshape(shape))


def _of_absolute_values(
    reference: Reference, sample: Sample, op: Operator, change: Callable[[int, Array], Array]
) -> Array:
    """Runs `op` with no activation, on `change(index, abs(value))` for each float operand."""
    tensors, values = list(sample.graph.tensors), {}
    for index in operands(op):
        tensor, value = tensors[index], _value(sample, index)
        if op.label in _LAYERS and tensor.type.bits <= 8:
            value = _dequantized(tensor, value)
            tensor = replace(tensor, type=ElementType.FLOAT32, quantization=None)
        if is_real(tensor):
            value = np.asarray(change(index, np.abs(value)))
        tensors[index] = replace(tensor, data=None if tensor.data is None else value)
        values[index] = value
    attributes = {name: value for name, value in op.attributes.items() if name != WEIGHT_ONLY}
    if "fused_activation_function" in attributes:
        attributes["fused_activation_function"] = 0
    linear = replace(op, kind="ADD" if op.kind == "SUB" else op.kind, attributes=attributes)
    alone = Sample(sample.name, Graph(tuple(tensors), (linear,), (), ()), values).part([linear])
    return np.nan_to_num(reference.run(alone)[0].astype(np.float64), nan=0, posinf=0)
