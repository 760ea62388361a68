"""Write a class's results: the spreadsheet, feedback and common mistakes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from transformer_lab.checking import Report
from transformer_lab.files import write_whole

FIRST_COLUMNS = ["submission", "chapter", "points", "possible"]
LONGEST_NOTE = 240


@dataclass(frozen=True)
class Grade:
    """One submission's result. `fault` says why a file was not marked."""

    submission: str  # its path within the folder
    chapter: str = ""
    reports: dict[str, Report] = field(default_factory=dict)
    fault: str = ""

    @property
    def points(self) -> int:
        return sum(report.passed for report in self.reports.values())


def companions(sheet: Path) -> tuple[Path, Path]:
    """The feedback folder and the table of mistakes that go with `sheet`."""
    return (
        sheet.with_name(f"{sheet.stem}_feedback"),
        sheet.with_name(f"{sheet.stem}_mistakes.csv"),
    )


def write_results(grades: list[Grade], sheet: Path) -> None:
    by_chapter = sorted(grades, key=lambda grade: grade.chapter)
    names = list(dict.fromkeys(n for g in by_chapter for n in g.reports))
    rows = [
        [
            grade.submission,
            grade.chapter,
            grade.points,
            len(grade.reports) or "",
            *(
                int(grade.reports[name].passed)
                if name in grade.reports
                else ""
                for name in names
            ),
            grade.fault or _notes(grade),
        ]
        for grade in grades
    ]
    feedback, mistakes = companions(sheet)
    header = ["exercise", "mistake", "submissions"]
    files = {
        sheet: _table([[*FIRST_COLUMNS, *names, "notes"], *rows]),
        mistakes: _table([header, *commonest_mistakes(grades)]),
    }
    for grade in grades:
        text = _feedback(grade).encode(errors="replace")
        files[feedback / f"{grade.submission}.txt"] = text
    write_whole(files)


def commonest_mistakes(grades: list[Grade]) -> list[tuple[str, str, int]]:
    counts = Counter(
        (name, report.mistake)
        for grade in grades
        for name, report in grade.reports.items()
        if report.mistake
    )
    return [(*mistake, count) for mistake, count in counts.most_common()]


def _notes(grade: Grade) -> str:
    notes = []
    for name, report in grade.reports.items():
        if not report.passed:
            verdict = report.message.partition("\n\n")[0]
            verdict = verdict.replace("Not yet. ", "")[:LONGEST_NOTE]
            note = verdict if report.attempted else "not attempted"
            notes.append(f"{name}: {report.mistake or note}")
    return " | ".join(notes)


def _feedback(grade: Grade) -> str:
    if grade.fault:
        return f"{grade.submission}\n\nNo points. {grade.fault}\n"
    parts = [
        f"{grade.submission}\nChapter {grade.chapter}: {grade.points} of "
        f"{len(grade.reports)} points"
    ]
    for name, report in grade.reports.items():
        heading = f"{name}: {int(report.passed)} of 1"
        parts.append(f"{heading}\n{'-' * len(heading)}\n{report.message}")
    return _printable("\n\n".join(parts)) + "\n"


def _printable(text: str) -> str:
    """Replace control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from reading a student's text as a formula."""
    if not isinstance(value, str):
        return value
    line = _printable(value).replace("\n", " ")
    # Where the decimal mark is a comma, Excel starts a cell at a semicolon.
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", line)


def _table(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    # Excel needs the byte-order mark to read names as UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")
