"""The files that Canvas and Moodle take back. They hold no doubtful mark."""

import io
import re
import zipfile

from transformer_lab.teaching.grades import Grade
from transformer_lab.teaching.roster import Roster, plain
from transformer_lab.teaching.sheets import as_text, no_formula, number, table

CANVAS = ["SIS User ID", "SIS Login ID", "Section"]


class Upload:
    """The roster's column for this assignment, and what it holds already."""

    def __init__(self, roster: Roster, titles: list[str]) -> None:
        self.roster, self.refusal = roster, roster.refusal
        self.title, self.column, self.most = titles[0], 0, ""
        if roster.platform == "Moodle":
            self.column = roster.most - 1
            self.most = roster.rows[0][roster.most]
            return
        # Canvas puts its own number after the name of an existing column.
        columns = [c for c in roster.header if re.search(r" \(\d+\)$", c)]
        named = [c for c in columns if _is_one_of(c, titles)]
        limits = [row for row in roster.rows if "Points Possible" in row[0]]
        if len(named) == 1 and limits:
            self.title, self.column = named[0], roster.header.index(named[0])
            self.most = limits[0][self.column]
        if columns and not number(self.most):
            self.refusal = (
                f'The roster needs one column for "{self.title}", with its '
                f"Points Possible. Choose with --column: {', '.join(columns)}."
            )

    def hold_back(self, grades: list[Grade]) -> None:
        """Doubt a zero over an existing mark, and any mark over an excusal."""
        # `Roster.complete` keeps the roster's order, and puts strays last.
        for person, grade in zip(self.roster.people, grades, strict=False):
            held = person.row[self.column].strip() if self.column else ""
            if held.upper() == "EX":
                grade.doubts["points"] = "the gradebook says EX (excused)"
            elif held and number(held) != 0 and not grade.handed_in.files:
                grade.doubts["points"] = f"no file; the gradebook has {held}"

    def table(self, grades: list[Grade]) -> bytes:
        roster, most = self.roster, number(self.most) or grades[0].possible
        marks = {
            g.handed_in.account: round(g.points / g.possible * most, 2)
            for g in grades
            if g.handed_in.account and g.finished and g.possible
        }
        if roster.platform == "Moodle":
            rows, point = [roster.header], "," if "," in self.most else "."
            for person in roster.people:
                # A lone dash is Moodle's empty date, and is no formula.
                row = [c if c == "-" else no_formula(c) for c in person.row]
                if person.id in marks:
                    mark = f"{marks[person.id]:.2f}"
                    row[self.column] = mark.replace(".", point)
                rows.append(row)
            return table(rows)
        # Canvas erases a mark whose cell is blank, so such a row is left out.
        rows = [["Student", "ID", *CANVAS, self.title]]
        rows.append(["Points Possible", "", "", "", "", as_text(most)])
        for person in (p for p in roster.people if p.id in marks):
            about = dict(zip(roster.header, person.row, strict=True))
            row = [person.name, person.id, *(about.get(c, "") for c in CANVAS)]
            rows.append([*map(as_text, row), as_text(marks[person.id])])
        return table(rows)


def _is_one_of(column: str, titles: list[str]) -> bool:
    spellings = plain(column), plain(column.rpartition(" ")[0])
    return any(plain(title) in spellings for title in titles)


def zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # undated, so always the same
            entry.external_attr = (0o644 if ".txt" in name else 0o755) << 16
            archive.writestr(entry, content)
    return packed.getvalue()
