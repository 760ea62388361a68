"""Chapter 22's sweep of language models over sizes and amounts of text.

Run with: python -m experiments.chapters.scaling_laws [sweep | forecast]

`forecast` tests the method on text that played no part in choosing it: the
German captions. For each of three seeds it sweeps the small corner, fits
Chinchilla's formula by least squares, prints the prediction for one larger
run, and then makes that run. It makes the English larger run too.

The data, the training recipe and the fit are the chapter's own cells. Every
run has a complete schedule of its own, and reads no row twice. Finished runs
are kept in runs/scaling_laws, so an interrupted sweep carries on. Delete that
folder to start anew.
"""

import argparse
import time
from functools import cache, partial
from typing import Any

import torch

from experiments.recording import kept, record
from tools.notebooks.cells import definitions
from transformer_lab.models.language_model import LanguageModel

WIDTHS = (4, 8, 14, 24, 40, 64)  # each about doubles the parameters
TOKENS = tuple(2**power for power in range(15, 21))
CORNER = [(width, tokens) for tokens in TOKENS[:4] for width in WIDTHS[2:]]
LARGER_WIDTH = 128
LARGER_TOKENS = {"en": 2**21, "de": 3 * 2**19}  # nearly all that there is
SEEDS = [0, 1, 2]


@cache
def chapter() -> dict[str, Any]:
    names = definitions("22")
    return names | {"read": cache(names["read"])}


def train(language: str, seed: int, width: int, tokens: int) -> dict[str, Any]:
    text, unseen = chapter()["read"](language)
    if tokens > text[:, 1:].numel():
        raise ValueError(f"The text is shorter than {tokens:,} tokens.")
    started = time.process_time()
    model = chapter()["trained"](width, text, tokens, seed)
    run = {
        "width": width,
        "parameters": sum(p.numel() for p in model.parameters()),
        "in_layers": sum(p.numel() for p in model.layers.parameters()),
        "tokens": tokens,
        "loss": round(chapter()["loss_on"](unseen, model), 4),
        "cpu_seconds": round(time.process_time() - started, 1),
    }
    print(language, seed, run, flush=True)
    return run


def measure(*run: Any) -> dict[str, Any]:
    name = "_".join(map(str, run))
    return kept(f"scaling_laws/{name}", partial(train, *run))


def sweep() -> dict[str, Any]:
    runs = [measure("en", 0, w, tokens) for tokens in TOKENS for w in WIDTHS]
    return {"widths": WIDTHS, "tokens": TOKENS, "runs": runs}


def german(seed: int) -> dict[str, Any]:
    runs = [measure("de", seed, *run) for run in CORNER]
    n, d, loss = (
        torch.tensor([run[key] for run in runs], dtype=torch.float64)
        for key in ("parameters", "tokens", "loss")
    )
    model = LanguageModel(1000, LARGER_WIDTH, heads=2, layers=1, length=32)
    size = sum(p.numel() for p in model.parameters())
    law, tokens = chapter()["fit"](n, d, loss), LARGER_TOKENS["de"]
    expected = chapter()["predict"](law, size, tokens)
    print(f"Forecast: {expected:.3f}", flush=True)
    larger = measure("de", seed, LARGER_WIDTH, tokens)
    return {"corner": runs, "forecast": expected, "larger": larger}


def forecast() -> dict[str, Any]:
    return {
        "german": [german(seed) for seed in SEEDS],
        "english": measure("en", 0, LARGER_WIDTH, LARGER_TOKENS["en"]),
    }


def main() -> None:
    stages = {"sweep": sweep, "forecast": forecast}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=stages)
    stage = parser.parse_args().stage
    torch.set_num_threads(1)
    started = time.time()
    results = stages[stage]()
    record(
        f"scaling_laws_{stage}",
        results,
        started,
        SEEDS if stage == "forecast" else [0],
    )


if __name__ == "__main__":
    main()
