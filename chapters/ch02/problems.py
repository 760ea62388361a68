"""The graded problems for chapter 02, Bahdanau attention."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
A model with attention can translate one word twice, and miss another word.
To help it, we record how much weight each source token has had. The
*coverage* $b_{ij}$ of source token $j$ at step $i$ is the sum of its weights
at all earlier steps. If those were 0.1 and 0.7, the coverage is 0.8. At the
first step it is 0. The score uses the coverage through a learned vector $u$:

$$
\begin{aligned}
b_{ij} &= \sum_{i' < i} a_{i'j} \\
e_{ij} &= v \cdot \tanh(p_i + k_j + b_{ij} \, u)
\end{aligned}
$$

The products $p_i = s_{i-1} W_s$ and $k_j = h_j W_h$ are given, as `asked` and
`offered`. Return the weights $a_{ij}$ of every step. Padding gets
a weight of 0.
"""


def my_covering_attention(
    asked: Tensor, offered: Tensor, real: Tensor, u: Tensor, v: Tensor
) -> Tensor:
    """Additive attention whose scores also use the coverage.

    asked: (batch, target, units)    offered: (batch, source, units)
    real: (batch, source), False at padding    u, v: (units,)
    ->  weights: (batch, target, source)
    """
    raise NotImplementedError


def covering_attention(
    asked: Tensor, offered: Tensor, real: Tensor, u: Tensor, v: Tensor
) -> Tensor:
    coverage, steps = offered.new_zeros(real.shape), []
    for p in asked.unbind(dim=1):
        units = p[:, None] + offered + coverage[:, :, None] * u
        scores = (units.tanh() @ v).masked_fill(~real, -math.inf)
        steps.append(scores.softmax(dim=-1))
        coverage = coverage + steps[-1]
    return torch.stack(steps, dim=1)


def second_covering_attention(
    asked: Tensor, offered: Tensor, real: Tensor, u: Tensor, v: Tensor
) -> Tensor:
    weights = asked.new_zeros(len(asked), 0, real.size(1))
    for i in range(asked.size(1)):
        seen = torch.einsum("bts,u->bsu", weights, u)
        scores = ((asked[:, [i]] + offered + seen).tanh() * v).sum(-1)
        powers = scores.exp() * real
        row = powers / powers.sum(-1, keepdim=True)
        weights = torch.cat([weights, row[:, None]], dim=1)
    return weights


def cases() -> Iterator[tuple[Tensor, ...]]:
    for lengths, target, units in [
        ([2], 3, 4),
        ([5, 3], 4, 6),
        ([3, 2], 1, 1),
    ]:
        batch, source = len(lengths), max(lengths)
        asked, offered = (
            torch.randn(batch, length, units).round(decimals=1)
            for length in (target, source)
        )
        real = torch.arange(source) < torch.tensor(lengths)[:, None]
        yield asked, offered, real, *torch.randn(2, units).round(decimals=1)


def _varied(
    asked: Tensor,
    offered: Tensor,
    real: Tensor,
    u: Tensor,
    v: Tensor,
    *,
    update: Callable[[Tensor, Tensor], Tensor] = torch.add,
    axis: int = -1,
) -> Tensor:
    coverage, steps = offered.new_zeros(real.shape), []
    for p in asked.unbind(dim=1):
        units = p[:, None] + offered + coverage[:, :, None] * u
        scores = (units.tanh() @ v).masked_fill(~real, -math.inf)
        steps.append(scores.softmax(dim=axis))
        coverage = update(coverage, steps[-1])
    return torch.stack(steps, dim=1)


NESTED_ATTENTION = r"""
A long text has many sentences, and each sentence has many words. A decoder
with the state $s$ uses attention twice. Both times it uses the same additive
score, $v \cdot \tanh(s W_s + h W_h)$, where $h$ is the vector being scored.

1. Within each sentence, attend to its annotations. Their weighted average is
   that sentence's *summary*.
2. Attend to the summaries. Their weighted average is the context.

The context is then a weighted sum of all the annotations of the text. Return
it, and each annotation's weight in that sum.

Padding gets no weight. A whole sentence may be padding. Such a sentence gets
no weight in step 2, and must not cause NaN in the results or their
gradients. At least one token is real.
"""


def my_nested_attention(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
) -> tuple[Tensor, Tensor]:
    """Attend to words, then to sentences. Return (context, weights).

    state: (hidden,)    memory: (sentences, length, features)
    real: (sentences, length), False at padding
    w_state: (hidden, units)    w_memory: (features, units)    v: (units,)
    ->  context: (features,), weights: (sentences, length)
    """
    raise NotImplementedError


def nested_attention(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
) -> tuple[Tensor, Tensor]:
    def look(h: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        scores = torch.tanh(state @ w_state + h @ w_memory) @ v
        lowest = torch.finfo(scores.dtype).min
        weights = scores.masked_fill(~allowed, lowest).softmax(dim=-1)
        return (weights[..., None] * h).sum(dim=-2), weights

    summaries, within = look(memory, real)
    context, between = look(summaries, real.any(dim=1))
    return context, between[:, None] * within


def second_nested_attention(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
) -> tuple[Tensor, Tensor]:
    def power(h: Tensor) -> Tensor:
        return ((h @ w_memory + state @ w_state).tanh() * v).sum(-1).exp()

    rows = []
    for sentence, flags in zip(memory, real, strict=True):
        row = power(sentence) * flags
        if flags.any():
            row = row / row.sum()
            row = row * power(row @ sentence)
        rows.append(row)
    weights = torch.stack(rows) / torch.stack(rows).sum()
    return torch.einsum("sl,slf->f", weights, memory), weights


def nested_attention_cases() -> Iterator[tuple[Tensor, ...]]:
    for lengths, hidden, features, units in [
        ([2, 2], 1, 3, 4),
        ([4, 1, 3], 5, 2, 6),
        ([3, 0, 5, 2], 2, 3, 6),
        ([2], 3, 1, 1),
    ]:
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        shapes = [
            (hidden,),
            (*real.shape, features),
            (hidden, units),
            (features, units),
            (units,),
        ]
        state, memory, *parameters = (
            (0.8 * torch.randn(shape)).round(decimals=1) for shape in shapes
        )
        yield state, memory, real, *parameters


def _nested_wrongly(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
    *,
    fault: str,
) -> tuple[Tensor, Tensor]:
    def score(h: Tensor) -> Tensor:
        return torch.tanh(state @ w_state + h @ w_memory) @ v

    lowest = -math.inf if fault == "nan" else -1e9
    scores = score(memory).masked_fill(~real, lowest)
    within = scores.softmax(dim=-1)
    summaries = (within[..., None] * memory).sum(dim=1)
    counted = real.any(dim=1) | (fault == "empty")
    between = score(summaries).masked_fill(~counted, lowest).softmax(dim=0)
    weights = between[:, None] * within
    if fault == "flat":
        weights = scores.flatten().softmax(dim=0).view_as(scores)
    context = (weights[..., None] * memory).sum(dim=(0, 1))
    return context, within if fault == "within" else weights


EXERCISES = [
    Exercise(
        "covering_attention",
        statement=STATEMENT.strip(),
        stub=my_covering_attention,
        solution=covering_attention,
        cases=cases,
        mistakes=[
            Mistake(
                "coverage-unused",
                partial(_varied, update=lambda total, new: total),
                "The first step is right, but the later steps use a coverage "
                "of 0. What should each step add to the coverage?",
            ),
            Mistake(
                "coverage-forgotten",
                partial(_varied, update=lambda total, new: new),
                "Two steps are right, but the third step's coverage has only "
                "the second step's weights. Over which steps does the sum "
                "run?",
            ),
            Mistake(
                "coverage-detached",
                partial(_varied, update=lambda old, new: old + new.detach()),
                "The weights are right, but no gradient passes through the "
                "coverage. So the model could not learn how one step affects "
                "the later steps. Do you detach the weights that you add up?",
            ),
            Mistake(
                "wrong-scale",
                lambda asked, offered, real, u, v: covering_attention(
                    asked, offered, real, u, v / math.sqrt(len(v))
                ),
                "Your weights are too close to equal, because you divide the "
                "scores by the square root of the number of units. Does the "
                "formula have that division?",
            ),
            Mistake(
                "softmax-axis",
                partial(_varied, axis=0),
                "Your weights sum to 1 over the batch. Over which axis "
                "should one step's weights sum to 1?",
            ),
            Mistake(
                "padding-attended",
                lambda asked, offered, real, u, v: covering_attention(
                    asked, offered, torch.ones_like(real), u, v
                ),
                "Padding gets weight. What should its score be?",
            ),
        ],
    ),
    Exercise(
        "nested_attention",
        statement=NESTED_ATTENTION.strip(),
        stub=my_nested_attention,
        solution=nested_attention,
        cases=nested_attention_cases,
        outputs=("context", "weights"),
        mistakes=[
            Mistake(
                "one-look",
                partial(_nested_wrongly, fault="flat"),
                "You take one softmax over all the words of the text. Over "
                "which words does the softmax of step 1 run?",
            ),
            Mistake(
                "first-weights-only",
                partial(_nested_wrongly, fault="within"),
                "The context is right, but your weights sum to 1 in every "
                "sentence. How much of a summary reaches the context?",
            ),
            Mistake(
                "padding-attended",
                partial(_nested_wrongly, fault="empty"),
                "A sentence that is all padding gets weight in step 2. Which "
                "summaries are real?",
            ),
            Mistake(
                "empty-softmax",
                partial(_nested_wrongly, fault="nan"),
                "A sentence that is all padding gives NaN, and a weight of 0 "
                "does not remove it. What is the softmax of scores that are "
                "all minus infinity?",
            ),
        ],
    ),
]
