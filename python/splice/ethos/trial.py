"""Runs what Vela made of a graph beside `reference`, on seeded random inputs.

Vela compiles a few operators wrongly, alone or once it has fused them, and for some others it uses
a mode that is not simulated. Which ones depends on shapes and scales, so they are found by trying.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splice.errors import Error, VendorWarning
from splice.ethos.container import CUSTOM_NAME
from splice.ethos.vela import RefusedError
from splice.graph.ir import Array, Graph, ModelFile, Tensor
from splice.graph.tflite_writer import write_tflite
from splice.loading import load

_WIDE_RANGE = 1000  # Of integers wider than 16 bits, so that they do not overflow.
_MOST_ROUNDS = 32
_BYTES_FOR_ALL_ROUNDS = 1 << 18


def deviations(graph: Graph, compiled: ModelFile) -> dict[str, int]:
    """The most steps by which each output differs, by its name. `compiled` may also have operators
    that it leaves to the CPU and that `graph` lacks.
    """
    if not graph.operators:
        return {}
    ports = [graph.tensors[index] for index in (*graph.inputs, *graph.outputs)]
    size = sum(tensor.nbytes for tensor in graph.tensors if not tensor.is_constant)
    given, generator = set(graph.inputs), np.random.default_rng(0)
    operands = [
        [graph.tensors[index] for index in dict.fromkeys(op.inputs) if index in given]
        for op in graph.operators
    ]
    feeds = [
        {name: value for own in operands for name, value in _draw(own, generator)}
        for _ in range(min(_MOST_ROUNDS, 1 + _BYTES_FOR_ALL_ROUNDS // size))
    ]
    npu_part = _npu_part(compiled, {port.name for port in ports})
    ours = _run("ethos_u_sim", npu_part, feeds, {"sram": "1024M"})
    theirs = _run("reference", graph, feeds, {})
    if any(name not in ours[0] or ours[0][name].size != a.size for name, a in theirs[0].items()):
        raise RefusedError("Vela loses an output, or changes its size")
    return {
        name: max(
            int(np.abs(actual[name].astype(float).ravel() - expected[name].ravel()).max())
            for actual, expected in zip(ours, theirs, strict=True)
        )
        for name in theirs[0]
    }


def _draw(operands: Sequence[Tensor], generator: np.random.Generator) -> list[tuple[str, Array]]:
    """Operands that have room for every combination of their values get each one."""
    bits = sum(tensor.type.bits for tensor in operands)
    sweeps = all(tensor.size == 1 << bits for tensor in operands)
    drawn, order = [], generator.permutation(1 << bits) if sweeps and operands else None
    for tensor in operands:
        if order is not None:
            values, order = order.reshape(tensor.shape), order >> tensor.type.bits
        else:
            limit = _WIDE_RANGE if tensor.type.bits > 16 else 1 << 16
            values = generator.integers(-limit, limit, tensor.shape, np.int32)
        drawn.append((tensor.name, np.asarray(values).astype(tensor.type.dtype)))
    return drawn


def _npu_part(compiled: ModelFile, names: set[str]) -> ModelFile:
    graph = compiled.graphs[0]
    inputs, outputs = (
        tuple(index for index in side if graph.tensors[index].name in names)
        for side in (graph.inputs, graph.outputs)
    )
    streams = tuple(op for op in graph.operators if op.custom_name == CUSTOM_NAME)
    written = {index for op in streams for index in op.outputs}
    if not written.union(inputs).issuperset(index for op in streams for index in op.inputs[4:]):
        raise RefusedError("Vela leaves part of it to the CPU")
    return replace(
        compiled, graphs=(replace(graph, operators=streams, inputs=inputs, outputs=outputs),)
    )


def _run(
    vendor: str,
    model: ModelFile | Graph,
    feeds: Sequence[dict[str, Array]],
    options: dict[str, str],
) -> list[dict[str, Array]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VendorWarning)  # The caller's own load reports them.
            loaded = load(write_tflite(model), [vendor], strict=True, options={vendor: options})
        with loaded:
            names = [port.name for port in loaded.outputs]
            given = ([feed[p.name].reshape(p.shape) for p in loaded.inputs] for feed in feeds)
            return [dict(zip(names, loaded.run(*arrays), strict=True)) for arrays in given]
    except Error as cause:
        raise RefusedError(f"its trial on {vendor} failed: {_cause(str(cause))}") from None


def _cause(message: str) -> str:
    """What comes first says where in the trial it was, which means nothing to the user."""
    return message.splitlines()[-1].rpartition(": ")[2]
