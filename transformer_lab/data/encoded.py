"""A corpus as token ids, in flat arrays of two or four bytes a token."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import islice

from transformer_lab.data.batches import Example
from transformer_lab.data.text import Pair, clean
from transformer_lab.data.tokenizer import Tokenizer

MAX_TRAINING_TOKENS = 255  # on either side of a pair
_AT_ONCE = 10_000  # pairs that are tokenised in one call


class Encoded:
    """The pairs that are short enough to train on, as examples.

    As Python lists, the ids of a large corpus would take 20 times the memory.
    """

    def __init__(self, pairs: Iterable[Pair], tokenizer: Tokenizer) -> None:
        self.ids = array("H" if len(tokenizer) <= 2**16 else "L")
        # Sentence n is ids[ends[n] : ends[n + 1]]; sources and targets take
        # turns.
        self.ends = array("Q", [0])
        self.dropped: set[int] = set()  # the places of the longer pairs
        self.tokens = 0  # of each example's longer side, with its EOS
        waiting = iter(pairs)
        while group := list(islice(waiting, _AT_ONCE)):
            sides = [clean(side) for pair in group for side in pair]
            ids = tokenizer.encode_all(sides)
            for source, target in zip(ids[::2], ids[1::2], strict=True):
                self._add(source, target)

    def _add(self, source: list[int], target: list[int]) -> None:
        longer = max(len(source), len(target))
        if longer > MAX_TRAINING_TOKENS:
            self.dropped.add(len(self) + len(self.dropped))
            return
        self.tokens += longer + 1
        for side in (source, target):
            self.ids.extend(side)
            self.ends.append(len(self.ids))

    def __len__(self) -> int:
        return len(self.ends) // 2

    def __getitem__(self, index: int) -> Example:
        start, middle, end = self.ends[2 * index : 2 * index + 3]
        return self.ids[start:middle].tolist(), self.ids[middle:end].tolist()

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def every(self, step: int, first: int = 0) -> list[Example]:
        """As `examples[first::step]` would be, for a list."""
        return [self[index] for index in range(first, len(self), step)]
