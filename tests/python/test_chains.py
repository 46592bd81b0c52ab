"""The graph interface, by hand and as the runtime uses it."""

from dataclasses import replace

import numpy as np
import pytest

import splice
from splice.dispatch import Chain, ChainNode, Edge, view_of
from tests.support.branching import doublings
from tests.support.cases import Case
from tests.support.models import add_softmax_add, demo_model, random_inputs

A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(("longest", "chained"), [(3, 3), (2, 0), (0, 0)])
def test_three_partitions_run_with_no_host_access_between_them(
    longest, chained, load_demanding, vendor_log
):
    model = load_demanding(doublings(3), {"chain": longest}, max_partition_ops=1)
    assert [partition.ops for partition in model.plan.partitions] == [[0], [1], [2]]
    assert model.memory.chained_partitions == chained
    # The input and the output, and either the chain's scratch or both intermediates.
    assert sum(m.startswith("register") for m in vendor_log.messages) == (3 if chained else 4)
    assert model.run(A)[0].tolist() == (8 * A).tolist()
    assert vendor_log.messages.count("lock") == 2
    assert model.memory.copied_bytes == 2 * A.nbytes


def test_an_intermediate_that_others_read_leaves_the_chain(load_demanding):
    case = Case(0)
    values = [case.input(A.shape)]
    for _ in range(3):
        values.append(case.operator("ADD", [values[-1], values[0]]))
    model = load_demanding(case.model(values[1::2]), {"chain": 8}, max_partition_ops=1)
    assert model.memory.chained_partitions == 3
    assert [output.tolist() for output in model.run(A)] == [(2 * A).tolist(), (4 * A).tolist()]


def test_a_chain_goes_by_its_first_partition(load_demanding):
    model = load_demanding(add_softmax_add(), {"chain": 8}, max_partition_ops=1)
    times = model.bind().profile()
    assert [(time.partition, time.ops) for time in times] == [(0, (0,)), (1, (1,)), (2, (2, 3))]
    assert times[2].kernel == "chain"
    assert (model.memory.copies[-1].source, model.memory.copies[-1].destination) == (2, None)


def test_a_limit_cuts_partitions_and_changes_no_result():
    whole, cut = (splice.load(demo_model(), ["cpu"], max_partition_ops=n) for n in (None, 2))
    assert max(len(partition.sources) for partition in cut.plan.partitions) == 2
    inputs = random_inputs(whole)
    assert [a.tolist() for a in cut.run(*inputs)] == [a.tolist() for a in whole.run(*inputs)]
    assert cut.memory.copied_bytes == 0
    for name in ("max_partition_ops", "frames_in_flight"):
        with pytest.raises(splice.InputError, match=f"{name} must be a whole number from 1 up"):
            splice.load(demo_model(), **{name: 0})


def three_doublings(environment, options):
    library = environment.find_library("demanding")
    device = library.initialize(options).create_device_context()
    double = device.load_executable(library.compile(view_of(environment, doublings(1))))
    nodes = [ChainNode(double, [edge], [edge + 1]) for edge in range(3)]
    return device, Chain(nodes, [Edge(A.shape, A.dtype)] * 4, [0], [3])


def test_chaining_by_hand(environment, vendor_log):
    device, chain = three_doublings(environment, {"chain": "3", "async": "1"})
    context = device.create_chain(chain).create_invocation_context()
    chain.nodes[0].executable.close()
    buffers = []
    for kind in ("input", "output", "scratch"):
        buffers.append(device.create_buffer(getattr(context, f"get_{kind}_requirements")(0)))
        getattr(context, f"attach_{kind}")(0, device.register_tensor_buffer(buffers[-1]))
    buffers[0].write(A)
    vendor_log.clear()
    context.invoke_async()[0].wait()
    assert vendor_log.messages == ["submit"]
    assert buffers[1].read(A.dtype, A.shape).tolist() == (8 * A).tolist()


def test_bad_chains_are_refused(environment):
    device, chain = three_doublings(environment, {"chain": "3"})
    other_device, foreign = three_doublings(environment, {})
    for changes, words in (
        ({"nodes": chain.nodes[::-1]}, "node 0 of the chain: it reads an edge that has no value"),
        ({"nodes": foreign.nodes}, "it is on another device context"),
        ({"nodes": [replace(chain.nodes[0], inputs=[])]}, r"node 0 of the chain needs \(1, 1, 0\)"),
        ({"nodes": []}, "node_count"),
        ({"inputs": [0, 0]}, "must be different edges"),
        ({"outputs": [0]}, "edges that its nodes write"),
        ({"outputs": [4]}, "edges that its nodes write"),
        ({"outputs": [-1]}, "out of range"),
        ({"edges": [Edge((7,), A.dtype)] * 4}, "edge 0 does not fit its port"),
    ):
        with pytest.raises(splice.Error, match=words):
            device.create_chain(replace(chain, **changes))
    with pytest.raises(splice.VendorError, match="cannot chain executables on vault") as raised:
        other_device.create_chain(foreign)
    assert raised.value.status == "unsupported"
