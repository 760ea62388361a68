"""Exercises for chapter 19, BERT."""

from collections.abc import Iterator

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

PAD = 0
MASK = 1
CLS = 2
SEP = 3


def my_mask_tokens(
    tokens: Tensor, choose: Tensor, treat: Tensor, others: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the corrupted tokens, and labels that are PAD where not chosen.

    A token is chosen if its id is above SEP and `choose` is below 0.15. It
    becomes MASK if `treat` is below 0.8, and otherwise its entry in `others`
    if `treat` is below 0.9. All shapes are (batch, length).
    """
    raise NotImplementedError


def mask_tokens(
    tokens: Tensor, choose: Tensor, treat: Tensor, others: Tensor
) -> tuple[Tensor, Tensor]:
    chosen = (tokens > SEP) & (choose < 0.15)
    inputs = torch.where(chosen & (treat < 0.9), others, tokens)
    inputs = torch.where(chosen & (treat < 0.8), MASK, inputs)
    return inputs, torch.where(chosen, tokens, PAD)


def mask_tokens_cases() -> Iterator[tuple[Tensor, ...]]:
    yield (
        torch.tensor([[CLS, 11, 12, 13, 14, SEP, PAD]]),
        torch.tensor([[0.1, 0.1, 0.1, 0.1, 0.5, 0.1, 0.1]]),
        torch.tensor([[0.5, 0.5, 0.85, 0.95, 0.85, 0.5, 0.5]]),
        torch.tensor([[20, 21, 22, 23, 24, 25, 26]]),
    )
    tokens = torch.randint(CLS, 20, (5, 40))
    tokens[0, 25:] = PAD
    choose, treat = torch.rand(2, 5, 40)
    yield tokens, choose / 3, treat, torch.randint(20, 40, (5, 40))
    # On each line. In 32 bits, 0.9 would round to just below itself.
    yield (
        torch.tensor([[11], [12], [13]]),
        torch.tensor([[0.15], [0.1], [0.1]], dtype=torch.float64),
        torch.tensor([[0.5], [0.8], [0.9]], dtype=torch.float64),
        torch.tensor([[21], [22], [23]]),
    )


def my_pack_pair(
    first: list[int], second: list[int]
) -> tuple[list[int], list[int]]:
    """Return the tokens CLS, first, SEP, second, SEP, and their segments.

    The segment is 0 up to and including the first SEP, and 1 after it.
    """
    raise NotImplementedError


def pack_pair(
    first: list[int], second: list[int]
) -> tuple[list[int], list[int]]:
    left, right = [CLS, *first, SEP], [*second, SEP]
    return left + right, [0] * len(left) + [1] * len(right)


def pack_pair_cases() -> Iterator[tuple[list[int], list[int]]]:
    yield [11, 12], [21, 22, 23]
    yield [7, 8, 9, 7, 5], [7]


def my_across_mask(tokens: Tensor, segments: Tensor) -> Tensor:
    """Let each query attend to the real tokens of the other segment only.

    Hide padding as a key, but give it a row like any other query.
    tokens, segments: (batch, length)  ->  (batch, queries, keys), boolean
    """
    raise NotImplementedError


def across_mask(tokens: Tensor, segments: Tensor) -> Tensor:
    differ = segments[:, :, None] != segments[:, None, :]
    return differ & (tokens != PAD)[:, None, :]


def across_mask_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield (
        torch.tensor([[CLS, 11, SEP, 21, SEP, PAD]]),
        torch.tensor([[0, 0, 0, 1, 1, 0]]),
    )
    yield (
        torch.tensor([[2, 7, 8, 3, 9, 7, 3], [2, 5, 3, 6, 3, 0, 0]]),
        torch.tensor([[0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 0, 0]]),
    )


def _specials_chosen(
    tokens: Tensor, choose: Tensor, treat: Tensor, others: Tensor, lowest: int
) -> tuple[Tensor, Tensor]:
    chosen = (tokens >= lowest) & (choose < 0.15)
    swapped = torch.where(treat < 0.8, MASK, others)
    return torch.where(
        chosen & (treat < 0.9), swapped, tokens
    ), tokens * chosen


def _labels_at_masks(tokens: Tensor, *draws: Tensor) -> tuple[Tensor, Tensor]:
    inputs, _ = mask_tokens(tokens, *draws)
    return inputs, tokens * (inputs == MASK)


def _labels_at_changes(
    tokens: Tensor, *draws: Tensor
) -> tuple[Tensor, Tensor]:
    inputs, _ = mask_tokens(tokens, *draws)
    return inputs, tokens * (inputs != tokens)


def _labels_corrupted(tokens: Tensor, *draws: Tensor) -> tuple[Tensor, Tensor]:
    inputs, labels = mask_tokens(tokens, *draws)
    return inputs, inputs * (labels != PAD)


def _masks_overwritten(
    tokens: Tensor, choose: Tensor, treat: Tensor, others: Tensor
) -> tuple[Tensor, Tensor]:
    return mask_tokens(tokens, choose, treat.clamp(min=0.85), others)


def _boundary(
    first: list[int], second: list[int], zeros: int
) -> tuple[list[int], list[int]]:
    tokens, _ = pack_pair(first, second)
    return tokens, [0] * zeros + [1] * (len(tokens) - zeros)


def _differ(segments: Tensor) -> Tensor:
    return segments[:, :, None] != segments[:, None, :]


EXERCISES = [
    Exercise(
        "mask_tokens",
        stub=my_mask_tokens,
        solution=mask_tokens,
        cases=mask_tokens_cases,
        outputs=("inputs", "labels"),
        gradients=False,
        mistakes=[
            Mistake(
                "specials-chosen",
                lambda t, c, u, o: _specials_chosen(t, c, u, o, PAD),
                "You corrupt CLS, SEP and padding too. Which ids may be "
                "chosen?",
            ),
            Mistake(
                "specials-chosen",
                lambda t, c, u, o: _specials_chosen(t, c, u, o, CLS),
                "You keep the padding, but corrupt CLS and SEP. Which ids "
                "may be chosen?",
            ),
            Mistake(
                "labels-at-masks-only",
                _labels_at_masks,
                "You have labels only under MASK. Then the model could "
                "ignore every word that it can see. Which tokens are scored?",
            ),
            Mistake(
                "labels-at-masks-only",
                _labels_at_changes,
                "You have labels only where the token changed. What about a "
                "chosen token that was left alone?",
            ),
            Mistake(
                "labels-everywhere",
                lambda t, *draws: (mask_tokens(t, *draws)[0], t),
                "Every token has a label, so most of the loss would reward "
                "copying. What should stand where a token was not chosen?",
            ),
            Mistake(
                "labels-corrupted",
                _labels_corrupted,
                "Your labels are the corrupted tokens, which the model can "
                "already see. What should it have to recover?",
            ),
            Mistake(
                "masks-overwritten",
                _masks_overwritten,
                "No MASK is left: random tokens took their places. A draw "
                "below 0.8 is also below 0.9, so check the order of your "
                "steps.",
            ),
            Mistake(
                "threshold-included",
                lambda t, c, u, o: mask_tokens(t, c - 1e-9, u - 1e-9, o),
                "A draw of exactly 0.15, 0.8 or 0.9 counts as below it in "
                "your answer. Which comparison is strict?",
            ),
        ],
    ),
    Exercise(
        "pack_pair",
        stub=my_pack_pair,
        solution=pack_pair,
        cases=pack_pair_cases,
        outputs=("tokens", "segments"),
        mistakes=[
            Mistake(
                "boundary-early",
                lambda a, b: _boundary(a, b, len(a) + 1),
                "Your segment 1 starts one token early. Which sentence does "
                "the first SEP belong to?",
            ),
            Mistake(
                "specials-uncounted",
                lambda a, b: (pack_pair(a, b)[0], [0] * len(a) + [1] * len(b)),
                "You have three fewer segments than tokens. CLS and SEP need "
                "theirs too.",
            ),
            Mistake(
                "last-sep-missing",
                lambda a, b: tuple(row[:-1] for row in pack_pair(a, b)),
                "Your second sentence has no end marker. Which token ends "
                "each sentence?",
            ),
        ],
    ),
    Exercise(
        "across_mask",
        stub=my_across_mask,
        solution=across_mask,
        cases=across_mask_cases,
        mistakes=[
            Mistake(
                "mask-inverted",
                lambda tokens, segments: ~across_mask(tokens, segments),
                "Your mask is True for the keys to hide. What does `True` "
                "mean in this course?",
            ),
            Mistake(
                "own-segment",
                lambda t, segments: ~_differ(segments) & (t != PAD)[:, None],
                "Each token sees its own sentence, and never the other. "
                "Should the two segments be equal, or differ?",
            ),
            Mistake(
                "padding-attended",
                lambda tokens, segments: _differ(segments),
                "The second sentence can see the padding, whose segment is "
                "0. Which argument tells padding from words?",
            ),
            Mistake(
                "markers-hidden",
                lambda t, segments: _differ(segments) & (t > SEP)[:, None],
                "You hide CLS and SEP along with the padding. Which one id "
                "is not a real token?",
            ),
            Mistake(
                "query-rows-masked",
                lambda tokens, segments: across_mask(tokens, segments).mT,
                "You hide the padding's rows, and leave its columns visible. "
                "Along which axis do the keys run?",
            ),
            Mistake(
                "query-rows-masked",
                lambda t, s: across_mask(t, s) & (t != PAD)[:, :, None],
                "You hide padding as a query too, which leaves its row with "
                "no key at all. Hide only its column.",
            ),
        ],
    ),
]
