"""Training and beam search beside JoeyNMT and CTranslate2, on the CPU.

The peers need an environment of their own:

    python -m venv .venv-peers
    .venv-peers/bin/pip install \\
        -r experiments/benchmarks/peers/requirements.txt
    .venv-peers/bin/python -m experiments.benchmarks.speed
"""

import argparse
import logging
import random
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import torch

from experiments.benchmarks.measuring import measure
from experiments.benchmarks.peers.joey import Joey
from experiments.recording import record
from transformer_lab.ctranslate import Engine
from transformer_lab.data.batches import token_batches
from transformer_lab.data.corpora import multi30k, opus_pairs
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.decoding import generate
from transformer_lab.metrics import score
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.training import RECIPES, train
from transformer_lab.translator import ENGINES, Translator

SEED = 0
BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def training(pairs: int, folder: Path) -> dict[str, Any]:
    """So many random pairs through the `quick` model."""
    recipe, text = RECIPES["quick"], multi30k("train")
    assert isinstance(recipe.model, TransformerConfig)
    config = replace(recipe.model, dropout=0.1)
    sentences = [side for pair in text for side in pair]
    tokenizer = Tokenizer.train(sentences, config.vocabulary)
    examples = [(tokenizer.encode(s), tokenizer.encode(t)) for s, t in text]
    size = recipe.settings.batch_tokens
    sample = random.Random(SEED).sample(examples, pairs)
    joey = Joey(config, tokenizer, sample, size, folder)
    rates = {"JoeyNMT, AdamW": joey.tokens_a_second()}
    # Three times JoeyNMT's text, so that the first, slow steps count little.
    steps = 3 * len(token_batches(sample, size))
    quick = replace(recipe.settings, steps=steps, precision="float32")
    variants = {
        "ours, AdamW": replace(quick, optimiser="adam", sampling=1),
        "ours, Muon": replace(quick, sampling=1),
        "ours, Muon, sampled softmax": quick,
    }
    if BFLOAT16:
        variants["the same in bfloat16"] = replace(quick, precision="bfloat16")
    for name, settings in variants.items():
        # From the whole corpus, as a real run buckets it. JoeyNMT does not
        # bucket, so a sample is as good to it as the whole.
        history = train(Transformer(config), examples, settings)
        rates[name] = history.tokens / history.seconds
    return {
        "pairs": pairs,
        "parameters": sum(p.numel() for p in joey.model.parameters()),
        "target_tokens_a_second": {k: round(v) for k, v in rates.items()},
    }


def searching(count: int, folder: Path) -> dict[str, Any]:
    """Validation sentences through the shipped weights, with a beam of 5."""
    torch.set_num_threads(1)
    translator = Translator.shipped("transformer", "cpu")
    model, encode = translator.model, translator.tokenizer.encode
    assert isinstance(model, Transformer)
    pairs = multi30k("validation")[:count]
    examples = [(encode(s), encode(t)) for s, t in pairs]
    sources = [source for source, _ in examples]
    joey = Joey(model.config, translator.tokenizer, examples, 1, folder)
    joey.adopt(model)
    exported = Engine(model, translator.tokenizer, "float32")
    alpha = translator.config["length_penalty"]
    ours = partial(generate, model, sources, 5)
    # The three define length penalties differently, so they race without.
    searches: dict[str, Callable[[], list[list[int]]]] = {
        "ours": partial(ours, alpha=0.0),
        "CTranslate2": partial(exported.generate, sources, 5, alpha=0.0),
        "JoeyNMT": joey.search,
        "ours, with length penalty": partial(ours, alpha=alpha),
    }
    seconds: dict[str, list[float]] = {name: [] for name in searches}
    found = {}
    # By turns, as a machine's speed drifts. JoeyNMT's one pass is the longest.
    for name in ["JoeyNMT", *[n for n in searches if n != "JoeyNMT"] * 3]:
        before = time.perf_counter()
        found[name] = searches[name]()
        seconds[name].append(time.perf_counter() - before)
    rates = {k: round(count / median(v), 1) for k, v in seconds.items()}
    return {
        "sentences": len(sources),
        "sentences_a_second": rates,
        "same_translation_as_ours": {
            name: sum(map(list.__eq__, found[name], found["ours"]))
            for name in ("CTranslate2", "JoeyNMT")
        },
    }


def engines(count: int, folder: Path) -> dict[str, Any]:
    """A file of validation news through the command, with each engine."""
    english, german = zip(
        *opus_pairs("eng-deu/newstest2013")[:count], strict=True
    )
    source, output = folder / "news.en", folder / "news.de"
    source.write_text("".join(f"{line}\n" for line in english), "utf-8")
    command = [
        *"-m transformer_lab translate --device=cpu".split(),
        str(source),
    ]
    results = {}
    for engine in ENGINES:
        cost = measure([*command, f"--engine={engine}"], output)
        found = output.read_text("utf-8").splitlines()
        results[engine] = {
            "seconds": cost["seconds"],
            "bleu": round(score(found, german).bleu, 2),
        }
    return {"lines": len(english), "by_engine": results}


def main() -> None:
    parser = argparse.ArgumentParser(description="Race the peers.")
    parser.add_argument("--pairs", type=int, default=3000)
    parser.add_argument("--sentences", type=int, default=300)
    parser.add_argument("--lines", type=int, default=1500)
    options = parser.parse_args()
    logging.disable(logging.INFO)
    started = time.time()
    threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            "versions": {n: version(n) for n in ("joeynmt", "ctranslate2")},
            "training": training(options.pairs, Path(scratch)),
            "engines": engines(options.lines, Path(scratch)),
            "search": searching(options.sentences, Path(scratch)),
        }
    torch.set_num_threads(threads)
    print(results)
    # The ratios differ between the two kinds of processor, so both are kept.
    record("speed" if BFLOAT16 else "speed_no_bf16", results, started, [SEED])


if __name__ == "__main__":
    main()
