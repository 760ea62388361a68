"""Diagrams for chapter 03, From alignment to lookup."""

from itertools import pairwise

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import (
    ACCENT,
    KEY,
    MUTED,
    QUERY,
    VALUE,
    WEIGHT,
)


def look_or_step_first() -> Drawing:
    """One decoder step in Bahdanau's order, and one in Luong's."""
    sheet = Drawing(
        390,
        "Bahdanau's decoder computes attention with the old state, then "
        "takes a GRU step on the context and the previous word. Luong's "
        "takes the GRU step first, computes attention with the new state, "
        "and feeds its output into the next step.",
    )
    for y, title, labels, reader in [
        (76, "Bahdanau: attention first", ["attention", "GRU"], 1),
        (252, "Luong: GRU step first", ["GRU", "attention"], 0),
    ]:
        sheet.text(230, y - 52, title, bold=True)
        old = sheet.box(
            44, y, "*s*_{i−1}", QUERY if reader else MUTED, width=60
        )
        steps = [
            sheet.box(x, y, name, MUTED if name == "GRU" else WEIGHT, width=84)
            for x, name in zip([152, 284], labels, strict=True)
        ]
        output = sheet.box(416, y, "*o*_{i}", ACCENT, width=60)
        for start, end in pairwise([old, *steps, output]):
            asks = end is steps[1 - reader]
            colour, weight = (QUERY, 3) if asks else (MUTED, 1.6)
            sheet.arrow(start.right, end.left, colour=colour, weight=weight)
        between = "*c*_{i}" if reader else "*s*_{i}"
        sheet.text(216, y - 18, between, MUTED if reader else QUERY)
        sheet.text(356, y - 18, "*s*_{i}, *c*_{i}", MUTED)
        for step, label, colour in [
            (steps[reader], "word", MUTED),
            (steps[1 - reader], "memory", VALUE),
        ]:
            below = sheet.box(
                step.x, y + 66, label, colour, width=80, height=30
            )
            sheet.arrow(below.top, step.bottom, colour=colour)
    sheet.arrow(
        output.bottom,
        (output.x, 352),
        (92, 352),
        (92, 292),
        steps[0].at(0.08, 1),
        colour=ACCENT,
        weight=2.4,
        dashed=True,
    )
    sheet.text(254, 371, "input feeding, at the next step", size=SMALL)
    return sheet


def three_roles() -> Drawing:
    """Where the query, the keys and the values are in a recurrent model."""
    sheet = Drawing(
        340,
        "The decoder's state is the query. Each annotation is used twice: "
        "multiplied by a matrix it is a key, and unchanged it is a value. "
        "The query and the keys give the weights. The weighted average of "
        "the values is the context.",
    )
    state = sheet.box(76, 36, "decoder state", width=128)
    memory = sheet.box(308, 36, "annotations", width=220)
    query = sheet.box(
        76,
        130,
        "query\nwhat is needed",
        QUERY,
        width=128,
        height=54,
        size=SMALL,
    )
    keys = sheet.box(
        230, 130, "keys\nare compared", KEY, width=128, height=54, size=SMALL
    )
    values = sheet.box(
        384,
        130,
        "values\nare averaged",
        VALUE,
        width=128,
        height=54,
        size=SMALL,
    )
    sheet.arrow(state.bottom, query.top, colour=QUERY)
    for role, colour, label in [
        (keys, KEY, "× *W*"),
        (values, VALUE, "copy"),
    ]:
        sheet.arrow((role.x, memory.bottom[1]), role.top, colour=colour)
        sheet.text(role.x + 8, 76, label, size=SMALL, anchor="start")
    weights = sheet.box(153, 222, "score, softmax", WEIGHT, width=150)
    sheet.arrow(query.bottom, weights.at(0.25, 0), colour=QUERY)
    sheet.arrow(keys.bottom, weights.at(0.75, 0), colour=KEY)
    mix = sheet.box(384, 222, "average", width=90)
    sheet.arrow(weights.right, mix.left, colour=WEIGHT, weight=2.4)
    sheet.text(286, 206, "weights", WEIGHT, size=SMALL)
    sheet.arrow(values.bottom, mix.top, colour=VALUE)
    context = sheet.box(384, 302, "context", ACCENT)
    sheet.arrow(mix.bottom, context.top)
    return sheet


def chain_and_fan() -> Drawing:
    """What has to wait for what, in a recurrence and in a lookup."""
    sheet = Drawing(
        350,
        "In a recurrent layer, each of four states needs the one before, so "
        "they are computed at four different times. Four lookups need only "
        "the keys and values, so all can be computed at the same time.",
    )
    sheet.text(230, 22, "Recurrence: one step after another", bold=True)
    sheet.text(230, 190, "Lookups: all at the same time", bold=True)
    places = [68, 176, 284, 392]
    states = [
        sheet.box(x, 76, f"*s*_{{{i}}}", QUERY, width=56)
        for i, x in enumerate(places)
    ]
    for before, after in pairwise(states):
        sheet.arrow(before.right, after.left, colour=ACCENT, weight=4)
    memory = sheet.box(
        230, 230, "keys and values", VALUE, width=380, height=30
    )
    for i, x in enumerate(places):
        sheet.text(x, 116, f"time {i + 1}", MUTED, size=SMALL)
        context = sheet.box(x, 292, f"*c*_{{{i}}}", ACCENT, width=56)
        sheet.arrow((x, memory.bottom[1]), context.top, colour=VALUE)
        sheet.text(x, 330, "time 1", MUTED, size=SMALL)
    return sheet
