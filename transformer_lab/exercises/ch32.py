"""Exercises for chapter 32, A better translator."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import PAD


def my_pair_fault(english: str, german: str) -> str | None:
    """The first of these faults that the pair has, or None if it has none.

    "copied": the two texts are equal, apart from capitals.
    "length": either text has more than twice the characters of the other.
    "numbers": the texts do not have the same numbers, each equally often.
    A number is a run of digits, after all "." and "," have been removed.
    """
    raise NotImplementedError


def pair_fault(english: str, german: str) -> str | None:
    def numbers(text: str) -> list[str]:
        plain = text.replace(".", "").replace(",", "")
        return sorted(re.findall(r"\d+", plain))

    if english.lower() == german.lower():
        return "copied"
    if len(english) > 2 * len(german) or len(german) > 2 * len(english):
        return "length"
    if numbers(english) != numbers(german):
        return "numbers"
    return None


def pair_fault_cases() -> Iterator[tuple[str, str]]:
    yield "It is late.", "Es ist spät."
    yield "Click here.", "Click here."
    yield "Click here.", "Click Here."
    yield "He came, but she had left.", "Er kam."
    yield "Yes.", "Ja, ja, ja, ja."
    yield "I have 12 cats.", "Ich habe 21 Katzen."
    yield "It ended 2 to 2.", "Es endete mit 2."
    yield "On May 3, 2021", "2021, am 3. Mai"
    yield "It costs 1,500.", "Es kostet 1500."
    yield "It costs 1500.", "Es kostet 1.500."
    yield "He came at 8, but she had left.", "Er kam."
    for short in ("Yes.", "Yes"):  # exactly twice, and more than that
        yield short, "Ja, doch"
    for short in ("Nein", "Nie"):
        yield "No, sir.", short
    yield "Thanks.", ""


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


def _fault(
    english: str,
    german: str,
    *,
    form: Callable[[str], str] = str.lower,
    uneven: Callable[[int, int], bool] = lambda e, g: e > 2 * g or g > 2 * e,
    collect: Callable[[list[str]], object] = sorted,
    pattern: str = r"\d+",
    removed: str = "[.,]",
) -> str | None:
    if form(english) == form(german):
        return "copied"
    if uneven(len(english), len(german)):
        return "length"
    first, second = (
        collect(re.findall(pattern, re.sub(removed, "", text)))
        for text in (english, german)
    )
    return "numbers" if first != second else None


FILTER_MISTAKES = [
    Mistake(
        "case-kept",
        partial(_fault, form=str),
        "You accept a copy in which only a capital letter has changed.",
    ),
    *(
        Mistake(
            "one-way-length",
            partial(_fault, uneven=uneven),
            "You test the lengths in one direction only. The German can be "
            "too short, and it can be too long.",
        )
        for uneven in (lambda e, g: e > 2 * g, lambda e, g: g > 2 * e)
    ),
    Mistake(
        "threshold-off-by-one",
        partial(_fault, uneven=lambda e, g: e >= 2 * g or g >= 2 * e),
        "You drop a pair in which one text is exactly twice as long.",
    ),
    Mistake(
        "numbers-as-a-set",
        partial(_fault, collect=set),
        "You accept a pair that has a number twice on one side and once on "
        "the other. A set forgets how often each number occurs.",
    ),
    Mistake(
        "numbers-in-order",
        partial(_fault, collect=list),
        "You drop a correct pair whose numbers come in another order.",
    ),
    Mistake(
        "single-digits-compared",
        partial(_fault, pattern=r"\d"),
        "You accept 21 as a translation of 12. Compare whole numbers.",
    ),
    Mistake(
        "separators-kept",
        partial(_fault, removed=""),
        "You drop a correct pair that writes 1,500 as 1500. Remove the "
        "commas and full stops first.",
    ),
]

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
        "pair_fault",
        stub=my_pair_fault,
        solution=pair_fault,
        cases=pair_fault_cases,
        mistakes=FILTER_MISTAKES,
    ),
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
        "disagreement",
        stub=my_disagreement,
        solution=disagreement,
        cases=disagreement_cases,
        mistakes=DISAGREEMENT_MISTAKES,
    ),
]
