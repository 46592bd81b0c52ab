"""Replaces groups of nodes that exporters and quantisers write for what is one operator.

These need no shapes, so they run once for the model. Each changes one node in place, and the others
of its group are then no longer needed.
"""

from splice.importers.onnx.nodes import Body
from splice.importers.onnx.patterns.activations import find_activations
from splice.importers.onnx.patterns.weights import find_blockwise_layers, find_dynamic_layers


def replace_patterns(body: Body) -> None:
    find_dynamic_layers(body)
    find_blockwise_layers(body)
    find_activations(body)
