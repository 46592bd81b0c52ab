"""Chooses the graph to run, and names its inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from splice.errors import InputError
from splice.ir.graph import ElementType, Graph, ModelFile, Shape, Signature, Tensor
from splice.ir.operators.spec import require
from splice.support import arguments


@dataclass(frozen=True)
class Ports:
    """A graph's inputs, or its outputs."""

    names: tuple[str, ...]
    shape_signatures: tuple[Shape, ...]  # A negative number marks a dynamic axis.
    in_signature: Mapping[str, int]  # The signature's names, each with an index into `names`.

    @property
    def indices(self) -> Mapping[str, int]:
        return name_indices(self.names, self.in_signature)


def name_indices(names: Sequence[str], in_signature: Mapping[str, int]) -> Mapping[str, int]:
    """Each port's index, by its own name and by its name in the signature. If they clash, a port's
    own name wins.
    """
    indices: dict[str, int] = {}
    for name, index in (*zip(names, range(len(names)), strict=True), *in_signature.items()):
        indices.setdefault(name, index)
    return indices


@dataclass(frozen=True)
class Entry:
    """A graph that has been chosen to run: graph number `graph` of `model`, whose ports are in the
    order of `inputs` and `outputs`.

    `signature` is the one that the graph belongs to, even if the ports do not use its names.
    """

    model: ModelFile
    graph: int
    inputs: Ports
    outputs: Ports
    signature: str = ""

    def shapes(self, wanted: Mapping[str, Sequence[int]] | None) -> dict[int, Shape]:
        """The caller's `input_shapes`, by tensor index."""
        inputs = self.model.graphs[self.graph].inputs
        by_index = arguments.input_shapes(wanted, self.inputs.indices)
        return {inputs[index]: shape for index, shape in by_index.items()}


def _ports(
    graph: Graph, indices: Sequence[int], named: Mapping[str, int], by_signature: bool
) -> Ports:
    """The graph has not been checked yet, so an index may be out of range."""
    missing = Tensor("", ElementType.FLOAT32, ())
    tensors = [graph.tensors[i] if 0 <= i < len(graph.tensors) else missing for i in indices]
    marks = tuple(tensor.shape_signature for tensor in tensors)
    if by_signature:
        return Ports(tuple(named), marks, {name: i for i, name in enumerate(named)})
    positions = {tensor: position for position, tensor in enumerate(indices)}
    aliases = {name: positions[tensor] for name, tensor in named.items() if tensor in positions}
    return Ports(tuple(tensor.name for tensor in tensors), marks, aliases)


def _entry(model: ModelFile, signature: Signature, by_signature: bool) -> Entry:
    graph = model.graphs[signature.graph]
    return Entry(
        model,
        signature.graph,
        _ports(graph, graph.inputs, signature.inputs, by_signature),
        _ports(graph, graph.outputs, signature.outputs, by_signature),
        signature.key,
    )


def unnamed_entry(entry: Entry, part: Graph) -> Entry:
    """An entry for one part of the entry's graph. Its ports have only their tensors' names."""
    inputs, outputs = (_ports(part, side, {}, False) for side in (part.inputs, part.outputs))
    return Entry(entry.model, entry.graph, inputs, outputs)


def choose_entry(model: ModelFile, key: str | None) -> Entry:
    """With no `key`, chooses the first graph, and each port has the name of its tensor."""
    if key is None:
        own = (each for each in model.signatures if each.graph == 0)
        return _entry(model, next(own, Signature("", 0, {}, {})), by_signature=False)

    signature = next((each for each in model.signatures if each.key == key), None)
    if signature is None:
        known = ", ".join(each.key for each in model.signatures) or "none"
        raise InputError(f"there is no signature '{key}'; the model's signatures are: {known}")
    require(
        0 <= signature.graph < len(model.graphs), f"the signature '{key}' names a missing subgraph"
    )
    graphs = list(model.graphs)
    graphs[signature.graph] = replace(
        graphs[signature.graph],
        inputs=tuple(signature.inputs.values()),
        outputs=tuple(signature.outputs.values()),
    )
    return _entry(replace(model, graphs=tuple(graphs)), signature, by_signature=True)
