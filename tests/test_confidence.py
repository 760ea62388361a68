"""Real models with structure around them, and how sure they say they are."""

import math
import random
import re

import pytest
import torch

from tests.data import typed_cases
from tests.data.test_typed import balanced, numbered_line
from transformer_lab import Translator
from transformer_lab.decoding import Stepper
from transformer_lab.errors import LabError
from transformer_lab.models import Recurrent, RecurrentConfig
from transformer_lab.tokens import BOS, EOS


@pytest.fixture(scope="module")
def everyday():
    return Translator.load(device="cpu")


@pytest.mark.parametrize(
    "line, german",
    [
        ("Hello {name}, your order is ready.", r"Hallo,? \{name\}, [\w ]+\."),
        ("You have %d new messages.", r"\w+ \w+ %d neue \w+\."),
        ("This is **very** important.", r"\w+ ist \*\*\w+\*\* wichtig\."),
        (
            "Read [the book](https://example.org/book) first.",
            # Attention does not always tie an article to its noun.
            r"[\w ]+ \[(das )?Buch\]\(https://example\.org/book\)[\w ]*[.!]",
        ),
        ("<b>The door</b> is open.", r"<b>Die Tür</b> \w+ \w+\."),
        ("<p>The shop is closed today.</p>", r"<p>[\w ]+heute[\w ]+\.</p>"),
        ("  2) Wash your hands.", r"  2\) [\w ]+ Hände[\w ]*[.!]"),
        (
            "[00:00:04.200 --> 00:00:06.900] Where are you going?",
            r"\[00:00:04\.200 --> 00:00:06\.900\] Wo[\w ]+\?",
        ),
        ("[door closes]", r"\[[\w .]+\]"),
        (
            'He said, "Close the door."',
            r'Er sagte[:,] ["„].*Tür[\w .!]*["“]\.?',
        ),
        (
            "My brother (he lives in Paris) is a cook.",
            r"Mein Bruder \([\w ]*Paris[\w ]*\) ist [\w ]+\.",
        ),
        ("Prof. Lang is waiting for you.", r"Prof(\.|essor) Lang [\w ]+\."),
    ],
)
def test_structure_survives_translation(everyday, line, german):
    [found] = everyday.translate([line])
    assert re.fullmatch(german, found), found


@pytest.mark.filterwarnings("ignore::transformer_lab.errors.CutShort")
def test_marks_balance_and_numbers_keep_their_values(everyday):
    rng = random.Random(0)
    lines = [typed_cases.marked_line(rng) for _ in range(15)]
    for line, found in zip(lines, everyday.translate(lines, 1), strict=True):
        assert balanced(
            found.replace("“", "”").replace("„", "“")
            if "„" in found
            else found
        )
        items = (sorted(re.findall(r"\{x\d+\}", x)) for x in (line, found))
        assert next(items) == next(items)
    lines, tests = zip(*(numbered_line(rng) for _ in range(60)), strict=True)
    for kept, found in zip(tests, everyday.translate(lines, 1), strict=True):
        assert kept(found), found


@pytest.mark.parametrize("name", ["everyday", "transformer", "bahdanau"])
@torch.no_grad()
def test_probabilities_are_those_of_the_search(name):
    translator = Translator.shipped(name, "cpu")
    english = "Two skateboarders jump over a fence."
    [found] = translator.translate_with_confidence([english], beam=1)

    source = translator.tokenizer.encode(english)
    step = Stepper(translator.model, torch.tensor([[*source, EOS]]))
    ids, scores = [BOS], []
    while ids[-1] != EOS:
        score, token = step(torch.tensor([ids]), torch.tensor([0]))[0].max(
            dim=-1
        )
        ids, scores = [*ids, int(token)], [*scores, float(score)]

    assert found.text == translator.tokenizer.decode(ids)
    words = [span for span in found.spans if span.text != " "]
    assert [word.text for word in words] == re.findall(
        r"[\w-]+|\S", found.text
    )
    product = math.prod(word.probability for word in words)
    assert math.log(product) == pytest.approx(sum(scores[:-1]), abs=1e-3)
    mean = sum(scores) / len(scores)
    assert found.confidence == pytest.approx(math.exp(mean), abs=1e-3)


def test_spans_spell_the_translation_and_structure_has_no_score(everyday):
    lines = ["- I **love** {name}. Go home!", "", "🙂"]
    found = everyday.translate_with_confidence(lines)
    assert [line.text for line in found] == everyday.translate(lines)
    for line in found:
        assert "".join(text for text, _ in line.spans) == line.text
    unscored = [text.strip() for text, p in found[0].spans if p is None]
    assert [text for text in unscored if text] == ["-", "**", "**", "{name}"]
    assert [line.confidence for line in found[1:]] == [None, None]


def test_only_a_sentence_with_marks_is_run_again(everyday, monkeypatch):
    passes = []
    force = everyday._force
    monkeypatch.setattr(
        everyday, "_force", lambda *x: passes.append(x) or force(*x)
    )
    everyday.translate(["1. I love {name}.", "<p><b>Go.</b></p>"])
    assert not passes
    everyday.translate(["I **love** you. Go home."])
    assert len(passes) == 1
    [part] = everyday.read("Tom (a cook) is here.", "The line")
    for more, german in enumerate(["Tom (Koch) ist hier.", "Tom ist hier."]):
        written = everyday.write(part, everyday.tokenizer.encode(german))
        assert "(" in written and len(passes) == 1 + more


@pytest.mark.filterwarnings("ignore::transformer_lab.errors.CutShort")
def test_a_model_with_no_attention_keeps_the_marks(everyday):
    torch.manual_seed(0)
    config = RecurrentConfig(len(everyday.tokenizer), 8, 8, "none")
    own = Translator(Recurrent(config), everyday.tokenizer, everyday.config)
    [found] = own.translate_with_confidence(["A <b>dog</b> runs."], beam=1)
    assert re.findall("</?b>", found.text) == ["<b>", "</b>"]
    assert found.confidence < 0.1


def test_marks_count_towards_a_sentences_limit(everyday):
    with pytest.raises(LabError, match="the limit is 512"):
        everyday.translate(["Go " + "<b>" * 600 + "home."])
