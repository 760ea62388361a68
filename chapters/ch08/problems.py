"""The graded problems for chapter 08, Position."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
To waste less on padding, several short sentences can be packed into one row
of a batch. Each must still get the positions that it would have had alone.

`ends` is `True` at the last token of each sentence. The token after it starts
again from position 0, and so does the first token of every row. A row may stop
in the middle of a sentence. Add to each token the right row of `positions`,
which covers the longest sentence but perhaps not a whole row of the batch.
Loops are allowed.
"""


def my_packed_positions(x: Tensor, ends: Tensor, positions: Tensor) -> Tensor:
    """Add position vectors, counting from 0 within each packed sentence.

    x: (batch, length, width)    positions: (longest, width)
    ends: (batch, length), True at the last token of each sentence
    ->  (batch, length, width)
    """
    raise NotImplementedError


def packed_positions(x: Tensor, ends: Tensor, positions: Tensor) -> Tensor:
    index = torch.arange(x.size(1))
    # At index 0 the roll wraps round, but the product is 0 either way.
    start = (ends.roll(1, dims=1) * index).cummax(dim=1).values
    return x + positions[index - start]


def second_packed_positions(
    x: Tensor,
    ends: Tensor,
    positions: Tensor,
    *,
    restart: bool = True,
    early: bool = False,
    carry: bool = False,
) -> Tensor:
    """Right as it stands. Each option puts in one mistake."""
    places, place = [], 0
    for row in ends:
        place = place if carry else 0
        for end in row:
            places.append(0 if end and early else place)
            place = 0 if end and restart else places[-1] + 1
    return x + positions[places].view_as(x)


def cases() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    ends = torch.tensor([[0, 1, 0, 0, 1]]).bool()
    yield torch.full((1, 5, 2), 100.0), ends, torch.arange(12.0).view(6, 2)
    ends = torch.tensor([[1, 0, 0, 1, 0, 0], [0, 1, 1, 0, 0, 1]]).bool()
    yield torch.randn(2, 6, 4), ends, torch.randn(7, 4)
    yield torch.randn(2, 6, 4), ends, torch.randn(3, 4)
    yield torch.randn(2, 1, 4), ends[:, :1], torch.randn(3, 4)


MIRROR_MATRIX = r"""
A head is to read sentences of $n$ tokens backwards: the first token should
attend to the last, the second to the second last, and so on. Ignore the token
embeddings: let the keys be the positional encodings themselves. Find the
matrix $W^Q$ that makes each query equal to the key that it wants:

$$
\mathrm{PE}_p \, W^Q = \mathrm{PE}_{n - 1 - p}
$$

This must hold for every $p$, even one outside the sentence, so there is just
one such matrix. $\mathrm{PE}_p$ is a row, with $\sin(\omega_i \, p)$ in
feature $2i$ and $\cos(\omega_i \, p)$ in feature $2i + 1$. The frequencies
$\omega_i$ are given in `speeds`, and may differ from the paper's.

A rotation alone is not enough. When $p$ grows, $n - 1 - p$ falls. What happens
to a sine and a cosine when their angle changes its sign?
"""


def my_mirror_matrix(speeds: Tensor, length: int) -> Tensor:
    """The matrix that takes position p to position length - 1 - p.

    speeds: (pairs,), in radians per position  ->  (2 * pairs, 2 * pairs)
    """
    raise NotImplementedError


def mirror_matrix(speeds: Tensor, length: int) -> Tensor:
    blocks = []
    for angle in speeds * (length - 1):
        sin, cos = math.sin(angle), math.cos(angle)
        blocks.append(torch.tensor([[-cos, sin], [sin, cos]]))
    return torch.block_diag(*blocks)


def _turn(speeds: Tensor, offset: int) -> Tensor:
    """The matrix that takes position p to position p + offset."""
    angles = speeds * offset
    even = 2 * torch.arange(len(speeds))
    matrix = angles.cos().repeat_interleave(2).diag()
    matrix[even + 1, even] = angles.sin()
    matrix[even, even + 1] = -angles.sin()
    return matrix


def _negate(speeds: Tensor) -> Tensor:
    """The matrix that takes position p to position -p."""
    return torch.tensor([-1.0, 1]).repeat(len(speeds)).diag()


def second_mirror_matrix(speeds: Tensor, length: int) -> Tensor:
    return _negate(speeds) @ _turn(speeds, length - 1)


def mirror_matrix_cases() -> Iterator[tuple[Tensor, int]]:
    yield torch.tensor([1.0]), 3
    yield torch.tensor([1.0, 0.01]), 1
    for hands, length in [(2, 7), (3, 20), (4, 2)]:
        yield 0.01 + torch.rand(hands), length


def _sines_first(speeds: Tensor, length: int) -> Tensor:
    order = torch.arange(2 * len(speeds)).view(-1, 2).T.flatten()
    return mirror_matrix(speeds, length)[order][:, order]


EXERCISES = [
    Exercise(
        "packed_positions",
        statement=STATEMENT.strip(),
        stub=my_packed_positions,
        solution=packed_positions,
        cases=cases,
        mistakes=[
            Mistake(
                "positions-not-restarted",
                partial(second_packed_positions, restart=False),
                "Your positions keep counting along the whole row. What "
                "should happen after a sentence ends?",
            ),
            Mistake(
                "position-off-by-one",
                partial(second_packed_positions, restart=False, early=True),
                "The last token of a sentence gets position 0. Which "
                "sentence does that token belong to?",
            ),
            Mistake(
                "batch-time-swapped",
                partial(second_packed_positions, carry=True),
                "Your count continues from one row of the batch into the "
                "next. Where should each row start?",
            ),
            Mistake(
                "sentences-counted",
                lambda x, ends, positions: (
                    x + positions[ends.cumsum(1) - ends.long()]
                ),
                "All the tokens of a sentence get one vector: you count "
                "sentences. How far is each token from its sentence's start?",
            ),
        ],
    ),
    Exercise(
        "mirror_matrix",
        statement=MIRROR_MATRIX.strip(),
        stub=my_mirror_matrix,
        solution=mirror_matrix,
        cases=mirror_matrix_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "shift-only",
                lambda speeds, length: _turn(speeds, length - 1),
                "Your matrix moves every position the same distance along. "
                "What happens to a sine and a cosine when p changes sign?",
            ),
            Mistake(
                "position-off-by-one",
                lambda speeds, length: mirror_matrix(speeds, length + 1),
                "Your matrix takes position 0 to position `length`. What is "
                "the position of the last token?",
            ),
            Mistake(
                "steps-reversed",
                lambda speeds, n: _turn(speeds, n - 1) @ _negate(speeds),
                "Your matrix takes p to -(p + n - 1). When a row is "
                "multiplied by two matrices, which of them acts first?",
            ),
            Mistake(
                "sines-first",
                _sines_first,
                "Your matrix suits rows that have all the sines before all "
                "the cosines. Which two features form one pair here?",
            ),
        ],
    ),
]
