"""The unmodified ai-edge-litert wheel, with Splice behind it."""

import json
import tempfile
from pathlib import Path

import numpy as np

from splice import paths
from tests.support.needs import need_module
from tests.support.oracles import assert_identical


def litert(module):
    return need_module(f"ai_edge_litert.{module}", "ai-edge-litert")


def delegate(**options):
    return litert("interpreter").load_delegate(str(paths.tflite_delegate()), options)


class Interpreted:
    """The stock Interpreter. By default it gives what the delegates leave to XNNPACK."""

    def __init__(self, data, delegates=(), kernels="AUTO"):
        module = litert("interpreter")
        self.interpreter = module.Interpreter(
            model_content=data,
            experimental_delegates=list(delegates),
            experimental_op_resolver_type=getattr(module.OpResolverType, kernels),
        )
        self.interpreter.allocate_tensors()

    def run(self, *inputs):
        """Resizes the model's inputs to suit."""
        interpreter = self.interpreter
        given = list(zip(interpreter.get_input_details(), inputs, strict=True))
        resized = [(port, value) for port, value in given if tuple(port["shape"]) != value.shape]
        for port, value in resized:
            interpreter.resize_tensor_input(port["index"], value.shape)
        if resized:
            interpreter.allocate_tensors()
        for port, value in given:
            interpreter.set_tensor(port["index"], value)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


class Delegated(Interpreted):
    """With one vendor. `reports` has the delegate's report on each graph."""

    def __init__(self, data, vendor, kernels="AUTO", **options):
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report"
            super().__init__(data, [delegate(vendor=vendor, report=report, **options)], kernels)
            self.reports = [json.loads(line) for line in report.read_text().splitlines()]

    def kinds(self, taken):
        return {op["kind"] for r in self.reports for op in r["operators"] if op["taken"] == taken}


class Compiled:
    """The stock CompiledModel, on a file's path or on its bytes."""

    def __init__(self, source):
        module, folder = litert("compiled_model"), str(paths.litert_dir())
        environment = module.Environment.create(
            dispatch_library_path=folder, compiler_plugin_path=folder
        )
        create = module.CompiledModel.from_buffer
        if not isinstance(source, bytes):
            create, source = module.CompiledModel.from_file, str(source)
        self.model = create(
            source, hardware_accel=module.HardwareAccelerator.NPU, environment=environment
        )
        self.renew_buffers()

    def renew_buffers(self):
        self.inputs = self.model.create_input_buffers(0)
        self.outputs = self.model.create_output_buffers(0)

    def run(self, *inputs):
        for buffer, value in zip(self.inputs, inputs, strict=True):
            buffer.write(value)
        self.model.run_by_index(0, self.inputs, self.outputs)
        return [self._read(buffer, **buffer.get_tensor_details()) for buffer in self.outputs]

    @staticmethod
    def _read(buffer, shape, dtype, **_):
        return buffer.read(int(np.prod(shape)), np.dtype(dtype)).reshape(shape)


def assert_all_identical(actual, expected, what=""):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_identical(ours, theirs, what)
