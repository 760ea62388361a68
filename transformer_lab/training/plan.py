"""Every choice of one run: a recipe, fitted to a corpus.

A checkpoint keeps it, so a resumed run goes on as it began even if its recipe
has changed since.
"""

import heapq
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from transformer_lab import model_folder
from transformer_lab.data.encoded import Encoded
from transformer_lab.data.typed import Conventions
from transformer_lab.training.ensemble import shared_steps
from transformer_lab.training.recipes import Recipe
from transformer_lab.training.settings import Settings
from transformer_lab.translator import Translator

MULTI30K_TOKENS = 500_000  # about; the size for which `epochs` is given
PART = 50_000  # pairs, at most, that are shuffled and batched together


@dataclass(frozen=True, kw_only=True)
class Request:
    """What was asked for. Only the same request may resume a run."""

    data: str  # a digest of the corpus
    recipe: str | dict[str, Any]
    steps: int | None
    seed: int
    accumulate: int | None
    start: str | None  # a digest of the model that is fine-tuned
    processes: int

    def stored(self) -> dict[str, Any]:
        fields = asdict(self)
        fields["from"] = fields.pop("start")  # the command line's name
        return fields


@dataclass(frozen=True, kw_only=True)
class Plan:
    model: model_folder.Shape
    settings: Settings
    conventions: Conventions | None  # None: the model reads text as it is
    augmented: bool
    splitting: float
    two_way_epochs: int
    parts: int  # an epoch is prepared in so many parts
    length_penalty: float
    length_ratio: float

    def stored(self) -> dict[str, Any]:
        """As plain values, which a checkpoint can hold without pickle."""
        return asdict(self) | {"model": model_folder.describe(self.model)}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Plan":
        rules = stored["conventions"]
        typed: dict[str, Any] = {
            "model": model_folder.described(stored["model"]),
            "settings": Settings(**stored["settings"]),
            "conventions": rules and Conventions(**rules),
        }
        return cls(**stored | typed)


def fitted(
    recipe: Recipe,
    tokens: int,
    steps: int | None = None,
    accumulate: int | None = None,
    processes: int = 1,
) -> Settings:
    """Settings for a corpus of so many tokens (each pair's longer side).

    A small corpus gets smaller batches and more epochs, and a large one
    fewer epochs. An update has the same size however it is shared out.
    """
    settings = recipe.settings
    update = settings.batch_tokens * settings.accumulate
    if recipe.epochs is not None:
        update = min(update, max(tokens // 50, 256))
        stretch = min(math.sqrt(MULTI30K_TOKENS / tokens), 10)
        epochs = max(recipe.epochs * stretch, 1)
        steps = steps or math.ceil(epochs * max(tokens / update, 1))
    steps = steps or settings.steps
    accumulate = accumulate or max(settings.accumulate // processes, 1)
    return replace(
        settings,
        steps=steps,
        warmup=min(settings.warmup, steps // 3),
        accumulate=accumulate,
        batch_tokens=max(update // (accumulate * processes), 1),
    )


def make_plan(
    recipe: Recipe,
    request: Request,
    examples: Encoded,
    vocabulary: int,
    conventions: Conventions | None,
    start: Translator | None,
) -> Plan:
    """A run that fine-tunes keeps the shape and the search of its `start`."""
    tokens, processes = examples.tokens, request.processes
    _, steps = shared_steps(recipe, request.steps)
    settings = fitted(recipe, tokens, steps, request.accumulate, processes)
    update = settings.batch_tokens * settings.accumulate * processes
    old = start.config if start else {}
    return Plan(
        model=start.model.config
        if start
        else replace(recipe.model, vocabulary=vocabulary),
        settings=replace(settings, seed=request.seed),
        conventions=conventions,
        augmented=bool(conventions) and recipe.typed,
        splitting=recipe.splitting,
        two_way_epochs=int(
            recipe.two_way * (settings.steps * update / tokens)
        ),
        parts=math.ceil(len(examples) / PART),
        length_penalty=old.get("length_penalty", recipe.length_penalty),
        length_ratio=max(length_ratio(examples), old.get("length_ratio", 2.0)),
    )


def length_ratio(examples: Encoded) -> float:
    """Target tokens to allow for each source token, besides the ten spare.

    Half as many again as all but one pair in a thousand need.
    """
    needed = ((len(t) - 10) / max(len(s), 1) for s, t in examples)
    return round(
        1.5 * heapq.nlargest(len(examples) // 1000 + 1, needed)[-1], 2
    )
