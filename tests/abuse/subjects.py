"""The small model that every kind of abuse is tried on, and each way of running it."""

import functools
import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

import splice
from tests.support.branching import PATIENCE
from tests.support.needs import ROOT

VENDORS = "reference", "cpu", "mali_opencl", "ethos_u_sim"
WAYS = {vendor: {"vendors": [vendor], "strict": True} for vendor in VENDORS} | {
    "all four": {"vendors": ["ethos_u_sim"], "pin": {1: "mali_opencl", 2: "reference", 3: "cpu"}},
    "isolated": {"vendors": ["cpu"], "strict": True, "isolate": True},
}


@dataclass(frozen=True)
class Subject:
    data: bytes
    pairs: list  # Different inputs, each with tflite-micro's answer.
    options: dict

    def load(self, **options):
        return splice.load(self.data, threads=2, **(self.options | options))

    def check(self, run, number=0):
        given, expected = self.pairs[number % len(self.pairs)]
        assert np.array_equal(run(given)[0], expected)


@functools.cache
def subject(way):
    # A child process is given its subject, and need not import the oracles.
    from tests.ethos.npu import small_network
    from tests.mali.opencl import need_opencl
    from tests.support import oracles

    if "mali_opencl" in str(WAYS[way]):
        need_opencl()
    data, (first,), _ = small_network()
    inputs, oracle = [np.roll(first, shift) for shift in range(8)], oracles.Micro(data)
    return Subject(data, [(each, oracle.run(each)[0]) for each in inputs], WAYS[way])


_CHILD = """
import pickle, sys
function, arguments = pickle.load(sys.stdin.buffer)
kept = function(*arguments)
"""


def start(function, *arguments, **options):
    """Calls a module's function in a new interpreter, which keeps the result until it exits."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", _CHILD], cwd=ROOT, **pipes, **options)
    process.stdin.write(pickle.dumps((function, arguments)))
    process.stdin.flush()
    return process


def finish(process, patience=4 * PATIENCE):
    """The exit status, the output and the errors."""
    with process:
        try:
            output, errors = process.communicate(timeout=patience)
        finally:
            process.kill()
    return process.returncode, output.decode(), errors.decode()
