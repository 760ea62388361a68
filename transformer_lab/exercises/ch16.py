"""Exercises for chapter 16, Debugging clinic.

Each stub is the faulty code itself. The message for a stub left as it came
describes what is seen and does not name the cause, since a reader meets it
before trying.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from transformer_lab.data.batches import Example, make_batch, pad
from transformer_lab.errors import LabError
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.models.attention import Cache
from transformer_lab.models.masks import causal_mask, padding_mask
from transformer_lab.tokens import BOS, EOS, PAD

Ids = list[list[int]]
CONFIG = TransformerConfig(9, 8, 2, 12, 1, 2, dropout=0.3)


def _model() -> Transformer:
    """The checker seeds each call, so every answer gets the same model."""
    return Transformer(CONFIG).eval()


# Case 1


def my_restore(config: TransformerConfig, state: dict) -> Transformer:
    """Rebuild a saved model, ready to translate."""
    model = Transformer(config)
    model.load_state_dict(state)
    model.requires_grad_(False)
    return model


def restore(config: TransformerConfig, state: dict) -> Transformer:
    model = Transformer(config)
    model.load_state_dict(state)
    model.requires_grad_(False)
    # A new module is in training mode, so its dropout was on. Switching
    # gradients off does not change that. Found by calling twice.
    return model.eval()


def observe_restore(
    answer: Any, source: Tensor, target: Tensor
) -> dict[str, bool]:
    original = _model()
    model = answer(CONFIG, original.state_dict())
    if not isinstance(model, torch.nn.Module):
        raise LabError("Return the model itself.")
    first, second = model(source, target), model(source, target)
    saved = original(source, target)
    return {
        "two calls agree": torch.equal(first, second),
        "same logits as the saved model": torch.allclose(
            first, saved, atol=1e-4
        ),
    }


def restore_cases() -> Iterator[tuple[Any, ...]]:
    yield make_batch([([4, 5, 6], [7, 8])])[:2]


# Case 2


def my_read_source(
    model: Transformer, source: Tensor
) -> tuple[Tensor, Tensor]:
    """Run the encoder. Return (memory, source_mask).

    source: (batch, length)
    ->  (batch, length, width), (batch, 1, 1, length)
    """
    x = model.embed(source)
    mask = (x != PAD).any(dim=-1)[:, None, None, :]
    for layer in model.encoder:
        x = layer(x, mask)
    return model.encoder_norm(x), mask


def read_source(model: Transformer, source: Tensor) -> tuple[Tensor, Tensor]:
    x = model.embed(source)
    # PAD is a token's id. Its embedding is not zero, so a mask made from
    # the vectors hid nothing. Found by adding padding.
    mask = padding_mask(source)
    for layer in model.encoder:
        x = layer(x, mask)
    return model.encoder_norm(x), mask


def observe_read_source(answer: Any, source: Tensor) -> dict[str, Tensor]:
    memory, mask = answer(_model(), source)
    return {"memory of real tokens": memory[source != PAD], "mask": mask}


def read_source_cases() -> Iterator[tuple[Any, ...]]:
    yield (torch.tensor([[4, 5, EOS]]),)
    yield (pad([[4, EOS], [5, 6, 7, 8, EOS], [6, 1, EOS]]),)


def _read(
    model: Transformer,
    source: Tensor,
    *,
    used: Callable[[Tensor], Tensor] = padding_mask,
    returned: Callable[[Tensor], Tensor] = padding_mask,
) -> tuple[Tensor, Tensor]:
    x = model.embed(source)
    for layer in model.encoder:
        x = layer(x, used(source))
    return model.encoder_norm(x), returned(source)


def _everything(source: Tensor) -> Tensor:
    return torch.ones_like(padding_mask(source))


def _inverted(source: Tensor) -> Tensor:
    return ~padding_mask(source)


# Case 3


def my_newest_state(
    model: Transformer,
    prefix: Tensor,
    memory: Tensor,
    source_mask: Tensor,
    cache: Cache,
) -> Tensor:
    """Decode the last token of `prefix`; `cache` holds the earlier ones.

    prefix: (batch, length)  ->  (batch, 1, width)
    """
    x = model.embed(prefix[:, -1:])
    target_mask = None
    for layer in model.decoder:
        x = layer(x, memory, target_mask, source_mask, cache)
    return model.decoder_norm(x)


def newest_state(
    model: Transformer,
    prefix: Tensor,
    memory: Tensor,
    source_mask: Tensor,
    cache: Cache,
) -> Tensor:
    # Cut from its prefix, every token was given position 0. Found by
    # comparing with the full pass: only the first step agreed.
    x = model.embed(prefix[:, -1:], start=prefix.size(1) - 1)
    target_mask = None  # innocent: the newest token may see all the others
    for layer in model.decoder:
        x = layer(x, memory, target_mask, source_mask, cache)
    return model.decoder_norm(x)


def observe_newest_state(
    answer: Any, source: Tensor, target: Tensor
) -> dict[str, Any]:
    model, work = _model(), []
    model.get_submodule("decoder.0.feed_forward").register_forward_hook(
        lambda module, inputs, output: work.append(output.size(1))
    )
    memory, source_mask = model.encode(source)
    cache: Cache = {}
    states = [
        answer(model, target[:, :length], memory, source_mask, cache)
        for length in range(1, target.size(1) + 1)
    ]
    return {"state at each step": states, "tokens decoded": sum(work)}


def decoder_cases() -> Iterator[tuple[Any, ...]]:
    yield make_batch([([4, 5], [6, 7])])[:2]
    pairs = [([4], [5, 6, 7, 8]), ([5, 6, 7], [8, 4]), ([7, 1], [6, 6, 5])]
    yield make_batch(pairs)[:2]


def _stepped(
    model: Transformer,
    prefix: Tensor,
    memory: Tensor,
    source_mask: Tensor,
    cache: Cache | None,
    *,
    late: int = 0,
    keep: bool = True,
) -> Tensor:
    x = model.embed(prefix[:, -1:], prefix.size(1) - 1 + late)
    for layer in model.decoder:
        x = layer(x, memory, None, source_mask, cache if keep else None)
    return model.decoder_norm(x)


def _fed_again(
    model: Transformer,
    prefix: Tensor,
    memory: Tensor,
    source_mask: Tensor,
    cache: Cache,
) -> Tensor:
    x = model.embed(prefix)
    for layer in model.decoder:
        x = layer(x, memory, None, source_mask, cache)
    return model.decoder_norm(x)[:, -1:]


# Case 4


def my_summed_loss(model: Transformer, batch: tuple) -> Tensor:
    """Plain cross-entropy, summed over the batch's real tokens."""
    source, target, labels = batch
    predictions = model(source, target).softmax(dim=-1)
    real = labels != PAD
    return F.cross_entropy(predictions[real], labels[real], reduction="sum")


def summed_loss(model: Transformer, batch: tuple) -> Tensor:
    source, target, labels = batch
    # cross_entropy takes its own softmax. Given probabilities, it saw logits
    # between 0 and 1, which can never be sure. Found by overfitting a batch.
    logits = model(source, target)
    real = labels != PAD
    return F.cross_entropy(logits[real], labels[real], reduction="sum")


def observe_summed_loss(answer: Any, logits: Tensor, labels: Tensor) -> Any:
    inputs = torch.full((len(labels), 5), EOS), torch.full_like(labels, BOS)

    def model(source: Tensor, target: Tensor) -> Tensor:
        if not all(map(torch.equal, (source, target), inputs)):
            raise LabError("The model takes the source, then the target.")
        return logits

    return answer(model, (*inputs, labels))


def summed_loss_cases() -> Iterator[tuple[Tensor, Tensor]]:
    yield torch.tensor([[[0.0, 0, 0, 20]]]), torch.tensor([[3]])
    yield torch.randn(2, 3, 7), torch.tensor([[4, 6, 3], [3, PAD, PAD]])
    yield torch.tensor([[[0.0, 300, 0, 0]]]), torch.tensor([[3]])
    yield torch.randn(3, 1, 7), torch.tensor([[4], [6], [3]])


def _summed(
    model: Any,
    batch: tuple,
    *,
    scores: Callable[[Tensor], Tensor] = lambda logits: logits,
    **options: Any,
) -> Tensor:
    options = {"ignore_index": PAD, "reduction": "sum", **options}
    return F.cross_entropy(scores(model(*batch[:2])).mT, batch[2], **options)


# Case 5


def my_read_target(
    model: Transformer, target: Tensor, memory: Tensor, source_mask: Tensor
) -> Tensor:
    """Run the decoder on a whole target at once.

    target: (batch, length)  ->  (batch, length, width)
    """
    length = target.size(1)
    target_mask = padding_mask(target) | causal_mask(length, length)
    x = model.embed(target)
    for layer in model.decoder:
        x = layer(x, memory, target_mask, source_mask)
    return model.decoder_norm(x)


def read_target(
    model: Transformer, target: Tensor, memory: Tensor, source_mask: Tensor
) -> Tensor:
    length = target.size(1)
    # A key must be real AND not later. "Or" suits masks whose True means
    # "hide"; here it showed the answers. Found by changing the future.
    target_mask = padding_mask(target) & causal_mask(length, length)
    x = model.embed(target)
    for layer in model.decoder:
        x = layer(x, memory, target_mask, source_mask)
    return model.decoder_norm(x)


def observe_read_target(
    answer: Any, source: Tensor, target: Tensor
) -> dict[str, Tensor]:
    model = _model()
    states = answer(model, target, *model.encode(source))
    return {"states of real tokens": states[target != PAD]}


def _masked(mask: Callable[[int], Tensor]) -> Callable[..., Tensor]:
    def answer(model: Transformer, target: Tensor, *source: Tensor) -> Tensor:
        x = model.embed(target)
        for layer in model.decoder:
            x = layer(x, source[0], mask(target.size(1)), source[1])
        return model.decoder_norm(x)

    return answer


# Case 6


def my_prepare(sources: list, targets: list, limit: int) -> list[Example]:
    """Pair up the sentences, in order, as (source, target).

    Leave out any pair that has more than `limit` tokens on either side.
    """
    sources = [ids for ids in sources if len(ids) <= limit]
    targets = [ids for ids in targets if len(ids) <= limit]
    return list(zip(sources, targets, strict=False))


def prepare(sources: list, targets: list, limit: int) -> list[Example]:
    # Filtering each side alone shifted every later pair, so the source said
    # nothing about its target. Found by reading a batch.
    pairs = zip(sources, targets, strict=True)
    return [pair for pair in pairs if max(map(len, pair)) <= limit]


def prepare_cases() -> Iterator[tuple[Ids, Ids, int]]:
    yield [[4], [5, 5]], [[14], [15]], 2
    sources = [[4], [5, 5], [6], [7, 7, 7], [8], [9, 9, 9]]
    targets = [[14, 14, 14], [15], [16, 16], [17], [18], [19, 19, 19]]
    yield sources, targets, 2


def _kept(keep: Callable[[int, int, int], bool]) -> Callable[..., Any]:
    return lambda sources, targets, limit: [
        (source, target)
        for source, target in zip(sources, targets, strict=True)
        if keep(len(source), len(target), limit)
    ]


# Case 7


def my_collate(examples: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
    """Make (source, target, labels) for training, each (batch, length)."""
    source = pad([ids + [EOS] for ids, _ in examples])
    whole = pad([[BOS] + ids for _, ids in examples])
    return source, whole[:, :-1], whole[:, 1:]


def collate(examples: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
    source = pad([ids + [EOS] for ids, _ in examples])
    # EOS was never a label, so the model never learned to stop. Found by
    # reading a batch.
    whole = pad([[BOS] + ids + [EOS] for _, ids in examples])
    return source, whole[:, :-1], whole[:, 1:]


def observe_collate(answer: Any, examples: list[Example]) -> dict[str, Any]:
    source, target, labels = answer(examples)
    if target.shape != labels.shape:
        raise LabError("Each position of the target needs one label.")
    # What the decoder reads where nothing is scored makes no difference.
    read = target.masked_fill(labels == PAD, PAD)
    return {"source": source, "target": read, "labels": labels}


def collate_cases() -> Iterator[tuple[list[Example]]]:
    yield ([([4], [5, 6])],)
    yield ([([4, 5], [6]), ([7], [8, 5, 4]), ([6, 6, 7, 8], [4, 7])],)


def _collated(
    whole: Callable[[Ids], Tensor], shift: int = 1
) -> Callable[..., Any]:
    def answer(examples: list[Example]) -> tuple[Tensor, ...]:
        rows = whole([ids for _, ids in examples])
        target = rows[:, : rows.size(1) - shift]
        return make_batch(examples).source, target, rows[:, shift:]

    return answer


EXERCISES = [
    Exercise(
        "restore",
        stub=my_restore,
        solution=restore,
        cases=restore_cases,
        observe=observe_restore,
        gradients=False,
        mistakes=[
            Mistake(
                "dropout-at-inference",
                my_restore,
                "Two calls with one input still give different logits. "
                "What in a model could do that?",
            ),
            Mistake(
                "parameters-not-loaded",
                lambda config, state: Transformer(
                    replace(config, dropout=0.0)
                ),
                "Two calls agree, but not with the saved model. Are its "
                "parameters still loaded?",
            ),
        ],
    ),
    Exercise(
        "read_source",
        stub=my_read_source,
        solution=read_source,
        cases=read_source_cases,
        observe=observe_read_source,
        gradients=False,
        mistakes=[
            Mistake(
                "padding-attended",
                my_read_source,
                "One sentence alone is right, and the same code is still "
                "wrong for a batch. Which tokens does a batch have that a "
                "single sentence does not?",
            ),
            Mistake(
                "padding-attended",
                partial(_read, returned=_everything),
                "The memory is right now, but the mask that you return "
                "hides nothing. The decoder needs it too.",
            ),
            Mistake(
                "padding-attended",
                partial(_read, used=_everything),
                "The mask that you return is right. Do the encoder's own "
                "layers get it?",
            ),
            Mistake(
                "mask-inverted",
                partial(_read, used=_inverted, returned=_inverted),
                "Your mask is True at the padding and nowhere else. Our "
                'True means "may attend".',
            ),
        ],
    ),
    Exercise(
        "newest_state",
        stub=my_newest_state,
        solution=newest_state,
        cases=decoder_cases,
        observe=observe_newest_state,
        gradients=False,
        mistakes=[
            Mistake(
                "cache-offset",
                my_newest_state,
                "The first step agrees with the full pass, and the later "
                "ones still do not. What is special about the first?",
            ),
            Mistake(
                "cache-offset",
                partial(_stepped, late=1),
                "Now even the first step is wrong: every token stands one "
                "place too late. Where does BOS stand?",
            ),
            Mistake(
                "cache-unused",
                partial(_stepped, keep=False),
                "The positions are right, but the newest token no longer "
                "sees the earlier ones. Where are their keys and values?",
            ),
            Mistake(
                "cache-abandoned",
                lambda model, prefix, memory, mask, cache: model.decode(
                    prefix, memory, mask
                )[:, -1:],
                "The states are right, but you decode the whole prefix at "
                "every step, which the cache should avoid. What was wrong "
                "when the newest token was embedded alone?",
            ),
            Mistake(
                "cache-fed-again",
                _fed_again,
                "The layers get the whole prefix, so the earlier tokens "
                "enter the cache again at every step. Give them only the "
                "newest.",
            ),
        ],
    ),
    Exercise(
        "summed_loss",
        stub=my_summed_loss,
        solution=summed_loss,
        cases=summed_loss_cases,
        observe=observe_summed_loss,
        mistakes=[
            Mistake(
                "softmax-before-loss",
                my_summed_loss,
                "A model that gives the label a probability near 1 still "
                "gets a loss well above zero. What should it get?",
            ),
            Mistake(
                "log-of-zero",
                partial(_summed, scores=lambda x: x.softmax(-1).log()),
                "The loss is right until a probability rounds to 0, and "
                "then its log is infinite. Do you need the softmax at all?",
            ),
            Mistake(
                "log-forgotten",
                lambda model, batch: F.nll_loss(
                    model(*batch[:2]).softmax(dim=-1).mT,
                    batch[2],
                    ignore_index=PAD,
                    reduction="sum",
                ),
                "Your loss is minus the label's probability, with no log. "
                "`nll_loss` expects log-probabilities.",
            ),
            Mistake(
                "pad-in-loss",
                partial(_summed, ignore_index=-100),
                "The first fault is gone, but now the padding is scored.",
            ),
            Mistake(
                "mean-not-sum",
                partial(_summed, reduction="mean"),
                "That is the loss per token. `train` does the dividing, "
                "and expects a sum.",
            ),
        ],
    ),
    Exercise(
        "read_target",
        stub=my_read_target,
        solution=read_target,
        cases=decoder_cases,
        observe=observe_read_target,
        gradients=False,
        mistakes=[
            Mistake(
                "future-leak",
                my_read_target,
                "A token's state in a whole target is still not the state "
                "that it has while the translation is being written.",
            ),
            Mistake(
                "future-leak",
                _masked(lambda n: causal_mask(n, n + 1)[:, :n]),
                "Each token still sees the next one, which is its label. "
                "Where should the diagonal be?",
            ),
            Mistake(
                "mask-inverted",
                _masked(lambda n: ~causal_mask(n, n)),
                "Now each token sees only the later ones. Our True means "
                '"may attend".',
            ),
        ],
    ),
    Exercise(
        "prepare",
        stub=my_prepare,
        solution=prepare,
        cases=prepare_cases,
        mistakes=[
            Mistake(
                "pairs-misaligned",
                my_prepare,
                "Short sentences come through correctly, and a list with "
                "some long ones still does not. Read what comes out.",
            ),
            *(
                Mistake(
                    "one-side-filtered",
                    _kept(keep),
                    "Each source has its own target now, but some still have "
                    "a side that is too long. Either side should rule a pair "
                    "out.",
                )
                for keep in (
                    lambda source, target, limit: source <= limit,
                    lambda source, target, limit: target <= limit,
                    lambda source, target, limit: min(source, target) <= limit,
                )
            ),
            Mistake(
                "limit-off-by-one",
                _kept(lambda s, t, limit: max(s, t) < limit),
                "You drop a sentence of exactly `limit` tokens.",
            ),
        ],
    ),
    Exercise(
        "collate",
        stub=my_collate,
        solution=collate,
        cases=collate_cases,
        observe=observe_collate,
        mistakes=[
            Mistake(
                "end-never-taught",
                my_collate,
                "The source is right. The decoder is still not taught "
                "everything that it has to do.",
            ),
            Mistake(
                "end-after-padding",
                _collated(
                    lambda rows: F.pad(
                        pad([[BOS] + ids for ids in rows]), (0, 1), value=EOS
                    )
                ),
                "The longest sentence is right, but in the others EOS "
                "comes after the padding. Where does a sentence end?",
            ),
            Mistake(
                "start-never-taught",
                _collated(lambda rows: pad([ids + [EOS] for ids in rows])),
                "EOS is a label now, but BOS has gone. What does the "
                "decoder read when it must predict the first word?",
            ),
            Mistake(
                "target-shift",
                _collated(
                    lambda rows: pad([[BOS] + ids + [EOS] for ids in rows]), 0
                ),
                "Your labels equal your target, so the model would learn "
                "to copy. Each label should be the token that comes next.",
            ),
        ],
    ),
]
