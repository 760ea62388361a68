"""Exercises for chapter 08, Position."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Convention, Exercise, Mistake
from transformer_lab.models.positions import sinusoidal_positions


def my_sinusoidal_positions(length: int, width: int) -> Tensor:
    """One row for each position from 0: sin, cos, sin, cos and so on.

    You may assume that width is even.  ->  (length, width)
    """
    raise NotImplementedError


def sinusoidal_positions_cases() -> Iterator[tuple[int, int]]:
    yield from [(3, 4), (5, 6), (40, 16), (1, 8), (7, 2)]


def my_add_positions(x: Tensor, positions: Tensor) -> Tensor:
    """Add to each token the vector of its position in its sentence.

    x: (batch, length, width)
    positions: (longest, width), with longest >= length
    ->  (batch, length, width)
    """
    raise NotImplementedError


def add_positions(x: Tensor, positions: Tensor) -> Tensor:
    return x + positions[: x.size(1)]  # broadcasts over the batch


def add_positions_cases() -> Iterator[tuple[Tensor, Tensor]]:
    counting = torch.arange(20.0).reshape(5, 4)
    yield torch.full((2, 3, 4), 100.0), counting
    yield torch.randn(3, 5, 6), torch.randn(9, 6)
    yield torch.randn(2, 7, 4), torch.randn(7, 4)
    yield torch.randn(1, 1, 4), torch.randn(7, 4)


def my_shift_positions(vectors: Tensor, offset: int) -> Tensor:
    """Turn the sinusoids of each position p into those of p + offset.

    vectors: (..., width), laid out sin, cos, sin, cos  ->  (..., width)
    """
    raise NotImplementedError


def shift_positions(vectors: Tensor, offset: int) -> Tensor:
    width = vectors.size(-1)
    angle = offset / 10000 ** (torch.arange(0, width, 2) / width)
    sin = vectors[..., 0::2]  # (..., width / 2): the even features
    cos = vectors[..., 1::2]  # (..., width / 2): the odd features
    new_sin = sin * angle.cos() + cos * angle.sin()
    new_cos = cos * angle.cos() - sin * angle.sin()
    pairs = torch.stack([new_sin, new_cos], dim=-1)  # (..., width / 2, 2)
    return pairs.flatten(-2)  # sin, cos, sin, cos, ...


def shift_positions_cases() -> Iterator[tuple[Tensor, int]]:
    yield sinusoidal_positions(3, 4), 1
    yield sinusoidal_positions(20, 6)[[11, 2, 17, 5, 8]], -2
    yield sinusoidal_positions(30, 8)[torch.randint(30, (2, 3))], 7
    # A long way, so that a slip in the slow hands' speeds shows.
    yield sinusoidal_positions(5, 8)[None, 4:], 300
    yield sinusoidal_positions(5, 2)[3], 2


# Wrong answers. Each changes one step of a right one.


def _sinusoids(
    length: int,
    width: int,
    *,
    numerator: Callable[[Tensor], Tensor] = lambda f: f // 2 * 2,
    base: float = 10000,
    first: int = 0,
    sine_at: int = 0,
) -> Tensor:
    feature = torch.arange(width)
    position = torch.arange(first, first + length)[:, None]
    angle = position / base ** (numerator(feature) / width)
    return torch.where(feature % 2 == sine_at, angle.sin(), angle.cos())


def _sines_first(length: int, width: int) -> Tensor:
    rows = sinusoidal_positions(length, width)
    return torch.cat([rows[:, 0::2], rows[:, 1::2]], dim=1)


def _cosine_from_new_sine(vectors: Tensor, offset: int) -> Tensor:
    turn = _sinusoids(1, vectors.size(-1), first=offset)[0]
    sin = shift_positions(vectors, offset)[..., 0::2]
    cos = vectors[..., 1::2] * turn[1::2] - sin * turn[0::2]
    return torch.stack([sin, cos], dim=-1).flatten(-2)


def _no_minus(vectors: Tensor, offset: int) -> Tensor:
    shifted = shift_positions(vectors, offset)
    shifted[..., 1::2] = shift_positions(vectors, -offset)[..., 1::2]
    return shifted


def _one_speed(vectors: Tensor, offset: int) -> Tensor:
    hands = vectors.unflatten(-1, (-1, 2))  # alone, each is the fastest hand
    return shift_positions(hands, offset).flatten(-2)


SINUSOID_MISTAKES = [
    Mistake(
        "position-exponent",
        partial(_sinusoids, numerator=lambda f: f // 2 * 4),
        "Your first pair is right, but the other frequencies are too low: the "
        "exponent is doubled. If your index already counts 0, 2, 4, is it i "
        "or 2i?",
    ),
    Mistake(
        "position-exponent",
        partial(_sinusoids, numerator=lambda f: f),
        "Your sines are right, but each cosine has a lower frequency than its "
        "sine. The two must have the same frequency. Which exponent should "
        "feature 1 use?",
    ),
    Mistake(
        "position-exponent",
        partial(_sinusoids, numerator=lambda f: 2 * f),
        "Your exponent is twice the number of the feature, so it is too "
        "large, and differs between a sine and its cosine. Does i count "
        "features or pairs?",
    ),
    Mistake(
        "position-exponent",
        partial(_sinusoids, numerator=lambda f: f // 2),
        "Your later frequencies are too high: the exponent reaches only about "
        "0.5. What should it be for the last pair?",
    ),
    Mistake(
        "position-exponent",
        partial(_sinusoids, base=1 / 10000),
        "Your frequencies rise from left to right, but they should fall. "
        "Check the sign of the exponent.",
    ),
    Mistake(
        "position-off-by-one",
        partial(_sinusoids, first=1),
        "Your first row is that of position 1. Where does the count start?",
    ),
    Mistake(
        "sine-cosine-swapped",
        partial(_sinusoids, sine_at=1),
        "Each of your pairs has its cosine first. A model could learn from "
        "that, but ours expects row 0 to read 0, 1, 0, 1. Which function "
        "goes in the even features?",
    ),
]

EXERCISES = [
    Exercise(
        "sinusoidal_positions",
        stub=my_sinusoidal_positions,
        solution=sinusoidal_positions,
        cases=sinusoidal_positions_cases,
        mistakes=SINUSOID_MISTAKES,
        conventions=[
            Convention(
                "sines-first",
                _sines_first,
                "You put all the sines before all the cosines, as the "
                "authors' own code did. That trains just as well, but the "
                "shipped translator learned the interleaved order and will "
                "give wrong translations with yours.",
            )
        ],
    ),
    Exercise(
        "add_positions",
        stub=my_add_positions,
        solution=add_positions,
        cases=add_positions_cases,
        mistakes=[
            Mistake(
                "batch-time-swapped",
                lambda x, positions: x + positions[: len(x), None],
                "All the tokens of a sentence get one vector, and the next "
                "sentence gets the next: your positions run along the batch. "
                "Which axis of `x` counts tokens?",
            ),
            Mistake(
                "batch-time-swapped",
                lambda x, positions: x + positions[: len(x)],
                "You take one row of `positions` for each sentence. `len(x)` "
                "is the size of the batch. Which axis counts tokens?",
            ),
            Mistake(
                "positions-not-cut",
                lambda x, positions: x + positions,
                "You add the whole of `positions`, which has more rows than "
                "the sentences have tokens. Which rows do you need?",
            ),
            Mistake(
                "one-position-for-all",
                lambda x, positions: x + positions[x.size(1)],
                "Every token gets the same row, so the model still cannot see "
                "the order. Did you write `[n]` instead of `[:n]`?",
            ),
        ],
    ),
    Exercise(
        "shift_positions",
        stub=my_shift_positions,
        solution=shift_positions,
        cases=shift_positions_cases,
        # Going by way of the angles is right too, and has other gradients.
        gradients=False,
        mistakes=[
            Mistake(
                "rotation-reversed",
                lambda vectors, offset: shift_positions(vectors, -offset),
                "You rotate the pairs backwards, to p - offset. Which of the "
                "two formulas has the minus sign?",
            ),
            Mistake(
                "rotation-sign",
                _no_minus,
                "Your sines are right, but sin² + cos² is no longer 1. Look "
                "at the signs in the formula for the cosine.",
            ),
            Mistake(
                "rotation-overwritten",
                _cosine_from_new_sine,
                "Your sines are right, but the cosines were computed from "
                "the new sines. Did you overwrite the old ones too soon?",
            ),
            Mistake(
                "rotation-one-speed",
                _one_speed,
                "Your first pair is right, but you rotate every pair by "
                "`offset` radians. What is the angle for a pair with a lower "
                "frequency?",
            ),
            Mistake(
                "shift-added",
                lambda v, offset: v + _sinusoids(1, v.size(-1), first=offset),
                "You add the vector of position `offset`. The angles add, "
                "but their sines do not. What is sin(a + b)?",
            ),
            Mistake(
                "rows-rolled",
                lambda vectors, offset: vectors.roll(-offset, -2),
                "You move the rows up, but the row that you need may not be "
                "there. How can a row be shifted from its own numbers alone?",
            ),
        ],
    ),
]
