"""`Model.run` and the bound form."""

import gc
import os
import re
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.tools.demo import network
from tests.remote.helpers import eventually
from tests.support.cases import ISAS, Case
from tests.support.instruction_sets import BY_NAME
from tests.support.models import add_softmax_add, adder, demo_model

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = 10 * A
SUM = (A + B).tolist()


@pytest.fixture
def model():
    with splice.load(adder()) as loaded:
        yield loaded


def test_ports():
    real, quantized = splice.load(adder()).inputs[1], splice.load(demo_model()).outputs[0]
    assert (real.name, real.shape, real.dtype, real.scale, real.zero_point) == (
        "b",
        (2, 3),
        np.float32,
        None,
        None,
    )
    assert (quantized.dtype, quantized.scale, quantized.zero_point) == (np.int8, 1 / 256, -128)


def test_a_model_is_a_path_or_bytes(tmp_path):
    path = tmp_path / "a modèle.tflite"
    path.write_bytes(adder())
    for source in (path, str(path), adder(), bytearray(adder()), memoryview(adder())):
        assert splice.load(source).run(A, B)[0].tolist() == SUM
    with pytest.raises(
        splice.ModelError, match=r"absent\.tflite: cannot read the file: No such file"
    ):
        splice.load(tmp_path / "absent.tflite")
    with pytest.raises(splice.ModelError, match="File name too long"):
        splice.load("x" * 300)
    with pytest.raises(splice.InputError, match="a path or bytes, and not int"):
        splice.load(3)


def test_inputs_by_position_or_name(model):
    for outputs in (
        model.run(A, B),
        model.run(b=B, a=A),
        model.run(A, b=B),
        model.run({"a": A, "b": B}),
        model.run(A.tolist(), B.tolist()),
    ):
        assert outputs[0].tolist() == SUM


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        memoryview,
    ],
)
def test_any_memory_layout_works(model, disguise):
    assert model.run(disguise(A), disguise(B))[0].tolist() == SUM


@pytest.mark.parametrize(
    ("inputs", "named", "words"),
    [
        ((A.T, B), {}, "input 'a' must be float32 (2, 3), and is float32 (3, 2)"),
        ((A, B[0]), {}, "input 'b' must be float32 (2, 3), and is float32 (3,)"),
        (
            (A, B.astype(float)),
            {},
            "and is float64 (2, 3); convert it with array.astype('float32')",
        ),
        ((A, B.view(np.int32)), {}, "and is int32 (2, 3)"),
        ((A, None), {}, "must be float32 (2, 3), and is object ()"),
        ((A, [[1], [2, 3]]), {}, "is not an array"),
        ((A,), {}, "no value was given for 'b'"),
        ((A, B, A), {}, "3 inputs were given, and the model's inputs are: 'a' float32 (2, 3), 'b'"),
        ((A,), {"c": B}, "there is no input 'c'"),
        ((A, B), {"a": A}, "input 'a' was given twice"),
    ],
)
def test_wrong_inputs_name_what_was_expected(model, inputs, named, words):
    with pytest.raises(splice.InputError, match=re.escape(words)):
        model.run(*inputs, **named)


def test_hints_for_common_mistakes():
    model, picture = splice.load(demo_model()), network.picture(0)
    with pytest.raises(splice.InputError, match="add a batch axis"):
        model.run(picture[0])
    with pytest.raises(splice.InputError, match=re.escape("round(x / 0.0078125) + 0")):
        model.run(picture.astype(np.float32))


def test_the_caller_owns_the_outputs(model):
    (first,) = model.run(A, B)
    model.run(B, B)
    model.close()
    assert first.tolist() == SUM
    assert first.flags.owndata


def test_the_bound_form_works_in_place(model):
    a, total = A.copy(), np.zeros_like(A)
    with model.bind({"a": a}, [total]) as bound:
        bound.inputs[1][...] = B
        bound.run()
        assert total.tolist() == SUM
        a += 1
        tracemalloc.start()
        for _ in range(100):
            bound.run()
        allocated, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert total.tolist() == (A + B + 1).tolist()
        assert bound.memory.copies == ()
        assert allocated < 100


def test_bad_arrays_cannot_be_bound(model):
    frozen, wide = np.broadcast_to(A, A.shape), np.zeros(7, np.float32)
    for arguments, words in (
        (([np.asfortranarray(A)],), "must be C-contiguous"),
        (([A.astype(float)],), "must be float32"),
        (([A.tolist()],), "must be a NumPy array"),
        (((), [frozen]), "is read-only"),
        (([wide[:6].reshape(2, 3)], [wide[1:].reshape(2, 3)]), "overlaps another bound array"),
    ):
        with pytest.raises(splice.InputError, match=words):
            model.bind(*arguments)


def test_a_misaligned_array_is_copied_and_reported(model):
    odd = np.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3)
    odd[...] = A
    bound = model.bind([odd, B])
    bound.run()
    assert bound.outputs[0].tolist() == SUM
    assert bound.memory.copies == (
        splice.Copy("a", 24, None, 0, "the buffer is not aligned enough"),
    )


def test_closing(model):
    bound = model.bind([A, B])
    model.close()
    model.close()
    for use in (lambda: model.run(A, B), model.bind, model.reset, lambda: model.memory):
        with pytest.raises(splice.Error, match="the model is closed"):
            use()
    bound.run()
    bound.close()
    assert bound.outputs[0].tolist() == SUM


def test_closing_ends_the_threads():
    def threads():
        return len(list(Path("/proc/self/task").iterdir()))

    gc.collect()
    before = threads()
    with splice.load(adder(), ["cpu"], threads=np.int64(4)) as model:
        assert threads() == before + 3
    # A joined thread can stay listed for a moment.
    eventually(lambda: threads() == before)
    assert model.plan.partitions[0].device_name.endswith("4 threads")


def test_threads_share_a_model_and_its_bound_forms():
    model = splice.load(demo_model(), threads=2)
    pictures = [network.picture(seed) for seed in range(6)]
    expected = [model.run(picture)[1].tolist() for picture in pictures]

    def both_ways(picture):
        bound = model.bind([picture])
        for _ in range(20):
            bound.run()
            assert model.run(picture)[1].tolist() == bound.outputs[1].tolist()
        return bound.outputs[1].tolist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(both_ways, pictures)) == expected


def test_a_forked_child_can_run_and_close():
    model, picture = splice.load(demo_model(), threads=2), network.picture(0)
    expected = model.run(picture)[1].tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        same = model.run(picture)[1].tolist() == expected
        model.close()
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("vendor", ["cpu", "demanding"])
def test_outputs_that_are_inputs_constants_or_repeats(vendor, test_vendors):
    case = Case(0)
    a, unused = case.input((2, 3)), case.input((1,))
    total = case.operator("ADD", [a, a])
    model = splice.load(
        case.model([a, total, case.constant(B), total, unused]),
        [vendor],
        library_dirs=[test_vendors],
    )
    outputs = model.run(A, np.ones(1, np.float32))
    assert [output.tolist() for output in outputs] == [
        A.tolist(),
        (2 * A).tolist(),
        B.tolist(),
        (2 * A).tolist(),
        [1],
    ]


def test_a_failure_in_a_vendor_reaches_the_caller(test_vendors):
    model = splice.load(
        adder(), ["demanding"], library_dirs=[test_vendors], options={"demanding": {"lose": 1}}
    )
    with pytest.raises(
        splice.VendorError, match="partition 0: demanding: Invoke: vault fell off the bus"
    ) as raised:
        model.run(A, B)
    assert raised.value.status == "device lost"


def test_profile(test_vendors):
    model = splice.load(add_softmax_add(), ["demanding"], library_dirs=[test_vendors])
    kernels = [(time.partition, time.ops, time.kernel) for time in model.bind().profile()]
    assert kernels == [
        (0, (0,), "partition"),
        (1, (1,), f"f32_softmax_{BY_NAME[ISAS[-1]].base}"),
        (2, (2, 3), "partition"),
    ]


def test_metrics_are_by_partition(load_demanding):
    model = load_demanding(add_softmax_add())
    model.run(A, B)
    assert [partition.vendor for partition in model.plan.partitions][1] == "cpu"
    assert model.metrics() == [
        [splice.Metric("additions", "count", A.size, is_estimate=False)],
        [],
        [splice.Metric("additions", "count", 2 * A.size, is_estimate=False)],
    ]
