"""What only a CUDA GPU can show. `python -m experiments.gpu` runs these."""

import copy
from dataclasses import replace
from functools import partial

import pytest
import torch

from transformer_lab.data import phrasebook
from transformer_lab.data.batches import make_batch
from transformer_lab.data.corpora import Corpus
from transformer_lab.decoding import generate
from transformer_lab.models import (
    Recurrent,
    RecurrentConfig,
    Transformer,
    TransformerConfig,
)
from transformer_lab.training import (
    Settings,
    train,
    train_translator,
    validation_loss,
)
from transformer_lab.training.learner import Learner
from transformer_lab.training.losses import batch_loss
from transformer_lab.training.step import training_step
from transformer_lab.translator import Translator

pytestmark = pytest.mark.gpu

WORDS = len(phrasebook.WORDS)
SENTENCES = phrasebook.generate(1500, seed=0)
EXAMPLES = phrasebook.examples(SENTENCES)


def small(kind="transformer", dropout=0.0):
    torch.manual_seed(0)
    if kind == "recurrent":
        return Recurrent(RecurrentConfig(WORDS, dropout=dropout))
    return Transformer(TransformerConfig(WORDS, 64, 4, 128, dropout=dropout))


@pytest.mark.parametrize("kind", ["transformer", "recurrent"])
def test_the_gpu_and_the_cpu_learn_alike(kind):
    settings = Settings(steps=40, batch_tokens=512, learning_rate=0.001)
    expected = train(small(kind), EXAMPLES, settings).losses
    found = train(small(kind).cuda(), EXAMPLES, settings).losses
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_learns_as_float32_does(precision):
    settings = Settings(steps=150, optimiser="muon")
    ends = []
    for name in ("float32", precision):
        chosen = replace(settings, precision=name)
        losses = train(small().cuda(), EXAMPLES, chosen).losses
        ends.append(sum(losses[-20:]) / 20)
    assert ends[1] < losses[0] / 3
    assert ends[1] == pytest.approx(ends[0], abs=0.15)


def test_a_bfloat16_step_never_waits_for_the_gpu():
    settings = Settings(optimiser="muon", precision="bfloat16")
    model = small(dropout=0.1).cuda()
    learner = Learner(model, settings, partial(batch_loss, smoothing=0.1))
    batch = make_batch(EXAMPLES[:16])
    for _ in range(2):
        training_step(learner, [batch], 100, 0.0)
    losses = []
    for _ in range(2):
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = training_step(learner, [batch], 100, 0.0)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        losses.append(loss.item())
    assert losses[0] != losses[1], "each step draws new dropout masks"


def test_the_gpu_scores_and_searches_as_the_cpu_does():
    """Rounding can break a near tie either way, so a few may differ."""
    model = small()
    train(model.cuda(), EXAMPLES, Settings(steps=300))
    on_cpu = copy.deepcopy(model).cpu()
    expected = validation_loss(on_cpu, EXAMPLES[:100])
    assert validation_loss(model, EXAMPLES[:100]) == pytest.approx(
        expected, rel=0.01
    )
    sources = [source for source, _ in EXAMPLES[:100]]
    for beam in (1, 4):
        both = generate(model, sources, beam), generate(on_cpu, sources, beam)
        assert sum(a == b for a, b in zip(*both, strict=True)) >= 90


@pytest.mark.parametrize("recipe", ["quick", "caption", "general", "bahdanau"])
def test_a_recipe_trains_on_the_gpu_and_opens_on_the_cpu(tmp_path, recipe):
    pairs = [sentence.pair for sentence in SENTENCES]
    corpus = Corpus(pairs[:-5], pairs[-5:])
    trained = train_translator(corpus, tmp_path, recipe, steps=150)
    losses = trained.config["history"]["losses"]
    assert losses[-1] < losses[0] / 2
    assert trained.model.embedding.weight.is_cuda
    opened = Translator.load(tmp_path, "cpu")
    torch.testing.assert_close(
        opened.model.state_dict(),
        trained.model.state_dict(),
        check_device=False,
    )
    assert all(opened.translate([source for source, _ in corpus.validation]))
