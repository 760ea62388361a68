"""Exercises for chapter 37, A faster training recipe."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import PAD


def my_orthogonal_step(gradient: Tensor) -> Tensor:
    """Keep a matrix's directions, and set all its singular values to 1.

    gradient: (rows, columns), of full rank  ->  (rows, columns)
    """
    raise NotImplementedError


def orthogonal_step(gradient: Tensor) -> Tensor:
    u, _, v_transposed = torch.linalg.svd(gradient, full_matrices=False)
    return u @ v_transposed


def orthogonal_step_cases() -> Iterator[tuple[Tensor]]:
    yield (torch.tensor([[3.0, 1.0], [-1.0, 0.5]]),)
    for shape in [(4, 4), (3, 5), (7, 2), (1, 3), (4, 1)]:
        yield (torch.randn(shape),)


def my_positive_pmi(english: Tensor, german: Tensor) -> Tensor:
    """Each English word's PMI with each German word, or 0 if it is negative.

    An entry is 1.0 if that pair contains that word, and 0.0 if it does not.
    Every word is in at least one pair. Use the natural logarithm.
    english: (pairs, english words)    german: (pairs, german words)
    ->  (english words, german words)
    """
    raise NotImplementedError


def positive_pmi(english: Tensor, german: Tensor) -> Tensor:
    p_both = english.T @ german / len(english)  # (english words, german words)
    p_english = english.mean(dim=0)  # (english words,)
    p_german = german.mean(dim=0)  # (german words,)
    chance = torch.outer(p_english, p_german)  # (english words, german words)
    return (p_both / chance).log().clamp(min=0)


def positive_pmi_cases() -> Iterator[tuple[Tensor, Tensor]]:
    english = torch.tensor([[1.0, 1], [0, 1], [0, 1], [0, 0]])
    german = torch.tensor([[1.0, 0, 1], [0, 1, 1], [0, 0, 0], [0, 1, 1]])
    yield english, german
    for pairs, sizes in [(9, (4, 6)), (11, (5, 1))]:
        english, german = (torch.rand(pairs, n).round() for n in sizes)
        english[0] = german[1] = 1  # every word occurs
        yield english, german


def my_estimated_loss(
    logits: Tensor, weights: Tensor, labels: Tensor
) -> Tensor:
    """The mean cross-entropy, from the logits of only some pieces.

    Column k counts `weights[k]` times in the softmax's sum. Each label is
    the index of a column whose weight is 1. There is no padding.
    logits: (tokens, columns)  weights: (columns,)  labels: (tokens,)  ->  ()
    """
    raise NotImplementedError


def estimated_loss(logits: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    # w * exp(logit) is the same number as exp(logit + log w).
    weighted = logits + weights.detach().log()  # (tokens, columns)
    return F.cross_entropy(weighted, labels)


def estimated_loss_cases() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    logits = torch.tensor([[8.0, 0.4, 0.7]]).log()
    yield logits, torch.tensor([1.0, 6, 6]), torch.tensor([0])
    weights = torch.tensor([4.0, 1, 4, 1, 1, 4, 4])
    yield torch.randn(5, 7), weights, torch.tensor([3, 1, 4, 4, 1])
    logits = torch.tensor([[200.0, 199, 0], [0, 201, 202]])
    yield logits, torch.tensor([3.0, 1, 3]), torch.tensor([1, 1])


def my_disagreement(first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
    """The mean of the two KL divergences, per label that is not PAD (0).

    first, second: logits, (batch, length, vocabulary)
    labels: (batch, length)  ->  ()
    """
    raise NotImplementedError


def disagreement(first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
    log_p, log_q = first.log_softmax(dim=-1), second.log_softmax(dim=-1)
    both_ways = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=-1)
    return both_ways[labels != PAD].mean() / 2


def disagreement_cases() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    first, second = torch.tensor([[[[0.0, 1, 3]]], [[[1.0, 1, 0]]]])
    yield first, second, torch.tensor([[2]])
    labels = torch.tensor([[4, 6, 5, 1, 3], [5, 3, PAD, PAD, PAD]])
    yield torch.randn(2, 5, 7), torch.randn(2, 5, 7), labels
    yield 100 * first, second, torch.tensor([[2]])
    labels = torch.tensor([[4], [PAD], [1]])
    yield torch.randn(3, 1, 5), torch.randn(3, 1, 5), labels


# Wrong answers. Each changes one step of a right one.

STEP_MISTAKES = [
    Mistake(
        "singular-values-kept",
        lambda gradient: gradient,
        "That is the gradient again. Which of the three factors holds the "
        "singular values?",
    ),
    *(
        Mistake(
            "only-rescaled",
            partial(lambda norm, g: g / torch.linalg.norm(g, norm), norm),
            "You divide all the singular values by the same number, so some "
            "are still far larger than others. Each must become 1.",
        )
        for norm in ("fro", 2)
    ),
    Mistake(
        "factor-transposed",
        lambda g: (f := torch.linalg.svd(g, False)).U @ f.Vh.T,
        "You transpose one factor too often. The third result that "
        "`torch.linalg.svd` returns is transposed already.",
    ),
    Mistake(
        "full-factors",
        lambda g: (f := torch.linalg.svd(g)).U @ f.Vh,
        "This works for a square matrix only. For any other, one of your "
        "factors has too many rows or columns: see `full_matrices`.",
    ),
]


def _ratio(english: Tensor, german: Tensor) -> Tensor:
    together = len(english) * english.T @ german
    return together / torch.outer(english.sum(0), german.sum(0))


PMI_MISTAKES = [
    Mistake(
        "negative-kept",
        lambda e, g: _ratio(e, g).log(),
        "Your result has negative values. Set them to 0, including the minus "
        "infinity of two words that are never together.",
    ),
    Mistake(
        "no-logarithm",
        _ratio,
        "You return the ratio of the probabilities. The PMI is its logarithm.",
    ),
    Mistake(
        "logarithm-base",
        lambda e, g: _ratio(e, g).log2().clamp(min=0),
        "You use the logarithm to base 2. Use the natural logarithm.",
    ),
    Mistake(
        "counts-not-fractions",
        lambda e, g: (_ratio(e, g) / len(e)).log().clamp(min=0),
        "All your values are 0. That happens if you use counts in the "
        "formula. Each probability is a count divided by the number of pairs.",
    ),
    Mistake(
        "one-count-not-divided",
        lambda e, g: (_ratio(e, g) * len(e)).log().clamp(min=0),
        "Your values are too large. `english.T @ german` gives counts. Divide "
        "them by the number of pairs to get P(a, b).",
    ),
]


def _by_exponentials(
    logits: Tensor, weights: Tensor, labels: Tensor
) -> Tensor:
    terms = weights * logits.exp()
    return F.nll_loss((terms / terms.sum(-1, keepdim=True)).log(), labels)


ESTIMATE_MISTAKES = [
    Mistake(
        "weights-ignored",
        lambda logits, _, labels: F.cross_entropy(logits, labels),
        "You count every column once, so your sum is too small. A sampled "
        "piece also stands for the pieces that were not picked.",
    ),
    Mistake(
        "logits-multiplied",
        lambda logits, w, labels: F.cross_entropy(logits * w, labels),
        "You multiply each logit by its weight. It is `exp(logit)` that must "
        "be multiplied.",
    ),
    Mistake(
        "weights-without-log",
        lambda logits, w, labels: F.cross_entropy(logits + w, labels),
        "You add each weight to its logit, which multiplies the term by "
        "`exp(weight)`. What must you add to multiply it by the weight?",
    ),
    Mistake(
        "sum-not-mean",
        lambda x, w, labels: len(x) * estimated_loss(x, w, labels),
        "You return the sum over the tokens. Return their mean.",
    ),
    Mistake(
        "exp-overflow",
        _by_exponentials,
        "Large logits give a result that is not finite, because `exp` "
        "overflows. Can you put the weights into the logits, and let "
        "`log_softmax` do the rest?",
    ),
]


def _disagree(
    first: Tensor,
    second: Tensor,
    labels: Tensor,
    *,
    logs: Callable[[Tensor], Tensor] = lambda x: x.log_softmax(-1),
    shares: tuple[float, float] = (0.5, 0.5),
    reduce: Callable[[Tensor, Tensor], Tensor] = lambda x, r: x[r].mean(),
) -> Tensor:
    p, q = logs(first), logs(second)
    there, back = (p.exp() * (p - q)).sum(-1), (q.exp() * (q - p)).sum(-1)
    return reduce(shares[0] * there + shares[1] * back, labels != PAD)


def _at_the_label(first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
    def logs(logits: Tensor) -> Tensor:
        return logits.log_softmax(-1).gather(-1, labels[..., None])

    return _disagree(first, second, labels, logs=logs)


def _over_vocabulary(
    first: Tensor, second: Tensor, labels: Tensor, **faults: Any
) -> Tensor:
    return _disagree(first, second, labels, **faults) / first.size(-1)


DISAGREEMENT_MISTAKES = [
    *(
        Mistake(
            "one-way-divergence",
            partial(_disagree, shares=shares),
            "Swapping `first` and `second` changes your result. Take "
            "the mean of the KL divergences in both directions.",
        )
        for shares in [(1, 0), (0, 1)]
    ),
    Mistake(
        "sum-not-mean",
        partial(_disagree, shares=(1, 1)),
        "Your result is twice too large: it is the sum of the two "
        "divergences.",
    ),
    Mistake(
        "pad-in-loss",
        partial(_disagree, reduce=lambda x, real: x.mean()),
        "You count the padded positions too. What is `labels` for?",
    ),
    Mistake(
        "pad-in-loss",
        partial(_disagree, reduce=lambda x, real: (x * real).mean()),
        "Padding adds nothing to your sum, but you still divide by it. How "
        "many real labels are there?",
    ),
    Mistake(
        "mean-over-vocabulary",
        _over_vocabulary,
        "Your result is too small by a factor of the vocabulary's size. A KL "
        "divergence is a sum over the vocabulary, and `F.kl_div` by default "
        "takes the mean of every entry. See its `reduction`.",
    ),
    *(
        Mistake(
            "mean-over-vocabulary",
            partial(_over_vocabulary, reduce=reduce),
            "You take the mean of every entry, as `F.kl_div` does by default, "
            "so you divide by the padding and by the vocabulary's size. Sum "
            "over the vocabulary, then average over the real labels.",
        )
        for reduce in (lambda x, _: x.mean(), lambda x, r: (x * r).mean())
    ),
    Mistake(
        "label-only",
        _at_the_label,
        "You compare the two passes only on the correct token. They can "
        "disagree about any token of the vocabulary.",
    ),
    Mistake(
        "log-of-zero",
        partial(_disagree, logs=lambda x: x.softmax(-1).log()),
        "Very confident logits give a result that is not finite: a "
        "probability rounds to 0 before you take its log. Can one call do "
        "both steps?",
    ),
]

EXERCISES = [
    Exercise(
        "orthogonal_step",
        stub=my_orthogonal_step,
        solution=orthogonal_step,
        cases=orthogonal_step_cases,
        gradients=False,
        tolerance=1e-3,
        mistakes=STEP_MISTAKES,
    ),
    Exercise(
        "positive_pmi",
        stub=my_positive_pmi,
        solution=positive_pmi,
        cases=positive_pmi_cases,
        mistakes=PMI_MISTAKES,
        gradients=False,
    ),
    Exercise(
        "estimated_loss",
        stub=my_estimated_loss,
        solution=estimated_loss,
        cases=estimated_loss_cases,
        mistakes=ESTIMATE_MISTAKES,
    ),
    Exercise(
        "disagreement",
        stub=my_disagreement,
        solution=disagreement,
        cases=disagreement_cases,
        mistakes=DISAGREEMENT_MISTAKES,
    ),
]
