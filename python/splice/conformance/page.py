"""A report as one HTML file, with no scripts and nothing to fetch."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from splice.conformance.report import verdict_of

_STYLE = """
:root { color-scheme: light dark; --good: #1a7f37; --bad: #cf222e; --dim: #6e7781; }
@media (prefers-color-scheme: dark) { :root { --good: #3fb950; --bad: #ff7b72; --dim: #8b949e; } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .2em 1em .2em 0; overflow-wrap: break-word;
         border-bottom: 1px solid #8884; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .3em 0 1em; }
summary { cursor: pointer; margin-top: 1em; }
h3 { font-size: 1em; margin-bottom: 0; }
.passed { color: var(--good); }
.failed, .crashed { color: var(--bad); font-weight: 600; }
.skipped, .not, .undecided { color: var(--dim); }
"""
_MAX_NAMES = 3


class _Status(str):
    """A cell that is coloured by its first word."""


def _cell(value: object) -> str:
    style = f' class="{escape(value.split()[0])}"' if isinstance(value, _Status) else ""
    return f"<td{style}>{escape(str(value))}</td>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th>{escape(each)}</th>" for each in headings)
    body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return f"<table>{head and f'<thead><tr>{head}</tr></thead>'}<tbody>\n{body}</tbody></table>"


def _facts(report: dict[str, Any]) -> Iterator[tuple[str, object]]:
    library, versions, host = report["library"], report["versions"], report["host"]
    yield "Device", report["device"] or "It did not start"
    if library:
        yield "Library", f"{library['file']}, {library['bytes']:,} bytes"
    yield "SHA-256", library["sha256"] if library else "Unknown: the library is on another machine"
    if "vendor" in versions:
        yield "Vendor's version", f"{versions['vendor']}, built for ABI {versions['vendor_abi']}"
    yield (
        "Suite",
        f"Splice {versions['splice']}, ABI {versions['abi']}, Python {versions['python']}",
    )
    launched = ". The vendor ran through a launcher" if host["through_launcher"] else ""
    yield "Host", f"{host['system']}, {host['machine']}, {host['libc']}{launched}"
    yield "Date", report["date"]
    options = [f"{key}={value}" for key, value in report["options"].items()]
    options += [f"threads={report['threads']}"] if report["threads"] else []
    yield "Options", ", ".join(options) or "None"
    selection = f"Only -k '{report['selection']}'" if report["partial"] else "All"
    yield "Checks", f"{selection}, with seed {report['seed']}{', thorough' * report['thorough']}"
    counts = ", ".join(f"{count} {status}" for status, count in report["counts"].items() if count)
    yield "Results", f"{counts}, in {report['seconds']:.0f} s"


def _findings(title: str, checks: Iterable[dict[str, Any]], key: str) -> str:
    items = [
        f"<h3>Rule {escape(each['rule'])} in {escape(check['name'])}</h3>"
        f"<pre>{escape(each['message'])}</pre>"
        for check in checks
        for each in check[key]
    ]
    return f"<h2>{title}</h2>{''.join(items)}" if items else ""


def _rule_row(rule: dict[str, Any]) -> Sequence[object]:
    names = rule["checks"]
    shown = ", ".join(names) if len(names) <= _MAX_NAMES else f"{len(names)} checks"
    return rule["rule"], rule["title"], _Status(rule["status"]), shown


def _support_row(cell: dict[str, Any]) -> Sequence[object]:
    is_exact = cell["exact"] == cell["claimed"]
    precision = cell["precision"] or ("exact" if is_exact else "full, within tolerance")
    status = "failed" if cell["failed"] else "passed" if cell["ran"] else "not run"
    claimed = f"{cell['claimed']} of {cell['offered']}"
    return cell["operator"], cell["type"], precision, claimed, cell["ran"], _Status(status)


def _folded(title: str, table: str) -> str:
    return f"<details><summary>{title}</summary>{table}</details>"


def page_of(report: dict[str, Any]) -> str:
    checks, support = report["checks"], report["support"]
    title = escape(f"Splice conformance: {report['vendor']}")
    declined = [(c["operator"], c["type"], c["reason"]) for c in support if not c["claimed"]]
    every_check = [
        (
            c["name"],
            _Status(c["status"]),
            f"May follow from {c['follows_from']}" if c["follows_from"] else c["note"],
        )
        for c in checks
    ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
            f'<h2 class="{"passed" if report["passed"] else "failed"}">',
            f"{escape(verdict_of(report))}</h2>",
            _table((), _facts(report)),
            _findings("Failures", (c for c in checks if not c["follows_from"]), "findings"),
            _findings("Advice", checks, "advice"),
            "<h2>Results by rule</h2>",
            _table(("Rule", "Subject", "Result", "Checks"), map(_rule_row, report["rules"])),
            "<h2>Operator support</h2>",
            _table(
                ("Operator", "Type", "Precision", "Cases claimed", "Ran", "Result"),
                (_support_row(cell) for cell in support if cell["claimed"]),
            ),
            _folded("What it declines", _table(("Operator", "Type", "Reason"), declined)),
            _folded("Every check", _table(("Check", "Result", "Note"), every_check)),
            "</body></html>\n",
        ]
    )
