"""Each way of installing Splice, in an empty environment outside the checkout."""

import json
import os
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import splice
from splice.importers.tflite.writer import write_tflite
from splice.tools.demo import network
from tests.bridges.stock import Interpreted, assert_all_identical, litert
from tests.ethos.npu import small_network
from tests.sdk.pages import Shell, blocks_of, follow
from tests.support import native
from tests.support.models import random_inputs, with_logits
from tests.support.needs import ROOT, SHARED, need_model, need_program

# As ./dev builds it, so that a compiler cache has the objects already.
BUILD = f"-Cbuild-dir=build/python -Csetup-args=-Dwerror={str('CI' in os.environ).lower()}"
ENVIRONMENT = "python3 -m venv .venv && . .venv/bin/activate"


@pytest.fixture
def source(tmp_path_factory):
    """A git repository of the tree as it stands."""
    need_program("git", "git")
    folder = tmp_path_factory.mktemp("source") / "splice"
    ignored = [line.strip("/") for line in (ROOT / ".gitignore").read_text().split()]
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", *ignored))
    identity = "-c user.name=test -c user.email=test@example.invalid"
    Shell(folder.parent).run(f"cd splice; git init -q; git add -A; git {identity} commit -qm Copy")
    return folder


def assert_it_works(shell):
    assert "identical" in shell.run("splice demo")
    assert "cpu conforms." in shell.run("splice conformance cpu")
    config = json.loads(shell.run("splice config --json"))
    assert all("site-packages" in config[key] for key in config if key.endswith("_dir"))
    return config


def test_from_a_git_url(source, tmp_path):
    shell = Shell(tmp_path)
    url = f"git+file://localhost{source}"
    shell.run(f"{ENVIRONMENT}; pip install -q {BUILD} 'splice-dispatch[conformance] @ {url}'")
    assert_it_works(shell)


def test_from_the_sdist(source, tmp_path):
    native.run(
        sys.executable, "-c", f"import mesonpy; mesonpy.build_sdist('{tmp_path}')", cwd=source
    )
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert f"splice_dispatch-{splice.__version__}/CHANGELOG.md" in archive.getnames()
    shell = Shell(tmp_path)
    shell.run(f"{ENVIRONMENT}; pip install -q {BUILD} '{sdist}[conformance]'")
    assert_it_works(shell)


def test_from_the_wheel_by_the_vendor_tutorial(source, tmp_path):
    model, blocks = tmp_path / "given.tflite", blocks_of("docs/vendor-tutorial.md")
    if SHARED.is_dir():
        shutil.copy(need_model("mlperf_resnet8_int8"), model)
    else:
        model.write_bytes(write_tflite(network.quantized_graph()))
        blocks = [(kind, re.sub(r": \d+ operators in .*", "", text)) for kind, text in blocks]
    Shell(tmp_path, installed=True).run(
        f"pip wheel --no-deps --no-build-isolation {BUILD} {source}"
    )
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"splice/py.typed", "splice/native/_ffi.pyi"} <= set(archive.namelist())
    shell = Shell(tmp_path, SPLICE=str(wheel), MODEL=str(model))
    follow(blocks, shell)
    config = assert_it_works(shell)

    # Every part of the SDK is in the wheel, and works from there.
    shell.run(f"""
        splice compile "$MODEL" --library-dir build --vendors acme -o model.splice
        export SPLICE_LIBRARY_PATH=build
        "$(splice config --program-dir)/splice-run" model.splice
        cc {ROOT}/examples/run_model.c $(splice config --cflags --libs) -o run_model
        ./run_model model.splice </dev/zero >output.bin
    """)
    assert "[libsplice.so.1]" in shell.run("readelf -d run_model")
    assert list(Path(config["litert_dir"]).glob("libLiteRtDispatch_*.so"))
    data = with_logits(model.read_bytes())
    delegates = [
        litert("interpreter").load_delegate(config["tflite_delegate"], options)
        for options in (
            {"vendor": "acme", "library_dir": shell.folder / "build"},
            {"vendor": "cpu"},
        )
    ]
    reference = splice.load(data, ["reference"])
    inputs = random_inputs(reference)
    assert_all_identical(Interpreted(data, delegates).run(*inputs), reference.run(*inputs))


def test_meson_install_gives_the_c_sdk(host_build, tmp_path):
    need_program("pkg-config", "pkgconf")
    native.run(
        "meson", "install", "--no-rebuild", "-C", host_build.directory, "--destdir", tmp_path
    )
    (description,) = tmp_path.rglob("splice.pc")
    libraries = description.parents[1]
    shell = Shell(tmp_path, PKG_CONFIG_PATH=str(description.parent), LD_LIBRARY_PATH=str(libraries))
    shell.run(f"""
        cc -shared -fPIC usr/local/share/splice/template/kernels/template.c \\
            $(pkg-config --cflags --libs splice-kit) -o libsplice_vendor_template.so
        cc {ROOT}/examples/run_model.c $(pkg-config --cflags --libs splice) -o run_model
    """)
    data, (given,), (expected,) = small_network()
    with splice.load(data, ["template", "cpu"], library_dirs=[tmp_path]) as model:
        assert [each.vendor for each in model.plan.partitions] == ["template", "cpu"]
        model.save(tmp_path / "model.splice")
    given.tofile(tmp_path / "in")
    shell.run("""
        export SPLICE_LIBRARY_PATH=.
        ./run_model model.splice <in >first
        usr/local/bin/splice-run model.splice -i in -o second
    """)
    assert (
        (tmp_path / "first").read_bytes()
        == (tmp_path / "second").read_bytes()
        == expected.tobytes()
    )
