"""Exercises for chapter 10, The decoder."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

from transformer_lab.exercises import Convention, Exercise, Mistake
from transformer_lab.models.layers import DecoderLayer
from transformer_lab.models.masks import causal_mask, padding_mask
from transformer_lab.tokens import BOS, EOS, PAD


def my_shifted_right(labels: Tensor) -> Tensor:
    """Make the decoder's input from the tokens that it should predict.

    labels: (batch, length), each row a sentence, then EOS, then any PAD
    ->  (batch, length), each row starting with BOS
    """
    raise NotImplementedError


def shifted_right(labels: Tensor) -> Tensor:
    start = torch.full_like(labels[:, :1], BOS)  # (batch, 1)
    rest = labels[:, :-1]  # (batch, length - 1)
    return torch.cat([start, rest], dim=1)


def shifted_right_cases() -> Iterator[Tensor]:
    yield torch.tensor([[7, 8, EOS]])
    yield torch.tensor([[7, 8, 9, 5, EOS], [6, 4, EOS, PAD, PAD]])
    yield torch.tensor([[EOS], [EOS], [EOS]])


def _without_eos(labels: Tensor) -> Tensor:
    return shifted_right(labels.masked_fill(labels == EOS, PAD))


def _after_bos(tokens: Tensor) -> Tensor:
    return torch.cat([torch.full((len(tokens), 1), BOS), tokens], dim=1)


SHIFT_MISTAKES = [
    Mistake(
        "target-shift",
        lambda labels: labels,
        "Your input equals the labels, so each position reads the token that "
        "it must predict. What should position 0 read?",
    ),
    Mistake(
        "target-shift",
        lambda labels: _after_bos(labels[:, 1:]),
        "BOS has replaced the first word, and every other position still "
        "reads its own label. Which end should lose a token?",
    ),
    Mistake(
        "target-shift",
        _after_bos,
        "Your input is one token longer than the labels. Is there anything "
        "for the last of its tokens to predict?",
    ),
    Mistake(
        "target-shift",
        lambda labels: labels[:, :-1],
        "Your input is one token short, and starts with the first word. "
        "What does the decoder read in order to predict that word?",
    ),
    Mistake(
        "target-shift",
        lambda labels: labels.roll(1, dims=1),
        "The tokens have moved the right way, but the last one has moved to "
        "the front. What belongs there?",
    ),
]


def my_causal_mask(queries: int, keys: int) -> Tensor:
    """Let each query attend to its own position and the earlier ones.

    The queries are the last `queries` positions of the keys.
    ->  (queries, keys), boolean, True = may attend
    """
    raise NotImplementedError


def causal_mask_cases() -> list[tuple[int, int]]:
    return [(3, 3), (6, 6), (1, 1), (2, 5), (1, 4)]


def _band(queries: int, keys: int, diagonal: int) -> Tensor:
    return torch.ones(queries, keys, dtype=torch.bool).tril(diagonal)


CAUSAL_MISTAKES = [
    Mistake(
        "future-leak",
        lambda q, k: _band(q, k, k),
        "Your mask allows everything, so each position can read its label "
        "from the position after it. Which keys lie in a query's future?",
    ),
    Mistake(
        "future-leak",
        lambda q, k: _band(q, k, k - q + 1),
        "Each query sees one key too many, and that key holds its label. "
        "How many keys should the first of three queries see?",
    ),
    *(
        Mistake(
            "future-leak",
            answer,
            "Your triangle is upside down: each query sees itself and the "
            "future. Rows are queries. How many keys may row 0 use?",
        )
        for answer in (
            lambda q, k: ~_band(q, k, k - q - 1),
            lambda q, k: ~_band(q, k, -1),
        )
    ),
    *(
        Mistake(
            "mask-inverted",
            answer,
            "Your mask is True exactly at the future, as `nn.Transformer` "
            "would want it. What does True mean in this course?",
        )
        for answer in (
            lambda q, k: ~causal_mask(q, k),
            lambda q, k: ~_band(q, k, 0),
        )
    ),
    *(
        Mistake(
            "own-position-hidden",
            answer,
            "No query may see its own position, which leaves the first with "
            "no key at all. After the shift, is a position's own input the "
            "token that it must predict?",
        )
        for answer in (
            lambda q, k: _band(q, k, k - q - 1),
            lambda q, k: _band(q, k, -1),
        )
    ),
    Mistake(
        "cache-offset",
        lambda q, k: _band(q, k, 0),
        "Square masks are right. With fewer queries than keys, yours treats "
        "the queries as the first positions, but they are the last. Which "
        "keys may the very last query see?",
    ),
    Mistake(
        "mask-not-boolean",
        lambda q, k: causal_mask(q, k).float(),
        "The pattern is right, but it is made of floats, which torch would "
        "add to the scores, hiding nothing. Which dtype does a mask have?",
    ),
]


def my_padding_mask(tokens: Tensor) -> Tensor:
    """Let every head and query attend to the real tokens only.

    tokens: (batch, keys), with PAD (id 0) after each sentence
    ->  boolean, broadcasts to (batch, heads, queries, keys)
    """
    raise NotImplementedError


def padding_mask_cases() -> Iterator[Tensor]:
    yield torch.tensor([[7, 8, EOS], [9, EOS, PAD]])
    yield torch.tensor([[5, 1, 6, EOS, PAD], [EOS, PAD, PAD, PAD, PAD]])
    yield torch.tensor([[BOS, 4, 5, 6]])
    yield torch.tensor([[EOS], [EOS]])


def _rows_too(tokens: Tensor) -> Tensor:
    return padding_mask(tokens) & padding_mask(tokens).mT


PADDING_MISTAKES = [
    Mistake(
        "mask-inverted",
        lambda tokens: ~padding_mask(tokens),
        "Your mask is True at the padding, so the model would attend to "
        "nothing else. What does True mean in this course?",
    ),
    Mistake(
        "padding-attended",
        lambda tokens: padding_mask(tokens) | True,
        "Your mask hides nothing. Which id does the padding have?",
    ),
    Mistake(
        "query-rows-masked",
        lambda tokens: padding_mask(tokens).mT,
        "Your mask runs along the queries, so it hides whole rows and leaves "
        "the padding's keys visible. Which axis holds the keys?",
    ),
    Mistake(
        "query-rows-masked",
        _rows_too,
        "You hide the padding's rows as well as its columns. Such a row has "
        "no key left, and in cross-attention the queries are not even from "
        "this sentence. Does the mask need to depend on the query?",
    ),
    Mistake(
        "mask-axes",
        lambda tokens: tokens != PAD,
        "Your mask is (batch, keys). Broadcasting lines axes up from the "
        "right, so its batch axis would line up with the queries. Which two "
        "axes are missing?",
    ),
    Mistake(
        "mask-axes",
        lambda tokens: (tokens != PAD)[:, None],
        "Your mask has three axes, so its batch would line up with the "
        "heads. How many axes do the scores have?",
    ),
    Mistake(
        "real-token-hidden",
        lambda tokens: (tokens > EOS)[:, None, None],
        "You hide every special token, but the model needs to see EOS and "
        "UNK. Which one id is not part of the sentence?",
    ),
]


def my_decoder_layer(
    layer: DecoderLayer, x: Tensor, memory: Tensor, source: Tensor
) -> Tensor:
    """Run one decoder layer from its parts, making the masks yourself.

    layer.self_attention(for_queries, for_keys_and_values, mask)
    layer.cross_attention(for_queries, for_keys_and_values, mask)
    layer.feed_forward(y)
    layer.residuals[i](x, sublayer), for i = 0, 1, 2

    x: (batch, m, width)    memory: (batch, n, width)
    source: (batch, n), the source's token ids  ->  (batch, m, width)
    """
    raise NotImplementedError


def decoder_layer(
    layer: DecoderLayer, x: Tensor, memory: Tensor, source: Tensor
) -> Tensor:
    earlier = causal_mask(x.size(1), x.size(1))
    real = padding_mask(source)
    first, second, third = layer.residuals
    x = first(x, lambda y: layer.self_attention(y, y, earlier))
    x = second(x, lambda y: layer.cross_attention(y, memory, real))
    return third(x, layer.feed_forward)


def decoder_layer_cases() -> Iterator[tuple[Tensor, ...]]:
    # Equal lengths come first: there a misplaced mask raises no error.
    for m, source in [
        (3, [[7, EOS, PAD]]),
        (3, [[7, 8, 9, 6, EOS], [5, EOS, PAD, PAD, PAD]]),
        (1, [[7, 8, EOS], [5, EOS, PAD]]),
    ]:
        batch, n = len(source), len(source[0])
        x, memory = torch.randn(batch, m, 4), torch.randn(batch, n, 4)
        yield x, memory, torch.tensor(source)


def observe_decoder_layer(
    answer: Callable[..., Any], x: Tensor, memory: Tensor, source: Tensor
) -> Any:
    layer = DecoderLayer(width=4, heads=2, hidden=6)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.7)  # no two norms alike
    return answer(layer, x, memory, source)


def _miswired(
    fault: str, layer: DecoderLayer, x: Tensor, memory: Tensor, source: Tensor
) -> Tensor:
    """A decoder layer with the one fault named."""
    earlier, real = causal_mask(x.size(1), x.size(1)), padding_mask(source)
    first, second, third = layer.residuals
    if fault == "one residual":
        second = third = first
    if fault == "first residual twice":
        second = first
    if fault == "second residual twice":
        third = second
    own_mask = {"no causal mask": None, "masks swapped": real}
    cross_mask = {
        "no padding mask": None,
        "masks swapped": earlier,
        "causal twice": earlier,
        "no memory": None,
    }

    def own(y: Tensor) -> Tensor:
        attended = x if fault == "keys not normed" else y
        return layer.self_attention(y, attended, own_mask.get(fault, earlier))

    def cross(y: Tensor) -> Tensor:
        part = layer.cross_attention
        if fault == "one attention":
            part = layer.self_attention
        if fault == "memory asks":
            return part(memory, y, real)
        if fault == "memory normed":
            return part(y, second.get_submodule("norm")(memory), real)
        attended = y if fault.startswith("no memory") else memory
        return part(y, attended, cross_mask.get(fault, real))

    return third(second(first(x, own), cross), layer.feed_forward)


LAYER_MISTAKES = [
    Mistake(name, partial(_miswired, fault), message)
    for name, fault, message in [
        (
            "future-leak",
            "no causal mask",
            "A position's output depends on the target tokens after it. "
            "Which of the two attentions needs the causal mask?",
        ),
        (
            "padding-attended",
            "no padding mask",
            "The source's padding changes your output. What is `source` for?",
        ),
        (
            "cross-attention-wiring",
            "masks swapped",
            "Your two masks are swapped. A mask hides keys: which sentence "
            "do each attention's keys come from?",
        ),
        (
            "cross-attention-wiring",
            "causal twice",
            "Cross-attention has the causal mask, so the first German word "
            "sees only the first English one. Does any real source token "
            "need to be hidden?",
        ),
        *(
            (
                "cross-attention-wiring",
                fault,
                "Your output does not depend on `memory`, so the decoder "
                "never sees the source. Where should the second attention "
                "get its keys and values?",
            )
            for fault in ("no memory", "no memory, masked")
        ),
        (
            "cross-attention-wiring",
            "memory asks",
            "Your queries come from the memory, which gives a row for each "
            "source token. Which sentence should the queries come from?",
        ),
        (
            "shared-by-accident",
            "one attention",
            "You call `self_attention` twice. Cross-attention has its own "
            "matrices: which part holds them?",
        ),
        (
            "shared-by-accident",
            "one residual",
            "All three steps use the first residual, and so one norm. How "
            "many does the layer have?",
        ),
        *(
            (
                "shared-by-accident",
                fault,
                "Two of your steps use the same residual, and so share a "
                "norm. Which index does each step give `layer.residuals`?",
            )
            for fault in ("first residual twice", "second residual twice")
        ),
        (
            "residual-misplaced",
            "keys not normed",
            "Self-attention's queries come from the normed input, but its "
            "keys and values from `x` itself. What does the residual pass to "
            "your sublayer?",
        ),
        (
            "memory-normed-twice",
            "memory normed",
            "You put `memory` through this layer's norm, but the encoder's "
            "final norm has already normalised it. Which tensor should the "
            "decoder's norms be applied to?",
        ),
    ]
]


def _norm_bypassed(
    reads: str, layer: DecoderLayer, x: Tensor, memory: Tensor, source: Tensor
) -> Tensor:
    """A decoder layer whose lambdas read `x` in place of their `y`.

    `reads` has a letter each for self-attention's queries, its keys,
    cross-attention's queries and the feed-forward network's input.
    """

    def read(place: int, y: Tensor) -> Tensor:
        return x if reads[place] == "x" else y

    earlier, real = causal_mask(x.size(1), x.size(1)), padding_mask(source)
    own, cross = layer.self_attention, layer.cross_attention
    first, second, third = layer.residuals
    x = first(x, lambda y: own(read(0, y), read(1, y), earlier))
    x = second(x, lambda y: cross(read(2, y), memory, real))
    return third(x, lambda y: layer.feed_forward(read(3, y)))


LAYER_MISTAKES += [
    Mistake(
        "norm-bypassed",
        partial(_norm_bypassed, reads),
        "A sublayer reads `x` itself, so the norm before it is skipped. The "
        "residual calls your function with the normed tensor: does each "
        "`lambda` use its own argument?",
    )
    for reads in map("".join, product("xy", repeat=4))
    if reads not in ("yyyy", "yxyy")  # the second is "keys not normed"
]

EXERCISES = [
    Exercise(
        "shifted_right",
        stub=my_shifted_right,
        solution=shifted_right,
        cases=shifted_right_cases,
        mistakes=SHIFT_MISTAKES,
        conventions=[
            Convention(
                "eos-dropped",
                _without_eos,
                "You put PAD where a short row would keep its EOS. The label "
                "there is PAD, so the loss is the same.",
            )
        ],
    ),
    Exercise(
        "causal_mask",
        stub=my_causal_mask,
        solution=causal_mask,
        cases=causal_mask_cases,
        mistakes=CAUSAL_MISTAKES,
    ),
    Exercise(
        "padding_mask",
        stub=my_padding_mask,
        solution=padding_mask,
        cases=padding_mask_cases,
        mistakes=PADDING_MISTAKES,
    ),
    Exercise(
        "decoder_layer",
        stub=my_decoder_layer,
        solution=decoder_layer,
        cases=decoder_layer_cases,
        observe=observe_decoder_layer,
        mistakes=LAYER_MISTAKES,
    ),
]
