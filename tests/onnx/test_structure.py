"""Branches, loops, functions, symbolic dimensions, external data, and what reports say."""

import numpy as np
import pytest

import splice
from tests.onnx.test_converter import classifier
from tests.support.onnx_models import Sketch, assert_agrees, libraries, oracle


def branching(g, condition, x, otherwise):
    then, other = g.inner("then"), g.inner("else")
    graphs = then.graph(then.Relu(then.MatMul(x, g.normal(4, 4)))), other.graph(otherwise(other, x))
    return g.If(condition, then_branch=graphs[0], else_branch=graphs[1])


@pytest.mark.parametrize("taken", [True, False])
def test_branches(taken):
    g = Sketch()
    x, condition = g.input((3, 4)), g.input(np.array(taken))
    assert "IF" in assert_agrees(g, branching(g, condition, x, lambda b, x: b.Identity(x)))
    assert "IF" not in assert_agrees(g, branching(g, np.array(taken), x, lambda b, x: b.Neg(x)))
    assert_agrees(g, branching(g, condition, x, lambda b, x: b.Concat(x, x, axis=0)))


def test_a_branch_that_is_not_taken_need_not_fit():
    g = Sketch()
    x, condition = g.input((3, 4), ["rows", 4]), g.input(np.array(True))
    y = branching(g, condition, x, lambda b, x: b.Reshape(x, np.int64([5, 4])))
    assert_agrees(g, y)
    with pytest.raises(splice.Error, match="cannot be reshaped"):
        splice.load(g.model(y)).run(g.feeds[x], np.array(False))


@pytest.mark.parametrize("collects", [False, True])
@pytest.mark.parametrize(("trips", "limit"), [(4, None), (300, None), (50, 9.0), (None, 9.0)])
def test_loops(trips, limit, collects):
    g = Sketch()
    step, body = g.input(np.float32([1, 2])), g.inner("body")
    number, going, total = body.input(np.int64(0)), body.input(np.array(True)), body.input((2,))
    total = body.Add(total, body.Mul(step, body.Cast(number, to=1)))
    going = body.Less(body.ReduceSum(total, keepdims=0), limit) if limit else body.Identity(going)
    graph = body.graph(going, total, *[body.Neg(total)] * collects)
    count = g.input(np.int64(trips)) if trips and limit else trips and np.int64(trips)
    assert_agrees(
        g, *g.Loop(count, np.array(True), g.input((2,)), body=graph, outputs=1 + collects)
    )


@pytest.mark.parametrize("length", [3, 90])
def test_scans(length):
    g = Sketch()
    body, weights = g.inner("body"), g.input((3, 3))
    state = body.Tanh(body.Add(body.MatMul(body.input((3,)), weights), body.input((3,))))
    ways = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
    operands = g.input((3,)), g.input(g.normal(3, length) * 5)
    graph = body.graph(state, body.Neg(state))
    assert_agrees(
        g, *g.Scan(*operands, body=graph, num_scan_inputs=1, outputs=2, **ways), within=1e-4
    )


def function(g, name, inner, attributes=()):
    imports = [g.onnx.helper.make_opsetid(*each) for each in (("", g.opset), ("own", 1))]
    ends = ["x", "low"], inner.nodes[-1].output
    g.functions.append(
        g.onnx.helper.make_function("own", name, *ends, inner.nodes, imports, attributes)
    )


def test_functions():
    g = Sketch()
    leaky, twice = g.inner("leaky"), g.inner("twice")
    leaky.LeakyRelu(leaky.Clip("x", "low"))
    leaky.nodes[-1].attribute.add(name="alpha", ref_attr_name="slope", type=1)
    twice.Leaky(twice.Leaky("x", domain="own", slope=0.5), "low", domain="own")
    function(g, "Leaky", leaky, ["slope"])
    function(g, "Twice", twice)
    assert_agrees(g, g.Twice(g.input((20,)), -0.3, domain="own"))


def test_nodes_in_any_order_keep_their_indices():
    g = Sketch()
    y = g.Tanh(g.Exp(g.input((3,))))
    proto = g.proto(y)
    proto.graph.node.reverse()
    model = splice.load(proto.SerializeToString(), ["cpu"], pin={0: "reference"})
    np.testing.assert_allclose(model.run(g.feeds)[0], np.tanh(np.exp(*g.feeds.values())), 1e-5)
    placed = [
        (p.index, p.name, p.kind, model.plan.partitions[p.partition].vendor)
        for p in model.plan.placements
    ]
    assert placed == [(0, "t1", "Tanh/TANH", "reference"), (1, "t0", "Exp/EXP", "cpu")]


def test_axes_of_one_name_follow_each_other():
    g = Sketch()
    a, b, c = g.input((2, 5), ["batch", "n"]), g.input((5,), ["n"]), g.input((2, 1), [-1, "?"])
    model = splice.load(g.model(g.Add(g.Add(a, b), c)), input_shapes={a: (2, 5)})
    ports = [(port.shape, port.dynamic_axes) for port in model.inputs]
    assert ports == [((2, 5), (0, 1)), ((5,), (0,)), ((1, 1), (0, 1))]
    saved = splice.load(
        model.to_bytes(input_shapes={a: [(2, 5), (3, 7)]}), input_shapes={a: (3, 7)}
    )
    assert [port.shape for port in saved.inputs] == [(3, 7), (7,), (1, 1)]


def test_a_model_loads_even_if_no_guessed_length_suits_it():
    g = Sketch()
    y = g.Reshape(g.input((22,), ["n"]), np.int64([11, -1]))
    assert_agrees(g, y)
    model = splice.load(g.model(y))
    assert "give input_shapes" in model.plan.notes[0]
    for length in (1, 3):
        with pytest.raises(splice.InputError, match=rf"\({length},\) cannot be reshaped"):
            model.run(np.zeros(length, np.float32))


def test_a_fault_that_no_length_mends_fails_the_load():
    g = Sketch()
    with pytest.raises(splice.ModelError, match="mixes the types"):
        splice.load(g.model(g.Add(g.input((2,), ["n"]), np.int32(1))))


def test_an_application_may_register_an_operator():
    class Double(splice.CustomOperator):
        def prepare(self, inputs, _):
            return [inputs[0].shape]

        def invoke(self, inputs, outputs):
            outputs[0][...] = 2 * inputs[0]

    g = Sketch()
    data = g.model(g.Neg(g.Double(g.input(np.float32([1, 2])), domain="own", times=2)))
    assert splice.load(data, custom_ops={"own.Double": Double}).run(g.feeds)[0].tolist() == [-2, -4]


@pytest.fixture
def external(tmp_path):
    onnx, g = libraries()[0], Sketch()
    path = tmp_path / "inner" / "model.onnx"
    path.parent.mkdir()
    onnx.save(
        g.proto(classifier(g)),
        path,
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    return g, path


def test_external_data(external):
    g, path = external
    expected = oracle(path).run(None, g.feeds)
    for run in (splice.load(path).run, lambda x: splice.onnxruntime.session(path).run(None, x)):
        np.testing.assert_allclose(run(g.feeds), expected, 1e-4)
    with pytest.raises(splice.ModelError, match="load it by its path"):
        splice.load(path.read_bytes())
    (weights := path.with_name("weights")).write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(splice.ModelError, match="'weights' is truncated"):
        splice.load(path)


@pytest.mark.parametrize("location", ["../weights", "{outside}", "link"])
@pytest.mark.parametrize("load", [splice.load, splice.onnxruntime.session])
def test_external_data_is_read_only_from_the_models_folder(external, location, load):
    g, path = external
    outside = path.with_name("weights").replace(path.parent.with_name("weights"))
    path.with_name("link").symlink_to(outside)
    proto = g.onnx.load(path, load_external_data=False)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = location.format(outside=outside)
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(splice.ModelError, match="the model's own folder"):
        load(path)


def test_all_that_is_unsupported_is_listed_at_once():
    g = Sketch()
    x = g.Det(g.Det(g.input((2, 2, 2, 2))))
    y = branching(g, g.input(np.array(True)), x, lambda b, x: b.Magic(x, domain="acme"))
    with pytest.raises(splice.UnsupportedError) as raised:
        splice.load(g.model(g.Relu(y, sharpness=2)))
    assert str(raised.value).endswith("Det (x2), acme.Magic, Relu with the attribute sharpness")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: setattr(m.opset_import[0], "version", 6), "the first that Splice reads is 7"),
        (lambda m: setattr(m.opset_import[0], "version", 999), "upgrade that package"),
        (
            lambda m: m.graph.node[0].input.__setitem__(0, "nothing"),
            r"\(Conv 't0'\) needs 'nothing'",
        ),
        (lambda m: m.graph.node[0].input.__setitem__(0, "t2_0"), "the graph has a cycle"),
        (lambda m: m.graph.node[0].input.pop(), "it lacks 'weights'"),
        (
            lambda m: m.graph.node[0].attribute[0].ints.pop(),
            r"operator 0 \(Conv 't0'\): its window",
        ),
        (lambda m: setattr(m.graph.node[0].attribute[0], "type", 1), "pads has the wrong type"),
        (lambda m: m.graph.initializer[0].dims.append(2), "tensor 't_constant0' is damaged"),
        (lambda m: setattr(m.graph.input[0].type.tensor_type, "elem_type", 8), "type string"),
    ],
)
def test_bad_models_name_the_cause(change, words):
    g = Sketch()
    change(proto := g.proto(classifier(g)))
    with pytest.raises(splice.Error, match=words):
        splice.load(proto.SerializeToString())


def test_a_download_cut_anywhere_is_refused():
    g = Sketch()
    data = g.model(classifier(g))
    for length in range(3, len(data), 97):
        with pytest.raises(splice.ModelError, match="truncated"):
            splice.load(data[:length])


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    g = Sketch()
    monkeypatch.setattr("splice.importers.onnx.importer.find_spec", lambda _: None)
    with pytest.raises(splice.UnsupportedError, match=r"splice-dispatch\[onnx\]"):
        splice.load(g.model(classifier(g)))


def test_every_command_takes_it(cli, saved):
    g = Sketch()
    path = saved(g.model(classifier(g, ["batch", 4, 6, 6])), "model.onnx")
    np.save("x.npy", g.feeds["t_input0"])
    assert cli("inspect", path, "--json").json["operators"][0]["name"] == "t0"
    assert "Node" in cli("inspect", path, "--html", "page.html").out
    assert cli("bench", path, "--profile", "--json").json["profile"][0]["nodes"][0] == "t0"
    for arguments in (
        ("run", path, "-i", "x.npy"),
        ("compare", path, "--input-shape", "t_input0=2,4,6,6"),
        ("doctor", path),
        ("compile", path, "--format", "litert", "-o", "model.tflite"),
        ("compile", path, "-o", "model.splice"),
    ):
        assert cli(*arguments).status == 0, arguments
    compiled = splice.load("model.splice")
    assert compiled.plan.placements[0].name == "t0"
    assert np.array_equal(compiled.run(g.feeds), splice.load(path).run(g.feeds))
