"""Diagrams for chapter 01, The bottleneck."""

from itertools import pairwise

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED


def rnn_unrolled() -> Drawing:
    """One step, used once for each word."""
    sheet = Drawing(
        224,
        "A recurrent network reads 'the dog sleeps' from left to right. "
        "Each state is made from one word, through the matrix W, and from "
        "the state before it, through the matrix U. The first state starts "
        "from zeros and the last has seen every word.",
    )
    words = sheet.tokens(268, 36, ["the", "dog", "sleeps"], step=124, gap=44)
    before = sheet.box(38, 132, "0", width=40, dashed=True)
    for j, word in enumerate(words):
        colour = ACCENT if word is words[-1] else MUTED
        state = sheet.box(word.x, 132, f"*h*_{{{j}}}", colour, width=60)
        sheet.arrow(word.bottom, state.top)
        sheet.text(word.x + 8, 82, f"*x*_{{{j}}} *W*", anchor="start")
        sheet.arrow(before.right, state.left, weight=2.4)
        sheet.text((before.right[0] + state.left[0]) / 2, 116, "*U*")
        seen = ["“the”", "“the dog”", "all three"][j]
        sheet.text(word.x, 182, f"has seen\n{seen}", MUTED, size=SMALL)
        before = state
    return sheet


def gated_step() -> Drawing:
    """The two routes from a GRU's old state to its new one."""
    sheet = Drawing(
        350,
        "In a GRU the old state has two routes to the new one. The direct "
        "route only multiplies it by the update gate z. The other route "
        "multiplies it by a matrix and by the reset gate r, and combines it "
        "with the token into a candidate g, which is multiplied by one minus "
        "z. The two routes are added.",
    )
    old = sheet.box(46, 84, "*h*_{j−1}", width=64)
    keep = sheet.box(210, 84, "× *z*", ACCENT, width=70)
    plus = sheet.circle(336, 84, "+")
    new = sheet.box(416, 84, "*h*_{j}", width=60)
    for start, end in pairwise([old, keep, plus, new]):
        sheet.arrow(start.right, end.left, colour=ACCENT, weight=4)
    sheet.text(230, 22, "the direct route: no matrix, no tanh", bold=True)
    matrix = sheet.box(46, 220, "× *U*_{g}", width=64)
    reset = sheet.box(160, 220, "× *r*", ACCENT, width=70)
    candidate = sheet.box(336, 220, "candidate *g*", width=130)
    admit = sheet.box(336, 152, "× (1 − *z*)", ACCENT, width=100)
    word = sheet.box(336, 310, "*x*_{j}", width=60)
    sheet.arrow(old.bottom, matrix.top)
    for start, end in pairwise([matrix, reset, candidate]):
        sheet.arrow(start.right, end.left)
    for start, end in pairwise([word, candidate, admit, plus]):
        sheet.arrow(start.top, end.bottom)
    sheet.text(346, 268, "× *W*_{g}", anchor="start")
    for box, label in [
        (old, "old state"),
        (keep, "update gate"),
        (new, "new state"),
        (reset, "reset gate"),
    ]:
        sheet.text(box.x, box.y - 32, label, size=SMALL)
    sheet.text(376, 310, "token", size=SMALL, anchor="start")
    note = "both gates are computed\nfrom *x*_{j} and *h*_{j−1}"
    sheet.text(14, 304, note, size=SMALL, anchor="start")
    return sheet


def fixed_vector() -> Drawing:
    """The encoder-decoder, and the one vector that joins its halves."""
    sheet = Drawing(
        440,
        "An encoder reads 'the dog sleeps' and the end token. Only its last "
        "state, the context c, reaches the decoder. At each step the "
        "decoder reads c and the previous German word, starting with the "
        "beginning token, and predicts the next: der, Hund, schläft, end.",
    )
    english = ["the", "dog", "sleeps", "<eos>"]
    german = ["<bos>", "der", "Hund", "schläft", "<eos>"]
    source = sheet.tokens(272, 32, english, step=92, gap=16)
    target = sheet.tokens(272, 262, german[:-1], step=92, gap=16)
    labels = sheet.tokens(272, 406, german[1:], step=92, gap=16)
    encoder, decoder = (
        [
            sheet.box(word.x, y, f"*{letter}*_{{{i}}}", width=52)
            for i, word in enumerate(source)
        ]
        for y, letter in [(96, "h"), (334, "s")]
    )
    for states in (encoder, decoder):
        for before, after in pairwise(states):
            sheet.arrow(before.right, after.left, weight=2.4)
    for above, below in [
        (source, encoder),
        (target, decoder),
        (decoder, labels),
    ]:
        for start, end in zip(above, below, strict=True):
            sheet.arrow(start.bottom, end.top)

    context = sheet.box(250, 168, "context vector *c*", ACCENT, width=180)
    last = encoder[-1]
    sheet.arrow(
        last.bottom, (last.x, 168), context.right, colour=ACCENT, weight=4
    )
    sheet.line(context.bottom, (250, 216), colour=ACCENT, weight=4)
    ends = [(state.x - 46, 216) for state in decoder]
    sheet.line(ends[0], ends[-1], colour=ACCENT, weight=2.4)
    for (x, y), state in zip(ends, decoder, strict=True):
        sheet.arrow((x, y), (x, 292), state.at(0.1, 0), colour=ACCENT)
    for y, label in [
        (32, "source"),
        (96, "encoder"),
        (262, "reads"),
        (334, "decoder"),
        (406, "predicts"),
    ]:
        sheet.text(12, y, label, size=SMALL, anchor="start", bold=True)
    return sheet
