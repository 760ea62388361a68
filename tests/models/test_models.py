"""The models against torch's own modules, and against what must not matter."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from transformer_lab.models import (
    Recurrent,
    RecurrentConfig,
    Transformer,
    TransformerConfig,
    unfused,
)
from transformer_lab.models.attention import MultiHeadAttention, attention
from transformer_lab.models.dropout import Dropout
from transformer_lab.models.masks import causal_mask
from transformer_lab.models.positions import sinusoidal_positions
from transformer_lab.models.recurrent import BidirectionalEncoder
from transformer_lab.tokens import PAD
from transformer_lab.training import RECIPES
from transformer_lab.training.losses import batch_loss

VOCABULARY = 23
SOURCE = torch.tensor([[5, 6, 7, 8, 9, 10, 3], [11, 12, 13, 3, 0, 0, 0]])
TARGET = torch.tensor([[2, 14, 15, 16, 17, 4], [2, 18, 19, 0, 0, 0]])
KINDS = ["pre", "post", "learned", "none", "bahdanau", "dot", "general"]
KINDS += ["concat"]


def build(kind):
    torch.manual_seed(0)
    if kind not in ("pre", "post", "learned"):
        return Recurrent(RecurrentConfig(VOCABULARY, 6, 10, kind, 0.1)).eval()
    positions = "learned" if kind == "learned" else "sinusoidal"
    config = TransformerConfig(
        VOCABULARY, 12, 3, 20, 2, 3, 0.1, kind != "post", positions
    )
    model = Transformer(config).eval()
    for p in model.parameters():  # so that no two norms are alike
        p.data += 0.1 * torch.randn_like(p)
    return model


def attention_pairs(ours, theirs):
    projections = ours.query, ours.key, ours.value
    yield theirs.in_proj_weight, [p.weight for p in projections]
    yield theirs.in_proj_bias, [p.bias for p in projections]
    yield from module_pairs(ours.output, theirs.out_proj)


def module_pairs(ours, theirs):
    for mine, its in zip(ours.parameters(), theirs.parameters(), strict=True):
        yield its, [mine]


def model_pairs(model, reference):
    for side in ("encoder", "decoder"):
        stack = getattr(reference, side)
        if model.config.pre_norm:
            yield from module_pairs(getattr(model, f"{side}_norm"), stack.norm)
        else:
            stack.norm = None  # torch adds one that the paper does not have
        for ours, its in zip(getattr(model, side), stack.layers, strict=True):
            yield from attention_pairs(ours.self_attention, its.self_attn)
            if side == "decoder":
                yield from attention_pairs(
                    ours.cross_attention, its.multihead_attn
                )
            yield from module_pairs(ours.feed_forward.expand, its.linear1)
            yield from module_pairs(ours.feed_forward.shrink, its.linear2)
            for i, residual in enumerate(ours.residuals, start=1):
                norm = getattr(its, f"norm{i}")
                yield from module_pairs(residual.norm, norm)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("kind", ["pre", "post"])
def test_outputs_and_gradients_equal_torchs_transformer(kind, plain):
    model = build(kind).double()
    reference = nn.Transformer(
        12, 3, 2, 3, 20, 0.0, batch_first=True, norm_first=kind == "pre"
    ).double()
    pairs = list(model_pairs(model, reference))
    for theirs, ours in pairs:
        theirs.data = torch.cat(ours).detach()
    table = model.embedding.weight.detach().clone().requires_grad_()
    pairs.append((table, [model.embedding.weight]))
    assert sum(len(ours) for _, ours in pairs) == len([*model.parameters()])

    def embedded(tokens):
        positions = sinusoidal_positions(tokens.size(1), 12)
        return table[tokens] * math.sqrt(12) + positions

    expected = reference(
        embedded(SOURCE),
        embedded(TARGET),
        tgt_mask=torch.ones(6, 6, dtype=torch.bool).triu(1),
        src_key_padding_mask=SOURCE == PAD,
        tgt_key_padding_mask=TARGET == PAD,
        memory_key_padding_mask=SOURCE == PAD,
    )
    expected = (expected @ table.T)[TARGET != PAD]
    with unfused(model if plain else nn.Identity()):
        found = model(SOURCE, TARGET)[TARGET != PAD]
    torch.testing.assert_close(found, expected)

    direction = torch.randn_like(found)
    found.backward(direction)
    expected.backward(direction)
    for theirs, ours in pairs:
        gradient = torch.cat([p.grad for p in ours])
        torch.testing.assert_close(gradient, theirs.grad)


def test_heads_equal_a_loop_and_torchs_module_under_an_uneven_mask():
    torch.manual_seed(0)
    ours = MultiHeadAttention(12, 3)
    theirs = nn.MultiheadAttention(12, 3, batch_first=True)
    for its, mine in attention_pairs(ours, theirs):
        its.data = torch.cat(mine).detach()
    x, memory = torch.randn(2, 5, 12), torch.randn(2, 7, 12)
    mask = torch.rand(5, 7) < 0.5
    mask[:, 0] = True
    with unfused(ours):
        found = ours(x, memory, mask)

    expected, weights = theirs(
        x, memory, memory, attn_mask=~mask, average_attn_weights=False
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(ours.weights, weights)
    q, k, v = ours.query(x), ours.key(memory), ours.value(memory)
    heads = [
        F.scaled_dot_product_attention(q[..., s], k[..., s], v[..., s], mask)
        for s in (slice(0, 4), slice(4, 8), slice(8, 12))
    ]
    torch.testing.assert_close(found, ours.output(torch.cat(heads, dim=-1)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.half, torch.bfloat16])
def test_a_row_of_nothing_but_padding_stays_finite(dtype):
    source = torch.tensor([[5, 6, 3], [0, 0, 0]])
    for kind, plain in [("pre", False), ("pre", True), ("bahdanau", False)]:
        model = build(kind).to(dtype)
        with unfused(model if plain else nn.Identity()):
            logits = model(source, TARGET)
        logits.float().mean().backward()
        assert logits.isfinite().all()
        assert all(p.grad.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_token_reaches_only_its_own_and_later_positions(kind):
    model, changed = build(kind), TARGET.clone()
    changed[0, 3] = 20
    gaps = (model(SOURCE, TARGET) - model(SOURCE, changed))[0].abs().amax(-1)
    assert gaps[:3].max() == 0
    assert gaps[3:].min() > 1e-5


@pytest.mark.parametrize("kind", KINDS)
def test_padding_changes_neither_logits_nor_loss(kind):
    model = build(kind)
    alone = SOURCE[:1], TARGET[:1, :-1], TARGET[:1, 1:]
    padded = tuple(F.pad(x, (0, 10), value=PAD) for x in alone)
    expected = model(*alone[:2])
    with unfused(model):
        torch.testing.assert_close(model(*padded[:2])[:, :5], expected)
    for part in model.modules():
        weights = getattr(part, "weights", None)
        if weights is not None and weights.size(-1) == 17:
            assert weights[..., 7:].max() == 0
    loss = batch_loss(model, padded, 0.1)
    torch.testing.assert_close(loss, batch_loss(model, alone, 0.1))


@pytest.mark.parametrize("kind", KINDS)
def test_cached_steps_equal_one_whole_pass(kind):
    model, cache = build(kind), {}
    encoded = model.encode(SOURCE)
    steps = [
        model.decode(TARGET[:, start:end], *encoded, cache, start)
        for start, end in [(0, 1), (1, 2), (2, 5), (5, 6)]
    ]
    whole = model.decode(TARGET, *encoded)
    torch.testing.assert_close(torch.cat(steps, dim=1), whole)


def test_the_recurrent_encoder_equals_torchs_packed_gru():
    torch.manual_seed(0)
    ours = BidirectionalEncoder(6, 10)
    theirs = nn.GRU(6, 5, batch_first=True, bidirectional=True)
    for its, [mine] in module_pairs(ours, theirs):
        its.data.copy_(mine)
    x, real = torch.randn(2, 7, 6), SOURCE != PAD
    packed = nn.utils.rnn.pack_padded_sequence(x, real.sum(1), True)
    expected, _ = nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], True)
    torch.testing.assert_close(ours(x, real)[real], expected[real])


@pytest.mark.parametrize("kind, sees", [("bahdanau", False), ("dot", True)])
def test_only_luong_aligns_from_the_state_that_read_the_token(kind, sees):
    model, changed = build(kind), TARGET.clone()
    changed[0, 3] = 20
    rows = []
    for target in (TARGET, changed):
        model(SOURCE, target)
        rows.append(model.weights[0, 3])
    assert torch.equal(*rows) != sees


def test_values_worked_by_hand():
    expected = [math.sin(1), math.cos(1), math.sin(0.01), math.cos(0.01)]
    assert sinusoidal_positions(2, 4)[1].tolist() == pytest.approx(expected)
    assert sinusoidal_positions(3, 5).shape == (3, 5)
    zeros = torch.zeros(3, 2)
    _, weights = attention(zeros, zeros, zeros, causal_mask(3, 3))
    thirds = torch.tensor([[6, 0, 0], [3, 3, 0], [2, 2, 2]]) / 6
    torch.testing.assert_close(weights, thirds)


@pytest.mark.parametrize("name, size", [("base", 63.1), ("big", 214.2)])
def test_the_papers_shapes_have_the_size_that_its_text_implies(name, size):
    with torch.device("meta"):
        model = Transformer(RECIPES[f"paper-{name}"].model)
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == size


@pytest.mark.parametrize("rate", [0.05, 0.3])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, ones = Dropout(rate), torch.ones(50_001, 4)
    dropped = dropout(ones)
    shares = (dropped == 0).float().mean(dim=0).tolist()
    assert shares == pytest.approx([rate] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)
