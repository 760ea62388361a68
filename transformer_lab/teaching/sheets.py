"""CSV files that go through a spreadsheet, and come back."""

import csv
import hashlib
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from transformer_lab.data.lines import read_text
from transformer_lab.errors import LabError


def read_rows(path: Path) -> list[list[str]]:
    """Rows of equal length, whichever separator the spreadsheet saved."""
    text = read_text(path)
    separator = max("\t;,", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    try:
        rows = list(reader)
    except csv.Error as error:
        raise LabError(f"{path} is not a CSV file: {error}.") from None
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows if any(row)]


def number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def as_text(value: object) -> str:
    """Keep a spreadsheet from reading a student's text as a formula."""
    if not isinstance(value, str):
        return "" if value is None else f"{value:g}"
    return no_formula(printable(value).replace("\n", " "))


def no_formula(cell: str) -> str:
    # Where the decimal mark is a comma, Excel starts a cell at a semicolon.
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", cell)


def digest(value: object) -> str:
    """A short name for a value, which changes when the value does."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def table(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows(rows)
    # Excel needs the byte-order mark to read names as UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")
