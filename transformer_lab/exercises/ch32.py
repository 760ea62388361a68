"""Exercises for chapter 32, A better translator."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Convention, Exercise, Mistake
from transformer_lab.tokens import PAD


def my_pair_fault(english: str, german: str) -> str | None:
    """The first of these faults that the pair has, or None if it has none.

    "copied": the two texts are equal, apart from capitals.
    "length": either text has more than twice the characters of the other.
    "numbers": the texts do not have the same numbers, each equally often.
    A number is a sequence of digits, after every "." and "," is removed.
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


def my_distillation_loss(
    student_logits: Tensor, teacher_logits: Tensor, labels: Tensor
) -> Tensor:
    """The student's cross-entropy against the teacher's probabilities.

    It is the mean over the positions whose label is not PAD (0).
    student_logits, teacher_logits: (batch, length, vocabulary)
    labels: (batch, length)  ->  ()
    """
    raise NotImplementedError


def distillation_loss(
    student_logits: Tensor, teacher_logits: Tensor, labels: Tensor
) -> Tensor:
    q = teacher_logits.detach().softmax(dim=-1)  # the teacher does not learn
    log_p = student_logits.log_softmax(dim=-1)  # (batch, length, vocabulary)
    losses = -(q * log_p).sum(dim=-1)  # (batch, length)
    return losses[labels != PAD].mean()


def distillation_loss_cases() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    student = torch.tensor([[[0.5, 0.25, 0.25]]]).log()
    teacher = torch.tensor([[[0.7, 0.2, 0.1]]]).log()
    yield student, teacher, torch.tensor([[2]])
    labels = torch.tensor([[4, 6, 5, 1, 3], [5, 3, PAD, PAD, PAD]])
    yield torch.randn(2, 5, 7), torch.randn(2, 5, 7), labels
    yield 300 * student, teacher, torch.tensor([[1]])
    labels = torch.tensor([[4], [PAD], [1]])
    yield torch.randn(3, 1, 5), torch.randn(3, 1, 5), labels


def my_job_gender(
    german: str, masculine: list[str], feminine: list[str]
) -> str:
    """Which form of a job's name does this German sentence use?

    "masculine" if it has a word from `masculine` and none from `feminine`,
    "feminine" for the opposite, and otherwise "unclear".
    A word is a sequence of letters, such as a, ä and ß. Capitals matter.
    """
    raise NotImplementedError


def job_gender(german: str, masculine: list[str], feminine: list[str]) -> str:
    words = re.findall(r"\w+", german)
    has_masculine = any(word in masculine for word in words)
    has_feminine = any(word in feminine for word in words)
    if has_masculine == has_feminine:  # both, or neither
        return "unclear"
    return "masculine" if has_masculine else "feminine"


def job_gender_cases() -> Iterator[tuple[str, list[str], list[str]]]:
    teacher = ["Lehrer"], ["Lehrerin"]
    yield "Der Lehrer kam.", *teacher
    yield "Die Lehrerin kam.", *teacher
    yield "Sie ist Lehrerin.", *teacher
    yield "Er ist Lehrer, oder?", *teacher
    yield "Das Lehrerzimmer ist leer.", *teacher
    yield "Der Lehrer und die Lehrerin kamen.", *teacher
    yield "Die Ärztin kam.", ["Arzt"], ["Ärztin"]
    lawyer = ["Anwalt", "Rechtsanwalt"], ["Anwältin", "Rechtsanwältin"]
    yield "Der Rechtsanwalt kam.", *lawyer
    yield "Die Rechtsanwältin kam.", *lawyer
    yield "Sie ist Anwalt.", *lawyer
    yield "Ich koch gern.", ["Koch"], ["Köchin"]
    yield "", *teacher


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


def _distil(
    student_logits: Tensor,
    teacher_logits: Tensor,
    labels: Tensor,
    *,
    terms: Callable[[Tensor, Tensor], Tensor] = lambda p, q: -q.exp() * p,
    logs: Callable[[Tensor], Tensor] = lambda x: x.log_softmax(-1),
    reduce: Callable[[Tensor, Tensor], Tensor] = lambda x, r: x[r].mean(),
) -> Tensor:
    """`terms` is given the student's and the teacher's log-probabilities."""
    each = terms(logs(student_logits), logs(teacher_logits.detach()))
    return reduce(each.sum(-1), labels != PAD)


DISTILLATION_MISTAKES = [
    Mistake(
        "teacher-and-student-swapped",
        partial(_distil, terms=lambda p, q: -p.exp() * q),
        "You weight the teacher's log-probabilities by the student's "
        "probabilities. Which model gives the target distribution?",
    ),
    Mistake(
        "best-token-only",
        partial(_distil, terms=lambda p, q: -p * (q == q.amax(-1, True))),
        "You use only the teacher's most likely token. Every token counts, "
        "with the probability that the teacher gives it.",
    ),
    Mistake(
        "logits-as-probabilities",
        lambda s, t, labels: (
            -(t * s.log_softmax(-1))[labels != PAD].sum(-1).mean()
        ),
        "You use the teacher's logits as the weights. The weights must be "
        "probabilities, which sum to 1.",
    ),
    Mistake(
        "mean-over-vocabulary",
        partial(_distil, terms=lambda p, q: -q.exp() * p / p.size(-1)),
        "Your result is too small by a factor of the vocabulary's size. Sum "
        "over the vocabulary, and take the mean only over the positions.",
    ),
    Mistake(
        "pad-in-loss",
        partial(_distil, reduce=lambda x, real: x.mean()),
        "You count the padded positions too. What is `labels` for?",
    ),
    Mistake(
        "pad-in-loss",
        partial(_distil, reduce=lambda x, real: (x * real).mean()),
        "Padding adds nothing to your sum, but you still divide by it. How "
        "many real labels are there?",
    ),
    Mistake(
        "sum-not-mean",
        partial(_distil, reduce=lambda x, real: x[real].sum()),
        "You return the sum over the positions. Return their mean.",
    ),
    Mistake(
        "log-of-zero",
        partial(_distil, logs=lambda x: x.softmax(-1).log()),
        "Very confident logits give a result that is not finite: a "
        "probability rounds to 0 before you take its log. Can one call do "
        "both steps?",
    ),
]
KL_DIVERGENCE = Convention(
    "kl-divergence",
    partial(_distil, terms=lambda p, q: q.exp() * (q - p)),
    "You return the KL divergence: our loss minus the teacher's entropy. "
    "The student gets the same gradient from both.",
)


def _gender(
    german: str,
    masculine: list[str],
    feminine: list[str],
    *,
    split: Callable[[str], str | list[str]] = re.compile(r"\w+").findall,
    both: str = "unclear",
) -> str:
    male, female = (
        any(form in split(german) for form in forms)
        for forms in (masculine, feminine)
    )
    if male and female:
        return both
    return "masculine" if male else "feminine" if female else "unclear"


GENDER_MISTAKES = [
    *(
        Mistake(
            "part-of-a-word",
            partial(_gender, split=str, both=both),
            "You find `Lehrer` inside a longer word, such as `Lehrerin`. "
            "Compare whole words.",
        )
        for both in ("unclear", "masculine", "feminine")
    ),
    Mistake(
        "punctuation-kept",
        partial(_gender, split=str.split),
        "You miss a word that has a comma or a full stop after it. "
        "`split()` leaves the punctuation on the word.",
    ),
    Mistake(
        "english-letters-only",
        partial(_gender, split=re.compile("[A-Za-z]+").findall),
        "You miss `Ärztin`, because `[A-Za-z]` does not match the letter Ä.",
    ),
    *(
        Mistake(
            "both-forms",
            partial(_gender, both=both),
            "You choose a gender for a sentence that has both forms. The "
            'result should then be "unclear".',
        )
        for both in ("masculine", "feminine")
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
        "distillation_loss",
        stub=my_distillation_loss,
        solution=distillation_loss,
        cases=distillation_loss_cases,
        mistakes=DISTILLATION_MISTAKES,
        conventions=[KL_DIVERGENCE],
    ),
    Exercise(
        "job_gender",
        stub=my_job_gender,
        solution=job_gender,
        cases=job_gender_cases,
        mistakes=GENDER_MISTAKES,
    ),
]
