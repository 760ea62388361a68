"""A quicker way to `batch_loss` on a CPU, for a tied output layer."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.tokens import PAD


def loss_in_blocks(
    model: Any,
    batch: tuple[Tensor, ...],
    smoothing: float,
    consistency: float,
    sampling: int = 1,
) -> Tensor:
    """With `consistency`, the batch's two halves are the two passes."""
    source, target, labels = batch
    real = labels != PAD
    states = model.decode(target, *model.encode(source))[real]
    table = model.embedding.weight
    counts = _sample(labels[real], len(table), sampling)
    return _TiedOutputLoss.apply(
        states, table, labels[real], counts, smoothing, consistency
    )


def _sample(labels: Tensor, vocabulary: int, sampling: int) -> Tensor:
    """How many times each token counts in the softmax's denominator.

    The batch's own labels count once. Of the rest, one in `sampling` is
    drawn to stand for them all, so the denominator is right on average.
    """
    if sampling == 1:
        return torch.ones(vocabulary)
    drawn = torch.rand(vocabulary) * sampling < 1
    return (drawn * float(sampling)).index_fill_(0, labels, 1)


class _TiedOutputLoss(torch.autograd.Function):
    """`smoothed_loss` of `states @ table.T`, without ever holding it whole.

    A batch's logits outgrow a CPU's cache, and autograd would walk them a
    dozen times. Their gradient is softmax minus the smoothed label, so each
    block of rows can be scored and differentiated while it is at hand.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        table: Tensor,
        labels: Tensor,
        counts: Tensor,
        spread: float,
        consistency: float,
    ) -> Tensor:
        narrow = states.dtype
        if torch.is_autocast_enabled("cpu"):
            narrow = torch.get_autocast_dtype("cpu")
        with torch.autocast("cpu", enabled=False):
            states, rows = states.to(table.dtype), F.embedding(labels, table)
            scored = counts.nonzero()[:, 0]
            mean_row, matrix = table.mean(dim=0), table[scored].to(narrow)
            boosts = counts[scored].log2().to(narrow)
            aim = (1 - spread) * rows + spread * mean_row
            loss = -(states * aim).sum()
            to_states, to_scored = -aim, torch.zeros_like(table[scored])
            passes = 2 if consistency else 1
            places = torch.arange(len(states)).view(passes, -1)
            for part in places.split(512 // passes, dim=1):
                block = states[at := part.flatten()]
                # A softmax in place and in base 2, which is cheaper, with
                # its division moved to the smaller factor of each product.
                scaled = (block / math.log(2)).to(narrow)
                logits = (scaled @ matrix.T).add_(boosts)
                top = logits.amax(dim=-1, keepdim=True)
                if consistency:
                    gaps = torch.sub(*logits.chunk(2)).mul_(math.log(2))
                powers = logits.sub_(top).exp2_()
                total = powers.sum(dim=-1, keepdim=True).to(loss)
                loss += (top.to(loss) * math.log(2) + total.log()).sum()
                if consistency:
                    loss += _disagree(powers.div_(total), gaps, consistency)
                    total.fill_(1)
                to_states[at] += powers @ matrix / total
                to_scored += powers.T @ (block / total).to(narrow)
            to_table = torch.zeros_like(table).index_add_(0, scored, to_scored)
            to_table.index_add_(0, labels, states, alpha=spread - 1)
            to_table -= spread / len(table) * states.sum(dim=0)
        ctx.save_for_backward(to_states, to_table)
        return loss

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> Any:
        to_states, to_table = ctx.saved_tensors
        return outer * to_states, outer * to_table, None, None, None, None


def _disagree(probabilities: Tensor, gaps: Tensor, weight: float) -> Tensor:
    """The two passes' weighted divergence, the sum of (p - q) * gaps.

    `gaps` are the first pass's logits less the second's. The gradient with
    respect to each pass's logits is added to its `probabilities`.
    """
    p, q = probabilities.chunk(2)
    apart = p - q
    divergence = torch.zeros(())
    for side, signed in ((p, weight), (q, -weight)):
        weighted = side * gaps
        mean = weighted.sum(dim=-1, keepdim=True)
        side.mul_(1 - signed * mean).add_(weighted.add_(apart), alpha=signed)
        divergence = divergence + signed * mean.sum()
    return divergence
