"""Train the everyday model, and ship it if it beats the one that is there.

Run with: python -m experiments.gpu [--minutes 9] [--from MODEL]

It uses a GPU if there is one, and otherwise the CPU. Stop it at any time, or
give it --minutes, and run it again to go on; exit status 75 means unfinished.
It needs pytest and the prepared corpus, but no network or notebook package.
"""

import argparse
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from experiments.recording import record
from experiments.weights import shards
from experiments.weights.comparing import compare, runs_of, summary
from transformer_lab import checkpoints, model_folder
from transformer_lab.data.corpora import Corpus
from transformer_lab.devices import pick_device
from transformer_lab.errors import LabError
from transformer_lab.models import TransformerConfig
from transformer_lab.results import FOLDER
from transformer_lab.training import (
    RECIPES,
    train,
    train_translator,
)
from transformer_lab.training.recipes import Recipe
from transformer_lab.translator import SHIPPED, Translator

NAME, SEED = "everyday", 0
UNFINISHED = 75
# Of the 20 minutes, the rest go to two starts, the tests and the scores.
GPU_SECONDS = 840
_CPU = RECIPES["general"]
# A GPU makes tens of epochs, so the model needs dropout.
ON_GPU = replace(
    _CPU,
    model=TransformerConfig(12_000, 256, 4, 1024, 8, 2, dropout=0.1),
    settings=replace(
        _CPU.settings,
        batch_tokens=24_576,
        accumulate=1,
        learning_rate=0.003,
        warmup=400,
        sampling=1,
    ),
    epochs=None,
    splitting=0.02,
)


def run_gpu_tests() -> None:
    """The project's own pytest options load plugins that need nbval."""
    options = "-m pytest -q -o addopts= -p tests.needs tests/test_gpu.py"
    root = Path(__file__).parents[1]
    if subprocess.run([sys.executable, *options.split()], cwd=root).returncode:
        raise LabError("The GPU tests failed, so nothing was trained.")


def steps_in(seconds: float, recipe: Recipe, device: torch.device) -> int:
    """How many steps fit, going by a short trial on random tokens."""
    model = model_folder.build_model(recipe.model).to(device)
    rows = max(recipe.settings.batch_tokens // 32, 1)
    batch = tuple(torch.randint(4, recipe.model.vocabulary, (3, rows, 32)))
    for steps in (5, 20):  # the first run loads the kernels
        trial = replace(recipe.settings, steps=steps)
        history = train(model, lambda _: [batch], trial)
    return max(int(0.85 * seconds * steps / history.seconds), 1)


def earlier_request(out: Path) -> dict[str, Any] | None:
    if (out / checkpoints.NAME).exists():
        return checkpoints.read(out / checkpoints.NAME)["request"]
    if (out / model_folder.CONFIG).exists():
        return model_folder.read_config(out)["request"]
    return None


def train_for_a_while(
    corpus: Corpus,
    start: Translator | None,
    options: argparse.Namespace,
    began: float,
) -> Translator:
    device, steps = pick_device(options.device), options.steps
    large = device.type == "cuda" or options.gpu_settings
    recipe = ON_GPU if large else RECIPES["general"]
    settings = replace(
        recipe.settings,
        learning_rate=options.rate or recipe.settings.learning_rate,
        schedule=options.schedule or recipe.settings.schedule,
    )
    recipe = replace(recipe, settings=settings)
    if earlier := earlier_request(options.out):
        steps = steps or earlier["steps"]
    else:
        run_gpu_tests()  # without a GPU, each is skipped
        if large and not steps:
            steps = steps_in(options.seconds, recipe, device)
    left = began + 60 * (options.minutes or 0) - time.time()
    alarm = threading.Timer(left, signal.raise_signal, [signal.SIGINT])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if options.minutes:
        alarm.start()
    try:
        return train_translator(
            corpus,
            options.out,
            recipe,
            steps=steps,
            seed=SEED,
            device=device,
            resume=True,
            start=start,
        )
    finally:
        alarm.cancel()


def run(options: argparse.Namespace) -> None:
    began, device = time.time(), pick_device(options.device)
    start = Translator.load(options.start, "cpu") if options.start else None
    trained = train_for_a_while(
        shards.load(options.corpus), start, options, began
    )
    history, mix = trained.config["history"], shards.manifest(options.corpus)
    # The weights carry a list of all the runs that made them.
    earlier = runs_of(start) if start else []
    trained.config["runs"] = [*earlier, summary(trained)]
    parts = trained.model, trained.tokenizer, trained.config
    model_folder.save(options.out, *parts)
    results = {
        **summary(trained),
        "runs": trained.config["runs"],
        "sources": {
            name: {key: entry[key] for key in ("pairs", "words", "repeats")}
            for name, entry in mix["train"].items()
        },
        "dropped_from_teacher": mix["dropped_from_teacher"],
    }

    def write(folder: Path) -> None:
        started = time.time() - history["seconds"]
        record(f"train_{NAME}", results, started, [SEED], str(device), folder)

    write(options.out)  # first, so that a later failure loses no figure
    # An empty --models folder is no reason to ship: beat the package's own.
    target = options.models / NAME
    rival = (
        target if (target / model_folder.CONFIG).exists() else SHIPPED / NAME
    )
    validation = shards.validation_sets(options.corpus)
    results |= compare(trained, Translator.load(rival, device), validation)
    print(results["validation"], flush=True)
    write(options.out)
    if results["promoted"]:
        write(options.results)
        model_folder.save(target, *parts, torch.int8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, help="stop training after so long")
    add("--device", help="default: cuda if it works, or cpu")
    add("--from", dest="start", type=Path, help="a model to go on from")
    add("--corpus", type=Path, default=shards.FOLDER, help="its folder")
    add("--steps", type=int, help="default: the recipe's, or see --seconds")
    add("--rate", type=float, help="the peak learning rate")
    add("--schedule", help="constant, for a run that another will finish")
    add("--seconds", type=float, default=GPU_SECONDS, help="of a GPU's steps")
    add("--gpu-settings", action="store_true", help="use them on a CPU too")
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
