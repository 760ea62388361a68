"""A start from counted co-occurrences, which a short run would have to find.

Pieces that occur in the same pairs, such as "dog" and "Hund", get similar
embeddings, and so do pieces that have the same neighbours. Cross-attention
begins by fetching the source pieces that resemble its query.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.data.batches import Example, make_batch, token_batches
from transformer_lab.tokens import PAD

_CONTEXTS = 4096  # columns of counts; more pieces than this share them
_BATCHES = 300  # of 2,048 tokens: a large corpus is sampled


@torch.no_grad()
def start_from_counts(model: Any, examples: Sequence[Example]) -> None:
    """Change the random weights of a new Transformer, on the CPU, in place."""
    table = model.embedding.weight
    counted = counted_vectors(examples, *table.shape)
    # Some of the random row stays, to tell similar pieces apart.
    table.mul_(0.22).add_(counted, alpha=0.45)
    # Sublayers start by adding nothing, so the embeddings get through.
    for name, parameter in model.named_parameters():
        if name.split(".")[-2] in ("output", "shrink"):
            parameter.zero_()
    for layer in model.decoder:
        cross = layer.cross_attention
        cross.query.weight.copy_(cross.key.weight.mul_(1.5))
        cross.output.weight.copy_(nn.init.orthogonal_(cross.value.weight).T)


def counted_vectors(
    examples: Sequence[Example], vocabulary: int, width: int
) -> Tensor:
    """Rows of length 1, or 0 for an unseen piece.  ->  (vocabulary, width)"""
    together, beside = torch.zeros(2, vocabulary, _CONTEXTS)

    def count(counts: Tensor, piece: Tensor, context: Tensor) -> None:
        real = (piece != PAD) & (context != PAD)
        cells = piece * _CONTEXTS + context % _CONTEXTS
        counts.view(-1).index_add_(0, cells.flatten(), real.flatten().float())

    for batch in token_batches(examples, 2048)[:_BATCHES]:
        source, target, labels = make_batch(batch)
        both = torch.cat([source, labels], dim=1)
        count(together, both[:, :, None], both[:, None, :])
        for left, right in (source[:, :-1], source[:, 1:]), (target, labels):
            count(beside, left, right)
            # A left neighbour is another context than a right one.
            count(beside, right, -left)
    halves = _compress(together, width // 2), _compress(beside, -(-width // 2))
    rotation = nn.init.orthogonal_(torch.empty(width, width))
    return F.normalize(torch.cat(halves, dim=1)) @ rotation


def _compress(counts: Tensor, width: int) -> Tensor:
    """The SVD of the counts' positive pointwise mutual information (PPMI)."""
    seen = counts.sum(dim=1, keepdim=True)
    chance = seen * (counts.sum(dim=0) / seen.sum())
    ppmi = counts.add_(0.5).div_(chance.add_(0.5)).log_().clamp_(min=0)
    ppmi /= ppmi.norm(dim=1, keepdim=True) + 1e-6
    u, strengths, _ = torch.svd_lowrank(ppmi, width + 1)
    # The first direction is one that all rows share.
    vectors = F.normalize((u * strengths.sqrt())[:, 1:]) * (seen > 0)
    return F.pad(vectors, (0, width - vectors.size(1)))
