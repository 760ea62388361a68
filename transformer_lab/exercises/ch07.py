"""Exercises for chapter 07, Multi-head attention."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.attention import (
    attention,
    merge_heads,
    split_heads,
)


def my_split_heads(x: Tensor, heads: int) -> Tensor:
    """Give each head its own block of neighbouring features.

    x: (batch, length, width), with width = heads * d_k
    ->  (batch, heads, length, d_k)
    """
    raise NotImplementedError


def split_heads_cases() -> Iterator[tuple[Tensor, int]]:
    yield torch.arange(24.0).reshape(1, 3, 8), 2
    yield torch.randn(2, 5, 12), 3
    yield torch.randn(2, 1, 12), 3  # a decoder reads one token at a time
    yield torch.randn(2, 5, 4), 1
    yield torch.randn(2, 5, 3), 3


def my_merge_heads(x: Tensor) -> Tensor:
    """Put each token's heads side by side, the first head on the left.

    x: (batch, heads, length, d_k)  ->  (batch, length, heads * d_k)
    """
    raise NotImplementedError


def merge_heads_cases() -> Iterator[tuple[Tensor]]:
    for x, heads in split_heads_cases():
        yield (split_heads(x, heads).contiguous(),)
    # Fused attention may return its result in this memory layout.
    yield (torch.randn(2, 5, 3, 4).transpose(1, 2),)


def my_multi_head_attention(
    x: Tensor,
    w_query: Tensor,
    w_key: Tensor,
    w_value: Tensor,
    w_output: Tensor,
    heads: int,
    mask: Tensor | None = None,
) -> Tensor:
    """Self-attention with several heads. Return the output alone.

    x: (batch, length, width)    each matrix: (width, width)
    mask: True = may attend; broadcasts to (batch, heads, length, length)
    ->  (batch, length, width)
    """
    raise NotImplementedError


def multi_head_attention(
    x: Tensor,
    w_query: Tensor,
    w_key: Tensor,
    w_value: Tensor,
    w_output: Tensor,
    heads: int,
    mask: Tensor | None = None,
) -> Tensor:
    query = split_heads(x @ w_query, heads)  # (batch, heads, length, d_k)
    key = split_heads(x @ w_key, heads)
    value = split_heads(x @ w_value, heads)
    output, _ = attention(query, key, value, mask)
    merged = merge_heads(output)  # (batch, length, width)
    return merged @ w_output


def multi_head_attention_cases() -> Iterator[tuple[object, ...]]:
    small = [torch.randn(6, 6).round() / 2 for _ in range(4)]
    yield torch.randn(1, 4, 6).round(), *small, 2
    matrices = [torch.randn(12, 12) / 3 for _ in range(4)]
    yield torch.randn(2, 5, 12), *matrices, 3
    real = torch.arange(5) < torch.tensor([5, 2])[:, None, None, None]
    yield torch.randn(2, 5, 12), *matrices, 3, real
    # A mask may differ from query to query, too.
    yield torch.randn(2, 4, 6), *small, 1, torch.ones(4, 4).tril().bool()
    yield torch.randn(3, 1, 6), *small, 2


# Wrong answers. Each changes one step of a right one.


def _split_by_reshape(x: Tensor, heads: int) -> Tensor:
    return x.reshape(x.size(0), heads, x.size(1), -1)


def _merge_by_reshape(x: Tensor) -> Tensor:
    return x.reshape(x.size(0), x.size(2), -1)


def _layer(
    x: Tensor,
    w_query: Tensor,
    w_key: Tensor,
    w_value: Tensor,
    w_output: Tensor,
    heads: int,
    mask: Tensor | None = None,
    *,
    split: Callable[[Tensor, int], Tensor] = split_heads,
    merge: Callable[[Tensor], Tensor] = merge_heads,
    variance: Callable[[int, int], int] = lambda width, heads: width // heads,
    finish: Callable[[Tensor, Tensor], Tensor] = torch.matmul,
) -> Tensor:
    query, key, value = (
        split(x @ w, heads) for w in (w_query, w_key, w_value)
    )
    rescale = (query.size(-1) / variance(x.size(-1), heads)) ** 0.5
    output, _ = attention(query * rescale, key, value, mask)
    return finish(merge(output), w_output)


def _merge_the_pair(x: Tensor, *rest: object, first_use: str) -> object:
    # Known by its exception, which names what the merge asks for first.
    return getattr(attention(x, x, x), first_use)


SPLIT_SCRAMBLED = (
    "The shape is right, but a head's rows are pieces of the wrong tokens: "
    "you reshaped straight to (batch, heads, length, d_k). `reshape` keeps "
    "the numbers in the same order, row by row. Which axis can it safely cut "
    "in two?"
)
MERGE_SCRAMBLED = (
    "The shape is right, but each merged row holds pieces of other tokens: "
    "you reshaped while `length` was still between `heads` and `d_k`. Which "
    "axes must be neighbours before they are joined?"
)

LAYER_MISTAKES = [
    Mistake(
        "heads-scrambled",
        partial(_layer, split=_split_by_reshape),
        "Your heads attend to pieces of the wrong tokens: the split is a "
        "`reshape` alone. What else did Exercise 1 need?",
    ),
    Mistake(
        "heads-scrambled",
        partial(_layer, merge=_merge_by_reshape),
        "The heads are right, but their results go back to the wrong "
        "tokens: the merge is a `reshape` alone. What else did Exercise 2 "
        "need?",
    ),
    Mistake(
        "heads-scrambled",
        partial(_layer, split=_split_by_reshape, merge=_merge_by_reshape),
        "You split and merge with `reshape` alone. The two undo each other, "
        "but in between, attention runs over rows that are not tokens. "
        "What else did Exercises 1 and 2 need?",
    ),
    Mistake(
        "wrong-scale",
        partial(_layer, variance=lambda width, heads: width),
        "Your weights are too even: you divide by the root of the whole "
        "width. How many terms does one head's dot product add up?",
    ),
    Mistake(
        "wrong-scale",
        partial(_layer, variance=lambda width, heads: heads),
        "You divide the scores by the root of the number of heads. After "
        "the split, which axis counts the features of a key?",
    ),
    Mistake(
        "wrong-scale",
        partial(_layer, variance=lambda width, heads: 1),
        "Your weights are too uneven: they come from the raw dot products. "
        "What does each head do to its scores before the softmax?",
    ),
    Mistake(
        "shared-by-accident",
        partial(
            _layer,
            split=lambda x, h: split_heads(x, h)[:, :1].expand(-1, h, -1, -1),
        ),
        "Every head uses the first head's columns, so they all give the "
        "same answer. Which columns belong to the second head?",
    ),
    Mistake(
        "shared-by-accident",
        lambda x, w_query, w_key, w_value, *rest: _layer(
            x, w_query, w_query, w_query, *rest
        ),
        "Your queries, keys and values all come from `w_query`. Was a line "
        "copied and not changed?",
    ),
    Mistake(
        "heads-not-split",
        partial(_layer, split=lambda x, heads: x[:, None]),
        "This is one wide head: each token has a single row of weights. Which "
        "step needs `heads`?",
    ),
    Mistake(
        "heads-attend-to-heads",
        partial(
            _layer,
            split=lambda x, heads: x.unflatten(-1, (heads, -1)),
            merge=lambda x: x.flatten(2),
        ),
        "No token attends to any other token: within each token, the heads "
        "attend to each other. Which two axes must come last for `attention`?",
    ),
    Mistake(
        "projection-missing",
        partial(_layer, finish=lambda merged, w_output: merged),
        "These are the merged heads, each still in its own columns. Which "
        "matrix have you not used?",
    ),
    Mistake(
        "matrices-transposed",
        lambda x, *rest: _layer(x, *(w.T for w in rest[:4]), *rest[4:]),
        "You multiply by the transpose of each matrix, as `nn.Linear` and "
        "`F.linear` do. How did the loop over heads apply its matrices?",
    ),
    *(
        Mistake(
            "pair-not-unpacked",
            partial(_merge_the_pair, first_use=first_use),
            "Your code treats a tuple as a tensor. `attention` returns two "
            "things. Which of them should be merged?",
        )
        for first_use in ("shape", "size", "transpose")
    ),
    Mistake(
        "mask-does-nothing",
        lambda *arguments: _layer(*arguments[:6]),
        "Your output is the same with the mask as without it. Does "
        "`attention` receive it?",
    ),
]

EXERCISES = [
    Exercise(
        "split_heads",
        stub=my_split_heads,
        solution=split_heads,
        cases=split_heads_cases,
        mistakes=[
            Mistake("heads-scrambled", _split_by_reshape, SPLIT_SCRAMBLED),
            Mistake(
                "heads-axis",
                lambda x, heads: x.unflatten(-1, (heads, -1)),
                "The features are cut correctly, but your axes are (batch, "
                "length, heads, d_k). `attention` takes the last two to be "
                "tokens and features. What is left to do?",
            ),
            Mistake(
                "heads-interleaved",
                lambda x, h: x.unflatten(-1, (-1, h)).permute(0, 3, 1, 2),
                "You give feature 0 to the first head, feature 1 to the "
                "second, and so on. Our model gives each head a block of "
                "neighbouring features. Which of `heads` and `d_k` comes "
                "first in the cut?",
            ),
        ],
    ),
    Exercise(
        "merge_heads",
        stub=my_merge_heads,
        solution=merge_heads,
        cases=merge_heads_cases,
        mistakes=[
            Mistake("heads-scrambled", _merge_by_reshape, MERGE_SCRAMBLED),
            Mistake(
                "heads-interleaved",
                lambda x: x.permute(0, 2, 3, 1).flatten(2),
                "Each token has its own numbers, but the features of "
                "different heads alternate. Which axis should be last when "
                "you join them?",
            ),
            Mistake(
                "view-after-transpose",
                lambda x: x.transpose(1, 2).view(x.size(0), x.size(2), -1),
                "Your steps are right, but `view` cannot copy, and after a "
                "transpose the numbers are no longer stored row by row. Which "
                "call copies when it has to?",
            ),
        ],
    ),
    Exercise(
        "multi_head_attention",
        stub=my_multi_head_attention,
        solution=multi_head_attention,
        cases=multi_head_attention_cases,
        mistakes=LAYER_MISTAKES,
    ),
]
