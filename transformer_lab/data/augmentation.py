"""Data augmentation: new pairs that teach what a tidy corpus does not.

A corpus with one Tom and few numbers never asks a model to copy, so each
epoch swaps in made-up names and numbers, and types some sources carelessly.
Every word that is used here is found in the pairs themselves.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from transformer_lab.data.text import Pair
from transformer_lab.data.typed import (
    ACCENTED,
    NUMBER,
    PLACEHOLDERS,
    Conventions,
    capitalised,
)
from transformer_lab.data.typed.rules import STRAIGHT

_WORD = re.compile(r"[^\W\d_]+")
_NUMBER_SHAPES = "9 99 99 99 999 999 9999 99999 9,99 99,99 9,9 9.999 99.999"
_NUMBER_COPIES = 4  # more of each pair with a number, as they are few


def word_pairs(pairs: Sequence[Pair]) -> dict[str, str]:
    """A dictionary, by counting: two words that mostly occur together.

    The measure is Dice's coefficient, and each must be the other's best.
    Keys are in lower case, and values as most often spelt.
    """
    sources: Counter[str] = Counter()
    targets: Counter[str] = Counter()
    together: defaultdict[str, Counter[str]] = defaultdict(Counter)
    spellings: Counter[str] = Counter()
    for source, target in pairs:
        left = sorted(set(_WORD.findall(source.lower())))
        right = sorted(set(_WORD.findall(target.lower())))
        sources.update(left)
        targets.update(right)
        spellings.update(_WORD.findall(target)[1:])
        for word in left:
            together[word].update(right)
    scored = [
        (dice, s, t)
        for s, partners in together.items()
        for t, count in partners.items()
        if count > 2 and (dice := 2 * count / (sources[s] + targets[t])) > 0.3
    ]
    spelt = {word.lower(): word for word, _ in spellings.most_common()[::-1]}
    best_target = {s: t for _, s, t in sorted(scored)}
    best_source = {t: s for _, s, t in sorted(scored)}
    return {
        s: spelt.get(t, t)
        for s, t in best_target.items()
        if best_source[t] == s and len(s) > 2
    }


def find_names(pairs: Sequence[Pair]) -> dict[str, str]:
    """The capitalised words that translators copy, each with its variant.

    "Mary" is often copied, and otherwise "Maria": so it maps to "Maria".
    """
    seen = Counter(w for source, _ in pairs for w in _WORD.findall(source))
    copied: Counter[str] = Counter()
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for source, target in pairs:
        others = _WORD.findall(target)
        for word in _WORD.findall(source):
            if len(word) < 3 or not word.istitle():
                continue
            if word in others or word + "s" in others:
                copied[word] += 1
            else:
                variants[word].update(w for w in others if w[:2] == word[:2])
    names = {}
    for word, count in copied.items():
        often = count > min(seen[word] / 4, 100)
        if often and seen[word.lower()] <= seen[word] / 10:
            [(variant, uses)] = variants[word].most_common(1) or [(word, 0)]
            names[word] = variant if uses > max(seen[word] / 10, 20) else word
    return names


class Augmenter:
    """Call it with a seed for one epoch's pairs."""

    def __init__(self, pairs: Sequence[Pair], rules: Conventions) -> None:
        self.names, self.words = find_names(pairs), word_pairs(pairs)
        for name in self.names:
            self.words.pop(name.lower(), None)
        text = " ".join(side for pair in pairs for side in pair)
        self.stock = sorted(set(_WORD.findall(text.lower()))) or ["a"]
        self.real_names = sorted(self.names) or self.stock
        self.random = random.Random()
        if rules.quotes:  # the translator puts them back
            pairs = [(s, t.translate(STRAIGHT)) for s, t in pairs]
        agreed = (self._agree(rules.tidy(s), t) for s, t in pairs)
        self.pairs = [pair for pair in agreed if pair]

    def __call__(self, seed: int) -> list[Pair]:
        self.random.seed(seed)
        numeric = [pair for pair in self.pairs if NUMBER.search(pair[0])]
        # Fill up to a tenth of the pairs; a corpus with more needs few.
        tenth = len(self.pairs) // 10
        wanted = max(tenth - len(numeric), tenth // 4)
        self.random.shuffle(numeric)
        numeric = (numeric * _NUMBER_COPIES)[:wanted]
        alone = 2 * [*self.words.items()]
        alone += [(self._name(),) * 2 for _ in range(len(alone) // 10)]
        pairs = self.pairs + [self._renumber(*pair) for pair in numeric]
        pairs = [self._insert(*self._rename(*pair)) for pair in pairs]
        pairs += [(capitalised(s), capitalised(t)) for s, t in alone]
        return [self._mistype(*pair) for pair in pairs]

    def _agree(self, source: str, target: str) -> Pair | None:
        """Spell names and numbers alike on both sides, or give the pair up.

        A pair that turns "2:30" into "half past two" teaches not to copy.
        """
        for word in _WORD.findall(source):
            if self.names.get(word, word) != word:
                target = _swap(target, self.names[word], word)
        for number in NUMBER.findall(source):
            if number in NUMBER.findall(target):
                continue
            digits = "[.,: ]?".join(re.findall("[0-9]", number))
            pattern = rf"(?<![0-9])0?{digits}(?![0-9])"
            target, found = re.subn(pattern, number, target)
            if not found:
                return None
        return source, target

    def _name(self) -> str:
        """A real name, or the start of one word and the end of another."""
        choose, between = self.random.choice, self.random.randint
        if self._chance(0.15):
            return choose(self.real_names)
        stock = self.real_names if self._chance(0.5) else self.stock
        name = choose(stock)[: between(2, 4)] + choose(stock)[-between(1, 4) :]
        if self._chance(0.3):  # spellings that neither language has
            at = between(0, len(name))
            letters = choose([ACCENTED, "aeiouy", "aeiou", "jkqvwxyz"])
            name = name[:at] + choose(letters) + name[at:]
        return name.capitalize()

    def _number(self, shape: str = "") -> str:
        shape = shape or self.random.choice(_NUMBER_SHAPES.split())
        return str(self.random.randint(1, 9)) + "".join(
            self.random.choice("00123456789") if c.isdigit() else c
            for c in shape[1:]
        )

    def _rename(self, source: str, target: str) -> Pair:
        for word in dict.fromkeys(_WORD.findall(source)):
            if word in self.names and word in target and self._chance(0.5):
                new = self._name()
                if self._chance(0.1):
                    new += self.random.choice("   -") + self._name()
                elif self._chance(0.08):
                    new = self._placeholder(source) or new
                source = _swap(source, word, new)
                target = _swap(target, word, new)
        return source, target

    def _renumber(self, source: str, target: str) -> Pair:
        new = {}
        for number in NUMBER.findall(source):
            plain = re.search(rf"\b{number}\b(?![.,:]\d)", source)
            reshape = plain and number.isdigit() and self._chance(0.5)
            new[number] = self._number("" if reshape else number)
        if self._chance(0.2) and (mark := self._placeholder(source)):
            number = self.random.choice([*new])
            new[number] = mark
            # "300 dollars" stands where "$300" would: hide the unit too.
            unit = re.search(rf"\b{number} (\w+)", source)
            other = unit and self.words.get(unit[1])
            if unit and f"{number} {other}" in target and self._chance(0.7):
                source = _swap(source, unit[0], number)
                target = _swap(target, f"{number} {other}", number)
        source, target = (
            NUMBER.sub(lambda found: new.get(found[0], found[0]), side)
            for side in (source, target)
        )
        return source, target

    def _insert(self, source: str, target: str) -> Pair:
        """Put something to be copied after a word, or in a noun's place."""
        if not self._chance(0.05):
            return source, target
        left, right = _WORD.findall(source), _WORD.findall(target)
        known = [
            (word, other)
            for word in left
            if (other := self.words.get(word, ""))
            and left.count(word) == right.count(other) == 1
            and len(word) > 3
        ]
        if not known or not (new := self._placeholder(source)):
            return source, target
        word, other = self.random.choice(known)
        if other.istitle() and self._chance(0.4):
            return _swap(source, word, new), _swap(target, other, new)
        if other.istitle() and self._chance(0.5):  # room 12, Lake Garda
            new = self._number() if self._chance(0.6) else self._name()
        return (
            _swap(source, word, f"{word} {new}"),
            _swap(target, other, f"{other} {new}"),
        )

    def _mistype(self, source: str, target: str) -> Pair:
        careless = self._chance(0.06)
        if careless or self._chance(0.04):
            source = capitalised(source.lower())
        if careless or self._chance(0.05):
            # The target keeps a question mark: the word order shows it.
            source, target = source.rstrip(".!?"), target.rstrip(".!")
        if careless and self._chance(0.5):
            source = re.sub(r"'|,(?= )", "", source)
        return source, target

    def _placeholder(self, source: str) -> str:
        free = [mark for mark in PLACEHOLDERS if mark not in source]
        return self.random.choice(free or [""])

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability


def _swap(text: str, old: str, new: str) -> str:
    """Replace a whole word, with or without a genitive "s" after it."""
    return re.sub(rf"\b{re.escape(old)}(?=s?\b)", new, text)
