"""Diagrams for chapter 10, The decoder."""

from tools.drawing import SMALL, Drawing
from tools.model_map import model_map
from transformer_lab.figures.palette import (
    ACCENT,
    KEY,
    MUTED,
    QUERY,
    VALUE,
    WEIGHT,
)

_INPUTS = ["<bos>", "der", "Hund", "schläft", "."]
_LABELS = [*_INPUTS[1:], "<eos>"]


def model_map_10() -> Drawing:
    return model_map("the decoder layers")


def shifted_target() -> Drawing:
    """Each position reads the past, and its label is the next one's input."""
    sheet = Drawing(
        310,
        "The decoder reads BOS, der, Hund, schläft and a full stop, and must "
        "predict der, Hund, schläft, the full stop and EOS. The position "
        "that reads Hund may use BOS, der and Hund. Its label, schläft, is "
        "the input of the next position, which it must not see.",
    )
    sheet.text(230, 22, "labels: what each position must predict", bold=True)
    labels = sheet.tokens(230, 60, _LABELS, ACCENT, step=88, gap=12)
    inputs = sheet.tokens(230, 250, _INPUTS, step=88, gap=12)
    sheet.text(230, 288, "target: what the decoder reads", bold=True)
    states = [
        sheet.circle(word.x, 126, str(i), QUERY if i == 2 else MUTED)
        for i, word in enumerate(inputs)
    ]
    for state, label, word in zip(states, labels, inputs, strict=True):
        sheet.arrow(state.top, label.bottom)
        sheet.arrow(word.top, state.bottom, weight=1)
    asking = states[2]
    for word, end in zip(
        inputs[:3],
        [asking.at(0, 0.7), asking.at(0.2, 0.95), asking.bottom],
        strict=True,
    ):
        sheet.arrow(word.top, end, colour=WEIGHT, weight=2.6)
    sheet.arrow(inputs[3].top, asking.at(0.8, 0.95), dashed=True)
    sheet.circle(278, 186, "×", WEIGHT, radius=12)
    return sheet


def three_masks() -> Drawing:
    """The mask of each attention, for one padded pair."""
    source = ["the", "dog", "sleeps", ".", "<eos>", "<pad>"]
    sheet = Drawing(
        716,
        "Three grids, with a row for each query and a column for each key. "
        "In the encoder's self-attention the padding's column is crossed "
        "out. In the decoder's self-attention everything above the diagonal "
        "is. In cross-attention, German rows meet English columns, and the "
        "padding's column is crossed out again.",
    )
    for top, title, mask, rows, columns in [
        (20, "Encoder self-attention", "padding", source, source),
        (270, "Decoder self-attention", "causal", _INPUTS, _INPUTS),
        (494, "Cross-attention", "padding", _INPUTS, source),
    ]:
        sheet.text(230, top, f"{title}: {mask} mask", bold=True)
        shades = [
            [
                None
                if (j > i if mask == "causal" else key == "<pad>")
                else 0.25
                for j, key in enumerate(columns)
            ]
            for i in range(len(rows))
        ]
        grid = sheet.matrix(
            110 + 27 * len(columns),
            top + 48 + 13 * len(rows),
            shades,
            WEIGHT,
            cell=26,
            cell_width=54,
        )
        left, upper = grid.at(0, 0)
        for j, word in enumerate(columns):
            sheet.text(left + 27 + 54 * j, upper - 14, word, KEY, size=SMALL)
        for i, word in enumerate(rows):
            y = upper + 13 + 26 * i
            sheet.text(left - 8, y, word, QUERY, size=SMALL, anchor="end")
        sheet.text(24, grid.y, "queries", QUERY, bold=True, turn=-90)
        sheet.text(left - 8, upper - 14, "keys", KEY, bold=True, anchor="end")
    sheet.text(230, 696, "shaded: may attend; crossed: may not", size=SMALL)
    return sheet


def decoder_layer_wiring() -> Drawing:
    """Where each attention gets its queries, keys and values."""
    sheet = Drawing(
        500,
        "A decoder layer, read upwards. The German so far passes through "
        "self-attention with the causal mask, then cross-attention with the "
        "padding mask, then the feed-forward network. Self-attention takes "
        "queries, keys and values from the German. Cross-attention takes "
        "only its queries from there, and its keys and values from the "
        "encoder's memory of the English.",
    )
    x = 300
    start = sheet.box(x, 466, "the German so far", width=190)
    own = sheet.box(
        x, 344, "self-attention\ncausal mask", WEIGHT, width=190, height=54
    )
    cross = sheet.box(
        x, 196, "cross-attention\npadding mask", WEIGHT, width=190, height=54
    )
    forward = sheet.box(x, 104, "feed-forward", width=190)
    sheet.group(own, cross, forward, colour=ACCENT, pad=16)
    memory = sheet.box(
        88, 439, "memory:\nthe encoder's\nview of the\nEnglish", width=140,
        height=100,
    )  # fmt: skip

    sheet.line(start.top, (x, 424))
    for across, name, colour in [
        (0.15, "V", VALUE),
        (0.5, "K", KEY),
        (0.85, "Q", QUERY),
    ]:
        end = own.at(across, 1)
        sheet.arrow((x, 424), (end[0], 424), end, colour=colour, weight=2.4)
        sheet.text(end[0] + 14, 404, f"*{name}*", colour, bold=True)
        end = cross.at(across, 1)
        route = {
            "V": [memory.at(0.35, 0), (memory.at(0.35, 0)[0], 258)],
            "K": [memory.at(0.65, 0), (memory.at(0.65, 0)[0], 278)],
            "Q": [own.top, (x, 298)],
        }[name]
        corner = end[0], route[-1][1]
        sheet.arrow(*route, corner, end, colour=colour, weight=2.4)
        sheet.text(end[0] + 14, 246, f"*{name}*", colour, bold=True)
    sheet.arrow(cross.top, forward.bottom)
    sheet.arrow(forward.top, (x, 42))
    sheet.text(x, 26, "to the next layer")
    sheet.text(96, 150, "each step has\nits own residual\nand norm", MUTED)
    return sheet
