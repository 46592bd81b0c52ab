"""The execution provider, through the unmodified `onnxruntime` wheel."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import splice
from splice import paths
from splice.onnxruntime import PROVIDER, add_provider, compile_model, session
from tests.offers.test_vendors import old  # noqa: F401
from tests.onnx.test_converter import classifier, conv
from tests.onnx.test_models import assert_right
from tests.support import native
from tests.support.needs import ROOT, missing
from tests.support.onnx_models import Sketch, distance, inputs_for, libraries, oracle, path_of
from tests.support.vendors import need_vendor

QUANTIZED = "yunet_n_320_qdq"


def kinds_of(compiled):
    return [node.op_type for node in libraries()[0].load_from_string(compiled.data).graph.node]


def assert_runs(compiled, original, feeds, **options):
    found = session(compiled.data, **options).run(None, feeds)
    assert max(map(distance, found, oracle(original).run(None, feeds))) < 1e-4
    return found


@pytest.mark.parametrize(
    ("name", "vendor"),
    [
        ("yunet_n_320", "cpu"),
        ("ppocr_direction", "cpu"),
        ("silero_vad", "cpu"),
        ("yunet_n_320", "mali_opencl"),
    ],
)
def test_a_vendor_does_the_work(name, vendor):
    """ONNX Runtime gets no node to run, and the result is bit for bit that vendor's."""
    need_vendor(vendor)
    path, feeds = path_of(name), inputs_for(name)
    compiled = compile_model(path, [vendor], input_shapes={k: v.shape for k, v in feeds.items()})
    assert kinds_of(compiled) == ["EPContext"]
    found = assert_runs(compiled, path, feeds)
    assert max(map(distance, found, splice.load(path, [vendor], strict=True).run(feeds))) == 0
    assert max(map(distance, found, splice.load(path, ["reference"]).run(feeds))) > 0


def test_a_new_vendor_shares_a_model_with_onnx_runtime(cli):
    assert cli("new-vendor", "acme").status == 0
    for command in ("setup build -Doptimization=1", "compile -C build"):
        subprocess.run(
            [Path(sys.executable).with_name("meson"), *command.split()], cwd="acme", check=True
        )
    path, feeds, where = path_of(QUANTIZED), inputs_for(QUANTIZED), {"library_dirs": ["acme/build"]}
    compiled = compile_model(path, ["acme"], **where)
    assert {"MaxPool", "EPContext"} <= set(kinds_of(compiled))
    # It has plain convolutions, and lacks the 23 depthwise ones.
    assert kinds_of(compiled).count("Conv") == 23
    assert all("acme" in each.reason for each in compiled.leftovers if each.kind == "MaxPool")
    assert_right(QUANTIZED, session(compiled.data, **where).run(None, feeds), feeds)
    with pytest.raises(splice.VendorError, match=r"libsplice_vendor_acme\.so"):
        session(compiled.data)
    with pytest.raises(splice.UnsupportedError):
        compile_model(path, ["acme"], strict=True, **where)


def test_a_vendor_of_release_1_takes_its_share(old):  # noqa: F811
    path, feeds = path_of(QUANTIZED), inputs_for(QUANTIZED)
    model = splice.load(path, ["template"], library_dirs=[old])
    layers = [each for each in model.plan.placements if each.kind == "Conv/CONV_2D"]
    assert [model.plan.partitions[each.partition].vendor for each in layers] == ["template"] * 36
    assert np.array_equal(model.run(feeds)[-1], splice.load(path).run(feeds)[-1])


def around_an_unsupported_operator(dtype="float32"):
    g = Sketch()
    image = g.input(g.normal(2, 4, 3, 3).astype(dtype), ["batch", 4, 3, 3])
    x = g.Tanh(g.Conv(image, g.normal(4, 4, 1, 1).astype(dtype)))
    middle = g.Cast(g.Det(g.Cast(x, to=1)), to=1 if dtype == "float32" else 10)
    rows = g.Concat(g.Shape(image, end=1), np.int64([-1]), axis=0)
    return g, g.model(
        g.Add(g.Reshape(middle, rows), g.ReduceSum(x, np.int64([2, 3]), keepdims=0)), rows
    )


def test_what_splice_lacks_is_left_and_each_shape_has_an_entry():
    g, data = around_an_unsupported_operator()
    compiled = compile_model(data, input_shapes={"t_input0": [(2, 4, 3, 3), (5, 4, 3, 3)]})
    assert [(e.kind, e.name, e.reason) for e in compiled.leftovers] == [
        ("Det", "t3", "Splice does not implement Det")
    ]
    assert kinds_of(compiled)[:3] == ["EPContext", "Det", "EPContext"]
    for batch in (2, 5):
        assert_runs(compiled, data, {"t_input0": g.normal(batch, 4, 3, 3)})
    opened = session(compiled.data)
    words = (
        "'t_input0' has the shape (3, 4, 3, 3), and was compiled for: (2, 4, 3, 3), (5, 4, 3, 3)"
    )
    with pytest.raises(Exception, match=re.escape(words)):
        opened.run(None, {"t_input0": g.normal(3, 4, 3, 3)})
    assert opened.get_providers()[0] == PROVIDER
    assert opened.run(None, g.feeds)[0].shape == (2, 4)


def test_float16_crosses_between_the_two_as_float16():
    g, data = around_an_unsupported_operator("float16")
    found = session(data, input_shapes={"t_input0": (2, 4, 3, 3)}).run(None, g.feeds)
    assert max(map(distance, found, oracle(data).run(None, g.feeds))) < 5e-3


def test_what_follows_a_shape_that_depends_on_data_is_left():
    g = Sketch()
    data = g.model(g.Neg(g.NonZero(g.Relu(conv(g, g.input((1, 4, 3, 3)))))))
    compiled = compile_model(data)
    assert kinds_of(compiled) == ["EPContext", "NonZero", "Neg"]
    assert_runs(compiled, data, g.feeds)


def test_a_group_with_no_input_is_left():
    g = Sketch()
    data = g.model(g.Add(g.Det(g.RandomUniform(shape=[3, 2, 2])), g.input((3,))))
    assert kinds_of(compiled := compile_model(data)) == ["RandomUniform", "Det", "EPContext"]
    assert session(compiled.data).run(None, g.feeds)[0].shape == (3,)


def test_isolation_is_refused_and_not_ignored():
    g = Sketch()
    with pytest.raises(splice.InputError, match="cannot isolate"):
        session(g.model(classifier(g)), isolate=True)


def test_threads_may_share_a_session():
    g = Sketch()
    opened = session(g.model(classifier(g)), threads=1)
    feeds = [{"t_input0": g.normal(1, 4, 6, 6)} for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda each: opened.run(None, each), feeds))
    assert np.array_equal(found, [opened.run(None, each) for each in feeds])


def test_a_vendors_failure_is_an_error(test_vendors):
    g = Sketch()
    data = g.model(g.Add(g.input((2, 3)), g.input((2, 3))))
    options = {"library_dirs": [test_vendors], "options": {"demanding": {"lose": 1}}}
    with pytest.raises(Exception, match="splice: partition 0: demanding"):
        session(data, ["demanding"], **options).run(None, g.feeds)


def set_attribute(model, name, **value):
    attribute = next(each for each in model.graph.node[0].attribute if each.name == name)
    for key, change in value.items():
        setattr(attribute, key, change(getattr(attribute, key)))


def rename_input(model):
    model.graph.input[0].name = model.graph.node[0].input[0] = "other"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: set_attribute(m, "ep_cache_context", s=lambda s: s[:-40]), "splice: "),
        (lambda m: set_attribute(m, "ep_cache_context", s=lambda s: s[:-9] + bytes(9)), "splice: "),
        (lambda m: set_attribute(m, "ep_cache_context", s=lambda _: b""), "no plan inside"),
        (lambda m: set_attribute(m, "embed_mode", i=lambda _: 0), "no plan inside"),
        (rename_input, "there is no input 'other'"),
        (lambda m: setattr(m.graph.output[0].type.tensor_type, "elem_type", 2), "another type"),
        (lambda m: setattr(m.graph.input[0].type.tensor_type, "elem_type", 2), "was compiled for"),
    ],
)
def test_a_damaged_model_is_an_error(change, words):
    g = Sketch()
    model = g.onnx.load_from_string(compile_model(g.model(classifier(g))).data)
    change(model)
    port = model.graph.input[0]
    dtype = g.onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    with pytest.raises(Exception, match=words):
        session(model.SerializeToString()).run(None, {port.name: np.zeros((1, 4, 6, 6), dtype)})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threads": "none"}, "whole number"),
        ({"speed": "1"}, "no option 'speed'"),
        ({"cpu.isa": "z80"}, "z80"),
    ],
)
def test_a_bad_option_is_an_error(options, words):
    g, (_, onnxruntime) = Sketch(), libraries()
    add_provider(settings := onnxruntime.SessionOptions(), options)
    with pytest.raises(Exception, match=words):
        onnxruntime.InferenceSession(
            compile_model(g.model(classifier(g))).data, settings, enable_fallback=False
        )


STOCK = """
import sys, numpy, onnxruntime
onnxruntime.register_execution_provider_library("splice", sys.argv[1])
options = onnxruntime.SessionOptions()
devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == "SpliceExecutionProvider"]
options.add_provider_for_devices(devices, {"threads": "2"})
session = onnxruntime.InferenceSession("out.onnx", options)
results = session.run(None, {"t_input0": numpy.zeros((5, 4, 3, 3), "float32")})
print(results[0].shape, "splice" in sys.modules)
"""


def test_the_command_writes_a_model_that_runs_without_the_package(cli, saved):
    path = saved(around_an_unsupported_operator()[1], "model.onnx")
    shapes = "--input-shape", "t_input0=2,4,3,3", "--input-shape", "t_input0=5,4,3,3"
    arguments = "compile", path, "--format", "onnxruntime", *shapes, "-o", "out.onnx"
    assert re.search(r"Left to ONNX Runtime.*Det +t3", cli(*arguments).out, re.DOTALL)
    assert cli(*arguments, "--json").json["contexts"] == 2
    library = cli("config", "--onnxruntime-provider").out.strip()
    assert native.run(sys.executable, "-c", STOCK, library).split() == ["(5,", "4)", "False"]
    cli("compile", "out.onnx", "--format", "onnxruntime", "-o", "again.onnx").assert_refused(
        "already"
    )


def headers():
    """The wheel has none, so they come from conda-forge. They are the same for every platform."""
    prefix = ROOT / "build" / "onnxruntime-cpp"
    folder = prefix / "include" / "onnxruntime" / "core" / "session"
    if not folder.exists():
        if not shutil.which("micromamba"):
            missing("needs micromamba, to fetch ONNX Runtime's headers")
        options = (
            "--yes",
            "--quiet",
            "--no-deps",
            "--platform",
            "linux-64",
            "--channel",
            "conda-forge",
        )
        native.run("micromamba", "create", "--prefix", prefix, *options, "onnxruntime-cpp=1.24.2")
    return folder


def test_the_declarations_match_onnx_runtimes_headers(tmp_path):
    text = (ROOT / "dispatch_core/bridges/onnxruntime/abi.h").read_text()
    claims = [
        "ONNX_API_VERSION == ORT_API_VERSION",
        *(
            f"(int)ONNX_{ours} == (int){theirs}"
            for ours, theirs in {
                "INVALID_ARGUMENT": "ORT_INVALID_ARGUMENT",
                "PROVIDER_FAILED": "ORT_EP_FAIL",
                "INT_ATTRIBUTE": "ORT_OP_ATTR_INT",
                "STRING_ATTRIBUTE": "ORT_OP_ATTR_STRING",
                "CPU_DEVICE": "OrtHardwareDeviceType_CPU",
            }.items()
        ),
        *(
            f"sizeof(struct Onnx{n}) == sizeof(Ort{n})"
            for n in ("EpFactory", "Ep", "NodeComputeInfo")
        ),
        "__builtin_types_compatible_p(typeof(&CreateEpFactories), CreateEpApiFactoriesFn)",
        "__builtin_types_compatible_p(typeof(&ReleaseEpFactory), ReleaseEpApiFactoryFn)",
    ]
    for name, body in re.findall(r"^struct Onnx(\w+) \{(.*?)^\};", text, re.DOTALL | re.MULTILINE):
        for member in re.findall(r"\(\*(\w+)\)", body):
            ours, theirs = (f"{each}{name}" for each in ("struct Onnx", "Ort"))
            claims.append(f"offsetof({ours}, {member}) == offsetof({theirs}, {member})")
            types = (f"typeof((({each} *)0)->{member})" for each in (ours, theirs))
            claims.append(f"__builtin_types_compatible_p({', '.join(types)})")
    assert len(claims) > 90
    lines = ['#include "onnxruntime_c_api.h"', '#include "bridges/onnxruntime/abi.h"']
    (tmp_path / "check.c").write_text(
        "\n".join([*lines, *(f'_Static_assert({c}, "{c}");' for c in claims)])
    )
    native.run(
        "cc", "-fsyntax-only", f"-I{headers()}", f"-I{ROOT / 'dispatch_core'}", tmp_path / "check.c"
    )


def test_the_library_exports_only_its_two_entry_points():
    listed = native.run(
        "nm", "-D", "--defined-only", "--format=just-symbols", paths.onnxruntime_provider()
    )
    assert listed.split() == ["CreateEpFactories", "ReleaseEpFactory"]
