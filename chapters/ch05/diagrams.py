"""Diagrams for chapter 05, Embeddings."""

from tools.drawing import SMALL, Drawing
from tools.model_map import model_map
from transformer_lab.figures.palette import ACCENT, MUTED


def model_map_05() -> Drawing:
    return model_map("the embeddings and the output layer")


def one_hot_picks_a_row() -> Drawing:
    """The worked example: the one-hot vector of "cat" times the table."""
    words = ["dog", "Hund", "cat", "Katze", "runs"]
    rows = [
        [2, 1, 0, 0],
        [2, 1, 0, 1],
        [2, -1, 0, 0],
        [2, -1, 0, 1],
        [0, 0, 2, 0],
    ]
    sheet = Drawing(
        324,
        "Each row of the embedding table is multiplied by one entry of the "
        "one-hot vector of cat, and the rows are added. Four are "
        "multiplied by zero, so the result is the row of cat.",
    )
    shades = [0.45 * (word == "cat") for word in words]
    for row, word in enumerate(words):
        y = 69 + 34 * row
        sheet.text(24, y, f"{row}  {word}", anchor="start")
        sheet.text(226, y, "×", size=20)
    sheet.text(24, 28, "id, token", bold=True, anchor="start")
    sheet.text(170, 28, "one-hot", bold=True)
    sheet.matrix(
        170,
        137,
        [[shade] for shade in shades],
        ACCENT,
        cell=34,
        cell_width=44,
        entries=[[int(word == "cat")] for word in words],
    )
    sheet.text(336, 28, "table *E*", bold=True)
    table = sheet.matrix(
        336,
        137,
        [[shade] * 4 for shade in shades],
        ACCENT,
        cell=34,
        cell_width=44,
        entries=rows,
    )
    result = sheet.matrix(
        336,
        290,
        [[0.45] * 4],
        ACCENT,
        cell=34,
        cell_width=44,
        entries=[rows[2]],
    )
    sheet.arrow(table.bottom, result.top)
    sheet.text(322, 246, "add the rows", MUTED, size=SMALL, anchor="end")
    sheet.text(236, 290, "the embedding of “cat”", anchor="end")
    return sheet


def one_table_three_jobs() -> Drawing:
    """Where a tied table is used."""
    sheet = Drawing(
        440,
        "One table is used in three places. The encoder looks up the English "
        "tokens in it, the decoder looks up the German tokens written so "
        "far, and the output layer scores the decoder's state against "
        "every row to give the logits of the next token.",
    )
    layers = []
    for x, text, name in [
        (80, "English ids", "encoder"),
        (380, "German ids so far", "decoder"),
    ]:
        sheet.text(x, 26, text)
        lookup = sheet.box(x, 96, "look up rows", ACCENT, width=128)
        sheet.arrow((x, 42), lookup.top)
        layers.append(sheet.box(x, 232, name, width=128, height=46))
        sheet.arrow(lookup.bottom, layers[-1].top)
    table = sheet.matrix(230, 96, [[0.35] * 4] * 5, ACCENT, cell=20)
    sheet.text(230, 26, "table *E*", bold=True)
    sheet.arrow(table.left, (144, 96), colour=ACCENT, dashed=True)
    sheet.arrow(table.right, (316, 96), colour=ACCENT, dashed=True)
    output = sheet.box(364, 330, "dot with every row", ACCENT, width=160)
    sheet.arrow(
        table.bottom, (230, 330), output.left, colour=ACCENT, dashed=True
    )
    sheet.arrow(layers[0].right, layers[1].left)
    sheet.arrow(layers[1].bottom, (380, output.top[1]))
    sheet.text(370, 282, "state *s*", MUTED, size=SMALL, anchor="end")
    sheet.arrow((380, output.bottom[1]), (380, 384))
    sheet.text(380, 408, "logits of the\nnext token")
    return sheet
