"""Writing a run's result file, with all that is needed to repeat it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from transformer_lab.devices import describe, pick_device
from transformer_lab.results import FOLDER

ROOT = Path(__file__).parents[1]


def record(
    name: str,
    results: Any,
    started: float,
    seeds: list[int],
    device: str | None = "cpu",
    folder: Path = FOLDER,
) -> None:
    """`started` is the `time.time()` at which the run began."""
    script = Path(os.path.relpath(sys.argv[0], ROOT))
    module = ".".join(script.with_suffix("").parts)
    entry = {
        "command": shlex.join(["python", "-m", module, *sys.argv[1:]]),
        "commit": _commit(),
        "hardware": describe(pick_device(device)),
        "torch": torch.__version__,
        "seeds": seeds,
        "seconds": round(time.time() - started, 1),
        "results": results,
    }
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(entry, indent=1, ensure_ascii=False)
    (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")
    print(f"Recorded {name}.json")


def record_seeds(
    name: str, study: Callable[[int], dict[str, Any]], seeds: list[int]
) -> None:
    """Record a study of each seed. Finished ones wait in runs/NAME."""
    kept = ROOT / "runs" / name
    kept.mkdir(parents=True, exist_ok=True)
    runs = []
    for seed in seeds:
        path = kept / f"{seed}.json"
        if not path.exists():
            started = time.time()
            run = {"seed": seed, **study(seed)}
            run["seconds"] = round(time.time() - started, 1)
            path.write_text(json.dumps(run))
        runs.append(json.loads(path.read_text()))
        print(f"seed {seed} done", flush=True)
    started = time.time() - sum(run["seconds"] for run in runs)
    record(name, {"runs": runs}, started, seeds)


def _commit() -> str:
    """Set TRANSFORMER_LAB_COMMIT in a copy of the code that has no history."""
    if commit := os.environ.get("TRANSFORMER_LAB_COMMIT"):
        return commit
    command = ["git", "rev-parse", "--short", "HEAD"]
    if not shutil.which("git"):
        return "unknown"
    found = subprocess.run(command, capture_output=True, text=True)
    return found.stdout.strip() or "unknown"
