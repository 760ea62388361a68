"""Diagrams for chapter 11, The whole model."""

from tools.drawing import SMALL, Box, Drawing
from tools.model_map import model_map
from transformer_lab.figures.palette import (
    ACCENT,
    INK,
    KEY,
    MUTED,
    QUERY,
    SERIES,
    VALUE,
    WEIGHT,
)

_FEED = SERIES[3]
_WIDE = 146  # a sublayer's box


class _Stack:
    """One tower of the architecture, drawn upwards from the height `y`."""

    def __init__(self, sheet: Drawing, x: float, y: float, side: int) -> None:
        self.sheet, self.x, self.y, self.side = sheet, x, y, side

    def add(
        self,
        label: str,
        colour: str = MUTED,
        *,
        gap: float = 16,
        width: float = _WIDE,
        height: float = 30,
        radius: float = 6,
    ) -> Box:
        """Put a box on top, with an arrow into it."""
        box = self.sheet.box(
            self.x,
            self.y - gap - height / 2,
            label,
            colour,
            width=width,
            height=height,
            size=SMALL + 1,
            radius=radius,
        )
        self.sheet.arrow((self.x, self.y), box.bottom, colour=INK)
        self.y = box.top[1]
        return box

    def norm(self, gap: float = 16) -> Box:
        return self.add("norm", gap=gap, width=70, height=22, radius=11)

    def plus(self) -> Box:
        return self.add("+", INK, gap=14, width=22, height=22, radius=11)

    def attention(self, name: str, mask: str, cross: bool = False) -> Box:
        """A residual step. For cross-attention, the caller feeds K and V."""
        sheet, fork = self.sheet, self.y - 13
        self.norm(gap=24)
        split, centre = self.y - 10, self.y - (81 if cross else 63)
        box = sheet.box(self.x, centre, "", WEIGHT, width=_WIDE, height=46)
        sheet.text(self.x, centre - 9, name, size=SMALL + 1)
        sheet.text(self.x, centre + 10, mask, WEIGHT, size=SMALL)
        sheet.line((self.x, self.y), (self.x, split), colour=INK)
        for across, letter, colour in [
            (0.17, "V", VALUE),
            (0.83, "Q", QUERY),
            (0.5, "K", KEY),
        ]:
            end = box.at(across, 1)
            if letter == "Q" or not cross:
                route = (self.x, split), (end[0], split), end
                sheet.arrow(*route, colour=colour, weight=2)
            label = f"*{letter}*"
            sheet.text(
                end[0] + 13, end[1] + 12, label, colour, size=SMALL, bold=True
            )
        self.y = box.top[1]
        self._rejoin(fork)
        return box

    def feed_forward(self) -> None:
        fork = self.y - 13
        self.norm(gap=24)
        self.add("feed-forward", _FEED)
        self._rejoin(fork)

    def _rejoin(self, fork: float) -> None:
        plus = self.plus()
        outside = self.x + self.side * (_WIDE / 2 + 10)
        self.sheet.arrow(
            (self.x, fork + 4),
            (outside, fork + 4),
            (outside, plus.y),
            plus.right if self.side > 0 else plus.left,
            colour=INK,
        )

    def panel(self, bottom: float, name: str) -> None:
        """Frame everything above `bottom` as a layer that is repeated."""
        top = self.y - 9
        middle = self.x + self.side * 5
        area = Box(middle, (top + bottom) / 2, _WIDE + 30, bottom - top)
        self.sheet.group(area, pad=0)
        edge = area.at((1 + self.side) / 2, 0)[0] + self.side * 13
        label = f"{name} layer, *N* times"
        self.sheet.text(edge, area.y, label, bold=True, size=SMALL, turn=-90)


def model_map_11() -> Drawing:
    return model_map("the whole model")


def transformer_architecture() -> Drawing:
    """The course's model, with every step of its forward pass."""
    sheet = Drawing(
        880,
        "The Transformer, read upwards. On the left, the English tokens are "
        "embedded, given positions, and passed through N encoder layers, "
        "each of self-attention and a feed-forward network. A final norm "
        "gives the memory. On the right, the German so far is embedded in "
        "the same way and passed through N decoder layers, each of causal "
        "self-attention, cross-attention to the memory and a feed-forward "
        "network. Every step has a norm before it and a residual path around "
        "it. A final norm, the embedding table and a softmax give the "
        "probabilities of each next token.",
    )
    stacks = []
    for x, side, words, name, first in [
        (121.0, -1, "the dog sleeps . <eos>", "source", "padding mask"),
        (
            339.0,
            1,
            "<bos> der Hund schläft .",
            "target, shifted",
            "causal mask",
        ),
    ]:
        sheet.text(x, 836, words, size=SMALL + 1, literal=True, bold=True)
        sheet.text(x, 858, name, MUTED, size=SMALL)
        stack = _Stack(sheet, x, 823, side)
        stack.add("embed, × √width", ACCENT)
        plus = stack.plus()
        start = 230 + side * 42.0, plus.y
        sheet.arrow(start, plus.left if side > 0 else plus.right, colour=INK)
        sheet.line(plus.top, (x, stack.y - 12), colour=INK)
        stack.y -= 12
        bottom = stack.y + 2
        stack.attention("self-attention", first)
        if side > 0:
            cross = stack.attention("cross-attention", "padding mask", True)
        stack.feed_forward()
        stack.panel(bottom, "decoder" if side > 0 else "encoder")
        stack.norm(gap=26)
        stacks.append(stack)
    encoder, decoder = stacks

    sheet.box(230, plus.y, width=84, height=26, radius=13)
    sheet.text(230, plus.y, "positions", size=SMALL)

    memory = encoder.add("memory", INK, width=110)
    below = cross.bottom[1]
    for across, down, lane, depth, colour in [
        (0.17, 0.3, 236, 24, VALUE),
        (0.5, 0.7, 222, 35, KEY),
    ]:
        start, end = memory.at(1, down), cross.at(across, 1)
        corners = (lane, start[1]), (lane, below + depth)
        sheet.arrow(
            start,
            *corners,
            (end[0], below + depth),
            end,
            colour=colour,
            weight=2,
        )

    decoder.add("× table^{T}: logits", ACCENT)
    decoder.add("softmax")
    x, y = decoder.x, decoder.y
    sheet.arrow((x, y), (x, y - 18), colour=INK)
    answer = "der Hund schläft . <eos>"
    sheet.text(x, y - 32, answer, size=SMALL + 1, literal=True, bold=True)
    sheet.text(x, y - 54, "each next token", MUTED, size=SMALL)
    _legend(sheet)
    return sheet


def _legend(sheet: Drawing) -> None:
    sheet.text(20, 38, "The Transformer", size=27, bold=True, anchor="start")
    for row, (colour, label) in enumerate(
        [
            (WEIGHT, "mixes information\nbetween tokens"),
            (_FEED, "processes each\ntoken separately"),
            (ACCENT, "one table of tokens,\nused three times"),
        ]
    ):
        y = 96 + 50 * row
        sheet.box(31, y, "", colour, width=22, height=22, radius=4)
        sheet.text(52, y, label, size=SMALL, anchor="start")
    for x, word, colour in [
        (20, "Query", QUERY),
        (80, "Key", KEY),
        (124, "Value", VALUE),
    ]:
        sheet.text(x, 242, word, colour, size=SMALL, bold=True, anchor="start")


def matrices_to_scale() -> Drawing:
    """A layer's learned matrices, with area for parameters."""
    sheet = Drawing(
        336,
        "The matrices of one layer, drawn to scale. An attention has four "
        "squares, each d by d. The feed-forward network has two rectangles, "
        "each as large as four squares. An encoder layer therefore holds 12 "
        "squares, and a decoder layer, with its second attention, 16.",
    )
    side = 62
    names = [("Q", QUERY), ("K", KEY), ("V", VALUE), ("O", WEIGHT)]
    left = 186

    def caption(y: float, label: str) -> None:
        sheet.text(left - 14, y, label, anchor="end")

    for y, label, dashed in [
        (66, "self-attention\n4*d*^{2}", False),
        (286, "cross-attention\n(decoder only)\n4*d*^{2}", True),
    ]:
        caption(y, label)
        for i, (name, colour) in enumerate(names):
            sheet.box(
                left + side * (i + 0.5),
                y,
                f"*W*^{{{name}}}",
                colour,
                width=side - 3,
                height=side - 3,
                radius=2,
                dashed=dashed,
            )
    caption(176, "feed-forward\n8*d*^{2}")
    for y, label in [(145, "*W*_{1}"), (207, "*W*_{2}, transposed")]:
        sheet.box(
            left + 2 * side,
            y,
            label,
            _FEED,
            width=4 * side - 3,
            height=side - 3,
            radius=2,
        )
    sheet.text(left + side / 2, 22, "*d*", MUTED)
    sheet.text(left + 4 * side + 11, 66, "*d*", MUTED)
    return sheet
