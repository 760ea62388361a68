"""Chapter 28's KANs against MLPs, on a formula and in a language model.

Run with: python -m experiments.chapters.kan

The models, tasks and training are the chapter's own cells. Each side has two
designs. Each design tries three learning rates on seed 0, and more for as long
as the best lies at an end. The design and rate with the lowest validation
score are then trained from three new seeds, and only those are scored on test
data.

"MLP, same time" gets as many steps as fit into the KAN's CPU time. On the
formula it is wider too, and is tuned for itself. In the language model it
keeps the MLP's design and rate. All this takes about six minutes on one core.
Finished runs are kept in runs/kan/; delete that folder to start again.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import nn

from experiments.recording import kept, record, spent
from tools.notebooks.cells import definitions

SEEDS = [1, 2, 3]  # tuning uses seed 0
Designs = dict[str, Callable[[], nn.Module]]


@dataclass
class Task:
    name: str
    learn: Callable[..., Any]  # (model, rate, steps)
    score: Callable[..., float]  # (model, "validation" or "test")
    rate: float  # the middle of the first three
    steps: int

    def timed(self, model: nn.Module, rate: float, steps: int) -> float:
        started = time.process_time()
        self.learn(model, rate, steps)
        return time.process_time() - started

    def run(
        self, designs: Designs, design: str, rate: float, steps: int, seed: int
    ) -> dict[str, Any]:
        def work() -> dict[str, Any]:
            torch.manual_seed(seed)
            model = designs[design]()
            seconds = self.timed(model, rate, steps)
            split = "test" if seed else "validation"
            return {
                "design": design,
                "rate": rate,
                "steps": steps,
                "parameters": sum(p.numel() for p in model.parameters()),
                "seconds": round(seconds, 2),
                split: round(self.score(model, split), 5),
            }

        return kept(f"kan/{self.name} {design} {rate:g} {steps} {seed}", work)

    def tune(self, designs: Designs, steps: int) -> list[dict[str, Any]]:
        """Every trial, best first."""
        trials: list[dict[str, Any]] = []
        for design in designs:
            rates = {self.rate / 2, self.rate, self.rate * 2}
            tried: dict[float, dict[str, Any]] = {}
            while rates:
                for rate in sorted(rates):
                    tried[rate] = self.run(designs, design, rate, steps, 0)
                best = min(tried.values(), key=lambda run: run["validation"])
                rates = {best["rate"] / 2, best["rate"] * 2} - set(tried)
            trials += tried.values()
        return sorted(trials, key=lambda run: run["validation"])

    def finish(
        self, designs: Designs, trials: list[dict[str, Any]], steps: int
    ) -> dict[str, Any]:
        design, rate = trials[0]["design"], trials[0]["rate"]
        runs = [self.run(designs, design, rate, steps, seed) for seed in SEEDS]
        return {"trials": trials, "runs": runs}

    def steps_in_same_time(self, kan: nn.Module, mlp: nn.Module) -> int:
        """The two take turns, so that a busy machine slows both alike."""

        def work() -> dict[str, Any]:
            times = [
                [self.timed(model, 0.001, 50) for model in (kan, mlp)]
                for _ in range(7)
            ]
            kan_time, mlp_time = map(median, zip(*times, strict=True))
            return {"steps": round(self.steps * kan_time / mlp_time)}

        return kept(f"kan/{self.name} pace", work)["steps"]


def race(task: Task, sides: dict[str, Designs]) -> dict[str, Any]:
    results = {
        side: task.finish(designs, task.tune(designs, task.steps), task.steps)
        for side, designs in sides.items()
        if side != "MLP, same time"
    }
    kan, mlp = (results[side]["trials"] for side in ("KAN", "MLP"))
    rivals = sides.get("MLP, same time", sides["MLP"])
    rival = rivals.get(mlp[0]["design"], next(iter(rivals.values())))
    steps = task.steps_in_same_time(sides["KAN"][kan[0]["design"]](), rival())
    trials = mlp if rivals is sides["MLP"] else task.tune(rivals, steps)
    results["MLP, same time"] = task.finish(rivals, trials, steps)
    return results


def on_formula(chapter: dict[str, Any], turned: bool) -> dict[str, Any]:
    def mlps(hidden: int) -> Designs:
        return {
            f"{bend.__name__} {hidden}": partial(chapter["mlp"], hidden, bend)
            for bend in (nn.GELU, nn.Tanh)
        }

    task = Task(
        "turned" if turned else "formula",
        partial(chapter["fit"], turned=turned),
        partial(chapter["error"], turned=turned),
        rate=0.04,
        steps=1000,
    )
    kans: Designs = {
        f"{hidden} nodes, {grid} intervals": partial(
            chapter["kan"], hidden, grid
        )
        for hidden, grid in [(7, 12), (11, 6)]
    }
    return race(
        task, {"KAN": kans, "MLP": mlps(19), "MLP, same time": mlps(96)}
    )


def on_shakespeare(chapter: dict[str, Any]) -> dict[str, Any]:
    def designs(*names: str) -> Designs:
        return {name: partial(chapter["transformer"], name) for name in names}

    task = Task(
        "plays", chapter["learn"], chapter["loss"], rate=0.02, steps=800
    )
    sides = {
        "none": designs("none"),
        "KAN": designs("two KAN layers", "one KAN layer"),
        "MLP": designs("ReLU MLP", "GELU MLP"),
    }
    return race(task, sides)


def main() -> None:
    torch.set_num_threads(1)
    chapter = definitions("28")
    results = {
        "formula": on_formula(chapter, turned=False),
        "turned": on_formula(chapter, turned=True),
        "plays": on_shakespeare(chapter),
    }
    record("kan", results, time.time() - spent("kan"), SEEDS)


if __name__ == "__main__":
    main()
