"""Chapter 24's one-file translator, trained as it trains itself.

Run with: python -m experiments.chapters.tiny_translator
"""

import argparse
import time
from typing import Any

from sacrebleu.metrics import BLEU

from experiments.recording import record
from experiments.scoring import with_interval
from transformer_lab.data.corpora import multi30k
from transformer_lab.exercises.ch24.tiny_translator import train, translate

EPOCHS, DROPOUT = 6, 0.05  # the file's own defaults


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    started, clock = time.time(), time.process_time()
    model, tokenizer = train(EPOCHS, DROPOUT)
    results: dict[str, Any] = {
        "epochs": EPOCHS,
        "dropout": DROPOUT,
        "parameters": sum(p.numel() for p in model.parameters()),
        "training_seconds": round(time.time() - started, 1),
        "training_cpu_seconds": round(time.process_time() - clock, 1),
        "beam": 5,
    }
    for split in ("validation", "test2016"):
        english, german = zip(*multi30k(split), strict=True)
        found = translate(model, tokenizer, english)
        results[split] = with_interval(BLEU(), found, list(german))
        print(split, results[split], flush=True)
    record("tiny_translator", results, started, [0], device=None)


if __name__ == "__main__":
    main()
