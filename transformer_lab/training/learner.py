"""What a training step works with, set up for the device at hand."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel

from transformer_lab.data.batches import Tensors
from transformer_lab.devices import fastest_precision, send
from transformer_lab.training import processes
from transformer_lab.training.optimisers import make_optimiser
from transformer_lab.training.settings import Settings

Objective = Callable[[Any, Tensors], Tensor]  # (model, batch) -> summed loss

# All but cuDNN's, which stops to make a plan for every new shape of batch.
_ATTENTION_KERNELS = [
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


class _WithLoss(nn.Module):
    """DDP watches `forward` alone, so the loss is computed inside one."""

    def __init__(self, model: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.model, self.objective = model, objective

    def forward(self, batch: Tensors) -> Tensor:
        device = next(self.parameters()).device
        with sdpa_kernel(_ATTENTION_KERNELS):
            return self.objective(self.model, send(batch, device))


class Learner:
    """A model with its loss, its optimiser and its precision."""

    def __init__(
        self, model: nn.Module, settings: Settings, objective: Objective
    ) -> None:
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.device, self.clip = self.parameters[0].device, settings.clip
        size = sum(p.numel() for p in self.parameters)
        self.dtype = fastest_precision(self.device, size)
        if settings.precision != "fastest":
            self.dtype = getattr(torch, settings.precision)
        self.optimiser: Any = make_optimiser(model, settings, self.dtype)
        for p in self.parameters:
            p.grad = torch.zeros_like(p)  # Muon needs one, even if unused
        self.scaler = torch.amp.GradScaler(
            self.device.type, 2.0**14, enabled=self.dtype == torch.float16
        )
        self.loss_of: nn.Module = _WithLoss(model, objective)
        if processes.world() > 1:
            self.loss_of = DistributedDataParallel(self.loss_of)

    def autocast(self) -> AbstractContextManager[Any]:
        narrow = self.dtype != torch.float32
        return (
            torch.autocast(self.device.type, self.dtype)
            if narrow
            else nullcontext()
        )

    def state_dict(self) -> dict[str, Any]:
        optimisers = [part.state_dict() for part in self.optimiser.parts]
        return {"optimisers": optimisers, "scale": self.scaler.get_scale()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for i, part in enumerate(self.optimiser.parts):
            part.load_state_dict(state["optimisers"][i])
        if state["scale"] != 1:  # or the run began in another precision
            scaling = self.scaler.state_dict() | {"scale": state["scale"]}
            self.scaler.load_state_dict(scaling)
