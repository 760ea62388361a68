"""The graded problem for chapter 28, Kolmogorov-Arnold layers."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch28 import spline_basis

STATEMENT = r"""
A wide KAN has too many curves to study, so we remove some. Take a layer whose
edges are splines alone, with no SiLU term. `basis` holds its B-splines at a
sample of real inputs, all of which lie inside the grid.

An edge matters if its output *varies* over that sample. For each output node,
keep the `keep` incoming edges whose outputs have the largest variance, and
leave their coefficients as they are. There are no ties.

Every other edge becomes a constant function. Choose the constant so that the
edge's mean output over the sample stays what it was: the next layer's grid
expects its inputs where they used to be. The layer has no bias, so the
constant must be made with the edge's own coefficients. Return the new
coefficients, and do not edit the old.
"""


def my_prune_edges(basis: Tensor, coefficients: Tensor, keep: int) -> Tensor:
    """Make all but the `keep` most varying edges into each output constant.

    basis: (points, inputs, splines)
    coefficients: (inputs, splines, outputs)
    keep: from 0 to inputs
    ->  (inputs, splines, outputs)
    """
    raise NotImplementedError


def prune_edges(basis: Tensor, coefficients: Tensor, keep: int) -> Tensor:
    edges = torch.einsum("nik,ikj->nij", basis, coefficients)
    rank = edges.var(dim=0).argsort(dim=0, descending=True).argsort(dim=0)
    # The B-splines sum to 1, so equal coefficients draw a constant.
    constant = edges.mean(dim=0)[:, None]
    return torch.where(rank[:, None] < keep, coefficients, constant)


def second_prune_edges(
    basis: Tensor, coefficients: Tensor, keep: int
) -> Tensor:
    pruned = coefficients.clone()
    inputs, _, outputs = coefficients.shape
    for j in range(outputs):
        edges = [basis[:, i] @ coefficients[i, :, j] for i in range(inputs)]
        spreads = [(float(edge.std()), i) for i, edge in enumerate(edges)]
        for _, i in sorted(spreads)[: inputs - keep]:
            pruned[i, :, j] = edges[i].mean()
    return pruned


def cases() -> Iterator[tuple[Tensor, Tensor, int]]:
    x = torch.tensor([[0.0, -1], [0.5, 0], [1, 0.5], [0.5, 1]]).double()
    hats = spline_basis(x, torch.arange(-2.0, 3).double(), 1)
    heights = torch.tensor([[-9.0, 5, 6], [2, 1, 3]]).double()[..., None]
    yield hats, heights, 1
    for inputs, outputs, keep in [(4, 3, 2), (5, 2, 1), (3, 2, 0), (2, 1, 2)]:
        while True:
            x = 3 * torch.rand(7, inputs).double() * torch.rand(inputs)
            basis = spline_basis(x, torch.arange(-3.0, 7).double(), 3)
            drawn = torch.randn(inputs, 6, outputs).double()
            spread = torch.einsum("nik,ikj->nij", basis, drawn).std(dim=0)
            if spread.sort(dim=0).values.diff(dim=0).min() > 1e-3:  # no ties
                break
        yield basis, drawn, keep


def _wrongly(
    basis: Tensor, coefficients: Tensor, keep: int, fault: str
) -> Tensor:
    edges = torch.einsum("nik,ikj->nij", basis, coefficients)
    strength = {
        "size": edges.square().mean(dim=0),
        "absolute": edges.abs().mean(dim=0),
        "coefficients": coefficients.var(dim=1),
        "weakest": -edges.var(dim=0),
    }.get(fault, edges.var(dim=0))
    constant = {
        "zero": 0 * edges[0],
        "mean": coefficients.mean(dim=1),
        "shared": edges.mean(dim=0) / basis.size(-1),
    }.get(fault, edges.mean(dim=0))
    rank = strength.argsort(dim=0, descending=True).argsort(dim=0)
    return torch.where(rank[:, None] < keep, coefficients, constant[:, None])


EXERCISES = [
    Exercise(
        "prune_edges",
        statement=STATEMENT.strip(),
        stub=my_prune_edges,
        solution=prune_edges,
        cases=cases,
        gradients=False,
        mistakes=[
            Mistake(name, partial(_wrongly, fault=fault), message)
            for name, fault, message in [
                *(
                    (
                        "ranked-by-size",
                        fault,
                        "You keep the edges whose outputs are largest. A "
                        "large constant says nothing about its input. What "
                        "should be large?",
                    )
                    for fault in ("size", "absolute")
                ),
                (
                    "ranked-by-coefficients",
                    "coefficients",
                    "You rank edges by their coefficients, some of which no "
                    "input reaches. What does the edge do on the sample?",
                ),
                (
                    "weakest-kept",
                    "weakest",
                    "You keep the edges that vary least. Which way does your "
                    "sort run?",
                ),
                (
                    "pruned-to-zero",
                    "zero",
                    "Your pruned edges give 0, which shifts the node's mean. "
                    "What should they give?",
                ),
                (
                    "mean-of-coefficients",
                    "mean",
                    "Your constant is the mean of the coefficients, but the "
                    "inputs do not use every B-spline equally. Which mean "
                    "must stay the same?",
                ),
                (
                    "constant-shared-out",
                    "shared",
                    "Your constant is divided among the coefficients, so the "
                    "edge gives too little. What do the B-splines sum to?",
                ),
            ]
        ],
    ),
]
