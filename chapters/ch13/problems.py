"""The graded problem for chapter 13, Decoding."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch13 import extend_beam
from transformer_lab.tokens import BOS, EOS

STATEMENT = """
A translation tool may offer alternatives. Change your beam search to return
the `count` finished sentences with the best penalised scores, best first, or
all that finish if there are fewer. The steps, the penalty and the rule at
`limit` are those of the chapter.

The stopping rule must change. Your result has to be the one that running on to
the limit would give, but you must stop once no live prefix could enter the
list.
"""


def my_best_few(
    predict: Callable[[list[int]], Tensor],
    limit: int,
    beam: int,
    alpha: float,
    count: int,
) -> list[list[int]]:
    """Return the `count` best finished sentences, with no BOS or EOS.

    predict(prefix): ids, BOS first  ->  log-probabilities, (vocabulary,)
    """
    raise NotImplementedError


def search(
    fault: str, predict: Any, limit: int, beam: int, alpha: float, count: int
) -> list[list[int]]:
    def penalty(length: int) -> float:
        return ((5 + length) / 6) ** (0 if fault == "no penalty" else alpha)

    live, finished = [(0.0, [BOS])], []
    for length in range(1, limit + 2):
        if length <= limit:
            grown = extend_beam(predict, live, beam)
        else:
            grown = [(s + predict(p)[EOS].item(), [*p, EOS]) for s, p in live]
        finished += [
            (s / penalty(length), p[1:-1]) for s, p in grown if p[-1] == EOS
        ]
        finished.sort(reverse=True)
        live = [(s, p) for s, p in grown if p[-1] != EOS]
        rank = 1 if fault == "against the best" else count
        bar = finished[rank - 1][0] if len(finished) >= rank else -math.inf
        if not live or live[0][0] / penalty(limit + 1) <= bar:
            break
        if fault == "first few" and len(finished) >= count:
            break
    return [tokens for _, tokens in finished[:count]]


def best_few(
    predict: Any, limit: int, beam: int, alpha: float, count: int
) -> list[list[int]]:
    return search("", predict, limit, beam, alpha, count)


def second_best_few(
    predict: Any, limit: int, beam: int, alpha: float, count: int
) -> list[list[int]]:
    live: dict[tuple[int, ...], float] = {(): 0.0}
    done: dict[tuple[int, ...], float] = {}
    while live:
        grown = {
            (*tokens, token): score + extra
            for tokens, score in live.items()
            for token, extra in enumerate(predict([BOS, *tokens]).tolist())
            if token == EOS or len(tokens) < limit
        }
        live = {}
        for tokens in sorted(grown, key=lambda t: -grown[t])[:beam]:
            hope = grown[tokens] / ((6 + limit) / 6) ** alpha
            if tokens[-1] == EOS:
                penalty = ((5 + len(tokens)) / 6) ** alpha
                done[tokens[:-1]] = grown[tokens] / penalty
            elif sum(score >= hope for score in done.values()) < count:
                live[tokens] = grown[tokens]
    return [list(t) for t in sorted(done, key=lambda t: -done[t])[:count]]


def cases() -> Iterator[tuple[Any, ...]]:
    for seed in range(12):
        yield seed, 3 + seed % 4, 3 + seed % 3, 0.5 * (seed % 4 + 1), 2
    yield 12, 2, 2, 1.0, 5
    yield 13, 5, 6, 1.0, 4
    yield 14, 60, 5, 0.0, 2


def observe(
    answer: Callable[..., Any],
    seed: int,
    limit: int,
    beam: int,
    alpha: float,
    count: int,
) -> Any:
    def predict(prefix: list[int]) -> Tensor:
        if len(prefix) > 20:
            raise LabError(
                "Your search goes on long after no live prefix could enter "
                "the list. Which finished score must a prefix hope to beat?"
            )
        draws = random.Random(f"{seed} {[int(token) for token in prefix]}")
        logits = [-math.inf] * EOS + [3 * draws.random() for _ in range(7)]
        return torch.tensor(logits).log_softmax(0)

    return answer(predict, limit, beam, alpha, count)


EXERCISES = [
    Exercise(
        "best_few",
        statement=STATEMENT.strip(),
        stub=my_best_few,
        solution=best_few,
        cases=cases,
        observe=observe,
        mistakes=[
            Mistake(
                "beam-bookkeeping",
                partial(search, "against the best"),
                "You stop when no prefix could beat the winner, but one "
                "could still come second. Which score is the one to beat?",
            ),
            Mistake(
                "beam-bookkeeping",
                partial(search, "first few"),
                "You stop as soon as `count` sentences have finished. Are "
                "the first to finish sure to be the best?",
            ),
            Mistake(
                "length-penalty",
                partial(search, "no penalty"),
                "Your list is the same for every `alpha`. What should a "
                "finished sentence's score be divided by?",
            ),
        ],
    ),
]
