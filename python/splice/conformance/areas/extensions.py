"""The profile and metrics extensions."""

from splice.conformance.host.context import Context
from splice.conformance.host.fixture import Fixture
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native import callbacks
from splice.native._ffi import ffi
from splice.native.callbacks import Metric, Span

_CLOCK_START = 1 << 60  # Far from any system clock.


def _run_both_ways(fixture: Fixture, context: Context) -> None:
    require(context.run() == fixture.expected(), "profiling changed its results", "6.4")
    if fixture.capabilities.runs_async:
        fixture.succeeds(context.submit())


@check("3.5", local=True)
def profiles_only_while_asked(fixture: Fixture) -> None:
    """Reports valid spans on the host's clock, for one context, until profiling is turned off."""
    need(
        fixture.driver.load_extension("splice.profile/1", "SpliceProfileExtension"),
        "it has no profiler",
    )
    host, ticks = fixture.host(), iter(range(_CLOCK_START, 2 * _CLOCK_START))
    host.replace(host.table, "Now", lambda _context: next(ticks))
    context = fixture.ready(device=fixture.open(fixture.instance(host)))
    other, spans = context.executable.context().ready(), list[Span]()
    receiver = ffi.new_handle(spans.append)
    fixture.driver.ask("SetProfiler", context.pointer, callbacks.span, receiver)
    _run_both_ways(fixture, context)
    count, operators = len(spans), range(len(fixture.workload.graph.operators))
    require(spans, "it reported no span")
    for span in spans:
        message = f"the span of {span.kernel} is not on the host's clock"
        require(_CLOCK_START <= span.begin_ns <= span.end_ns <= next(ticks), message)
        message = f"the span of {span.kernel} names the operators {span.operators}"
        require(all(index in operators for index in span.operators), message)
    _run_both_ways(fixture, other)
    require(len(spans) == count, "it reported spans late, or for another context", "6.4")
    fixture.driver.ask("SetProfiler", context.pointer, ffi.NULL, ffi.NULL)
    _run_both_ways(fixture, context)
    require(len(spans) == count, "it reported spans after profiling was turned off")


@check("6.4")
def metrics_change_nothing(fixture: Fixture) -> None:
    """Gives named metrics before and after a run, and the same results afterwards."""
    need(
        fixture.driver.load_extension("splice.metrics/1", "SpliceMetricsExtension"),
        "it has no metrics",
    )
    context = fixture.ready()
    for _ in range(2):
        metrics: list[Metric] = []
        fixture.driver.ask("GetMetrics", context.pointer, callbacks.metric, ffi.new_handle(metrics))
        require(all(metric.name for metric in metrics), "a metric has no name")
        require(context.run() == fixture.expected(), "asking for metrics changed its results")
