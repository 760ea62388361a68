"""Search against exhaustive search, and against what must not change it."""

import itertools
import math

import pytest
import torch

from tests.models.test_models import build
from transformer_lab import Translator
from transformer_lab.data.batches import make_batch, pad
from transformer_lab.data.corpora import multi30k
from transformer_lab.decoding import (
    Stepper,
    beam_search,
    generate,
    greedy_search,
)
from transformer_lab.metrics import score
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.tokens import BOS, EOS, PAD, UNK

SOURCES = [
    [4 + (7 * i + j) % 19 for j in range(length)]
    for i, length in enumerate([3, 1, 6, 2, 5, 1, 4, 7])
]


def exhaustive(model, source, limit, alpha):
    """Score every possible translation in one uncached pass."""
    words = range(4, model.config.vocabulary)
    targets = [
        list(target)
        for length in range(limit + 1)
        for target in itertools.product(words, repeat=length)
    ]
    batch = make_batch([(source, target) for target in targets])
    logits = model(batch.source, batch.target)
    logits[..., [PAD, UNK, BOS]] = -torch.inf
    chosen = logits.log_softmax(-1).gather(-1, batch.labels[..., None])[..., 0]
    totals = chosen.masked_fill(batch.labels == PAD, 0).sum(dim=1)
    lengths = (batch.labels != PAD).sum(dim=1)
    return targets[(totals / ((5 + lengths) / 6) ** alpha).argmax()]


@torch.no_grad()
def test_a_wide_beam_equals_exhaustive_search():
    sources, limits, lengths = [[4, 5, 6], [6], [5, 4]], [4, 3, 2], set()
    for seed, alpha in itertools.product(range(4), [0.0, 1.0, 4.0]):
        torch.manual_seed(seed)
        model = Transformer(TransformerConfig(7, 8, 2, 16, 1, 2)).eval()
        step = Stepper(model, pad([source + [EOS] for source in sources]))
        found = beam_search(step, torch.tensor(limits), 120, alpha, math.inf)
        for source, limit, ids in zip(sources, limits, found, strict=True):
            assert ids == exhaustive(model, source, limit, alpha)
            lengths.add(len(ids))
    assert len(lengths) > 2, "the cases must not all end alike"


def test_a_late_ending_with_the_better_normalised_score_wins():
    def step(prefixes, origins):
        probs = torch.full((len(prefixes), 5), 1e-9)
        if prefixes.size(1) == 1:
            probs[:, EOS], probs[:, 4] = 0.6, 0.4
        else:
            probs[:, EOS if prefixes.size(1) == 9 else 4] = 1.0
        return probs.log()

    limits = torch.tensor([12])
    assert beam_search(step, limits, 2, alpha=0.0) == [[]]
    # log(0.4) / (14 / 6) = -0.39, which beats log(0.6) = -0.51.
    assert beam_search(step, limits, 2, 1.0, math.inf) == [[4] * 8]
    # The hope passes -0.51 at a length of 5.8, and the first step has 1.
    assert beam_search(step, limits, 2, 1.0, look_ahead=5) == [[4] * 8]
    assert beam_search(step, limits, 2, 1.0, look_ahead=4.5) == [[]]
    assert beam_search(step, limits, 2, 1.0) == [[]]


@pytest.mark.parametrize("kind", ["pre", "bahdanau", "general"])
@pytest.mark.parametrize("beam", [1, 4])
def test_neither_the_batch_nor_the_cache_changes_a_translation(kind, beam):
    model = build(kind).double().train()
    together = generate(model, SOURCES, beam, alpha=3.0)
    assert model.training
    assert len(set(map(tuple, together))) > 3
    assert together == generate(model, SOURCES, beam, 3.0, cache=False)
    assert together == [generate(model, [s], beam, 3.0)[0] for s in SOURCES]


def test_rows_may_follow_any_origins_whether_or_not_they_share_a_source():
    model, source = build("pre").double(), pad(SOURCES[:3])
    cached, plain = Stepper(model, source), Stepper(model, source, cache=False)
    prefixes, kept = torch.empty(3, 0, dtype=torch.long), []
    for origins in (
        [0, 0, 1, 1, 2, 2],  # two rows for each source
        [1, 0, 0, 2, 3, 3, 4, 5, 4],  # three
        [8, 6, 1, 0],  # two, in another order, and a source leaves
        [0, 2, 3],  # unequally many
        [1, 0, 2, 0],  # the sources take turns
        [0, 2, 1, 3],
    ):
        origins = torch.tensor(origins)
        tokens = torch.randint(4, 20, (len(origins), 1))
        prefixes = torch.cat([prefixes[origins], tokens], dim=1)
        found = cached(prefixes, origins)
        torch.testing.assert_close(found, plain(prefixes, origins))
        kept.append(len(cached.memory))
    assert kept == [3, 3, 2, 3, 4, 4]


@pytest.mark.parametrize("part", ["", "cross_attention"])
def test_a_subclass_gets_a_row_of_memory_for_each_row(part):
    model = build("pre").double()
    expected = generate(model, SOURCES, 4)
    module = model.decoder[0].get_submodule(part)

    class Own(type(module)):
        def forward(self, x, memory, *rest):
            assert len(x) == len(memory)
            return super().forward(x, memory, *rest)

    module.__class__ = Own
    assert generate(model, SOURCES, 4) == expected


@torch.no_grad()
def test_a_beam_of_one_is_greedy():
    model, source = build("post"), pad([s + [EOS] for s in SOURCES])
    limits = torch.arange(2, 10)
    greedy = greedy_search(Stepper(model, source), limits)
    assert beam_search(Stepper(model, source), limits, 1) == greedy
    assert all(len(ids) <= n for ids, n in zip(greedy, limits, strict=True))


@pytest.mark.slow
@pytest.mark.download
def test_the_early_stop_costs_no_bleu():
    translator = Translator.shipped("transformer", "cpu")
    model, tokenizer = translator.model, translator.tokenizer
    english, german = zip(*multi30k("validation")[:400], strict=True)
    sources = [tokenizer.encode(sentence) for sentence in english]
    alpha = translator.config["length_penalty"]
    found = generate(model, sources, 5, alpha, look_ahead=math.inf)
    safe = [tokenizer.decode(ids) for ids in found]
    early = translator.translate(english)
    assert sum(a != b for a, b in zip(early, safe, strict=True)) <= 4
    ours, theirs = (score(x, list(german)).bleu for x in (early, safe))
    assert ours == pytest.approx(theirs, abs=0.1)
