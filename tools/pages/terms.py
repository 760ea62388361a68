"""The glossary's entries, from the book's and each chapter's `terms.toml`."""

import re
import tomllib
from dataclasses import dataclass, field

from tools import CHAPTERS, ROOT

SHARED = tomllib.loads((ROOT / "book/terms.toml").read_text("utf-8"))
AMERICAN = {
    "isation": "ization",
    "ise": "ize",
    "ising": "izing",
    "elling": "eling",
}


@dataclass(frozen=True)
class Term:
    name: str
    means: str
    chapter: str
    section: str = ""  # the heading under which the chapter explains it
    also: list[str] = field(default_factory=list)  # other names for it

    @property
    def anchor(self) -> str:
        """The id of its entry on the glossary's page."""
        return "term-" + re.sub(r"\W+", "-", self.name.lower())

    def spellings(self) -> set[str]:
        """What someone might type into the search box to find it."""
        found = {name.lower() for name in (self.name, *self.also)}
        for british, american in AMERICAN.items():
            ending = rf"(?<=\w{{3}}){british}(?=[rd]?\b)"
            found |= {re.sub(ending, american, name) for name in found}
        found |= {name.replace("-", " ") for name in found}
        return found | {f"{name}s" for name in found if name[-1] != "s"}


def terms(chapter: str) -> list[Term]:
    path = CHAPTERS / f"ch{chapter}" / "terms.toml"
    entries = tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
    return [
        Term(name, chapter=chapter, **entry) for name, entry in entries.items()
    ]


def basic_terms() -> list[Term]:
    return [Term(name, **entry) for name, entry in SHARED["basic"].items()]


def all_terms() -> list[Term]:
    """Every entry, from A to Z."""
    found = basic_terms()
    for folder in CHAPTERS.glob("ch*"):
        found += terms(folder.name.removeprefix("ch"))
    return sorted(found, key=lambda term: term.name.lower())
