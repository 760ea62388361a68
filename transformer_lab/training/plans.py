"""Every choice of a run, as plain values that its checkpoint keeps."""

from dataclasses import asdict, replace
from typing import Any

from transformer_lab import model_folder
from transformer_lab.data.batches import Example
from transformer_lab.data.text import Pair
from transformer_lab.data.typed import Conventions
from transformer_lab.models import Recurrent, RecurrentConfig, Transformer
from transformer_lab.training.recipes import Recipe
from transformer_lab.translator import Translator


def text_plan(
    recipe: Recipe, pairs: list[Pair], start: Translator | None
) -> dict[str, Any]:
    """Whether the model reads tidied text, and trains on augmented pairs."""
    if start is None:
        typed = asdict(Conventions.learn(pairs)) if recipe.typed else None
    elif typed := start.config.get("typed"):
        letters = Conventions.learn(pairs).alphabet + typed["alphabet"]
        typed = typed | {"alphabet": "".join(sorted(set(letters)))}
    return {"typed": typed, "augmented": bool(typed) and recipe.typed}


def training_plan(
    recipe: Recipe,
    request: dict[str, Any],
    examples: list[Example],
    start: Translator | None,
) -> dict[str, Any]:
    """The recipe, fitted to the examples and to the model to start from."""
    if recipe.members:
        return _joined_plan(recipe, recipe.members, request, examples)
    tokens = sum(max(map(len, example)) + 1 for example in examples)
    world = request["processes"]
    accumulate = parts_of_a_step(recipe, request)
    settings = recipe.fitted(tokens, request["steps"], accumulate, world)
    update = settings.batch_tokens * accumulate * world
    epochs = settings.steps * update / tokens
    recurrent = isinstance(recipe.model, RecurrentConfig)
    kind = Recurrent if recurrent else Transformer
    plan: dict[str, Any] = {
        "model": {"architecture": kind.__name__, **asdict(recipe.model)},
        "settings": asdict(replace(settings, seed=request["seed"])),
        "variation": {
            "splitting": recipe.splitting,
            "two_way_epochs": int(recipe.two_way * epochs),
        },
        "length_penalty": recipe.length_penalty,
        "length_ratio": length_ratio(examples),
    }
    if start:
        old = start.config
        plan["model"] = model_folder.describe_model(start.model)
        plan["length_penalty"] = old.get("length_penalty", 1.0)
        ratios = plan["length_ratio"], old.get("length_ratio", 2.0)
        plan["length_ratio"] = max(ratios)
    return plan


def _joined_plan(
    recipe: Recipe,
    member: Recipe,
    request: dict[str, Any],
    examples: list[Example],
) -> dict[str, Any]:
    """A plan for each member too. The stages share the `steps` asked for."""
    count, last = recipe.model.width // member.model.width, request["steps"]
    each = None
    if last:
        epochs = member.epochs or 1
        share = epochs / (count * epochs + (recipe.epochs or 1))
        each = max(int(last * share), 1)
        last = max(last - count * each, 1)

    def stage(
        recipe: Recipe, number: int, steps: int | None
    ) -> dict[str, Any]:
        # No two runs share a member, whatever their seeds.
        seed = (count * request["seed"] + number) % 2**63
        own = request | {"seed": seed, "steps": steps}
        return training_plan(recipe, own, examples, None)

    members = [stage(member, number, each) for number in range(count)]
    joined = stage(replace(recipe, members=None), 0, last)
    return joined | {"members": members}


def parts_of_a_step(recipe: Recipe, request: dict[str, Any]) -> int:
    shared = recipe.settings.accumulate // request["processes"]
    return request["accumulate"] or max(shared, 1)


def length_ratio(examples: list[Example]) -> float:
    """Target tokens to allow for each source token, besides the ten spare.

    Half as many again as all but one pair in a thousand need; at least two.
    """
    needed = sorted((len(t) - 10) / max(len(s), 1) for s, t in examples)
    return round(max(1.5 * needed[-1 - len(needed) // 1000], 2.0), 2)
