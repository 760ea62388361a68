"""The sheet and the files beside it, and the instructor's edits to them.

The record holds what each run wrote, so an edit shows even in an old copy of a
sheet. It holds every edit too, under a digest of the answer that was marked.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformer_lab.errors import LabError
from transformer_lab.files import write_whole
from transformer_lab.teaching import sheets
from transformer_lab.teaching.answers import written_digest
from transformer_lab.teaching.grades import Grade
from transformer_lab.teaching.sheets import as_text, number

FORMAT = 2
ATTENTION = "needs your attention"
FIRST = "submission student late chapter points possible practice".split()
FIRST.append("practice possible")
LAST = ["adjustment", ATTENTION, "notes", "comment", "run"]
WRITTEN = ["question", "submission", "answer", "points", "out of", "comment"]
COMPANIONS = (
    "record.json written.csv written.html mistakes.csv canvas.csv moodle.csv "
    "feedback.zip feedback"
).split()
LONGEST_ANSWER = 30_000  # characters; a spreadsheet's cell holds few more
ANY = ""  # in place of a digest, for an edit that holds whatever the answer

Row = dict[str, str]
Edit = tuple[str, str, str, str]  # the row, column, digest and new cell


class Gradebook:
    """Opening one reads the instructor's edits, or says what is wrong."""

    def __init__(self, sheet: Path) -> None:
        self.sheet = sheet
        self.record: dict[str, Any] = {
            "seed": secrets.randbits(63),
            "runs": [],  # the cells that each wrote, by row and column
            "digests": {},  # of the answers that those cells were for
            "marks": {},  # the edits, by row, column and digest
            "reports": {},  # the autograder's, by a digest of all it was given
            "files": {},  # a digest of each, as it was written
            "sent": [],  # the rows that have had a file
            "titles": [],
        }
        if (path := self.beside("record.json")).exists():
            try:
                self.record |= json.loads(path.read_bytes())
            except (ValueError, TypeError):
                raise LabError(f"{path} is damaged. Change --csv.") from None
            if self.record.get("format", 0) > FORMAT:
                raise LabError(f"{path} is newer. Upgrade transformer-lab.")
        self.rows = {
            _key(row["submission"]) or f"\0{place}": row
            for place, row in enumerate(self._read(sheet, FIRST[:1]))
        }
        self.writing = {
            (row["question"], _key(row["submission"])): row
            for row in self._read(self.beside("written.csv"), WRITTEN[:4])
        }
        self._read_edits()

    def beside(self, name: str) -> Path:
        return self.sheet.with_name(f"{self.sheet.stem}_{name}")

    def _read(self, path: Path, needed: list[str]) -> list[Row]:
        if not path.exists() or not (rows := sheets.read_rows(path)):
            return []
        if not self.record["runs"] or not set(needed) <= set(rows[0]):
            raise LabError(
                f"{path} exists and is not a sheet that grade wrote, or its "
                f"{self.beside('record.json').name} is gone. Choose "
                "another name."
            )
        return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]

    def _marks(self, key: str, column: str) -> Row:
        return self.record["marks"].setdefault(key, {}).setdefault(column, {})

    def _read_edits(self) -> None:
        for key, kept in self.record.pop("edits", {}).items():  # of format 1
            for column, cell in kept.items():
                self._marks(key, column)[self._undated(key, column)] = cell
        found: list[Edit] = []
        for (name, key), row in self.writing.items():
            cells = {f"{name} comment": row.get("comment", "")}
            if "run" in row:
                cells[name] = row["points"]
            elif row["points"]:  # in format 1, the row's text is the answer
                mark = _checked(row["points"], name, key)
                self._marks(key, name)[written_digest(row["answer"])] = mark
            found += self._changes(key, row, cells)
        for key, row in self.rows.items():
            found += self._changes(key, row, row)
        edits: dict[tuple[str, str, str], str] = {}
        for key, column, answer, cell in found:
            first = edits.setdefault((key, column, answer), cell)
            if number(first) != number(cell):
                raise LabError(f"The sheets disagree on {column} of {key}.")
            self._marks(key, column)[answer] = cell

    def _changes(self, key: str, row: Row, cells: Row) -> Iterator[Edit]:
        """The cells that differ from what the row's own run wrote."""
        runs = self.record["runs"][: int(number(row.get("run", "")) or 10**9)]
        if not (numbers := [n for n, run in enumerate(runs) if key in run]):
            return  # the instructor added the row
        was = runs[numbers[-1]][key]
        digests = self.record["digests"].get(f"{numbers[-1] + 1} {key}", {})
        for column, cell in cells.items():
            before = was.get(column, "")
            if column == "comment" or column.endswith(" comment"):
                answer, changed = ANY, cell != before
            elif column == "adjustment":
                cell = _checked(cell, column, key)
                answer, changed = ANY, cell != before
            elif column in was:
                cell = _checked(cell, column, key)
                answer = digests.get(column) or self._undated(key, column)
                changed = number(cell) != number(before)
            else:
                continue
            if changed:
                yield key, column, answer, cell

    def _undated(self, key: str, column: str) -> str:
        """Format 1 kept no digests, so go by what the answer earned then."""
        rows = [run[key] for run in self.record["runs"] if key in run]
        return f"earned {next(r[column] for r in rows if column in r) or 0}"

    def admit(self, grades: list[Grade]) -> None:
        """Refuse grades that would spoil the marks that are in the sheet."""
        titles = {part for g in grades for part in g.chapter.split(", ")}
        earlier = ", ".join(self.record["titles"])
        if earlier and titles.isdisjoint(earlier.split(", ")):
            raise LabError(f"{self.sheet} is another assignment's sheet.")
        sent = self.rows.keys() & self.record["sent"]
        for grade in grades:
            if grade.handed_in.files:
                sent.add(_key(grade.submission))
            elif _key(grade.submission) in sent:
                raise LabError(
                    f"{grade.submission} was graded before, and has no file "
                    "now. Grade the whole class again, with the late work. "
                    "If the file was not theirs, delete their row."
                )
        self.record |= {"sent": sorted(sent), "titles": sorted(titles)}

    def apply(self, grade: Grade) -> None:
        """Give a grade the instructor's marks for the answers that it has."""
        key, earned = _key(grade.submission), grade.earned
        for former in set(map(_key, grade.handed_in.former)) - {key}:
            # The file had a row of its own, until the roster matched it.
            self.rows.setdefault(key, self.rows.pop(former, {}))
            for column, marks in self.record["marks"].pop(former, {}).items():
                self._marks(key, column).update(marks)
        earned["points"] = sum(earned[n] for n in grade.assignment.counted)
        for column, answer in grade.digests.items():
            marks = self._marks(key, column)
            if (undated := f"earned {earned[column]:g}") in marks:
                marks[answer] = marks.pop(undated)
            if (mark := number(marks.get(answer, ""))) is not None:
                grade.by_hand[column] = mark
            elif answer not in marks and any(marks.values()):
                last = [*filter(None, marks.values())][-1]
                doubt = f"your {last} was for an earlier answer"
                if column not in grade.written:
                    doubt += f", and the checks now give {earned[column]:g}"
                grade.doubts[column] = doubt
        for column in ["points", *grade.written]:
            name = "comment" if column == "points" else f"{column} comment"
            grade.comments[column] = self._marks(key, name).get(ANY, "")
        grade.adjustment = self._marks(key, "adjustment").get(ANY, "")

    def feedback_path(self, grade: Grade) -> Path:
        """Inside the feedback folder, and short enough, whatever the name."""
        label = grade.submission
        name = re.sub(r'[\\/:*?"<>|\x00-\x1f\ud800-\udfff]', "_", label)
        short = name.encode()[:120].decode(errors="ignore").lstrip(".")
        if short != label:
            short += f" {_checksum(label.encode(errors='replace'))[:6]}"
        return self.beside("feedback") / f"{short}.txt"

    def is_theirs(self, path: Path) -> bool:
        """Did the instructor write this file, or change it?"""
        ours = self.record["files"].get(self._name(path))
        return path.exists() and _checksum(path.read_bytes()) != ours

    def _name(self, path: Path) -> str:
        return path.relative_to(self.sheet.parent).as_posix()

    def save(self, grades: list[Grade], files: dict[Path, bytes]) -> None:
        """Write the sheets and the record, together with `files`."""
        for path, content in files.items():
            self.record["files"][self._name(path)] = _checksum(content)
        self.record["runs"].append({})
        for grade in grades:
            self._enter(grade, str(len(self.record["runs"])))
        ordered = sorted(grades, key=lambda grade: grade.chapter)
        names = [name for grade in ordered for name in grade.earned]
        rows = list(self.rows.values())
        files[self.sheet] = _table([*FIRST, *names, *LAST], rows)
        if rows := [self.writing[key] for key in sorted(self.writing)]:
            files[self.beside("written.csv")] = _table(WRITTEN, rows)
        record = json.dumps(self.record | {"format": FORMAT}).encode()
        write_whole(files | {self.beside("record.json"): record})

    def _enter(self, grade: Grade, run: str) -> None:
        """Rows and columns that the instructor added stay."""
        person, key = grade.handed_in, _key(grade.submission)
        shown = grade.finished or "points" in grade.by_hand
        late, points = "late" * person.late, grade.points if shown else None
        values = person.label, person.name, late, grade.chapter, points
        texts = map(as_text, (*values, grade.possible, *grade.total(True)))
        row = dict(zip(FIRST, texts, strict=True))
        cells = {name: as_text(mark) for name, mark in grade.marks.items()}
        cells |= {"points": row["points"], "adjustment": grade.adjustment}
        cells["comment"] = grade.comments["points"]
        row |= cells | {"notes": as_text(grade.notes()), "run": run}
        row[ATTENTION] = as_text(grade.attention())
        self.rows[key] = self.rows.get(key, {}) | row
        worth = {q.name: q.points for q in grade.assignment.questions}
        for name, text in grade.written.items():
            text = re.sub(r"\(data:[^)]*\)", "(image)", text)
            text = re.sub(r"\n+", " ¶ ", text)[:LONGEST_ANSWER]
            cells[f"{name} comment"] = grade.comments[name]
            entry = self.writing.setdefault((name, key), {})
            entry |= {"question": name, "submission": row["submission"]}
            entry |= {"answer": as_text(text), "out of": as_text(worth[name])}
            entry |= {"points": cells[name], "comment": grade.comments[name]}
            entry[ATTENTION] = "" if cells[name] else grade.doubts[name]
            entry["run"] = run
        self.record["runs"][-1][key] = cells
        self.record["digests"][f"{run} {key}"] = grade.digests


def _checked(cell: str, column: str, key: str) -> str:
    cell = cell.strip().lstrip("'")
    unit = "%" if column == "adjustment" else ""
    if cell and number(cell.removesuffix(unit)) is None:
        raise LabError(f"{column} of {key} is {cell!r}, and not a number.")
    return cell


def _key(label: str) -> str:
    """A row goes by its id, if it has one: a name may be spelt two ways."""
    cell = as_text(label).lstrip("'").strip()  # a spreadsheet may drop a '
    return found[0] if (found := re.search(r"\([^()]+\)$", cell)) else cell


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _table(columns: list[str], rows: list[Row]) -> bytes:
    header = list(dict.fromkeys([*columns, *(c for row in rows for c in row)]))
    cells = [[row.get(column, "") for column in header] for row in rows]
    return sheets.table([header, *cells])
