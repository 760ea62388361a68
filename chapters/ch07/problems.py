"""The graded problems for chapter 07, Multi-head attention."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.attention import (
    attention,
    merge_heads,
    split_heads,
)

STATEMENT = r"""
To save memory, several heads can share their keys and values. The queries
are cut into `heads` blocks of $d_k$ features, as usual. The keys and values
are narrower: they hold only `groups` blocks of $d_k$ features each, and you
must compute `groups` from the shapes. It always divides `heads`.

Neighbouring heads share. With 6 heads and 2 groups, heads 0, 1 and 2 use the
first block of keys and values, and heads 3, 4 and 5 use the second. The inputs
are already projected. Attend, and return the merged heads.
"""


def my_grouped_attention(
    query: Tensor, key: Tensor, value: Tensor, heads: int
) -> Tensor:
    """Multi-head attention in which neighbouring heads share keys and values.

    query: (batch, queries, heads * d_k)
    key, value: (batch, keys, groups * d_k)
    ->  (batch, queries, heads * d_k)
    """
    raise NotImplementedError


def grouped_attention(
    query: Tensor, key: Tensor, value: Tensor, heads: int
) -> Tensor:
    groups = key.size(-1) // (query.size(-1) // heads)
    key, value = (
        split_heads(x, groups).repeat_interleave(heads // groups, dim=1)
        for x in (key, value)
    )
    return merge_heads(attention(split_heads(query, heads), key, value)[0])


def second_grouped_attention(
    query: Tensor, key: Tensor, value: Tensor, heads: int
) -> Tensor:
    d_k = query.size(-1) // heads
    keys, values = key.split(d_k, -1), value.split(d_k, -1)
    outputs = []
    for head, own in enumerate(query.split(d_k, -1)):
        group = head * len(keys) // heads
        outputs.append(
            F.scaled_dot_product_attention(own, keys[group], values[group])
        )
    return torch.cat(outputs, dim=-1)


def cases() -> Iterator[tuple[Tensor, Tensor, Tensor, int]]:
    for batch, queries, keys, heads, groups, d_k in [
        (1, 2, 3, 4, 2, 2),
        (2, 1, 5, 6, 2, 3),
        (1, 2, 4, 3, 1, 2),
        (1, 3, 2, 2, 2, 1),
    ]:
        query = torch.randn(batch, queries, heads * d_k).round(decimals=1)
        key, value = torch.randn(2, batch, keys, groups * d_k).round()
        yield query, key, value, heads


def varied(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    *,
    group_of: Callable[[int, int, int], int] = lambda i, h, g: i * g // h,
    split: Callable[[Tensor, int], Tensor] = split_heads,
    merge: Callable[[Tensor], Tensor] = merge_heads,
) -> Tensor:
    groups = key.size(-1) * heads // query.size(-1)
    chosen = [group_of(head, heads, groups) for head in range(heads)]
    key, value = (split(x, groups)[:, chosen] for x in (key, value))
    return merge(attention(split(query, heads), key, value)[0])


PACKED_HEADS = r"""
Someone has trained a layer whose heads differ in size. Head $r$ has its own
matrices $W_r^Q$, $W_r^K$ and $W_r^V$, with $d_r$ columns each, and its own
$W_r^O$, with $d_r$ rows. It divides its scores by $\sqrt{d_r}$, and the
layer's output is

$$
\sum_r \operatorname{Attention}(X W_r^Q, X W_r^K, X W_r^V) \, W_r^O
$$

The chapter's layer runs all its heads in one call, but they must be of one
size. Build four matrices with which it gives the same output for every $X$.
It will project, split into $h$ heads, attend, merge and project, with no
biases. Here $h$ is the number of heads that you are given, and $d_k$ is the
largest $d_r$. So $h \, d_k$ need not equal the width.

There are many right answers. The check runs the layer with your matrices, and
compares its output. Leave the given matrices as they are.
"""

Matrices = tuple[Tensor, Tensor, Tensor, Tensor]


def my_packed_heads(
    heads: list[tuple[Tensor, Tensor, Tensor, Tensor]],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """One layer's (w_query, w_key, w_value, w_output) from each head's own.

    A head's first three are (width, d_r), and its last is (d_r, width).
    ->  three of (width, h * d_k), and one of (h * d_k, width)
    """
    raise NotImplementedError


def packed_heads(
    heads: list[tuple[Tensor, Tensor, Tensor, Tensor]],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    d_k = max(len(w_output) for *_, w_output in heads)
    blocks = []
    for w_query, w_key, w_value, w_output in heads:
        d_r = len(w_output)
        w_query = w_query * math.sqrt(d_k / d_r)
        own = torch.stack([w_query, w_key, w_value, w_output.T])
        blocks.append(F.pad(own, (0, d_k - d_r)))
    w_query, w_key, w_value, turned = torch.cat(blocks, dim=2)
    return w_query, w_key, w_value, turned.T


def second_packed_heads(heads: list[Matrices]) -> Matrices:
    width, d_k = len(heads[0][0]), max(head[0].size(1) for head in heads)
    w_query, w_key, w_value = torch.zeros(3, width, len(heads) * d_k)
    w_output = torch.zeros(len(heads) * d_k, width)
    for r, (query, key, value, output) in enumerate(reversed(heads), start=1):
        place = slice(r * d_k - len(output), r * d_k)
        w_query[:, place] = query / len(output) ** 0.5
        w_key[:, place] = key * d_k**0.5
        w_value[:, place], w_output[place] = value, output
    return w_query, w_key, w_value, w_output


def run_packed(
    answer: Callable[..., object], heads: list[tuple[Tensor, ...]], x: Tensor
) -> dict[str, Tensor]:
    width = x.size(-1)
    inner = len(heads) * max(len(head[-1]) for head in heads)
    wanted = [(width, inner)] * 3 + [(inner, width)]
    packed = answer(heads)
    if not isinstance(packed, tuple | list) or wanted != [
        w.shape if isinstance(w, Tensor) else None for w in packed
    ]:
        raise LabError(f"Return four matrices, of the shapes {wanted}.")
    *reading, w_output = (w.to(x) for w in packed)
    query, key, value = (split_heads(x @ w, len(heads)) for w in reading)
    merged = merge_heads(attention(query, key, value)[0])
    return {"the layer's output": merged @ w_output}


def packed_heads_cases() -> Iterator[tuple[list[tuple[Tensor, ...]], Tensor]]:
    for sizes, batch, length, width in [
        ([1, 2], 1, 2, 3),
        ([3, 4, 1], 2, 3, 5),
        ([3, 3], 1, 4, 2),
        ([2], 1, 3, 4),
    ]:
        heads = []
        for d_r in sizes:
            own = (0.7 * torch.randn(4, width, d_r)).round(decimals=1)
            heads.append((*own[:3], own[3].T.contiguous()))
        yield heads, torch.randn(batch, length, width).round(decimals=1)


def _rescaled(heads: list[Matrices], power: float) -> Matrices:
    d_k = max(len(head[-1]) for head in heads)
    return packed_heads(
        [(q * (d_k / len(o)) ** power, k, v, o) for q, k, v, o in heads]
    )


def _padded_at_the_end(heads: list[Matrices]) -> Matrices:
    d_k = max(len(head[-1]) for head in heads)
    spare = torch.tensor([f >= len(o) for *_, o in heads for f in range(d_k)])
    order = spare.int().argsort(stable=True)
    q, k, v, o = packed_heads(heads)
    return q[:, order], k[:, order], v[:, order], o[order]


EXERCISES = [
    Exercise(
        "grouped_attention",
        statement=STATEMENT.strip(),
        stub=my_grouped_attention,
        solution=grouped_attention,
        cases=cases,
        mistakes=[
            Mistake(
                "groups-interleaved",
                partial(varied, group_of=lambda i, heads, groups: i % groups),
                "Your heads take the groups in turn: 0, 1, 0, 1. Neighbours "
                "should share. Did you repeat the whole list, or each item?",
            ),
            Mistake(
                "shared-by-accident",
                partial(varied, group_of=lambda i, heads, groups: 0),
                "Every head uses the first block of keys and values. Which "
                "heads should use the others?",
            ),
            Mistake(
                "heads-scrambled",
                partial(
                    varied,
                    split=lambda x, n: x.reshape(len(x), n, x.size(1), -1),
                ),
                "Your heads hold pieces of the wrong tokens. Is the split a "
                "`reshape` alone?",
            ),
            Mistake(
                "heads-scrambled",
                partial(
                    varied, merge=lambda x: x.reshape(len(x), x.size(2), -1)
                ),
                "The heads' results go back to the wrong tokens. Is the "
                "merge a `reshape` alone?",
            ),
            Mistake(
                "wrong-scale",
                lambda query, key, value, heads: varied(
                    query / heads**0.5, key, value, heads
                ),
                "You divide by the root of the queries' whole width. How "
                "many terms does one head's dot product add up?",
            ),
        ],
    ),
    Exercise(
        "packed_heads",
        statement=PACKED_HEADS.strip(),
        stub=my_packed_heads,
        solution=packed_heads,
        cases=packed_heads_cases,
        observe=run_packed,
        gradients=False,
        mistakes=[
            Mistake(
                "wrong-scale",
                partial(_rescaled, power=-0.5),
                "Your narrow heads have weights that are too even. Zeros add "
                "nothing to a dot product, but what does the layer now divide "
                "it by?",
            ),
            Mistake(
                "scaled-twice",
                partial(_rescaled, power=0.5),
                "Your narrow heads have weights that are too uneven: their "
                "scores get the correction twice. Did you scale both queries "
                "and keys, or leave out a root?",
            ),
            Mistake(
                "scale-inverted",
                partial(_rescaled, power=-1),
                "Your correction makes a narrow head's scores smaller still. "
                "Does the layer divide them by too much, or by too little?",
            ),
            Mistake(
                "padded-at-the-end",
                _padded_at_the_end,
                "All your zeros come after the last head, so features go to "
                "the wrong heads. Where does `split_heads` cut?",
            ),
        ],
    ),
]
