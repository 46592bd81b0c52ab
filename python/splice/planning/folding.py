"""Evaluates constant graphs on the fallback vendor, so that no operator is written twice."""

from collections.abc import Callable
from functools import cached_property

from splice.errors import ModelError, VendorError
from splice.graph.ir import Array, Graph
from splice.native.buffer import Buffer, Requirements
from splice.native.dispatch import DeviceContext
from splice.native.invocation import Registration
from splice.planning.encoding import encode_graph
from splice.planning.vendors import Vendors


class ConstantFolder:
    """An `Evaluator` for `simplify`."""

    def __init__(self, vendors: Vendors) -> None:
        self._vendors = vendors

    @cached_property
    def _device(self) -> DeviceContext | None:
        for device in self._vendors.real_devices():
            if device.capabilities.is_fallback and device.capabilities.loads_graph_views:
                return device.instance.create_device_context(device.index)
        return None

    def __call__(self, graph: Graph) -> list[Array] | None:
        if self._device is None:
            return None
        try:
            return _run(self._device, self._vendors, graph)
        except VendorError as cause:
            if cause.status == "unsupported":
                return None  # Placement will ask again, and report the reason.
            op = graph.operators[0]
            raise ModelError(
                f"operator {op.source} ({op.label}) fails on its constant inputs: {cause}"
            ) from None


def _run(device: DeviceContext, vendors: Vendors, graph: Graph) -> list[Array]:
    executable = device.load_executable(vendors.environment.decode_graph_view(encode_graph(graph)))
    context, entry = executable.create_invocation_context(), executable.get_entry_point()

    def provide(
        needs: Callable[[int], Requirements],
        attach: Callable[[int, Registration], None],
        index: int,
    ) -> Buffer:
        buffer = device.create_buffer(needs(index))
        attach(index, device.register_tensor_buffer(buffer))
        return buffer

    outputs = [
        provide(context.get_output_requirements, context.attach_output, i)
        for i in range(entry.output_count)
    ]
    for index in range(entry.input_count):
        provide(context.get_input_requirements, context.attach_input, index)
    for index in range(entry.state_count):
        provide(context.get_state_requirements, context.attach_state, index)
    for index in range(entry.scratch_count):
        provide(context.get_scratch_requirements, context.attach_scratch, index)
    context.invoke()
    tensors = (graph.tensors[index] for index in graph.outputs)
    return [
        buffer.read(tensor.type.dtype, tensor.shape)
        for buffer, tensor in zip(outputs, tensors, strict=True)
    ]
