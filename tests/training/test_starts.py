"""Where a run starts: from counts, or from members that are joined."""

import json
import re
import shutil
import signal
from dataclasses import replace

import pytest
import torch
from torch import nn

from tests.training.test_long_runs import (
    CORPUS,
    RECIPE,
    ROOT,
    at_step,
    weights,
)
from transformer_lab import Translator, checkpoints
from transformer_lab.data import phrasebook
from transformer_lab.data.batches import make_batch
from transformer_lab.data.corpora import Corpus
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.errors import LabError
from transformer_lab.models import Transformer, TransformerConfig, layers
from transformer_lab.training import (
    RECIPES,
    Settings,
    train,
    train_translator,
    validation_loss,
)
from transformer_lab.training.counted_start import (
    counted_vectors,
    start_from_counts,
)
from transformer_lab.training.ensemble import join

JOINED = replace(
    RECIPE, model=TransformerConfig(350, 16, 4, 32, 1, 1, 0.2), members=RECIPE
)


def test_counted_vectors_pair_each_word_with_its_translation():
    torch.manual_seed(0)
    sources = [(4 + torch.randperm(40)[:5]).tolist() for _ in range(2000)]
    examples = [(s, [token + 40 for token in s[::-1]]) for s in sources]
    vectors = counted_vectors(examples, 90, 80)
    nearest = (vectors[4:44] @ vectors[44:84].T).argmax(dim=1)
    assert nearest.tolist() == list(range(40))
    assert not vectors[84:].any()  # never seen


@pytest.mark.parametrize("vocabulary, width", [(6, 17), (4200, 8)])
def test_one_pair_is_enough_to_count(vocabulary, width):
    vectors = counted_vectors([([4], [vocabulary - 1])], vocabulary, width)
    assert vectors.shape == (vocabulary, width) and vectors.isfinite().all()


def test_a_counted_start_learns_sooner():
    pairs = [s.pair for s in phrasebook.generate(600)]
    tokenizer = Tokenizer.train([side for p in pairs for side in p], 500)
    examples = [tuple(map(tokenizer.encode, pair)) for pair in pairs]
    losses = []
    for counted in (False, True):
        torch.manual_seed(0)
        model = Transformer(TransformerConfig(len(tokenizer), 32, 2, 64, 1, 1))
        if counted:
            start_from_counts(model, examples[100:])
        train(model, examples[100:], Settings(steps=40, warmup=5))
        losses.append(validation_loss(model, examples[:100]))
    assert losses[1] < losses[0] - 0.2


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("positions", ["none", "learned"])
def test_but_for_norms_a_join_is_the_ensemble(monkeypatch, count, positions):
    monkeypatch.setattr(
        layers.LayerNorm, "forward", lambda self, x: self.gain * x + self.bias
    )
    torch.manual_seed(0)

    def build(times):
        shape = 8 * times, 2 * times, 12 * times, 2, 2, 0.0
        return Transformer(TransformerConfig(20, *shape, positions=positions))

    members, wide = [build(1) for _ in range(count)], build(count)
    for parameter in nn.ModuleList(members).parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    wide.load_state_dict(join([member.state_dict() for member in members]))
    inputs = make_batch([([4, 5, 6], [7, 8]), ([9], [10, 11, 12])])[:2]
    mean = sum(member(*inputs) for member in members) / count
    torch.testing.assert_close(wide(*inputs), mean, rtol=1e-4, atol=1e-4)


def test_the_caption_model_survives_being_joined_to_itself():
    caption = Translator.shipped("transformer", "cpu")
    assert caption.model.config == RECIPES["best"].members.model
    wide = Transformer(RECIPES["best"].model)
    wide.load_state_dict(join([caption.model.state_dict()] * 2))
    english = ["A man in a red shirt is riding a bike.", "Two dogs play."]
    joined = Translator(wide, caption.tokenizer, caption.config)
    assert joined.translate(english) == caption.translate(english)


def run(folder, recipe=JOINED, **options):
    return train_translator(CORPUS, folder, recipe, device="cpu", **options)


def stop_after(steps, folder, recipe=JOINED, **options):
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, steps, lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            run(folder, recipe, resume=True, **options)


def test_an_ensemble_stopped_anywhere_ends_as_an_unbroken_one(tmp_path):
    whole = run(tmp_path / "whole")
    assert whole.config["history"]["steps"] == list(range(1, 21))
    for steps in (3, 17, 5, 15, 4):  # within each run, and between them
        stop_after(steps, tmp_path / "stopped")
        with pytest.raises(LabError, match="unfinished run"):
            run(tmp_path / "stopped")
    run(tmp_path / "stopped", resume=True)
    assert len([*(tmp_path / "stopped").iterdir()]) == 3
    assert weights(tmp_path / "stopped") == weights(tmp_path / "whole")


def test_the_members_are_runs_of_their_recipe_with_other_seeds(tmp_path):
    stop_after(41, tmp_path / "joined")
    for seed in (0, 1):
        run(tmp_path / str(seed), RECIPE, seed=seed)
        member = tmp_path / "joined" / checkpoints.MEMBERS / str(seed)
        assert weights(member) == weights(tmp_path / str(seed))


def test_the_runs_share_the_steps_asked_for(tmp_path, capsys):
    run(tmp_path, steps=11)
    said = re.findall(r"Training for (\d+) steps", capsys.readouterr().out)
    assert said == ["3", "3", "5"]


def test_fine_tuning_follows_the_members_recipe(tmp_path):
    start = run(tmp_path / "start", RECIPE)
    for name, recipe in ("a", RECIPE), ("b", JOINED):
        run(tmp_path / name, recipe, start=start)
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_a_checkpoint_keeps_its_plan_when_its_recipe_gains_members(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(RECIPES, "best", RECIPE)
    run(tmp_path / "whole", "best")
    stop_after(5, tmp_path / "old", "best")
    monkeypatch.setitem(RECIPES, "best", JOINED)
    run(tmp_path / "old", "best", resume=True)
    assert weights(tmp_path / "old") == weights(tmp_path / "whole")


@pytest.mark.parametrize("stopped_in", ["member", "joined"])
def test_a_checkpoint_in_format_2_ends_as_it_would_have(
    tmp_path, monkeypatch, stopped_in
):
    """Version 0.3.0 wrote these files, and the losses of the unbroken run."""
    fixtures = ROOT / "tests" / "fixtures"
    stored = json.loads((fixtures / "format_2.json").read_text())
    settings = Settings(
        steps=10, batch_tokens=200, optimiser="muon", sampling=2
    )
    member = replace(
        RECIPE,
        model=TransformerConfig(350, 4, 2, 4, 1, 1, 0.2),
        settings=settings,
    )
    wide = TransformerConfig(350, 8, 4, 8, 1, 1, 0.2)
    monkeypatch.setitem(
        RECIPES, "best", replace(member, model=wide, members=member)
    )
    old = fixtures / f"checkpoint_format_2_{stopped_in}.pt"
    shutil.copy(old, tmp_path / checkpoints.NAME)
    corpus = Corpus(
        *([*map(tuple, stored[k])] for k in ("train", "validation"))
    )
    steps = []
    at_step(monkeypatch, 17 if stopped_in == "member" else 7, steps.append)
    done = train_translator(
        corpus, tmp_path, "best", device="cpu", resume=True
    )
    assert not steps, "no step is made twice"
    found = done.config["history"]["losses"]
    assert found == pytest.approx(stored["losses"][20:], rel=0.002)
