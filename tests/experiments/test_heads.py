"""The head experiments silence what they say, in the weights that ship."""

import copy

import pytest
import torch

from experiments.chapters import heads
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.results import recorded


@pytest.mark.parametrize("kind", ["encoder", "decoder", "cross"])
def test_silencing_equals_zeroing_the_heads_part_of_the_output_matrix(kind):
    torch.manual_seed(0)
    model = Transformer(TransformerConfig(20, 12, 3, 16)).eval()
    tokens = torch.randint(4, 20, (2, 5)), torch.randint(4, 20, (2, 7))
    intact, edited = model(*tokens), copy.deepcopy(model)
    heads.attentions(edited)[kind][1].output.weight.data[:, 4:] = 0

    with heads.silenced(model, [(kind, 1, 1), (kind, 1, 2)]):
        found = model(*tokens)

    torch.testing.assert_close(found, edited(*tokens))
    assert not torch.allclose(found, intact, atol=1e-3)
    assert torch.equal(model(*tokens), intact)


def test_the_removal_was_recorded_on_the_shipped_weights():
    used = recorded("head_removal")["results"]["weights_sha256"]
    assert used == heads.fingerprint(), (
        "python -m experiments.chapters.heads removal"
    )
