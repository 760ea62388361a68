"""The figures in the docs are those of the recorded runs."""

import json
import re
import shlex

import pytest

from experiments import recording
from tools import ROOT, pages
from tools.notebooks import course
from transformer_lab import cli
from transformer_lab.results import FOLDER, recorded
from transformer_lab.training import RECIPES
from transformer_lab.translator import SHIPPED


def exists(module):
    path = ROOT / module.replace(".", "/")
    return path.with_suffix(".py").is_file() or (path / "__main__.py").exists()


def test_generated_pages_have_not_drifted():
    assert not list(pages.stale()), "Run: python -m tools.pages"


def test_a_drifted_block_is_put_right():
    page = (
        "Text.\n<!-- syllabus Week 01,02* -->\n| 9999 |\n<!-- end -->\nMore."
    )
    first, second = course.chapters()[1:3]
    study = first.study_minutes + second.study_minutes
    mended = pages.filled(page)
    assert "9999" not in mended and mended.endswith("-->\nMore.")
    assert f"| {study} | {second.graded_minutes} |" in mended


def test_the_model_cards_quote_the_recorded_scores():
    scores = {
        name: [results["test2016"]]
        for name, results in recorded("shipped")["results"].items()
    }
    everyday = recorded("everyday")["results"]["everyday"]
    scores["everyday"] = [
        everyday[name] for name in ("tatoeba", "multi30k", "newstest2014")
    ]
    for name, results in scores.items():
        card = (SHIPPED / name / "README.md").read_text("utf-8")
        assert all(f"{each['bleu']['score']:.1f}" in card for each in results)


@pytest.mark.parametrize("name", sorted(p.stem for p in FOLDER.glob("*.json")))
def test_a_recorded_run_says_how_to_repeat_it(name):
    run = recorded(name)
    program, *words = shlex.split(run["command"])
    if program == "transformer-lab":
        assert cli.build_parser().parse_args(words).recipe in RECIPES
    else:
        assert (program, words[0]) == ("python", "-m") and exists(words[1])
    assert run["commit"] != "unknown" and run["hardware"] and run["seconds"]


def test_every_command_in_a_page_or_a_chapter_exists():
    kinds = "README.md book/**/*.md chapters/*/*.md notebooks/*.ipynb"
    kinds += " experiments/**/*.md experiments/**/*.py tools/**/*.py"
    kinds += " transformer_lab/assets/models/*/*.md .github/*/*.yml Makefile"
    command = re.compile(
        r"-m\s+((?:tools|experiments|transformer_lab)[.\w]*\w)"
    )
    found = {
        (module, path.name)
        for kind in kinds.split()
        for path in ROOT.glob(kind)
        for module in command.findall(path.read_text("utf-8"))
    }
    assert found and not [each for each in found if not exists(each[0])]


def test_a_run_records_its_module_and_is_not_repeated(tmp_path, monkeypatch):
    script = ROOT / "experiments" / "chapters" / "heads.py"
    monkeypatch.setattr("sys.argv", [str(script), "roles"])
    monkeypatch.setattr(recording, "RUNS", tmp_path)
    assert recording.kept("a/rate 0.1", lambda: [1]) == [1]
    assert recording.kept("a/rate 0.1", lambda: [2]) == [1]
    assert recording.kept("a/rate 0.2", lambda: [2]) == [2]
    recording.record("run", {}, 0.0, [0], folder=tmp_path)
    written = json.loads((tmp_path / "run.json").read_text("utf-8"))
    assert written["command"] == "python -m experiments.chapters.heads roles"
