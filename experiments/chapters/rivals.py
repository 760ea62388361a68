"""Two rivals of the Transformer, with its encode, decode and logits.

Neither reads a value back from the device, so a GPU never has to wait.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.models.attention import Cache
from transformer_lab.models.dropout import Dropout
from transformer_lab.models.embeddings import (
    embed,
    embedding_table,
    output_logits,
)
from transformer_lab.tokens import PAD

KERNEL = 3
POSITIONS = 256
HALF = math.sqrt(0.5)  # keeps a sum of two terms at the variance of one


class GatedConvolution(nn.Module):
    """A convolution to twice the width, whose one half gates the other."""

    def __init__(self, width: int, dropout: float, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.dropout = Dropout(dropout)
        self.filters = nn.Linear(KERNEL * width, 2 * width)
        # A half-open gate quarters the variance, and no norm restores it.
        spread = math.sqrt(4 * (1 - dropout) / (KERNEL * width))
        nn.init.normal_(self.filters.weight, std=spread)

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        """x: (batch, length, width)  ->  (batch, length, width)"""
        length, x = x.size(1), self.dropout(x)
        if cache and self in cache:
            x = torch.cat([*cache[self], x], dim=1)
        else:
            before = KERNEL - 1 if self.causal else KERNEL // 2
            x = F.pad(x, (0, 0, before, KERNEL - 1 - before))
        if cache is not None:
            cache[self] = (x[:, length:],)
        # One matrix product over windows: the kernel that the others use.
        windows = [x[:, at : at + length] for at in range(KERNEL)]
        return F.glu(self.filters(torch.cat(windows, dim=-1)))


class ConvolutionalDecoderLayer(nn.Module):
    """A causal convolution, then one head of attention to the source."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.convolution = GatedConvolution(width, dropout, causal=True)
        self.query = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(
        self,
        x: Tensor,
        words: Tensor,
        memory: Tensor,
        real: Tensor,
        cache: Cache | None,
    ) -> Tensor:
        state = self.convolution(x, cache)
        query = (self.query(state) + words) * HALF
        key, value = memory[:, None].chunk(2, dim=-1)
        context = F.scaled_dot_product_attention(
            query[:, None], key, value, real[:, None, None]
        )
        return (x + (state + self.output(context[:, 0])) * HALF) * HALF


class Convolutional(nn.Module):
    """In the style of ConvS2S (Gehring et al. 2017).

    Unlike the original it has one tied embedding table and scaled attention
    scores, as the Transformer has, and no weight normalisation.
    """

    def __init__(
        self, vocabulary: int, width: int, layers: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.embedding = embedding_table(vocabulary, width)
        self.positions = embedding_table(POSITIONS, width)
        self.dropout = Dropout(dropout)
        self.encoder = nn.ModuleList(
            GatedConvolution(width, dropout, causal=False)
            for _ in range(layers)
        )
        self.decoder = nn.ModuleList(
            ConvolutionalDecoderLayer(width, dropout) for _ in range(layers)
        )
        self.readout = nn.Linear(width, width)

    def embed(self, tokens: Tensor, start: int = 0) -> Tensor:
        """tokens: (batch, length)  ->  (batch, length, width)"""
        end = start + tokens.size(1)
        if end > POSITIONS:
            raise ValueError(f"position {end - 1} has no learned vector")
        places = torch.arange(start, end, device=tokens.device)
        x = embed(tokens, self.embedding.weight)
        return self.dropout((x + embed(places, self.positions.weight)) * HALF)

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """source: (batch, length)  ->  keys beside values, where it is real"""
        real = source != PAD
        x = words = self.embed(source)
        for convolution in self.encoder:
            # Zeroed padding looks just like the edge of an unpadded sentence.
            x = (x + convolution(x * real[:, :, None])) * HALF
        return torch.cat([x, x + words], dim=-1), real

    def decode(
        self,
        target: Tensor,
        memory: Tensor,
        source_mask: Tensor,
        cache: Cache | None = None,
        start: int = 0,
    ) -> Tensor:
        """target: (batch, length)  ->  states: (batch, length, width)"""
        x = words = self.embed(target, start)
        for layer in self.decoder:
            x = layer(x, words, memory, source_mask, cache)
        return self.readout(self.dropout(x))

    def logits(self, states: Tensor) -> Tensor:
        """states: (..., width)  ->  (..., vocabulary)"""
        return output_logits(states, self.embedding.weight)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Score the token that follows each position of the target."""
        return self.logits(self.decode(target, *self.encode(source)))


class Recurrence(nn.Module):
    """A GRU that is called like self-attention. It needs no causal mask."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(
        self, x: Tensor, memory: None, mask: Tensor, cache: Cache | None
    ) -> Tensor:
        past = cache.get(self) if cache else None
        states, last = self.gru(x, past[0][None] if past else None)
        if cache is not None:
            cache[self] = (last[0],)
        return states


class Hybrid(Transformer):
    """A Transformer encoder with a GRU decoder.

    A GRU takes the place of each decoder layer's self-attention. All else is
    kept, so that a difference from the Transformer has a single cause.
    """

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        for layer in self.decoder:
            layer.self_attention = Recurrence(config.width)
