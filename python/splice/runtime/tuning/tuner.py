"""Measures the times that placement needs, and caches them for this machine."""

import hashlib
import json
import os
import platform
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from splice.errors import Error, VendorWarning
from splice.ir.graph import Graph
from splice.native.environment import Environment
from splice.planning.decision import Decision
from splice.planning.encoding import encode_graph
from splice.planning.estimates import DeviceCosts
from splice.planning.hosting import Hosting
from splice.planning.vendors import Device
from splice.runtime.tuning.costs import measure
from splice.runtime.tuning.timing import bind_placement, time_interleaved
from splice.support import cache
from splice.support.forking import cached_property

_METHOD = 2  # Increment this when measurements change their form or their meaning.


class Tuner:
    """A `Timer` for one graph."""

    def __init__(self, environment: Environment, graph: Graph, hosting: Hosting) -> None:
        self._environment = environment
        self._graph = graph
        self._hosting = hosting

    def on(self, graph: Graph) -> "Tuner":
        return self if graph is self._graph else Tuner(self._environment, graph, self._hosting)

    def costs(
        self, device: Device, owners: Sequence[Device], guess: DeviceCosts
    ) -> DeviceCosts | None:
        found = self._remembered(
            [self._identify(device), [owner is device for owner in owners]],
            lambda: asdict(measure(self._environment, self._graph, device, owners, guess)),
            device.label,
        )
        return found and DeviceCosts(**found)

    def time_plans(self, decisions: Sequence[Decision]) -> Sequence[float] | None:
        def run() -> list[float]:
            with ExitStack() as stack:
                bound = (bind_placement(self._environment, self._graph, each) for each in decisions)
                return time_interleaved([stack.enter_context(each)[1] for each in bound])

        devices = dict.fromkeys(choice.device for each in decisions for choice in each.choices)
        plans = [([c.device.label for c in each.choices], each.regions) for each in decisions]
        question = [list(map(self._identify, devices)), plans]
        times: list[float] | None = self._remembered(question, run, "whole plans")
        return times

    def _remembered(self, question: object, answer: Callable[[], object], subject: str) -> Any:
        """Caches an answer on disk. A failure is not cached, because it may be temporary."""
        key = json.dumps([self._context, question]).encode()
        try:
            kept = cache.cached(
                cache.directory("tuning"), key, lambda: json.dumps(answer()).encode()
            )
        except Error as cause:
            message = f"tuning could not time {subject}, and uses estimates instead: {cause}"
            warnings.warn(message, VendorWarning, stacklevel=2)
            return None
        return json.loads(kept)

    @cached_property
    def _context(self) -> list[object]:
        digest = hashlib.sha256()
        for piece in encode_graph(self._graph).pieces():
            digest.update(piece)
        return [
            _METHOD,
            digest.hexdigest(),
            platform.machine(),
            sorted(os.sched_getaffinity(0)),
            _processors(),
        ]

    def _identify(self, device: Device) -> list[object]:
        info, build = device.library.info, None
        with suppress(OSError):  # A launcher's libraries may be on another machine.
            status = Path(info.path).stat()
            build = status.st_size, status.st_mtime_ns
        host = self._hosting.command.words if self._hosting.hosts(device.vendor) else None
        own = device.capabilities
        options = sorted(device.options.items())
        return [
            device.label,
            info.version,
            build,
            own.name,
            own.target,
            options,
            device.threads,
            host,
        ]


def _processors() -> list[str]:
    """The CPU models, for the cache key, since machines may share a home directory."""
    with suppress(OSError):
        text = Path("/proc/cpuinfo").read_text(errors="replace")
        return re.findall(r"^(?:model name|CPU implementer|CPU part)\s*:(.*)", text, re.MULTILINE)
    return []
