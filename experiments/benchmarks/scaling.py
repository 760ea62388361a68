"""Time and peak memory at Multi30k's size and at ten times that.

Run with: python -m experiments.benchmarks.scaling

The model is tiny, so that what grows with the data stands out: reading,
splitting, the vocabulary, encoding, batching, and the stream of lines through
`translate`. The model that translates has learnt only the first letter of each
target, or decoding would drown the rest. So these figures show growth, and are
not the speed of a real model. Each measurement is a fresh process, start-up
included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from transformer_lab.data.corpora import multi30k
from transformer_lab.data.text import Pair

SEED = 0
FACTORS = (1, 10)


def write_copies(pairs: list[Pair], factor: int, folder: Path) -> None:
    """Number each copy, or the reader would drop it as a repeat."""
    folder.mkdir()
    with (
        (folder / "pairs.tsv").open("w", encoding="utf-8") as table,
        (folder / "source.txt").open("w", encoding="utf-8") as sources,
    ):
        for copy in range(factor):
            for source, target in pairs:
                table.write(f"{copy} {source}\t{copy} {target}\n")
                sources.write(f"{copy} {source}\n")


def train_on(folder: Path, steps: int) -> None:
    # Imported in the child alone: a child's peak starts from its parent's.
    from transformer_lab.data.readers import read_corpus
    from transformer_lab.models import TransformerConfig
    from transformer_lab.training import Settings, train_translator
    from transformer_lab.training.recipes import Recipe

    recipe = Recipe(
        model=TransformerConfig(1000, 32, 2, 64, 1, 1, dropout=0.0),
        settings=Settings(steps=steps, batch_tokens=1024, learning_rate=0.01),
    )
    corpus = read_corpus(pairs=folder / "pairs.tsv")
    train_translator(corpus, folder / "model", recipe, seed=SEED, device="cpu")


def measure(arguments: list[str | Path], output: Path) -> dict[str, float]:
    """Run `python -m ...` to its end, with its output going to a file."""
    before = time.perf_counter()
    with output.open("wb") as file:
        child = subprocess.Popen(
            [sys.executable, "-m", *arguments], stdout=file
        )
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    unit = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss, in bytes
    return {
        "seconds": round(time.perf_counter() - before, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_megabytes": round(usage.ru_maxrss * unit / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pairs", type=int, help="try so many; record nothing"
    )
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--train-on", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train_on:
        return train_on(options.train_on, options.steps)

    started = time.time()
    pairs = multi30k("train")[: options.pairs]
    train: list[str | Path] = [
        "experiments.benchmarks.scaling",
        f"--steps={options.steps}",
    ]
    sizes = []
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output.txt")
        # One model does all the translating, so that only the input differs.
        terse = Path(scratch, "terse")
        starts = [(s, t[0]) for s, t in pairs[:3000]]
        write_copies(starts, 1, terse)
        measure([*train, "--train-on", terse], output)
        translate: list[str | Path] = [
            *"transformer_lab translate --beam 1 --device cpu".split(),
            f"--model={terse}/model",
        ]
        for factor in FACTORS:
            folder = Path(scratch, str(factor))
            write_copies(pairs, factor, folder)
            size = {
                "factor": factor,
                "pairs": factor * len(pairs),
                "train": measure([*train, "--train-on", folder], output),
                "translate": measure(
                    [*translate, folder / "source.txt"], output
                ),
            }
            with output.open("rb") as lines:
                assert sum(1 for _ in lines) == size["pairs"]
            print(json.dumps(size), flush=True)
            sizes.append(size)

    if options.pairs is None:
        from experiments.recording import record

        results = {
            "model": "Transformer, width 32, 1 + 1 layers, 1,000 pieces",
            "steps": options.steps,
            "beam": 1,
            "translations": "the first letter of each target",
            "sizes": sizes,
        }
        record("scaling", results, started, [SEED])


if __name__ == "__main__":
    main()
