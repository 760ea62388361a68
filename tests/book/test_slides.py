"""The decks: what they cover, how they refer to a chapter, and their fit."""

import re
from functools import cache

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import (
    new_code_cell,
    new_markdown_cell,
    new_notebook,
    new_output,
)
from playwright.sync_api import expect

from tools.browser import chromium
from tools.notebooks import course
from tools.notebooks.cells import tags
from tools.slides import deck, looking
from tools.slides.page import page as html_page
from tools.slides.script import parse
from tools.slides.sections import sections
from transformer_lab.errors import LabError

CHAPTERS = {chapter.number: chapter for chapter in course.chapters()}
PICTURES = {"diagram", "figure", "explore", "table", "equation", "output"}
PICTURES |= {"code", "block", "exercise", "stub"}
# MathJax shows a macro that it does not know in red, with no error.
BAD_MATHS = """
.math:not(:has(mjx-container)), [data-mml-node=merror],
[data-mml-node=mtext][fill=red]
"""
every_chapter = pytest.mark.parametrize("number", CHAPTERS)


@cache
def notebook(number):
    return nbformat.read(CHAPTERS[number].path, as_version=4)


@cache
def real(number):
    return deck(CHAPTERS[number], notebook(number))


@every_chapter
def test_each_section_has_a_point_and_a_picture(number):
    slides = real(number).slides
    pictured = {
        slide.section.title
        for slide in slides
        if PICTURES & {piece.kind for piece in slide.pieces}
    }
    titles = {section.title for section in real(number).sections}
    assert titles - pictured <= {"", "Questions", "Read on"}
    assert [s.headline for s in slides if s.headline[-1] not in '.?"'] == []
    assert [s.headline for s in slides if not s.pieces] == []


@every_chapter
def test_each_exercise_is_stated(number):
    shown = "".join(
        str(piece.content)
        for slide in real(number).slides
        for piece in slide.pieces
    )
    parts = {
        (piece.kind, piece.key): piece.content
        for section in real(number).sections
        for piece in section.pieces
    }
    for cell in notebook(number).cells:
        for name in re.findall(r"exercise:(\w+)", " ".join(tags(cell))):
            assert "<p>" in parts["statement", name], name
            assert parts["statement", name] in shown, name
            assert parts["stub", name] in shown, name


@every_chapter
def test_a_typed_number_is_in_the_chapters_prose(number):
    def numbers(texts):
        return set(re.findall(r"\d+\.\d+|\d+%", " ".join(texts)))

    typed = [slide.headline for slide in real(number).slides]
    for slide in real(number).slides:
        typed += [piece.key for piece in slide.pieces if piece.kind == "text"]
    cells = notebook(number).cells
    prose = [cell.source for cell in cells if cell.cell_type == "markdown"]
    assert numbers(typed) - numbers(prose) == set()


PROSE = """## A first section

See [the decoder](10_decoder.ipynb).

| run | loss |
|---|---|
| warm | 1 |
| cold | 2 |

| run | time |
|---|---|
| warm | 3 |

> **Predict.** Which is lower?

### Exercise 1: add

*About 5 minutes.* Add them up."""


def toy(script, prose=PROSE, printed="loss 0.5"):
    def tagged(source, tag):
        return new_code_cell(source, metadata={"tags": [tag]})

    output = new_output("stream", text=printed)
    cells = [
        new_markdown_cell("# Toy\n\nAn opening."),
        new_markdown_cell(prose),
        tagged("import torch\n\ndef my_add(a, b): ...", "exercise:add"),
        new_markdown_cell("<details>\n\nA secret hint.\n\n</details>"),
        tagged("def add(a, b): return 'secret'", "solution:add"),
        new_code_cell("print(loss)", outputs=[output]),
        new_markdown_cell("## Another\n\nMore prose."),
    ]
    script = f"# A first section\n## A point.\n{script}"
    return parse(script, sections(new_notebook(cells=cells)), "slides.md")


def words(made):
    html = "".join(str(piece.content) for piece in made.slides[0].pieces)
    return " ".join(BeautifulSoup(html, "lxml").text.split())


@pytest.mark.parametrize(
    "script, shown",
    [
        ("@table time", "run time warm 3"),
        ("@table 1/2 [2-]", "run loss cold 2"),
        ("@stub add", "def my_add(a, b): ..."),
        ("@statement add", "About 5 minutes. Add them up."),
        ("```\n# not a section\n@nor this\n```", "# not a section @nor this"),
    ],
)
def test_a_line_pulls_in_what_it_names(script, shown):
    assert words(toy(script)) == shown


def test_references_survive_a_new_run_and_new_wording():
    prose = PROSE.replace("A first", "The first").replace("lower", "less")
    made = toy("@predict\n@output", prose, printed="loss 0.7")
    assert words(made) == "Predict. Which is less? loss 0.7"


@pytest.mark.parametrize(
    "script, message",
    [
        ("@table", "matches 2"),
        ("@table speed", "1/2  run loss"),
        ("@table 1/3", "matches 0"),
        ("@table loss [1-3]", "It has 2 rows"),
        ("@diagram loop", "The chapter has: none"),
        ("@code add", "matches 0"),  # a solution
        ("@picture", "comes one of"),
        ("# Gone", "A first section; Another"),
    ],
)
def test_a_broken_reference_says_where_and_why(script, message):
    with pytest.raises(LabError, match=rf"(?s)^slides.md:3: .*{message}"):
        toy(script)


def test_the_notes_have_the_prose_and_no_hints_or_solutions():
    html = html_page(CHAPTERS["01"], toy("@exercise add"))
    html = html.partition("<script>")[0]
    assert "See the decoder." in html.partition("<aside>")[2]
    assert "secret" not in html


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def project(tab, tmp_path):
    """Opens a deck. A script error or any request fails the test."""
    faults = []
    path = tmp_path / "deck.html"

    def error(error):
        faults.append(error.message)

    def request(request):
        if request.url != path.as_uri():
            faults.append(request.url)

    def project(made, number="01"):
        path.write_text(html_page(CHAPTERS[number], made), encoding="utf-8")
        looking.project(tab, path)
        return tab

    tab.on("pageerror", error)
    tab.on("request", request)
    yield project
    tab.remove_listener("pageerror", error)
    tab.remove_listener("request", request)
    assert faults == []


@pytest.mark.browser
@every_chapter
def test_slides_work_alone_and_fit_the_screen(project, number):
    page = project(real(number), number)
    assert page.locator(BAD_MATHS).all_text_contents() == []
    assert page.locator("section .picture").count() > 0
    assert looking.faults(page) == []
    page.keyboard.press("ArrowRight")
    expect(page.locator("section").nth(1)).to_be_in_viewport(ratio=0.99)


@pytest.mark.browser
def test_planted_faults_are_found(project):
    bullets = "- A bullet.\n"
    planted = [
        ("overflows", bullets * 20),
        ("overflows", f"```\n{'wide ' * 30}\n```"),
        ("overflows", f"$$\n{'x + ' * 30}x\n$$\n---\n{bullets}"),
        (
            "has text",
            f'<div style="font-size: 9px">\n\n{bullets * 20}\n</div>',
        ),
        ("has labels", f"{bullets * 8}@diagram fixed_vector"),
    ]
    script = "".join(f"## Too much.\n{body}\n" for _, body in planted)
    script += f"## Enough.\n{bullets * 5}---\n@diagram fixed_vector"
    page = project(parse(script, sections(notebook("01")), "slides.md"))
    found = looking.faults(page)
    assert len(found) == len(planted), found
    for index, (fault, _) in enumerate(planted):
        assert found[index].startswith(f"Slide {index + 2} {fault}")


@pytest.mark.browser
def test_the_keys_reveal_an_answer_turn_the_page_and_show_notes(project):
    page = project(toy("@predict\n@table loss\n# Another\n## Last.\nEnd."))
    slide = page.locator("section").nth(1)
    page.keyboard.press("ArrowRight")
    expect(slide.get_by_text("Which is lower?")).to_be_in_viewport()
    expect(slide.get_by_text("A point.")).to_be_hidden()
    expect(slide.locator("table")).to_be_hidden()
    page.keyboard.press("ArrowRight")
    expect(slide.locator("table")).to_be_visible()
    expect(slide).to_be_in_viewport(ratio=0.99)

    page.keyboard.press("ArrowRight")
    notes = page.get_by_text("More prose.")
    expect(notes).to_be_hidden()
    page.keyboard.press("n")
    expect(notes).to_be_visible()
    expect(page.locator("section").last).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("ArrowLeft")
    expect(slide).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_text("See the decoder.")).to_be_visible()
