"""How many heads a translator can lose, and whether their roles repeat.

Run with: python -m experiments.chapters.heads [roles | removal]

`removal` silences heads of the shipped Transformer, singly and cumulatively,
with no retraining. Heads are ranked by the loss on some validation sentences,
and scored by BLEU on the others. `roles` trains the ablations' small base
model from three seeds, and records where each of its heads looks.
"""

import argparse
import hashlib
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from torch import Tensor, nn

from experiments.chapters import ablations, trials
from experiments.recording import record
from transformer_lab.data.corpora import multi30k
from transformer_lab.training import validation_loss
from transformer_lab.translator import SHIPPED, Translator

SEEDS = [0, 1, 2]
RANKING_PAIRS = 300  # the first of the validation set; the rest are scored
COUNTS = (4, 8, 12, 16, 20, 24)  # of heads silenced together

Head = tuple[str, int, int]  # kind, layer, head


def attentions(model: Any) -> dict[str, list[Any]]:
    return {
        "encoder": [layer.self_attention for layer in model.encoder],
        "decoder": [layer.self_attention for layer in model.decoder],
        "cross": [layer.cross_attention for layer in model.decoder],
    }


def _without(head: int, heads: int, _: nn.Module, inputs: Any) -> Tensor:
    split = inputs[0].unflatten(-1, (heads, -1))
    return split.index_fill(-2, torch.tensor(head), 0).flatten(-2)


@contextmanager
def silenced(model: Any, heads: Iterable[Head]) -> Iterator[None]:
    """Zero these heads' outputs, just before the heads are mixed."""
    with ExitStack() as hooks:
        for kind, layer, head in heads:
            part = attentions(model)[kind][layer]
            hook = partial(_without, head, part.heads)
            hooks.enter_context(part.output.register_forward_pre_hook(hook))
        yield


def fingerprint() -> str:
    """Which weights are shipped, so that a stale record can be noticed."""
    weights = SHIPPED / "transformer" / "model.safetensors"
    return hashlib.sha256(weights.read_bytes()).hexdigest()


def removal() -> dict[str, Any]:
    translator, pairs = (
        Translator.shipped("transformer", "cpu"),
        multi30k("validation"),
    )
    model, encode = translator.model, translator.tokenizer.encode
    ranking = [(encode(s), encode(t)) for s, t in pairs[:RANKING_PAIRS]]
    sources, references = map(list, zip(*pairs[RANKING_PAIRS:], strict=True))
    bleu = BLEU(references=[references])

    def loss_without(heads: list[Head]) -> float:
        with silenced(model, heads):
            return validation_loss(model, ranking)

    def translate_without(heads: list[Head]) -> list[str]:
        with silenced(model, heads):
            return translator.translate(sources, beam=1)

    def curve(order: list[Head]) -> list[float]:
        found = (translate_without(order[:count]) for count in COUNTS)
        return [round(bleu.corpus_score(f, None).score, 2) for f in found]

    every = [
        (kind, layer, head)
        for kind, parts in attentions(model).items()
        for layer, part in enumerate(parts)
        for head in range(part.heads)
    ]
    loss = loss_without([])
    rise = {head: loss_without([head]) - loss for head in every}
    systems: list[Any] = [("intact", translate_without([]))]
    systems += [(str(head), translate_without([head])) for head in every]
    test = PairedTest(systems, {"BLEU": bleu}, None, "bs", n_samples=1000)
    tested: Any = test()[1]
    intact, *singly = tested["BLEU"]
    ranked = sorted(every, key=rise.__getitem__)
    shuffled = [random.Random(s).sample(every, len(every)) for s in SEEDS]
    return {
        "weights_sha256": fingerprint(),
        "split": "validation",
        "beam": 1,
        "signature": str(bleu.get_signature()),
        "ranking_pairs": len(ranking),
        "scored_pairs": len(sources),
        "bleu": round(intact.score, 2),
        "singly": [
            {
                "head": head,
                "loss_rise": round(rise[head], 4),
                "bleu": round(result.score, 2),
                "p": round(result.p_value, 3),  # by the paired bootstrap
            }
            for head, result in zip(every, singly, strict=True)
        ],
        "counts": COUNTS,
        "least_missed_first": curve(ranked),
        "most_missed_first": curve(ranked[::-1]),
        "random": [curve(order) for order in shuffled],
    }


def roles() -> dict[str, Any]:
    preset = ablations.PRESETS["cpu"]
    with TemporaryDirectory() as name:
        runs = [
            ablations.attempt("base", seed, preset, Path(name))
            for seed in SEEDS
        ]
        data = trials.load(preset, Path(name))
    model = ablations.build("base", len(data.tokenizer), preset.width)
    return {
        **data.describe(),
        "signature": str(BLEU(references=[data.references]).get_signature()),
        "model": asdict(model.config),
        "role_sentences": ablations.ROLE_SENTENCES,
        "runs": [
            {key: run[key] for key in ("seed", "bleu", "heads")}
            for run in runs
        ],
    }


def main() -> None:
    parts = {"roles": roles, "removal": removal}
    parser = argparse.ArgumentParser(description="Study attention heads.")
    parser.add_argument("part", nargs="?", choices=list(parts))
    chosen = parser.parse_args().part
    torch.set_num_threads(1)
    for name in [chosen] if chosen else parts:
        started = time.time()
        record(f"head_{name}", parts[name](), started, SEEDS)


if __name__ == "__main__":
    main()
