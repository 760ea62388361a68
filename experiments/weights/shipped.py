"""Score the two caption models on every Multi30k set, by both protocols.

Run with: python -m experiments.weights.shipped
"""

import time

from experiments.recording import record
from experiments.scoring import scores
from transformer_lab.translator import Translator

SPLITS = ("validation", "test2016", "test2017", "mscoco")


def main() -> None:
    started = time.time()
    results = {}
    for name in ("transformer", "bahdanau"):
        translator = Translator.shipped(name, "cpu")
        results[name] = {
            split: scores(translator, split, tokenised=True)
            for split in SPLITS
        }
    record("shipped", results, started, [])


if __name__ == "__main__":
    main()
