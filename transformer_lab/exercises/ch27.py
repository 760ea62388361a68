"""Exercises for chapter 27, State-space models."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake

Pair = tuple[Tensor, Tensor]


def my_linear_recurrence(
    decay: Tensor, write: Tensor, state: Tensor
) -> Tensor:
    """Return the state after each token. `state` is the one before the first.

    decay, write: (batch, length, ...)    state: (batch, ...)
    ->  (batch, length, ...)
    """
    raise NotImplementedError


def linear_recurrence(decay: Tensor, write: Tensor, state: Tensor) -> Tensor:
    states = []
    for a, w in zip(decay.unbind(1), write.unbind(1), strict=True):
        state = a * state + w
        states.append(state)
    return torch.stack(states, dim=1)


def linear_recurrence_cases() -> Iterator[tuple[Tensor, ...]]:
    decay = torch.tensor([[0.5, 0.5, 0.25, 1.0]])
    yield decay, torch.tensor([[8.0, 0, 4, 1]]), torch.tensor([4.0])
    yield torch.rand(2, 5, 3), torch.randn(2, 5, 3), torch.randn(2, 3)
    for shape in [(2, 7, 3, 4), (3, 1, 2)]:
        write = torch.randn(shape)
        yield torch.rand(shape), write, torch.randn_like(write[:, 0])


def my_recurrence_kernel(
    a: Tensor, b: Tensor, c: Tensor, length: int
) -> Tensor:
    """Return the weight of the input 0, 1, ..., length - 1 places back.

    a, b, c: (size,), an entry for each number in the state  ->  (length,)
    """
    raise NotImplementedError


def recurrence_kernel(a: Tensor, b: Tensor, c: Tensor, length: int) -> Tensor:
    distance = torch.arange(length)[:, None]
    return (c * a**distance * b).sum(dim=1)


def recurrence_kernel_cases() -> Iterator[tuple[Tensor, Tensor, Tensor, int]]:
    a, b, c = torch.tensor([[0.5, 0.25], [2, 4], [3, 1]])
    yield a, b, c, 4
    yield 0.5 + torch.rand(3) / 2, torch.randn(3), torch.randn(3), 7
    yield torch.tensor([0.9]), torch.randn(1), torch.randn(1), 5
    yield a, b, c, 1


def my_parallel_scan(decay: Tensor, write: Tensor) -> Tensor:
    """Return the state after each token, from zero, in log2(length) rounds.

    decay, write: (batch, length, ...)  ->  (batch, length, ...)
    """
    raise NotImplementedError


def parallel_scan(decay: Tensor, write: Tensor) -> Tensor:
    reach = 1
    while reach < write.size(1):
        joined_write = decay[:, reach:] * write[:, :-reach] + write[:, reach:]
        joined_decay = decay[:, reach:] * decay[:, :-reach]
        write = torch.cat([write[:, :reach], joined_write], dim=1)
        decay = torch.cat([decay[:, :reach], joined_decay], dim=1)
        reach *= 2
    return write


def parallel_scan_cases() -> Iterator[Pair]:
    decay = torch.tensor([[0.5, 0.5, 0.25, 0.75]])
    yield decay, torch.tensor([[8.0, 2, 4, 1]])
    for shape in [(2, 9, 3), (3, 13, 2, 4), (2, 2), (2, 1, 3)]:
        yield 0.7 + 0.3 * torch.rand(shape), torch.randn(shape)
    # A running product of these is too small for a float.
    yield 0.1 + 0.1 * torch.rand(1, 90), torch.randn(1, 90)


def observe_scan(
    answer: Callable[..., Tensor], decay: Tensor, write: Tensor
) -> Tensor:
    """A loop over the tokens has the right values, so count its operations."""
    result, calls = answer(decay, write), 0

    class Counter(TorchFunctionMode):
        def __torch_function__(
            self, call: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            nonlocal calls
            calls += 1
            return call(*args, **kwargs or {})

    if write.shape == (1, 4):  # once is enough
        with Counter():
            answer(torch.full((1, 1024), 0.99), torch.ones(1, 1024))
    if calls >= 1000:
        raise LabError(
            "For 1,024 tokens your function makes over a thousand calls to "
            "torch, so it visits the tokens one by one. Ten rounds should do. "
            "Can slices combine all of a round's pairs at once?"
        )
    return result


def my_selective_ssm(
    x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Run the selective recurrence from `state`. Return (y, the last state).

    x, delta: (batch, length, channels)    A: (size, channels), negative
    B, C: (batch, length, size)            state: (batch, size, channels)
    ->  y: (batch, length, channels), last state: (batch, size, channels)
    """
    raise NotImplementedError


def selective_ssm(
    x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    # decay, write and states are all (batch, length, size, channels).
    decay = (delta[:, :, None] * A).exp()
    write = B[..., None] * (delta * x)[:, :, None]
    states = linear_recurrence(decay, write, state)
    y = (C[..., None] * states).sum(dim=2)  # (batch, length, channels)
    return y, states[:, -1]


def selective_ssm_cases() -> Iterator[tuple[Tensor, ...]]:
    for batch, length, size, channels in [
        (1, 3, 2, 1),
        (2, 5, 3, 4),
        (3, 1, 4, 2),
    ]:
        x = torch.randn(batch, length, channels)
        delta = 0.1 + torch.rand(batch, length, channels)
        A = -0.2 - torch.rand(size, channels)
        B, C = torch.randn(2, batch, length, size)
        state = torch.randn(batch, size, channels)
        yield tuple(t.round(decimals=1) for t in (x, delta, A, B, C, state))


# Wrong answers. Each changes one step of a right one.


def _states_before(decay: Tensor, write: Tensor, state: Tensor) -> Tensor:
    states = linear_recurrence(decay, write, state)
    return torch.cat([state[:, None], states[:, :-1]], dim=1)


def _scan_with(fault: str, decay: Tensor, write: Tensor) -> Tensor:
    reach = 1
    while (2 * reach - 1 if fault == "short" else reach) < write.size(1):
        early, late = decay[:, :-reach], decay[:, reach:]
        joined = late if fault == "unjoined" else early * late
        factor = {"early": early, "updated": joined}.get(fault, late)
        added = factor * write[:, :-reach] + write[:, reach:]
        write = torch.cat([write[:, :reach], added], dim=1)
        decay = torch.cat([decay[:, :reach], joined], dim=1)
        reach = reach + 1 if fault == "counting" else 2 * reach
    return write


def _by_division(decay: Tensor, write: Tensor) -> Tensor:
    product = decay.cumprod(dim=1)
    return product * (write / product).cumsum(dim=1)


def _select_with(fault: str, *inputs: Tensor) -> Pair:
    x, delta, A, B, C, state = inputs
    power = delta[:, :, None] * A
    decay = {
        "no exp": power,
        "sign": (-power).exp(),
        "fixed": A.exp().expand_as(power),
    }.get(fault, power.exp())
    if fault == "swapped":
        B, C = C, B
    write = B[..., None] * (x if fault == "no step" else delta * x)[:, :, None]
    start = 0 * state if fault == "from zero" else state
    states = linear_recurrence(decay, write, start)
    last = state if fault == "old state" else states[:, -1]
    return (C[..., None] * states).sum(dim=2), last


EXERCISES = [
    Exercise(
        "linear_recurrence",
        stub=my_linear_recurrence,
        solution=linear_recurrence,
        cases=linear_recurrence_cases,
        mistakes=[
            Mistake(
                "start-ignored",
                lambda a, w, state: linear_recurrence(a, w, 0 * state),
                "Your states are those of a recurrence that starts from "
                "zero. What is the third argument for?",
            ),
            Mistake(
                "decay-after-write",
                lambda a, w, state: linear_recurrence(a, a * w, state),
                "You multiply each token's write by its decay. Which of the "
                "two terms should the decay multiply?",
            ),
            Mistake(
                "state-not-carried",
                lambda a, w, state: a * state[:, None] + w,
                "Every token starts again from the first state, so nothing "
                "is passed along. Do you keep each new state?",
            ),
            Mistake(
                "one-step-late",
                _states_before,
                "Your states are one place late: the first is the starting "
                "state. Do you record the state before the update, or after?",
            ),
        ],
    ),
    Exercise(
        "recurrence_kernel",
        stub=my_recurrence_kernel,
        solution=recurrence_kernel,
        cases=recurrence_kernel_cases,
        mistakes=[
            Mistake(
                "power-off-by-one",
                lambda a, b, c, n: recurrence_kernel(a, a * b, c, n),
                "Your kernel starts one place back. How many times has the "
                "newest input been multiplied by `a`?",
            ),
            Mistake(
                "kernel-reversed",
                lambda *inputs: recurrence_kernel(*inputs).flip(0),
                "The weights are right, but the oldest comes first, as "
                "`conv1d` would want. Here entry 0 is for the newest input.",
            ),
            Mistake(
                "write-repeated",
                lambda a, b, c, n: recurrence_kernel(a * b, b**0, c, n),
                "You raise `b` to the power too. An input decays at every "
                "step, but how often is it written?",
            ),
            Mistake(
                "read-missing",
                lambda a, b, c, n: recurrence_kernel(a, b, c**0, n),
                "You add up the state's numbers as they are. Which vector "
                "says how much of each to read?",
            ),
        ],
    ),
    Exercise(
        "parallel_scan",
        stub=my_parallel_scan,
        solution=parallel_scan,
        cases=parallel_scan_cases,
        observe=observe_scan,
        mistakes=[
            Mistake(
                "wrong-decay",
                partial(_scan_with, "early"),
                "You multiply the earlier write by its own decay. The steps "
                "after it are what reduce it. Which pair holds their decay?",
            ),
            Mistake(
                "decays-not-joined",
                partial(_scan_with, "unjoined"),
                "The first round is right, but later rounds still use the "
                "decay of a single token. What is the decay of two steps?",
            ),
            Mistake(
                "decay-updated-first",
                partial(_scan_with, "updated"),
                "Earlier writes become too small: you combine the decays, "
                "and then use the new ones. Which should this round's writes "
                "use?",
            ),
            Mistake(
                "round-missing",
                partial(_scan_with, "short"),
                "This works when the length is a power of two. Otherwise the "
                "last states miss the first writes. Should the number of "
                "rounds be rounded down?",
            ),
            Mistake(
                "reach-not-doubled",
                partial(_scan_with, "counting"),
                "Some writes are counted twice, because you reach back 1, 2, "
                "3 places. How many tokens do two rounds cover?",
            ),
            Mistake(
                "product-underflow",
                _by_division,
                "Dividing by the running product of the decays is correct in "
                "exact arithmetic, but in a long text that product rounds to "
                "0. Can you avoid the division?",
            ),
        ],
    ),
    Exercise(
        "selective_ssm",
        stub=my_selective_ssm,
        solution=selective_ssm,
        cases=selective_ssm_cases,
        outputs=("y", "last state"),
        mistakes=[
            Mistake(name, partial(_select_with, fault), message)
            for name, fault, message in [
                (
                    "exp-missing",
                    "no exp",
                    "Your decay is `delta * A` itself, which is negative. "
                    "What brings it between 0 and 1?",
                ),
                (
                    "state-grows",
                    "sign",
                    "Your decay is above 1, so the state grows. `A` is "
                    "negative already: does it need a minus sign?",
                ),
                (
                    "decay-not-selected",
                    "fixed",
                    "Your decay is the same for every token. "
                    "Where else does `delta` appear, besides in the write?",
                ),
                (
                    "write-not-scaled",
                    "no step",
                    "A token with a tiny `delta` still writes at full "
                    "strength. Where else does `delta` appear, besides in "
                    "the decay?",
                ),
                (
                    "read-write-swapped",
                    "swapped",
                    "You write with `C` and read with `B`. Which of them is "
                    "like a key, and which is like a query?",
                ),
                (
                    "start-ignored",
                    "from zero",
                    "You start from zero, so a text could not be continued. "
                    "What is `state` for?",
                ),
                (
                    "old-state-returned",
                    "old state",
                    "`y` is right, but you return the state that you were "
                    "given. Which one will the next token need?",
                ),
            ]
        ],
    ),
]
