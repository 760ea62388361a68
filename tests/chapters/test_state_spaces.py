"""Chapter 27's Mamba layer equals the reference, and its caches are exact."""

import pytest
import torch

from tools.notebooks.cells import definitions

TOLERANCE = {"rtol": 0, "atol": 1e-4}


@pytest.fixture(scope="module")
def chapter():
    return definitions("27")


@pytest.fixture(params=[(32, 16), (40, 5)], ids=str)
def layers(chapter, request):
    """Our layer, and the reference mixer whose parameters it has taken."""
    from transformers import MambaConfig
    from transformers.models.mamba.modeling_mamba import MambaMixer

    width, size = request.param
    torch.manual_seed(0)
    theirs = MambaMixer(MambaConfig(hidden_size=width, state_size=size), 0)
    with torch.no_grad():
        # As initialised, the state has almost no say in the output.
        theirs.dt_proj.bias.normal_()
        theirs.A_log.normal_(mean=-1)
        theirs.D.normal_()
        theirs.x_proj.weight.mul_(5)
    ours = chapter["MambaLayer"](width, size=size)
    ours.load_state_dict(
        {
            **ours.norm.state_dict(prefix="norm."),
            "expand.weight": theirs.in_proj.weight,
            "convolution.weight": theirs.conv1d.weight.permute(2, 1, 0),
            "convolution.bias": theirs.conv1d.bias,
            "state_space.select.weight": theirs.x_proj.weight,
            "state_space.to_delta.weight": theirs.dt_proj.weight,
            "state_space.to_delta.bias": theirs.dt_proj.bias,
            "state_space.log_rates": theirs.A_log.T,
            "state_space.D": theirs.D,
            "shrink.weight": theirs.out_proj.weight,
        }
    )
    return ours, theirs.eval()


@pytest.mark.slow
def test_outputs_and_gradients_agree_with_the_reference(layers):
    ours, theirs = layers
    x = torch.randn(3, 21, len(ours.norm.gain), requires_grad=True)
    found, wanted = ours(x, None, {}), x + theirs(ours.norm(x))
    torch.testing.assert_close(found, wanted, **TOLERANCE)
    direction = torch.randn_like(x)
    slopes = [torch.autograd.grad(y, x, direction) for y in (found, wanted)]
    torch.testing.assert_close(*slopes, **TOLERANCE)

    cache = {}
    steps = [ours(token, None, cache) for token in x.split(1, dim=1)]
    torch.testing.assert_close(torch.cat(steps, dim=1), wanted, **TOLERANCE)

    ours.state_space.log_rates.data += 0.1  # the comparison feels the decay
    assert (ours(x, None, {}) - wanted).abs().max() > 1e-2


@pytest.mark.parametrize("name", ["attention", "hybrid", "Mamba"])
@torch.no_grad()
def test_a_text_read_in_pieces_gives_the_same_logits(chapter, name):
    torch.manual_seed(0)
    model, tokens = chapter["DESIGNS"][name](), torch.randint(34, (2, 13))
    cache = {}
    pieces = [
        model(tokens[:, start:end], cache, start)
        for start, end in [(0, 2), (2, 3), (3, 9), (9, 13)]
    ]
    torch.testing.assert_close(
        torch.cat(pieces, dim=1), model(tokens), **TOLERANCE
    )
