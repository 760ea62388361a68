"""The graded problem for chapter 22, Scaling laws."""

import math
import random
from collections.abc import Iterator

from transformer_lab.exercises import Exercise, Mistake

STATEMENT = r"""
A model is trained once and then used, so the cheapest model to train may not
be cheapest in total. Suppose that a model of $N$ parameters, trained on $D$
tokens, has the loss $E + A / N^\alpha + B / D^\beta$.

You must reach the loss `target`, and the finished model will then process
`served` tokens. Train each candidate size on just enough tokens to reach the
target. Training costs 6 FLOPs for each parameter and token, and use costs 2.
Return the size with the lowest total, and that total. Some sizes cannot reach
the target on any amount of text, but at least one can.
"""


def my_cheapest_to_own(
    sizes: list[int], law: tuple[float, ...], target: float, served: float
) -> tuple[int, float]:
    """The best of `sizes`, and its FLOPs for training and use together.

    law: (E, A, B, alpha, beta). Do not round the number of tokens.
    """
    raise NotImplementedError


def cheapest_to_own(
    sizes: list[int], law: tuple[float, ...], target: float, served: float
) -> tuple[int, float]:
    floor, a, b, alpha, beta = law
    bills = []
    for size in sizes:
        room = target - floor - a / size**alpha
        if room > 0:
            tokens = (b / room) ** (1 / beta)
            bills.append((size * (6 * tokens + 2 * served), size))
    total, size = min(bills)
    return size, total


def second_cheapest_to_own(
    sizes: list[int], law: tuple[float, ...], target: float, served: float
) -> tuple[int, float]:
    floor, a, b, alpha, beta = law

    def bill(size: int) -> float:
        low, high = 1.0, 1e30
        for _ in range(60):
            middle = math.sqrt(low * high)
            short = floor + a / size**alpha + b / middle**beta > target
            low, high = (middle, high) if short else (low, middle)
        return 6 * size * high + 2 * size * served

    best = min(sizes, key=bill)
    return best, bill(best)


def cases() -> Iterator[tuple[list[int], tuple[float, ...], float, float]]:
    yield [20, 50, 200], (1.0, 10.0, 100.0, 1.0, 1.0), 2.0, 300.0
    sizes = [10**6, 100, 3000, 10**4, 10**5]
    for served in (0.0, 1e6, 1e9):
        yield sizes, (2.0, 30.0, 80.0, 0.4, 0.5), 3.4, served
    yield [4000, 900], (1.5, 20.0, 9.0, 0.5, 0.3), 2.5, 1e4
    # Size 8 falls just short, and size 10 would need endless text.
    for size in (8, 10):
        yield [size, 40], (1.0, 10.0, 100.0, 1.0, 1.0), 2.0, 300.0
    for _ in range(3):
        yield _drawn()


def _drawn() -> tuple[list[int], tuple[float, ...], float, float]:
    """A random case, with no size near the target's edge and no near tie."""
    ranges = [(1, 2), (20, 40), (50, 100), (0.4, 0.5), (0.4, 0.5)]
    while True:
        law = tuple(round(random.uniform(*ends), 2) for ends in ranges)
        floor, a, _, alpha, _ = law
        target = round(floor + random.uniform(1, 1.5), 2)
        served = float(random.randrange(10**4, 10**6))
        sizes = [random.randrange(10**n, 3 * 10**n) for n in (4, 1, 6, 3, 5)]
        room = {size: target - floor - a / size**alpha for size in sizes}
        best, runner_up, *_ = sorted(
            cheapest_to_own([size], law, target, served)[1]
            for size in sizes
            if room[size] > 0.1
        )
        if min(map(abs, room.values())) > 0.1 and runner_up > 1.05 * best:
            return sizes, law, target, served


def _ignoring_use(
    sizes: list[int], law: tuple[float, ...], target: float, served: float
) -> tuple[int, float]:
    size, _ = cheapest_to_own(sizes, law, target, 0)
    return cheapest_to_own([size], law, target, served)


def _unreachable(
    sizes: list[int], law: tuple[float, ...], target: float, served: float
) -> tuple[int, float]:
    floor, a, b, alpha, beta = law
    tokens = {n: abs(b / (target - floor - a / n**alpha)) for n in sizes}
    total, size = min(
        (n * (6 * tokens[n] ** (1 / beta) + 2 * served), n) for n in sizes
    )
    return size, total


EXERCISES = [
    Exercise(
        "cheapest_to_own",
        statement=STATEMENT.strip(),
        stub=my_cheapest_to_own,
        solution=cheapest_to_own,
        cases=cases,
        outputs=("size", "total"),
        mistakes=[
            Mistake(
                "use-ignored",
                lambda n, law, target, _: cheapest_to_own(n, law, target, 0),
                "Your total is the cost of training alone. Where does "
                "`served` come in?",
            ),
            Mistake(
                "use-ignored",
                _ignoring_use,
                "You choose the size by its training cost, and add the cost "
                "of use afterwards. Compare the totals.",
            ),
            Mistake(
                "use-costs-six",
                lambda n, law, loss, s: cheapest_to_own(n, law, loss, 3 * s),
                "You charge as much for a served token as for a training "
                "token. Use needs no backward pass.",
            ),
            Mistake(
                "floor-forgotten",
                lambda n, law, *rest: cheapest_to_own(n, (0, *law[1:]), *rest),
                "Your models reach the target too soon. Part of the loss is "
                "E, which no size and no text removes.",
            ),
            Mistake(
                "target-unreachable",
                _unreachable,
                "You chose a size that never reaches the target. What is "
                "its loss after endless text?",
            ),
        ],
    ),
]
