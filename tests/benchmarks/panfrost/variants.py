"""Finds the programs that `mali_opencl` builds on a GPU, by loading models on a recorder."""

import os
import tempfile
from pathlib import Path

import splice
from tests.benchmarks.panfrost.mesa import HERE, Program, run
from tests.mali import cases, sizes
from tests.mali.opencl import VENDOR, Device
from tests.support.needs import ROOT

OPTIONS = {}, {"fp16": "true"}, {"fp16_activations": "true"}
SIZE_SEEDS, FORM_SEEDS = 12, 3


def _load_models(paths, options):
    for path in paths:
        with splice.load(path, [VENDOR], options={VENDOR: options}) as model:
            list(model.signatures.values())


def _load_cases(options):
    device = Device(**options)
    for forms, seeds in (([*sizes.LAYERS, *sizes.OTHERS], SIZE_SEEDS), (cases.FORMS, FORM_SEEDS)):
        for make, dtype in forms:
            for *_, data in cases.draw(device, make, dtype, range(seeds)):
                device.load(data)


def record(description, paths, with_cases):
    """The programs of the models in `paths`, with and without the float16 options."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "programs")).mkdir()
        name, version, extensions, has_dot_product = description
        texts = {"FOLDER": folder, "NAME": name, "VERSION": version, "EXTENSIONS": extensions}
        library = f"{scratch}/librecording.so"
        run(
            *(os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-I{ROOT}/vendors"),
            *(f'-D{key}="{text}"' for key, text in texts.items()),
            *(f"-DHAS_DOT_PRODUCT={has_dot_product}", HERE / "recording_driver.c", "-o", library),
        )
        for options in OPTIONS:
            options = {"library": library, "cache": "", **options}
            _load_models(paths, options)
            if with_cases:
                _load_cases(options)
        found = {Program(*path.read_text().split("\n", 2)) for path in folder.iterdir()}
    return sorted(found, key=lambda program: (program.kernel, program.label))
