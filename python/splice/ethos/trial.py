"""Runs what Vela made of some independent operators beside `reference`.

Vela accepts a few operators that it then compiles wrongly, and others for which it uses a mode that
is not simulated. Which ones depends on shapes and scales, so they are found by trying.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splice.errors import Error, VendorWarning
from splice.ethos.container import CUSTOM_NAME
from splice.ethos.vela import RefusedError
from splice.graph.extract import extract
from splice.graph.ir import NO_TENSOR, Array, Graph, ModelFile, Operator, Tensor
from splice.graph.tflite_writer import write_tflite
from splice.loading import load

_WIDE_RANGE = 1000  # Of integers wider than 16 bits, so that they do not overflow.
_MOST_ROUNDS = 32
_BYTES_FOR_ALL_ROUNDS = 1 << 18


def deviations(graph: Graph, operators: Sequence[Operator], compiled: ModelFile) -> list[int]:
    """The most steps by which each operator's results differ. No two share a tensor."""
    if not operators:
        return []
    tensors = graph.tensors
    inputs = [
        [i for i in dict.fromkeys(op.inputs) if i != NO_TENSOR and not tensors[i].is_constant]
        for op in operators
    ]
    read, written = [i for own in inputs for i in own], [i for op in operators for i in op.outputs]
    size = sum(tensors[index].nbytes for index in (*read, *written))
    generator, feeds = np.random.default_rng(0), []
    for _ in range(min(_MOST_ROUNDS, 1 + _BYTES_FOR_ALL_ROUNDS // size)):
        operands = ([tensors[index] for index in own] for own in inputs)
        feeds.append({name: value for own in operands for name, value in _draw(own, generator)})

    names = {tensors[index].name for index in (*read, *written)}
    ours = _run("ethos_u_sim", _npu_part(compiled, names), feeds, {"sram": "1024M"})
    theirs = _run("reference", extract(tensors, operators, read, written), feeds, {})
    return [
        max(
            int(np.abs(actual[name].astype(float).ravel() - expected[name].ravel()).max())
            for actual, expected in zip(ours, theirs, strict=True)
            for name in (tensors[index].name for index in op.outputs)
        )
        for op in operators
    ]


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
    if not {i for op in streams for i in op.inputs[4:]} <= set(inputs):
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
