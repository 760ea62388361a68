"""The paper's Table 2 at our scale: six architectures, given equal time.

Run with: python -m experiments.chapters.architectures [--scale cpu|gpu]
          [--smoke]

All share a tokenizer, batches, a loss and Muon, and are of similar size. Each
tries the same three rates, and then trains from three seeds at the rate with
the lowest validation loss. Its steps are set from its measured step time, so
that its schedule ends when its time does. On a CPU, time is CPU time.
Evaluation does not count.

A curve's points are snapshots of one run, so all but the last are taken before
the rate has run down. Finished runs are kept in runs/architectures, and are
not repeated.
"""

import copy
import itertools
import math
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from sacrebleu.metrics import BLEU
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from experiments.chapters import trials
from experiments.chapters.rivals import Convolutional, Hybrid
from experiments.recording import kept
from transformer_lab.data.batches import Tensors, make_batch, token_batches
from transformer_lab.errors import Diverged
from transformer_lab.models import (
    Recurrent,
    RecurrentConfig,
    Transformer,
    TransformerConfig,
)
from transformer_lab.tokens import PAD
from transformer_lab.training import Settings, train, validation_loss
from transformer_lab.training.losses import batch_loss

SEED = 0  # of the tuning
SEEDS = [1, 2, 3]
SMOOTHING = 0.1
RECURRENT = {
    "fixed vector": "none",
    "Bahdanau": "bahdanau",
    "Luong": "general",
}
NAMES = (*RECURRENT, "ConvS2S-style", "hybrid", "Transformer")
SNAPSHOTS = (0.25, 0.5, 1.0)  # shares of the run
WORDS = ((1, 8), (9, 11), (12, 14), (15, 18), (19, None))  # in a source


@dataclass(frozen=True, kw_only=True)
class Preset(trials.Scale):
    dropout: float
    rates: tuple[float, ...]
    tuning_seconds: float  # for each rate
    seconds: float


PRESETS = {
    "cpu": Preset(
        device="cpu",
        vocabulary=3000,
        width=96,
        batch_tokens=768,
        dropout=0.0,  # a few epochs are too few to overfit
        rates=(0.003, 0.007, 0.016),
        tuning_seconds=30,
        seconds=70,
    ),
    "gpu": Preset(
        device="cuda",
        vocabulary=4000,
        width=192,
        batch_tokens=4096,
        workers=8,
        dropout=0.2,
        rates=(0.001, 0.0025, 0.006),
        tuning_seconds=1.1,
        seconds=8,
    ),
}


def build(name: str, preset: Preset, seed: int = SEED) -> nn.Module:
    """An untrained model of about the Transformer's size."""
    vocabulary, width, dropout = (
        preset.vocabulary,
        preset.width,
        preset.dropout,
    )
    config = TransformerConfig(vocabulary, width, 4, 2 * width, 2, 2, dropout)
    torch.manual_seed(seed)
    if name == "Transformer":
        return Transformer(config)
    if name == "hybrid":  # a GRU outweighs self-attention; this makes up
        return Hybrid(replace(config, hidden=3 * width // 2))
    if name == "ConvS2S-style":
        return Convolutional(vocabulary, width, 3, dropout)
    size = trials.parameters(Transformer(config))
    candidates = (
        Recurrent(
            RecurrentConfig(
                vocabulary, width, hidden, RECURRENT[name], dropout
            )
        )
        for hidden in range(width, 2 * width + 1, 8)
    )
    return min(candidates, key=lambda m: abs(trials.parameters(m) - size))


def count_flops(model: nn.Module, batch: Tensors) -> int:
    """Of the matrix products in one pass, forward and back, on the CPU."""
    # The counter would pass over the CPU's fused attention in silence.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as count:
        model(*batch[:-1]).sum().backward()
    return count.get_total_flops()


class Stopwatch:
    """The package's loss, which also notes the weights after some steps."""

    def __init__(self, device: str, marks: list[int]) -> None:
        self.device, self.marks = device, marks
        self.steps, self.tokens, self.started = 0, 0, 0.0
        self.curve: list[dict[str, Any]] = []
        self.snapshots: list[dict[str, Tensor]] = []

    def __call__(self, model: nn.Module, batch: Tensors) -> Tensor:
        if self.steps == 0:  # the first epoch's batches are made by now
            self.started = self.clock()
        for _ in range(self.marks.count(self.steps)):
            self.note(model)
        self.steps += 1
        self.tokens += (batch[-1] != PAD).sum()  # type: ignore[assignment]
        return batch_loss(model, batch, SMOOTHING)

    def note(self, model: nn.Module) -> None:
        seconds = round(self.clock() - self.started, 3)
        self.curve.append(
            {
                "steps": self.steps,
                "tokens": int(self.tokens),
                "seconds": seconds,
            }
        )
        self.snapshots.append(copy.deepcopy(model.state_dict()))

    def clock(self) -> float:
        if self.device == "cpu":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()


class Contestant:
    """One architecture, trained again and again from fresh weights."""

    def __init__(self, name: str, preset: Preset, data: trials.Data) -> None:
        self.name, self.preset, self.data = name, preset, data
        self.model = build(name, preset)  # of the latest run
        recurrent = any(isinstance(m, nn.GRU) for m in self.model.modules())
        plain = recurrent or preset.device == "cpu"
        self.precision = "float32" if plain else "fastest"

    def run(self, steps: int, rate: float, seed: int = SEED) -> Stopwatch:
        """Train afresh, with a snapshot after each share of the steps."""
        settings = Settings(
            steps=steps,
            optimiser="muon",
            learning_rate=rate,
            warmup=steps // 10,
            weight_decay=0.1,
            precision=self.precision,
            seed=seed,
        )
        self.model = build(self.name, self.preset, seed).to(self.preset.device)
        marks = [math.ceil(share * steps) for share in SNAPSHOTS]
        watch = Stopwatch(self.preset.device, marks)
        epochs = partial(self.data.epoch, seed)
        with suppress(Diverged):  # its validation loss will say so
            train(self.model, epochs, settings, objective=watch)
        while len(watch.curve) < len(marks):
            watch.note(self.model)
        return watch

    def calibrate(self) -> float:
        """A first measure of the seconds that a step takes."""
        end = self.run(20, self.preset.rates[0]).curve[-1]
        return end["seconds"] / end["steps"]

    def try_rate(self, rate: float, pace: float) -> dict[str, Any]:
        steps = math.ceil(self.preset.tuning_seconds / pace)
        end = self.run(steps, rate).curve[-1]
        loss = finite(validation_loss(self.model, self.data.validation))
        print(f"{self.name}, rate {rate}: loss {loss}, {end}", flush=True)
        return {"rate": rate, **end, "validation_loss": loss}

    def compete(self, folder: Path) -> dict[str, Any]:
        """Tune, then train, leaving the snapshots' weights in the folder."""
        pace = kept(folder / f"{self.name} pace", self.calibrate)
        tuning = [
            kept(
                folder / f"{self.name} rate {rate}",
                partial(self.try_rate, rate, pace),
            )
            for rate in self.preset.rates
        ]
        best = min(tuning, key=lambda t: t["validation_loss"] or math.inf)
        # The best trial is a longer measure of the pace, and did not diverge.
        steps = math.ceil(
            self.preset.seconds * best["steps"] / best["seconds"]
        )
        runs = []
        for seed in SEEDS:
            watch = self.run(steps, best["rate"], seed)
            for number, weights in enumerate(watch.snapshots):
                torch.save(weights, folder / f"{self.name} {seed} {number}.pt")
            print(f"{self.name}, seed {seed}: {watch.curve[-1]}", flush=True)
            runs.append({"seed": seed, "curve": watch.curve})
        return {
            "name": self.name,
            "parameters": trials.parameters(self.model),
            "precision": self.precision,
            "tuning": tuning,
            "rate": best["rate"],
            "runs": runs,
        }


def finite(loss: float) -> float | None:
    return round(loss, 4) if math.isfinite(loss) else None


def by_length(found: list[str], data: trials.Data) -> list[dict[str, Any]]:
    groups = []
    for fewest, most in WORDS:
        chosen = [
            i
            for i, source in enumerate(data.sources)
            if fewest <= len(source.split()) <= (most or math.inf)
        ]
        if chosen:
            references = [data.references[i] for i in chosen]
            bleu = BLEU().corpus_score(
                [found[i] for i in chosen], [references]
            )
            groups.append(
                {"words": [fewest, most], "sentences": len(chosen)}
                | {"bleu": round(bleu.score, 2)}
            )
    return groups


def flops_per_token(name: str, preset: Preset, data: trials.Data) -> int:
    """Counted on tight batches, since filler is not useful work."""
    model = build(name, preset)
    sample = [make_batch(g) for g in token_batches(data.train, 256)[:12]]
    labels = sum(int((batch.labels != PAD).sum()) for batch in sample)
    return sum(count_flops(model, batch) for batch in sample) // labels


def measure(
    name: str, seed: int, snapshot: int, preset: Preset, folder: Path
) -> dict[str, Any]:
    """A snapshot's scores, on the CPU."""
    stem = f"{name} {seed} {snapshot}"

    def compute() -> dict[str, Any]:
        data, model = trials.load(preset, folder), build(name, preset)
        model.load_state_dict(torch.load(folder / f"{stem}.pt", "cpu"))
        found, metric = data.translate(model), BLEU()
        bleu = round(metric.corpus_score(found, [data.references]).score, 2)
        print(f"{stem}: BLEU {bleu}", flush=True)
        if snapshot != len(SNAPSHOTS) - 1:
            return {"bleu": bleu}
        return {
            "bleu": bleu,
            "signature": str(metric.get_signature()),
            "validation_loss": finite(validation_loss(model, data.validation)),
            "by_length": by_length(found, data),
        }

    return kept(folder / f"{stem}", compute)


def main() -> None:
    options = trials.parse(__doc__)
    preset = PRESETS[options.scale]
    if options.smoke:
        preset = replace(
            preset,
            device="cpu",
            vocabulary=600,
            width=16,
            batch_tokens=96,
            workers=min(preset.workers, 1),
            training_pairs=300,
            validation_pairs=12,
            tuning_seconds=0.03,
            seconds=0.2,
        )
    folder = trials.prepare("architectures", options, preset)
    # TensorFloat-32, so that float32 models have the tensor cores too.
    torch.backends.cuda.matmul.allow_tf32 = True
    parts = list(itertools.product(SEEDS, range(len(SNAPSHOTS))))
    pool = trials.worker_pool(preset.workers) if preset.workers else None
    with pool or nullcontext():
        data, models, jobs = trials.load(preset, folder), [], []
        for name in NAMES:  # one at a time: each has the device to itself
            compete = partial(Contestant(name, preset, data).compete, folder)
            models.append(kept(folder / f"{name}", compete))
            for part in parts:
                if pool:
                    jobs.append(
                        pool.submit(measure, name, *part, preset, folder)
                    )
                else:
                    measure(name, *part, preset, folder)
        for job in jobs:
            job.result()

    for model in models:
        name = model["name"]
        model["flops_per_token"] = flops = flops_per_token(name, preset, data)
        for run in model["runs"]:
            for number, point in enumerate(run["curve"]):
                point["flops"] = flops * point["tokens"]
                point |= measure(name, run["seed"], number, preset, folder)
    results = {"scale": options.scale, **data.describe(), "models": models}
    trials.publish(folder, results, SEEDS, options.smoke)


if __name__ == "__main__":
    main()
