"""Diagrams for the primer, Tensors in PyTorch."""

from typing import Any

import torch

from tools.drawing import SMALL, Box, Drawing
from transformer_lab.figures.palette import ACCENT

BATCH = torch.arange(24).view(2, 3, 4)


def _grid(
    sheet: Drawing,
    x: float,
    y: float,
    entries: Any,
    marked: Any = False,
    cell_width: float = 32,
) -> Box:
    """A matrix of entries, tinted where `marked` is true."""
    entries = entries.tolist() if torch.is_tensor(entries) else entries
    shades = 0.45 * torch.ones(len(entries), len(entries[0])) * marked
    return sheet.matrix(
        x,
        y,
        shades.tolist(),
        ACCENT,
        cell=28,
        cell_width=cell_width,
        entries=entries,
    )


def three_axes() -> Drawing:
    """What each axis of a batch of token vectors counts."""
    sheet = Drawing(
        236,
        "A tensor of shape 2 by 3 by 4, drawn as two matrices. Axis 0, the "
        "batch, chooses the sentence. Axis 1, the length, chooses a row, "
        "which is one token. Axis 2, the width, chooses a column.",
    )
    sheet.text(280, 22, "axis 0, batch: 2 sentences", bold=True)
    for s, x in enumerate([195, 365]):
        grid = _grid(sheet, x, 120, BATCH[s])
        sheet.text(x, 62, f"sentence {s}", size=SMALL)
        sheet.arrow((grid.left[0], 178), (grid.right[0], 178))
    sheet.arrow((114, 78), (114, 162))
    sheet.text(56, 120, "axis 1,\nlength:\n3 tokens", bold=True)
    sheet.text(280, 208, "axis 2, width: 4 features", bold=True)
    return sheet


def three_indices() -> Drawing:
    """The entries that an index on each axis selects."""
    sheet = Drawing(
        330,
        "Three ways to index the same two matrices. x[0] selects the whole "
        "first matrix. x[:, 0] selects the first row of both matrices. "
        "x[:, :, 0] selects the first column of both matrices.",
    )
    for axis, label in enumerate(
        [
            "x[0]\nshape (3, 4)",
            "x[:, 0]\nshape (2, 4)",
            "x[:, :, 0]\nshape (2, 3)",
        ]
    ):
        marked = torch.zeros(2, 3, 4)
        marked.select(axis, 0).fill_(1)
        y = 58 + 107 * axis
        sheet.text(14, y, label, anchor="start")
        for s, x in enumerate([215, 375]):
            _grid(sheet, x, y, BATCH[s], marked[s])
    return sheet


def broadcast_copies() -> Drawing:
    """A row and a column, repeated to fit a matrix."""
    sheet = Drawing(
        270,
        "A row 10, 20, 30 is repeated downwards before it is added to a "
        "matrix of 2 rows and 3 columns. A column 100, 200 is repeated to "
        "the right before it is added to the same matrix.",
    )
    matrix = torch.tensor([[1, 2, 3], [4, 5, 6]])
    for y, name, added, given in [
        (78, "row (3,)", [10, 20, 30], [[1], [0]]),
        (192, "column (2, 1)", [[100], [200]], [1, 0, 0]),
    ]:
        added = torch.tensor(added).expand(2, 3)
        for x, label, entries, marked in [
            (72, "matrix (2, 3)", matrix, False),
            (230, name, added, torch.tensor(given)),
            (388, "result (2, 3)", matrix + added, False),
        ]:
            _grid(sheet, x, y, entries, marked, cell_width=38)
            sheet.text(x, y - 46, label, size=SMALL)
        sheet.text(151, y, "+")
        sheet.text(309, y, "=")
    note = "The coloured numbers are repeated to fill the shape."
    sheet.text(230, 248, note, size=SMALL)
    return sheet


def view_or_transpose() -> Drawing:
    """The same new shape, with the numbers in different places."""
    sheet = Drawing(
        190,
        "A matrix has the rows 1, 2, 3 and 4, 5, 6. Viewed as 3 by 2, its "
        "rows are 1, 2 and 3, 4 and 5, 6, so the first row is split. "
        "Transposed, the first row becomes the first column.",
    )
    matrix = torch.tensor([[1, 2, 3], [4, 5, 6]])
    for x, name, entries, note in [
        (76, "matrix", matrix, "the first row\nis coloured"),
        (226, "view(3, 2)", matrix.view(3, 2), "same order,\nshorter rows"),
        (376, "transpose(0, 1)", matrix.T, "each row becomes\na column"),
    ]:
        sheet.text(x, 22, name, bold=True)
        _grid(sheet, x, 86, entries, entries < 4)
        sheet.text(x, 158, note, size=SMALL)
    return sheet


def product_for_each_sentence() -> Drawing:
    """A batched product is one matrix product for each sentence."""
    sheet = Drawing(
        236,
        "A batch of shape 2 by 2 by 3 times a batch of shape 2 by 3 by 1 "
        "gives a batch of shape 2 by 2 by 1. Each matrix on the left is "
        "multiplied only by the matrix with the same batch index.",
    )
    left = torch.tensor([[[1, 2, 3], [4, 5, 6]], [[1, 0, 0], [0, 1, 0]]])
    right = torch.tensor([[[1], [0], [2]], [[7], [8], [9]]])
    for x, tensor in [(170, left), (294, right), (400, left @ right)]:
        sheet.text(x, 20, str(tuple(tensor.shape)), bold=True)
        for s, y in enumerate([82, 182]):
            _grid(sheet, x, y, tensor[s], marked=s == 0)
    for s, y in enumerate([82, 182]):
        sheet.text(12, y, f"sentence {s}", size=SMALL, anchor="start")
        sheet.text(248, y, "@")
        sheet.text(347, y, "=")
    return sheet


def padding_and_mask() -> Drawing:
    """Three sentences in one tensor, and the mask of their real tokens."""
    sheet = Drawing(
        150,
        "Three sentences of 3, 1 and 2 tokens are padded to 3 tokens each. "
        "The mask is True at each real token and False at each padding.",
    )
    tokens = torch.tensor([[5, 8, 6], [7, 0, 0], [9, 4, 0]])
    shown = [[token or "PAD" for token in row] for row in tokens.tolist()]
    real = tokens != 0
    for x, name, entries in [(112, "tokens", shown), (348, "real", real)]:
        sheet.text(x, 24, name, bold=True)
        _grid(sheet, x, 90, entries, real, cell_width=58)
    sheet.arrow((208, 90), (252, 90))
    return sheet
