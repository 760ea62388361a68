"""Exercises for chapter 26, Mixture of experts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake

Pair = tuple[Tensor, Tensor]


def my_top_k_gates(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Choose each token's k experts, best first. Return (gates, chosen).

    logits: (tokens, experts), with no ties in a row
    ->  gates: (tokens, k), each row summing to 1
        chosen: (tokens, k), the numbers of the experts
    """
    raise NotImplementedError


def top_k_gates(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    best, chosen = logits.topk(k, dim=-1)
    return best.softmax(dim=-1), chosen


def top_k_gates_cases() -> Iterator[tuple[Tensor, int]]:
    logits = torch.tensor([[2.0, 1, -2, -1], [-1, 3, 1, -3], [1, 4, -1, -4]])
    yield logits, 2
    yield torch.randn(7, 5), 3
    yield torch.randn(1, 6), 4
    yield torch.randn(3, 5), 1
    yield logits + 200, 2


def _gated(
    weigh: Callable[[Tensor, Tensor], Tensor],
) -> Callable[[Tensor, int], Pair]:
    """The right experts, with gates made from (all logits, chosen)."""

    def answer(logits: Tensor, k: int) -> Pair:
        chosen = logits.topk(k).indices
        return weigh(logits, chosen), chosen

    return answer


def _shares(x: Tensor) -> Tensor:
    return x / x.sum(dim=-1, keepdim=True)


GATE_MISTAKES = [
    Mistake(
        "not-renormalised",
        _gated(lambda logits, chosen: logits.softmax(-1).gather(1, chosen)),
        "Your gates sum to less than 1, because your softmax includes the "
        "experts that were not chosen. The Switch Transformer does that on "
        "purpose, but we follow Mixtral. Over which experts should the sum "
        "run?",
    ),
    Mistake(
        "softmax-twice",
        _gated(lambda z, chosen: z.softmax(-1).gather(1, chosen).softmax(-1)),
        "Your gates are too even: they are a softmax of numbers that had "
        "been through a softmax already. What should go into it?",
    ),
    Mistake(
        "softmax-missing",
        _gated(lambda logits, chosen: logits.gather(1, chosen)),
        "Your gates are the best logits themselves. What turns logits into "
        "shares that sum to 1?",
    ),
    Mistake(
        "softmax-missing",
        _gated(lambda logits, chosen: _shares(logits.gather(1, chosen))),
        "You divide the logits by their sum, which may be negative or 0. "
        "What does the equation do to each logit first?",
    ),
    Mistake(
        "softmax-axis",
        _gated(lambda logits, chosen: logits.gather(1, chosen).softmax(0)),
        "Your gates sum to 1 down each column, across the tokens. Each "
        "token's own gates should sum to 1.",
    ),
    Mistake(
        "softmax-overflow",
        _gated(lambda logits, chosen: _shares(logits.gather(1, chosen).exp())),
        "Your formula is right, but logits in the hundreds give NaN, because "
        "`exp` overflows. PyTorch's own softmax avoids that.",
    ),
    Mistake(
        "outputs-swapped",
        lambda logits, k: top_k_gates(logits, k)[::-1],
        "Both results are right, in the wrong order. See the docstring for "
        "which comes first.",
    ),
]


def my_dispatch_tokens(
    x: Tensor,
    gates: Tensor,
    chosen: Tensor,
    experts: Sequence[Callable[[Tensor], Tensor]],
) -> Tensor:
    """Give each token the sum of its experts' outputs, times their gates.

    An expert maps (rows, width) to (rows, width). Show it only the tokens
    that chose it. No token chooses an expert twice.
    x: (tokens, width)    gates, chosen: (tokens, k)  ->  (tokens, width)
    """
    raise NotImplementedError


def dispatch_tokens(
    x: Tensor,
    gates: Tensor,
    chosen: Tensor,
    experts: Sequence[Callable[[Tensor], Tensor]],
) -> Tensor:
    output = torch.zeros_like(x)
    for number, expert in enumerate(experts):
        rows, slots = torch.where(chosen == number)
        output.index_add_(0, rows, gates[rows, slots, None] * expert(x[rows]))
    return output


def dispatch_tokens_cases() -> Iterator[tuple[Tensor, ...]]:
    """The last item holds a matrix for each expert."""
    x = torch.tensor([[2.0, 1], [-1, 3], [1, 4]])
    gates = torch.tensor([[0.75, 0.25], [0.5, 0.5], [0.9, 0.1]])
    chosen = torch.tensor([[0, 1], [1, 2], [1, 0]])
    yield x, gates, chosen, torch.arange(1, 5)[:, None, None] * torch.eye(2)
    for tokens, width, count, k in [(7, 4, 5, 3), (6, 3, 4, 1), (1, 5, 3, 2)]:
        gates, chosen = top_k_gates(torch.randn(tokens, count), k)
        matrices = torch.randn(count, width, width)
        yield torch.randn(tokens, width), 0.9 * gates, chosen, matrices


def observe_dispatch(
    answer: Any, x: Tensor, gates: Tensor, chosen: Tensor, matrices: Tensor
) -> Tensor:
    shown, needed = [], chosen.numel()

    def expert(matrix: Tensor, rows: Tensor) -> Tensor:
        shown.append(rows.shape[:-1].numel())
        return (rows @ matrix + 1).relu()

    output = answer(x, gates, chosen, [partial(expert, m) for m in matrices])
    if sum(shown) > needed:
        raise LabError(
            f"Your experts worked on {sum(shown)} rows, but the tokens made "
            f"only {needed} choices. A gate of 0 removes an output, but the "
            "expert has already computed it. Can you select the rows first?"
        )
    return output


def _dispatched_wrongly(
    x: Tensor, gates: Tensor, chosen: Tensor, experts: Any, *, fault: str
) -> Tensor:
    output = torch.zeros_like(x)
    for number, expert in enumerate(experts):
        rows, slots = torch.where(chosen == number)
        gate = gates[rows, 0 if fault == "slot" else slots, None]
        if fault == "overwrite":
            output[rows] = gate * expert(x[rows])
        elif fault == "input":
            output[rows] += expert(gate * x[rows])
        else:
            output[rows] += gate * expert(x[rows])
    return output


DISPATCH_MISTAKES = [
    Mistake(
        "output-overwritten",
        partial(_dispatched_wrongly, fault="overwrite"),
        "Each token keeps only the last of its experts to run. What should "
        "happen to the part that an earlier expert wrote?",
    ),
    Mistake(
        "gate-on-input",
        partial(_dispatched_wrongly, fault="input"),
        "You scale the token before its expert sees it. An expert is not "
        "linear, so that is not the same. What does the gate multiply?",
    ),
    Mistake(
        "wrong-slot",
        partial(_dispatched_wrongly, fault="slot"),
        "Every expert gets the token's first gate, even when it was the "
        "second choice. In which column of `chosen` did you find it?",
    ),
    Mistake(
        "gates-ignored",
        lambda x, gates, chosen, experts: dispatch_tokens(
            x, torch.ones_like(gates), chosen, experts
        ),
        "You add the experts' outputs as they are. Without the gates, no "
        "gradient would ever reach the router.",
    ),
    Mistake(
        "first-choice-only",
        lambda x, gates, chosen, experts: dispatch_tokens(
            x, gates[:, :1], chosen[:, :1], experts
        ),
        "Each token visits only its first choice. How many columns does "
        "`chosen` have?",
    ),
    Mistake(
        "residual-added",
        lambda x, *rest: x + dispatch_tokens(x, *rest),
        "Your output has `x` added to it. The layer around the mixture makes "
        "the residual connection. What should the sum start from?",
    ),
]


def my_balancing_loss(logits: Tensor, chosen: Tensor) -> Tensor:
    """N times the sum of each expert's load times its mean probability.

    The loads sum to 1. Leave the factor alpha out.
    logits: (tokens, experts)    chosen: (tokens, k)  ->  ()
    """
    raise NotImplementedError


def balancing_loss(logits: Tensor, chosen: Tensor) -> Tensor:
    count = logits.size(1)
    load = chosen.flatten().bincount(minlength=count) / chosen.numel()
    probability = logits.softmax(dim=1).mean(dim=0)
    return count * (load * probability).sum()


def balancing_loss_cases() -> Iterator[Pair]:
    # The last expert is idle only in a later case.
    logits = torch.tensor([[2.0, -1, -2, 1], [-1, -3, 1, 3], [1, -4, -1, 4]])
    yield logits, logits.topk(2).indices
    yield (drawn := 2 * torch.randn(7, 5)), drawn.topk(3).indices
    yield logits[:, [0, 3, 2, 1]], logits[:, [0, 3, 2, 1]].topk(2).indices
    yield (drawn := torch.randn(6, 4)), drawn.topk(1).indices
    yield (drawn := torch.randn(1, 3)), drawn.topk(2).indices


def _balance(
    combine: Callable[[Tensor, Tensor], Tensor] = torch.dot,
    soften: Callable[[Tensor], Tensor] = lambda z: z.softmax(1).mean(0),
    all_experts: bool = True,
) -> Callable[[Tensor, Tensor], Tensor]:
    def answer(logits: Tensor, chosen: Tensor) -> Tensor:
        count = logits.size(1)
        votes = chosen.flatten().bincount(minlength=count * all_experts)
        return count * combine(votes / chosen.numel(), soften(logits))

    return answer


BALANCE_MISTAKES = [
    Mistake(
        "loads-sum-to-k",
        lambda z, chosen: chosen.size(1) * balancing_loss(z, chosen),
        "Your loss is k times ours, as it is in `transformers`: you divide "
        "the counts by the number of tokens. How many choices were made?",
    ),
    Mistake(
        "first-choice-only",
        lambda logits, chosen: balancing_loss(logits, chosen[:, :1]),
        "You count only each token's first choice. A second choice is just "
        "as much work for its expert.",
    ),
    Mistake(
        "factor-missing",
        lambda z, chosen: balancing_loss(z, chosen) / z.size(1),
        "Your loss is too small by the number of experts. What should it "
        "be when the load is even?",
    ),
    Mistake(
        "load-squared",
        _balance(lambda load, probability: load @ load),
        "You multiply the load by itself. That measures imbalance, but a "
        "count has no gradient. Which factor can the router change smoothly?",
    ),
    Mistake(
        "probability-squared",
        _balance(lambda load, probability: probability @ probability),
        "You multiply the mean probability by itself. It can be almost even "
        "while the same experts always win. Where does `chosen` come in?",
    ),
    Mistake(
        "softmax-missing",
        _balance(soften=lambda logits: logits.mean(0)),
        "You average the logits themselves, so the router could lower the "
        "loss for ever by lowering them all. What should you average?",
    ),
    Mistake(
        "mean-before-softmax",
        _balance(soften=lambda logits: logits.mean(0).softmax(0)),
        "You take the softmax of the mean logits. Each token has its own "
        "probabilities: which step comes first?",
    ),
    *(
        Mistake(
            "idle-expert-lost",
            _balance(combine, all_experts=False),
            "This fails when nobody chooses the last expert, because "
            "`bincount` stops at the largest number that it meets. See its "
            "argument `minlength`.",
        )
        for combine in (torch.dot, lambda a, b: (a * b).sum())
    ),
]


def my_within_capacity(chosen: Tensor, capacity: int) -> Tensor:
    """Which choices are served, if each expert takes `capacity` at most?

    Earlier tokens are served first, in all of their choices.
    chosen: (tokens, k)  ->  (tokens, k), boolean; False = dropped
    """
    raise NotImplementedError


def within_capacity(chosen: Tensor, capacity: int) -> Tensor:
    asks = F.one_hot(chosen.flatten())  # (choices, experts)
    place_in_queue = (asks.cumsum(dim=0) * asks).sum(dim=1)  # from 1
    return (place_in_queue <= capacity).view_as(chosen)


def within_capacity_cases() -> Iterator[tuple[Tensor, int]]:
    chosen = torch.tensor([[0, 1], [1, 2], [1, 0]])
    yield chosen, 2
    yield chosen, 1
    yield torch.randn(9, 5).topk(3).indices, 4
    yield torch.tensor([[2], [2], [0], [2], [2]]), 3
    yield chosen[:1], 5


CAPACITY_MISTAKES = [
    Mistake(
        "off-by-one",
        lambda chosen, capacity: within_capacity(chosen, capacity - 1),
        "Each expert serves one token too few. Does your count include the "
        "current token?",
    ),
    Mistake(
        "off-by-one",
        lambda chosen, capacity: within_capacity(chosen, capacity + 1),
        "Each expert serves one token too many. How many tokens may come "
        "before the last one that is served?",
    ),
    Mistake(
        "queue-for-each-slot",
        lambda chosen, capacity: torch.stack(
            [within_capacity(column, capacity) for column in chosen.T], dim=1
        ),
        "You count first and second choices separately, so an expert can "
        "serve more than its capacity. Use one count for each expert.",
    ),
    Mistake(
        "first-choices-first",
        lambda chosen, capacity: within_capacity(chosen.T, capacity).T,
        "You serve all the first choices before any second one. That is a "
        "fair rule, but not this one: here an earlier token always wins.",
    ),
    Mistake(
        "whole-queue-dropped",
        lambda chosen, most: chosen.flatten().bincount()[chosen] <= most,
        "An expert with too many tokens serves none of them. It should serve "
        "those that came first.",
    ),
    Mistake(
        "mask-inverted",
        lambda chosen, capacity: ~within_capacity(chosen, capacity),
        "You mark the choices that are dropped. `True` means served.",
    ),
]

EXERCISES = [
    Exercise(
        "top_k_gates",
        stub=my_top_k_gates,
        solution=top_k_gates,
        cases=top_k_gates_cases,
        outputs=("gates", "chosen"),
        mistakes=GATE_MISTAKES,
    ),
    Exercise(
        "dispatch_tokens",
        stub=my_dispatch_tokens,
        solution=dispatch_tokens,
        cases=dispatch_tokens_cases,
        observe=observe_dispatch,
        mistakes=DISPATCH_MISTAKES,
    ),
    Exercise(
        "balancing_loss",
        stub=my_balancing_loss,
        solution=balancing_loss,
        cases=balancing_loss_cases,
        mistakes=BALANCE_MISTAKES,
    ),
    Exercise(
        "within_capacity",
        stub=my_within_capacity,
        solution=within_capacity,
        cases=within_capacity_cases,
        gradients=False,
        mistakes=CAPACITY_MISTAKES,
    ),
]
