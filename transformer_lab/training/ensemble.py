"""An ensemble of narrow Transformers, as the start of one wide Transformer."""

from collections.abc import Sequence

import torch
from torch import Tensor

from transformer_lab.training.recipes import Recipe

Weights = dict[str, Tensor]  # a model's `state_dict()`

_WRITE_TO_STREAM = ("output", "shrink")


def join(members: Sequence[Weights]) -> Weights:
    """Set pre-norm models of one shape and vocabulary side by side.

    Each gets its own features, heads and hidden units, with zeros between
    them, and the logits are the mean of theirs. That is their ensemble but for
    two things, which a little training fixes: each norm now spans them all,
    and all but the first get sinusoids of slightly lower frequencies.
    """
    count, width = len(members), members[0]["embedding.weight"].size(1)
    # The members take turns along the residual stream, two features at a
    # time, so that each has sines and cosines of every size.
    turns = torch.arange(count * width).view(count, -1, 2).transpose(0, 1)
    stream = turns.flatten()
    weights = {
        name: _side_by_side(name, [each[name] for each in members], stream)
        for name in members[0]
    }
    # `embed` scales by the root of the width, and the table is tied.
    for name in ("embedding.weight", "decoder_norm.gain", "decoder_norm.bias"):
        weights[name] /= count**0.5
    return weights


def _side_by_side(name: str, parts: list[Tensor], stream: Tensor) -> Tensor:
    owner = name.split(".")[-2]
    if owner in ("embedding", "table") or owner.endswith("norm"):
        return torch.cat(parts, dim=-1)[..., stream]
    matrix = parts[0].dim() == 2
    whole = torch.block_diag(*parts) if matrix else torch.cat(parts)
    if owner in _WRITE_TO_STREAM:
        return whole[stream]
    return whole[:, stream] if matrix else whole


def shared_steps(
    recipe: Recipe, steps: int | None
) -> tuple[int | None, int | None]:
    """How many of the steps asked for go to each member, and to the join."""
    if not (steps and recipe.members):
        return None, steps
    epochs = recipe.members.epochs or 1
    share = epochs / (recipe.member_count * epochs + (recipe.epochs or 1))
    each = max(int(steps * share), 1)
    return each, max(steps - recipe.member_count * each, 1)
