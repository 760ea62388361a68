"""Refusing to fine-tune a translator on pairs that run the other way."""

from collections.abc import Sequence

from transformer_lab.data.text import Pair, excerpt
from transformer_lab.errors import LabError
from transformer_lab.training.progress import validation_loss
from transformer_lab.translator import Translator

PAIRS, TOKENS = 32, 64  # how much text is looked at
LOWER, NOTICED = 1.25, 0.25  # differences of loss, in nats per token


def check_direction(start: Translator, pairs: Sequence[Pair]) -> None:
    """The loss tells, so the model needs no record of its languages."""
    if not pairs:
        return
    encode = start.tokenizer.encode
    sample = [pairs[n] for n in range(0, len(pairs), len(pairs) // PAIRS + 1)]
    given = [(encode(s)[:TOKENS], encode(t)[:TOKENS]) for s, t in sample]
    turned = [(target, source) for source, target in given]
    # A script that the model never saw has a high loss in any case. So also
    # ask whether it translates the turned pairs: a wrong source must hurt.
    mixed = [(turned[n - 1][0], t) for n, (_, t) in enumerate(turned)]
    forward, backward, unrelated = (
        validation_loss(start.model, each) for each in (given, turned, mixed)
    )
    if backward + LOWER < forward and backward + NOTICED < unrelated:
        raise LabError(
            "The model to fine-tune translates in the other direction: from "
            f"{excerpt(pairs[0][1])} to {excerpt(pairs[0][0])}. Name the "
            "source first, as in --columns 2,1, or swap --source and --target."
        )
