"""Watching a run: its history, its validation loss and its progress bar."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from tqdm import tqdm

from transformer_lab.data.batches import Example, make_batch, token_batches
from transformer_lab.devices import send
from transformer_lab.errors import Diverged
from transformer_lab.training import processes
from transformer_lab.training.losses import batch_loss


@dataclass
class History:
    """Losses are in nats per token; validation has no smoothing or dropout."""

    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    validation_steps: list[int] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    tokens: int = 0  # labels learned from
    seconds: float = 0.0


@torch.no_grad()
def validation_loss(model: nn.Module, examples: Sequence[Example]) -> float:
    """Plain cross-entropy per token, with dropout off."""
    device, was_training = next(model.parameters()).device, model.training
    model.eval()
    loss = sum(
        batch_loss(model, send(make_batch(group), device))
        for group in token_batches(examples, 4096)
    )
    model.train(was_training)
    return float(loss) / sum(len(target) + 1 for _, target in examples)


def diverged(step: int) -> Diverged:
    return Diverged(
        f"The loss stopped being finite by step {step}. The last "
        "good checkpoint, if any, is kept. Try another seed, a lower "
        "learning rate, a longer warm-up or float32."
    )


class Progress:
    """Reading a loss makes a GPU wait, so losses pile up between reports."""

    def __init__(self, history: History, steps: int, shown: bool) -> None:
        self.history, self.steps = history, steps
        self.started = time.perf_counter() - history.seconds
        self.report_every = min(max(steps // 100, 1), 50)
        reports = max(steps // (10 * self.report_every), 1)
        self.validate_every = reports * self.report_every
        self.loss: Tensor | float = 0.0
        self.tokens = 0
        self.bar = tqdm(
            initial=max(history.steps, default=0),
            total=steps,
            disable=not shown or processes.rank() > 0,
            file=sys.stdout,
            ncols=79,
            mininterval=0.5 if sys.stdout.isatty() else 10,
            smoothing=0.05,
            bar_format="{percentage:3.0f}%|{bar}| step {n}/{total}, {elapsed} "
            "gone, {remaining} left{postfix}",
        )

    def add(self, loss: Tensor, tokens: int) -> None:
        self.loss, self.tokens = self.loss + loss, self.tokens + tokens
        self.bar.update()

    def due(self, step: int) -> bool:
        return step % self.report_every == 0 or step == self.steps

    def report(
        self, step: int, model: nn.Module, validation: Sequence[Example]
    ) -> None:
        total = processes.total(torch.as_tensor(self.loss)).item()
        loss, history = total / max(self.tokens, 1), self.history
        if not math.isfinite(loss):
            raise diverged(step)
        history.steps.append(step)
        history.losses.append(loss)
        history.tokens += self.tokens
        self.loss, self.tokens = 0.0, 0
        self.bar.set_postfix_str(f"loss {loss:.2f}", False)
        if validation and (
            step % self.validate_every == 0 or step == self.steps
        ):
            held_out = validation_loss(model, validation)
            history.validation_steps.append(step)
            history.validation_losses.append(held_out)
        history.seconds = time.perf_counter() - self.started
