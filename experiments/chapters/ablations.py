"""The paper's Table 3 at our scale, and the parts that it never removed.

Run with: python -m experiments.chapters.ablations [--scale cpu|gpu] [--smoke]

The base is small, but follows the 2017 recipe: post-norm, Adam, warm-up and
then an inverse root, dropout and smoothing of 0.1, no clipping, and the mean
of five late snapshots. Each variant changes one thing and keeps the base's
rate and steps, so it shows what that change does, not the best that could be
made of it. Finished runs are kept in runs/ablations, and are not repeated;
the base models are there too, as model folders.
"""

import math
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from sacrebleu.metrics import BLEU
from torch import Tensor, nn

from experiments.chapters import trials
from experiments.recording import kept
from transformer_lab import model_folder
from transformer_lab.data.batches import Example, make_batch
from transformer_lab.errors import Diverged
from transformer_lab.models import Transformer, TransformerConfig, unfused
from transformer_lab.models.attention import MultiHeadAttention
from transformer_lab.models.layers import Residual
from transformer_lab.training import Settings, train, validation_loss

SEEDS = [0, 1, 2]
ROLE_SENTENCES = 200
# Each variant's changes to the config. `build` and `plan` make the others.
VARIANTS: dict[str, dict[str, Any]] = {
    "base": {},
    "1 head": {"heads": 1},
    "16 heads": {"heads": 16},
    "1 layer": {"encoder_layers": 1, "decoder_layers": 1},
    "4 layers": {"encoder_layers": 4, "decoder_layers": 4},
    "no dropout": {"dropout": 0.0},
    "no smoothing": {},
    "learned positions": {"positions": "learned"},
    "no scaling": {},
    "no positions": {"positions": "none"},
    "no residuals": {},
    "no LayerNorm": {},
    "no warm-up": {},
}


@dataclass(frozen=True, kw_only=True)
class Preset(trials.Scale):
    steps: int
    rate: float


PRESETS = {
    "cpu": Preset(
        device="cpu",
        vocabulary=2000,
        width=64,
        batch_tokens=640,
        steps=900,
        rate=0.005,
    ),
    "gpu": Preset(
        device="cuda",
        vocabulary=4000,
        width=128,
        batch_tokens=8192,
        workers=13,
        steps=500,
        rate=0.004,
    ),
}


class NoShortcut(nn.Module):
    """A post-norm `Residual` without the addition."""

    def __init__(self, residual: Residual) -> None:
        super().__init__()
        self.norm, self.dropout = residual.norm, residual.dropout

    def forward(self, x: Tensor, sublayer: Any, *arguments: Any) -> Tensor:
        return self.norm(self.dropout(sublayer(x, *arguments)))


class NoWarmup(Settings):
    """Start at the peak, and fall when and as the base does.

    `warmup=0` would not do: it also lowers every later rate.
    """

    def rate(self, step: int) -> float:
        return super().rate(max(step, self.warmup))


def build(variant: str, vocabulary: int, width: int) -> Transformer:
    base = TransformerConfig(vocabulary, width, 4, 4 * width, pre_norm=False)
    model = Transformer(replace(base, **VARIANTS[variant]))
    root = math.sqrt(width / model.config.heads)
    for part in list(model.modules()):
        if variant == "no scaling" and isinstance(part, MultiHeadAttention):
            # Cancel the division that attention is about to make.
            part.query.register_forward_hook(lambda _, x, query: query * root)
        if variant == "no LayerNorm" and isinstance(part, Residual):
            part.add_module("norm", nn.Identity())
        if variant == "no residuals" and hasattr(part, "residuals"):
            around: Any = part.residuals
            part.residuals = nn.ModuleList(map(NoShortcut, around))
    return model


def plan(variant: str, preset: Preset, seed: int) -> Settings:
    return (NoWarmup if variant == "no warm-up" else Settings)(
        steps=preset.steps,
        batch_tokens=preset.batch_tokens,
        learning_rate=preset.rate,
        warmup=preset.steps // 4,
        schedule="inverse-root",
        clip=0.0,
        smoothing=0.0 if variant == "no smoothing" else 0.1,
        average=5,
        precision="float32" if preset.device == "cpu" else "fastest",
        seed=seed,
    )


def roles(kind: str, weights: Tensor) -> dict[str, Tensor]:
    """Each head's sums over the queries. weights: (heads, queries, keys)"""
    sums = {"entropy": torch.special.entr(weights).sum(dim=(1, 2))}
    if kind == "decoder":  # it sees no end token, but does see the start
        sums["start"] = weights[:, :, 0].sum(dim=1)
    else:
        sums["end"] = weights[:, :, -1].sum(dim=1)
    if kind != "cross":
        for role, offset in (("previous", -1), ("itself", 0), ("next", 1)):
            sums[role] = weights.diagonal(offset, 1, 2).sum(dim=1)
    return sums


@torch.no_grad()
def head_roles(model: Any, examples: list[Example]) -> dict[str, Any]:
    """{kind: {role: [layer][head]}}, as a mean over every query.

    The decoder reads the reference. Entropy is in nats. Roles may overlap:
    the last word's next token is the end token.
    """
    parts = {
        "encoder": [layer.self_attention for layer in model.encoder],
        "decoder": [layer.self_attention for layer in model.decoder],
        "cross": [layer.cross_attention for layer in model.decoder],
    }
    sums: dict[str, Any] = {kind: defaultdict(float) for kind in parts}
    queries = dict.fromkeys(parts, 0)
    with unfused(model):
        for example in examples:
            model(*make_batch([example])[:2])
            for kind, layers in parts.items():
                weights = torch.cat([layer.weights[0] for layer in layers])
                queries[kind] += weights.size(1)
                for role, values in roles(kind, weights).items():
                    sums[kind][role] += values.view(len(layers), -1).double()
    return {
        kind: {
            role: (total / queries[kind]).round(decimals=3).tolist()
            for role, total in sums[kind].items()
        }
        for kind in parts
    }


def attempt(
    variant: str, seed: int, preset: Preset, folder: Path
) -> dict[str, Any]:
    data, started = trials.load(preset, folder), time.process_time()
    torch.manual_seed(seed)
    model = build(variant, len(data.tokenizer), preset.width)
    settings, loss = plan(variant, preset, seed), math.nan
    try:
        history = train(
            model.to(preset.device),
            partial(data.epoch, seed),
            settings,
        )
        loss = validation_loss(model, data.validation)
    except Diverged:
        pass  # which is a result
    result: dict[str, Any] = {
        "seed": seed,
        "diverged": not math.isfinite(loss),
    }
    result.update(bleu=None, validation_loss=None, losses=[])
    if not result["diverged"]:
        found = data.translate(model.cpu())
        bleu = BLEU().corpus_score(found, [data.references]).score
        result.update(
            bleu=round(bleu, 2),
            validation_loss=round(loss, 4),
            # In training: the mean over each tenth of the run.
            losses=[
                round(part.mean().item(), 3)
                for part in torch.tensor(history.losses).chunk(10)
            ],
        )
        if variant == "base":
            about = {"settings": asdict(settings), "history": asdict(history)}
            out = folder / f"base-{seed}"
            model_folder.save(out, model, data.tokenizer, about)
            result["heads"] = head_roles(
                model, data.validation[:ROLE_SENTENCES]
            )
    outcome = f"BLEU {result['bleu']}, loss {result['validation_loss']}"
    outcome = "diverged" if result["diverged"] else outcome
    spent = time.process_time() - started
    print(f"{variant}, seed {seed}: {outcome} ({spent:.0f} CPU s)", flush=True)
    return result


def run(job: tuple[str, int], preset: Preset, folder: Path) -> dict[str, Any]:
    path = folder / "{} {}".format(*job)
    return kept(path, partial(attempt, *job, preset, folder))


def main() -> None:
    options = trials.parse(__doc__)
    preset, seeds = PRESETS[options.scale], SEEDS
    if options.smoke:
        seeds = SEEDS[:1]
        preset = replace(
            preset,
            device="cpu",
            vocabulary=600,
            width=16,
            batch_tokens=96,
            workers=min(preset.workers, 1),
            training_pairs=300,
            validation_pairs=12,
            steps=8,
        )
    folder = trials.prepare("ablations", options, preset)
    pool = trials.worker_pool(preset.workers) if preset.workers else None
    data = trials.load(preset, folder)  # before a worker wants the tokenizer
    jobs = [(variant, seed) for seed in seeds for variant in VARIANTS]
    work = partial(run, preset=preset, folder=folder)
    runs = pool.map(work, jobs) if pool else map(work, jobs)
    done = dict(zip(jobs, runs, strict=True))
    if pool:
        pool.shutdown()

    shape = len(data.tokenizer), preset.width
    heads = {seed: done["base", seed].pop("heads", None) for seed in seeds}
    bleu = BLEU(references=[data.references])
    results = {
        "scale": options.scale,
        **data.describe(),
        "signature": str(bleu.get_signature()),
        "model": asdict(build("base", *shape).config),
        "settings": asdict(plan("base", preset, seeds[0])),
        "variants": [
            {
                "name": variant,
                "parameters": trials.parameters(build(variant, *shape)),
                "runs": [done[variant, seed] for seed in seeds],
            }
            for variant in VARIANTS
        ],
        "role_sentences": min(ROLE_SENTENCES, len(data.validation)),
        "heads": [{"seed": seed, "roles": heads[seed]} for seed in seeds],
    }
    trials.publish(folder, results, seeds, options.smoke)


if __name__ == "__main__":
    main()
