"""Give the notebooks' portable markup its proper look in the book."""

import ast
import base64
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

ADMONITIONS = {
    "Note": "note",
    "Tip": "tip",
    "Predict": "important",
    "Warning": "warning",
}
# Words for the bar that folds a cell, by the cell's tag.
FOLDS = {
    "setup": "set-up cell",
    "solution": "solution",
    "imports": "imports",
    "guard": "asserts",
    "hide-input": "code",
}


def is_guard(node: ast.stmt) -> bool:
    if isinstance(node, ast.For | ast.If):
        return all(map(is_guard, [*node.body, *node.orelse]))
    return isinstance(node, ast.Assert)


def set_apart(cell: dict[str, Any]) -> list[dict[str, Any]]:
    """Tag a cell of imports, and move a cell's asserts to one of their own."""
    tags = cell["metadata"].setdefault("tags", [])
    if cell["cell_type"] != "code" or set(tags) - {"definitions", "book-only"}:
        return [cell]
    lines = "".join(cell["source"]).split("\n")
    body = ast.parse("\n".join(lines)).body
    if all(isinstance(node, ast.Import | ast.ImportFrom) for node in body):
        tags.append("imports")
    elif all(map(is_guard, body)):
        tags.append("guard")
    elif guards := [
        number
        for node in filter(is_guard, body)
        for number in range(node.lineno - 1, node.end_lineno or 0)
    ]:
        rest = "\n".join(x for i, x in enumerate(lines) if i not in guards)
        cell["source"] = re.sub(
            r"\n{3,}(?!\n|def |class |@)", "\n\n", rest
        ).strip()
        apart = {
            "id": f"{cell['id']}-guard",
            "metadata": {"tags": ["guard"]},
            "source": "\n".join(lines[number] for number in guards),
            "outputs": [],
        }
        return [cell, cell | apart]
    return [cell]


def prepare_cells(app: Sphinx, page: str, source: list[str]) -> None:
    """Fold and label cells by their tags, and collect the alt texts."""
    if not str(app.env.doc2path(page)).endswith(".ipynb"):
        return
    notebook = json.loads(source[0])
    alts = app.env.temp_data["alts"] = {}
    notebook["cells"] = [
        part for cell in notebook["cells"] for part in set_apart(cell)
    ]
    for cell in notebook["cells"]:
        tags = cell["metadata"].setdefault("tags", [])
        kinds = [tag.partition(":")[0] for tag in tags]
        tags[:] = dict.fromkeys(kinds)  # each becomes a class: tag_exercise
        if "diagram" in kinds:  # the picture is the content, not its caller
            tags[:] = ["diagram", "remove-input"]
        if {"setup", "imports", "guard"} & set(kinds):
            tags.append("hide-input")
        if name := next((FOLDS[k] for k in FOLDS if k in kinds), None):
            cell["metadata"].setdefault("mystnb", {}).update(
                code_prompt_show=f"Show the {name}",
                code_prompt_hide=f"Hide the {name}",
            )
        text = "".join(cell["source"])
        number = Path(page).name[:2]  # instructors cite chapters by number
        if cell is notebook["cells"][0] and number.isdigit():
            text = re.sub(r"\A# (?!\d)", f"# {int(number)}. ", text)
        cell["source"] = re.sub(r"\A# ?@title.*\n+", "", text)
        for output in cell.get("outputs", []):
            for kind, content in output.get("data", {}).items():
                if kind.startswith("image/") and "alt" in output["metadata"]:
                    name = image_name(kind, "".join(content))
                    alts[name] = output["metadata"]["alt"]
    source[0] = json.dumps(notebook)


def image_name(kind: str, content: str) -> str:
    """The file name, less its suffix, that MyST-NB gives an output."""
    if kind == "image/svg+xml":
        data = os.linesep.join(content.splitlines()).encode()
    else:
        data = base64.b64decode(content)
    return hashlib.sha256(data).hexdigest()


def add_alt_texts(app: Sphinx, tree: nodes.document) -> None:
    alts = app.env.temp_data.get("alts", {})
    for image in tree.findall(nodes.image):
        if alt := alts.get(Path(image["uri"]).stem):
            image["alt"] = alt


def add_admonitions(app: Sphinx, tree: nodes.document) -> None:
    """Turn `> **Note.** ...` into a titled box."""
    for quote in list(tree.findall(nodes.block_quote)):
        label = quote.next_node(nodes.strong)
        if not label or not quote.astext().startswith(label.astext()):
            continue
        title = label.astext().rstrip(".:")
        if title in ADMONITIONS:
            label.parent.remove(label)
            box = nodes.admonition(classes=[ADMONITIONS[title]])
            box += [nodes.title(text=title), *quote.children]
            quote.replace_self(box)


def drop_thebe(
    app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any
) -> None:
    """Jupyter Book loads Thebe's scripts twice, which is a script error."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", prepare_cells)
    app.connect("doctree-read", add_alt_texts, priority=100)
    app.connect("doctree-read", add_admonitions)
    app.connect("html-page-context", drop_thebe)
    return {"parallel_read_safe": True}
