"""Run the GPU tests, train a shipped model, and write its weights.

Run with: python -m experiments.gpu [transformer | bahdanau]

It needs pytest and Multi30k in the data folder, but no network and no notebook
package. `python -m experiments.shipped` then scores the test sets.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from typing import Any

import torch

from experiments.cpu_weights import RECIPE_OF
from experiments.recording import record
from experiments.scoring import scores
from transformer_lab import model_folder
from transformer_lab.data.corpora import Corpus, load_corpus
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.training import RECIPES, train, train_translator
from transformer_lab.translator import SHIPPED, Translator

SEED = 0
# NVIDIA's figures for dense bfloat16 products on the SXM cards.
PEAK_FLOPS = {"NVIDIA H100 80GB HBM3": 989e12, "NVIDIA H200": 989e12}


def flops_per_pair(
    c: TransformerConfig, source: float, target: float
) -> float:
    """The matrix products of one pass, forward and backward, unpadded."""
    square, network = c.width**2, 2 * c.width * c.hidden
    encoder = source * (4 * square + network + 2 * source * c.width)
    decoder = source * 2 * square + target * (
        6 * square + network + 2 * (source + target) * c.width
    )
    layers = c.encoder_layers * encoder + c.decoder_layers * decoder
    return 6 * (layers + target * c.width * c.vocabulary)


def efficiency(translator: Translator, corpus: Corpus) -> dict[str, Any]:
    """The share of the card's peak, and what the CUDA graphs are worth."""
    config, best = translator.model.config, RECIPES["best"].settings
    assert isinstance(config, TransformerConfig)
    encode, history = translator.tokenizer.encode, translator.config["history"]
    examples = [(encode(s), encode(t)) for s, t in corpus.train]
    source, target = (
        1 + sum(map(len, side)) / len(side)
        for side in zip(*examples, strict=True)
    )
    passes = history["tokens"] / target * (2 if best.consistency else 1)
    rate = passes * flops_per_pair(config, source, target) / history["seconds"]
    peak = PEAK_FLOPS.get(torch.cuda.get_device_name())

    alike = [e for e in examples if max(map(len, e)) == 16]  # a single shape
    milliseconds = {}
    for name, graphs in (("eager", False), ("graphs", True)):
        settings = replace(best, steps=100, graphs=graphs)
        seconds = train(Transformer(config).cuda(), alike, settings).seconds
        milliseconds[name] = round(1000 * seconds / settings.steps, 1)
    return {
        "teraflops": round(rate / 1e12, 1),
        "share_of_peak": peak and round(rate / peak, 4),
        "milliseconds_a_step": milliseconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", choices=list(RECIPE_OF), default="transformer"
    )
    name = parser.parse_args().model
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA GPU, and torch finds none.")
    started = time.time()
    if name == "transformer":
        tests = [sys.executable, "-m", "pytest", "-q", "tests/test_gpu.py"]
        subprocess.run(tests, check=True)

    corpus, before = load_corpus("multi30k"), time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        trained = train_translator(corpus, out, RECIPE_OF[name], seed=SEED)
    results = {
        "recipe": RECIPE_OF[name],
        "parameters": sum(p.numel() for p in trained.model.parameters()),
        "steps": trained.config["settings"]["steps"],
        "seconds": round(time.perf_counter() - before, 1),
        "peak_gpu_megabytes": round(torch.cuda.max_memory_reserved() / 1e6),
    }
    model, tokenizer, about = trained.model, trained.tokenizer, trained.config
    model_folder.save(SHIPPED / name, model, tokenizer, about, torch.float16)
    results["validation"] = scores(Translator.shipped(name), "validation")
    if name == "transformer":
        results |= efficiency(trained, corpus)
    print(results)
    record(f"train_{name}", results, started, [SEED], device="cuda")


if __name__ == "__main__":
    main()
