"""Exercises for chapter 17, Inside the model."""

from collections.abc import Iterator

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.attention import split_heads


def my_offset_share(weights: Tensor, real: Tensor, offset: int) -> Tensor:
    """Each head's mean weight from query i to key i + offset.

    The mean is over the batch's real queries. One with no such key adds 0.
    weights: (batch, heads, length, length)
    real: (batch, length), False at padding  ->  (heads,)
    """
    raise NotImplementedError


def offset_share(weights: Tensor, real: Tensor, offset: int) -> Tensor:
    kept = weights * real[:, None, :, None]
    return kept.diagonal(offset, -2, -1).sum(dim=(0, 2)) / real.sum()


def offset_share_cases() -> Iterator[tuple[Tensor, Tensor, int]]:
    rows = [[0.5, 0.3, 0.2], [0.9, 0.1, 0.0], [0.4, 0.6, 0.0]]
    yield torch.tensor([[rows]]), torch.ones(1, 3, dtype=torch.bool), -1
    real = torch.arange(5) < torch.tensor([[5], [3]])
    for offset in (-1, 0, 1, 2):
        scores = torch.randn(2, 3, 5, 5) - 1e9 * ~real[:, None, None]
        yield scores.softmax(dim=-1), real, offset


def my_silence_heads(merged: Tensor, keep: Tensor) -> Tensor:
    """Return a copy with zeros for every head that is not kept.

    merged: (batch, length, heads * d_k), the heads' outputs side by side
    keep: (heads,), boolean  ->  (batch, length, heads * d_k)
    """
    raise NotImplementedError


def silence_heads(merged: Tensor, keep: Tensor) -> Tensor:
    d_k = merged.size(-1) // len(keep)
    return merged * keep.repeat_interleave(d_k)


def silence_heads_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.arange(1.0, 7).view(1, 1, 6), torch.tensor([True, False])
    yield torch.randn(2, 5, 12), torch.tensor([False, True, True])
    yield torch.randn(2, 5, 12), torch.ones(4, dtype=torch.bool)
    yield torch.randn(2, 1, 3), torch.tensor([False])


def my_value_lengths(value: Tensor, w_output: Tensor, heads: int) -> Tensor:
    """The length of each head's value, after that head's part of w_output.

    value: (batch, keys, width), not yet split into heads
    w_output: (width, width), used as merged @ w_output
    ->  (batch, heads, keys)
    """
    raise NotImplementedError


def value_lengths(value: Tensor, w_output: Tensor, heads: int) -> Tensor:
    blocks = w_output.unflatten(0, (heads, -1))  # (heads, d_k, width)
    return (split_heads(value, heads) @ blocks).norm(dim=-1)


def value_lengths_cases() -> Iterator[tuple[Tensor, Tensor, int]]:
    w_output = torch.tensor([[3.0, 4], [0, 2]])
    yield torch.tensor([[[1.0, 2], [2, 1], [-3, 5]]]), w_output, 2
    yield torch.randn(2, 5, 12), torch.randn(12, 12), 3
    yield torch.randn(2, 1, 4), torch.randn(4, 4), 1


def _wrapped(weights: Tensor, real: Tensor, offset: int) -> Tensor:
    return offset_share(weights.roll(-offset, dims=-1), real, 0)


def _over_pairs(weights: Tensor, real: Tensor, offset: int) -> Tensor:
    pairs = (real.sum(dim=1) - abs(offset)).sum()
    return offset_share(weights, real, offset) * real.sum() / pairs


def _kept_diagonal(weights: Tensor, real: Tensor, offset: int) -> Tensor:
    return (weights * real[:, None, :, None]).diagonal(offset, -2, -1)


def _by_sentence(weights: Tensor, real: Tensor, offset: int) -> Tensor:
    totals = _kept_diagonal(weights, real, offset).sum(dim=-1)
    return (totals / real.sum(dim=1, keepdim=True)).mean(dim=0)


def _scrambled(value: Tensor, w_output: Tensor, heads: int) -> Tensor:
    split = value.reshape(len(value), heads, value.size(1), -1)
    return (split @ w_output.unflatten(0, (heads, -1))).norm(dim=-1)


EXERCISES = [
    Exercise(
        "offset_share",
        stub=my_offset_share,
        solution=offset_share,
        cases=offset_share_cases,
        mistakes=[
            Mistake(
                "offset-reversed",
                lambda weights, real, by: offset_share(weights, real, -by),
                "You measure the weight on key i - offset. Rows are queries: "
                "on which side of the diagonal is the previous token?",
            ),
            Mistake(
                "offset-wraps",
                _wrapped,
                "Your first token uses the last token as its previous token, "
                "as index -1 and `roll` both do. What should it add?",
            ),
            Mistake(
                "mean-over-pairs",
                _over_pairs,
                "You divide by the number of queries that have such a key. "
                "The others count too, and add 0.",
            ),
            Mistake(
                "mean-over-pairs",
                lambda w, real, by: w.diagonal(by, -2, -1).mean(dim=(0, 2)),
                "You take the mean of the diagonal, which is shorter than "
                "the sentence and includes padding. What should you count?",
            ),
            Mistake(
                "mean-over-pairs",
                lambda w, real, by: _kept_diagonal(w, real, by).mean((0, 2)),
                "You zero the padding, but `mean` still divides by the number "
                "of places on the diagonals. What should you count?",
            ),
            Mistake(
                "mean-of-means",
                _by_sentence,
                "You average within each sentence first, so a query in a "
                "short one counts for more. Divide once, for the whole batch.",
            ),
            Mistake(
                "padding-counted",
                lambda w, real, by: offset_share(w, real | True, by),
                "Padding counts among your queries. It is hidden as a key, "
                "but still has a row of weights. Where should `real` come in?",
            ),
            Mistake(
                "padding-counted",
                lambda w, real, by: (
                    w.diagonal(by, -2, -1).sum(dim=(0, 2)) / real.sum()
                ),
                "You divide by the real queries, but the padding's rows are "
                "still in your sum. The first pad has a real token before it.",
            ),
        ],
    ),
    Exercise(
        "silence_heads",
        stub=my_silence_heads,
        solution=silence_heads,
        cases=silence_heads_cases,
        mistakes=[
            Mistake(
                "mask-inverted",
                lambda merged, keep: silence_heads(merged, ~keep),
                "You set to zero the heads that should be kept. What does "
                "`True` mean in `keep`?",
            ),
            Mistake(
                "heads-interleaved",
                lambda x, keep: x * keep.repeat(x.size(-1) // len(keep)),
                "Your zeros are spread over all the heads. A head owns a "
                "block of neighbouring features. Did you repeat the whole "
                "of `keep`, or each item?",
            ),
            Mistake(
                "survivors-rescaled",
                lambda x, keep: silence_heads(x, keep) / keep.float().mean(),
                "The right heads are silent, but you scale up the others, as "
                "dropout would. We want to change one thing only.",
            ),
        ],
    ),
    Exercise(
        "value_lengths",
        stub=my_value_lengths,
        solution=value_lengths,
        cases=value_lengths_cases,
        mistakes=[
            Mistake(
                "projection-missing",
                lambda value, _, heads: split_heads(value, heads).norm(dim=-1),
                "These are the lengths of the values before `w_output`. That "
                "matrix can change their lengths, so apply it first.",
            ),
            Mistake(
                "matrices-transposed",
                lambda value, w, heads: value_lengths(value, w.T, heads),
                "You give each head a block of the columns of `w_output`. In "
                "`merged @ w_output`, what do a head's features multiply?",
            ),
            Mistake(
                "heads-scrambled",
                _scrambled,
                "You reshape straight to (batch, heads, keys, d_k), which "
                "mixes up keys and heads. Cut the last axis, then swap two.",
            ),
            Mistake(
                "split-too-late",
                lambda value, w, h: split_heads(value @ w, h).norm(dim=-1),
                "You split after `w_output`, which has already mixed the "
                "heads. Each needs a product of its own.",
            ),
            Mistake(
                "root-missing",
                lambda value, w, heads: value_lengths(value, w, heads) ** 2,
                "These are sums of squares. What is left to do for a length?",
            ),
        ],
    ),
]
