"""Find exercises and graded problems by the names of their files."""

import difflib
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from transformer_lab.checking.definition import Exercise
from transformer_lab.checking.graded import Problem, read_problems
from transformer_lab.errors import LabError

MODULES = Path(__file__).parents[1] / "exercises"
GRADED = MODULES.parent / "assets" / "graded"
ADDED: dict[str, Problem] = {}  # an instructor's own, brought by a handout
PRIMER = "_primer"  # in place of a number, as in exercises/ch_primer.py
STUB = re.compile(r"(?:def|class) my_(\w+)")


def chapters() -> list[str]:
    """The numbers, such as "06", of the chapters that have exercises."""
    return sorted({path.stem[2:] for path in MODULES.glob("ch[0-9][0-9]*")})


def exercises(chapter: str) -> list[Exercise]:
    """A chapter's exercises, whose solutions the book prints."""
    module = import_module(f"transformer_lab.exercises.ch{chapter}")
    return list(module.EXERCISES)


def problems(chapter: str) -> list[Problem]:
    """A chapter's graded problems, whose solutions the package lacks."""
    path = GRADED / f"ch{chapter}.json"
    return read_problems(path.read_text("utf-8")) if path.exists() else []


def add_problems(frozen: str) -> None:
    """Let `check` know the problems whose keys a handout carries."""
    ADDED.update({each.name: each for each in read_problems(frozen)})


def homes() -> list[tuple[str, Path]]:
    """Every stub's name and its file or package, found with no import."""
    files = {path: path for path in MODULES.glob("ch[0-9][0-9].py")}
    files |= {path.parent: path for path in MODULES.glob("ch*/__init__.py")}
    files |= {path: path for path in GRADED.glob("ch*.json")}
    return [
        (name, home)
        for home in sorted(files)
        for name in STUB.findall(files[home].read_text("utf-8"))
    ]


@cache
def _chapters_by_stub() -> dict[str, str]:
    return {name: path.stem[2:] for name, path in homes()}


def chapter_of(name: str) -> str:
    """The number of the chapter that sets it, or "" if none does."""
    return _chapters_by_stub().get(name, "")


def find(name: str) -> Exercise | Problem:
    """Look up an exercise or a graded problem. Raises LabError."""
    if name in ADDED:
        return ADDED[name]
    primer = MODULES / f"ch{PRIMER}.py"  # checked, but never assigned
    stubs = STUB.findall(primer.read_text("utf-8"))
    known = homes() + [(stub, primer) for stub in stubs]
    for path in (path for stub, path in known if stub == name):
        load = problems if path.suffix == ".json" else exercises
        for exercise in load(path.stem[2:]):
            if exercise.name == name:
                return exercise
    others = {stub for stub, _ in known} - {name}
    close = difflib.get_close_matches(name, others, n=1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    raise LabError(f'There is no exercise called "{name}".{hint}')
