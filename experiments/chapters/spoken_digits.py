"""Chapter 31's recogniser of spoken digits, from three more seeds.

Run with: python -m experiments.chapters.spoken_digits

The strings, the model and the training are the chapter's own cells. Each model
is scored on strings of held-out recordings: its word error rate, and how much
of its cross-attention falls on the right word, beside three controls. A seed
takes about 40 seconds on one core. Finished seeds are kept in
runs/spoken_digits/; delete that folder to start again.
"""

from typing import Any

import torch

from experiments.recording import record_seeds
from tools.notebooks.cells import definitions

SEEDS = [1, 2, 3]  # the chapter runs seed 0


def study(chapter: dict[str, Any], seed: int) -> dict[str, Any]:
    recordings = chapter["load_digits"]()
    model = chapter["trained"](recordings["train"], seed)
    singles, test = (
        chapter["strings_from"](recordings["test"], 200, count)
        for count in (1, 3)
    )
    return {
        "errors": {
            "one digit": chapter["listening_errors"](model, singles),
            "three digits": chapter["listening_errors"](model, test),
        },
        "on the right word": chapter["alignment"](model, test),
    }


def main() -> None:
    torch.set_num_threads(1)
    chapter = definitions("31")
    record_seeds("spoken_digits", lambda seed: study(chapter, seed), SEEDS)


if __name__ == "__main__":
    main()
