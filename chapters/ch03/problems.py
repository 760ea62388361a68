"""The graded problems for chapter 03, From alignment to lookup."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
Luong's *local* attention uses only the source tokens near a *centre* $p_i$.
The decoder predicts the centre, and it need not be a whole number. Source
positions $j$ count from 0. The *window* is the positions with
$|j - p_i| \le D$. For $p_i = 2.5$ and $D = 1$, these are 2 and 3.

- Take the softmax of the dot scores over the window. Outside the window, the
  weights are 0. The window is never empty.
- Multiply each weight by $\exp(-(j - p_i)^2 / (2\sigma^2))$, with
  $\sigma = D / 2$. Do not make the weights sum to 1 again.

Return the contexts and those weights. The gradient must reach $p_i$, or the
decoder could not learn where to put its window.
"""


def my_local_lookup(
    queries: Tensor, keys: Tensor, values: Tensor, centres: Tensor, reach: int
) -> tuple[Tensor, Tensor]:
    """Attend within `reach` (D) of each centre. Return (contexts, weights).

    queries: (target, hidden)    keys: (source, hidden)
    values: (source, features)    centres: (target,)
    ->  contexts: (target, features), weights: (target, source)
    """
    raise NotImplementedError


def local_lookup(
    queries: Tensor, keys: Tensor, values: Tensor, centres: Tensor, reach: int
) -> tuple[Tensor, Tensor]:
    distance = torch.arange(len(keys)) - centres[:, None]
    scores = (queries @ keys.T).masked_fill(distance.abs() > reach, -math.inf)
    bell = torch.exp(-(distance**2) / (2 * (reach / 2) ** 2))
    weights = scores.softmax(dim=-1) * bell
    return weights @ values, weights


def second_local_lookup(
    queries: Tensor, keys: Tensor, values: Tensor, centres: Tensor, reach: int
) -> tuple[Tensor, Tensor]:
    rows = []
    for query, centre in zip(queries, centres, strict=True):
        offsets = (torch.arange(len(keys)) - centre) / reach
        powers = (keys @ query).exp() * (offsets.square() <= 1)
        rows.append(powers / powers.sum() / (2 * offsets.square()).exp())
    return torch.stack(rows) @ values, torch.stack(rows)


def cases() -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor, int]]:
    for centres, source, hidden, features, reach in [
        ([1.0, 2.5], 5, 3, 1, 1),
        ([0.25, 4.0, 7.5], 9, 4, 2, 2),
        ([0.5], 2, 1, 4, 3),
    ]:
        queries = torch.randn(len(centres), hidden).round(decimals=1)
        keys = torch.randn(source, hidden).round(decimals=1)
        values = torch.randn(source, features).round(decimals=1)
        yield queries, keys, values, torch.tensor(centres), reach


def _varied(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    centres: Tensor,
    reach: int,
    *,
    inside: Callable[[Tensor, int], Tensor] = torch.le,
    spread: float = 0.5,
    finish: Callable[[Tensor], Tensor] = torch.clone,
) -> tuple[Tensor, Tensor]:
    distance = torch.arange(len(keys)) - centres[:, None]
    window = inside(distance.abs(), reach)
    scores = (queries @ keys.T).masked_fill(~window, -math.inf)
    bell = torch.exp(-(distance**2) / (2 * (spread * reach) ** 2))
    weights = finish(scores.softmax(dim=-1) * bell)
    return weights @ values, weights


NEXT_BY_LOOKUP = r"""
Text often repeats, so a lookup can guess the next token without a recurrent
network. Find the earlier tokens that are similar to the current token, and
return the tokens that *came after* them. In `the dog sees the`, the last token
matches the first token, so the guess is `dog`.

Token $i$ gives each earlier token $j < i$ the general score
$x_i \cdot (x_j W)$. A softmax turns these scores into weights. The guess is
a weighted average of vectors: the weight of token $j$ multiplies the vector
of token $j + 1$.
Decide for yourself what the queries, the keys and the values are.

Return every token's guess. The first token has nothing to look up, so its
guess is zeros, and it must not cause NaN in the gradients. There is no
padding, and a text has at least three tokens.
"""


def my_next_by_lookup(x: Tensor, w: Tensor) -> Tensor:
    """For each token, average the tokens that came after similar tokens.

    x: (batch, length, width)    w: (width, width)
    ->  (batch, length, width)
    """
    raise NotImplementedError


def next_by_lookup(x: Tensor, w: Tensor) -> Tensor:
    queries, keys, values = x[:, 1:], x[:, :-1] @ w, x[:, 1:]
    scores = queries @ keys.mT
    earlier = torch.ones_like(scores).tril().bool()
    weights = scores.masked_fill(~earlier, -math.inf).softmax(dim=-1)
    return torch.cat([torch.zeros_like(x[:, :1]), weights @ values], dim=1)


def second_next_by_lookup(x: Tensor, w: Tensor) -> Tensor:
    guesses = torch.zeros_like(x)
    for i in range(1, x.size(1)):
        scores = torch.einsum("bf,bjg,gf->bj", x[:, i], x[:, :i], w)
        followers = x[:, 1 : i + 1]
        guesses[:, i] = (scores.softmax(1)[..., None] * followers).sum(1)
    return guesses


def next_by_lookup_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.eye(3)[None, [0, 1, 2, 0]], 2 * torch.eye(3)
    for batch, length, width in [(2, 5, 3), (1, 6, 4), (4, 3, 1)]:
        x = torch.randn(batch, length, width).round(decimals=1)
        yield x, (torch.randn(width, width) / 2).round(decimals=2)


def _looked_up(
    x: Tensor,
    w: Tensor,
    *,
    key_shift: int = 0,
    value_shift: int = 1,
    ahead: int = 0,
) -> Tensor:
    keys, values = x.roll(-key_shift, 1) @ w, x.roll(-value_shift, 1)
    guesses = [torch.zeros_like(x[:, :1])]
    for i in range(1, x.size(1)):
        seen = min(i + ahead, x.size(1) - 1)
        weights = (x[:, [i]] @ keys[:, :seen].mT).softmax(dim=-1)
        guesses.append(weights @ values[:, :seen])
    return torch.cat(guesses, dim=1)


EXERCISES = [
    Exercise(
        "local_lookup",
        statement=STATEMENT.strip(),
        stub=my_local_lookup,
        solution=local_lookup,
        cases=cases,
        outputs=("contexts", "weights"),
        mistakes=[
            Mistake(
                "window-missing",
                partial(_varied, inside=lambda gap, reach: gap >= 0),
                "Positions outside the window still get some weight. What "
                "should their scores be before the softmax?",
            ),
            Mistake(
                "window-edge",
                partial(_varied, inside=torch.lt),
                "A position exactly `reach` away gets no weight. Is it "
                "inside the window?",
            ),
            Mistake(
                "wrong-spread",
                partial(_varied, spread=1.0),
                "Your sigma is twice as large as it should be. How is sigma "
                "computed from `reach`?",
            ),
            Mistake(
                "bell-missing",
                partial(_varied, spread=math.inf),
                "These are the weights of the window alone, so a small move "
                "of the centre would change nothing. What is the second step?",
            ),
            Mistake(
                "normalised-again",
                partial(_varied, finish=lambda a: a / a.sum(-1, True)),
                "Your rows sum to exactly 1. What does the task say should "
                "follow the multiplication?",
            ),
        ],
    ),
    Exercise(
        "next_by_lookup",
        statement=NEXT_BY_LOOKUP.strip(),
        stub=my_next_by_lookup,
        solution=next_by_lookup,
        cases=next_by_lookup_cases,
        mistakes=[
            Mistake(
                "value-is-key",
                partial(_looked_up, value_shift=0),
                "You return the tokens that match, and not the tokens after "
                "them. Must a value come from the same token as its key?",
            ),
            Mistake(
                "key-is-value",
                partial(_looked_up, key_shift=1),
                "Your values are right, but you use the same tokens as keys. "
                "Which token should the query be compared with?",
            ),
            Mistake(
                "future-leak",
                partial(_looked_up, ahead=1),
                "A token matches itself, and so it gets the token that it "
                "should guess. Which keys come before it?",
            ),
            Mistake(
                "matrix-transposed",
                lambda x, w: next_by_lookup(x, w.T),
                "Your scores are those of the transposed matrix. Does `w` "
                "multiply the current token, or the earlier one?",
            ),
        ],
    ),
]
