"""What "Follow a sentence" says that the reader will see is so."""

import pytest
import torch

from tools import ROOT
from tools.browser import chromium
from tools.browser.worker import Worker
from transformer_lab import Translator, model_folder
from transformer_lab.translator import SHIPPED

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SENTENCE = "The dog has bitten the man."
GERMAN = "Der Hund hat den Mann gebissen."
CONFIG = model_folder.read_config(SHIPPED / "everyday")["model"]
LAYERS = range(CONFIG["encoder_layers"])
ENCODER = [f"encoder.{layer}.self_attention" for layer in LAYERS]
PAGE = " ".join((ROOT / "book/follow.md").read_text("utf-8").split())


@pytest.fixture(scope="module")
def worker():
    with chromium() as browser:
        yield Worker(browser, Translator.load(device="cpu"))


@pytest.fixture(scope="module")
def seen(worker):
    return worker.follow(SENTENCE)


def heads(*layers):
    numbers = range(CONFIG["heads"])
    return [f"{layer}.{head}" for layer in layers for head in numbers]


def test_the_sentence_and_its_pieces(seen):
    assert f"sentence {SENTENCE}" in PAGE and seen["translation"] == GERMAN
    assert seen["target"][5:7] == ["▁geb", "issen"]


def test_what_the_heads_and_units_do(seen):
    def note(name):
        return torch.tensor(seen["notes"][name])

    assert note("encoder.0.self_attention.weights")[0, 2, 3] > 0.5
    second = note("encoder.1.self_attention.weights")
    assert second[2].diagonal(-1).min() > 0.5
    assert second[3].diagonal(1).median() > 0.5
    to_bitten = note("decoder.1.cross_attention.weights").argmax(-1) == 3
    assert to_bitten[:, 5].sum() == 3 and to_bitten[:, 2].sum() == 2
    for layer in LAYERS:
        hidden = note(f"encoder.{layer}.feed_forward.hidden")
        assert (hidden > 0).float().mean(dim=1).max() < 0.5
        assert (hidden > 0).any()


@pytest.mark.parametrize(
    "off, expected",
    [
        (["positions"], "Der Hund hat"),
        (["scaling"], "Der Hund hat dem Mann gebissen."),
        (["mask"], GERMAN),
        (heads(*ENCODER), "Die Hunde, die die Menschen gebissen haben."),
        *[(heads(layer), GERMAN) for layer in ENCODER],
        (
            [f"encoder.{layer}.feed_forward" for layer in LAYERS],
            "Der Hund mit dem Hund hat den Mann.",
        ),
        (["encoder.0.feed_forward"], GERMAN),
        ([f"encoder.{LAYERS[-1]}.feed_forward"], GERMAN),
    ],
)
def test_what_a_switch_does(worker, off, expected):
    assert worker.follow(SENTENCE, off=off)["written"] == expected


def test_the_other_sentences(worker):
    swapped = worker.follow("The man has bitten the dog.", off=["positions"])
    assert swapped["written"] == "Der Hund hat"
    brush = worker.follow("I need a toothbrush.")
    assert "".join(brush["source"][-5:-2]) == "▁toothbrush"
    assert "".join(brush["target"][-5:-2]) == "▁Zahnbürste"
    assert "Platypus" in worker.follow("The platypus is sleeping.")["written"]
    one = worker.follow("Where do you live?")
    [leben] = [c[0] for c in one["choices"][1] if c[1] == "▁leben"]
    forced = [one["targetIds"][0], leben]
    formal = worker.follow("Where do you live?", forced=forced)
    assert one["written"] == "Wo wohnst du?"
    assert formal["written"] == "Wo leben Sie?"


def test_with_no_cross_attention_the_source_is_lost(worker):
    off = heads(
        *(
            f"decoder.{n}.cross_attention"
            for n in range(CONFIG["decoder_layers"])
        )
    )
    one, other = (
        worker.follow(text, off=off)["written"]
        for text in (SENTENCE, "Where is the station?")
    )
    assert "Hund" not in one and one.split()[:4] == other.split()[:4]


def test_the_choices_and_the_beam(worker, seen):
    assert seen["choices"][5][0][3] > 5 * seen["choices"][5][1][3]
    first, second = seen["choices"][2][:2]
    assert (first[1], second[1]) == ("▁hat", "▁ist")
    forced = [*seen["targetIds"][:2], second[0]]
    overruled = worker.follow(SENTENCE, forced=forced)
    assert overruled["written"] == "Der Hund ist der Mann gebissen."
    assert seen["search"]["steps"][2]["candidates"][1][:2] == [0, "▁ist"]
    assert worker.follow(SENTENCE, beam=1)["written"] == GERMAN
