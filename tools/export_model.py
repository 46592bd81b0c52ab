"""Exports one public model with the stock converters: `export_model.py NAME FOLDER`.

`models.py` runs this in the converters' environment. Each model is written in several forms, as
NAME_FORM.tflite. An encoder also gets NAME.npz, with its inputs and, as `out`, PyTorch's result.
"""

# The converters are not installed where mypy runs.
# mypy: disable-error-code="import-not-found"

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

# Importing this replaces layers of `transformers` with composites, so it has to come first.
from litert_torch.generative.export_hf import export as language_exporter  # isort: skip

import litert_torch
import numpy as np
import torch
import transformers
from ai_edge_quantizer import quantizer, recipe
from huggingface_hub import hf_hub_download
from PIL import Image

# int8 weights, and int4 weights with a float16 scale for each 32. Activations stay float32.
_RECIPES = {"dyn8": recipe.dynamic_wi8_afp32, "dyn4b32": recipe.dynamic_wi4b32_afp32}
_PHOTO = Path(__file__).resolve().parents[2] / "shared" / "samples" / "grace_hopper.bmp"
_SAMPLE_RATE = 16_000


class _Encoder(torch.nn.Module):  # type: ignore[misc]
    """Gives a model of `transformers` the one result that `compute(model, **inputs)` returns."""

    def __init__(self, model: Any, compute: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self._compute = model, compute

    def forward(self, **inputs: Any) -> Any:
        return self._compute(self.model, **inputs)


def _quantize(source: Path, form: str, stem: Path) -> None:
    result = quantizer.Quantizer(str(source), _RECIPES[form]()).quantize()
    Path(f"{stem}_{form}.tflite").write_bytes(result.quantized_model)


def _export(stem: Path, encoder: _Encoder, inputs: Mapping[str, Any], forms: Sequence[str]) -> None:
    tensors = {name: torch.from_numpy(np.ascontiguousarray(x)) for name, x in inputs.items()}
    np.savez(f"{stem}.npz", **inputs, out=encoder.eval()(**tensors).numpy())
    unquantized = Path(f"{stem}_f32.tflite")
    litert_torch.convert(encoder, sample_kwargs=tensors).export(str(unquantized))
    for form in forms:
        _quantize(unquantized, form, stem)


def minilm(stem: Path) -> None:
    """A sentence's embedding, which is the mean over its tokens, at unit length."""

    def embed(model: Any, input_ids: Any, attention_mask: Any) -> Any:
        states = model(input_ids, attention_mask).last_hidden_state
        present = attention_mask.unsqueeze(-1).to(states.dtype)
        mean = (states * present).sum(dim=1) / present.sum(dim=1).clamp(min=1e-9)
        return torch.nn.functional.normalize(mean)

    repository = "sentence-transformers/all-MiniLM-L6-v2"
    text = 8 * "An accelerator runs its share of the model, and the processor runs the rest. "
    tokens = transformers.AutoTokenizer.from_pretrained(repository)(
        text, max_length=128, padding="max_length", truncation=True, return_tensors="np"
    )
    inputs = {name: tokens[name].astype(np.int32) for name in ("input_ids", "attention_mask")}
    model = transformers.AutoModel.from_pretrained(repository)
    _export(stem, _Encoder(model, embed), inputs, ("dyn8", "dyn4b32"))
    for form, file in {"f32": "model.onnx", "dyn8": "model_quantized.onnx"}.items():
        published = hf_hub_download("Xenova/all-MiniLM-L6-v2", file, subfolder="onnx")
        shutil.copyfile(published, f"{stem}_{form}.onnx")


def whisper_encoder(stem: Path) -> None:
    """Its input is five seconds of a rising tone."""
    repository = "openai/whisper-tiny"
    hertz = np.linspace(200, 1700, 5 * _SAMPLE_RATE)
    sound = 0.3 * np.sin(2 * np.pi * hertz.cumsum() / _SAMPLE_RATE)
    features = transformers.AutoFeatureExtractor.from_pretrained(repository)(
        sound.astype(np.float32), sampling_rate=_SAMPLE_RATE, return_tensors="np"
    )
    model = transformers.WhisperModel.from_pretrained(repository).encoder
    encoder = _Encoder(model, lambda model, x: model(x).last_hidden_state)
    _export(stem, encoder, {"x": features.input_features}, ("dyn8", "dyn4b32"))


def resnet50(stem: Path) -> None:
    """Its input is the shared photograph, or a generated picture where that is missing."""
    size = 224, 224
    picture = (
        Image.open(_PHOTO) if _PHOTO.exists() else Image.effect_mandelbrot(size, (-2, -1, 1, 1), 99)
    )
    pixels = np.asarray(picture.convert("RGB").resize(size), np.float32) / 255
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
    batch = np.moveaxis((pixels - mean) / deviation, -1, 0)[np.newaxis]
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    _export(stem, _Encoder(model, lambda model, x: model(x).logits), {"x": batch}, ("dyn8",))


def smollm2(stem: Path) -> None:
    """The exporter makes `dyn8` itself, and leaves the float model among its temporary files."""
    with tempfile.TemporaryDirectory(dir=stem.parent) as name:
        language_exporter.export(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            name,
            prefill_lengths=[64],
            cache_length=1024,
            keep_temporary_files=True,
        )
        made = Path(name)
        (made / "model.litertlm").replace(f"{stem}_dyn8.litertlm")
        (made / "model_quantized.tflite").replace(f"{stem}_dyn8.tflite")
        _quantize(made / "model.tflite", "dyn4b32", stem)


def piper(stem: Path) -> None:
    """A voice that is published as ONNX, and whose shapes depend on data."""
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", file), f"{stem}.onnx")


def main() -> None:
    functions = minilm, whisper_encoder, resnet50, smollm2, piper
    exporters = {each.__name__: each for each in functions}
    name, folder = sys.argv[1:]
    with torch.no_grad():
        exporters[name](Path(folder, name))


if __name__ == "__main__":
    main()
