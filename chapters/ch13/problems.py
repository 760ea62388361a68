"""The graded problems for chapter 13, Decoding."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any

import torch
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch13 import Tree, extend_beam
from transformer_lab.tokens import BOS, EOS

STATEMENT = """
A translation tool may offer alternatives. Change your beam search to return
the `count` finished sentences with the best penalised scores, best first, or
all that finish if there are fewer. The steps, the penalty and the rule at
`limit` are those of the chapter.

The stopping rule must change. Your result has to be the one that running on to
the limit would give, but you must stop once no live prefix could enter the
list.
"""


def my_best_few(
    predict: Callable[[list[int]], Tensor],
    limit: int,
    beam: int,
    alpha: float,
    count: int,
) -> list[list[int]]:
    """Return the `count` best finished sentences, with no BOS or EOS.

    predict(prefix): ids, BOS first  ->  log-probabilities, (vocabulary,)
    """
    raise NotImplementedError


def best_few(
    predict: Any, limit: int, beam: int, alpha: float, count: int
) -> list[list[int]]:
    def penalty(length: int) -> float:
        return ((5 + length) / 6) ** alpha

    live, finished = [(0.0, [BOS])], []
    for length in range(1, limit + 2):
        if length <= limit:
            grown = extend_beam(predict, live, beam)
        else:
            grown = [(s + predict(p)[EOS].item(), [*p, EOS]) for s, p in live]
        finished += [
            (s / penalty(length), p[1:-1]) for s, p in grown if p[-1] == EOS
        ]
        finished.sort(reverse=True)
        live = [(s, p) for s, p in grown if p[-1] != EOS]
        bar = finished[count - 1][0] if len(finished) >= count else -math.inf
        if not live or live[0][0] / penalty(limit + 1) <= bar:
            break
    return [tokens for _, tokens in finished[:count]]


def faulty(
    fault: str, predict: Any, limit: int, beam: int, alpha: float, count: int
) -> list[list[int]]:
    """The search, with the one fault named."""

    def penalty(length: int) -> float:
        base = length if fault == "bare length" else (5 + length) / 6
        return base ** (0 if fault == "no penalty" else alpha)

    live = [(0.0, [BOS])]
    finished: list[tuple[float, list[int]]] = []
    for length in range(1, limit + 2):
        if length <= limit:
            room = beam - len(finished) * (fault == "shrinks")
            grown = extend_beam(predict, live, room)
        else:
            grown = [(s + predict(p)[EOS].item(), [*p, EOS]) for s, p in live]
        finished += [
            (s / penalty(length), p[1:-1]) for s, p in grown if p[-1] == EOS
        ]
        finished.sort(reverse=True)
        live = [(s, p) for s, p in grown if p[-1] != EOS]
        rank = 1 if fault == "against the best" else count
        bar = finished[rank - 1][0] if len(finished) >= rank else -math.inf
        if not live or live[0][0] / penalty(limit + 1) <= bar:
            break
        if fault == "first few" and len(finished) >= count:
            break
    return [tokens for _, tokens in finished[:count]]


def second_best_few(
    predict: Any, limit: int, beam: int, alpha: float, count: int
) -> list[list[int]]:
    live: dict[tuple[int, ...], float] = {(): 0.0}
    done: dict[tuple[int, ...], float] = {}
    while live:
        grown = {
            (*tokens, token): score + extra
            for tokens, score in live.items()
            for token, extra in enumerate(predict([BOS, *tokens]).tolist())
            if token == EOS or len(tokens) < limit
        }
        live = {}
        for tokens in sorted(grown, key=lambda t: -grown[t])[:beam]:
            hope = grown[tokens] / ((6 + limit) / 6) ** alpha
            if tokens[-1] == EOS:
                penalty = ((5 + len(tokens)) / 6) ** alpha
                done[tokens[:-1]] = grown[tokens] / penalty
            elif sum(score >= hope for score in done.values()) < count:
                live[tokens] = grown[tokens]
    return [list(t) for t in sorted(done, key=lambda t: -done[t])[:count]]


def _closest_call(
    predict: Any, limit: int, beam: int, alpha: float, count: int
) -> float:
    """The least gap between two scores whose order could change the result."""
    live, finished, gaps = [(0.0, [BOS])], [], []
    for length in range(1, limit + 2):
        if length <= limit:
            grown = extend_beam(predict, live, beam + 1)
            gaps.append(grown[-2][0] - grown.pop()[0])
        else:
            grown = [(s + predict(p)[EOS].item(), [*p, EOS]) for s, p in live]
        penalty = ((5 + length) / 6) ** alpha
        finished += [s / penalty for s, p in grown if p[-1] == EOS]
        live = [(s, p) for s, p in grown if p[-1] != EOS]
        if not live:
            break
    best = sorted(finished, reverse=True)[: count + 1]
    return min(gaps + [a - b for a, b in pairwise(best)])


def cases() -> Iterator[tuple[Any, ...]]:
    # Two endings, so close that any slip in the penalty swaps them.
    for short in (0.525, 0.528):
        yield {(): {EOS: short, 4: 1 - short}, (4,): {EOS: 1.0}}, 1, 2, 1.0, 2
    # The runner-up needs the whole of the longest sentence's penalty.
    start: Tree = {(): {EOS: 0.5, 4: 0.5}}
    late = {**start, (4,): {EOS: 0.52, 4: 0.48}, (4, 4): {EOS: 1.0}}
    yield late, 2, 2, 1.0, 2
    # Of two live prefixes, only the better one has any hope.
    yield {(): {EOS: 0.5, 4: 0.49, 5: 0.01}, (4,): {EOS: 1.0}}, 1, 3, 1.0, 1
    for seed in range(24):
        count = (2, 2, 3, 1, 4)[seed % 5]
        yield seed, 3 + seed % 4, 3 + seed % 3, 0.5 * (seed % 4 + 1), count
    yield 24, 2, 2, 1.0, 5
    yield 25, 60, 5, 0.0, 2
    # Just two finish, and the third is only just hopeless.
    yield {**start, (4,): {EOS: 0.947, 4: 0.053}}, 25, 2, 1.0, 2
    for limit, beam, alpha, count in [(5, 4, 1.5, 4), (6, 5, 2.0, 3)]:
        model = random.randrange(10**9)
        while observe(_closest_call, model, limit, beam, alpha, count) < 1e-3:
            model = random.randrange(10**9)
        yield model, limit, beam, alpha, count


def observe(
    answer: Callable[..., Any],
    model: int | dict[tuple[int, ...], dict[int, float]],
    limit: int,
    beam: int,
    alpha: float,
    count: int,
) -> Any:
    def predict(prefix: list[int]) -> Tensor:
        if len(prefix) > 20:
            raise LabError(
                "Your search goes on long after no live prefix could enter "
                "the list. Which finished score must a prefix be able to "
                "beat?"
            )
        tokens = [int(token) for token in prefix]
        if isinstance(model, dict):  # off the tree, a sentence never ends
            shares = model.get(tuple(tokens[1:]), {4: 0.999, 5: 0.001})
            return torch.tensor([shares.get(t, 0.0) for t in range(6)]).log()
        draws = random.Random(f"{model} {tokens}")  # the seed of a random one
        logits = [-math.inf] * EOS + [3 * draws.random() for _ in range(7)]
        return torch.tensor(logits).log_softmax(0)

    return answer(predict, limit, beam, alpha, count)


DRAFTED_DECODE = """
Writing takes a pass of the decoder for each token, but checking takes one pass
for them all. So let something cheap guess the next few tokens, and have the
model check them. Return just the sentence that greedy search would write.

`guess(prefix)` returns a draft: a list of ids that might come next. It may be
empty, and may hold EOS anywhere. `read(tokens)` is one pass of the model. Its
row $i$ holds the log-probabilities of the token that follows
`tokens[: i + 1]`. Both take a list that starts with BOS.

In each round, call `guess` once, and then `read` once. Keep every token that
this pass shows greedy search would write, whether or not it was guessed. Stop
as soon as you have kept EOS, or `limit` tokens after BOS. `limit` is at least
1.

Suppose that greedy search would write `[4, 5, 6, 7]`. The draft `[4, 9, 6]`
gains `[4, 5]` in one round, and the draft `[4, 5]` gains `[4, 5, 6]`. The
check counts your passes.
"""


def my_drafted_decode(
    read: Callable[[list[int]], Tensor],
    guess: Callable[[list[int]], list[int]],
    limit: int,
) -> list[int]:
    """Return greedy search's sentence, with no BOS or EOS, in fewer passes.

    read(tokens)  ->  log-probabilities, (len(tokens), vocabulary)
    guess(prefix)  ->  ids that might follow the prefix
    """
    raise NotImplementedError


def drafted_decode(read: Any, guess: Any, limit: int) -> list[int]:
    written: list[int] = []
    while True:
        draft = guess([BOS, *written])
        rows = read([BOS, *written, *draft])[len(written) :]
        for row, guessed in zip_longest(rows, draft):
            token = int(row.argmax())
            if token == EOS:
                return written
            written.append(token)
            if len(written) == limit:
                return written
            if token != guessed:  # the later rows follow a wrong token
                break


def _drafting(fault: str, read: Any, guess: Any, limit: int) -> list[int]:
    """The search, with the one fault named, if any."""
    prefix = [BOS]
    while len(prefix) <= limit:
        draft = guess(prefix)
        chosen = read(prefix + draft).argmax(dim=1)[len(prefix) - 1 :].tolist()
        agreed = 0
        while agreed < len(draft) and draft[agreed] == chosen[agreed]:
            agreed += 1
        if fault == "no extra" and draft:
            chosen.pop()
        prefix = prefix + chosen[: None if fault == "all" else agreed + 1]
        if fault == "late end":
            if prefix[-1] == EOS:
                prefix.pop()
                break
        elif EOS in prefix:
            prefix = prefix[: prefix.index(EOS)]
            break
    return prefix[1 : None if fault == "too long" else limit + 1]


second_drafted_decode = partial(_drafting, "")


def observe_drafting(
    answer: Callable[..., Any],
    greedy: list[int],
    guesses: list[int],
    ahead: int,
    limit: int,
) -> dict[str, Any]:
    passes = 0

    def read(tokens: list[int]) -> Tensor:
        nonlocal passes
        passes += 1
        if passes > 100:
            raise LabError(
                "Your search does not end. Does every round gain a token, "
                "and do you stop at the limit?"
            )
        ids = [int(token) for token in tokens]
        if ids[:1] != [BOS]:
            raise LabError("Give `read` the whole prefix, with BOS first.")
        logits = torch.zeros(len(ids), 20)
        for i in range(len(ids)):
            on_course = i < len(greedy) and ids[1 : i + 1] == greedy[:i]
            astray = 4 + sum(ids[: i + 1]) % 16
            logits[i, greedy[i] if on_course else astray] = 2
        return logits.log_softmax(dim=1)

    def guess(prefix: list[int]) -> list[int]:
        return guesses[len(prefix) - 1 :][:ahead]

    return {"sentence": answer(read, guess, limit), "passes": passes}


def drafting_cases() -> Iterator[tuple[list[int], list[int], int, int]]:
    greedy = [4, 5, 6, 7, EOS]
    yield greedy, [4, 9, 6, 7], 3, 10
    yield greedy, greedy, 2, 10
    yield greedy, [], 2, 10
    yield greedy, [4, EOS, 6, 7, EOS, 8], 4, 10
    yield [EOS], [4, 5], 2, 10
    for limit in (1, 3, 4):
        yield greedy, greedy, 2, limit
    for ahead, limit in [(3, 20), (4, 9), (2, 12)]:
        greedy = [*random.choices(range(4, 20), k=12), EOS]
        guesses = list(greedy)
        for place in random.sample(range(12), 3):
            guesses[place] = random.randrange(EOS, 20)
        yield greedy, guesses, ahead, limit


EXERCISES = [
    Exercise(
        "best_few",
        statement=STATEMENT.strip(),
        stub=my_best_few,
        solution=best_few,
        cases=cases,
        observe=observe,
        mistakes=[
            Mistake(
                "beam-bookkeeping",
                partial(faulty, "against the best"),
                "You stop when no prefix could beat the winner, but one "
                "could still come second. Which score is the one to beat?",
            ),
            Mistake(
                "beam-bookkeeping",
                partial(faulty, "first few"),
                "You stop as soon as `count` sentences have finished. Are "
                "the first to finish sure to be the best?",
            ),
            Mistake(
                "beam-shrinks",
                partial(faulty, "shrinks"),
                "Your beam gets narrower each time a sentence finishes. How "
                "many results does each of the chapter's steps keep?",
            ),
            Mistake(
                "length-penalty-formula",
                partial(faulty, "bare length"),
                "You divide by `length ** alpha`. What else is in the "
                "chapter's formula?",
            ),
            Mistake(
                "length-penalty",
                partial(faulty, "no penalty"),
                "Your list is the same for every `alpha`. What should a "
                "finished sentence's score be divided by?",
            ),
        ],
    ),
    Exercise(
        "drafted_decode",
        statement=DRAFTED_DECODE.strip(),
        stub=my_drafted_decode,
        solution=drafted_decode,
        cases=drafting_cases,
        observe=observe_drafting,
        gradients=False,
        mistakes=[
            Mistake(
                "rows-after-a-miss",
                partial(_drafting, "all"),
                "You keep the model's choices after the first wrong guess. "
                "Which prefix did those rows follow?",
            ),
            Mistake(
                "last-row-unused",
                partial(_drafting, "no extra"),
                "The sentence is right, but takes too many passes. When the "
                "whole draft is right, what does the last row tell you?",
            ),
            Mistake(
                "eos-missed",
                partial(_drafting, "late end"),
                "Your sentence runs on past EOS. Must EOS be the last token "
                "that a round gains?",
            ),
            Mistake(
                "limit-overrun",
                partial(_drafting, "too long"),
                "Your sentence has more than `limit` tokens. How many can a "
                "single round add?",
            ),
        ],
    ),
]
