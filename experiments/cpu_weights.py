"""Train a shipped model on a CPU, and write its weights.

Run with: python -m experiments.cpu_weights transformer | bahdanau

The Transformer takes an hour and a half of two cores. It can be stopped and
run again. `python -m experiments.shipped` then scores the test sets.
"""

import argparse
import time

import torch

from experiments.recording import record
from experiments.scoring import scores
from transformer_lab import model_folder
from transformer_lab.data.corpora import load_corpus
from transformer_lab.training import train_translator
from transformer_lab.translator import SHIPPED

SEED = 0
PENALTIES = (1.0, 1.3, 1.6)
RECIPE_OF = {"transformer": "best", "bahdanau": "bahdanau"}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a shipped model.")
    parser.add_argument("model", choices=list(RECIPE_OF))
    name = parser.parse_args().model
    trained = train_translator(
        load_corpus("multi30k"),
        f"runs/shipped/{name}",
        RECIPE_OF[name],
        seed=SEED,
        device="cpu",
        resume=True,
    )
    model, about = trained.model, trained.config
    started = time.time() - about["history"]["seconds"]
    bleu = {}
    for penalty in PENALTIES:
        about["length_penalty"] = penalty
        bleu[penalty] = scores(trained, "validation")["bleu"]["score"]
    about["length_penalty"] = max(bleu, key=bleu.__getitem__)
    folder = SHIPPED / name
    model_folder.save(folder, model, trained.tokenizer, about, torch.float16)
    results = {
        "parameters": sum(p.numel() for p in model.parameters()),
        "steps": about["settings"]["steps"],
        "seconds": round(about["history"]["seconds"]),
        "validation_bleu_by_length_penalty": bleu,
    }
    print(results)
    record(f"train_{name}", results, started, [SEED])


if __name__ == "__main__":
    main()
