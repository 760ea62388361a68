"""Two BLEU protocols and chrF, each with a bootstrap interval."""

from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from transformer_lab.data.corpora import multi30k, multi30k_tokenised
from transformer_lab.data.text import Pair
from transformer_lab.translator import Translator


def with_interval(
    metric: BLEU | CHRF, hypotheses: list[str], references: list[str]
) -> dict[str, Any]:
    """A score, and half the width of its 95% interval (1,000 resamples)."""
    found = metric.corpus_score(hypotheses, [references], n_bootstrap=1000)
    return {
        "score": round(found.score, 2),
        "interval": round(float(found._ci), 2),
        "signature": str(metric.get_signature()),
    }


def lowercased_tokenised(sentences: list[str]) -> list[str]:
    """German, prepared as Multi30k's official references were."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    normaliser, tokeniser = MosesPunctNormalizer("de"), MosesTokenizer("de")
    return [
        tokeniser.tokenize(normaliser.normalize(s.lower()), return_str=True)
        for s in sentences
    ]


def scores_on(
    translator: Translator,
    pairs: list[Pair],
    beam: int = 5,
    tokenised: list[str] | None = None,
) -> dict[str, Any]:
    """Cased sacreBLEU and chrF; `tokenised` references add that protocol."""
    references = [target for _, target in pairs]
    found = translator.translate([source for source, _ in pairs], beam)
    result = {
        "beam": beam,
        "bleu": with_interval(BLEU(), found, references),
        "chrf": with_interval(CHRF(), found, references),
    }
    if tokenised:
        result["tokenised_bleu"] = with_interval(
            BLEU(tokenize="none", force=True),
            lowercased_tokenised(found),
            tokenised,
        )
    return result


def scores(
    translator: Translator,
    split: str,
    languages: tuple[str, str] = ("en", "de"),
    beam: int = 5,
    tokenised: bool = False,
) -> dict[str, Any]:
    """`scores_on` a split of Multi30k."""
    official = multi30k_tokenised(split) if tokenised else None
    return scores_on(translator, multi30k(split, *languages), beam, official)
