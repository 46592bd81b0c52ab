"""100,000 inferences and 1,000 cycles of load, run and close on each vendor: `./dev soak`."""

import json
import os
import sys

from tests.abuse import gauges
from tests.abuse.subjects import WAYS, finish, start, subject


def measure(way, inferences, cycles):
    """In a process of its own, where Python's objects are on the heap that is measured."""
    # glibc counts the blocks in its per-thread caches as being in use.
    variables = {
        **os.environ,
        "PYTHONMALLOC": "malloc",
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
    }
    status, output, errors = finish(
        start(gauges.soak, subject(way), inferences, cycles, env=variables), None
    )
    assert (status, errors) == (0, ""), errors
    return json.loads(output)


def main():
    print(f"| Growth | Over | {' | '.join(gauges.SLACK)} |\n{'|---' * (2 + len(gauges.SLACK))}|")
    grew = False
    for way in sys.argv[1:] or WAYS:
        for phase, grown in zip(("inferences", "cycles"), measure(way, 100_000, 1000), strict=True):
            print(
                f"| {way} | {phase} | {' | '.join(f'{n:,}' for n in grown.values())} |", flush=True
            )
            grew |= bool(gauges.excess(grown))
    return grew


if __name__ == "__main__":
    sys.exit(main())
