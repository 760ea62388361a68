"""The graded problems for chapter 12, Training."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import PAD

Part = tuple[Tensor, Tensor]

STATEMENT = r"""
A smoothed loss cannot reach zero, which makes it hard to read. Report the
**excess** instead: the smoothed loss minus its floor, which is the entropy of
the smoothed target distribution $q$.

The batch was too large for memory, so it comes in several parts, each a pair
`(logits, labels)` with its own number of sentences and its own length. Return
the excess per token of the whole batch, just as if it had come in one piece.
Labels that are `PAD` (0) do not count. The result must be finite when
`smoothing` is 0, and when the logits are in the hundreds.
"""


def my_excess_loss(
    parts: list[tuple[Tensor, Tensor]], smoothing: float
) -> Tensor:
    """The smoothed loss above its floor, per real token of all the parts.

    Each part: logits (batch, length, vocabulary), labels (batch, length)
    ->  ()
    """
    raise NotImplementedError


def excess_loss(parts: list[Part], smoothing: float) -> Tensor:
    logits = torch.cat([x[labels != PAD] for x, labels in parts])
    labels = torch.cat([labels[labels != PAD] for _, labels in parts])
    size = logits.size(-1)
    q = (1 - smoothing) * F.one_hot(labels, size) + smoothing / size
    return F.kl_div(logits.log_softmax(-1), q, reduction="batchmean")


def second_excess_loss(parts: list[Part], smoothing: float) -> Tensor:
    return by_steps(parts, smoothing)


def cases() -> Iterator[tuple[list[Part], float]]:
    logits = torch.tensor([[[0.0, 1, 2, 3], [2, 0, 1, 0]]])
    labels = torch.tensor([[3, 1]])
    yield [(logits, labels)], 0.1
    padded = torch.tensor([[4, 1, 3], [3, PAD, PAD]])
    parts = [
        (2 * torch.randn(2, 3, 5), padded),
        (2 * torch.randn(1, 2, 5), labels),
    ]
    yield parts, 0.2
    yield parts, 0.0
    yield [(100 * logits, labels)], 0.1
    yield [(torch.randn(3, 1, 5), torch.tensor([[4], [1], [3]]))], 0.1


def by_steps(
    parts: list[Part],
    smoothing: float,
    *,
    floor: str = "safe",
    ignore: int = PAD,
    by_token: bool = True,
) -> Tensor:
    means, counts = [], []
    for logits, labels in parts:
        means.append(
            F.cross_entropy(
                logits.mT,
                labels,
                ignore_index=ignore,
                label_smoothing=smoothing,
            )
        )
        counts.append(int((labels != ignore).sum()) if by_token else 1)
    size = parts[0][0].size(-1)
    q = torch.full((size,), smoothing / size)
    q[0] += 1 - smoothing
    floors = {
        "safe": torch.special.entr(q).sum(),
        "naive": -(q * q.log()).sum(),
        "none": 0.0,
    }
    loss = (torch.stack(means) * torch.tensor(counts)).sum() / sum(counts)
    return loss - floors[floor]


DROPOUT_HANDICAP = """
Dropout raises the loss that is logged in training. We call the increase the
*handicap*. Compute it exactly, for a model whose only dropout comes just
before its logits.

In evaluation mode, the logits are `states @ table.T`. In training mode,
`states` first goes through the chapter's dropout, which drops each feature
with probability `rate`. Return the loss to be expected in training mode, minus
the loss in evaluation mode. Both are plain cross-entropy, averaged over the
labels that are not `PAD` (0).

Draw no random numbers. The width is at most 6, so you can go through
everything that dropout might do to a token. With a width of 2 there are four
outcomes, though they are not equally likely. `rate` may be 0, and is less than
1. The result must stay finite when the logits are in the hundreds, and
gradients must reach `states` and `table`.
"""


def my_dropout_handicap(
    states: Tensor, table: Tensor, labels: Tensor, rate: float
) -> Tensor:
    """How much dropout adds to the loss per real token, on average.

    states: (batch, length, width)    table: (vocabulary, width)
    labels: (batch, length)  ->  ()
    """
    raise NotImplementedError


def dropout_handicap(
    states: Tensor, table: Tensor, labels: Tensor, rate: float
) -> Tensor:
    def loss(x: Tensor) -> Tensor:
        return F.cross_entropy((x @ table.T).mT, labels, ignore_index=PAD)

    handicap = -loss(states)
    # The loss is a mean over tokens, so they may as well share an outcome.
    for kept in product([False, True], repeat=table.size(1)):
        chance = math.prod(1 - rate if keep else rate for keep in kept)
        dropped = states * torch.tensor(kept) / (1 - rate)
        handicap = handicap + chance * loss(dropped)
    return handicap


def _outcomes(
    states: Tensor, table: Tensor, labels: Tensor, rate: float, scale: float
) -> tuple[Tensor, Tensor]:
    """The handicap of each outcome of dropout, and its probability."""
    x, wanted = states[labels != PAD], labels[labels != PAD]
    width = x.size(1)
    kept = torch.arange(2**width)[:, None] >> torch.arange(width) & 1
    factors = torch.cat([scale * kept, torch.ones(1, width)])
    logits = torch.einsum("of,tf,vf->otv", factors, x, table)
    losses = logits.logsumexp(2) - logits[:, torch.arange(len(x)), wanted]
    chances = torch.where(kept == 1, 1 - rate, rate).prod(dim=1)
    return (losses[:-1] - losses[-1]).mean(dim=1), chances


def second_dropout_handicap(
    states: Tensor, table: Tensor, labels: Tensor, rate: float
) -> Tensor:
    return torch.dot(*_outcomes(states, table, labels, rate, 1 / (1 - rate)))


def dropout_handicap_cases() -> Iterator[tuple[Tensor, Tensor, Tensor, float]]:
    states = torch.tensor([[[1.0, 2]]])
    table = torch.tensor([[0.0, 0], [1, 1], [2, -1]])
    yield states, table, torch.tensor([[1]]), 0.25
    yield 100 * states, table, torch.tensor([[1]]), 0.25
    yield states, table, torch.tensor([[2]]), 0.0
    labels = torch.tensor([[4, 1, 3], [3, PAD, PAD]])
    for width, rate in [(4, 0.1), (6, 0.6), (1, 0.5)]:
        yield torch.randn(2, 3, width), torch.randn(5, width), labels, rate


def _handicap_wrongly(
    fault: str, states: Tensor, table: Tensor, labels: Tensor, rate: float
) -> Tensor:
    scale = 1 if fault == "unscaled" else 1 / (1 - rate)
    handicaps, chances = _outcomes(states, table, labels, rate, scale)
    if fault == "even":
        return handicaps.mean()
    return handicaps @ (chances.flip(0) if fault == "swapped" else chances)


EXERCISES = [
    Exercise(
        "excess_loss",
        statement=STATEMENT.strip(),
        stub=my_excess_loss,
        solution=excess_loss,
        cases=cases,
        mistakes=[
            Mistake(
                "floor-missing",
                partial(by_steps, floor="none"),
                "That is the smoothed loss itself. What would it be for a "
                "model that predicts exactly the target distribution?",
            ),
            Mistake(
                "kl-div-reduction",
                lambda parts, smoothing: (
                    excess_loss(parts, smoothing) / parts[0][0].size(-1)
                ),
                "Your result is too small by a factor of the vocabulary's "
                "size. By default `kl_div` averages over every entry. Should "
                "the vocabulary be summed over, or averaged?",
            ),
            Mistake(
                "log-of-zero",
                partial(by_steps, floor="naive"),
                "With no smoothing you get NaN, from 0 times the log of 0. "
                "What does a token that is never wanted add to the entropy?",
            ),
            Mistake(
                "mean-of-means",
                partial(by_steps, by_token=False),
                "Every part has the same weight in your result, however many "
                "tokens it has. What should have equal weight?",
            ),
            Mistake(
                "pad-in-loss",
                partial(by_steps, ignore=-100),
                "Padding is scored like any other label. Which positions "
                "should count?",
            ),
        ],
    ),
    Exercise(
        "dropout_handicap",
        statement=DROPOUT_HANDICAP.strip(),
        stub=my_dropout_handicap,
        solution=dropout_handicap,
        cases=dropout_handicap_cases,
        mistakes=[
            Mistake(
                "survivors-not-scaled",
                partial(_handicap_wrongly, "unscaled"),
                "The features that survive keep their old size. What does "
                "dropout do to keep their mean as it was?",
            ),
            Mistake(
                "outcomes-count-alike",
                partial(_handicap_wrongly, "even"),
                "Every outcome has the same weight in your mean. At a low "
                "rate, is losing all the features as likely as losing none?",
            ),
            Mistake(
                "keep-and-drop-swapped",
                partial(_handicap_wrongly, "swapped"),
                "You weight the outcomes as if `rate` were the chance of "
                "keeping a feature. What is it the chance of?",
            ),
            Mistake(
                "loss-of-the-mean",
                lambda states, table, labels, rate: torch.tensor(0.0),
                "Your handicap is always 0. Dropout keeps the mean of the "
                "logits, but is the loss of a mean the mean of the losses?",
            ),
        ],
    ),
]
