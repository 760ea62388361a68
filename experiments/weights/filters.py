"""Deciding which of a teacher's translations are fit to learn from."""

import re
from collections import Counter
from collections.abc import Iterable

from transformer_lab.data.text import Pair, clean

UNKNOWN = "<unk>"
_STEM = 5  # letters of a word that must be known, for a repair
_WORD = re.compile(r"[^\W\d_]+")
_LOOP = re.compile(r"(?i)(\b\w.{2,40}?)(?:\W+\1\b){2}")
_END = re.compile(r"""[.!?]["'“”«»)]*$""")


def stems(german: Iterable[str]) -> Counter[str]:
    """How the words with a capital umlaut begin, in text by people."""
    words = (w for text in german for w in re.findall(r"\b[ÄÖ]\w+", text))
    return Counter(word[:_STEM] for word in words)


def repaired(german: str, known: Counter[str]) -> str:
    """T5 cannot write Ä or Ö. Put one back where it makes a known word."""

    def repair(found: re.Match[str]) -> str:
        words = ["Ä" + found[1], "Ö" + found[1]]
        fitting = [word for word in words if known[word[:_STEM]]]
        return fitting[0] if len(fitting) == 1 else found[0]

    return re.sub(rf"(?<!\w){UNKNOWN}([a-zäöüß]+)", repair, german)


def _numbers(text: str) -> list[str]:
    """The digits of each number: 1,500 and 1.500 and 1 500 are alike."""
    joined = re.sub(r"(?<=\d)(?:[.,:]| (?=\d{3}\b))(?=\d)", "", text)
    return sorted(re.findall(r"\d+", joined))


def fault(english: str, german: str) -> str | None:
    """The reason to drop a pair, if it has one."""
    if UNKNOWN in german:
        return "unknown character"
    # Names are rightly copied, so only words in lower case count.
    words = [w for w in _WORD.findall(english) if w.islower() and len(w) > 2]
    copied = set(words) & set(_WORD.findall(german.lower()))
    if len(copied) > max(0.35 * len(set(words)), 1) or english == german:
        return "English copied"
    unfinished = _END.search(english) and not _END.search(german)
    if unfinished or len(german) < 0.75 * len(english) - 3:
        return "cut short"
    looping = _LOOP.search(german) and not _LOOP.search(english)
    if looping or len(german) > 1.6 * len(english) + 15:
        return "too long or looping"
    if _numbers(english) != _numbers(german):
        return "number changed"
    quotes = len(re.findall('["„“”«»]', german))
    if quotes != english.count('"') or any(
        english.count(mark) != german.count(mark) for mark in "()"
    ):
        return "marks changed"
    return None


def filtered(
    pairs: list[Pair], known: Counter[str], dropped: Counter[str]
) -> list[Pair]:
    """The good pairs, repaired. `dropped` counts the others by their fault."""
    kept = []
    for english, german in pairs:
        german = clean(repaired(german, known))
        if reason := fault(english, german):
            dropped[reason] += 1
        else:
            kept.append((english, german))
    return kept
