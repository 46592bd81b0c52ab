"""Files that are not models, and models that make no sense."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pytest

import splice
from splice.ir.graph import Quantization
from tests.support.cases import Case
from tests.support.flow_models import VECTOR
from tests.support.models import add_softmax_add, adder
from tests.support.needs import need_model
from tests.support.stored import edited, model_of, schema, sketch


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(name, adder())
    return data.getvalue()


def with_custom(*names):
    return model_of(sketch([VECTOR], lambda g, x: [g.call(name, [x], [x])[0] for name in names]))


FILES = {
    "the file is empty": b"",
    "only 5 bytes": adder()[:5],
    "truncated or damaged": adder()[:200],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "a TensorFlow SavedModel": b"\x08\x01\x12\xc3\x9a\x02\n\x8a\x07",
    "such as a Keras model": b"\x89HDF\r\n\x1a\n" + bytes(100),
    "it is a Keras model": zipped("metadata.json", "config.json", "model.weights.h5"),
    "unzip it and load detector.tflite": zipped("labels.txt", "detector.tflite"),
    "a damaged zip archive": zipped("detector.tflite")[:50],
    "gzip": gzip.compress(adder()),
    "web page": b"\n<!DOCTYPE html><html>",
    "lacks the TFL3 identifier": bytes(range(16, 200)),
    "compiled for the Edge TPU": with_custom("edgetpu-custom-op"),
    r"Flex operators.*: FlexErf \(x2\)": with_custom("FlexErf", "FlexErf"),
}


@pytest.mark.parametrize("words", FILES)
def test_it_says_what_the_file_is(words, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(FILES[words])
    with pytest.raises(splice.Error, match=rf"model\.tflite: .*{words}"):
        splice.load(path)


@pytest.mark.parametrize("name", ["mlperf_kws_int8", "micro_speech_int8"])
def test_a_download_cut_anywhere_is_refused(name):
    data = need_model(name).read_bytes()
    for length in range(8, len(data) - 16, len(data) // 40):
        with pytest.raises(splice.ModelError, match="truncated"):
            splice.load(data[:length])


def test_all_unsupported_operators_are_listed_at_once():
    def rename(model, _):
        for code, number in zip(
            model.operatorCodes[:2], (schema().BuiltinOperator.SKIP_GRAM, 9999), strict=True
        ):
            code.builtinCode, code.deprecatedBuiltinCode = number, min(number, 127)

    with pytest.raises(splice.UnsupportedError) as raised:
        splice.load(edited(with_custom("a", "b", "FlexErf", "Mine", "Yours"), rename))
    for words in ("SKIP_GRAM, builtin operator 9999", "FlexErf", "Mine, Yours"):
        assert words in str(raised.value)


def quantized_conv():
    case = Case(0)
    operands = [
        case.input((1, 4, 4, 2), "int8", Quantization.of(0.5), "image"),
        case.constant(case.array((3, 1, 1, 2), "int8"), Quantization.of([0.1, 0.2, 0.3])),
        case.constant(np.zeros(3, np.int32), Quantization.of([0.05, 0.1, 0.15])),
    ]
    return case.model(case.operator("CONV_2D", operands, stride_h=1, stride_w=1))


@pytest.mark.parametrize(
    ("data", "where", "field", "value", "words"),
    [
        (
            adder,
            lambda g: g.operators[0],
            "inputs",
            [0, 99],
            r"operator 0 \(ADD\): it names tensor 99, and there are 3",
        ),
        (adder, lambda g: g.operators[0], "inputs", [0], "it has 1 inputs, and needs 2"),
        (adder, lambda g: g.operators[0], "inputs", [0, -1], "input 1 is missing"),
        (
            adder,
            lambda g: g.operators[0],
            "outputs",
            [1],
            "it writes 'b', which already has a value",
        ),
        (adder, lambda g: g.operators[0], "opcodeIndex", 7, "names operator code 7"),
        (adder, lambda g: g, "inputs", [0], "it reads 'b', which is not an input"),
        (adder, lambda g: g, "outputs", [-3], "an input or output is tensor -3"),
        (adder, lambda g: g, "operators", [], "nothing writes the output"),
        (adder, lambda g: g.tensors[0], "buffer", 50, "names buffer 50"),
        (adder, lambda g: g.tensors[0], "type", 2, "mixes the types int32 and float32"),
        (adder, lambda g: g.tensors[0], "type", 5, "tensors of type string are not supported"),
        (adder, lambda g: g.tensors[0], "type", 77, "element type 77 is unknown"),
        (adder, lambda g: g.tensors[0], "shape", [2, 4], "do not broadcast"),
        (adder, lambda g: g.tensors[0], "shape", [-2, 3], "negative dimension"),
        (adder, lambda g: g.tensors[0], "shape", [1] * 9, "9 dimensions, and the limit is 8"),
        (
            add_softmax_add,
            lambda g: g.operators[0],
            "inputs",
            [0, 4],
            "before operator 2 writes it: the graph has a cycle",
        ),
        (
            quantized_conv,
            lambda g: g.tensors[1],
            "shape",
            [3, 1, 1, 4],
            r"holds 6 bytes, and int8 \(3, 1, 1, 4\) needs 12",
        ),
        (
            quantized_conv,
            lambda g: g.tensors[0],
            "shape",
            [1, 4, 4, 3],
            "does not fit an input with 3 channels",
        ),
        (quantized_conv, lambda g: g.operators[0].builtinOptions, "strideW", 0, "must be positive"),
        (
            quantized_conv,
            lambda g: g.tensors[0].quantization,
            "scale",
            [float("nan")],
            "'image': it has a scale that is negative or not finite",
        ),
        (
            quantized_conv,
            lambda g: g.tensors[0].quantization,
            "zeroPoint",
            [300],
            "zero point outside int8",
        ),
        (
            quantized_conv,
            lambda g: g.tensors[1].quantization,
            "quantizedDimension",
            3,
            "3 scales do not fit axis 3",
        ),
        (
            quantized_conv,
            lambda g: g.tensors[1].quantization,
            "zeroPoint",
            [0, 0],
            "3 scales and 2 zero points",
        ),
        (quantized_conv, lambda g: g.tensors[0], "quantization", None, "(?i)quantis|scale"),
    ],
)
def test_it_says_what_is_wrong(data, where, field, value, words):
    with pytest.raises((splice.ModelError, splice.UnsupportedError), match=words):
        splice.load(edited(data(), lambda _, graph: setattr(where(graph), field, value)))


HUGE = {
    "input": lambda: adder((65536, 65536, 65536)),
    "input that overflows 64 bits": lambda: adder((2**30,) * 8),
    "empty input": lambda: adder((0, 2**31 - 1, 2**31 - 1)),
    "constant": lambda: edited(
        quantized_conv(), lambda _, g: setattr(g.tensors[1], "shape", [2**20, 2**20, 1, 1])
    ),
    "FILL": lambda: model_of(
        sketch(
            [],
            lambda g: [g.declared("FILL", [g.number([2**20, 2**20]), g.number(1, np.float32)], ())],
        )
    ),
    "state": lambda: model_of(
        sketch([], lambda g: [g.declared("READ_VARIABLE", [g.variable("v")], (2**28,))])
    ),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_tensor_is_refused_before_it_is_allocated(name):
    data = HUGE[name]()
    tracemalloc.start()
    try:
        with pytest.raises(splice.ModelError, match="limit"):
            splice.load(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
