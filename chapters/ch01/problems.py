"""The graded problems for chapter 01, The bottleneck."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.tokens import BOS, EOS, PAD

STATEMENT = r"""
A translator can also give a probability to a translation that already exists.
You get the logits that the model computed with teacher forcing. For each
sentence, return the logarithm of its probability:

$$
\log p(y \mid x) = \sum_i \log p(y_i \mid y_{<i}, x)
$$

Here $y_i$ is the label at position $i$. Its probability comes from the softmax
of the logits at that position. For example, if two labels have the
probabilities 0.5 and 0.1, the result is $\log 0.5 + \log 0.1 = -3.0$.

Count EOS (id 3) as part of the sentence, but not PAD (id 0). Your result must
stay finite even when a label's probability is extremely small.
"""


def my_translation_log_probability(logits: Tensor, labels: Tensor) -> Tensor:
    """The log of the probability that the model gives to each sentence.

    logits: (batch, length, vocabulary)    labels: (batch, length)
    ->  (batch,)
    """
    raise NotImplementedError


def translation_log_probability(logits: Tensor, labels: Tensor) -> Tensor:
    return total(logits.log_softmax(dim=-1), labels, labels != PAD)


def second_translation_log_probability(
    logits: Tensor, labels: Tensor
) -> Tensor:
    losses = F.cross_entropy(
        logits.mT, labels, ignore_index=PAD, reduction="none"
    )
    return -losses.sum(dim=1)


def total(scores: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    chosen = scores.gather(-1, labels[:, :, None]).squeeze(-1)
    return torch.where(counted, chosen, 0).sum(dim=1)


def cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.randn(1, 3, 6).round(), torch.tensor([[4, 5, EOS]])
    labels = torch.tensor([[4, 6, 5, EOS], [5, EOS, PAD, PAD]])
    yield torch.randn(2, 4, 7), labels
    yield torch.tensor([[[0.0, 0, 0, 0, 200]]]), torch.tensor([[EOS]])
    yield torch.randn(2, 1, 5).round(), torch.tensor([[EOS], [EOS]])


SCHEDULED_SAMPLING = r"""
With teacher forcing, a decoder reads only correct tokens, so it never learns
how to continue after a mistake. With *scheduled sampling*, it reads the
correct token at some steps, and its own prediction at the others.
Write it for a decoder that is a plain RNN, whose state starts as the
context $c$:

$$
\begin{aligned}
s_i &= \tanh([y_{i-1}; c] \, W + s_{i-1} U) \\
\text{logits}_i &= s_i W_\text{out}
\end{aligned}
$$

Here $y_{i-1}$ is the row of `table` for the token that step $i$ reads. Where
`forced[b, i]` is true, that token is `target[b, i]`, as in teacher forcing.
Elsewhere it is the token that had the highest logit at the previous
step of this same run. The first step is always forced, and there are no ties.

Return the logits of every step. Do not stop at EOS, or treat any other token
specially.
"""


def my_scheduled_sampling(
    context: Tensor,
    target: Tensor,
    forced: Tensor,
    table: Tensor,
    w: Tensor,
    u: Tensor,
    w_out: Tensor,
) -> Tensor:
    """Decode, reading the correct token at some steps and a guess at others.

    context: (batch, hidden)    target, forced: (batch, length)
    table: (vocabulary, width)    w: (width + hidden, hidden)
    u: (hidden, hidden)    w_out: (hidden, vocabulary)
    ->  (batch, length, vocabulary)
    """
    raise NotImplementedError


def scheduled_sampling(
    context: Tensor,
    target: Tensor,
    forced: Tensor,
    table: Tensor,
    w: Tensor,
    u: Tensor,
    w_out: Tensor,
) -> Tensor:
    state, guess, logits = context, torch.tensor(BOS), []
    for i in range(target.size(1)):
        y = table[torch.where(forced[:, i], target[:, i], guess)]
        state = torch.tanh(torch.cat([y, context], dim=1) @ w + state @ u)
        logits.append(state @ w_out)
        guess = logits[-1].argmax(dim=1)
    return torch.stack(logits, dim=1)


def second_scheduled_sampling(
    context: Tensor,
    target: Tensor,
    forced: Tensor,
    table: Tensor,
    w: Tensor,
    u: Tensor,
    w_out: Tensor,
) -> Tensor:
    w_token, w_context = w.split([table.size(1), len(u)])
    sentences = []
    for c, tokens, flags in zip(context, target, forced, strict=True):
        states = [c]
        for token, flag in zip(tokens, flags, strict=True):
            read = token if flag else (states[-1] @ w_out).argmax()
            drive = table[read] @ w_token + c @ w_context
            states.append((drive + states[-1] @ u).tanh())
        sentences.append(torch.stack(states[1:]))
    return torch.stack(sentences) @ w_out


def scheduled_sampling_cases() -> Iterator[tuple[Tensor, ...]]:
    for flags, width, hidden, vocabulary in [
        ([[1, 0, 1]], 1, 2, 5),
        ([[1, 0, 0, 0, 1], [1, 1, 0, 1, 0]], 3, 4, 7),
        ([[1, 0, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0]], 2, 5, 6),
        ([[1], [1]], 3, 1, 5),
    ]:
        forced = torch.tensor(flags).bool()
        shapes = [
            (len(flags), hidden),
            (vocabulary, width),
            (width + hidden, hidden),
            (hidden, hidden),
            (hidden, vocabulary),
        ]
        while True:  # until no rounding could change a guess
            target = torch.randint(EOS + 1, vocabulary, forced.shape)
            target[:, 0] = BOS
            context, *matrices = (
                (0.7 * torch.randn(shape)).round(decimals=1)
                for shape in shapes
            )
            case = context, target, forced, *matrices
            best = scheduled_sampling(*case).topk(2).values
            if (best[..., 0] - best[..., 1]).min() > 0.02:
                break
        yield case


def _guessed_beforehand(
    context: Tensor, target: Tensor, forced: Tensor, *matrices: Tensor
) -> Tensor:
    always = torch.ones_like(forced)
    logits = scheduled_sampling(context, target, always, *matrices)
    mixed = torch.where(forced, target, logits.argmax(-1).roll(1, dims=1))
    return scheduled_sampling(context, mixed, always, *matrices)


def _varied(
    context: Tensor,
    target: Tensor,
    forced: Tensor,
    table: Tensor,
    w: Tensor,
    u: Tensor,
    w_out: Tensor,
    *,
    start: float = 1,
    lag: int = 0,
) -> Tensor:
    state, token, logits = start * context, target[:, 0], []
    for i in range(target.size(1)):
        if i:
            guess = (state @ w_out).argmax(-1)
            token = torch.where(forced[:, i - lag], target[:, i], guess)
        state = (torch.cat([table[token], context], 1) @ w + state @ u).tanh()
        logits.append(state @ w_out)
    return torch.stack(logits, dim=1)


EXERCISES = [
    Exercise(
        "translation_log_probability",
        statement=STATEMENT.strip(),
        stub=my_translation_log_probability,
        solution=translation_log_probability,
        cases=cases,
        mistakes=[
            Mistake(
                "pad-in-loss",
                lambda x, y: total(x.log_softmax(-1), y, y >= 0),
                "Padded sentences come out too unlikely, because their "
                "padding is scored. Which labels belong to the sentence?",
            ),
            Mistake(
                "eos-missing",
                lambda x, y: total(x.log_softmax(-1), y, y > EOS),
                "You leave out EOS, so this is the probability of starting "
                "with these words. What says that the sentence ends here?",
            ),
            Mistake(
                "softmax-axis",
                lambda x, y: total(x.log_softmax(1), y, y != PAD),
                "Your probabilities sum to 1 over the positions. What does "
                "the model choose between at one position?",
            ),
            Mistake(
                "log-of-zero",
                lambda x, y: total(x.softmax(-1).log(), y, y != PAD),
                "A tiny probability rounds to 0, and its log is minus "
                "infinity. Can the softmax and the log be taken as one step?",
            ),
            Mistake(
                "mean-for-sum",
                lambda x, y: (
                    translation_log_probability(x, y) / (y != PAD).sum(1)
                ),
                "This is the mean for each token. A sentence's probability "
                "is a product. What is the log of a product?",
            ),
            Mistake(
                "sign",
                lambda x, y: -translation_log_probability(x, y),
                "This is the loss. Can the log of a probability be positive?",
            ),
        ],
    ),
    Exercise(
        "scheduled_sampling",
        statement=SCHEDULED_SAMPLING.strip(),
        stub=my_scheduled_sampling,
        solution=scheduled_sampling,
        cases=scheduled_sampling_cases,
        mistakes=[
            Mistake(
                "always-forced",
                lambda c, y, forced, *rest: scheduled_sampling(
                    c, y, torch.ones_like(forced), *rest
                ),
                "This is plain teacher forcing. What should a step read "
                "where `forced` is false?",
            ),
            Mistake(
                "guessed-beforehand",
                _guessed_beforehand,
                "Your guesses come from a separate, teacher-forced pass. "
                "Once the decoder has read a wrong token, would it still "
                "guess the same?",
            ),
            Mistake(
                "flag-one-step-late",
                partial(_varied, lag=1),
                "Each flag takes effect one step late. Does `forced[b, i]` "
                "refer to the token that step `i` reads, or of the one that "
                "it writes?",
            ),
            Mistake(
                "state-starts-at-zero",
                partial(_varied, start=0),
                "Your state starts as zeros, as an encoder's does. What does "
                "a decoder start from?",
            ),
        ],
    ),
]
