"""Exercises for chapter 20, GPT."""

from collections.abc import Iterator

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake


def my_keep_top_k(logits: Tensor, k: int) -> Tensor:
    """Probabilities in which only the k likeliest tokens have a share.

    No two logits are equal. k may be larger than the vocabulary.
    logits: (batch, vocabulary)  ->  (batch, vocabulary), rows summing to 1
    """
    raise NotImplementedError


def keep_top_k(logits: Tensor, k: int) -> Tensor:
    least = logits.topk(min(k, logits.size(-1))).values[:, -1:]
    return logits.masked_fill(logits < least, -torch.inf).softmax(dim=-1)


def keep_top_k_cases() -> Iterator[tuple[Tensor, int]]:
    yield torch.tensor([[0.1, 0.5, 0.15, 0.25]]).log(), 2
    for k in (1, 4, 7, 9):
        yield 2 * torch.randn(3, 7), k


def my_keep_nucleus(logits: Tensor, p: float) -> Tensor:
    """Keep the fewest tokens whose probabilities add up to p or more.

    No two logits are equal, and 0 < p <= 1.
    logits: (batch, vocabulary)  ->  (batch, vocabulary), rows summing to 1
    """
    raise NotImplementedError


def keep_nucleus(logits: Tensor, p: float) -> Tensor:
    chances, order = logits.softmax(dim=-1).sort(descending=True)
    ahead = chances.cumsum(dim=-1) - chances  # held by likelier tokens
    dropped = (ahead >= p).gather(-1, order.argsort())
    return logits.masked_fill(dropped, -torch.inf).softmax(dim=-1)


def keep_nucleus_cases() -> Iterator[tuple[Tensor, float]]:
    yield torch.tensor([[0.1, 0.5, 0.15, 0.25]]).log(), 0.8
    for p in (0.6, 0.9, 0.05, 1.0):
        yield 1.5 * torch.randn(3, 7), p


def my_unpack_projections(packed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Turn GPT-2's one matrix into the weights of three nn.Linear layers.

    `x @ packed` holds a token's query, then its key, then its value.
    packed: (width, 3 * width)  ->  query, key, value: each (width, width)
    """
    raise NotImplementedError


def unpack_projections(packed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    query, key, value = packed.T.chunk(3)
    return query, key, value


def unpack_projections_cases() -> Iterator[tuple[Tensor]]:
    yield (torch.arange(12.0).view(2, 6),)
    yield (torch.randn(5, 15),)
    yield (torch.randn(1, 3),)


def _only(logits: Tensor, kept: Tensor) -> Tensor:
    return logits.masked_fill(~kept, -torch.inf).softmax(dim=-1)


def _ranks(logits: Tensor) -> Tensor:
    return logits.argsort(descending=True).argsort()


def _in_order(chances: Tensor) -> Tensor:
    return chances.sort(descending=True).values


def _running(logits: Tensor) -> Tensor:
    """For each token, its probability plus that of all likelier ones."""
    totals = _in_order(logits.softmax(dim=-1)).cumsum(dim=-1)
    return totals.gather(-1, _ranks(logits))


def _unsorted(logits: Tensor, p: float) -> Tensor:
    chances = logits.softmax(dim=-1)
    return _only(logits, chances.cumsum(dim=-1) - chances < p)


def _sorted_twice(logits: Tensor, p: float) -> Tensor:
    order = logits.argsort(descending=True)
    return _only(logits, (keep_nucleus(logits, p) > 0).gather(-1, order))


def _not_undone(logits: Tensor, p: float) -> Tensor:
    order = logits.argsort(descending=True)
    return _in_order(keep_nucleus(logits, p)).gather(-1, order)


_NOT_RESCALED = (
    "You keep the right tokens, but a row no longer sums to 1. What should "
    "you divide the kept probabilities by?"
)
_LEFT_SORTED = (
    "Your probabilities are right, but sorted, so they belong to the wrong "
    "tokens. Put each back in its own column."
)

EXERCISES = [
    Exercise(
        "keep_top_k",
        stub=my_keep_top_k,
        solution=keep_top_k,
        cases=keep_top_k_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "not-rescaled",
                lambda x, k: x.softmax(dim=-1) * (_ranks(x) < k),
                _NOT_RESCALED,
            ),
            Mistake(
                "logits-zeroed",
                lambda x, k: (x * (_ranks(x) < k)).softmax(dim=-1),
                "You set the other logits to 0, and the exponential of 0 is "
                "1. Which logit gives a probability of 0?",
            ),
            Mistake(
                "one-too-few",
                lambda x, k: _only(x, _ranks(x) < min(k, x.size(-1)) - 1),
                "You keep one token too few. Should the k-th itself go?",
            ),
            Mistake(
                "softmax-twice",
                lambda x, k: keep_top_k(x.softmax(dim=-1), k),
                "The kept probabilities are too similar: you take the "
                "softmax of numbers that are probabilities already.",
            ),
            Mistake(
                "left-sorted",
                lambda x, k: _in_order(keep_top_k(x, k)),
                _LEFT_SORTED,
            ),
        ],
    ),
    Exercise(
        "keep_nucleus",
        stub=my_keep_nucleus,
        solution=keep_nucleus,
        cases=keep_nucleus_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "stops-short",
                lambda x, p: _only(x, _running(x) <= p),
                "Your tokens add up to less than p, and a confident row may "
                "keep none. Also keep the token that brings the total to p.",
            ),
            Mistake(
                "stops-short",
                lambda x, p: _only(x, (_running(x) <= p) | (_ranks(x) == 0)),
                "You always keep the best token, but yours may still add up "
                "to less than p. Also keep the token that brings the total "
                "to p.",
            ),
            *(
                Mistake(
                    "one-minus-p",
                    answer,
                    "You compare the running total with 1 - p. Your total "
                    "starts at the likeliest token, so compare it with p.",
                )
                for answer in [
                    lambda x, p: keep_nucleus(x, 1 - p),
                    lambda x, p: keep_nucleus(x, max(1 - p, 1e-6)),
                    lambda x, p: _only(x, _running(x) <= 1 - p),
                    lambda x, p: _only(x, _running(x) > 1 - p),
                    lambda x, p: _only(
                        x, (_running(x) <= 1 - p) | (_ranks(x) == 0)
                    ),
                ]
            ),
            Mistake(
                "not-rescaled",
                lambda x, p: x.softmax(dim=-1) * (keep_nucleus(x, p) > 0),
                _NOT_RESCALED,
            ),
            Mistake(
                "not-sorted",
                _unsorted,
                "You add the probabilities up in the order of the "
                "vocabulary. Which order reaches p with the fewest tokens?",
            ),
            Mistake(
                "left-sorted",
                lambda x, p: _in_order(keep_nucleus(x, p)),
                _LEFT_SORTED,
            ),
            Mistake(
                "sort-not-undone",
                _not_undone,
                "The right values, in the wrong columns. `gather` with the "
                "sort's indices shuffles again; it does not undo the sort.",
            ),
            Mistake(
                "mask-left-sorted",
                _sorted_twice,
                "You keep the right number of tokens, but from the first "
                "columns. Your mask is in sorted order; the logits are not.",
            ),
        ],
    ),
    Exercise(
        "unpack_projections",
        stub=my_unpack_projections,
        solution=unpack_projections,
        cases=unpack_projections_cases,
        outputs=("query", "key", "value"),
        gradients=False,
        mistakes=[
            Mistake(
                "transpose-missing",
                lambda packed: packed.chunk(3, dim=1),
                "These are the right blocks for `x @ matrix`. They are "
                "square, so they would load with no error. But what does "
                "`nn.Linear` multiply by?",
            ),
            Mistake(
                "rows-cut",
                lambda packed: packed.chunk(3),
                "You cut the rows apart. The three matrices lie side by side.",
            ),
            Mistake(
                "columns-interleaved",
                lambda packed: tuple(packed.T[i::3] for i in range(3)),
                "You take every third column. The query's columns all come "
                "first, in one block.",
            ),
            Mistake(
                "reshaped-not-cut",
                lambda packed: packed.reshape(-1, len(packed)).chunk(3),
                "A reshape reads the numbers row by row, which mixes the "
                "three matrices. Cut along the columns.",
            ),
        ],
    ),
]
