"""Diagrams for chapter 06, Self-attention."""

import math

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


def model_map_06() -> Drawing:
    return model_map("self-attention")


def bank_in_context() -> Drawing:
    """One embedding goes in, and two different vectors come out."""
    sheet = Drawing(
        270,
        "In 'the river bank' and in 'the savings bank', the word bank "
        "starts as the same vector. Self-attention mixes in its neighbour, "
        "so it ends as shore in one phrase and as money in the other.",
    )
    for x, clue, sense, german in [
        (118, "river", "a shore", "Ufer"),
        (342, "savings", "a business", "Bank"),
    ]:
        words = sheet.tokens(x, 62, ["the", clue, "bank"], step=72, gap=5)
        mixed = sheet.box(
            words[1].x + 32, 176, f"bank, {sense}", ACCENT, width=146
        )
        for index, (word, weight) in enumerate(
            zip(words, [1, 6, 1.8], strict=True)
        ):
            sheet.arrow(
                word.bottom,
                mixed.at(0.15 + 0.3 * index, 0),
                colour=WEIGHT,
                weight=weight,
            )
        sheet.text(mixed.x, 212, f"German: *{german}*", size=SMALL)
    sheet.text(230, 22, "Before: one vector for “bank”", bold=True)
    sheet.text(230, 248, "After: one for each context", bold=True)
    return sheet


def one_query() -> Drawing:
    """The chapter's worked example, for the query of "bank"."""
    keys = [[0, 0], [1, 1], [0, 1]]
    values = [[0, 0], [1, 0], [0, 0]]
    query = [2, 1]
    scores = [
        sum(q * k for q, k in zip(query, key, strict=True)) for key in keys
    ]
    powers = [math.exp(score / math.sqrt(len(query))) for score in scores]
    weights = [power / sum(powers) for power in powers]
    output = [
        sum(w * v for w, v in zip(weights, feature, strict=True))
        for feature in zip(*values, strict=True)
    ]
    sheet = Drawing(
        486,
        "The query of bank is compared with the keys of the, river and "
        "bank. The three scores are scaled and pass through a softmax to "
        "become weights. Each value is multiplied by its weight, and the "
        "sum is the output, most of which comes from river.",
    )

    def vector(x: float, y: float, entries: list, colour: str) -> None:
        sheet.matrix(x, y, [[0.2, 0.2]], colour, cell=30, entries=[entries])

    words = sheet.tokens(290, 32, ["the", "river", "bank"], step=108, gap=28)
    for y, label, colour in [
        (92, "keys", KEY),
        (280, "weights", WEIGHT),
        (356, "values", VALUE),
        (450, "output\nfor “bank”", ACCENT),
    ]:
        sheet.text(62, y, label, colour, bold=True)
    sheet.text(62, 190, "query\nof “bank”", QUERY, bold=True)
    vector(62, 148, query, QUERY)
    sheet.line((92, 148), (words[-1].x, 148), colour=QUERY, weight=2.4)
    softmax = sheet.box(
        290, 216, "divide by √*d*_{k}, then softmax", width=296, height=34
    )
    total = sheet.matrix(
        290,
        450,
        [[0.25, 0.25]],
        ACCENT,
        cell=32,
        cell_width=52,
        entries=[[f"{feature:.2f}" for feature in output]],
    )
    for index, word in enumerate(words):
        x, weight = word.x, weights[index]
        sheet.arrow(word.bottom, (x, 77))
        vector(x, 92, keys[index], KEY)
        score = sheet.circle(x, 148, str(scores[index]), WEIGHT, radius=17)
        sheet.arrow((x, 107), score.top, colour=KEY)
        sheet.arrow(score.bottom, (x, softmax.top[1]))
        sheet.arrow((x, softmax.bottom[1]), (x, 265))
        sheet.matrix(
            x,
            280,
            [[weight]],
            WEIGHT,
            cell=30,
            cell_width=60,
            entries=[[f"{weight:.2f}"]],
        )
        sheet.text(x, 318, "×", size=22)
        vector(x, 356, values[index], VALUE)
        sheet.arrow(
            (x, 371),
            total.at(0.1 + 0.4 * index, 0),
            colour=VALUE,
            weight=1 + 7 * weight,
        )
    sheet.text(236, 134, "*q* · *k*", MUTED, size=SMALL)
    sheet.text(385, 450, "the sum", MUTED, size=SMALL)
    return sheet


def attention_as_matrices() -> Drawing:
    """The whole computation, with the row of one token picked out."""
    sheet = Drawing(
        560,
        "The matrix X, one row for each token, is multiplied by three "
        "learned matrices to give Q, K and V. Q times K transposed gives a "
        "square of scores. Scaling and a softmax along each row give the "
        "weights A, and A times V is the output, again one row for each "
        "token.",
    )

    def grid(columns: int, rows: int = 3) -> list[list[float]]:
        return [[0.2] * columns] * (rows - 1) + [[0.75] * columns]

    def caption(x: float, y: float, label: str, colour: str = MUTED) -> None:
        sheet.text(x, y, label, colour, size=SMALL)

    x = sheet.matrix(230, 50, grid(4))
    for row, word in enumerate(["the", "river", "bank"]):
        sheet.text(176, 28 + 22 * row, word, size=SMALL, anchor="end")
    sheet.text(286, 50, "*X*", bold=True, anchor="start")

    made = {}
    for centre, name, colour in [
        (80, "Q", QUERY),
        (230, "K", KEY),
        (380, "V", VALUE),
    ]:
        step = sheet.box(centre, 134, f"× *W*^{{{name}}}", colour, width=76)
        sheet.arrow(x.bottom, (230, 96), (centre, 96), step.top)
        shades = grid(2) if name == "Q" else [[0.2, 0.2]] * 3
        made[name] = sheet.matrix(centre, 208, shades, colour)
        sheet.arrow(step.bottom, made[name].top, colour=colour)
        sheet.text(centre + 40, 208, f"*{name}*", colour, bold=True)

    scores = sheet.matrix(155, 314, grid(3), WEIGHT)
    sheet.arrow(made["Q"].bottom, (80, 314), scores.left, colour=QUERY)
    sheet.arrow(
        made["K"].bottom, (230, 256), (155, 256), scores.top, colour=KEY
    )
    sheet.text(200, 302, "scores *QK*^{T}", WEIGHT, bold=True, anchor="start")
    caption(251, 326, "(queries, keys)")

    softmax = sheet.box(
        155, 382, "÷ √*d*_{k}, softmax along each row", width=270
    )
    sheet.arrow(scores.bottom, softmax.top)
    weights = sheet.matrix(155, 464, grid(3), WEIGHT)
    sheet.arrow(softmax.bottom, weights.top)
    sheet.text(155, 516, "weights *A*", WEIGHT, bold=True)
    caption(155, 538, "each row sums to 1")

    times = sheet.circle(270, 464, "×")
    sheet.arrow(weights.right, times.left, colour=WEIGHT)
    corners = (380, 418), (times.x, 418)
    sheet.arrow(made["V"].bottom, *corners, times.top, colour=VALUE)
    output = sheet.matrix(380, 464, grid(2), ACCENT)
    sheet.arrow(times.right, output.left)
    sheet.text(380, 516, "output *AV*", ACCENT, bold=True)
    caption(380, 538, "a row per token")
    return sheet
