"""Finds shapes to load a model with, when those that its file stores are too small to run."""

from collections.abc import Iterator, Mapping

from splice.ir.graph import Graph, Shape, Tensor

_LENGTHS = 4, 32, 64, 224, 256, 512, 1024, 16_000, 16_384


def other_shapes(graph: Graph, given: Mapping[int, Shape]) -> Iterator[dict[int, Shape]]:
    """Yields input shapes, by tensor index, with longer and longer dynamic axes. Inputs in `given`
    keep their shapes.
    """
    free = {
        index: graph.tensors[index]
        for index in graph.inputs
        if index not in given and 0 <= index < len(graph.tensors) and _axes(graph.tensors[index])
    }
    inputs = (graph.tensors[i] for i in graph.inputs if 0 <= i < len(graph.tensors))
    batches = {t.shape_signature[0] for t in inputs if len(t.shape_signature) > 1} - {-1}
    for length in _LENGTHS if free else ():
        yield {**given, **{index: _with_length(t, length, batches) for index, t in free.items()}}


def with_namesakes(graph: Graph, given: Mapping[int, Shape]) -> dict[int, Shape]:
    """Adds shapes for the other inputs, if they have dynamic axes of the same names as these."""
    inputs = {i: graph.tensors[i] for i in graph.inputs if 0 <= i < len(graph.tensors)}
    lengths = {
        mark: length
        for index in inputs.keys() & given.keys()
        for mark, length in zip(inputs[index].shape_signature, given[index], strict=False)
        if mark < -1
    }
    following = {
        index: tuple(map(lengths.get, tensor.shape_signature, tensor.shape))
        for index, tensor in inputs.items()
        if lengths.keys() & tensor.shape_signature
    }
    return {**following, **given}


def _axes(tensor: Tensor) -> list[int]:
    """The dynamic axes to lengthen. Axis 0 is assumed to be the batch, and is left out unless it is
    the only one.
    """
    marks = tensor.shape_signature if len(tensor.shape_signature) == len(tensor.shape) else ()
    axes = [axis for axis, mark in enumerate(marks) if mark < 0]
    return [axis for axis in axes if axis] or axes


def _with_length(tensor: Tensor, length: int, batches: set[int]) -> Shape:
    """An axis keeps its length if it has the name of some input's batch."""
    axes = [i for i in _axes(tensor) if not i or tensor.shape_signature[i] not in batches]
    return tuple(length if axis in axes else stored for axis, stored in enumerate(tensor.shape))
