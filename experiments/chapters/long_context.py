"""Chapter 23's readers of lists, from five more seeds.

Run with: python -m experiments.chapters.long_context

The task, the model and the training are the chapter's own cells. Readers learn
on lists of up to 16 facts, and are tested on fresh lists of 16 and of 64: as
they are, with a window, with squeezed positions, and after more training on
long lists. A seed takes about half a minute on one core. Finished seeds are
kept in runs/long_context/; delete that folder to start again.
"""

from typing import Any

import torch

from experiments.recording import record_seeds
from tools.notebooks.cells import definitions

SEEDS = [1, 2, 3, 4, 5]  # the chapter runs seed 0


def study(chapter: dict[str, Any], seed: int) -> dict[str, Any]:
    """Each reader's accuracy by position, for each length of list."""
    trained, altered = chapter["trained"], chapter["altered"]
    rotary = trained(seed)
    readers = {
        "no positions": trained(seed, pace=0),
        "rotary": rotary,
        "one group": trained(seed, shared=True),
        "window": altered(rotary, window=24),
        "squeezed": altered(rotary, pace=1 / 3),
        "asked evenly": chapter["lengthened"](rotary),
        "asked at the ends": chapter["lengthened"](rotary, ends=True),
    }

    def scores(reader: Any, facts: int) -> dict[str, list[float]]:
        back, up = (
            [round(share, 3) for share in curve.tolist()]
            for curve in chapter["accuracy"](reader, facts)
        )
        return {"back": back, "up": up}

    return {
        name: {str(facts): scores(reader, facts) for facts in (16, 64)}
        for name, reader in readers.items()
    }


def main() -> None:
    torch.set_num_threads(1)
    chapter = definitions("23")
    record_seeds(
        "long_context", lambda seed: {"readers": study(chapter, seed)}, SEEDS
    )


if __name__ == "__main__":
    main()
