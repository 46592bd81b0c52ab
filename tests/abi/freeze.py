"""Records what a release promises: `./dev python -m tests.abi.freeze 1.1`.

The vendor and the application of 1.0 are built on the headers that the new folder keeps, unless it
is given a vendor.c or an application.c of its own.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import splice
from splice.importers.tflite.reader import read_tflite
from tests.abi import c_surface, python_surface
from tests.abi.kept import Release
from tests.ethos.npu import small_network
from tests.offers.models import one_of_each_offer
from tests.support import flow_models, native
from tests.support.all_cases import one_of_each
from tests.support.branching import accumulator
from tests.support.models import adder, random_inputs
from tests.support.needs import ROOT
from tests.support.signatures import arithmetic


def record(name, model, inputs=None, expected=None):
    """A saved plan, its inputs and its outputs, by the names of their files."""
    inputs = inputs or random_inputs(model)
    return {
        f"{name}.splice": model.to_bytes(),
        f"{name}.in": b"".join(each.tobytes() for each in inputs),
        f"{name}.out": b"".join(each.tobytes() for each in expected or model.run(*inputs)),
    }


def plans(release):
    data, inputs, expected = small_network()  # That result is tflite-micro's.
    files = {}
    for vendor in ("reference", "cpu", "mali_opencl", "ethos_u_sim"):
        files |= record(vendor, splice.load(data, [vendor], strict=True), inputs, expected)
    options = {"ethos_u_sim": {"config": "ethos-u65-256"}}
    split = splice.load(data, ["ethos_u_sim"], pin={1: "cpu", 2: "reference"}, options=options)
    files |= record("split", split, inputs, expected)
    files |= record("loop", splice.load(flow_models.counting_loop(), ["reference"]))
    files |= record("state", splice.load(accumulator(), ["reference"]))
    shapes = {"x": [(3,), (5,)]}
    entries = splice.load(arithmetic({"labels.txt": b"ant"}), ["cpu"])
    files["entries.splice"] = entries.to_bytes(["negate", "both"], shapes)
    with tempfile.TemporaryDirectory() as folder:
        release.build_vendor(native.build("host"), Path(folder))
        return files | record("kept", splice.load(adder(), ["kept"], library_dirs=[folder]))


def operators():
    """A plan for each operator and each kind of offer, since files name its attributes."""
    files = {}
    for _, case, data in one_of_each(0):
        kind = read_tflite(data).graphs[0].operators[-1].label
        if f"{kind}.splice" not in files:
            files |= record(kind, splice.load(data, ["reference"]), case.values)
    for number, (_, case, data) in enumerate(one_of_each_offer(0)):
        files |= record(f"offer_{number}", splice.load(data, ["reference"]), case.values)
    return files


def main(version):
    release = Release(Path(__file__).with_name(version))
    folder = release.folder
    shutil.copytree(ROOT / "include", folder / "include")
    shutil.copy(ROOT / "vendors/template/kernels/template.c", folder)
    (folder / "assertions.c").write_text(c_surface.assertions())
    exports = c_surface.exports(native.build("host").library)
    for name, lines in ("symbols.txt", exports), ("python.txt", python_surface.facts()):
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    (folder / "files").mkdir()
    for name, content in plans(release).items():
        (folder / "files" / name).write_bytes(content)
    with zipfile.ZipFile(folder / "operators.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in operators().items():
            archive.writestr(name, content)


if __name__ == "__main__":
    main(*sys.argv[1:])
