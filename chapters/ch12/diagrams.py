"""Diagrams for chapter 12, Training."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, WEIGHT


def batches_by_length() -> Drawing:
    """Nine sentences, padded in the order they came and then by length."""
    sheet = Drawing(
        346,
        "Nine sentences as rows of tokens. Taken three at a time as they "
        "come, each batch has much padding. Sorted by length and packed "
        "into batches of at most 16 tokens, they have almost none.",
    )
    for left, title, groups in [
        (36, "Not sorted", [[3, 8, 4], [5, 3, 7], [4, 3, 5]]),
        (268, "By length", [[3, 3, 3, 4], [4, 5, 5], [7, 8]]),
    ]:
        sheet.text(left, 24, title, bold=True, anchor="start")
        top, padding = 50, 0
        for lengths in groups:
            longest = max(lengths)
            shades = [[0.25] * n + [None] * (longest - n) for n in lengths]
            x, y = left + 10 * longest, top + 10 * len(lengths)
            box = sheet.matrix(x, y, shades, ACCENT, cell=20)
            top += int(box.height) + 20
            padding += longest * len(lengths) - sum(lengths)
        label = f"{padding} cells of padding"
        sheet.text(left, 292, label, size=SMALL, anchor="start")
    sheet.text(230, 326, "a row is a sentence; a block is a batch", MUTED)
    return sheet


def smoothed_target() -> Drawing:
    """The target distribution for one position, in a vocabulary of five."""
    sheet = Drawing(
        290,
        "With no smoothing, the target distribution gives all its "
        "probability to Hund, the label. With smoothing of 0.1 it keeps 0.9 "
        "there and shares 0.1 among all five tokens, so Hund has 0.92 and "
        "each other has 0.02.",
    )
    words = ["Katze", "Hund", "Mann", "Buch", "Boot"]
    glosses = ["cat", "dog", "man", "book", "boat"]
    for place, (word, gloss) in enumerate(zip(words, glosses, strict=True)):
        sheet.text(150 + 64 * place, 24, word, bold=word == "Hund")
        sheet.text(150 + 64 * place, 46, gloss, MUTED, size=SMALL)
    label = [float(word == "Hund") for word in words]
    rows = [
        (86, "the label", label, WEIGHT),
        (146, "keep 0.9", [0.9 * p for p in label], WEIGHT),
        (198, "share 0.1", [0.1 / len(words)] * len(words), WEIGHT),
        (256, "target *q*", [0.9 * p + 0.02 for p in label], WEIGHT),
    ]
    for y, name, shares, colour in rows:
        sheet.text(104, y, name, anchor="end", bold=y in (86, 256))
        entries = [[f"{share:.2g}" for share in shares]]
        sheet.matrix(
            278, y, [shares], colour, cell=30, cell_width=64, entries=entries
        )
    sheet.arrow((214, 101), (214, 131))
    sheet.text(278, 172, "+", bold=True)
    sheet.text(278, 227, "=", bold=True)
    return sheet


def training_cycle() -> Drawing:
    """One update, with the place at which each device of the chapter acts."""
    sheet = Drawing(
        400,
        "The training loop: a batch goes through the model to give logits, "
        "then a loss, then gradients, and the optimiser changes the "
        "parameters before the next batch. Token batches act on the batch, "
        "dropout on the model, smoothing on the loss, warm-up on the "
        "optimiser's step, and averaging after the last step.",
    )
    stages = [
        ("take a batch", "token batches"),
        ("forward: logits", "dropout"),
        ("loss per token", "label smoothing"),
        ("backward: gradients", ""),
        ("step: new parameters", "warm-up, then decay"),
        ("the finished model", "averaging"),
    ]
    boxes = []
    for index, (stage, device) in enumerate(stages):
        y = 36 + 62 * index + 16 * (index == 5)
        boxes.append(sheet.box(148, y, stage, width=184))
        if index:
            sheet.arrow(boxes[-2].bottom, boxes[-1].top)
        if device:
            note = sheet.box(360, y, device, ACCENT, width=176)
            sheet.line(note.left, boxes[-1].right, colour=ACCENT, dashed=True)
    first, last = boxes[0], boxes[4]
    sheet.arrow(last.left, (32, last.y), (32, first.y), first.left)
    sheet.text(17, 160, "repeat", MUTED, size=SMALL, turn=-90)
    sheet.text(158, 322, "at the end", MUTED, size=SMALL, anchor="start")
    return sheet
