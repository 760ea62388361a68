"""A chapter's deck: chapters/chNN/slides.md, filled in from its notebook.

book/contributing.md describes the format.
"""

from nbformat import NotebookNode

from tools import CHAPTERS, ROOT
from tools.notebooks.course import Chapter, chapters
from tools.slides.page import page
from tools.slides.script import Deck, parse
from tools.slides.sections import sections
from transformer_lab.errors import LabError


def deck(chapter: Chapter, notebook: NotebookNode) -> Deck:
    path = CHAPTERS / f"ch{chapter.number}" / "slides.md"
    name = path.relative_to(ROOT).as_posix()
    if not path.exists():
        raise LabError(f"Write {name}: book/contributing.md says how.")
    return parse(path.read_text("utf-8"), sections(notebook), name)


def slides(notebook: NotebookNode, mathjax: str = "") -> str:
    """The deck of one of the book's notebooks, as a page of HTML."""
    title = notebook.cells[0].source.partition("\n")[0].removeprefix("# ")
    for chapter in chapters():
        if chapter.title == title:
            return page(chapter, deck(chapter, notebook), mathjax)
    raise LabError(f"No chapter is called {title!r}.")
