"""A run's stages: its members, if it has any, and then its own model."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from transformer_lab.data.batches import Example
from transformer_lab.devices import describe
from transformer_lab.model_folder import Model, build_model
from transformer_lab.training.checkpoints import Checkpoints
from transformer_lab.training.joining import join
from transformer_lab.training.loop import train
from transformer_lab.training.processes import say
from transformer_lab.training.progress import History
from transformer_lab.training.settings import Settings

Plan = dict[str, Any]


def of(plan: Plan) -> list[Plan]:
    return [*plan.get("members", []), plan]


def train_all(
    header: dict[str, Any],
    checkpoint: Path,
    saved: dict[str, Any] | None,
    begin: Callable[[Model], None],
    epochs: Callable[[Plan, int], list[list[Example]]],
    validation: list[Example],
    device: torch.device,
) -> tuple[Model, History]:
    """Follow the header's plan. `begin` may change a model's random weights.

    The one checkpoint holds the finished members, beside the stage in hand.
    """
    stages = of(header["plan"])
    done = saved.get("members", []) if saved else []
    state = saved["state"] if saved else None
    for stage in stages[len(done) :]:
        settings = Settings(**stage["settings"])
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            model = build_model(stage["model"])
            if "members" in stage:
                model.load_state_dict(join([d["weights"] for d in done]))
            elif not state:
                begin(model)
        if len(stages) > 1:
            what = "the members, joined" if "members" in stage else "a member"
            say(f"Stage {len(done) + 1} of {len(stages)}: {what}.")
        pieces = stage["model"]["vocabulary"]
        size = sum(p.numel() for p in model.parameters())
        say(f"Vocabulary: {pieces:,} pieces. Model: {size:,} parameters.")
        say(f"Training for {settings.steps:,} steps on {describe(device)}.")
        if state:
            say(f"Resuming after step {state['place'][0]:,}.")
        keeper = Checkpoints(checkpoint, header | {"members": done}, state)
        history = train(
            model.to(device),
            partial(epochs, stage),
            settings,
            validation=validation,
            progress=True,
            checkpoints=keeper,
        )
        weights = {k: v.cpu() for k, v in model.state_dict().items()}
        done = [*done, {"weights": weights, "history": asdict(history)}]
        state = None
    return model, _end_to_end([History(**d["history"]) for d in done])


def _end_to_end(parts: list[History]) -> History:
    whole = History()
    for part in parts:
        before = max(whole.steps, default=0)
        whole.steps += [before + step for step in part.steps]
        whole.validation_steps += [before + s for s in part.validation_steps]
        whole.losses += part.losses
        whole.validation_losses += part.validation_losses
        whole.tokens += part.tokens
        whole.seconds += part.seconds
    return whole
