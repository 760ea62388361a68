"""Exercises for chapter 18, Was attention all you needed?"""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models import Transformer, TransformerConfig


def my_convolve(x: Tensor, w: Tensor, dilation: int, causal: bool) -> Tensor:
    """Give each token the sum over its window of x[i + offset] @ w[t].

    w[0] meets the leftmost token. A causal window ends at token i; any
    other is centred on it. Beyond the sentence, x is 0.
    x: (batch, length, width), w: (kernel, width, out), with an odd kernel
    ->  (batch, length, out)
    """
    raise NotImplementedError


def convolve(x: Tensor, w: Tensor, dilation: int, causal: bool) -> Tensor:
    length, span = x.size(1), (len(w) - 1) * dilation
    before = span if causal else span // 2
    padded = nn.functional.pad(x, (0, 0, before, span - before))
    starts = range(0, span + 1, dilation)
    windows = torch.cat([padded[:, at : at + length] for at in starts], -1)
    return windows @ w.flatten(0, 1)


def convolve_cases() -> Iterator[tuple[Tensor, Tensor, int, bool]]:
    x = torch.arange(1.0, 6).view(1, 5, 1)
    w = torch.tensor([100.0, 10, 1]).view(3, 1, 1)
    for dilation, causal in [(1, False), (1, True), (2, True), (2, False)]:
        yield x, w, dilation, causal
    yield torch.randn(2, 9, 4), torch.randn(3, 4, 6), 2, False
    yield torch.randn(2, 7, 4), torch.randn(5, 4, 6), 3, True
    yield torch.randn(2, 1, 4), torch.randn(3, 4, 6), 1, False
    yield torch.randn(2, 3, 4), torch.randn(1, 4, 6), 2, True


def my_receptive_field(kernel: int, dilations: list[int]) -> int:
    """How many tokens one output of a stack of convolutions spans.

    Count from the first that it depends on to the last, both included.
    There is one layer for each dilation.
    """
    raise NotImplementedError


def receptive_field(kernel: int, dilations: list[int]) -> int:
    return 1 + (kernel - 1) * sum(dilations)


def receptive_field_cases() -> list[tuple[int, list[int]]]:
    return [(3, [1, 1]), (3, [1]), (3, [1, 2, 4]), (5, [1, 3, 3, 7]), (1, [2])]


def my_swap_mixers(model: Transformer, make: Callable) -> Transformer:
    """A copy of a Transformer with every self-attention replaced.

    make(causal) returns a new module. Leave the original as it is.
    """
    raise NotImplementedError


def swap_mixers(model: Transformer, make: Callable) -> Transformer:
    rival = copy.deepcopy(model)
    for stack, causal in [(rival.encoder, False), (rival.decoder, True)]:
        for layer in stack:
            layer.self_attention = make(causal)
    return rival


class _Mixer(nn.Module):
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal


def _kind(module: object) -> str:
    if not isinstance(module, _Mixer):
        return "attention"
    return "new, causal" if module.causal else "new, not causal"


def observe_swap(answer: Any, encoders: int, decoders: int) -> dict[str, Any]:
    model = Transformer(TransformerConfig(7, 4, 2, 6, encoders, decoders))
    rival = answer(model, _Mixer)
    if not isinstance(rival, Transformer):
        raise LabError("Return the copy of the model, with its new parts.")
    new = [layer.self_attention for layer in (*rival.encoder, *rival.decoder)]
    old = [layer.self_attention for layer in (*model.encoder, *model.decoder)]
    return {
        "encoder's mixers": [_kind(part) for part in new[:encoders]],
        "decoder's mixers": [_kind(part) for part in new[encoders:]],
        "cross-attention": [_kind(x.cross_attention) for x in rival.decoder],
        "number of different mixers": len(set(new)),
        "original's mixers": [_kind(part) for part in old],
        "number of parameters shared with the original": len(
            set(model.parameters()) & set(rival.parameters())
        ),
    }


def my_seed_gap(variant: Tensor, base: Tensor) -> tuple[Tensor, Tensor]:
    """The variant's mean score minus the base's, and its standard error.

    variant: (runs,), base: (other runs,)  ->  gap: (), error: ()
    """
    raise NotImplementedError


def seed_gap(variant: Tensor, base: Tensor) -> tuple[Tensor, Tensor]:
    variance = variant.var() / len(variant) + base.var() / len(base)
    return variant.mean() - base.mean(), variance.sqrt()


def seed_gap_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([20.0, 26]), torch.tensor([21.0, 29])
    yield 25 + torch.randn(3), 20 + 2 * torch.randn(5)


def _rolled(x: Tensor, w: Tensor, dilation: int, causal: bool) -> Tensor:
    own = len(w) - 1 if causal else len(w) // 2
    terms = [x.roll((own - t) * dilation, 1) @ w[t] for t in range(len(w))]
    return torch.stack(terms).sum(dim=0)


def _looks_ahead(x: Tensor, w: Tensor, dilation: int, causal: bool) -> Tensor:
    return convolve(x.flip(1), w.flip(0), dilation, causal).flip(1)


def _one_late(x: Tensor, w: Tensor, dilation: int, causal: bool) -> Tensor:
    if causal:
        x = nn.functional.pad(x, (0, 0, dilation, 0))[:, : x.size(1)]
    return convolve(x, w, dilation, causal)


def _in_place(model: Transformer, make: Callable) -> nn.Module:
    for stack, causal in [(model.encoder, False), (model.decoder, True)]:
        for layer in stack:
            layer.self_attention = make(causal)
    return model


def _shared(model: Transformer, make: Callable) -> nn.Module:
    return swap_mixers(model, {c: make(c) for c in (False, True)}.get)


def _encoder_only(model: Transformer, make: Callable) -> nn.Module:
    rival = swap_mixers(model, make)
    rival.decoder = copy.deepcopy(model.decoder)
    return rival


def _cross_too(model: Transformer, make: Callable) -> nn.Module:
    rival = swap_mixers(model, make)
    for layer in rival.decoder:
        layer.cross_attention = make(True)
    return rival


def _gap_with(error: Callable[[Tensor, Tensor], Tensor]) -> Callable:
    return lambda a, b: (a.mean() - b.mean(), error(a, b))


EXERCISES = [
    Exercise(
        "convolve",
        stub=my_convolve,
        solution=convolve,
        cases=convolve_cases,
        mistakes=[
            Mistake(
                "kernel-flipped",
                lambda x, w, by, causal: convolve(x, w.flip(0), by, causal),
                "Your windows are right, but read from right to left. Which "
                "token should `w[0]` meet?",
            ),
            Mistake(
                "future-visible",
                lambda x, w, by, _: convolve(x, w, by, False),
                "Your causal window is still centred, so a decoder would see "
                "the next word. On which side do all the zeros belong?",
            ),
            Mistake(
                "future-visible",
                _looks_ahead,
                "Your causal window starts at token i, and should end there. "
                "On which side do the zeros belong?",
            ),
            Mistake(
                "always-causal",
                lambda x, w, by, _: convolve(x, w, by, True),
                "Your window always ends at token i. An encoder's should "
                "reach as far to the right as to the left.",
            ),
            Mistake(
                "own-token-hidden",
                _one_late,
                "Your causal window stops short of token i. The target is "
                "shifted already, so a token may see itself.",
            ),
            Mistake(
                "dilation-ignored",
                lambda x, w, _, causal: convolve(x, w, 1, causal),
                "Your windows always hold next-door neighbours. How far "
                "apart should they be with a dilation of 2?",
            ),
            Mistake(
                "window-wraps",
                _rolled,
                "Your windows wrap round the sentence, as `roll` and negative "
                "indices do. What should lie beyond its ends?",
            ),
        ],
    ),
    Exercise(
        "receptive_field",
        stub=my_receptive_field,
        solution=receptive_field,
        cases=receptive_field_cases,
        gradients=False,
        mistakes=[
            Mistake(
                "own-token-missing",
                lambda kernel, dilations: (kernel - 1) * sum(dilations),
                "That is the distance from the first token to the last. How "
                "many tokens is that, with both ends included?",
            ),
            Mistake(
                "overlap-counted",
                lambda kernel, dilations: kernel * sum(dilations),
                "You count a whole window for each layer, but one of its "
                "tokens was in view already. How many does a layer add?",
            ),
            Mistake(
                "windows-multiplied",
                lambda kernel, dilations: kernel ** len(dilations),
                "You count the routes, and many of them end at the same "
                "token. Draw two plain layers, and count the tokens.",
            ),
            Mistake(
                "dilation-ignored",
                lambda kernel, dilations: 1 + (kernel - 1) * len(dilations),
                "That is right for plain layers. How much further does a "
                "layer reach when its dilation is 4?",
            ),
            Mistake(
                "one-side-only",
                lambda kernel, dilations: 1 + kernel // 2 * sum(dilations),
                "You count one side of a centred window. Count both.",
            ),
        ],
    ),
    Exercise(
        "swap_mixers",
        stub=my_swap_mixers,
        solution=swap_mixers,
        cases=lambda: [(2, 3), (3, 1)],
        observe=observe_swap,
        gradients=False,
        mistakes=[
            Mistake(
                "original-changed",
                _in_place,
                "You change the model that you were given, so there is no "
                "base left to compare with. Copy it first, and deeply: a "
                "shallow copy shares its layers.",
            ),
            Mistake(
                "mixer-shared",
                _shared,
                "The layers of a stack all hold the same module, and so the "
                "same parameters. How often should you call `make`?",
            ),
            Mistake(
                "future-visible",
                lambda model, make: swap_mixers(model, lambda _: make(False)),
                "Your decoder's new parts are not causal, so they would read "
                "the word that they must predict.",
            ),
            Mistake(
                "always-causal",
                lambda model, make: swap_mixers(model, lambda _: make(True)),
                "Your encoder's new parts are causal. The whole source is "
                "known, so it may look both ways.",
            ),
            Mistake(
                "stacks-swapped",
                lambda model, make: swap_mixers(model, lambda c: make(not c)),
                "Your encoder is causal and your decoder is not. Which of "
                "them must not look ahead?",
            ),
            Mistake(
                "decoder-forgotten",
                _encoder_only,
                "Only your encoder has changed. The decoder's layers have "
                "self-attention too.",
            ),
            Mistake(
                "cross-attention-replaced",
                _cross_too,
                "You replace cross-attention too, which is the decoder's only "
                "way to the source. Change one thing.",
            ),
        ],
    ),
    Exercise(
        "seed_gap",
        stub=my_seed_gap,
        solution=seed_gap,
        cases=seed_gap_cases,
        outputs=("gap", "error"),
        gradients=False,
        mistakes=[
            Mistake(
                "gap-reversed",
                lambda variant, base: seed_gap(base, variant),
                "Your gap has the wrong sign. A variant that is worse than "
                "the base should get a negative one.",
            ),
            Mistake(
                "runs-not-counted",
                _gap_with(lambda a, b: (a.var() + b.var()).sqrt()),
                "That is the error of one run against one run. A mean of "
                "several runs varies less. Where does the formula use the "
                "numbers of runs?",
            ),
            Mistake(
                "errors-added",
                _gap_with(
                    lambda a, b: (
                        a.std() / math.sqrt(len(a))
                        + b.std() / math.sqrt(len(b))
                    )
                ),
                "You add the two means' errors. It is their squares that add.",
            ),
            Mistake(
                "base-taken-as-exact",
                _gap_with(lambda a, _: a.std() / math.sqrt(len(a))),
                "You use only the variant's variance. The base's scores vary "
                "too.",
            ),
            Mistake(
                "variance-biased",
                _gap_with(
                    lambda a, b: (
                        a.var(correction=0) / len(a)
                        + b.var(correction=0) / len(b)
                    ).sqrt()
                ),
                "Your variances divide by the number of runs, as NumPy's do, "
                "and so come out too small. Divide by one fewer.",
            ),
            Mistake(
                "root-missing",
                _gap_with(lambda a, b: seed_gap(a, b)[1] ** 2),
                "That is the variance of the gap. What is left to do, for "
                "an error in the units of the score?",
            ),
        ],
    ),
]
