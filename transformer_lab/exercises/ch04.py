"""Exercises for chapter 04, Tokens."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from transformer_lab.exercises import Exercise, Mistake

Pieces = tuple[str, ...]
Pair = tuple[str, str]
Words = dict[Pieces, int]


def my_count_pairs(
    words: dict[tuple[str, ...], int],
) -> dict[tuple[str, str], int]:
    """Count how often each pair of neighbouring pieces occurs in the text.

    words: each word's pieces, and how often that word occurs
    {("▁", "g", "o"): 3}  ->  {("▁", "g"): 3, ("g", "o"): 3}
    """
    raise NotImplementedError


def count_pairs(
    words: dict[tuple[str, ...], int],
) -> dict[tuple[str, str], int]:
    counts: dict[tuple[str, str], int] = {}
    for pieces, frequency in words.items():
        for pair in pairwise(pieces):
            counts[pair] = counts.get(pair, 0) + frequency
    return counts


def count_pairs_cases() -> Iterator[tuple[Words]]:
    yield ({("▁", "g", "o"): 3, ("▁", "g", "o", "t"): 2},)
    yield ({tuple("▁singing"): 3, ("▁s", "ing"): 6, ("▁a",): 5},)
    yield ({},)


def my_merge_pair(
    pieces: tuple[str, ...], pair: tuple[str, str]
) -> tuple[str, ...]:
    """Join every occurrence of the pair, working from the left.

    ("▁", "s", "i", "n", "g"), ("i", "n")  ->  ("▁", "s", "in", "g")
    """
    raise NotImplementedError


def merge_pair(
    pieces: tuple[str, ...], pair: tuple[str, str]
) -> tuple[str, ...]:
    merged: list[str] = []
    for piece in pieces:
        if merged and (merged[-1], piece) == pair:
            merged[-1] += piece  # join it to the piece before it
        else:
            merged.append(piece)
    return tuple(merged)


def merge_pair_cases() -> Iterator[tuple[Pieces, Pair]]:
    yield tuple("▁sing"), ("i", "n")
    yield tuple("▁singing"), ("i", "n")
    yield ("▁s", "in", "g"), ("in", "g")
    yield ("▁s", "ing", "i", "n"), ("s", "i")
    yield tuple("▁zzz"), ("z", "z")
    yield ("▁a",), ("▁", "a")


def my_split_word(word: str, merges: list[tuple[str, str]]) -> tuple[str, ...]:
    """Put "▁" before the word, and split it into pieces as BPE does.

    merges: the learned pairs, earliest first
    "king", [("i", "n"), ("in", "g")]  ->  ("▁", "k", "ing")
    """
    raise NotImplementedError


def split_word(word: str, merges: list[tuple[str, str]]) -> tuple[str, ...]:
    pieces = tuple("▁" + word)
    for pair in merges:
        pieces = merge_pair(pieces, pair)
    return pieces


def split_word_cases() -> Iterator[tuple[str, list[Pair]]]:
    merges = [("i", "n"), ("in", "g"), ("▁", "s"), ("▁s", "ing")]
    yield "king", merges
    yield "singing", merges
    # The longest piece that fits is "▁si", but "in" was learned before it.
    yield "sin", [*merges, ("▁s", "i")]
    yield "ox", []


# Wrong answers.


def _counted(
    pairs: Callable[[Pieces], Iterable[Pair]] = pairwise, weigh: bool = True
) -> Callable[[Words], dict[Pair, int]]:
    return lambda words: Counter(
        pair
        for pieces, frequency in words.items()
        for pair in list(pairs(pieces)) * (frequency if weigh else 1)
    )


def _first_only(pieces: Pieces, pair: Pair) -> Pieces:
    for at, found in enumerate(pairwise(pieces)):
        if found == pair:
            return (*pieces[:at], "".join(pair), *pieces[at + 2 :])
    return pieces


def _stepping(pieces: Pieces, pair: Pair, skip: int, spare: int) -> Pieces:
    merged, at = [], 0
    while at < len(pieces) - spare:
        found = pieces[at : at + 2] == pair
        merged.append("".join(pair) if found else pieces[at])
        at += skip if found else 1
    return tuple(merged)


def _as_text(pieces: Pieces, pair: Pair) -> Pieces:
    spaced = " ".join(pieces)
    return tuple(spaced.replace(" ".join(pair), "".join(pair)).split())


def _replay(text: str, merges: Sequence[Pair]) -> Pieces:
    pieces = tuple(text)
    for pair in merges:
        pieces = merge_pair(pieces, pair)
    return pieces


def _longest_first(word: str, merges: list[Pair]) -> Pieces:
    rest, pieces = "▁" + word, []
    known = {*rest, *map("".join, merges)}
    while rest:
        pieces.append(max(filter(rest.startswith, known), key=len))
        rest = rest.removeprefix(pieces[-1])
    return tuple(pieces)


EXERCISES = [
    Exercise(
        "count_pairs",
        stub=my_count_pairs,
        solution=count_pairs,
        cases=count_pairs_cases,
        mistakes=[
            Mistake(
                "frequency-ignored",
                _counted(weigh=False),
                "You count every word once, however common it is. Do you use "
                "the number of times that each word occurs?",
            ),
            Mistake(
                "count-overwritten",
                lambda words: {
                    pair: frequency
                    for pieces, frequency in words.items()
                    for pair in pairwise(pieces)
                },
                "Each pair has only the count of the last word that contains "
                "it. What should happen when a pair occurs again?",
            ),
            Mistake(
                "pairs-skipped",
                _counted(lambda p: zip(p[::2], p[1::2], strict=False)),
                "Every second pair is missing. A piece in the middle of a "
                "word has two neighbours. How many pairs is it in?",
            ),
            Mistake(
                "once-per-word",
                _counted(lambda pieces: set(pairwise(pieces))),
                "A pair that occurs twice in one word is counted only once. "
                'How many times does "i n" occur in "singing"?',
            ),
        ],
    ),
    Exercise(
        "merge_pair",
        stub=my_merge_pair,
        solution=merge_pair,
        cases=merge_pair_cases,
        mistakes=[
            Mistake(
                "first-occurrence-only",
                _first_only,
                "You join the pair once and leave its later occurrences. "
                "What happens after your first match?",
            ),
            Mistake(
                "piece-used-twice",
                lambda pieces, pair: _stepping(pieces, pair, 1, 0),
                "The pair's second piece appears again after the joined "
                "piece. How far should your index move after a match?",
            ),
            Mistake(
                "last-piece-lost",
                lambda pieces, pair: _stepping(pieces, pair, 2, 1),
                "The word's last piece is missing. It starts no pair, but "
                "it is still part of the word. Where does your loop stop?",
            ),
            Mistake(
                "merged-across-pieces",
                _as_text,
                "You join two pieces that are not the pair: they only end "
                "and begin with its letters. Can you compare whole pieces, "
                "instead of searching in a string?",
            ),
        ],
    ),
    Exercise(
        "split_word",
        stub=my_split_word,
        solution=split_word,
        cases=split_word_cases,
        mistakes=[
            Mistake(
                "space-mark-missing",
                _replay,
                'Your pieces have no "▁", so no merge that starts a word '
                "can apply. What did each word look like in training?",
            ),
            Mistake(
                "underscore-for-mark",
                lambda word, merges: _replay("_" + word, merges),
                'Your word starts with an underscore, "_". The merges use '
                'another character, "▁". Can you copy it from here?',
            ),
            Mistake(
                "nothing-merged",
                lambda word, merges: tuple("▁" + word),
                "The word is still single characters. Do you keep what each "
                "merge returns? And are your pieces a tuple? A slice of a "
                "list never equals a pair, which is a tuple.",
            ),
            Mistake(
                "first-merge-missed",
                lambda word, merges: _replay("▁" + word, merges[1:]),
                "The first merge has no effect. Do your pieces start as a "
                "list? A slice of a list never equals a pair, which is a "
                "tuple.",
            ),
            Mistake(
                "merges-out-of-order",
                lambda word, merges: _replay("▁" + word, merges[::-1]),
                "You apply the last merge first, when the pieces that it "
                "joins do not exist yet. In which order were the merges "
                "learned?",
            ),
            Mistake(
                "longest-match",
                _longest_first,
                "You take the longest known piece from the left, but BPE "
                "does not choose by length. If two merges could use the same "
                "letter, which one was applied first in training?",
            ),
        ],
    ),
]
