"""Pass rates on sentences as people type them, by kind.

Run with: python -m experiments.weights.typed [MODEL]   (the tuning half only)

There are three lists: "typed" for ways of typing, "general" for subjects, and
"reported" for sentences that an earlier model got wrong. They are
model-labelled: a language model wrote the sentences and their rules. A rule
looks for key words, so a pass does not mean that the German is right. Rules
are joined by " & ", and all must hold:

    =text     the translation has exactly this text
    #pattern  it has this regular expression, and no digit on either side
    pattern   it has this regular expression, in any case

Every translation must also have no more repeats in a row than its source.
"""

import csv
import re
import sys
from pathlib import Path

from transformer_lab import Translator

LISTS = "typed", "general", "reported"
_THRICE = re.compile(r"(?i)([^\W\d].{1,40}?)(?:\W*\1){2}")


def cases(half: str, name: str = "typed") -> list[dict[str, str]]:
    """The rows of the "tuning" half or the "final" one."""
    path = Path(__file__).with_name(f"{name}_sentences.tsv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["half"] == half]


def passes(case: dict[str, str], translation: str) -> bool:
    def holds(rule: str) -> bool:
        if rule.startswith("="):
            return rule[1:] in translation
        if rule.startswith("#"):
            rule = rf"(?<!\d){rule[1:]}(?!\d)"
        return bool(re.search(rule, translation, re.IGNORECASE))

    loops = _THRICE.search(translation) and not _THRICE.search(case["typed"])
    return not loops and all(map(holds, case["rules"].split(" & ")))


def by_kind(
    translator: Translator, half: str, name: str = "typed"
) -> dict[str, dict]:
    """For each kind: how many passed, of how many, and the failures."""
    rows = cases(half, name)
    kinds: dict[str, dict] = {}
    found = translator.translate([case["typed"] for case in rows])
    for case, translation in zip(rows, found, strict=True):
        kind = kinds.setdefault(
            case["kind"], {"passed": 0, "of": 0, "failures": {}}
        )
        kind["of"] += 1
        if passes(case, translation):
            kind["passed"] += 1
        else:
            kind["failures"][case["typed"]] = translation
    return kinds


def show(translator: Translator) -> None:
    for name in LISTS:
        for title, kind in by_kind(translator, "tuning", name).items():
            print(f"{title}: {kind['passed']} of {kind['of']}")
            for typed, translation in kind["failures"].items():
                print(f"    {typed}  ->  {translation}")


if __name__ == "__main__":
    show(Translator.load(*sys.argv[1:]))
