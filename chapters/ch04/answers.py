"""Second correct answers for chapter 04."""

from collections import Counter


def my_count_pairs(words):
    text = [pieces for pieces, times in words.items() for _ in range(times)]
    return Counter(p[i : i + 2] for p in text for i in range(len(p) - 1))


def my_merge_pair(pieces, pair):
    if not pieces:
        return []
    if tuple(pieces[:2]) == pair:
        return [pair[0] + pair[1], *my_merge_pair(pieces[2:], pair)]
    return [pieces[0], *my_merge_pair(pieces[1:], pair)]


def my_split_word(word, merges):
    # Look only at the pairs that the word has, and take the earliest.
    pieces = ["▁", *word]
    while found := [
        (merges.index(pair), at)
        for at in range(len(pieces) - 1)
        if (pair := (pieces[at], pieces[at + 1])) in merges
    ]:
        _, at = min(found)
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    return pieces
