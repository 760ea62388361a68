"""The graded problem for chapter 27, State-space models."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch27 import selective_ssm

STATEMENT = r"""
Mamba has no attention weights, but we can compute a similar matrix. Once
$\Delta$, $B$ and $C$ are known, and the state starts from zero, each output of
a channel is a weighted sum of that channel's inputs:

$$
y_t = \sum_s M_{ts} \, x_s
$$

Compute $M$ for one channel of one text, from the chapter's selective
recurrence. `M @ x` must equal the `y` of `selective_ssm` for any `x`. It has a
row for each output, like an attention map, though its rows need not sum to 1
and its entries may be negative.

Your result must stay finite when the steps in `delta` add up to hundreds.
"""


def my_unrolled_weights(
    delta: Tensor, A: Tensor, B: Tensor, C: Tensor
) -> Tensor:
    """The weight that each output of one channel gives to each input.

    delta: (length,)    A: (size,), negative    B, C: (length, size)
    ->  (length, length), a row for each output
    """
    raise NotImplementedError


def unrolled_weights(delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    clock = delta.cumsum(dim=0)
    elapsed = (clock[:, None] - clock).tril()
    survives = (elapsed[..., None] * A).exp()
    return ((C[:, None] * survives * B).sum(dim=-1) * delta).tril()


def second_unrolled_weights(
    delta: Tensor, A: Tensor, B: Tensor, C: Tensor
) -> Tensor:
    # Give each of `length` channels a single 1, and see what comes out.
    length = len(delta)
    y, _ = selective_ssm(
        torch.eye(length)[None],
        delta[None, :, None].expand(1, length, length),
        A[:, None].expand(-1, length),
        B[None],
        C[None],
        torch.zeros(1, len(A), length),
    )
    return y[0]


def cases() -> Iterator[tuple[Tensor, ...]]:
    B = torch.tensor([[1.0, 0], [2, 1], [1, 3]])
    C = torch.tensor([[1.0, 2], [3, 1], [2, 2]])
    A = torch.tensor([-math.log(2), -math.log(4)])
    yield torch.tensor([1.0, 2, 0.5]), A, B, C
    for length, size in [(5, 3), (7, 4), (1, 2)]:
        delta, rates = 0.1 + torch.rand(length), -0.2 - torch.rand(size)
        yield delta, rates, *torch.randn(2, length, size)
    yield torch.tensor([1.0, 200, 0.5]), A, B, C


def faulty(
    fault: str, delta: Tensor, A: Tensor, B: Tensor, C: Tensor
) -> Tensor:
    clock = delta.cumsum(dim=0)
    elapsed = clock[:, None] - clock
    if fault == "own step":
        elapsed = elapsed + delta
    if fault == "distance":
        places = torch.arange(len(delta))
        elapsed = (places[:, None] - places) * delta
    if fault != "overflow":
        elapsed = elapsed.tril()
    weights = (C[:, None] * (elapsed[..., None] * A).exp() * B).sum(dim=-1)
    scale = {"no step": delta**0, "reader's step": delta[:, None]}.get(
        fault, delta
    )
    return weights * scale * torch.ones_like(weights).tril()


EXERCISES = [
    Exercise(
        "unrolled_weights",
        statement=STATEMENT.strip(),
        stub=my_unrolled_weights,
        solution=unrolled_weights,
        cases=cases,
        gradients=False,
        mistakes=[
            Mistake(
                "decay-after-write",
                partial(faulty, "own step"),
                "Your diagonal is multiplied by a decay. Does a token's own "
                "decay apply to what that token writes?",
            ),
            Mistake(
                "decay-by-distance",
                partial(faulty, "distance"),
                "You raise one token's decay to the power of the distance, "
                "as in a kernel. Which tokens' decays multiply an input "
                "after it is written?",
            ),
            Mistake(
                "write-not-scaled",
                partial(faulty, "no step"),
                "The decays are right, but a token with a tiny step still "
                "writes at full strength. What multiplies `B`?",
            ),
            Mistake(
                "write-not-scaled",
                partial(faulty, "reader's step"),
                "You scale each row by its step. Does the step belong to "
                "the token that reads, or to the one that writes?",
            ),
            Mistake(
                "future-overflow",
                partial(faulty, "overflow"),
                "Large steps give NaN. Above the diagonal your sum of steps "
                "is negative, so `exp` overflows, and 0 times infinity is "
                "NaN. Can you mask those entries before `exp`?",
            ),
            Mistake(
                "map-transposed",
                lambda *inputs: unrolled_weights(*inputs).T,
                "Your map has a row for each input. Which way round does "
                "`M @ x` need it?",
            ),
        ],
    ),
]
