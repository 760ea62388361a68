"""The graded problems for chapter 15, Train your translator."""

import random
from collections import Counter
from collections.abc import Iterator
from functools import partial

from transformer_lab.exercises import Exercise, Mistake

Halves = dict[int, tuple[int, int]]

STATEMENT = """
The chapter found that sentences with rare words are translated badly. A rare
piece has had little training. So split it into smaller pieces that are more
common.

`halves` maps a piece that BPE made to the two pieces that it merged. `counts`
says how often each piece occurs in the training text, and a piece that is
missing from it never occurs. Replace every piece that occurs **fewer than**
`least` times by its halves, and treat those halves in the same way. A piece
with no halves stays, however rare. The result must spell the same text.
"""


def my_split_rare_pieces(
    ids: list[int],
    halves: dict[int, tuple[int, int]],
    counts: dict[int, int],
    least: int,
) -> list[int]:
    """Split rare pieces until each is common enough or cannot be split."""
    raise NotImplementedError


def split_rare_pieces(
    ids: list[int], halves: Halves, counts: dict[int, int], least: int
) -> list[int]:
    result = []
    for piece in ids:
        if piece in halves and counts.get(piece, 0) < least:
            parts = list(halves[piece])
            result += split_rare_pieces(parts, halves, counts, least)
        else:
            result.append(piece)
    return result


def second_split_rare_pieces(
    ids: list[int], halves: Halves, counts: dict[int, int], least: int
) -> list[int]:
    return by_rounds(ids, halves, counts, least)


def cases() -> Iterator[tuple[list[int], Halves, dict[int, int], int]]:
    halves = {10: (4, 5), 11: (6, 7), 12: (10, 11), 13: (8, 12), 14: (9, 13)}
    counts = {4: 50, 5: 1, 6: 9, 7: 30, 10: 2, 11: 5, 12: 1, 14: 3}
    yield [4, 10, 6], halves, counts, 4
    yield [12, 7], halves, counts, 4
    yield [11, 10], halves, counts, 5
    yield [14, 5, 13], halves, counts, 6
    for least in (1, 0):
        yield [13, 4], halves, counts, least
    yield [], halves, counts, 4
    for least in (3, 5, 7):
        halves = {
            piece: (random.randrange(4, piece), random.randrange(4, piece))
            for piece in range(12, 22)
        }
        seen = random.sample(range(4, 22), 14)
        counts = {piece: random.randint(1, 9) for piece in seen}
        yield random.choices(range(8, 22), k=8), halves, counts, least


def by_rounds(
    ids: list[int],
    halves: Halves,
    counts: dict[int, int],
    least: int,
    *,
    rounds: int = 100,
    order: int = 1,
    slack: int = 0,
    unseen: int = 0,
) -> list[int]:
    rare = {
        piece: parts[::order]
        for piece, parts in halves.items()
        if counts.get(piece, unseen) < least + slack
    }
    for _ in range(rounds):
        ids = [part for piece in ids for part in rare.get(piece, [piece])]
    return ids


MISSED_WORDS = """
Find the words that a translator most often fails to write. `translations[i]`
is the model's output for the sentence whose reference is `references[i]`.
Words are separated by spaces, and capitals matter.

Compare each translation with its own reference. If a word occurs 3 times in
the reference and once in the translation, it is *missed* 2 times. If the
translation has the word at least as often as the reference, it is missed 0
times. Add up the misses of each word over all the sentences.

Return up to `count` pairs `(word, misses)`, with the most misses first. Words
with equal misses come in the order that `sorted` gives them. Leave out words
that were never missed.

For the translation `"ein Hund rennt"` and the reference
`"ein Hund und ein Mann"`, with `count = 2`, the result is
`[("Mann", 1), ("ein", 1)]`.
"""


def my_missed_words(
    translations: list[str], references: list[str], count: int
) -> list[tuple[str, int]]:
    """The reference words that the translations lack most often."""
    raise NotImplementedError


def missed_words(
    translations: list[str], references: list[str], count: int
) -> list[tuple[str, int]]:
    misses: Counter[str] = Counter()
    for translation, reference in zip(translations, references, strict=True):
        misses += Counter(reference.split()) - Counter(translation.split())
    return sorted(misses.items(), key=lambda item: (-item[1], item[0]))[:count]


def second_missed_words(
    translations: list[str], references: list[str], count: int
) -> list[tuple[str, int]]:
    return by_crossing_out(translations, references, count)


def missed_words_cases() -> Iterator[tuple[list[str], list[str], int]]:
    yield ["ein Hund"], ["ein Hund rennt"], 3
    yield ["ein Hund rennt"], ["ein Hund und ein Mann"], 2
    yield ["ein Mann", "ein Hund"], ["ein Hund", "ein Mann"], 5
    yield ["", "Ein Ball"], ["ein Ball", "ein Ball"], 1
    yield [], [], 2
    words = "ein eine Hund Mann Frau und mit rennt".split()
    for size in (4, 6, 9):
        translations, references = (
            [" ".join(random.choices(words, k=length)) for _ in range(size)]
            for length in (5, 6)
        )
        yield translations, references, size


def by_crossing_out(
    translations: list[str],
    references: list[str],
    count: int,
    *,
    fault: str = "",
) -> list[tuple[str, int]]:
    if fault == "swapped":
        translations, references = references, translations
    if fault == "pooled":
        translations, references = (
            [" ".join(translations)],
            [" ".join(references)],
        )
    missed = []
    for translation, reference in zip(translations, references, strict=True):
        unused = translation.split()
        for word in reference.split():
            if word not in unused:
                missed.append(word)
            elif fault != "once is enough":
                unused.remove(word)
    in_order = missed if fault == "ties" else sorted(missed)
    return Counter(in_order).most_common(count)


EXERCISES = [
    Exercise(
        "split_rare_pieces",
        statement=STATEMENT.strip(),
        stub=my_split_rare_pieces,
        solution=split_rare_pieces,
        cases=cases,
        mistakes=[
            Mistake(
                "split-only-once",
                partial(by_rounds, rounds=1),
                "Your result still holds rare pieces that have halves. A "
                "half can be rare too.",
            ),
            Mistake(
                "halves-reversed",
                partial(by_rounds, order=-1),
                "Your halves come right before left, which spells another "
                "text. If you use a stack, which should come off it first?",
            ),
            Mistake(
                "threshold-off-by-one",
                partial(by_rounds, slack=1),
                "You split a piece that occurs exactly `least` times.",
            ),
            Mistake(
                "unseen-piece-kept",
                partial(by_rounds, unseen=1000),
                "You keep a piece that is missing from `counts`. How often "
                "has the model seen it?",
            ),
        ],
    ),
    Exercise(
        "missed_words",
        statement=MISSED_WORDS.strip(),
        stub=my_missed_words,
        solution=missed_words,
        cases=missed_words_cases,
        mistakes=[
            Mistake(
                "sides-swapped",
                partial(by_crossing_out, fault="swapped"),
                "You count the extra words of the translations. We want the "
                "words of the references that the translations lack.",
            ),
            Mistake(
                "sentences-pooled",
                partial(by_crossing_out, fault="pooled"),
                "A word in one translation makes up for a miss in another. "
                "Compare each translation with its own reference.",
            ),
            Mistake(
                "repeats-ignored",
                partial(by_crossing_out, fault="once is enough"),
                "You count no miss when the reference has a word twice and "
                "the translation has it once.",
            ),
            Mistake(
                "ties-unsorted",
                partial(by_crossing_out, fault="ties"),
                "Words with equal misses come in the order in which you met "
                "them. Sort them by the word.",
            ),
        ],
    ),
]
