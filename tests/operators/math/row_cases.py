"""Cases for the operators that normalise each row."""

from functools import partial

import numpy as np

from splice.graph.ir import Quantization
from tests.operators.math.forms import Form, forms
from tests.support import oracles


def _rows(case, dtype, ranks=(0, 3)):
    shape = (*case.shape(ranks), case.choice(case.integer(1, 200), case.integer(1, 5)))
    case.depth = shape[-1] + 16  # An exponent's own rounding is magnified by its size.
    return case.feed(case.array(shape, dtype), case.quantization(dtype, 0.002, 0.5))


def _softmax(case, source, dtype, quantization):
    beta = case.choice(1.0, case.scale(0.2, 3))
    return case.operator("SOFTMAX", [source], dtype, quantization, beta=beta)


def softmax(case, dtype):
    quantization = None
    if dtype != "float32":
        fixed = (2.0**-15, 0) if dtype == "int16" else (2.0**-8, np.iinfo(dtype).min)
        quantization = Quantization.of(*fixed)
    return _softmax(case, _rows(case, dtype), dtype, quantization)


def widening_softmax(case, dtype):
    return _softmax(case, _rows(case, dtype), "int16", Quantization.of(2.0**-16, -32768))


def log_softmax(case, dtype):
    quantization = None if dtype == "float32" else Quantization.of(1 / 16, np.iinfo(dtype).max)
    case.magnitude = 16
    return case.operator("LOG_SOFTMAX", [_rows(case, dtype)], dtype, quantization)


def l2_normalization(case, dtype):
    source, quantization = _rows(case, dtype), None
    values, zero = case.values[0], 0
    if dtype != "float32":
        quantization = Quantization.of(1 / 128, np.iinfo(dtype).min + 128)
        zero = int(case.tensors[source].quantization.zero_points[0])
    if case.flag():  # Rows that are zero, or nearly.
        values[..., case.integer(0, 2) :] = zero
    return case.operator("L2_NORMALIZATION", [source], dtype, quantization)


def local_response_normalization(case, dtype):
    attributes = {
        "radius": case.integer(0, 6),
        "bias": case.scale(0.5, 2),
        "alpha": case.scale(1e-4, 2),
        "beta": case.choice(0.5, 0.75, 1.0),
    }
    source = _rows(case, dtype, (3, 3))
    return case.operator("LOCAL_RESPONSE_NORMALIZATION", [source], **attributes)


FORMS = [
    *forms(softmax, "float32 uint8", both="int8", micro="int16"),
    *forms(widening_softmax, "uint8", both="int8"),
    *forms(log_softmax, "float32 uint8", both="int8"),
    *forms(l2_normalization, "float32 uint8", both="int8"),
    # LiteRT's reference kernel leaves the last channel out of the window. Its default kernel keeps
    # it, as the operator's definition does.
    Form(
        local_response_normalization,
        "float32",
        partial(oracles.LiteRt, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
    ),
]
