"""Runs the conformance suite on a vendor."""

from splice.conformance.session import Session
from splice.conformance.target import Target


def run_suite(vendor, folder, chosen=lambda _name: True, **settings):
    session = Session(Target.of(vendor, failures=folder, **settings))
    return [session.run(name) for name in session.checks if chosen(name)]


def assert_conforms(vendor, folder, chosen=lambda _name: True, **settings):
    """Gives the names of the checks that passed."""
    results = run_suite(vendor, folder, chosen, **settings)
    print(
        *(f"{each.seconds:.0f} s: {each.check}" for each in results if each.seconds > 3), sep="\n"
    )
    failures = [f"{each.check}: {each.findings[0]}" for each in results if each.is_failure]
    assert not failures, "\n".join(failures)
    passed = {each.check for each in results if each.status == "passed"}
    assert any(name.startswith("numbers.") for name in passed)
    return passed
