"""Diagrams for chapter 19, BERT."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, WEIGHT


def filling_a_blank() -> Drawing:
    """A hidden word is recovered from the words on both sides of it."""
    sheet = Drawing(
        320,
        "In 'a dog chases the ball', 'chases' is replaced by MASK. Inside "
        "the encoder, that position draws on the words to its left and "
        "right. Only its output is scored, against the label 'chases'.",
    )
    words = ["a", "dog", "[MASK]", "the", "ball"]
    inputs = sheet.tokens(230, 290, words, step=84)
    states = [
        sheet.matrix(word.x, 150, [[0.7, 0.2, 0.5]], colour, cell=18)
        for word, colour in zip(
            inputs, [MUTED, MUTED, ACCENT, MUTED, MUTED], strict=True
        )
    ]
    for place, word in enumerate(inputs):
        end = states[2].at(place / 4, 1.15)
        sheet.arrow(word.top, end, colour=WEIGHT, weight=2)
    sheet.text(16, 205, "encoder", MUTED, size=SMALL, anchor="start")
    guess = sheet.box(230, 92, "scores over the vocabulary", width=256)
    label = sheet.box(230, 30, "label: chases", ACCENT, width=140)
    sheet.arrow(states[2].top, guess.bottom)
    sheet.arrow(guess.top, label.bottom)
    for x in (104, 356):
        sheet.text(x, 126, "not scored", MUTED, size=SMALL)
    return sheet


def pretrain_then_fine_tune() -> Drawing:
    """One encoder, trained twice under different heads."""
    sheet = Drawing(
        290,
        "On the left, an encoder reads pairs of captions under two heads, "
        "which fill blanks and say whether the captions share a picture. Its "
        "weights are copied to the right, where it reads labelled pairs "
        "under a new head that chooses among three labels.",
    )
    sheet.text(115, 24, "1. Pre-train", bold=True)
    sheet.text(360, 24, "2. Fine-tune", bold=True)
    first = sheet.box(115, 168, "encoder", ACCENT, width=170, height=50)
    second = sheet.box(360, 168, "encoder", ACCENT, width=150, height=50)
    sheet.arrow(first.right, second.left, colour=ACCENT, weight=3)
    sheet.text(240, 150, "copy", MUTED, size=SMALL)
    for x, label, width in [
        (65, "same\npicture?", 90),
        (165, "which\ntoken?", 90),
        (360, "new head:\nwhich label?", 150),
    ]:
        head = sheet.box(x, 80, label, width=width, height=52)
        sheet.arrow((x, first.top[1]), head.bottom)
    for encoder, label in [
        (first, "many captions,\nwith blanks"),
        (second, "a few labelled\npairs"),
    ]:
        data = sheet.box(encoder.x, 252, label, width=150, height=52)
        sheet.arrow(data.top, encoder.bottom)
    return sheet
