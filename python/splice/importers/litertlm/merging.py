"""Joins the models of a bundle into one model. Each keeps its own graphs and variables."""

from collections.abc import Mapping
from dataclasses import replace

from splice.ir.check import is_subgraph_index
from splice.ir.graph import AttributeValue, Graph, ModelFile, Operator, Signature
from splice.ir.operators.spec import require


def merge(models: Mapping[str, ModelFile]) -> ModelFile:
    """`models` is keyed by role. The first is the main model, whose names are unchanged.

    A later model's metadata is named as in "embedder/NAME", and so is a signature whose key is
    already taken. A model with no signatures gets one, named after its role.
    """
    main, *others = models.values()
    if not others:
        return main
    graphs: list[Graph] = []
    signatures: dict[str, Signature] = {}
    metadata: dict[str, bytes] = {}
    for role, model in models.items():
        first, count = len(graphs), len(model.graphs)
        scope = "" if model is main else f"{role}/"
        graphs += [_moved(graph, first, count) for graph in model.graphs]
        for signature in model.signatures or [_whole(model.graphs[0], role)]:
            require(
                0 <= signature.graph < count,
                f"the signature '{signature.key}' names a missing subgraph",
            )
            key = scope + signature.key if signature.key in signatures else signature.key
            require(key not in signatures, f"two of the bundle's signatures are called '{key}'")
            signatures[key] = replace(signature, key=key, graph=first + signature.graph)
        metadata |= {scope + name: value for name, value in model.metadata.items()}
    return replace(
        main, graphs=tuple(graphs), signatures=tuple(signatures.values()), metadata=metadata
    )


def _whole(graph: Graph, key: str) -> Signature:
    def ports(indices: tuple[int, ...]) -> dict[str, int]:
        named: dict[str, int] = {}
        for position, index in enumerate(indices):
            name = graph.tensors[index].name if 0 <= index < len(graph.tensors) else ""
            while not name or name in named:
                name += f"_{position}"
            named[name] = index
        return named

    return Signature(key, 0, ports(graph.inputs), ports(graph.outputs))


def _moved(graph: Graph, first: int, count: int) -> Graph:
    return replace(
        graph, operators=tuple(_moved_operator(op, first, count) for op in graph.operators)
    )


def _moved_operator(op: Operator, first: int, count: int) -> Operator:
    def moved(number: int) -> int:
        require(
            0 <= number < count,
            f"{op.place} calls a missing subgraph {number}",
        )
        return first + number

    changes: dict[str, AttributeValue] = {}
    for name, value in op.attributes.items():
        if is_subgraph_index(name) and isinstance(value, int):
            changes[name] = moved(value)
        elif is_subgraph_index(name) and isinstance(value, tuple):
            changes[name] = tuple(map(moved, value))
    if op.kind == "VAR_HANDLE":
        changes["container"] = f"{first}/{op.attributes['container']}"
    return replace(op, attributes={**op.attributes, **changes}) if changes else op
