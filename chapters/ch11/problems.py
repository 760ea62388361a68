"""The graded problems for chapter 11, The whole model."""

import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models import Transformer, TransformerConfig, unfused
from transformer_lab.models.attention import MultiHeadAttention
from transformer_lab.models.layers import FeedForward, LayerNorm

STATEMENT = """
Count the FLOPs of the whole model's forward pass on one sentence pair, by
arithmetic: the encoder, the decoder and the logits at every target position.
As in the chapter, count matrix products only, at $2abc$ each. A masked score
is computed like any other, so it counts in full. Be careful with
cross-attention, where some products have a row for each source token and some
a row for each target token.
"""


def my_model_flops(
    n: int, m: int, vocabulary: int, width: int, hidden: int, layers: int
) -> int:
    """FLOPs of one forward pass, with n source and m target tokens.

    The model has `layers` encoder layers and as many decoder layers.
    """
    raise NotImplementedError


def model_flops(
    n: int, m: int, vocabulary: int, width: int, hidden: int, layers: int
) -> int:
    def attention(queries: int, keys: int) -> int:
        projections = 2 * 2 * (queries + keys) * width * width
        return projections + 2 * 2 * queries * keys * width

    attentions = attention(n, n) + attention(m, m) + attention(m, n)
    feed_forward = 2 * 2 * (n + m) * width * hidden
    return layers * (attentions + feed_forward) + 2 * m * width * vocabulary


def second_model_flops(
    n: int, m: int, vocabulary: int, width: int, hidden: int, layers: int
) -> int:
    config = TransformerConfig(vocabulary, width, 2, hidden, layers, layers)
    model = Transformer(config)
    with unfused(model), FlopCounterMode(display=False) as counter:
        model(torch.ones(1, n).long(), torch.ones(1, m).long())
    return counter.get_total_flops()


def cases() -> Iterator[tuple[int, ...]]:
    yield 3, 5, 11, 2, 7, 1
    yield 13, 4, 101, 6, 20, 3
    yield 30, 25, 2000, 64, 256, 2
    for layers in (1, 4):
        n, m, hidden = random.sample(range(2, 60), 3)
        vocabulary, width = random.randint(60, 999), 2 * random.randint(2, 12)
        yield n, m, vocabulary, width, hidden, layers


def off_by(error: Callable[..., int]) -> Callable[..., int]:
    return lambda *sizes: model_flops(*sizes) + error(*sizes)


REORDER_STREAM = """
Nothing is special about feature 7 of the residual stream. Prove it, by
renumbering the features of a whole model without changing what it predicts.

You are given one of the course's `Transformer`s, with learned positions, and
`order`, a shuffle of the numbers from 0 to `width - 1`. Change the model's
parameters in place, so that wherever either stream held `x`, it now holds
`x[..., order]`. The check compares the memory and the decoder's final states,
which must be reordered in that way, and the logits, which must be as they
were.

Go through the drawing, and ask of each part whether it reads a stream, writes
to one, or does both. `print(model)` and `model.named_parameters()` show the
names. An `nn.Linear` stores its `weight` as `(outputs, inputs)`. Shapes will
not tell you which axes to move, as other sizes may equal the width. The stacks
may have any depth, and may be pre-norm or post-norm.
"""


def my_reorder_stream(model: Transformer, order: Tensor) -> None:
    """Reorder the residual streams' features, by changing the parameters.

    order: (width,), for each new feature the number that it had before
    """
    raise NotImplementedError


def reorder_stream(model: Transformer, order: Tensor) -> None:
    for name, x in model.state_dict().items():
        *_, part, kind = name.split(".")
        if part in ("output", "shrink"):  # these write to a stream
            x.copy_(x[order])
        elif part not in ("query", "key", "value", "expand") or kind != "bias":
            x.copy_(x[..., order])


@torch.no_grad()
def second_reorder_stream(model: Transformer, order: Tensor) -> None:
    shuffle = torch.eye(len(order))[:, order]
    moved = [model.embedding.weight, *model.positions.parameters()]
    for module in model.modules():
        if isinstance(module, LayerNorm):
            moved += module.parameters()
        elif isinstance(module, MultiHeadAttention):
            moved += [module.query.weight, module.key.weight]
            moved += [module.value.weight]
            moved += [module.output.weight.T, module.output.bias]
        elif isinstance(module, FeedForward):
            moved += [module.expand.weight]
            moved += [module.shrink.weight.T, module.shrink.bias]
    for x in moved:
        x.copy_(x @ shuffle)


def observe_reordering(
    answer: Callable[..., Any], order: Tensor, sizes: dict, seed: int
) -> dict[str, Tensor]:
    config = TransformerConfig(
        5, len(order), positions="learned", learned_length=4, **sizes
    )
    model, fresh = Transformer(config).eval(), Transformer(config).eval()
    draws = random.Random(seed)  # the same numbers on every machine
    for _, x in sorted(model.state_dict().items()):
        numbers = [draws.uniform(-1, 1) for _ in range(x.numel())]
        x.copy_(torch.tensor(numbers).view_as(x))
    answer(model, order)
    fresh.load_state_dict(model.state_dict())
    with torch.no_grad():
        memory, mask = fresh.encode(torch.tensor([[4, 1, 3]]))
        states = fresh.decode(torch.tensor([[2, 4]]), memory, mask)
        logits = fresh.logits(states)
    return {"memory": memory, "states": states, "logits": logits}


def reordering_cases() -> Iterator[tuple[Tensor, dict[str, Any], int]]:
    shallow = {"encoder_layers": 1, "decoder_layers": 1}
    yield torch.tensor([1, 2, 3, 0]), {"heads": 2, "hidden": 7, **shallow}, 0
    for sizes in [
        {"heads": 3, "hidden": 6, "encoder_layers": 2, "decoder_layers": 3},
        {"heads": 2, "hidden": 8, "pre_norm": False, **shallow},
    ]:
        # One long cycle, so that every feature moves.
        cycle = torch.randperm(6)
        yield cycle.roll(1)[cycle.argsort()], sizes, random.randrange(10**9)


def _reorder_all_but(names: str, model: Transformer, order: Tensor) -> None:
    kept = {
        name: x.clone()
        for name, x in model.state_dict().items()
        if re.search(names, name)
    }
    reorder_stream(model, order)
    model.load_state_dict(kept, strict=False)


EXERCISES = [
    Exercise(
        "model_flops",
        statement=STATEMENT.strip(),
        stub=my_model_flops,
        solution=model_flops,
        cases=cases,
        mistakes=[
            Mistake(
                "logits-missing",
                off_by(lambda n, m, v, d, f, layers: -2 * m * d * v),
                "Your count does not depend on the vocabulary. The table is "
                "free to look up, but what is its third use?",
            ),
            Mistake(
                "lookup-counted",
                off_by(lambda n, m, v, d, f, layers: 2 * (n + m) * d * v),
                "You count a matrix product for embedding each token. What "
                "arithmetic does fetching a row take?",
            ),
            Mistake(
                "cross-attention-wiring",
                off_by(
                    lambda n, m, v, d, f, layers: 4 * layers * (m - n) * d * d
                ),
                "All four of cross-attention's projections have a row for "
                "each target token. What are its keys and values made from?",
            ),
            Mistake(
                "cross-attention-wiring",
                off_by(
                    lambda n, m, v, d, f, layers: (
                        4 * layers * (m - n) * d * (d + m)
                    )
                ),
                "You count cross-attention as a second self-attention. How "
                "many keys does it have?",
            ),
            Mistake(
                "additions-missing",
                lambda *sizes: model_flops(*sizes) // 2,
                "You have exactly half: the multiplications. What else does "
                "a dot product do?",
            ),
        ],
    ),
    Exercise(
        "reorder_stream",
        statement=REORDER_STREAM.strip(),
        stub=my_reorder_stream,
        solution=reorder_stream,
        cases=reordering_cases,
        observe=observe_reordering,
        gradients=False,
        mistakes=[
            Mistake(
                "positions-forgotten",
                partial(_reorder_all_but, "^positions"),
                "The tokens enter the stream in the new order, but something "
                "is added to them in the old. What comes before layer 1?",
            ),
            Mistake(
                "final-norm-forgotten",
                partial(_reorder_all_but, "coder_norm"),
                "The layers are right, but the last step of each stack is in "
                "the old order. What comes after a pre-norm stack?",
            ),
            Mistake(
                "cross-attention-wiring",
                partial(_reorder_all_but, "cross_attention.(key|value)"),
                "The memory is right, but the decoder reads it in the old "
                "order. Which matrices is the memory multiplied by?",
            ),
            Mistake(
                "bias-missing",
                partial(_reorder_all_but, "(output|shrink).bias"),
                "The matrices that write to the stream are right. What else "
                "does an `nn.Linear` add to its output?",
            ),
        ],
    ),
]
