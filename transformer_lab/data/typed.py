"""Text as people type it, made like the sentences that a model learns from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from transformer_lab.data.text import Pair

# What the model sees in place of something that must arrive unchanged.
PLACEHOLDERS = "①②③④"
NUMBER = re.compile(r"[0-9]+(?:[.,:][0-9]+)*")

_STRAIGHT = str.maketrans("‘’‚‛´`“”„‟«»", "''''''" + '"' * 6)
_ENGLISH_NUMBER = re.compile(
    r"(?<![\w.,:/-])(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.\d+)(?![.,:]?\d)"
)
_SWAP = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class Conventions:
    """What a corpus shows about how its two languages are written."""

    abbreviations: Sequence[str]  # whose full stop ends no sentence
    decimal_comma: bool  # the target writes 1,000.5 as 1.000,5

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> "Conventions":
        sources = "\n".join(source for source, _ in pairs).lower()
        everywhere = Counter(re.findall(r"[^\W\d]+", sources))
        inside = Counter(re.findall(r"\b([^\W\d]{2,})\. \w", sources))
        votes = sum(
            (number.translate(_SWAP) in target) - (number in target)
            for source, target in pairs
            for number in _ENGLISH_NUMBER.findall(source)
        )
        return cls(
            sorted(
                word
                for word, count in inside.items()
                if count > max(1, everywhere[word] / 2)
            ),
            votes > 0,
        )

    def tidy(self, sentence: str) -> str:
        """Straight quotes, one capital and the target's number format."""
        if sentence.isupper():
            sentence = sentence.lower()
        if self.decimal_comma:
            sentence = _ENGLISH_NUMBER.sub(
                lambda number: number[0].translate(_SWAP), sentence
            )
        return capitalised(sentence.translate(_STRAIGHT))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
