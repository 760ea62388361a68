"""From pairs of token ids to padded batches of about equal size."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from transformer_lab.tokens import BOS, EOS, PAD

Example = tuple[list[int], list[int]]  # source and target, no BOS or EOS
Tensors = tuple[Tensor, ...]  # any model's inputs, then its labels


class Batch(NamedTuple):
    source: Tensor  # (batch, source length): the source, then EOS
    target: Tensor  # (batch, target length): BOS, then the target
    labels: Tensor  # (batch, target length): the target, then EOS


def pad(rows: Sequence[list[int]]) -> Tensor:
    """Fill each row with PAD up to the longest.  ->  (rows, longest)"""
    longest = max(map(len, rows))
    filled = [row + [PAD] * (longest - len(row)) for row in rows]
    return torch.from_numpy(np.array(filled, dtype=np.int64))


def make_batch(examples: Sequence[Example]) -> Batch:
    """Pad the examples, with the labels one step ahead of the target."""
    return Batch(
        source=pad([source + [EOS] for source, _ in examples]),
        target=pad([[BOS] + target for _, target in examples]),
        labels=pad([target + [EOS] for _, target in examples]),
    )


def token_batches(
    examples: Sequence[Example], batch_tokens: int, seed: int = 0
) -> list[list[Example]]:
    """Group examples of like length; each appears once, in a seeded order.

    Padded, neither side of a group holds more than `batch_tokens` tokens,
    unless one example does so alone.
    """
    generator = random.Random(seed)
    ordered = generator.sample(examples, len(examples))
    # By the longer side; then by the difference, to pad the shorter less.
    ordered.sort(key=lambda e: (max(map(len, e)), len(e[1]) - len(e[0])))
    groups: list[list[Example]] = []
    for example in ordered:
        longest = max(map(len, example)) + 1
        if not groups or (len(groups[-1]) + 1) * longest > batch_tokens:
            groups.append([])
        groups[-1].append(example)
    generator.shuffle(groups)
    return groups
