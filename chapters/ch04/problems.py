"""The graded problems for chapter 04, Tokens."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch04 import count_pairs, merge_pair, split_word

STATEMENT = """
Turn pieces back into text, as a tokenizer with byte fallback must.

- A piece written exactly like `<0xE0>`, with two upper-case hexadecimal
  digits, stands for that one byte. Neighbouring bytes are read together as
  UTF-8, because one character may have several bytes.
- A model can write bytes that are not valid UTF-8. Replace them as
  `bytes.decode(errors="replace")` does.
- In any other piece, `▁` stands for a space. If the first piece starts with
  `▁`, drop that one space, which the encoder added. Keep all other spaces.
- A `▁` that is spelt in bytes was in the original text. Do not replace it.
"""


def my_join_pieces(pieces: list[str]) -> str:
    """Return the text that the pieces spell.

    ["▁a", "▁caf", "<0xC3>", "<0xA9>"]  ->  "a café"
    """
    raise NotImplementedError


def _to_bytes(piece: str) -> bytes:
    if re.fullmatch("<0x[0-9A-F]{2}>", piece):
        return bytes.fromhex(piece[3:5])
    return piece.replace("▁", " ").encode()


def join_pieces(pieces: list[str]) -> str:
    text = b"".join(map(_to_bytes, pieces)).decode(errors="replace")
    return text[1:] if pieces and pieces[0].startswith("▁") else text


def second_join_pieces(pieces: list[str]) -> str:
    values = {f"<0x{value:02X}>": value for value in range(256)}
    text = ""
    for are_bytes, run in groupby(pieces, values.__contains__):
        if are_bytes:
            text += bytes(values[p] for p in run).decode(errors="replace")
        else:
            joined = "".join(run)
            joined = joined if text else joined.removeprefix("▁")
            text += " ".join(joined.split("▁"))
    return text


def cases() -> Iterator[tuple[list[str]]]:
    yield (["▁a", "▁dog", "▁sing", "s", "."],)
    yield (["▁a", "▁caf", "<0xC3>", "<0xA9>"],)
    yield (["▁", "<0xF0>", "<0x9F>", "<0x90>", "<0x95>", "▁Fuß", "<", "3"],)
    yield (["▁", "▁two", "▁", "▁spaces", "▁"],)
    yield (["▁cut", "▁", "<0xC3>", "▁short"],)
    yield (["▁a", "<0xE2>", "<0x96>", "<0x81>", "b"],)
    yield (["ing"],)
    yield ([],)
    for length in (6, 9, 12):
        pieces = ["▁a"]
        for _ in range(length):
            word = "".join(random.choices("abcdefgh", k=2))
            spelt = [f"<0x{b:02X}>" for b in random.choice("éßส🐕▁").encode()]
            pieces += random.choice([[word], ["▁" + word], spelt, spelt[:-1]])
        yield (pieces,)


def _spelt(pieces: list[str], errors: str = "replace") -> str:
    return b"".join(map(_to_bytes, pieces)).decode(errors=errors)


RECOVER_MERGES = """
A tokenizer's file lists the pieces that BPE learned, in the order in which it
learned them, but not the merges that made them. Recover the merges: for each
piece, return the pair that was joined, as `(left, right)`.

Single characters, `▁` among them, are there from the start and are not listed.
A piece can often be split into two earlier pieces in several ways, but only
one of those pairs can have been neighbours in training. Take the list
`["in", "ng", "ing"]`. The last piece was made from `in g`, and not from
`i ng`: the first merge had already turned every `i n g` into `in g`.

The list always comes from a real run of BPE. You may call the chapter's
functions.
"""

Pair = tuple[str, str]


def my_recover_merges(pieces: list[str]) -> list[tuple[str, str]]:
    """The merge that made each piece, in the same order.

    ["in", "ng", "ing"]  ->  [("i", "n"), ("n", "g"), ("in", "g")]
    """
    raise NotImplementedError


def recover_merges(pieces: list[str]) -> list[tuple[str, str]]:
    merges: list[tuple[str, str]] = []
    for piece in pieces:
        parts = tuple(piece)
        for pair in merges:
            parts = merge_pair(parts, pair)
        left, right = parts
        merges.append((left, right))
    return merges


def second_recover_merges(pieces: list[str]) -> list[Pair]:
    merges = []
    for piece in pieces:
        parts = list(piece)
        while len(parts) > 2:
            joined = [parts[i] + parts[i + 1] for i in range(len(parts) - 1)]
            at = joined.index(next(p for p in pieces if p in joined))
            parts[at : at + 2] = [joined[at]]
        merges.append((parts[0], parts[1]))
    return merges


def recover_merges_cases() -> Iterator[tuple[list[str]]]:
    yield (["in", "ng", "ing"],)
    yield (["ng", "in", "ing"],)
    yield (["▁s", "si", "sin", "ng", "▁si"],)
    yield (["zz", "zzz", "zzzz"],)
    yield (["bc", "ab", "cd", "abc", "bcd", "abcd"],)
    yield ([],)
    for letters in ("an", "ens", "eins"):
        words = {
            ("▁", *random.choices(letters, k=7)): random.randint(1, 9)
            for _ in range(30)
        }
        pieces = []
        for _ in range(20):
            [(pair, _)] = Counter(count_pairs(words)).most_common(1)
            words = {merge_pair(w, pair): n for w, n in words.items()}
            pieces.append("".join(pair))
        yield (pieces,)


def _any_known_cut(pieces: list[str], which: int) -> list[Pair]:
    merges = []
    for number, piece in enumerate(pieces):
        known = {*piece, *pieces[:number]}
        cuts = [(piece[:at], piece[at:]) for at in range(1, len(piece))]
        merges.append([cut for cut in cuts if known >= set(cut)][which])
    return merges


def _as_words(pieces: list[str]) -> list[Pair]:
    merges: list[Pair] = []
    for piece in pieces:
        *_, left, right = split_word(piece.removeprefix("▁"), merges)
        merges.append((left, right))
    return merges


EXERCISES = [
    Exercise(
        "join_pieces",
        statement=STATEMENT.strip(),
        stub=my_join_pieces,
        solution=join_pieces,
        cases=cases,
        mistakes=[
            Mistake(
                "first-space-kept",
                _spelt,
                "Your text starts with a space that was not in the original. "
                "What added the mark on the first piece?",
            ),
            Mistake(
                "spaces-stripped",
                lambda pieces: _spelt(pieces).strip(),
                "You remove every space from both ends. How many of them "
                "did the encoder add?",
            ),
            Mistake(
                "bytes-one-by-one",
                lambda pieces: "".join(
                    _spelt([piece]) for piece in pieces
                ).removeprefix(" "),
                "Each byte becomes a replacement mark, because it is "
                "decoded alone. How many bytes make one character?",
            ),
            Mistake(
                "invalid-bytes-dropped",
                lambda pieces: _spelt(pieces, "ignore").removeprefix(" "),
                "You drop the bytes that are not valid UTF-8. What does the "
                "task ask you to put in their place?",
            ),
            Mistake(
                "real-mark-lost",
                lambda pieces: join_pieces(pieces).replace("▁", " "),
                "A mark that was spelt in bytes has become a space. Should "
                "marks be replaced before the bytes are read, or after?",
            ),
        ],
    ),
    Exercise(
        "recover_merges",
        statement=RECOVER_MERGES.strip(),
        stub=my_recover_merges,
        solution=recover_merges,
        cases=recover_merges_cases,
        mistakes=[
            Mistake(
                "first-known-cut",
                partial(_any_known_cut, which=0),
                "You take the first split that gives two known pieces. What "
                "had the earlier merges already done to these characters?",
            ),
            Mistake(
                "longest-match",
                partial(_any_known_cut, which=-1),
                "You take the longest known left part, but BPE does not "
                "choose by length. In which order does it apply its merges?",
            ),
            Mistake(
                "piece-taken-for-word",
                _as_words,
                "You split each piece as if it began a word, so an earlier "
                "merge can join it to a `▁` that it does not have. What does "
                "`split_word` add at the start?",
            ),
        ],
    ),
]
