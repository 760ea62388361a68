"""Exercises for chapter 12, Training."""

import contextlib
import copy
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import PAD

State = dict[str, Tensor]


def my_token_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Smoothed cross-entropy, averaged over the labels that are not PAD (0).

    logits: (batch, length, vocabulary)    labels: (batch, length)  ->  ()
    """
    raise NotImplementedError


def token_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    log_probs = logits.log_softmax(dim=-1)  # (batch, length, vocabulary)
    of_label = log_probs.gather(-1, labels[..., None])  # (batch, length, 1)
    of_label = of_label[..., 0]  # (batch, length)
    of_all = log_probs.mean(dim=-1)  # (batch, length)
    losses = -(1 - smoothing) * of_label - smoothing * of_all
    return losses[labels != PAD].mean()


def token_loss_cases() -> Iterator[tuple[Tensor, Tensor, float]]:
    logits = torch.tensor([[[0.0, 1, 2, 3], [2, 0, 1, 0]]])
    yield logits, torch.tensor([[3, 1]]), 0.0
    yield logits, torch.tensor([[3, 1]]), 0.1
    labels = torch.tensor([[4, 6, 5, 1, 3], [5, 3, PAD, PAD, PAD]])
    yield 2 * torch.randn(2, 5, 7), labels, 0.2
    yield 100 * logits, torch.tensor([[3, 1]]), 0.1
    yield 2 * torch.randn(3, 1, 7), torch.tensor([[4], [6], [3]]), 0.1


SQUEEZED = (
    "Your loss is right until the batch or its length is 1, as with labels "
    "of shape (3, 1). A bare `.squeeze()` removes every axis of size 1. "
    "Which one do you mean?"
)


def observe_token_loss(
    answer: Callable[..., Any],
    logits: Tensor,
    labels: Tensor,
    smoothing: float,
) -> Any:
    def is_right(copies: int) -> bool:
        """Copies along both axes leave the mean as it was."""
        tiled = logits.repeat(copies, copies, 1), labels.repeat(copies, copies)
        expected = token_loss(logits, labels, smoothing)
        with contextlib.suppress(Exception):  # the last call reports it
            return bool(expected.isclose(answer(*tiled, smoothing), 1e-3))
        return False

    # A lost axis may raise an error or broadcast, so know it by its cause.
    with contextlib.redirect_stdout(io.StringIO()):
        if 1 in labels.shape and not is_right(1) and is_right(2):
            raise LabError(SQUEEZED)
    return answer(logits, labels, smoothing)


def my_warmup_rate(step: int, peak: float, warmup: int) -> float:
    """The learning rate at `step`, which counts from 1.

    It rises in a straight line to `peak` at step `warmup`, and from there
    falls in proportion to 1 / sqrt(step).
    """
    raise NotImplementedError


def warmup_rate(step: int, peak: float, warmup: int) -> float:
    rising = step / warmup
    falling = (warmup / step) ** 0.5
    return peak * min(rising, falling)


def warmup_rate_cases() -> Iterator[tuple[int, float, int]]:
    for step in (100, 50, 400, 1):
        yield step, 2.0, 100
    yield 77, 0.3, 13


def my_average_states(states: list[State]) -> State:
    """Average some checkpoints of one model, parameter by parameter.

    Each checkpoint maps the same names to tensors. Leave them unchanged.
    """
    raise NotImplementedError


def average_states(states: list[State]) -> State:
    return {
        name: torch.stack([state[name] for state in states]).mean(dim=0)
        for name in states[0]
    }


def average_states_cases() -> Iterator[tuple[list[State]]]:
    yield ([{"bias": torch.tensor([x, 2 * x])} for x in (1.0, 2.0, 6.0)],)
    for count in (5, 1):
        shapes = {"weight": (2, 3), "gain": (4,), "row": (1, 3)}
        yield (
            [
                {name: torch.randn(shape) for name, shape in shapes.items()}
                for _ in range(count)
            ],
        )


def my_update(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch: tuple[Tensor, Tensor, Tensor],
    rate: float,
) -> float:
    """Take one step of training, at the learning rate `rate`.

    batch: (source, target, labels); `model(source, target)` gives logits.
    The model is in training mode, and all its parameters learn at `rate`.
    The loss is plain cross-entropy, averaged over labels that are not PAD (0).
    Return that loss, from before the step, as a Python number.
    """
    raise NotImplementedError


def update(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch: tuple[Tensor, Tensor, Tensor],
    rate: float,
) -> float:
    source, target, labels = batch
    logits = model(source, target)
    real = labels != PAD
    loss = F.cross_entropy(logits[real], labels[real])
    for group in optimiser.param_groups:
        group["lr"] = rate
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


class _Lookup(nn.Module):
    """The least that can stand in for a translator."""

    def __init__(self, table: Tensor, dropout: bool) -> None:
        super().__init__()
        self.target_table = nn.Parameter(table.clone())
        self.source_table = nn.Parameter(table / 2)
        self.dropout = dropout

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        x = self.target_table[target]
        if self.dropout and self.training:
            # Always the same features: an answer may call us more than once.
            x = 2 * x * (torch.arange(x.size(-1)) % 2)
        return x + self.source_table[source[:, :1]]


def observe_update(
    answer: Any,
    table: Tensor,
    batch: tuple[Tensor, ...],
    rates: list[float],
    parameter_groups: int,
    dropout: bool,
) -> dict[str, Any]:
    model = _Lookup(table, dropout)
    tables = list(model.parameters())
    groups = [
        {"params": tables[i::parameter_groups]}
        for i in range(parameter_groups)
    ]
    optimiser = torch.optim.SGD(groups, lr=0.01)
    losses = [answer(model, optimiser, batch, rate) for rate in rates]
    if isinstance(losses[0], Tensor):
        raise LabError(
            "You return the loss as a tensor, which keeps its computation "
            "graph in memory. Which method gives a Python number?"
        )
    return {"losses": losses, "parameters afterwards": tables}


def update_cases() -> Iterator[tuple[Any, ...]]:
    source = torch.tensor([[4, 3], [1, 3]])
    target = torch.tensor([[2, 4, 1], [2, 1, PAD]])
    labels = torch.tensor([[4, 1, 3], [1, 3, PAD]])
    table = torch.randn(5, 5).round(decimals=1)
    batch = source, target, labels
    yield table, tuple(x[:1] for x in batch), [1.0], 1, False
    yield table, batch, [1.0], 1, False
    yield table, batch, [0.5, 2.0, 1.0], 1, False
    yield table, tuple(x[:, :1] for x in batch), [1.0], 1, False
    yield table, batch, [1.0], 2, False
    yield table, batch, [0.5, 1.0], 1, True


# Wrong answers. Each changes one step of a right one.


def _loss(
    logits: Tensor,
    labels: Tensor,
    smoothing: float,
    *,
    logs: Callable[[Tensor], Tensor] = lambda x: x.log_softmax(-1),
    spread: Callable[[Tensor, float, int], Tensor] = (
        lambda label, share, size: (1 - share) * label + share / size
    ),
    reduce: Callable[[Tensor, Tensor], Tensor] = lambda x, r: x[r].mean(),
    divergence: bool = False,
) -> Tensor:
    size = logits.size(-1)
    wanted = spread(F.one_hot(labels, size).float(), smoothing, size)
    losses = -(wanted * logs(logits)).sum(-1)
    if divergence:
        losses = losses - torch.special.entr(wanted).sum(-1)
    return reduce(losses, labels != PAD)


def _over_two_fewer(
    label: Tensor, share: float, size: int, pad_too: bool = False
) -> Tensor:
    others = (1 - label) * share / (size - 2)
    if not pad_too:
        others[..., PAD] = 0
    return (1 - share) * label + others


def _squeezed(
    broadcasts: bool, logits: Tensor, labels: Tensor, smoothing: float
) -> Tensor:
    log_probs, real = logits.log_softmax(-1), labels != PAD
    of_label = log_probs.gather(-1, labels[..., None]).squeeze()
    if not broadcasts:
        of_label, log_probs = of_label[real], log_probs[real]
    losses = -(1 - smoothing) * of_label - smoothing * log_probs.mean(-1)
    return losses[real].mean() if broadcasts else losses.mean()


LOSS_MISTAKES = [
    Mistake(
        "softmax-before-loss",
        partial(_loss, logs=lambda x: x.softmax(-1).log_softmax(-1)),
        "Your loss stays high even for a confident, correct prediction: the "
        "softmax is taken twice. What do `cross_entropy` and `log_softmax` "
        "expect to be given?",
    ),
    Mistake(
        "log-of-zero",
        partial(_loss, logs=lambda x: x.softmax(-1).log()),
        "Your formula is right, but very confident logits give a loss that "
        "is not finite: a probability rounds to 0 before you take its log. "
        "Can one call do both steps?",
    ),
    Mistake(
        "pad-in-loss",
        partial(_loss, reduce=lambda losses, real: losses.mean()),
        "Padding is scored like any other label, so adding some would "
        "change your loss. Which positions should count?",
    ),
    Mistake(
        "pad-in-loss",
        partial(_loss, reduce=lambda losses, real: (losses * real).mean()),
        "Padding adds nothing to your sum, but you still divide by it, so "
        "more padding means less loss. How many real labels are there?",
    ),
    Mistake(
        "mean-of-means",
        partial(_loss, reduce=lambda x, r: ((x * r).sum(1) / r.sum(1)).mean()),
        "You average each sentence and then the sentences, so a token of a "
        "short sentence counts for more. Every token should have the same "
        "weight.",
    ),
    Mistake(
        "loss-not-averaged",
        partial(_loss, reduce=lambda losses, real: losses[real].sum()),
        "That is the sum over the real labels. We want the loss per token.",
    ),
    Mistake(
        "smoothing-ignored",
        partial(_loss, spread=lambda label, share, size: label),
        "That is plain cross-entropy, whatever `smoothing` is. What do the "
        "other tokens add?",
    ),
    Mistake(
        "smoothing-not-shared",
        partial(_loss, spread=lambda y, share, size: (1 - share) * y + share),
        "Every token gets the whole of `smoothing`, so the target "
        "distribution sums to more than 1. How many tokens share it?",
    ),
    Mistake(
        "smoothing-skips-label",
        partial(
            _loss, spread=lambda y, e, n: y * (1 - e) + (1 - y) * e / (n - 1)
        ),
        "You share `smoothing` among the wrong tokens only. Some toolkits "
        "do, but in ours and PyTorch's the label gets a share too.",
    ),
    *(
        Mistake(
            "smoothing-skips-pad",
            partial(
                _loss,
                spread=partial(_over_two_fewer, pad_too=pad_too),
                divergence=divergence,
            ),
            "You divide `smoothing` by the vocabulary's size minus two, as "
            "code does that leaves out the label and PAD. In ours and "
            "PyTorch's, how many tokens get a share?",
        )
        for pad_too in (False, True)
        for divergence in (False, True)
    ),
    Mistake(
        "floor-subtracted",
        partial(_loss, divergence=True),
        "That is the KL divergence from the target distribution. It has the "
        "right gradient, but it is the cross-entropy minus its floor.",
    ),
    *(
        Mistake("bare-squeeze", partial(_squeezed, broadcasts), SQUEEZED)
        for broadcasts in (True, False)
    ),
    Mistake(
        "loss-sign",
        lambda *arguments: -token_loss(*arguments),
        "The size is right, but your loss is negative. Logs of "
        "probabilities are below zero, and we want to make them large.",
    ),
]

RATE_MISTAKES = [
    Mistake(
        "rate-takes-maximum",
        lambda s, peak, w: peak * max(s / w, (w / s) ** 0.5),
        "Your rate is lowest at `warmup`, where it should be highest. Of "
        "the rising line and the falling curve, which do you follow?",
    ),
    Mistake(
        "warmup-missing",
        lambda s, peak, w: peak * min(1, (w / s) ** 0.5),
        "Your rate starts at the peak. What should it be half-way through "
        "the warm-up?",
    ),
    Mistake(
        "decay-missing",
        lambda s, peak, w: peak * min(s / w, 1),
        "Your rate climbs and then stays at the peak. What should it be "
        "after four times `warmup` steps?",
    ),
    Mistake(
        "decay-without-root",
        lambda s, peak, w: peak * min(s / w, w / s),
        "Your rate falls too fast: four times the steps should halve it, but "
        "yours is divided by four.",
    ),
    Mistake(
        "peak-not-reached",
        lambda s, peak, w: peak * min(s**-0.5, s * w**-1.5),
        "The shape is right, but the highest rate is `peak / sqrt(warmup)`. "
        "What should each of your two terms be at step `warmup`?",
    ),
    Mistake(
        "decay-jumps",
        lambda s, peak, w: peak * (s / w if s <= w else s**-0.5),
        "Your rate drops suddenly just after the peak. The falling curve "
        "must start where the rising line ends.",
    ),
]


def _running_mean(states: list[State]) -> State:
    mean = states[0]
    for state in states[1:]:
        mean = average_states([mean, state])
    return mean


def _average_in_place(states: list[State]) -> State:
    total = copy.copy(states[0])
    for state in states[1:]:
        for name in total:
            total[name] += state[name]
    return {name: value / len(states) for name, value in total.items()}


AVERAGE_MISTAKES = [
    Mistake(
        "sum-not-mean",
        lambda states: {n: sum(s[n] for s in states) for n in states[0]},
        "Your parameters grow with the number of checkpoints: that is "
        "their sum.",
    ),
    Mistake(
        "mean-axis",
        lambda states: {
            n: torch.stack([s[n] for s in states]).mean() for n in states[0]
        },
        "Each parameter has shrunk to one number. Along which axis do the "
        "checkpoints run?",
    ),
    Mistake(
        "uneven-average",
        _running_mean,
        "The last checkpoint has half of the total weight. Averaging two at "
        "a time does not give them all the same share.",
    ),
    Mistake(
        "checkpoint-overwritten",
        _average_in_place,
        "The mean is right, but you have changed the first checkpoint. A "
        "copied dictionary still has the same tensors, and `+=` changes a "
        "tensor in place.",
    ),
]


def _update(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    batch: tuple[Tensor, Tensor, Tensor],
    rate: float,
    *,
    order: str = "rate zero backward step",
    ignore: int = PAD,
    scores: Callable[[Tensor], Tensor] = lambda logits: logits,
    groups: int | None = None,
    training: bool = True,
) -> float:
    if not training:
        model.eval()
    logits = scores(model(*batch[:2]))
    loss = F.cross_entropy(logits.mT, batch[2], ignore_index=ignore)
    actions: dict[str, Callable[[], Any]] = {
        "rate": lambda: [
            group.update(lr=rate) for group in optimiser.param_groups[:groups]
        ],
        "zero": optimiser.zero_grad,
        "backward": loss.backward,
        "step": optimiser.step,
        "eval": model.eval,
    }
    for name in order.split():
        actions[name]()
    return loss.item()


UPDATE_MISTAKES = [
    Mistake(
        "gradients-accumulate",
        partial(_update, order="rate backward step"),
        "The first step is right and the later ones go too far. `backward` "
        "adds to whatever gradients are already there.",
    ),
    Mistake(
        "nothing-learned",
        partial(_update, order="rate backward zero step"),
        "The loss is right, but no parameter moved. Is there a `step`, and "
        "are the gradients there when it runs?",
    ),
    Mistake(
        "rate-ignored",
        partial(_update, order="zero backward step"),
        "Your steps use the rate that the optimiser was made with. It "
        "reads its rate from each entry of `param_groups`, under `lr`.",
    ),
    Mistake(
        "rate-first-group-only",
        partial(_update, groups=1),
        "You set the rate of `param_groups[0]` alone. With two groups, the "
        "second keeps its old rate. Which groups should get the new one?",
    ),
    Mistake(
        "dropout-off-in-training",
        partial(_update, training=False),
        "Your step is right only for a model with no dropout: `model.eval()` "
        "switches it off. Which mode does a model learn in?",
    ),
    Mistake(
        "dropout-off-in-training",
        partial(_update, order="rate zero backward step eval"),
        "The first step is right, but the later ones have no dropout. Which "
        "mode do you leave the model in?",
    ),
    Mistake(
        "rate-set-late",
        partial(_update, order="zero backward step rate"),
        "Each step uses the rate of the one before. When do you set it?",
    ),
    Mistake(
        "pad-in-loss",
        partial(_update, ignore=-100),
        "One sentence is right, but in a padded batch your model learns "
        "to predict PAD. Which labels should count?",
    ),
    Mistake(
        "softmax-before-loss",
        partial(_update, scores=lambda logits: logits.softmax(-1)),
        "Your loss is that of nearly uniform predictions: the softmax is "
        "taken twice. What does `cross_entropy` expect to be given?",
    ),
]

EXERCISES = [
    Exercise(
        "token_loss",
        stub=my_token_loss,
        solution=token_loss,
        cases=token_loss_cases,
        observe=observe_token_loss,
        mistakes=LOSS_MISTAKES,
    ),
    Exercise(
        "warmup_rate",
        stub=my_warmup_rate,
        solution=warmup_rate,
        cases=warmup_rate_cases,
        mistakes=RATE_MISTAKES,
    ),
    Exercise(
        "update",
        stub=my_update,
        solution=update,
        cases=update_cases,
        observe=observe_update,
        gradients=False,
        mistakes=UPDATE_MISTAKES,
    ),
    Exercise(
        "average_states",
        stub=my_average_states,
        solution=average_states,
        cases=average_states_cases,
        gradients=False,
        mistakes=AVERAGE_MISTAKES,
    ),
]
