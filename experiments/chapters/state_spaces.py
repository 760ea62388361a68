"""Chapter 27's comparisons, tuned alike and run from three more seeds.

Run with: python -m experiments.chapters.state_spaces

The tasks, the layers and the training are the chapter's own cells. Each model
tries three learning rates from seed 0, and keeps the best on validation texts.
It is then trained from three other seeds, and scored on test texts. All of it
takes about ten minutes on one core. Finished runs are kept in
runs/state_spaces/; delete that folder to start again.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from experiments.recording import kept, record
from tools.notebooks.cells import definitions
from transformer_lab.models.language_model import LanguageModel

SEEDS = [1, 2, 3]
RATES = [0.01, 0.03, 0.1]
ITEMS = [2, 4, 8, 12, 16]
GAPS = [2**power for power in range(9)]
VALIDATION = 1000  # the seed of those texts; the chapter's tests use 2000


def scored(name: str, work: Callable[[], Any]) -> dict[str, Any]:
    """The result of `work` and its CPU seconds, from disk if it has run."""

    def timed() -> dict[str, Any]:
        started = time.process_time()
        return {"score": work(), "seconds": time.process_time() - started}

    return kept(f"state_spaces/{name}", timed)


def study(
    name: str,
    fit: Callable[..., Any],
    validate: Callable[[Any], float],
    test: Callable[[Any], list[float]],
    rates: list[float] = RATES,
) -> dict[str, Any]:
    """Choose a rate, if there is a choice, and then test each seed."""

    def trial(rate: float) -> float:
        return round(validate(fit(seed=0, rate=rate)), 2)

    def final(seed: int) -> list[float]:
        return [round(score, 1) for score in test(fit(seed=seed, rate=best))]

    trials = {
        rate: scored(f"{name} rate {rate}", partial(trial, rate))
        for rate in (rates if len(rates) > 1 else [])
    }
    best = max(trials, key=lambda r: trials[r]["score"], default=rates[0])
    runs = [scored(f"{name} seed {s}", partial(final, s)) for s in SEEDS]
    return {
        "validation": {rate: run["score"] for rate, run in trials.items()},
        "rate": best,
        "test": [run["score"] for run in runs],
        "seconds": round(sum(r["seconds"] for r in [*trials.values(), *runs])),
    }


def designs(chapter: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    def mamba(**options: Any) -> Any:
        layers = (chapter["MambaLayer"](**options) for _ in range(2))
        return chapter["Stack"](*layers)

    def plain() -> Any:
        return LanguageModel(34, width=32, heads=1, layers=2, length=48)

    return {
        **chapter["DESIGNS"],
        "no selection": partial(mamba, selective=False),
        "state of 4": partial(mamba, size=4),
        "no convolution": plain,
    }


def compare(chapter: dict[str, Any], name: str) -> dict[str, Any]:
    """Every design on one task, and two again with four times the steps."""
    task, accuracy = chapter[name], chapter["accuracy"]
    scoring: dict[str, Any] = {
        "validate": lambda model: accuracy(model, task, 16, VALIDATION),
        "test": lambda model: [accuracy(model, task, n) for n in ITEMS],
    }
    fits = {
        label: partial(chapter["trained"], design, task)
        for label, design in designs(chapter).items()
    }
    results = {
        label: study(f"{name} {label}", fit, **scoring)
        for label, fit in fits.items()
    }
    for label in ("Mamba", "state of 4"):
        results[f"{label}, longer"] = study(
            f"{name} {label} longer",
            partial(fits[label], steps=1600),
            rates=[results[label]["rate"]],
            **scoring,
        )
    return results


def main() -> None:
    torch.set_num_threads(1)
    chapter = definitions("27")
    accuracy, latest = chapter["accuracy"], chapter["latest"]
    tasks = {
        "latest": {
            label: study(
                f"latest {label}",
                partial(chapter["listener"], label == "selective"),
                lambda model: accuracy(model, latest, 64, VALIDATION),
                lambda model: chapter["by_gap"](model, GAPS).tolist(),
            )
            for label in ("selective", "time-invariant")
        },
        **{name: compare(chapter, name) for name in ("recall", "copying")},
    }
    spent = sum(m["seconds"] for task in tasks.values() for m in task.values())
    results = {"items": ITEMS, "gaps": GAPS, **tasks}
    record("state_spaces", results, time.time() - spent, SEEDS)


if __name__ == "__main__":
    main()
