"""The browser's copy of the translator computes what Python's does."""

import copy
import csv
import random
from dataclasses import asdict, replace

import pytest
import torch

from tests.data import typed_cases
from tools import ROOT
from tools.browser import chromium
from tools.browser.worker import Worker
from tools.pages.example import follow
from transformer_lab import Translator, model_folder
from transformer_lab.data.corpora import multi30k
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.decoding import generate
from transformer_lab.models import Transformer, TransformerConfig, transformer
from transformer_lab.tokens import BOS, EOS
from transformer_lab.web.scripts import contents, scripts

pytestmark = [pytest.mark.browser, pytest.mark.slow]

SENTENCE = "I know that the old dog has chased our cat."
with (ROOT / "experiments/weights/typed_sentences.tsv").open(
    encoding="utf-8"
) as file:
    ROWS = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    TYPED = [row["typed"] for row in ROWS if row["half"] == "tuning"]
SCRAPS = (
    "café cafe\u0301 Zoë Ångström ñ ß İ ǅ 🙂 👨‍👩‍👧 1️⃣ :) <3 你好 ไทย ٣ ² ½ "
    "① ▁ a▁b "
    "ﬁsh 3.14 1,250.50 12:30 $5 € No. Mr. J. U.S. p.m. I. a@b.org #x ~/a.py "
    "x_y WHY DOG. Python dog dog dog The the it's <s> </s> <0x41> <b> ... … ! "
    "? . , - ( ) \" “ ” ' \u00ad \u200b \ufeff"
).split() + [" ", "  ", "\t", "\n", "\u00a0", "\x85", "\x1c", "\u2028"]


def odd_texts(count):
    rng = random.Random(0)
    return ["", *SCRAPS] + [
        "".join(
            rng.choice(SCRAPS) + " " * (rng.random() < 0.7)
            for _ in range(rng.randint(1, 9))
        )
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def everyday():
    return Translator.load(device="cpu")


@pytest.fixture(scope="module")
def worker(browser, everyday):
    return Worker(browser, everyday)


@pytest.mark.download
def test_pieces_equal_sentencepieces(worker, everyday):
    texts = [source for source, _ in multi30k("test2016")] + odd_texts(1000)
    ids = list(map(everyday.tokenizer.encode, texts))
    assert worker.pieces(texts) == ids
    decoded = worker.ask("all => all.map(ids => tokenizer.decode(ids))", ids)
    assert decoded == list(map(everyday.tokenizer.decode, ids))


def test_typed_text_is_cut_tidied_and_restored_alike(worker, everyday):
    rng = random.Random(0)
    texts = typed_cases.LINES + TYPED + odd_texts(1500)
    texts += [typed_cases.marked_line(rng) for _ in range(300)]
    rules = replace(everyday.conventions, quotes="„“")
    outputs = ["", '① na na na "②".', "Ja (14), -① 3!"]
    found = worker.ask(
        """([rules, texts, outputs]) => {
          const conventions = new Conventions(rules);
          const attention = Array.from({ length: 400 }, (_, t) =>
            Array.from({ length: 400 }, (_, s) => 1 / (1 + (t - s) ** 2)));
          const restored = (s, x) => s
            .restore([..." " + x], [..." " + s.text], attention)
            .map(word => word.span([]).text);
          return texts.map(text => conventions.sentences(text).map(s => [
            s.text, s.hidden, s.hidingNumbers().text,
            [...outputs, s.text]
              .map(x => [restored(s, x), s.lostNumber(x)])]));
        }""",
        [asdict(rules), texts, outputs],
    )
    attention = [
        [1 / (1 + (t - s) ** 2) for s in range(400)] for t in range(400)
    ]

    def restored(sentence, said):
        words = sentence.restore(
            [*f" {said}"], [*f" {sentence.text}"], attention
        )
        return [word.span([]).text for word in words]

    for text, ours in zip(texts, found, strict=True):
        assert ours == [
            [
                s.text,
                list(map(list, s.hidden)),
                s.hiding_numbers().text,
                [
                    [restored(s, x), s.lost_number(x)]
                    for x in [*outputs, s.text]
                ],
            ]
            for s in rules.sentences(text)
        ], text


def test_words_marks_and_probabilities_equal_pythons(worker, everyday):
    texts = [case[0] for case in typed_cases.WRAPPED + typed_cases.READ[::3]]
    lines = everyday.translate_with_confidence(texts, beam=1)
    for text, line in zip(texts, lines, strict=True):
        found = worker.ask("REQUESTS.translate", {"text": text, "beam": 1})
        assert found["translation"] == line.text
        assert_alike(found["spans"], [span._asdict() for span in line.spans])


def test_the_link_to_a_sentence_has_it_as_it_was_typed(worker):
    typed = ["- Pay **1,500** or $2.50.", 'Say "no".']
    found = worker.ask("x => read(x).map(s => s.typed)", " ".join(typed))
    assert found == typed


@pytest.mark.parametrize("beam, first", [(5, 0), (1, 1)])
def test_translations_equal_pythons(worker, everyday, beam, first):
    texts = TYPED[first::3]
    assert worker.translate(texts, beam) == everyday.translate(texts, beam)


def assert_alike(ours, theirs):
    """Nested lists and dictionaries; `ours` may have further keys."""
    if isinstance(theirs, dict):
        for key in theirs:
            assert_alike(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif isinstance(theirs, float):
        assert abs(ours - theirs) < 1e-3
    else:
        assert ours == theirs


def test_every_number_on_show_is_pytorchs(worker, everyday):
    assert_alike(worker.follow(SENTENCE), follow(everyday, SENTENCE))


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "none"])
@pytest.mark.parametrize("pre_norm", [True, False])
def test_so_it_is_for_any_shape_of_model(browser, pre_norm, positions):
    torch.manual_seed(0)
    tokenizer = Tokenizer.train([SENTENCE] * 20, 330)
    shape = len(tokenizer), 15, 3, 22, 2, 3
    model = Transformer(TransformerConfig(*shape, 0, pre_norm, positions))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        model.embedding.weight[4:260] = 0  # or it may write half a letter
    own = Translator(model, tokenizer, {"length_penalty": 0.6})
    found = Worker(browser, own).follow("the old cat")
    assert_alike(found, follow(own, "the old cat"))


@pytest.mark.parametrize(
    "dtype, stored",
    [
        (torch.int8, "int8"),
        (torch.float16, "float16"),
        (torch.float32, "float32"),
    ],
)
def test_the_browser_has_exactly_pythons_weights(
    browser, tmp_path, dtype, stored
):
    torch.manual_seed(0)
    tokenizer = Tokenizer.train([SENTENCE] * 20, 330)
    # Odd sizes, so that a float begins at an odd byte.
    model = Transformer(TransformerConfig(len(tokenizer), 15, 3, 23, 1, 1))
    model.embedding.weight.data[4:260] = 0
    model_folder.save(tmp_path, model, tokenizer, {}, dtype)
    own = Translator.load(tmp_path, "cpu")
    assert contents(own)[0]["arrays"]["embedding.weight"][0][0] == stored
    assert Worker(browser, own).ask("() => model.weights", None) == {
        name: weight.flatten().tolist()
        for name, weight in own.model.state_dict().items()
    }


def test_twelve_million_parameters_in_8_bits_are_under_18_mb(
    everyday, tmp_path
):
    model = Transformer(TransformerConfig(12_000, 256, 4, 1152, 8, 2))
    assert sum(each.numel() for each in model.parameters()) > 11.9e6
    model_folder.save(tmp_path, model, everyday.tokenizer, {}, torch.int8)
    files = scripts(Translator.load(tmp_path, "cpu"))
    assert sum(map(len, files.values())) < 17.5e6


@pytest.mark.parametrize(
    "part",
    [
        "positions",
        "scaling",
        "mask",
        "encoder.1.feed_forward",
        "encoder.1.self_attention.2",
        "decoder.0.self_attention.3",
        "decoder.1.cross_attention.0",
    ],
)
@torch.no_grad()
def test_a_switch_equals_the_same_change_in_pytorch(
    worker, everyday, monkeypatch, part
):
    model = copy.deepcopy(everyday.model)
    d_k = model.config.width // model.config.heads
    if part == "positions":
        model.positions.kind = "none"
    elif part == "scaling":
        for name, parameter in model.named_parameters():
            if ".query." in name:
                parameter *= d_k**0.5
    elif part == "mask":
        monkeypatch.setattr(transformer, "causal_mask", lambda *_: None)
    elif part.endswith("feed_forward"):
        for parameter in model.get_submodule(part).shrink.parameters():
            parameter.zero_()
    else:
        name, _, head = part.rpartition(".")
        model.get_submodule(name).output.weight.split(d_k, 1)[
            int(head)
        ].zero_()

    source = everyday.tokenizer.encode(SENTENCE)
    alpha = everyday.config["length_penalty"]
    [ids] = generate(model, [source], 5, alpha, cache=False)
    found = worker.follow(SENTENCE, off=[part])
    assert found["targetIds"] == [*ids, EOS]
    inputs = torch.tensor([[*source, EOS]]), torch.tensor([[BOS, *ids[:3]]])
    tokens, _, logits, _ = zip(*found["choices"][3], strict=True)
    broken, intact = (
        each(*inputs)[0, -1, list(tokens)].tolist()
        for each in (model, everyday.model)
    )
    assert logits == pytest.approx(broken, abs=1e-3)
    if part != "mask":  # which the patch took from both
        assert logits != pytest.approx(intact, abs=1e-3)
