"""A translation's words, and which of them a pair of marks should wrap."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from transformer_lab.data.text import clean
from transformer_lab.data.typed.rules import RULES

Attention = list[list[float]]  # (the target's pieces, the source's pieces)
COPIED = 4  # added to the attention from a name or number to its original
SMALL = 0.01  # a total that punctuation alone cannot reach


class Span(NamedTuple):
    text: str
    probability: float | None  # None for a space, or for structure


@dataclass(eq=False)
class Word:
    """A word, a punctuation mark, a space, or a piece of structure."""

    text: str
    pieces: range = range(0)  # those that spell it; none for structure
    start: int = 0  # its first character's place in the sentence
    original: str = ""  # what a placeholder stands for
    marks: int = 0  # how many quotes and brackets the model wrote before it
    inside: "Wrap | None" = None  # the innermost pair around it

    def span(self, scores: list[float]) -> Span:
        """With the product of its pieces' probabilities, given as logs."""
        if self.original or not (self.pieces and scores):
            return Span(self.original or self.text, None)
        return Span(self.text, math.exp(sum(scores[at] for at in self.pieces)))


@dataclass(eq=False)
class Wrap:
    """A pair of marks. One is empty if it stands in another sentence."""

    opening: str = ""
    closing: str = ""
    kind: str = ""  # the stand-in for either mark
    start: int = 0  # it wraps text[start:end] of the source
    end: int = 0
    earlier: int = 0  # how many pairs had closed when it opened

    def share(self, source: list[Word], links: list[float]) -> float:
        """The part of a word's attention that goes to the wrapped words."""
        inside = (
            link
            for word, link in zip(source, links, strict=True)
            if self.start - len(word.text) < word.start < self.end
        )
        return sum(inside) / (sum(links) or 1)

    def place(
        self,
        words: list[Word],
        parent: "Wrap",
        shares: dict[Word, float],
        wrapped: str,
    ) -> None:
        """Put the marks around the run of words with the highest shares.

        The run lies in `parent` and in no other pair, so marks never cross.
        It takes the punctuation after it if the `wrapped` source has some.
        """
        free = [at for at, word in enumerate(words) if word.inside is parent]
        top = max(shares.get(words[at], 0) for at in free) or 1
        punctuation = 1e-5 if RULES["stop"].search(wrapped) else -1e-5
        first = start = end = free[0] + 1  # after the parent's opening mark
        total, best = 0.0, SMALL
        for at, word in enumerate(words):
            if total < SMALL:
                first, total = at, 0
            if word.inside is not parent:
                total = 0
            elif word.text != " ":
                total += (
                    shares[word] / top - 0.5 if word in shares else punctuation
                )
            if total > best:
                start, end, best = first, at + 1, total
        start = start if self.opening else free[0] + 1
        end = end if self.closing else len(words)
        for word in words[start:end]:
            word.inside = self if word.inside is parent else word.inside
        words.insert(end, Word(self.closing))
        words.insert(start, Word(self.opening, inside=self))


def split_words(spellings: list[str], loops: bool = True) -> list[Word]:
    """Group pieces into words. Without `loops`, keep one of each repeat."""
    text = "".join(spellings)  # with a space before its first word
    owners = [at for at, piece in enumerate(spellings) for _ in piece]
    for loop in [] if loops else [*RULES["loop"].finditer(text)][::-1]:
        text = text[: loop.end(1)] + text[loop.end() :]
        del owners[loop.end(1) : loop.end()]
    words, used = [], 0
    for found in RULES["word"].finditer(text):
        if word := clean(found[0]):
            first = min(used, owners[found.start()])
            used = owners[found.end() - 1] + 1
            words.append(Word(word, range(first, used), found.start() - 1))
        elif words:
            words.append(Word(" "))
    return words[:-1] if words and words[-1].text == " " else words


def append_word(words: list[Word], word: Word) -> None:
    """Add a word, after a space if it would become part of a number."""
    text = "".join(each.text for each in words[-2:])
    if RULES["fused"].search(f"{text[-2:]}|{word.text}"):
        words.append(Word(" "))
    words.append(word)


def align(
    target: list[Word], source: list[Word], attention: Attention
) -> dict[Word, list[float]]:
    """How strongly each target word attends to each source word."""

    def link(word: Word, other: Word) -> float:
        if not RULES["worded"].search(other.text):
            return 0  # punctuation draws attention that says nothing
        total = sum(attention[t][s] for t in word.pieces for s in other.pieces)
        same = (word.text, word.original) == (other.text, other.original)
        sure = not (word.pieces and RULES["small"].match(word.text))
        return total / (len(word.pieces) or 1) + COPIED * (same and sure)

    words = (word for word in target if RULES["worded"].search(word.text))
    return {word: [link(word, other) for other in source] for word in words}
