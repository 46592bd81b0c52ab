"""Finds float layers with integer weights, in the forms that ONNX Runtime's quantisers write."""

from splice.importers.onnx.nodes import MICROSOFT, Body, Node

_DYNAMIC_MAT_MUL = f"{MICROSOFT}.DynamicQuantizeMatMul"
_DYNAMIC_LAYERS = {"MatMulInteger": _DYNAMIC_MAT_MUL, "ConvInteger": "splice.DynamicQuantizeConv"}
_BITS = {"int8": 8, "uint8": 8, "int4": 4, "uint4": 4, "int2": 2, "uint2": 2}


def find_dynamic_layers(body: Body) -> None:
    """A dynamically quantised layer is this, or a `MatMulIntegerToFloat` for the last three lines:

    q, scale, zero = DynamicQuantizeLinear(x)
    sums = MatMulInteger(q, weights, zero, weight_zero)
    scales = Mul(scale, weight_scale)
    y = Mul(Cast(sums), scales)
    """
    producers, readers = body.producers(), body.readers()

    def only_reader(node: Node | None, kind: str) -> Node | None:
        found = readers[node.outputs[0]] if node and node.outputs[0] not in body.outputs else []
        return found[0] if len(found) == 1 and found[0].is_plain(kind) else None

    def other_factor(product: Node | None, known: str) -> str:
        factors = product.inputs if product and product.is_plain("Mul") else []
        return factors[1 - factors.index(known)] if known in factors and len(factors) == 2 else ""

    for layer in body.nodes:
        inputs = [*layer.inputs, *[""] * 7]
        source = producers.get(inputs[0])
        if source is None or source.kind != "DynamicQuantizeLinear" or len(source.outputs) != 3:
            continue
        (x, *_), (values, scale, zero) = (*source.inputs, ""), source.outputs
        if layer.is_plain(f"{MICROSOFT}.MatMulIntegerToFloat"):
            if [inputs[0], inputs[2], inputs[4]] == [values, scale, zero]:
                layer.defined_as = _DYNAMIC_MAT_MUL
                layer.inputs = [x, inputs[1], inputs[3], *inputs[5:7]]
        elif layer.is_plain(*_DYNAMIC_LAYERS) and [inputs[0], inputs[2]] == [values, zero]:
            cast = only_reader(layer, "Cast")
            product = only_reader(cast, "Mul")
            if (
                cast is None
                or product is None
                or repr(cast.attributes.get("to")) not in ("1", "10")
            ):
                continue
            weight_scale = other_factor(
                producers.get(other_factor(product, cast.outputs[0])), scale
            )
            if _suits(body, layer, weight_scale):
                layer.defined_as = _DYNAMIC_LAYERS[layer.kind]
                layer.inputs = [x, inputs[1], weight_scale, inputs[3]]
                product.defined_as, product.inputs = "Identity", layer.outputs


def _suits(body: Body, layer: Node, weight_scale: str) -> bool:
    """Whether there is one scale, or one that the product spreads over each output channel."""
    scales, weights = body.constants.get(weight_scale), body.constants.get(layer.inputs[1])
    if scales is None or weights is None or weights.ndim < 2:
        return False
    if layer.kind == "MatMulInteger":
        return scales.shape in ((), (1,), weights.shape[-1:])
    per_channel = (weights.shape[0], *[1] * (weights.ndim - 2))
    return scales.shape in ((), (1,), per_channel, (1, *per_channel))


def find_blockwise_layers(body: Body) -> None:
    """A `MatMul` whose weights are a `DequantizeLinear` of blocks along the summed axis."""
    producers = body.producers()
    for layer in body.nodes:
        is_product = layer.is_plain("MatMul") and len(layer.inputs) == 2
        source = producers.get(layer.inputs[1]) if is_product else None
        if source is None or not source.is_plain("DequantizeLinear") or not any(source.inputs[:1]):
            continue
        if not all(name in body.constants for name in filter(None, source.inputs)):
            continue
        weights, size = body.constants[source.inputs[0]], source.attributes.get("block_size")
        is_along_sum = weights.ndim == 2 and repr(source.attributes.get("axis")) in ("0", "-2")
        is_usual = type(size) is int and 0 < size <= 4096 and size % 4 == 0
        if is_along_sum and is_usual and (bits := _BITS.get(weights.dtype.name)):
            layer.defined_as = "splice.BlockwiseMatMul"
            layer.inputs = [layer.inputs[0], *source.inputs]
            layer.attributes = {"bits": bits, "block_size": size}
