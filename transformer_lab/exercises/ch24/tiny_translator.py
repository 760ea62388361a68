"""A whole Transformer translator in one file: chapter 24's solutions.

    python tiny_translator.py [--epochs N] [--dropout P]

It trains on Multi30k, English to German, on a GPU if there is one. From the
course's package it takes only the data, the tokenizer and BLEU.
"""

import argparse
import math
import random
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.data.corpora import multi30k
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.metrics import score

PAD, UNK, BOS, EOS = 0, 1, 2, 3

Pair = tuple[list[int], list[int]]  # a source's ids and its target's
Batch = tuple[Tensor, Tensor, Tensor]  # source, target, labels
Cache = dict[nn.Module, tuple[Tensor, Tensor]]  # each attention's keys, values


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def split(self, x: Tensor) -> Tensor:
        """(batch, length, width)  ->  (batch, heads, length, d_k)"""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        mask: Tensor,
        cache: Cache | None = None,
    ) -> Tensor:
        query = self.split(self.query(x))
        if cache and self in cache and memory is not x:
            key, value = cache[self]  # the source does not change
        else:
            key = self.split(self.key(memory))
            value = self.split(self.value(memory))
            if cache and self in cache:  # the target grows
                key = torch.cat([cache[self][0], key], dim=2)
                value = torch.cat([cache[self][1], value], dim=2)
        if cache is not None:
            cache[self] = key, value
        scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
        weights = scores.masked_fill(~mask, -torch.inf).softmax(dim=-1)
        return self.output((weights @ value).transpose(1, 2).flatten(2))


def feed_forward(width: int, hidden: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
    )


class EncoderLayer(nn.Module):
    def __init__(
        self, width: int, heads: int, hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.self_attention = Attention(width, heads)
        self.feed_forward = feed_forward(width, hidden)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = self.norms[0](x)
        x = x + self.dropout(self.self_attention(y, y, mask))
        return x + self.dropout(self.feed_forward(self.norms[1](x)))


class DecoderLayer(nn.Module):
    def __init__(
        self, width: int, heads: int, hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.self_attention = Attention(width, heads)
        self.cross_attention = Attention(width, heads)
        self.feed_forward = feed_forward(width, hidden)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        target_mask: Tensor,
        source_mask: Tensor,
        cache: Cache | None = None,
    ) -> Tensor:
        y = self.norms[0](x)
        x = x + self.dropout(self.self_attention(y, y, target_mask, cache))
        y = self.cross_attention(self.norms[1](x), memory, source_mask, cache)
        x = x + self.dropout(y)
        return x + self.dropout(self.feed_forward(self.norms[2](x)))


class Transformer(nn.Module):
    def __init__(
        self,
        vocabulary: int,
        width: int,
        heads: int,
        hidden: int,
        encoder_layers: int,
        decoder_layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        shape = width, heads, hidden, dropout
        self.encoder = nn.ModuleList(
            EncoderLayer(*shape) for _ in range(encoder_layers)
        )
        self.decoder = nn.ModuleList(
            DecoderLayer(*shape) for _ in range(decoder_layers)
        )
        self.encoder_norm = nn.LayerNorm(width)
        self.decoder_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def embed(self, tokens: Tensor, start: int = 0) -> Tensor:
        width, device = self.embedding.embedding_dim, tokens.device
        position = start + torch.arange(tokens.size(1), device=device)
        even = torch.arange(0, width, 2, device=device)
        angle = position[:, None] / 10000 ** (even / width)
        waves = torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1)
        return self.dropout(self.embedding(tokens) * math.sqrt(width) + waves)

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        x, mask = self.embed(source), (source != PAD)[:, None, None, :]
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x), mask

    def decode(
        self,
        target: Tensor,
        memory: Tensor,
        source_mask: Tensor,
        cache: Cache | None = None,
        start: int = 0,
    ) -> Tensor:
        """With a cache, give the new tokens only; `start` counts the old."""
        length = target.size(1)
        causal = target.new_ones(length, start + length).tril(start).bool()
        x = self.embed(target, start)
        for layer in self.decoder:
            x = layer(x, memory, causal, source_mask, cache)
        return self.decoder_norm(x) @ self.embedding.weight.T

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.decode(target, *self.encode(source))


def pad(rows: Sequence[list[int]]) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows])


def epoch(pairs: Sequence[Pair], budget: int, seed: int) -> list[Batch]:
    """Every pair once, in batches of like length and at most `budget` ids."""

    def length(pair: Pair) -> int:
        return max(map(len, pair)) + 1  # with EOS or BOS

    chance = random.Random(seed)
    groups: list[list[Pair]] = []
    for pair in sorted(chance.sample(pairs, len(pairs)), key=length):
        if not groups or (len(groups[-1]) + 1) * length(pair) > budget:
            groups.append([])
        groups[-1].append(pair)
    chance.shuffle(groups)
    return [
        (
            pad([[*source, EOS] for source, _ in group]),
            pad([[BOS, *target] for _, target in group]),
            pad([[*target, EOS] for _, target in group]),
        )
        for group in groups
    ]


def fit(
    model: nn.Module, batches: Sequence[Batch], peak: float
) -> list[float]:
    """One update for each batch. Returns each batch's loss."""
    device, steps = next(model.parameters()).device, len(batches)
    optimiser = torch.optim.AdamW(
        model.parameters(), betas=(0.9, 0.98), weight_decay=0.1
    )
    losses = []
    model.train()
    for step, batch in enumerate(batches):
        source, target, labels = (ids.to(device) for ids in batch)
        rising, falling = 10 * (step + 1) / steps, 1.5 * (1 - step / steps)
        optimiser.param_groups[0]["lr"] = peak * min(rising, 1, falling)
        loss = F.cross_entropy(
            model(source, target).flatten(0, 1),
            labels.flatten(),
            ignore_index=PAD,
            label_smoothing=0.1,
        )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.detach())
        if (step + 1) % 100 == 0:
            print(f"step {step + 1} of {steps}: loss {loss:.2f}", flush=True)
    return torch.stack(losses).tolist()


@torch.no_grad()
def beam_search(
    model: Transformer, source: Tensor, limits: Tensor, beam: int, alpha: float
) -> list[list[int]]:
    """Each sentence's best translation, with no BOS or EOS."""
    count, cache = len(source), Cache()
    memory, mask = (x.repeat_interleave(beam, 0) for x in model.encode(source))
    first_rows = beam * torch.arange(count, device=source.device)[:, None]
    prefixes = source.new_full((count * beam, 1), BOS)
    scores = memory.new_zeros(count, beam)
    scores[:, 1:] = -torch.inf  # the rows start alike, so let only one count
    best = memory.new_full((count,), -torch.inf)
    results: list[list[int]] = [[] for _ in range(count)]

    # A score only falls, so stop when no prefix could beat the best.
    while (scores.amax(dim=1) / ((6 + limits) / 6) ** alpha > best).any():
        length = prefixes.size(1)
        new = prefixes[:, -1:]
        logits = model.decode(new, memory, mask, cache, length - 1)[:, 0]
        logits[:, [PAD, UNK, BOS]] = -torch.inf
        extended = logits.log_softmax(dim=-1).view(count, beam, -1)
        extended[length > limits, :, EOS + 1 :] = -torch.inf  # it must end
        extended += scores[:, :, None]  # (count, beam, vocabulary)

        scores, picks = extended.flatten(1).topk(beam)
        parents = first_rows + picks // logits.size(1)  # (count, beam)
        tokens = picks % logits.size(1)

        ended = scores.masked_fill(tokens != EOS, -torch.inf)
        top, slots = (ended / ((5 + length) / 6) ** alpha).max(dim=1)
        for i in (top > best).nonzero()[:, 0].tolist():
            results[i] = prefixes[parents[i, slots[i]], 1:].tolist()
        best = torch.maximum(best, top)
        scores = scores.masked_fill(tokens == EOS, -torch.inf)

        rows = parents.flatten()  # the cache must follow its prefixes
        prefixes = torch.cat([prefixes[rows], tokens.view(-1, 1)], dim=1)
        cache = {part: (k[rows], v[rows]) for part, (k, v) in cache.items()}
    return results


def translate(
    model: Transformer, tokenizer: Tokenizer, sentences: Sequence[str]
) -> list[str]:
    device, found = model.embedding.weight.device, []
    for start in range(0, len(sentences), 32):
        rows = [tokenizer.encode(s) for s in sentences[start : start + 32]]
        source = pad([[*ids, EOS] for ids in rows]).to(device)
        limits = source.new_tensor([2 * len(ids) + 10 for ids in rows])
        found += beam_search(model.eval(), source, limits, beam=5, alpha=1.4)
    return [tokenizer.decode(ids) for ids in found]


def train(epochs: int, dropout: float) -> tuple[Transformer, Tokenizer]:
    torch.manual_seed(0)
    text = multi30k("train")
    tokenizer = Tokenizer.train([side for pair in text for side in pair], 4000)
    pairs = [(tokenizer.encode(en), tokenizer.encode(de)) for en, de in text]
    batches = [b for seed in range(epochs) for b in epoch(pairs, 2048, seed)]
    model = Transformer(len(tokenizer), 128, 4, 512, 3, 2, dropout)
    fit(
        model.to("cuda" if torch.cuda.is_available() else "cpu"), batches, 4e-3
    )
    return model, tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description="Train, then score.")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--dropout", type=float, default=0.05)
    model, tokenizer = train(**vars(parser.parse_args()))
    english, german = zip(*multi30k("validation"), strict=True)
    print(score(translate(model, tokenizer, english), german))


if __name__ == "__main__":
    main()
