"""Link each term's first use in a chapter to its entry in the glossary.

The link's title is the definition, which book/_static/terms.js shows.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tools.pages.terms import SHARED, Term, all_terms

GLOSSARY = "book/glossary"


def add_anchors(app: Sphinx, tree: nodes.document) -> None:
    if app.env.docname != GLOSSARY:
        return
    named = {term.name: term for term in all_terms()}
    for entry in list(tree.findall(nodes.term)):
        term = named[entry.rawsource.partition(" (also ")[0]]
        entry["ids"].append(term.anchor)
        if not term.section:  # then a search for it leads here
            found = [
                ("single", spelling, term.anchor, "main", None)
                for spelling in sorted(term.spellings())
            ]
            tree += addnodes.index(entries=found)


def written_forms(chapter: str) -> dict[str, Term]:
    """How this chapter may write each term. CLIP is not "clip"."""
    forms = {}
    for term in all_terms():
        for name in (term.name, *term.also):
            meant_in = SHARED["ambiguous"].get(name, [chapter])
            if chapter not in [term.chapter, *meant_in]:
                continue
            for form in (name, name[0].upper() + name[1:]):
                forms[form] = forms[f"{form}s"] = term
    return forms


def visible_prose(tree: nodes.Element) -> Iterator[nodes.Element]:
    """The paragraphs that a reader sees without opening a fold."""
    folds = 0
    for node in tree.findall(nodes.Element):
        if isinstance(node, nodes.raw):
            html = node.astext()
            folds += html.count("<details") - html.count("</details")
        elif isinstance(node, nodes.paragraph) and not folds:
            yield node


def link_first_uses(app: Sphinx, tree: nodes.document, page: str) -> None:
    folder, _, name = page.partition("/")
    if folder != "notebooks":
        return
    address = app.builder.get_relative_uri(page, GLOSSARY)
    linker = Linker(written_forms(name[:2]), address)
    for paragraph in list(visible_prose(tree)):
        linker.link_within(paragraph)


class Linker:
    """Goes through one chapter, and remembers which terms it has linked."""

    def __init__(self, forms: dict[str, Term], address: str) -> None:
        self.forms, self.address = forms, address
        self.linked: set[str] = set()
        # The longest first: "attention mask" is not a use of "attention".
        choices = "|".join(
            r"\s".join(map(re.escape, form.split()))
            for form in sorted(forms, key=len, reverse=True)
        )
        self.pattern = re.compile(rf"(?<![\w-])({choices})(?![\w-])")

    def link_within(self, element: nodes.Element) -> None:
        children: list[nodes.Node] = []
        # Each line is a text of its own, and a term may span two lines.
        for kind, run in groupby(element.children, type):
            if kind is nodes.Text:
                children += self.split("".join(x.astext() for x in run))
                continue
            for child in run:
                if isinstance(child, nodes.strong | nodes.emphasis):
                    self.link_within(child)
                children.append(child)
        element[:] = children

    def split(self, text: str) -> Iterator[nodes.Node]:
        for index, part in enumerate(self.pattern.split(text)):
            term = self.forms[" ".join(part.split())] if index % 2 else None
            if term is None or term.name in self.linked:
                yield nodes.Text(part)
                continue
            self.linked.add(term.name)
            yield nodes.reference(
                text=part,
                internal=True,
                refuri=f"{self.address}#{term.anchor}",
                reftitle=f"{term.name}: {term.means}",
                classes=["glossary-term"],
            )


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", add_anchors, priority=100)
    app.connect("doctree-resolved", link_first_uses)
    return {"parallel_read_safe": True}
