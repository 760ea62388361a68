"""Exercises for chapter 14, Measuring."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

Metric = Callable[[Tensor], float]


def my_ngram_matches(
    hypothesis: Sequence[str], reference: Sequence[str], n: int
) -> tuple[int, int]:
    """Count the hypothesis's n-grams. Return (matches, total).

    Each n-gram of the reference can be matched only once.
    ["a", "a", "dog"], ["a", "dog"], n=1  ->  (2, 3)
    """
    raise NotImplementedError


def ngram_matches(
    hypothesis: Sequence[str], reference: Sequence[str], n: int
) -> tuple[int, int]:
    def ngrams(words: Sequence[str]) -> Counter[tuple[str, ...]]:
        starts = range(len(words) - n + 1)
        return Counter(tuple(words[i : i + n]) for i in starts)

    written = ngrams(hypothesis)
    matched = written & ngrams(reference)  # the smaller of the two counts
    return matched.total(), written.total()


def ngram_matches_cases() -> Iterator[tuple[list[str], list[str], int]]:
    for hypothesis, reference, n in [
        ("a dog runs", "a brown dog runs", 1),
        ("a dog runs", "a brown dog runs", 2),
        ("a a a dog", "a dog and a cat", 1),
        ("a dog a dog a dog", "a dog and a dog run", 2),
        ("a dog runs on the beach", "the dog runs on the sand", 4),
        ("a dog", "a dog", 4),
        ("", "a dog", 1),
    ]:
        yield hypothesis.split(), reference.split(), n


def my_corpus_bleu(counts: Tensor) -> float:
    """BLEU, from 0 to 100. It is 0 if the matches for some n sum to 0.

    counts: (sentences, 9). In each row, the matches for n = 1 to 4, then
    the totals for n = 1 to 4, then the length of the reference.
    """
    raise NotImplementedError


def corpus_bleu(counts: Tensor) -> float:
    sums = counts.sum(dim=0).tolist()
    matches, totals, reference_length = sums[:4], sums[4:8], sums[8]
    if 0 in matches:
        return 0.0
    product = math.prod(matches) / math.prod(totals)
    brevity = min(1, math.exp(1 - reference_length / totals[0]))
    return 100 * brevity * product**0.25


def _sentence_counts() -> Tensor:
    return torch.tensor(
        [
            [6, 3, 2, 1, 7, 6, 5, 4, 8],
            [9, 7, 5, 4, 12, 11, 10, 9, 9],
            [3, 1, 0, 0, 5, 4, 3, 2, 9],
            [2, 1, 0, 0, 2, 1, 0, 0, 2],
            [0, 0, 0, 0, 0, 0, 0, 0, 6],
        ]
    )


def corpus_bleu_cases() -> Iterator[tuple[Tensor]]:
    for rows in ([0], [1], [0, 1, 2], [2], [0, 1, 3, 4], [3], [4]):
        yield (_sentence_counts()[rows],)
    yield (10_001 * _sentence_counts()[:3],)  # as large as a real corpus's


def my_paired_bootstrap(
    first: Tensor,
    second: Tensor,
    draws: Tensor,
    metric: Callable[[Tensor], float],
) -> Tensor:
    """The first system's lead over the second, on each resampled test set.

    first, second: (sentences, 9), each system's counts
    draws: (resamples, sentences), the sentence numbers in each test set
    metric: turns rows of counts into a score
    ->  (resamples,)
    """
    raise NotImplementedError


def paired_bootstrap(
    first: Tensor,
    second: Tensor,
    draws: Tensor,
    metric: Callable[[Tensor], float],
) -> Tensor:
    leads = [metric(first[draw]) - metric(second[draw]) for draw in draws]
    return torch.tensor(leads)


def _word_precision(counts: Tensor) -> float:
    return float(100 * counts[:, 0].sum() / counts[:, 4].sum())


def paired_bootstrap_cases() -> Iterator[
    tuple[Tensor, Tensor, Tensor, Metric]
]:
    first = _sentence_counts()[:3]
    second = torch.tensor(
        [
            [5, 3, 2, 1, 8, 7, 6, 5, 8],
            [6, 4, 2, 1, 10, 9, 8, 7, 9],
            [7, 5, 3, 2, 9, 8, 7, 6, 9],
        ]
    )
    draws = torch.tensor([[0, 1, 2], [0, 0, 1], [2, 1, 1], [1, 1, 1]])
    yield first, second, draws, corpus_bleu
    yield first, second, torch.randint(3, (7, 3)), _word_precision
    yield first, second, draws[1:2], corpus_bleu
    yield first[:1], second[:1], torch.tensor([[0], [0]]), corpus_bleu


# Wrong answers.


def _matches(
    hypothesis: Sequence[str],
    reference: Sequence[str],
    n: int,
    *,
    clip: Callable[[int, int], int] = min,
    spare: int = 1,
) -> tuple[int, int]:
    written, wanted = (
        Counter(tuple(side[i : i + n]) for i in range(len(side) - n + spare))
        for side in (hypothesis, reference)
    )
    found = sum(clip(written[g], wanted[g]) for g in written if g in wanted)
    return found, written.total()


def _bleu(
    counts: Tensor,
    *,
    mean: Callable[[Tensor], Tensor] = lambda p: p.prod() ** 0.25,
    brevity: Callable[[float], float] = lambda x: min(1, math.exp(1 - x)),
) -> float:
    sums = counts.sum(dim=0)
    if not sums[:4].all():
        return 0.0
    ratio = float(sums[8] / sums[4])
    return float(100 * brevity(ratio) * mean(sums[:4] / sums[4:8]))


def _overflowing(counts: Tensor) -> float:
    sums = counts.sum(dim=0)
    return _bleu(
        counts, mean=lambda _: (sums[:4].prod() / sums[4:8].prod()) ** 0.25
    )


def _sentence_mean(counts: Tensor, metric: Metric = corpus_bleu) -> float:
    return sum(metric(row[None]) for row in counts) / len(counts)


EXERCISES = [
    Exercise(
        "ngram_matches",
        stub=my_ngram_matches,
        solution=ngram_matches,
        cases=ngram_matches_cases,
        outputs=("matches", "total"),
        mistakes=[
            Mistake(
                "not-clipped",
                partial(_matches, clip=lambda written, wanted: written),
                "A repeated n-gram earns a match every time, so repeating "
                "one word would score 100%. How often does the reference "
                "have it?",
            ),
            Mistake(
                "repeats-lost",
                partial(_matches, clip=lambda written, wanted: 1),
                "An n-gram earns one match even when both sentences have "
                "it twice. Does a set remember how many there were?",
            ),
            Mistake(
                "last-ngram-lost",
                partial(_matches, spare=0),
                "You find one n-gram too few. How many 2-grams do three "
                "words contain, and where does the last one start?",
            ),
            Mistake(
                "recall-for-precision",
                lambda hypothesis, reference, n: ngram_matches(
                    reference, hypothesis, n
                ),
                "Your total counts the reference's n-grams. A precision is "
                "a share of what?",
            ),
            Mistake(
                "negative-total",
                lambda hypothesis, reference, n: (
                    ngram_matches(hypothesis, reference, n)[0],
                    len(hypothesis) - n + 1,
                ),
                "Your total is negative for a very short hypothesis. How "
                "many 4-grams does a sentence of two words have?",
            ),
        ],
    ),
    Exercise(
        "corpus_bleu",
        stub=my_corpus_bleu,
        solution=corpus_bleu,
        cases=corpus_bleu_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "arithmetic-mean",
                partial(_bleu, mean=torch.mean),
                "You add the four precisions, so a high precision for single "
                "words hides a low one for 4-grams. Which kind of mean does "
                "BLEU take?",
            ),
            Mistake(
                "brevity-penalty",
                partial(_bleu, brevity=lambda ratio: 1),
                "A translation that is too short loses nothing. Is the "
                "brevity penalty there, and which one column holds the "
                "hypothesis's length?",
            ),
            Mistake(
                "brevity-penalty",
                partial(_bleu, brevity=lambda ratio: math.exp(1 - ratio)),
                "A translation that is too long earns a bonus. How large "
                "may the penalty's factor be?",
            ),
            Mistake(
                "brevity-penalty",
                partial(_bleu, brevity=lambda x: min(1, math.exp(1 - 1 / x))),
                "You penalise long translations, and not short ones. Which "
                "length goes on top of the fraction?",
            ),
            Mistake(
                "mean-of-sentences",
                _sentence_mean,
                "This is the mean of each sentence's own BLEU. Should you "
                "add up the sentences before you divide, or after?",
            ),
            Mistake(
                "product-overflows",
                _overflowing,
                "Small counts work, but the product of four large ones "
                "overflows a tensor of integers. Can you divide first?",
            ),
            Mistake(
                "not-a-percentage",
                lambda counts: corpus_bleu(counts) / 100,
                "Your score runs from 0 to 1. What range does the "
                "docstring ask for?",
            ),
        ],
    ),
    Exercise(
        "paired_bootstrap",
        stub=my_paired_bootstrap,
        solution=paired_bootstrap,
        cases=paired_bootstrap_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "not-paired",
                lambda first, second, draws, metric: torch.tensor(
                    [metric(first[draw]) - metric(second) for draw in draws]
                ),
                "Only the first system is resampled, so the two are scored "
                "on different sentences. Which sentences should the second "
                "get?",
            ),
            Mistake(
                "repeats-lost",
                lambda first, second, draws, metric: torch.tensor(
                    [
                        metric(first[kept]) - metric(second[kept])
                        for kept in map(torch.unique, draws)
                    ]
                ),
                "A sentence that is drawn twice counts once, so your test "
                "sets are too small. Can you index with the draw itself?",
            ),
            Mistake(
                "mean-of-sentences",
                lambda first, second, draws, metric: paired_bootstrap(
                    first,
                    second,
                    draws,
                    partial(_sentence_mean, metric=metric),
                ),
                "You score each sentence and average. How many rows should "
                "`metric` see at once?",
            ),
            Mistake(
                "systems-swapped",
                lambda *arguments: -paired_bootstrap(*arguments),
                "Every sign is reversed. Whose lead is asked for?",
            ),
            Mistake(
                "metric-ignored",
                lambda first, second, draws, metric: paired_bootstrap(
                    first, second, draws, corpus_bleu
                ),
                "This is right for BLEU, and the same for any other score. "
                "Do you call the `metric` that you are given?",
            ),
        ],
    ),
]
