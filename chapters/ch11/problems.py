"""The graded problem for chapter 11, The whole model."""

from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models import Transformer, TransformerConfig, unfused

STATEMENT = """
Count the FLOPs of the whole model's forward pass on one sentence pair, by
arithmetic: the encoder, the decoder and the logits at every target position.
As in the chapter, count matrix products only, at $2abc$ each. A masked score
is computed like any other, so it counts in full. Take care over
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


def off_by(error: Callable[..., int]) -> Callable[..., int]:
    return lambda *sizes: model_flops(*sizes) + error(*sizes)


EXERCISES = [
    Exercise(
        "model_flops",
        statement=STATEMENT.strip(),
        stub=my_model_flops,
        solution=model_flops,
        cases=lambda: [
            (3, 5, 11, 2, 7, 1),
            (13, 4, 101, 6, 20, 3),
            (30, 25, 2000, 64, 256, 2),
        ],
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
                "You charge a matrix product for embedding each token. What "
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
                "many keys has it?",
            ),
            Mistake(
                "additions-missing",
                lambda *sizes: model_flops(*sizes) // 2,
                "You have exactly half: the multiplications. What else does "
                "a dot product do?",
            ),
        ],
    ),
]
