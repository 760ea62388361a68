"""Telling the model where each token stands."""

import torch
from torch import Tensor, nn


def sinusoidal_positions(length: int, width: int) -> Tensor:
    """Sines in the even features, cosines in the odd.  ->  (length, width)"""
    position = torch.arange(length)[:, None]  # (length, 1)
    feature = torch.arange(width)  # (width,)
    pair = feature // 2  # 0, 0, 1, 1, ...: a sine and its cosine
    angle = position / 10000 ** (2 * pair / width)  # (length, width)
    return torch.where(feature % 2 == 0, angle.sin(), angle.cos())


class Positions(nn.Module):
    """Add a vector for each position: "sinusoidal", "learned" or "none"."""

    def __init__(self, kind: str, width: int, learned_length: int) -> None:
        super().__init__()
        if kind not in ("sinusoidal", "learned", "none"):
            raise ValueError(f"no such kind of positions: {kind!r}")
        self.kind = kind
        if kind == "learned":
            self.table = nn.Embedding(learned_length, width)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        """x: (batch, length, width), whose first token stands at `start`."""
        if self.kind == "none":
            return x
        end = start + x.size(1)
        if self.kind == "learned":
            if end > self.table.num_embeddings:
                raise ValueError(f"position {end - 1} has no learned vector")
            return x + self.table.weight[start:end]
        with x.device:
            table = sinusoidal_positions(end, x.size(2))
        return x + table[start:].to(x.dtype)
