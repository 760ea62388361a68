"""The checker: it runs an answer, and says what is wrong with it."""

from transformer_lab.checking.catalogue import find
from transformer_lab.checking.checker import check
from transformer_lab.checking.definition import Convention, Exercise, Mistake
from transformer_lab.checking.report import Report
from transformer_lab.checking.swapping import translate_with

__all__ = [
    "Convention",
    "Exercise",
    "Mistake",
    "Report",
    "check",
    "find",
    "translate_with",
]
