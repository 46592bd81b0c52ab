"""100,000 inferences and 1,000 cycles of load, run and close on each vendor: `./dev soak`.

Then a model of 2.5 GiB, which needs 8 GiB of memory and 5 GiB of disk. `./dev soak large` runs only
that.
"""

import argparse
import json
import os
import sys

from tests.abuse import gauges, large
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
    every = [*WAYS, "large"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", help=f"by default: {', '.join(every)}")
    chosen = parser.parse_args().ways or every
    for way in set(chosen) - set(every):
        parser.error(f"there is no '{way}'; choose from: {', '.join(every)}")
    print(f"| Growth | Over | {' | '.join(gauges.SLACK)} |\n{'|---' * (2 + len(gauges.SLACK))}|")
    grew = False
    for way in (each for each in chosen if each != "large"):
        for phase, grown in zip(("inferences", "cycles"), measure(way, 100_000, 1000), strict=True):
            print(
                f"| {way} | {phase} | {' | '.join(f'{n:,}' for n in grown.values())} |", flush=True
            )
            grew |= bool(gauges.excess(grown))
    if "large" in chosen:
        print(f"\nA file of {large.check():,} bytes was saved, and is right from Python and C.")
    return grew


if __name__ == "__main__":
    sys.exit(main())
