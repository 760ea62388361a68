"""Compare two teachers, and three mixes of the corpus, on validation data.

Run with: python -m experiments.weights.choices [--from MODEL]

Each mix gets a short run from the same weights, which are by default the
everyday model's. It needs the prepared corpus.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from experiments.recording import record
from experiments.weights import shards
from experiments.weights.comparing import bleus
from experiments.weights.teacher import Teacher
from transformer_lab import Translator
from transformer_lab.data.text import Pair
from transformer_lab.metrics import score
from transformer_lab.training import RECIPES, train_translator

SEED, STEPS, RATE = 0, 100, 0.001
PAIRS = 50_000  # of a mix: more than its steps use
SENTENCES = 250  # of a validation set, for a teacher
HUMAN = "tatoeba", "multi30k", "news"
MIXES = (1, 1, 1), (3, 2, 2), (6, 4, 4)  # how often each of those comes


def teacher_scores(name: str, sets: dict[str, list[Pair]]) -> dict[str, float]:
    teacher, found = Teacher(f"google-t5/{name}"), {}
    words, before = 0, time.process_time()
    for each in ("newstest2013", "tatoeba"):
        pairs = sets[each][:: len(sets[each]) // SENTENCES][:SENTENCES]
        english, german = zip(*pairs, strict=True)
        found[each] = round(score(teacher(list(english)), german).bleu, 1)
        words += sum(len(sentence.split()) for sentence in english)
    rate = words / (time.process_time() - before)
    return found | {"words_a_second": round(rate)}


def mix_scores(
    mix: tuple[int, ...], start: Translator, sets: dict[str, list[Pair]]
) -> dict[str, float]:
    corpus = shards.load(repeats=dict(zip(HUMAN, mix, strict=True)))
    corpus = replace(corpus, train=corpus.train[:PAIRS], validation=[])
    recipe = RECIPES["general"]
    settings = replace(recipe.settings, learning_rate=RATE, warmup=10)
    with tempfile.TemporaryDirectory() as out:
        trained = train_translator(
            corpus,
            out,
            replace(recipe, settings=settings),
            steps=STEPS,
            seed=SEED,
            device="cpu",
            start=start,
        )
    return bleus(trained, sets, beam=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="start", type=Path)
    start = Translator.load(parser.parse_args().start, "cpu")
    started, sets = time.time(), shards.validation_sets()
    results: dict[str, dict[str, dict[str, float]]] = {
        "mixes": {},
        "teachers": {},
    }
    for mix in MIXES:
        name = ", ".join(map(str, mix))
        results["mixes"][name] = mix_scores(mix, start, sets)
        print(name, results["mixes"][name], flush=True)
    for name in ("t5-small", "t5-base"):
        results["teachers"][name] = teacher_scores(name, sets)
        print(name, results["teachers"][name], flush=True)
    record("everyday_choices", results, started, [SEED])


if __name__ == "__main__":
    main()
