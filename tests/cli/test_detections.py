"""`splice run` on a detector."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from splice.conformance.numbers.cases.detection import OPTIONS, add_detection
from tests.support import oracles
from tests.support.cases import Case
from tests.support.needs import need_model, need_shared

# Each anchor's centre (y, x), height and width. With encodings of zero, these are the boxes.
ANCHORS = np.float32([[0.25, 0.5, 0.5, 0.25], [0.75, 0.25, 0.25, 0.5], [0.5, 0.9, 0.1, 0.1]])
SCORES = np.float32([[[0, 0.25, 0.5], [0, 0.75, 0.125], [1, 0, 0]]])  # The background's are first.


@pytest.fixture
def detect(cli, saved):
    case = Case(0)
    operands = [case.input((1, 3, 4), name="boxes"), case.input((1, 3, 3), name="scores")]
    boxes, classes, scores, count = add_detection(
        case, [*operands, case.constant(ANCHORS)], OPTIONS
    )
    model = saved(case.model([scores, boxes, count, classes]))  # As TensorFlow 2 orders them.

    def run(*arguments, scores=SCORES, path=model):
        np.savez("in.npz", boxes=np.zeros((1, 3, 4), np.float32), scores=scores)
        return cli("run", path, "-i", "in.npz", *arguments)

    return run


def test_boxes_come_best_first_from_a_model_and_from_its_saved_file(detect, cli):
    assert cli("compile", "model.tflite", "-o", "model.splice").status == 0
    for path in ("model.tflite", "model.splice"):
        found = detect("--json", path=path).json["detections"]
        assert [(each["class"], each["score"], each["box"]) for each in found] == [
            (0, 0.75, {"left": 0, "top": 0.625, "right": 0.5, "bottom": 0.875}),
            (1, 0.5, {"left": 0.375, "top": 0, "right": 0.625, "bottom": 0.5}),
        ]
    assert "The best 1 of 2 detections, in fractions of the input" in detect("--top=1").out
    assert "It found nothing." in detect(scores=0 * SCORES).out


@pytest.mark.parametrize(
    "text", ["ant\nbee\n", "???\nant\nbee\n", "0 Background\n1 ant\n2 bee\n", "1 ant\n2 bee\n"]
)
def test_labels_with_and_without_the_background(detect, text):
    Path("labels.txt").write_text(text)
    found = detect("--labels", "labels.txt", "--json").json["detections"]
    assert [each["label"] for each in found] == ["ant", "bee"]


def test_labels_of_another_model_are_refused(detect):
    Path("labels.txt").write_text("a\nb\nc\nd\n")
    detect("--labels", "labels.txt").assert_refused("names 4 classes, and the detector has 3, or 2")


def test_a_public_detector_gives_litert_s_box_in_the_pictures_pixels(cli):
    model, picture = (
        need_model("ssd_mobilenet_v1_coco_uint8"),
        need_shared("samples/grace_hopper.bmp"),
    )
    with Image.open(picture) as image:
        pixels = np.asarray(image.resize((300, 300), Image.Resampling.BILINEAR))[None]
        width, height = image.size
    top, left, bottom, right = oracles.LiteRt(model.read_bytes()).run(pixels)[0][0, 0]
    for labels in ([], ["--labels", need_shared("samples/coco_labels.txt")]):
        first, second, *_ = cli("run", model, "-i", picture, *labels, "--json").json["detections"]
        assert (first["label"], second["label"], first["unit"]) == ("person", "tie", "pixel")
        expected = left * width, top * height, right * width, bottom * height
        assert list(first["box"].values()) == pytest.approx(expected, abs=0.01)
