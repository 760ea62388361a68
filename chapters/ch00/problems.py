"""The graded problem for chapter 00, Before neural translation."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from random import Random
from typing import Any

import torch

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake

Follows = Callable[[str, str], float]

STATEMENT = """
Here is another noisy channel: it deletes the spaces. German does so when it
joins nouns, and *Staubecken* can be *Stau Becken* (a reservoir) or *Staub
Ecken* (dusty corners).

Cut `text` into words from `vocabulary`, using every letter, so that the
sentence has the highest score. That is the sum of `follows(previous, word)`
over each step from `<s>` through the words to `</s>`. A word may be used more
than once. If the text cannot be cut into known words, return an empty list.

There can be far too many ways to try them all: you may call `follows` at most
10,000 times for a text, which has up to 40 letters. The best way is never
tied.
"""


def my_restore_spaces(
    text: str, vocabulary: list[str], follows: Callable[[str, str], float]
) -> list[str]:
    """Return the best words that spell `text`, or [] if there are none.

    follows(previous, word): a bigram model's log-probability for one step
    """
    raise NotImplementedError


def restore_spaces(
    text: str, vocabulary: list[str], follows: Callable[[str, str], float]
) -> list[str]:
    # For each number of letters used, the best path to each last word.
    best: list[dict[str, tuple[float, list[str]]]] = [{"<s>": (0.0, [])}]
    for end in range(1, len(text) + 1):
        best.append({})
        for word in filter(text[:end].endswith, vocabulary):
            paths = [
                (score + follows(previous, word), [*words, word])
                for previous, (score, words) in best[end - len(word)].items()
            ]
            if paths:
                best[end][word] = max(paths)
    finished = [
        (score + follows(last, "</s>"), words)
        for last, (score, words) in best[-1].items()
    ]
    return max(finished)[1] if finished else []


def _two_best(
    text: str, vocabulary: list[str], follows: Follows
) -> list[tuple[float, list[str]]]:
    @cache
    def endings(rest: str, previous: str) -> list[tuple[float, list[str]]]:
        if not rest:
            return [(follows(previous, "</s>"), [])]
        found = [
            (follows(previous, word) + score, [word, *words])
            for word in vocabulary
            if rest.startswith(word)
            for score, words in endings(rest[len(word) :], word)
        ]
        return sorted(found, reverse=True)[:2]

    return endings(text, "<s>")


def second_restore_spaces(
    text: str, vocabulary: list[str], follows: Follows
) -> list[str]:
    found = _two_best(text, vocabulary, follows)
    return found[0][1] if found else []


def _drawn(random: Random, letters: int) -> tuple[Any, ...]:
    """Draw until the best way is clearly ahead of the next."""
    vocabulary = ["a", "n", "an", "na", "ana", "nan", "ann", "anna"]
    while True:
        text = "".join(random.choices(vocabulary, k=letters))[:letters]
        steps = {
            f"{previous} {word}": -random.randint(10, 499) / 100
            for previous in ["<s>", *vocabulary]
            for word in [*vocabulary, "</s>"]
        }
        found = _two_best(text, vocabulary, partial(_step, steps))
        if len(found) == 2 and found[0][0] > found[1][0] + 0.005:
            return text, vocabulary, steps


def _step(steps: dict[str, float], previous: str, word: str) -> float:
    return steps[f"{previous} {word}"]


def cases() -> Iterator[tuple[Any, ...]]:
    # A step that is not listed scores -5.
    words = ["stau", "staub", "becken", "ecken", "fegen", "taub"]
    steps = {"<s> stau": -2, "<s> staub": -1, "stau becken": -1}
    yield "staubecken", words, steps
    yield "staubecken", words, steps | {"ecken </s>": -1}
    yield "staubecken", words, {"<s> staub": -1, "stau becken": -4}
    yield "staubeckenfegen", words, steps | {"ecken fegen": -1}
    yield "staubeck", words, steps
    yield "stau", words, steps
    random = Random(int(torch.randint(2**31, ())))
    for letters in (7, 12, 20, 40):
        yield _drawn(random, letters)


def observe(
    answer: Callable[..., Any],
    text: str,
    vocabulary: list[str],
    steps: dict[str, float],
) -> Any:
    calls = 0

    def follows(previous: str, word: str) -> float:
        nonlocal calls
        calls += 1
        if calls > 10_000:
            raise LabError(
                "You have called `follows` over 10,000 times for one text. "
                "When can one beginning never overtake another?"
            )
        return steps.get(f"{previous} {word}", -5.0)

    words = answer(text, vocabulary, follows)
    if isinstance(words, list | tuple) and all(type(w) is str for w in words):
        return " ".join(words)
    raise LabError("Return the words alone, as a list of strings.")


def _one_for_each_position(
    text: str, vocabulary: list[str], follows: Follows
) -> list[str]:
    best = {0: (0.0, ["<s>"])}
    for end in range(1, len(text) + 1):
        paths = [
            (score + follows(words[-1], word), [*words, word])
            for start, (score, words) in best.items()
            if (word := text[start:end]) in vocabulary
        ]
        if end == len(text):
            paths = [(s + follows(w[-1], "</s>"), w) for s, w in paths]
        if paths:
            best[end] = max(paths)
    return best[len(text)][1][1:] if len(text) in best else []


def _greedy(
    text: str, vocabulary: list[str], follows: Follows, longest: bool = False
) -> list[str]:
    words = ["<s>"]
    while text:
        fitting = [word for word in vocabulary if text.startswith(word)]
        if not fitting:
            return []
        merit: Any = len if longest else partial(follows, words[-1])
        words.append(max(fitting, key=merit))
        text = text[len(words[-1]) :]
    return words[1:]


EXERCISES = [
    Exercise(
        "restore_spaces",
        statement=STATEMENT.strip(),
        stub=my_restore_spaces,
        solution=restore_spaces,
        cases=cases,
        observe=observe,
        mistakes=[
            Mistake(
                "greedy-path",
                _greedy,
                "You take the best next word each time. Can a word with a "
                "lower score still be part of the best sentence?",
            ),
            Mistake(
                "longest-word",
                partial(_greedy, longest=True),
                "You take the longest word that fits, whatever the language "
                "model says. What is to be made as high as possible?",
            ),
            Mistake(
                "last-word-forgotten",
                _one_for_each_position,
                "You keep one path for each position in the text. What else "
                "does the next step's score depend on?",
            ),
            Mistake(
                "end-not-scored",
                lambda text, vocabulary, follows: restore_spaces(
                    text,
                    vocabulary,
                    lambda v, w: 0.0 if w == "</s>" else follows(v, w),
                ),
                "Your sentence is the best until its last step. Have you "
                "scored the step to `</s>`?",
            ),
        ],
    ),
]
