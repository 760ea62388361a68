"""Text as people type it, made like the sentences that a model learns from.

A line is separated into text and structure. Here it is masked, so that
"1. Hi <b>{name}</b>" becomes "¶Hi <①>", and cut into sentences. `sentence`
puts the structure back around a translation. The patterns are in rules.toml.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from transformer_lab.data.text import Pair, clean
from transformer_lab.data.typed.rules import PLACEHOLDERS as PLACEHOLDERS
from transformer_lab.data.typed.rules import (
    RULES,
    STAND_INS,
    STRAIGHT,
    STRUCTURE,
)
from transformer_lab.data.typed.sentence import Sentence

ACCENTED = "áàâãåçéèêëíïñóôøúäöü"  # made-up names teach a model to copy these
NUMBER = re.compile(r"[0-9]+(?:[.,:][0-9]+)*")
_SWAP = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class Conventions:
    """What a corpus shows about how its two languages are written."""

    alphabet: str  # the characters beyond ASCII that the model has practised
    decimal_comma: bool  # the target writes 1,000.5 as 1.000,5
    quotes: str = ""  # the target's opening and closing mark, if not straight

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> "Conventions":
        counts = Counter("".join(source for source, _ in pairs))
        common = {c for c, n in counts.items() if n > len(pairs) / 20_000}
        known = sorted(c for c in common | set(ACCENTED) if not c.isascii())
        votes = sum(
            (number.translate(_SWAP) in target) - (number in target)
            for source, target in pairs
            for number in RULES["amount"].findall(source)
        )
        used = Counter(
            q
            for _, target in pairs
            for q in RULES["quotation"].findall(target)
        )
        used['"', '"'] //= 20  # many type these only because it is easier
        [(quotes, _)] = used.most_common(1)
        return cls("".join(known), votes > 0, "".join(quotes).strip('"'))

    def tidy(self, sentence: str) -> str:
        """Straight quotes, one capital and the target's number format."""
        return _cased(self._numbers(sentence.translate(STRAIGHT)))

    def sentences(self, line: str, cut: bool = True) -> list[Sentence]:
        """The sentences of a line, with all that lies between them."""
        masked, kept = self._mask(clean(line))
        if masked:  # indentation is structure too, as in a nested list
            masked = RULES["indent"].match(line)[0] + masked
        masked = self._numbers(masked)
        if not cut:
            masked = masked.replace("¶", "☺")  # which may be inside a sentence
        found = []
        for part in RULES["boundary"].split(masked) if cut else [masked]:
            before, text, after = part, "", ""
            if RULES["letter"].search(part):
                fit = RULES["bare"].match(part) or RULES["marked"].match(part)
                before, text, after = fit.groups()
            before = RULES["slot"].sub(lambda _: kept.pop(0), before)
            inner = [kept.pop(0) for _ in RULES["slot"].findall(text)]
            after = RULES["slot"].sub(lambda _: kept.pop(0), after)
            text = _cased(RULES["loose_space"].sub("", text))
            found.append(Sentence.unmasked(text, inner, before, after))
        return found

    def _mask(self, line: str) -> tuple[str, list[str]]:
        """The line with stand-ins, and the structure that each replaced."""
        kept = []

        def hide(found: regex.Match) -> str:
            stand_in, original = STAND_INS[found.lastindex - 1], found[0]
            if stand_in == "②":
                original = self._numbers(original)
            elif stand_in in "“”" and len(self.quotes) == 2:
                original = self.quotes[stand_in == "”"]
            if stand_in != "'":
                kept.append(original)
            return stand_in

        structure = STRUCTURE.replace("{ALPHABET}", self.alphabet)
        return regex.sub(structure, hide, line), kept

    def _numbers(self, text: str) -> str:
        if not self.decimal_comma or not NUMBER.search(text):
            return text
        return RULES["amount"].sub(lambda n: n[0].translate(_SWAP), text)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _cased(text: str) -> str:
    text = text.lower() if text.isupper() else text
    return RULES["first_letter"].sub(lambda first: first[0].upper(), text)
