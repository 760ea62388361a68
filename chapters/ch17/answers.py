"""Second correct answers for chapter 17."""

import torch


def my_offset_share(weights, real, offset):
    total = torch.zeros(weights.size(1))
    for sentence, query in real.nonzero().tolist():
        if 0 <= query + offset < weights.size(-1):
            total = total + weights[sentence, :, query, query + offset]
    return total / real.sum()


def my_silence_heads(merged, keep):
    blocks = zip(merged.chunk(len(keep), dim=-1), keep, strict=True)
    return torch.cat([z if kept else 0 * z for z, kept in blocks], dim=-1)


def my_value_lengths(value, w_output, heads):
    alone = [my_silence_heads(value, keep) for keep in torch.eye(heads).bool()]
    return (torch.stack(alone, dim=1) @ w_output).square().sum(-1).sqrt()
