"""Exercises for chapter 11, The whole model."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.models.embeddings import embed, output_logits
from transformer_lab.models.layers import DecoderLayer, EncoderLayer
from transformer_lab.models.masks import causal_mask, padding_mask
from transformer_lab.tokens import BOS, EOS, PAD


def my_layer_stacks(
    width: int, heads: int, hidden: int, layers: int
) -> tuple[nn.ModuleList, nn.ModuleList]:
    """Return (encoder, decoder), each a stack of `layers` layers.

    The parts are EncoderLayer(width, heads, hidden) and
    DecoderLayer(width, heads, hidden).
    """
    raise NotImplementedError


def layer_stacks(
    width: int, heads: int, hidden: int, layers: int
) -> tuple[nn.ModuleList, nn.ModuleList]:
    encoder, decoder = nn.ModuleList(), nn.ModuleList()
    for _ in range(layers):  # each call makes a layer with new parameters
        encoder.append(EncoderLayer(width, heads, hidden))
        decoder.append(DecoderLayer(width, heads, hidden))
    return encoder, decoder


def observe_layer_stacks(
    answer: Callable[..., Any],
    width: int,
    heads: int,
    hidden: int,
    layers: int,
) -> Any:
    stacks = answer(width, heads, hidden, layers)
    if stacks is None:
        return None
    if not isinstance(stacks, tuple | list) or len(stacks) != 2:
        raise LabError("Return the two stacks, as (encoder, decoder).")
    # Set them on a model, and see what its optimiser would be given.
    model = nn.Module()
    model.encoder, model.decoder = stacks
    return {
        "layers": [[type(each).__name__ for each in side] for side in stacks],
        "heads": [part.heads for part in model.modules() if _attends(part)],
        "parameters": sum(p.numel() for p in model.parameters()),
    }


def _attends(part: nn.Module) -> bool:
    return hasattr(part, "heads")


def _one_layer_reused(sides: tuple[int, ...], *sizes: int) -> Any:
    stacks = list(layer_stacks(*sizes))
    for side in sides:
        stacks[side] = nn.ModuleList([stacks[side][0]] * len(stacks[side]))
    return tuple(stacks)


STACK_MISTAKES = [
    *(
        Mistake(
            "shared-by-accident",
            partial(_one_layer_reused, sides),
            f"{which} has the right length, but the parameters of a single "
            "layer: every entry is the same object. How many times does "
            f"your code call `{part}`?",
        )
        for sides, which, part in [
            ((0, 1), "Each stack", "EncoderLayer"),
            ((0,), "The encoder", "EncoderLayer"),
            ((1,), "The decoder", "DecoderLayer"),
        ]
    ),
    Mistake(
        "layers-unregistered",
        lambda *sizes: tuple(list(stack) for stack in layer_stacks(*sizes)),
        "A model that holds these stacks finds no parameters in them, so "
        "they would be neither trained nor saved. Which kind of list does a "
        "module look inside?",
    ),
    Mistake(
        "outputs-swapped",
        lambda *sizes: layer_stacks(*sizes)[::-1],
        "Both stacks are right, in the wrong order. See the docstring for "
        "which comes first.",
    ),
]


def my_forward_pass(
    model: Transformer, source: Tensor, target: Tensor
) -> Tensor:
    """Score the token that follows each position of the target.

    model.embedding.weight: the table
    model.positions(x): returns x with the positions added
    model.encoder: layers, each called as layer(x, source_mask)
    model.decoder: layer(x, memory, target_mask, source_mask)
    model.encoder_norm(x), model.decoder_norm(x): the final norms

    source: (batch, n), target: (batch, m)  ->  (batch, m, vocabulary)
    """
    raise NotImplementedError


def forward_pass(model: Transformer, source: Tensor, target: Tensor) -> Tensor:
    table = model.embedding.weight
    source_mask = padding_mask(source)
    target_mask = causal_mask(target.size(1), target.size(1))

    x = model.positions(embed(source, table))
    for layer in model.encoder:
        x = layer(x, source_mask)
    memory = model.encoder_norm(x)

    y = model.positions(embed(target, table))
    for layer in model.decoder:
        y = layer(y, memory, target_mask, source_mask)
    return output_logits(model.decoder_norm(y), table)


def forward_pass_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[4, EOS, PAD]]), torch.tensor([[BOS, 5, 6]])
    yield (
        torch.tensor([[4, 5, 6, 4, EOS], [6, EOS, PAD, PAD, PAD]]),
        torch.tensor([[BOS, 6, 5], [BOS, 4, 4]]),
    )
    yield torch.tensor([[5, EOS], [EOS, PAD]]), torch.tensor([[BOS], [BOS]])


def observe_forward_pass(
    answer: Callable[..., Any], source: Tensor, target: Tensor
) -> Any:
    model = Transformer(TransformerConfig(7, 8, 2, 6, 2, 2, dropout=0.0))
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)  # no two norms alike
    logits = answer(model, source, target)
    if not isinstance(logits, Tensor):
        return logits
    if logits.requires_grad:
        logits.sin().sum().backward()
    return {"logits": logits, "table's gradient": model.embedding.weight.grad}


def _misassembled(
    fault: str, model: Transformer, source: Tensor, target: Tensor
) -> Tensor:
    """The forward pass, with the one fault named."""
    table, m = model.embedding.weight, target.size(1)
    source_mask = padding_mask(source)
    target_mask = None if fault == "no causal mask" else causal_mask(m, m)

    def start(tokens: Tensor, side: str) -> Tensor:
        rows = table.detach() if "lookup detached" in fault else table
        x = rows[tokens] if fault == "unscaled" else embed(tokens, rows)
        if fault == "embedding added again":
            return x + model.positions(x)
        return x if f"no {side} positions" in fault else model.positions(x)

    def finish(x: Tensor, side: str) -> Tensor:
        norm = getattr(model, f"{side}_norm")
        return x if f"no {side} norm" in fault else norm(x)

    x, outputs = start(source, "source"), []
    for layer in model.encoder:
        x = layer(x, None if fault == "no encoder mask" else source_mask)
        outputs.append(x)
    y = start(target, "target")
    memory_mask = None if fault == "no memory mask" else source_mask
    if fault == "memory normed twice":
        x = model.encoder_norm(x)
    for layer, level in zip(model.decoder, outputs, strict=True):
        memory = finish(level if fault == "level by level" else x, "encoder")
        if fault == "memory normed in the loop":
            x = memory
        y = layer(y, memory, target_mask, memory_mask)
    rows = table.detach() if "logits detached" in fault else table
    logits = output_logits(finish(y, "decoder"), rows)
    return logits.softmax(-1) if fault == "softmax" else logits


FORWARD_MISTAKES = [
    Mistake(name, partial(_misassembled, fault), message)
    for name, faults, message in [
        (
            "future-leak",
            ["no causal mask"],
            "The logits at a position depend on the target tokens after it. "
            "What should `target_mask` be?",
        ),
        (
            "padding-attended",
            ["no encoder mask"],
            "The decoder ignores the source's padding, but the encoder has "
            "already mixed it into the real tokens. Which layers need the "
            "padding mask?",
        ),
        (
            "padding-attended",
            ["no memory mask"],
            "The encoder ignores the source's padding, but cross-attention "
            "reads it from the memory. Which layers need the padding mask?",
        ),
        (
            "embedding-added-twice",
            ["embedding added again"],
            "Each token's embedding is counted twice. Does "
            "`model.positions(x)` return the positions alone?",
        ),
        (
            "positions-missing",
            [
                "no source positions",
                "no target positions",
                "no source positions, no target positions",
            ],
            "At least one stack is not told the positions of its tokens. "
            "Follow both sentences up the drawing: what is added to each?",
        ),
        (
            "embedding-unscaled",
            ["unscaled"],
            "You use the table's rows as they are, so they are too small "
            "compared with the positions. What does `embed` do after the "
            "lookup?",
        ),
        (
            "final-norm-missing",
            [
                "no encoder norm",
                "no decoder norm",
                "no encoder norm, no decoder norm",
            ],
            "At least one stack's output is used as the last layer left it. "
            "What comes after each stack in the drawing?",
        ),
        (
            "memory-normed-twice",
            ["memory normed twice", "memory normed in the loop"],
            "The memory goes through the encoder's final norm more than "
            "once. A norm has a gain and a bias, so a second pass changes "
            "it. How many times does the drawing apply it?",
        ),
        (
            "table-detached",
            [
                "lookup detached",
                "logits detached",
                "lookup detached, logits detached",
            ],
            "The logits are right, but the table misses the gradient from at "
            "least one of its three uses. They are tied, and all three "
            "should train it. Look for `.detach()` or `.data`.",
        ),
        (
            "cross-attention-wiring",
            ["level by level"],
            "Each decoder layer reads the encoder layer of the same number. "
            "From how many places in the encoder does the memory come?",
        ),
        (
            "softmax-before-loss",
            ["softmax"],
            "You return probabilities, and the loss would take their softmax "
            "again. What does the docstring ask for?",
        ),
    ]
    for fault in faults
]


def my_parameter_count(
    vocabulary: int, width: int, hidden: int, layers: int
) -> int:
    """Count the parameters of the model in the drawing, by arithmetic.

    It has `layers` encoder layers and as many decoder layers.
    """
    raise NotImplementedError


def parameter_count(
    vocabulary: int, width: int, hidden: int, layers: int
) -> int:
    attention = 4 * (width * width + width)
    feed_forward = 2 * width * hidden + hidden + width
    norm = 2 * width
    encoder_layer = attention + feed_forward + 2 * norm
    decoder_layer = 2 * attention + feed_forward + 3 * norm
    stacks = layers * (encoder_layer + decoder_layer) + 2 * norm
    return vocabulary * width + stacks


def _miscounted(error: Callable[..., int]) -> Callable[..., int]:
    return lambda *sizes: parameter_count(*sizes) + error(*sizes)


COUNT_MISTAKES = [
    Mistake(name, _miscounted(error), message)
    for name, error, message in [
        (
            "table-counted-again",
            lambda v, d, f, n: v * d,
            "You count the embedding table twice. How many tables are there?",
        ),
        (
            "table-counted-again",
            lambda v, d, f, n: 2 * v * d,
            "You count the embedding table once for each of its three uses. "
            "How many tables are there?",
        ),
        (
            "biases-missing",
            lambda v, d, f, n: -n * (14 * d + 2 * f),
            "Your matrices and norms are right. What else does each "
            "`nn.Linear` hold?",
        ),
        (
            "biases-missing",
            lambda v, d, f, n: -n * 12 * d,
            "You are missing one vector for each of attention's matrices. "
            "What else does each `nn.Linear` hold?",
        ),
        *(
            (
                "bias-size",
                error,
                "You give the feed-forward network's two biases the same "
                "size. How many outputs does each of its matrices have?",
            )
            for error in (
                lambda v, d, f, n: 2 * n * (f - d),
                lambda v, d, f, n: 2 * n * (d - f),
            )
        ),
        (
            "final-norm-missing",
            lambda v, d, f, n: -4 * d,
            "You are missing two norms, however many layers there are. What "
            "comes after each stack?",
        ),
        (
            "projection-missing",
            lambda v, d, f, n: -3 * n * (d * d + d),
            "Each attention is missing one matrix and its bias. What happens "
            "to the heads after they are merged?",
        ),
        (
            "cross-attention-missing",
            lambda v, d, f, n: -n * (4 * d * d + 6 * d),
            "Your decoder layers have as many parameters as your encoder "
            "layers. Which extra step do they have?",
        ),
    ]
]


def my_layer_flops(length: int, width: int, hidden: int) -> int:
    """Count the FLOPs of one encoder layer's matrix products.

    One sentence of `length` tokens, forwards only. Multiplying an (a, b)
    matrix by a (b, c) one costs 2 * a * b * c.
    """
    raise NotImplementedError


def layer_flops(length: int, width: int, hidden: int) -> int:
    projections = 4 * 2 * length * width * width
    feed_forward = 2 * 2 * length * width * hidden
    scores = mixing = 2 * length * length * width  # all the heads together
    return projections + feed_forward + scores + mixing


FLOP_MISTAKES = [
    Mistake(
        "additions-missing",
        lambda *sizes: layer_flops(*sizes) // 2,
        "You have exactly half: the multiplications. What else does a dot "
        "product do?",
    ),
    Mistake(
        "square-missing",
        lambda n, d, f: layer_flops(n, d, f) - 4 * n * n * d,
        "You have counted the products with learned matrices. Which two "
        "products in attention involve no parameter?",
    ),
    Mistake(
        "square-missing",
        lambda n, d, f: layer_flops(n, d, f) - 2 * n * n * d,
        "Your term in the square of the length is half what it should be. "
        "Once the scores have become weights, what is done with them?",
    ),
    Mistake(
        "projection-missing",
        lambda n, d, f: layer_flops(n, d, f) - 2 * n * d * d,
        "You are missing one (width, width) matrix. What happens to the "
        "heads after they are merged?",
    ),
    Mistake(
        "projection-missing",
        lambda n, d, f: layer_flops(n, d, f) - 8 * n * d * d,
        "Your attention starts from queries, keys and values that cost "
        "nothing. Where do they come from, and where does the result go?",
    ),
]

EXERCISES = [
    Exercise(
        "layer_stacks",
        stub=my_layer_stacks,
        solution=layer_stacks,
        cases=lambda: [(4, 2, 6, 3), (12, 3, 5, 2), (8, 4, 16, 1)],
        observe=observe_layer_stacks,
        mistakes=STACK_MISTAKES,
    ),
    Exercise(
        "forward_pass",
        stub=my_forward_pass,
        solution=forward_pass,
        cases=forward_pass_cases,
        observe=observe_forward_pass,
        mistakes=FORWARD_MISTAKES,
        tolerance=1e-3,
    ),
    Exercise(
        "parameter_count",
        stub=my_parameter_count,
        solution=parameter_count,
        cases=lambda: [(10, 2, 3, 1), (101, 6, 17, 3), (8000, 512, 2048, 6)],
        mistakes=COUNT_MISTAKES,
    ),
    Exercise(
        "layer_flops",
        stub=my_layer_flops,
        solution=layer_flops,
        cases=lambda: [(3, 2, 5), (7, 12, 20), (1000, 512, 2048)],
        mistakes=FLOP_MISTAKES,
    ),
]
