"""Diagrams for chapter 14, Measuring."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED


def matching_ngrams() -> Drawing:
    """Every n-gram of the worked example, as a bar under its words."""
    reference = "a brown dog runs along the sandy beach"
    words = ["a", "brown", "dog", "runs", "on", "the", "beach"]
    sheet = Drawing(
        424,
        "Bars under the hypothesis 'a brown dog runs on the beach' mark its "
        "runs of one to four words. Those also in the reference are filled: "
        "six of seven words, three of six pairs, two of five triples and "
        "one of four runs of four.",
    )
    sheet.text(14, 22, "Reference", bold=True, anchor="start")
    sheet.text(14, 46, reference, anchor="start")
    sheet.text(14, 84, "Hypothesis", bold=True, anchor="start")
    boxes = sheet.tokens(202, 118, words, step=54, gap=3, size=SMALL)
    top = 160
    for n in range(1, 5):
        starts = range(len(words) - n + 1)
        found = [
            f" {' '.join(words[at : at + n])} " in f" {reference} "
            for at in starts
        ]
        for at, matched in zip(starts, found, strict=True):
            sheet.line(
                (boxes[at].left[0] + 3, top + 12 * (at % n)),
                (boxes[at + n - 1].right[0] - 3, top + 12 * (at % n)),
                colour=ACCENT if matched else MUTED,
                weight=7 if matched else 1.6,
                dashed=not matched,
            )
        label = f"*n* = {n}\n{sum(found)} of {len(found)}"
        sheet.text(424, top + 6 * (n - 1), label, size=SMALL)
        top += 12 * (n - 1) + 44
    sheet.line((40, 402), (76, 402), colour=ACCENT, weight=7)
    sheet.text(84, 402, "in the reference", size=SMALL, anchor="start")
    sheet.line((250, 402), (286, 402), dashed=True)
    sheet.text(294, 402, "not in it", size=SMALL, anchor="start")
    return sheet


def one_paired_resample() -> Drawing:
    """One round of the paired bootstrap."""
    sheet = Drawing(
        400,
        "From a test set of five sentences, five are drawn with "
        "replacement: 3, 0, 3, 4 and 1. Both systems are scored on that "
        "same draw and one score is subtracted from the other. Repeating "
        "this gives a spread of leads.",
    )
    sheet.text(210, 22, "the test set's sentences", bold=True)
    sheet.tokens(210, 56, list("01234"), step=56)
    drawn = sheet.tokens(210, 146, list("30341"), ACCENT, step=56)
    panel = sheet.group(*drawn, colour=ACCENT, pad=7)
    sheet.arrow((210, 76), panel.top)
    sheet.text(198, 98, "draw with replacement", size=SMALL, anchor="end")
    minus = sheet.circle(210, 296, "−")
    for x, name, side in [
        (110, "first", minus.left),
        (310, "second", minus.right),
    ]:
        score = sheet.box(
            x, 236, f"BLEU of the\n{name} system", width=140, height=52
        )
        sheet.arrow((x, panel.bottom[1]), score.top)
        sheet.arrow(score.bottom, (x, 296), side)
    sheet.text(210, 190, "the same draw for both", size=SMALL)
    lead = sheet.box(210, 362, "one lead", ACCENT)
    sheet.arrow(minus.bottom, lead.top)
    sheet.arrow(lead.right, (412, 362), (412, 98), (222, 98), dashed=True)
    sheet.text(434, 230, "repeat 1,000 times", size=SMALL, turn=-90)
    return sheet
