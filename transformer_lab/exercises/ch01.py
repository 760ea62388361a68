"""Exercises for chapter 01, The bottleneck."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Convention, Exercise, Mistake
from transformer_lab.tokens import BOS, EOS, PAD

Row = Callable[[list[int]], list[int]]


def my_last_state(x: Tensor, real: Tensor, w: Tensor, u: Tensor) -> Tensor:
    """Run a plain RNN from zeros. Return each sentence's last state.

    x: (batch, length, width)
    real: (batch, length), False at the padding after a sentence
    w: (width, hidden)    u: (hidden, hidden)
    ->  (batch, hidden)
    """
    raise NotImplementedError


def last_state(x: Tensor, real: Tensor, w: Tensor, u: Tensor) -> Tensor:
    batch, length, _ = x.shape
    h = x.new_zeros(batch, len(u))  # (batch, hidden), on x's device
    for j in range(length):
        new = torch.tanh(x[:, j] @ w + h @ u)  # (batch, hidden)
        h = torch.where(real[:, j, None], new, h)  # at padding, keep h
    return h


def last_state_cases() -> Iterator[tuple[Tensor, ...]]:
    for lengths, width, hidden in [
        ([3], 1, 2),
        ([5, 2, 4], 6, 4),
        ([1, 1], 3, 4),
        ([3, 2], 4, 1),
    ]:
        length = max(lengths)
        x = torch.randn(len(lengths), length, width).round(decimals=1)
        real = torch.arange(length) < torch.tensor(lengths)[:, None]
        w, u = (torch.randn(rows, hidden) / 2 for rows in (width, hidden))
        yield x, real, w.round(decimals=1), u.round(decimals=1)


def my_gru_step(x: Tensor, h: Tensor, w: Tensor, u: Tensor) -> Tensor:
    """Read one token with a GRU, and return the new state.

    x: (batch, width)    h: (batch, hidden)
    w: (3, width, hidden) and u: (3, hidden, hidden) each hold the
    matrices for r, z and the candidate, in that order
    ->  (batch, hidden)
    """
    raise NotImplementedError


def gru_step(x: Tensor, h: Tensor, w: Tensor, u: Tensor) -> Tensor:
    w_r, w_z, w_g = w
    u_r, u_z, u_g = u
    r = torch.sigmoid(x @ w_r + h @ u_r)  # reset gate: (batch, hidden)
    z = torch.sigmoid(x @ w_z + h @ u_z)  # update gate: (batch, hidden)
    g = torch.tanh(x @ w_g + r * (h @ u_g))  # candidate: (batch, hidden)
    return z * h + (1 - z) * g


def gru_step_cases() -> Iterator[tuple[Tensor, ...]]:
    for batch, width, hidden in [(1, 1, 2), (5, 6, 4), (4, 2, 1)]:
        shapes = [
            (batch, width),
            (batch, hidden),
            (3, width, hidden),
            (3, hidden, hidden),
        ]
        yield tuple(torch.randn(shape).round(decimals=1) for shape in shapes)


def my_teacher_forcing(sentences: list[list[int]]) -> tuple[Tensor, Tensor]:
    """Return (target, labels): what the decoder reads and must predict.

    sentences: German token ids, with no BOS, EOS or PAD
    ->  two integer tensors, each (batch, longest sentence + 1)
    """
    raise NotImplementedError


def teacher_forcing(sentences: list[list[int]]) -> tuple[Tensor, Tensor]:
    longest = max(len(ids) for ids in sentences)
    target = []
    labels = []
    for ids in sentences:
        padding = [PAD] * (longest - len(ids))
        target.append([BOS] + ids + padding)
        labels.append(ids + [EOS] + padding)
    return torch.tensor(target), torch.tensor(labels)


def teacher_forcing_cases() -> Iterator[tuple[list[list[int]]]]:
    yield ([[7, 8, 9]],)
    yield ([[7, 8], [4, 5, 6, 9], [11]],)
    yield ([[5], [6], [4]],)


# Wrong answers. Each changes one step of a right one.


def _shortened(real: Tensor) -> Tensor:
    return torch.arange(real.size(1)) < real.sum(dim=1, keepdim=True) - 1


def _gru(
    x: Tensor,
    h: Tensor,
    w: Tensor,
    u: Tensor,
    *,
    gate: Callable[[Tensor], Tensor] = torch.sigmoid,
    recall: Callable[..., Tensor] = lambda r, h, u: r * (h @ u),
    blend: Callable[..., Tensor] = lambda z, h, g: z * h + (1 - z) * g,
) -> Tensor:
    r, z = gate(x @ w[:2] + h @ u[:2])
    return blend(z, h, torch.tanh(x @ w[2] + recall(r, h, u[2])))


def _rows(target: Row, labels: Row) -> Callable[..., tuple[Tensor, ...]]:
    """An answer that builds each row in the given way, and then pads it."""

    def answer(sentences: list[list[int]]) -> tuple[Tensor, ...]:
        length = max(map(len, sentences)) + 1
        return tuple(
            torch.tensor(
                [(make(ids) + [PAD] * length)[:length] for ids in sentences]
            )
            for make in (target, labels)
        )

    return answer


def _opened(ids: list[int]) -> list[int]:
    return [BOS, *ids]


def _closed(ids: list[int]) -> list[int]:
    return [*ids, EOS]


def _closed_after_padding(sentences: list[list[int]]) -> tuple[Tensor, ...]:
    target, labels = _rows(_opened, list)(sentences)
    labels[:, -1] = EOS
    return target, labels


STATE_MISTAKES = [
    Mistake(
        "padding-attended",
        lambda x, real, w, u: last_state(x, torch.ones_like(real), w, u),
        "The longest sentence is right, but in the shorter ones the padding "
        "changes the state too. How can `real` tell you when to keep the "
        "old state?",
    ),
    Mistake(
        "padding-attended",
        lambda x, real, w, u: last_state(
            x * real[:, :, None], torch.ones_like(real), w, u
        ),
        "You turn the padding into zeros, but the RNN still takes a step on "
        "each, and `h @ u` changes the state. What should the state be "
        "after a step on padding?",
    ),
    Mistake(
        "state-erased",
        lambda x, real, w, u: last_state(x, real, w, u) * real[:, -1:],
        "The state of every padded sentence is all zeros. Which state "
        "should you keep at a step on padding?",
    ),
    Mistake(
        "last-token-missed",
        lambda x, real, w, u: last_state(x, _shortened(real), w, u),
        "These are the states from one token before the end. A sentence of "
        "n tokens takes how many steps?",
    ),
    Mistake(
        "state-not-carried",
        lambda x, real, w, u: last_state(x, real, w, 0 * u),
        "Your result depends on the last token alone. Does each step get "
        "the state that the step before it made?",
    ),
    Mistake(
        "matrix-transposed",
        lambda x, real, w, u: last_state(x, real, w, u.T),
        "You multiply by the transpose of `u`. A state is a row here. On "
        "which side of it does the matrix go?",
    ),
]

GRU_MISTAKES = [
    Mistake(
        "gate-reversed",
        partial(_gru, blend=lambda z, h, g: (1 - z) * h + z * g),
        "With z near 1 you forget the old state. Some papers define z in "
        "that way, but we follow PyTorch. In our equation for the new "
        "state, what does z multiply?",
    ),
    Mistake(
        "gate-missing",
        partial(_gru, recall=lambda r, h, u: h @ u),
        "The reset gate r has no effect on your result. Which term of the "
        "candidate should it multiply?",
    ),
    Mistake(
        "gate-missing",
        partial(_gru, blend=lambda z, h, g: g),
        "You return the candidate g. The new state should be a mix of g and "
        "the old state. Which gate sets the mix?",
    ),
    Mistake(
        "gate-range",
        partial(_gru, gate=torch.tanh),
        "Your gates are between -1 and 1. Which function gives a number "
        "between 0 and 1?",
    ),
    Mistake(
        "gates-swapped",
        lambda x, h, w, u: gru_step(x, h, w[[1, 0, 2]], u[[1, 0, 2]]),
        "Your two gates have each other's matrices. See the docstring for "
        "their order.",
    ),
]

SHIFT_MISTAKES = [
    *(
        Mistake(
            "target-shift",
            _rows(row, row),
            "Your labels equal your target, so the decoder could score "
            "perfectly by copying what it reads. Which token should it "
            "predict on reading BOS?",
        )
        for row in (_opened, _closed)
    ),
    Mistake(
        "target-shift",
        _rows(_closed, _opened),
        "Your labels are one step behind your target, so the decoder is "
        "asked for a token that it has already read. Which of the two "
        "starts with BOS?",
    ),
    Mistake(
        "target-shift",
        _rows(_opened, lambda ids: _closed(ids)[1:]),
        "Your labels are two steps ahead, and the first word is never "
        "predicted. What should the decoder predict after BOS?",
    ),
    Mistake(
        "eos-missing",
        _rows(_opened, list),
        "No label is EOS, so the model would never learn to stop. What "
        "should it predict after the last word?",
    ),
    Mistake(
        "eos-after-padding",
        _closed_after_padding,
        "In the shorter sentences EOS comes after the padding. Should you "
        "add EOS first, or the padding?",
    ),
]

EXERCISES = [
    Exercise(
        "last_state",
        stub=my_last_state,
        solution=last_state,
        cases=last_state_cases,
        mistakes=STATE_MISTAKES,
    ),
    Exercise(
        "gru_step",
        stub=my_gru_step,
        solution=gru_step,
        cases=gru_step_cases,
        mistakes=GRU_MISTAKES,
        conventions=[
            Convention(
                "reset-first",
                partial(_gru, recall=lambda r, h, u: (r * h) @ u),
                "You apply r before the matrix, as Bahdanau's paper does. "
                "Our equation and PyTorch apply it afterwards. Both are "
                "GRUs, but they cannot share parameters. If you did not "
                "mean to, check the brackets: `r * h @ u` is `(r * h) @ u`.",
            )
        ],
    ),
    Exercise(
        "teacher_forcing",
        stub=my_teacher_forcing,
        solution=teacher_forcing,
        cases=teacher_forcing_cases,
        outputs=("target", "labels"),
        mistakes=SHIFT_MISTAKES,
        conventions=[
            Convention(
                "eos-in-target",
                _rows(lambda ids: [BOS, *ids, EOS], _closed),
                "Your shorter sentences keep EOS in the target. That is "
                "harmless: the label there is PAD, which the loss skips.",
            )
        ],
    ),
]
