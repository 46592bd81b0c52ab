"""The manual's examples and links. test_installing.py follows the vendor tutorials."""

import re

import pytest

import splice
from tests.sdk.pages import Shell, blocks_of, follow
from tests.support.needs import ROOT, need_module, need_shared
from tests.support.onnx_models import libraries
from tools.models import default_folder

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize(
    "name", ["application", pytest.param("evaluation", marks=pytest.mark.slow)]
)
def test_a_tutorial(name, tmp_path):
    follow(blocks_of(f"docs/{name}-tutorial.md"), Shell(tmp_path, installed=True))


def test_the_language_model_tutorial(tmp_path):
    need_module("tokenizers", "tokenizers")
    blocks = blocks_of("docs/language-model-tutorial.md")
    if not (model := default_folder() / "smollm2_dyn8.litertlm").exists():
        # This one has two layers of random weights, and knows only the first 512 tokens.
        model = need_shared("llm/tinyhf_dyn8.litertlm")
        unknown = r"The capital of France is( Paris)?|inputs 'kv.*"
        blocks = [(kind, re.sub(unknown, "a", text)) for kind, text in blocks]
    follow(blocks, Shell(tmp_path, installed=True, MODEL=str(model)))


@pytest.mark.slow
def test_the_onnx_tutorial(tmp_path):
    libraries()
    need_module("tokenizers", "tokenizers")  # It brings huggingface_hub.
    (_, download), *others = blocks_of("docs/onnx-tutorial.md")
    shell = Shell(tmp_path, installed=True)
    shell.run(f"{download.strip()} || true")
    if not (tmp_path / "minilm/onnx/model.onnx").exists():
        pytest.skip("needs Hugging Face, to download the model")
    follow(others, shell)


@pytest.mark.slow
def test_the_readme(tmp_path):
    """`./dev wheels` checks the wheels, .ci/run calls the next commands, and timings vary."""
    (_, from_wheel), (_, from_source), (_, demo), *others = blocks_of("README.md")
    assert f"splice_dispatch-{splice.__version__}-" in from_wheel
    for command in re.findall(r"^\S+ \w+", from_source, re.MULTILINE):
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
