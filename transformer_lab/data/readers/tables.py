"""Sentence pairs from one file with columns."""

from collections.abc import Sequence
from pathlib import Path

from transformer_lab.data.readers import columns as naming
from transformer_lab.data.readers.rows import (
    SAMPLE,
    Row,
    read_rows,
    usual_width,
)
from transformer_lab.data.text import clean, counted, excerpt, on_lines
from transformer_lab.errors import LabError

Numbered = tuple[int, str, str]  # a line number, a source, a target

_TITLE_ROWS = 10  # how far down a header under a title is looked for
_MOST_MISFITS = 0.05  # any more, and the layout itself is in doubt


def read_table(
    path: Path,
    separator: str | None = None,
    columns: Sequence[int | str] | None = None,
    header: bool | None = None,
    earlier: Sequence[str] = (),
) -> tuple[list[Numbered], list[str], list[str]]:
    """The rows' two sentences, notes, and the two columns' names, if any.

    `earlier` names the source and the target of a table read before this one.
    """
    if columns is not None and (isinstance(columns, str) or len(columns) != 2):
        raise LabError(
            "Give two columns, the source and then the target, as in "
            "--columns 2,4 or, in Python, columns=(2, 4)."
        )
    table = read_rows(path, separator)
    rows = [row for row in table.rows if any(map(clean, row.cells))]
    total = len(table.rows)
    notes = [f"Read {counted(total, 'row')} from {path}: {table.layout}."]
    if total > len(rows):
        notes.append(f"Skipped {counted(total - len(rows), 'blank row')}.")
    if not rows:
        raise LabError(f"{path} has no text in it.")
    if not usual_width(rows):
        raise LabError(
            f"{path}, line {rows[0].line}: neither this row nor any other "
            "has two columns." + " Check --separator." * bool(table.separator)
        )
    names = table.keys
    if table.separator:
        named = any(not str(c).strip().isdecimal() for c in columns or ())
        names, rows = _header(path, rows, header, named, notes)
    if not rows:
        raise LabError(f"{path} has a header and no rows under it.")
    width = len(names) or usual_width(rows)

    misfits = _misfits(
        rows, width, table.separator, bool(names), bool(columns)
    )
    lines = [row.line for row in misfits]
    if len(misfits) > _MOST_MISFITS * len(rows):
        if not (columns and table.separator == "\t"):
            raise _misfit_error(path, lines, width, table.separator)
        notes.append(
            f"Ignored further columns in {counted(len(lines), 'row')} "
            f"({on_lines(lines)})."
        )
    elif dropped := set(lines):
        notes.append(
            f"Dropped {counted(len(lines), 'row')} not clearly in {width} "
            "columns, as a sentence may hold a separator "
            f"({on_lines(lines)})."
        )
        rows = [row for row in rows if row.line not in dropped]
    chosen = _choose(path, rows, width, names, columns, earlier)
    notes.append(_account(chosen, width, names, bool(columns)))
    pairs = [(r.line, _cell(r, chosen[0]), _cell(r, chosen[1])) for r in rows]
    return pairs, notes, [names[column] for column in chosen if names]


def _header(
    path: Path,
    rows: list[Row],
    header: bool | None,
    by_name: bool,
    notes: list[str],
) -> tuple[list[str], list[Row]]:
    """The columns' names, if there are any, and the rows that hold pairs."""
    if header is False:
        return [], rows
    top = [[clean(cell) for cell in row.cells] for row in rows[:SAMPLE]]
    places = range(min(_TITLE_ROWS, len(top)))
    first = next((n for n in places if sum(map(bool, top[n])) > 1), 0)
    named = (n for n in places if naming.names_columns(top[n], top[n + 1 :]))
    at = next(named, first)
    if any(map(naming.holds_pair, top[:at])):
        if not header:
            raise LabError(
                f"{path}, line {rows[first].line}: this could be a pair, or a "
                f"title above a header on line {rows[at].line}. Delete the "
                "title or, if there is no header, add --no-header."
            )
        at = first
    if titles := [row.line for row in rows[:at]]:
        notes.append(f"Skipped the title ({on_lines(titles)}).")
    names, rest, line = top[at], top[at + 1 :], rows[at].line
    shown = ", ".join(excerpt(cell, 20) for cell in names[:6])
    if header or by_name or naming.is_header(names, rest):
        cure = "" if header or by_name else " If it is a pair: --no-header."
        notes.append(f"Line {line} is the header ({shown}).{cure}")
        # Files joined end to end repeat it.
        below = [row for row in rows[at + 1 :] if row.cells != rows[at].cells]
        if again := len(rows) - at - 1 - len(below):
            notes.append(f"Skipped {counted(again, 'repeat')} of the header.")
        return names, below
    if naming.could_be_header(names) and (
        2 * sum(map(naming.could_be_header, rest)) < len(rest)
    ):
        notes.append(
            f"Line {line} ({shown}) is taken as a pair. If it names the "
            "columns: --header."
        )
    return [], rows[at:]


def _choose(
    path: Path,
    rows: list[Row],
    width: int,
    names: list[str],
    columns: Sequence[int | str] | None,
    earlier: Sequence[str],
) -> list[int]:
    """The source's and the target's column, counting from 0."""
    folded = [name.casefold() for name in names]
    if earlier and all(folded.count(n.casefold()) == 1 for n in earlier):
        return [folded.index(name.casefold()) for name in earlier]
    if columns is not None:
        found = [_find_column(path, c, width, names) for c in columns]
        if found[0] == found[1]:
            raise LabError("The source and the target are the same column.")
        return found
    spread = rows[:: len(rows) // SAMPLE + 1]
    sample = [[clean(cell) for cell in row.cells] for row in spread]
    found = naming.sentence_columns(sample, width, names)
    if len(found) != 2:
        listed = ", ".join(excerpt(names[c], 20) for c in found[:10] if names)
        raise LabError(
            f"{path}, line {rows[0].line}: {len(found)} of the {width} "
            f"columns{listed and f' ({listed})'} could hold a side of the "
            "pairs. Name the source and the target, as in --columns 1,2."
        )
    if earlier and names:
        raise LabError(
            f"{path} does not name its columns {earlier[0]!r} and "
            f"{earlier[1]!r}, as the first table does. Rename them, or "
            "number the source and the target of both, as in --columns 1,2."
        )
    roles = [naming.role(names[column]) for column in found if names]
    if roles == [1, -1]:
        return found[::-1]
    if roles and (roles[0] > 0 or roles[1] < 0):
        raise LabError(
            f"{path}: by their order, {excerpt(names[found[0]], 20)} is the "
            f"source and {excerpt(names[found[1]], 20)} the target, but the "
            "names say otherwise. Choose, as in --columns 1,2."
        )
    return found


def _find_column(
    path: Path, column: int | str, width: int, names: list[str]
) -> int:
    wanted = clean(str(column)).casefold()
    if wanted.isdecimal():
        matches = [int(wanted) - 1] if 1 <= int(wanted) <= width else []
    else:
        matches = [i for i, n in enumerate(names) if n.casefold() == wanted]
    if len(matches) != 1:
        listed = ", ".join(excerpt(name, 20) for name in names[:10])
        raise LabError(
            f"{path} has {'more than one' if matches else 'no'} column "
            f"{column!r}. Give a number from 1 to {width}"
            + (f" or one of {listed}." if names else ".")
        )
    return matches[0]


def _account(
    chosen: list[int], width: int, names: list[str], asked: bool
) -> str:
    def label(index: int) -> str:
        name = f" ({excerpt(names[index], 20)})" if names else ""
        return f"column {index + 1}{name}"

    note = "The source is {} and the target {}".format(*map(label, chosen))
    if unused := [c for c in range(width) if c not in chosen]:
        more = f" and {len(unused) - 5} more" if len(unused) > 5 else ""
        note += f"; ignored {', '.join(map(label, unused[:5]))}{more}"
    return note + ("." if asked else ". To choose: --columns.")


def _misfits(
    rows: list[Row],
    width: int,
    separator: str,
    headed: bool,
    chosen: bool,
) -> list[Row]:
    """The rows whose cells may not be in the columns that they seem."""
    widest = max(width, usual_width(rows))

    def misfit(cells: list[str]) -> bool:
        if any(map(clean, cells[width:])):
            return True
        # A separator too many can push an empty last cell off the end.
        if len(cells) > widest > 2 and clean(cells[width - 1]):
            return True
        if headed or separator not in (",", ";"):
            return False
        # With no header to say how many columns there are, a space after
        # some commas and not others, or a short row, hints at commas in prose.
        spaced = {cell.startswith(" ") for cell in cells[1:] if cell.strip()}
        return (len(spaced) == 2 and not chosen) or 1 < len(cells) < width

    return [row for row in rows if misfit(row.cells)]


def _misfit_error(
    path: Path, lines: list[int], width: int, separator: str
) -> LabError:
    cure = (
        "Take the tabs out of the sentences or, if the extra columns are "
        "only notes, name the two that count, as in --columns 1,2."
        if separator == "\t"
        else f"Put quotation marks around each sentence that holds "
        f"{separator!r}, or separate the columns with tabs."
    )
    return LabError(
        f"{path}, line {lines[0]}: it is unclear where the sentences "
        f"divide, in {counted(len(lines), 'row')} that cannot be read as "
        f"{width} columns. {cure}"
    )


def _cell(row: Row, index: int) -> str:
    return clean(row.cells[index]) if index < len(row.cells) else ""
