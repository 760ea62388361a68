"""Diagrams for chapter 17, Inside the model."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, QUERY, VALUE, WEIGHT


def silencing_a_head() -> Drawing:
    """Four heads, one of them multiplied by zero on its way to W O."""
    sheet = Drawing(
        380,
        "A token's vector goes to four heads. The output of head 3 is "
        "multiplied by 0, and the others by 1. The output matrix mixes what "
        "is left, and the result is added to the token's own vector, which "
        "has gone round the heads.",
    )
    token = sheet.box(260, 346, "a token's vector", width=160)
    mix = sheet.box(260, 126, "merge, then × *W*^{O}", width=350)
    for head in range(4):
        x, silent = 125 + 90 * head, head == 2
        box = sheet.box(x, 262, f"head {head + 1}", WEIGHT, width=78)
        gate = sheet.circle(
            x,
            196,
            "× 0" if silent else "× 1",
            ACCENT if silent else MUTED,
            radius=21,
        )
        sheet.arrow(token.top, (260, 308), (x, 308), box.bottom)
        sheet.arrow(box.top, gate.bottom, colour=VALUE, weight=2.5)
        end = (x, mix.bottom[1])
        if silent:
            sheet.line(gate.top, end, dashed=True)
        else:
            sheet.arrow(gate.top, end, colour=VALUE, weight=2.5)
    plus = sheet.circle(260, 66, "+")
    sheet.arrow(mix.top, plus.bottom)
    sheet.arrow(token.left, (50, 346), (50, 66), plus.left)
    sheet.text(32, 206, "residual connection", MUTED, size=SMALL, turn=-90)
    sheet.arrow(plus.top, (260, 16))
    return sheet


def two_ways_to_hide() -> Drawing:
    """A word hidden from the decoder has already reached its neighbours."""
    sheet = Drawing(
        350,
        "The encoder spreads the word 'dog' into the memory of 'black' and "
        "'runs'. Hiding its own place in the memory from the decoder leaves "
        "those two routes open. Hiding it at the input closes all three.",
    )
    words = sheet.tokens(285, 318, ["black", "dog", "runs"], step=115, gap=25)
    query = sheet.box(285, 34, "next German word?", QUERY, width=190)
    for place, word in enumerate(words):
        shades = [[0.8] * 3 + [0.1] if place == 1 else [0.1] * 3 + [0.8]]
        memory = sheet.matrix(word.x, 176, shades, ACCENT)
        start = words[1].at(0.2 + 0.3 * place, 0)
        sheet.arrow(start, memory.bottom, colour=ACCENT, weight=2.5)
        end = query.at(0.15 + 0.35 * place, 1)
        weight = 5 if place == 1 else 1.6
        sheet.arrow(memory.top, end, colour=WEIGHT, weight=weight)
    sheet.text(16, 104, "cross-\nattention", MUTED, size=SMALL, anchor="start")
    sheet.circle(285, 116, "1")
    sheet.box(285, 282, "2", width=112, height=24, radius=12)
    for y, label in [(176, "memory"), (246, "encoder"), (318, "input")]:
        sheet.text(16, y, label, MUTED, size=SMALL, anchor="start")
    return sheet
