"""BLEU and chrF by sacreBLEU, with the signatures that say how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import BLEU, CHRF

from transformer_lab.data.text import clean
from transformer_lab.errors import LabError

_HAN = re.compile("[\u3400-\u9fff]")
# Thai, Lao, Tibetan, Burmese, Khmer and Japanese kana.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff]")
_NOT_LATIN = re.compile("[\u0370-\u1dff\uac00-\ud7af]")


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    warning: str = ""

    def __str__(self) -> str:
        lines = [
            f"BLEU {self.bleu:.2f}  {self.bleu_signature}",
            f"chrF {self.chrf:.2f}  {self.chrf_signature}",
            self.warning,
        ]
        return "\n".join(lines).strip()


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    *more_references: Sequence[str],
) -> Scores:
    """Score plain text, case and all, against one list of references or more.

    Unlike in sacreBLEU alone, text that looks the same counts as the same.
    """
    for lines in (hypotheses, references, *more_references):
        if isinstance(lines, str) or not all(
            isinstance(line, str) for line in lines
        ):
            raise LabError(
                "Give the translations and the references as two flat lists "
                "of strings, one string for each sentence."
            )
        if len(lines) != len(hypotheses):
            raise LabError(
                f"There are {len(hypotheses)} translations but "
                f"{len(lines)} references."
            )
    if not references:
        raise LabError("There are no sentences to score.")
    found, *right = (
        [clean(line) for line in lines]
        for lines in (hypotheses, references, *more_references)
    )
    bleu, chrf = BLEU(tokenize=_word_splitter(right[0])), CHRF()
    result = bleu.corpus_score(found, right)
    return Scores(
        result.score,
        chrf.corpus_score(found, right).score,
        str(bleu.get_signature()),
        str(chrf.get_signature()),
        ""
        if result.totals[-1]
        else "BLEU is 0 as no translation has four words: go by chrF.",
    )


def _word_splitter(references: Sequence[str]) -> str:
    """sacreBLEU's default needs spaces, and knows ASCII punctuation only."""
    text = "".join(references)
    if len(_UNSPACED.findall(text)) > 0.1 * len(text):
        return "char"
    if len(_HAN.findall(text)) > 0.1 * len(text):
        return "zh"
    if len(_NOT_LATIN.findall(text)) > 0.3 * len(text):
        return "intl"
    return "13a"
