"""The graded problem for chapter 24, From a blank page."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from transformer_lab import models
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch24 import loaded
from transformer_lab.exercises.ch24.behaviours import cost, expect, loaded_by
from transformer_lab.exercises.ch24.tiny_translator import (
    BOS,
    EOS,
    Transformer,
)

STATEMENT = """
A human translator has typed the first few words of each translation. Make your
model finish them.

Write `complete(model, source, typed, limit)`. `source` is a padded batch, and
`typed` has a list of ids for each sentence, which may be empty. A translation
begins with its typed ids, and goes on greedily, never with PAD, UNK or BOS.
It ends where the model chooses EOS, or when it has `limit` tokens, the typed
ones included. No typed list is longer than that. Return a list of ids for each
sentence, with no BOS or EOS.

The typed lists differ in length, and all the sentences must still go through
the model together.
"""


def my_completer() -> tuple[Callable, Callable]:
    """Return `my_loaded`, and complete(model, source, typed, limit)."""
    raise NotImplementedError


def complete(
    model: Transformer, source: Tensor, typed: list[list[int]], limit: int
) -> list[list[int]]:
    memory, mask = model.encode(source)
    cache: dict = {}
    rows = [[BOS, *ids] for ids in typed]
    for start in range(limit):
        tokens = torch.tensor([[row[start]] for row in rows])
        logits = model.decode(tokens, memory, mask, cache, start)[:, 0]
        chosen = EOS + logits[:, EOS:].argmax(dim=-1)
        for row, token in zip(rows, chosen.tolist(), strict=True):
            if len(row) == start + 1:  # nothing was typed for this place
                row.append(token)
    return [row[1 : [*row, EOS].index(EOS)] for row in rows]


def completer() -> tuple[Callable, Callable]:
    return loaded, complete


def _uncached(
    model: Any, source: Tensor, typed: list[list[int]], limit: int
) -> list[list[int]]:
    rows = [list(ids) for ids in typed]
    going = [len(ids) < limit for ids in typed]
    while any(going):
        target = torch.zeros(len(rows), limit + 1, dtype=torch.long)
        for i, row in enumerate(rows):
            target[i, : len(row) + 1] = torch.tensor([BOS, *row])
        logits = model(source, target).index_fill(2, torch.arange(EOS), -1e9)
        for i, row in enumerate(rows):
            token = int(logits[i, len(row)].argmax())
            if going[i] and token != EOS:
                row.append(token)
            going[i] = going[i] and token != EOS and len(row) < limit
    return rows


def second_completer() -> tuple[Callable, Callable]:
    return loaded, _uncached


def _sizes_and_weights(pitch: float) -> tuple[dict, dict]:
    sizes: dict[str, Any] = {"vocabulary": 9, "width": 8, "heads": 2}
    sizes |= {"hidden": 6, "encoder_layers": 1, "decoder_layers": 1}
    sizes |= {"dropout": 0.0}
    weights = models.Transformer(
        models.TransformerConfig(**sizes)
    ).state_dict()
    for number, (name, x) in enumerate(sorted(weights.items())):
        # As good as random, and the same on every machine.
        steps = torch.arange(x.numel(), dtype=torch.float64) + 7 * number
        waves = (pitch * steps**2).sin().view(x.shape)
        x.copy_(waves / (4 if "output" in name or "bias" in name else 1))
    return sizes, weights


def observe_completer(
    answer: Any, pitch: float, source: Tensor, typed: list, limit: int
) -> Any:
    model, finish = loaded_by(answer, *_sizes_and_weights(pitch))
    found = finish(model, source, typed, limit)
    _, calls = cost(finish, model, source, typed, limit)
    _, more = cost(finish, model, source.repeat(2, 1), typed * 2, limit)
    expect(more < 1.5 * calls, "not-batched")
    return found


def _clear_cut(pitch: float, source: Tensor, typed: list, limit: int) -> bool:
    """Whether every greedy choice wins by far more than rounding."""
    model = loaded(*_sizes_and_weights(pitch)).eval()
    for i, row in enumerate(_uncached(model, source, typed, limit)):
        logits = model(source[i : i + 1], torch.tensor([[BOS, *row]]))
        best, second = logits[0, len(typed[i]) : limit, EOS:].topk(2).values.T
        if (best - second < 0.01).any():
            return False
    return True


def completer_cases() -> Iterator[tuple[Any, ...]]:
    source = torch.tensor(
        [[4, 5, 6, 3], [7, 3, 0, 0], [8, 8, 3, 0], [6, 4, 7, 3], [5, 3, 0, 0]]
    )
    typed = [[5, 8], [], [7], [4, 6, 8, 5], [6]]
    yield 0.7, source[:1], typed[:1], 4
    for pitch in (0.3, 0.9, 1.3, 1.7, 2.1, 2.9):
        yield pitch, source, typed, 6
    yield 1.1, source, typed, 4
    for pitch in (0.9, 1.7):
        while True:
            source = source.where(source <= EOS, torch.randint(4, 9, (5, 4)))
            typed = [
                torch.randint(4, 9, (n,)).tolist() for n in (3, 1, 0, 4, 2)
            ]
            if _clear_cut(pitch, source, typed, 6):
                break
        yield pitch, source, typed, 6


def _changed(change: Callable[..., list[list[int]]]) -> Callable[..., Any]:
    return lambda: (loaded, change)


def _pasted(model: Any, source: Tensor, typed: list, limit: int) -> Any:
    free = complete(model, source, [[] for _ in typed], limit)
    return [
        ids + row[len(ids) :] for ids, row in zip(typed, free, strict=True)
    ]


def _only_the_rest(model: Any, source: Tensor, typed: list, limit: int) -> Any:
    rows = complete(model, source, typed, limit)
    return [row[len(ids) :] for ids, row in zip(typed, rows, strict=True)]


EXERCISES = [
    Exercise(
        "completer",
        stub=my_completer,
        solution=completer,
        cases=completer_cases,
        observe=observe_completer,
        gradients=False,
        statement=STATEMENT,
        mistakes=[
            Mistake(
                "typed-not-read",
                _changed(_pasted),
                "The typed ids are in your result, but the model went on from "
                "its own choices. What should it be fed at those places?",
            ),
            Mistake(
                "typed-left-out",
                _changed(_only_the_rest),
                "The endings are right. A translation starts with what was "
                "typed.",
            ),
        ],
    )
]
