"""Adam, as in the paper, and Muon, which gets further in the same time."""

from collections import defaultdict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.training.settings import Settings


def orthogonalise(x: Tensor) -> Tensor:
    """Keep each matrix's directions, and bring its singular values near 1.

    Five Newton-Schulz steps, with the coefficients of Jordan et al. (2024).
    x: (matrices, rows, columns), with no more rows than columns
    """
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, factor, x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised. Matrices of one shape move as one batch.

    Steps are scaled to the size of Adam's, so that the two share a rate.
    """

    def __init__(
        self, matrices: list[Tensor], weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": group} for group in by_shape.values()]
        defaults = {"lr": 0.0, "weight_decay": weight_decay, "foreach": True}
        super().__init__(groups, defaults)
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices = group["params"]
            gradient = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            momentum = state["momentum"].lerp_(gradient, 0.05)
            update = gradient.lerp(momentum, 0.95)
            # A dead unit's momentum fades to subnormal numbers, which make
            # Intel's processors multiply many times more slowly.
            update = F.hardshrink(update, 1e-20).to(self.dtype)
            rows, columns = matrices[0].shape
            if rows > columns:
                update = orthogonalise(update.mT).mT.contiguous()
            else:
                update = orthogonalise(update)
            update = update.to(gradient) * (0.2 * max(rows, columns) ** 0.5)
            update.add_(torch.stack(matrices), alpha=group["weight_decay"])
            torch._foreach_add_(matrices, update.unbind(), alpha=-group["lr"])


class Together:
    """Several optimisers as one, so that a GradScaler skips all or none."""

    def __init__(self, parts: list[torch.optim.Optimizer]) -> None:
        self.parts = parts

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return [group for part in self.parts for group in part.param_groups]

    def zero_grad(self) -> None:
        for part in self.parts:
            part.zero_grad(set_to_none=False)

    def step(self) -> None:
        for part in self.parts:
            part.step()


def make_optimiser(
    model: nn.Module, settings: Settings, dtype: torch.dtype
) -> Together:
    tables = {m.weight for m in model.modules() if isinstance(m, nn.Embedding)}
    vectors: list[Tensor] = []
    for_adam: list[Tensor] = []
    for_muon: list[Tensor] = []
    for p in model.parameters():
        if not p.requires_grad:
            continue
        if p.dim() < 2 or min(p.shape) == 1:
            vectors.append(p)
        elif settings.optimiser == "muon" and p.dim() == 2 and p not in tables:
            for_muon.append(p)
        else:
            for_adam.append(p)
    groups: list[dict[str, Any]] = [
        {"params": for_adam, "weight_decay": settings.weight_decay},
        {"params": vectors, "weight_decay": 0.0},
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-9, fused=True)
    if not for_muon:
        return Together([adam])
    # float16 is too narrow for an unscaled gradient.
    dtype = torch.float32 if dtype == torch.float16 else dtype
    return Together([adam, Muon(for_muon, settings.weight_decay, dtype)])
