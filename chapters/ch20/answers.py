"""Second correct answers for chapter 20."""

import torch


def my_keep_top_k(logits, k):
    best = logits.argsort(descending=True)[:, :k]
    shares = logits.gather(1, best).softmax(dim=1)
    return torch.zeros_like(logits).scatter(1, best, shares)


def my_keep_nucleus(logits, p):
    kept = torch.zeros_like(logits)
    for row, chances in zip(kept, logits.softmax(dim=1), strict=True):
        for token in chances.argsort(descending=True):
            row[token] = chances[token]
            if row.sum() >= p:
                break
    return kept / kept.sum(dim=1, keepdim=True)


def my_unpack_projections(packed):
    blocks = packed.unflatten(1, (3, -1))
    return tuple(torch.einsum("ibo->boi", blocks))
