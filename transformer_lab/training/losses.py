"""What training makes small. Every loss here is a sum over real tokens."""

import torch
from torch import Tensor, nn

from transformer_lab.models import Recurrent, Transformer
from transformer_lab.tokens import PAD
from transformer_lab.training.blocked_loss import loss_in_blocks


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Cross-entropy against labels that spread `smoothing` over all tokens.

    logits: (batch, length, vocabulary), labels: (batch, length)  ->  ()
    """
    return _smoothed(logits.log_softmax(-1), labels, smoothing)


def _smoothed(log_probs: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    right = log_probs.gather(-1, labels[..., None])[..., 0]
    losses = -(1 - smoothing) * right - smoothing * log_probs.mean(dim=-1)
    return (losses * (labels != PAD)).sum()


def batch_loss(
    model: nn.Module,
    batch: tuple[Tensor, ...],
    smoothing: float = 0.0,
    consistency: float = 0.0,
    sampling: int = 1,
) -> Tensor:
    """The loss of `model(*inputs)`, for a batch of (*inputs, labels)."""
    if consistency:
        # R-Drop (Liang et al. 2021): the same batch under two dropout masks.
        batch = tuple(torch.cat([x, x]) for x in batch)
    *inputs, labels = batch
    # A subclass may have its own output layer, so it takes the plain way.
    if labels.is_cpu and type(model) in (Transformer, Recurrent):
        loss = loss_in_blocks(model, batch, smoothing, consistency, sampling)
    else:
        log_probs = model(*inputs).float().log_softmax(-1)
        loss = _smoothed(log_probs, labels, smoothing)
        if consistency:
            p, q = log_probs.chunk(2)
            divergence = ((p.exp() - q.exp()) * (p - q)).sum(dim=-1)
            loss += (
                consistency * (divergence * (labels != PAD)[: len(p)]).sum()
            )
    return loss / 2 if consistency else loss
