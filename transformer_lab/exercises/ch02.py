"""Exercises for chapter 02, Bahdanau attention."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from transformer_lab.exercises import Convention, Exercise, Mistake

Step = Callable[[Tensor, Tensor], Tensor]


def my_reverse_sentences(x: Tensor, real: Tensor) -> Tensor:
    """Reverse each sentence's tokens, and leave its padding where it is.

    x: (batch, length, width)
    real: (batch, length), False at the padding after a sentence
    ->  (batch, length, width)
    """
    raise NotImplementedError


def reverse_sentences(x: Tensor, real: Tensor) -> Tensor:
    rows = []
    for sentence, n in zip(x, real.sum(dim=1), strict=True):
        tokens = sentence[:n].flip(0)  # the n real tokens, reversed
        rows.append(torch.cat([tokens, sentence[n:]]))  # then the padding
    return torch.stack(rows)


def reverse_sentences_cases() -> Iterator[tuple[Tensor, Tensor]]:
    for lengths, width in [([3], 2), ([5, 2, 4], 6), ([3, 1], 1), ([1, 1], 3)]:
        shape = len(lengths), max(lengths), width
        x = torch.arange(1.0, math.prod(shape) + 1).view(shape)
        yield x, torch.arange(shape[1]) < torch.tensor(lengths)[:, None]


def my_additive_attention(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
) -> tuple[Tensor, Tensor]:
    """Attention for one step of the decoder. Return (context, weights).

    state: (batch, hidden)    memory: (batch, length, features)
    real: (batch, length), False at padding, which gets no weight
    w_state: (hidden, units)    w_memory: (features, units)    v: (units,)
    ->  context: (batch, features), weights: (batch, length)
    """
    raise NotImplementedError


def additive_attention(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
) -> tuple[Tensor, Tensor]:
    from_state = (state @ w_state)[:, None]  # (batch, 1, units)
    from_memory = memory @ w_memory  # (batch, length, units)
    scores = torch.tanh(from_state + from_memory) @ v  # (batch, length)
    scores = scores.masked_fill(~real, -math.inf)
    weights = scores.softmax(dim=-1)  # each row sums to 1
    context = (weights[:, :, None] * memory).sum(dim=1)  # (batch, features)
    return context, weights


def additive_attention_cases() -> Iterator[tuple[Tensor, ...]]:
    for lengths, hidden, features, units in [
        ([3], 1, 2, 4),
        ([5, 2, 4], 6, 7, 8),
        ([1, 1], 3, 4, 5),
        ([3, 2], 4, 1, 1),
    ]:
        batch, length = len(lengths), max(lengths)
        state, memory, *parameters = (
            (torch.randn(shape) * 0.7).round(decimals=1)
            for shape in [
                (batch, hidden),
                (batch, length, features),
                (hidden, units),
                (features, units),
                (units,),
            ]
        )
        real = torch.arange(length) < torch.tensor(lengths)[:, None]
        yield state, memory, real, *parameters


def my_alignment_accuracy(weights: Tensor, gold: Tensor) -> Tensor:
    """The fraction of target words whose largest weight is on a gold link.

    weights: (batch, target, source)
    gold: the same shape, True at each link. A row may have several links.
    A row with none (EOS or padding) does not count.
    ->  one number for the whole batch
    """
    raise NotImplementedError


def alignment_accuracy(weights: Tensor, gold: Tensor) -> Tensor:
    columns = weights.argmax(dim=-1, keepdim=True)  # (batch, target, 1)
    correct = gold.gather(-1, columns)  # True if that column is a link
    has_link = gold.any(dim=-1)  # (batch, target)
    return correct.sum() / has_link.sum()


def alignment_accuracy_cases() -> Iterator[tuple[Tensor, Tensor]]:
    weights = torch.tensor(
        [[0.7, 0.2, 0.1], [0.5, 0.4, 0.1], [0.1, 0.3, 0.6], [0.8, 0.1, 0.1]]
    )
    gold = torch.tensor([[1, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 0]]).bool()
    yield weights[None], gold[None]
    gold = torch.rand(3, 9, 5) < 0.35
    gold[1, 2:] = False
    yield (torch.randn(3, 9, 5) + gold).softmax(dim=-1), gold
    # Three sentences of one word each.
    gold = torch.tensor([[1, 0, 0], [0, 1, 0], [0, 0, 0]]).bool()
    yield weights[:3, None], gold[:, None]


# Wrong answers. Each changes one step of a right one.


def _hide(scores: Tensor, real: Tensor) -> Tensor:
    return scores.masked_fill(~real, -math.inf)


def _look(
    state: Tensor,
    memory: Tensor,
    real: Tensor,
    w_state: Tensor,
    w_memory: Tensor,
    v: Tensor,
    *,
    join: Step = lambda asked, offered: torch.tanh(asked + offered),
    weigh: Step = lambda scores, real: _hide(scores, real).softmax(-1),
    projected: bool = False,
) -> tuple[Tensor, Tensor]:
    offered = memory @ w_memory
    weights = weigh(join((state @ w_state)[:, None], offered) @ v, real)
    mixed = offered if projected else memory
    return (weights[:, :, None] * mixed).sum(dim=1), weights


def _scaled(size_of: int, *case: Tensor) -> tuple[Tensor, Tensor]:
    """Divide the scores by the root of one argument's last size."""
    state, memory, real, w_state, w_memory, v = case
    v = v / math.sqrt(case[size_of].size(-1))
    return additive_attention(state, memory, real, w_state, w_memory, v)


def _hits(weights: Tensor, gold: Tensor, dim: int = -1) -> Tensor:
    return gold.gather(dim, weights.argmax(dim, keepdim=True)).squeeze(dim)


REVERSING_MISTAKES = [
    Mistake(
        "padding-attended",
        lambda x, real: x.flip(1),
        "You reverse whole rows, so a short sentence now starts with "
        "padding. That would change every later state of the GRU. How many "
        "tokens of each row should move?",
    ),
    Mistake(
        "flip-axis",
        lambda x, real: torch.where(real[:, :, None], x.flip(2), x),
        "The tokens are still in order, and each one's features are "
        "reversed. Which axis of a sentence counts its tokens?",
    ),
    Mistake(
        "flip-axis",
        lambda x, real: x.flip(0),
        "The tokens are still in order. You reverse the order of the "
        "sentences in the batch. Which axis counts the tokens?",
    ),
]

ATTENTION_MISTAKES = [
    Mistake(
        "not-bahdanau",
        partial(_look, join=lambda a, offered: (a + 0 * offered).tanh()),
        "Every real token gets the same weight, so your scores ignore the "
        "encoder's states. A score compares two things. Where is h_j?",
    ),
    Mistake(
        "state-ignored",
        partial(_look, join=lambda asked, offered: asked + offered),
        "Your weights would be the same for any decoder state. Without tanh, "
        "the state adds the same number to every score, which does not "
        "change the softmax. What comes before the product with v?",
    ),
    Mistake(
        "state-ignored",
        partial(_look, join=lambda asked, offered: offered.tanh()),
        "Your weights would be the same for any decoder state. Are the "
        "state and the memory added inside one and the same tanh?",
    ),
    *(
        Mistake(
            "softmax-axis",
            partial(_look, weigh=weigh),
            "Your weights sum to 1 over the batch. They should sum to 1 over "
            "each sentence's tokens. Which axis is that?",
        )
        for weigh in (
            lambda scores, real: _hide(scores, real).softmax(0),
            lambda scores, real: scores.softmax(0),
        )
    ),
    Mistake(
        "softmax-axis",
        partial(_look, weigh=lambda s, real: s[..., None].softmax(-1)[..., 0]),
        "Every weight is 1, so the softmax ran over an axis of size 1. "
        "What shape are your scores just before it?",
    ),
    Mistake(
        "padding-attended",
        partial(_look, weigh=lambda scores, real: scores.softmax(-1)),
        "Padding gets weight, so a sentence's context would depend on how "
        "much padding it has. Do you use `real`? If you called "
        "`masked_fill`, did you keep what it returned?",
    ),
    Mistake(
        "mask-does-nothing",
        partial(_look, weigh=lambda scores, real: (scores * real).softmax(-1)),
        "Padding still gets weight: its score is 0, and exp(0) is 1. Which "
        "score gives a weight of 0?",
    ),
    Mistake(
        "mask-after-softmax",
        partial(_look, weigh=lambda scores, real: scores.softmax(-1) * real),
        "Padding gets no weight, but a padded sentence's weights sum to "
        "less than 1. When should the padding be removed?",
    ),
    Mistake(
        "mask-inverted",
        partial(_look, weigh=lambda s, real: _hide(s, ~real).softmax(-1)),
        "You hide the real tokens, which leaves only padding or NaN. Which "
        "entries does `masked_fill` replace?",
    ),
    *(
        Mistake(
            "wrong-scale",
            partial(_scaled, size_of),
            "Your weights are too close to equal, because you divide the "
            "scores by the square root of a size. Does the additive score's "
            "formula have that division?",
        )
        for size_of in (0, 1, 5)  # the state, the memory and v
    ),
    Mistake(
        "keys-for-values",
        partial(_look, projected=True),
        "The weights are right, but you average `memory @ w_memory`. That "
        "product is only for scoring. What is the context made of?",
    ),
    Mistake(
        "outputs-swapped",
        lambda *inputs: additive_attention(*inputs)[::-1],
        "Both results are right, but in the wrong order. Which one does the "
        "docstring ask for first?",
    ),
]

SCORING_MISTAKES = [
    Mistake(
        "empty-rows-counted",
        lambda weights, gold: _hits(weights, gold).float().mean(),
        "You count rows with no link as wrong, so more padding would lower "
        "the accuracy. What should you divide by?",
    ),
    Mistake(
        "links-for-words",
        lambda weights, gold: _hits(weights, gold).sum() / gold.sum(),
        "You divide by the number of links, so a word with two links counts "
        "twice. How many times should a word count?",
    ),
    Mistake(
        "first-link-only",
        lambda weights, gold: (
            (weights.argmax(-1) == gold.int().argmax(-1))[gold.any(-1)]
            .float()
            .mean()
        ),
        "You accept only a row's first link. What if the largest weight is "
        "on its second link?",
    ),
    Mistake(
        "argmax-axis",
        lambda w, gold: _hits(w, gold, 1).sum() / gold.any(1).sum(),
        "You pick a target word for each source word. Each target word "
        "should pick a source word. Which axis is the source?",
    ),
    Mistake(
        "weight-for-hits",
        lambda weights, gold: (weights * gold).sum() / gold.any(-1).sum(),
        "You compute the mean weight on the links, which is a different "
        "measure. Which one weight in a row decides whether the word is "
        "correct?",
    ),
]

EXERCISES = [
    Exercise(
        "reverse_sentences",
        stub=my_reverse_sentences,
        solution=reverse_sentences,
        cases=reverse_sentences_cases,
        mistakes=REVERSING_MISTAKES,
        conventions=[
            Convention(
                "padding-zeroed",
                lambda x, real: reverse_sentences(x, real) * real[:, :, None],
                "You turn the padding into zeros. That does no harm, as it "
                "is still read last.",
            )
        ],
    ),
    Exercise(
        "additive_attention",
        stub=my_additive_attention,
        solution=additive_attention,
        cases=additive_attention_cases,
        outputs=("context", "weights"),
        mistakes=ATTENTION_MISTAKES,
    ),
    Exercise(
        "alignment_accuracy",
        stub=my_alignment_accuracy,
        solution=alignment_accuracy,
        cases=alignment_accuracy_cases,
        gradients=False,
        mistakes=SCORING_MISTAKES,
    ),
]
