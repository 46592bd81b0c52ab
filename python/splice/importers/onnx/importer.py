"""The entry to the ONNX importer. It imports the optional `onnx` package only when it is used."""

from importlib.util import find_spec
from pathlib import Path

from splice.errors import UnsupportedError
from splice.ir.graph import ModelFile

# A protobuf has no signature. An ONNX model starts with its IR version, which is at least 3, and
# then the tag of another top-level field.
_SECOND_TAGS = b"\x12\x1a\x22\x28\x32\x3a\x42"


def is_onnx(data: bytes | memoryview) -> bool:
    return len(data) > 2 and data[0] == 0x08 and 3 <= data[1] < 0x80 and data[2] in _SECOND_TAGS


def require_onnx() -> None:
    if find_spec("onnx") is None:
        raise UnsupportedError(
            "reading an ONNX model needs the onnx package: pip install 'splice-dispatch[onnx]'"
        )


def import_onnx(data: bytes | memoryview, folder: Path | None = None) -> ModelFile:
    require_onnx()
    from splice.importers.onnx.graphs import model_file
    from splice.importers.onnx.reader import parse, read_model

    return model_file(read_model(parse(data), folder))
