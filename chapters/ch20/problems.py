"""The graded problem for chapter 20, GPT."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
A language model can take a multiple-choice test without writing a word. Put
each answer after its prompt, run the model once, and see which answer it found
likeliest.

Each row of `tokens` holds a prompt, then an answer, then padding. The answer
is `tokens[row, starts[row]:ends[row]]`, and neither it nor the prompt is
empty. `logits` is what the model returned for `tokens`. So that a long answer
is not punished for its length, return the *mean* log-probability of each
answer's tokens. As in GPT-2, no id is reserved for padding.
"""


def my_answer_scores(
    logits: Tensor, tokens: Tensor, starts: Tensor, ends: Tensor
) -> Tensor:
    """The mean log-probability of the tokens of each row's answer.

    logits: (batch, length, vocabulary), tokens: (batch, length)
    starts and ends: (batch,)  ->  (batch,)
    """
    raise NotImplementedError


def answer_scores(
    logits: Tensor, tokens: Tensor, starts: Tensor, ends: Tensor
) -> Tensor:
    guesses = logits[:, :-1].log_softmax(dim=-1)
    scores = guesses.gather(-1, tokens[:, 1:, None])[..., 0]
    place = torch.arange(1, tokens.size(1))
    inside = (place >= starts[:, None]) & (place < ends[:, None])
    return (scores * inside).sum(dim=1) / (ends - starts)


def second_answer_scores(
    logits: Tensor, tokens: Tensor, starts: Tensor, ends: Tensor
) -> Tensor:
    losses = [
        F.cross_entropy(logits[row, a - 1 : b - 1], tokens[row, a:b])
        for row, (a, b) in enumerate(zip(starts, ends, strict=True))
    ]
    return -torch.stack(losses)


def cases() -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    for tokens, starts, ends in [
        ([[2, 1, 3]], [2], [3]),
        ([[1, 3, 0, 2, 1], [2, 0, 3, 0, 0]], [2, 1], [5, 3]),
        ([[3, 1, 2, 2, 0, 1], [1, 2, 3, 3, 3, 3]], [3, 2], [6, 4]),
        ([[2, 1], [0, 3], [1, 0]], [1, 1, 1], [2, 2, 2]),
    ]:
        ids = torch.tensor(tokens)
        logits = 2 * torch.randn(*ids.shape, 4)
        yield logits, ids, torch.tensor(starts), torch.tensor(ends)


def _raw(
    logits: Tensor, tokens: Tensor, starts: Tensor, ends: Tensor
) -> Tensor:
    means = [
        logits[row, torch.arange(a - 1, b - 1), tokens[row, a:b]].mean()
        for row, (a, b) in enumerate(torch.stack([starts, ends], 1).tolist())
    ]
    return torch.stack(means)


EXERCISES = [
    Exercise(
        "answer_scores",
        statement=STATEMENT.strip(),
        stub=my_answer_scores,
        solution=answer_scores,
        cases=cases,
        gradients=False,
        mistakes=[
            Mistake(
                "target-shift",
                lambda z, *rest: answer_scores(z.roll(-1, dims=1), *rest),
                "You score each token by the logits at its own position, "
                "where the model has already read it. Which position "
                "predicted it?",
            ),
            Mistake(
                "prompt-scored",
                lambda z, y, a, b: answer_scores(z, y, torch.ones_like(a), b),
                "Your mean includes the prompt's tokens too. Score only the "
                "answer.",
            ),
            Mistake(
                "pad-in-loss",
                lambda z, y, a, b: answer_scores(z, y, a, 0 * b + y.size(1)),
                "You score to the end of the row, including the padding. "
                "Where does each answer stop?",
            ),
            Mistake(
                "sum-not-mean",
                lambda z, y, a, b: answer_scores(z, y, a, b) * (b - a),
                "These are sums, so every further token costs an answer "
                "more. What should you divide by?",
            ),
            Mistake(
                "sign-reversed",
                lambda *case: -answer_scores(*case),
                "These are losses. A log-probability is never above 0.",
            ),
            Mistake(
                "softmax-missing",
                _raw,
                "You average logits, but adding a constant to them changes "
                "no probability. Turn them into log-probabilities first.",
            ),
        ],
    ),
]
