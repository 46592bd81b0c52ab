"""What the tests of `mali_opencl` share. They run on its first device, which is a GPU if any."""

import functools
from dataclasses import dataclass

import splice
from splice.dispatch import discover, view_of
from tests.support.needs import missing

VENDOR = "mali_opencl"


@functools.cache
def count_devices():
    try:
        return discover().find_library(VENDOR).initialize().get_device_count()
    except splice.VendorError as cause:
        if cause.status != "unavailable":
            raise
        return 0


def need_opencl():
    if not count_devices():
        missing("needs an OpenCL device: apt-get install pocl-opencl-icd ocl-icd-libopencl1")


@functools.cache
def need_pocl():
    """For tests that dress it as a GPU, or that need it to be the only driver."""
    need_opencl()
    if count_devices() > 1 or not Device().capabilities.name.startswith(("pthread", "cpu")):
        missing("needs PoCL as the only OpenCL driver")


def load(data, **options):
    return splice.load(data, [VENDOR], strict=True, options={VENDOR: options})


@dataclass
class Bound:
    context: object
    inputs: list
    outputs: list

    def metric(self, name):
        return next(metric.value for metric in self.context.get_metrics() if metric.name == name)


class Device:
    """One device context, driven by hand. The models loaded on it share its programs."""

    def __init__(self, **options):
        self.environment = discover()
        self.library = self.environment.find_library(VENDOR)
        instance = self.library.initialize(options)
        self.capabilities = instance.get_capabilities()
        self.context = instance.create_device_context()

    def verdicts(self, data):
        return self.library.support(view_of(self.environment, data), "")

    def refusals(self, data):
        return [verdict.reason for verdict in self.verdicts(data) if not verdict.supported]

    def load(self, data):
        return self.context.load_executable(view_of(self.environment, data))

    def attach(self, attach, index, buffer):
        attach(index, self.context.register_tensor_buffer(buffer))
        return buffer

    def bind(self, executable):
        """Gives each port an OpenCL buffer of exactly its size, filled with a pattern."""
        entry, context = executable.get_entry_point(), executable.create_invocation_context()

        def fill(kind):
            for index in range(getattr(entry, f"{kind}_count")):
                needs = getattr(context, f"get_{kind}_requirements")(index)
                buffer = self.context.create_buffer(needs)
                with buffer.lock(splice.dispatch.Access.WRITE) as view:
                    view[:] = 0xA5
                yield self.attach(getattr(context, f"attach_{kind}"), index, buffer)

        list(fill("scratch"))
        return Bound(context, list(fill("input")), list(fill("output")))

    def run(self, data, inputs, like):
        """Returns outputs with the types and shapes of the arrays in `like`."""
        bound = self.bind(self.load(data))
        for buffer, value in zip(bound.inputs, inputs, strict=True):
            buffer.write(value)
        bound.context.invoke()
        return [b.read(a.dtype, a.shape) for b, a in zip(bound.outputs, like, strict=True)]
