"""Diagrams for chapter 02, Bahdanau attention."""

from itertools import pairwise

from tools.drawing import SMALL, Box, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, QUERY, VALUE, WEIGHT


def two_readers() -> Drawing:
    """A bidirectional encoder, and the annotations that it makes."""
    sheet = Drawing(
        300,
        "One GRU reads 'the dog sleeps' forwards and another backwards. At "
        "each word their two states are joined into an annotation. At "
        "'the', the forward state has seen only 'the', but the backward "
        "one has also seen 'dog' and 'sleeps'.",
    )
    words = sheet.tokens(280, 32, ["the", "dog", "sleeps"], step=120, gap=30)
    forwards: list[Box] = []
    backwards: list[Box] = []
    for j, word in enumerate(words):
        joined = sheet.box(word.x, 256, f"*h*_{{{j}}}", VALUE, width=90)
        for states, shift, y, sign in [
            (forwards, -24, 104, "→"),
            (backwards, 24, 176, "←"),
        ]:
            x = word.x + shift
            states.append(sheet.box(x, y, sign, width=38, height=32))
            sheet.arrow((x, word.bottom[1]), states[-1].top, weight=1.2)
            sheet.arrow(states[-1].bottom, (x, joined.top[1]), colour=VALUE)
    for before, after in pairwise(forwards):
        sheet.arrow(before.right, after.left, colour=ACCENT, weight=3)
    for before, after in pairwise(backwards):
        sheet.arrow(after.left, before.right, colour=ACCENT, weight=3)
    for y, label in [
        (32, "source"),
        (104, "forwards"),
        (176, "backwards"),
        (256, "annotations"),
    ]:
        sheet.text(12, y, label, size=SMALL, anchor="start", bold=True)
    return sheet


def looking_back() -> Drawing:
    """One step of Bahdanau's decoder."""
    sheet = Drawing(
        500,
        "The decoder has written 'der'. Its state is scored against the "
        "annotations of the, dog and sleeps. A softmax makes the scores "
        "into weights, the largest on dog. The weighted sum of the "
        "annotations is the context, which goes into the GRU step with the "
        "old state and 'der'. The new state predicts 'Hund'.",
    )
    words = sheet.tokens(280, 30, ["the", "dog", "sleeps"], step=116, gap=36)
    state = sheet.box(56, 150, "*s*_{i−1}", QUERY, width=72)
    sheet.text(56, 106, "decoder\nstate", QUERY, size=SMALL, bold=True)
    sheet.line(state.right, (words[-1].x, 150), colour=QUERY, weight=2.4)
    softmax = sheet.box(280, 210, "softmax", width=312, height=30)
    context = sheet.box(280, 350, "context *c*_{i}", ACCENT, width=130)
    weights = [0.1, 0.8, 0.1]
    for j, (word, weight) in enumerate(zip(words, weights, strict=True)):
        x = word.x
        annotation = sheet.box(x, 88, f"*h*_{{{j}}}", VALUE, width=60)
        score = sheet.box(x, 150, "score", WEIGHT, width=66, height=30)
        share = sheet.matrix(
            x,
            268,
            [[weight]],
            WEIGHT,
            cell=30,
            cell_width=84,
            entries=[[f"{weight} × h{'₀₁₂'[j]}"]],
        )
        sheet.arrow(word.bottom, annotation.top)
        sheet.arrow(annotation.bottom, score.top, colour=VALUE)
        sheet.arrow(score.bottom, (x, softmax.top[1]))
        sheet.arrow((x, softmax.bottom[1]), share.top)
        end = context.at(0.15 + 0.35 * j, 0)
        sheet.arrow(share.bottom, end, colour=VALUE, weight=1 + 6 * weight)
    sheet.text(384, 350, "the sum", MUTED, size=SMALL)

    step = sheet.box(190, 414, "GRU", width=80)
    [previous] = sheet.tokens(190, 474, ["der"])
    new = sheet.box(300, 414, "*s*_{i}", QUERY, width=60)
    [predicted] = sheet.tokens(404, 414, ["Hund"])
    sheet.arrow(state.bottom, (56, 414), step.left, colour=QUERY)
    sheet.arrow(context.left, (190, 350), step.top, colour=ACCENT, weight=2.4)
    sheet.arrow(previous.top, step.bottom)
    sheet.arrow(step.right, new.left)
    sheet.arrow(new.right, predicted.left)
    return sheet
