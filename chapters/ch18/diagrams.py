"""Diagrams for chapter 18, Was attention all you needed?"""

from collections.abc import Sequence
from itertools import pairwise

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, PAPER, mix

_FAINT = mix(MUTED, PAPER, 0.35)


def three_windows() -> Drawing:
    """What one output reads: centred, causal, and causal with gaps."""
    sheet = Drawing(
        450,
        "Three windows of three tokens for the word 'the' in 'a dog runs "
        "past the old man'. The centred window holds 'past the old'. The "
        "causal one holds 'runs past the'. With a dilation of 2, the causal "
        "one holds 'a', 'runs' and 'the'.",
    )
    words = ["a", "dog", "runs", "past", "the", "old", "man"]
    windows = {
        "centred": (3, 4, 5),
        "causal": (2, 3, 4),
        "causal, dilation 2": (0, 2, 4),
    }
    for row, (name, window) in enumerate(windows.items()):
        top = 28 + 148 * row
        sheet.text(16, top, name, anchor="start", bold=True)
        total = sheet.circle(292, top, "+", ACCENT)
        for place, word in enumerate(words):
            colour = ACCENT if place in window else MUTED
            sheet.box(44 + 62 * place, top + 98, word, colour, width=54)
        for t, place in enumerate(window):
            x = 44 + 62 * place
            matrix = sheet.box(
                x, top + 50, f"*W*_{{{t}}}", width=40, height=28
            )
            sheet.line((x, top + 80), matrix.bottom, colour=ACCENT)
            if x == total.x:
                end = total.bottom
            else:
                end = total.at(float(x > total.x), 0.9 if t else 0.6)
            sheet.arrow(matrix.top, end, colour=ACCENT)
    return sheet


def _stack(
    sheet: Drawing,
    bottom: float,
    reaches: Sequence[Sequence[int]],
    route: Sequence[tuple[int, int]],
) -> None:
    """Seven tokens, under a row for each layer's distances to the left."""

    def at(layer: int, place: int) -> tuple[float, float]:
        return 170 + 44 * place, bottom - 34 * layer

    for layer, distances in enumerate(reaches):
        for place in range(7):
            for source in (place - d for d in distances):
                if 0 <= source < 7:
                    ends = at(layer, source), at(layer + 1, place)
                    sheet.line(*ends, colour=_FAINT, weight=1)
    for start, end in pairwise(route):
        sheet.line(at(*start), at(*end), colour=ACCENT, weight=4)
    for layer in range(len(reaches) + 1):
        for place in range(7):
            colour = ACCENT if (layer, place) in route else MUTED
            sheet.circle(*at(layer, place), colour=colour, radius=7)


def four_routes() -> Drawing:
    """The shortest way from the first of seven tokens to the last."""
    sheet = Drawing(
        470,
        "The route from the first of seven tokens to the last. Recurrence "
        "passes through all seven states. A plain causal convolution needs "
        "three layers, a dilated one two, and self-attention one.",
    )
    plain, dilated = (0, 1, 2), (0, 2, 4)
    _stack(sheet, 58, [(0,)], [(0, 0), *((1, place) for place in range(7))])
    _stack(sheet, 208, [plain] * 3, [(0, 0), (1, 2), (2, 4), (3, 6)])
    _stack(sheet, 324, [plain, dilated], [(0, 0), (1, 2), (2, 6)])
    _stack(sheet, 406, [range(-6, 7)], [(0, 0), (1, 6)])
    for y, name in [
        (41, "recurrence"),
        (157, "plain\nconvolution"),
        (290, "dilated\nconvolution"),
        (389, "self-attention"),
    ]:
        sheet.text(16, y, name, anchor="start", bold=True)
    sheet.text(170, 440, "first token", MUTED, size=SMALL)
    sheet.text(446, 440, "last token", MUTED, size=SMALL, anchor="end")
    return sheet
