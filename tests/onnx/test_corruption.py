"""Each seeded corruption of an ONNX model raises `splice.Error`, or runs safely.

Half change bytes, which the parser mostly catches. The others change one field of the parsed model.
"""

import contextlib
import faulthandler
import functools
import random

import numpy as np
import pytest

from tests.onnx import test_converter, test_quantized, test_structure
from tests.python.test_corruption import attempt
from tests.support.onnx_models import Sketch, libraries

BATCHES, EACH = 10, 500
MS = {"domain": "com.microsoft"}
NUMBERS = (-(2**63), -(2**31), -3, -1, 0, 1, 2, 3, 7, 1000, 2**31 - 1, 2**31, 2**63 - 1)


def transformer(g):
    x = g.Gather(g.normal(9, 8), g.input(np.int64([[1, 5, 2]]), ["batch", "n"]))
    heads = g.Transpose(
        g.Reshape(g.LayerNormalization(x, g.normal(8)), np.int64([0, 0, 2, -1])), perm=[0, 2, 1, 3]
    )
    x = g.Reshape(g.Attention(heads, heads, heads, is_causal=1), g.Shape(x))
    x = g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)
    return g.TopK(g.Einsum(x, g.normal(8, 4), equation="bij,jk->bik"), np.int64([2]), outputs=2)[0]


def quantized(g):
    x = test_quantized.qdq(g, g.input((1, 2, 6, 6)), "uint8")
    x = g.Conv(x, g.DequantizeLinear(*test_quantized.weights(g, (4, 2, 3, 3), "int8"), axis=0))
    x = g.Flatten(g.MaxPool(test_quantized.qdq(g, x, "int8"), kernel_shape=[2, 2], strides=[2, 2]))
    q, scale, zero = g.DynamicQuantizeLinear(x, outputs=3)
    x = g.Mul(g.Cast(g.MatMulInteger(q, np.ones((16, 16), np.int8), zero), to=1), g.Mul(scale, 0.1))
    return g.MatMulNBits(
        x, np.ones((2, 1, 8), np.uint8), g.normal(2), K=16, N=2, block_size=16, **MS
    )


def sequential(g):
    x = g.LSTM(
        g.input((2, 1, 2)), g.normal(1, 8, 2), g.normal(1, 8, 2), g.normal(1, 16), hidden_size=2
    )
    x = test_structure.branching(
        g, g.input(np.array(True)), g.Flatten(x, axis=0), lambda b, x: b.Neg(x)
    )
    body = g.inner("body")
    _, going, total = body.input(np.int64(0)), body.input(np.array(True)), body.input((1, 4))
    graph = body.graph(body.Identity(going), body.Add(total, x), body.Abs(total))
    return g.Loop(np.int64(2), np.array(True), x, body=graph, outputs=2)[1]


def images(g):
    x = g.ConvTranspose(
        g.input((1, 2, 3, 3)), g.normal(2, 4, 2, 2), strides=[2, 2], pads=[0, 0, 1, 1]
    )
    x = g.Resize(g.DepthToSpace(x, blocksize=2), None, np.float32([1, 1, 0.5, 1.5]), mode="cubic")
    x = g.AveragePool(
        g.Pad(x, np.int64([0, 0, 1, 1, 0, 0, 2, 0]), mode="edge"), kernel_shape=[3, 3], pads=[1] * 4
    )
    x = g.Slice(x, np.int64([1]), np.int64([7]), np.int64([3]), np.int64([2]))
    return g.ScatterND(g.ReduceMean(x, np.int64([2])), np.int64([[0, 0, 0, 1]]), g.normal(1))


@functools.cache
def models():
    builders = test_converter.classifier, transformer, quantized, sequential, images
    return [(g := Sketch(23)).model(build(g)) for build in builders]


def fields_of(message):
    for field, value in message.ListFields():
        if field.message_type is None:
            yield message, field
        else:
            for each in value if field.is_repeated else [value]:
                yield from fields_of(each)


def change_a_field(data, source):
    model = libraries()[0].ModelProto.FromString(data)
    fields = list(fields_of(model))
    message, field = source.choice(fields)
    values = getattr(message, field.name)
    old = source.choice(values) if field.is_repeated else values
    if isinstance(old, str):  # Another name, operator or attribute of the same model.
        peers = [getattr(m, f.name) for m, f in fields if f is field]
        new = source.choice(["", *(x for p in peers for x in (p if field.is_repeated else [p]))])
    elif isinstance(old, bytes):
        at, word = (
            source.randrange(len(old)) & ~7,
            source.choice(NUMBERS).to_bytes(8, "little", signed=True),
        )
        new = (old[:at] + word + old[at + 8 :])[: len(old)]
    else:
        new = source.choice(
            [*NUMBERS, old + 1, old - 1, *[np.nan, np.inf] * isinstance(old, float)]
        )
    with contextlib.suppress(ValueError):  # It is out of the field's range.
        if not field.is_repeated:
            setattr(message, field.name, new)
        elif source.random() < 0.7:
            values[source.randrange(len(values))] = new
        else:
            values.append(new) if source.random() < 0.5 else values.pop()
    return model.SerializeToString()


def change_bytes(data, source):
    damaged = bytearray(data)
    for _ in range(source.choice([1, 1, 2, 5])):
        at = source.randrange(len(data))
        damaged[at] = source.choice([damaged[at] ^ 1 << source.randrange(8), source.randrange(256)])
    return bytes(damaged)


def corruption(seed):
    source = random.Random(seed)
    return (change_a_field if seed % 2 else change_bytes)(source.choice(models()), source)


@pytest.mark.parametrize("batch", range(BATCHES))
@pytest.mark.slow
def test_corruptions(batch):
    assert all(map(attempt, models()))
    loaded = 0
    for seed in range(batch * EACH, (batch + 1) * EACH):
        faulthandler.dump_traceback_later(120, exit=True, file=2)  # Turns a hang into a failure.
        try:
            loaded += attempt(corruption(seed))
        except Exception as cause:
            raise AssertionError(f"seed {seed}") from cause
        finally:
            faulthandler.cancel_dump_traceback_later()
    assert EACH // 10 < loaded < EACH - EACH // 10
