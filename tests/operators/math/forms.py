"""A form is an operator's case in one type, with the oracle that defines its result."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from splice.graph.ir import Quantization
from tests.support import oracles


class Form(NamedTuple):
    make: Callable
    dtype: str
    oracle: Callable

    def __str__(self):
        return f"{self.make.__name__}-{self.dtype}"


def forms(make, litert="", both="", micro=""):
    """Each argument lists types: those that LiteRT defines, those on which the oracles agree, and
    those that only tflite-micro defines, or on which they differ.
    """
    either = oracles.Micro if oracles.MICRO_IS_PUBLISHED else oracles.LiteRt
    groups = (litert, oracles.LiteRt), (both, either), (micro, oracles.Micro)
    return [Form(make, dtype, oracle) for dtypes, oracle in groups for dtype in dtypes.split()]


def of(kind, make, **options):
    """The case for one operator, from a function that serves several."""
    case = partial(make, kind=kind, **options)
    case.__name__ = f"{kind.lower()}_{make.__name__}"
    return case


def scale_of(case, tensor):
    return float(case.tensors[tensor].quantization.scales[0])


def stray_quantization(case, dtype):
    """Converters leave a scale on some int32 tensors, where it means nothing."""
    return Quantization.of(case.scale(0.1, 10)) if dtype == "int32" and case.flag() else None
