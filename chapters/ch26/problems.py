"""The graded problem for chapter 26, Mixture of experts."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
When tokens choose experts, the load needs balancing. Reverse this, and let
each expert choose its tokens. Every expert then does the same amount of work,
but a token may be chosen by several experts, or by none.

Token $i$ has probabilities $p_{ij}$: the softmax of $x_i W^R$ over *all* the
experts $j$. Expert $j$ takes the `capacity` tokens with the largest $p_{ij}$,
from the whole batch together. It never takes padding, and if there are too few
real tokens, it takes them all. There are no ties.

Expert $j$ is one matrix and a ReLU. A token's output is the sum, over the
experts that took it, of

$$
p_{ij} \operatorname{ReLU}(x_i W_j)
$$

with no renormalising. A token that nobody took gets zeros, as does padding.
"""


def my_expert_choice(
    x: Tensor, real: Tensor, w_router: Tensor, w_experts: Tensor, capacity: int
) -> Tensor:
    """A mixture in which each expert chooses `capacity` tokens.

    x: (batch, length, width)    real: (batch, length), False at padding
    w_router: (width, experts)    w_experts: (experts, width, width)
    ->  (batch, length, width)
    """
    raise NotImplementedError


def expert_choice(
    x: Tensor, real: Tensor, w_router: Tensor, w_experts: Tensor, capacity: int
) -> Tensor:
    tokens = x[real]
    probabilities = (tokens @ w_router).softmax(dim=1)
    gates, taken = probabilities.T.topk(min(capacity, len(tokens)))
    results = gates[..., None] * (tokens[taken] @ w_experts).relu()
    output = torch.zeros_like(x)
    output[real] = torch.zeros_like(tokens).index_add(
        0, taken.flatten(), results.flatten(0, 1)
    )
    return output


def second_expert_choice(
    x: Tensor, real: Tensor, w_router: Tensor, w_experts: Tensor, capacity: int
) -> Tensor:
    p = (x @ w_router).softmax(dim=-1)
    rivals = (p[real] > p[:, :, None]).sum(dim=2)
    gates = p * (rivals < capacity) * real[..., None]
    every = torch.einsum("bld,edf->blef", x, w_experts).clamp(min=0)
    return (gates[..., None] * every).sum(dim=2)


def _drawn(
    lengths: list[int], width: int, experts: int, capacity: int
) -> tuple[Tensor | int, ...]:
    """A random case, in which no expert finds two tokens nearly equal."""
    real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    while True:
        x = torch.randn(*real.shape, width)
        w_router = torch.randn(width, experts) / 2
        ranked = (x[real] @ w_router).softmax(dim=1).sort(dim=0).values
        if ranked.diff(dim=0).min() > 1e-4:
            w_experts = torch.randn(experts, width, width)
            return x, real, w_router, w_experts, capacity


def cases() -> Iterator[tuple[Tensor | int, ...]]:
    x = torch.tensor([[[2.0, 1], [3, 4], [1, 3]], [[1, 0.5], [9, 1], [1, 9]]])
    real = torch.tensor([[True, True, True], [True, False, False]])
    w_router = torch.tensor([[1.0, 0, 0.5], [0, 1, 0.4]])
    w_experts = torch.tensor([1.0, 2, 3])[:, None, None] * torch.eye(2)
    yield x, real, w_router, w_experts, 2
    yield _drawn([6, 3], width=5, experts=4, capacity=3)
    yield _drawn([2, 5, 4], width=4, experts=2, capacity=1)
    yield _drawn([3, 1], width=6, experts=4, capacity=5)


def _chosen_wrongly(
    x: Tensor,
    real: Tensor,
    w_router: Tensor,
    w_experts: Tensor,
    capacity: int,
    *,
    fault: str,
) -> Tensor:
    logits = x[real] @ w_router
    p = logits.softmax(dim=0 if fault == "axis" else 1)
    ranks = (logits if fault == "logits" else p).argsort(0, True).argsort(0)
    gates = p * (ranks < capacity)
    if fault == "renormalised":
        gates = gates / gates.sum(dim=1, keepdim=True).clamp(min=1e-9)
    output = torch.zeros_like(x)
    every = (x[real] @ w_experts).relu()
    output[real] = (gates.T[..., None] * every).sum(dim=0)
    return output


EXERCISES = [
    Exercise(
        "expert_choice",
        statement=STATEMENT.strip(),
        stub=my_expert_choice,
        solution=expert_choice,
        cases=cases,
        mistakes=[
            Mistake(
                "softmax-axis",
                partial(_chosen_wrongly, fault="axis"),
                "Your softmax runs over the tokens. The experts now do the "
                "choosing, but the softmax must still run over the experts.",
            ),
            Mistake(
                "ranked-by-logits",
                partial(_chosen_wrongly, fault="logits"),
                "Your experts take the tokens with the largest logits. A "
                "softmax keeps the order along a row. Does it down a column?",
            ),
            Mistake(
                "renormalised",
                partial(_chosen_wrongly, fault="renormalised"),
                "You make each token's gates sum to 1, as the chapter does. "
                "What does this problem multiply each output by?",
            ),
            Mistake(
                "padding-takes-places",
                lambda x, real, *rest: (
                    real[..., None]
                    * expert_choice(x, torch.ones_like(real), *rest)
                ),
                "Padding gets zeros, but only after it has taken places from "
                "real tokens. When should it be excluded?",
            ),
            Mistake(
                "padding-routed",
                lambda x, real, *rest: expert_choice(
                    x, torch.ones_like(real), *rest
                ),
                "Your experts take padding as if it were text. What is "
                "`real` for?",
            ),
            Mistake(
                "sentence-by-sentence",
                lambda x, real, *rest: torch.cat(
                    [
                        expert_choice(x[i, None], real[i, None], *rest)
                        for i in range(len(x))
                    ]
                ),
                "Each expert takes `capacity` tokens from every sentence. "
                "How many may it take from the whole batch?",
            ),
        ],
    ),
]
