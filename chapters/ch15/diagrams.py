"""Diagrams for chapter 15, Train your translator."""

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED


def text_to_translator() -> Drawing:
    """What `train_translator` does, and what it leaves on disk."""
    sheet = Drawing(
        384,
        "Sentence pairs give a vocabulary, then token batches, which feed "
        "the training loop. The loop saves a checkpoint every two minutes "
        "and can resume from it. At the end it writes a model folder, "
        "which holds the parameters, the tokenizer and a config.",
    )
    stages = [
        ("sentence pairs", "plain text"),
        ("a vocabulary", "chapter 04"),
        ("token batches", "chapter 12"),
        ("the training loop", ""),
    ]
    boxes = []
    for index, (stage, note) in enumerate(stages):
        boxes.append(sheet.box(110, 34 + 66 * index, stage, width=164))
        if note:
            y = boxes[-1].y
            sheet.text(208, y, note, MUTED, size=SMALL, anchor="start")
        if index:
            sheet.arrow(boxes[-2].bottom, boxes[-1].top)
    loop = boxes[-1]
    saved = sheet.box(376, loop.y, "checkpoint.pt", ACCENT, width=132)
    sheet.arrow(loop.at(1, 0.3), saved.at(0, 0.3), colour=ACCENT)
    sheet.arrow(saved.at(0, 0.7), loop.at(1, 0.7), colour=ACCENT, dashed=True)
    sheet.text(251, loop.y - 24, "every 2 min", size=SMALL)
    sheet.text(251, loop.y + 24, "resume", size=SMALL)
    files = [
        sheet.box(x, 320, name, ACCENT, width=width, size=SMALL)
        for x, name, width in [
            (100, "model.safetensors", 144),
            (246, "tokenizer.model", 128),
            (376, "config.json", 112),
        ]
    ]
    folder = sheet.group(*files, colour=ACCENT)
    sheet.arrow(loop.bottom, (loop.x, folder.top[1]))
    sheet.text(
        230, 366, "the model folder: all a translator needs", size=SMALL
    )
    return sheet
