"""Exercises for chapter 13, Decoding."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models.attention import attention
from transformer_lab.models.masks import causal_mask
from transformer_lab.models.positions import sinusoidal_positions
from transformer_lab.tokens import BOS, EOS

# A toy model: the next token's probabilities after each list of tokens.
# After any other, EOS is certain.
Tree = dict[tuple[int, ...], dict[int, float]]

GARDEN_PATH: Tree = {
    (): {4: 0.6, 5: 0.4},
    (4,): {4: 0.3, 5: 0.36, 6: 0.34},
    (5,): {6: 0.9, EOS: 0.1},
}
LATE_WINNER: Tree = {
    (): {EOS: 0.5, 4: 0.4, 5: 0.1},
    **{(4,) * length: {4: 0.99, EOS: 0.01} for length in range(1, 6)},
}
ENDLESS: Tree = {(4,) * length: {4: 0.99, EOS: 0.01} for length in range(9)}
Model = Tree | str  # a string seeds a random model of three words


class _Toy:
    """A model as the `predict` of the exercises. It notes how far we got."""

    def __init__(self, model: Model, limit: int = 20) -> None:
        self.model, self.limit, self.longest = model, limit, 0

    def shares(self, tokens: tuple[int, ...]) -> dict[int, float]:
        if not isinstance(self.model, str):
            return self.model.get(tokens, {EOS: 1.0})
        draws = random.Random(f"{self.model} {tokens}")
        odds = {t: math.exp(4 * draws.random()) for t in (EOS, 4, 5, 6)}
        odds[EOS] /= 2
        total = sum(odds.values())
        return {token: each / total for token, each in odds.items()}

    def __call__(self, prefix: list[int]) -> Tensor:
        if not isinstance(prefix, list | tuple) or BOS not in prefix[:1]:
            raise LabError(
                f"`predict` was given {prefix!r}. It takes a list of all the "
                "ids so far, with BOS first."
            )
        if len(prefix) > 2 * self.limit + 10:
            raise LabError(
                "Your search ran far past `limit`, so it was stopped. What "
                "ends a sentence that never produces EOS?"
            )
        self.longest = max(self.longest, len(prefix))
        shares = self.shares(tuple(int(token) for token in prefix[1:]))
        return torch.tensor([shares.get(t, 0.0) for t in range(7)]).log()


def _plain_ids(tokens: Any) -> Any:
    """Refuse tensors as ids, which the tokenizer could not decode."""
    if isinstance(tokens, list | tuple):
        if any(isinstance(token, Tensor) for token in tokens):
            raise LabError(
                "Your list of ids holds tensors, which the tokenizer cannot "
                "read. Which method makes a plain integer of one?"
            )
    return tokens


def my_greedy_decode(
    predict: Callable[[list[int]], Tensor], limit: int
) -> list[int]:
    """Take the likeliest token until it is EOS, or you have `limit` tokens.

    predict(prefix): ids, BOS first  ->  log-probabilities, (vocabulary,)
    ->  the translation's ids, with no BOS or EOS
    """
    raise NotImplementedError


def greedy_decode(
    predict: Callable[[list[int]], Tensor], limit: int
) -> list[int]:
    prefix = [BOS]
    for _ in range(limit):
        token = int(predict(prefix).argmax())
        if token == EOS:
            break
        prefix = [*prefix, token]
    return prefix[1:]


def greedy_decode_cases() -> Iterator[tuple[Model, int]]:
    yield GARDEN_PATH, 5
    yield ENDLESS, 3
    yield LATE_WINNER, 8
    yield GARDEN_PATH, 1
    for seed in range(3):
        yield f"random model {seed}", 4


def observe_greedy_decode(
    answer: Callable[..., Any], model: Model, limit: int
) -> Any:
    return _plain_ids(answer(_Toy(model, limit), limit))


def _greedy_past_eos(predict: Callable[..., Tensor], limit: int) -> list[int]:
    prefix = [BOS]
    for _ in range(limit):
        prefix.append(int(predict(prefix).argmax()))
    return prefix[1:]


def _greedy_with_eos(predict: Callable[..., Tensor], limit: int) -> list[int]:
    tokens = greedy_decode(predict, limit)
    return tokens + [EOS] * (len(tokens) < limit)


GREEDY_MISTAKES = [
    Mistake(
        "special-token-kept",
        lambda predict, limit: [BOS, *greedy_decode(predict, limit)],
        "Your result starts with BOS. The model needs it, but is it part "
        "of the translation?",
    ),
    Mistake(
        "special-token-kept",
        _greedy_with_eos,
        "Your result ends in EOS. Should you test the token before you add "
        "it, or after?",
    ),
    Mistake(
        "beam-bookkeeping",
        _greedy_past_eos,
        "Your sentence goes on growing after EOS. What should EOS do to "
        "the loop?",
    ),
    Mistake(
        "limit-off-by-one",
        lambda predict, limit: greedy_decode(predict, limit - 1),
        "A sentence that never ends is cut one token short of `limit`. Do "
        "you count BOS?",
    ),
    Mistake(
        "limit-off-by-one",
        lambda predict, limit: greedy_decode(predict, limit + 1),
        "A sentence that never ends gets one token more than `limit`. How "
        "many times can your loop run?",
    ),
    Mistake(
        "limit-ignored",
        lambda predict, limit: greedy_decode(predict, 12),
        "Your search waits for EOS however long that takes. What is `limit` "
        "for?",
    ),
]


def my_extend_beam(
    predict: Callable[[list[int]], Tensor],
    live: list[tuple[float, list[int]]],
    beam: int,
) -> list[tuple[float, list[int]]]:
    """Add a token to every prefix, and keep the `beam` best of all results.

    live: (log-probability, prefix) pairs, each prefix with BOS first
    ->  pairs of the same kind, one token longer, the best first
    """
    raise NotImplementedError


def extend_beam(
    predict: Callable[[list[int]], Tensor],
    live: list[tuple[float, list[int]]],
    beam: int,
) -> list[tuple[float, list[int]]]:
    candidates = []
    for score, prefix in live:
        totals = score + predict(prefix)
        best = totals.topk(min(beam, len(totals)))  # no others can be kept
        for token in best.indices.tolist():
            candidates.append((totals[token].item(), [*prefix, token]))
    return sorted(candidates, reverse=True)[:beam]


def extend_beam_cases() -> Iterator[tuple[Any, ...]]:
    yield GARDEN_PATH, [(-0.5, [BOS, 4]), (-0.9, [BOS, 5])], 2
    yield GARDEN_PATH, [(-0.1, [BOS, 4]), (-3.0, [BOS, 5])], 3
    yield LATE_WINNER, [(0.0, [BOS])], 2
    live = [(-1.0, [BOS, 6, 4]), (-1.2, [BOS, 4, 4]), (-1.9, [BOS, 5, 6])]
    for beam in (5, 1, 9):  # the last is wider than the vocabulary
        yield "random model 0", live, beam


def observe_extend_beam(
    answer: Callable[..., Any], model: Model, live: Any, beam: int
) -> Any:
    survivors = answer(_Toy(model), live, beam)
    match survivors:
        case [[_, prefix], *_]:
            _plain_ids(prefix)
    return survivors


def _one_each(predict: Any, live: Any, beam: int) -> Any:
    best = [extend_beam(predict, [pair], 1)[0] for pair in live]
    return sorted(best, reverse=True)[:beam]


def _all_candidates(predict: Any, live: Any) -> Any:
    return extend_beam(predict, live, 7 * len(live))


EXTEND_MISTAKES = [
    Mistake(
        "beam-bookkeeping",
        _one_each,
        "Each prefix keeps just its own best token, so you run several "
        "separate greedy searches. Can two kept candidates come from the "
        "same prefix?",
    ),
    Mistake(
        "beam-bookkeeping",
        lambda predict, live, beam: extend_beam(
            predict, [(0.0, prefix) for _, prefix in live], beam
        ),
        "Your scores are those of the newest token alone. What is the "
        "log-probability of the whole prefix?",
    ),
    Mistake(
        "worst-first",
        lambda predict, live, beam: sorted(_all_candidates(predict, live))[
            :beam
        ],
        "You keep the least likely candidates. Log-probabilities are "
        "negative: which end of a sorted list is best?",
    ),
    Mistake(
        "logs-multiplied",
        lambda predict, live, beam: sorted(
            (
                (score * log_probability, [*prefix, token])
                for score, prefix in live
                for token, log_probability in enumerate(
                    predict(prefix).tolist()
                )
            ),
            reverse=True,
        )[:beam],
        "You multiply the scores, but they are logarithms. What does a "
        "product of probabilities become?",
    ),
]


def my_beam_decode(
    predict: Callable[[list[int]], Tensor], limit: int, beam: int, alpha: float
) -> list[int]:
    """Return the finished sentence with the best penalised score.

    Each step keeps the `beam` best results, however many finished before.
    After `limit` tokens only EOS may follow, at the model's probability.
    Stop as soon as no live prefix could win.
    ->  the translation's ids, with no BOS or EOS
    """
    raise NotImplementedError


def beam_decode(
    predict: Callable[[list[int]], Tensor], limit: int, beam: int, alpha: float
) -> list[int]:
    def penalty(length: int) -> float:
        return ((5 + length) / 6) ** alpha

    live, winner, best = [(0.0, [BOS])], [], -math.inf
    for length in range(1, limit + 2):
        if length <= limit:
            grown = extend_beam(predict, live, beam)
        else:
            grown = [(s + predict(p)[EOS].item(), [*p, EOS]) for s, p in live]
        for score, prefix in grown:
            if prefix[-1] == EOS and score / penalty(length) > best:
                winner, best = prefix[1:-1], score / penalty(length)
        live = [pair for pair in grown if pair[1][-1] != EOS]
        if not live or live[0][0] / penalty(limit + 1) <= best:
            break
    return winner


def beam_decode_cases() -> Iterator[tuple[Model, int, int, float]]:
    yield GARDEN_PATH, 5, 2, 0.0
    yield LATE_WINNER, 8, 2, 1.0
    yield LATE_WINNER, 8, 2, 0.0
    yield ENDLESS, 3, 1, 1.0
    # The two endings are so close that any slip in the penalty decides.
    for short in (0.48, 0.525, 0.528):
        yield {(): {EOS: short, 4: 1 - short}}, 4, 2, 1.0
    # The second ending is the best, and the third comes later still.
    yield {(): {EOS: 0.1, 4: 0.9}, (4,): {EOS: 0.5, 5: 0.3, 6: 0.2}}, 9, 3, 2.0
    # One sentence finishes at once, and the winner is second at step 2.
    second: Tree = {
        (): {EOS: 0.3, 4: 0.7},
        (4,): {5: 0.52, 6: 0.48},
        (4, 5): {4: 0.6, 5: 0.4},
    }
    yield second, 4, 2, 0.0
    # The winner needs the whole of the longest sentence's penalty.
    yield {(): {EOS: 0.547, 4: 0.453}, (4,): {4: 1.0}}, 2, 2, 1.0
    for seed in range(18):
        beam, alpha = (2, 3, 4)[seed % 3], (1.0, 0.6, 2.0, 1.6)[seed % 4]
        yield f"random model {seed}", 2 + seed % 5, beam, alpha
    yield "random model 18", 1, 9, 1.0
    # One ending is nearly certain, and a hopeless prefix runs on for ever.
    yield {**ENDLESS, (): {EOS: 0.99, 4: 0.01}}, 8, 2, 1.0
    # Here it is only just hopeless, and loses nothing by growing.
    steady: Tree = {(4,) * length: {4: 1.0} for length in range(6)}
    yield {**steady, (): {EOS: 0.625, 4: 0.375}}, 6, 2, 1.0


def observe_beam_decode(
    answer: Callable[..., Any],
    model: Model,
    limit: int,
    beam: int,
    alpha: float,
) -> Any:
    predict = _Toy(model, limit)
    tokens = _plain_ids(answer(predict, limit, beam, alpha))
    # Where the first ending leads by this much, the search can stop at once.
    decided = isinstance(model, dict) and model[()].get(EOS, 0) > 0.6
    if decided and tokens == [] and predict.longest > 3:
        raise LabError(
            "Your translations are right, but the search goes on when no "
            "live prefix could win. What is the most that one could score?"
        )
    return tokens


def _faulty_beam(
    fault: str, predict: Any, limit: int, beam: int, alpha: float
) -> list[int]:
    """A beam search with the one fault named, and perhaps no early stop."""
    fault, runs_on, _ = fault.partition(", runs on")
    shift = {"counts BOS": 1, "omits EOS": -1}.get(fault, 0)
    power = {"no penalty": 0.0, "multiplies": -alpha}.get(fault, alpha)

    def penalty(length: int) -> float:
        if fault == "bare length":
            return length**alpha
        return ((5 + length + shift) / 6) ** power

    live = [(0.0, [BOS])]
    finished: list[tuple[float, list[int]]] = []
    for length in range(1, limit + 2):
        if length <= limit:
            room = beam - len(finished) * (fault == "shrinks")
            grown = extend_beam(predict, live, room)
        elif fault == "drops the live":
            break
        elif fault == "free EOS":
            grown = [(s, [*p, EOS]) for s, p in live]
        else:
            grown = [(s + predict(p)[EOS].item(), [*p, EOS]) for s, p in live]
        live = [pair for pair in grown if pair[1][-1] != EOS]
        finished += [
            (score / penalty(length), prefix[1:-1])
            for score, prefix in grown
            if prefix[-1] == EOS
        ]
        if not live or (finished and fault == "first to finish"):
            break
        reach = {"no hope": length, "short hope": limit}.get(fault, limit + 1)
        hope = live[0][0] / penalty(reach)
        if finished and not runs_on and hope <= max(finished)[0]:
            break
    return max(finished)[1] if finished else []


BEAM_MISTAKES = [
    Mistake(name, partial(_faulty_beam, fault), message)
    for name, fault, message in [
        (
            "beam-bookkeeping",
            "first to finish",
            "You return the first sentence to finish, but a longer one "
            "scores better. When can you be sure that none will?",
        ),
        (
            "beam-bookkeeping",
            "no hope",
            "You stop when the best live prefix is behind at its present "
            "length, but it can still win by growing. Which length gives it "
            "the best possible score?",
        ),
        (
            "beam-bookkeeping",
            "short hope",
            "You stop too early for a prefix that wins by using all `limit` "
            "tokens. Does the length in your bound count its EOS?",
        ),
        (
            "beam-bookkeeping",
            "free EOS",
            "Prefixes that reach `limit` finish without the log-probability "
            "of EOS, so their scores are too high. What probability does the "
            "model give to EOS?",
        ),
        (
            "beam-bookkeeping",
            "drops the live",
            "Prefixes that are still live at `limit` are lost. What may "
            "still follow them?",
        ),
        *(
            (
                "beam-shrinks",
                fault,
                "Your beam gets narrower each time a sentence finishes. Some "
                "libraries do that, but it can drop the best sentence. How "
                "many results should the next step keep?",
            )
            for fault in ("shrinks", "shrinks, runs on")
        ),
        *(
            (
                "length-penalty-formula",
                fault,
                "You divide by `length ** alpha`. That is a common penalty, "
                "but it grows faster than ours, and picks other winners. "
                "What else is in the chapter's formula?",
            )
            for fault in ("bare length", "bare length, runs on")
        ),
        (
            "length-penalty",
            "no penalty",
            "Your result is the same for every `alpha`, so short sentences "
            "win. What should a finished sentence's score be divided by?",
        ),
        (
            "length-penalty",
            "multiplies",
            "You multiply by the penalty. A score is negative: does that "
            "help a long sentence, or hurt it?",
        ),
        (
            "length-penalty",
            "counts BOS",
            "Your lengths are one too large, which changes the result when "
            "two scores are close. Does the model predict BOS?",
        ),
        (
            "length-penalty",
            "omits EOS",
            "Your lengths are one too small, which decides a close race. "
            "Does the model predict EOS?",
        ),
    ]
]


def my_cached_step(
    x: Tensor,
    matrices: tuple[Tensor, Tensor, Tensor],
    past_keys: Tensor,
    past_values: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Add positions to the new tokens, then run causal self-attention.

    x: (new, width), the embeddings of the new tokens alone
    matrices: w_query, w_key, w_value
    past_keys: (old, d_k), past_values: (old, d_v); `old` may be 0
    ->  output: (new, d_v), keys: (old + new, d_k), values: (old + new, d_v)
    """
    raise NotImplementedError


def cached_step(
    x: Tensor,
    matrices: tuple[Tensor, Tensor, Tensor],
    past_keys: Tensor,
    past_values: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    w_query, w_key, w_value = matrices
    old, (new, width) = len(past_keys), x.shape
    x = x + sinusoidal_positions(old + new, width)[old:]
    keys = torch.cat([past_keys, x @ w_key])
    values = torch.cat([past_values, x @ w_value])
    mask = causal_mask(new, old + new)
    output, _ = attention(x @ w_query, keys, values, mask)
    return output, keys, values


def cached_step_cases() -> Iterator[tuple[Any, ...]]:
    for old, new in [(2, 1), (5, 2), (0, 1), (0, 5)]:
        matrices = tuple(torch.randn(6, d).round() / 2 for d in (4, 4, 3))
        x, keys, values = (
            torch.randn(shape).round(decimals=1)
            for shape in [(new, 6), (old, 4), (old, 3)]
        )
        yield x, matrices, keys, values


def _faulty_step(
    fault: str,
    x: Tensor,
    matrices: tuple[Tensor, ...],
    past_keys: Tensor,
    past_values: Tensor,
) -> tuple[Tensor, ...]:
    """A cached step with the one fault named."""
    old, (new, width) = len(past_keys), x.shape
    start = 0 if fault == "position 0" else old
    x = x + sinusoidal_positions(start + new, width)[start:]
    query, key, value = (x @ matrix for matrix in matrices)
    keys, values = torch.cat([past_keys, key]), torch.cat([past_values, value])
    mask = torch.ones(new, old + new, dtype=torch.bool)
    if fault != "no mask":
        mask = mask.tril(0 if fault == "top left" else old)
    output, _ = attention(query, keys, values, mask)
    if fault == "forgets":
        return output, key, value
    return output, keys, values


CACHE_MISTAKES = [
    Mistake(name, partial(_faulty_step, fault), message)
    for name, fault, message in [
        (
            "cache-offset",
            "position 0",
            "Every step's first token gets position 0. How many tokens "
            "came before it?",
        ),
        (
            "cache-offset",
            "top left",
            "Your mask is aligned at the top left, as with `is_causal=True`, "
            "so the newest token sees only the oldest. Which rows of the "
            "full triangle belong to the new tokens?",
        ),
        (
            "future-leak",
            "no mask",
            "One new token works, but given several, the first can see the "
            "rest. What hides them from it?",
        ),
        (
            "cache-not-kept",
            "forgets",
            "The output is right, but you return only the new keys and "
            "values. What will the next step need?",
        ),
    ]
]

EXERCISES = [
    Exercise(
        "greedy_decode",
        stub=my_greedy_decode,
        solution=greedy_decode,
        cases=greedy_decode_cases,
        observe=observe_greedy_decode,
        mistakes=GREEDY_MISTAKES,
    ),
    Exercise(
        "extend_beam",
        stub=my_extend_beam,
        solution=extend_beam,
        cases=extend_beam_cases,
        observe=observe_extend_beam,
        mistakes=EXTEND_MISTAKES,
    ),
    Exercise(
        "beam_decode",
        stub=my_beam_decode,
        solution=beam_decode,
        cases=beam_decode_cases,
        observe=observe_beam_decode,
        mistakes=BEAM_MISTAKES,
    ),
    Exercise(
        "cached_step",
        stub=my_cached_step,
        solution=cached_step,
        cases=cached_step_cases,
        outputs=("output", "keys", "values"),
        gradients=False,
        mistakes=CACHE_MISTAKES,
    ),
]
