"""Everything that the training loop can be told."""

import math
from dataclasses import dataclass

from transformer_lab.errors import LabError


@dataclass(frozen=True, kw_only=True)
class Settings:
    steps: int = 1000
    batch_tokens: int = 1024  # on each side of a batch, padding included
    accumulate: int = 1  # batches for each update, in each process
    optimiser: str = "adam"  # or "muon", for the matrices inside the layers
    learning_rate: float = 0.003  # the peak
    warmup: int = 50  # steps
    schedule: str = "linear"  # or "inverse-root" or "constant"
    weight_decay: float = 0.0
    clip: float = 1.0  # the longest gradient allowed; 0 for no limit
    smoothing: float = 0.0
    consistency: float = 0.0  # the price of two dropout passes disagreeing
    sampling: int = 1  # above 1, a CPU trains on `sampled_loss`
    average: int = 1  # end on the mean of this many late snapshots
    precision: str = "float32"  # or "bfloat16", "float16" or "fastest"
    seed: int = 0  # of the batch order and the dropout

    def __post_init__(self) -> None:
        for name, choices in {
            "optimiser": ("adam", "muon"),
            "schedule": ("linear", "inverse-root", "constant"),
            "precision": ("float32", "bfloat16", "float16", "fastest"),
        }.items():
            if getattr(self, name) not in choices:
                raise LabError(f"{name} must be one of {choices}")
        counts = "steps", "batch_tokens", "accumulate", "sampling", "average"
        for name in counts:
            if getattr(self, name) < 1:
                raise LabError(f"{name} must be at least 1")
        if self.sampling > 1 and self.consistency:
            raise LabError("consistency needs the whole softmax: sampling=1")

    def rate(self, step: int) -> float:
        """The learning rate at a step, counted from 1."""
        share = min(1.0, step / max(self.warmup, 1))
        if self.schedule == "inverse-root":  # the paper's equation 3
            share = min(share, math.sqrt(max(self.warmup, 1) / step))
        elif self.schedule == "linear":  # level, then down over the last 70%
            share = min(share, (self.steps - step + 1) / (0.7 * self.steps))
        return self.learning_rate * share

    def averages(self, step: int) -> bool:
        """Do this step's weights count in the mean that the run ends on?"""
        gaps_left, off = divmod(self.steps - step, max(self.steps // 50, 1))
        return self.average > max(gaps_left, 1) and not off
