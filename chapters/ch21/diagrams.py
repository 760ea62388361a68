"""Diagrams for chapter 21, One model, many languages."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, KEY, MUTED, QUERY, WEIGHT


def zero_shot_and_pivot() -> Drawing:
    """German to French in one untrained pass, or in two trained ones."""
    sheet = Drawing(
        400,
        "Two routes from German to French through the same model. The pivot "
        "tags the German for English, and then tags that English for French: "
        "both steps were trained. Zero-shot tags the German for French, "
        "which was never trained.",
    )

    def source(x: float, y: float, tag: str, text: str) -> tuple[float, float]:
        sheet.tokens(x - 72, y, [tag], ACCENT, step=62)
        sheet.box(x + 28, y, text, width=140, height=32)
        return x, y + 16

    for x, title, note in [
        (116, "Pivot", "both steps trained"),
        (344, "Zero-shot", "never trained"),
    ]:
        sheet.text(x, 20, title, bold=True)
        sheet.text(x, 42, note, MUTED, size=SMALL)

    first = sheet.box(116, 148, "the model", WEIGHT, width=130)
    second = sheet.box(116, 292, "the same model", WEIGHT, width=150)
    french = sheet.box(116, 364, "Un chien court.", width=150, height=32)
    sheet.arrow(source(116, 80, "<en>", "Ein Hund rennt."), first.top)
    sheet.arrow(first.bottom, (116, 204))
    sheet.arrow(source(116, 220, "<fr>", "A dog runs."), second.top)
    sheet.arrow(second.bottom, french.top)

    only = sheet.box(344, 220, "the same model", WEIGHT, width=150)
    answer = sheet.box(344, 364, "?", width=150, height=32, dashed=True)
    start = source(344, 80, "<fr>", "Ein Hund rennt.")
    sheet.arrow(start, only.top, dashed=True)
    sheet.arrow(only.bottom, answer.top, dashed=True)
    return sheet


def relative_position_bias() -> Drawing:
    """One number for each offset fills one diagonal of the scores."""
    sheet = Drawing(
        380,
        "One head has a learned bias for each offset from -3 to 3; the "
        "largest, 2, is for -1. Each bias fills one diagonal of a matrix of "
        "four queries by four keys, so every query gets 2 for the key just "
        "before it. The matrix is added to the scores.",
    )
    biases = {-3: 0.5, -2: 1.0, -1: 2.0, 0: 0.0, 1: 0.3, 2: 0.2, 3: 0.1}

    def grid(y: float, offsets: list[list[int]]) -> None:
        sheet.matrix(
            270,
            y,
            [[0.4 * biases[offset] for offset in row] for row in offsets],
            WEIGHT,
            cell=36,
            cell_width=46,
            entries=[[f"{biases[o]:g}" for o in row] for row in offsets],
        )

    sheet.text(96, 26, "offset *j* − *i*", size=SMALL, anchor="end")
    sheet.text(96, 60, "bias *b*", WEIGHT, size=SMALL, anchor="end")
    for offset in biases:
        label = str(offset).replace("-", "−")
        sheet.text(270 + 46 * offset, 26, label, size=SMALL)
    grid(60, [list(biases)])
    sheet.arrow((270, 84), (270, 134), colour=WEIGHT)
    sheet.text(
        258, 108, "each fills a diagonal", MUTED, size=SMALL, anchor="end"
    )

    sheet.text(270, 152, "key *j*", KEY, bold=True)
    sheet.text(92, 266, "query *i*", QUERY, bold=True, turn=-90)
    for place, word in enumerate(["a", "big", "dog", "runs"]):
        sheet.text(201 + 46 * place, 178, word, KEY, size=SMALL)
        y = 212 + 36 * place
        sheet.text(168, y, word, QUERY, size=SMALL, anchor="end")
    grid(266, [[j - i for j in range(4)] for i in range(4)])
    sheet.text(270, 360, "added to the scores", MUTED, size=SMALL)
    return sheet
