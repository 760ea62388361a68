"""Diagrams for chapter 07, Multi-head attention."""

from tools.drawing import SMALL, Drawing
from tools.model_map import model_map
from transformer_lab.figures.palette import (
    ACCENT,
    KEY,
    MUTED,
    QUERY,
    VALUE,
    WEIGHT,
)


def model_map_07() -> Drawing:
    return model_map("all three attentions")


def blend_or_two_answers() -> Drawing:
    """One head blurs two nouns together, and two heads keep them apart."""
    sheet = Drawing(
        400,
        "The verb in 'dog chases cat' needs both nouns. With one head it "
        "gets one average, half dog and half cat. With two heads it gets "
        "dog from one and cat from the other.",
    )
    for top, title in [
        (22, "One head: an average"),
        (222, "Two heads: both nouns"),
    ]:
        sheet.text(230, top, title, bold=True)
        dog, _, cat = sheet.tokens(
            230, top + 62, ["dog", "chases", "cat"], step=120, gap=30
        )
        sheet.text(dog.x, top + 33, "subject", MUTED, size=SMALL)
        sheet.text(cat.x, top + 33, "object", MUTED, size=SMALL)
        y = top + 146
        if top == 22:
            blend = sheet.box(230, y, "½ dog + ½ cat", ACCENT, width=220)
            ends, weight = [blend.at(0.25, 0), blend.at(0.75, 0)], 3
            labels = ["weight ½", "weight ½"]
        else:
            ends = [
                sheet.box(x, y, word, ACCENT).top
                for x, word in [(175, "dog"), (285, "cat")]
            ]
            weight, labels = 6, ["head 1", "head 2"]
        for noun, end, label, x in zip(
            (dog, cat), ends, labels, (88, 372), strict=True
        ):
            sheet.arrow(noun.bottom, end, colour=WEIGHT, weight=weight)
            sheet.text(x, top + 108, label, WEIGHT, size=SMALL)
    return sheet


def split_attend_merge() -> Drawing:
    """The whole layer, for three tokens of width four and two heads."""
    sheet = Drawing(
        600,
        "X is multiplied by three matrices to give Q, K and V. Each is cut "
        "into a left and a right block of columns. Head 1 attends with the "
        "left blocks and head 2 with the right, each with its own weights. "
        "Their outputs are laid side by side and multiplied by W O.",
    )
    halves = [[0.2, 0.2, 0.65, 0.65]] * 3
    x = sheet.matrix(230, 42, [[0.2] * 4] * 3, cell=18)
    sheet.text(182, 42, "*X*", bold=True, anchor="end")
    parts = [(90, "Q", QUERY), (230, "K", KEY), (370, "V", VALUE)]
    for centre, name, colour in parts:
        made = sheet.matrix(centre, 146, halves, colour, cell=18)
        sheet.arrow(x.bottom, (230, 86), (centre, 86), made.top)
        sheet.text(centre + 34, 102, f"× *W*^{{{name}}}", colour, size=SMALL)
        sheet.text(centre - 50, 146, f"*{name}*", colour, bold=True)
        sheet.arrow(made.bottom, (centre, 196), colour=colour)
    split = sheet.box(230, 212, "split the columns", width=340, height=32)
    merged = sheet.matrix(230, 474, halves, ACCENT, cell=18)
    looks = [
        [[0.3] * 3, [0.9, 0.05, 0.05], [0.3] * 3],
        [[0.3] * 3, [0.05, 0.05, 0.9], [0.3] * 3],
    ]
    for head, (centre, shade) in enumerate([(120, 0.2), (340, 0.65)]):
        block = [[shade] * 2] * 3
        inputs = [
            sheet.matrix(centre + 56 * (i - 1), 296, block, colour, cell=18)
            for i, (_, _, colour) in enumerate(parts)
        ]
        weights = sheet.matrix(centre - 47, 380, looks[head], WEIGHT, cell=18)
        output = sheet.matrix(centre + 56, 380, block, ACCENT, cell=18)
        sheet.arrow(inputs[0].bottom, weights.at(0.33, 0), colour=QUERY)
        sheet.arrow(inputs[1].bottom, weights.at(0.8, 0), colour=KEY)
        sheet.arrow(inputs[2].bottom, output.top, colour=VALUE)
        sheet.arrow(weights.right, output.left, colour=WEIGHT)
        panel = sheet.group(*inputs, weights, label=f"head {head + 1}")
        sheet.arrow((centre, split.bottom[1]), panel.top)
        side = merged.right if head else merged.left
        sheet.arrow(panel.bottom, (centre, 474), side)
    sheet.text(230, 434, "merge", size=SMALL)
    result = sheet.matrix(230, 564, [[0.4] * 4] * 3, ACCENT, cell=18)
    sheet.arrow(merged.bottom, result.top)
    sheet.text(264, 519, "× *W*^{O}", size=SMALL)
    sheet.text(182, 564, "output", ACCENT, bold=True, anchor="end")
    return sheet


def cutting_into_heads() -> Drawing:
    """The right cut and the wrong one, on numbers that name their token."""
    sheet = Drawing(
        470,
        "Three tokens have four features each. Cut by columns, each head "
        "holds two features of dog, of chases and of cat. Cut in reading "
        "order, head 1 holds all of dog and half of chases, and head 2 the "
        "rest, so that rows are no longer tokens.",
    )
    words = ["dog", "chases", "cat"]
    rows = [[10 * token + f for f in range(4)] for token in (1, 2, 3)]

    def grid(x: float, y: float, entries: list[list[int]]) -> None:
        shades: list[list[float]] = [
            [(n // 10 - 1) * 0.28 for n in row] for row in entries
        ]
        sheet.matrix(
            x, y, shades, ACCENT, cell=26, cell_width=36, entries=entries
        )

    def name_rows(x: float, y: float) -> None:
        for row, word in enumerate(words):
            sheet.text(x, y + 26 * (row - 1), word, size=SMALL, anchor="end")

    sheet.text(230, 22, "One row for each token", bold=True)
    grid(250, 82, rows)
    name_rows(168, 82)
    pairs = [row[at : at + 2] for row in rows for at in (0, 2)]
    for y, title, heads in [
        (162, "Right: cut each row, then regroup", (pairs[::2], pairs[1::2])),
        (326, "Wrong: fill head 1, then head 2", (pairs[:3], pairs[3:])),
    ]:
        sheet.text(230, y, title, bold=True)
        name_rows(140, y + 82)
        for head, x in enumerate([186, 314]):
            sheet.text(x, y + 29, f"head {head + 1}", MUTED, size=SMALL)
            grid(x, y + 82, heads[head])
    return sheet
