"""CUDA graphs: launching a pass's thousand kernels in a single call.

A small model gives a GPU so little to do per kernel that it mostly waits for
Python. A graph records the kernels once, for one shape, and replays them.
"""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.data.batches import Tensors
from transformer_lab.devices import send
from transformer_lab.tokens import EOS, PAD


def standard_shape(batch: Tensors, batch_tokens: int) -> Tensors:
    """Pad a batch so that its longest sentence settles its whole shape."""
    *inputs, labels = batch
    length = max(x.size(1) for x in batch)
    rows = max(len(labels), batch_tokens // length)
    padded = [
        F.pad(x, (0, length - x.size(1), 0, rows - len(x)), value=PAD)
        for x in batch
    ]
    for x in padded[:-1]:
        x[len(labels) :, 0] = EOS  # a filler row needs a key to attend to
    return tuple(padded)


class Replayed(nn.Module):
    """`loss_of(batch)` and its backward pass, recorded once for each shape."""

    def __init__(self, loss_of: nn.Module, batch_tokens: int) -> None:
        super().__init__()
        self.loss_of, self.batch_tokens = loss_of, batch_tokens
        self.pool = torch.cuda.graph_pool_handle()  # one memory for them all
        self.graphs: dict[torch.Size, Any] = {}

    def forward(self, batch: Tensors) -> Tensor:
        device = next(self.parameters()).device
        batch = send(standard_shape(batch, self.batch_tokens), device)
        shape = batch[0].shape
        if shape not in self.graphs:
            self.graphs[shape] = torch.cuda.make_graphed_callables(
                copy.copy(self.loss_of),  # torch replaces the module's forward
                (batch,),  # type: ignore[arg-type]
                allow_unused_input=True,
                pool=self.pool,
            )
        return self.graphs[shape](batch)
