"""Exercises for chapter 15, Train your translator."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from transformer_lab.exercises import Exercise, Mistake

Pairs = list[tuple[str, str]]


def my_early_stop(losses: list[float], patience: int) -> int:
    """The index of the validation loss whose model early stopping keeps.

    Go through the losses in order. Stop when `patience` losses, one after
    another, are not lower than the best so far. Return the index of that best
    loss. There is at least one loss.
    """
    raise NotImplementedError


def early_stop(losses: list[float], patience: int) -> int:
    best = 0
    for index, loss in enumerate(losses):
        if loss < losses[best]:
            best = index
        waited = index - best  # measurements since the best one
        if waited == patience:
            break
    return best


def early_stop_cases() -> Iterator[tuple[list[float], int]]:
    for patience in (2, 3):
        yield [3.0, 2.0, 2.5, 2.2, 1.5], patience
    yield [5.0, 4.0, 4.5, 3.0, 3.5, 2.0, 2.5], 2
    yield [3.0, 2.0, 2.0, 2.0, 1.0], 2
    yield [1.0, 4.0, 0.5], 1
    yield [1.0, 2.0, 3.0, 4.0, 0.5], 2
    yield [4.0], 3


def my_rarest_counts(sentences: list[str], training: list[str]) -> list[int]:
    """For each sentence, how often its rarest word occurs in `training`.

    A word is a sequence of letters, digits or underscores. "Dog" and "dog" are
    the same word. Every sentence has at least one word.
    """
    raise NotImplementedError


def rarest_counts(sentences: list[str], training: list[str]) -> list[int]:
    def words(text: str) -> list[str]:
        return re.findall(r"\w+", text.lower())

    counts = Counter(word for text in training for word in words(text))
    return [min(counts[word] for word in words(text)) for text in sentences]


def rarest_counts_cases() -> Iterator[tuple[list[str], list[str]]]:
    training = ["a dog runs", "a dog sees a cat", "a cat sees a dog"]
    yield ["a dog", "a cat runs", "a"], training
    yield ["a dog swims", "a do"], training
    yield ["A DOG"], ["A dog", "a Dog", "a dog"]
    yield ["a café", "runs, runs!"], ["a café, a dog runs.", "a café", "caf"]


def my_without_leaks(
    training: list[tuple[str, str]], held_out: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """The training pairs, unchanged and in order, that do not leak.

    A pair leaks if its source matches a held-out source, or its target matches
    a held-out target. Two sentences match if they have the same words in the
    same order, whatever their capitals and punctuation.
    """
    raise NotImplementedError


def without_leaks(
    training: list[tuple[str, str]], held_out: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    def words(text: str) -> tuple[str, ...]:
        return tuple(re.findall(r"\w+", text.lower()))

    sources = {words(source) for source, _ in held_out}
    targets = {words(target) for _, target in held_out}
    kept = []
    for source, target in training:
        if words(source) not in sources and words(target) not in targets:
            kept.append((source, target))
    return kept


def without_leaks_cases() -> Iterator[tuple[Pairs, Pairs]]:
    hello, thanks = ("Hello.", "Hallo."), ("Thanks.", "Danke.")
    yield [hello, thanks], [hello]
    yield [thanks, ("Hello.", "Guten Tag."), ("Hi.", "Hallo.")], [hello]
    yield [("hello.", "Tag."), thanks, ("Hi.", "Hallo!"), thanks], [hello]
    sees = ("Tom sees Ann.", "Tom sieht Ann.")
    yield [("Ann sees Tom.", "Ann sieht Tom."), thanks, sees], [hello, sees]
    yield [thanks, hello], []
    yield [("Gift", "Geschenk")], [("Poison", "Gift")]


# Wrong answers. Each changes one step of a right one.


def _stop(losses: list[float], patience: int, *, fault: str = "") -> int:
    best = waited = index = 0
    for index, loss in enumerate(losses[1:], start=1):
        waited += 1
        if loss < losses[best] or (fault == "tie" and loss == losses[best]):
            best, waited = index, waited - 1 if fault == "total" else 0
        if fault == "previous" and loss < losses[index - 1]:
            waited = 0
        if waited == patience + (fault == "late"):
            break
    return index if fault == "last" else best


STOP_MISTAKES = [
    Mistake(
        "never-stops",
        lambda losses, patience: losses.index(min(losses)),
        "You return the lowest loss of the whole list. A run that has "
        "stopped never measures the later losses. Use `patience`.",
    ),
    Mistake(
        "last-not-best",
        partial(_stop, fault="last"),
        "That is the index at which the run stops. We keep the model with "
        "the lowest loss up to that point.",
    ),
    Mistake(
        "threshold-off-by-one",
        partial(_stop, fault="late"),
        "You wait for one measurement too many. With a patience of 2, stop "
        "at the second loss in a row that is not a new best.",
    ),
    Mistake(
        "count-not-reset",
        partial(_stop, fault="total"),
        "You count all the losses that were not a new best. The count must "
        "start again from 0 after each new best.",
    ),
    Mistake(
        "compared-with-previous",
        partial(_stop, fault="previous"),
        "You go on waiting when a loss is lower than the one just before it. "
        "Compare it with the best loss so far.",
    ),
    Mistake(
        "tie-counts-as-better",
        partial(_stop, fault="tie"),
        "You take a loss that equals the best one as a new best. It must be "
        "lower.",
    ),
]


def _rarest(
    sentences: list[str],
    training: list[str],
    *,
    words: Callable[[str], list[str]] = lambda s: re.findall(
        r"\w+", s.lower()
    ),
    counted: Callable[[list[str]], Iterable[str]] = list,
    pick: Callable[[list[int]], int] = min,
) -> list[int]:
    counts = Counter(w for text in training for w in counted(words(text)))
    return [pick([counts[w] for w in words(text)]) for text in sentences]


COUNT_MISTAKES = [
    Mistake(
        "commonest-not-rarest",
        partial(_rarest, pick=max),
        "Those are the counts of each sentence's most common word.",
    ),
    Mistake(
        "unseen-word-skipped",
        partial(_rarest, pick=lambda counts: min(filter(None, counts))),
        "You skip words that are not in the training text, but they "
        "are the rarest of all. What is their count?",
    ),
    Mistake(
        "sentences-counted",
        partial(_rarest, counted=set),
        "You count the training sentences that contain a word. A word that "
        "occurs twice in one of them should count twice.",
    ),
    Mistake(
        "case-kept",
        partial(_rarest, words=lambda text: re.findall(r"\w+", text)),
        'You count "Dog" and "dog" as different words.',
    ),
    Mistake(
        "punctuation-kept",
        partial(_rarest, words=lambda text: text.lower().split()),
        'You count "runs." and "runs" as different words. Splitting at '
        "spaces does not remove the punctuation.",
    ),
]


def _leaks(
    training: Pairs,
    held_out: Pairs,
    *,
    form: Callable[[str], object] = lambda s: re.findall(r"\w+", s.lower()),
    sides: tuple[int, ...] = (0, 1),
    enough: Callable[[Iterable[bool]], bool] = any,
) -> Pairs:
    def match(a: tuple[str, str], b: tuple[str, str]) -> bool:
        return enough(form(a[side]) == form(b[side]) for side in sides)

    return [a for a in training if not any(match(a, b) for b in held_out)]


LEAK_MISTAKES = [
    Mistake(
        "both-sides-required",
        partial(_leaks, enough=all),
        "You remove a pair only if both of its sides match. One matching "
        "side is enough.",
    ),
    Mistake(
        "sources-only",
        partial(_leaks, sides=(0,)),
        "You compare only the sources. A pair whose target matches a "
        "held-out target leaks too.",
    ),
    *(
        Mistake(
            "exact-match-only",
            partial(_leaks, form=form),
            'You take "Hello." and "hello!" for different sentences. Ignore '
            "both the capitals and the punctuation.",
        )
        for form in (str, str.lower, partial(re.findall, r"\w+"))
    ),
    Mistake(
        "word-order-ignored",
        partial(_leaks, form=lambda s: set(re.findall(r"\w+", s.lower()))),
        'You take "Tom sees Ann" and "Ann sees Tom" for the same sentence. '
        "A set forgets the order of the words, and a tuple keeps it.",
    ),
    Mistake(
        "languages-mixed",
        lambda training, held_out: _leaks(
            training, held_out + [(b, a) for a, b in held_out]
        ),
        "You compare sources with targets too. Keep the two languages apart: "
        'the German word "Gift" means "poison".',
    ),
]

EXERCISES = [
    Exercise(
        "early_stop",
        stub=my_early_stop,
        solution=early_stop,
        cases=early_stop_cases,
        mistakes=STOP_MISTAKES,
    ),
    Exercise(
        "rarest_counts",
        stub=my_rarest_counts,
        solution=rarest_counts,
        cases=rarest_counts_cases,
        mistakes=COUNT_MISTAKES,
    ),
    Exercise(
        "without_leaks",
        stub=my_without_leaks,
        solution=without_leaks,
        cases=without_leaks_cases,
        mistakes=LEAK_MISTAKES,
    ),
]
