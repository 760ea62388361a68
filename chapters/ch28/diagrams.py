"""Diagrams for chapter 28, Kolmogorov-Arnold layers."""

import math
from collections.abc import Callable

from tools.drawing import SMALL, Box, Drawing
from transformer_lab.figures.palette import ACCENT, INK, MUTED, WEIGHT


def _curve(
    sheet: Drawing, x: float, y: float, shape: Callable, colour: str
) -> Box:
    """A small plot, in a box, of a function from [-1, 1] to [-1, 1]."""
    box = sheet.box(x, y, "", colour, width=52, height=44)
    inputs = [step / 12 for step in range(-12, 13)]
    points = [(x + 20 * u, y - 15 * shape(u)) for u in inputs]
    sheet.line(*points, colour=INK, weight=2)
    return box


def nodes_and_edges() -> Drawing:
    """One unit of each kind of network."""
    sheet = Drawing(
        350,
        "In an MLP, each of three inputs is multiplied by a learned number, "
        "and their sum goes into a fixed activation. In a KAN, each input "
        "passes through its own learned curve, and the node only adds.",
    )
    shapes = [
        lambda u: math.sin(3 * u),
        lambda u: 2 * u * u - 1,
        lambda u: math.tanh(-3 * u),
    ]
    for centre, name in [(118, "MLP"), (342, "KAN")]:
        sheet.text(centre, 22, name, bold=True)
        total = sheet.circle(centre, 196, "+", radius=16)
        for i, number in enumerate(["× 0.7", "× −2", "× 1.3"]):
            x = centre + 68 * (i - 1)
            source = sheet.circle(x, 62, f"*x*_{{{i}}}", radius=17)
            if name == "MLP":
                edge = sheet.box(
                    x, 126, number, ACCENT, width=56, height=44, size=SMALL
                )
            else:
                edge = _curve(sheet, x, 126, shapes[i], ACCENT)
            sheet.arrow(source.bottom, edge.top)
            sheet.arrow(edge.bottom, total.at(0.5 * i, 0 if i == 1 else 0.2))
        if name == "MLP":
            bend = _curve(
                sheet, centre, 254, lambda u: 1.6 * max(u, 0) - 0.7, MUTED
            )
            sheet.arrow(total.bottom, bend.top)
            sheet.text(centre + 34, 254, "fixed", size=SMALL, anchor="start")
            total = bend
        sheet.arrow(total.bottom, (centre, 304))
        learned = "numbers" if name == "MLP" else "curves"
        sheet.text(centre, 326, f"edges learn {learned}", ACCENT, bold=True)
    return sheet


def hats_make_a_curve() -> Drawing:
    """The chapter's worked example."""
    sheet = Drawing(
        400,
        "Three hats peak at the knots minus 1, 0 and 1. At x = 0.25 they are "
        "0, 0.75 and 0.25 high. Multiplied by the coefficients 2, 1 and 3 "
        "and added, they make a bent line, which is 1.5 high at x = 0.25.",
    )

    def across(x: float) -> float:
        return 230 + 100 * x

    sheet.text(20, 22, "Fixed: three hats", bold=True, anchor="start")
    for floor in (140, 350):
        sheet.line((across(-2), floor), (across(2), floor))
        for knot in range(-2, 3):
            sheet.line((across(knot), floor), (across(knot), floor + 5))
            label = str(knot).replace("-", "−")
            sheet.text(across(knot), floor + 17, label, size=SMALL)
    for peak, colour in zip((-1, 0, 1), (MUTED, WEIGHT, INK), strict=True):
        corners = [(peak - 1, 140), (peak, 50), (peak + 1, 140)]
        sheet.line(
            *((across(x), y) for x, y in corners), colour=colour, weight=2.4
        )
    sheet.text(20, 194, "Learned: their heights", bold=True, anchor="start")
    heights = {-2: 0, -1: 2, 0: 1, 1: 3, 2: 0}
    curve = [(across(x), 350 - 42 * c) for x, c in heights.items()]
    sheet.line(*curve, colour=ACCENT, weight=3.4)
    for x, y, label in [(-1, 250, "2"), (0, 326, "1"), (1, 208, "3")]:
        sheet.text(across(x) - 4, y, f"*c* = {label}", size=SMALL)
    here = across(0.25)
    sheet.line((here, 44), (here, 372), dashed=True)
    sheet.text(here, 384, "*x* = 0.25", size=SMALL)
    for dot in (140 - 90 * 0.75, 140 - 90 * 0.25, 350 - 42 * 1.5):
        sheet.circle(here, dot, "", INK, radius=4)
    sheet.text(here + 8, 62, "0.75", WEIGHT, size=SMALL, anchor="start")
    sheet.text(here - 8, 112, "0.25", size=SMALL, anchor="end")
    sheet.text(here + 10, 298, "1.5", bold=True, anchor="start")
    return sheet


def expand_then_multiply() -> Drawing:
    """A layer's splines, as one matrix product."""
    sheet = Drawing(
        340,
        "Each of two inputs is expanded into the values of seven B-splines, "
        "of which four are not zero. The fourteen numbers, side by side, "
        "are multiplied by one learned matrix to give three outputs.",
    )
    rows = [[0.1, 0.7, 0.45, 0.06, 0, 0, 0], [0, 0, 0, 0.06, 0.5, 0.65, 0.08]]
    product = sheet.box(
        230, 226, "× coefficients, a 14 × 3 matrix", ACCENT, width=300
    )
    for i, (x, row) in enumerate(zip((143, 317), rows, strict=True)):
        source = sheet.circle(x, 32, f"*x*_{{{i}}}", radius=17)
        step = sheet.box(x, 94, "7 B-splines", width=130)
        values = sheet.matrix(x, 158, [row], WEIGHT, cell=24)
        sheet.arrow(source.bottom, step.top)
        sheet.arrow(step.bottom, values.top)
        sheet.arrow(values.bottom, (x, product.top[1]))
    sheet.text(40, 94, "fixed", MUTED, size=SMALL)
    sheet.text(40, 226, "learned", ACCENT, size=SMALL)
    for j in range(3):
        output = sheet.circle(140 + 90 * j, 298, f"*z*_{{{j}}}", radius=17)
        sheet.arrow((output.x, product.bottom[1]), output.top)
    return sheet
