"""`splice conformance`."""

import importlib.util
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import splice
from splice.cli import options, outputs
from splice.cli.progress import console
from splice.cli.report import counted, one_line, print_json, say, say_lines, table
from splice.support.files import write_atomically

if TYPE_CHECKING:
    from splice.conformance.numbers import Cell
    from splice.conformance.results import Result
    from splice.conformance.session import Session

_MAX_NAMED = 4


def conformance(
    vendor: Annotated[
        str,
        typer.Argument(
            help="An id, a library, or a directory that holds one. Add :N for device N."
        ),
    ],
    models: Annotated[
        list[Path] | None, typer.Option("--model", metavar="FILE", help="Also check this model.")
    ] = None,
    keywords: Annotated[
        str, typer.Option("-k", metavar="EXPRESSION", help="Run only these checks, as in pytest.")
    ] = "",
    thorough: Annotated[bool, typer.Option("--thorough", help="Try many more cases.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Draw other cases.")] = 0,
    library_dirs: options.LibraryDirs = None,
    settings: options.Options = None,
    threads: options.Threads = None,
    custom_ops: options.CustomOps = None,
    launcher: options.Launcher = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long one call may take.")
    ] = 60,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Use no child process, for a debugger.")
    ] = False,
    failures: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to save models that fail.")
    ] = Path("conformance-failures"),
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a JUnit report.", dir_okay=False)
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report as a page.", dir_okay=False)
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the checks.")] = False,
    as_json: options.Json = False,
) -> None:
    """Test a vendor against the specification."""
    if importlib.util.find_spec("pytest") is None:
        raise splice.InputError("this needs pytest: pip install 'splice-dispatch[conformance]'")
    # These are slow to import, and every other command would pay for it.
    from splice.conformance.page import page_of
    from splice.conformance.report import describe_library, make_report
    from splice.conformance.session import Session
    from splice.conformance.target import Target

    by_vendor = options.Loading(settings=settings).vendor_options
    target = Target.of(
        vendor,
        library_dirs=library_dirs or (),
        options={key: value for own in by_vendor.values() for key, value in own.items()},
        threads=threads,
        launcher=launcher,
        models=models or (),
        custom_op_libraries=custom_ops or (),
        thorough=thorough,
        seed=seed,
        failures=failures,
        timeout=timeout,
        in_process=in_process,
    )
    if others := by_vendor.keys() - {target.id}:
        raise splice.InputError(f"--option is for {min(others)}, and the vendor is {target.id}")
    session = Session(target)
    if listing:
        _list(session, as_json)
        return
    if junit and html and junit.resolve() == html.resolve():
        raise splice.InputError(f"--junit and --html would both write {html}")
    for path in filter(None, (junit, html)):
        folders = [Path(folder) for folder in target.subject.library_dirs]
        loading = options.Loading(
            library_dirs=folders, settings=settings, custom_ops=custom_ops, launcher=launcher
        )
        _claim(path, loading, target.models)
    began = time.monotonic()
    try:
        library = describe_library(target)
        with tempfile.TemporaryDirectory() as folder:
            # Pytest does not write atomically, so it gets a temporary file.
            draft = Path(folder, "junit.xml")
            _run(session, keywords, junit and draft)
            xml = draft.read_bytes() if junit else b""
    except OSError as cause:
        raise splice.Error(f"cannot run the checks: {cause}") from None
    report = make_report(session, library, time.monotonic() - began, keywords)
    if as_json:
        print_json(report)
    else:
        _show(session, report)
    if junit:
        write_atomically(junit, xml)
    if html:
        write_atomically(html, page_of(report).encode(errors="replace"))
    raise typer.Exit(0 if report["passed"] else 1)


def _claim(path: Path, loading: options.Loading, models: Sequence[Path]) -> None:
    """Creates a report's folder, and checks that the report would not overwrite a model or the
    `.npz` file of its inputs.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise splice.InputError(f"cannot write {path}: {cause.strerror}") from None
    outputs.claim(path, loading, models, [model.with_suffix(".npz") for model in models])


def _list(session: "Session", as_json: bool) -> None:
    rows = [(check.name, check.rule, check.summary) for check in session.checks.values()]
    if as_json:
        keys = "name", "rule", "summary"
        print_json({"checks": [dict(zip(keys, row, strict=True)) for row in rows]})
    else:
        table("Checks", ["Name", "Rule", "Holds if the vendor"], rows)


def _run(session: "Session", keywords: str, junit: Path | None) -> None:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    from splice.conformance.command import run_tests

    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    # No refresh thread, because it would disturb checks that run in this process.
    with Progress(
        *columns,
        console=console(),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task("", total=None)

        def progress(name: str, done: int, total: int) -> None:
            failed = sum(result.is_failure for result in session.results.values())
            words = f"{name} ({failed} failed)" if failed else name
            bar.update(task, description=words, completed=done, total=total, refresh=True)

        run_tests(session, keywords, junit, progress)


def _show(session: "Session", report: dict[str, Any]) -> None:
    from splice.conformance.report import matrix_of, results_of, verdict_of

    results = results_of(session)
    say(": ".join(filter(None, (report["vendor"], report["device"]))), "bold")
    _show_support(matrix_of(session))
    _show_areas(results, list(report["counts"]))
    for advice in dict.fromkeys(each for result in results for each in result.advice):
        say(f"\nAdvice of rule {advice.rule}: {advice.message}.", "yellow")
    _show_failures(results)
    counts = ", ".join(f"{count} {status}" for status, count in report["counts"].items() if count)
    say(f"\n{counts} in {report['seconds']:.1f} s.")
    say(verdict_of(report), "bold green" if report["passed"] else "bold red")


def _cell_text(cell: "Cell") -> str:
    share = "" if cell.claimed == cell.offered else f" {cell.claimed}/{cell.offered}"
    mark = " FAILED" if cell.failed else "" if cell.exact == cell.claimed else "~"
    precision = f" in {cell.precision}" if cell.precision else ""
    return f"{cell.type}{mark}{precision}{share}"


def _show_support(matrix: Sequence["Cell"]) -> None:
    claimed = defaultdict(list)
    for cell in matrix:
        if cell.claimed:
            claimed[cell.operator].append(cell)
    if claimed:
        rows = [
            (name, sum(cell.ran for cell in cells), ", ".join(map(_cell_text, cells)))
            for name, cells in claimed.items()
        ]
        table("Operator support", ["Operator", ">Ran", "Types"], rows)
        declined = len({cell.operator for cell in matrix}) - len(claimed)
        say("~ is not exact, and 3/4 is the share of cases that it claims.", "dim")
        if declined:
            say(f"It declines {counted(declined, 'other operator')}; --json says why.", "dim")


def _show_areas(results: Sequence["Result"], statuses: Sequence[str]) -> None:
    areas = defaultdict(list)
    for result in results:
        areas[result.check.partition(".")[0]].append(result)
    rows = []
    for area, own in areas.items():
        counts: Counter[str] = Counter(result.status for result in own)
        reasons = dict.fromkeys(
            one_line(result.note) for result in own if result.status == "skipped"
        )
        rows.append([area, *(counts[status] or "" for status in statuses), "; ".join(reasons)])
    headings = ["Area", *(f">{status.title()}" for status in statuses), "Skipped because"]
    table("Checks", headings, rows)


def _show_failures(results: Sequence["Result"]) -> None:
    """Prints each basic failure, and only names those that may follow from it."""
    for result in (each for each in results if each.is_failure and not each.follows_from):
        for finding in result.findings:
            say(f"\nRule {finding.rule} in {result.check}", "bold red")
            say_lines(f"  {line}" for line in finding.message.splitlines())
        say_lines((f"  | {line}" for line in result.output.splitlines()), "dim")
        if names := [each.check for each in results if each.follows_from == result.check]:
            shown = ", ".join(names[:_MAX_NAMED]) + (", ..." if len(names) > _MAX_NAMED else "")
            say(f"  {counted(len(names), 'other failure')} may follow from this: {shown}", "dim")
