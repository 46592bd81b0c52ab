"""The passes that give vendors the graph that a good converter would.

Expansions translate one node at a time. Each layer therefore stands between two transposes, a batch
normalisation is a MUL and an ADD, and a quantised layer is a float one between DEQUANTIZE and
QUANTIZE. These passes tidy that up, in this order.
"""

from splice.passes.converter.constants import settle_constants
from splice.passes.converter.fusion import fuse_into_layers
from splice.passes.converter.integers import make_integer_operators
from splice.passes.converter.layout import sink_transposes
from splice.passes.converter.reshapes import merge_reshapes

CONVERTER_PASSES = (
    sink_transposes,
    merge_reshapes,
    fuse_into_layers,
    make_integer_operators,
    merge_reshapes,
    settle_constants,
)
