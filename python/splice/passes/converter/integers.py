"""Makes an integer operator of each float one that stands between DEQUANTIZE and QUANTIZE.

Integer operators are int8, which is what most vendors take. A uint8 tensor has an int8 twin, and
the conversion between the two remains only where something else needs the uint8 one.
"""

import math
from dataclasses import replace

import numpy as np

from splice.errors import Error
from splice.ir import weights as constants
from splice.ir.graph import NO_TENSOR, ElementType, Graph, Operator, Quantization, Tensor
from splice.ir.operators import OPERATORS
from splice.ir.operators.spec import Node
from splice.passes.converter.editor import Editor, Rule, same_scale
from splice.passes.corrections import Site, correction
from splice.passes.corrections.sums import LAYER_OPERANDS

_INT8, _UINT8, _FLOAT32 = ElementType.INT8, ElementType.UINT8, ElementType.FLOAT32
# These only move the elements of their first input, so they give the same result on either side of
# a conversion.
_MOVERS = [
    "DEPTH_TO_SPACE",
    "GATHER",
    "MAX_POOL_2D",
    "MIRROR_PAD",
    "PAD",
    "RESHAPE",
    "RESIZE_NEAREST_NEIGHBOR",
    "SLICE",
    "SPACE_TO_DEPTH",
    "STRIDED_SLICE",
    "TRANSPOSE",
]
_HOISTED = ("RESHAPE", "SLICE", "TRANSPOSE")  # A QUANTIZE goes before these, to find its operator.
_MAX_HOISTS = 4
_COMPUTED = [
    "ADD",
    "AVERAGE_POOL_2D",
    "BATCH_MATMUL",
    "CONCATENATION",
    "GELU",
    "HARD_SWISH",
    "LEAKY_RELU",
    "LOGISTIC",
    "MEAN",
    "MUL",
    "PRELU",
    "RELU",
    "RELU6",
    "RESIZE_BILINEAR",
    "SOFTMAX",
    "SUB",
    "TANH",
]
_FEW_BITS = 2**8


def make_integer_operators(graph: Graph) -> Graph:
    if not any(op.kind in ("QUANTIZE", "DEQUANTIZE") for op in graph.operators):
        return graph
    converter = _Converter(editor := Editor(graph))
    rules: dict[str, Rule] = dict.fromkeys(_MOVERS, converter.move)
    editor.apply({**rules, "DEQUANTIZE": converter.dequantize, "QUANTIZE": converter.quantize})
    return editor.finish()


class _Converter:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._twins: dict[int, int] = {}  # An 8-bit tensor with the same real values as each key.

    def _convert(self, index: int, result: int, source: int) -> int:
        kind = "DEQUANTIZE" if self._editor.tensors[result].type is _FLOAT32 else "QUANTIZE"
        self._editor.emit(Operator(kind, (index,), (result,), source=source))
        return result

    def _as(self, index: int, wanted: ElementType, source: int) -> int:
        """An 8-bit tensor in the wanted one of the two types."""
        editor, tensor = self._editor, self._editor.tensors[index]
        if tensor.type is wanted:
            return index
        if tensor.is_constant:
            return editor.add((constants.signed if wanted is _INT8 else constants.unsigned)(tensor))
        if index not in self._twins:
            twin = self._convert(index, editor.add(constants.with_other_sign(tensor)), source)
            self._twins[index], self._twins[twin] = twin, index
        return self._twins[index]

    def _deliver(self, twin: int, op: Operator) -> bool:
        """Gives an operator's output, whatever its type, the real values of an 8-bit tensor."""
        editor, result = self._editor, op.outputs[0]
        if editor.tensors[result].type is editor.tensors[twin].type:
            return editor.alias(result, twin, op.source)
        self._twins[result] = twin
        # A conversion that has been moved past `op` still belongs to its own node.
        earlier = editor.producers.get(op.inputs[0]) if op.kind in _MOVERS else None
        self._convert(twin, result, (earlier or op).source)
        return True

    def dequantize(self, editor: Editor, op: Operator) -> bool:
        stored = op.inputs[0]
        if not editor.tensors[stored].is_constant:
            stored = (
                self._twins.get(stored, stored) if editor.tensors[stored].type is _UINT8 else stored
            )
        return self._deliver(stored, op)

    def move(self, editor: Editor, op: Operator) -> bool:
        given, result = editor.tensors[op.inputs[0]], editor.tensors[op.outputs[0]]
        twin = self._twins.get(op.inputs[0]) if given.type is not _INT8 else None
        if twin is None and op.kind == "MAX_POOL_2D":
            twin = self._padded_twin(op.inputs[0])
        if (
            twin is None
            or not same_scale(given, result)
            or not _has_one_scale(editor.tensors[twin])
        ):
            return False
        if op.kind == "RESHAPE":
            return self._deliver(editor.reshaped(twin, result.shape, op.source), op)
        moved = editor.like(twin, result.shape)
        editor.emit(replace(op, inputs=(twin, *op.inputs[1:]), outputs=(moved,)))
        return self._deliver(moved, op)

    def _padded_twin(self, index: int) -> int | None:
        """To a max pool, the lowest integer is as good a padding as minus infinity."""
        editor, pad = self._editor, self._editor.producers.get(index)
        if pad is None or pad.kind != "PADV2" or editor.ints(pad.inputs[2]) != [-math.inf]:
            return None
        twin = self._twins.get(pad.inputs[0])
        if twin is None or not _has_one_scale(stored := editor.tensors[twin]):
            return None
        lowest = np.array(np.iinfo(stored.type.dtype).min, stored.type.dtype)
        filler = editor.add(replace(stored, shape=(), data=lowest))
        padded = editor.like(twin, editor.tensors[index].shape)
        editor.emit(replace(pad, inputs=(twin, pad.inputs[1], filler), outputs=(padded,)))
        return padded

    def quantize(self, editor: Editor, op: Operator) -> bool:
        result = editor.tensors[op.outputs[0]]
        if editor.tensors[op.inputs[0]].type is not _FLOAT32:
            return False
        wanted = result if result.type is _INT8 else constants.with_other_sign(result)
        return self._deliver(self._quantized(op.inputs[0], wanted, op.source), op)

    def _quantized(self, index: int, like: Tensor, source: int, hoists: int = 0) -> int:
        """An int8 tensor that holds a float one's values, with the scale of `like`."""
        editor = self._editor
        wanted = Tensor(like.name, _INT8, editor.tensors[index].shape, like.quantization)
        twin, op = self._twins.get(index), editor.sole_producer(index)
        if twin is not None and _has_one_scale(editor.tensors[twin]):
            twin = self._as(twin, _INT8, source)
            is_same = same_scale(editor.tensors[twin], wanted)
            return twin if is_same else self._convert(twin, editor.add(wanted), source)
        if op and op.kind in _HOISTED and hoists < _MAX_HOISTS and op.inputs[0] in editor.producers:
            inputs = self._quantized(op.inputs[0], like, source, hoists + 1), *op.inputs[1:]
            editor.emit(replace(op, inputs=inputs, outputs=(result := editor.add(wanted),)))
            return result
        made = (
            (self._layer if op.kind in LAYER_OPERANDS else self._computed)(op, wanted)
            if op
            else None
        )
        if made is None:
            return self._convert(
                self._without_ties(index, wanted, source), editor.add(wanted), source
            )
        return made

    def _without_ties(self, index: int, wanted: Tensor, source: int) -> int:
        """ONNX rounds a tie to even, and QUANTIZE away from zero. Ties are common only if the scale
        is a round number, and then the values are first rounded as ONNX does it.
        """
        editor, scale = self._editor, _scales(wanted)[0]
        if not (math.frexp(scale)[0] * _FEW_BITS).is_integer():
            return index
        step = editor.constant(scale, np.float32)
        for kind, others in (("DIV", (step,)), ("ROUND", ()), ("MUL", (step,))):
            result = editor.like(index, wanted.shape)
            editor.emit(
                Operator(kind, (index, *others), (result,), OPERATORS[kind].defaults, source)
            )
            index = result
        return index

    def _computed(self, op: Operator, wanted: Tensor) -> int | None:
        editor = self._editor
        real = [
            each
            for each in op.inputs
            if each != NO_TENSOR and editor.tensors[each].type is _FLOAT32
        ]
        if op.kind not in _COMPUTED or not all(each in self._twins for each in real):
            return None
        if not all(_has_one_scale(editor.tensors[self._twins[each]]) for each in real):
            return None
        if op.kind == "CONCATENATION":
            inputs = [self._quantized(each, wanted, op.source) for each in op.inputs]
        else:
            inputs = [
                self._as(self._twins[i], _INT8, op.source) if i in real else i for i in op.inputs
            ]
        return self._emit_if_right(op, inputs, wanted)

    def _layer(self, op: Operator, wanted: Tensor) -> int | None:
        editor, (place, position, axis) = self._editor, LAYER_OPERANDS[op.kind]
        inputs = [*op.inputs, NO_TENSOR][: position + 1]
        image, weights = self._twins.get(inputs[place]), self._twins.get(inputs[1])
        bias = (
            np.zeros(wanted.shape[-1])
            if inputs[position] == NO_TENSOR
            else editor.data(inputs[position])
        )
        if (
            image is None
            or weights is None
            or bias is None
            or not editor.tensors[weights].is_constant
        ):
            return None
        # Only uint8 layers take weights with a zero point.
        scaling = editor.tensors[self._as(weights, _INT8, op.source)].quantization
        assert scaling is not None
        kind = _UINT8 if scaling.zero_points.any() else _INT8
        inputs[place], inputs[1] = (self._as(each, kind, op.source) for each in (image, weights))
        if not _has_one_scale(editor.tensors[image]) or (
            scaling.scales.size > 1 and scaling.axis != axis
        ):
            return None
        unit = scaling.scales.astype(np.float64) * _scales(editor.tensors[image])[0]
        if not (np.abs(sums := np.rint(bias.ravel() / unit)) < 2**31).all():
            return None
        offsets = Tensor(
            "", ElementType.INT32, sums.shape, Quantization.of(unit), sums.astype(np.int32)
        )
        inputs[position] = editor.add(offsets)
        result = self._emit_if_right(
            op, inputs, wanted if kind is _INT8 else constants.with_other_sign(wanted)
        )
        return None if result is None else self._as(result, _INT8, op.source)

    def _emit_if_right(self, op: Operator, inputs: list[int], result: Tensor) -> int | None:
        """Emits the integer operator, unless the table refuses it or it would need a correction."""
        editor = self._editor
        operands = [None if each == NO_TENSOR else editor.tensors[each] for each in inputs]
        try:
            OPERATORS[op.kind].rule(Node(operands, [result], op.attributes))
            if correction(Site(op, operands, [result])):
                return None
        except Error:
            return None
        editor.emit(replace(op, inputs=tuple(inputs), outputs=(index := editor.add(result),)))
        return index


def _scales(tensor: Tensor) -> list[float]:
    return tensor.quantization.scales.tolist() if tensor.quantization else []


def _has_one_scale(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.scales.size == 1
