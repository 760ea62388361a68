"""Train with the default recipe through the command line, and score it.

Run with: python -m experiments.benchmarks.quick [en-de | fr-en | en-cs]
          [--device D]

The time and memory are the whole command's, from start-up to the last line.
With `--against COMMIT`, that commit's code makes the same run first.
"""

import argparse
import contextlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from experiments.benchmarks.scaling import measure
from experiments.recording import record
from experiments.scoring import scores
from transformer_lab.translator import Translator

SEED = 0


def trained(direction: str, device: str) -> dict[str, Any]:
    """Use the package in the current folder, if there is one."""
    source, target = direction.split("-")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "model")
        command: list[str | Path] = [
            "transformer_lab",
            "train",
            f"--corpus=multi30k-{direction}",
            f"--device={device}",
            f"--seed={SEED}",
            f"--out={out}",
        ]
        cost = measure(command, Path(scratch, "log.txt"))
        translator = Translator.load(out, device)
    return {
        "training": cost,
        "steps": translator.config["settings"]["steps"],
        "parameters": sum(p.numel() for p in translator.model.parameters()),
        **{
            split: scores(translator, split, (source, target))
            for split in ("validation", "test2016")
        },
    }


def trained_at(commit: str, direction: str, device: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "code.tar")
        git = ["git", "archive", f"--output={archive}", commit]
        subprocess.run([*git, "transformer_lab"], check=True)
        shutil.unpack_archive(archive, scratch)
        with contextlib.chdir(scratch):
            return {"commit": commit, **trained(direction, device)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("direction", nargs="?", default="en-de")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--against", metavar="COMMIT")
    options = parser.parse_args()
    run, started = (options.direction, options.device), time.time()
    results = {}
    if options.against:
        results["against"] = trained_at(options.against, *run)
    results |= trained(*run)
    print(results)
    name = f"quick_{options.direction.replace('-', '_')}"
    record(name, results, started, [SEED], options.device)


if __name__ == "__main__":
    main()
