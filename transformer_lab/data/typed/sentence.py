"""One sentence's text for the model, and its structure for afterwards."""

from collections import Counter
from dataclasses import dataclass, field, replace

import regex

from transformer_lab.data.typed.rules import PLACEHOLDERS, RULES, STRAIGHT
from transformer_lab.data.typed.words import (
    Attention,
    Word,
    Wrap,
    align,
    append_word,
    split_words,
)

PAIRS = {"“": "”", "«": "»", "(": ")", "[": "]", "<": ">", "{": "}"}
READ = "“”«»()"  # the model reads these marks, and no others


@dataclass(frozen=True)
class Sentence:
    """What the model reads, and what was kept from it."""

    text: str
    before: str = ""
    after: str = ""
    hidden: list[tuple[str, str]] = field(default_factory=list)
    wraps: list[Wrap] = field(default_factory=list)  # in order of closing
    masked: str = ""
    kept: list[str] = field(default_factory=list)  # one for each stand-in

    @classmethod
    def unmasked(
        cls, masked: str, kept: list[str], before: str, after: str
    ) -> "Sentence":
        """Number the placeholders, and pair the marks."""
        text, originals, stack = "", iter(kept), [Wrap()]
        hidden: list[tuple[str, str]] = []
        wraps: list[Wrap] = []
        for c in RULES["tight_item"].sub(" ", masked):
            shown = c.translate(STRAIGHT)
            if c in "①②☺":
                shown = PLACEHOLDERS[len(hidden) % len(PLACEHOLDERS)]
                hidden.append((shown, next(originals)))
            elif c in PAIRS:
                shown *= c in READ
                start = len(text + shown)
                stack.append(
                    Wrap(next(originals), "", c, start, 0, len(wraps))
                )
            elif c in PAIRS.values() or c == "†":
                shown *= c in READ
                paired = PAIRS.get(stack[-1].kind) == c
                wrap = (
                    stack.pop() if paired else replace(stack[-1], opening="")
                )
                wrap.kind, wrap.closing, wrap.end = (
                    c,
                    next(originals),
                    len(text),
                )
                wraps.append(wrap)
            text += shown * (shown != " " or text[-1:] not in " ")
        wraps += [replace(wrap, end=len(text)) for wrap in stack[:0:-1]]
        return cls(text.rstrip(), before, after, hidden, wraps, masked, kept)

    def lost_number(self, translation: str) -> bool:
        """Whether a number's digits, sign or separators were not copied."""
        if not RULES["number"].search(self.text):
            return False
        typed, written = (
            Counter(RULES["number"].findall(text.replace(" %", "%")))
            for text in (self.text, RULES["loop"].sub(r"\1", translation))
        )
        return bool(typed - written)

    def hiding_numbers(self) -> "Sentence":
        originals, kept = iter(self.kept), []

        def hide(found: regex.Match) -> str:
            slot = RULES["slot"].match(found[0])
            kept.append(next(originals) if slot else found[0])
            return found[0] if slot else "①"

        masked = RULES["slot_or_number"].sub(hide, self.masked)
        return self.unmasked(masked, kept, self.before, self.after)

    def needs_attention(self, target: list[str], source: list[str]) -> bool:
        """Whether it has marks that the model did not put in place itself."""
        if any(wrap.kind not in READ for wrap in self.wraps):
            return True
        return bool(self.wraps) and (
            self._repaired(target)[1] != self._repaired(source)[1]
        )

    def restore(
        self, target: list[str], source: list[str], attention: Attention
    ) -> list[Word]:
        """The translation's words, with all that was kept back.

        `target` and `source` hold the text of each piece. `attention` may be
        empty, unless the sentence `needs_attention`.
        """
        whole = Wrap()
        said, written = self._repaired(target)
        for word in (words := [Word(self.before), *said]):
            word.inside = whole
        if self.wraps:
            typed, read = self._repaired(source)
        if self.needs_attention(target, source):
            links = align(said, typed, attention)
        for at, wrap in reversed([*enumerate(self.wraps)]):  # outer ones first
            wrapped = self.text[wrap.start : wrap.end]
            if wrap.kind in READ and written == read:
                # The model copied every quote and bracket: use its places.
                low = len(RULES["mark"].findall(self.text[: wrap.start]))
                high = low + len(RULES["mark"].findall(wrapped))
                shares = {w: float(low <= w.marks <= high) for w in said}
            else:
                shares = {w: wrap.share(typed, links[w]) for w in links}
            outer = (w for w in self.wraps[at + 1 :] if w.earlier <= at)
            wrap.place(words, next(outer, whole), shares, wrapped)
        return [word for word in [*words, Word(self.after)] if word.text]

    def _repaired(self, pieces: list[str]) -> tuple[list[Word], list[str]]:
        """The words with no loop and each placeholder once, and the marks."""
        loops = RULES["loop"].search  # slow, and a translation seldom has one
        said = split_words(
            pieces, not loops("".join(pieces)) or bool(loops(self.text))
        )
        if not any(RULES["letter"].search(word.text) for word in said):
            said = [Word(word.text) for word in split_words([self.text])]
        waiting = list(self.hidden)
        marks: list[str] = []
        words = [Word(" ")]
        for word in said:
            word.marks, last = len(marks), words[-1].text
            if RULES["mark"].match(word.text):
                marks.append(word.text.translate(STRAIGHT))
            elif item := next((i for i in waiting if i[0] == word.text), None):
                waiting.remove(item)
                word.original = item[1]
                append_word(words, word)
            elif word.text in PLACEHOLDERS:  # repeated, or made up
                words = words[:-1] if last == " " and words[1:] else words
            elif not word.text == last == " ":
                append_word(words, word)
        end = len(words)
        while end and words[end - 1].text in ".!? ":  # dropped items go here
            end -= 1
        for mark, original in reversed(waiting):
            words[end:end] = Word(" "), Word(mark, original=original)
        return words[1 : -1 if words[-1].text == " " else None], marks
