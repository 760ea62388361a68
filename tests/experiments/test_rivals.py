"""The models, FLOP count and ablations behind the comparison of designs."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from experiments.chapters import ablations, architectures, trials
from experiments.chapters.rivals import Convolutional, GatedConvolution, Hybrid
from transformer_lab.data.batches import make_batch
from transformer_lab.decoding import generate
from transformer_lab.models import Transformer, TransformerConfig, unfused
from transformer_lab.training import Settings, train
from transformer_lab.training.losses import batch_loss

CONFIG = TransformerConfig(30, 16, 2, 32, 1, 2)
SHORT, LONG = ([5, 6], [7, 8, 9]), ([9, 8, 7, 6, 5, 4], [4, 5, 6, 7, 8, 9, 10])


@pytest.fixture(params=["convolutional", "hybrid"])
def model(request):
    torch.manual_seed(0)
    if request.param == "hybrid":
        return Hybrid(CONFIG).eval()
    return Convolutional(30, 16, 2, 0.1).eval()


def test_a_target_token_changes_its_own_position_and_no_earlier_one(model):
    source, target, _ = make_batch([LONG])
    for at in range(1, target.size(1)):
        changed = target.clone()
        changed[0, at] = 20
        before, after = model(source, target), model(source, changed)
        torch.testing.assert_close(before[:, :at], after[:, :at])
        assert not torch.allclose(before[:, at], after[:, at])


def test_padding_changes_nothing_but_the_source_does(model):
    alone = model(*make_batch([SHORT])[:2])
    padded = model(*make_batch([SHORT, LONG])[:2])
    torch.testing.assert_close(padded[:1, : alone.size(1)], alone)
    other = model(*make_batch([([11, 12], SHORT[1])])[:2])
    assert not torch.allclose(other, alone)


def test_the_cache_changes_nothing(model):
    source, target, _ = make_batch([SHORT, LONG])
    memory, cache = model.encode(source), {}
    steps = [
        model.decode(target[:, at : at + 1], *memory, cache, at)
        for at in range(target.size(1))
    ]
    whole = model.decode(target, *memory)
    torch.testing.assert_close(torch.cat(steps, dim=1), whole)
    sources = [SHORT[0], LONG[0]]
    uncached = generate(model, sources, beam=3, cache=False)
    assert generate(model, sources, beam=3) == uncached


def test_a_pass_reads_no_value_back(model):
    source, target, _ = (x.to("meta") for x in make_batch([SHORT, LONG]))
    assert model.to("meta").train()(source, target).shape == (2, 8, 30)


def test_the_stopwatch_notes_the_weights_of_a_shorter_run(model):
    def trained(steps, objective):
        fresh = copy.deepcopy(model)
        settings = Settings(steps=steps, warmup=1, schedule="constant")
        train(fresh, [SHORT, LONG], settings, objective=objective)
        return fresh.state_dict()

    watch = architectures.Stopwatch("cpu", marks=[2])
    trained(3, watch)
    plain = trained(2, partial(batch_loss, smoothing=architectures.SMOOTHING))
    torch.testing.assert_close(watch.snapshots, [plain])
    assert [(at["steps"], at["tokens"]) for at in watch.curve] == [(2, 24)]


def test_the_convolution_is_torchs():
    layer, x = GatedConvolution(4, 0.0, causal=False), torch.randn(2, 5, 4)
    filters = layer.filters.weight.view(8, 3, 4).mT
    expected = F.conv1d(x.mT, filters, layer.filters.bias, padding=1).mT
    torch.testing.assert_close(layer(x), F.glu(expected))


@pytest.mark.parametrize("kind", [Transformer, Hybrid])
def test_flops_include_attention_and_the_gru(kind):
    s, t, d = 7, 8, 16  # source length, target length, width
    encoder = 8 * s * d * d + 2 * s * s * d
    cross = 2 * (s + t) * d * d + 2 * s * t * d
    own = 6 * t * d * d if kind is Hybrid else 4 * t * d * d + 2 * t * t * d
    products = encoder + 2 * (own + cross + 4 * t * d * d) + t * d * 30
    # A GRU's first state is a constant, and needs no gradient.
    spared = 2 * 2 * 3 * d * d if kind is Hybrid else 0
    counted = architectures.count_flops(kind(CONFIG), make_batch([LONG]))
    assert counted == 6 * products - spared


@pytest.mark.parametrize("preset", architectures.PRESETS.values())
def test_the_architectures_are_of_similar_size(preset):
    models = (
        architectures.build(name, preset) for name in architectures.NAMES
    )
    sizes = [trials.parameters(model) for model in models]
    assert max(sizes) < 1.1 * min(sizes)


def test_no_scaling_gives_the_softmax_of_plain_dot_products():
    part = ablations.build("no scaling", 30, 16).encoder[0].self_attention
    x = torch.randn(1, 5, 16)
    with unfused(part):
        part(x)
    query = F.linear(x, part.query.weight, part.query.bias)[0, :, :4]
    expected = (query @ part.key(x)[0, :, :4].T).softmax(dim=-1)
    torch.testing.assert_close(part.weights[0, 0], expected)


def test_the_shortcut_and_the_norm_are_really_gone():
    x = torch.randn(1, 5, 16)
    for variant, expected in [
        ("no residuals", F.layer_norm(x.sin(), (16,))),
        ("no LayerNorm", x + x.sin()),
    ]:
        model = ablations.build(variant, 30, 16).eval()
        for layer in (*model.encoder, *model.decoder):
            for around in layer.residuals:
                torch.testing.assert_close(around(x, torch.sin), expected)


def test_no_warmup_changes_the_early_rates_alone():
    preset = ablations.PRESETS["cpu"]
    base, cold = (ablations.plan(v, preset, 0) for v in ("base", "no warm-up"))
    assert base.rate(1) < cold.rate(1) == preset.rate
    assert base.rate(preset.steps) == cold.rate(preset.steps)


def test_roles_of_a_head_that_always_looks_one_token_on():
    weights = torch.eye(4)[[1, 2, 3, 3]][None]
    found = {
        k: v.item() for k, v in ablations.roles("encoder", weights).items()
    }
    assert found == dict(entropy=0, end=2, previous=0, itself=1, next=3)
