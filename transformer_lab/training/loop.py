"""The training loop: the steps, and the bookkeeping between them."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import nn

from transformer_lab.data.batches import Example
from transformer_lab.devices import memory_advice
from transformer_lab.tokens import PAD
from transformer_lab.training import processes
from transformer_lab.training.epochs import BatchStream, Epochs
from transformer_lab.training.learner import Learner, Objective
from transformer_lab.training.losses import batch_loss, sampled_loss
from transformer_lab.training.progress import History, Progress
from transformer_lab.training.settings import Settings
from transformer_lab.training.state import Saver, State
from transformer_lab.training.step import training_step


def train(
    model: nn.Module,
    data: Sequence[Example] | Epochs,
    settings: Settings,
    *,
    validation: Sequence[Example] = (),
    objective: Objective | None = None,
    progress: bool = False,
    saver: Saver | None = None,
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
        run = State(model, learner, BatchStream(data, settings))
        if saver:
            run.restore(saver.state)
            stack.enter_context(saver.catching_signals())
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
            leaving = saver and saver.interrupted and world == 1
            if log.due(step) or leaving:
                log.report(step, model, validation)
                if saver:
                    run.save_if_due(saver, step == settings.steps)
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
