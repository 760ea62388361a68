"""The map of the whole model that opens each chapter of Part II."""

from itertools import pairwise

from tools.drawing import SMALL, Box, Drawing
from transformer_lab.figures.palette import ACCENT, INK, MUTED

# Each tower's steps from the bottom up, with the height of each.
_INPUT = {"tokens": 320, "embeddings": 278, "add positions": 236}
_LAYERS = {
    "encoder": {"self-attention": 184, "feed-forward": 142},
    "decoder": {
        "self-attention": 184,
        "cross-attention": 142,
        "feed-forward": 100,
    },
}
_OUTPUT = {"output layer": 50}

# A part is a set of steps, or of towers whose layers it covers.
PARTS = {
    "the tokens": {"tokens"},
    "the embeddings and the output layer": {"embeddings", "output layer"},
    "self-attention": {"self-attention"},
    "all three attentions": {"self-attention", "cross-attention"},
    "the positions": {"add positions"},
    "the encoder layers": {"encoder"},
    "the decoder layers": {"decoder"},
    "the whole model": {*_INPUT, *_LAYERS, *_OUTPUT},
}


def model_map(part: str) -> Drawing:
    """The Transformer in outline, with one of `PARTS` highlighted.

    A diagram's name is unique in the book, so chapter NN calls its map
    `model_map_NN`. Chapter 06 shows it with `diagram("model_map_06")`.
    """
    sheet = Drawing(
        400,
        f"A map of the Transformer, with {part} highlighted. On the left, "
        "an English sentence becomes tokens, then embeddings, gets "
        "positions, and passes through the encoder layers: self-attention "
        "and feed-forward. On the right, the German so far takes the same "
        "first steps and passes through the decoder layers: self-attention, "
        "cross-attention to the encoder's output, and feed-forward. The "
        "output layer then predicts the next token.",
    )
    lit = PARTS[part]
    encoder = _tower(sheet, "encoder", 118, lit)
    decoder = _tower(sheet, "decoder", 342, lit)
    for steps, words, name in [
        (encoder, "the dog sleeps", "English sentence"),
        (decoder, "der Hund", "German so far"),
    ]:
        first = steps["tokens"]
        sheet.arrow((first.x, 350), first.bottom, colour=INK)
        sheet.text(first.x, 362, f"*{words}*", size=SMALL + 1)
        sheet.text(first.x, 383, name, MUTED, size=SMALL)

    last, cross = encoder["feed-forward"], decoder["cross-attention"]
    corners = (last.x, 100), (230, 100), (230, cross.y)
    sheet.arrow(last.top, *corners, cross.left, colour=INK)
    sheet.text(174, 87, "encoder output", MUTED, size=SMALL)

    output = decoder["output layer"]
    sheet.arrow(output.top, (output.x, 22), colour=INK)
    sheet.text(output.x, 12, "next token: *schläft*", size=SMALL + 1)

    _step(sheet, Box(86, 30, 130, 28), "this chapter", lit=True)
    return sheet


def _tower(
    sheet: Drawing, name: str, x: float, lit: set[str]
) -> dict[str, Box]:
    """Draw the encoder or the decoder, and return its steps by label."""
    layer = _LAYERS[name]
    heights = _INPUT | layer | (_OUTPUT if name == "decoder" else {})
    steps = {label: Box(x, y, 148, 28) for label, y in heights.items()}
    for label, box in steps.items():
        in_lit_layer = name in lit and label in layer
        _step(sheet, box, label, lit=label in lit or in_lit_layer)
    for below, above in pairwise(steps.values()):
        sheet.arrow(below.top, above.bottom, colour=INK)

    panel = sheet.group(
        *(steps[label] for label in layer),
        colour=ACCENT if name in lit else MUTED,
        pad=8,
    )
    beside = panel.left[0] - 14 if name == "encoder" else panel.right[0] + 14
    sheet.text(beside, panel.y, f"{name} layers", size=SMALL, turn=-90)
    return steps


def _step(sheet: Drawing, box: Box, label: str, lit: bool) -> None:
    # Bold letters and a thick edge show the part without colour too.
    sheet.box(
        box.x,
        box.y,
        colour=ACCENT if lit else MUTED,
        width=box.width,
        height=box.height,
        weight=4 if lit else 1,
    )
    sheet.text(box.x, box.y, label, size=SMALL + 1, bold=lit)
