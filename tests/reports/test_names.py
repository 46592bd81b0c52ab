"""Names from a model or a vendor stay text, wherever they are shown."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from splice.cli import report
from tests.reports.models import chain

MARKUP = '</script><!--<img src=x onerror="document.title=1">[bold]${facts}:smile:&amp;'
NAME = f"{MARKUP}\x1b[2J\x9b\u202e\r\nforged"
SPELLED = MARKUP + r"\x1b[2J\x9b\u202e\r\nforged"


@pytest.fixture
def hostile(saved, rude):
    """A model whose file and input have the name, on a vendor that says nothing else."""
    model = saved(chain("NEG", "TANH", name=NAME), NAME.replace("/", ""))
    return model, *rude(words=NAME)


def assert_inert(text):
    for line in text.split("\n"):
        assert line.isprintable(), line
        assert not line.startswith("forged")


@pytest.mark.parametrize(
    "words",
    [
        "run -i x.npy --vendors rude",
        "inspect --vendors rude",
        "bench --runs 1 --profile --vendors rude --vendors cpu",
        "compare --vendors rude",
        "doctor --operators --vendors rude",
    ],
)
def test_in_the_terminal(cli, hostile, caplog, words):
    np.save("x.npy", np.zeros(250, np.float32))
    outcome = cli(*words.split(), *hostile)
    assert outcome.status == 0, outcome.err
    assert_inert(outcome.out + outcome.err + "\n".join(caplog.messages))
    assert SPELLED.replace("/", "") in outcome.out.replace("/", "") or "compare" in words
    assert caplog.messages
    assert_inert(cli(*words.split(), *hostile, "--json").out)


@pytest.mark.parametrize(
    "words",
    [
        "compile -o out --vendors rude --strict",
        "bench --vendors rude --option rude.fails=true",
        "run -i wrong.npy",
        "inspect --input-shape y=1",
    ],
)
def test_in_errors(cli, hostile, words):
    np.save("wrong.npy", np.zeros(3, np.float32))
    outcome = cli(*words.split(), *hostile)
    outcome.assert_refused(MARKUP)
    assert_inert(outcome.err)


def test_in_headings_and_on_a_terminal_without_unicode(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    report.table("入力", [NAME], [["入力"]])
    sys.stdout.seek(0)
    shown = sys.stdout.read()
    assert (shown.count(SPELLED), shown.count(r"\u5165\u529b")) == (1, 2)


def test_in_the_page(cli, hostile, browser):
    assert cli("inspect", "--html", "page.html", "--vendors", "rude", *hostile).status == 0
    browser.open("page.html")
    assert browser.each(".input i") == [SPELLED]
    assert browser.evaluate("document.title") == SPELLED.replace("/", "") + " · Splice"
    assert SPELLED in browser.each("#summary")[0]
    assert SPELLED in browser.each(".operator")[1]
    browser.click(".operator")
    assert browser.each("#details")[0].count(SPELLED) >= 2  # The kernel, and the tensor it reads.
    assert browser.each("img, script", "e.tagName") == ["SCRIPT", "SCRIPT"]
    assert (browser.complaints, len(browser.requests)) == ([], 1)


def test_the_page_would_block_markup_that_got_in(cli, saved, browser):
    cli("inspect", saved(chain("NEG")), "--html", "page.html")
    page = Path("page.html")
    page.write_text(page.read_text().replace("</body>", "<script>window.ran = 1</script></body>"))
    browser.open(page)
    assert browser.evaluate("window.ran") is None
    assert "Content Security Policy" in str(browser.complaints)


def test_in_the_trace(cli, hostile):
    assert cli("bench", "--runs=1", "--trace", "t.json", "--vendors", "rude", *hostile).status == 0
    events = json.loads(Path("t.json").read_text("ascii"))["traceEvents"]
    texts = [str(text) for event in events for text in (event["name"], *event["args"].values())]
    assert all(text.isprintable() for text in texts)
    assert {SPELLED, f"rude ({SPELLED})"} <= set(texts)
