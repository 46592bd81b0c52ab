"""Seeded cases for every operator that `mali_opencl` runs, and their comparison with `reference`.

As a program, it runs a few of each on the first device, and prints that device's name. That is how
the drivers that need a process of their own are tested.
"""

import argparse

from splice.conformance.numbers.cases import composites, kernels, weights
from splice.conformance.numbers.cases.families import FAMILIES
from splice.errors import Error
from tests.mali import sizes
from tests.mali.opencl import Device
from tests.support.cases import Case, run_on

# The conformance suite's forms. The vendor declines many, and the suite itself runs them on PoCL.
FORMS = [
    (form.make, form.dtype)
    for forms in (*FAMILIES.values(), composites.FORMS, weights.PACKED_FORMS)
    for form in forms
    if form.make is not kernels.large
]


def draw(device, make, dtype, seeds):
    """The seed, case and model of each draw that the vendor takes whole."""
    for seed in seeds:
        case = Case(seed)
        data = case.model(make(case, dtype))
        try:
            verdicts = device.verdicts(data)
        except Error:  # Its shapes depend on data.
            continue
        if verdicts and all(verdict.supported for verdict in verdicts):
            yield seed, case, data


def compare(device, make, dtype, seeds):
    """Returns the number of draws that the vendor took."""
    count = 0
    for seed, case, data in draw(device, make, dtype, seeds):
        expected = run_on("reference", data, case.values)
        what = f"{make.__name__} in {dtype}, seed {seed}"
        case.assert_matches(device.run(data, case.values, expected), expected, what)
        count += 1
    return count


def check(device, make, dtype, count):
    """For a form that the vendor takes, but for some odd draws."""
    assert compare(device, make, dtype, range(count)) >= count / 2, make.__name__


def run_in_float16(seeds):
    """Their results are checked in test_float16.py."""
    device = Device(cache="", fp16_activations="true")
    for make, dtype in (*sizes.LAYERS, *sizes.OTHERS):
        for _, case, data in draw(device, make, dtype, seeds if dtype == "float32" else ()):
            device.run(data, case.values, run_on("reference", data, case.values))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("sizes", "forms"))
    parser.add_argument("seeds", type=int)
    arguments = parser.parse_args()
    device = Device(cache="")
    if arguments.part == "sizes":
        for each in (*sizes.LAYERS, *sizes.OTHERS):
            check(device, *each, arguments.seeds)
        run_in_float16(range(1))
    else:
        count = sum(compare(device, *each, range(arguments.seeds)) for each in FORMS)
        assert count > len(FORMS) * arguments.seeds // 3, count
    print(f"passed on {device.capabilities.name}")


if __name__ == "__main__":
    main()
