"""The patterns of rules.toml, which the browser's translator uses too."""

import tomllib
from pathlib import Path

import regex

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _source(alternatives: list[str]) -> str:
    source = "|".join(alternatives)
    for name, part in reversed(_FILE["parts"].items()):
        source = source.replace(f"{{{name}}}", part)
    lines = (line.split() for line in source.split("\n"))
    return "".join("".join(line) for line in lines if line[:1] != ["#"])


PLACEHOLDERS = "①②③④"
STRAIGHT = str.maketrans("‘’‚‛´`“”„‟«»", "'" * 6 + '"' * 6)
# Group n of STRUCTURE matches what STAND_INS[n - 1] stands for.
STRUCTURE = "|".join(f"({_source(s['rule'])})" for s in _FILE["structure"])
STAND_INS = [each["stand_in"] for each in _FILE["structure"]]
RULES = {
    name: regex.compile(_source(rule), regex.I * (name in _FILE["caseless"]))
    for name, rule in _FILE["rules"].items()
}
