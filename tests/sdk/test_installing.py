"""Each way of installing Splice, in an empty environment outside the checkout."""

import json
import os
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.importers.tflite.writer import write_tflite
from splice.tools.demo import network
from tests.bridges.stock import Interpreted, assert_all_identical, litert
from tests.ethos.npu import small_network
from tests.sdk.pages import Shell, blocks_of, follow
from tests.support import native
from tests.support.models import add_softmax_add, random_inputs, with_logits
from tests.support.needs import ROOT, missing, need_program, public_path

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
    checks = "splice conformance cpu -k 'loading or binding or numbers.CONV_2D'"
    assert "None of the selected checks failed." in shell.run(checks)
    config = json.loads(shell.run("splice config --json"))
    assert all("site-packages" in config[key] for key in config if key.endswith("_dir"))
    return config


@pytest.mark.slow
def test_from_a_git_url(source, tmp_path):
    shell = Shell(tmp_path)
    url = f"git+file://localhost{source}"
    shell.run(f"{ENVIRONMENT}; pip install -q {BUILD} 'splice-dispatch[conformance] @ {url}'")
    assert_it_works(shell)


@pytest.mark.slow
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


@pytest.fixture
def wheel(source, tmp_path):
    Shell(tmp_path, installed=True).run(
        f"pip wheel --no-deps --no-build-isolation {BUILD} {source}"
    )
    (path,) = tmp_path.glob("*.whl")
    return path


def tutorial(name, public, generated, model):
    """Gives a tutorial's blocks, and writes the model that it runs."""
    blocks = blocks_of(f"docs/{name}-tutorial.md")
    if (path := public_path(f"models/{public}.tflite")).exists():
        shutil.copy(path, model)
        return blocks
    model.write_bytes(generated)
    return [(kind, re.sub(r": \d+ operators in .*", "", text)) for kind, text in blocks]


@pytest.mark.slow
def test_from_the_wheel_by_the_compiler_tutorial(wheel, tmp_path):
    need_program("cmake", "cmake make")
    if not Path("/usr/include/xnnpack.h").exists():
        missing("needs XNNPACK: apt-get install libxnnpack-dev libpthreadpool-dev")
    model = tmp_path / "given.tflite"
    blocks = tutorial("compiler", "mlperf_resnet8_f32", add_softmax_add(), model)
    shell = Shell(tmp_path, SPLICE=str(wheel), MODEL=str(model), EXAMPLES=str(ROOT / "examples"))
    follow(blocks, shell)
    assert len((tmp_path / "acme" / "acme.c").read_text().splitlines()) <= 250
    assert len((ROOT / "examples/xnnpack_vendor/xnnpack.cc").read_text().splitlines()) <= 300
    with splice.load(model, ["xnnpack"], strict=True, library_dirs=[tmp_path / "xnnpack"]) as own:
        inputs = random_inputs(own)
        (expected,) = Interpreted(model.read_bytes()).run(*inputs)
        np.testing.assert_allclose(own.run(*inputs)[0], expected, rtol=1e-4, atol=1e-6)

    # The template also builds with meson, and has bytecode, its own buffer kind and async.
    checks = "refuses_damage or locks_meet_the_device or cancels_without_waiting or exports_one"
    shell.run("""
        pip install --quiet meson ninja
        splice new-vendor beta --kind compiler
        meson setup beta/build beta -Dwerror=true && meson compile -C beta/build
    """)
    report = json.loads(shell.run(f"splice conformance beta/build --json -k '{checks}'"))
    assert not report["counts"]["skipped"]

    # The CMake package serves applications too.
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(app C)
        find_package(Splice 1 REQUIRED)
        add_executable(app {ROOT}/examples/run_model.c)
        target_link_libraries(app Splice::splice)
    """)
    shell.run("""
        cmake -B app -DSplice_DIR=$(splice config --cmake-dir) && cmake --build app
        splice compile "$MODEL" --library-dir xnnpack --vendors xnnpack -o model.splice
        SPLICE_LIBRARY_PATH=xnnpack app/app model.splice </dev/zero >output.bin
    """)
    assert (tmp_path / "output.bin").stat().st_size == expected.nbytes


@pytest.mark.slow
def test_from_the_wheel_by_the_vendor_tutorial(wheel, tmp_path):
    model = tmp_path / "given.tflite"
    generated = write_tflite(network.quantized_graph())
    blocks = tutorial("vendor", "mlperf_resnet8_int8", generated, model)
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
