"""The notebooks of an assignment: the students', and the key's."""

import ast
import re
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name

from transformer_lab.checking import Exercise, catalogue
from transformer_lab.checking.freezing import freeze
from transformer_lab.checking.graded import Problem, read_problems
from transformer_lab.checking.sources import bound_names, global_names
from transformer_lab.teaching import notebooks
from transformer_lab.teaching.assignments import Assignment, Question
from transformer_lab.teaching.notebooks import Cell, Notebook, tagged, text_of

INSTRUCTIONS = """\
**This is an assignment.** Write each answer in its cell, keep its `my_` name \
and its `check`, and hand in this notebook as an `.ipynb` file. You may add \
cells, imports and helper functions. Before you hand in, restart and choose \
*Run All*: an answer earns its points if its check then says "Correct". A \
graded problem must also be right on other inputs of the same kind."""
ALLOWED = """\
You may import Python's standard library, `torch`, `numpy`, `matplotlib`, \
`transformer_lab`, {}and `.py` files that you hand in with the notebook. The \
grader has no network, and stops a statement after about 10 seconds."""
WITHHELD = "# The book shows this code. Here it would give an answer away."
IMPORT = ast.Import, ast.ImportFrom


def handout(
    assignment: Assignment,
    own: dict[str, Exercise],
    answers: Collection[str],
    repository: Path,
) -> Notebook:
    """One notebook: the whole chapters, and then the other questions.

    `own` holds the instructor's problems. `answers` names definitions that
    answer a question in this notebook, or in one that goes out with it.
    """
    whole = assignment.chapters
    notebook = notebooks.chapter([*whole, "01"][0], repository)
    cells = [c for n in whole for c in chapter_cells(n, answers, repository)]
    if not whole:
        kept = ("kernelspec", "language_info")
        notebook["metadata"] = {k: notebook["metadata"][k] for k in kept}
        setup = notebooks.code_cells(notebook["cells"])[0]
        cells = [_text(f"# {assignment.title}"), setup]
        cells.append(_code("from transformer_lab import check"))
        setup["execution_count"] = None
    if listed := " ".join(f'"{name}"' for name in assignment.packages):
        cells.insert(1, _code(f"%pip install -q {listed}"))
    # A question may use the names that its chapter's first cell imports.
    others = set(map(catalogue.chapter_of, assignment.coded)) - {"", *whole}
    for number in sorted(others):
        theirs = notebooks.chapter(number, repository)["cells"]
        cells.append(_code(text_of(notebooks.code_cells(theirs)[1])))

    frozen = freeze([own[name] for name in assignment.coded if name in own])
    mine = {each.name: each for each in read_problems(frozen)}
    if mine:
        carrier = _code(
            "# @title The checks of the instructor's problems\n"
            "from transformer_lab.checking.catalogue import add_problems\n\n"
            f"add_problems({frozen!r})"
        )
        cells.append(carrier | {"metadata": notebooks.FOLDED})
    present = {tagged(cell, "exercise") for cell in cells}
    for question in assignment.questions:
        if question.name not in present:
            cells += _question_cells(question, mine, repository)

    name = assignment.name
    which = f"paper {name}" if name else f"chapter {whole[0]}"
    extra = "".join(f"`{package}`, " for package in assignment.packages)
    rows = [
        f"| `{q.name}` | {q.points:g}{', as practice' * q.practice} |"
        for q in assignment.questions
    ]
    table = "\n".join(["| Question | Points |", "|---|---|", *rows])
    opening = [notebooks.MARK.format(notebooks.FORMAT, which), INSTRUCTIONS]
    opening += [ALLOWED.format(extra), table]
    if any(question.practice for question in assignment.questions):
        opening.append("Practice is counted apart from your mark.")
    cells.insert(1, _text("\n\n".join(opening)))
    for position, cell in enumerate(cells):
        cell["id"] = f"cell-{position}"
    return notebook | {"cells": cells, "nbformat_minor": 5}


def with_answers(student: Notebook, solved: dict[str, Exercise]) -> Notebook:
    """The students' notebook, with every question's stub filled in."""
    cells = []
    for cell in student["cells"]:
        if found := solved.get(tagged(cell, "exercise") or ""):
            alias = f"my_{found.name} = {found.solution.__name__}"
            cell = cell | {"source": f"{found.solution_source}\n\n\n{alias}"}
        cells.append(cell)
    return student | {"cells": cells}


def _question_cells(
    question: Question, own: dict[str, Problem], repository: Path
) -> list[Cell]:
    name, worth = question.name, f"{question.points:g} point"
    heading = f"## `{name}` ({worth}{'s' * (question.points != 1)})\n\n"
    if question.text:
        prompt = notebooks.ANSWER.format(name)
        return [_text(heading + question.text), _text(prompt)]
    found = own.get(name) or catalogue.find(name)
    if isinstance(found, Exercise):
        statement, *hints = _from_its_chapter(name, repository)
    else:
        statement, hints = found.statement, []
    return [
        _text(heading + statement),
        _code(found.stub_source, f"exercise:{name}"),
        *map(_text, hints),
        _code(f'check("{name}", my_{name})', f"check:{name}"),
    ]


def _from_its_chapter(name: str, repository: Path) -> list[str]:
    """An exercise's statement, and then its hints."""
    number = catalogue.chapter_of(name)
    cells = notebooks.chapter(number, repository)["cells"]
    place = [tagged(cell, "exercise") for cell in cells].index(name)
    above = [text_of(c) for c in cells[:place] if c["cell_type"] == "markdown"]
    statement = re.split(r"(?m)^#+ .*\n+", above[-1])[-1]
    if statement.startswith("<details>"):  # the last exercise's hint
        statement = ""
    title = text_of(cells[0]).partition("\n")[0].removeprefix("# ")
    section = re.findall(r"(?m)^## (.*)", "\n".join(above))[-1]
    source = f'This comes from "{section}" in chapter {int(number)}'
    source += f", *{title}*."
    if "NotImplementedError" not in text_of(cells[place]):
        source += " The function below has a fault. Repair it."
    texts = [f"{statement}\n\n{source}".strip()]
    if cells[place + 1]["cell_type"] == "markdown":
        texts.append(text_of(cells[place + 1]))
    return [notebooks.without_links(text) for text in texts]


def chapter_cells(
    number: str, answers: Collection[str], repository: Path
) -> list[Cell]:
    """The chapter, with no solutions and no outputs but its diagrams."""
    book = notebooks.chapter(number, repository)["cells"]
    cells: list[Cell] = []
    after_exercise = False
    for position, cell in enumerate(book, start=1):
        after_exercise |= tagged(cell, "exercise") is not None
        solved, shown = tagged(cell, "solution"), tagged(cell, "source")
        prose = cell["cell_type"] == "markdown"
        if (solved and prose) or tagged(cell, "book-only") is not None:
            continue
        if solved:
            home = vars(catalogue.find(solved))["solution"].__module__
            if lines := _imports_for(cell, home, cells, book[position:]):
                cells.append(_code("\n".join(["# Used further on.", *lines])))
        # The book prints no answer above its exercise, but any of the
        # package's code below one may hold that answer in other words.
        elif shown and (after_exercise or shown.split(".")[-1] in answers):
            home = resolve_name(f"transformer_lab.{shown}").__module__
            lines = _imports_for(cell, home, cells, book[position:])
            cells.append(_code("\n".join([WITHHELD, *lines])))
        elif prose:
            text = notebooks.without_links(text_of(cell))
            cells.append(cell | {"source": text})
        else:
            kept = [] if tagged(cell, "diagram") is None else cell["outputs"]
            cells.append(cell | {"execution_count": None, "outputs": kept})
    return cells


def _imports_for(
    cell: Cell, module: str, earlier: list[Cell], later: list[Cell]
) -> list[str]:
    """Import what later cells took from this one, so that Run All works."""
    used: set[str] = set()
    for node in _statements(later)[::-1]:
        used = used - bound_names(node) | global_names(node)
    # The last statement to bind a name, among the cells that stay.
    latest = {n: s for s in _statements(earlier) for n in bound_names(s)}
    used -= {name for name in latest if isinstance(latest[name], IMPORT)}
    lines = []
    for node in ast.parse(text_of(cell)).body:
        for name in sorted(bound_names(node) & used):
            if isinstance(node, IMPORT):
                lines.append(ast.unparse(node))
            elif hasattr(resolve_name(module), name):
                lines.append(f"from {module} import {name}")
    return list(dict.fromkeys(lines))


def _statements(cells: list[Cell]) -> list[ast.stmt]:
    code = [
        c for c in notebooks.code_cells(cells) if not tagged(c, "solution")
    ]
    return ast.parse("\n".join(map(text_of, code))).body


def _text(source: str) -> Cell:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _code(source: str, *tags: str) -> Cell:
    cell: Cell = {"cell_type": "code", "execution_count": None, "outputs": []}
    return cell | {"metadata": {"tags": list(tags)}, "source": source}
