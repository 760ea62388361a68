"""What each chapter says about itself, in its notebook's metadata."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tools import NOTEBOOKS
from transformer_lab.checking.catalogue import PRIMER
from transformer_lab.errors import LabError


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """The fields from `part` on are the notebook's `course` metadata."""

    path: Path
    title: str
    cpu_seconds: int  # of the run that saved its outputs

    part: str
    question: str
    study_minutes: int
    graded_minutes: int
    needs: list[str] = field(default_factory=list)  # chapters, such as "06"
    helped_by: list[str] = field(default_factory=list)
    also_needs: str = ""
    data: list[str] = field(default_factory=list)
    models: list[dict[str, Any]] = field(default_factory=list)

    @property
    def number(self) -> str:
        return number_of(self.path)


def number_of(path: Path) -> str:
    """What follows "ch" in the names of a notebook's folder and exercises."""
    return PRIMER if path.stem == "primer" else path.name[:2]


def describe(notebook: dict[str, Any], path: Path) -> Chapter:
    heading = "".join(notebook["cells"][0]["source"]).partition("\n")[0]
    try:
        return Chapter(
            path=path,
            title=heading.removeprefix("# "),
            cpu_seconds=notebook["metadata"].get("cpu_seconds", 0),
            **notebook["metadata"].get("course", {}),
        )
    except TypeError as error:
        raise LabError(
            f"Mend the `course` metadata of {path.name}: {error}. "
            "book/contributing.md lists its fields."
        ) from None


def chapters() -> list[Chapter]:
    """The numbered chapters, which have slides and graded problems."""
    return [
        describe(json.loads(path.read_text("utf-8")), path)
        for path in sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    ]
