"""A beam search, recorded step by step."""

from typing import Any

import torch
from torch import Tensor

from transformer_lab.data.text import clean
from transformer_lab.data.typed import Sentence
from transformer_lab.decoding import (
    LOOK_AHEAD,
    Stepper,
    beam_search,
    length_penalty,
)
from transformer_lab.errors import LabError
from transformer_lab.figures.explore.sentences import short_sentence
from transformer_lab.figures.explore.widget import Widget, still
from transformer_lab.tokens import EOS
from transformer_lab.translator import Translator

BEAMS = (1, 2, 3, 5)
OPENING = 3  # the figure opens on BEAMS[OPENING]
RUNNERS_UP = 2  # candidates shown below the cut


def explore_beam(
    sentence: str,
    translator: Translator | None = None,
    alpha: float | None = None,
) -> None:
    """Display the search for one translation, with several sizes of beam.

    `alpha` takes the place of the translator's own length penalty.
    """
    beam_figure(sentence, translator, alpha).show()


def beam_figure(
    sentence: str,
    translator: Translator | None = None,
    alpha: float | None = None,
) -> Widget:
    if translator is None:
        translator = Translator.shipped("transformer", "cpu")
    source = short_sentence(sentence, translator, "The sentence")
    if alpha is not None and not 0 <= alpha <= 10:
        raise LabError(f"alpha must be from 0 to 10, not {alpha}.")
    searches = [record_search(translator, source, b, alpha)[0] for b in BEAMS]
    shown = searches[OPENING]
    rows = [
        [(str(number), 0.0)]
        + [
            (f"{piece} {total:.2f}", 0.5 * ends)
            for _, piece, total, ends in step["candidates"][: shown["beam"]]
        ]
        for number, step in enumerate(shown["steps"], start=1)
    ]
    return Widget(
        "beam",
        "A beam search, step by step: the candidates and their scores.",
        {"text": clean(sentence), "searches": searches, "opening": OPENING},
        still(
            f"A beam of {shown['beam']} turns “{clean(sentence)}” into "
            f"“{shown['translation']}” Each survivor is shown by its last "
            "token and its log-probability; a shaded one is finished.",
            ["step", *(f"rank {n + 1}" for n in range(shown["beam"]))],
            rows,
        ),
    )


@torch.no_grad()
def record_search(
    translator: Translator,
    source: Sentence,
    beam: int,
    alpha: float | None = None,
) -> tuple[dict[str, Any], list[int]]:
    """Run the course's own search, and note what each step chose among.

    A candidate is [its parent's rank, its piece, log P, whether it ends].
    Returns that record, and the translation's ids.
    """
    model, tokenizer = translator.model.eval(), translator.tokenizer
    device = model.embedding.weight.device
    if alpha is None:
        alpha = translator.config.get("length_penalty", 1.0)
    ids = tokenizer.encode(source.text)
    limit = translator.limit(ids)
    stepper = Stepper(model, torch.tensor([[*ids, EOS]], device=device))
    steps: list[dict[str, Any]] = []
    scores = torch.zeros(1, device=device)

    def watched(prefixes: Tensor, origins: Tensor) -> Tensor:
        nonlocal scores
        answer, length = stepper(prefixes, origins), prefixes.size(1)
        totals = answer + scores[:, None]
        if length > limit:
            totals[:, :EOS] = totals[:, EOS + 1 :] = -torch.inf
        top, picks = totals.flatten().topk(beam + RUNNERS_UP)
        parents, tokens = picks // totals.size(1), picks % totals.size(1)
        ends = tokens == EOS
        scores = top.masked_fill(ends, -torch.inf)[:beam]
        candidates = zip(
            parents.tolist(),
            tokenizer.pieces(tokens.tolist()),
            top.double().round(decimals=4).tolist(),
            ends.tolist(),
            strict=True,
        )
        horizon = min(limit + 1, length + LOOK_AHEAD)
        hope = scores.max().item() / length_penalty(horizon, alpha)
        steps.append(
            {
                "candidates": [c for c in candidates if c[2] > -torch.inf],
                "penalty": round(length_penalty(length, alpha), 4),
                "horizon": horizon,
                "hope": round(hope, 4) if hope > -torch.inf else None,
            }
        )
        return answer

    limits = torch.tensor([limit], device=device)
    [found] = beam_search(watched, limits, beam, alpha)
    translation = translator.write(source, found)
    constants = {"beam": beam, "alpha": alpha, "limit": limit}
    return constants | {"steps": steps, "translation": translation}, found
