"""Runs the manual's Python examples, those of one page in order, and follows its links."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW = {"tutorial-modellers.md", "numerics.md"}


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page, language="python"):
    """A block marked `py` cannot run by itself."""
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs blocks as one script in an empty folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)

    def run(blocks):
        script = tmp_path / "example.py"
        script.write_text("\n".join(blocks), encoding="utf-8")
        return runpy.run_path(str(script), run_name="__main__")

    return run


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.name in SLOW else [])
        for page in PAGES
        if examples(page)
    ],
)
def test_examples_run(page, run):
    run(examples(page))


@pytest.mark.slow
def test_the_tutorial_reads_its_published_file(run, shared, tmp_path):
    page = ROOT / "docs" / "tutorial-modellers.md"
    shutil.copy(shared / "models" / "files" / "beeler_reuter_model_1977.cellml", tmp_path)
    assert run([examples(page)[0], *examples(page, "py")])["beat"].voltage.max() > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file, to) for file, to in links(page) if to and to not in anchors(file)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) - {file for file, _ in links(readme)} == set()
