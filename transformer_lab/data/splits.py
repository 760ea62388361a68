"""Holding pairs out so that the model cannot have seen them."""

import re
import string
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable

from transformer_lab.data.text import Pair

HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 1000

_PUNCTUATION = re.compile(
    rf"[\s{re.escape(string.punctuation)}¡¿«»،؟।\u2000-\u206f\u3001-\u3003]+"
)


def gist(sentence: str) -> str:
    """What "Hello, Tom!" and "hello Tom" have in common."""
    folded = unicodedata.normalize("NFKC", sentence).casefold()
    return _PUNCTUATION.sub("", folded) or sentence


def count_seen(sentences: Iterable[str], training: Iterable[str]) -> int:
    """How many of the sentences are in training, in gist at least."""
    seen = set(map(gist, training)) - {""}
    return sum(gist(sentence) in seen for sentence in sentences)


def unseen(pairs: list[Pair], held_out: list[Pair]) -> list[Pair]:
    """The pairs with neither side in `held_out`, not even in gist."""
    seen = {gist(side) for pair in held_out for side in pair}
    return [pair for pair in pairs if seen.isdisjoint(map(gist, pair))]


def split(
    pairs: list[Pair], most: int = MOST_HELD_OUT
) -> tuple[list[Pair], list[Pair]]:
    """Training and validation pairs that share no source sentence.

    They share no target either, unless shared targets chain every pair to
    every other. The choice depends on the text, not on a seed, so that runs
    with different seeds are judged on the same sentences.
    """
    groups = _related(pairs, sides=(0, 1))
    if len(groups) < 2:
        groups = _related(pairs, sides=(0,))
    if len(groups) < 2:
        return pairs, []
    groups.sort(key=lambda group: zlib.crc32(pairs[group[0]][0].encode()))
    room = min(max(round(HELD_OUT_SHARE * len(pairs)), 1), most)
    held: set[int] = set()
    for group in groups:
        if len(held) + len(group) <= room:
            held.update(group)
    if not held:
        held.update(sorted(groups, key=len)[0])
    return (
        [pair for index, pair in enumerate(pairs) if index not in held],
        [pairs[index] for index in sorted(held)],
    )


def _related(pairs: list[Pair], sides: tuple[int, ...]) -> list[list[int]]:
    """Group the pairs that a chain of shared sentences links (union-find)."""
    parents = list(range(len(pairs)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for side in sides:
        first: dict[str, int] = {}
        for index, pair in enumerate(pairs):
            earlier = first.setdefault(gist(pair[side]), index)
            parents[root(index)] = root(earlier)
    groups = defaultdict(list)
    for index in range(len(pairs)):
        groups[root(index)].append(index)
    return list(groups.values())
