"""The graded problem for chapter 21, One model, many languages."""

import random
from collections.abc import Iterator
from itertools import groupby

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
T5 makes training pairs out of plain text, by *span corruption*. Some tokens
are hidden, and each unbroken run of them is a span. In the source, each span
becomes one *sentinel* token: the first sentinel for the first span, and
so on. The target has each span's sentinel followed by its tokens, and ends
with the next unused sentinel.

Hide "big", "dog" and "ball" in `the big dog has a ball`, with sentinels X, Y
and Z. The source is `the X has a Y`, and the target is `X big dog Y ball Z`.

Return the source and the target. There are always enough sentinels.
"""

Texts = tuple[list[str], list[str]]


def my_corrupt_spans(
    tokens: list[str], hidden: list[bool], sentinels: list[str]
) -> tuple[list[str], list[str]]:
    """The source and the target. `hidden` has a flag for each token."""
    raise NotImplementedError


def corrupt_spans(
    tokens: list[str], hidden: list[bool], sentinels: list[str]
) -> Texts:
    source, target, unused = [], [], iter(sentinels)
    for i, token in enumerate(tokens):
        if not hidden[i]:
            source.append(token)
            continue
        if i == 0 or not hidden[i - 1]:
            source.append(next(unused))
            target.append(source[-1])
        target.append(token)
    return source, [*target, next(unused)]


def second_corrupt_spans(
    tokens: list[str], hidden: list[bool], sentinels: list[str]
) -> Texts:
    source: list[str] = []
    target: list[str] = []
    spans = 0
    for gone, run in groupby(range(len(tokens)), key=hidden.__getitem__):
        words = [tokens[i] for i in run]
        source += [sentinels[spans]] if gone else words
        target += [sentinels[spans], *words] if gone else []
        spans += gone
    return source, target + [sentinels[spans]]


def cases() -> Iterator[tuple[list[str], list[bool], list[str]]]:
    for text in [
        "two GIRLS IN red sit on A BENCH outside",
        "A MAN rides a BIKE down THE STEEP HILL",
        "nothing is hidden",
        "ALL GONE",
    ]:
        hidden = [word.isupper() for word in text.split()]
        yield text.lower().split(), hidden, [f"<{n}>" for n in range(8)]
    words = "a the big red dog cat man ball has sees and on".split()
    for length in (8, 11, 14):
        hidden = [random.random() < 0.4 for _ in range(length)]
        sentinels = [f"<{n}>" for n in random.sample(range(100), 15)]
        yield random.choices(words, k=length), hidden, sentinels


def _one_each(
    tokens: list[str], hidden: list[bool], sentinels: list[str]
) -> Texts:
    source, target, unused = [], [], iter(sentinels)
    for token, gone in zip(tokens, hidden, strict=True):
        source.append(next(unused) if gone else token)
        target += [source[-1], token] if gone else []
    return source, [*target, next(unused)]


def _unclosed(
    tokens: list[str], hidden: list[bool], sentinels: list[str]
) -> Texts:
    source, target = corrupt_spans(tokens, hidden, sentinels)
    return source, target[:-1]


def _wrapped(
    tokens: list[str], hidden: list[bool], sentinels: list[str]
) -> Texts:
    if not (hidden[0] and hidden[-1]):
        return corrupt_spans(tokens, hidden, sentinels)
    source, target = corrupt_spans(tokens, hidden, ["", *sentinels])
    return source[1:], target[1:]


EXERCISES = [
    Exercise(
        "corrupt_spans",
        statement=STATEMENT.strip(),
        stub=my_corrupt_spans,
        solution=corrupt_spans,
        cases=cases,
        outputs=("source", "target"),
        mistakes=[
            Mistake(
                "sentinel-per-token",
                _one_each,
                "Every hidden token has a sentinel of its own, which tells "
                "the model how long each span is. When does a span begin?",
            ),
            Mistake(
                "last-sentinel-missing",
                _unclosed,
                "Your target stops after the last span. What closes it?",
            ),
            Mistake(
                "one-sentinel",
                lambda tokens, hidden, marks: corrupt_spans(
                    tokens, hidden, marks[:1] * len(marks)
                ),
                "All your spans have the first sentinel. Each needs its own, "
                "so that the target can say which gap it is filling.",
            ),
            Mistake(
                "index-wraps",
                _wrapped,
                "A span at the very start gets no sentinel when the last "
                "token is hidden too. What is index -1?",
            ),
        ],
    ),
]
