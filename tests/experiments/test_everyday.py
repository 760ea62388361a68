"""The everyday model: its data, its weights, and the script that makes it."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest
import sacrebleu

from experiments.weights import typed
from tests.environments import Environment
from tools import ROOT
from transformer_lab import Translator
from transformer_lab.data.corpora import load_corpus, multi30k, public_test_set
from transformer_lab.data.downloads import fetch
from transformer_lab.results import recorded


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
    corpus, test = load_corpus(name), public_test_set("tatoeba")
    assert len(test) == 10_000 and len(corpus.train) > 157_000
    text = zipfile.ZipFile(fetch("tatoeba/deu-eng.zip")).read("deu.txt")
    published = {tuple(row.split("\t")) for row in text.decode().split("\n")}
    assert sum(pair in published for pair in test) == 5707  # the danger

    if name == "everyday":
        for split in ("test2016", "test2017", "mscoco"):
            test += multi30k(split)
    training = letters(corpus.train)
    assert not training & letters(test)
    assert not training & letters(corpus.validation)
    assert not letters(corpus.validation[:1500]) & letters(test)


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
@pytest.mark.skipif(os.name == "nt", reason="links packages into place")
def test_the_training_script_resumes_and_promotes_only_the_better(tmp_path):
    needs = "torch numpy sentencepiece sacrebleu safetensors tqdm pooch pytest"
    bare = Environment(tmp_path, tmp_path, needs.split())
    assert not [p for p in bare.packages.glob("*") if p.name.startswith("nb")]
    weights = tmp_path / "models" / "everyday" / "model.safetensors"
    result = tmp_path / "results" / "train_everyday.json"

    def run(out, steps, *more):
        command = [bare.python, "-m", "tests.tiny_gpu_run", "--device", "cpu"]
        command += ["--out", tmp_path / out, "--steps", str(steps), *more]
        command += ["--models", weights.parents[1], "--results", result.parent]
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=bare.variables,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    status, said = run("good", 150, "--interrupt")
    assert status == 75 and not weights.exists(), said
    status, said = run("good", 150)
    assert status == 0 and "Resuming after step" in said, said
    assert Translator.load(weights.parent).conventions
    good = weights.read_bytes(), result.read_bytes()

    assert run("poor", 2)[0] == 0
    assert (weights.read_bytes(), result.read_bytes()) == good

    shutil.copytree(tmp_path / "poor", weights.parent, dirs_exist_ok=True)
    assert run("good", 150)[0] == 0
    assert weights.read_bytes() == good[0]
    results = json.loads(result.read_text())["results"]
    assert results["promoted"] and results["validation_bleu_to_beat"] < 5
