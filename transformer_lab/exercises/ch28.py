"""Exercises for chapter 28, Kolmogorov-Arnold layers."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake


def my_spline_basis(x: Tensor, knots: Tensor, degree: int) -> Tensor:
    """The value of every B-spline of this degree, at every x.

    x: (...)    knots: (count,), strictly rising, and perhaps unevenly
    ->  (..., count - degree - 1), floats
    """
    raise NotImplementedError


def spline_basis(x: Tensor, knots: Tensor, degree: int) -> Tensor:
    x = x[..., None]
    basis = ((knots[:-1] <= x) & (x < knots[1:])).to(x.dtype)
    for p in range(1, degree + 1):
        ramp = (x - knots[:-p]) / (knots[p:] - knots[:-p])
        rising, falling = ramp * basis, (1 - ramp) * basis
        basis = rising[..., :-1] + falling[..., 1:]
    return basis


def spline_basis_cases() -> Iterator[tuple[Tensor, Tensor, int]]:
    even = torch.arange(-2.0, 3)
    yield torch.tensor([0.25, -0.5]), even, 1
    yield torch.tensor([0.25, -1.0, 2.0, -3.0]), even, 0
    yield torch.tensor([0.0, 0.5, 3.0]), even, 3
    uneven = (0.2 + torch.rand(9)).cumsum(0)
    yield 7 * torch.rand(2, 3), uneven, 3
    yield 7 * torch.rand(1, 4, 5), uneven, 2


def observe_spline_basis(
    answer: Callable[..., Tensor], x: Tensor, knots: Tensor, degree: int
) -> Tensor:
    """The knots are not trained, so they need no gradient."""
    return answer(x, knots.detach(), degree)


def _basis_wrongly(
    x: Tensor, knots: Tensor, degree: int, fault: str
) -> Tensor:
    x = x[..., None]
    before = x <= knots[1:] if fault == "closed" else x < knots[1:]
    after = knots[:-1] < x if fault == "open" else knots[:-1] <= x
    basis = (after & before).to(x.dtype)
    for p in range(1, degree + 1):
        gap = knots[p:] - knots[:-p]
        if fault == "even":
            gap = p * (knots[1] - knots[0])
        if fault == "one gap":
            gap = knots.diff()[: len(gap)]
        ramp = (x - knots[:-p]) / gap
        up, down = ramp[..., :-1], 1 - ramp[..., 1:]
        if fault == "one ramp":
            down = 1 - up
        if fault == "swapped":
            up, down = 1 - up, 1 - down
        basis = up * basis[..., :-1] + down * basis[..., 1:]
    return basis


BASIS_MISTAKES = [
    Mistake(name, partial(_basis_wrongly, fault=fault), message)
    for name, fault, message in [
        (
            "knot-counted-twice",
            "closed",
            "When x equals a knot, your degree 0 is 1 in the intervals on "
            "both sides of it. Which end of an interval belongs to it?",
        ),
        (
            "knot-left-out",
            "open",
            "When x equals a knot, your degree 0 is 0 in every interval. "
            "Which end of an interval belongs to it?",
        ),
        (
            "even-knots-assumed",
            "even",
            "This works only when the knots are evenly spaced. Each ramp has "
            "its own length. At which knots is it 0 and 1?",
        ),
        (
            "ramp-too-short",
            "one gap",
            "Your hats are right, but higher degrees are not: every ramp "
            "rises over one interval. How many should it take at degree p?",
        ),
        (
            "one-ramp-for-both",
            "one ramp",
            "Your falling half uses the same ramp as the rising half, so it "
            "goes negative. Look at the subscript of the second r.",
        ),
        (
            "ramps-swapped",
            "swapped",
            "Your hats dip in the middle: the left half falls and the right "
            "half rises. Which of the two is multiplied by 1 - r?",
        ),
    ]
]


def my_kan_layer(
    x: Tensor, basis: Tensor, w_base: Tensor, coefficients: Tensor
) -> Tensor:
    """Pass each input along each of its edges, and add up at each output.

    x: (..., inputs)    basis: (..., inputs, splines), the B-splines at x
    w_base: (inputs, outputs)    coefficients: (inputs, splines, outputs)
    ->  (..., outputs)
    """
    raise NotImplementedError


def kan_layer(
    x: Tensor, basis: Tensor, w_base: Tensor, coefficients: Tensor
) -> Tensor:
    curves = basis.flatten(-2) @ coefficients.flatten(0, 1)
    return F.silu(x) @ w_base + curves


def kan_layer_cases() -> Iterator[tuple[Tensor, ...]]:
    x = torch.tensor([[0.25, -0.5]])
    hats = spline_basis(x, torch.arange(-2.0, 3), 1)
    heights = torch.tensor([[2.0, 1, 3], [0, 4, -1]])[..., None]
    yield x, hats, torch.tensor([[1.0], [2]]), heights
    for leading in [(2,), (2, 6), ()]:
        x = torch.randn(*leading, 3)
        basis = spline_basis(x, torch.arange(-4.0, 5), 3)
        yield x, basis, torch.randn(3, 4), torch.randn(3, 5, 4)


def _curves(basis: Tensor, coefficients: Tensor) -> Tensor:
    return basis.flatten(-2) @ coefficients.flatten(0, 1)


LAYER_MISTAKES = [
    Mistake(
        "base-missing",
        lambda x, basis, w, c: _curves(basis, c),
        "You return the splines alone. What else does each edge add?",
    ),
    Mistake(
        "silu-missing",
        lambda x, basis, w, c: x @ w + _curves(basis, c),
        "Your base term is a straight line. Which function is applied to x "
        "before it is multiplied by `w_base`?",
    ),
    Mistake(
        "activation-on-node",
        lambda x, basis, w, c: F.silu(x @ w) + _curves(basis, c),
        "You apply SiLU after the sum, as an MLP would. Here a node only "
        "adds. Should SiLU be on the node or on the edge?",
    ),
    Mistake(
        "axes-scrambled",
        lambda x, basis, w, c: F.silu(x) @ w + _curves(basis.mT, c),
        "The shapes fit, but B-splines are multiplied by other inputs' "
        "coefficients. Do you merge the two axes in the same order in both "
        "tensors?",
    ),
    Mistake(
        "edges-averaged",
        lambda x, basis, w, c: F.silu(x) @ w + _curves(basis, c) / len(c),
        "Your splines are averaged over the inputs. What does a node do "
        "with its edges?",
    ),
]


def my_extend_grid(
    coefficients: Tensor, coarse: Tensor, fine: Tensor
) -> Tensor:
    """Coefficients that draw the same curves, as nearly as `fine` can.

    coefficients: (inputs, old, outputs)
    coarse: (points, old) and fine: (points, new), two bases at the same points
    ->  (inputs, new, outputs), with the least squared error at those points
    """
    raise NotImplementedError


def extend_grid(coefficients: Tensor, coarse: Tensor, fine: Tensor) -> Tensor:
    # Write each old B-spline as a mixture of new ones, once for all edges.
    return torch.linalg.lstsq(fine, coarse).solution @ coefficients


def extend_grid_cases() -> Iterator[tuple[Tensor, ...]]:
    def basis(intervals: int, degree: int, points: int) -> Tensor:
        knots = torch.arange(-degree, intervals + degree + 1) / intervals
        x = torch.linspace(0, 1, points).double()
        return spline_basis(x, knots.double(), degree)

    heights = torch.tensor([2.0, 1, 3]).double()[None, :, None]
    yield heights, basis(2, 1, 9), basis(4, 1, 9)
    yield torch.randn(2, 5, 3).double(), basis(2, 3, 30), basis(4, 3, 30)
    # The old knots are not among the new, so no fit is exact.
    yield torch.randn(4, 6, 2).double(), basis(3, 3, 25), basis(5, 3, 25)


GRID_MISTAKES = [
    Mistake(
        "coefficients-stretched",
        lambda c, coarse, fine: (
            F.interpolate(
                c.mT, fine.size(1), mode="linear", align_corners=True
            ).mT
        ),
        "You interpolate between the old coefficients. That works for hats, "
        "but a cubic does not pass through its coefficients. Can you match "
        "the curves themselves?",
    ),
    Mistake(
        "transpose-for-inverse",
        lambda c, coarse, fine: fine.T @ coarse @ c,
        "You multiply the curves by the transpose of `fine`. B-splines "
        "overlap, so that does not undo `fine`. What solves for the best fit?",
    ),
    Mistake(
        "fitted-backwards",
        lambda c, coarse, fine: (
            torch.linalg.lstsq(coarse, fine).solution.T @ c
        ),
        "You fit the new B-splines with the old ones. Which basis has to "
        "draw the curves from now on?",
    ),
]

EXERCISES = [
    Exercise(
        "spline_basis",
        stub=my_spline_basis,
        solution=spline_basis,
        cases=spline_basis_cases,
        observe=observe_spline_basis,
        mistakes=BASIS_MISTAKES,
    ),
    Exercise(
        "kan_layer",
        stub=my_kan_layer,
        solution=kan_layer,
        cases=kan_layer_cases,
        mistakes=LAYER_MISTAKES,
    ),
    Exercise(
        "extend_grid",
        stub=my_extend_grid,
        solution=extend_grid,
        cases=extend_grid_cases,
        gradients=False,
        mistakes=GRID_MISTAKES,
    ),
]
