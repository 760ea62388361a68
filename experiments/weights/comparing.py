"""Deciding on validation data whether new weights should ship."""

import warnings
from statistics import mean
from typing import Any

import torch

from transformer_lab import Translator
from transformer_lab.data.text import Pair
from transformer_lab.errors import CutShort
from transformer_lab.metrics import score
from transformer_lab.model_folder import quantise

# At 2.0, BLEU rises a little more, but only because translations get longer:
# some then repeat or invent a clause.
PENALTIES = (0.6, 1.0, 1.4)
MOST = 1000  # evenly spaced pairs of each set


def bleus(
    translator: Translator, sets: dict[str, list[Pair]], beam: int = 5
) -> dict[str, float]:
    """Cased sacreBLEU, for each set and as their mean."""
    found = {}
    for name, pairs in sets.items():
        english, german = zip(
            *pairs[:: max(len(pairs) // MOST, 1)], strict=True
        )
        with warnings.catch_warnings(action="ignore", category=CutShort):
            translated = translator.translate(english, beam)
        found[name] = score(translated, german).bleu
    found["mean"] = mean(found.values())
    return {name: round(bleu, 2) for name, bleu in found.items()}


def compare(
    trained: Translator, rival: Translator, sets: dict[str, list[Pair]]
) -> dict[str, Any]:
    """Leaves `trained` as it would ship: in 8 bits, with its best penalty."""
    by_penalty = {}
    for penalty in PENALTIES:
        trained.config["length_penalty"] = penalty
        by_penalty[penalty] = bleus(trained, sets)
    best = max(by_penalty, key=lambda penalty: by_penalty[penalty]["mean"])
    trained.config["length_penalty"] = best
    with torch.no_grad():
        for matrix in trained.model.parameters():
            if matrix.dim() == 2:
                numbers, scales = quantise(matrix)
                matrix.copy_(numbers * scales[:, None])
    new, old = bleus(trained, sets), bleus(rival, sets)
    return {
        "validation": {
            "float32_by_length_penalty": by_penalty,
            "in_8_bits": new,
            "to_beat": old,
        },
        "promoted": new["mean"] > old["mean"],
    }


def summary(translator: Translator) -> dict[str, Any]:
    """The last run that trained these weights."""
    config = translator.config
    return {
        "parameters": sum(p.numel() for p in translator.model.parameters()),
        "steps": config["settings"]["steps"],
        "tokens": config["history"]["tokens"],
        "seconds": round(config["history"]["seconds"]),
        "trained_on": config["hardware"],
    }


def runs_of(translator: Translator) -> list[dict[str, Any]]:
    """Every run that trained these weights, from their random start."""
    return translator.config.get("runs") or [summary(translator)]
