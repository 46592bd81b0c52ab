"""Runs the fuzz targets under libFuzzer, ASan and UBSan: `./dev fuzz [TARGET...] [--minutes N]`.

Each corpus grows under build/libfuzzer/campaign. What a target finds is saved in tests/fuzz/finds,
where the tests replay it.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.fuzz.seeds import TARGETS, seeds_of, written
from tests.support import native
from tests.support.needs import ROOT


def fuzz(build, target, seconds):
    corpus, log = (build.directory / "campaign" / name for name in (target, f"{target}.log"))
    flags = [
        f"-max_total_time={seconds}",
        f"-artifact_prefix={ROOT}/tests/fuzz/finds/{target}-",
        "-timeout=60",
        "-report_slow_units=60",
        "-entropic_scale_per_exec_time=1",
    ]
    with log.open("w") as output:
        status = subprocess.call(
            [build.directory / "tests/fuzz" / target, *flags, corpus],
            stderr=output,
            env={**os.environ, "TMPDIR": str(log.parent), "UBSAN_OPTIONS": "print_stacktrace=1"},
        )
    if status:
        print(f"{target}: found something; see {log}", flush=True)
    else:
        runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace"))[0]
        print(
            f"{target}: nothing in {int(runs):,} inputs, which took {int(edges):,} edges",
            flush=True,
        )
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default: {', '.join(TARGETS)}")
    parser.add_argument("--minutes", type=float, default=10, help="for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    arguments = parser.parse_args()
    targets = arguments.targets or list(TARGETS)
    for target in set(targets) - set(TARGETS):
        parser.error(f"there is no target '{target}'; they are: {', '.join(TARGETS)}")
    build, seconds = native.build("libfuzzer"), max(round(arguments.minutes * 60), 1)
    (ROOT / "tests/fuzz/finds").mkdir(exist_ok=True)
    for target in targets:
        written(build.directory / "campaign" / target, seeds_of(target))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return any(list(pool.map(lambda target: fuzz(build, target, seconds), targets)))


if __name__ == "__main__":
    sys.exit(main())
