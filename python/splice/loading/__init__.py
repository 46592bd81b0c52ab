"""`splice.load`, which turns a file into a model that is ready to run.

A model file is imported, simplified, placed and compiled (`new_plan`). A `.splice` file holds
finished plans, which only have to be loaded (`saved_plan`).
"""

import warnings
from collections.abc import Mapping, Sequence

from splice.errors import (
    InputError,
    VendorWarning,
)
from splice.importers import import_model
from splice.ir.operators import OPERATORS, REPLACEABLE
from splice.loading.alignment import align_constants
from splice.loading.new_plan import NewPlans, Placer, PlanOptions, is_by_cost, listed_devices
from splice.loading.saved_plan import Options, SavedPlans, with_saved_options
from splice.loading.source import Source, failing_cleanly, folder_of, is_mapping, naming, read_bytes
from splice.native import heap
from splice.native.custom import Factory
from splice.native.environment import Environment, Path
from splice.planning.hosting import Hosting
from splice.planning.pins import Pins
from splice.planning.precision import read_precisions
from splice.planning.vendors import Vendors, discover
from splice.runtime.compiled import image
from splice.runtime.compiled.setup import Setup
from splice.runtime.model import Model
from splice.runtime.plans import PlanSource
from splice.runtime.shared import Limits, SharedModel
from splice.support import arguments


@failing_cleanly()
def load(
    model: Source,
    vendors: Sequence[str] | None = None,
    *,
    strict: bool = False,
    threads: int | None = None,
    library_dirs: Sequence[Path] = (),
    options: Options | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    signature: str | None = None,
    custom_ops: Mapping[str, Factory] | None = None,
    custom_op_libraries: Sequence[Path] = (),
    placement: str | None = None,
    tune: bool = False,
    precision: str | Sequence[str] | None = None,
    pin: Pins | None = None,
    max_partitions: int | None = None,
    max_partition_ops: int | None = None,
    frames_in_flight: int = 4,
    max_plans: int = 16,
    isolate: bool | Sequence[str] = False,
    launcher: str | Sequence[str] | None = None,
    timeout: float | None = None,
) -> Model:
    """Reads a model, places its operators on vendors, and makes it ready to run.

    A `.splice` file is placed already. It runs on the vendors that it names, and accepts no
    argument that affects placement. `signature` and `input_shapes` choose among its entries.

    Args:
        model: A path, or the file's bytes. The model does not depend on either afterwards, except
            that an `mmap` of a `.splice` file is used in place, and must not change until `close`.
        vendors: Ids in order of preference; "acme:1" names a vendor's second device. With None,
            every real device may be used.
        strict: Raise rather than give an operator to a vendor that is not listed.
        threads: The most threads that each vendor computes on. With None, each chooses.
        library_dirs: Searched before SPLICE_LIBRARY_PATH and the bundled vendors.
        options: Each vendor's options, as in `{"cpu": {"isa": "portable"}}`.
        input_shapes: New shapes for some inputs, by name. All other shapes are inferred from them.
            Axes that the file marks as dynamic need none: they follow the arrays given to `run`.
        signature: The signature to run, which then names the ports. With None, the first graph.
        custom_ops: A `CustomOperator` subclass for each custom operator's name.
        custom_op_libraries: Shared libraries of custom operators written in C.
        placement: "cost" minimises the total time, including launches and copies. "preference"
            gives an operator to the first vendor that supports it. With None, placement is by cost
            unless vendors are named.
        tune: Place by cost, with times that are measured on this machine and then cached.
        precision: "float16", "bfloat16" or a list of both: lets vendors that are not named take
            the operators that they compute in that type. With None, only named vendors may.
        pin: The vendor for some operators, by index or `range` in the model. It overrides all
            other placement.
        max_partitions: The most partitions in the plan.
        max_partition_ops: The most operators in one partition. A vendor may chain the pieces.
        frames_in_flight: The most frames that `run_async` works on at once, each in its own memory.
        max_plans: How many plans each signature keeps for input shapes other than its first.
        isolate: Run every vendor, or those listed, in a process of its own, so that a crash or a
            hang raises an error.
        launcher: The command that starts such a process elsewhere, as in "ssh board".
        timeout: The seconds after which a call to such a process counts as hung.
    """
    if max_partition_ops is not None:
        max_partition_ops = arguments.count("max_partition_ops", max_partition_ops)
    if max_partitions is not None:
        max_partitions = arguments.count("max_partitions", max_partitions)
    limits = Limits(
        arguments.count("frames_in_flight", frames_in_flight),
        arguments.count("max_plans", max_plans),
    )
    threads = None if threads is None else arguments.count("threads", threads)
    names = None if vendors is None else arguments.strings("vendors", vendors)
    by_cost = is_by_cost(placement, tune, names)
    precisions = read_precisions(precision)
    options = arguments.by_name("options", options, "{'cpu': {'isa': 'neon'}}")
    with naming(model):
        data = read_bytes(model)
        saved = image.unpack(data) if image.is_image(data) else None
    hosting = Hosting(isolate, launcher, timeout)
    environment = discover(arguments.strings("library_dirs", library_dirs), hosting)
    available = Vendors(environment, threads, with_saved_options(options, saved))
    listed = listed_devices(available, names) if saved is None and names is not None else []
    for library in environment.libraries:
        if library.error is not None:
            warnings.warn(library.error, VendorWarning, stacklevel=3)

    _register_custom_operators(
        environment,
        arguments.by_name("custom_ops", custom_ops, "{'Repeat': Repeat}"),
        arguments.strings("custom_op_libraries", custom_op_libraries),
    )

    plan_options = PlanOptions(placement, tune, pin, max_partitions, max_partition_ops, precisions)
    setup = Setup(threads, not (isolate or launcher))
    source: PlanSource
    if saved is None:
        with naming(model):
            data = bytes(data) if is_mapping(model) else data
            imported = align_constants(import_model(data, folder_of(model)), data)
        placer = Placer(available, hosting, plan_options, listed, strict, by_cost, setup)
        source = NewPlans(model, imported, placer, signature)
    else:
        source = SavedPlans(
            model, saved, available, setup, plan_options, names=names, strict=strict
        )
    size = len(data)
    del data  # Now the file stays in memory only if constants are views of it.
    shapes = arguments.input_shapes(input_shapes, source.input_indices(signature))
    loaded = Model(
        SharedModel(environment, source, limits, available.passed_over), signature, shapes
    )
    heap.trim(size)
    return loaded


def _register_custom_operators(
    environment: Environment, operators: Mapping[str, Factory], libraries: Sequence[Path]
) -> None:
    for name, factory in operators.items():
        if name in OPERATORS and name not in REPLACEABLE:
            raise InputError(f"{name} is built in, and cannot be registered as a custom operator")
        environment.add_custom_operator(name, factory)
    for path in libraries:
        environment.add_custom_operator_library(path)
