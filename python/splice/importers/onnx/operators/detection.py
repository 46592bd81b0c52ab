"""Non-maximum suppression."""

import itertools

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import defines
from splice.importers.onnx.operators.indexing import coordinates
from splice.importers.onnx.values import Value
from splice.ir.graph import ElementType
from splice.ir.operators.spec import require


@defines("NonMaxSuppression", limits="An `iou_threshold` of 1")
def non_max_suppression(
    boxes: Value,
    scores: Value,
    max_count: int = 0,
    iou_threshold: float = 0.0,
    score_threshold: Value | None = None,
    *,
    center_point_box: int = 0,
) -> Value:
    context, (batches, classes, count) = boxes.context, scores.shape
    require(boxes.shape == (batches, count, 4), f"{boxes.shape} and {scores.shape} do not fit")
    if iou_threshold >= 1:
        raise UnsupportedError("its iou_threshold suppresses nothing")
    if (limit := min(max_count, count)) <= 0 or not scores.size:
        return context.constant(np.zeros((0, 3), np.int64))
    if center_point_box:
        centres, sides = arrays.split(boxes, [2, 2], 2)
        boxes = arrays.concatenate([centres - sides * 0.5, centres + sides * 0.5], 2)
    # The table also suppresses a box whose overlap equals the threshold, and ONNX does not.
    overlap = boxes.like(np.nextafter(np.float32(iou_threshold), np.float32(1)))
    floor = score_threshold.reshape(()) if score_threshold else boxes.like(-np.inf)
    images, types = arrays.unstack(boxes), [(ElementType.INT32, None)] * 2
    found = [
        context.call(
            "NON_MAX_SUPPRESSION_V4", [images[i // classes], row, limit, overlap, floor], types
        )
        for i, row in enumerate(arrays.unstack(scores.reshape((-1, count))))
    ]
    picks, counts = (arrays.stack(each) for each in zip(*found, strict=True))
    kept = coordinates(context.arange(limit) < counts.unsqueeze(1))
    owners = context.constant(list(itertools.product(range(batches), range(classes))), np.int64)
    chosen = picks.move("GATHER_ND", kept).astype(np.int64).unsqueeze(1)
    rows = arrays.take(owners, kept.along(1, 0, 1).reshape((-1,)), 0)
    return arrays.concatenate([rows, chosen], 1)
