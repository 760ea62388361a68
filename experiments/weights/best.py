"""Make the model in experiments/models/best, and record what each step buys.

Run with: python -m experiments.weights.best
It takes about two hours of two CPU cores.

This is `--recipe best` taken apart. Its first member is the caption model,
which that member's recipe and seed made. Finished runs wait in runs/best, and
a stopped one goes on. Only the final model meets the test sets.
"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from experiments.recording import record
from experiments.scoring import scores
from experiments.weights.shipped import SPLITS
from transformer_lab import model_folder
from transformer_lab.data.corpora import load_corpus, multi30k
from transformer_lab.devices import pick_device
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.training import RECIPES, train_translator, validation_loss
from transformer_lab.training.ensemble import join
from transformer_lab.translator import Translator

FOLDER = Path(__file__).parents[1] / "models" / "best"
RUNS = Path(__file__).parents[2] / "runs" / "best"
BEST = RECIPES["best"]
# For the last stage: the peak learning rate, and the dropout.
TRIALS = [(1e-3, 0.35), (3e-4, 0.25), (2e-4, 0.1), (1e-4, 0.05), (2e-4, 0.0)]
LENGTH_PENALTIES = 1.3, 1.6, 1.9, 2.2


class Ensemble(nn.Module):
    """Transformers that run apart, and take the mean of their logits."""

    def __init__(self, members: list[Any]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def _each(self, x: Tensor) -> Any:
        return zip(self.members, x.chunk(len(self.members), -1), strict=True)

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        encoded = [member.encode(source) for member in self.members]
        return torch.cat([memory for memory, _ in encoded], -1), encoded[0][1]

    def decode(self, target: Tensor, memory: Tensor, *rest: Any) -> Tensor:
        states = [m.decode(target, x, *rest) for m, x in self._each(memory)]
        return torch.cat(states, -1)

    def logits(self, states: Tensor) -> Tensor:
        each = [member.logits(x) for member, x in self._each(states)]
        return torch.stack(each).mean(dim=0)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.logits(self.decode(target, *self.encode(source)))


def members() -> list[Translator]:
    first = Translator.shipped("transformer")
    corpus, out = load_corpus("multi30k-en-de"), RUNS / "seed1"
    second = train_translator(corpus, out, "caption", seed=1, resume=True)
    for text in (side for pair in corpus.train for side in pair):
        assert first.tokenizer.encode(text) == second.tokenizer.encode(text)
    return [first, second]


def joined(pair: list[Translator], dropout: float = 0.0) -> Translator:
    assert isinstance(BEST.model, TransformerConfig)
    wide = Transformer(replace(BEST.model, dropout=dropout))
    wide.load_state_dict(join([each.model.state_dict() for each in pair]))
    return Translator(
        wide.to(pick_device()), pair[0].tokenizer, pair[0].config
    )


def last_stage(
    pair: list[Translator], rate: float, dropout: float
) -> Translator:
    out = RUNS / f"joined-{rate}-{dropout}"
    if not (out / model_folder.CONFIG).exists():
        settings = replace(BEST.settings, learning_rate=rate)
        recipe = replace(BEST, members=None, settings=settings)
        start = joined(pair, dropout)  # a run takes this model's dropout
        corpus = load_corpus("multi30k-en-de")
        train_translator(corpus, out, recipe, start=start, resume=True)
    return Translator.load(out)


def on_validation(translator: Translator) -> dict[str, Any]:
    encode = translator.tokenizer.encode
    examples = [(encode(s), encode(t)) for s, t in multi30k("validation")]
    return {
        "parameters": sum(p.numel() for p in translator.model.parameters()),
        "loss": round(validation_loss(translator.model, examples), 4),
        **scores(translator, "validation", tokenised=True),
    }


def bleu(result: dict[str, Any]) -> float:
    return result["tokenised_bleu"]["score"]


def main() -> None:
    pair = members()
    models = [last_stage(pair, *trial) for trial in TRIALS]
    trainings = [
        each.config["history"]["seconds"] for each in (*pair, *models)
    ]
    started = time.time() - sum(trainings)
    trials = [
        {"rate": rate, "dropout": dropout, **on_validation(model)}
        for (rate, dropout), model in zip(TRIALS, models, strict=True)
    ]
    chosen = max(trials, key=bleu)
    winner = models[trials.index(chosen)]
    apart: Any = Ensemble([each.model for each in pair])
    ensemble = Translator(apart, pair[0].tokenizer, pair[0].config)
    steps = {
        "member A": on_validation(pair[0]),
        "member B": on_validation(pair[1]),
        "their ensemble": on_validation(ensemble),
        "joined": on_validation(joined(pair)),
        "trained on": chosen,
    }
    penalties = {}
    for alpha in LENGTH_PENALTIES:
        winner.config["length_penalty"] = alpha
        penalties[alpha] = bleu(scores(winner, "validation", tokenised=True))
    winner.config["length_penalty"] = max(penalties, key=penalties.__getitem__)

    del winner.config["request"]  # of the last stage alone
    FOLDER.mkdir(parents=True, exist_ok=True)
    model_folder.save(
        FOLDER, winner.model, winner.tokenizer, winner.config, torch.float16
    )
    saved = Translator.load(FOLDER)
    results = {
        "steps": steps,
        "trials": trials,
        "validation_bleu_by_length_penalty": penalties,
        "final": {s: scores(saved, s, tokenised=True) for s in SPLITS},
    }
    record("best", results, started, [0, 1], None)


if __name__ == "__main__":
    main()
