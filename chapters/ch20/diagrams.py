"""Diagrams for chapter 20, GPT."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, KEY, MUTED, QUERY, WEIGHT


def decoder_alone() -> Drawing:
    """The translator without its encoder, reading what it has written."""
    sheet = Drawing(
        420,
        "The letters of 'to b' pass through embeddings and a stack of causal "
        "self-attention and feed-forward layers. The encoder and its "
        "cross-attention are gone. The last position gives probabilities for "
        "the next letter; 'e' is drawn, and joins the input.",
    )
    x = 250
    letters = sheet.tokens(x, 390, ["t", "o", " ", "b"], step=48)
    vectors = sheet.box(x, 330, "tokens + positions", width=204)
    own = sheet.box(x, 262, "causal self-attention", WEIGHT, width=204)
    feed = sheet.box(x, 170, "feed-forward", width=204)
    scores = sheet.box(x, 102, "norm, logits, softmax", width=204)
    stack = sheet.group(own, feed)
    sheet.text(stack.right[0] + 22, 216, "× *N*")
    for letter in letters:
        sheet.arrow(letter.top, (letter.x, vectors.bottom[1]))
    for lower, upper in [(vectors, own), (own, feed), (feed, scores)]:
        sheet.arrow(lower.top, upper.bottom)

    gone = sheet.box(62, 216, "encoder", width=96, dashed=True)
    sheet.line(gone.right, (x - 8, 216), dashed=True)
    sheet.text(62, 252, "gone, with its\ncross-attention", MUTED, size=SMALL)

    shades = [[0.1, 0.55, 0.05, 0.15, 0.25]]
    chances = sheet.matrix(x, 40, shades, ACCENT, cell=32, entries=["aeiou"])
    sheet.text(160, 40, "next letter?", MUTED, size=SMALL, anchor="end")
    sheet.arrow(scores.top, chances.bottom)
    [drawn] = sheet.tokens(x + 120, 390, ["e"], ACCENT, step=48)
    turns = [(432, 40), (432, 390)]
    sheet.arrow(chances.right, *turns, drawn.right, colour=ACCENT, weight=2.5)
    sheet.text(382, 24, "draw one", ACCENT, size=SMALL)
    return sheet


def what_it_can_see() -> Drawing:
    """Two rows of the causal mask, for a sentence that its end settles."""
    sheet = Drawing(
        360,
        "In 'The cat chased the mouse because it was hungry', the query of "
        "'it' reaches the keys up to its own, but not 'was' or 'hungry'. The "
        "query of 'hungry' reaches them all.",
    )
    words = "The cat chased the mouse because it was hungry".split()
    keys = [
        sheet.box(230, 56 + 35 * i, word, KEY, width=96, height=28)
        for i, word in enumerate(words)
    ]
    it = sheet.box(52, keys[6].y, "it", QUERY, width=76, height=28)
    last = sheet.box(408, keys[8].y, "hungry", QUERY, width=76, height=28)
    for i, key in enumerate(keys):
        sheet.line(last.left, key.right, colour=WEIGHT)
        if i <= 6:
            sheet.line(it.right, key.left, colour=WEIGHT)
    hidden = (keys[7].y + keys[8].y) / 2
    sheet.line((176, hidden - 30), *[(168, hidden + y) for y in (-30, 30)])
    sheet.line((168, hidden + 30), (176, hidden + 30))
    sheet.text(
        160, hidden, 'hidden from "it"', MUTED, size=SMALL, anchor="end"
    )
    sheet.text(230, 22, "keys", KEY, bold=True)
    for x in (it.x, last.x):
        sheet.text(x, 22, "query", QUERY, bold=True)
    return sheet
