"""Exercises for chapter 03, From alignment to lookup."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake


def _random(*shapes: tuple[int, ...]) -> tuple[Tensor, ...]:
    return tuple(
        (torch.randn(shape) * 0.7).round(decimals=1) for shape in shapes
    )


def my_general_scores(states: Tensor, memory: Tensor, w: Tensor) -> Tensor:
    """Luong's general score, for every state with every annotation.

    states: (batch, target, hidden)    memory: (batch, source, features)
    w: (features, hidden)
    ->  (batch, target, source)
    """
    raise NotImplementedError


def general_scores(states: Tensor, memory: Tensor, w: Tensor) -> Tensor:
    transformed = memory @ w  # (batch, source, hidden)
    return states @ transformed.transpose(1, 2)  # (batch, target, source)


def general_scores_cases() -> Iterator[tuple[Tensor, ...]]:
    # Equal sizes first, where a missing or transposed matrix does not crash.
    yield (
        torch.tensor([[[1.0, 0], [0, 2]]]),
        torch.tensor([[[1.0, 1], [1, 0], [0, 1]]]),
        torch.tensor([[1.0, 2], [3, 0]]),
    )
    yield _random((2, 5, 4), (2, 7, 6), (6, 4))
    yield _random((2, 1, 4), (2, 1, 3), (3, 4))


def my_concat_scores(
    states: Tensor, memory: Tensor, w: Tensor, v: Tensor
) -> Tensor:
    """Luong's concat score, for every state with every annotation.

    states: (batch, target, hidden)    memory: (batch, source, features)
    w: (hidden + features, units), the state's rows first    v: (units,)
    ->  (batch, target, source)
    """
    raise NotImplementedError


def concat_scores(
    states: Tensor, memory: Tensor, w: Tensor, v: Tensor
) -> Tensor:
    hidden = states.size(-1)
    from_states = states @ w[:hidden]  # (batch, target, units)
    from_memory = memory @ w[hidden:]  # (batch, source, units)
    # A vector for every pair of tokens: (batch, target, source, units)
    pairs = from_states[:, :, None] + from_memory[:, None]
    return torch.tanh(pairs) @ v  # (batch, target, source)


def concat_scores_cases() -> Iterator[tuple[Tensor, ...]]:
    yield _random((1, 2, 1), (1, 3, 2), (3, 4), (4,))
    yield _random((2, 5, 4), (2, 7, 6), (10, 3), (3,))
    yield _random((2, 1, 4), (2, 1, 3), (7, 1), (1,))


def my_input_feeding(
    words: Tensor,
    state: Tensor,
    memory: Tensor,
    cell: Callable[[Tensor, Tensor], Tensor],
    w_out: Tensor,
) -> Tensor:
    """Luong's decoder, with the dot score, for one sentence.

    words: (target, width), the embeddings that the decoder reads
    state: (hidden,), its first state    memory: (source, hidden)
    cell(x, state) returns the next state; x is (width + outputs,)
    w_out: (2 * hidden, outputs)
    ->  every step's output: (target, outputs)
    """
    raise NotImplementedError


def input_feeding(
    words: Tensor,
    state: Tensor,
    memory: Tensor,
    cell: Callable[[Tensor, Tensor], Tensor],
    w_out: Tensor,
) -> Tensor:
    output = w_out.new_zeros(w_out.size(1))  # zeros, for the first step
    outputs = []
    for word in words:
        state = cell(torch.cat([word, output]), state)  # (hidden,)
        scores = memory @ state  # (source,)
        weights = scores.softmax(dim=0)
        context = weights @ memory  # (hidden,)
        output = torch.tanh(torch.cat([state, context]) @ w_out)
        outputs.append(output)
    return torch.stack(outputs)


def input_feeding_cases() -> Iterator[tuple[Tensor, ...]]:
    for target, source, width, hidden, outputs in [
        (3, 4, 1, 2, 2),
        (5, 7, 6, 4, 3),
        (1, 1, 2, 4, 3),
        (2, 3, 4, 1, 1),
    ]:
        yield _random(
            (target, width),
            (hidden,),
            (source, hidden),
            (width + outputs + hidden, hidden),
            (2 * hidden, outputs),
        )


def observe_input_feeding(
    answer: Callable[..., Tensor],
    words: Tensor,
    state: Tensor,
    memory: Tensor,
    w_cell: Tensor,
    w_out: Tensor,
) -> Tensor:
    def cell(x: Tensor, state: Tensor) -> Tensor:
        return torch.tanh(torch.cat([x, state], dim=-1) @ w_cell)

    return answer(words, state, memory, cell, w_out)


# Wrong answers. Each changes one step of a right one.


def _decode(
    words: Tensor,
    state: Tensor,
    memory: Tensor,
    cell: Callable[[Tensor, Tensor], Tensor],
    w_out: Tensor,
    *,
    fault: str,
) -> Tensor:
    fed, outputs = w_out.new_zeros(w_out.size(1)), []
    for word in words:
        read = [fed, word] if fault == "input order" else [word, fed]
        new = cell(torch.cat(read), state)
        scores = memory @ (state if fault == "old state" else new)
        if fault == "scaled":
            scores = scores / len(new) ** 0.5
        weights = scores if fault == "no softmax" else scores.softmax(dim=0)
        context = weights @ memory
        both = [context, new] if fault == "output order" else [new, context]
        output = torch.cat(both) @ w_out
        outputs.append(output if fault == "no tanh" else output.tanh())
        if fault != "not fed":
            fed = context if fault == "context fed" else outputs[-1]
        if fault != "not carried":
            state = new
    return torch.stack(outputs)


def _separately(
    states: Tensor,
    memory: Tensor,
    w: Tensor,
    v: Tensor,
    squash: Callable[[Tensor], Tensor],
) -> Tensor:
    hidden = states.size(-1)
    asked, offered = squash(states @ w[:hidden]), squash(memory @ w[hidden:])
    return (asked @ v)[:, :, None] + (offered @ v)[:, None]


GENERAL_MISTAKES = [
    Mistake(
        "projection-missing",
        lambda states, memory, w: states @ memory.mT,
        "These are the dot scores: `w` has no effect. What should multiply "
        "each annotation before the dot product?",
    ),
    Mistake(
        "matrix-transposed",
        lambda states, memory, w: states @ w @ memory.mT,
        "You multiply the states by `w`, but that would need the transpose "
        "of `w`. Which vector does `w` multiply in the formula?",
    ),
    Mistake(
        "axes-swapped",
        lambda *case: general_scores(*case).mT,
        "The scores are right, but you have a row for each source token. "
        "Which order of axes does the docstring ask for?",
    ),
    Mistake(
        "weights-for-scores",
        lambda *case: general_scores(*case).softmax(dim=-1),
        "Your rows sum to 1, so these are the weights. What did you have "
        "before the softmax?",
    ),
    Mistake(
        "wrong-scale",
        lambda s, h, w: general_scores(s, h, w) / s.size(-1) ** 0.5,
        "You divide by the square root of the state's size. Does Luong's "
        "formula have that division?",
    ),
]

CONCAT_MISTAKES = [
    Mistake(
        "concat-order",
        lambda s, h, w, v: concat_scores(h, s, w, v).mT,
        "You multiply the annotation by the first rows of `w`. Which comes "
        "first in the joined vector: the state or the annotation?",
    ),
    *(
        Mistake(
            "state-ignored",
            partial(_separately, squash=squash),
            "Your rows differ only by a constant, so after the softmax every "
            "state would have the same weights. Do you add the state's term "
            "and the annotation's term inside one tanh?",
        )
        for squash in (torch.clone, torch.tanh)
    ),
    *(
        Mistake(
            "wrong-scale",
            lambda s, h, w, v, size=size: (
                concat_scores(s, h, w, v) / size(s, h, w) ** 0.5
            ),
            "You divide by the square root of a size. Does the concat "
            "score's formula have that division?",
        )
        for size in (
            lambda s, h, w: s.size(-1),
            lambda s, h, w: h.size(-1),
            lambda s, h, w: w.size(0),
            lambda s, h, w: w.size(1),
        )
    ),
    Mistake(
        "axes-swapped",
        lambda *case: concat_scores(*case).mT,
        "The scores are right, but you have a row for each source token. "
        "Which order of axes does the docstring ask for?",
    ),
]

FEEDING_MISTAKES = [
    Mistake(name, partial(_decode, fault=fault), message)
    for name, fault, message in [
        (
            "not-luong",
            "old state",
            "You compute the scores with the old state, as Bahdanau does. "
            "Which state does Luong's score use?",
        ),
        (
            "output-not-fed",
            "not fed",
            "The first step is right, but the later steps still read zeros "
            "as the previous output. What should each step pass on?",
        ),
        (
            "output-not-fed",
            "context fed",
            "The first step is right, but then you feed the context. "
            "Which vector is joined to the word in the first equation?",
        ),
        (
            "state-not-carried",
            "not carried",
            "The first step is right, but every step starts from the first "
            "state again. Do you keep what `cell` returns?",
        ),
        (
            "concat-order",
            "input order",
            "You give `cell` the previous output first and the word second. "
            "In which order does the first equation join them?",
        ),
        (
            "concat-order",
            "output order",
            "You join the context first and the state second. In which order "
            "does the last equation join them?",
        ),
        (
            "wrong-scale",
            "scaled",
            "You divide the scores by the square root of the state's size. "
            "Does Luong's formula have that division?",
        ),
        (
            "softmax-missing",
            "no softmax",
            "You multiply the memory by the scores. What turns the scores "
            "into weights that sum to 1?",
        ),
        (
            "tanh-missing",
            "no tanh",
            "Your outputs are not kept between -1 and 1. What follows the "
            "product with `w_out`?",
        ),
    ]
]

EXERCISES = [
    Exercise(
        "general_scores",
        stub=my_general_scores,
        solution=general_scores,
        cases=general_scores_cases,
        mistakes=GENERAL_MISTAKES,
    ),
    Exercise(
        "concat_scores",
        stub=my_concat_scores,
        solution=concat_scores,
        cases=concat_scores_cases,
        mistakes=CONCAT_MISTAKES,
    ),
    Exercise(
        "input_feeding",
        stub=my_input_feeding,
        solution=input_feeding,
        cases=input_feeding_cases,
        observe=observe_input_feeding,
        mistakes=FEEDING_MISTAKES,
    ),
]
