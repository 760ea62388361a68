"""The CTranslate2 engine, and the folder that is exported for it."""

import random
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from tests.data import typed_cases
from tests.data.test_typed import numbered_line
from tools import ROOT
from transformer_lab import Translator, ctranslate
from transformer_lab.cli import main
from transformer_lab.data.batches import make_batch
from transformer_lab.data.corpora import multi30k
from transformer_lab.errors import CutShort, LabError
from transformer_lab.metrics import score
from transformer_lab.models import Transformer, TransformerConfig
from transformer_lab.tokens import BOS, PAD, UNK
from transformer_lab.translator import SHIPPED

TINY = ROOT / "tests" / "fixtures" / "transformer_format_1"


@pytest.fixture(scope="module")
def engines():
    default = Translator.load(device="cpu")
    return default, Translator.load(device="cpu", engine="ctranslate2")


def untrained(**shape):
    tokenizer = Translator.load(TINY, "cpu").tokenizer
    torch.manual_seed(0)
    config = TransformerConfig(len(tokenizer), 16, 2, 24, 3, 2)
    model = Transformer(replace(config, **shape)).eval()
    for parameter in model.parameters():  # so that no two norms are alike
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model, tokenizer


@pytest.mark.parametrize("pre_norm", [True, False])
@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "none"])
def test_ctranslate2_computes_what_the_model_does(pre_norm, positions):
    model, tokenizer = untrained(pre_norm=pre_norm, positions=positions)
    source, target = [270, 280, 290, 265], [300, 275, 285]
    batch = make_batch([(source, target)])
    [logits] = model(batch.source, batch.target).detach()
    logits[:, [PAD, UNK, BOS]] = -torch.inf
    expected = logits.log_softmax(dim=-1).gather(1, batch.labels.T)[:, 0]
    library = ctranslate.Engine(model, tokenizer, "float32").library
    [found] = library.score_batch(
        [tokenizer.pieces(source)], [tokenizer.pieces(target)]
    )
    assert found.log_probs == pytest.approx(expected.tolist(), abs=1e-3)


def test_converting_leaves_the_model_as_it_was(engines):
    default, fast = (each.model.state_dict() for each in engines)
    assert all(torch.equal(default[name], fast[name]) for name in default)


def test_each_sentence_has_its_own_length_limit():
    translator = Translator(*untrained(), engine="ctranslate2")
    sources = [[270], [280] * 9]
    found = translator._engine.generate(sources, 1, 1.0)
    assert list(map(len, found)) == list(map(translator.limit, sources))
    with pytest.warns(CutShort):
        translator.translate(["The dog."], beam=1)


def test_typed_text_is_handled_alike(engines, monkeypatch):
    default, fast = engines
    rng = random.Random(0)
    lines = ["", "🙂", "  2) Hi {name}. Read **the book** first."]
    lines += [typed_cases.marked_line(rng) for _ in range(4)]
    numbered, tests = zip(*(numbered_line(rng) for _ in range(8)), strict=True)
    found = fast.translate_with_confidence([*lines, *numbered])
    assert [line.text for line in found[:2]] == lines[:2]
    assert re.fullmatch(r"  2\) .*\{name\}.*\*\*.*Buch\*\*.*", found[2].text)
    for kept, line in zip(tests, found[len(lines) :], strict=True):
        assert kept(line.text), line.text
    # Given the same ids, everything else is the same too.
    monkeypatch.setattr(default, "_search", fast._search)
    assert default.translate_with_confidence([*lines, *numbered]) == found


@pytest.mark.slow
@pytest.mark.download
def test_it_scores_as_the_default_does():
    english, german = zip(*multi30k("validation"), strict=True)
    fast = Translator.shipped("transformer", "cpu", "ctranslate2")
    fast = fast.translate(english)
    ours = Translator.shipped("transformer", "cpu")
    default = ours.translate(english)
    ours._engine = ctranslate.Engine(ours.model, ours.tokenizer, "float32")
    exact = ours.translate(english)
    assert sum(map(str.__eq__, default, exact)) > 0.9 * len(english)
    # 8-bit arithmetic differs between processors. With only AVX2, 78% agree.
    assert sum(map(str.__eq__, default, fast)) > 0.7 * len(english)
    assert score(fast, german).bleu > score(default, german).bleu - 0.3


def test_the_manuals_program_runs_an_export_without_us(tmp_path):
    out = tmp_path / "my-engine"
    words = f"export --format ctranslate2 --model transformer --out {out}"
    assert main(words.split()) == main(words.split()) == 0
    manual = (ROOT / "book" / "cli.md").read_text("utf-8")
    [program] = re.findall(
        r"(?s)```python\n(import ctranslate2.*?)```", manual
    )
    absent = "import sys; sys.modules.update(transformer_lab=None, torch=None)"
    printed = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", f"{absent}\n{program}"],
        cwd=tmp_path,
        encoding="utf-8",
    )
    caption = Translator.shipped("transformer", "cpu")
    assert printed.splitlines() == caption.translate(["A dog runs."])
    size = (out / "model.bin").stat().st_size
    assert size < 1.5 * sum(p.numel() for p in caption.model.parameters())


def test_an_export_never_replaces_a_model_folder(tmp_path, capsys):
    folder = shutil.copytree(TINY, tmp_path / "model")
    words = f"export --format ctranslate2 --model {folder} --out {folder}"
    assert main(words.split()) == 1
    assert "would be lost" in capsys.readouterr().err
    for path in folder.iterdir():
        assert path.read_bytes() == (TINY / path.name).read_bytes()


def test_the_command_translates_a_file(tmp_path, capsys):
    (tmp_path / "text").write_text("A dog runs.\n\nTwo women sit.\n")
    words = f"translate {tmp_path}/text --model transformer --engine"
    assert main([*words.split(), "ctranslate2"]) == 0
    dog, blank, women = capsys.readouterr().out.splitlines()
    assert "Hund" in dog and not blank and "Frauen" in women


@pytest.mark.parametrize(
    "command",
    ["translate --engine ctranslate2", "export --format ctranslate2 --out x"],
)
@pytest.mark.parametrize(
    "model, cause",
    [
        (SHIPPED / "bahdanau", "only Transformers"),
        (TINY, "pip install ctranslate2"),
    ],
)
def test_what_cannot_run_gets_one_line(
    command, model, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    assert main([*command.split(), f"--model={model}"]) == 1
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_other_faults_are_explained():
    with pytest.raises(LabError, match="torch and ctranslate2, not 'onnx'"):
        Translator.load(TINY, engine="onnx")
    model, tokenizer = untrained(positions="learned", learned_length=4)
    with pytest.raises(LabError, match="CTranslate2 failed on cpu"):
        ctranslate.Engine(model, tokenizer).generate([[270] * 9], 1, 1.0)
