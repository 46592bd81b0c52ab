"""The operator table: each operator's code, attributes and shape rule.

The reader, the writer and the checks follow it. `./dev generate` derives `splice/operators.h`, the
delegate's table, the list of reference kernels and the docs from it.
"""

from collections.abc import Mapping

import tflite

from splice.ir.graph import Operator
from splice.ir.operators import (
    audio,
    control,
    elementwise,
    layout,
    neural,
    random,
    reduction,
    stablehlo,
)
from splice.ir.operators.spec import OperatorSpec

# Keyed by `Operator.label`: a builtin's name, or a custom operator's.
OPERATORS: Mapping[str, OperatorSpec] = {
    spec.kind: spec
    for family in (audio, control, elementwise, layout, neural, random, reduction, stablehlo)
    for spec in family.OPERATORS
}
REPLACEABLE = {name: spec for name, spec in OPERATORS.items() if spec.replaceable}

# Every builtin that TFLite names, whether or not it is in the table.
CODES: Mapping[str, int] = {
    **{name: code for name, code in vars(tflite.BuiltinOperator).items() if name.isupper()},
    "STABLEHLO_CASE": 209,  # It is newer than the `tflite` package.
}
KINDS: Mapping[int, str] = {code: name for name, code in CODES.items()}


def spec_of(op: Operator) -> OperatorSpec | None:
    """An operator's row, or None if it has no row or the application runs it instead."""
    return None if op.is_registered or op.expansion else OPERATORS.get(op.label)
