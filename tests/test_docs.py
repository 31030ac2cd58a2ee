"""Runs the manual's Python examples, those of one page in order, and follows its links."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CHANGELOG = ROOT / "CHANGELOG.md"
TUTORIAL = ROOT / "docs/tutorials/equations-to-hardware.md"
SLOW = {TUTORIAL}


def name_of(page):
    return str(page.relative_to(ROOT))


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
        pytest.param(page, id=name_of(page), marks=[pytest.mark.slow] if page in SLOW else [])
        for page in PAGES
        if examples(page)
    ],
)
def test_examples_run(page, run):
    run(examples(page))


@pytest.mark.slow
def test_the_tutorial_reads_its_published_file(run, shared, tmp_path):
    shutil.copy(shared / "models" / "files" / "beeler_reuter_model_1977.cellml", tmp_path)
    assert run([examples(TUTORIAL)[0], *examples(TUTORIAL, "py")])["beat"].voltage.max() > 0


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG], ids=name_of)
def test_links_lead_somewhere(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file, to) for file, to in links(page) if to and to not in anchors(file)] == []


def test_the_readme_leads_to_the_index_and_that_to_every_page():
    readme, index = ROOT / "README.md", ROOT / "docs/index.md"
    assert index in {file for file, _ in links(readme)}
    assert set(PAGES) - {file for file, _ in links(index)} == {readme, index}


def test_every_picture_is_shown():
    pictures = {*(ROOT / "docs").rglob("*.png"), *(ROOT / "docs").rglob("*.svg")}
    assert pictures - {file for page in PAGES for file, _ in links(page)} == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_that_a_page_names_exist(page):
    paths = re.findall(r"`((?:dfc|examples|benchmarks|tests)/[\w/.]+)`", prose(page))
    theirs = {"tests/maxfpga/README.txt"}  # a file of StarPU's
    assert [path for path in paths if not (ROOT / path).exists() and path not in theirs] == []


def test_the_pages_that_the_source_names_exist():
    folders = ("dfc", "hw_targets", "examples", "benchmarks", "tests")
    sources = [file for folder in folders for file in (ROOT / folder).rglob("*.*")]
    named = {
        (path, anchor)
        for file in sources
        if file.suffix in {".py", ".pyi", ".j2", ".java", ".js", ".html", ".c", ".h", ".cpp"}
        for path, anchor in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", text_of(file))
    }
    assert named
    assert [path for path, _ in named if not (ROOT / path).exists()] == []
    assert [(path, to) for path, to in named if to and to not in anchors(ROOT / path)] == []
