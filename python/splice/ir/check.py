"""Checks that an imported model is consistent, before any operator's shape rule runs."""

from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from splice.errors import ModelError, UnsupportedError
from splice.ir import limits
from splice.ir.composites import COMPOSITE
from splice.ir.graph import NO_TENSOR, Graph, ModelFile, Operator, Tensor
from splice.ir.operators import CODES, OPERATORS, spec_of
from splice.ir.operators.refused import refusal_reason
from splice.ir.operators.spec import QUANTIZED_TYPES, require

_OUTPUT_TYPE_OPTIONS = ("output_type", "out_type")

# Custom operators that hold a whole model, compiled for another runtime.
_COMPILED_FOR = {
    "edgetpu-custom-op": "for the Edge TPU",
    "DISPATCH_OP": "for a LiteRT dispatch library",
}


def locate(cause: ModelError | UnsupportedError, place: str) -> ModelError | UnsupportedError:
    """Returns the error with its location in the model added. An `UnsupportedError` keeps its
    reason first, because a converter's tensor names can fill several lines.
    """
    if isinstance(cause, ModelError):
        return type(cause)(f"{place}: {cause}")
    return type(cause)(f"{cause}{', in' if '; at ' in str(cause) else '; at'} {place}")


@contextmanager
def error_context(culprit: str) -> Iterator[None]:
    """Adds `culprit`, a location in the model, to any error that the block raises."""
    try:
        yield
    except (ModelError, UnsupportedError) as cause:
        raise locate(cause, culprit) from None


def check_model(model: ModelFile, entry: int, registered: Container[str]) -> list[int]:
    """Checks graph `entry` and all that it calls, and gives their numbers. `registered` names the
    user's custom operators.
    """
    if missing := Counter(name for name in model.unsupported if name not in registered):
        raise UnsupportedError(
            f"the model uses ONNX operators that Splice does not implement: {_counted(missing)}"
        )
    reachable = [entry]
    seen = {entry}
    for number in reachable:
        with error_context(f"subgraph {number}") if number else nullcontext():
            _check_graph(model.graphs[number])
            for called in _called(model, model.graphs[number]):
                if called not in seen:
                    seen.add(called)
                    reachable.append(called)
    operators = (op for n in reachable for op in model.graphs[n].operators if not op.expansion)
    _refuse_unknown(
        [op for op in operators if op.label not in OPERATORS and op.custom_name not in registered]
    )
    return reachable


def is_subgraph_index(attribute: str) -> bool:
    """Whether an attribute's value is the number of a subgraph, or a list of those."""
    return attribute.endswith(("_subgraph_index", "_subgraph_indices"))


def _called(model: ModelFile, graph: Graph) -> Iterator[int]:
    for op in graph.operators:
        for name, value in op.attributes.items():
            for number in np.ravel(value).tolist() if is_subgraph_index(name) else ():
                require(
                    0 <= number < len(model.graphs),
                    f"{op.place} calls a missing subgraph {number}",
                )
                yield number


def _refuse_unknown(unknown: list[Operator]) -> None:
    if not unknown:
        return
    for op in unknown:
        if op.custom_name in _COMPILED_FOR:
            raise UnsupportedError(
                f"this model was compiled {_COMPILED_FOR[op.custom_name]}; "
                "use the .tflite that it was compiled from"
            )
    groups: dict[str, Counter[str]] = {}
    for op in unknown:
        if op.custom_name.startswith("Flex"):
            group = (
                "Flex operators, which need the whole of TensorFlow (convert without SELECT_TF_OPS)"
            )
        elif op.custom_name:
            group = "custom operators that are not registered (see custom_ops)"
        else:
            group = "builtin operators that Splice does not implement"
        groups.setdefault(group, Counter())[op.label] += 1
    lines = [f"{group}: {_counted(counts)}" for group, counts in groups.items()]
    builtins = dict.fromkeys(op.kind for op in unknown if op.kind in CODES and not op.custom_name)
    reasons = "".join(f"\n{kind}: {refusal_reason(kind)}" for kind in builtins)
    raise UnsupportedError("the model uses " + ";\nand ".join(lines) + reasons)


def _counted(counts: Counter[str]) -> str:
    return ", ".join(name if n == 1 else f"{name} (x{n})" for name, n in counts.items())


def _check_graph(graph: Graph) -> None:
    if graph.refusal:
        raise UnsupportedError(graph.refusal)
    count = len(graph.tensors)
    limits.check(len(graph.operators), limits.MAX_OPERATORS, "operators")
    for index in (*graph.inputs, *graph.outputs):
        require(0 <= index < count, f"an input or output is tensor {index}, and there are {count}")
    require(len(set(graph.inputs)) == len(graph.inputs), "a tensor is listed as an input twice")
    ready = {i for i, tensor in enumerate(graph.tensors) if _has_own_value(tensor)} | set(
        graph.inputs
    )
    writers = {index: op for op in graph.operators for index in op.outputs}
    # An empty tensor has no data, so one that no operator writes is a converter's empty constant.
    ready.update(
        i for i, tensor in enumerate(graph.tensors) if 0 in tensor.shape and i not in writers
    )
    for op in graph.operators:
        try:
            _check_operator(graph, op, ready, writers)
        except ModelError as cause:
            raise ModelError(f"{op.place}: {cause}") from None
    for index in graph.outputs:
        require(index in ready, f"nothing writes the output '{graph.tensors[index].name}'")


def _has_own_value(tensor: Tensor) -> bool:
    return tensor.data is not None or tensor.is_state


def _check_operator(
    graph: Graph, op: Operator, ready: set[int], writers: dict[int, Operator]
) -> None:
    if spec := spec_of(op):
        for side, found, (fewest, most) in (
            ("inputs", op.inputs, spec.inputs),
            ("outputs", op.outputs, spec.outputs),
        ):
            if not fewest <= len(found) <= most:
                wanted = fewest if fewest == most else f"from {fewest} to {most}"
                raise ModelError(f"it has {len(found)} {side}, and needs {wanted}")
    inputs = [index for index in op.inputs if index != NO_TENSOR]
    for index in (*inputs, *op.outputs, *op.intermediates):
        if not 0 <= index < len(graph.tensors):
            raise ModelError(f"it names tensor {index}, and there are {len(graph.tensors)}")
    for index in inputs:
        if index not in ready:
            name = graph.tensors[index].name
            require(
                index in writers,
                f"it reads '{name}', which is not an input, a constant or any operator's output",
            )
            raise ModelError(
                f"it reads '{name}' before operator {writers[index].source} writes it: the "
                "graph has a cycle, or is out of order"
            )
    for index in op.outputs:
        if index in ready:
            raise ModelError(f"it writes '{graph.tensors[index].name}', which already has a value")
        ready.add(index)
    _check_output_type(graph, op)


def _check_output_type(graph: Graph, op: Operator) -> None:
    """LiteRT uses the option's type, and Splice the output tensor's, so the two must agree."""
    for name in _OUTPUT_TYPE_OPTIONS if op.kind != COMPOSITE else ():
        if code := op.attributes.get(name):
            declared = graph.tensors[op.outputs[0]].type
            require(code == declared, f"its option {name} disagrees with its {declared} output")


def check_tensor(tensor: Tensor) -> None:
    """Checks a tensor whose true shape is known."""
    try:
        if not tensor.type.bits:
            raise UnsupportedError(f"tensors of type {tensor.type} are not supported")
        limits.check_shape(tensor.shape, tensor.type)
        if tensor.quantization is not None:
            _check_quantization(tensor)
    except (ModelError, UnsupportedError) as cause:
        raise locate(cause, f"tensor '{tensor.name}'") from None


def _check_quantization(tensor: Tensor) -> None:
    assert tensor.quantization is not None
    scales, zero_points, axis = (
        tensor.quantization.scales,
        tensor.quantization.zero_points,
        tensor.quantization.axis,
    )
    if tensor.quantization.block_size:  # The importer has checked the scales against the shape.
        # An infinity or a NaN has every bit of its exponent set, which is quicker to look for.
        largest = (scales.view(np.uint16) & 0x7FFF).max(initial=0)
        require(largest < 0x7C00, "it has a scale that is not finite")
        return
    require(
        np.isfinite(scales).all() and scales.min() >= 0,
        "it has a scale that is negative or not finite",
    )
    if scales.size > 1:
        fits = 0 <= axis < len(tensor.shape) and tensor.shape[axis] == scales.size
        require(fits, f"its {scales.size} scales do not fit axis {axis} of {tensor.shape}")
    if tensor.type in QUANTIZED_TYPES:
        bounds = np.iinfo(tensor.type.dtype)
        require(
            bounds.min <= zero_points.min() and zero_points.max() <= bounds.max,
            f"it has a zero point outside {tensor.type}",
        )
