"""One run of the suite on one vendor."""

import shutil
import tempfile
import time
import weakref
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from splice.conformance.diagnosis import basics_of, find_cause
from splice.conformance.execution import Job, checks, run_check
from splice.conformance.isolation import run_isolated
from splice.conformance.registry import Check
from splice.conformance.results import Result
from splice.conformance.target import Target

LOADS = "loading.loads"
STARTS = "loading.starts"
RUNS = "life_cycle.runs_something"
_EXPORTS = "loading.exports_one_symbol"


class Session:
    """Runs each check once, when it is asked for, and keeps its result."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.checks = {check.name: check for check in checks(target)}
        self.results: dict[str, Result] = {}

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="splice-conformance-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def run(self, name: str) -> Result:
        if name not in self.results:
            if blocker := self.blocker(name):
                result = Result(name, "skipped", note=f"{blocker.check} did not pass")
            elif (result := self._run(self.checks[name])).is_failure:
                result = replace(result, follows_from=find_cause(result, self.run, self.results))
            self.results[name] = result
        return self.results[name]

    def blocker(self, name: str) -> Result | None:
        """Returns the failure of a prerequisite check, which this one would only repeat."""
        if name in (LOADS, _EXPORTS):
            return None
        if (loads := self.run(LOADS)).is_failure:
            return loads
        if name == STARTS:
            return None
        # The `starts` check leaves a note if it opened the device, even if it failed afterwards.
        if not (starts := self.run(STARTS)).note:
            return starts
        if name != RUNS and (runs := self.run(RUNS)).status == "crashed":
            return runs
        # Each would wait for the whole timeout again.
        basics = filter(None, map(self.results.get, basics_of(name)))
        return next((each for each in basics if self._has_hung(each)), None)

    def _has_hung(self, result: Result) -> bool:
        return result.is_failure and result.seconds > self.target.timeout

    def _run(self, check: Check) -> Result:
        job, began = Job(check, self.target, self._folder), time.monotonic()
        job.trace.path.write_bytes(b"")
        result = run_check(job) if self.target.in_process else run_isolated(job)
        return replace(result, seconds=time.monotonic() - began)
