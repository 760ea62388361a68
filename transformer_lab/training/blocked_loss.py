"""A quicker way to `smoothed_loss` on a CPU, for a tied output layer."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.tokens import PAD


def loss_in_blocks(
    model: Any, inputs: list[Tensor], labels: Tensor, smoothing: float
) -> Tensor:
    source, target = inputs
    real = labels != PAD
    states = model.decode(target, *model.encode(source))[real]
    table = model.embedding.weight
    return _TiedOutputLoss.apply(states, table, labels[real], smoothing)


class _TiedOutputLoss(torch.autograd.Function):
    """`smoothed_loss` of `states @ table.T`, without ever holding it whole.

    A batch's logits outgrow a CPU's cache, and autograd would walk them a
    dozen times. Their gradient is softmax minus the smoothed label, so each
    block of rows can be scored and differentiated while it is at hand.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, table: Tensor, labels: Tensor, spread: float
    ) -> Tensor:
        narrow = states.dtype
        if torch.is_autocast_enabled("cpu"):
            narrow = torch.get_autocast_dtype("cpu")
        with torch.autocast("cpu", enabled=False):
            states, rows = states.to(table.dtype), F.embedding(labels, table)
            mean_row, matrix = table.mean(dim=0), table.to(narrow)
            aim = (1 - spread) * rows + spread * mean_row
            loss = -(states * aim).sum()
            to_states, to_table = -aim, torch.zeros_like(table)
            for at in range(0, len(states), 512):
                block = states[at : at + 512]
                # A softmax in place and in base 2, which is cheaper, with
                # its division moved to the smaller factor of each product.
                logits = (block / math.log(2)).to(narrow) @ matrix.T
                top = logits.amax(dim=-1, keepdim=True)
                powers = logits.sub_(top).exp2_()
                total = powers.sum(dim=-1, keepdim=True).to(loss)
                loss += (top.to(loss) * math.log(2) + total.log()).sum()
                to_states[at : at + 512] += powers @ matrix / total
                to_table += powers.T @ (block / total).to(narrow)
            to_table.index_add_(0, labels, states, alpha=spread - 1)
            to_table -= spread / len(table) * states.sum(dim=0)
        ctx.save_for_backward(to_states, to_table)
        return loss

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> Any:
        to_states, to_table = ctx.saved_tensors
        return outer * to_states, outer * to_table, None, None
