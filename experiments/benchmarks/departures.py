"""Departures from the 2017 recipe, one at a time, on validation data.

Run with: python -m experiments.benchmarks.departures
It takes 20 minutes of one CPU core.

Each rung keeps the changes before it, and all make the same number of updates.
`caption` passes many times over a corpus that is small for its model. To do
that cheaply, this takes a small model and a small part of Multi30k.
"""

import time
from dataclasses import asdict, replace
from typing import Any

from experiments.recording import record
from experiments.scoring import scores
from transformer_lab.data.corpora import Corpus, multi30k
from transformer_lab.models import TransformerConfig
from transformer_lab.training import (
    Settings,
    train_translator,
    validation_loss,
)
from transformer_lab.training.recipes import Recipe

PAIRS, STEPS, WIDTH, WARMUP, SEED = 4000, 1400, 96, 400, 0


def ladder() -> dict[str, Recipe]:
    recipe = Recipe(
        model=TransformerConfig(2000, WIDTH, 4, 2 * WIDTH, 2, 2, 0.2, False),
        settings=Settings(
            steps=STEPS,
            schedule="inverse-root",
            warmup=WARMUP,
            learning_rate=(WIDTH * WARMUP) ** -0.5,  # the paper's equation 3
            clip=0.0,
            smoothing=0.1,
            average=5,
        ),
    )
    rungs = {"2017": recipe}

    def add(name: str, part: str | None, **changes: Any) -> None:
        nonlocal recipe
        if part:
            changes = {part: replace(getattr(recipe, part), **changes)}
        rungs[name] = recipe = replace(recipe, **changes)

    add("pre-norm", "model", pre_norm=True)
    add(
        "schedule",
        "settings",
        schedule="linear",
        warmup=50,
        weight_decay=0.1,
        clip=1.0,
        average=1,
    )
    add("Muon", "settings", optimiser="muon")
    add("splitting", None, splitting=0.05)
    add("both ways", None, two_way=0.5)
    add("consistency", "settings", consistency=2.0)
    return rungs


def climb(name: str, recipe: Recipe) -> dict[str, Any]:
    corpus = Corpus(multi30k("train")[:PAIRS], [])
    translator = train_translator(
        corpus, f"runs/departures/{name}", recipe, seed=SEED, resume=True
    )
    encode = translator.tokenizer.encode
    examples = [(encode(s), encode(t)) for s, t in multi30k("validation")]
    loss = round(validation_loss(translator.model, examples), 4)
    result = scores(translator, "validation", beam=1)
    print(f"{name}: loss {loss}, BLEU {result['bleu']['score']}", flush=True)
    return {
        "change": name,
        "steps": STEPS,
        "validation_loss": loss,
        **result,
        "recipe": asdict(recipe),
    }


def main() -> None:
    started = time.time()
    rungs = [climb(name, recipe) for name, recipe in ladder().items()]
    results = {"pairs": PAIRS, "split": "validation", "rungs": rungs}
    record("departures", results, started, [SEED], device=None)


if __name__ == "__main__":
    main()
