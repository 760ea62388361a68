"""Chapter 26's mixtures of experts, against dense feed-forward networks.

Run with: python -m experiments.chapters.mixture_of_experts

The data, the models and the training are the chapter's own cells. Every model
tries the same learning rates with seed 0, and goes on doubling or halving
while the best on validation text is at an end of those tried. That rate is
then run with three other seeds, which alone are scored on the test text. It
takes about nine minutes on one core. Finished runs are kept in
runs/mixture_of_experts/; delete that folder to start again.
"""

import time
from functools import partial
from typing import Any

import torch

from experiments.recording import kept, record
from tools.notebooks.cells import definitions

TUNING_SEED = 0  # the chapter's own
SEEDS = [1, 2, 3]
RATES = [0.02, 0.04, 0.08]
MODELS = {  # hidden units, experts, and the weight of the balancing loss
    "dense, 68": (68, 1, 0.0),
    "dense, 264": (264, 1, 0.0),
    "dense, 1056": (1056, 1, 0.0),
    "8, α = 0": (32, 8, 0.0),
    "8, α = 0.01": (32, 8, 0.01),
    "8, α = 0.1": (32, 8, 0.1),
    "32, α = 0.1": (32, 32, 0.1),
}


def one_run(
    chapter: dict[str, Any], name: str, seed: int, rate: float
) -> dict[str, Any]:
    work = partial(train_and_score, chapter, name, seed, rate)
    return kept(f"mixture_of_experts/{name} {rate} {seed}", work)


def train_and_score(
    chapter: dict[str, Any], name: str, seed: int, rate: float
) -> dict[str, Any]:
    hidden, count, alpha = MODELS[name]
    score = chapter["score"]
    penalty = chapter["balance"](alpha) if alpha else None
    started = time.process_time()
    model = chapter["trained"](hidden, count, penalty, seed, rate)
    run = {"seed": seed, "rate": rate}
    run["seconds"] = round(time.process_time() - started, 1)
    run["validation"] = round(score(model), 4)
    details: dict[str, Any] = {}
    if seed != TUNING_SEED:
        run["test"] = round(score(model, chapter["test_pieces"]), 4)
    if count > 1:
        loads = torch.stack(model.loads[-50:]).mean(dim=0)
        details["loads"] = [round(load, 4) for load in loads.tolist()]
    if count == 8:
        details["guessable"] = {
            told: round(chapter["guessable"](model, clue), 3)
            for told, clue in chapter["clues"].items()
        }
        details["misrouted"] = round(score(chapter["misrouted"](model)), 4)
    return run | details


def study(chapter: dict[str, Any], name: str) -> dict[str, Any]:
    rates = list(RATES)
    while True:
        tuning = [one_run(chapter, name, TUNING_SEED, rate) for rate in rates]
        best = min(tuning, key=lambda run: run["validation"])["rate"]
        if rates[0] < best < rates[-1]:
            break
        rates = sorted([*rates, best / 2 if best == rates[0] else best * 2])
    hidden, count, _ = MODELS[name]
    size, flops = chapter["costs"](chapter["feed_forward"](hidden, count))
    return {
        "parameters": size,
        "flops": flops,
        "tuning": tuning,
        "runs": [one_run(chapter, name, seed, best) for seed in SEEDS],
    }


def main() -> None:
    torch.set_num_threads(1)
    chapter = definitions("26")
    chapter["test_pieces"] = chapter["cut"](chapter["texts"]("test2016"), 1000)
    models = {name: study(chapter, name) for name in MODELS}
    seconds = sum(
        run["seconds"]
        for model in models.values()
        for run in model["tuning"] + model["runs"]
    )
    started = time.time() - seconds
    record("mixture_of_experts", {"models": models}, started, SEEDS)


if __name__ == "__main__":
    main()
