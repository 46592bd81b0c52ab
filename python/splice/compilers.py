"""For a vendor whose compiler is a Python class: what it is given, and what it answers with."""

from splice.graph.ir import (
    NO_TENSOR,
    ElementType,
    Graph,
    ModelFile,
    Operator,
    Quantization,
    Signature,
    Tensor,
)
from splice.graph.tflite_reader import read_tflite
from splice.graph.tflite_writer import write_tflite
from splice.native.environment import Verdict
from splice.planning.compilers import Adopter, Compiler

__all__ = [
    "NO_TENSOR",
    "Adopter",
    "Compiler",
    "ElementType",
    "Graph",
    "ModelFile",
    "Operator",
    "Quantization",
    "Signature",
    "Tensor",
    "Verdict",
    "read_tflite",
    "write_tflite",
]
