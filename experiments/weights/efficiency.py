"""How well a finished run used its GPU. `experiments.gpu` calls this."""

from dataclasses import replace
from typing import Any

import torch

from transformer_lab.data.corpora import Corpus
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.training import Settings, train
from transformer_lab.translator import Translator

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
    config = translator.model.config
    recipe = Settings(**translator.config["settings"])
    assert isinstance(config, TransformerConfig)
    encode, history = translator.tokenizer.encode, translator.config["history"]
    examples = [(encode(s), encode(t)) for s, t in corpus.train]
    source, target = (
        1 + sum(map(len, side)) / len(side)
        for side in zip(*examples, strict=True)
    )
    passes = history["tokens"] / target * (2 if recipe.consistency else 1)
    rate = passes * flops_per_pair(config, source, target) / history["seconds"]
    peak = PEAK_FLOPS.get(torch.cuda.get_device_name())

    alike = [e for e in examples if max(map(len, e)) == 16]  # a single shape
    milliseconds = {}
    for name, graphs in (("eager", False), ("graphs", True)):
        settings = replace(recipe, steps=100, graphs=graphs)
        seconds = train(Transformer(config).cuda(), alike, settings).seconds
        milliseconds[name] = round(1000 * seconds / settings.steps, 1)
    return {
        "teraflops": round(rate / 1e12, 1),
        "share_of_peak": peak and round(rate / peak, 4),
        "milliseconds_a_step": milliseconds,
    }
