"""A small kit for drawing diagrams as SVG.

x runs right and y runs down. Everything is placed by its centre, and every
shape returns a `Box`, whose sides are where arrows start and end.

A label may hold `_{sub}`, `^{super}`, `*italics*` and line breaks. The words
given to `tokens` and the entries of a `matrix` are drawn as they are.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from transformer_lab.figures.palette import INK, MUTED, PAPER, mix

Point = tuple[float, float]

# A phone shows a drawing this wide at about three quarters of its size.
WIDTH = 460
TEXT = 17
SMALL = 15  # the least that still reads there
# These three have the same letter widths, so a label that fits here fits
# on the reader's machine.
_FONTS = "Arial, 'Liberation Sans', Helvetica, sans-serif"
_MARKUP = re.compile(r"(_\{.*?\}|\^\{.*?\}|\*[^*\s][^*]*\*)")


@dataclass(frozen=True)
class Box:
    """The place that a shape takes up, around the centre (x, y)."""

    x: float
    y: float
    width: float
    height: float

    def at(self, across: float, down: float) -> Point:
        """A point of the box: (0, 0) is top left, (1, 1) bottom right."""
        return (
            self.x + (across - 0.5) * self.width,
            self.y + (down - 0.5) * self.height,
        )

    @property
    def top(self) -> Point:
        return self.at(0.5, 0)

    @property
    def bottom(self) -> Point:
        return self.at(0.5, 1)

    @property
    def left(self) -> Point:
        return self.at(0, 0.5)

    @property
    def right(self) -> Point:
        return self.at(1, 0.5)


class Drawing:
    """A white sheet. `alt` says what it shows, for those who cannot see it."""

    def __init__(self, height: float, alt: str, width: float = WIDTH) -> None:
        self.width, self.height, self.alt = width, height, alt
        self._behind: list[str] = []
        self._shapes: list[str] = []

    def text(
        self,
        x: float,
        y: float,
        label: str,
        colour: str = INK,
        *,
        size: float = TEXT,
        anchor: str = "middle",
        bold: bool = False,
        literal: bool = False,
        turn: float = 0,
    ) -> None:
        """Write `label`. `anchor` is "start", "middle" or "end".

        `literal` switches the markup off; `turn=-90` writes upwards.
        """
        lines = label.split("\n")
        # The palette's lighter colours are too faint for letters.
        fill = colour if colour in (PAPER, MUTED) else mix(colour, INK, 0.65)
        for number, line in enumerate(lines):
            offset = (number - (len(lines) - 1) / 2) * 1.25 + 0.35
            self._shapes.append(
                _element(
                    "text",
                    escape(line) if literal else _spans(line, size),
                    x=x,
                    y=y + offset * size,
                    fill=fill,
                    font_size=size,
                    text_anchor=anchor,
                    font_weight="bold" if bold else None,
                    transform=f"rotate({turn} {x} {y})" if turn else None,
                )
            )

    def box(
        self,
        x: float,
        y: float,
        label: str = "",
        colour: str = MUTED,
        *,
        width: float = 110,
        height: float = 36,
        size: float = TEXT,
        dashed: bool = False,
        radius: float = 6,
        weight: float = 1.5,
    ) -> Box:
        """Draw a tinted box with `label` in it."""
        box = Box(x, y, width, height)
        fill = PAPER if dashed else mix(colour, PAPER, 0.14)
        self._shapes.append(
            _rectangle(box, fill, colour, radius, dashed, weight)
        )
        if label:
            self.text(x, y, label, size=size)
        return box

    def circle(
        self,
        x: float,
        y: float,
        label: str = "",
        colour: str = MUTED,
        *,
        radius: float = 14,
    ) -> Box:
        """Draw a round node, such as the + of a sum."""
        side = 2 * radius
        return self.box(
            x, y, label, colour, width=side, height=side, radius=radius
        )

    def tokens(
        self,
        x: float,
        y: float,
        words: Sequence[str],
        colour: str = MUTED,
        *,
        step: float = 80,
        gap: float = 8,
        size: float = TEXT,
    ) -> list[Box]:
        """Draw a row of words, `step` apart and centred on x."""
        boxes = []
        for index, word in enumerate(words):
            centre = x + (index - (len(words) - 1) / 2) * step
            boxes.append(
                self.box(centre, y, "", colour, width=step - gap, height=32)
            )
            self.text(centre, y, word, size=size, literal=True)
        return boxes

    def matrix(
        self,
        x: float,
        y: float,
        shades: Sequence[Sequence[float | None]],
        colour: str = MUTED,
        *,
        cell: float = 22,
        cell_width: float | None = None,
        entries: Sequence[Sequence[object]] | None = None,
    ) -> Box:
        """Draw a grid of cells, with `entries` written in them if given.

        A shade runs from 0 (white) to 1 (`colour`); None is crossed out.
        """
        across = cell_width or cell
        box = Box(x, y, across * len(shades[0]), cell * len(shades))
        left, top = box.at(0, 0)
        edge = mix(colour, PAPER, 0.55)
        for row, line in enumerate(shades):
            for column, shade in enumerate(line):
                one = Box(
                    left + (column + 0.5) * across,
                    top + (row + 0.5) * cell,
                    across,
                    cell,
                )
                fill = mix(colour, PAPER, shade or 0)
                self._shapes.append(_rectangle(one, fill, edge, weight=1))
                if shade is None:
                    self.line(one.at(0, 1), one.at(1, 0), weight=1)
                if entries is not None:
                    self.text(
                        one.x,
                        one.y,
                        str(entries[row][column]),
                        PAPER if (shade or 0) > 0.6 else INK,
                        size=SMALL,
                        literal=True,
                    )
        return box

    def line(
        self,
        *points: Point,
        colour: str = MUTED,
        weight: float = 1.6,
        dashed: bool = False,
    ) -> None:
        """Join two or more points."""
        self._shapes.append(
            _element(
                "polyline",
                points=_points(points),
                fill="none",
                stroke=colour,
                stroke_width=weight,
                stroke_linejoin="round",
                stroke_dasharray="5 4" if dashed else None,
            )
        )

    def arrow(
        self,
        *points: Point,
        colour: str = MUTED,
        weight: float = 1.6,
        dashed: bool = False,
    ) -> None:
        """Join two or more points, with a head on the last."""
        (from_x, from_y), (x, y) = points[-2:]
        angle = math.atan2(y - from_y, x - from_x)
        along, down = math.cos(angle), math.sin(angle)
        length, half = 6 + 1.4 * weight, 3 + 0.8 * weight
        # The line stops under the head, so that a thick one stays sharp.
        neck = (x - length * along, y - length * down)
        self.line(
            *points[:-1], neck, colour=colour, weight=weight, dashed=dashed
        )
        head = [
            (x, y),
            (neck[0] - half * down, neck[1] + half * along),
            (neck[0] + half * down, neck[1] - half * along),
        ]
        self._shapes.append(
            _element("polygon", points=_points(head), fill=colour)
        )

    def group(
        self,
        *boxes: Box,
        label: str = "",
        colour: str = MUTED,
        pad: float = 12,
    ) -> Box:
        """Draw a panel behind `boxes`, with `label` above its left corner."""
        left = min(box.left[0] for box in boxes) - pad
        right = max(box.right[0] for box in boxes) + pad
        top = min(box.top[1] for box in boxes) - pad
        bottom = max(box.bottom[1] for box in boxes) + pad
        panel = Box(
            (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        )
        fill, edge = mix(colour, PAPER, 0.06), mix(colour, PAPER, 0.5)
        # A later group encloses earlier ones, so it goes underneath them.
        self._behind.insert(0, _rectangle(panel, fill, edge, 10, weight=1))
        if label:
            self.text(
                left + 4, top - 12, label, colour, size=SMALL, anchor="start"
            )
        return panel

    def svg(self) -> str:
        """The drawing as an SVG document."""
        parts = [
            _element("title", escape(self.alt)),
            _element("rect", width="100%", height="100%", rx=8, fill=PAPER),
            *self._behind,
            *self._shapes,
        ]
        return _element(
            "svg",
            "".join(parts),
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {self.width:g} {self.height:g}",
            width=self.width,
            height=self.height,
            font_family=_FONTS,
            role="img",
        )


def _element(tag: str, content: str = "", **attributes: Any) -> str:
    written = "".join(
        f' {name.replace("_", "-")}="{_attribute(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return f"<{tag}{written}" + (f">{content}</{tag}>" if content else "/>")


def _attribute(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{_attribute(x)},{_attribute(y)}" for x, y in points)


def _rectangle(
    box: Box,
    fill: str,
    stroke: str,
    radius: float | None = None,
    dashed: bool = False,
    weight: float = 1.5,
) -> str:
    x, y = box.at(0, 0)
    return _element(
        "rect",
        x=x,
        y=y,
        width=box.width,
        height=box.height,
        rx=radius,
        fill=fill,
        stroke=stroke,
        stroke_width=weight,
        stroke_dasharray="5 4" if dashed else None,
    )


def _spans(line: str, size: float) -> str:
    """Turn a label's markup into SVG. Firefox has no baseline-shift."""
    spans = []
    level = 0.0
    for index, part in enumerate(_MARKUP.split(line)):
        mark = part[0] if index % 2 else ""
        text = {"": part, "*": part[1:-1]}.get(mark, part[2:-1])
        if not text:
            continue
        shift = {"_": 0.25 * size, "^": -0.38 * size}.get(mark, 0.0)
        spans.append(
            _element(
                "tspan",
                escape(text),
                dy=(shift - level) or None,
                font_size=0.75 * size if shift else None,
                font_style="italic" if mark == "*" else None,
            )
        )
        level = shift
    return "".join(spans)
