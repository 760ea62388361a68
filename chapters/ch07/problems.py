"""The graded problem for chapter 07, Multi-head attention."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.attention import (
    attention,
    merge_heads,
    split_heads,
)

STATEMENT = r"""
Keys and values take up memory, so let several heads share them. The queries
are cut into `heads` blocks of $d_k$ features, as usual. The keys and values
are narrower: they hold only `groups` blocks of $d_k$ features each, and you
must work out `groups` from the shapes. It always divides `heads`.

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
]
