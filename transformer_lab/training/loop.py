"""The training loop: the steps, and the bookkeeping between them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from transformer_lab.data.batches import Example
from transformer_lab.devices import memory_advice
from transformer_lab.tokens import PAD
from transformer_lab.training import processes
from transformer_lab.training.checkpoints import Checkpoints
from transformer_lab.training.epochs import BatchStream, Epochs
from transformer_lab.training.learner import Learner, Objective
from transformer_lab.training.losses import batch_loss, sampled_loss
from transformer_lab.training.progress import History, Progress, diverged
from transformer_lab.training.settings import Settings
from transformer_lab.training.step import training_step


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
    """Train a model on the device that it is on. It ends in evaluation mode.

    `model(*batch[:-1])` must return logits, unless `objective(model, batch)`
    computes the loss, summed over tokens, in its own way.
    """
    objective = objective or _loss_of(
        settings, next(model.parameters()).device
    )
    rank, world = processes.rank(), processes.world()
    with ExitStack() as stack:
        stack.enter_context(memory_advice(settings.accumulate))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        learner = Learner(model, settings, objective)
        run = _State(model, learner, BatchStream(data, settings))
        if checkpoints:
            run.restore(checkpoints.state)
            stack.enter_context(checkpoints.catching_signals())
        log = Progress(run.history, settings.steps, progress)
        stack.enter_context(log.bar)
        _seed_gpu(learner.device, _seed(settings, run.step))

        model.train()
        for step in range(run.step + 1, settings.steps + 1):
            # Seeding each step makes a resumed run draw the same masks.
            torch.default_generator.manual_seed(_seed(settings, step))
            # Every process walks the same batches, and takes its share. DDP
            # averages gradients, so each divides by its share of the labels.
            batches = run.stream.take(settings.accumulate * world)
            tokens = sum(int((batch[-1] != PAD).sum()) for batch in batches)
            mine, share = batches[rank::world], max(tokens, 1) / world
            loss = training_step(learner, mine, share, settings.rate(step))

            run.step = step
            log.add(loss, tokens)
            if settings.averages(step):
                run.snapshot()
            # Several processes can agree to stop only when they report.
            leaving = checkpoints and checkpoints.interrupted and world == 1
            if log.due(step) or leaving:
                log.report(step, model, validation)
                if checkpoints:
                    run.save_if_due(checkpoints, step == settings.steps)
        run.average_snapshots()
    model.zero_grad()
    model.eval()
    return run.history


def _loss_of(settings: Settings, device: torch.device) -> Objective:
    smoothing = settings.smoothing
    # Choosing a sample would make a GPU wait, which costs more than it saves.
    if settings.sampling > 1 and device.type == "cpu":
        return partial(
            sampled_loss, smoothing=smoothing, sampling=settings.sampling
        )
    return partial(
        batch_loss, smoothing=smoothing, consistency=settings.consistency
    )


def _seed(settings: Settings, step: int) -> int:
    return hash((settings.seed, step, processes.rank())) % 2**63


def _seed_gpu(device: torch.device, seed: int) -> None:
    if device.type in ("cuda", "mps"):
        getattr(torch, device.type).manual_seed(seed)


class _State:
    """All that changes during training, and so all that a checkpoint holds."""

    def __init__(
        self, model: nn.Module, learner: Learner, stream: BatchStream
    ) -> None:
        self.model, self.learner, self.stream = model, learner, stream
        self.step, self.history = 0, History()
        self.snapshots: list[list[Tensor]] = []

    def snapshot(self) -> None:
        weights = self.learner.parameters
        self.snapshots.append([p.detach().clone() for p in weights])

    @torch.no_grad()
    def average_snapshots(self) -> None:
        for i, copies in enumerate(zip(*self.snapshots, strict=True)):
            p = self.learner.parameters[i]
            p.copy_(torch.stack([copy.to(p) for copy in copies]).mean(dim=0))

    def save_if_due(self, checkpoints: Checkpoints, last: bool) -> None:
        """Raises KeyboardInterrupt, once saved, if any process was stopped."""
        vote, device = int(checkpoints.interrupted), self.learner.device
        stop = bool(processes.total(torch.tensor(vote, device=device)))
        if stop or last or checkpoints.due():
            if not all(p.isfinite().all() for p in self.learner.parameters):
                raise diverged(self.step)
            state = {
                "weights": self.model.state_dict(),
                "update": self.learner.state_dict(),
                "snapshots": self.snapshots,
                "history": asdict(self.history),
                "place": [self.step, self.stream.epoch, self.stream.position],
            }
            checkpoints.save(state)
        if stop:
            raise KeyboardInterrupt

    def restore(self, state: dict[str, Any] | None) -> None:
        if state:
            self.model.load_state_dict(state["weights"])
            if state["update"]:  # a finished member of format 2 has none
                self.learner.load_state_dict(state["update"])
            self.snapshots = state["snapshots"]
            self.history = History(**state["history"])
            self.step, self.stream.epoch, self.stream.position = state["place"]
