"""Cells whose text comes from the package, and the lint that all cells get."""

import copy
import inspect
import pkgutil
import subprocess
import sys
import textwrap
from typing import Any

import nbformat
from nbformat import NotebookNode

from tools import ROOT
from tools.notebooks import setup_cell
from transformer_lab.errors import LabError
from transformer_lab.teaching.notebooks import FOLDED

GENERATED = ("setup", "source", "exercise", "solution")
SHOWN = (
    "<details>\n<summary>Solution</summary>\n\n```python\n{}```\n\n</details>"
)


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def generated_tag(cell: NotebookNode) -> str | None:
    found = (tag for tag in tags(cell) if tag.partition(":")[0] in GENERATED)
    return next(found, None)


def definitions(chapter: str) -> dict[str, Any]:
    """Run a chapter's cells tagged `definitions`, and return their names.

    So a test or an experiment uses the very classes that the reader sees.
    """
    (path,) = (ROOT / "notebooks").glob(f"{chapter}_*.ipynb")
    names: dict[str, Any] = {"__name__": "__main__"}
    for cell in nbformat.read(path, 4).cells:
        if "definitions" in tags(cell):
            exec(cell.source, names)
    return names


def generate(tag: str) -> str:
    from transformer_lab.checking import Exercise, find

    kind, _, name = tag.partition(":")
    if kind == "setup":
        return setup_cell.SOURCE
    if kind == "exercise":
        return find(name).stub_source
    if kind == "solution":
        if not isinstance(exercise := find(name), Exercise):
            raise LabError(f"{name} is graded: its solution is not printed.")
        parts = [inspect.getsource(part) for part in exercise.parts]
        if parts:  # shown and not run, or they would replace a learner's
            if exercise.solution not in exercise.parts:
                parts.append(inspect.getsource(exercise.solution))
            return SHOWN.format("\n\n".join(parts))
        return f"# @title Solution: {name}\n{exercise.solution_source}"
    try:
        definition = pkgutil.resolve_name(f"transformer_lab.{name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise LabError(f"Cannot fill the cell {tag}: {error}") from None
    return textwrap.dedent(inspect.getsource(definition))


def fill(notebook: NotebookNode) -> list[str]:
    """Bring generated cells up to date. Returns the tags that changed."""
    changed = []
    for cell in notebook.cells:
        for label in tags(cell):
            if label.startswith("check:") and not cell.source.strip():
                cell.source = f'check("{label[6:]}", my_{label[6:]})'
        if {"hide-input", "setup"} & set(tags(cell)):
            cell.metadata.update(FOLDED)
        if not (tag := generated_tag(cell)):
            continue
        before = copy.deepcopy(cell)
        cell.source = generate(tag)
        if cell.cell_type == "code":
            cell.source = ruff(["format"], cell.source, "cell.py").rstrip()
        if tag.startswith("solution:") and cell.cell_type == "code":
            cell.metadata.update(FOLDED)
            cell.metadata.tags = list(
                dict.fromkeys([*tags(cell), "hide-cell"])
            )
        if cell != before:
            changed.append(tag)
    return changed


def tidy(notebook: NotebookNode, name: str) -> NotebookNode:
    """Sort imports and format; refuse a notebook that fails the lint."""
    text, name = nbformat.writes(notebook), f"notebooks/{name}"
    text = ruff(["check", "--select=I", "--fix-only"], text, name)
    text = ruff(["format"], text, name)
    ruff(["check"], text, name)
    return nbformat.reads(text, as_version=4)


def ruff(arguments: list[str], text: str, name: str) -> str:
    result = subprocess.run(
        [sys.executable, "-m", "ruff", *arguments, "--stdin-filename", name],
        input=text,
        capture_output=True,
        encoding="utf-8",
        cwd=ROOT,
    )
    if result.returncode:
        raise LabError(result.stdout + result.stderr)
    return result.stdout
