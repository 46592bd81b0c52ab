"""Random models for operator tests, and the comparison of their results with an oracle's.

A case is a function that adds operators to a `Case` and returns the output tensors. It draws only
through the `Case`, so Hypothesis can shrink it, and a plain seed can replay it on an emulator.
"""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import splice
from splice.dispatch import discover
from splice.graph.builder import GraphBuilder
from splice.graph.ir import Quantization
from splice.graph.operators.spec import Activation
from splice.graph.tflite_writer import write_tflite
from tests.support import oracles

FLOAT_AND_8_BIT = ["float32", "int8", "uint8"]

# Decorates a test that takes `case`.
for_random_cases = given(case=st.randoms(note_method_calls=True).map(lambda source: Case(source)))


class Case(GraphBuilder):
    def __init__(self, source):
        super().__init__()
        self.random = source if isinstance(source, random.Random) else random.Random(source)
        self.numbers = np.random.default_rng(self.random.randint(0, 2**32))
        self.values = []  # One for each of the graph's inputs.
        # For float results: the terms in each sum, and the sum of their absolute values.
        self.depth = 1
        self.magnitude = None
        # For integer results: 1 only where the specification says that the oracle differs.
        self.steps = 0

    def integer(self, least, most):
        return self.random.randint(least, most)

    def flag(self):
        return self.integer(0, 1)

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def shape(self, ranks=(1, 4), longest=5):
        return tuple(self.integer(1, longest) for _ in range(self.integer(*ranks)))

    def activation(self):
        return self.integer(Activation.NONE, Activation.RELU6)

    def scale(self, least, most):
        return float(np.exp(self.numbers.uniform(np.log(least), np.log(most))))

    def quantization(self, dtype, least=0.01, most=0.2):
        """For int8, uint8 and int16, where an int16 spans about what a byte would. Otherwise
        None.
        """
        if np.dtype(dtype) == np.int16:
            return Quantization.of(self.scale(least, most) / 256)
        if np.dtype(dtype) not in (np.int8, np.uint8):
            return None
        limits = np.iinfo(dtype)
        return Quantization.of(
            self.scale(least, most), self.numbers.integers(limits.min, limits.max + 1)
        )

    def array(self, shape, dtype, least=None, most=None):
        """By default narrow integers span their type, wide ones -100..100, and floats -4..4."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.numbers.integers(0, 2, shape)).astype(bool)
        if dtype.kind in "fc":
            least, most = (-4 if least is None else least), (4 if most is None else most)
            return np.asarray(self.numbers.uniform(least, most, shape)).astype(dtype)
        limits, narrow = np.iinfo(dtype), dtype.itemsize <= 2
        least = (limits.min if narrow else max(limits.min, -100)) if least is None else least
        most = (limits.max if narrow else 100) if most is None else most
        return np.asarray(self.numbers.integers(least, most, shape, dtype, endpoint=True))

    def feed(self, value, quantization=None):
        """Adds an input of the graph that will be given `value`."""
        self.values.append(value)
        return self.input(value.shape, value.dtype, quantization)

    def operand(self, shape, dtype):
        """Adds an input with random values, and random quantisation if its type has any."""
        return self.feed(self.array(shape, dtype), self.quantization(dtype))

    def ints(self, values, dtype=np.int32):
        return self.constant(np.array(values, dtype))

    def model(self, outputs):
        return write_tflite(self.graph([outputs] if isinstance(outputs, int) else outputs))

    def assert_matches(self, actual, expected, what=""):
        for ours, theirs in zip(actual, expected, strict=True):
            if theirs.dtype.kind in "fc":
                oracles.assert_close(ours, theirs, self.depth, self.magnitude, what)
            elif self.steps:
                oracles.assert_within_steps(ours, theirs, self.steps, what)
            else:
                oracles.assert_identical(ours, theirs, what)


def available_isas():
    library = discover().find_library("cpu")
    for isa in ("portable", "avx2", "neon", "neon_dot"):
        try:
            library.initialize({"isa": isa}, threads=1)
        except splice.VendorError:
            continue
        yield isa


ISAS = list(available_isas())


def run_on(vendor, data, inputs, **options):
    with splice.load(data, [vendor], strict=True, threads=2, options={vendor: options}) as model:
        return model.run(*inputs)


def oracle_for(dtype):
    """tflite-micro for the integer types that it runs, and otherwise LiteRT's reference kernels."""
    in_micro = np.dtype(dtype) in (np.int8, np.int16) and oracles.MICRO_IS_PUBLISHED
    return oracles.Micro if in_micro else oracles.LiteRt


def check(case, outputs, oracle, on_cpu=False):
    """Compares `reference`, and if asked `cpu` on each instruction set, with an oracle class."""
    data = case.model(outputs)
    expected = oracle(data).run(*case.values)
    ours = run_on("reference", data, case.values)
    case.assert_matches(ours, expected, "reference")
    if case.steps and on_cpu:
        case.steps, expected = 0, ours
    for isa in ISAS if on_cpu else ():
        case.assert_matches(run_on("cpu", data, case.values, isa=isa), expected, isa)
