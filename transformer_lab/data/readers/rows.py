"""A table's rows, whatever its format: which parser, and how to call it."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from transformer_lab.data.lines import read_text, suffix
from transformer_lab.data.readers.columns import names_columns
from transformer_lab.data.readers.memories import FORMATS, Record, read_memory
from transformer_lab.data.text import clean, excerpt, on_lines
from transformer_lab.errors import LabError

SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";"}
SAMPLE = 2000  # rows from which a layout is judged

_STRAY = "\v"  # for a CR inside a row, at which `csv` would end it
_JSON = re.compile(r"""\s*(\{\s*(["']|$)|\[\s*(\{|\[|"[^"]*"\s*,|$))""")
# Python writes a missing value as NaN.
_parse_json = partial(json.loads, parse_constant=lambda _: None)


class Row(NamedTuple):
    line: int  # where it starts in the file, counting from 1
    cells: list[str]


class Table(NamedTuple):
    rows: list[Row]  # blank ones too
    layout: str  # in words
    separator: str = ""  # none where each cell has a key, as in JSON
    keys: list[str] = []


def read_rows(path: Path, separator: str | None = None) -> Table:
    if kind := FORMATS.get(suffix(path)):
        return _keyed_table(path, read_memory(path, kind), kind)
    text = read_text(path)
    if re.match(r'\s*<(\?xml|tmx|xliff)|(?:.*\n){,50}?msgid "', text):
        raise LabError(
            f"{path} is XML or gettext. To read TMX, XLIFF or gettext, end "
            "the file's name in .tmx, .xlf or .po."
        )
    if not clean(text):
        raise LabError(f"{path} has no text in it.")
    lines = io.StringIO(text, newline="").readlines()
    start = [line for line in lines[:20] if line.strip()]
    like_json = [bool(_JSON.match(line)) for line in start]
    if (like_json and like_json[0]) or sum(like_json) > len(start) / 2:
        return _json_table(path, text, lines)
    if separator is not None and not re.fullmatch('[^"\r\n]+', separator):
        raise LabError(
            f"{separator!r} cannot separate columns. Choose tab, comma, "
            "semicolon, or give the characters themselves."
        )
    if hint := re.fullmatch("sep=([,;\t|])[\r\n]+", lines[0]):  # Excel's
        separator, lines[0] = separator or hint[1], "\n"
    separator = (SEPARATORS | {"\\t": "\t"}).get(separator or "", separator)
    separator = separator or _find_separator(path, lines)
    rows, doubtful = _cut(lines, separator)
    if doubtful:
        raise LabError(
            f"{path}, line {doubtful}: a quotation mark opens here and closes "
            "on a later line, across what could be whole rows. Delete it if "
            "it is stray, or else join the lines."
        )
    names = {character: name for name, character in SEPARATORS.items()}
    layout = f"{names.get(separator, repr(separator))}-separated"
    if spanning := [r.line for r in rows if "\n" in "".join(r.cells)]:
        layout += f", with line breaks in cells ({on_lines(spanning)})"
    return Table(rows, layout, separator)


def usual_width(rows: list[Row]) -> int:
    """The most frequent number of columns above one, or else 0."""
    counts = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(sorted(counts), key=counts.__getitem__, default=0)


def _filled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "".join(row.cells).strip()]


def _ragged(rows: list[Row]) -> int:
    width = usual_width(_filled(rows))
    return sum(len(row.cells) != width for row in _filled(rows))


def _cut(lines: list[str], separator: str) -> tuple[list[Row], int]:
    """The rows, and the first line, if any, that can be read in two ways.

    Many files of sentences are joined with no quoting at all, so that their
    quotation marks are text. Whichever reading gives even rows is right.
    """
    lines = _without_stray_returns(lines, separator)
    bare = [
        Row(number, line.rstrip("\r\n").split(separator))
        for number, line in enumerate(lines, start=1)
    ]
    if len(separator) > 1 or not any('"' in line for line in lines):
        return bare, 0
    quoted = list(_quoted(lines, separator))
    if lead := _ragged(bare) - _ragged(quoted):
        return (quoted if lead > 0 else bare), 0
    spanning = [row for row in quoted if "\n" in "".join(row.cells)]
    if len(quoted) < len(bare) and lines[0].endswith("\r\n"):
        # Spreadsheets end a row in CR LF, and break a cell with LF alone.
        if not any("\r\n" in "".join(row.cells) for row in spanning):
            return quoted, 0
    if separator == "\t":
        return (quoted if _spreadsheet_quotes(bare) else bare), 0
    return quoted, spanning[0].line if spanning else 0


def _without_stray_returns(lines: list[str], separator: str) -> list[str]:
    """Among line feeds, a lone CR ends a line only between two rows."""
    if not any(line.endswith("\n") for line in lines):
        return lines
    joined = lines[:1]
    for line in lines[1:]:
        last = joined[-1]
        between_rows = separator in last and separator in line
        if last.endswith("\r") and not between_rows:
            joined[-1] = last[:-1] + _STRAY + line
        else:
            joined.append(line)
    return joined


def _quoted(lines: list[str], separator: str) -> Iterator[Row]:
    at = 0
    while at < len(lines):
        rest = (lines[number] for number in range(at, len(lines)))
        spaced = f'{separator} "' in lines[at]  # as in: "Yes", "Ja"
        reader = csv.reader(
            rest, delimiter=separator, strict=True, skipinitialspace=spaced
        )
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:  # a mark that is never closed is part of the text
            cells, used = lines[at].rstrip("\r\n").split(separator), 1
        yield Row(at + 1, cells)
        at += used


def _spreadsheet_quotes(bare: list[Row]) -> bool:
    """Between tabs, whether only a spreadsheet would have quoted like this."""
    cells = [cell for row in bare for cell in row.cells]
    marked = [cell for cell in cells if '"' in cell]
    plain = "\n".join(cell for cell in cells if '"' not in cell)
    return all(re.fullmatch('"([^"]|"")*"', cell) for cell in marked) and (
        any('""' in cell[1:-1] or _STRAY in cell for cell in marked)
        or not re.search(r"[^\W\d]", plain)  # it quotes all text
        or ("," not in plain and all("," in cell for cell in marked))
    )


def _find_separator(path: Path, lines: list[str]) -> str:
    start = next(n for n, line in enumerate(lines) if clean(line))
    sample = lines[start : start + SAMPLE]
    ragged = {}  # for each likely separator, the rows that it does not fit
    for separator in SEPARATORS.values():
        rows = _filled(_cut(sample, separator)[0])
        divided = [row for row in rows if len(row.cells) > 1]
        if separator == "," and not _headed(divided):
            divided = [  # ordinary prose has commas too
                row
                for row in divided
                if not all(cell.startswith(" ") for cell in row.cells[1:])
                or re.search('", "', sample[row.line - 1])
            ]
        if divided and 2 * len(divided) >= len(rows):
            ragged[separator] = _ragged(rows)
    where = f"{path}, line {start + 1}"
    if not ragged:
        raise LabError(
            f"{where}: no tab, comma or semicolon clearly divides this and "
            f"the next rows into columns ({excerpt(clean(sample[0]))}). Name "
            "the separator with --separator or, if the file holds one "
            "language, use --source and --target."
        )
    best, *others = sorted(ragged, key=ragged.__getitem__)
    if best == "\t" or ("\t" in ragged and ragged[best]):
        return "\t"
    if others and ragged[others[0]] <= 2 * ragged[best]:
        raise LabError(
            f"{where}: the separator is unclear, as commas and semicolons "
            "both fit. Add --separator comma or --separator semicolon."
        )
    return best


def _headed(rows: list[Row]) -> bool:
    cells = [[clean(cell) for cell in row.cells] for row in rows[:8]]
    return any(
        names_columns(row, cells[n + 1 :]) for n, row in enumerate(cells)
    )


def _json_table(path: Path, text: str, lines: list[str]) -> Table:
    """JSON Lines, or one JSON array, of objects or of lists."""
    try:
        whole = _parse_json(text)
    except (ValueError, RecursionError):
        whole = None
    if isinstance(whole, list):
        layout, values = "a JSON array", list(enumerate(whole, start=1))
    elif isinstance(whole, dict):
        layout, values = "JSON", [(1, whole)]
    else:
        layout, values = "JSON Lines", []
        for number, line in enumerate(lines, start=1):
            try:
                values.append((number, _parse_json(line.strip() or "[]")))
            except (ValueError, RecursionError):
                raise LabError(
                    f"{path}, line {number}: {excerpt(clean(line))} is not "
                    "valid JSON. Put one whole object on each line."
                ) from None
    records = [(number, dict(_leaves(value))) for number, value in values]
    return _keyed_table(path, records, layout)


def _keyed_table(path: Path, records: list[Record], layout: str) -> Table:
    # A record that lacks a key must not be the one that settles their order.
    fullest = sorted((found for _, found in records), key=len, reverse=True)
    paths = list(dict.fromkeys(key for found in fullest for key in found))
    if len(paths) > 100 or (layout == "JSON" and len(paths) > 2):
        raise LabError(f"{path}: put each pair in an object of its own.")
    rows = [
        Row(n, [found.get(key, "") for key in paths]) for n, found in records
    ]
    for row in rows:
        if re.search("[\ud800-\udfff]", "".join(row.cells)):
            raise LabError(
                f"{path}, line {row.line}: a \\u escape is half a character."
            )
    keys = [key.rpartition(".")[2] for key in paths]
    if all(map(str.isdecimal, paths)):
        return Table(rows, layout)
    return Table(
        rows, layout, keys=keys if len({*keys}) == len(keys) else paths
    )


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """{"a": {"b": 1}} gives ("a.b", "1")."""
    if isinstance(value, list):
        value = dict(enumerate(value, start=1))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{key}.{name}" if key else str(name))
    elif value is not None:
        yield key, str(value)
