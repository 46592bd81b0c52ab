"""The suite passes correct vendors, and blames each faulty one for the rule that it breaks."""

import re
from collections import Counter

import pytest

from splice.conformance.areas import AREAS
from splice.conformance.rules import RULES
from splice.conformance.session import Session
from splice.conformance.target import Target
from tests.conformance.faults import FAULTS, HANGING, VARIATIONS
from tests.support.needs import ROOT
from tests.support.timeouts import with_short_timeout

EVERY_FAULT = FAULTS | VARIATIONS


def findings(session, where):
    """What an area or a check finds, with what had to be run before it."""
    for name in session.checks:
        if where in (name, name.partition(".")[0]):
            session.run(name)
    basic = [result for result in session.results.values() if not result.follows_from]
    return [finding for result in basic for finding in result.findings]


def assert_breaks_only_its_rule(fault, library, **settings):
    rule, where = EVERY_FAULT[fault]
    thorough = rule == "9.4"  # It takes few of these layers.
    found = findings(Session(Target.of(library, thorough=thorough, **settings)), where)
    assert {finding.rule for finding in found} == {rule}, found


@pytest.mark.slow
@pytest.mark.parametrize("fault", [fault for fault in EVERY_FAULT if fault not in HANGING])
def test_a_fault_breaks_its_rule_and_no_other(fault, faulty, tmp_path):
    assert_breaks_only_its_rule(fault, faulty(fault), failures=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("fault", sorted(HANGING))
@with_short_timeout
def test_a_hang_breaks_its_rule_and_no_other(fault, faulty, tmp_path, timeout):
    assert_breaks_only_its_rule(fault, faulty(fault), failures=tmp_path, timeout=timeout)


def test_every_vendor_rule_has_a_check_that_can_fail():
    specification = (ROOT / "docs" / "specification.md").read_text()
    rules = re.findall(r"^\| (\d+\.\d+) \| (?:Vendor|Both) \|", specification, re.MULTILINE)
    broken = Counter(rule for rule, _ in FAULTS.values())
    assert set(broken) == set(rules) == set(RULES)
    assert len(FAULTS) >= 50
    assert max(broken.values()) <= 2
    assert {where.partition(".")[0] for _, where in EVERY_FAULT.values()} == {*AREAS, "numbers"}


def test_the_list_has_every_fault_in_the_source():
    sources = (ROOT / "tests" / "vendors" / "plain").glob("*.c")
    marked = {name for path in sources for name in re.findall(r"FAULT\((\w+)\)", path.read_text())}
    assert marked == EVERY_FAULT.keys() - {"exports_everything"}
