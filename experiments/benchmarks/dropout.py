"""Is the course's own dropout worth having? Time whole steps with each.

Run with: python -m experiments.benchmarks.dropout
"""

import statistics
import time

import torch
from torch import nn

from experiments.recording import record
from transformer_lab.data.batches import make_batch, token_batches
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.models.dropout import Dropout
from transformer_lab.training import RECIPES
from transformer_lab.training.learner import Learner
from transformer_lab.training.losses import batch_loss
from transformer_lab.training.step import training_step

ROUNDS, LENGTH = 20, 16


def race(name: str) -> dict[str, float]:
    """Median milliseconds a step. The two take turns, on one model."""
    torch.manual_seed(0)
    config, settings = RECIPES[name].model, RECIPES[name].settings
    assert isinstance(config, TransformerConfig)
    model = Transformer(config)
    learner = Learner(model, settings, batch_loss)
    rows = torch.randint(4, config.vocabulary, (500, LENGTH - 1)).tolist()
    groups = token_batches([(r, r) for r in rows], settings.batch_tokens)
    batch = make_batch(max(groups, key=len))
    parts = [part for part in model.modules() if isinstance(part, Dropout)]
    kinds = {"ours": Dropout, "torch": nn.Dropout}
    seconds: dict[str, list[float]] = {kind: [] for kind in kinds}
    for kind in [*kinds] * ROUNDS:
        for part in parts:
            part.__class__ = kinds[kind]  # type: ignore[assignment]
        started = time.perf_counter()
        training_step(learner, [batch], batch.labels.numel(), 0.0)
        seconds[kind].append(time.perf_counter() - started)
    return {k: round(1000 * statistics.median(v)) for k, v in seconds.items()}


if __name__ == "__main__":
    began = time.time()
    record("dropout", {"caption": race("caption")}, began, [0])
