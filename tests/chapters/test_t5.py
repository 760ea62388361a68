"""Chapter 21's T5, built from our blocks, is the published model."""

import pytest
import torch

from tools.notebooks.cells import definitions
from transformer_lab.data.batches import make_batch
from transformer_lab.decoding import Stepper
from transformer_lab.pretrained import REVISIONS
from transformer_lab.tokens import BOS, PAD, UNK

NAME = "google-t5/t5-small"
pytestmark = [pytest.mark.slow, pytest.mark.model(NAME)]

SHORT = ("translate English to German: A dog runs.", "Ein Hund rennt.")
UNKNOWN = (
    "translate English to French: The sign says 中.",
    "Il est écrit 中.",
)
SPANS = ("The <extra_id_0> sat on the mat.", "<extra_id_0> cat <extra_id_1>")
# Both sides reach past an offset of 128, and so use every bucket.
LONG = (
    "summarize: " + "Two boys play by the river while it rains. " * 13,
    "Zwei Jungen spielen am Fluss, und es regnet schon wieder. " * 11,
)


@pytest.fixture(scope="module")
def chapter():
    return definitions("21")


@pytest.fixture(scope="module")
def t5(chapter):
    return chapter["TextToText"]()


@pytest.fixture(scope="module")
def reference():
    from transformers import T5ForConditionalGeneration

    model = T5ForConditionalGeneration.from_pretrained(
        NAME, revision=REVISIONS[NAME], dtype=torch.float32
    )
    return model.eval().requires_grad_(False)


def their_batch(t5, texts):
    """Padded ids straight from T5's tokenizer, with its own end token."""
    rows = [torch.tensor(t5.tokenizer.encode(text).ids) for text in texts]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


def our_batch(t5, pairs):
    return make_batch([(t5.encode(s), t5.encode(t)) for s, t in pairs])


@pytest.mark.parametrize(
    "pairs",
    [[SHORT], [SHORT, UNKNOWN, SPANS], [LONG, SHORT]],
    ids=["alone", "padded", "long-and-padded"],
)
def test_memory_and_logits_agree(t5, reference, pairs):
    sources, targets = zip(*pairs, strict=True)
    ids = their_batch(t5, sources)
    expected = reference(ids, ids != 0, labels=their_batch(t5, targets))
    source, target, labels = our_batch(t5, pairs)
    if LONG in pairs:
        assert min(source.size(1), target.size(1)) > 129

    def agree(ours, theirs, real):
        torch.testing.assert_close(ours[real], theirs[real], atol=1e-3, rtol=0)

    memory, _ = t5.model.encode(source)
    agree(memory, expected.encoder_last_hidden_state, source != PAD)
    logits = expected.logits[..., t5.their_ids]
    agree(t5.model(source, target), logits, labels != PAD)


def test_cached_steps_equal_the_whole_pass(t5):
    source, target, _ = our_batch(t5, [SHORT, UNKNOWN])
    whole = t5.model(source, target)
    whole[..., [PAD, UNK, BOS]] = -torch.inf
    step, rows = Stepper(t5.model, source), torch.arange(2)
    steps = [step(target[:, : i + 1], rows) for i in range(target.size(1))]
    torch.testing.assert_close(
        torch.stack(steps, dim=1), whole.log_softmax(-1), atol=1e-3, rtol=0
    )


def test_greedy_translations_are_the_same(t5, reference):
    texts = [SHORT[0], "translate English to French: Where is the station?"]
    ids = their_batch(t5, texts)
    found = reference.generate(
        ids, attention_mask=ids != 0, max_new_tokens=30, num_beams=1
    )
    assert t5(texts) == t5.tokenizer.decode_batch(found.tolist())


@pytest.mark.parametrize("looks_ahead", [True, False])
def test_every_offset_has_the_same_bucket(chapter, reference, looks_ahead):
    attention = reference.encoder.block[0].layer[0].SelfAttention
    positions = torch.arange(300)
    expected = attention._relative_position_bucket(
        positions - positions[:, None], bidirectional=looks_ahead
    )
    by_offset = chapter["buckets"](looks_ahead)[None]
    assert torch.equal(
        chapter["position_bias"](by_offset, 300, 300)[0], expected
    )
