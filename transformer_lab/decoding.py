"""Searching for a likely translation, one token at a time.

A search sees the model only through `step(prefixes, origins)`:

    prefixes  (rows, length)  the tokens so far, BOS first
    origins   (rows,)         the row of the previous call that each row
                              continues; in the first call, its sentence
    ->        (rows, vocabulary)  log-probabilities of the next token

`limits` holds the most tokens that each sentence's translation may have.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from transformer_lab.data.batches import pad
from transformer_lab.models.attention import Cache, MultiHeadAttention
from transformer_lab.models.layers import DecoderLayer
from transformer_lab.models.transformer import Transformer
from transformer_lab.tokens import BOS, EOS, PAD, UNK

Step = Callable[[Tensor, Tensor], Tensor]

_BATCH_TOKENS = 12_000  # source tokens times beam: bounds the cache's memory
LONGEST = 1024  # tokens; four times the longest that is trained on
LOOK_AHEAD = 2.5  # tokens; at 3, a few loops keep a whole batch waiting


def greedy_search(step: Step, limits: Tensor) -> list[list[int]]:
    """Always take the likeliest token. Returns ids, with no BOS or EOS."""
    results: list[list[int]] = [[] for _ in limits]
    sentences = origins = torch.arange(len(limits), device=limits.device)
    prefixes = torch.full_like(sentences, BOS)[:, None]
    while len(sentences):
        tokens = step(prefixes, origins).argmax(dim=-1)
        ended = (tokens == EOS) | (prefixes.size(1) > limits[sentences])
        keep(results, sentences[ended], prefixes[ended])
        origins = (~ended).nonzero()[:, 0]
        prefixes = torch.cat([prefixes, tokens[:, None]], dim=1)[origins]
        sentences = sentences[origins]
    return results


def length_penalty(length: Any, alpha: float) -> Any:
    """What a log-probability is divided by (Wu et al. 2016); EOS counts."""
    return ((5 + length) / 6) ** alpha


def beam_search(
    step: Step,
    limits: Tensor,
    beam: int = 5,
    alpha: float = 1.0,
    look_ahead: float = LOOK_AHEAD,
) -> list[list[int]]:
    """Follow each sentence's `beam` likeliest prefixes; keep the best end.

    A sentence leaves the batch when none of its prefixes could beat its best
    finished translation within `look_ahead` more tokens. With `math.inf` it
    waits until none ever could. For the sentences that remain:

    prefixes    (sentences * width, length)  width is 1 at first, then `beam`
    scores      (sentences, width)           each prefix's log-probability
    best_score  (sentences,)                 of a translation, length-penalised
    """
    results: list[list[int]] = [[] for _ in limits]
    sentences = origins = torch.arange(len(limits), device=limits.device)
    prefixes = torch.full_like(sentences, BOS)[:, None]
    scores = torch.zeros(len(limits), 1, device=limits.device)
    best_score = torch.full_like(scores[:, 0], -torch.inf)
    while len(sentences):
        (count, width), length = scores.shape, prefixes.size(1)

        # Only a prefix's `beam` likeliest tokens can survive, so we score just
        # those. A prefix that has reached its limit has room for EOS alone.
        log_probs = step(prefixes, origins).view(count, width, -1)
        choices = min(beam, log_probs.size(-1))
        extra, tokens = log_probs.topk(choices)  # (sentences, width, choices)
        must_end = length > limits
        tokens[must_end] = EOS
        extra[must_end, :, 0] = log_probs[must_end, :, EOS]
        extra[must_end, :, 1:] = -torch.inf
        extended = (scores[:, :, None] + extra).flatten(1)

        # Keep the likeliest. Each has a token, and a parent row in `prefixes`.
        scores, picks = extended.topk(min(beam, width * choices))
        first_rows = torch.arange(count, device=picks.device)[:, None] * width
        parents = first_rows + picks // choices  # (sentences, beam)
        tokens = tokens.flatten(1).gather(1, picks)  # (sentences, beam)

        # Those that chose EOS are finished, and may be the best so far.
        finished = scores.masked_fill(tokens != EOS, -torch.inf)
        finished = finished / length_penalty(length, alpha)
        top_score, top_slot = finished.max(dim=1)  # (sentences,)
        improved = top_score > best_score
        winners = parents.gather(1, top_slot[:, None])[improved, 0]
        keep(results, sentences[improved], prefixes[winners])
        best_score = torch.maximum(best_score, top_score)
        scores = scores.masked_fill(tokens == EOS, -torch.inf)

        # A score only falls, so `hope` is the most that a prefix could reach.
        horizon = (limits + 1).clamp(max=float(length + look_ahead))
        hope = scores.amax(dim=1) / length_penalty(horizon, alpha)
        searching = hope > best_score  # (sentences,)
        origins = parents[searching].flatten()
        new_tokens = tokens[searching].view(-1, 1)
        prefixes = torch.cat([prefixes[origins], new_tokens], dim=1)
        sentences, limits = sentences[searching], limits[searching]
        scores, best_score = scores[searching], best_score[searching]
    return results


def keep(results: list[list[int]], sentences: Tensor, rows: Tensor) -> None:
    for i, row in zip(sentences.tolist(), rows.tolist(), strict=True):
        results[i] = row[1:]


class Stepper:
    """A model and a batch of sources, as the `step` that a search calls."""

    def __init__(self, model: Any, source: Tensor, cache: bool = True) -> None:
        self.model = model
        self.memory, self.source_mask = model.encode(source)
        self.sources = torch.arange(len(source), device=source.device)
        self.cache: Cache | None = {} if cache else None
        self.cross_attentions = {
            module
            for name, module in model.named_modules()
            if name.endswith("cross_attention")
        }
        self.can_share = cache and _shares_sources(model)

    @torch.no_grad()
    def __call__(self, prefixes: Tensor, origins: Tensor) -> Tensor:
        self._follow(origins)
        start = 0 if self.cache is None else prefixes.size(1) - 1
        states = self.model.decode(
            prefixes[:, start:],
            self.memory,
            self.source_mask,
            self.cache,
            start,
        )
        logits = self.model.logits(states[:, -1]).float()
        logits[:, [PAD, UNK, BOS]] = -torch.inf
        # In place: a second tensor of this size is slow to allocate.
        return torch.log_softmax(logits, dim=-1, out=logits)

    def _follow(self, origins: Tensor) -> None:
        """Reorder everything that is kept by row, as the search has."""
        sources = self.sources[origins]  # each row's place in `memory`
        kept, rows = sources.unique_consecutive(return_counts=True)
        # Rows can share a source if every source has equally many.
        if not (self.can_share and rows.min() == rows.max()):
            kept, rows = sources, torch.ones_like(sources)
        self.sources = torch.repeat_interleave(rows)
        moved = kept.tolist() != list(range(len(self.memory)))
        if moved:
            self.memory = self.memory.index_select(0, kept)
            self.source_mask = self.source_mask.index_select(0, kept)
        if self.cache:
            for module, tensors in self.cache.items():
                of_source = module in self.cross_attentions
                if moved or not of_source:
                    order = kept if of_source else origins
                    self.cache[module] = tuple(
                        tensor.index_select(0, order) for tensor in tensors
                    )


def _shares_sources(model: Any) -> bool:
    """A model with other parts may expect a row of memory for every row."""
    return type(model) is Transformer and all(
        type(layer) is DecoderLayer
        and type(attention := layer.cross_attention) is MultiHeadAttention
        and attention.fused
        and "forward" not in vars(attention)  # replaced on this one object
        for layer in model.decoder
    )


def length_limit(source: Sequence[int], ratio: float) -> int:
    """The most tokens that a translation may have."""
    return min(int(ratio * len(source)), LONGEST) + 10


@torch.no_grad()
def generate(
    model: Any,
    sources: Sequence[list[int]],
    beam: int = 1,
    alpha: float = 1.0,
    cache: bool = True,
    ratio: float = 2.0,
    look_ahead: float = LOOK_AHEAD,
) -> list[list[int]]:
    """Translate lists of ids (no BOS or EOS) with any model of the course.

    A translation has at most `ratio` times its source's tokens, plus ten.
    """
    device = next(model.parameters()).device
    results: list[list[int]] = [[] for _ in sources]
    waiting = sorted(range(len(sources)), key=lambda i: -len(sources[i]))
    was_training = model.training
    model.eval()
    try:
        while waiting:
            longest = len(sources[waiting[0]]) + 1
            count = max(1, _BATCH_TOKENS // (longest * beam))
            chosen, waiting = waiting[:count], waiting[count:]
            source = pad([sources[i] + [EOS] for i in chosen]).to(device)
            most = [length_limit(sources[i], ratio) for i in chosen]
            limits = torch.tensor(most, device=device)
            step = Stepper(model, source, cache)
            if beam == 1:
                found = greedy_search(step, limits)
            else:
                found = beam_search(step, limits, beam, alpha, look_ahead)
            for i, ids in zip(chosen, found, strict=True):
                results[i] = ids
    finally:
        model.train(was_training)
    return results
