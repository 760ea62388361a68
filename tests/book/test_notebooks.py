"""The saved chapters are in good order, and the tools keep them so."""

import json
import re
from collections import Counter
from dataclasses import replace

import nbformat
import pytest
from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat.v4 import (
    new_code_cell,
    new_markdown_cell,
    new_notebook,
    new_output,
)

from tools import NOTEBOOKS, ROOT, chapters, diagrams
from tools.notebooks import cells, course, hygiene
from tools.pages.terms import SHARED, all_terms, terms
from transformer_lab.checking import catalogue
from transformer_lab.errors import LabError

each_chapter = pytest.mark.parametrize(
    "path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem
)


@each_chapter
def test_chapter_is_in_good_order(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert hygiene.faults(notebook) == []
    about = course.describe(notebook, path)
    assert not list(hygiene.opening_faults(notebook.cells[0].source, about))


@each_chapter
def test_generated_cells_and_diagrams_have_not_drifted(path):
    number = course.number_of(path)
    drifted = cells.fill(nbformat.read(path, as_version=4))
    drifted += diagrams.draw(number).items() ^ diagrams.shipped(number).items()
    assert not drifted, f"Run `make refresh CH={path.stem}`."


@each_chapter
def test_chapter_sets_all_its_exercises(path):
    notebook = nbformat.read(path, as_version=4)
    tags = {tag for cell in notebook.cells for tag in cells.tags(cell)}
    for exercise in catalogue.exercises(course.number_of(path)):
        assert f"exercise:{exercise.name}" in tags


def code(source, *tags, outputs=()):
    return new_code_cell(
        source,
        metadata={"tags": list(tags)},
        execution_count=1,
        outputs=list(outputs),
    )


def sound_chapter():
    found = [code("pass", "setup")]
    for name in "abc":
        found += [
            code(f"def my_{name}(x):\n    ...", f"exercise:{name}"),
            new_markdown_cell(
                "<details>\n<summary>Hint</summary>\n\nAdd.\n\n</details>"
            ),
            code(f'check("{name}", my_{name})', f"check:{name}"),
            code(f"def {name}(x):\n    return x.{name}", f"solution:{name}"),
        ]
    return new_notebook(cells=found)


def shows(kind, **fields):
    return code("f()", outputs=[new_output(kind, **fields)])


@pytest.mark.parametrize(
    "cell, fault",
    [
        (new_markdown_cell("```{note}\nHello\n```"), "markup"),
        (new_markdown_cell("See {ref}`here`."), "markup"),
        (new_markdown_cell("![A plot](plot.png)"), "markup"),
        (new_markdown_cell("The sum is\n1. So it is."), "starts a list"),
        (new_code_cell("x = 1"), "without being run"),
        (code("x" * 80), "79 columns"),
        (code("1 / 0", "raises-exception"), "being tested"),
        (code("def f(x):\n    return x.b  # early"), "printed above"),
        (shows("stream", text="Saved /home/me/model"), "local path"),
        (shows("stream", name="stderr", text="Careful"), "error or warning"),
        (shows("display_data", data={"image/png": ""}), "no alt text"),
    ],
)
def test_a_planted_fault_is_found(cell, fault):
    notebook = sound_chapter()
    notebook.cells.insert(1, cell)
    [found] = hygiene.faults(notebook)
    assert fault in found


@pytest.mark.parametrize(
    "index, fault",
    [(0, "setup"), (1, "three"), (2, "hint"), (3, "check"), (4, "solution")],
)
def test_a_missing_cell_is_found(index, fault):
    notebook = sound_chapter()
    del notebook.cells[index]
    [found] = hygiene.faults(notebook)
    assert fault in found


@pytest.mark.parametrize(
    "change, fault",
    [
        ({"needs": ["04"]}, "You need"),
        ({"study_minutes": 5}, "about 5 minutes"),
        ({"data": ["Multi30k"]}, "downloads"),
    ],
)
def test_an_opening_that_contradicts_the_metadata_is_found(change, fault):
    [path] = NOTEBOOKS.glob("06_*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    about = replace(course.describe(notebook, path), **change)
    [found] = hygiene.opening_faults(notebook.cells[0].source, about)
    assert fault in found


def test_a_name_that_an_exercise_invites_may_not_be_needed_later():
    notebook = sound_chapter()
    notebook.cells.insert(1, code("x = 1\ndef f():\n    return x"))
    notebook.cells.append(code("for x in [2]:\n    print(x)"))
    assert hygiene.faults(notebook) == []
    notebook.cells[-1] = code("f()")
    [found] = hygiene.faults(notebook)
    assert "`x` is needed" in found


@each_chapter
def test_a_chapter_uses_each_of_its_terms_where_it_says(path):
    cells = nbformat.read(path, as_version=4).cells
    text = "\n".join(c.source for c in cells if c.cell_type == "markdown")
    _, *parts = re.split(r"(?m)^###? (.*)$", text)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert terms(path.name[:2]) or path.stem == "primer"
    for term in terms(path.name[:2]):
        prose = " ".join(f"{term.section} {sections[term.section]}".split())
        assert term.name.lower() in prose.lower().replace("*", ""), term.name


def test_no_two_terms_share_a_name():
    names = Counter(
        spelling for term in all_terms() for spelling in term.spellings()
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_each_ambiguous_word_is_a_term():
    names = {name for term in all_terms() for name in (term.name, *term.also)}
    assert set(SHARED["ambiguous"]) <= names


def test_links_to_a_section_name_a_heading_of_its_chapter():
    headings = {
        f"{path.name}#{default_slugify(heading)}"
        for path in NOTEBOOKS.glob("*.ipynb")
        for cell in json.loads(path.read_text("utf-8"))["cells"]
        if cell["cell_type"] == "markdown"
        for heading in re.findall(r"(?m)^#+ (.*)$", "".join(cell["source"]))
    }
    links = {
        (page.name, link)
        for page in ROOT.glob("book/**/*.md")
        for link in re.findall(r"\w+\.ipynb#[^)]+", page.read_text("utf-8"))
    }
    assert links
    assert sorted(x for x in links if x[1] not in headings) == []


def test_drift_is_found_and_mended():
    tag = "source:models.masks.padding_mask"
    notebook = new_notebook(cells=[code("stale = True", tag)])
    assert cells.fill(notebook) == [tag]
    assert notebook.cells[0].source.startswith("def padding_mask(")
    assert cells.fill(notebook) == []


@pytest.mark.slow
def test_editing_a_chapter_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(chapters, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(chapters, "DRAFTS", tmp_path)
    draft, path = tmp_path / "42_trial.py", tmp_path / "42_trial.ipynb"
    code = "# %%\nx=6\n\n# %%\nprint(x * 7)\n"
    draft.write_text(code)
    with pytest.raises(LabError, match="`course` metadata.*'question'"):
        chapters.refresh("42")
    about = "part: X, question: Why, study_minutes: 5, graded_minutes: 5"
    header = f"# ---\n# jupyter:\n#   course: {{{about}}}\n# ---\n\n"
    draft.write_text(header + code)
    chapters.refresh("42")
    first = nbformat.read(path, as_version=4)
    assert first.cells[0].source == "x = 6"
    assert first.cells[1].outputs[0].text == "42\n"

    draft.write_text(draft.read_text().replace("x * 7", "x / 0"))
    with pytest.raises(LabError, match="edits that are not in the notebook"):
        chapters.draft("42")
    with pytest.raises(LabError, match="(?s)x / 0.*ZeroDivisionError"):
        chapters.refresh("42")
    assert nbformat.read(path, as_version=4) == first

    path.write_text(path.read_text().replace("x = 6", "x = 5"))
    with pytest.raises(LabError, match="edits that its draft lacks"):
        chapters.refresh("42")
    chapters.draft("42", force=True)
    chapters.refresh("42")
    last = nbformat.read(path, as_version=4)
    assert last.cells[1].outputs[0].text == "35\n"
    assert last.metadata.course == first.metadata.course
    assert [c.id for c in last.cells] == [c.id for c in first.cells]
