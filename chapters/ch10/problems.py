"""The graded problems for chapter 10, The decoder."""

import random
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import BOS, EOS

Masks = tuple[Tensor, Tensor, Tensor]

STATEMENT = """
Padding wastes work, so some systems *pack* several sentence pairs into one
row. Each token then carries the number of its pair: a source row
`[1, 1, 1, 2, 2, 0]` holds a sentence of three tokens, one of two, and a pad.
The target row is numbered likewise, with lengths of its own.

Make the masks for the encoder's self-attention, the decoder's self-attention
and cross-attention, so that every real token sees just what it would see if
its pair were alone. So that no row is left empty, a query that is padding
(number 0) may attend to every key, in all three masks.
"""


def my_packed_masks(
    source: Tensor, target: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the masks (encoder, decoder, cross). True = may attend.

    source: (batch, n), target: (batch, m): pair numbers, 0 at padding
    ->  (batch, 1, n, n), (batch, 1, m, m), (batch, 1, m, n)
    """
    raise NotImplementedError


def packed_masks(
    source: Tensor, target: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    def mask(queries: Tensor, keys: Tensor, causal: bool) -> Tensor:
        same = queries[:, None, :, None] == keys[:, None, None, :]
        allowed = same.tril() if causal else same
        return allowed | (queries == 0)[:, None, :, None]

    return (
        mask(source, source, False),
        mask(target, target, True),
        mask(target, source, False),
    )


def by_entry(source: Tensor, target: Tensor, fault: str = "") -> Masks:
    def allowed(kind: str, i: int, query: int, j: int, key: int) -> bool:
        if query == 0:
            return fault != "empty rows"
        if key == 0:
            return fault == "padding"
        causal = {
            "encoder": False,
            "decoder": fault != "future",
            "cross": fault == "causal cross",
        }[kind]
        return (query == key or fault == "mixed") and (j <= i or not causal)

    def mask(kind: str, queries: Tensor, keys: Tensor) -> Tensor:
        entries = [
            [
                [allowed(kind, i, q, j, k) for j, k in enumerate(key_row)]
                for i, q in enumerate(query_row)
            ]
            for query_row, key_row in zip(
                queries.tolist(), keys.tolist(), strict=True
            )
        ]
        return torch.tensor(entries)[:, None]

    return (
        mask("encoder", source, source),
        mask("decoder", target, target),
        mask("cross", target, source),
    )


second_packed_masks = by_entry


def _packed_rows(length: int) -> Tensor:
    """Two rows of three sentences each, and perhaps some padding."""
    rows = torch.zeros(2, length, dtype=torch.long)
    for row in rows:
        ends = sorted(random.sample(range(1, length + 1), 3))
        for number in (3, 2, 1):
            row[: ends[number - 1]] = number
    return rows


def cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[1, 1, 2]]), torch.tensor([[1, 2, 2, 2]])
    yield (
        torch.tensor([[1, 1, 1, 2, 2, 0], [1, 2, 2, 3, 3, 3]]),
        torch.tensor([[1, 1, 2, 2, 2], [1, 2, 3, 0, 0]]),
    )
    yield torch.tensor([[1, 0], [1, 1]]), torch.tensor([[1], [1]])
    for n, m in [(7, 5), (5, 6)]:
        yield _packed_rows(n), _packed_rows(m)


SHARED_PREFIXES = """
We want the decoder to score several translations of one source. Many begin
with the same tokens, so they share prefixes. Compute the prediction after each
prefix only once, and put all the predictions in a single row.

Each translation is a list of labels that ends in `EOS` (3). A label's prefix
is the list of labels before it. Give the row one place
for each distinct prefix, in the order in which you first meet them, reading
the translations one after another. Return the token that each place reads, the
position that it must be given, and the mask for self-attention. Every place
must compute just what it would if its translation went through the decoder
alone, starting from `BOS` (2).

The translations `[4, 5, 3]` and `[4, 6, 3]` have four distinct prefixes:
`[]`, `[4]`, `[4, 5]` and `[4, 6]`. The target is `[2, 4, 5, 6]`, and the
positions are `[0, 1, 2, 2]`.
"""


def my_shared_prefixes(
    translations: list[list[int]],
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (target, positions, mask). True = may attend.

    ->  target, positions: (places,), integers    mask: (places, places)
    """
    raise NotImplementedError


def shared_prefixes(
    translations: list[list[int]],
) -> tuple[Tensor, Tensor, Tensor]:
    prefixes = dict.fromkeys(
        (BOS, *labels[:i])
        for labels in translations
        for i in range(len(labels))
    )
    target = [prefix[-1] for prefix in prefixes]
    positions = [len(prefix) - 1 for prefix in prefixes]
    mask = [[q[: len(k)] == k for k in prefixes] for q in prefixes]
    return torch.tensor(target), torch.tensor(positions), torch.tensor(mask)


def second_shared_prefixes(
    translations: list[list[int]],
) -> tuple[Tensor, Tensor, Tensor]:
    target, paths = [BOS], [[0]]
    children: dict[tuple[int, int], int] = {}
    for labels in translations:
        place = 0
        for token in labels[:-1]:
            if (place, token) not in children:
                children[place, token] = len(target)
                paths.append([*paths[place], len(target)])
                target.append(token)
            place = children[place, token]
    mask = torch.zeros(len(target), len(target), dtype=torch.bool)
    for place, path in enumerate(paths):
        mask[place, path] = True
    return torch.tensor(target), mask.sum(dim=1) - 1, mask


def shared_prefixes_cases() -> Iterator[tuple[list[list[int]]]]:
    yield ([[4, 5, EOS], [4, 6, EOS]],)
    yield ([[EOS]],)
    # The same token at the same position, after different beginnings.
    yield ([[7, 5, 6, EOS], [4, 5, EOS], [7, 5, EOS], [4, 5, EOS]],)
    for _ in range(2):
        a, b, c, d = random.sample(range(4, 100), 4)
        starts = [[a, b], [c], [a, b, a], [a, d]]
        random.shuffle(starts)
        yield ([[*start, random.choice([b, c]), EOS] for start in starts],)


def _sharing_wrongly(
    fault: str, translations: list[list[int]]
) -> tuple[Tensor, Tensor, Tensor]:
    target, positions, mask = shared_prefixes(translations)
    if fault == "triangle":
        mask = torch.ones_like(mask).tril()
    if fault == "earlier":
        mask = mask | (positions < positions[:, None])
    if fault == "diagonal":
        mask = mask.tril(-1)
    return target, positions, mask


EXERCISES = [
    Exercise(
        "packed_masks",
        statement=STATEMENT.strip(),
        stub=my_packed_masks,
        solution=packed_masks,
        cases=cases,
        outputs=("encoder", "decoder", "cross"),
        mistakes=[
            Mistake(
                "pairs-mixed",
                partial(by_entry, fault="mixed"),
                "Tokens can see the other pairs in their row. What must a "
                "query and a key have in common?",
            ),
            Mistake(
                "future-leak",
                partial(by_entry, fault="future"),
                "The pairs are kept apart, but a target token sees the rest "
                "of its own sentence. What would it see if it were alone?",
            ),
            Mistake(
                "cross-attention-wiring",
                partial(by_entry, fault="causal cross"),
                "Your cross mask is cut off along a diagonal. Does any of a "
                "pair's source need to be hidden from its target?",
            ),
            Mistake(
                "padding-attended",
                partial(by_entry, fault="padding"),
                "Real tokens can see the padding. Which pair is it in?",
            ),
            Mistake(
                "query-rows-masked",
                partial(by_entry, fault="empty rows"),
                "The padding's rows have no key at all. What does the "
                "statement ask of them?",
            ),
            Mistake(
                "mask-inverted",
                lambda *rows: tuple(~mask for mask in packed_masks(*rows)),
                "Every entry is the opposite of the right one. What does "
                "True mean in this course?",
            ),
        ],
    ),
    Exercise(
        "shared_prefixes",
        statement=SHARED_PREFIXES.strip(),
        stub=my_shared_prefixes,
        solution=shared_prefixes,
        cases=shared_prefixes_cases,
        outputs=("target", "positions", "mask"),
        mistakes=[
            Mistake(
                "translations-mixed",
                partial(_sharing_wrongly, "triangle"),
                "Your mask is the plain triangle. Is every earlier place in "
                "the row a part of this place's own translation?",
            ),
            Mistake(
                "translations-mixed",
                partial(_sharing_wrongly, "earlier"),
                "A place sees every place with a lower position, even in "
                "translations that began differently. Which are its past?",
            ),
            Mistake(
                "diagonal-hidden",
                partial(_sharing_wrongly, "diagonal"),
                "No place may attend to itself. Is the token that it reads "
                "its label, or a part of its prefix?",
            ),
            Mistake(
                "eos-read",
                lambda rows: shared_prefixes([[*row, EOS] for row in rows]),
                "Your row has places that read EOS. Is there any label for "
                "them to predict?",
            ),
        ],
    ),
]
