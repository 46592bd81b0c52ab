"""A second model format needs only an entry in `IMPORTERS`."""

import numpy as np
import pytest

import splice
from splice import importers
from splice.ir.builder import GraphBuilder
from splice.ir.graph import ModelFile


def read_toy(data, _folder):
    """The format is "TOY", and then the name of one unary operator."""
    builder = GraphBuilder()
    result = builder.operator(bytes(data[3:]).decode(), [builder.input((3,))])
    return ModelFile((builder.graph([result]),))


def test_a_listed_format_loads_and_runs(monkeypatch):
    toy = importers.Importer("toy", lambda data: data[:3] == b"TOY", read_toy)
    monkeypatch.setattr(importers, "IMPORTERS", (*importers.IMPORTERS, toy))
    with splice.load(b"TOYNEG", ["reference"]) as model:
        assert model.run(np.float32([1, -2, 3]))[0].tolist() == [-1, 2, -3]
    with pytest.raises(splice.ModelError, match="not a TFLite or ONNX or toy model: it is a GGUF"):
        splice.load(b"GGUF" + bytes(8))
