"""Run the shipped translator with a learner's own parts inside it."""

import contextlib
import copy
import math
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from html import escape
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from transformer_lab.checking.catalogue import find
from transformer_lab.checking.checker import judge, not_attempted
from transformer_lab.checking.report import AMBER, GREEN, GREY, panel, prose
from transformer_lab.checking.running import Answer, describe, isolated
from transformer_lab.checking.values import float_tensors
from transformer_lab.decoding import LOOK_AHEAD, Stepper, generate
from transformer_lab.errors import CutShort, LabError
from transformer_lab.models import unfused
from transformer_lab.translator import Translator

# The module in which the model looks each part up when it needs it.
CALLERS = {
    "attention": "models.attention",
    "split_heads": "models.attention",
    "merge_heads": "models.attention",
    "padding_mask": "models.transformer",
    "causal_mask": "models.transformer",
    "sinusoidal_positions": "models.positions",
    "embed": "models.transformer",
    "output_logits": "models.transformer",
    "layer_norm": "models.layers",
    "feed_forward": "models.layers",
    "residual": "models.layers",
    "greedy_decode": "decoding",
    "beam_decode": "decoding",
}
# A learner's search takes one sentence, and stands in for a batched one.
SEARCHES = {"greedy_decode": "greedy_search", "beam_decode": "beam_search"}
BEAMS = {"greedy_decode": 1, "beam_decode": 5}
# Their lengths differ, so that the batch has padding to get wrong.
SENTENCES = (
    "A dog runs along the beach.",
    "Two children are playing football in the park.",
    "A woman in a red coat is reading a book while a man waits for the bus.",
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The shipped translations beside those made with your parts.

    The lists are empty when nothing could be translated; `message` says why.
    `calls` counts how often the model called each of your parts, and `passed`
    says whether each of them passed its exercise's check.
    """

    message: str
    english: list[str] = field(default_factory=list)
    shipped: list[str] = field(default_factory=list)
    yours: list[str] = field(default_factory=list)
    calls: dict[str, int] = field(default_factory=dict)
    passed: bool = False

    @property
    def same(self) -> bool:
        """Did your parts run, and give the shipped translations?"""
        return bool(self.yours) and self.yours == self.shipped

    def __repr__(self) -> str:
        blocks = [
            f"English  {english}\nshipped  {shipped}\nyours    "
            + (yours or "(nothing)")
            for english, shipped, yours in self._rows()
        ]
        return "\n\n".join([*blocks, self.message])

    def _repr_html_(self) -> str:
        body = ""
        for english, shipped, yours in self._rows():
            body += (
                '<div style="display:grid;grid-template-columns:auto 1fr;'
                'gap:0 .8em;margin-bottom:.7em">'
                f"<b>English</b><span>{escape(english)}</span>"
                f'<b>shipped</b><span lang="de">{escape(shipped)}</span>'
                f'<b>yours</b><span lang="de">{_marked(shipped, yours)}</span>'
                "</div>"
            )
        colour = AMBER if self.yours else GREY
        if self.same and self.passed:
            colour = GREEN
        return panel(body + prose(self.message), colour)

    def _rows(self) -> Iterable[tuple[str, str, str]]:
        return zip(self.english, self.shipped, self.yours, strict=True)


def translate_with(
    sentences: str | Iterable[str] = SENTENCES, **parts: Answer
) -> Comparison:
    """Translate with your code: `translate_with(attention=my_attention)`.

    Give any of attention, split_heads, merge_heads, padding_mask,
    causal_mask, sinusoidal_positions, embed, output_logits, layer_norm,
    feed_forward, residual, greedy_decode and beam_decode. The result shows
    itself in a notebook. A fault in your code is reported, not raised.
    """
    if not parts or callable(sentences):
        return Comparison(
            "Name the part to replace, as in "
            "`translate_with(attention=my_attention)`."
        )
    for name, part in parts.items():
        if name not in CALLERS:
            return Comparison(
                f"The model has no part called `{name}`. Its parts are "
                f"{', '.join(CALLERS)}."
            )
        if not callable(part):
            return Comparison(
                "Pass the function itself, without calling it: "
                f"`translate_with({name}=my_{name})`."
            )
    if isinstance(sentences, str) or not isinstance(sentences, Iterable):
        sentences = [sentences]
    with isolated(), torch.no_grad():
        try:
            return _compare(list(sentences), _Watched(parts))
        except LabError as error:
            return Comparison(str(error))


class _Watched:
    """A learner's parts, wrapped so that we can say what each one did."""

    def __init__(self, parts: dict[str, Answer]) -> None:
        self.parts = parts
        self.calls: Counter[str] = Counter()
        self.first_nan = ""

    def call(self, name: str, *arguments: Any) -> Any:
        self.calls[name] += 1
        result = self.parts[name](*arguments)
        if result is None:
            raise LabError(
                f"Your `{name}` returned None. Is a `return` missing?"
            )
        if any(tensor.isnan().any() for tensor in float_tensors(result)):
            self.first_nan = self.first_nan or name
        return result

    def search(
        self, name: str, step: Stepper, limits: Tensor, *rest: Any
    ) -> list[list[int]]:
        rest = rest[:2]  # the beam and alpha: the exercise has no look-ahead
        return [
            self.call(name, partial(_predict, step, row, limit), limit, *rest)
            for row, limit in enumerate(limits.tolist())
        ]

    def translate(
        self, english: list[str], beam: int, cache: bool
    ) -> list[str]:
        # A model of its own, since a faulty part may edit the weights.
        translator = Translator.shipped("transformer", "cpu")
        with contextlib.ExitStack() as stack:
            stack.enter_context(unfused(translator.model))
            # A faulty part makes the model loop, which the comparison shows.
            stack.enter_context(
                warnings.catch_warnings(action="ignore", category=CutShort)
            )
            swaps: dict[str, Answer] = {
                f"{CALLERS[name]}.{SEARCHES.get(name, name)}": partial(
                    self.search if name in SEARCHES else self.call, name
                )
                for name in self.parts
            }
            swaps["translator.generate"] = partial(generate, cache=cache)
            for place, part in swaps.items():
                stack.enter_context(patch(f"transformer_lab.{place}", part))
            return translator.translate(english, beam)


def _predict(step: Stepper, row: int, limit: int, prefix: list[int]) -> Tensor:
    """The next token's log-probabilities, for one sentence of the batch."""
    if len(prefix) > 2 * limit:
        raise LabError(
            "Your search ran far past `limit`, so it was stopped. What "
            "ends a sentence that never produces EOS?"
        )
    # A stepper follows the rows of its last call, so use a fresh copy.
    return copy.copy(step)(torch.tensor([prefix]), torch.tensor([row]))[0]


def _compare(english: list[str], watched: _Watched) -> Comparison:
    beams = [BEAMS[name] for name in BEAMS if name in watched.parts] or [5]
    # A cached step has one query, which hides most faults of a causal mask.
    caches = [False, True] if "causal_mask" in watched.parts else [True]
    if watched.parts.keys() & SEARCHES.keys():
        caches = [False]  # such a search may ask for prefixes in any order
    # The exercise's search never stops early, so neither may its yardstick.
    look_ahead = math.inf if "beam_decode" in watched.parts else LOOK_AHEAD
    ours = partial(generate, look_ahead=look_ahead)
    translator = Translator.shipped("transformer", "cpu")
    for beam, cache in [(beam, cache) for beam in beams for cache in caches]:
        with patch("transformer_lab.translator.generate", ours):
            shipped = translator.translate(english, beam)
        try:
            yours = watched.translate(english, beam, cache)
        except (Exception, SystemExit) as error:
            return Comparison(_explain(error), calls=dict(watched.calls))
        if yours != shipped:
            break
    if not watched.calls:
        return Comparison("Give an English sentence to translate.")

    counts = ", ".join(
        f"`{name}` " + ("once" if count == 1 else f"{count:,} times")
        for name, count in watched.calls.items()
    )
    changed = sum(a != b for a, b in zip(shipped, yours, strict=True))
    message = f"The model called your {counts}. "
    failed = [
        n
        for n, part in watched.parts.items()
        if not judge(n, find(n).key, part)
    ]
    if changed:
        message += f"{changed} of {len(yours)} translations changed."
    elif failed:
        message += (
            f"These sentences hide a fault: your `{failed[0]}` does not pass "
            "its check, which will say why."
        )
    else:
        message += "The German is the same, word for word."
    if watched.first_nan:
        message += f" NaN first came out of your `{watched.first_nan}`."
    calls = dict(watched.calls)
    return Comparison(message, english, shipped, yours, calls, not failed)


def _explain(error: BaseException) -> str:
    failure = describe(error)
    if failure.stub:
        return not_attempted(failure.stub)
    text = failure.text
    if not failure.place:
        text = text.replace(
            "Your code raised", "The model could not use your result:", 1
        )
    return f"Nothing was translated. {text}\n\n{failure.place}".strip()


def _marked(shipped: str, yours: str) -> str:
    """Your translation as HTML, with the words that changed marked."""
    words = yours.split()
    matcher = SequenceMatcher(a=shipped.split(), b=words, autojunk=False)
    runs = []
    for change, _, _, start, end in matcher.get_opcodes():
        if text := escape(" ".join(words[start:end])):
            runs.append(text if change == "equal" else f"<mark>{text}</mark>")
    return " ".join(runs) or "<i>nothing</i>"
