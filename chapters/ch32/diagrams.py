"""Diagrams for chapter 32, A better translator."""

from functools import partial

from tools.drawing import SMALL, Drawing
from transformer_lab.figures.palette import ACCENT, MUTED, WEIGHT


def teacher_and_student() -> Drawing:
    """Sequence-level distillation, with a filter."""
    sheet = Drawing(
        384,
        "English text with no translation goes to the teacher, which "
        "translates it. A filter drops the faulty pairs. The student trains "
        "on the pairs that remain, together with other pairs.",
    )
    stages = [
        ("English text", MUTED, "no translation needed"),
        ("the teacher", WEIGHT, "writes the German"),
        ("a filter", ACCENT, ""),
        ("the good pairs", MUTED, ""),
        ("the student", WEIGHT, ""),
    ]
    boxes = []
    for index, (stage, colour, note) in enumerate(stages):
        boxes.append(sheet.box(110, 36 + 78 * index, stage, colour, width=164))
        if note:
            y = boxes[-1].y
            sheet.text(208, y, note, MUTED, size=SMALL, anchor="start")
        if index:
            sheet.arrow(boxes[-2].bottom, boxes[-1].top)
    sieve, student = boxes[2], boxes[4]
    dropped = sheet.box(360, sieve.y, "faulty pairs", width=150, dashed=True)
    sheet.arrow(sieve.right, dropped.left, colour=ACCENT)
    sheet.text(238, sieve.y - 16, "drops", size=SMALL)
    others = sheet.box(360, student.y, "other pairs", MUTED, width=150)
    sheet.arrow(others.left, student.right)
    return sheet


def two_dropout_passes() -> Drawing:
    """The consistency loss."""
    sheet = Drawing(
        366,
        "One batch goes through the same model twice, with different "
        "features dropped each time. Each of the two predictions is scored "
        "against the label, and they are also scored against each other.",
    )
    batch = sheet.box(230, 32, "one batch", width=130)
    label = sheet.box(230, 330, "the label", width=130)
    guesses = []
    for x, name, dropped, shares in [
        (96, "p", {1, 4}, [0.1, 0.7, 0.15, 0.05]),
        (364, "p′", {0, 3}, [0.05, 0.35, 0.5, 0.1]),
    ]:
        model = sheet.box(x, 120, "", width=156, height=72)
        sheet.text(x, 102, "the same model", size=SMALL)
        features = [None if i in dropped else 0.5 for i in range(6)]
        sheet.matrix(x, 132, [features])
        side = batch.left if x < 230 else batch.right
        sheet.arrow(side, (x, batch.y), model.top)
        guess = sheet.matrix(x, 226, [shares], WEIGHT, cell=28)
        sheet.arrow(model.bottom, guess.top)
        sheet.text(x + (76 if x > 230 else -76), 226, f"*{name}*", bold=True)
        side = label.left if x < 230 else label.right
        sheet.arrow(guess.bottom, (x, label.y), side)
        guesses.append(guess)
    sheet.text(230, 120, "different\ndropout", MUTED, size=SMALL)
    for end in (guesses[0].right, guesses[1].left):
        sheet.arrow((230, 226), end, colour=ACCENT, weight=3)
    sheet.text(230, 202, "must agree", ACCENT, bold=True)
    sheet.text(230, 292, "each must match", MUTED, size=SMALL)
    return sheet


def typed_line() -> Drawing:
    """What happens to a typed line on its way through the everyday model."""
    sheet = Drawing(
        392,
        "A typed line is cut into two tidy sentences, and its mail address is "
        "swapped for a placeholder. The model translates each sentence. The "
        "address does not enter the model, and returns where the placeholder "
        "stands in the German.",
    )
    typed = sheet.box(190, 32, "it’s late. write to a@example.org", width=340)
    model = sheet.box(190, 196, "the model", WEIGHT, width=340)
    done = sheet.box(
        190, 360, "Es ist spät. Schreib an a@example.org", width=340
    )
    for x, english, german in [
        (98, "It's late.", "Es ist spät."),
        (282, "Write to ①", "Schreib an ①"),
    ]:
        source = sheet.box(x, 122, english, width=156)
        target = sheet.box(x, 270, german, width=156)
        sheet.arrow((x, typed.bottom[1]), source.top)
        sheet.arrow(source.bottom, (x, model.top[1]))
        sheet.arrow((x, model.bottom[1]), target.top)
        sheet.arrow(target.bottom, (x, done.top[1]))
    sheet.text(190, 77, "cut, tidy and hide", MUTED, size=SMALL)
    sheet.text(190, 315, "put back and join", MUTED, size=SMALL)
    sheet.arrow(
        typed.right, (400, typed.y), (400, done.y), done.right, colour=ACCENT
    )
    sheet.text(424, 196, "① is a@example.org", ACCENT, size=SMALL, turn=-90)
    return sheet


def joined_members() -> Drawing:
    """One matrix of the wide model, from the same matrix of each member."""
    sheet = Drawing(
        290,
        "The same weight matrix of two members, A and B, goes on the diagonal "
        "of a matrix twice as wide and twice as tall. The other two blocks "
        "are zero, so A's outputs depend only on A's inputs, and B's on B's.",
    )
    block = partial(sheet.box, width=76, height=76, radius=0, size=SMALL)
    members = [("A", WEIGHT, 270, 112), ("B", ACCENT, 346, 188)]
    for (name, colour, x, y), away in zip(members, (-8, 8), strict=True):
        alone = block(86, y + away, f"{name}'s\nweights", colour)
        block(616 - x, y, "0", dashed=True)
        sheet.arrow(alone.right, (222, alone.y), colour=colour)
        sheet.text(x, 58, f"from {name}", colour, size=SMALL)
        sheet.text(394, y, f"to {name}", colour, size=SMALL, anchor="start")
    for name, colour, x, y in members:
        block(x, y, f"{name}'s\nweights", colour)
    sheet.text(86, 26, "two members", bold=True)
    sheet.text(308, 26, "one wide model", bold=True)
    sheet.text(308, 260, "training can then\nchange the zeros", size=SMALL)
    return sheet
