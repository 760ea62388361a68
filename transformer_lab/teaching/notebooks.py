"""Find the course's notebooks, and read the ones that students hand in."""

import json
import re
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from transformer_lab.checking import catalogue
from transformer_lab.errors import LabError

PACKAGE = Path(__file__).parents[1]
FORMAT = 2
# In a cell's text, because editors and upload forms strip metadata.
MARK = "<!-- transformer-lab assignment, format {}, {} -->"
MARK_PATTERN = re.compile(MARK.format(r"(\d{1,4})", r"(chapter|paper) (\w+)"))
ANSWER = "**Your answer to `{}`** (double-click, and write below this line):"
DEFINITION = re.compile(r"(?m)^[ \t]*(?:def +|class +|)my_(\w+) *[(:=]")

# Colab folds a cell that has this view; JupyterLab reads the rest.
FOLDED = {"cellView": "form", "jupyter": {"source_hidden": True}}

Cell = dict[str, Any]


def chapter_notebooks() -> dict[str, Path]:
    """The notebook of each chapter that has exercises, by its number."""
    in_wheel = PACKAGE / "assets" / "notebooks"
    folder = in_wheel if in_wheel.is_dir() else PACKAGE.parent / "notebooks"
    return {
        path.name[:2]: path
        for path in sorted(folder.glob("[0-9][0-9]_*.ipynb"))
        if path.name[:2] in catalogue.chapters()
    }


def text_of(cell: Cell) -> str:
    return "".join(cell.get("source") or "")


def tagged(cell: Cell, kind: str) -> str | None:
    """The NAME of a cell's `kind:NAME` tag, if it has one."""
    for tag in cell["metadata"].get("tags", []):
        if tag.partition(":")[0] == kind:
            return tag.partition(":")[2]
    return None


def without_links(text: str) -> str:
    """Spell out links to the book's other files, for a notebook on its own."""

    def words(link: re.Match[str]) -> str:
        label, chapter = link.groups()
        if label[0].isupper() and not label.lower().startswith("chapter"):
            label = f"*{label}*"  # a title
        if chapter is None:
            return f"{label} (in the book)"
        named = re.search(rf"(?i)chapter\s+{int(chapter)}\b", label)
        return label if named else f"{label} (chapter {int(chapter)})"

    link = r"\[([^\]]+)\]\((?:(\d\d)_|primer\.|\.\./)[^)\s]+\)"
    return re.sub(link, words, text)


@dataclass(frozen=True)
class Work:
    """The text of one notebook or script that was handed in."""

    file: str
    code: list[str]  # of each code cell
    written: dict[str, str]  # the answer to each written question
    paper: str  # the instructor's own assignment that it came from, if any
    chapters: list[str]
    format: int
    handout: bool  # does it bear the mark that `assign` leaves?

    def mentions(self, name: str) -> bool:
        return any(re.search(rf"\b(my_)?{name}\b", text) for text in self.code)


def is_notebook(file: str) -> bool:
    """Some browsers save one as .ipynb.txt or .ipynb.json."""
    return bool(re.search(r"(?i)\.ipynb[^/]*(?<!\.py)(?<!\.zip)$", file))


def read_work(file: str, content: bytes) -> Work:
    """Read a notebook or script, trusting only its text. Raises LabError."""
    try:
        if is_notebook(file):
            cells = [
                (cell.get("cell_type") == "code", text_of(cell))
                for cell in json.loads(content)["cells"]
            ]
        else:  # as Jupyter, Colab and editors export a notebook
            pieces = re.split(r"(?m)^# (?:%%|In\[).*", decode_source(content))
            cells = [(True, piece) for piece in pieces]
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        SyntaxError,
        RecursionError,
    ):
        raise LabError("The file is corrupt, or is not a notebook.") from None
    code = [text for is_code, text in cells if is_code]
    marks = MARK_PATTERN.findall("\n".join(text for _, text in cells))
    if (format := max((int(m[0]) for m in marks), default=0)) > FORMAT:
        raise LabError(
            f"The notebook has format {format}, and this version reads up to "
            f"format {FORMAT}. Upgrade transformer-lab."
        )
    papers = [name for _, kind, name in marks if kind == "paper"]
    chapters = {name for _, kind, name in marks if kind == "chapter"}
    for number in chapters - set(catalogue.chapters()):
        raise LabError(f"This version has no chapter {number}.")
    defined = set(DEFINITION.findall("\n".join(code)))
    chapters |= {
        h.stem[2:] for name, h in catalogue.homes() if name in defined
    }
    return Work(
        file,
        code,
        _written(cells),
        papers[0] if papers else "",
        [] if papers else sorted(chapters),
        format or FORMAT,
        bool(marks),
    )


def _written(cells: list[tuple[bool, str]]) -> dict[str, str]:
    """What follows each question's prompt or, if that is gone, its cell."""
    prompt = re.escape(ANSWER).replace(r"\{\}", r"(\w+)")
    text = "\0".join(text for _, text in cells)
    _, *parts = re.split(rf"{prompt}|## `(\w+)` \(", text)
    answers = {}
    for prompted, headed, rest in zip(*[iter(parts)] * 3, strict=True):
        rest = rest if prompted else rest.partition("\0")[2]
        # In an exported script, the text is a string or a comment.
        rest = re.sub(r"(?m)^#+ ?", "", rest.partition('"""')[0])
        answers[prompted or headed] = rest.replace("\0", "\n").strip()
    return answers
