"""The vendor as a device: its buffers, its thread and its chains."""

import pytest

import splice
from splice.dispatch import Event, discover
from tests.ethos.npu import VENDOR, assert_gives, bytecode_of, compiled, small_network
from tests.support import oracles

OWN_KIND = 0x10000


class Bound:
    """The small network, driven by hand."""

    def __init__(self, device):
        data, (self.value,), (self.expected,) = small_network()
        self.context = device.load_executable(
            bytecode_of(compiled(data))
        ).create_invocation_context()
        self.buffers = {}
        for kind in ("input", "output", "scratch"):
            needs = getattr(self.context, f"get_{kind}_requirements")(0)
            self.buffers[kind] = device.create_buffer(needs)
            getattr(self.context, f"attach_{kind}")(
                0, device.register_tensor_buffer(self.buffers[kind])
            )

    def submit(self, after=None):
        if after is None:
            self.buffers["input"].write(self.value)
        else:
            self.context.attach_input_event(0, after)
        return self.context.invoke_async()[0]

    def check(self):
        result = self.buffers["output"].read(self.expected.dtype, self.expected.shape)
        oracles.assert_identical(result, self.expected)


@pytest.fixture
def instance():
    return discover().find_library(VENDOR).initialize({"sram": "384K"})


def test_it_is_a_virtual_npu_with_its_own_buffers(instance):
    capabilities = instance.get_capabilities()
    assert (capabilities.is_virtual, capabilities.device_class) == (True, "npu")
    assert not capabilities.loads_graph_views
    assert capabilities.name == "Ethos-U simulator, 384 KiB of SRAM"
    needs = Bound(instance.create_device_context()).context.get_input_requirements(0)
    assert (needs.kinds[0], needs.alignment) == (OWN_KIND, 16)
    assert VENDOR not in {each.vendor for each in splice.load(small_network()[0]).plan.partitions}


def test_a_submission_that_waits_holds_up_no_other_context(instance):
    device = instance.create_device_context()
    first, second, gate = Bound(device), Bound(device), Event.create()
    first.buffers["input"].write(first.value)
    held, behind = first.submit(gate), first.context.invoke_async()[0]
    second.submit().wait(30)
    second.check()
    assert (held.done, behind.done) == (False, False)
    gate.signal()
    behind.wait(30)
    assert held.done
    first.check()


def test_failed_and_cancelled_submissions_leave_the_context_usable(instance):
    bound, failing, never = Bound(instance.create_device_context()), Event.create(), Event.create()
    done = bound.submit(failing)
    failing.fail("no frame")
    with pytest.raises(splice.VendorError, match="no frame"):
        done.wait(30)
    done = bound.submit(never)
    bound.context.cancel()
    with pytest.raises(splice.VendorError, match="cancelled"):
        done.wait(30)
    bound.submit().wait(30)
    bound.check()


def test_partitions_are_chained_on_the_device():
    data, inputs, expected = small_network()
    model = splice.load(data, [VENDOR], strict=True, max_partition_ops=1)
    model.run(*inputs)
    macs = [[m.value for m in each if m.name == "macs"] for each in model.metrics()]
    assert macs == [[9 * 8 * 8 * 9 * (8 + 1)], [], [], []]
    assert_gives(model, inputs, expected)


def test_pins_are_checked():
    data = small_network()[0]
    placements = splice.load(data, ["reference"], pin={1: VENDOR}).plan.placements
    assert [each.reason for each in placements[:2]] == ["first choice", "pinned"]
    with pytest.raises(splice.InputError, match="pin names operator 4; the model has 4"):
        splice.load(data, pin={4: "cpu"})
    with pytest.raises(splice.InputError, match="pin must map"):
        splice.load(data, pin=["cpu"])
    with pytest.raises(splice.UnsupportedError, match=r"(?s)ethos-u \(0\): cpu: .*pinned"):
        splice.load(compiled(data), pin={0: "cpu"})
