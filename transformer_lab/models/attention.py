"""Scaled dot-product attention, and several heads of it side by side."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.models.fusion import Fusable

# What each module keeps between decoding steps. Every tensor is batch first.
Cache = dict[nn.Module, tuple[Tensor, ...]]


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Give each query an average of the values, weighted by its keys.

    query: (..., queries, d_k)    key: (..., keys, d_k)
    value: (..., keys, d_v)       mask: True where a query may attend
    ->  output: (..., queries, d_v), weights: (..., queries, keys)
    """
    scores = query @ key.transpose(-2, -1)  # (..., queries, keys)
    scores = scores / math.sqrt(query.size(-1))  # divide by the root of d_k
    if mask is not None:
        # Not minus infinity: a row with no key left would become NaN.
        scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)
    weights = scores.softmax(dim=-1)  # each row sums to 1
    return weights @ value, weights


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(batch, length, width)  ->  (batch, heads, length, width / heads)"""
    batch, length, width = x.shape
    x = x.reshape(batch, length, heads, width // heads)  # cut the last axis
    return x.transpose(1, 2)  # swap length and heads


def merge_heads(x: Tensor) -> Tensor:
    """(batch, heads, length, d_k)  ->  (batch, length, heads * d_k)"""
    batch, heads, length, d_k = x.shape
    x = x.transpose(1, 2)  # (batch, length, heads, d_k)
    return x.reshape(batch, length, heads * d_k)  # join the last two axes


class MultiHeadAttention(Fusable):
    """Project, split into heads, attend, merge, and project again."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} heads cannot share a width of {width}")
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.weights: Tensor | None = None  # of the last unfused call

    def forward(
        self,
        x: Tensor,
        memory: Tensor | None = None,
        mask: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        """Let x attend to memory or, with no memory, to itself.

        x: (batch, queries, width)    memory: (batch, keys, width)
        """
        if cache is not None and memory is not None and len(memory) < len(x):
            # A beam search has several rows for each source. They attend to
            # the same keys, so they become one row with several queries.
            joined = x.reshape(len(memory), -1, x.size(-1))
            return self.forward(joined, memory, mask, cache).view_as(x)
        query = split_heads(self.query(x), self.heads)
        key, value = self._keys_and_values(x, memory, cache)
        if not self.fused:
            output, weights = attention(query, key, value, mask)
            self.weights = weights.detach()
        elif query.is_cpu and query.dtype == torch.bfloat16:
            # On sentences, torch's kernel is several times slower here.
            output, _ = attention(query, key, value, mask)
        else:
            output = F.scaled_dot_product_attention(query, key, value, mask)
        return self.output(merge_heads(output))

    def _keys_and_values(
        self, x: Tensor, memory: Tensor | None, cache: Cache | None
    ) -> tuple[Tensor, ...]:
        past = cache.get(self) if cache else None
        if past and memory is not None:
            return past  # the source does not change from step to step
        attended = x if memory is None else memory
        key = split_heads(self.key(attended), self.heads)
        value = split_heads(self.value(attended), self.heads)
        if past:
            key = torch.cat([past[0], key], dim=2)
            value = torch.cat([past[1], value], dim=2)
        if cache is not None:
            cache[self] = key, value
        return key, value
