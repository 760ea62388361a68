"""Exercises for chapter 22, Scaling laws."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import PAD


def my_power_law(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Fit y = scale * x ** power, by least squares on the logarithms.

    x and y: (points,), all positive  ->  scale: (), power: ()
    """
    raise NotImplementedError


def power_law(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    across, up = x.log(), y.log()
    centred = across - across.mean()
    power = (centred * up).sum() / centred.square().sum()
    return (up.mean() - power * across.mean()).exp(), power


def power_law_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([1.0, 4, 16]), torch.tensor([8.0, 4, 2])
    x = torch.tensor([2.0, 3, 10, 40, 50])
    yield x, 5 * x**-0.3 * (1 + torch.rand(5) / 2)
    yield x[:4], 0.5 * x[:4] ** 0.7 * (1 + torch.rand(4) / 2)


def my_best_size(
    budget: float, a: float, b: float, alpha: float, beta: float
) -> float:
    """The N with the least a / N**alpha + b / D**beta, if 6 N D = budget.

    Do not round it.
    """
    raise NotImplementedError


def best_size(
    budget: float, a: float, b: float, alpha: float, beta: float
) -> float:
    balance = alpha * a / (beta * b)
    return (balance * (budget / 6) ** beta) ** (1 / (alpha + beta))


def best_size_cases() -> Iterator[tuple[float, ...]]:
    yield 600.0, 1.0, 4.0, 1.0, 1.0
    yield 6e6, 3.0, 5.0, 0.5, 0.25
    yield 1e12, 70.0, 20.0, 0.4, 0.6
    yield 100.0, 2.0, 1.0, 0.5, 1.0


def my_exact_match(written: Tensor, labels: Tensor) -> Tensor:
    """The share of answers in which every token is right.

    Where the label is PAD, anything may be written.
    written and labels: (answers, length), token ids  ->  ()
    """
    raise NotImplementedError


def exact_match(written: Tensor, labels: Tensor) -> Tensor:
    fine = (written == labels) | (labels == PAD)
    return fine.all(dim=-1).float().mean()


def exact_match_cases() -> Iterator[tuple[Tensor, Tensor]]:
    labels = torch.tensor([[4, 5, 6], [7, 8, 9], [4, 4, 4], [5, 6, 7]])
    yield torch.tensor([[4, 5, 6], [7, 8, 4], [4, 4, 5], [8, 9, 4]]), labels
    labels = torch.tensor([[4, 5, PAD], [6, PAD, PAD], [7, 8, 9], [5, 5, 5]])
    yield torch.tensor([[4, 5, PAD], [6, 4, 4], [7, 8, 9], [5, 4, 5]]), labels
    labels = torch.randint(4, 9, (7, 5))
    written = labels.clone()
    written[:2, 0], written[4, 3] = 9, PAD
    yield written, labels
    yield torch.tensor([[4, 5, 7]]), torch.tensor([[4, 5, 6]])
    yield torch.tensor([[4], [5], [7]]), torch.tensor([[4], [5], [6]])


def _through_the_ends(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return power_law(x[[0, -1]], y[[0, -1]])


def _mixed_bases(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    scale, power = power_law(x, y)
    return scale.log10().exp(), power


def _share(flags: Tensor) -> Tensor:
    return flags.float().mean()


EXERCISES = [
    Exercise(
        "power_law",
        stub=my_power_law,
        solution=power_law,
        cases=power_law_cases,
        outputs=("scale", "power"),
        gradients=False,
        mistakes=[
            Mistake(
                "scale-left-in-logs",
                lambda x, y: (power_law(x, y)[0].log(), power_law(x, y)[1]),
                "Your power is right, but your scale is the line's "
                "intercept, which is still a logarithm.",
            ),
            Mistake(
                "bases-mixed",
                _mixed_bases,
                "You take logarithms in base 10, and undo them with `exp`. "
                "Any base will do, if you keep to it.",
            ),
            Mistake(
                "sign-flipped",
                lambda x, y: power_law(1 / x, y),
                "Your power has the wrong sign. In `scale * x ** power`, "
                "what makes y fall as x grows?",
            ),
            Mistake(
                "axes-swapped",
                lambda x, y: power_law(y, x),
                "You fit x as a power of y. Which variable belongs in the "
                "denominator of the slope?",
            ),
            Mistake(
                "one-logarithm",
                lambda x, y: power_law(x.exp(), y),
                "You take the logarithm of y alone, which fits an "
                "exponential. A power law is straight when both axes are "
                "logarithmic.",
            ),
            Mistake(
                "ends-only",
                _through_the_ends,
                "Your line joins the first point to the last. The points "
                "between them should affect the line too.",
            ),
            Mistake(
                "outputs-swapped",
                lambda x, y: power_law(x, y)[::-1],
                "Both numbers are right, in the other order. The scale "
                "comes first.",
            ),
        ],
    ),
    Exercise(
        "best_size",
        stub=my_best_size,
        solution=best_size,
        cases=best_size_cases,
        tolerance=1e-2,  # so that a fine search passes too
        mistakes=[
            Mistake(
                "six-missing",
                lambda budget, *law: best_size(6 * budget, *law),
                "You spend six times the budget. How many FLOPs does one "
                "parameter cost for one token?",
            ),
            Mistake(
                "tokens-returned",
                lambda budget, *law: budget / 6 / best_size(budget, *law),
                "That is the best number of tokens, D. What size goes with "
                "it?",
            ),
            Mistake(
                "terms-made-equal",
                lambda c, a, b, p, q: best_size(c, a / p, b / q, p, q),
                "You make the two terms equal. At the minimum it is their "
                "slopes that cancel, and each slope has its exponent as a "
                "factor.",
            ),
            Mistake(
                "exponents-swapped",
                lambda c, a, b, p, q: (
                    best_size(6, a, b, p, q) * (c / 6) ** (p / (p + q))
                ),
                "You raise the budget to alpha / (alpha + beta). In which "
                "term does the budget appear, once you have replaced D?",
            ),
            Mistake(
                "even-split",
                lambda budget, *_: math.sqrt(budget / 6),
                "You make N equal to D, whatever the law says. The answer "
                "should depend on all four constants.",
            ),
        ],
    ),
    Exercise(
        "exact_match",
        stub=my_exact_match,
        solution=exact_match,
        cases=exact_match_cases,
        mistakes=[
            Mistake(
                "partial-credit",
                lambda written, labels: _share(written == labels),
                "This is the share of tokens that are right. An answer with "
                "one wrong token should earn nothing.",
            ),
            Mistake(
                "partial-credit",
                lambda w, labels: _share((w == labels)[labels != PAD]),
                "You skip the padding, but then count tokens. Judge each "
                "answer as a whole before you take the mean.",
            ),
            Mistake(
                "partial-credit",
                lambda w, labels: _share((w == labels) | (labels == PAD)),
                "You let the padding pass, but then count places. Judge each "
                "answer as a whole before you take the mean.",
            ),
            Mistake(
                "padding-counted",
                lambda w, labels: _share((w == labels).all(dim=-1)),
                "A short answer fails unless PAD is written after it. Those "
                "places should pass, whatever is in them.",
            ),
            Mistake(
                "padding-counted",
                lambda w, y: _share(((w == y) & (y != PAD)).all(dim=-1)),
                "Every short answer fails, because you mark its padding as "
                "wrong. Those places should pass.",
            ),
            Mistake(
                "wrong-axis",
                lambda written, labels: exact_match(written.T, labels.T),
                "You ask whether a position is right in every answer. Each "
                "answer is a row.",
            ),
        ],
    ),
]
