"""Exercises for chapter 09, The encoder layer."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.layers import feed_forward, layer_norm

Step = Callable[[Tensor], Tensor]


def my_feed_forward(
    x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor
) -> Tensor:
    """Apply the same two-layer ReLU network to every token.

    x: (..., width)
    w1: (width, hidden)    b1: (hidden,)
    w2: (hidden, width)    b2: (width,)
    ->  (..., width)
    """
    raise NotImplementedError


def feed_forward_cases() -> Iterator[tuple[Tensor, ...]]:
    yield (
        torch.tensor([[1.0, 2], [-1, 0], [0, -2]]),
        torch.tensor([[1.0, -1, 0, 2], [0, 1, -1, 1]]),
        torch.tensor([0.5, -0.5, 0.5, -1]),
        torch.tensor([[1.0, 0], [0, 2], [-1, 1], [1, -2]]),
        torch.tensor([1.0, -1]),
    )
    for leading in [(2, 5), (1, 3, 1), ()]:
        shapes = [(*leading, 6), (6, 9), (9,), (9, 6), (6,)]
        yield tuple(torch.randn(shape) for shape in shapes)


def my_layer_norm(
    x: Tensor, gain: Tensor, bias: Tensor, eps: float = 1e-5
) -> Tensor:
    """Standardise each token's features, then apply the gain and bias.

    x: (..., width)    gain, bias: (width,)  ->  (..., width)
    """
    raise NotImplementedError


def layer_norm_cases() -> Iterator[tuple[object, ...]]:
    plain = torch.ones(4), torch.zeros(4)
    yield torch.tensor([[1.0, 2, 3, 6], [0, 40, 10, 10]]), *plain
    # The variance is below eps, so it matters where eps goes.
    yield torch.tensor([[0, 0, 0.002, 0.002], [0, 0.001, 0.003, 0]]), *plain
    yield torch.randn(2, 5, 6), torch.randn(6), torch.randn(6), 1e-5
    yield torch.randn(2, 5, 6), torch.randn(6), torch.randn(6), 0.5
    for shape in [(1, 3, 1, 6), (6,)]:
        yield torch.randn(shape), torch.randn(6), torch.randn(6)


def my_residual(
    x: Tensor,
    sublayer: Callable[[Tensor], Tensor],
    norm: Callable[[Tensor], Tensor],
    pre_norm: bool,
) -> Tensor:
    """Wrap a sublayer in a residual connection, pre-norm or post-norm.

    x: (batch, length, width); sublayer and norm both keep that shape
    ->  (batch, length, width)
    """
    raise NotImplementedError


def residual(
    x: Tensor,
    sublayer: Callable[[Tensor], Tensor],
    norm: Callable[[Tensor], Tensor],
    pre_norm: bool,
) -> Tensor:
    if pre_norm:
        return x + sublayer(norm(x))
    return norm(x + sublayer(x))


def residual_cases() -> Iterator[tuple[Tensor, Tensor, bool]]:
    small = torch.tensor([[[1.0, 2, 3, 6], [4, 0, 1, 1]]])
    for x, matrix in [
        (small, torch.eye(4).roll(1, 0) / 2),
        (torch.randn(2, 5, 6), torch.randn(6, 6)),
        (torch.randn(3, 1, 6), torch.randn(6, 6)),
    ]:
        yield x, matrix, False
        yield x, matrix, True


def observe_residual(
    answer: Callable[..., Tensor], x: Tensor, matrix: Tensor, pre_norm: bool
) -> Tensor:
    def norm(y: Tensor) -> Tensor:
        return F.layer_norm(y, y.shape[-1:])

    return answer(x, lambda y: y @ matrix, norm, pre_norm)


# Wrong answers. Each changes one step of a right one.


def _normed(
    x: Tensor,
    gain: Tensor,
    bias: Tensor,
    eps: float = 1e-5,
    *,
    axes: tuple[int, ...] = (-1,),
    correction: int = 0,
    divisor: Callable[[Tensor, float], Tensor] = lambda v, e: (v + e).sqrt(),
) -> Tensor:
    variance = x.var(axes, keepdim=True, correction=correction)
    return gain * (x - x.mean(axes, True)) / divisor(variance, eps) + bias


def _outside(variance: Tensor, eps: float) -> Tensor:
    return variance.sqrt() + eps


NORM_MISTAKES = [
    Mistake(
        "layernorm-variance",
        partial(_normed, correction=1),
        "Your outputs are a little too small: the variance was divided by "
        "width - 1, as `var` and `std` do unless told otherwise. What does "
        "the formula divide by?",
    ),
    Mistake(
        "layernorm-variance",
        partial(_normed, divisor=_outside),
        "This is right until a token's features are nearly equal: you add "
        "`eps` after the square root. What is it added to in the formula?",
    ),
    Mistake(
        "layernorm-variance",
        partial(_normed, correction=1, divisor=_outside),
        "You divide by `std() + eps`, which differs from the formula twice: "
        "`std` divides by width - 1, and your `eps` is outside the root.",
    ),
    Mistake(
        "layernorm-variance",
        partial(_normed, divisor=lambda variance, eps: variance + eps),
        "You divide by the variance, so a large token comes out small. "
        "Which measure of spread has the same units as the features?",
    ),
    Mistake(
        "layernorm-epsilon",
        partial(_normed, divisor=lambda variance, eps: variance.sqrt()),
        "`eps` has no effect on your result. What would a token whose "
        "features are all equal be divided by?",
    ),
    Mistake(
        "layernorm-axis",
        partial(_normed, axes=(-2,)),
        "You standardise each feature across the tokens, so a token's "
        "result depends on its neighbours. Which axis holds one token's "
        "features?",
    ),
    Mistake(
        "layernorm-axis",
        partial(_normed, axes=()),
        "You use one mean and one variance for the whole tensor. How many "
        "of each should there be?",
    ),
    Mistake(
        "layernorm-axis",
        lambda x, *rest: _normed(x, *rest, axes=tuple(range(1, x.dim()))),
        "You take the mean and the variance over every axis but the first, "
        "so all the tokens of a sentence share them. Each token needs its "
        "own. Which axis holds one token's features?",
    ),
    Mistake(
        "gain-and-bias",
        lambda x, gain, bias, eps=1e-5: F.layer_norm(x, gain.shape, eps=eps),
        "The standardising is right, but `gain` and `bias` have no effect. "
        "What is the formula's last step?",
    ),
]


def _wired(
    pre: Callable[[Tensor, Step, Step], Tensor] | None = None,
    post: Callable[[Tensor, Step, Step], Tensor] | None = None,
) -> Callable[[Tensor, Step, Step, bool], Tensor]:
    """A residual connection with one or both of its forms replaced."""

    def answer(x: Tensor, f: Step, norm: Step, pre_norm: bool) -> Tensor:
        form = pre if pre_norm else post
        return form(x, f, norm) if form else residual(x, f, norm, pre_norm)

    return answer


RESIDUAL_MISTAKES = [
    Mistake(
        "residual-misplaced",
        _wired(post=lambda x, f, norm: x + norm(f(x))),
        "Your post-norm normalises the sublayer's output alone, and then "
        "adds. In the diagram, does the norm come before the sum or after?",
    ),
    Mistake(
        "residual-misplaced",
        _wired(pre=lambda x, f, norm: x + norm(f(x))),
        "Your pre-norm normalises what the sublayer returns. In the diagram, "
        "which of the two comes first on the branch?",
    ),
    Mistake(
        "residual-misplaced",
        _wired(pre=lambda x, f, norm: norm(x) + f(norm(x))),
        "Your pre-norm adds to the normalised input, but it should add to the "
        "original input. Did you overwrite `x`?",
    ),
    Mistake(
        "residual-misplaced",
        _wired(pre=lambda x, f, norm: norm(x + f(norm(x)))),
        "Your pre-norm also normalises the sum. The final norm comes once, "
        "after the whole stack, and is not part of this function.",
    ),
    Mistake(
        "residual-missing",
        _wired(lambda x, f, norm: f(norm(x)), lambda x, f, norm: norm(f(x))),
        "The sublayer's output replaces `x`. What should be left if the "
        "sublayer returns zeros?",
    ),
    Mistake(
        "norm-order-swapped",
        lambda x, f, norm, pre_norm: residual(x, f, norm, not pre_norm),
        'Both forms are valid, but you have them swapped. "Pre" says that the '
        "norm comes before what?",
    ),
    Mistake(
        "norm-order-ignored",
        lambda x, f, norm, pre_norm: residual(x, f, norm, False),
        "That is a correct post-norm, but you return it for `pre_norm=True` "
        "too. This exercise asks for both forms.",
    ),
    Mistake(
        "norm-order-ignored",
        lambda x, f, norm, pre_norm: residual(x, f, norm, True),
        "That is a correct pre-norm, but you return it for `pre_norm=False` "
        "too. This exercise asks for both forms.",
    ),
]

EXERCISES = [
    Exercise(
        "feed_forward",
        stub=my_feed_forward,
        solution=feed_forward,
        cases=feed_forward_cases,
        mistakes=[
            Mistake(
                "relu-missing",
                lambda x, w1, b1, w2, b2: (x @ w1 + b1) @ w2 + b2,
                "Your network is linear: hidden units below zero are not set "
                "to 0. Which function comes between the two matrices?",
            ),
            Mistake(
                "relu-misplaced",
                lambda *arguments: feed_forward(*arguments).relu(),
                "Your output is never negative, so it could only ever raise "
                "a feature. How many ReLUs does the formula have?",
            ),
            Mistake(
                "relu-misplaced",
                lambda x, w1, b1, w2, b2: ((x @ w1).relu() + b1) @ w2 + b2,
                "You add `b1` after the ReLU, where it no longer decides "
                "whether a unit is above 0. Check your brackets.",
            ),
            Mistake(
                "bias-missing",
                lambda x, w1, b1, w2, b2: (x @ w1).relu() @ w2,
                "Neither bias has any effect on your result. What sets the "
                "threshold of a hidden unit?",
            ),
            Mistake(
                "bias-missing",
                lambda x, w1, b1, w2, b2: (x @ w1 + b1).relu() @ w2,
                "Every token is wrong by the same vector. Which argument have "
                "you not used?",
            ),
        ],
    ),
    Exercise(
        "layer_norm",
        stub=my_layer_norm,
        solution=layer_norm,
        cases=layer_norm_cases,
        mistakes=NORM_MISTAKES,
    ),
    Exercise(
        "residual",
        stub=my_residual,
        solution=residual,
        cases=residual_cases,
        observe=observe_residual,
        mistakes=RESIDUAL_MISTAKES,
    ),
]
