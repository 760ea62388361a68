"""The glossary's entries, from each chapter's `terms.toml`."""

import re
import tomllib
from dataclasses import dataclass, field

from tools import CHAPTERS

AMERICAN = {
    "isation": "ization",
    "ise": "ize",
    "ising": "izing",
    "elling": "eling",
}


@dataclass(frozen=True)
class Term:
    name: str
    section: str  # the heading under which the chapter explains it
    means: str
    also: list[str] = field(default_factory=list)  # other names for it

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
    return [Term(name, **entry) for name, entry in entries.items()]
