"""What training makes small. Every loss here is a sum over real tokens."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.data.batches import Tensors
from transformer_lab.tokens import PAD

_BLOCK = 256  # tokens; the logits of so many stay in the processor's cache
_ROUND = 128  # in bfloat16, a CPU compiles its product anew for each shape


def smoothed_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Cross-entropy against labels that spread `smoothing` over all tokens.

    logits: (batch, length, vocabulary), labels: (batch, length)  ->  ()
    """
    log_probs = logits.log_softmax(dim=-1)
    losses = -log_probs.gather(-1, labels[..., None])[..., 0]
    if smoothing:
        losses = (1 - smoothing) * losses - smoothing * log_probs.mean(dim=-1)
    return (losses * (labels != PAD)).sum()


def batch_loss(
    model: nn.Module,
    batch: Tensors,
    smoothing: float = 0.0,
    consistency: float = 0.0,
) -> Tensor:
    """The loss of `model(*inputs)`, for a batch of (*inputs, labels)."""
    if consistency:
        # R-Drop (Liang et al. 2021): the same batch under two dropout masks.
        batch = tuple(torch.cat([x, x]) for x in batch)
    *inputs, labels = batch
    logits = model(*inputs)
    # 16 bits are too few for a sum over the whole vocabulary.
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    loss = smoothed_loss(logits, labels, smoothing)
    if not consistency:
        return loss
    log_p, log_q = logits.log_softmax(dim=-1).chunk(2)
    both_ways = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=-1)
    real = (labels != PAD)[: len(log_p)]
    return (loss + consistency * (both_ways * real).sum()) / 2


def sampled_loss(
    model: Any, batch: Tensors, smoothing: float, sampling: int
) -> Tensor:
    """An estimate of `batch_loss` that scores only part of the vocabulary.

    It does not call `model.logits`: it multiplies by the embeddings itself.
    The batch's labels count once in the softmax's denominator. Of the other
    tokens, one in `sampling` is drawn, and counts `sampling` times.
    """
    source, target, labels = batch
    real, table = labels != PAD, model.embedding.weight
    states = model.decode(target, *model.encode(source))[real]
    labels = labels[real]  # (tokens,), and states is (tokens, width)
    drawn = torch.rand(len(table), device=table.device) * sampling < 1
    counts = (drawn * float(sampling)).index_fill(0, labels, 1)
    # Tokens with a count of 0 round the number up, and change no result.
    number = math.ceil(int(counts.count_nonzero()) / _ROUND) * _ROUND
    scored = counts.argsort(descending=True)[:number].sort().values
    rows, bias = table.index_select(0, scored), counts[scored].log().to(table)
    columns = torch.searchsorted(scored, labels)  # each label's, in `logits`
    # Smoothing adds a share of (the label's logit - the mean of all logits).
    towards_label = rows.index_select(0, columns) - table.mean(dim=0)
    loss = smoothing * (states * towards_label).sum()
    for block, right in zip(
        states.split(_BLOCK), columns.split(_BLOCK), strict=True
    ):
        logits = F.linear(block, rows, bias).float()
        loss = loss + F.cross_entropy(logits, right, reduction="sum")
    return loss
