"""Train the everyday model, and ship it if it beats the one that is there.

Run with: python -m experiments.gpu [--minutes 8]

It uses a GPU if there is one, and otherwise the CPU. Stop it at any time, or
give it --minutes, and run it again to go on; exit status 75 means unfinished.
It needs pytest and the data, but no notebook package.
"""

import argparse
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

import torch

from experiments.recording import record
from experiments.scoring import scores_on
from experiments.weights.efficiency import efficiency
from transformer_lab import model_folder
from transformer_lab.data.corpora import Corpus, load_corpus
from transformer_lab.data.text import Pair
from transformer_lab.devices import pick_device
from transformer_lab.errors import LabError
from transformer_lab.results import FOLDER
from transformer_lab.training import train_translator
from transformer_lab.translator import SHIPPED, Translator

NAME, SEED = "everyday", 0
PENALTIES = (0.6, 1.0, 1.4)
UNFINISHED = 75


def run_gpu_tests() -> None:
    """The project's own pytest options load plugins that need nbval."""
    options = "-m pytest -q -o addopts= -p tests.needs tests/test_gpu.py"
    root = Path(__file__).parents[1]
    if subprocess.run([sys.executable, *options.split()], cwd=root).returncode:
        raise LabError("The GPU tests failed, so nothing was trained.")


def train_for_a_while(
    corpus: Corpus, options: argparse.Namespace, seconds: float | None
) -> Translator:
    alarm = threading.Timer(seconds or 0, signal.raise_signal, [signal.SIGINT])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if seconds is not None:
        alarm.start()
    try:
        return train_translator(
            corpus,
            options.out,
            options.recipe,
            steps=options.steps,
            seed=SEED,
            device=options.device,
            resume=True,
        )
    finally:
        alarm.cancel()


def promote(
    trained: Translator, validation: list[Pair], folder: Path
) -> dict[str, Any]:
    """Save the weights in `folder` if they score better than those there."""

    def bleu(translator: Translator) -> float:
        return scores_on(translator, validation)["bleu"]["score"]

    trained.model.half().float()  # score them as they would ship
    by_penalty = {}
    for penalty in PENALTIES:
        trained.config["length_penalty"] = penalty
        by_penalty[penalty] = bleu(trained)
    best = max(by_penalty, key=by_penalty.__getitem__)
    trained.config["length_penalty"] = best
    to_beat = None
    if (folder / model_folder.CONFIG).exists():
        device = trained.model.embedding.weight.device
        to_beat = bleu(Translator.load(folder, device))
    if promoted := to_beat is None or by_penalty[best] > to_beat:
        parts = trained.model, trained.tokenizer, trained.config
        model_folder.save(folder, *parts, torch.float16)
    return {
        "validation_bleu_by_length_penalty": by_penalty,
        "validation_bleu_to_beat": to_beat,
        "promoted": promoted,
    }


def run(options: argparse.Namespace) -> None:
    began, device = time.time(), pick_device(options.device)
    if not (options.out / "checkpoint.pt").exists():
        run_gpu_tests()  # without a GPU, each is skipped
    corpus, seconds = load_corpus(options.corpus), None
    if options.minutes is not None:
        seconds = max(began + 60 * options.minutes - time.time(), 0)
    trained = train_for_a_while(corpus, options, seconds)
    history = trained.config["history"]
    results = {
        "parameters": sum(p.numel() for p in trained.model.parameters()),
        "steps": trained.config["settings"]["steps"],
        "seconds": round(history["seconds"]),
        "trained_on": trained.config["hardware"],
        **promote(trained, corpus.validation, options.models / NAME),
    }
    print(results, flush=True)
    if device.type == "cuda":
        results |= efficiency(trained, corpus)
    # A run that lost leaves its figures beside its own weights.
    folder = options.results if results["promoted"] else options.out
    started = time.time() - history["seconds"]
    record(f"train_{NAME}", results, started, [SEED], str(device), folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, help="stop training after so long")
    add("--device", help="default: cuda if it works, or cpu")
    add("--corpus", default=NAME)
    add("--recipe", default=NAME)
    add("--steps", type=int, help="default: the recipe's")
    add("--out", type=Path, default=Path("runs/shipped", NAME))
    add("--models", type=Path, default=SHIPPED, help="where weights ship")
    add("--results", type=Path, default=FOLDER, help="where results go")
    try:
        run(parser.parse_args())
    except LabError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("Unfinished: run the same command again.")
        sys.exit(UNFINISHED)


if __name__ == "__main__":
    main()
