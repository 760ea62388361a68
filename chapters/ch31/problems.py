"""The graded problem for chapter 31, Speech as tokens."""

import math
from collections.abc import Iterator
from functools import cache, partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
Subtitles need the time at which each word starts. Cross-attention almost gives
it. But a word's highest weight may be in the wrong place, even before the
previous word's. So use the fact that words are spoken in order.

`weights[i, j]` is the weight that word $i$ gives to speech token $j$. Cut the
tokens into consecutive stretches, one for each word, in order. Every token
belongs to exactly one word, and every word gets at least one token. A token's
score is the weight that its own word gives it. Find the cuts with the highest
total, and return the time in seconds at which each word's stretch starts.
Token $j$ starts at `j * token_seconds`, so the first time is always 0.

There are at least as many tokens as words, and the best cuts are unique. There
are far too many ways to try them all: fill in a table, as for edit distance.
"""


def my_word_start_times(weights: Tensor, token_seconds: float) -> list[float]:
    """When each word starts, on the best alignment that keeps their order.

    weights: (words, tokens)  ->  a time in seconds for each word
    """
    raise NotImplementedError


def word_start_times(weights: Tensor, token_seconds: float) -> list[float]:
    # For each word: the best total that ends in it, and that path's starts.
    best: dict[int, tuple[float, list[float]]] = {0: (0.0, [0.0])}
    for token in range(1, weights.size(1)):
        options = [(word, *path) for word, path in best.items()]
        options += [
            (word + 1, total, [*starts, token * token_seconds])
            for word, total, starts in options
            if word + 1 < len(weights)
        ]
        best = {
            word: (total + weights[word, token].item(), starts)
            for word, total, starts in sorted(options)
        }
    return best[len(weights) - 1][1]


def second_word_start_times(
    weights: Tensor, token_seconds: float
) -> list[float]:
    rows = weights.tolist()
    words, tokens = weights.shape

    @cache
    def rest(word: int, start: int) -> tuple[float, tuple[int, ...]]:
        if word == words or start == tokens:
            return (0 if (word, start) == (words, tokens) else -math.inf), ()
        options = []
        for end in range(start + 1, tokens + 1):
            total, starts = rest(word + 1, end)
            total += sum(rows[word][start:end])
            options.append((total, (start, *starts)))
        return max(options)

    return [start * token_seconds for start in rest(0, 0)[1]]


def _untied(words: int, tokens: int) -> Tensor:
    """Draw weights whose best cuts win by far more than any rounding."""
    while True:
        weights = (1.5 * torch.randn(words, tokens)).softmax(dim=-1)
        top_two = [[weights[0, 0].item()]] + [[] for _ in range(words - 1)]
        for column in weights.T[1:].tolist():
            top_two = [
                sorted(total + weight for total in stay + move)[-2:]
                for weight, stay, move in zip(
                    column, top_two, [[], *top_two], strict=False
                )
            ]
        if top_two[-1][1] - top_two[-1][0] > 1e-3:
            return weights


def cases() -> Iterator[tuple[Tensor, float]]:
    rows = [
        [0.3, 0.1, 0.4, 0.1, 0.1, 0.0],
        [0.0, 0.2, 0.0, 0.4, 0.3, 0.1],
        [0.5, 0.0, 0.0, 0.1, 0.1, 0.3],
    ]
    yield torch.tensor(rows), 0.5
    yield torch.tensor([[0.2, 0.5, 0.3]]), 0.08
    yield torch.eye(3).flip(0), 0.02
    # The middle word is nowhere the favourite, and must still have a token.
    rows = [[0.6, 0.4, 0, 0], [0.3, 0.1, 0.3, 0.3], [0, 0, 0.45, 0.55]]
    yield torch.tensor(rows), 0.25
    # So must the first.
    yield torch.tensor([[0.1, 0.1, 0.8], [0.6, 0.3, 0.1]]), 0.5
    for words, tokens in [(2, 7), (4, 9), (5, 23), (12, 50)]:
        yield _untied(words, tokens), 0.08


def _greedy(weights: Tensor, token_seconds: float) -> list[float]:
    words, tokens = weights.shape
    starts = [0.0]
    for token in range(1, tokens):
        if (word := len(starts)) < words and (
            weights[word, token] > weights[word - 1, token]
            or tokens - token == words - word
        ):
            starts.append(token * token_seconds)
    return starts


def _peaks(weights: Tensor, token_seconds: float, first: int) -> list[float]:
    peaks = (weights.argmax(dim=-1) * token_seconds).tolist()
    return [0.0] * first + peaks[first:]


EXERCISES = [
    Exercise(
        "word_start_times",
        statement=STATEMENT.strip(),
        stub=my_word_start_times,
        solution=word_start_times,
        cases=cases,
        gradients=False,
        mistakes=[
            *(
                Mistake(
                    "peaks-taken",
                    partial(_peaks, first=first),
                    "You return the time of each row's highest weight. That "
                    "need not be where a word starts, nor even in order. "
                    "What total should the cuts make as high as possible?",
                )
                for first in (0, 1)
            ),
            Mistake(
                "greedy-cuts",
                _greedy,
                "You move on as soon as the next word's weight is higher, and "
                "so miss a larger weight just ahead. Can you keep the best "
                "total for every word that a token might belong to?",
            ),
            Mistake(
                "tokens-not-seconds",
                lambda weights, token_seconds: word_start_times(weights, 1.0),
                "Your cuts are right, but they count tokens. How long is a "
                "token?",
            ),
        ],
    ),
]
