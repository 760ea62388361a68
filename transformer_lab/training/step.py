"""One update of the weights. Every model in the course learns by this."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from transformer_lab.data.batches import Tensors
from transformer_lab.training import processes
from transformer_lab.training.learner import Learner


def training_step(
    learner: Learner, batches: Sequence[Tensors], tokens: float, rate: float
) -> Tensor:
    """Make one update from `batches`, and return the sum of their losses.

    `tokens` is their number of labels.
    The gradients of several batches add up to that of one large batch.
    The scaler does nothing, except in float16: there it scales the loss up,
    so that small gradients do not vanish, and skips a step that overflows.
    """
    optimiser, scaler = learner.optimiser, learner.scaler
    for group in optimiser.param_groups:
        group["lr"] = rate
    optimiser.zero_grad()

    total = torch.zeros((), device=learner.device)
    for batch in processes.syncing_after_last(batches, learner.loss_of):
        with learner.autocast():
            loss = learner.loss_of(batch)  # forward; a sum over the labels
        scaler.scale(loss / tokens).backward()
        total += loss.detach()

    scaler.unscale_(optimiser)
    if learner.clip:
        clip_grad_norm_(learner.parameters, learner.clip)
    scaler.step(optimiser)
    scaler.update()
    return total
