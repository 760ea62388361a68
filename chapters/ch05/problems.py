"""The graded problems for chapter 05, Embeddings."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import PAD

STATEMENT = """
A tied table is used twice, in `x = embed(tokens, table)` and in
`logits = output_logits(states, table)`. Compute its gradient without autograd.

Backpropagation has already found `x_gradient` and `logits_gradient`, the
gradients of the loss with respect to `x` and `logits`. Return the gradient of
the loss with respect to `table`, through both uses. Remember that `embed`
scales its rows, and that a token may occur more than once.
"""


def my_tied_gradient(
    tokens: Tensor, x_gradient: Tensor, states: Tensor, logits_gradient: Tensor
) -> Tensor:
    """The gradient of the loss with respect to a tied embedding table.

    tokens: (batch, n)    x_gradient: (batch, n, width)
    states: (batch, m, width)    logits_gradient: (batch, m, vocabulary)
    ->  (vocabulary, width)
    """
    raise NotImplementedError


def tied_gradient(
    tokens: Tensor, x_gradient: Tensor, states: Tensor, logits_gradient: Tensor
) -> Tensor:
    writing = logits_gradient.flatten(0, 1).T @ states.flatten(0, 1)
    reading = x_gradient.flatten(0, 1) * math.sqrt(states.size(-1))
    return writing.index_add(0, tokens.flatten(), reading)


def second_tied_gradient(
    tokens: Tensor, x_gradient: Tensor, states: Tensor, logits_gradient: Tensor
) -> Tensor:
    vocabulary, width = logits_gradient.size(-1), states.size(-1)
    with torch.enable_grad():
        table = torch.zeros(vocabulary, width, requires_grad=True)
        uses = [table[tokens] * width**0.5, states @ table.T]
        gradients = [x_gradient, logits_gradient]
        return torch.autograd.grad(uses, table, gradients)[0]


def cases() -> Iterator[tuple[Tensor, ...]]:
    for tokens, m, width, vocabulary in [
        ([[2, 0]], 1, 4, 3),
        ([[3, 6, 3, 1, 2], [5, 3, 1, 0, 0]], 3, 6, 7),
        ([[1], [1]], 1, 4, 3),
    ]:
        batch, n = len(tokens), len(tokens[0])
        shapes = [(n, width), (m, width), (m, vocabulary)]
        yield (
            torch.tensor(tokens),
            *(torch.randint(-3, 4, (batch, *s)).float() for s in shapes),
        )


def _varied(
    tokens: Tensor,
    x_gradient: Tensor,
    states: Tensor,
    logits_gradient: Tensor,
    *,
    read: float = 1,
    write: float = 1,
    power: float = 0.5,
    repeats: bool = True,
) -> Tensor:
    writing = torch.einsum("bmv,bmw->vw", logits_gradient, states)
    rows = x_gradient.flatten(0, 1) * states.size(-1) ** power
    reading = F.one_hot(tokens.flatten(), len(writing)).to(rows).T @ rows
    if not repeats:
        for token, row in zip(tokens.flatten(), rows, strict=True):
            reading[token] = row
    return read * reading + write * writing


SPELT_EMBEDDINGS = r"""
A rare token's row gets little training. To help it, tokens can share rows. We
store a row for each *part* of a word, such as "walk" or "ing", and build each
token's embedding from its parts. Row $t$ of `spelling` lists the parts of
token $t$. A token has at least one part, and no part twice. The rest of the
row is PAD (id 0), which is not a part.

A token's embedding $E_t$ is the sum of its parts' rows, divided by a number
that you must find. At initialisation the entries of `parts` are
independent, with mean 0 and standard deviation $\sigma$. Those of $E_t$ must
then have the standard deviation $\sigma$ too, however many parts $t$ has. The
divisor depends only on the number of parts.

Use $E$ as the chapter uses a tied table. Return `x`, what the model reads for
`tokens` before any position is added, and the `logits` for `states`. Every id
in `tokens`, 0 included, is an ordinary token.
"""


def my_spelt_embeddings(
    tokens: Tensor, states: Tensor, spelling: Tensor, parts: Tensor
) -> tuple[Tensor, Tensor]:
    """Both ends of a model whose table is built from parts: (x, logits).

    tokens: (batch, n)    states: (batch, m, width)
    spelling: (vocabulary, longest), ids of parts    parts: (rows, width)
    ->  x: (batch, n, width), logits: (batch, m, vocabulary)
    """
    raise NotImplementedError


def spelt_embeddings(
    tokens: Tensor, states: Tensor, spelling: Tensor, parts: Tensor
) -> tuple[Tensor, Tensor]:
    real = (spelling != PAD)[:, :, None]
    table = (parts[spelling] * real).sum(dim=1) / real.sum(dim=1).sqrt()
    return table[tokens] * math.sqrt(parts.size(1)), states @ table.T


def second_spelt_embeddings(
    tokens: Tensor, states: Tensor, spelling: Tensor, parts: Tensor
) -> tuple[Tensor, Tensor]:
    has = F.one_hot(spelling, len(parts)).sum(1)[:, 1:].to(parts)
    shares, rows = F.normalize(has, dim=-1), parts[1:]
    x = shares[tokens] @ rows * states.size(-1) ** 0.5
    return x, states @ rows.T @ shares.T


def spelt_embeddings_cases() -> Iterator[tuple[Tensor, ...]]:
    yield (
        torch.tensor([[1, 0]]),
        torch.tensor([[[1.0, 0, 2, -1]]]),
        torch.tensor([[2, PAD, PAD, PAD], [1, 2, 3, 4]]),
        torch.cat([torch.ones(1, 4), torch.eye(4)]),
    )
    for batch, n, m, width, sizes in [
        (2, 4, 1, 6, [2, 1, 3, 3, 1]),
        (1, 2, 3, 5, [1, 4, 2, 3, 2, 1]),
        (3, 1, 2, 1, [1, 1]),
    ]:
        spelling = torch.full((len(sizes), max(sizes)), PAD)
        for row, size in zip(spelling, sizes, strict=True):
            row[:size] = 1 + torch.randperm(6)[:size]
        yield (
            torch.randint(len(sizes), (batch, n)),
            torch.randn(batch, m, width).round(decimals=1),
            spelling,
            torch.randn(7, width).round(decimals=1),
        )


def _spelt_wrongly(
    tokens: Tensor,
    states: Tensor,
    spelling: Tensor,
    parts: Tensor,
    *,
    power: float = 0.5,
    padding: bool = False,
    read: float = 0.5,
    write: float = 0,
) -> tuple[Tensor, Tensor]:
    real = (spelling != PAD)[:, :, None]
    table = (parts[spelling] * (real | padding)).sum(1) / real.sum(1) ** power
    width = parts.size(1)
    return table[tokens] * width**read, states @ table.T * width**write


EXERCISES = [
    Exercise(
        "tied_gradient",
        statement=STATEMENT.strip(),
        stub=my_tied_gradient,
        solution=tied_gradient,
        cases=cases,
        gradients=False,
        mistakes=[
            Mistake(
                "one-use-only",
                partial(_varied, write=0),
                "Only the rows that were looked up have a gradient. Which "
                "rows does the output layer use?",
            ),
            Mistake(
                "one-use-only",
                partial(_varied, read=0),
                "This is only the gradient from the output layer. Which rows "
                "should receive `x_gradient`?",
            ),
            Mistake(
                "embedding-scale",
                partial(_varied, power=0),
                "The gradient from the lookup is too small. If a row changes "
                "by 1, how much does `x` change?",
            ),
            Mistake(
                "repeats-overwritten",
                partial(_varied, repeats=False),
                "A token that occurs twice gets one of its two gradients. "
                "Does `+=` with a repeated index add twice?",
            ),
        ],
    ),
    Exercise(
        "spelt_embeddings",
        statement=SPELT_EMBEDDINGS.strip(),
        stub=my_spelt_embeddings,
        solution=spelt_embeddings,
        cases=spelt_embeddings_cases,
        outputs=("x", "logits"),
        mistakes=[
            Mistake(
                "mean-of-parts",
                partial(_spelt_wrongly, power=1),
                "You take the mean of the parts, so a token with many parts "
                "starts too small. In a sum, do the variances add, or the "
                "standard deviations?",
            ),
            Mistake(
                "padding-summed",
                partial(_spelt_wrongly, padding=True),
                "Your sums include the row of PAD. Is that row all zeros?",
            ),
            Mistake(
                "embedding-scale",
                partial(_spelt_wrongly, read=0),
                "The logits are right, but `x` is too small. Which factor "
                "multiplies an embedding at the input?",
            ),
            Mistake(
                "logits-scaled",
                partial(_spelt_wrongly, write=0.5),
                "Your `x` is right, but the logits are too large. Does the "
                "output layer multiply by the square root of the width?",
            ),
        ],
    ),
]
