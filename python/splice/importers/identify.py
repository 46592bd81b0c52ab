"""Says what a file is, when no importer recognises it."""

import io
import zipfile

_CONVERT = "convert it to .tflite or .onnx first"
_BY_PREFIX = {
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"\x89HDF": f"it is an HDF5 file, such as a Keras model; {_CONVERT}",
    b"\x1f\x8b": "it is compressed with gzip; unpack it first",
    b"BZh": "it is compressed with bzip2; unpack it first",
    b"\xfd7zXZ": "it is compressed with xz; unpack it first",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; unpack it first",
    b"GGUF": f"it is a GGUF model; {_CONVERT}",
    b"LITERTLM": "it is a LiteRT-LM bundle, which `splice.load` reads",
    b"\x80\x02": f"it is a Python pickle, such as a PyTorch checkpoint; {_CONVERT}",
    b"\x93NUMPY": "it is a NumPy array",
    b"\x89PNG": "it is a picture",
    b"\xff\xd8\xff": "it is a picture",
    b"BM": "it is a picture",
    b"\x7fELF": "it is a program or a library",
}
_BY_IDENTIFIER = {
    b"SPLN": "it is a Splice plan, which SplicePlanLoad reads",
    b"ET12": f"it is an ExecuTorch program; {_CONVERT}",
    b"ORTM": "it is in ONNX Runtime's own format; use the .onnx file that it was made from",
}


def identify(data: bytes) -> str:
    if not data:
        return "the file is empty"
    for prefix, description in _BY_PREFIX.items():
        if data.startswith(prefix):
            return description
    if b"PK\x03\x04" in data[:8]:
        return _identify_archive(data)
    if len(data) < 8:
        return f"the file is truncated: it has only {len(data)} bytes"
    return _BY_IDENTIFIER.get(data[4:8]) or _guess(data)


def _identify_archive(data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return "it is a damaged zip archive"
    if models := [name for name in names if name.endswith((".tflite", ".onnx"))]:
        return f"it is a zip archive; unzip it and load {' or '.join(models[:4])}"
    if "config.json" in names:
        return f"it is a Keras model; {_CONVERT}"
    if any(name.endswith("data.pkl") for name in names):
        return f"it is a PyTorch checkpoint; {_CONVERT}"
    return "it is a zip archive with no .tflite or .onnx file in it"


def _guess(data: bytes) -> str:
    head = data[:512]
    if data.startswith(b"\x08\x01\x12"):
        return f"it looks like a TensorFlow SavedModel; {_CONVERT}"
    if data[0] == 0x0A and b"Placeholder" in data[:4096]:
        return f"it looks like a frozen TensorFlow graph; {_CONVERT}"
    if head[8:10] == b'{"':
        return f"it looks like a safetensors file; {_CONVERT}"
    if head[257:262] == b"ustar":
        return "it is a tar archive; unpack it first"
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "it is a web page; download the raw file and not the page that shows it"
    return "it lacks the TFL3 identifier, and does not start as an ONNX file does"
