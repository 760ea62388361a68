"""Chapter 30's ViT and contrastive loss equal the reference's."""

import pytest
import torch
from matplotlib import cbook
from PIL import Image

from tools.notebooks.cells import definitions
from transformer_lab.exercises.ch30 import clip_loss
from transformer_lab.pretrained import REVISIONS

NAME = "google/vit-base-patch16-224"
pytestmark = pytest.mark.slow


@pytest.mark.model(NAME)
@torch.no_grad()
def test_the_logits_agree():
    from transformers import ViTForImageClassification

    chapter = definitions("30")
    ours, names = chapter["load_vit"](NAME)
    reference = ViTForImageClassification.from_pretrained(
        NAME, revision=REVISIONS[NAME], dtype=torch.float32
    ).eval()
    path = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    with Image.open(path) as photo:
        portrait = chapter["prepared"](photo)
    torch.manual_seed(0)
    images = torch.cat([portrait, 2 * torch.rand_like(portrait) - 1])

    expected = reference(pixel_values=images).logits
    torch.testing.assert_close(ours(images), expected, rtol=0, atol=1e-3)
    best = int(expected[0].argmax())
    assert reference.config.id2label[best].startswith(names[best])


@torch.no_grad()
def test_the_contrastive_loss_agrees():
    from transformers import CLIPConfig, CLIPModel

    small = {
        "hidden_size": 8,
        "intermediate_size": 12,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = CLIPConfig(
        text_config=small,
        vision_config=small | {"image_size": 8, "patch_size": 4},
        projection_dim=6,
    )
    torch.manual_seed(0)
    reference = CLIPModel(config).eval()
    tokens = torch.randint(100, (5, 4))
    tokens[:, -1] = config.text_config.eos_token_id
    expected = reference(tokens, torch.randn(5, 3, 8, 8), return_loss=True)

    # The reference returns vectors of length 1, and ours may have any.
    found = clip_loss(
        expected.image_embeds * (1 + torch.rand(5, 1)),
        expected.text_embeds * (1 + torch.rand(5, 1)),
        reference.logit_scale,
    )
    torch.testing.assert_close(found, expected.loss, rtol=0, atol=1e-5)
