"""Diagrams for chapter 22, Scaling laws."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, WEIGHT


def sweep_and_forecast() -> Drawing:
    """A grid of small runs, its equal-cost diagonal, and one run beyond."""
    sheet = Drawing(
        400,
        "A grid of 36 training runs. Each column doubles the parameters, "
        "and each row the tokens. The runs on a falling diagonal cost about "
        "the same. One larger run lies beyond the grid's top right corner, "
        "and an arrow marked 'forecast' leads to it.",
    )
    sheet.line((82, 118), (282, 318), colour=WEIGHT, weight=3)
    runs = [
        sheet.circle(
            82 + 40 * column,
            318 - 40 * row,
            colour=WEIGHT if row + column == 5 else MUTED,
            radius=12 if row + column == 5 else 7,
        )
        for row in range(6)
        for column in range(6)
    ]
    sheet.group(*runs, label="the sweep: a dot is a whole run", pad=10)
    large = sheet.circle(378, 52, "?", ACCENT, radius=20)
    sheet.arrow((306, 104), large.at(0.05, 0.85), colour=ACCENT, weight=2.5)
    sheet.text(340, 104, "forecast", ACCENT, anchor="start")
    sheet.text(
        316,
        300,
        "equal compute:\ntwice the size,\nhalf the text",
        WEIGHT,
        size=SMALL,
        anchor="start",
    )
    sheet.arrow((60, 356), (304, 356))
    sheet.text(182, 378, "parameters *N*, doubling")
    sheet.arrow((44, 340), (44, 96))
    sheet.text(22, 218, "tokens *D*, doubling", turn=-90)
    return sheet


def three_parts_of_the_loss() -> Drawing:
    """Three ways to spend one budget, each a stack of the law's terms."""
    sheet = Drawing(
        350,
        "Three stacked bars of loss for one budget. All stand on the same "
        "floor. A small model on much text has a tall part for too few "
        "parameters, and a large model on little text a tall part for too "
        "few tokens. The bar between them has two modest parts and is lowest.",
    )
    bars = [
        ("small model,\nmuch text", 160, 10),
        ("in between", 40, 40),
        ("large model,\nlittle text", 10, 160),
    ]
    for place, (name, for_size, for_text) in enumerate(bars):
        x, bottom = 80 + 150 * place, 286.0
        for label, height, colour in [
            ("floor, *E*", 70, MUTED),
            ("*A* / *N*^{α}", for_size, WEIGHT),
            ("*B* / *D*^{β}", for_text, ACCENT),
        ]:
            shown = label if height > 30 else ""
            y = bottom - height / 2
            sheet.box(x, y, shown, colour, width=112, height=height, radius=0)
            bottom -= height
        sheet.text(x, 316, name)
    sheet.text(230, 22, "the loss, for one budget spent in three ways", MUTED)
    return sheet
