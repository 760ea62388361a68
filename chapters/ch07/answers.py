"""Second correct answers for chapter 07."""

import torch
import torch.nn.functional as F


def my_split_heads(x, heads):
    return torch.stack(x.chunk(heads, dim=-1), dim=1)


def my_merge_heads(x):
    return torch.cat(x.unbind(dim=1), dim=-1)


def my_multi_head_attention(
    x, w_query, w_key, w_value, w_output, heads, mask=None
):
    # Nothing is split or merged: each head adds its own share to the output.
    batch, length, _ = x.shape
    if mask is None:
        mask = torch.tensor(True)
    masks = mask.expand(batch, heads, length, length)
    total = 0
    for head, rows in enumerate(w_output.chunk(heads)):
        own = [x @ w.chunk(heads, 1)[head] for w in (w_query, w_key, w_value)]
        output = F.scaled_dot_product_attention(*own, masks[:, head])
        total = total + output @ rows
    return total
