"""Turns an imported model into one flat graph that is ready to place. The passes are, in order:

1. `custom_operators` finds the built-in custom operators that the application replaces, and
   `ir.check` checks that the model is consistent. `hidden_state` and `regions` then add what a file
   leaves implicit, and `weight_only` keeps packed weights from folding.
2. `tracing` walks the model once. For each operator it calls `shape_inference`, applies any of the
   `corrections`, replaces `stablehlo` operators, and folds constants. These share a walk because
   each needs the others' results: a shape may depend on a folded value, and folding needs shapes.
   An ONNX node is first replaced by its expansion.
3. `pipeline` runs the graph passes, which are plain functions from a graph to a graph. The rewrite
   of a pattern of operators belongs there. A graph that expansions made also gets those of
   `converter`.

`lowering` runs later, during planning, on the operators that a vendor declines whole.
"""

from collections.abc import Mapping
from dataclasses import replace

from splice.ir.check import check_model
from splice.ir.graph import Graph, ModelFile, Shape
from splice.passes.custom_operators import resolve_custom_operators
from splice.passes.hidden_state import add_hidden_state
from splice.passes.hooks import Hooks
from splice.passes.pipeline import passes_for, run_graph_passes
from splice.passes.regions import resolve_regions
from splice.passes.tracing import trace_in_stages, trace_model
from splice.passes.tracing.stages import RunStage, Stage
from splice.passes.weight_only import fuse_weight_only

__all__ = ["Hooks", "Stage", "simplify", "simplify_in_stages"]


def simplify(
    model: ModelFile, entry: int, input_shapes: Mapping[int, Shape], hooks: Hooks
) -> Graph:
    """`input_shapes` replaces the stored shapes of some inputs, by their tensor index. It raises
    `DataDependenceError` for a model that needs `simplify_in_stages`.
    """
    traced = trace_model(_prepared(model, entry, hooks), entry, input_shapes, hooks)
    return run_graph_passes(traced, passes_for(model.graphs[entry]))


def simplify_in_stages(
    model: ModelFile,
    entry: int,
    input_shapes: Mapping[int, Shape],
    hooks: Hooks,
    run_stage: RunStage,
) -> Stage:
    """For a model whose shapes depend on data. It hands each stage but the last to `run_stage`, and
    returns the last.
    """

    def simplified(stage: Stage) -> Stage:
        return replace(stage, graph=run_graph_passes(stage.graph, passes_for(model.graphs[entry])))

    model = _prepared(model, entry, hooks)
    return simplified(
        trace_in_stages(model, entry, input_shapes, hooks, lambda s: run_stage(simplified(s)))
    )


def _prepared(model: ModelFile, entry: int, hooks: Hooks) -> ModelFile:
    model = resolve_custom_operators(hooks.adopt(model), hooks)
    reachable = check_model(model, entry, hooks)
    return fuse_weight_only(resolve_regions(add_hidden_state(model, reachable), reachable))
