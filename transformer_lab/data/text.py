"""What a sentence is, in training and in translating alike."""

import re
import unicodedata

Pair = tuple[str, str]  # a source sentence and its translation

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Soft hyphens, zero-width spaces, marks of direction and byte-order marks.
_INVISIBLE = re.compile(
    "[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
)
_LIGATURE = re.compile("[\ufb00-\ufb06\u0132\u0133]")


def clean(text: str) -> str:
    """Give text that looks the same one spelling, on one line.

    Accents are composed (NFC), Latin ligatures spelt out, invisible marks
    dropped, and runs of spaces and control codes made one space. NFKC would
    also rewrite "m²" and Chinese punctuation. The two zero-width joiners
    stay, as Persian, Indic scripts and emoji are spelt with them.
    """
    if not text.isascii():
        text = _LIGATURE.sub(
            lambda found: unicodedata.normalize("NFKC", found[0]), text
        )
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(_CONTROL.sub(" ", text).split())


def counted(number: int, noun: str) -> str:
    """Write "1 pair" or "1,200 pairs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def excerpt(text: str, most: int = 50) -> str:
    """The start of a user's text, quoted and safe to print on one line."""
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def on_lines(numbers: list[int]) -> str:
    """Write "line 4" or "lines 4, 9, 12, ..."."""
    listed = ", ".join(map(str, numbers[:3])) + ", ..." * (len(numbers) > 3)
    return f"line{'s' * (len(numbers) > 1)} {listed}"
