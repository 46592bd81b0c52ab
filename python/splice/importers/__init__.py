"""One importer for each model format. Each makes the same IR, and knows nothing of vendors.

To add a format, write a package beside `tflite`, and list its `Importer` in `IMPORTERS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from splice.errors import ModelError
from splice.importers.identify import identify
from splice.importers.litertlm.importer import import_litertlm, is_litertlm
from splice.importers.onnx.importer import import_onnx, is_onnx
from splice.importers.tflite.importer import import_tflite
from splice.importers.tflite.reader import is_tflite
from splice.ir.graph import ModelFile


@dataclass(frozen=True)
class Importer:
    """`recognizes` looks only for the format's signature. `read` raises `ModelError` for a damaged
    file, and `UnsupportedError` for anything in it that the importer does not know.
    """

    name: str
    recognizes: Callable[[bytes | memoryview], bool]
    read: Callable[[bytes | memoryview, Path | None], ModelFile]


IMPORTERS = (
    Importer("TFLite", is_tflite, import_tflite),
    Importer("TFLite", is_litertlm, import_litertlm),  # A bundle holds TFLite models.
    Importer("ONNX", is_onnx, import_onnx),
)


def import_model(data: bytes | memoryview, folder: Path | None = None) -> ModelFile:
    """Reads a model with the first importer that recognises its bytes.

    `folder` is the file's folder, which is searched for any external weights.
    """
    for importer in IMPORTERS:
        if importer.recognizes(data):
            return importer.read(data, folder)
    formats = " or ".join(dict.fromkeys(importer.name for importer in IMPORTERS))
    raise ModelError(f"this is not a {formats} model: {identify(bytes(data))}")
