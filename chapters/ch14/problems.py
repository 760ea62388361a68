"""The graded problems for chapter 14, Measuring."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import product
from operator import add, or_
from statistics import mean
from typing import Any

import torch
from sacrebleu.metrics import BLEU
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch14 import corpus_bleu

STATEMENT = """
A sentence has many good translations, so BLEU allows several references.
Return the chapter's row of nine counts for one hypothesis: the matches for
n = 1 to 4, the totals for n = 1 to 4, and the reference length. Two rules are
new.

- An n-gram can be matched as many times as it occurs in the *one* reference
  that has it most often.
- The reference length is that of the reference closest in length to the
  hypothesis. If two are equally close, take the shorter.
"""

Ngrams = Counter[tuple[str, ...]]


def my_multi_reference_counts(
    hypothesis: list[str], references: list[list[str]]
) -> list[int]:
    """BLEU's nine counts for one sentence, given one or more references.

    hypothesis: its words    references: the words of each reference
    ->  4 matches, 4 totals, the reference length
    """
    raise NotImplementedError


def _ngrams(words: list[str], n: int) -> Ngrams:
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))


def multi_reference_counts(
    hypothesis: list[str], references: list[list[str]]
) -> list[int]:
    matches, totals = [], []
    for n in range(1, 5):
        written = _ngrams(hypothesis, n)
        allowed = reduce(or_, (_ngrams(words, n) for words in references))
        matches.append((written & allowed).total())
        totals.append(written.total())
    lengths = sorted(map(len, references))
    closest = min(lengths, key=lambda length: abs(length - len(hypothesis)))
    return [*matches, *totals, closest]


def second_multi_reference_counts(
    hypothesis: list[str], references: list[list[str]]
) -> list[int]:
    # The library, so that the tests hold our solution to it.
    found = BLEU(tokenize="none").corpus_score(
        [" ".join(hypothesis)], [[" ".join(words)] for words in references]
    )
    return [*found.counts, *found.totals, found.ref_len]


def cases() -> Iterator[tuple[list[str], list[list[str]]]]:
    for hypothesis, *references in [
        ("a dog runs fast", "a dog walks", "the dog runs fast"),
        ("a a a dog", "a dog sees a cat", "a dog"),
        ("a dog runs on sand", "a dog runs on the sand", "a dog is running"),
        ("a dog", "a dog", "one dog", "the small dog"),
        ("a dog runs on the beach", "a dog runs on the sandy beach"),
    ]:
        yield hypothesis.split(), [each.split() for each in references]
    for _ in range(3):
        written, *wanted = (
            random.choices(["a", "dog", "runs"], k=random.randint(8, 40))
            for _ in range(4)
        )
        yield written, wanted


def _varied(
    hypothesis: list[str],
    references: list[list[str]],
    *,
    combine: Callable[[Ngrams, Ngrams], Ngrams] = or_,
    length: Callable[[list[int], int], int] | None = None,
) -> list[int]:
    counts = multi_reference_counts(hypothesis, references)
    for n in range(1, 5):
        allowed = reduce(combine, (_ngrams(words, n) for words in references))
        counts[n - 1] = (_ngrams(hypothesis, n) & allowed).total()
    if length:
        counts[8] = length(list(map(len, references)), len(hypothesis))
    return counts


SWAP_TEST = """
Here is another test of whether a lead is chance. If two systems were equally
good, it would be an accident which of them wrote which translation of a
sentence. So let them swap their translations of some of the sentences, and
score both test sets again.

Each sentence is either swapped or not, so three sentences allow eight choices,
among them to swap none and to swap all. Return the first system's real lead,
and the share of all the choices after which *either* system leads by at least
the size of the real lead. That share is called a *p-value*. Equality counts,
so compute every lead in the same way, so that rounding errors are equal too.

The share must be exact. A test set may have 18 sentences, but the two systems'
counts differ in at most 7 of them, and you may call `metric` only 2,000 times.
"""


def my_swap_test(
    first: Tensor, second: Tensor, metric: Callable[[Tensor], float]
) -> tuple[float, float]:
    """Return (lead, p_value). The lead is negative if the first is behind.

    first, second: (sentences, 9), each system's counts
    metric: turns the rows of a whole test set, in any order, into a score
    """
    raise NotImplementedError


def swap_test(
    first: Tensor, second: Tensor, metric: Callable[[Tensor], float]
) -> tuple[float, float]:
    # To swap equal rows changes nothing, so they need only one choice.
    choices = [
        [False] if torch.equal(ours, theirs) else [False, True]
        for ours, theirs in zip(first, second, strict=True)
    ]
    real = metric(first) - metric(second)
    as_large = []
    for choice in product(*choices):
        swap = torch.tensor(choice)[:, None]
        one, other = second.where(swap, first), first.where(swap, second)
        as_large.append(abs(metric(one) - metric(other)) >= abs(real))
    return real, sum(as_large) / len(as_large)


def _leads(
    first: Tensor, second: Tensor, metric: Callable[[Tensor], float]
) -> list[float]:
    """After each choice among the rows that differ. The real lead is first."""
    tests = [first]
    for row in (first != second).any(dim=1).nonzero():
        tests += [test.index_copy(0, row, second[row]) for test in tests]
    return [metric(test) - metric(first + second - test) for test in tests]


def second_swap_test(
    first: Tensor, second: Tensor, metric: Callable[[Tensor], float]
) -> tuple[float, float]:
    leads = torch.tensor(_leads(first, second, metric))
    smaller = leads.abs() < leads[0].abs()
    return leads[0].item(), 1 - smaller.float().mean().item()


def observe_swaps(
    answer: Callable[..., Any], first: Tensor, second: Tensor
) -> Any:
    calls = 0

    def metric(counts: Tensor) -> float:
        nonlocal calls
        calls += 1
        if calls > 2000:
            raise LabError(
                "You call `metric` more than 2,000 times. What does a swap "
                "change, when the two systems have the same counts?"
            )
        return corpus_bleu(counts)

    return answer(first, second, metric)


def _drawn_counts(reference_length: int) -> list[int]:
    length = reference_length + random.randint(-3, 2)
    run = random.randint(4, length)  # of words that match the reference
    matches = [run - n for n in range(4)]
    return [*matches, *(length - n for n in range(4)), reference_length]


def swap_cases() -> Iterator[tuple[Tensor, Tensor]]:
    first = torch.tensor(
        [
            [5, 4, 3, 2, 5, 4, 3, 2, 5],
            [6, 4, 2, 1, 8, 7, 6, 5, 8],
            [3, 1, 0, 0, 4, 3, 2, 1, 6],
        ]
    )
    second = torch.tensor(
        [
            [3, 1, 0, 0, 5, 4, 3, 2, 5],
            [5, 3, 2, 1, 7, 6, 5, 4, 8],
            [4, 3, 2, 1, 6, 5, 4, 3, 6],
        ]
    )
    yield first, second
    yield second, first
    yield first, first
    for sentences, differing in [(5, 5), (18, 7), (8, 6)]:
        while True:
            lengths = random.choices(range(8, 20), k=sentences)
            first = torch.tensor([_drawn_counts(n) for n in lengths])
            second = first.clone()
            for row in random.sample(range(sentences), differing):
                second[row] = torch.tensor(_drawn_counts(lengths[row]))
            # Only swapping none or all may come close to the real lead.
            real, *others, _ = map(abs, _leads(first, second, corpus_bleu))
            if all(abs(lead - real) > 1e-3 for lead in others):
                break
        yield first, second


def _counting(
    counted: Callable[[float, float], bool],
    first: Tensor,
    second: Tensor,
    metric: Callable[[Tensor], float],
) -> tuple[float, float]:
    leads = _leads(first, second, metric)
    return leads[0], mean(counted(lead, leads[0]) for lead in leads)


def _differing_rows_alone(
    first: Tensor, second: Tensor, metric: Callable[[Tensor], float]
) -> tuple[float, float]:
    differ = (first != second).any(dim=1)
    return swap_test(first[differ], second[differ], metric)


EXERCISES = [
    Exercise(
        "multi_reference_counts",
        statement=STATEMENT.strip(),
        stub=my_multi_reference_counts,
        solution=multi_reference_counts,
        cases=cases,
        mistakes=[
            Mistake(
                "references-added",
                partial(_varied, combine=add),
                "Your allowance for an n-gram is its count in all the "
                "references together. Would any one of them repeat it so "
                "often?",
            ),
            Mistake(
                "first-reference-only",
                partial(_varied, combine=lambda first, other: first),
                "Only the first reference earns matches. What are the "
                "others for?",
            ),
            Mistake(
                "reference-length",
                partial(_varied, length=lambda lengths, own: min(lengths)),
                "You always take the shortest reference's length. Which "
                "is closest to the hypothesis's?",
            ),
            Mistake(
                "reference-length",
                partial(
                    _varied,
                    length=lambda lengths, own: min(
                        lengths, key=lambda length: abs(length - own)
                    ),
                ),
                "When two references are equally close in length, you "
                "take whichever comes first. What is the rule for a tie?",
            ),
        ],
    ),
    Exercise(
        "swap_test",
        statement=SWAP_TEST.strip(),
        stub=my_swap_test,
        solution=swap_test,
        cases=swap_cases,
        observe=observe_swaps,
        outputs=("lead", "p_value"),
        gradients=False,
        mistakes=[
            Mistake(
                "one-sided",
                partial(_counting, lambda lead, real: lead >= real),
                "You compare the leads with their signs. Does it matter "
                "which of the two systems is ahead after a swap?",
            ),
            Mistake(
                "ties-left-out",
                partial(_counting, lambda lead, real: abs(lead) > abs(real)),
                "You count only leads that are larger than the real one. "
                "What about swapping no sentence, or all of them?",
            ),
            Mistake(
                "equal-rows-dropped",
                _differing_rows_alone,
                "You score only the sentences on which the systems differ. "
                "The others need no swapping, but they still count in both "
                "scores.",
            ),
        ],
    ),
]
