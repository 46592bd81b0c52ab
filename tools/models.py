"""Gets the public models that the tests and the benchmarks use, into a cache folder.

`public` downloads about 55 MB of .tflite and .onnx files and samples, and checks their checksums.
The other names are the modern set, which is exported from about 700 MB of weights on Hugging Face.
That installs the stock converters in a virtual environment of about 2 GB inside the folder. What is
there already is kept.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tools import downloads

PUBLIC = "public"
EXPORTED = ("minilm", "whisper_encoder", "resnet50", "smollm2", "piper")
NAMES = (PUBLIC, *EXPORTED)
FOLDER_VARIABLE = "SPLICE_MODELS"

# These versions work together. Torch is installed first, so that pip does not try others.
_TORCH = "torch==2.13.0"
_CONVERTERS = (
    "ai-edge-litert==2.3.0",
    "ai-edge-quantizer==0.10.0",
    "litert-converter==0.5.0",
    "litert-torch==0.10.0",
    "pillow",
    "transformers==5.17.0",
)
# litert-torch takes this module from TensorFlow, which it does not depend on. LiteRT has it too.
_SCHEMA_IMPORT = "from {} import schema_py_generated"


def default_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (cache if cache.is_absolute() else Path.home() / ".cache") / "splice-models"


def install_converters(environment: Path) -> Path:
    """Gives the Python that has them."""
    python, stamp = environment / "bin" / "python", environment / "ready"
    if stamp.exists():
        return python
    print(f"Installing the converters in {environment}...", flush=True)
    venv.create(environment, with_pip=True, symlinks=True)
    for packages in ((_TORCH,), (_TORCH, *_CONVERTERS)):
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--no-compile", *packages], check=True
        )
    broken, mended = map(_SCHEMA_IMPORT.format, ("tensorflow.lite.python", "ai_edge_litert"))
    for source in environment.glob("lib/*/site-packages/litert_torch/**/*.py"):
        if broken in (text := source.read_text("utf-8")):
            source.write_text(text.replace(broken, mended), "utf-8")
    stamp.touch()
    return python


def export(python: Path, name: str, folder: Path) -> None:
    """The files appear only once all of them are complete."""
    print(f"Exporting {name}...", flush=True)
    script = Path(__file__).with_name("export_model.py")
    with tempfile.TemporaryDirectory(dir=folder, prefix=f".{name}-") as drafts:
        # -I keeps this checkout's modules out of the converters' way.
        subprocess.run([python, "-I", "-B", script, name, drafts], check=True)
        for draft in Path(drafts).iterdir():
            draft.replace(folder / draft.name)
    _stamp(folder, name).touch()


def _stamp(folder: Path, name: str) -> Path:
    return folder / f".{name}.done"


def main() -> None:
    parser = argparse.ArgumentParser("./dev models", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; default: all"
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default=default_folder(),
        help=f"default: ${FOLDER_VARIABLE}, or splice-models in the user's cache: %(default)s",
    )
    parser.add_argument(
        "--server", default=downloads.GITHUB, metavar="URL", help="a mirror of %(default)s"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in NAMES]:
        parser.error(f"there is no model '{unknown[0]}'; the models are: {', '.join(NAMES)}")
    folder, names = arguments.folder.absolute(), arguments.names or NAMES
    failures: list[str] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            if name == PUBLIC:
                failures += downloads.download_all(downloads.manifest(), folder, arguments.server)
            elif not _stamp(folder, name).exists():
                export(install_converters(folder / ".venv"), name, folder)
    except (OSError, subprocess.CalledProcessError) as cause:
        failures.append(str(cause))
    if failures:
        sys.exit("\n".join(f"./dev models: {failure}" for failure in failures))
    print(f"{folder} has {', '.join(names)}")


if __name__ == "__main__":
    main()
