"""Exercises for chapter 30, Images as tokens."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake


def my_patchify(images: Tensor, size: int) -> Tensor:
    """Cut each image into squares of `size` by `size` pixels.

    Patches come in reading order. Each lists its first channel in reading
    order, then its second, and so on. `size` divides both sides.

    images: (batch, channels, rows, columns)
    ->  (batch, patches, channels * size * size)
    """
    raise NotImplementedError


def patchify(images: Tensor, size: int) -> Tensor:
    batch, channels, rows, columns = images.shape
    down, across = rows // size, columns // size
    split = images.reshape(batch, channels, down, size, across, size)
    moved = split.permute(0, 2, 4, 1, 3, 5)  # which patch, then which pixel
    return moved.reshape(batch, down * across, channels * size * size)


def patchify_cases() -> Iterator[tuple[Tensor, int]]:
    yield torch.arange(24.0).reshape(1, 1, 4, 6), 2
    yield torch.randn(5, 3, 8, 28), 4
    yield torch.randn(2, 4, 15, 3), 3
    yield torch.randn(2, 3, 4, 5), 1


def _cut(images: Tensor, size: int, *, order: tuple[int, ...]) -> Tensor:
    batch, channels, rows, _ = images.shape
    split = images.reshape(batch, channels, rows // size, size, -1, size)
    return split.permute(order).reshape(batch, -1, channels * size * size)


def _cut_with_axes_swapped(images: Tensor, size: int) -> Tensor:
    batch, channels, rows, _ = images.shape
    split = images.reshape(batch, channels, size, rows // size, size, -1)
    moved = split.permute(0, 3, 5, 1, 2, 4)
    return moved.reshape(batch, -1, channels * size * size)


PATCHIFY_MISTAKES = [
    Mistake(
        "strips-not-squares",
        partial(_cut, order=(0, 1, 2, 3, 4, 5)),
        "The shape is right, but your patches are strips along a row. "
        "`reshape` never changes the order of the numbers. Which axes must "
        "change places first?",
    ),
    Mistake(
        "pixels-far-apart",
        _cut_with_axes_swapped,
        "Each of your patches takes pixels from all over the image. When "
        "you split an axis in two, the second part counts neighbours. Should "
        "that be the patch, or the pixel within it?",
    ),
    Mistake(
        "patch-order",
        partial(_cut, order=(0, 4, 2, 1, 3, 5)),
        "Your patches are right, but they go down the first column before "
        "they go across. Which of the two changes faster in reading order?",
    ),
    Mistake(
        "pixel-order",
        partial(_cut, order=(0, 2, 4, 1, 5, 3)),
        "Each patch has the right pixels, listed column by column. "
        "Which axis should come last?",
    ),
    Mistake(
        "channels-last",
        partial(_cut, order=(0, 2, 4, 3, 5, 1)),
        "Grey images work, but in colour you list all the channels of one "
        "pixel together. A new model could learn from that, but the "
        "published weights expect one whole channel after another.",
    ),
    Mistake(
        "channels-left-in-front",
        partial(_cut, order=(0, 1, 2, 4, 3, 5)),
        "Grey images work, but in colour one of your patches holds several "
        "squares of the same channel. Does the channel say which patch a "
        "number is in, or where it is in its patch?",
    ),
]


def my_patch_tokens(
    patches: Tensor,
    w_patch: Tensor,
    bias: Tensor,
    class_token: Tensor,
    positions: Tensor,
) -> Tensor:
    """Make the encoder's input: the class token, then the embedded patches.

    patches: (batch, count, pixels)    w_patch: (pixels, width)
    bias, class_token: (width,)        positions: (1 + count, width)
    ->  (batch, 1 + count, width)
    """
    raise NotImplementedError


def patch_tokens(
    patches: Tensor,
    w_patch: Tensor,
    bias: Tensor,
    class_token: Tensor,
    positions: Tensor,
) -> Tensor:
    first = class_token.expand(len(patches), 1, -1)
    return torch.cat([first, patches @ w_patch + bias], dim=1) + positions


def patch_tokens_cases() -> Iterator[tuple[Tensor, ...]]:
    yield (
        torch.tensor([[[1.0, 0, 2], [0, 3, 1]]]),
        torch.tensor([[1.0, 0], [0, 1], [1, 1]]),
        torch.tensor([0.5, -0.5]),
        torch.tensor([7.0, 8]),
        torch.tensor([[10.0, 20], [30, 40], [50, 60]]),
    )
    for batch, count, pixels, width in [(2, 6, 4, 5), (3, 1, 9, 4)]:
        shapes = (batch, count, pixels), (pixels, width), (width,), (width,)
        yield *map(torch.randn, shapes), torch.randn(1 + count, width)


def _tokens_with(fault: str) -> Callable[..., Tensor]:
    def answer(
        patches: Tensor,
        w_patch: Tensor,
        bias: Tensor,
        class_token: Tensor,
        positions: Tensor,
    ) -> Tensor:
        if fault == "class-token-last":
            x = patch_tokens(patches, w_patch, bias, class_token, 0 * bias)
            return x.roll(-1, dims=1) + positions
        if fault == "positions-missing":
            positions = 0 * positions
        if fault == "class-token-unplaced":
            class_token = class_token - positions[0]
        if fault == "bias-on-class-token":
            class_token = class_token + bias
        if fault == "bias-missing":
            bias = 0 * bias
        return patch_tokens(patches, w_patch, bias, class_token, positions)

    return answer


TOKEN_MISTAKES = [
    Mistake(name, _tokens_with(name), message)
    for name, message in {
        "class-token-last": "Your class token comes after the patches. At "
        "which position will the model look for its answer?",
        "positions-missing": "Nothing in your tokens says where a patch "
        "was, so the encoder cannot know how they are arranged. What is "
        "`positions` for?",
        "class-token-unplaced": "The patches are right, but the class token "
        "has no position added. How many rows does `positions` have?",
        "bias-on-class-token": "The class token has had the bias added. The "
        "bias belongs to the patch embedding. Is the class token a patch?",
        "bias-missing": "Every patch is wrong by the same vector. Which "
        "argument have you not used?",
    }.items()
]


def my_clip_loss(
    image_vectors: Tensor, text_vectors: Tensor, log_scale: Tensor
) -> Tensor:
    """The contrastive loss of a batch in which image i goes with text i.

    The scores are cosines, times exp(log_scale).

    image_vectors, text_vectors: (batch, width), not yet normalised
    log_scale: one number  ->  one number
    """
    raise NotImplementedError


def clip_loss(
    image_vectors: Tensor, text_vectors: Tensor, log_scale: Tensor
) -> Tensor:
    u = F.normalize(image_vectors, dim=-1)
    w = F.normalize(text_vectors, dim=-1)
    scores = log_scale.exp() * u @ w.T
    own = torch.arange(len(scores), device=scores.device)
    return (F.cross_entropy(scores, own) + F.cross_entropy(scores.T, own)) / 2


def clip_loss_cases() -> Iterator[tuple[Tensor, ...]]:
    image_vectors = torch.tensor([[4.0, 3], [0, 2], [-1, 0]])
    text_vectors = torch.tensor([[2.0, 0], [3, 4], [-3, 4]])
    yield image_vectors, text_vectors, torch.tensor(2.0)
    yield torch.randn(5, 7), torch.randn(5, 7), torch.tensor(0.5)
    yield torch.randn(6, 4), torch.randn(6, 4), torch.tensor(3.0)


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1)


def _loss(
    image_vectors: Tensor,
    text_vectors: Tensor,
    log_scale: Tensor,
    *,
    unit: Callable[[Tensor], Tensor] = _unit,
    scale: Callable[[Tensor], Tensor] = torch.exp,
    shares: tuple[float, float] = (0.5, 0.5),
    before: Callable[[Tensor], Tensor] = lambda scores: scores,
    reduction: str = "mean",
) -> Tensor:
    scores = scale(log_scale) * unit(image_vectors) @ unit(text_vectors).T
    own = torch.arange(len(scores))
    rows, columns = (
        F.cross_entropy(before(each), own, reduction=reduction)
        for each in (scores, scores.T)
    )
    return shares[0] * rows + shares[1] * columns


LOSS_MISTAKES = [
    Mistake(
        "one-direction",
        partial(_loss, shares=(1, 0)),
        "Each image chooses among the texts, but no text chooses among the "
        "images. What does the loss do with the columns?",
    ),
    Mistake(
        "one-direction",
        partial(_loss, shares=(0, 1)),
        "Each text chooses among the images, but no image chooses among the "
        "texts. What does the loss do with the rows?",
    ),
    Mistake(
        "directions-added",
        partial(_loss, shares=(1, 1)),
        "Your loss is twice ours. How are the two directions combined?",
    ),
    Mistake(
        "summed-over-batch",
        partial(_loss, reduction="sum"),
        "Your loss is ours times the number of pairs. Should it be a sum?",
    ),
    Mistake(
        "not-normalised",
        partial(_loss, unit=lambda vectors: vectors),
        "Your scores are plain dot products, so a long vector scores high "
        "with everything near it. What makes a dot product a cosine?",
    ),
    Mistake(
        "normalised-across-batch",
        partial(_loss, unit=partial(F.normalize, dim=0)),
        "You normalise each feature across the batch. Which axis holds one "
        "vector's features?",
    ),
    Mistake(
        "wrong-scale",
        partial(_loss, scale=lambda log_scale: log_scale),
        "You multiply by `log_scale` itself. That is the scale's logarithm.",
    ),
    Mistake(
        "wrong-scale",
        partial(_loss, scale=lambda log_scale: (-log_scale).exp()),
        "You divide by the scale, as if it were a temperature. Cosines are "
        "too close together already: should it spread them, or squeeze them?",
    ),
    Mistake(
        "wrong-scale",
        partial(_loss, scale=torch.ones_like),
        "Your scores are the bare cosines, between -1 and 1, so no softmax "
        "of them can be sure of anything. What is `log_scale` for?",
    ),
    Mistake(
        "softmax-before-loss",
        partial(_loss, before=lambda scores: scores.softmax(dim=-1)),
        "The softmax is taken twice. Does `F.cross_entropy` expect "
        "probabilities, or scores?",
    ),
]


def my_nearest_caption(image_vectors: Tensor, text_vectors: Tensor) -> Tensor:
    """For each image, the index of the caption with the highest cosine.

    image_vectors: (images, width)    text_vectors: (captions, width)
    ->  (images,), integers
    """
    raise NotImplementedError


def nearest_caption(image_vectors: Tensor, text_vectors: Tensor) -> Tensor:
    # An image's own length scales its whole row, and cannot change the winner.
    return (image_vectors @ F.normalize(text_vectors, dim=-1).T).argmax(dim=-1)


def nearest_caption_cases() -> Iterator[tuple[Tensor, Tensor]]:
    image_vectors = torch.tensor([[4.0, 1], [1, 3], [-5, -1], [2, 3]])
    yield image_vectors, torch.tensor([[1.0, 0], [6, 6], [-0.5, 2]])
    lengths = 3 * torch.rand(7, 1) + 0.1
    yield torch.randn(30, 5), lengths * torch.randn(7, 5)
    yield torch.randn(1, 4), torch.randn(3, 4)


CAPTION_MISTAKES = [
    Mistake(
        "not-normalised",
        lambda images, texts: (images @ texts.T).argmax(dim=-1),
        "A caption with a long vector wins images that point elsewhere. "
        "Training compared directions alone. What must you divide by?",
    ),
    Mistake(
        "argmax-axis",
        lambda images, texts: (_unit(images) @ _unit(texts).T).argmax(dim=0),
        "You find the best image for each caption, which is image search. "
        "Along which axis do the captions run?",
    ),
    Mistake(
        "distance-not-cosine",
        lambda images, texts: torch.cdist(images, texts).argmin(dim=-1),
        "You pick the caption at the least distance, which depends on the "
        "vectors' lengths. What did the loss compare?",
    ),
    Mistake(
        "least-similar",
        lambda images, texts: (images @ _unit(texts).T).argmin(dim=-1),
        "You pick the caption that fits worst. Is a cosine a distance, or a "
        "similarity?",
    ),
]

EXERCISES = [
    Exercise(
        "patchify",
        stub=my_patchify,
        solution=patchify,
        cases=patchify_cases,
        mistakes=PATCHIFY_MISTAKES,
    ),
    Exercise(
        "patch_tokens",
        stub=my_patch_tokens,
        solution=patch_tokens,
        cases=patch_tokens_cases,
        mistakes=TOKEN_MISTAKES,
    ),
    Exercise(
        "clip_loss",
        stub=my_clip_loss,
        solution=clip_loss,
        cases=clip_loss_cases,
        mistakes=LOSS_MISTAKES,
    ),
    Exercise(
        "nearest_caption",
        stub=my_nearest_caption,
        solution=nearest_caption,
        cases=nearest_caption_cases,
        mistakes=CAPTION_MISTAKES,
        gradients=False,
    ),
]
