"""One update of the weights: forward, backward, clip, step."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parallel import DistributedDataParallel

from transformer_lab.devices import fastest_precision
from transformer_lab.training import processes
from transformer_lab.training.graphs import Replayed, Tensors, standard_shape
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
        return self.objective(self.model, batch)


class Updater:
    """A step waits for the GPU only in float16, to learn of an overflow."""

    def __init__(
        self, model: nn.Module, settings: Settings, objective: Objective
    ) -> None:
        self.settings = settings
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.device = device = self.parameters[0].device
        size = sum(p.numel() for p in self.parameters)
        self.dtype = fastest_precision(device, size)
        if settings.precision != "fastest":
            self.dtype = getattr(torch, settings.precision)
        self.optimiser: Any = make_optimiser(model, settings, self.dtype)
        self.gradients = [torch.zeros_like(p) for p in self.parameters]
        for p, gradient in zip(self.parameters, self.gradients, strict=True):
            p.grad = gradient  # for good: a graph writes to fixed addresses

        # Small gradients vanish in float16 unless the loss is scaled up.
        self.scaler = torch.amp.GradScaler(
            device.type, 2.0**14, enabled=self.dtype == torch.float16
        )
        self.weight = torch.ones((), device=device)
        self.loss = torch.zeros((), device=device)  # a sum, until collected

        self.loss_of: Any = _WithLoss(model, objective)
        self.replayed = None
        if processes.world() > 1:
            self.loss_of = DistributedDataParallel(self.loss_of)
        elif settings.graphs and device.type == "cuda":
            self.replayed = Replayed(self._backward, device)

    def __call__(
        self, batches: Sequence[Tensors], tokens: int, rate: float
    ) -> None:
        """Learn from `batches`; `tokens` counts those of all processes."""
        # DDP averages over processes, but every token should count alike.
        self.weight.fill_(processes.world() / tokens)
        torch._foreach_zero_(self.gradients)
        for number, batch in enumerate(batches, start=1):
            if self.replayed:
                size = self.settings.batch_tokens
                self.replayed(standard_shape(batch, size))
                continue
            alone = processes.world() > 1 and number < len(batches)
            with self.loss_of.no_sync() if alone else nullcontext():
                self._backward(self._send(batch))

        self.scaler.unscale_(self.optimiser)
        if self.settings.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.scaler.step(self.optimiser)
        self.scaler.update()

    def collect_loss(self) -> float:
        """The loss of all processes since the last call. This one waits."""
        loss = processes.total(self.loss).item()
        self.loss.zero_()
        return loss

    def state_dict(self) -> dict[str, Any]:
        optimisers = [part.state_dict() for part in self.optimiser.parts]
        return {"optimisers": optimisers, "scale": self.scaler.get_scale()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for i, part in enumerate(self.optimiser.parts):
            part.load_state_dict(state["optimisers"][i])
        if state["scale"] != 1:  # or the run began in another precision
            scaling = self.scaler.state_dict() | {"scale": state["scale"]}
            self.scaler.load_state_dict(scaling)

    def _send(self, batch: Tensors) -> Tensors:
        if self.device.type != "cuda":
            return tuple(x.to(self.device) for x in batch)
        pinned = (x.pin_memory() if x.is_cpu else x for x in batch)
        return tuple(x.to(self.device, non_blocking=True) for x in pinned)

    def _backward(self, batch: Tensors) -> None:
        mixed: Any = nullcontext()
        if self.dtype != torch.float32:
            mixed = torch.autocast(
                self.device.type, self.dtype, cache_enabled=False
            )
        with mixed, sdpa_kernel(_ATTENTION_KERNELS):
            loss = self.loss_of(batch)
        self.scaler.scale(loss * self.weight).backward()
        self.loss += loss.detach()
