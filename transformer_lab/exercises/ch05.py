"""Exercises for chapter 05, Embeddings."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.embeddings import embed, output_logits


def _small_table() -> Tensor:
    return torch.tensor([[1.0, 0, 2, 1], [0, 3, 1, 0], [4, 1, 0, 2]])


def my_output_logits(states: Tensor, table: Tensor) -> Tensor:
    """Give every token a logit, using the embedding table and no bias.

    states: (..., width), table: (vocabulary, width)  ->  (..., vocabulary)
    """
    raise NotImplementedError


def output_logits_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[1.0, 0, 0, 1], [0, 2, 1, 0]]), _small_table()
    yield torch.randn(2, 5, 6), torch.randn(7, 6)
    yield torch.randn(6), torch.randn(7, 6)
    yield torch.randn(2, 1, 6), torch.randn(7, 6)  # one step of decoding
    yield torch.randn(1, 2, 3, 6), torch.randn(7, 6)


def my_embed(tokens: Tensor, table: Tensor) -> Tensor:
    """Turn token ids into vectors, scaled as in the Transformer paper.

    tokens: (batch, length), table: (vocabulary, width)
    ->  (batch, length, width)
    """
    raise NotImplementedError


def embed_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[2, 1]]), _small_table()
    yield torch.tensor([[3, 6, 3, 1, 2], [5, 3, 4, 0, 0]]), torch.randn(7, 6)
    yield torch.tensor([[2], [1]]), _small_table()  # one step of decoding


def my_nearest_tokens(token: int, table: Tensor, count: int) -> Tensor:
    """Find the other tokens whose rows have the highest cosine with this one.

    table: (vocabulary, width)  ->  ids: (count,), the nearest first
    """
    raise NotImplementedError


def nearest_tokens(token: int, table: Tensor, count: int) -> Tensor:
    directions = table / table.norm(dim=-1, keepdim=True)
    cosines = directions @ directions[token]  # (vocabulary,)
    cosines[token] = -math.inf  # a token is not its own neighbour
    return cosines.topk(count).indices


def nearest_tokens_cases() -> Iterator[tuple[int, Tensor, int]]:
    rows = [[1.0, 0], [9, 9], [4, 1], [1, 2], [-1, 1], [-3, -1]]
    yield 0, torch.tensor(rows), 3
    yield 0, torch.tensor(rows), 5
    yield 7, torch.randn(20, 6) * (0.2 + torch.rand(20, 1)), 4
    yield 3, torch.tensor(rows), 1


def _neighbours(
    token: int,
    table: Tensor,
    count: int,
    *,
    axis: int | None = -1,
    own: float = -math.inf,
    sign: int = 1,
) -> Tensor:
    rows = table if axis is None else F.normalize(table, dim=axis)
    scores = sign * rows @ rows[token]
    scores[token] = own
    return scores.topk(count).indices


def _by_distance(token: int, table: Tensor, count: int) -> Tensor:
    distances = (table - table[token]).norm(dim=-1)
    return distances.argsort(stable=True)[1 : count + 1]


EXERCISES = [
    Exercise(
        "output_logits",
        stub=my_output_logits,
        solution=output_logits,
        cases=output_logits_cases,
        mistakes=[
            Mistake(
                "softmax-too-early",
                lambda states, table: (states @ table.T).softmax(-1),
                "Your rows sum to 1, so they are probabilities. The logits "
                "are the scores before the softmax. Can you leave it out?",
            ),
            *(
                Mistake(
                    "logits-scaled",
                    lambda states, table, power=power: (
                        states @ table.T * table.size(1) ** power
                    ),
                    "Your logits are multiplied or divided by the square "
                    "root of the width. Does the output layer's formula have "
                    "that factor?",
                )
                for power in (0.5, -0.5)
            ),
            Mistake(
                "cosine-for-dot-product",
                lambda states, table: (
                    F.normalize(states, dim=-1) @ F.normalize(table).T
                ),
                "Your logits are cosines, so they stay between -1 and 1, and "
                "no token could get a high probability. Does the formula "
                "divide by the lengths?",
            ),
            Mistake(
                "table-detached",
                lambda states, table: states @ table.detach().T,
                "The values are right, but no gradient reaches the table, so "
                "the output layer could not train it. Did you copy or detach "
                "it?",
            ),
        ],
    ),
    Exercise(
        "embed",
        stub=my_embed,
        solution=embed,
        cases=embed_cases,
        mistakes=[
            *(
                Mistake(
                    "embedding-scale",
                    lambda tokens, table, factor=factor: (
                        table[tokens] * factor(*table.shape)
                    ),
                    message,
                )
                for factor, message in [
                    (
                        lambda vocabulary, width: 1,
                        "You have the right rows, but they are too small "
                        "beside the positional encodings. Which factor "
                        "should multiply them?",
                    ),
                    (
                        lambda vocabulary, width: width**-0.5,
                        "You divide by the square root of the width. Are the "
                        "stored rows too large for the input, or too small?",
                    ),
                    (
                        lambda vocabulary, width: width,
                        "You multiply by the width itself, so the result is "
                        "too large. Which factor does the formula have?",
                    ),
                    (
                        lambda vocabulary, width: vocabulary**0.5,
                        "Your factor depends on the size of the vocabulary. "
                        "Which axis of the table is the width?",
                    ),
                ]
            ),
            Mistake(
                "table-detached",
                lambda tokens, table: embed(tokens, table.detach()),
                "The values are right, but no gradient reaches the table, "
                "so it could not learn. Did you copy it into a new module?",
            ),
        ],
    ),
    Exercise(
        "nearest_tokens",
        stub=my_nearest_tokens,
        solution=nearest_tokens,
        cases=nearest_tokens_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "own-neighbour",
                partial(_neighbours, own=1),
                "Your list starts with the token itself, whose cosine is "
                "always 1. How can you leave it out?",
            ),
            Mistake(
                "own-neighbour",
                partial(_neighbours, own=0),
                "Your list includes the token itself when other cosines are "
                "negative. Is 0 the lowest that a cosine can be?",
            ),
            Mistake(
                "dot-product-for-cosine",
                partial(_neighbours, axis=None),
                "You rank by dot product, so a long row can come first even "
                "if its direction is different. What does a cosine divide "
                "by?",
            ),
            Mistake(
                "distance-for-cosine",
                _by_distance,
                "You rank by distance, so a row with the same direction "
                "ranks low if it is longer. Can you compare only the "
                "directions?",
            ),
            Mistake(
                "farthest-first",
                partial(_neighbours, sign=-1),
                "These are the tokens with the lowest cosines. Do you sort "
                "from the highest to the lowest?",
            ),
        ],
    ),
]
