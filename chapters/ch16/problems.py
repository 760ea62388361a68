"""The graded problem for chapter 16, Debugging clinic."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.positions import sinusoidal_positions

STATEMENT = """
Here is one more case, and it has **two** faults. The function below replaced
the input stage of a trained translator. Now "a dog bites a man" and "a man
bites a dog" get the same translation, and a sentence's translation changes
with its row in the batch, even when no row is padded.

Fix it, so that it makes the input of the first layer as the 2017 paper
does, without dropout. Removing the symptoms above is not enough. The function
`sinusoidal_positions` is correct.
"""


def my_first_input(tokens: Tensor, table: Tensor) -> Tensor:
    """Turn token ids into the first layer's input.

    tokens: (batch, length)    table: (vocabulary, width)
    ->  (batch, length, width)
    """
    width = table.size(1)
    positions = sinusoidal_positions(len(tokens), width).unsqueeze(1)
    return (table[tokens] + positions) * math.sqrt(width)


def first_input(tokens: Tensor, table: Tensor) -> Tensor:
    width = table.size(1)
    positions = sinusoidal_positions(tokens.size(1), width)
    return table[tokens] * math.sqrt(width) + positions


def second_first_input(tokens: Tensor, table: Tensor) -> Tensor:
    scaled = table * table.size(1) ** 0.5
    positions = sinusoidal_positions(tokens.size(1), table.size(1))
    columns = zip(tokens.T, positions, strict=True)
    return torch.stack([scaled[ids] + place for ids, place in columns], dim=1)


def cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[1, 2, 1]]), torch.arange(12.0).view(3, 4) / 4
    yield torch.randint(7, (2, 5)), torch.randn(7, 6)
    yield torch.randint(5, (3, 2)), torch.randn(5, 8)


def wired(
    tokens: Tensor,
    table: Tensor,
    *,
    axis: int = 1,
    powers: tuple[float, float] = (0.5, 0.0),
) -> Tensor:
    width = table.size(1)
    positions = sinusoidal_positions(tokens.size(axis), width)
    positions = positions.unsqueeze(1 - axis) * width ** powers[1]
    return table[tokens] * width ** powers[0] + positions


EXERCISES = [
    Exercise(
        "first_input",
        statement=STATEMENT.strip(),
        stub=my_first_input,
        solution=first_input,
        cases=cases,
        mistakes=[
            Mistake(
                "both-faults-remain",
                my_first_input,
                "Both faults are still there. Try one token repeated, in a "
                "batch of two rows.",
            ),
            Mistake(
                "batch-time-swapped",
                partial(wired, axis=0),
                "One fault is gone, but a word still gets the same vector "
                "wherever it stands in its sentence.",
            ),
            Mistake(
                "positions-scaled",
                partial(wired, powers=(0.5, 0.5)),
                "Word order matters again, but one fault remains. What "
                "should come out if the table is all zeros?",
            ),
            Mistake(
                "wrong-scale",
                partial(wired, powers=(0.0, 0.0)),
                "The positions are right, but the embeddings are too "
                "small. Something did need that factor.",
            ),
        ],
    ),
]
