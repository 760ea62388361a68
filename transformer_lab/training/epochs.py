"""The batches that a run sees, epoch after epoch."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from transformer_lab.data.augmentation import Augmenter
from transformer_lab.data.batches import (
    Example,
    Tensors,
    make_batch,
    token_batches,
)
from transformer_lab.data.encoded import Encoded
from transformer_lab.data.text import Pair, clean
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.errors import LabError
from transformer_lab.training.plan import Plan
from transformer_lab.training.settings import Settings

# For an epoch's number, its batches: each a tuple of tensors whose last is
# the labels (PAD is not scored), or a list of examples yet to be padded.
Epochs = Callable[[int], Sequence[Tensors | list[Example]]]


class BatchStream:
    """Batches without end. `epoch` and `position` say which comes next."""

    def __init__(
        self, data: Sequence[Example] | Epochs, settings: Settings
    ) -> None:
        self.data, self.settings = data, settings
        self.epoch = self.position = 0
        self.batches: Sequence[Tensors | list[Example]] = ()

    def take(self, number: int) -> list[Tensors]:
        taken: list[Tensors] = []
        while len(taken) < number:
            self.batches = self.batches or self._this_epoch()
            if not self.batches:
                raise LabError("There is nothing to train on.")
            if self.position >= len(self.batches):
                self.epoch, self.position, self.batches = self.epoch + 1, 0, ()
                continue
            batch = self.batches[self.position]
            taken.append(
                make_batch(batch) if isinstance(batch, list) else batch
            )
            self.position += 1
        return taken

    def _this_epoch(self) -> Sequence[Tensors | list[Example]]:
        if callable(self.data):
            return self.data(self.epoch)
        seed = hash((self.settings.seed, self.epoch))
        return token_batches(self.data, self.settings.batch_tokens, seed)


@dataclass(frozen=True)
class VariedEpochs:
    """More from a small corpus: no two epochs show it in the same way."""

    examples: Sequence[Example]
    halves: dict[int, tuple[int, int]]  # from Tokenizer.halves()
    batch_tokens: int
    seed: int
    # The chance that a source piece is shown as its two halves, so that the
    # small pieces in an unseen word are familiar ones.
    splitting: float = 0.0
    # For so many epochs, half the pairs are translated the other way round.
    two_way_epochs: int = 0

    def __call__(self, epoch: int) -> list[list[Example]]:
        seed = hash((self.seed, epoch))
        chance = random.Random(seed).random

        def split(ids: Sequence[int]) -> list[int]:
            result = []
            for token in ids:
                if chance() < self.splitting and token in self.halves:
                    result += split(self.halves[token])
                else:
                    result.append(token)
            return result

        examples = self.examples
        if epoch < self.two_way_epochs:
            examples = [
                (t, s) if chance() < 0.5 else (s, t) for s, t in examples
            ]
        if self.splitting:
            examples = [(split(s), t) for s, t in examples]
        return token_batches(examples, self.batch_tokens, seed)


@dataclass
class Parts:
    """A plan's epochs, in parts that are small enough to hold as lists.

    Of 3 parts, the first has pairs 0, 3, 6, ... and `parts(3)` begins the
    second epoch.
    """

    plan: Plan
    tokenizer: Tokenizer
    data: Sequence[Pair] | Encoded  # text, if each epoch augments it afresh

    def __call__(self, number: int) -> list[list[Example]]:
        plan, data, seed = self.plan, self.data, self.plan.settings.seed
        part = number % plan.parts
        if isinstance(data, Encoded):
            examples = data.every(plan.parts, part)
        else:
            assert plan.conventions
            pairs = [(clean(s), clean(t)) for s, t in data[part :: plan.parts]]
            fresh = Augmenter(pairs, plan.conventions)(hash((seed, number)))
            examples = list(Encoded(fresh, self.tokenizer))
        return VariedEpochs(
            examples,
            self.tokenizer.halves(),
            plan.settings.batch_tokens,
            seed,
            plan.splitting,
            plan.two_way_epochs * plan.parts,
        )(number)
