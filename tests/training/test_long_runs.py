"""Stopping, resuming and sharing a run, and the folder that it may use."""

import errno
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import pytest
import torch

from transformer_lab import checkpoints, model_folder
from transformer_lab.data import phrasebook
from transformer_lab.data.corpora import Corpus
from transformer_lab.data.encoded import Encoded
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.errors import LabError
from transformer_lab.models import TransformerConfig
from transformer_lab.training import (
    Settings,
    loop,
    state,
    train_translator,
)
from transformer_lab.training.epochs import Parts
from transformer_lab.training.plan import Plan
from transformer_lab.training.recipes import Recipe

ROOT = Path(__file__).parents[2]
PAIRS = [s.pair for s in phrasebook.generate(40, max_length=8)]
CORPUS = Corpus(PAIRS[:-2], PAIRS[-2:])
# Every source of chance and every kind of state, over several epochs.
RECIPE = Recipe(
    model=TransformerConfig(350, 8, 2, 16, 1, 1, dropout=0.2),
    settings=Settings(
        steps=20, batch_tokens=200, optimiser="muon", average=12
    ),
    splitting=0.1,
    two_way=0.5,
)


def run(folder, corpus=CORPUS, **options):
    return train_translator(corpus, folder, RECIPE, device="cpu", **options)


def weights(folder):
    return (folder / model_folder.WEIGHTS).read_bytes()


def at_step(monkeypatch, step, action):
    real, calls = loop.training_step, []

    def call(learner, *arguments):
        calls.append(None)
        if len(calls) == step:
            action(learner)
        return real(learner, *arguments)

    monkeypatch.setattr(loop, "training_step", call)


def stop_at(folder, step, number=signal.SIGINT):
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, step, lambda _: signal.raise_signal(number))
        with pytest.raises(KeyboardInterrupt):
            run(folder, resume=True)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("My Drive") / "données, v2"
    run(folder)
    return folder


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_ends_as_an_unbroken_one(tmp_path, unbroken, number):
    for steps in (1, 4, 5, 10):  # the last stop falls on the last step
        stop_at(tmp_path, steps, number)
    assert (
        checkpoints.read(tmp_path / "checkpoint.pt")["state"]["place"][0] == 20
    )
    run(tmp_path, resume=True)
    assert weights(tmp_path) == weights(unbroken)
    assert {p.name for p in tmp_path.iterdir()} == set(model_folder.FILES)


@pytest.mark.slow
def test_a_run_killed_outright_ends_as_an_unbroken_one(tmp_path):
    # It writes a checkpoint at every step, so the kill may well cut one.
    script = (
        "import sys; from tests.training.test_long_runs import *;"
        f"torch.set_num_threads({torch.get_num_threads()});"
        "state.INTERVAL = 0; run(sys.argv[1], steps=100)"
    )
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    child = subprocess.Popen([sys.executable, "-c", script, killed], cwd=ROOT)
    while not (killed / "checkpoint.pt").exists() and child.poll() is None:
        time.sleep(0.01)
    time.sleep(0.1)
    child.kill()
    child.wait()
    assert not (killed / "config.json").exists()
    run(killed, steps=100, resume=True)
    run(whole, steps=100)
    assert weights(killed) == weights(whole)


def run_out_of_memory(update):
    raise torch.OutOfMemoryError("CUDA out of memory.")


def ask_the_cpu_for_too_much(update):
    torch.empty(2**55)


def poison(learner):
    learner.parameters[0].data.fill_(torch.nan)


@pytest.mark.parametrize(
    "fault, advice",
    [
        (run_out_of_memory, "--accumulate"),
        (ask_the_cpu_for_too_much, "--accumulate"),
        (poison, "lower learning rate"),
        ("full disk", "No space left.*make room"),
    ],
)
def test_a_failure_gives_advice_and_keeps_the_last_checkpoint(
    tmp_path, unbroken, fault, advice
):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    stop_at(tmp_path, 5)
    good = (tmp_path / "checkpoint.pt").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state, "INTERVAL", 0)
        if fault == "full disk":
            patch.setattr(os, "fsync", no_space)
        else:
            at_step(patch, 1, fault)
        with pytest.raises(LabError, match=advice):
            run(tmp_path, resume=True)
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [good]
    run(tmp_path, resume=True)
    assert weights(tmp_path) == weights(unbroken)


def test_a_run_is_not_resumed_with_other_data_or_settings(tmp_path):
    stop_at(tmp_path, 3)
    other = Corpus(CORPUS.train[1:], CORPUS.validation)
    for options, message in [
        ({}, "unfinished run.*--resume"),
        ({"resume": True, "corpus": other}, "other data"),
        ({"resume": True, "seed": 1}, "seed 0, not 1"),
        ({"resume": True, "steps": 7}, "steps unset, not 7"),
        ({"resume": True, "overwrite": True}, "not both"),
    ]:
        with pytest.raises(LabError, match=message):
            run(tmp_path, **options)


def test_a_damaged_or_newer_checkpoint_is_named(tmp_path):
    stop_at(tmp_path, 1)
    path = tmp_path / "checkpoint.pt"
    saved, content = checkpoints.read(path), path.read_bytes()
    for size in (0, 10, len(content) // 2):
        path.write_bytes(content[:size])
        with pytest.raises(LabError, match="truncated"):
            run(tmp_path, resume=True)
    torch.save({**saved, "format": 4}, path)
    with pytest.raises(LabError, match="newer"):
        run(tmp_path, resume=True)


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(LabError, match="other files, such as thesis.txt"):
        run(tmp_path, resume=True)
    with pytest.raises(LabError, match="Cannot use"):
        run(tmp_path / "thesis.txt")
    run(tmp_path, steps=1, overwrite=True)
    first = weights(tmp_path)
    with pytest.raises(LabError, match="finished model"):
        run(tmp_path, steps=1)
    run(tmp_path, steps=1, resume=True)
    assert weights(tmp_path) == first
    run(tmp_path, steps=2, overwrite=True)
    assert weights(tmp_path) != first
    assert (tmp_path / "thesis.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [*model_folder.FILES, "checkpoint.pt"])
def test_overwrite_replaces_only_what_we_wrote(tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(LabError, match=f"{name}.*another program"):
        run(tmp_path, steps=1, overwrite=True)
    assert [p.read_text() for p in tmp_path.iterdir()] == ['{"mine": true}']


def test_a_second_run_on_one_folder_is_refused(
    tmp_path, unbroken, monkeypatch
):
    refusals = []

    def intrude(_):
        with pytest.raises(LabError, match="Another run") as caught:
            run(tmp_path, steps=1, overwrite=True)
        refusals.append(caught)

    at_step(monkeypatch, 2, intrude)
    run(tmp_path)
    assert refusals and weights(tmp_path) == weights(unbroken)


def test_a_full_disk_leaves_the_old_model_whole(tmp_path, monkeypatch):
    run(tmp_path, steps=1)
    before, real = {p: p.read_bytes() for p in tmp_path.iterdir()}, os.fsync
    calls = []

    def fill_up(file):  # after the checkpoint, the weights and the tokenizer
        calls.append(real(file))
        if len(calls) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(LabError, match="config.json: No space"):
        run(tmp_path, steps=2, overwrite=True)
    assert {p: p.read_bytes() for p in before} == before


def test_a_checkpoint_with_a_zeroed_block_is_refused(tmp_path):
    stop_at(tmp_path, 2)
    path = tmp_path / "checkpoint.pt"
    table = checkpoints.read(path)["state"]["weights"]["embedding.weight"]
    block = table.numpy().tobytes()[:512]
    path.write_bytes(path.read_bytes().replace(block, bytes(512)))
    with pytest.raises(LabError, match="damaged"):
        run(tmp_path, resume=True)


def test_a_checkpoint_from_decomposed_text_still_resumes(tmp_path, capsys):
    """Format 1 was also written before text was given one spelling."""
    raw = Corpus([(s, normalize("NFD", t)) for s, t in PAIRS], [])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("transformer_lab.training.run.clean", str)
        patch.setattr("transformer_lab.data.encoded.clean", str)
        at_step(patch, 3, lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, raw)
    with pytest.raises(LabError, match="other data"):
        run(tmp_path, Corpus(PAIRS, []), resume=True)
    saved = checkpoints.read(tmp_path / "checkpoint.pt")
    names = "model", "settings", "length_penalty"  # all that 0.1.0 wrote
    plan = {name: saved["plan"][name] for name in names}
    plan["variation"] = {"splitting": 0.1, "two_way_epochs": 1}
    torch.save(saved | {"format": 1, "plan": plan}, tmp_path / "checkpoint.pt")
    tokenizer = run(tmp_path, Corpus(PAIRS, []), resume=True).tokenizer
    assert "Resuming after step 3" in capsys.readouterr().out
    for (_, composed), (_, decomposed) in zip(PAIRS, raw.train, strict=True):
        assert tokenizer.encode(composed) == tokenizer.encode(decomposed)


def test_running_out_of_memory_while_building_gets_advice(tmp_path):
    huge = Recipe(model=TransformerConfig(350, 2**44), settings=Settings())
    with pytest.raises(LabError, match="Ran out of memory"):
        train_translator(CORPUS, tmp_path, huge, device="cpu")


def test_an_overlong_pair_is_dropped_and_counted(tmp_path, capsys):
    long = " ".join(["dog"] * 2000)
    run(tmp_path, Corpus([*PAIRS, (long, long)], []), steps=1)
    assert "Dropped 1 of 41 training pairs" in capsys.readouterr().out


def test_a_model_is_never_replaced_by_its_own_fine_tuning(tmp_path):
    start = run(tmp_path, steps=1)
    before = weights(tmp_path)
    with pytest.raises(LabError, match="starts from"):
        run(tmp_path, start=start, overwrite=True)
    assert weights(tmp_path) == before


def test_fine_tuning_keeps_a_hook_and_leaves_the_start_alone(tmp_path):
    start, calls = run(tmp_path / "start", steps=1), []
    start.model.register_forward_hook(lambda m, *_: calls.append(m.training))
    before = start.model.embedding.weight.clone()
    run(tmp_path / "tuned", start=start, steps=3)
    assert sum(calls) == 3 and torch.equal(
        start.model.embedding.weight, before
    )


@pytest.mark.parametrize("typed", [False, True])
def test_a_run_in_parts_is_the_same_with_workers_and_stops(
    tmp_path, monkeypatch, typed
):
    monkeypatch.setattr("transformer_lab.training.plan.PART", 13)
    monkeypatch.setitem(globals(), "RECIPE", replace(RECIPE, typed=typed))
    run(tmp_path / "alone")
    if sys.platform == "linux":
        monkeypatch.setattr(
            "transformer_lab.training.run.spare_workers", lambda *_: 1
        )
    stop_at(tmp_path / "helped", 7)
    saved = checkpoints.read(tmp_path / "helped" / checkpoints.NAME)
    assert saved["plan"]["parts"] == 3
    run(tmp_path / "helped", resume=True)
    assert weights(tmp_path / "helped") == weights(tmp_path / "alone")


def test_an_epochs_parts_hold_every_pair_once(tmp_path):
    stop_at(tmp_path, 1)
    saved = checkpoints.read(tmp_path / checkpoints.NAME)
    plan = Plan.from_stored(saved["plan"])
    plan = replace(plan, parts=3, splitting=0, two_way_epochs=0)
    tokenizer = Tokenizer(saved["tokenizer"].numpy().tobytes())
    parts = Parts(plan, tokenizer, Encoded(PAIRS, tokenizer))
    second_epoch = [e for n in (3, 4, 5) for group in parts(n) for e in group]
    expected = [tuple(map(tokenizer.encode, pair)) for pair in PAIRS]
    assert sorted(second_epoch) == sorted(expected)
