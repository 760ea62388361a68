"""The graded problem for chapter 14, Measuring."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add, or_

from sacrebleu.metrics import BLEU

from transformer_lab.exercises import Exercise, Mistake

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
]
