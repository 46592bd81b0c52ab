"""`splice conformance` and `splice.conformance.suite`, as an author uses them."""

import hashlib
import json
import os
import platform
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from splice.conformance.session import Session
from splice.conformance.target import Target
from splice.errors import InputError
from tests.support.models import add_softmax_add
from tests.support.timeouts import with_short_timeout


def python(*arguments, cwd):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def conformance(*arguments, cwd):
    return python("splice", "conformance", *arguments, cwd=cwd)


def test_reports(plain, tmp_path):
    (tmp_path / "mine.tflite").write_bytes(add_softmax_add())
    (tmp_path / "conftest.py").write_text("raise SystemExit('a project does not reach the suite')")
    selected = "binding or models or loads_from_a_file or numbers.SOFTMAX"
    arguments = "--model", "mine.tflite", "--junit", "out/junit.xml", "--json", "-k", selected
    done = conformance(plain, *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert (statuses["models.mine"], statuses["numbers.SOFTMAX"]) == ("passed", "skipped")
    assert report["passed"]
    assert report["device"] == "Plain test vendor 1, on plain C (cpu)"
    ran = {(cell["operator"], cell["type"]) for cell in report["support"] if cell["ran"]}
    assert ran == {("ADD", "float32")}
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite").attrib
    assert (suite["name"], suite["tests"], suite["skipped"]) == ("plain", "10", "1")


def test_the_page_and_the_json_say_what_was_tested(plain, tmp_path):
    arguments = "--html", "report.html", "--json", "-k", "binding or numbers.ADD", "--threads", 2
    report = json.loads(conformance(plain, *arguments, cwd=tmp_path).stdout)
    digest = hashlib.sha256(plain.read_bytes()).hexdigest()
    assert (report["library"]["sha256"], report["threads"]) == (digest, 2)
    statuses = {each["rule"]: each["status"] for each in report["rules"]}
    assert (statuses["7.4"], statuses["8.10"]) == ("passed", "not tested")
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    rows = [[cell.text for cell in row("td")] for row in page("tr")]
    for fact in (digest, report["date"], report["versions"]["splice"], report["host"]["machine"]):
        assert fact in page.text
    assert {row[0]: row[2] for row in rows if row and row[0] in statuses} == statuses
    assert any(row[:2] == ["ADD", "float32"] for row in rows)
    assert not page.select("script, link, img")


@pytest.mark.slow
def test_one_fault_gets_one_diagnosis(faulty, tmp_path):
    selected = "not (numbers or scale or leaks or process or views or queues)"
    done = conformance(faulty("ignores_offsets"), "--json", "-k", selected, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert report["rules_broken"] == ["7.4"]
    failed = [each for each in report["checks"] if each["findings"]]
    assert [each["name"] for each in failed if not each["follows_from"]] == [
        "binding.honours_offsets"
    ]


def test_an_option_that_this_machine_cannot_serve_is_a_usage_error(tmp_path):
    foreign = "neon" if platform.machine() == "x86_64" else "avx2"
    done = conformance("cpu", "--option", f"cpu.isa={foreign}", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert foreign in done.stderr


@pytest.mark.slow
def test_a_wrong_number_is_saved_with_a_command_that_repeats_it(faulty, tmp_path):
    done = conformance(faulty("truncates"), "-k", "numbers.ADD and not ADD_N", cwd=tmp_path)
    assert done.returncode == 1
    assert "truncates does not conform: see rule 5.6." in done.stdout
    assert "int8 FAILED" in done.stdout
    command = shlex.split(done.stdout.partition("repeat with: ")[2].splitlines()[0])
    again = python(*command, "-k", "models", "--in-process", cwd=tmp_path)
    assert again.returncode == 1
    assert "Rule 5.6 in models." in again.stdout


@pytest.mark.parametrize(
    ("fault", "check", "message"),
    [
        (
            "unchecked_allocation",
            "allocation.survives_each_failure",
            "SIGSEGV in RegisterTensorBuffer",
        ),
        ("exits", "arguments.refuses_unknown_options", "exited with status 3 in Initialize"),
        ("cancel_waits", "events.cancels_without_waiting", "hung for {} s in Cancel"),
        (
            "reads_whole_header",
            "bytecode.refuses_damage",
            "in ExecutableLoad, given bytecode cut to",
        ),
    ],
)
@with_short_timeout
def test_a_crash_or_hang_fails_one_check(fault, check, message, faulty, timeout):
    session = Session(Target.of(faulty(fault), timeout=timeout if "hung" in message else 60))
    result = session.run(check)
    assert result.status == "crashed"
    assert message.format(timeout) in result.findings[-1].message
    assert session.run("binding.reads_what_is_there_now").status == "passed"


def test_a_crash_behind_a_launcher(faulty):
    session = Session(Target.of(faulty("aborts"), launcher="env"))
    result = session.run("arguments.refuses_unknown_options")
    assert result.status == "crashed"
    assert {finding.rule for finding in result.findings} == {"4.2"}
    assert "SIGABRT during Initialize" in result.findings[-1].message
    assert session.run("binding.reads_what_is_there_now").status == "passed"
    assert "launcher" in session.run("leaks.heap").note


def test_in_process_checks_leave_the_process_as_it_was(plain):
    before = dict(os.environ)
    session = Session(Target.of(plain, in_process=True))
    names = "versions.serves_a_newer_host", "life_cycle.prints_nothing", "events.runs_in_order"
    assert {session.run(name).status for name in names} == {"passed"}
    assert dict(os.environ) == before


def test_a_vendor_with_no_device_does_not_pass(host_build):
    library = host_build.directory / "tests/vendors/faulty/libsplice_vendor_driverless.so"
    session = Session(Target.of(library))
    assert session.run("numbers.RESHAPE").status == "skipped"
    assert "libacme.so is not installed" in session.results["loading.starts"].findings[0].message


def test_an_authors_own_pytest(plain, faulty, tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "from splice.conformance import suite\n"
        f"test_good = suite({str(plain)!r})\n"
        f"test_stale = suite({str(faulty('stale_binding'))!r})\n"
        f"test_broken = suite({str(faulty('lacks_a_slot'))!r})\n"
    )
    done = python("pytest", "-q", "-k", "uses_what_is_attached_now", cwd=tmp_path)
    assert "2 failed, 1 passed" in done.stdout
    assert "rule 7.4: after input 0 was given another buffer" in done.stdout
    assert "rule 2.4: " in done.stdout  # Though the check that found it was not selected.


@pytest.mark.parametrize(
    ("vendor", "settings", "message"),
    [
        ("no_such", {}, "there is no vendor 'no_such'; found: .*cpu"),
        ("build/nothing.so", {}, "there is no file"),
        (__file__, {}, "named libsplice_vendor_<id>.so"),
        (os.path.dirname(__file__), {}, "holds 0 files"),  # noqa: PTH120
        ("cpu:7", {}, "no device 7"),
        ("cpu", {"options": {"turbo": 1}}, "turbo"),
        ("cpu", {"models": ["absent.tflite"]}, "there is no model"),
        ("cpu", {"timeout": 0}, "timeout"),
        ("cpu", {"launcher": "/no/such/launcher"}, "launcher"),
    ],
)
def test_a_users_mistake_is_not_the_vendors(vendor, settings, message):
    with pytest.raises(InputError, match=message):
        Session(Target.of(vendor, **settings)).run("loading.starts")


def test_a_mistake_on_the_command_line(tmp_path):
    done = conformance("cpu", "-k", "no_such_check", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "selects no check" in done.stderr
