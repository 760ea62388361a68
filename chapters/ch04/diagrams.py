"""Diagrams for chapter 04, Tokens."""

from collections.abc import Sequence

from tools.drawing import SMALL, Box, Drawing
from tools.model_map import model_map
from transformer_lab.figures.palette import ACCENT, MUTED


def model_map_04() -> Drawing:
    return model_map("the tokens")


def _pieces(
    sheet: Drawing,
    left: float,
    y: float,
    pieces: Sequence[str],
    letter: float,
    new: str = "",
) -> list[Box]:
    """A row of boxes, each as wide as its piece, so that letters line up."""
    boxes = []
    for piece in pieces:
        width = letter * len(piece)
        colour = ACCENT if piece == new else MUTED
        boxes += sheet.tokens(
            left + width / 2, y, [piece], colour, step=width, gap=4
        )
        left += width
    return boxes


def three_ways_to_cut() -> Drawing:
    """One phrase as words, as characters and as subwords."""
    sheet = Drawing(
        330,
        "The phrase 'she walks' split in three ways. As words it is two "
        "tokens, but an unseen word is lost. As characters it is ten tokens. "
        "As subwords it is three: she, walk and s.",
    )
    for y, title, pieces, verdict in [
        (56, "Words", ["▁she", "▁walks"], "short, but a new word has no id"),
        (164, "Characters", list("▁she▁walks"), "spells new words, but long"),
        (
            272,
            "Subwords",
            ["▁she", "▁walk", "s"],
            "short, and spells new words",
        ),
    ]:
        sheet.text(32, y - 32, title, bold=True, anchor="start")
        _pieces(sheet, 30, y, pieces, 40)
        sheet.text(230, y + 32, verdict, MUTED, size=SMALL)
    return sheet


def merges_build_a_word() -> Drawing:
    """The first four merges of the worked example, acting on "singing"."""
    sheet = Drawing(
        384,
        "The word singing starts as eight characters, the space mark "
        "included. Four merges, i with n, in with g, the mark with s, and "
        "that with ing, leave two pieces: sing and ing.",
    )
    sheet.text(68, 22, "merge", bold=True)
    sheet.text(290, 22, "pieces of “singing”", bold=True)
    above: list[Box] = []
    for row, (left, right, spaced) in enumerate(
        [
            ("", "", "▁ s i n g i n g"),
            ("i", "n", "▁ s in g in g"),
            ("in", "g", "▁ s ing ing"),
            ("▁", "s", "▁s ing ing"),
            ("▁s", "ing", "▁sing ing"),
        ]
    ):
        y, pieces = 62 + 72 * row, spaced.split()
        label = f"{row}.  {left} + {right}" if row else "none yet"
        sheet.text(20, y, label, anchor="start")
        boxes = _pieces(sheet, 134, y, pieces, 39, new=left + right)
        for piece, box in zip(pieces, boxes, strict=True):
            for part in above:
                if piece == left + right and abs(part.x - box.x) < (
                    box.width / 2
                ):
                    sheet.arrow(
                        part.bottom,
                        ((part.x + box.x) / 2, box.top[1]),
                        colour=ACCENT,
                    )
        above = boxes
    return sheet
