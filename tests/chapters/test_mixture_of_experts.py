"""Chapter 26's mixture, and its balancing loss, equal Mixtral's."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tools.notebooks.cells import definitions

pytestmark = [pytest.mark.slow, pytest.mark.download]  # the cells read text

WIDTH, HIDDEN, EXPERTS = 12, 20, 8
agree = partial(torch.testing.assert_close, rtol=0, atol=1e-5)


class MixtralExpert(nn.Module):
    """Three matrices, of which the first two are stored as one."""

    def __init__(self, gate_and_up, down):
        super().__init__()
        self.gate_and_up = nn.Parameter(gate_and_up.detach().clone())
        self.down = nn.Parameter(down.detach().clone())

    def forward(self, x):
        gate, up = (x @ self.gate_and_up.T).chunk(2, dim=-1)
        return (F.silu(gate) * up) @ self.down.T


@pytest.fixture(scope="module")
def chapter():
    return definitions("26")


@pytest.fixture(scope="module")
def mixtral():
    from transformers.models.mixtral import modeling_mixtral

    return modeling_mixtral


def both_blocks(chapter, mixtral, k):
    torch.manual_seed(0)
    theirs = mixtral.MixtralSparseMoeBlock(
        mixtral.MixtralConfig(
            hidden_size=WIDTH,
            intermediate_size=HIDDEN,
            num_local_experts=EXPERTS,
            num_experts_per_tok=k,
            experts_implementation="eager",
        )
    )
    for parameter in theirs.parameters():
        nn.init.normal_(parameter, std=0.2)
    matrices = theirs.experts.gate_up_proj, theirs.experts.down_proj
    experts = [MixtralExpert(*pair) for pair in zip(*matrices, strict=True)]
    ours = chapter["Mixture"](WIDTH, experts, k)
    ours.router.load_state_dict(theirs.gate.state_dict())
    return ours, theirs


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("shape", [(3, 7), (1, 1)], ids=["batch", "one"])
def test_outputs_and_gradients_agree(chapter, mixtral, k, shape):
    ours, theirs = both_blocks(chapter, mixtral, k)
    x = torch.randn(*shape, WIDTH)
    our_x, their_x = x.clone().requires_grad_(), x.clone().requires_grad_()
    found, wanted = ours(our_x), theirs(their_x)
    assert wanted.abs().max() > 0.05
    agree(found, wanted)

    direction = torch.randn_like(x)
    found.backward(direction)
    wanted.backward(direction)
    agree(our_x.grad, their_x.grad)
    agree(ours.router.weight.grad, theirs.gate.weight.grad)
    for j, expert in enumerate(ours.experts):
        agree(expert.gate_and_up.grad, theirs.experts.gate_up_proj.grad[j])
        agree(expert.down.grad, theirs.experts.down_proj.grad[j])


@pytest.mark.parametrize("k", [1, 2, 3])
def test_their_balancing_loss_is_k_times_ours(chapter, mixtral, k):
    torch.manual_seed(0)
    logits = (torch.randn(21, EXPERTS) + torch.randn(EXPERTS)).requires_grad_()
    _, chosen = chapter["top_k_gates"](logits, k)
    found = k * chapter["balancing_loss"](logits, chosen)
    wanted = mixtral.load_balancing_loss_func((logits,), EXPERTS, k)
    agree(found, wanted)
    agree(*(torch.autograd.grad(loss, logits) for loss in (found, wanted)))


def test_the_count_of_parameters_is_exact(chapter, mixtral):
    with torch.device("meta"):  # the default configuration is 8x7B's
        model = mixtral.MixtralForCausalLM(mixtral.MixtralConfig())
    size = sum(p.numel() for p in model.parameters())
    assert chapter["mixtral_parameters"](8) == size
