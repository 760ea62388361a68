"""The graded problems for chapter 06, Self-attention."""

import math
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.attention import attention

STATEMENT = r"""
Attention weights sum to 1, even for a query that matches no key. Let such a
query *abstain*, which means to give almost no weight to any key. Imagine one
extra key that is never masked. Its score is always 0, and its value is all
zeros. Since $\exp(0) = 1$, it adds 1 to the softmax's denominator:

$$
a_{ij} = \frac{\exp(e_{ij})}{1 + \sum_{j'} \exp(e_{ij'})}
$$

Here $e_{ij}$ is the usual scaled score, and the sum runs over the keys that
the mask allows. A forbidden key has weight 0. Return the output and the
weights of the real keys only. Your function must stay finite when scores are
in the hundreds, and when the mask leaves a query no key at all.
"""


def my_abstaining_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """Attention whose rows may sum to less than 1. Return (output, weights).

    query: (..., queries, d_k)    key: (..., keys, d_k)
    value: (..., keys, d_v)
    mask: True = may attend; broadcasts to (..., queries, keys)
    ->  output: (..., queries, d_v), weights: (..., queries, keys)
    """
    raise NotImplementedError


def abstaining_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    scores = scores.masked_fill(~mask, -math.inf)
    weights = F.pad(scores, (0, 1)).softmax(dim=-1)[..., :-1]
    return weights @ value, weights


def second_abstaining_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    scores = torch.einsum("...qd,...kd->...qk", query, key)
    scores = torch.where(mask, scores * key.size(-1) ** -0.5, -1e9)
    shift = scores.amax(-1, keepdim=True).clamp(min=0)
    powers = (scores - shift).exp()
    weights = powers / ((-shift).exp() + powers.sum(-1, keepdim=True))
    return weights @ value, weights


def cases() -> Iterator[tuple[Tensor, ...]]:
    query = torch.tensor([[1.0, 1, 1, 1], [2, 0, 0, 0]])
    key = torch.tensor([[1.0, 1, 1, 1], [0, 0, 0, 0], [-1, 2, 0, 0]])
    value = torch.tensor([[1.0], [2], [4]])
    yield query, key, value, torch.tensor([[1, 1, 0], [1, 1, 1]]).bool()
    real = torch.arange(5) < torch.tensor([5, 2])[:, None, None]
    batch = [torch.randn(2, *shape) for shape in [(3, 6), (5, 6), (5, 4)]]
    yield *batch, real
    yield query, key, value, torch.tensor([[0, 0, 0], [1, 0, 1]]).bool()
    yield 100 * query, key, value, torch.ones(3).bool()
    yield query[None, :1], key[None, :1], value[None, :1], torch.ones(1).bool()
    drawn = [torch.randn(shape) for shape in [(2, 3), (4, 3), (4, 5)]]
    yield *drawn, torch.tensor([1, 0, 1, 1]).bool()


def by_formula(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    *,
    power: float = 0.5,
    shift: bool = False,
) -> tuple[Tensor, Tensor]:
    scores = query @ key.mT / query.size(-1) ** power
    scores = scores.masked_fill(~mask, -math.inf)
    if shift:
        scores = scores - scores.amax(-1, keepdim=True)
    weights = scores.exp() / (1 + scores.exp().sum(-1, keepdim=True))
    return weights @ value, weights


COUNTED_ATTENTION = r"""
Self-attention ignores word order, so every "bank" in a text gets the same
output. That output depends only on how often each word occurs. Use this to
compute self-attention for texts that are too long to fit in memory.

`x` has one embedding for each word of a small vocabulary, and `counts[b, t]`
says how often word $t$ occurs in text $b$. The counts `[2, 0, 1]` stand for a
text of three tokens, whose embeddings are `x[0]`, `x[0]` and `x[2]`.

For each text and each word, return the output that the chapter's
self-attention, with no mask, would give that word in the full text. A word
that does not occur gets zeros. No text is empty.

A count may be in the billions. Your result must stay finite when scores are in
the hundreds, even those of a word that does not occur.
"""


def my_counted_attention(
    x: Tensor, counts: Tensor, w_query: Tensor, w_key: Tensor, w_value: Tensor
) -> Tensor:
    """Self-attention over texts that are given as counts of words.

    x: (vocabulary, width)    counts: (batch, vocabulary), integers
    w_query, w_key: (width, d_k)    w_value: (width, d_v)
    ->  (batch, vocabulary, d_v)
    """
    raise NotImplementedError


def counted_attention(
    x: Tensor, counts: Tensor, w_query: Tensor, w_key: Tensor, w_value: Tensor
) -> Tensor:
    scores = (x @ w_query) @ (x @ w_key).T / math.sqrt(w_key.size(1))
    weights = (scores + counts.log()[:, None]).softmax(dim=-1)
    return weights @ (x @ w_value) * (counts > 0)[:, :, None]


def second_counted_attention(
    x: Tensor, counts: Tensor, w_query: Tensor, w_key: Tensor, w_value: Tensor
) -> Tensor:
    output = x.new_zeros(*counts.shape, w_value.size(1))
    for text, row in enumerate(counts):
        words = x[row > 0]
        query, key, value = (words @ w for w in (w_query, w_key, w_value))
        shares = attention(query, key, value)[1] * row[row > 0]
        output[text, row > 0] = shares / shares.sum(-1, keepdim=True) @ value
    return output


def counted_attention_cases() -> Iterator[tuple[Tensor, ...]]:
    x = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    w_query, w_key, w_value = torch.tensor(
        [[[1.0], [0]], [[0], [1]], [[4], [2]]]
    )
    yield x, torch.tensor([[2, 1, 1]]), w_query, w_key, w_value
    for counts, width, d_k, d_v in [
        ([[3, 0, 1, 7, 2], [0, 0, 4, 0, 1]], 6, 4, 3),
        ([[3 * 10**9, 10**9, 0, 5]], 3, 2, 5),
        ([[1, 2], [0, 6], [5, 1]], 4, 3, 1),
    ]:
        embeddings = torch.randn(len(counts[0]), width).round(decimals=1)
        matrices = [
            (torch.randn(width, size) / 2).round(decimals=2)
            for size in (d_k, d_k, d_v)
        ]
        yield embeddings, torch.tensor(counts), *matrices
    # The absent word has by far the highest score.
    loud = torch.tensor([[1.0, 0], [0, 300], [1, 1]])
    yield loud, torch.tensor([[2, 0, 1]]), w_query, w_key, w_value


def _counted_wrongly(
    x: Tensor,
    counts: Tensor,
    w_query: Tensor,
    w_key: Tensor,
    w_value: Tensor,
    *,
    fault: str,
) -> Tensor:
    scores = (x @ w_query) @ (x @ w_key).T / math.sqrt(w_key.size(1))
    times = counts[:, None]
    if fault == "scores":
        scores = scores * times
    if fault != "absent":
        scores = scores.masked_fill(times == 0, -math.inf)
    weights = scores.softmax(dim=-1)
    if fault != "scores":
        weights = weights * times
    if fault == "absent":
        weights = weights / weights.sum(dim=-1, keepdim=True)
    return weights @ (x @ w_value) * (counts > 0)[:, :, None]


EXERCISES = [
    Exercise(
        "abstaining_attention",
        statement=STATEMENT.strip(),
        stub=my_abstaining_attention,
        solution=abstaining_attention,
        cases=cases,
        outputs=("output", "weights"),
        mistakes=[
            Mistake(
                "cannot-abstain",
                attention,
                "Your rows sum to exactly 1, as in ordinary attention. "
                "Where does the extra key's share go?",
            ),
            Mistake(
                "softmax-overflow",
                by_formula,
                "Scores in the hundreds give NaN, because `exp` of them is "
                "too large to store. Can you use PyTorch's softmax, which "
                "avoids this?",
            ),
            Mistake(
                "extra-key-not-shifted",
                partial(by_formula, shift=True),
                "You subtract each row's largest score, but the 1 in the "
                "denominator stays 1. It is exp of a score too.",
            ),
            Mistake(
                "wrong-scale",
                partial(by_formula, power=0),
                "Your weights come from the raw dot products. What does "
                "the chapter do to the scores first?",
            ),
            Mistake(
                "mask-does-nothing",
                lambda query, key, value, mask: abstaining_attention(
                    query, key, value, torch.ones_like(mask)
                ),
                "Your weights are the same with the mask as without it. "
                "What should a forbidden key's score be?",
            ),
        ],
    ),
    Exercise(
        "counted_attention",
        statement=COUNTED_ATTENTION.strip(),
        stub=my_counted_attention,
        solution=counted_attention,
        cases=counted_attention_cases,
        mistakes=[
            Mistake(
                "counts-ignored",
                lambda x, counts, *w: counted_attention(
                    x, counts.clamp(max=1), *w
                ),
                "Each word that occurs is counted once, whatever its count. "
                "How many keys does it have in the full text?",
            ),
            Mistake(
                "scores-multiplied",
                partial(_counted_wrongly, fault="scores"),
                "You multiply the scores by the counts. Write out the softmax "
                "for a word that occurs twice: which term appears twice?",
            ),
            Mistake(
                "not-normalised",
                partial(_counted_wrongly, fault="after"),
                "You multiply the finished weights by the counts, so a row "
                "sums to more than 1. Where else in the softmax do the counts "
                "belong?",
            ),
            Mistake(
                "absent-word-wins",
                partial(_counted_wrongly, fault="absent"),
                "A word that does not occur can take all the weight, and "
                "removing it afterwards leaves 0 / 0. Can the counts go in "
                "before the softmax?",
            ),
        ],
    ),
]
