"""The graded problem for chapter 17, Inside the model."""

from collections.abc import Iterator

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
Above the first layer, each token's vector is a mixture of several tokens.
*Attention rollout* (Abnar and Zuidema, 2020) estimates how much of each input
token is in each output vector.

Assume that a layer only mixes its tokens. With $A$ the mean of its heads'
weights, it turns the token vectors $X$ into $\frac{1}{2}(A + I)X$, where the
identity $I$ stands for the residual connection. Return the one matrix $R$ for
which the whole stack turns $X$ into $RX$. Layer 0 is applied first.
"""


def my_attention_rollout(weights: Tensor) -> Tensor:
    """The share of each input token (column) in each output token (row).

    weights: (layers, heads, length, length)  ->  (length, length)
    """
    raise NotImplementedError


def attention_rollout(weights: Tensor) -> Tensor:
    shares = torch.eye(weights.size(-1))
    for layer in weights.mean(dim=1):
        shares = (layer @ shares + shares) / 2
    return shares


def second_attention_rollout(weights: Tensor) -> Tensor:
    identity = torch.eye(weights.size(-1))
    steps = [(sum(heads) / len(heads) + identity) / 2 for heads in weights]
    return torch.linalg.multi_dot([identity, *reversed(steps)])


def cases() -> Iterator[tuple[Tensor]]:
    for layers, heads, length in [(2, 1, 3), (3, 2, 4), (1, 3, 2)]:
        scores = 2 * torch.randn(layers, heads, length, length)
        yield (scores.softmax(dim=-1),)


def _mixes(weights: Tensor) -> Tensor:
    return (weights.mean(dim=1) + torch.eye(weights.size(-1))) / 2


EXERCISES = [
    Exercise(
        "attention_rollout",
        statement=STATEMENT.strip(),
        stub=my_attention_rollout,
        solution=attention_rollout,
        cases=cases,
        mistakes=[
            Mistake(
                "layers-reversed",
                lambda weights: attention_rollout(weights.flip(0)),
                "Your last layer is applied first. In a product that ends "
                "in X, which matrix stands next to X?",
            ),
            Mistake(
                "residual-missing",
                lambda w: attention_rollout(2 * w - torch.eye(w.size(-1))),
                "You multiply the bare weights, so a token keeps nothing of "
                "itself unless it attends to itself. Where is the identity?",
            ),
            Mistake(
                "rows-not-normalised",
                lambda weights: attention_rollout(weights) * 2 ** len(weights),
                "Your rows double their sum in every layer. They should "
                "still sum to 1.",
            ),
            Mistake(
                "elementwise-product",
                lambda weights: _mixes(weights).prod(dim=0),
                "You multiply the layers entry by entry. Mixing a mixture "
                "needs a matrix product.",
            ),
            Mistake(
                "heads-summed",
                lambda weights: attention_rollout(weights * weights.size(1)),
                "You add a layer's heads up. Take their mean.",
            ),
        ],
    ),
]
