"""Second correct answers for chapter 02."""

import torch


def my_reverse_sentences(x, real):
    position = torch.arange(x.size(1))
    mirrored = real.sum(1, keepdim=True) - 1 - position
    return x[torch.arange(len(x))[:, None], mirrored.where(real, position)]


def my_additive_attention(state, memory, real, w_state, w_memory, v):
    # One matrix on the joined vectors, and no softmax call.
    states = state[:, None].expand(-1, memory.size(1), -1)
    units = torch.cat([states, memory], -1) @ torch.cat([w_state, w_memory])
    powers = (units.tanh() * v).sum(-1).exp() * real
    weights = powers / powers.sum(-1, keepdim=True)
    return torch.einsum("bl,blf->bf", weights, memory), weights


def my_alignment_accuracy(weights, gold):
    rows = zip(weights.flatten(0, 1), gold.flatten(0, 1), strict=True)
    hits = [bool(links[row.argmax()]) for row, links in rows if links.any()]
    return sum(hits) / len(hits)
