"""The training loop."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from transformer_lab.data.batches import Example, make_batch, token_batches
from transformer_lab.devices import memory_advice
from transformer_lab.errors import Diverged, LabError
from transformer_lab.tokens import PAD
from transformer_lab.training import processes
from transformer_lab.training.checkpoints import Checkpoints
from transformer_lab.training.graphs import Tensors
from transformer_lab.training.losses import batch_loss
from transformer_lab.training.settings import Settings
from transformer_lab.training.update import Objective, Updater

# For an epoch's number, its batches: each a tuple of tensors whose last is
# the labels (PAD is not scored), or a list of examples yet to be padded.
Epochs = Callable[[int], Sequence[Tensors | list[Example]]]


@dataclass
class History:
    """Losses are in nats per token; validation has no smoothing or dropout."""

    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    validation_steps: list[int] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    tokens: int = 0  # labels learned from
    seconds: float = 0.0


def train(
    model: nn.Module,
    data: Sequence[Example] | Epochs,
    settings: Settings,
    *,
    validation: Sequence[Example] = (),
    objective: Objective | None = None,
    progress: bool = False,
    checkpoints: Checkpoints | None = None,
) -> History:
    """Train a model where it lies, and leave it in evaluation mode.

    `model(*batch[:-1])` must return logits, unless `objective(model, batch)`
    computes the loss, summed over tokens, in its own way.
    """
    objective = objective or partial(
        batch_loss,
        smoothing=settings.smoothing,
        consistency=settings.consistency,
    )
    with ExitStack() as stack:
        stack.enter_context(memory_advice(settings.accumulate))
        run = _Run(model, data, settings, objective)
        if checkpoints and checkpoints.state:
            run.load_state_dict(checkpoints.state)
        stack.enter_context(torch.random.fork_rng(devices=[]))
        if checkpoints:
            stack.enter_context(checkpoints.catching_signals())
        bar = stack.enter_context(_bar(run.step, settings.steps, progress))
        run.finish(validation, checkpoints, bar)
    model.zero_grad()
    model.eval()
    return run.history


@torch.no_grad()
def validation_loss(model: nn.Module, examples: Sequence[Example]) -> float:
    """Plain cross-entropy per token, with dropout off."""
    device, was_training = next(model.parameters()).device, model.training
    model.eval()
    loss = sum(
        batch_loss(model, tuple(x.to(device) for x in make_batch(group)))
        for group in token_batches(examples, 4096)
    )
    model.train(was_training)
    return float(loss) / sum(len(target) + 1 for _, target in examples)


def _bar(done: int, steps: int, shown: bool) -> tqdm:
    return tqdm(
        initial=done,
        total=steps,
        disable=not shown or processes.rank() > 0,
        file=sys.stdout,
        ncols=79,
        mininterval=0.5 if sys.stdout.isatty() else 10,
        smoothing=0.05,
        bar_format="{percentage:3.0f}%|{bar}| step {n}/{total}, {elapsed} "
        "gone, {remaining} left{postfix}",
    )


class _Run:
    """All that changes during training, and so all that a checkpoint holds."""

    def __init__(
        self,
        model: nn.Module,
        data: Sequence[Example] | Epochs,
        settings: Settings,
        objective: Objective,
    ) -> None:
        self.model, self.data, self.settings = model, data, settings
        self.update = Updater(model, settings, objective)
        self.history = History()
        self.step = self.epoch = self.position = self.unreported = 0
        self.batches: Sequence[Tensors | list[Example]] = ()
        self.snapshots: list[list[Tensor]] = []

    def finish(
        self,
        validation: Sequence[Example],
        checkpoints: Checkpoints | None,
        bar: tqdm,
    ) -> None:
        steps, history = self.settings.steps, self.history
        started = time.perf_counter() - history.seconds
        report_every = min(max(steps // 100, 1), 50)
        validate_every = report_every * max(steps // (10 * report_every), 1)
        self.model.train()
        if self.update.device.type == "cuda":
            torch.cuda.manual_seed(self._seed())
        if self.update.device.type == "mps":
            torch.mps.manual_seed(self._seed())
        while self.step < steps:
            self._learn()
            bar.update()
            stop = bool(checkpoints and checkpoints.interrupted)
            last = self.step == steps
            if self.step % report_every and not last:
                if not stop or processes.world() > 1:
                    continue
            self._report()
            bar.set_postfix_str(f"loss {history.losses[-1]:.2f}", False)
            if validation and (last or self.step % validate_every == 0):
                loss = validation_loss(self.model, validation)
                history.validation_steps.append(self.step)
                history.validation_losses.append(loss)
            history.seconds = time.perf_counter() - started
            if checkpoints:
                votes = torch.tensor(int(stop), device=self.update.device)
                stop = bool(processes.total(votes))  # all stop, or none
                if stop or last or checkpoints.due():
                    self._check_weights()
                    checkpoints.save(self.state_dict())
                if stop:
                    raise KeyboardInterrupt
        self._average()

    def _learn(self) -> None:
        settings, world = self.settings, processes.world()
        self.step += 1
        # Seeding each step makes a resumed run draw the same dropout masks.
        torch.default_generator.manual_seed(self._seed())
        # Every process walks the same batches, and takes its share of them.
        batches = [self._next() for _ in range(settings.accumulate * world)]
        tokens = sum(int((batch[-1] != PAD).sum()) for batch in batches)
        mine = batches[processes.rank() :: world]
        self.update(mine, max(tokens, 1), settings.rate(self.step))
        self.history.tokens += tokens
        self.unreported += tokens

        gap = max(settings.steps // 50, 1)
        gaps_left, off = divmod(settings.steps - self.step, gap)
        if settings.average > max(gaps_left, 1) and not off:
            weights = self.update.parameters
            self.snapshots.append([p.detach().clone() for p in weights])

    def _seed(self) -> int:
        return hash((self.settings.seed, self.step, processes.rank())) % 2**63

    def _next(self) -> Tensors:
        if self.batches and self.position >= len(self.batches):
            self.epoch, self.position, self.batches = self.epoch + 1, 0, ()
        if not self.batches:
            if callable(self.data):
                self.batches = self.data(self.epoch)
            else:
                seed = hash((self.settings.seed, self.epoch))
                size = self.settings.batch_tokens
                self.batches = token_batches(self.data, size, seed)
            if not self.batches:
                raise LabError("There is nothing to train on.")
            return self._next()
        batch = self.batches[self.position]
        self.position += 1
        return make_batch(batch) if isinstance(batch, list) else batch

    def _report(self) -> None:
        loss = self.update.collect_loss() / max(self.unreported, 1)
        if not math.isfinite(loss):
            raise self._diverged()
        self.history.steps.append(self.step)
        self.history.losses.append(loss)
        self.unreported = 0

    def _check_weights(self) -> None:
        if not all(p.isfinite().all() for p in self.update.parameters):
            raise self._diverged()

    def _diverged(self) -> Diverged:
        return Diverged(
            f"The loss stopped being finite by step {self.step}. The last "
            "good checkpoint, if any, is kept. Try another seed, a lower "
            "learning rate, a longer warm-up or float32."
        )

    @torch.no_grad()
    def _average(self) -> None:
        for i, p in enumerate(self.update.parameters):
            if self.snapshots:
                copies = [snapshot[i].to(p) for snapshot in self.snapshots]
                p.copy_(torch.stack(copies).mean(dim=0))

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.model.state_dict(),
            "update": self.update.state_dict(),
            "snapshots": self.snapshots,
            "history": asdict(self.history),
            "place": [self.step, self.epoch, self.position],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["weights"])
        self.update.load_state_dict(state["update"])
        self.snapshots = state["snapshots"]
        self.history = History(**state["history"])
        self.step, self.epoch, self.position = state["place"]
