"""The loop, its losses and its optimisers, against torch and the paper."""

import copy
import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from tests.models.test_models import SOURCE, TARGET, build
from transformer_lab import devices
from transformer_lab.data import phrasebook
from transformer_lab.data.batches import make_batch
from transformer_lab.decoding import generate
from transformer_lab.errors import LabError
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.tokens import PAD
from transformer_lab.training import RECIPES, Settings, train
from transformer_lab.training.learner import Learner
from transformer_lab.training.losses import (
    batch_loss,
    sampled_loss,
    smoothed_loss,
)
from transformer_lab.training.optimisers import Muon
from transformer_lab.training.plan import fitted
from transformer_lab.training.step import training_step

BATCH = SOURCE, TARGET[:, :-1], TARGET[:, 1:]
EXAMPLES = phrasebook.examples(phrasebook.generate(24, max_length=8))


def small(dropout=0.0):
    torch.manual_seed(0)
    words = len(phrasebook.WORDS)
    return Transformer(TransformerConfig(words, 32, 2, 48, 1, 1, dropout))


def flat(model):
    return torch.cat([p.detach().flatten() for p in model.parameters()])


def torchs_loss(logits, labels, smoothing):
    return F.cross_entropy(
        logits.mT,
        labels,
        ignore_index=PAD,
        label_smoothing=smoothing,
        reduction="sum",
    )


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("kind", ["pre", "bahdanau"])
def test_every_way_to_the_loss_equals_torchs(kind, smoothing):
    model = build(kind).double()
    batch = BATCH
    logits, parameters = model(*batch[:2]), list(model.parameters())
    losses = [
        torchs_loss(logits, batch[2], smoothing),
        smoothed_loss(logits, batch[2], smoothing),
        batch_loss(model, batch, smoothing),
    ]
    expected, *others = (
        (loss, *torch.autograd.grad(loss, parameters, retain_graph=True))
        for loss in losses
    )
    for found in others:
        torch.testing.assert_close(found, expected)


def test_the_sampled_softmax_is_noisy_but_nearly_right_on_average():
    torch.manual_seed(0)
    model = Transformer(TransformerConfig(600, 8, 2, 8, 1, 1, 0.0))

    def loss_and_gradient(loss):
        parts = torch.autograd.grad(loss, list(model.parameters()))
        return loss.detach(), torch.cat([part.flatten() for part in parts])

    exact = loss_and_gradient(torchs_loss(model(*BATCH[:2]), BATCH[2], 0.1))
    draws = [
        loss_and_gradient(sampled_loss(model, BATCH, 0.1, sampling=3))
        for _ in range(100)
    ]
    for right, found in zip(exact, zip(*draws, strict=True), strict=True):
        errors = torch.stack(found) - right
        noise = errors.std(dim=0).norm()  # a tenth of it stays in the mean
        assert errors.mean(dim=0).norm() < 0.3 * noise < 0.06 * right.norm()


def test_a_sample_of_every_token_gives_the_exact_loss():
    model = build("pre")
    exact = torchs_loss(model(*BATCH[:2]), BATCH[2], 0.1)
    torch.testing.assert_close(sampled_loss(model, BATCH, 0.1, 1), exact)


def test_the_sampled_loss_of_a_large_batch_is_one_plain_cross_entropy():
    """More tokens than one block, and a sample that has to be rounded up."""
    torch.manual_seed(0)
    model = Transformer(TransformerConfig(900, 16, 2, 16, 1, 1, dropout=0.0))
    source, target, labels = torch.randint(4, 60, (3, 30, 20))
    torch.manual_seed(1)
    found = sampled_loss(model, (source, target, labels), 0.0, sampling=5)
    torch.manual_seed(1)
    counts = 5.0 * (torch.rand(900) < 0.2)
    counts[labels] = 1
    logits = model(source, target) + counts.log()
    torch.testing.assert_close(found, torchs_loss(logits, labels, 0.0))


@pytest.mark.parametrize("method", ["forward", "logits", "hook"])
def test_training_goes_through_the_models_own_methods(method):
    model, expected = small(), small()
    if method == "hook":
        model.register_forward_hook(lambda *given: 0 * given[2])
    else:
        own = getattr(model, method)
        setattr(model, method, lambda *given: 0 * own(*given))
    history = train(model, EXAMPLES, Settings(steps=3))
    uniform = math.log(len(phrasebook.WORDS))
    assert history.losses == pytest.approx([uniform] * 3)
    assert torch.equal(flat(model), flat(expected))


def test_a_bad_setting_is_a_lab_error():
    for bad in (
        {"optimiser": "sgd"},
        {"steps": 0},
        {"sampling": 2, "consistency": 1},
    ):
        with pytest.raises(LabError, match=next(iter(bad))):
            Settings(**bad)


def test_the_consistency_loss_is_the_symmetric_kl_of_two_passes():
    model = build("pre").double().train()
    batch = BATCH
    torch.manual_seed(1)
    found = batch_loss(model, batch, 0.1, consistency=3.0)
    torch.manual_seed(1)
    twice = model(*(x.repeat(2, 1) for x in batch[:2]))
    p, q = (x[batch[2] != PAD] for x in twice.log_softmax(-1).chunk(2))
    both = sum(
        F.kl_div(a, b, reduction="sum", log_target=True)
        for a, b in [(p, q), (q, p)]
    )
    assert both > 0.1
    expected = (torchs_loss(twice, batch[2].repeat(2, 1), 0.1) + 3 * both) / 2
    ours, theirs = (
        (loss.float(), *torch.autograd.grad(loss, list(model.parameters())))
        for loss in (found, expected)
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-3)


def test_muon_never_multiplies_a_dead_units_subnormal_momentum(monkeypatch):
    given = []
    monkeypatch.setattr(
        "transformer_lab.training.optimisers.orthogonalise",
        lambda x: given.append(x) or x,
    )
    matrix = torch.zeros(2, 3, requires_grad=True)
    muon = Muon([matrix], 0.0, torch.float32)
    matrix.grad = torch.ones(2, 3)
    for _ in range(2000):
        muon.step()
        matrix.grad[0] = 0
    seen = torch.stack(given)
    assert seen[seen != 0].min() > torch.finfo(torch.float32).tiny
    assert seen[-1, 0, 1].tolist() == pytest.approx([1, 1, 1], abs=1e-4)


def test_muon_moves_as_torchs_does():
    torch.manual_seed(0)
    shapes = [(8, 20), (8, 20), (24, 6)]
    ours = [torch.randn(shape, requires_grad=True) for shape in shapes]
    theirs, before = copy.deepcopy(ours), copy.deepcopy(ours)
    mine = Muon(ours, 0.1, torch.float32)
    for group in mine.param_groups:
        group["lr"] = 0.01
    its = torch.optim.Muon(theirs, 0.01, 0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        mine.step()
        its.step()
    for a, b, start in zip(ours, theirs, before, strict=True):
        # torch works in bfloat16.
        assert (a - b).norm() < 0.05 * (b - start).norm()


def test_the_loop_equals_a_plain_adam_loop():
    batch, ours, theirs = make_batch(EXAMPLES), small().double(), small()
    settings = Settings(steps=5, warmup=0, schedule="constant", smoothing=0.1)
    train(ours, lambda epoch: [batch], settings)
    theirs = theirs.double()
    adam = torch.optim.Adam(theirs.parameters(), 0.003, (0.9, 0.98), 1e-9)
    for _ in range(5):
        adam.zero_grad()
        loss = torchs_loss(theirs(*batch[:2]), batch.labels, 0.1)
        (loss / (batch.labels != PAD).sum()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        adam.step()
    torch.testing.assert_close(flat(ours), flat(theirs), atol=1e-6, rtol=0)


def test_the_papers_schedule_is_its_equation_3():
    settings = RECIPES["paper-base"].settings
    for step in (1, 1000, 4000, 100_000):
        expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert settings.rate(step) == pytest.approx(expected)


def test_averaging_takes_the_mean_of_the_last_snapshots():
    settings = Settings(steps=6, schedule="constant", warmup=0)
    ends = []
    for changes in ({"steps": 4}, {"steps": 5}, {}, {"average": 3}):
        model = small()
        train(model, EXAMPLES, replace(settings, **changes))
        ends.append(flat(model))
    torch.testing.assert_close(ends[3], sum(ends[:3]) / 3)


@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_a_model_can_learn_a_few_sentences_by_heart(optimiser):
    model = small()
    settings = Settings(steps=120, learning_rate=0.02, optimiser=optimiser)
    train(model, EXAMPLES, settings)
    sources, targets = zip(*EXAMPLES, strict=True)
    assert generate(model, sources, beam=3) == list(targets)


def test_float16_skips_a_step_that_overflows_and_halves_the_scale():
    model, batch = small(), make_batch(EXAMPLES[:3])
    settings = Settings(optimiser="muon", precision="float16")
    learner, before = Learner(model, settings, batch_loss), flat(model)
    state = learner.state_dict()
    learner.load_state_dict(state | {"scale": 2.0**40})
    training_step(learner, [batch], 20, 0.01)
    assert learner.scaler.get_scale() == 2.0**39
    assert torch.equal(flat(model), before)

    # An overflow that only Adam's parameters see must stop Muon too.
    learner.load_state_dict(state | {"scale": 2.0**10})
    hook = model.decoder_norm.gain.register_hook(lambda g: g * torch.nan)
    training_step(learner, [batch], 20, 0.01)
    hook.remove()
    assert torch.equal(flat(model), before)

    training_step(learner, [batch], 20, 0.01)
    exact = small()
    full = replace(settings, precision="float32")
    training_step(Learner(exact, full, batch_loss), [batch], 20, 0.01)
    moves = flat(model) - before, flat(exact) - before
    assert F.cosine_similarity(*moves, dim=0) > 0.9


@pytest.mark.parametrize(
    "capability, dtype",
    [
        ((6, 0), torch.float32),  # P100
        ((7, 5), torch.float16),  # T4
        ((8, 0), torch.bfloat16),  # A100
        ((9, 0), torch.bfloat16),  # H100
    ],
)
def test_precision_follows_the_card(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_: True)
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda _: capability
    )
    assert devices.fastest_precision(torch.device("cuda")) == dtype


@pytest.mark.parametrize("native", [True, False])
def test_a_cpu_uses_bfloat16_only_for_large_models(monkeypatch, native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    found = {}
    for name in ("quick", "everyday"):
        model = Transformer(RECIPES[name].model)
        size = sum(p.numel() for p in model.parameters())
        found[name] = devices.fastest_precision(torch.device("cpu"), size)
    assert found["quick"] == torch.float32
    assert (found["everyday"] == torch.bfloat16) == native


@pytest.mark.parametrize(
    "cuda, mps, expected",
    [(True, True, "cuda"), (False, True, "cpu"), (False, False, "cpu")],
)
def test_the_best_device_is_picked(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(devices, "_cuda_fault", lambda card: "")
    assert devices.pick_device().type == expected
    if mps:
        assert devices.pick_device("mps").type == "mps"
    with pytest.raises(LabError, match="Choose from.*cpu"):
        devices.pick_device("cuda:7")


def test_a_card_with_no_kernels_gives_way_to_the_cpu(monkeypatch, capsys):
    def ones(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available\nMore.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(
        devices, "_cuda_fault", devices._cuda_fault.__wrapped__
    )
    assert devices.pick_device().type == "cpu"
    [line] = capsys.readouterr().err.splitlines()
    assert "no kernel image" in line and "CPU is used" in line
    with pytest.raises(LabError, match="no kernel image.*--device cpu"):
        devices.pick_device("cuda")


def test_only_a_lack_of_memory_gets_the_advice_for_it():
    with (
        pytest.raises(RuntimeError, match="illegal"),
        devices.memory_advice(1),
    ):
        raise RuntimeError("CUDA error: an illegal memory access")
    with pytest.raises(LabError, match="--accumulate 32 quarters"):
        with devices.memory_advice(8):
            raise RuntimeError("CUDA error: out of memory")


def test_bfloat16_on_a_cpu_has_the_gradient_of_float32():
    gradients = []
    for precision in ("float32", "bfloat16"):
        learner = Learner(small(), Settings(precision=precision), batch_loss)
        training_step(learner, [make_batch(EXAMPLES)], 100, 0.0)
        gradients.append(
            torch.cat([p.grad.flatten() for p in learner.parameters])
        )
    assert (
        0 < (gradients[0] - gradients[1]).norm() < 0.05 * gradients[0].norm()
    )


def test_a_recipe_fits_itself_to_the_corpus():
    quick = RECIPES["quick"]
    tiny, usual, large = (fitted(quick, tokens) for tokens in (600, 5e5, 5e6))
    assert tiny.batch_tokens < usual.batch_tokens
    assert tiny.warmup < tiny.steps / 2
    assert tiny.steps * tiny.batch_tokens >= 10 * quick.epochs * 600
    assert usual.steps < large.steps < 10 * usual.steps
    shared = fitted(quick, 500_000, None, 2, 2)
    assert shared.batch_tokens * 4 == usual.batch_tokens
    assert shared.steps == usual.steps
