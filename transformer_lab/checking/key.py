"""An answer key: cases, and what right and wrong answers do on them."""

from dataclasses import dataclass
from functools import partial

from transformer_lab.checking.running import Answer, Case, Outcome, run


@dataclass(frozen=True)
class Variant:
    """A known mistake or convention, reduced to its outcomes."""

    name: str
    message: str
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Key:
    """All that `check` needs to know. It holds no solution code."""

    parameters: list[str]
    outputs: list[str]
    cases: list[Case]
    observe: Answer | None
    gradients: bool
    tolerance: float
    expected: list[Outcome]
    mistakes: list[Variant]
    conventions: list[Variant]

    def run(self, answer: Answer) -> list[Outcome]:
        """Run `answer` on every case, through `observe` if there is one."""
        call = partial(self.observe, answer) if self.observe else answer
        return [run(call, case, self.gradients) for case in self.cases]
