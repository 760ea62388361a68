"""Diagrams for chapter 29, Looking things up."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import (
    ACCENT,
    KEY,
    MUTED,
    QUERY,
    VALUE,
    WEIGHT,
)


def retrieve_then_read() -> Drawing:
    """A question picks a passage, and both go to the reader."""
    sheet = Drawing(
        430,
        "A question goes to a retriever, which scores every passage of a "
        "collection. The best passage and the question are joined into one "
        "prompt. The reader turns the prompt into the answer.",
    )
    question = sheet.box(
        230, 34, "Which sea does the Rhine reach?", QUERY, width=310
    )
    retriever = sheet.box(150, 122, "retriever", WEIGHT, width=130)
    sheet.arrow((150, question.bottom[1]), retriever.top, colour=QUERY)
    for offset in (12, 6):
        sheet.box(340 + offset, 122 - offset, "", KEY, width=130, height=50)
    shelf = sheet.box(340, 122, "all the\npassages", KEY, width=130, height=50)
    sheet.arrow(shelf.left, retriever.right, colour=KEY)
    passage = sheet.box(
        250, 222, "The Rhine flows into the North Sea.", VALUE, width=326
    )
    asked = sheet.box(
        250, 266, "Which sea does the Rhine reach?", QUERY, width=326
    )
    prompt = sheet.group(passage, asked, pad=9)
    sheet.text(420, 181, "one prompt", MUTED, size=SMALL, anchor="end")
    sheet.arrow(retriever.bottom, (150, passage.top[1]), colour=VALUE)
    sheet.text(160, 168, "the best one", VALUE, size=SMALL, anchor="start")
    sheet.arrow(question.left, (40, 34), (40, 266), asked.left, colour=QUERY)
    reader = sheet.box(250, 336, "reader", width=130)
    sheet.arrow(prompt.bottom, reader.top)
    answer = sheet.box(250, 398, "North Sea", ACCENT, width=130)
    sheet.arrow(reader.bottom, answer.top)
    return sheet


def two_encodings() -> Drawing:
    """Question and passages meet only in a dot product."""
    sheet = Drawing(
        400,
        "The question and the passages go separately through the same "
        "encoder, and each text's token vectors are averaged. That gives one "
        "vector for the question and one row for each passage, which is "
        "stored. Their dot products are the scores.",
    )
    made = []
    for x, when, text, colour, rows in [
        (115, "For each question", "the question", QUERY, 1),
        (345, "Once, in advance", "each passage", KEY, 5),
    ]:
        sheet.text(x, 22, when, bold=True)
        words = sheet.box(x, 62, text, colour, width=160)
        encoder = sheet.box(x, 122, "encoder", width=160)
        pool = sheet.box(x, 182, "mean, to length 1", width=176)
        vectors = sheet.matrix(x, 274, [[0.3] * 6] * rows, colour, cell=18)
        sheet.arrow(words.bottom, encoder.top)
        sheet.arrow(encoder.bottom, pool.top)
        sheet.arrow(pool.bottom, vectors.top, colour=colour)
        made.append(vectors)
    sheet.line((195, 122), (265, 122), dashed=True)
    sheet.text(230, 108, "same", MUTED, size=SMALL)
    dot = sheet.circle(230, 274, "×")
    sheet.arrow(made[0].right, dot.left, colour=QUERY)
    sheet.arrow(made[1].left, dot.right, colour=KEY)
    scores = sheet.matrix(230, 344, [[0.1, 0.05, 0.1, 0.25, 0.9]], WEIGHT)
    sheet.arrow(dot.bottom, scores.top, colour=WEIGHT)
    sheet.text(230, 376, "a score for each passage", WEIGHT, bold=True)
    return sheet


def syntax_trees() -> Drawing:
    """One tree that is worked out, and one that is refused."""
    sheet = Drawing(
        290,
        "Two syntax trees. In 7 minus 2 times 3, the product is a branch "
        "worth 6 and the root is worth 1. In 1 plus open of f, one branch is "
        "a call, which is not on the list, so the whole text is refused.",
    )
    sheet.text(115, 24, "7 - 2 * 3", bold=True, literal=True)
    sheet.text(345, 24, "1 + open(f)", bold=True, literal=True)

    def node(x: float, y: float, label: str, colour: str = VALUE) -> None:
        sheet.circle(x, y, label, colour, radius=19)

    for start, end in [
        ((105, 76), (55, 142)),
        ((105, 76), (150, 142)),
        ((150, 142), (110, 208)),
        ((150, 142), (190, 208)),
        ((335, 76), (285, 142)),
        ((335, 76), (380, 142)),
        ((380, 142), (335, 208)),
        ((380, 142), (420, 208)),
    ]:
        sheet.line(start, end)
    node(105, 76, "−", KEY)
    node(150, 142, "×", KEY)
    node(335, 76, "+", KEY)
    for x, y, number in [(55, 142, 7), (110, 208, 2), (190, 208, 3)]:
        node(x, y, str(number))
    node(285, 142, "1")
    sheet.text(132, 72, "= 1", MUTED, size=SMALL, anchor="start")
    sheet.text(177, 138, "= 6", MUTED, size=SMALL, anchor="start")
    sheet.box(380, 142, "call", QUERY, width=64)
    sheet.box(335, 208, "open", width=60, dashed=True)
    sheet.box(420, 208, "f", width=40, dashed=True)
    sheet.text(115, 262, "worked out", VALUE, bold=True)
    sheet.text(345, 262, "refused at the call", QUERY, bold=True)
    return sheet


def propose_and_check() -> Drawing:
    """The first candidate that keeps the colours is taken."""
    sheet = Drawing(
        300,
        "The translator proposes three translations of 'A red and blue car'. "
        "The checker looks for rot and blau, the German for red and blue. It "
        "refuses the two that lack one of them, and takes the third.",
    )
    source = sheet.box(140, 32, "A red and blue car", QUERY, width=234)
    model = sheet.box(140, 94, "translator", width=130)
    sheet.arrow(source.bottom, model.top)
    rule = sheet.box(362, 94, "rot and blau?", WEIGHT, width=150)
    sheet.arrow(source.right, (362, 32), rule.top, colour=QUERY)
    candidates = []
    for y, text, passes in [
        (168, "Ein rotes Auto", False),
        (212, "Ein blaues Auto", False),
        (256, "Ein rot-blaues Auto", True),
    ]:
        colour = ACCENT if passes else MUTED
        candidates.append(sheet.box(140, y, text, colour, width=234))
        sheet.arrow(candidates[-1].right, (308, y), colour=colour)
        sheet.text(362, y, "yes" if passes else "no", colour, bold=passes)
    sheet.arrow(model.bottom, sheet.group(*candidates, pad=9).top)
    sheet.arrow(rule.bottom, (362, 148), colour=WEIGHT)
    return sheet
