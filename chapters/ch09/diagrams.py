"""Diagrams for chapter 09, The encoder layer."""

from itertools import pairwise

from tools.drawing import SMALL, Drawing
from tools.model_map import model_map
from transformer_lab.figures.palette import ACCENT, INK, MUTED, WEIGHT


def model_map_09() -> Drawing:
    return model_map("the encoder layers")


def gather_then_decide() -> Drawing:
    """Attention works across the tokens, and the network within each."""
    sheet = Drawing(
        330,
        "In 'with the cat', attention brings the case from 'with' and the "
        "gender from 'cat' to the word 'the'. Then the same feed-forward "
        "network runs on each token separately. At 'the' it turns dative "
        "and feminine into the article der.",
    )
    words = sheet.tokens(230, 34, ["with", "the", "cat"], step=146, gap=56)
    found = ["…", "dative,\nfeminine", "…"]
    mixed = [
        sheet.box(word.x, 142, label, width=100, height=50)
        for word, label in zip(words, found, strict=True)
    ]
    for j, word in enumerate(words):
        for i, box in enumerate(mixed):
            strong = i == 1 and j != 1
            sheet.arrow(
                word.bottom,
                box.at(0.2 + 0.3 * j, 0),
                colour=WEIGHT if strong else MUTED,
                weight=4 if strong else 0.7,
            )
    sheet.text(8, 68, "attention", WEIGHT, size=SMALL, anchor="start")
    results = sheet.tokens(230, 294, ["…", "der", "…"], step=146, gap=56)
    for box, result in zip(mixed, results, strict=True):
        network = sheet.box(box.x, 222, "feed-forward", ACCENT, width=122)
        sheet.arrow(box.bottom, network.top)
        sheet.arrow(network.bottom, result.top)
    return sheet


def _block(
    sheet: Drawing, x: float, top: float, name: str, pre_norm: bool
) -> float:
    """Draw a sublayer beside the stream at x. Return where it rejoins."""
    colour = WEIGHT if name == "attention" else ACCENT
    steps = [("norm", MUTED), (name, colour)] if pre_norm else [(name, colour)]
    boxes = [
        sheet.box(x + 92, top + 36 + 52 * i, *step, width=122, height=32)
        for i, step in enumerate(steps)
    ]
    sheet.arrow((x, top), (x + 92, top), boxes[0].top)
    for upper, lower in pairwise(boxes):
        sheet.arrow(upper.bottom, lower.top)
    plus = sheet.circle(x, boxes[-1].y + 36, "+")
    sheet.arrow(boxes[-1].bottom, (x + 92, plus.y), plus.right)
    return plus.y


def two_places_for_the_norm() -> Drawing:
    """A whole encoder layer, in post-norm and in pre-norm form."""
    sheet = Drawing(
        470,
        "Two encoder layers. In both, a thick line, the residual stream, "
        "runs from top to bottom, and attention and then the feed-forward "
        "network branch off it and are added back. In post-norm, a norm "
        "sits on the stream after each sum. In pre-norm, it sits at the "
        "start of each branch and the stream is unbroken.",
    )
    for x, pre_norm in [(52, False), (282, True)]:
        title = "Pre-norm" if pre_norm else "Post-norm (2017)"
        sheet.text(x + 62, 22, title, bold=True)
        sheet.text(x, 54, "*x*")
        sheet.arrow((x, 68), (x, 432), colour=INK, weight=5)
        for top, name in [(92, "attention"), (258, "feed-forward")]:
            joined = _block(sheet, x, top, name, pre_norm)
            if not pre_norm:
                sheet.box(x, joined + 48, "norm", width=72, height=32)
        sheet.text(
            x - 30, 448, "to the next layer", size=SMALL, anchor="start"
        )
    return sheet
