"""Diagrams for chapter 36, Smaller and faster."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, WEIGHT


def weights_travel() -> Drawing:
    """Why a pass costs about the same for one token as for several."""
    sheet = Drawing(
        330,
        "Two forward passes. In both, all the weights travel from memory to "
        "the processor. With one token, each weight is used once and the "
        "processor mostly waits. With eight tokens, the same bytes travel, "
        "and each weight is used eight times.",
    )
    for y, count, title, use in [
        (92, 1, "A pass over 1 token", "each weight: 1 use"),
        (250, 8, "A pass over 8 tokens", "each weight: 8 uses"),
    ]:
        sheet.text(14, y - 66, title, bold=True, anchor="start")
        memory = sheet.box(70, y, "memory:\nall weights", width=112, height=84)
        processor = sheet.box(356, y, width=180, height=84)
        sheet.text(356, y - 22, "processor")
        busy = [1.0 if place < count else 0.0 for place in range(8)]
        sheet.matrix(356, y + 14, [busy], ACCENT, cell=20)
        sheet.arrow(memory.right, processor.left, colour=WEIGHT, weight=5)
        sheet.text(194, y - 20, "read all", WEIGHT)
        sheet.text(356, y + 58, use, MUTED, size=SMALL)
    return sheet


def round_to_integers() -> Drawing:
    """One row, stored in 8 bits and read back."""
    sheet = Drawing(
        290,
        "The weights 0.5, -1.27, 0.013 and 0.908 are divided by the scale "
        "0.01 and rounded to 50, -127, 1 and 91. Only these integers and the "
        "scale are stored. Multiplying by the scale gives 0.5, -1.27, 0.01 "
        "and 0.91.",
    )
    weights = [0.5, -1.27, 0.013, 0.908]
    scale = max(map(abs, weights)) / 127
    integers = [round(weight / scale) for weight in weights]
    rows = []
    for y, name, colour, entries in [
        (40, "weights", MUTED, [f"{weight:.3f}" for weight in weights]),
        (145, "stored", ACCENT, [str(integer) for integer in integers]),
        (250, "restored", MUTED, [f"{k * scale:.3f}" for k in integers]),
    ]:
        sheet.text(12, y, name, bold=True, anchor="start")
        entries = [entry.replace("-", "−") for entry in entries]
        rows.append(
            sheet.matrix(
                228,
                y,
                [[0.2] * 4],
                colour,
                cell=36,
                cell_width=66,
                entries=[entries],
            )
        )
    sheet.box(410, 145, f"scale\n{scale:.2f}", ACCENT, width=70, height=52)
    sheet.arrow(rows[0].bottom, rows[1].top)
    sheet.arrow(rows[1].bottom, rows[2].top)
    sheet.text(240, 90, "divide by scale, round", anchor="start")
    sheet.text(240, 200, "multiply by scale", anchor="start")
    return sheet


def groups_limit_outliers() -> Drawing:
    """The same row in 4 bits, with one scale and with two."""
    sheet = Drawing(
        330,
        "A row of eight weights, of which the last, 7.3, is an outlier. With "
        "one scale of 0.5 for the row, the seven small weights all become "
        "-0.2 or 0.3. With groups of four, the first group has the scale "
        "0.03 and is restored almost exactly.",
    )
    weights = [-0.2, 0.03, 0.13, 0.25, 0.1, -0.2, 0.4, 7.3]

    def row(
        x: float, y: float, values: list[float], marks: list[bool]
    ) -> None:
        sheet.matrix(
            x,
            y,
            [[0.45 * mark for mark in marks]],
            ACCENT,
            cell=34,
            cell_width=53,
            entries=[[f"{value:.2f}".replace("-", "−") for value in values]],
        )

    sheet.text(14, 22, "The weights", bold=True, anchor="start")
    row(230, 56, weights, [False] * 8)
    sheet.text(416, 88, "outlier", MUTED, size=SMALL)
    for y, title, parts in [
        (146, "Restored from one group of 8", [(230, weights)]),
        (
            250,
            "Restored from two groups of 4",
            [(119, weights[:4]), (341, weights[4:])],
        ),
    ]:
        sheet.text(14, y - 34, title, bold=True, anchor="start")
        for x, group in parts:
            low = min(group)
            scale = (max(group) - low) / 15
            restored = [low + scale * round((w - low) / scale) for w in group]
            wrong = [
                abs(a - b) > 0.03 for a, b in zip(group, restored, strict=True)
            ]
            row(x, y, restored, wrong)
            sheet.text(x, y + 32, f"scale {scale:.2f}", MUTED, size=SMALL)
    sheet.text(230, 312, "amber: an error of more than 0.03", ACCENT)
    return sheet


def draft_and_verify() -> Drawing:
    """One round of greedy speculative decoding."""
    sheet = Drawing(
        390,
        "The text ends with 'The'. The draft is 'cat sat in the'. One pass "
        "of the target model gives its own choice after each token: cat, "
        "sat, on, the, sun. Cat and sat are accepted. 'In' is rejected and "
        "replaced by 'on', and the rest is discarded. The round adds three "
        "tokens: cat sat on.",
    )
    sheet.text(14, 22, "1. Draft four tokens", bold=True, anchor="start")
    inputs = sheet.tokens(54, 60, ["The"], step=88)
    inputs += sheet.tokens(
        274, 60, ["cat", "sat", "in", "the"], WEIGHT, step=88
    )
    model = sheet.box(
        230, 128, "2. One pass of the target model", width=432, height=40
    )
    choices = sheet.tokens(
        230, 196, ["cat", "sat", "on", "the", "sun"], step=88
    )
    verdicts = [
        "= cat\naccept",
        "= sat\naccept",
        "≠ in\nreplace",
        "discard",
        "discard",
    ]
    for word, choice, verdict in zip(inputs, choices, verdicts, strict=True):
        sheet.arrow(word.bottom, (word.x, model.top[1]))
        sheet.arrow((word.x, model.bottom[1]), choice.top)
        sheet.text(word.x, 276, verdict, MUTED)
    sheet.text(
        14,
        236,
        "3. Compare its choices with the draft",
        bold=True,
        anchor="start",
    )
    for word in sheet.tokens(142, 354, ["cat", "sat", "on"], ACCENT, step=88):
        sheet.arrow((word.x, 302), word.top, colour=ACCENT)
    sheet.text(286, 354, "three new tokens", ACCENT, anchor="start")
    return sheet


def moving_probability() -> Drawing:
    """Rejection moves the draft's surplus to the tokens that lack it."""
    sheet = Drawing(
        350,
        "Bars for three tokens. The draft gives cat 0.2, dog 0.4 and fish "
        "0.4. Of the 0.4 for fish, 0.3 is rejected. It moves to cat, which "
        "gets 0.2 more, and dog, which gets 0.1 more. The result is the "
        "target's 0.4, 0.5 and 0.1.",
    )
    floor, unit = 290, 400

    def bar(x: float, low: float, high: float, colour: str) -> None:
        if high > low:
            sheet.box(
                x,
                floor - unit * (low + high) / 2,
                f"{high - low:.1f}",
                colour,
                width=52,
                height=unit * (high - low),
                radius=0,
                dashed=colour == WEIGHT,
            )

    tokens = [("cat", 0.4, 0.2), ("dog", 0.5, 0.4), ("fish", 0.1, 0.4)]
    for place, (word, p, q) in enumerate(tokens):
        for left, total, colour in [(44, q, WEIGHT), (296, p, ACCENT)]:
            x = left + 60 * place
            bar(x, 0, min(p, q), MUTED)
            bar(x, min(p, q), total, colour)
            sheet.text(x, floor + 16, word)
    sheet.text(104, 24, "proposed: *q*", bold=True)
    sheet.text(356, 24, "the result: *p*", bold=True)
    sheet.text(164, 114, "rejected", WEIGHT)
    sheet.text(326, 70, "replacements", ACCENT)
    sheet.arrow((194, 170), (266, 170), colour=ACCENT, weight=3)
    sheet.text(230, 334, "grey: proposed and accepted, min(*p*, *q*)", MUTED)
    return sheet
