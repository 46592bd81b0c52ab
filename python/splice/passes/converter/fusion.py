"""Fuses into a layer the scaling, the bias and the activation that follow it, and the transpose of
a flattened image that comes before it.
"""

import math
from dataclasses import replace

import numpy as np

from splice.ir.derived import derive
from splice.ir.graph import NO_TENSOR, Array, ElementType, Graph, Operator, Shape
from splice.ir.operators.spec import FUSED_ACTIVATION, Activation
from splice.passes.converter.editor import Editor, rewrite
from splice.passes.corrections.sums import LAYER_OPERANDS

_ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1")
_TAKE_ACTIVATIONS = (*LAYER_OPERANDS, "ADD", "SUB", "MUL")


def fuse_into_layers(graph: Graph) -> Graph:
    rules = {
        **dict.fromkeys(("ADD", "SUB", "MUL", "DIV"), _fold_affine),
        **dict.fromkeys(_ACTIVATIONS, _fuse_activation),
        "FULLY_CONNECTED": _absorb_transpose,
    }
    return rewrite(graph, rules)


def _open_producer(editor: Editor, index: int, kinds: tuple[str, ...]) -> Operator | None:
    """The operator that made these values, perhaps before a reshape, if it can take on more."""
    op = editor.sole_producer(index)
    if op and editor.only_reshapes(op):
        op = editor.sole_producer(op.inputs[0])
    is_open = op and op.kind in kinds and not op.attributes[FUSED_ACTIVATION.name]
    return op if is_open and editor.tensors[index].type is ElementType.FLOAT32 else None


def _replace_with(editor: Editor, fused: Operator, op: Operator) -> bool:
    """Emits `fused`, which has an earlier operator's output, as the writer of that of `op`."""
    shape, result = editor.tensors[fused.outputs[0]].shape, op.outputs[0]
    if shape == editor.tensors[result].shape:
        return editor.emit(replace(fused, outputs=(result,)))
    own = editor.like(result, shape)
    editor.emit(replace(fused, outputs=(own,)))
    return editor.reshape_into(own, result, op.source)


def _fuse_activation(editor: Editor, op: Operator) -> bool:
    if (earlier := _open_producer(editor, op.inputs[0], _TAKE_ACTIVATIONS)) is None:
        return False
    attributes = {**earlier.attributes, FUSED_ACTIVATION.name: int(Activation[op.kind])}
    return _replace_with(editor, replace(earlier, attributes=attributes), op)


def _for_each_channel(constant: Array, result: Shape, channels: int) -> Array | None:
    """A constant as one finite value for each channel of a layer, if that is how it is used."""
    if constant.size == 1:
        return np.broadcast_to(constant.ravel(), channels) if np.isfinite(constant).all() else None
    axis = next(i for i, n in enumerate(constant.shape) if n != 1) - constant.ndim
    is_last = math.prod(result[axis:]) == constant.shape[axis] == constant.size == channels
    return constant.ravel() if is_last and np.isfinite(constant).all() else None


def _fold_affine(editor: Editor, op: Operator) -> bool:
    """A batch normalisation is a MUL and an ADD."""
    side = int(op.kind in ("ADD", "MUL") and editor.data(op.inputs[0]) is not None)
    constant, result = editor.data(op.inputs[1 - side]), editor.tensors[op.outputs[0]]
    layer = _open_producer(editor, op.inputs[side], tuple(LAYER_OPERANDS))
    if layer is None or constant is None or op.attributes[FUSED_ACTIVATION.name]:
        return False
    (_, position, axis), made = LAYER_OPERANDS[layer.kind], editor.tensors[layer.outputs[0]]
    inputs, channels = [*layer.inputs, NO_TENSOR][: position + 1], made.shape[-1]
    with np.errstate(all="ignore"):
        constant = {"SUB": -constant, "DIV": 1 / constant}.get(op.kind, constant)
        vector = _for_each_channel(constant, result.shape, channels)
        has_bias = inputs[position] != NO_TENSOR
        bias = editor.data(inputs[position]) if has_bias else np.zeros(channels, np.float32)
        if vector is None or bias is None or made.size != result.size:
            return False
        if op.kind in ("ADD", "SUB"):
            inputs[position] = editor.constant(bias.ravel() + vector, np.float32)
            return _replace_with(editor, replace(layer, inputs=tuple(inputs)), op)
        weights = editor.tensors[inputs[1]]
        # A transformer's matrices are too large to hold twice for the sake of one number.
        is_worthwhile = layer.kind != "FULLY_CONNECTED" or constant.size > 1
        if not (is_worthwhile and weights.is_constant and weights.type is ElementType.FLOAT32):
            return False
        factors = vector.reshape([-1 if i == axis else 1 for i in range(len(weights.shape))])
        inputs[1] = editor.add(replace(weights, data=derive(np.multiply, weights.data, factors)))
        inputs[position] = editor.constant(bias.ravel() * vector, np.float32)
    return _replace_with(editor, replace(layer, inputs=tuple(inputs)), op)


def _reordered_columns(weights: Array, lengths: Shape, order: Shape) -> Array:
    return weights.reshape(-1, *lengths).transpose(order).reshape(weights.shape)


def _absorb_transpose(editor: Editor, op: Operator) -> bool:
    """An image that is flattened in another order needs only its weights in that order."""
    flatten = editor.sole_producer(op.inputs[0])
    transpose = (
        flatten and editor.only_reshapes(flatten) and editor.sole_producer(flatten.inputs[0])
    )
    if not transpose or transpose.kind != "TRANSPOSE":
        return False
    order, flat = editor.ints(transpose.inputs[1]), editor.tensors[op.inputs[0]].shape
    moved, dequantize = (
        editor.tensors[transpose.outputs[0]].shape,
        editor.producers.get(op.inputs[1]),
    )
    is_stored = dequantize is not None and dequantize.kind == "DEQUANTIZE"
    weights = editor.tensors[dequantize.inputs[0] if dequantize and is_stored else op.inputs[1]]
    scaling = weights.quantization
    if not order or order[0] or flat[-1] != math.prod(moved[1:]) or not weights.is_constant:
        return False
    if scaling and (scaling.block_size or (scaling.scales.size > 1 and scaling.axis)):
        return False
    data = derive(_reordered_columns, weights.data, moved[1:], tuple(np.argsort(order).tolist()))
    index = editor.add(replace(weights, data=data))
    if dequantize and is_stored:
        real = editor.like(op.inputs[1], weights.shape)
        editor.emit(replace(dequantize, inputs=(index,), outputs=(real,)))
        index = real
    rows = editor.reshaped(transpose.inputs[0], flat, op.source)
    return editor.emit(replace(op, inputs=(rows, index, *op.inputs[2:])))
