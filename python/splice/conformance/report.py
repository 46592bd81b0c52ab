"""The report of a run, as plain data. `--json` prints it, and `page.py` draws it."""

import hashlib
import platform
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from importlib import metadata
from typing import Any

from splice.conformance.numbers import Cell, support_matrix
from splice.conformance.results import Result, abi_text
from splice.conformance.rules import RULES, in_order, rules_tested
from splice.conformance.session import STARTS, Session
from splice.conformance.target import Target
from splice.native._ffi import lib

STATUSES = "passed", "failed", "crashed", "skipped"


def results_of(session: Session) -> list[Result]:
    return [session.results[name] for name in session.checks if name in session.results]


def matrix_of(session: Session) -> Sequence[Cell]:
    return support_matrix(each.numbers for each in session.results.values() if each.numbers)


def describe_library(target: Target) -> dict[str, Any] | None:
    """Call it before the run. It is None for a library on another machine."""
    path = None if target.is_remote else target.find_library()
    if path is None:
        return None
    data = path.read_bytes()
    return {"file": path.name, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def make_report(
    session: Session, library: dict[str, Any] | None, seconds: float, keywords: str
) -> dict[str, Any]:
    """`keywords` is the expression that selected the checks, or empty for them all."""
    target, results, matrix = session.target, results_of(session), matrix_of(session)
    counts: Counter[str] = Counter(result.status for result in results)
    ran, starts = sum(cell.ran for cell in matrix), session.results.get(STARTS)
    basic = [result for result in results if not result.follows_from]
    return {
        "vendor": target.subject.vendor,
        "device": starts.note if starts else "",
        "passed": not any(result.is_failure for result in results) and bool(keywords or ran),
        "partial": bool(keywords),
        "library": library,
        "versions": {
            "splice": metadata.version("splice-dispatch"),
            "abi": abi_text(lib.SPLICE_ABI_VERSION),
            "python": platform.python_version(),
            **(starts.facts if starts else {}),
        },
        "host": {
            "system": f"{platform.system()} {platform.release()}",
            "machine": platform.machine(),
            "libc": " ".join(platform.libc_ver()).strip(),
            "through_launcher": target.is_remote,
        },
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "options": dict(target.subject.options),
        "threads": target.subject.threads,
        "selection": keywords,
        "seed": target.settings.seed,
        "thorough": target.settings.thorough,
        "seconds": round(seconds, 3),
        "counts": {status: counts[status] for status in STATUSES},
        "operators_ran": ran,
        "rules_broken": in_order({each.rule for result in basic for each in result.findings}),
        "rules": _by_rule(session, results),
        "checks": [_check_json(result) for result in results],
        "support": [asdict(cell) for cell in matrix],
    }


def _by_rule(session: Session, results: Sequence[Result]) -> list[dict[str, Any]]:
    """A rule is "undecided" if its only failures may follow from a more basic one."""
    checks: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        if result.is_failure:
            status = "undecided" if result.follows_from else "failed"
            rules = {finding.rule for finding in result.findings}
        else:
            status, rules = result.status, rules_tested(result, session.checks[result.check].rule)
        for rule in rules:
            checks[rule, status].append(result.check)
    rows = []
    for rule in in_order({*RULES, *(rule for rule, _ in checks)}):
        found = [status for status in ("failed", "undecided", "passed") if checks[rule, status]]
        status = found[0] if found else "not tested"
        title, names = RULES.get(rule, "A rule for the host"), checks[rule, status]
        rows.append({"rule": rule, "title": title, "status": status, "checks": names})
    return rows


def _check_json(result: Result) -> dict[str, Any]:
    return {
        "name": result.check,
        "status": result.status,
        "seconds": round(result.seconds, 3),
        "findings": [asdict(finding) for finding in result.findings],
        "follows_from": result.follows_from,
        "advice": [asdict(each) for each in result.advice],
        "saved": [asdict(each) for each in result.numbers.failures] if result.numbers else [],
        "note": result.note,
        "output": result.output,
    }


def verdict_of(report: dict[str, Any]) -> str:
    vendor = report["vendor"]
    if rules := report["rules_broken"]:
        noun = "rule" if len(rules) == 1 else "rules"
        return f"{vendor} does not conform: see {noun} {', '.join(rules)}."
    if not report["passed"]:
        return f"{vendor} does not conform: no operator ran on it."
    if report["partial"]:
        return "None of the selected checks failed."
    where = ", as far as a launcher can show" if report["host"]["through_launcher"] else ""
    return f"{vendor} conforms{where}."
