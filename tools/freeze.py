"""Freeze graded problems into answer keys: python -m tools.freeze [NN ...]"""

import argparse
import json
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from tools import CHAPTERS
from transformer_lab.checking import Exercise, catalogue
from transformer_lab.checking.catalogue import GRADED
from transformer_lab.checking.checker import agreement, values
from transformer_lab.checking.graded import FORMAT, RECORDS
from transformer_lab.checking.key import Key, Variant
from transformer_lab.checking.running import Outcome
from transformer_lab.checking.sources import standalone_source
from transformer_lab.errors import LabError

MAX_BYTES = 60_000


def encode(value: Any) -> Any:
    """Turn a snapshot into JSON. Every object has one key, its type."""
    if isinstance(value, Tensor):
        flat = value.flatten().tolist()
        if value.dtype == torch.float32:
            # numpy prints the fewest digits that give the same float32.
            flat = [float(str(x)) for x in value.flatten().numpy()]
        dtype = str(value.dtype).removeprefix("torch.")
        return {"tensor": [dtype, list(value.shape), flat]}
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, set):
        return {"set": encode(sorted(value, key=repr))}
    if isinstance(value, dict):
        return {"dict": [encode(list(item)) for item in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": list(value)}
    if type(value) in RECORDS.values():
        return {type(value).__name__: encode(list(vars(value).values()))}
    if value is None or isinstance(value, int | float | str):
        return value
    raise ValueError(
        f"A graded problem cannot store a {type(value).__name__}. Put plain "
        "values in the case, and build the object in `observe`."
    )


def freeze(problems: Sequence[Exercise]) -> str:
    """Return the text of a chapter's file of answer keys."""
    lines = [
        json.dumps(_freeze(problem), separators=(",", ":"))
        for problem in problems
    ]
    listed = ",\n".join(lines)
    text = f'{{"format":{FORMAT},"problems":[\n{listed}\n]}}\n'
    if len(text) > MAX_BYTES:
        raise LabError(
            f"The frozen problems take {len(text):,} bytes, and the limit is "
            f"{MAX_BYTES:,}. Use smaller cases."
        )
    return text


def _freeze(problem: Exercise) -> dict[str, Any]:
    if not problem.statement.strip():
        raise LabError(f"{problem.name} needs a statement.")
    key = problem.key
    fields = vars(key) | {
        "mistakes": [_trim(key, mistake) for mistake in key.mistakes]
    }
    code = problem.stub_source
    if problem.observe:
        source = standalone_source(problem.observe)
        fields["observe"] = [problem.observe.__name__, source]
        code += f"\n{source}"
    if re.search(rf"\b(def|class) {problem.solution.__name__}\b", code):
        raise LabError(
            f"The stub or `observe` of {problem.name} uses the solution, "
            "which would then be published."
        )
    return {
        "name": problem.name,
        "statement": textwrap.dedent(problem.statement).strip(),
        "stub": problem.stub_source,
        "key": {name: encode(value) for name, value in fields.items()},
    }


def _trim(key: Key, mistake: Variant) -> Variant:
    """Drop lines of code, and gradients where the values tell enough."""
    right = all(agreement(key, [values], key.expected, mistake.outcomes))
    outcomes = [
        Outcome(
            each.value,
            each.failure and replace(each.failure, place=""),
            each.edited,
            each.gradients if right else None,
            each.backward_failure and replace(each.backward_failure, place=""),
        )
        for each in mistake.outcomes
    ]
    return replace(mistake, outcomes=outcomes)


def nearly_equal(stored: Any, fresh: Any) -> bool:
    """Another machine may round the last digits differently."""
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, rel_tol=1e-4, abs_tol=1e-4) or (
            math.isnan(stored) and math.isnan(fresh)
        )
    if isinstance(stored, dict) and isinstance(fresh, dict):
        stored, fresh = (
            [*map(list, stored.items())],
            [*map(list, fresh.items())],
        )
    if isinstance(stored, list) and isinstance(fresh, list):
        return len(stored) == len(fresh) and all(
            map(nearly_equal, stored, fresh)
        )
    return stored == fresh


def _frozen(chapter: str) -> str:
    return freeze(import_module(f"chapters.ch{chapter}.problems").EXERCISES)


def is_current(chapter: str) -> bool:
    path = GRADED / f"ch{chapter}.json"
    return path.exists() and nearly_equal(
        json.loads(path.read_text("utf-8")), json.loads(_frozen(chapter))
    )


def write(chapter: str) -> None:
    """Freeze a chapter's problems, unless only rounding would change."""
    if not is_current(chapter):
        text = _frozen(chapter)
        (GRADED / f"ch{chapter}.json").write_text(text, "utf-8")
        print(f"Wrote ch{chapter}.json, {len(text):,} bytes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", help="default: all")
    for number in parser.parse_args().chapters or catalogue.chapters():
        chapter = number.zfill(2)
        if not (CHAPTERS / f"ch{chapter}" / "problems.py").exists():
            parser.exit(1, f"There is no chapters/ch{chapter}/problems.py.\n")
        try:
            write(chapter)
        except (LabError, ValueError) as error:
            parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
