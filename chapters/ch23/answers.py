"""Second correct answers for chapter 23."""

import torch
import torch.nn.functional as F


def my_absorb_tile(top, total, mixed, scores, value):
    # Any number that keeps the exponentials in range will serve as the top.
    new_top = torch.cat([top, scores], -1).detach().logsumexp(-1, keepdim=True)
    total, mixed = (x * (top - new_top).exp() for x in (total, mixed))
    for j in range(scores.size(-1)):
        power = (scores[..., j, None] - new_top).exp()
        total, mixed = total + power, mixed + power * value[..., j, None, :]
    return new_top, total, mixed


def my_cache_bytes(tokens, layers, width, heads, groups):
    shape = layers, 2, groups, tokens, width // heads
    return torch.empty(shape, dtype=torch.float16, device="meta").nbytes


def my_windowed_attention(query, key, value, window):
    rows = []
    for i in range(query.size(-2)):
        seen = list(range(i + 1))[-window:]
        rows.append(
            F.scaled_dot_product_attention(
                query[..., [i], :], key[..., seen, :], value[..., seen, :]
            )
        )
    return torch.cat(rows, dim=-2)


def my_rotate(x, positions):
    pairs = torch.complex(x[..., 0::2], x[..., 1::2])
    speeds = 1e-4 ** (torch.arange(pairs.size(-1)) / pairs.size(-1))
    turns = torch.exp(1j * torch.outer(positions.float(), speeds))
    return torch.view_as_real(pairs * turns).flatten(-2)
