"""The manual's examples and links. test_installing.py follows the vendor tutorials."""

import re

import pytest

from tests.sdk.pages import Shell, blocks_of, follow
from tests.support.needs import ROOT, need_module

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("name", ["application", "evaluation"])
def test_a_tutorial(name, tmp_path):
    follow(blocks_of(f"docs/{name}-tutorial.md"), Shell(tmp_path, installed=True))


def test_the_readme(tmp_path):
    """Its first commands are those that .ci/run calls, and the demo's timings vary."""
    (_, first), (_, demo), *others = blocks_of("README.md")
    for command in re.findall(r"^\S+ \w+", first, re.MULTILINE):
        assert f"\n{command}" in (ROOT / ".ci/run").read_text()
    shell = Shell(tmp_path, installed=True)
    follow([("sh", "splice demo"), ("text", "\n".join(demo.splitlines()[:2]))], shell)
    need_module("PIL.Image", "pillow").new("RGB", (64, 48), "teal").save(tmp_path / "photo.jpg")
    follow(others, shell)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_has_one():
    reached = set()
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page}: {name}"
            assert not anchor or anchor in anchors(target), f"{page}: {name}#{anchor}"
            reached.add(target)
    assert set(PAGES) <= reached
