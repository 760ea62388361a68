"""The graded problem for chapter 04, Tokens."""

import re
from collections.abc import Iterator
from itertools import groupby

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = """
Turn pieces back into text, as a tokenizer with byte fallback must.

- A piece written exactly like `<0xE0>`, with two upper-case hexadecimal
  digits, stands for that one byte. A run of such pieces is UTF-8, and one
  character may take several of them.
- A model can write bytes that are not valid UTF-8. Replace them as
  `bytes.decode(errors="replace")` does.
- In any other piece, `▁` stands for a space. If the first piece starts with
  `▁`, drop that one space, which the encoder added. Keep all other spaces.
- A `▁` that is spelt in bytes was really in the text, and stays.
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


def _spelt(pieces: list[str], errors: str = "replace") -> str:
    return b"".join(map(_to_bytes, pieces)).decode(errors=errors)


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
                "Your text starts with a space that nobody typed. Where "
                "did the first piece's mark come from?",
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
                "A broken character vanishes without trace. What does the "
                "task ask you to put in its place?",
            ),
            Mistake(
                "real-mark-lost",
                lambda pieces: join_pieces(pieces).replace("▁", " "),
                "A mark that was spelt in bytes has become a space. Should "
                "marks be replaced before the bytes are read, or after?",
            ),
        ],
    ),
]
