"""The graded problems for chapter 09, The encoder layer."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
In a pre-norm layer, LayerNorm's output is multiplied by a matrix $W_1$. One
new matrix and bias can do that and also apply the gain $g$, add the bias $b$
and subtract the mean $\mu$. This is called *folding* them into the matrix.
Given $g$, $b$, $W_1$ and $b_1$, return $W'$ and $b'$ such
that, for every token $x$,

$$
\begin{gathered}
\operatorname{LayerNorm}(x) \, W_1 + b_1 \\
= \frac{x}{\sqrt{\sigma^2 + \epsilon}} \, W' + b'
\end{gathered}
$$

Here $\sigma^2$ is the variance of the features of $x$, as in LayerNorm. Note
that $x$ on the second line has **not** had its mean subtracted. Start by
writing $x - \mu$ as $x$ times a matrix.
"""


def my_folded_norm(
    gain: Tensor, bias: Tensor, w1: Tensor, b1: Tensor
) -> tuple[Tensor, Tensor]:
    """Fold a LayerNorm's centring, gain and bias into the next linear map.

    gain, bias: (width,)    w1: (width, hidden)    b1: (hidden,)
    ->  new_w1: (width, hidden), new_b1: (hidden,)
    """
    raise NotImplementedError


def folded_norm(
    gain: Tensor, bias: Tensor, w1: Tensor, b1: Tensor
) -> tuple[Tensor, Tensor]:
    scaled = gain[:, None] * w1
    return scaled - scaled.mean(dim=0), bias @ w1 + b1


def second_folded_norm(
    gain: Tensor, bias: Tensor, w1: Tensor, b1: Tensor
) -> tuple[Tensor, Tensor]:
    centring = torch.eye(len(gain)) - 1 / len(gain)
    return centring @ gain.diag() @ w1, b1 + (w1.T * bias).sum(dim=1)


def cases() -> Iterator[tuple[Tensor, ...]]:
    yield (
        torch.tensor([1.0, 3]),
        torch.tensor([1.0, -2]),
        torch.tensor([[1.0, 0, 4], [2, 1, -1]]),
        torch.tensor([1.0, 2, 3]),
    )
    yield tuple(torch.randn(shape) for shape in [(5,), (5,), (5, 7), (7,)])
    yield tuple(torch.randn(shape) for shape in [(3,), (3,), (3, 1), (1,)])


def varied(
    matrix: Callable[[Tensor, Tensor], Tensor] | None = None,
    offset: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None,
) -> Callable[..., tuple[Tensor, Tensor]]:
    def answer(
        gain: Tensor, bias: Tensor, w1: Tensor, b1: Tensor
    ) -> tuple[Tensor, Tensor]:
        new_w1, new_b1 = folded_norm(gain, bias, w1, b1)
        return (
            matrix(gain[:, None], w1) if matrix else new_w1,
            offset(bias, new_w1, b1) if offset else new_b1,
        )

    return answer


REWRITING_NETWORK = r"""
Set the parameters of a feed-forward network by hand. Every feature of a token
is a fact, 0 or 1. The network is inside a residual connection, with no norm:

$$
y = x + \max(0, \, x W_1 + b_1) \, W_2 + b_2
$$

A token that equals row $r$ of `patterns` must come out as row $r$ of
`replacements`. Every other token of 0s and 1s must come out unchanged. With
the one pattern `[1, 0]` and the replacement `[5, 7]`, the token `[1, 0]`
becomes `[5, 7]`, while `[0, 0]`, `[0, 1]` and `[1, 1]` stay as they are.

The patterns all differ, and you may use at most one hidden unit for each.
There are many right answers. The check runs yours on every token of 0s and 1s,
in binary counting order, and shows you $y$.
"""

Network = tuple[Tensor, Tensor, Tensor, Tensor]


def my_rewriting_network(
    patterns: Tensor, replacements: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return (w1, b1, w2, b2), which rewrite the patterns and nothing else.

    patterns, replacements: (rules, width), floats
    ->  w1: (width, hidden), b1: (hidden,), w2: (hidden, width), b2: (width,)
    """
    raise NotImplementedError


def rewriting_network(patterns: Tensor, replacements: Tensor) -> Network:
    # Each unit gets 1, less the number of facts that differ from its pattern.
    w1 = (2 * patterns - 1).T
    b1 = 1 - patterns.sum(dim=1)
    return w1, b1, replacements - patterns, torch.zeros(patterns.size(1))


def second_rewriting_network(
    patterns: Tensor, replacements: Tensor
) -> Network:
    columns, biases, rows = [], [], []
    for old, new in zip(patterns, replacements, strict=True):
        columns.append(torch.where(old == 1, 1.0, -3.0))
        biases.append(0.5 - old @ old)
        rows.append(2 * (new - old))
    w1, b1 = torch.stack(columns, dim=1), torch.stack(biases)
    return w1, b1, torch.stack(rows), 0 * patterns[0]


def observe_rewriting(
    answer: Callable[..., Any], patterns: Tensor, replacements: Tensor
) -> Tensor:
    rules, width = patterns.shape
    network = answer(patterns, replacements)
    match network:
        case [Tensor(), Tensor(), Tensor(), Tensor()]:
            w1, b1, w2, b2 = (part.float() for part in network)
        case _:
            raise LabError("Return four tensors: w1, b1, w2 and b2.")
    hidden = b1.numel()
    shapes = [tuple(part.shape) for part in network]
    if shapes != [(width, hidden), (hidden,), (hidden, width), (width,)]:
        raise LabError(
            f"With a width of {width}, your shapes are {shapes}. Compare "
            "them with the docstring."
        )
    if hidden > rules:
        raise LabError("Use at most one hidden unit for each pattern.")
    x = torch.tensor(list(product([0.0, 1.0], repeat=width)))
    return x + (x @ w1 + b1).relu() @ w2 + b2


def rewriting_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[1.0, 0]]), torch.tensor([[5.0, 7]])
    # One pattern's replacement is the other pattern.
    extremes = torch.tensor([[0.0, 0, 0], [1, 1, 1]])
    yield extremes, extremes.flip(0)
    for rules, width in [(5, 3), (3, 4)]:
        tokens = torch.tensor(list(product([0.0, 1.0], repeat=width)))
        patterns = tokens[torch.randperm(len(tokens))[:rules]]
        yield patterns, torch.randint(-9, 10, (rules, width)).float()


def _rewriting_wrongly(
    fault: str, patterns: Tensor, replacements: Tensor
) -> Network:
    w1, b1, w2, b2 = rewriting_network(patterns, replacements)
    return (
        patterns.T if fault == "zeros" else w1,
        {"silent": b1 - 1, "no bias": 0 * b1}.get(fault, b1),
        replacements if fault == "added" else w2,
        b2,
    )


EXERCISES = [
    Exercise(
        "folded_norm",
        statement=STATEMENT.strip(),
        stub=my_folded_norm,
        solution=folded_norm,
        cases=cases,
        outputs=("new_w1", "new_b1"),
        mistakes=[
            Mistake(
                "centring-missing",
                varied(matrix=lambda gain, w1: gain * w1),
                "Your matrix is right only for tokens whose mean is 0. What "
                "must it return for a token whose features are all equal?",
            ),
            Mistake(
                "gain-and-bias",
                varied(matrix=lambda gain, w1: gain * (w1 - w1.mean(0))),
                "Your matrix applies the gain and then centres. In which "
                "order does LayerNorm do these two steps?",
            ),
            Mistake(
                "layernorm-axis",
                varied(matrix=lambda g, w1: g * (w1 - w1.mean(1, True))),
                "You centre over the hidden units. Over which features does "
                "LayerNorm take its mean?",
            ),
            Mistake(
                "bias-missing",
                varied(offset=lambda bias, new_w1, b1: b1),
                "The norm's bias has no effect on your result. What is it "
                "after the multiplication by `w1`?",
            ),
            Mistake(
                "gain-and-bias",
                varied(offset=lambda bias, new_w1, b1: bias @ new_w1 + b1),
                "You send the norm's bias through the new matrix. Is the "
                "bias centred and scaled in LayerNorm?",
            ),
        ],
    ),
    Exercise(
        "rewriting_network",
        statement=REWRITING_NETWORK.strip(),
        stub=my_rewriting_network,
        solution=rewriting_network,
        cases=rewriting_cases,
        observe=observe_rewriting,
        gradients=False,
        mistakes=[
            Mistake(
                "residual-forgotten",
                partial(_rewriting_wrongly, "added"),
                "A pattern comes out as its replacement plus itself. What "
                "does the residual connection do with the network's output?",
            ),
            Mistake(
                "zeros-ignored",
                partial(_rewriting_wrongly, "zeros"),
                "A unit is also active for tokens that have its pattern's 1s "
                "and some more. What should an unwanted fact do to its input?",
            ),
            Mistake(
                "threshold",
                partial(_rewriting_wrongly, "silent"),
                "Every token comes out unchanged. What does a unit give "
                "after the ReLU, when the token matches its pattern exactly?",
            ),
            Mistake(
                "threshold",
                partial(_rewriting_wrongly, "no bias"),
                "A unit is active for a partial match, and more strongly the "
                "more 1s it finds. Which parameter sets its threshold?",
            ),
        ],
    ),
]
