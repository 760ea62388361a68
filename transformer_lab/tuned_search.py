"""Beam search, tuned for speed. Read the plain one in decoding.py first.

Four things differ:

- A sentence's beam goes through the decoder as one row of `beam` tokens. They
  share the source's keys and values, and one cache that is never reordered. A
  mask shows each prefix its own ancestors.
- Batches are larger, and the encoder takes them in blocks, with less padding.
- The likeliest tokens are found without sorting the vocabulary.
- A sentence leaves when no prefix could win within a few more tokens. The
  plain search waits until none could win at the length limit.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.decoding import keep, length_penalty
from transformer_lab.models import Transformer
from transformer_lab.models.attention import Cache
from transformer_lab.models.masks import padding_mask
from transformer_lab.tokens import BOS, EOS, PAD, UNK

LOOK_AHEAD = 2.5  # tokens; at 3, a few loops keep a whole batch waiting
_GROUP = 64  # tokens that are ruled out together
_ROWS = 160  # of logits at a time, so that they stay in a CPU's cache


def suits(model: Any) -> bool:
    """Is it our Transformer on a CPU, with no part replaced or watched?"""
    if type(model) is not Transformer:
        return False
    table, homes = model.embedding.weight, ("transformer_lab.models", "torch")
    return (table.is_cpu and table.dtype == torch.float32) and not any(
        not type(part).__module__.startswith(homes)
        or not getattr(part, "fused", True)
        or part._forward_hooks
        or part._forward_pre_hooks
        or vars(part).keys() & {"forward", "decode", "logits"}
        for part in model.modules()
    )


@torch.inference_mode()
def tuned_search(
    model: Transformer, source: Tensor, limits: Tensor, beam: int, alpha: float
) -> list[list[int]]:
    """As `beam_search`, whose names these are, for a padded `source`.

    prefixes   (sentences, width, length)
    ancestors  (sentences, width, keys)  which cached keys are a prefix's own
    """
    results: list[list[int]] = [[] for _ in limits]
    memory, source_mask = _encode(model, source)
    table, barred = _padded_table(model.embedding.weight)
    cache: Cache = {}
    sentences = torch.arange(len(source), device=source.device)
    prefixes = torch.full_like(sentences, BOS)[:, None, None]
    ancestors = torch.ones_like(prefixes, dtype=torch.bool)
    scores = memory.new_zeros(len(source), 1)
    best_score = torch.full_like(scores[:, 0], -torch.inf)
    own = torch.eye(beam, dtype=torch.bool, device=source.device)
    while len(sentences):
        count, width, length = prefixes.shape
        x = model.embed(prefixes[:, :, -1].reshape(-1, 1), length - 1)
        x = x.view(count, width, -1)
        for layer in model.decoder:
            x = layer(x, memory, ancestors[:, None], source_mask, cache)
        states = model.decoder_norm(x).flatten(0, 1)

        must_end = (length > limits).repeat_interleave(width)
        extra, tokens = _likeliest(states, table, barred, must_end, beam)
        extended = extra.view(count, width, -1) + scores[:, :, None]
        scores, picks = extended.flatten(1).topk(beam)
        rows = torch.arange(count, device=picks.device)[:, None]
        parents = picks // beam
        tokens = tokens.view(count, -1).gather(1, picks)
        tokens.masked_fill_(scores == -torch.inf, PAD)  # too few to choose

        finished = scores.masked_fill(tokens != EOS, -torch.inf)
        top_score, slot = (finished / length_penalty(length, alpha)).max(dim=1)
        improved = top_score > best_score
        winners = prefixes[rows, parents.gather(1, slot[:, None])][:, 0]
        keep(results, sentences[improved], winners[improved])
        best_score = torch.maximum(best_score, top_score)
        scores = scores.masked_fill(tokens == EOS, -torch.inf)

        prefixes = torch.cat([prefixes[rows, parents], tokens[:, :, None]], 2)
        ancestors = ancestors[rows, parents]
        ancestors = torch.cat([ancestors, own.expand(count, -1, -1)], dim=2)
        horizon = (limits + 1).clamp(max=length + LOOK_AHEAD)
        hope = scores.amax(dim=1) / length_penalty(horizon, alpha)
        searching = hope > best_score
        if not searching.all():
            close = _closing_gaps(searching)
            cache = {k: tuple(map(close, kept)) for k, kept in cache.items()}
            sentences, limits, scores, best_score = map(
                close, (sentences, limits.clone(), scores, best_score)
            )
            prefixes, ancestors, source_mask = map(
                close, (prefixes, ancestors, source_mask)
            )
    return results


def _encode(model: Transformer, source: Tensor) -> tuple[Tensor, Tensor]:
    """`model.encode` in blocks, each without the padding that it shares."""
    memory = torch.zeros(*source.shape, model.config.width)
    for rows, out in zip(source.split(32), memory.split(32), strict=True):
        used = int((rows != PAD).nonzero()[:, 1].max()) + 1
        out[:, :used] = model.encode(rows[:, :used])[0]
    return memory, padding_mask(source)


def _closing_gaps(staying: Tensor) -> Callable[[Tensor], Tensor]:
    """Drop rows in place. The last ones fill the gaps, so that few move."""
    left = int(staying.sum())
    gaps = (~staying[:left]).nonzero()[:, 0]
    last = staying[left:].nonzero()[:, 0] + left
    return lambda x: x.index_copy_(0, gaps, x.index_select(0, last))[:left]


def _padded_table(table: Tensor) -> tuple[Tensor, Tensor]:
    """The embeddings in whole groups, and the rows that may not be chosen."""
    spare = range(len(table), math.ceil(len(table) / _GROUP) * _GROUP)
    barred = torch.tensor([PAD, UNK, BOS, *spare], device=table.device)
    # In base 2, in which powers are cheaper.
    return F.pad(table, (0, 0, 0, len(spare))) / math.log(2), barred


def _likeliest(
    states: Tensor, table: Tensor, barred: Tensor, must_end: Tensor, beam: int
) -> tuple[Tensor, Tensor]:
    """Each row's best log-probabilities and tokens.  ->  (rows, beam) twice

    They lie in the `beam` groups of tokens whose own best are the highest.
    """
    found = []
    for block, ends in zip(
        states.split(_ROWS), must_end.split(_ROWS), strict=True
    ):
        logits = (block @ table.T).index_fill_(1, barred, -torch.inf)
        groups = logits.view(len(block), -1, _GROUP)
        tops, chosen = groups.amax(dim=2).topk(min(beam, groups.size(1)))
        rows = torch.arange(len(block), device=block.device)[:, None]
        best, at = groups[rows, chosen].flatten(1).topk(beam)
        tokens = chosen.gather(1, at // _GROUP) * _GROUP + at % _GROUP
        if ends.any():
            best[ends], tokens[ends] = -torch.inf, EOS
            best[ends, 0] = logits[ends, EOS]
        top = tops[:, :1]
        total = logits.sub_(top).exp2_().sum(dim=1, keepdim=True)
        found.append(((best - top) * math.log(2) - total.log(), tokens))
    scores, tokens = map(torch.cat, zip(*found, strict=True))
    return scores, tokens
