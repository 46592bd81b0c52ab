"""Merges consecutive reshapes, and removes those that change nothing."""

from splice.ir.graph import Graph, Operator
from splice.passes.converter.editor import Editor, rewrite, same_scale


def merge_reshapes(graph: Graph) -> Graph:
    return rewrite(graph, {"RESHAPE": _merge})


def _merge(editor: Editor, op: Operator) -> bool:
    source, result = op.inputs[0], op.outputs[0]
    earlier = editor.producers.get(source)
    if earlier and earlier.kind == "RESHAPE":
        first = editor.tensors[earlier.inputs[0]]
        # Integers may lose their scale and get the same one back.
        if not first.is_state and same_scale(first, editor.tensors[result]):
            return editor.reshape_into(earlier.inputs[0], result, op.source)
    is_idle = editor.tensors[source].shape == editor.tensors[result].shape
    return is_idle and editor.only_reshapes(op) and editor.alias(result, source, op.source)
