"""Exercises for the primer, Tensors in PyTorch."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake


def my_last_vectors(x: Tensor) -> Tensor:
    """Return the vector of the last token of every sentence.

    x: (batch, length, width)  ->  (batch, width)
    """
    raise NotImplementedError


def last_vectors(x: Tensor) -> Tensor:
    return x[:, -1, :]  # every sentence, the last token, every feature


def my_centre_tokens(x: Tensor) -> Tensor:
    """Subtract from each token's vector the mean of that vector.

    x: (batch, length, width)  ->  (batch, length, width)
    """
    raise NotImplementedError


def centre_tokens(x: Tensor) -> Tensor:
    means = x.mean(dim=-1, keepdim=True)  # (batch, length, 1)
    return x - means


def vector_cases() -> Iterator[tuple[Tensor]]:
    yield (torch.tensor([[[1.0, 2, 6], [10, 20, 30]]]),)
    yield (torch.randn(2, 5, 4),)
    yield (torch.randn(3, 1, 2),)


def my_dot_products(a: Tensor, b: Tensor) -> Tensor:
    """Entry [s, i, j] is the dot product of a[s, i] and b[s, j].

    a: (batch, n, width)    b: (batch, m, width)  ->  (batch, n, m)
    """
    raise NotImplementedError


def dot_products(a: Tensor, b: Tensor) -> Tensor:
    columns = b.transpose(1, 2)  # (batch, width, m)
    return a @ columns


def dot_products_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.randn(1, 2, 4).round(), torch.randn(1, 3, 4).round()
    yield torch.randn(2, 3, 7), torch.randn(2, 5, 7)


def my_sentence_means(x: Tensor, real: Tensor) -> Tensor:
    """Average the vectors of each sentence's real tokens.

    x: (batch, length, width)
    real: (batch, length), True at a real token and False at padding
    ->  (batch, width)
    """
    raise NotImplementedError


def sentence_means(x: Tensor, real: Tensor) -> Tensor:
    kept = torch.where(real[:, :, None], x, 0)  # (batch, length, width)
    totals = kept.sum(dim=1)  # (batch, width)
    counts = real.sum(dim=1, keepdim=True)  # (batch, 1)
    return totals / counts


def sentence_means_cases() -> Iterator[tuple[Tensor, Tensor]]:
    for lengths, width in [([3, 2], 4), ([2, 5, 1], 6)]:
        x = torch.randn(len(lengths), max(lengths), width).round(decimals=1)
        yield x, torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


class my_scale_layer(nn.Module):
    """Multiply each feature by its own learned number, which starts at 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        """x: (batch, length, width)  ->  (batch, length, width)"""
        raise NotImplementedError


class ScaleLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain  # (width,) is broadcast over batch and length


def scale_layer_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[[1.0, 2, 3], [4, 5, 6]]]), torch.tensor([2.0, 0, -1])
    yield torch.randn(2, 3, 5), torch.randn(5)


def observe_scale_layer(
    answer: Callable[[int], nn.Module], x: Tensor, gain: Tensor
) -> dict[str, Tensor]:
    layer = answer(len(gain))
    learned = [each for each in layer.parameters() if each.requires_grad]
    if [each.numel() for each in learned] != [len(gain)]:
        raise LabError(
            "The layer should have one parameter, which holds `width` "
            "numbers. A tensor counts only if it is an `nn.Parameter` that "
            "`__init__` stores on `self`."
        )
    seen = {"output of a new layer": layer(x).detach().clone()}
    with torch.no_grad():
        learned[0].copy_(gain.view_as(learned[0]))
    return seen | {"output after the parameter has changed": layer(x)}


class _StartsAtZero(ScaleLayer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        nn.init.zeros_(self.gain)


class _SumsFeatures(ScaleLayer):
    def forward(self, x: Tensor) -> Tensor:
        return x @ self.gain


LAST_MISTAKES = [
    Mistake(
        "index-axis",
        lambda x: x[-1],
        "You return the last sentence. The first index is for the batch "
        "axis. How do you keep all of that axis?",
    ),
    Mistake(
        "index-axis",
        lambda x: x[:, :, -1],
        "You return the last feature of every token. Which of the three "
        "axes counts the tokens?",
    ),
    Mistake(
        "axis-kept",
        lambda x: x[:, -1:],
        "The numbers are right, but the length axis is still there, with "
        "size 1. A slice keeps its axis. What kind of index removes it?",
    ),
]

CENTRE_MISTAKES = [
    Mistake(
        "axis-dropped",
        lambda x: x - x.mean(dim=-1),
        "Your means have the shape (batch, length), so broadcasting matches "
        "their length axis with the width axis of `x`. How can you keep an "
        "axis of size 1 at the end?",
    ),
    Mistake(
        "mean-axis",
        lambda x: x - x.mean(),
        "You subtract one mean of the whole tensor. Each token needs its own "
        "mean. Which `dim` gives that?",
    ),
    Mistake(
        "mean-axis",
        lambda x: x - x.mean(dim=1, keepdim=True),
        "You average over the tokens of a sentence. Which axis holds the "
        "numbers of one token's vector?",
    ),
]

PRODUCT_MISTAKES = [
    Mistake(
        "view-for-transpose",
        lambda a, b: a @ b.view(len(b), b.size(2), b.size(1)),
        "The shape is right, but `view` and `reshape` do not turn the rows "
        "of `b` into columns. Which operation does?",
    ),
    Mistake(
        "operands-swapped",
        lambda a, b: dot_products(b, a),
        "Your result has a row for each token of `b`. Which tensor must "
        "stand on the left of `@` to give a row for each token of `a`?",
    ),
    Mistake(
        "transpose-missing",
        lambda a, b: a @ b,
        "`@` needs the last axis of `a` to match the second-last axis of "
        "`b`. Where is the width axis of `b` now?",
    ),
]

MEAN_MISTAKES = [
    Mistake(
        "padding-attended",
        lambda x, real: x.mean(dim=1),
        "Your average includes the padding. How can `real` remove it?",
    ),
    Mistake(
        "padding-attended",
        lambda x, real: x.sum(dim=1) / real.sum(dim=1, keepdim=True),
        "You divide by the right counts, but your sums include the padding. "
        "Its vectors are not zeros. How can you make them zeros?",
    ),
    Mistake(
        "padding-counted",
        lambda x, real: (x * real[:, :, None]).mean(dim=1),
        "Your sums are right, but you divide them all by the padded length. "
        "How many real tokens does each sentence have?",
    ),
    Mistake(
        "mask-axis",
        lambda x, real: x * real,
        "`real` has two axes and `x` has three, so broadcasting matches the "
        "wrong axes. Where does `real` need a new axis of size 1?",
    ),
]

LAYER_MISTAKES = [
    Mistake(
        "starts-at-zero",
        _StartsAtZero,
        "A new layer returns only zeros. Which starting value would leave "
        "the input unchanged?",
    ),
    Mistake(
        "features-summed",
        _SumsFeatures,
        "The width axis is gone, because `@` adds up the products. Which "
        "operator multiplies entry by entry?",
    ),
]

EXERCISES = [
    Exercise(
        "last_vectors",
        stub=my_last_vectors,
        solution=last_vectors,
        cases=vector_cases,
        mistakes=LAST_MISTAKES,
    ),
    Exercise(
        "centre_tokens",
        stub=my_centre_tokens,
        solution=centre_tokens,
        cases=vector_cases,
        mistakes=CENTRE_MISTAKES,
    ),
    Exercise(
        "dot_products",
        stub=my_dot_products,
        solution=dot_products,
        cases=dot_products_cases,
        mistakes=PRODUCT_MISTAKES,
    ),
    Exercise(
        "sentence_means",
        stub=my_sentence_means,
        solution=sentence_means,
        cases=sentence_means_cases,
        mistakes=MEAN_MISTAKES,
    ),
    Exercise(
        "scale_layer",
        stub=my_scale_layer,
        solution=ScaleLayer,
        cases=scale_layer_cases,
        observe=observe_scale_layer,
        mistakes=LAYER_MISTAKES,
    ),
]
