"""A saved notebook as sections: their prose, and what a slide may pull in.

Hints, solutions and checks are left out here, so no slide can show them.
"""

import ast
import base64
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from xml.etree import ElementTree

import PIL.Image
from markdown_it.tree import SyntaxTreeNode
from nbformat import NotebookNode

from tools.notebooks.cells import tags
from tools.slides.markup import MARKDOWN, Image, code

BLOCKS = {
    "math_block": "equation",
    "table": "table",
    "bullet_list": "list",
    "ordered_list": "list",
    "fence": "block",
    "blockquote": "note",
}


@dataclass(frozen=True)
class Piece:
    kind: str
    key: str  # the name or the words that find it
    content: str | Image
    place: int  # how many blocks of the section's prose come before it


@dataclass
class Section:
    title: str  # empty for the opening
    prose: list[str] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)

    def add(self, kind: str, key: str, content: str | Image) -> None:
        self.pieces.append(Piece(kind, key, content, len(self.prose)))


def sections(notebook: NotebookNode) -> list[Section]:
    found = [Section("")]
    for cell in notebook.cells:
        labels = dict(tag.partition(":")[::2] for tag in tags(cell))
        if labels.keys() & {"setup", "check", "solution"}:
            continue
        if cell.cell_type == "markdown":
            read_prose(cell.source, found)
        elif "exercise" in labels:
            read_exercise(labels["exercise"], cell.source, found[-1])
        elif cell.cell_type == "code":
            for name, source in definitions(cell.source):
                found[-1].add("code", name, code(source))
            for output in cell.outputs:
                found[-1].add(*read_output(output, cell.source))
    return found


def read_prose(text: str, found: list[Section]) -> None:
    text = re.sub(r"(?s)<details.*?</details>", "", text)
    # The deck travels alone, so a link into the book would lead nowhere.
    text = re.sub(r"\[([^\]]+)\]\((?!http)[^)\s]+\.\w+\)", r"\1", text)
    for block in SyntaxTreeNode(MARKDOWN.parse(text)).children:
        tokens = block.to_tokens()
        html = MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})
        words = [token.content for token in tokens if token.content]
        if block.tag == "h2":
            found.append(Section(words[0]))
        elif block.tag != "h1":
            if kind := BLOCKS.get(block.type):
                if kind == "table":
                    words = words[
                        : len(block.children[0].children[0].children)
                    ]
                elif words[0].startswith("**Predict.**"):
                    kind = "predict"
                found[-1].add(kind, " ".join(words), html)
            found[-1].prose.append(html)


def read_exercise(name: str, source: str, section: Section) -> None:
    """The statement runs from *About N minutes*, a heading or another stub."""
    earlier = (p.place for p in section.pieces if p.kind == "stub")
    start = max(earlier, default=0)
    for index, block in enumerate(section.prose[start:], start):
        if block.startswith("<h"):
            start = index + 1
        elif block.startswith("<p><em>About"):
            start = index
    statement = (
        f'<div class="statement">{"".join(section.prose[start:])}</div>'
    )
    stub = code(re.sub(r"(?m)^(from \S+ )?import .*\n", "", source).strip())
    section.add("statement", name, statement)
    section.add("stub", name, stub)
    section.add("exercise", name, statement + stub)


def definitions(source: str) -> Iterator[tuple[str, str]]:
    source = re.sub(r"(?m)^[%!].*", "", source)  # Jupyter's, not Python's
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min(part.lineno for part in [node, *node.decorator_list])
            lines = source.split("\n")[first - 1 : node.end_lineno]
            yield node.name, "\n".join(lines)


def read_output(
    output: NotebookNode, source: str
) -> tuple[str, str, str | Image]:
    """Its kind, its key and its content."""
    data = output.get("data", {})
    text = (output.get("text") or data.get("text/plain", "")).rstrip()
    if svg := data.get("image/svg+xml"):
        sheet = ElementTree.fromstring(svg).attrib
        address = "data:image/svg+xml;base64,"
        address += base64.b64encode(svg.encode()).decode()
        size = float(sheet["width"]), float(sheet["height"])
        name = re.search(r'diagram\("(\w+)"', source)
        return "diagram", name[1] if name else "", Image(address, text, *size)
    if png := data.get("image/png"):
        width, height = PIL.Image.open(io.BytesIO(base64.b64decode(png))).size
        address = f"data:image/png;base64,{png}"
        # `show` saves two pixels for each one on the page.
        return "figure", text, Image(address, text, width / 2, height / 2)
    html = data.get("text/html", f"<pre>{escape(text)}</pre>")
    if html.startswith('<div class="lab-table'):
        return "table", text.partition("\n")[0], html
    if html.startswith('<div class="lab-explore'):
        return "explore", text, html
    return "output", text, html
