"""Chapter 29's two models equal the references, and its tools are safe."""

import ast
from fractions import Fraction

import pytest
import torch

from tools.notebooks.cells import definitions
from transformer_lab.data.batches import make_batch, pad
from transformer_lab.exercises.ch29 import evaluate_tree
from transformer_lab.pretrained import REVISIONS
from transformer_lab.tokens import PAD

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FLAN = "google/flan-t5-small"

QUESTION = "Which sea does the Rhine reach?"
# Past MiniLM's limit of 256 tokens, and past T5's last bucket.
LONG = "The Rhine rises in the Alps, and flows into the North Sea. " * 20


@pytest.fixture(scope="module")
def chapter():
    return definitions("29")


@pytest.mark.slow
@pytest.mark.model(MINILM)
@torch.no_grad()
def test_minilm_states_and_vectors_agree(chapter):
    from transformers import BertModel

    reference = BertModel.from_pretrained(
        MINILM, revision=REVISIONS[MINILM], dtype=torch.float32
    ).eval()
    encoder, tokenizer = chapter["load_minilm"]()
    texts = [QUESTION, LONG, "Zürich", QUESTION]
    tokens = pad([tokenizer.encode(text).ids for text in texts])
    real = tokens != PAD
    assert tokens.size(1) == 256

    states = reference(tokens, real).last_hidden_state
    torch.testing.assert_close(
        encoder(tokens)[real], states[real], rtol=0, atol=1e-3
    )
    means = [x[keep].mean(dim=0) for x, keep in zip(states, real, strict=True)]
    torch.testing.assert_close(
        chapter["encode_texts"](texts, encoder, tokenizer),
        torch.nn.functional.normalize(torch.stack(means)),
        rtol=0,
        atol=1e-4,
    )


@pytest.mark.slow
@pytest.mark.model(FLAN)
@torch.no_grad()
def test_flan_logits_and_replies_agree(chapter):
    from transformers import T5ForConditionalGeneration

    reference = T5ForConditionalGeneration.from_pretrained(
        FLAN, revision=REVISIONS[FLAN], dtype=torch.float32
    ).eval()
    flan = chapter["Flan"]()
    prompts = [LONG + QUESTION, "What is 47 + 28? Think step by step. 中"]
    answers = ["The North Sea", LONG[:600]]
    ids, their_labels = (
        pad([flan.tokenizer.encode(text).ids for text in texts])
        for texts in (prompts, answers)
    )
    source, target, labels = make_batch(
        [
            (flan.encode(prompt)[:-1], flan.encode(answer)[:-1])
            for prompt, answer in zip(prompts, answers, strict=True)
        ]
    )
    assert min(source.size(1), target.size(1)) > 129

    expected = reference(ids, ids != 0, labels=their_labels).logits
    torch.testing.assert_close(
        flan.model(source, target)[labels != PAD],
        expected[labels != PAD][:, flan.their_ids],
        rtol=0,
        atol=1e-3,
    )
    found = reference.generate(ids, attention_mask=ids != 0, max_new_tokens=16)
    assert flan(prompts) == flan.tokenizer.decode_batch(found.tolist())


@pytest.mark.parametrize(
    "text, value",
    [
        (" 7 - 2 * 3 ", 1),
        ("-(8 - 3) * 4", -20),
        ("1/10 + 2/10", Fraction(3, 10)),
        ("9" * 39 + "*" + "9" * 40, (10**39 - 1) * (10**40 - 1)),
        ("(" * 10 + "1" + ")" * 10, 1),
        ("-" * 79 + "1", -1),
    ],
    ids=lambda case: str(case)[:16],
)
def test_the_calculator_is_exact_up_to_its_limits(chapter, text, value):
    assert chapter["calculator"](text) == value


@pytest.mark.parametrize(
    "text, reason",
    [
        ("print(1)", "not arithmetic"),
        ("(1).real", "not arithmetic"),
        ("[1] * 9", "not arithmetic"),
        ("1 << 99", "not arithmetic"),
        ("1e999", "not arithmetic"),
        ("1\n", "not arithmetic"),
        ("", "not arithmetic"),
        ("(1)(2)", "not allowed"),
        ("()", "not allowed"),
        ("9**9**9", "not allowed"),
        ("1 + 2**99999999999", "not allowed"),
        ("(" * 11 + "1" + ")" * 11, "too big"),
        ("(" * 5000 + "1" + ")" * 5000, "too big"),
        ("-" * 5000 + "1", "too big"),
        ("9" * 81, "too big"),
        ("1 / (2 - 2)", "has no value"),
        ("1 +", "has no value"),
    ],
    ids=lambda case: case[:16],
)
def test_the_calculator_refuses(chapter, text, reason):
    with pytest.raises(ValueError, match=reason):
        chapter["calculator"](text)


def test_code_is_not_run_even_if_it_reaches_the_tree(capsys):
    with pytest.raises(ValueError, match="not allowed"):
        evaluate_tree(ast.parse("1 + print(2)", mode="eval").body)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "reply, value",
    [
        ("He has 47 + 28 = 58 apples, so 58 + 1 = 60.", 75),
        ("There are 7 boxes x 3 pens = 40 pens.", 21),
        ("It gives 17 away so 63 - 17 = 63.", 46),
        ("It is 2.5 * 4 = 9.", None),  # and not 5 * 4
        ("It is 9 ** 9 = 1.", None),
        ("It is 4 / 0 = 1.", None),
        ("The answer: 12.", None),
    ],
)
def test_the_first_sum_of_a_reply_is_worked_out(chapter, reply, value):
    assert chapter["with_calculator"](reply) == value


@pytest.mark.parametrize(
    "german, keeps, ordered",
    [
        ("Das Auto ist rot und das Boot ist weiß.", True, True),
        ("Das Auto ist weiß und das Boot ist rot.", True, False),
        ("Rotes, weißes.", True, False),
        ("Das Auto ist rot und das Boot ist.", False, False),
        ("Das Auto ist rot-blau und das Boot ist weiß.", False, False),
        ("Das Auto ist Brot und das Boot ist weiß.", False, False),
    ],
)
def test_the_rule_checks_colours_and_the_second_test_their_places(
    chapter, german, keeps, ordered
):
    english = "The car is red and the boat is white."
    assert chapter["keeps_colours"](english, german) == keeps
    assert chapter["in_order"](english, german) == ordered
