"""The encoder layer, the decoder layer, and the parts around attention."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.models.attention import Cache, MultiHeadAttention
from transformer_lab.models.dropout import Dropout
from transformer_lab.models.fusion import Fusable

Step = Callable[[Tensor], Tensor]


def layer_norm(
    x: Tensor, gain: Tensor, bias: Tensor, eps: float = 1e-5
) -> Tensor:
    """Give each token's features mean 0 and variance 1, then rescale them.

    x: (..., width), gain and bias: (width,)  ->  (..., width)
    """
    mean = x.mean(dim=-1, keepdim=True)  # (..., 1): one for each token
    variance = x.var(dim=-1, keepdim=True, correction=0)
    return gain * (x - mean) / torch.sqrt(variance + eps) + bias


def feed_forward(
    x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor
) -> Tensor:
    """The same two-layer network, applied to each token on its own.

    x: (..., width), w1: (width, hidden), w2: (hidden, width)
    """
    units = torch.relu(x @ w1 + b1)  # (..., hidden)
    return units @ w2 + b2  # (..., width)


def residual(x: Tensor, sublayer: Step, norm: Step, pre_norm: bool) -> Tensor:
    """Add a sublayer's result to its input, with a norm before or after."""
    if pre_norm:
        return x + sublayer(norm(x))
    return norm(x + sublayer(x))  # the 2017 paper


class LayerNorm(Fusable):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        if self.fused:
            return F.layer_norm(x, self.gain.shape, self.gain, self.bias)
        return layer_norm(x, self.gain, self.bias, 1e-5)


class FeedForward(Fusable):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden)
        self.shrink = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        if self.fused:
            return self.shrink(self.expand(x).relu())
        w1, w2 = self.expand.weight.T, self.shrink.weight.T
        return feed_forward(x, w1, self.expand.bias, w2, self.shrink.bias)


class Residual(nn.Module):
    """What surrounds every sublayer: dropout, the addition and a norm."""

    def __init__(self, width: int, dropout: float, pre_norm: bool) -> None:
        super().__init__()
        self.norm = LayerNorm(width)
        self.dropout = Dropout(dropout)
        self.pre_norm = pre_norm

    def forward(
        self, x: Tensor, sublayer: Callable[..., Tensor], *arguments: Any
    ) -> Tensor:
        """The sublayer is given x, and then any further `arguments`."""

        def branch(y: Tensor) -> Tensor:
            return self.dropout(sublayer(y, *arguments))

        return residual(x, branch, self.norm, self.pre_norm)


class EncoderLayer(nn.Module):
    """Tokens consult each other; then each works on what it has learned."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden: int,
        dropout: float = 0.0,
        pre_norm: bool = True,
    ) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(width, heads)
        self.feed_forward = FeedForward(width, hidden)
        self.residuals = nn.ModuleList(
            Residual(width, dropout, pre_norm) for _ in range(2)
        )

    def forward(
        self, x: Tensor, mask: Tensor | None = None, cache: Cache | None = None
    ) -> Tensor:
        first, second = self.residuals
        x = first(x, self.self_attention, None, mask, cache)
        return second(x, self.feed_forward)


class DecoderLayer(nn.Module):
    """An encoder layer with one more step: a look at the source."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden: int,
        dropout: float = 0.0,
        pre_norm: bool = True,
    ) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(width, heads)
        self.cross_attention = MultiHeadAttention(width, heads)
        self.feed_forward = FeedForward(width, hidden)
        self.residuals = nn.ModuleList(
            Residual(width, dropout, pre_norm) for _ in range(3)
        )

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        target_mask: Tensor,
        source_mask: Tensor,
        cache: Cache | None = None,
    ) -> Tensor:
        first, second, third = self.residuals
        x = first(x, self.self_attention, None, target_mask, cache)
        x = second(x, self.cross_attention, memory, source_mask, cache)
        return third(x, self.feed_forward)
