"""Make a search for a glossary term lead to the section that teaches it.

book/_static/search.js tidies the list of results.
"""

import re
import sys
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools.pages.terms import terms


def index_terms(app: Sphinx, tree: nodes.document) -> None:
    """Sphinx's search ranks a main index entry above every other hit."""
    folder, _, name = app.env.docname.partition("/")
    if folder != "notebooks":
        return
    for section in tree.findall(nodes.section):
        entries = [
            ("single", spelling, section["ids"][0], "main", None)
            for term in terms(name[:2])
            if section[0].rawsource == term.section
            for spelling in sorted(term.spellings())
        ]
        section += addnodes.index(entries=entries)


def label_notes(app: Sphinx, page: str, source: list[str]) -> None:
    """Without this, a chapter and its instructors' notes have one title."""
    if page.startswith("chapters/"):
        source[0] = re.sub(r"\A# ", "# Teaching notes: ", source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", label_notes)
    app.connect("doctree-read", index_terms)
    return {"parallel_read_safe": True}
