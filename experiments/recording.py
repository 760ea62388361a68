"""Writing a run's result file, with all that is needed to repeat it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from transformer_lab.devices import describe, pick_device
from transformer_lab.files import write_whole
from transformer_lab.results import FOLDER

ROOT = Path(__file__).parents[1]
RUNS = ROOT / "runs"  # unfinished work, which git ignores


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


def kept(name: str | Path, compute: Callable[[], Any]) -> Any:
    """Compute a result, unless an earlier run left it in runs/NAME.json."""
    path = RUNS / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole({path: json.dumps(compute()).encode()})
        print(f"Finished {path.stem}", flush=True)
    return json.loads(path.read_bytes())


def spent(folder: str) -> float:
    """The seconds that the results kept in runs/FOLDER say they took."""
    paths = (RUNS / folder).glob("*.json")
    return sum(json.loads(p.read_bytes()).get("seconds", 0) for p in paths)


def record_seeds(
    name: str, study: Callable[[int], dict[str, Any]], seeds: list[int]
) -> None:
    """Record a study of each seed. Finished ones wait in runs/NAME."""

    def timed(seed: int) -> dict[str, Any]:
        started = time.time()
        run = {"seed": seed, **study(seed)}
        return run | {"seconds": round(time.time() - started, 1)}

    runs = [kept(f"{name}/{seed}", partial(timed, seed)) for seed in seeds]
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
