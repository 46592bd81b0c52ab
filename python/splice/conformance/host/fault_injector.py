"""Fails a vendor's allocations, one at a time."""

import threading
from collections.abc import Callable
from typing import Any

from splice.conformance.host.services import Host
from splice.conformance.results import require
from splice.errors import VendorError


class FaultInjector:
    """Repeats each call, failing a later allocation each time, until the call succeeds."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._is_inside = False
        self.failures = 0
        host.fail_on = threading.get_ident()  # A failure in the background belongs to no call.

    def __call__(self, slot: str, attempt: Callable[[], Any]) -> Any:
        # A nested call, which happens when the vendor locks a buffer, counts as part of the outer
        # one.
        if self._is_inside or slot == "Unlock":
            return attempt()
        host, spared = self._host, 0
        self._is_inside = True
        try:
            while True:
                live, host.fail_at = set(host.live), host.allocations + spared
                try:
                    return attempt()
                except VendorError as cause:
                    if host.allocations <= host.fail_at:
                        raise
                    when = f"when allocation {spared + 1} of {slot} failed"
                    require(cause.status == "out of memory", f"{when}, {cause}")
                    leaked = sum(host.live[a].bytes.size for a in host.live.keys() - live)
                    require(not leaked, f"{when}, it leaked {leaked} bytes", "4.3")
                self.failures += 1
                spared += 1
        finally:
            self._is_inside, host.fail_at = False, None
