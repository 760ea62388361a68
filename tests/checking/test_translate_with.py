"""A learner's parts inside the shipped translator."""

import math

import pytest
import torch

from transformer_lab import Translator, translate_with
from transformer_lab.checking.report import GREEN
from transformer_lab.checking.swapping import CALLERS, SENTENCES
from transformer_lab.decoding import generate
from transformer_lab.exercises import ch13
from transformer_lab.models import (
    attention,
    embeddings,
    layers,
    masks,
    positions,
)

PARTS = {
    name: vars(module)[name]
    for module in (attention, embeddings, layers, masks, positions, ch13)
    for name in CALLERS.keys() & vars(module).keys()
}
FAULTS = {
    "attention": lambda q, k, v, mask: PARTS["attention"](0 * q, k, v, mask),
    "split_heads": lambda x, heads: x.reshape(len(x), heads, x.size(1), -1),
    "merge_heads": lambda x: x.reshape(len(x), x.size(2), -1),
    "padding_mask": lambda tokens: ~masks.padding_mask(tokens),
    "causal_mask": lambda queries, keys: torch.ones(queries, keys).triu() > 0,
    "sinusoidal_positions": torch.zeros,
    "embed": lambda tokens, table: table[tokens],
    "output_logits": lambda states, table: -states @ table.T,
    "layer_norm": lambda x, gain, bias, eps: bias + 0 * x,
    "feed_forward": lambda x, *weights: 0 * x,
    "residual": lambda x, sublayer, norm, pre_norm: norm(sublayer(x)),
    "greedy_decode": lambda predict, limit: ch13.greedy_decode(predict, 2),
    "beam_decode": lambda predict, limit, beam, alpha: [],
}


@pytest.fixture(scope="module")
def shipped():
    return Translator.shipped("transformer", "cpu").translate(SENTENCES)


def test_a_model_wholly_of_ones_own_parts(shipped):
    result = translate_with(**PARTS)
    assert result.same and result.yours == shipped
    assert result.calls.keys() == CALLERS.keys()
    assert shipped[0] in repr(result) and SENTENCES[0] in repr(result)


@pytest.mark.parametrize("name", CALLERS)
def test_a_faulty_part_shows_in_the_german(name):
    result = translate_with(**{name: FAULTS[name]})
    assert len(result.yours) == len(SENTENCES), result.message
    assert not result.same and "changed" in result.message


@pytest.mark.parametrize("name", ["attention", "beam_decode"])
def test_a_right_part_changes_nothing_where_the_early_stop_matters(name):
    sentence = "Here are 2 moms listening to a toddler."
    translator = Translator.shipped("transformer", "cpu")
    [early] = translator.translate([sentence])
    source = translator.tokenizer.encode(sentence)
    alpha = translator.config["length_penalty"]
    [ids] = generate(translator.model, [source], 5, alpha, look_ahead=math.inf)
    safe = translator.tokenizer.decode(ids)
    assert early != safe
    result = translate_with(sentence, **{name: PARTS[name]})
    assert result.same and "the same, word for word" in result.message
    assert result.yours == [safe if name == "beam_decode" else early]


def stub(*arguments):
    raise NotImplementedError


def never_stops(predict, limit):
    prefix = [2]
    while True:
        prefix.append(predict(prefix).argmax().item())


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"attention": stub}, "Not attempted yet"),
        ({"embed": lambda *_: 1 / 0}, "ZeroDivisionError"),
        ({"embed": lambda *_: None}, "`embed` returned None"),
        ({"merge_heads": lambda x: x}, "could not use your result"),
        ({"embed": lambda t, table: table[t] * torch.nan}, "NaN first"),
        ({"greedy_decode": never_stops}, "past `limit`"),
        ({"atention": stub}, "no part called `atention`"),
        ({"attention": 3}, "without calling it"),
        ({}, "Name the part"),
    ],
)
def test_trouble_gets_a_message(parts, words):
    result = translate_with("A dog.", **parts)
    assert words in result.message and not result.same


def test_nothing_outlasts_the_call(shipped):
    def vandal(states, table):
        table.zero_()
        raise ValueError

    state = torch.get_rng_state()
    translate_with("A dog.", output_logits=vandal, residual=FAULTS["residual"])
    assert torch.equal(state, torch.get_rng_state())
    assert layers.residual is PARTS["residual"]
    assert (
        Translator.shipped("transformer", "cpu").translate(SENTENCES)
        == shipped
    )


def test_green_means_that_the_check_passed():
    def leaky(queries, keys):  # right, for the lengths that the model asks for
        return masks.causal_mask(queries, keys) | (1 < queries < keys)

    result = translate_with("A dog.", causal_mask=leaky)
    assert result.same and not result.passed
    assert GREEN not in result._repr_html_() and "not pass" in result.message
    right = translate_with("A dog.", causal_mask=masks.causal_mask)
    assert GREEN in right._repr_html_()


def test_a_sentence_stays_text():
    page = translate_with("<img src=x>", embed=PARTS["embed"])._repr_html_()
    assert "<img" not in page and "&lt;img src=x&gt;" in page
