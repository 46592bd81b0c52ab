"""Things that a test may lack. It then skips and says what to install, or under --all fails."""

import importlib
import os
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest

from tools.downloads import manifest
from tools.models import default_folder

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
REQUIRE_ALL = "SPLICE_TEST_REQUIRE_ALL"
SKIP_SLOW = "SPLICE_TEST_SKIP_SLOW"


def missing(message):
    if os.environ.get(REQUIRE_ALL):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def public_path(relative):
    """Where a public model or sample is: in ../shared, or else where `./dev models` puts it."""
    path = SHARED / relative
    return path if path.exists() else default_folder() / relative


def need_shared(relative):
    """These are no part of the project, so even --all goes without, unless ../shared is there."""
    if not (path := public_path(relative)).exists():
        source = "./dev models public" if relative in manifest() else "only ../shared has it"
        (missing if SHARED.is_dir() else pytest.skip)(f"needs {relative}: {source}")
    return path


def need_model(name):
    return need_shared(f"models/{name}.tflite")


def need_program(name, packages):
    if not shutil.which(name):
        missing(f"needs {name}: apt-get install {packages}")


def need_module(name, distribution):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return importlib.import_module(name)
    except ImportError:
        return missing(f"needs {distribution}: pip install {distribution}")


def need_sanitizers(names="address,undefined"):
    command = [
        os.environ.get("CC", "cc"),
        f"-fsanitize={names}",
        "-xc",
        "-",
        "-o",
        os.devnull,
    ]
    if subprocess.run(command, input=b"int main(void) {}", capture_output=True).returncode:
        missing(
            "needs the compiler's sanitizer libraries: apt-get install libasan8 libubsan1 libtsan2"
        )
