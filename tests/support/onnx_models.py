"""Public ONNX models with inputs for them, small generated ones, and ONNX Runtime as the oracle."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import splice
from tests.support.needs import need_module, need_shared, public_path
from tools.downloads import manifest
from tools.models import default_folder

SHARED_MODELS = (
    "dtln_stage1",
    "dtln_stage1_dynamic",
    "gtcrn_stream",
    "magika_v3_3",
    "magika_v3_3_nbits",
    "mnist_cntk",
    "nnsplit_en",
    "openseeface_detection",
    "ppocr_direction",
    "silero_vad",
    "yunet_n_320",
    "yunet_n_320_qdq",
    "yunet_n_320_qoperator",
)
# The float model that each is made from.
QUANTIZED = {
    "dtln_stage1_dynamic": "dtln_stage1",
    "magika_v3_3_nbits": "magika_v3_3",
    "yunet_n_320_qdq": "yunet_n_320",
    "yunet_n_320_qoperator": "yunet_n_320",
}
DOWNLOADED_MODELS = ("minilm_f32", "minilm_dyn8")  # By `./dev models`.


def libraries():
    """`onnx` and `onnxruntime`."""
    return need_module("onnx", "onnx"), need_module("onnxruntime", "onnxruntime")


def path_of(name):
    if name in QUANTIZED and not public_path(f"onnx/{name}.onnx").exists():
        _quantize(name, default_folder() / "onnx" / f"{name}.onnx")
    if name in SHARED_MODELS:
        return need_shared(f"onnx/{name}.onnx")
    if not (path := default_folder() / f"{name}.onnx").exists():
        pytest.skip(f"needs {path.name}: ./dev models minilm piper")
    return path


def _quantize(name, path):
    """No one publishes these forms, so ONNX Runtime's tools make them from the float model."""
    onnx, _ = libraries()
    tools = need_module("onnxruntime.quantization", "onnxruntime")
    source, form = QUANTIZED[name], name.rpartition("_")[2]
    model = onnx.load(path_of(source))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as drafts:
        draft = Path(drafts, path.name)
        if form == "dynamic":
            tools.quantize_dynamic(model, draft)
        elif form == "nbits":
            blocks = need_module("onnxruntime.quantization.matmul_nbits_quantizer", "onnx-ir")
            quantizer = blocks.MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
            quantizer.process()
            quantizer.model.save_model_to_file(str(draft))
        else:
            feeds = iter([inputs_for(source, seed) for seed in range(100, 104)])
            noise = SimpleNamespace(get_next=lambda: next(feeds, None))
            layout = tools.QuantFormat.QDQ if form == "qdq" else tools.QuantFormat.QOperator
            model = onnx.version_converter.convert_version(model, 13)
            tools.quantize_static(model, draft, noise, layout, per_channel=True)
        draft.replace(path)


def oracle(model, optimizes=False, threads=1):
    _, onnxruntime = libraries()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if not optimizes:  # Its fused int8 kernels saturate on processors without VNNI.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.x64quantprecision", "1")
    source = model if isinstance(model, bytes) else str(model)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def tokens(length, batch=1, seed=0):
    ids = np.random.default_rng(seed).integers(1000, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def inputs_for(name, seed=0):
    if name in DOWNLOADED_MODELS:
        return tokens(128, seed=seed)
    shapes = manifest()[f"onnx/{QUANTIZED.get(name, name)}.onnx"]["input_shapes"]
    generator, values = np.random.default_rng(seed), {}
    for port in oracle(path_of(name)).get_inputs():
        shape, dtype = shapes[port.name], port.type[len("tensor(") : -1]
        if dtype == "float":
            values[port.name] = generator.random(shape, np.float32) * (
                255 if "yunet" in name else 1
            )
        else:
            values[port.name] = generator.integers(0, 256, shape).astype(dtype)
    return values | ({"sr": np.array(16000)} if "sr" in values else {})


def distance(found, expected):
    """The largest difference, as a share of the expected values' range."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    gaps = np.abs(found.astype(np.float64) - expected.astype(np.float64))
    return gaps.max(initial=0) / max(np.abs(expected.astype(np.float64)).max(initial=0), 1e-30)


class Sketch:
    """Builds an ONNX model. `g.Conv(x, w, pads=[1] * 4)` adds a node and gives its output's name.
    An array operand becomes an initializer, and None is an operand that is left out.
    """

    def __init__(self, opset=21, seed=0):
        self.onnx, _ = libraries()
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.feeds, self.functions = [], [], [], {}, []
        self.prefix = "t"

    def normal(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def input(self, value, shape=None):
        """`value` is an array, or the shape of a random one. `shape` is the declared one."""
        value = self.normal(*value) if isinstance(value, tuple) else np.asarray(value)
        name, helper = f"{self.prefix}_input{len(self.inputs)}", self.onnx.helper
        code = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, code, shape or value.shape))
        self.feeds[name] = value
        return name

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"{self.prefix}_constant{len(self.constants)}"
        array = np.float32(operand) if type(operand) is float else operand
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def __getattr__(self, kind):
        def add(*operands, outputs=None, domain="", **attributes):
            name = f"{self.prefix}{len(self.nodes)}"
            names = [f"{name}_{i}" for i in range(outputs or 1)]
            inputs = list(map(self._name, operands))
            node = self.onnx.helper.make_node(
                kind, inputs, names, name, domain=domain, **attributes
            )
            self.nodes.append(node)
            return names if outputs else names[0]

        return add

    def inner(self, prefix):
        """A sketch for a subgraph."""
        inner = Sketch(self.opset)
        inner.prefix = prefix
        return inner

    def graph(self, *outputs):
        helper = self.onnx.helper
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, results, self.constants)

    def proto(self, *outputs):
        helper = self.onnx.helper
        opsets = {"": self.opset} | {node.domain: 1 for node in self.nodes if node.domain}
        imports = [helper.make_opsetid(*each) for each in opsets.items()]
        model = helper.make_model(
            self.graph(*outputs), opset_imports=imports, ir_version=10, functions=self.functions
        )
        model = self.onnx.shape_inference.infer_shapes(model)
        del model.graph.value_info[:]
        for each in model.graph.output:
            each.type.tensor_type.elem_type = each.type.tensor_type.elem_type or 1
        return model

    def model(self, *outputs):
        return self.proto(*outputs).SerializeToString()


def kinds_in(model):
    """The operators that vendors were given, in order."""
    plan = model.plan
    return [node.kind for node in plan.outline.unpack(p.sources for p in plan.partitions).nodes]


def assert_agrees(g, *outputs, within=1e-5, **options):
    """Runs a sketch in Splice and in ONNX Runtime, and gives the operators that Splice ran."""
    data = g.model(*outputs)
    with splice.load(data, threads=1, **options) as model:
        pairs = zip(model.run(g.feeds), oracle(data).run(None, g.feeds), strict=True)
        for number, (found, expected) in enumerate(pairs):
            assert distance(found, expected) <= within, f"output {number}"
        return kinds_in(model)
