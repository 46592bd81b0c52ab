"""Reads from a region's plan which of its nodes the named vendors decline."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from splice.importers.onnx.nodes import Node
from splice.planning.plan import Partition, Plan

# A layer brings these with it, for its layout and its padding. ONNX Runtime cannot run a part of a
# node, so Splice's own vendors run them if the layer's vendor lacks them.
_GLUE = ("PAD", "PADV2", "RESHAPE", "TRANSPOSE")
_MOVERS = ("Flatten", "Pad", "Reshape", "Squeeze", "Transpose", "Unsqueeze")  # These are only glue.


def declined_nodes(
    plan: Plan,
    nodes: Sequence[Node],
    vendors: Sequence[str] | None,
    pinned: Collection[int],
    copied: Collection[Node],
) -> dict[int, str]:
    """The reason for each, by its position in `nodes`. A node that is `copied` into every region
    that needs it is never declined.
    """

    def is_named(partition: Partition) -> bool:
        labels = partition.vendor, f"{partition.vendor}:{partition.device}"
        return vendors is None or any(each in vendors for each in labels)

    outline = plan.outline.unpack(each.sources for each in plan.partitions)
    reasons = {(each.index, each.partition): each.reason for each in plan.placements}
    work, glue = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    taken = set()
    for op in outline.nodes:
        # A conversion between uint8 and int8 is glue too.
        is_cast = op.kind == "QUANTIZE" and all(
            outline.values[i].type != "float32" for i in op.inputs
        )
        if is_named(plan.partitions[op.partition]) or op.source in pinned:
            taken.add(op.source)
        elif nodes[op.source] not in copied:
            (glue if is_cast or op.kind in _GLUE else work)[op.source].append(
                reasons[op.source, op.partition]
            )
    movers = {i: why for i, why in glue.items() if nodes[i].kind in _MOVERS and i not in taken}
    if declined := {place: why[0] for place, why in (movers | work).items()}:
        return declined
    idle = (place for place, node in enumerate(nodes) if node not in copied)
    return {} if taken else dict.fromkeys(idle, "it has no work for a vendor")
