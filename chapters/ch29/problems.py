"""The graded problem for chapter 29, Looking things up."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import EOS

STATEMENT = r"""
A reader can write an answer that is nowhere in its passage. The chapter's rule
checker rejected bad outputs afterwards. Now put a rule inside the search, so
that **the answer is always a quotation**: a run of consecutive tokens of the
passage.

Row $t$ of `logits` holds the model's scores for token $t$ of the answer. At
each step take the best-scoring token among those that are allowed:

- a token that leaves the answer so far a quotation;
- `EOS`, which is 3, once the answer has at least one token.

Stop at `EOS`, or after the last row, and return the answer without `EOS`.
The passage is not empty and holds no `EOS`. It may repeat tokens, so the
answer so far may be a quotation from several places. No two scores in a row
are equal.
"""


def my_quoted_answer(passage: list[int], logits: Tensor) -> list[int]:
    """Greedy decoding that can only quote the passage.

    logits: (steps, vocabulary)  ->  at most `steps` token ids
    """
    raise NotImplementedError


def quoted_answer(passage: list[int], logits: Tensor) -> list[int]:
    answer: list[int] = []
    places = list(range(len(passage)))  # where the next token could be
    for row in logits.tolist():
        allowed = {passage[at] for at in places if at < len(passage)}
        token = max(
            allowed | {EOS} if answer else allowed, key=row.__getitem__
        )
        if token == EOS:
            break
        answer.append(token)
        places = [at + 1 for at in places if passage[at : at + 1] == [token]]
    return answer


def second_quoted_answer(passage: list[int], logits: Tensor) -> list[int]:
    def spelled(tokens: list[int]) -> str:
        return "".join(f"<{token}>" for token in tokens)

    answer: list[int] = []
    for row in logits:
        for token in row.argsort(descending=True).tolist():
            if token == EOS and answer:
                return answer
            if spelled([*answer, token]) in spelled(passage):
                answer.append(token)
                break
    return answer


def preferring(*favourites: list[int]) -> Tensor:
    """For each step, scores that put these tokens first, in this order."""
    logits = -torch.arange(9.0).repeat(len(favourites), 1)
    for row, tokens in zip(logits, favourites, strict=True):
        row[tokens] = torch.arange(len(tokens), 0, -1.0)
    return logits


def cases() -> Iterator[tuple[list[int], Tensor]]:
    yield [4, 5, 6], preferring([8, 5], [4, 6], [5, EOS])
    yield [4, 5, 6], preferring([EOS, 4], [EOS], [5])
    yield [4, 5, 4, 6, 7], preferring([4], [6, 5], [7])
    yield [4, 5, 6, 7, 5, 8], preferring([4], [5], [8, 6], [EOS])
    yield [5, 4], preferring([4], [5], [4])
    for length, steps in [(12, 5), (30, 7), (20, 4), (25, 6), (16, 8)]:
        logits = torch.rand(steps, 9).argsort().float()  # so, no ties
        logits[:3, EOS] = -1  # long answers, which differ from seed to seed
        yield torch.randint(4, 8, (length,)).tolist(), logits


def wrongly(passage: list[int], logits: Tensor, *, fault: str) -> list[int]:
    answer: list[int] = []
    for row in logits.tolist():
        start = answer[-1:] if fault == "pairs" else answer
        places = [
            at + len(start)
            for at in range(len(passage))
            if passage[at : at + len(start)] == start
        ]
        if fault == "first" and answer:
            places = places[:1]
        allowed = {passage[at] for at in places if at < len(passage)}
        if fault == "anywhere":
            allowed = set(passage)
        if answer or fault == "empty":
            allowed.add(EOS)
        token = max(allowed, key=row.__getitem__)
        if token == EOS:
            break
        answer.append(token)
    return answer


EXERCISES = [
    Exercise(
        "quoted_answer",
        statement=STATEMENT.strip(),
        stub=my_quoted_answer,
        solution=quoted_answer,
        cases=cases,
        gradients=False,
        mistakes=[
            Mistake(
                "order-ignored",
                partial(wrongly, fault="anywhere"),
                "Each of your tokens is in the passage, but they are not "
                "neighbours there. Which may follow the answer so far?",
            ),
            Mistake(
                "empty-answer",
                partial(wrongly, fault="empty"),
                "Your answer can be empty. When is `EOS` first allowed?",
            ),
            Mistake(
                "first-place-only",
                partial(wrongly, fault="first"),
                "You follow the first place where the answer occurs, and "
                "miss a better token after another. How many places are "
                "still possible?",
            ),
            Mistake(
                "last-token-only",
                partial(wrongly, fault="pairs"),
                "Each pair of neighbours is in the passage, but your answer "
                "jumps between two places that share a token. How much of "
                "the answer must match?",
            ),
        ],
    ),
]
