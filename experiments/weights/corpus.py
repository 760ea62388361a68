"""Mix the everyday model's corpus, and save it in shards.

Run with: python -m experiments.weights.corpus

It takes whatever `experiments.weights.teacher` has translated so far.
"""

import ast
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.weights import debian, filters, shards, teacher
from experiments.weights.drills import drills
from transformer_lab.data.corpora import (
    load_corpus,
    multi30k,
    opus_pairs,
    public_test_set,
)
from transformer_lab.data.splits import gist, unseen
from transformer_lab.data.text import Pair, clean
from transformer_lab.data.typed import capitalised
from transformer_lab.files import write_whole

HERE = Path(__file__).parent
# How often a source comes in one epoch, where that is not once. The teacher
# translates worse than people do, so their pairs count more.
REPEATS = {"tatoeba": 3, "multi30k": 2, "news": 2}
REPEATS |= {"written": 4, "written_news": 3}
DRILLS, PHRASES, MESSAGES = 18_000, 45_000, 25_000  # pairs, at most
# With a tenth as many, the model kept each job's most common gender.
JOB_DRILLS = 45_000


def held_out() -> list[Pair]:
    """Every test and validation pair."""
    pairs = public_test_set("tatoeba") + public_test_set("newstest2014")
    for split in ("test2016", "test2017", "mscoco"):
        pairs += multi30k(split)
    for each in validation_sets().values():
        pairs += each
    return pairs


def validation_sets() -> dict[str, list[Pair]]:
    sets = {
        "newstest2013": opus_pairs("eng-deu/newstest2013"),
        "tatoeba": load_corpus("tatoeba").validation,
        "multi30k": multi30k("validation"),
    }
    return {name: _cleaned(pairs) for name, pairs in sets.items()}


def quoted() -> set[str]:
    """The gist of each sentence in the tests and in the lists with rules."""
    texts = list(_strings(HERE.parents[1] / "tests"))
    for path in HERE.glob("*_sentences.tsv"):
        lines = path.read_text("utf-8").splitlines()
        texts += [line.split("\t")[2] for line in lines]
    parts = [
        part for text in texts for part in re.split(r"(?<=[.!?])\s", text)
    ]
    return set(map(gist, texts + parts))


def _strings(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def _cleaned(pairs: list[Pair]) -> list[Pair]:
    return [(clean(english), clean(german)) for english, german in pairs]


def _written(folder: str) -> Iterator[Pair]:
    """Pairs that a language model wrote."""
    for path in sorted((HERE / folder).glob("*.tsv")):
        for line in path.read_text("utf-8").splitlines():
            english, german = line.split("\t")
            yield english, german


def _useful_phrases(others: list[Pair]) -> list[Pair]:
    """Dictionary entries for words that the other pairs use, but rarely.

    An entry cannot teach which sense of a common word is meant, and a word
    that occurs nowhere else is too rare to be worth the time.
    """
    text = " ".join(english for english, _ in others).lower()
    uses = Counter(re.findall(r"[a-z]+", text))
    found = []
    for english, german in debian.dictionary_phrases():
        counts = [uses[w] for w in re.findall(r"[a-z]+", english.lower())]
        if 1 <= len(counts) <= 3 and 1 <= min(counts) <= 20:
            found.append((len(counts), -min(counts), english, german))
    best = sorted(found)[:PHRASES]
    return [(capitalised(en), capitalised(de)) for *_, en, de in best]


def sources(dropped: Counter[str]) -> dict[str, list[Pair]]:
    messages = debian.messages()
    random.Random(0).shuffle(messages)
    messages.sort(key=lambda pair: not pair[0].endswith(tuple(".!?")))
    found = {
        "tatoeba": list(load_corpus("tatoeba").train),
        "multi30k": multi30k("train"),
        "news": teacher.news(),
        "dictionary_sentences": debian.dictionary_sentences(),
        "messages": messages[:MESSAGES],  # whole sentences first
    }
    known = filters.stems(de for pairs in found.values() for _, de in pairs)
    for name in teacher.PRIORITY:
        pairs = teacher.translated(name)
        found[f"taught_{name}"] = filters.filtered(pairs, known, dropped)
    for name in ("written", "written_news"):
        found[name] = list(_written(name))
    found["drills"] = drills(DRILLS)
    others = [pair for pairs in found.values() for pair in pairs]
    found["dictionary_phrases"] = _useful_phrases(others)
    return found | {"job_drills": drills(JOB_DRILLS, 1, "jobs")}


def allowed(sources: dict[str, list[Pair]]) -> dict[str, list[Pair]]:
    """Each source's distinct pairs, without any that is held out or quoted."""
    tests, typed, kept = held_out(), quoted(), {}
    for name, pairs in sources.items():
        pairs = unseen(list(dict.fromkeys(_cleaned(pairs))), tests)
        kept[name] = [p for p in pairs if all(p) and gist(p[0]) not in typed]
    return kept


def main() -> None:
    dropped: Counter[str] = Counter()
    manifest: dict[str, Any] = {"train": {}, "validation": {}}
    for name, pairs in allowed(sources(dropped)).items():
        entry = shards.write(name, pairs, shards.FOLDER)
        manifest["train"][name] = entry | {"repeats": REPEATS.get(name, 1)}
        print(f"{name}: {entry['pairs']:,} pairs, {entry['words']:,} words")
    for name, pairs in validation_sets().items():
        entry = shards.write(f"validation_{name}", pairs, shards.FOLDER)
        manifest["validation"][name] = entry
    manifest["dropped_from_teacher"] = dict(dropped.most_common())
    print("Dropped from the teacher:", manifest["dropped_from_teacher"])
    content = json.dumps(manifest, indent=1).encode()
    write_whole({shards.FOLDER / shards.MANIFEST: content})


if __name__ == "__main__":
    main()
