"""What every saved chapter must satisfy, short of being run."""

import re
from collections.abc import Iterator

from nbformat import NotebookNode

from tools.notebooks.cells import generated_tag, tags
from tools.notebooks.course import Chapter
from tools.notebooks.execution import printed
from tools.notebooks.names import reused

# Jupyter Book renders these; Colab or JupyterLab shows them raw or broken.
BOOK_ONLY = re.compile(
    r"(```|:::)\{\w|\{[\w:]+\}`|^\(\S+\)=$|\[!(TIP|NOTE|WARNING)\]|\[\^\w+\]"
    r"|\\\$|!\[[^\]]*\]\(|<img |class=\"alert|<summary>[^<]*\$"
    r"|\]\([^):]*#[^)]*\)",
    re.MULTILINE,
)
LOCAL_PATH = re.compile(r"(?<![\w.])/(work|root|tmp|home|Users|opt)/|C:\\")
COLUMNS = 79


def faults(notebook: NotebookNode) -> list[str]:
    found = [*structure_faults(notebook.cells), *reused(notebook.cells)]
    for cell in notebook.cells:
        check = code_faults if cell.cell_type == "code" else prose_faults
        opening = cell.source.partition("\n")[0][:40]
        found += [f"{fault}, in `{opening}`" for fault in check(cell)]
    return found


def opening_faults(opening: str, chapter: Chapter) -> Iterator[str]:
    """The first cell tells the reader what the metadata tells the tables."""
    text = " ".join(opening.split())
    needs, _, time = text.partition("**You need**")[2].partition("**Time:**")
    if set(re.findall(r"\]\((\d\d)_", needs)) != {
        *chapter.needs,
        *chapter.helped_by,
    }:
        yield "**You need** does not link the chapters in the metadata"
    if f"about {chapter.study_minutes} minutes" not in time:
        yield f"**Time:** should say about {chapter.study_minutes} minutes"
    if ("downloads no data" in time) == bool(chapter.data or chapter.models):
        yield "**Time:** and the metadata disagree about downloads"


def prose_faults(cell: NotebookNode) -> Iterator[str]:
    if match := BOOK_ONLY.search(cell.source):
        yield f"markup that Colab does not render ({match[0]})"
    if re.search(r"</summary>(?!\n\n)|(?<!\n\n)</details>", cell.source):
        yield "no blank line around the body of <details>"
    if re.search(r"(?m)^[^#\n].*[\w,]\n1\. ", cell.source):
        yield 'a sentence wrapped before "1.", which starts a list'


def code_faults(cell: NotebookNode) -> Iterator[str]:
    if cell.execution_count is None:
        yield "saved without being run"
    if any(len(line) > COLUMNS for line in cell.source.splitlines()):
        yield f"a line over {COLUMNS} columns"
    if "myst_nb" in cell.source:
        yield "an import that only the book has"
    if {"raises-exception", "nbval-skip", "skip-execution"} & set(tags(cell)):
        yield "a tag that keeps the cell from being tested"
    if LOCAL_PATH.search(printed(cell)):
        yield "a local path in the output"
    if cell.outputs and (generated_tag(cell) or "").startswith("solution:"):
        yield "a folded solution with output"
    for output in cell.outputs:
        if output.output_type == "error" or output.get("name") == "stderr":
            yield "a saved error or warning"
        picture = any(k.startswith("image/") for k in output.get("data", {}))
        if picture and not output.metadata.get("alt"):
            yield "a figure with no alt text"


def structure_faults(cells: list[NotebookNode]) -> Iterator[str]:
    code = [cell for cell in cells if cell.cell_type == "code"]
    if [i for i, cell in enumerate(code) if "setup" in tags(cell)] != [0]:
        yield "the first code cell, and no other, must be tagged setup"
    place = {tag: i for i, cell in enumerate(cells) for tag in tags(cell)}
    names = [tag[9:] for tag in place if tag.startswith("exercise:")]
    if len(names) < 3:
        yield "fewer than three exercises"
    previous = 0
    for name in names:
        stub, check, solution = (
            place.get(f"{kind}:{name}", -1)
            for kind in ("exercise", "check", "solution")
        )
        if not stub < check < solution:
            yield f"{name} needs a stub, a check and a solution, in that order"
            continue
        around = "".join(cell.source for cell in cells[previous:solution])
        if not re.search(r"<summary>[^<]*hint", around, re.IGNORECASE):
            yield f"{name} has no folded hint"
        if gives_away(cells[solution].source, cells[:stub]):
            yield f"the solution of {name} is printed above the exercise"
        previous = solution


def gives_away(solution: str, earlier: list[NotebookNode]) -> bool:
    """Does one earlier cell hold every statement of the solution's body?"""
    code = re.sub(r'(?s)""".*?"""|#[^\n]*', "", solution)
    body = re.split(r"(?m)^(?:def .*|class .*|\).*):$", code, maxsplit=1)[-1]
    lines = {line.strip() for line in body.splitlines()} - {""}
    return any(
        lines <= {line.split("#")[0].strip() for line in c.source.splitlines()}
        for c in earlier
    )
