"""The boxes that a detector finds, for a model that ends in TFLite's detection operator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import splice
from splice.cli import report
from splice.cli.labels import read_labels
from splice.ir.graph import Array
from splice.tools.reports.profile import outline_graph

_OPERATOR = "TFLite_Detection_PostProcess"
_SIDES = "left", "top", "right", "bottom"
# What label files call the class of no object. The operator's class numbers leave it out.
_BACKGROUNDS = "???", "background", "__background__", "unlabeled"


@dataclass(frozen=True)
class Detector:
    """The positions of the operator's results among the model's outputs."""

    boxes: int
    classes: int
    scores: int
    count: int
    columns: int  # The scores that it reads for each box: one for each class, and any background.

    @classmethod
    def of(cls, model: splice.Model) -> "Detector | None":
        if not any(placement.kind == _OPERATOR for placement in model.plan.placements):
            return None
        graph = outline_graph(model.plan)
        if [graph.values[i].shape for i in graph.outputs] != [port.shape for port in model.outputs]:
            return None  # The plan is only the first of several stages.
        for node in graph.nodes:
            # It reads boxes, scores and anchors. The outline leaves out constants.
            operands = [graph.values[index].shape for index in node.inputs[1:2]]
            if node.kind == _OPERATOR and operands and set(node.outputs) <= set(graph.outputs):
                boxes, classes, scores, count = map(graph.outputs.index, node.outputs)
                return cls(boxes, classes, scores, count, operands[0][-1])
        return None

    @property
    def outputs(self) -> set[int]:
        return {self.boxes, self.classes, self.scores, self.count}

    def read_labels(self, path: Path) -> dict[int, str]:
        """A file may start with the background, or keep index 0 for it."""
        names = read_labels(path, (self.columns - 1, self.columns))
        first = int(names.get(0, _BACKGROUNDS[0]).lower() in _BACKGROUNDS)
        count = max(names) + 1 - first
        if count not in (self.columns - 1, self.columns):
            raise splice.InputError(
                f"{path} names {count} classes, and the detector has {self.columns}, or "
                f"{self.columns - 1} and a background"
            )
        return {index - first: name for index, name in names.items() if index >= first}

    def found(
        self, results: Sequence[Array], names: Mapping[int, str], picture: tuple[int, int] | None
    ) -> list[dict[str, Any]]:
        """The detections, best first. A box is in the pixels of a `picture` of that width and
        height, or else in fractions of the input.
        """
        boxes, classes, scores = (results[i][0] for i in (self.boxes, self.classes, self.scores))
        # The count is of boxes, each of which may have several classes. Unused slots are zeros.
        used = np.flatnonzero(boxes.any(axis=1))
        scale = np.tile(picture or (1, 1), 2)
        return [
            {
                "class": int(classes[slot]),
                "label": names.get(int(classes[slot])),
                "score": float(scores[slot]),
                "box": dict(zip(_SIDES, (boxes[slot, [1, 0, 3, 2]] * scale).tolist(), strict=True)),
                "unit": "pixel" if picture else "fraction",
            }
            for slot in sorted(used, key=lambda slot: -scores[slot])
        ]


def print_detections(found: Sequence[Mapping[str, Any]], top: int) -> None:
    if not found:
        report.say("It found nothing.", "bold")
        return
    in_pixels = found[0]["unit"] == "pixel"
    rows = [
        (
            f"{each['score']:.4f}",
            each["label"] or "?",
            each["class"],
            *(f"{each['box'][side]:.{0 if in_pixels else 3}f}" for side in _SIDES),
        )
        for each in found[:top]
    ]
    unit = "the picture's pixels" if in_pixels else "fractions of the input"
    report.table(
        f"The best {len(rows)} of {report.counted(len(found), 'detection')}, in {unit}",
        (">Score", "Label", ">Class", *(f">{side.title()}" for side in _SIDES)),
        rows,
    )
