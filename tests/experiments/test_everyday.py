"""The everyday model: its data, its weights, and the script that makes it."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from collections import Counter

import pytest
import sacrebleu
import torch

from experiments.weights import corpus, filters, grow, shards, teacher, typed
from tests.environments import Environment
from tools import ROOT
from transformer_lab import Translator
from transformer_lab.data import phrasebook
from transformer_lab.data.batches import make_batch
from transformer_lab.data.corpora import load_corpus, multi30k, public_test_set
from transformer_lab.data.downloads import fetch
from transformer_lab.data.encoded import Encoded
from transformer_lab.results import recorded
from transformer_lab.training.losses import batch_loss


@pytest.fixture(scope="module")
def everyday():
    return Translator.load(device="cpu")


def letters(pairs):
    """Each side, blind to case and punctuation; not the package's own way."""
    return {
        "".join(filter(str.isalnum, side.lower()))
        for pair in pairs
        for side in pair
    }


@pytest.mark.slow
@pytest.mark.download
@pytest.mark.parametrize("name", ["tatoeba", "everyday"])
def test_no_held_out_sentence_is_trained_on(name):
    text, test = load_corpus(name), public_test_set("tatoeba")
    assert len(test) == 10_000 and len(text.train) > 157_000
    rows = zipfile.ZipFile(fetch("tatoeba/deu-eng.zip")).read("deu.txt")
    published = {tuple(row.split("\t")) for row in rows.decode().split("\n")}
    assert sum(pair in published for pair in test) == 5707  # the danger

    if name == "everyday":
        for split in ("test2016", "test2017", "mscoco"):
            test += multi30k(split)
    training = letters(text.train)
    assert not training & letters(test)
    assert not training & letters(text.validation)
    assert not letters(text.validation[:1500]) & letters(test)


@pytest.mark.parametrize(
    "line, german",
    [
        ("I love you.", r"Ich liebe (dich|Sie|euch)[.!]"),
        ("Good morning!", r"Guten Morgen[.!]"),
        ("Where is the train station?", r"Wo ist der Bahnhof\?"),
        ("My name is Anna.", r"(Ich heiße|Mein Name ist) Anna\."),
        ("A dog runs. A cat sleeps.", r"Ein Hund \w+\. Eine Katze schläft\."),
        ("A DOG RUNS ALONG THE BEACH.", r"Ein Hund .*Strand.*"),
        ("A dog 🐶 runs along the beach.", r"Ein Hund 🐶 .*Strand.*"),
        ("A group of 37 people stands on a bridge.", r".* 37 .*Brücke\."),
        ("A woman pays 19.50 dollars for a hat.", r".* 19,50 .*Hut.*"),
        ("A sign says www.example.org/help.", r".*www\.example\.org/help.*"),
        ("He is a nurse.", r"Er ist (ein )?Krankenpfleger\."),
        ("door closes", r"(Die )?Tür schließt( sich)?"),
        ("Happy birthday!", r".* zum Geburtstag!"),
        ("🙂", "🙂"),
        ("...", r"\.\.\."),
        ("\u200b", ""),
    ],
)
def test_what_a_new_user_types(everyday, line, german):
    [found] = everyday.translate([line])
    assert re.fullmatch(german, found), found


def test_a_paragraph_keeps_every_sentence(everyday):
    sentences = ["I am tired.", "Where is my dog?", "It costs 12 euros."]
    alone = " ".join(everyday.translate(sentences))
    assert everyday.translate([" ".join(sentences * 50)]) == [
        " ".join([alone] * 50)
    ]


def test_the_rules_for_typed_sentences_can_fail():
    case = {"typed": "37 dogs", "rules": "#37 & hund & =a@b"}
    assert typed.passes(case, "37 Hunde a@b")
    for wrong in ("377 Hunde a@b", "37 Hunde A@b", "37 Hund Hund Hund a@b"):
        assert not typed.passes(case, wrong)


@pytest.mark.slow
@pytest.mark.download
def test_it_scores_what_is_recorded(everyday):
    said = recorded("everyday")["results"]["everyday"]
    english, german = zip(*multi30k("test2016"), strict=True)
    found = sacrebleu.corpus_bleu(everyday.translate(english), [german]).score
    assert found == pytest.approx(said["multi30k"]["bleu"]["score"], abs=0.1)
    for name, kind in typed.by_kind(everyday, "final").items():
        assert kind["passed"] == said["typed"][name]["passed"]


@pytest.mark.slow
@pytest.mark.download
def test_the_mix_drops_a_sentence_of_any_test_set():
    tests = [public_test_set("tatoeba"), public_test_set("newstest2014")]
    tests += [multi30k("test2016"), *corpus.validation_sets().values()]
    planted = [
        pair
        for pairs in tests
        for english, german in pairs[::97]
        for pair in [(english.upper(), "Anders."), ("Other.", f"{german}!")]
    ]
    planted += [("happy birthday", "x"), ("Where is my dog?", "x")]
    news = teacher.news()
    kept = corpus.allowed({"planted": planted, "news": news})
    assert kept["planted"] == [] and len(kept["news"]) > 0.95 * len(news)
    assert not letters(kept["news"]) & letters(sum(tests, []))


@pytest.mark.parametrize(
    "english, german, fault",
    [
        ("Oil is dear in 2019.", "<unk>l ist 2019 teuer.", None),
        ("See section four.", "Siehe <unk> vier.", "unknown character"),
        ("Wash the oxen well.", "Wasche die <unk>chsen.", "unknown character"),
        ("The old cart broke.", "Der old cart broke.", "English copied"),
        ("He came, and she left.", "Er kam, und sie ging", "cut short"),
        ("He came, and then she left.", "Er kam.", "cut short"),
        (
            "It is a big dog.",
            "Es ist ein ein ein Hund.",
            "too long or looping",
        ),
        ("It has 87 rooms.", "Es hat 78 Zimmer.", "number changed"),
        ("It has 1,500 rooms.", "Es hat 1.500 Zimmer.", None),
        ('He said "no" to it.', "Er sagte nein dazu.", "marks changed"),
    ],
)
def test_the_teachers_faults_are_found(english, german, fault):
    dropped = Counter()
    known = filters.stems(["Öl und Ärger"])
    kept = filters.filtered([(english, german)], known, dropped)
    assert [*dropped] == [fault] * bool(fault)
    assert kept == [(english, german.replace("<unk>", "Ö"))] * (not fault)


def test_a_model_with_more_layers_starts_as_good_with_trained_units():
    old = Translator.shipped("transformer", "cpu")
    model = grow.grown(old, old.tokenizer, 7).eval()
    assert len(model.encoder) == model.config.encoder_layers == 7
    pairs = [each.pair for each in phrasebook.generate(40, max_length=7)]
    batch = make_batch(list(Encoded(pairs, old.tokenizer)))
    with torch.no_grad():
        ratio = batch_loss(model, batch) / batch_loss(old.model, batch)
    assert 0.95 < ratio < 1.05
    trained = [layer.feed_forward.expand.weight for layer in old.model.encoder]
    for layer in model.encoder:
        assert any(map(layer.feed_forward.expand.weight.equal, trained))


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="links packages into place")
def test_the_training_script_resumes_and_promotes_only_the_better(tmp_path):
    """It has only packages that a GPU server has, no data and no network."""
    needs = "torch numpy sentencepiece sacrebleu safetensors tqdm pytest"
    bare = Environment(tmp_path, tmp_path, needs.split())
    assert not [*bare.packages.glob("nb*"), *bare.packages.glob("pooch*")]
    weights = tmp_path / "models" / "everyday" / "model.safetensors"
    result = tmp_path / "results" / "train_everyday.json"
    pairs = [each.pair for each in phrasebook.generate(400, max_length=7)]
    train = shards.write("train", pairs[20:], tmp_path)
    manifest = {
        "train": {"phrasebook": train | {"repeats": 2}},
        "validation": {"phrasebook": shards.write("v", pairs[:20], tmp_path)},
        "dropped_from_teacher": {},
    }
    (tmp_path / shards.MANIFEST).write_text(json.dumps(manifest))

    def run(out, *more):
        command = [bare.python, "-m", "tests.tiny_gpu_run", "--device", "cpu"]
        command += ["--out", tmp_path / out, "--corpus", tmp_path, *more]
        command += ["--models", weights.parents[1], "--results", result.parent]
        offline = {"TRANSFORMER_LAB_DATA": str(tmp_path / "nothing")}
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=bare.variables | offline,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    # With a GPU's settings, it chooses the steps, and keeps them on resuming.
    timed = "--gpu-settings", "--seconds=0.05"
    status, said = run("poor", *timed, "--interrupt")
    assert status == 75, said
    status, said = run("poor", *timed)
    assert status == 0 and "Resuming after step" in said, said
    assert not weights.exists(), "it is worse than the package's own"
    assert (tmp_path / "poor" / result.name).exists()

    shutil.copytree(tmp_path / "poor", weights.parent)
    status, said = run("good", "--steps=120", "--from", tmp_path / "poor")
    assert status == 0, said
    shipped = Translator.load(weights.parent)
    assert shipped.conventions and len(shipped.config["runs"]) == 2
    validation = json.loads(result.read_text())["results"]["validation"]
    assert validation["in_8_bits"]["mean"] > validation["to_beat"]["mean"]

    good = weights.read_bytes(), result.read_bytes()
    assert run("poor", *timed)[0] == 0
    assert (weights.read_bytes(), result.read_bytes()) == good
