"""Small tables of results."""

from collections.abc import Iterable, Sequence
from html import escape
from numbers import Integral, Real
from typing import Any

from transformer_lab.errors import LabError
from transformer_lab.figures.output import publish


def table(
    rows: Iterable[Iterable[Any]], columns: Sequence[str], digits: int = 2
) -> None:
    """Display `rows` under the headings `columns`.

    Fractions are rounded to `digits` places. Text is shown as it is.
    """
    values = [[_plain(value) for value in row] for row in rows]
    for number, row in enumerate(values, start=1):
        if len(row) != len(columns):
            raise LabError(
                f"Row {number} of the table has {len(row)} entries, "
                f"but there are {len(columns)} columns."
            )
    numeric = [
        all(_is_number(row[index]) for row in values)
        for index in range(len(columns))
    ]
    cells = [_format(column, digits) for column in zip(*values, strict=True)]
    lines = [[str(column) for column in columns]]
    lines += map(list, zip(*cells, strict=True))
    publish(
        {
            "text/html": _html(lines, numeric),
            "text/plain": _text(lines, numeric),
        }
    )


def _plain(value: Any) -> Any:
    """Unwrap a tensor that holds one number."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _is_number(value: Any) -> bool:
    """Tell numbers, also ready-made ones such as "12%", from words."""
    return not str(value).strip("0123456789.,%+-−±×e ") or (
        isinstance(value, Real) and not isinstance(value, bool)
    )


def _format(column: Sequence[Any], digits: int) -> list[str]:
    """Whole numbers get commas if one has five digits, so years get none."""
    large = any(isinstance(x, Integral) and abs(int(x)) > 9999 for x in column)

    def text(value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, Real):
            return str(value)
        if isinstance(value, Integral):
            return f"{value:,}" if large else str(value)
        return f"{value:z,.{digits}f}"

    return [text(value) for value in column]


def _html(lines: list[list[str]], numeric: list[bool]) -> str:
    def row(tag: str, line: list[str]) -> str:
        # JupyterLab looks for $...$ within one run of text, whatever its
        # class, so each dollar sign gets an element to itself.
        cells = (
            f'<{tag} style="text-align:{"right" if right else "left"};'
            f'padding:0.25em 0.6em">'
            f"{escape(cell).replace('$', '<span>$</span>')}</{tag}>"
            for cell, right in zip(line, numeric, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "\n".join(row("td", line) for line in lines[1:])
    return (
        '<div class="lab-table tex2jax_ignore mathjax_ignore" '
        'style="overflow-x:auto"><table>\n'
        f"<thead>{row('th', lines[0])}</thead>\n"
        f"<tbody>\n{body}\n</tbody></table></div>"
    )


def _text(lines: list[list[str]], numeric: list[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        ).rstrip()
        for line in lines
    )
