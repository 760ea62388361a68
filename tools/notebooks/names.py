"""Find names that a chapter needs, and that a learner is likely to reuse."""

import ast
from collections.abc import Iterator

from nbformat import NotebookNode

from tools.notebooks.cells import tags
from transformer_lab.checking import find
from transformer_lab.checking.sources import bound_names, global_names
from transformer_lab.errors import LabError


def invited(stub: NotebookNode, name: str) -> set[str]:
    """What someone who tries out an answer calls its inputs and results."""
    try:
        outputs = find(name).key.outputs
    except LabError:
        outputs = []
    nodes = ast.walk(ast.parse(stub.source))
    return {node.arg for node in nodes if isinstance(node, ast.arg)} | {
        *outputs
    }


def reused(cells: list[NotebookNode]) -> Iterator[str]:
    """Each such name that holds a value from one side of an exercise's cells
    to the other. The learner's own cell may come after the stub, or the check.
    """
    exposed: dict[str, str] = {}  # a name, and the exercise that may rebind it
    uses: dict[str, set[str]] = {}  # the globals that each definition reads
    found: dict[str, str] = {}
    names: set[str] = set()
    for cell in cells:
        if cell.cell_type != "code":
            continue
        kind, _, exercise = next(iter(tags(cell)), "").partition(":")
        if kind == "exercise":
            names = invited(cell, exercise)
        for node in ast.parse(cell.source).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                uses[node.name] = global_names(node)
            else:
                reads = list(_reads(node) - _set_first(node))
                for name in reads:  # grows, as functions call functions
                    reads += uses.get(name, set()) - set(reads)
                found |= {n: exposed[n] for n in reads if n in exposed}
            for name in bound_names(node):
                exposed.pop(name, None)
        if kind in ("exercise", "check", "solution"):
            exposed |= dict.fromkeys(names, exercise)
    for name, exercise in found.items():
        yield f"`{name}` is needed after {exercise}, which invites its reuse"


def _reads(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return global_names(node) | {node.target.id}
    return global_names(node)


def _set_first(node: ast.stmt) -> set[str]:
    """The names that a statement is sure to assign before it reads them."""
    seen, first = set(), set()

    def visit(part: ast.AST) -> None:
        if isinstance(part, ast.Name):
            if part.id not in seen and isinstance(part.ctx, ast.Store):
                first.add(part.id)
            seen.add(part.id)
        if isinstance(part, ast.AugAssign) and isinstance(
            part.target, ast.Name
        ):
            seen.add(part.target.id)
        for early in ("value", "iter", "generators"):  # these run first
            value = getattr(part, early, None)
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    visit(child)
        for child in ast.iter_child_nodes(part):
            visit(child)

    visit(node)
    return first
