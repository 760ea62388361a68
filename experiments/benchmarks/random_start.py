"""`quick` again, from random weights where it would start from counts.

Run with: python -m experiments.benchmarks.random_start
"""

import tempfile
import time
from dataclasses import replace

from experiments.recording import record
from experiments.scoring import scores
from transformer_lab.data.corpora import load_corpus
from transformer_lab.training import RECIPES, train_translator

SEED = 0


def main() -> None:
    started = time.time()
    recipe = replace(RECIPES["quick"], counted=False)
    with tempfile.TemporaryDirectory() as out:
        corpus = load_corpus("multi30k")
        trained = train_translator(corpus, out, recipe, seed=SEED)
    results = {
        "steps": trained.config["settings"]["steps"],
        "validation": scores(trained, "validation"),
    }
    record("random_start", results, started, [SEED], None)


if __name__ == "__main__":
    main()
