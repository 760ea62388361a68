"""A class's roster: who is in it, and whose each submission is."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from transformer_lab.errors import LabError
from transformer_lab.teaching.sheets import number, read_rows
from transformer_lab.teaching.submissions import Submission

HEADING = re.compile(r"(?i)name\b|\b(student|s?id|e-?mail|identifier)\b")
GROUP = re.compile(r"(?i)group|grup|team")
GROUPS = "If groups handed in, name them in a `Group` column of the roster."


@dataclass(frozen=True)
class Person:
    name: str
    id: str
    row: list[str]

    @cached_property
    def aliases(self) -> set[str]:
        """What could stand for them, among other words, in a file's name."""
        last, _, first = self.name.rpartition(",")
        words = _words(f"{first} {last}") or [""]
        orders = [words[n:] + words[:n] for n in range(len(words))]
        orders += [words[:1] + words[-1:], words[-1:] + words[:1]]
        ids = [self.id, *(c.split("@")[0] for c in self.row if "@" in c)]
        long = [each for each in map(plain, ids) if len(each) > 4]
        return {*map("".join, orders), *long}

    def has(self, alias: str) -> bool:
        return alias in self.aliases or alias in map(plain, self.row)

    def is_called(self, name: str) -> bool:
        """Is this how Canvas or Moodle would write their name?"""
        name = plain(name)
        whole = all(word in name for word in _words(self.name))
        # Blind marking calls them "Participant", as the first column does.
        return whole or name in plain(self.name + self.row[0])


class Roster:
    """Canvas's gradebook export, Moodle's worksheet, or any list of names."""

    def __init__(self, path: Path, platform: str) -> None:
        if not (rows := read_rows(path)):
            raise LabError(f"{path} is empty.")
        self.path, self.header = path, rows[0]
        self.platform = "Canvas" if "SIS Login ID" in rows[0] else platform
        self.by_id = self.platform in ("Canvas", "Moodle")
        self.refusal = ""  # why no upload can be trusted
        headed = self.by_id or any(map(HEADING.search, self.header))
        self.rows = rows = rows[headed:]
        self.groups = [i for i, c in enumerate(self.header) if GROUP.search(c)]
        if self.platform == "Canvas":
            # Its names take one column, or two: LastName and FirstName.
            if "ID" not in self.header[1:3]:
                raise LabError(f"{path} is not Canvas's gradebook export.")
            key = self.header.index("ID")
            found = [(", ".join(r[:key]), r[key], r) for r in rows if r[key]]
        elif self.platform == "Moodle":
            self.most = _maximum_column(rows, path)
            self.groups = self.groups or list(range(2, self.most - 1))
            found = [(r[1], re.sub(r"\D", "", r[0]), r) for r in rows]
        else:
            found = _listed(self.header * headed, rows)
        self.people = [Person(*each) for each in found]

    def complete(self, submissions: list[Submission]) -> list[Submission]:
        """One for each person, with all their files; then any of nobody's."""
        if any(i.startswith("anon_") for s in submissions for i in s.ids):
            raise LabError("An anonymous export has no ids for the roster.")
        everyone, strays, labels = [], [], Counter[str]()
        for person in self.people:
            label = person.name + f" ({person.id})" * bool(person.id)
            labels[label] += 1
            label += f" {labels[label]}" * (labels[label] > 1)
            # Only Moodle's English says so in a way that we can read.
            late = any(re.search(r"\d \w+ late\b", c) for c in person.row[2:])
            entry = Submission(label, {}, person.name, late=late)
            entry.account = person.id * self.by_id
            if any(cell.startswith("Submitted") for cell in person.row[2:]):
                entry.doubt = "not found, but the roster says Submitted"
            everyone.append(entry)
        for sent in submissions:
            if not (places := self._find(sent)):
                # Its number may be a group's, and equal to someone else's.
                label = sent.label + " unmatched" * bool(sent.account)
                strays.append(replace(sent, label=label, account=""))
            for entry in (everyone[place] for place in places):
                entry.files |= sent.files
                entry.late |= sent.late
                if len(places) == 1:  # a group would share one feedback file
                    entry.home = entry.home or sent.home
                entry.former += [sent.label] * (not sent.account)
        if len(strays) == len(submissions):
            raise LabError(f"No submission matches {self.path}. {GROUPS}")
        for entry in everyone if strays or self.refusal else []:
            entry.doubt = "not found, and some work could not be matched"
        if all(entry.files for entry in everyone) and not strays:
            self.refusal = ""  # a changed name, then: no member is left out
        self.strays = [each.label for each in strays]
        return everyone + strays

    def _find(self, sent: Submission) -> list[int]:
        """A group's members, or the only person who fits."""
        people = dict(enumerate(self.people))
        if sent.account:
            group = plain(sent.name) or None
            cells = [
                (i, people[i].row[c]) for i in people for c in self.groups
            ]
            members = sorted({i for i, cell in cells if plain(cell) == group})
            owner = [i for i in people if people[i].id == sent.account]
            if members or not owner or people[owner[0]].is_called(sent.name):
                return members or owner
            self.refusal = (
                f'"{sent.name}" is not the name of student {sent.account}, so '
                f"it may be a group's. {GROUPS}"
            )
            # Canvas gives a member's number. Moodle gives the group's own.
            return owner * (self.platform == "Canvas")
        for text in filter(plain, [*sent.ids, sent.name]):
            words = _words(text)
            ends = range(len(words) + 1)
            runs = {"".join(words[a:b]) for b in ends for a in range(b)}
            exact = [i for i in people if people[i].has(plain(text))]
            loose = [i for i in people if runs & people[i].aliases]
            if len(fits := exact or loose) == 1:
                return fits
        return []


def _listed(header: list[str], rows: list[list[str]]) -> list[Any]:
    """Names, and as ids the first other column in which all cells differ."""
    names = [i for i, c in enumerate(header) if "name" in c.lower()][:2] or [0]
    columns = enumerate(zip(*rows, strict=True))
    others = [cells for i, cells in columns if i not in names and all(cells)]
    ids = next((c for c in others if len(set(c)) == len(c)), [""] * len(rows))
    full = [" ".join(row[i] for i in names) for row in rows]
    return list(zip(full, ids, rows, strict=True))


def _words(text: str) -> list[str]:
    """Runs of letters, and of digits, without case or accents."""
    text = unicodedata.normalize("NFKD", text)
    text = "".join(c for c in text if not unicodedata.combining(c))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


@cache
def plain(text: str) -> str:
    """Without punctuation too, or the zeros that a spreadsheet drops."""
    return "".join(_words(text)).lstrip("0")


def _maximum_column(rows: list[list[str]], path: Path) -> int:
    """The headings are in the site's language, so go by what the cells hold.

    The maximum is the last column with one number all the way down.
    """
    for column, cells in reversed(list(enumerate(zip(*rows, strict=True)))):
        if len(set(cells)) == 1 and column > 2 and number(cells[0]):
            return column
    raise LabError(f"{path} is not Moodle's worksheet for a mark in points.")
