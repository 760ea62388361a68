"""Exercises for chapter 24, From a blank page."""

import inspect
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from transformer_lab import models
from transformer_lab.exercises import Exercise, Mistake
from transformer_lab.exercises.ch24 import behaviours, tiny_translator
from transformer_lab.exercises.ch24.behaviours import SOURCE, SYMPTOMS, TARGET
from transformer_lab.exercises.ch24.tiny_translator import (
    Attention,
    DecoderLayer,
    EncoderLayer,
    Transformer,
    beam_search,
    epoch,
    feed_forward,
    fit,
    pad,
)
from transformer_lab.tokens import EOS


def my_attention_module(width: int, heads: int) -> nn.Module:
    """A new module, which is called as module(x, memory, mask).

    x: (batch, queries, width)    memory: (batch, keys, width)
    mask: True = may attend; (batch, 1, 1, keys) or (queries, keys)
    ->  (batch, queries, width)
    """
    raise NotImplementedError


def my_encoder_block(
    width: int, heads: int, hidden: int, dropout: float
) -> nn.Module:
    """A new encoder layer, which is called as layer(x, mask).

    x: (batch, length, width)    mask: (batch, 1, 1, length)  ->  like x
    """
    raise NotImplementedError


def my_decoder_block(
    width: int, heads: int, hidden: int, dropout: float
) -> nn.Module:
    """A new decoder layer: layer(x, memory, target_mask, source_mask).

    x: (batch, m, width)          memory: (batch, n, width)
    target_mask: (m, m)           source_mask: (batch, 1, 1, n)  ->  like x
    """
    raise NotImplementedError


def my_translator_model(
    vocabulary: int,
    width: int,
    heads: int,
    hidden: int,
    encoder_layers: int,
    decoder_layers: int,
    dropout: float,
) -> nn.Module:
    """A new model, which is called as model(source, target).

    source: (batch, n)    target: (batch, m); both are ids, padded with 0
    ->  logits: (batch, m, vocabulary)
    """
    raise NotImplementedError


def my_loaded(sizes: dict, weights: dict[str, Tensor]) -> nn.Module:
    """Your model, of these sizes, holding the course's weights.

    sizes: the arguments of `my_translator_model`, by name
    weights: the `state_dict()` of one of the course's own models
    """
    raise NotImplementedError


def loaded(sizes: dict, weights: dict[str, Tensor]) -> nn.Module:
    renamed = {}
    for name, tensor in weights.items():
        name = name.replace("expand", "0").replace("shrink", "2")
        name = name.replace("residuals", "norms").replace(".norm.", ".")
        renamed[name.replace("gain", "weight")] = tensor
    model = Transformer(**sizes)
    model.load_state_dict(renamed)
    return model


def my_epoch(
    pairs: list[tuple[list[int], list[int]]], budget: int, seed: int
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Every pair once, as batches of (source, target, labels).

    A pair is two lists of ids, with no special tokens. No tensor may hold
    more than `budget` ids, unless it has only one row.
    """
    raise NotImplementedError


def my_fit(
    model: nn.Module, batches: list[tuple[Tensor, Tensor, Tensor]], peak: float
) -> list[float]:
    """Train `model`, with one update for each batch, in order.

    `peak` is the highest learning rate. Return each batch's loss.
    """
    raise NotImplementedError


def my_stepper() -> tuple[Callable, Callable]:
    """Return `my_loaded`, and a function (model, source, target) -> logits.

    The function gives the model the target one token at a time, with a cache.
    source: (batch, n)    target: (batch, m)  ->  (batch, m, vocabulary)
    """
    raise NotImplementedError


def one_at_a_time(
    model: Transformer, source: Tensor, target: Tensor
) -> Tensor:
    memory, mask = model.encode(source)
    cache: dict = {}
    steps = [
        model.decode(token, memory, mask, cache, start)
        for start, token in enumerate(target.split(1, dim=1))
    ]
    return torch.cat(steps, dim=1)


def stepper() -> tuple[Callable, Callable]:
    return loaded, one_at_a_time


def my_searcher() -> tuple[Callable, Callable]:
    """Return `my_loaded`, and search(model, source, limits, beam, alpha).

    source: (batch, n)    limits: (batch,), the most tokens before EOS
    ->  a list of ids for each sentence, with no BOS or EOS
    """
    raise NotImplementedError


def searcher() -> tuple[Callable, Callable]:
    return loaded, beam_search


SIZES: dict[str, Any] = {
    "vocabulary": 11,
    "width": 12,
    "heads": 3,
    "hidden": 20,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "dropout": 0.1,
}


def _saved(**changes: int) -> tuple[dict, dict[str, Tensor]]:
    """Sizes, and weights in which no two norms are alike."""
    sizes: dict[str, Any] = SIZES | changes
    model = models.Transformer(models.TransformerConfig(**sizes))
    shapes = model.state_dict().items()
    return sizes, {name: 0.5 * torch.randn(x.shape) for name, x in shapes}


def saved_cases() -> Iterator[tuple[Any, ...]]:
    yield _saved(decoder_layers=1)
    yield _saved(encoder_layers=3, heads=2)


def observe_loaded(answer: Any, sizes: dict, weights: dict) -> Tensor:
    model = answer(sizes, weights).eval()
    long = SOURCE.repeat(1, 5), TARGET[:, :4].repeat(1, 10)
    return torch.cat([model(SOURCE, TARGET[:, :4]), model(*long)[:, -2:]], 1)


def epoch_cases() -> Iterator[tuple[Any, ...]]:
    def sentence() -> list[int]:
        return random.choices(range(4, 99), k=random.randint(1, 11))

    yield [([5, 6], [7]), ([8], [9, 4, 5]), ([4] * 12, [6])], 8
    yield [(sentence(), sentence()) for _ in range(300)], 60
    yield [([n, n], [n]) for n in range(4, 124)], 6
    yield [([4] * 12, [6])], 8


def _talkative(reluctance: float) -> tuple[dict, dict[str, Tensor]]:
    """A model in which each token changes the odds, and EOS is held back."""
    sizes, weights = _saved(decoder_layers=1)
    for name in weights:
        weights[name] /= 4 if "output" in name or "bias" in name else 1
    gain, table = weights["decoder_norm.gain"], weights["embedding.weight"]
    gain *= 2
    gain[0], weights["decoder_norm.bias"][0], table[:, 0] = 0, reluctance, 0
    table[EOS, 0] = -1
    return sizes, weights


def _search_case(seed: int, reluctance: float, beam: int, alpha: float) -> Any:
    torch.default_generator.manual_seed(seed)
    source = torch.randint(4, 11, (12, 5))
    source[:, 4], source[::2, 2], source[::2, 3:] = EOS, EOS, 0
    limits = torch.randint(1, 8, (12,))
    return *_talkative(reluctance), source, limits, beam, alpha


def search_cases() -> Iterator[tuple[Any, ...]]:
    yield _search_case(0, 1, 1, 0.0)
    yield _search_case(1, 0.5, 2, 0.6)
    # In these, translations of several lengths are close to one another.
    yield _search_case(131, 0.5, 4, 3.0)
    yield _search_case(132, 0, 3, 3.0)
    yield _search_case(14, -1, 4, 3.0)
    yield _search_case(13, -1, 4, 3.0)
    yield *_talkative(40), SOURCE[:1], torch.tensor([16]), 2, 1.0


# Wrong answers. Most are a right one, with a hook that changes one step.


def _hooked(
    make: Callable[..., nn.Module], part: str, change: Callable[..., Any]
) -> Callable[..., nn.Module]:
    """`change` is given the arguments of the module named `part`."""

    def answer(*sizes: Any, **named: Any) -> nn.Module:
        module = make(*sizes, **named)
        module.get_submodule(part).register_forward_pre_hook(
            lambda _, arguments: change(*arguments)
        )
        return module

    return answer


def _symptom(name: str, answer: Callable[..., Any]) -> Mistake:
    return Mistake(name, answer, SYMPTOMS[name])


class _Scrambled(Attention):
    def split(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), self.heads, x.size(1), -1)


class _PostNorm(EncoderLayer):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.norms[0](x + self.self_attention(x, x, mask))
        return self.norms[1](x + self.feed_forward(x))


class _AlwaysDropping(EncoderLayer):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return F.dropout(super().forward(x, mask), 0.1)


class _Unplaced(Transformer):
    def embed(self, tokens: Tensor, start: int = 0) -> Tensor:
        return self.dropout(self.embedding(tokens))


class _Fused(Attention):
    def forward(self, *given: Any, **named: Any) -> Tensor:
        y = super().forward(*given, **named)
        return F.scaled_dot_product_attention(y, y, y, dropout_p=0.1)


class _PlainAttribute(Transformer):
    def embed(self, tokens: Tensor, start: int = 0) -> Tensor:
        self.waves = torch.zeros(self.embedding.embedding_dim)
        return super().embed(tokens, start) + self.waves


class _Softmax(Transformer):
    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return super().forward(source, target).softmax(dim=-1)


def _one_layer_repeated(**sizes: Any) -> nn.Module:
    model = Transformer(**sizes)
    model.encoder = nn.ModuleList([model.encoder[0]] * len(model.encoder))
    return model


def _loud(**sizes: Any) -> nn.Module:
    model = Transformer(**sizes)
    model.embedding.reset_parameters()
    return model


def _loaded_but(change: Callable[[str, Tensor], Tensor]) -> Callable[..., Any]:
    return lambda sizes, weights: loaded(
        sizes, {name: change(name, x) for name, x in weights.items()}
    )


def _fresh_norm(name: str, x: Tensor) -> Tensor:
    return torch.full_like(x, "gain" in name) if "norm" in name else x


def _keeping_gradients(model: nn.Module, batches: Any, peak: float) -> None:
    for source, target, labels in batches:
        logits = model.train()(source, target)
        F.cross_entropy(logits.mT, labels, ignore_index=0).backward()


def _scoring_padding(model: nn.Module, batches: Any, peak: float) -> None:
    source, target, labels = batches[0]
    F.cross_entropy(model.train()(source, target).mT, labels).backward()


def _from_the_start(model: Any, source: Tensor, target: Tensor) -> Tensor:
    lengths = range(1, target.size(1) + 1)
    return torch.stack(
        [model(source, target[:, :n])[:, -1] for n in lengths], 1
    )


def _at_position_zero(model: Any, source: Tensor, target: Tensor) -> Tensor:
    memory, mask = model.encode(source)
    cache: dict = {}
    steps = [model.decode(t, memory, mask, cache) for t in target.split(1, 1)]
    return torch.cat(steps, dim=1)


def _searching(change: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
    """`change` is given the limits, the beam and alpha."""

    def search(model: Any, source: Tensor, *rest: Any) -> list[list[int]]:
        return beam_search(model, source, *change(*rest))

    return lambda: (loaded, search)


def _rewritten(name: str, old: str, new: str) -> Any:
    """A definition of the one-file translator, with one slip made in it."""
    source = inspect.getsource(vars(tiny_translator)[name])
    if source.count(old) != 1:
        raise ValueError(f"{name} should say {old!r} once.")
    names = dict(vars(tiny_translator))
    exec(source.replace(old, new), names)
    return names[name]


def _slip(symptom: str, name: str, old: str, new: str) -> Mistake:
    return _symptom(symptom, _rewritten(name, old, new))


def _search_slip(name: str, old: str, new: str, message: str) -> Mistake:
    search = _rewritten("beam_search", old, new)
    return Mistake(name, lambda: (loaded, search), message)


def _model_slip(name: str, old: str, new: str, message: str) -> Mistake:
    def answer(sizes: dict, weights: dict) -> nn.Module:
        model = _rewritten("Transformer", old, new)(**sizes)
        model.load_state_dict(loaded(sizes, weights).state_dict())
        return model

    return Mistake(name, answer, f"The weights are loaded. {message}")


def _without_relu(sizes: dict, weights: dict) -> nn.Module:
    model = loaded(sizes, weights)
    for part in model.modules():
        if isinstance(part, nn.Sequential):
            part[1] = nn.Identity()
    return model


def _one_by_one(model: Any, source: Tensor, limits: Tensor, *rest: Any) -> Any:
    if len(source) > 3:  # no need to be slow on the cases that do not count
        return beam_search(model, source, limits, *rest)
    rows = zip(source.split(1), limits.split(1), strict=True)
    return [beam_search(model, *row, *rest)[0] for row in rows]


Milestone = partial(Exercise, gradients=False, tolerance=1e-3)
LAYER_CASES = [(12, 3, 20), (8, 1, 6)]
# Both stacks have several layers, so that a repeated one shows.
MODEL_CASE = SIZES | {"vocabulary": 200, "width": 24, "encoder_layers": 3}

EXERCISES = [
    Milestone(
        "attention_module",
        stub=my_attention_module,
        solution=Attention,
        parts=[Attention],
        cases=lambda: [(12, 3), (8, 2)],
        observe=behaviours.observe_attention,
        mistakes=[
            _symptom("queries-mixed", _Scrambled),
            _symptom("wrong-scale", lambda width, _: Attention(width, 1)),
            _symptom(
                "padding-attended",
                _hooked(Attention, "", lambda x, m, mask: (x, m, mask | True)),
            ),
            _symptom(
                "mask-inverted",
                _hooked(Attention, "", lambda x, m, mask: (x, m, ~mask)),
            ),
            _symptom("fused-dropout", _Fused),
        ],
    ),
    Milestone(
        "encoder_block",
        stub=my_encoder_block,
        solution=EncoderLayer,
        parts=[feed_forward, EncoderLayer],
        cases=lambda: LAYER_CASES,
        observe=behaviours.observe_encoder,
        mistakes=[
            _symptom("residual-misplaced", _PostNorm),
            _symptom("dropout-at-inference", _AlwaysDropping),
            _symptom(
                "dropout-missing", lambda w, h, f, _: EncoderLayer(w, h, f, 0)
            ),
        ],
    ),
    Milestone(
        "decoder_block",
        stub=my_decoder_block,
        solution=DecoderLayer,
        parts=[DecoderLayer],
        cases=lambda: LAYER_CASES,
        observe=behaviours.observe_decoder,
        mistakes=[
            _symptom(
                "future-leak",
                _hooked(
                    DecoderLayer,
                    "self_attention",
                    lambda x, m, mask, _: (x, m, mask | True),
                ),
            ),
            _symptom(
                "source-ignored",
                _hooked(
                    DecoderLayer,
                    "cross_attention",
                    lambda x, m, mask, _: (x, 0 * m, mask),
                ),
            ),
        ],
    ),
    Milestone(
        "translator_model",
        stub=my_translator_model,
        solution=Transformer,
        parts=[Transformer],
        cases=lambda: [MODEL_CASE],
        observe=behaviours.observe_model,
        mistakes=[
            _symptom("order-ignored", _Unplaced),
            _symptom("first-loss", _loud),
            _symptom("shared-by-accident", _one_layer_repeated),
            _symptom("returns-softmax", _Softmax),
            _symptom("attribute-on-cpu", _PlainAttribute),
            _slip("mask-on-cpu", "Transformer", "target.new_", "torch."),
            _slip("positions-on-cpu", "Transformer", "tokens.device", "None"),
        ],
    ),
    Milestone(
        "loaded",
        stub=my_loaded,
        solution=loaded,
        parts=[loaded],
        cases=saved_cases,
        observe=observe_loaded,
        mistakes=[
            Mistake(
                "no-activation",
                _without_relu,
                "The weights are loaded. Your feed-forward has no ReLU.",
            ),
            _model_slip(
                "embedding-not-scaled",
                " * math.sqrt(width)",
                "",
                "Your embeddings are not multiplied by the root of the width.",
            ),
            _model_slip(
                "sinusoid-layout",
                "dim=-1).flatten(1)",
                "dim=1).flatten(1)",
                "Your sines all come before your cosines. Ours take turns.",
            ),
            _model_slip(
                "sinusoid-layout",
                "angle.sin(), angle.cos()",
                "angle.cos(), angle.sin()",
                "Your sines and cosines have changed places.",
            ),
            Mistake(
                "norms-not-loaded",
                _loaded_but(_fresh_norm),
                "Everything is loaded but the norms, which still have their "
                "first values. Ours call their weight `gain`. Did "
                "`strict=False` hide the missing names?",
            ),
            Mistake(
                "matrices-transposed",
                _loaded_but(
                    lambda name, x: (
                        x.T if "attention" in name and x.dim() == 2 else x
                    )
                ),
                "The attention's matrices are transposed. Ours are stored as "
                "`nn.Linear` stores them, as (outputs, inputs).",
            ),
        ],
    ),
    Milestone(
        "epoch",
        stub=my_epoch,
        solution=epoch,
        parts=[pad, epoch],
        cases=epoch_cases,
        observe=behaviours.observe_batches,
        mistakes=[
            _symptom("pairs-lost", lambda *given: epoch(*given)[:-1]),
            _symptom(
                "labels-not-shifted",
                lambda *given: [(s, t, t) for s, t, _ in epoch(*given)],
            ),
            _symptom(
                "target-shift",
                lambda *given: [(s, y, y) for s, _, y in epoch(*given)],
            ),
            _symptom("not-shuffled", lambda p, n, _: epoch(p, n, 0)),
        ],
    ),
    Milestone(
        "fit",
        stub=my_fit,
        solution=fit,
        parts=[fit],
        cases=lambda: [(80, 0.02), (60, 0.03)],
        observe=behaviours.observe_loop,
        mistakes=[
            _symptom("gradients-accumulate", _keeping_gradients),
            _symptom("pad-in-loss", _scoring_padding),
            _symptom("no-schedule", lambda m, b, _: fit(m, b, 1e-3)),
            _symptom(
                "loss-against-target",
                lambda m, b, peak: fit(m, [(s, t, t) for s, t, _ in b], peak),
            ),
            _slip("batch-on-cpu", "fit", ".to(device)", ""),
        ],
    ),
    Milestone(
        "stepper",
        stub=my_stepper,
        solution=stepper,
        parts=[one_at_a_time],
        cases=saved_cases,
        observe=behaviours.observe_steps,
        mistakes=[
            _symptom("no-cache", lambda: (loaded, _from_the_start)),
            _symptom("all-at-once", lambda: (loaded, Transformer.forward)),
            Mistake(
                "cache-offset",
                lambda: (loaded, _at_position_zero),
                "The first step is right, but every later token is treated "
                "as if it stood at position 0. Which row of the sinusoids "
                "does it need, and how many keys may it see?",
            ),
        ],
    ),
    Milestone(
        "searcher",
        stub=my_searcher,
        solution=searcher,
        parts=[beam_search],
        cases=search_cases,
        observe=behaviours.observe_search,
        mistakes=[
            _symptom("not-batched", lambda: (loaded, _one_by_one)),
            _search_slip(
                "decoding-on-cpu",
                "source.new_full",
                "torch.full",
                SYMPTOMS["decoding-on-cpu"],
            ),
            _search_slip(
                "cache-not-gathered",
                "(k[rows], v[rows])",
                "(k, v)",
                "Your rows change places, and their cached keys and values "
                "stay behind. What must follow the parents?",
            ),
            *(
                _search_slip(
                    "length-miscounted",
                    "(5 + length)",
                    f"({5 + slip} + length)",
                    f"Your penalty's length is one too {word}. It counts EOS, "
                    "and does not count BOS.",
                )
                for slip, word in [(-1, "small"), (1, "large")]
            ),
            _search_slip(
                "banned-after-softmax",
                "logits[:, [PAD, UNK, BOS]] = -torch.inf\n"
                "        extended = logits.log_softmax(dim=-1)",
                "extended = logits.log_softmax(-1).index_fill("
                "1, source.new_tensor([PAD, UNK, BOS]), -torch.inf)",
                "PAD, UNK and BOS still take their share of the probability. "
                "Ban them before the log-softmax.",
            ),
            _search_slip(
                "free-ending",
                "# it must end",
                "; extended[length > limits, :, EOS] = 0",
                "At the limit your hypotheses end for nothing. EOS is forced "
                "there, but still costs its log-probability.",
            ),
            Mistake(
                "beam-of-one",
                _searching(lambda limits, beam, alpha: (limits, 1, alpha)),
                "These are greedy search's translations. If a sentence's "
                "rows all start with the same prefix and the same score, "
                "what does each of them choose?",
            ),
            Mistake(
                "no-length-penalty",
                _searching(lambda limits, beam, alpha: (limits, beam, 0)),
                "You choose among finished translations by their plain "
                "log-probability. What is `alpha` for?",
            ),
            Mistake(
                "limit-off-by-one",
                _searching(lambda limits, *rest: (limits - 1, *rest)),
                "Your translations are cut one token early. The limit does "
                "not count BOS or EOS.",
            ),
        ],
    ),
]
