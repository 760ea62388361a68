"""Diagrams for chapter 08, Position."""

import math

from tools.drawing import SMALL, Drawing, Point
from tools.model_map import model_map
from transformer_lab.figures.palette import ACCENT, INK, MUTED


def model_map_08() -> Drawing:
    return model_map("the positions")


def order_is_invisible() -> Drawing:
    """The same words in two orders, without positions and with them."""
    sheet = Drawing(
        430,
        "Without positions, 'dog bites man' gives the vectors A, B, C and "
        "'man bites dog' gives the same vectors in the order C, B, A. With "
        "a position vector added to each word, the first sentence gives "
        "D, E, F and the second three different vectors, G, H, I.",
    )
    sheet.text(230, 22, "Words alone: the same three vectors", bold=True)
    sheet.text(
        230, 222, "Words plus positions: six different vectors", bold=True
    )
    sentences = ["dog bites man".split(), "man bites dog".split()]
    for top, gap, results in [(62, 0, "ABC CBA"), (262, 22, "DEF GHI")]:
        for x, words, letters in zip(
            (118, 342), sentences, results.split(), strict=True
        ):
            boxes = sheet.tokens(x, top, words, step=68)
            layer = sheet.box(
                x, top + 54 + gap, "self-attention", width=196, height=30
            )
            outputs = sheet.tokens(
                x, top + 108 + gap, letters, ACCENT, step=68, gap=28
            )
            for place, box in enumerate(boxes):
                if gap:
                    label = f"+ PE_{{{place}}}"
                    sheet.text(box.x, top + 28, label, ACCENT, size=SMALL)
                sheet.arrow((box.x, top + 16 + gap), (box.x, layer.top[1]))
                sheet.arrow((box.x, layer.bottom[1]), outputs[place].top)
    return sheet


def _tip(centre: Point, radius: float, angle: float) -> Point:
    """Angles run clockwise from twelve o'clock."""
    x, y = centre
    return x + radius * math.sin(angle), y - radius * math.cos(angle)


def _arc(centre: Point, radius: float, start: float, end: float) -> list:
    angles = (start + (end - start) * step / 48 for step in range(49))
    return [_tip(centre, radius, angle) for angle in angles]


def position_clocks() -> Drawing:
    """Three hands of different speeds, at five positions."""
    sheet = Drawing(
        420,
        "Three dials for each of the positions 0, 1, 2, 3 and 19. The fast "
        "hand turns one radian for each position, and at 19 is almost back "
        "where it began. The slower hands tell 19 from 0.",
    )
    hands = [(180, 1, "fast"), (280, 0.1, "slower"), (380, 0.01, "slowest")]
    sheet.text(66, 34, "position", bold=True)
    for x, speed, name in hands:
        sheet.text(x, 22, name, bold=True)
        sheet.text(x, 44, f"*ω* = {speed}", size=SMALL)
    for row, position in enumerate([0, 1, 2, 3, 19]):
        y = 96 + 66 * row + (16 if position == 19 else 0)
        sheet.text(66, y, str(position))
        for x, speed, _ in hands:
            dial = sheet.circle(x, y, colour=ACCENT, radius=28)
            sheet.line(dial.top, (x, y), weight=0.8)
            tip = _tip((x, y), 27, speed * position)
            sheet.arrow((x, y), tip, colour=INK, weight=2.2)
    sheet.line((40, 335), (420, 335), dashed=True, weight=1)
    return sheet


def shift_is_rotation() -> Drawing:
    """One step forward is the same turn, wherever it starts."""
    sheet = Drawing(
        270,
        "Two dials. On the first the hand moves from position 0 to 1, and "
        "on the second from position 3 to 4. Both moves are turns through "
        "the same angle.",
    )
    for x, start in [(118, 0), (342, 3)]:
        centre = x, 124
        sheet.circle(*centre, radius=78)
        arc = _arc(centre, 50, start, start + 1)
        sheet.line(*arc[:38], colour=ACCENT, weight=3)
        sheet.arrow(arc[37], arc[-1], colour=ACCENT, weight=3)
        sheet.text(*_tip(centre, 64, start + 0.5), "*ω*", ACCENT, bold=True)
        for position, colour in [(start, MUTED), (start + 1, INK)]:
            tip = _tip(centre, 78, position)
            sheet.arrow(centre, tip, colour=colour, weight=2.4)
            sheet.text(*_tip(centre, 94, position), str(position))
    sheet.text(
        230, 250, "One position later: always the same angle", bold=True
    )
    return sheet
