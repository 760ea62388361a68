"""Several chapters, extra packages, sibling files, and Gradescope."""

import json
import os
import re
import subprocess
import sys
import zipfile

import nbformat
import pytest

from tests.teaching.classroom import EXAM, MINE, PART, put
from tools import ROOT
from transformer_lab.checking import catalogue
from transformer_lab.cli import build_parser
from transformer_lab.errors import LabError
from transformer_lab.teaching import assign, grade

SPLIT = "from shared.numbers import HALF\n" + MINE.replace("0.5", "HALF")


def test_chapters_and_own_questions_in_one_assignment(tmp_path):
    text = 'chapters = [7]\npackages = ["tabulate>=0.9"]\n' + EXAM
    files = {"a.toml": text, "mine.py": SPLIT, "other.py": "1 / 0"}
    source = put(tmp_path / "in", files | {"shared/numbers.py": "HALF = 0.5"})
    student, _ = assign(["06", source / "a.toml"], tmp_path / "out")
    source.rename(tmp_path / "moved")  # the key stands alone
    handout = nbformat.read(student, 4)
    nbformat.validate(handout)
    text = "\n".join(cell.source for cell in handout.cells)
    for name in ("attention_weights", "split_heads", "halved"):
        assert text.count(f"\ndef my_{name}(") == 1
    assert "`tabulate>=0.9`, and `.py` files" in text
    assert '%pip install -q "tabulate>=0.9"' in text and "HALF" not in text

    [result] = grade(tmp_path / "out/key", tmp_path / "m.csv")
    assert all(result.reports.values()), result.notes()
    # Two problems of each chapter, then 3 and 1.5, and 2 for the writing.
    assert (result.points, result.possible) == (8.5, 10.5)


def test_packages_are_checked(tmp_path):
    put(tmp_path, {"a.toml": 'packages = ["a; b"]' + EXAM, "mine.py": MINE})
    with pytest.raises(LabError, match="write 'a; b' like"):
        assign([tmp_path / "a.toml"], tmp_path / "out")
    put(tmp_path, {"a.toml": 'packages = ["not-here>=1"]' + EXAM})
    assign([tmp_path / "a.toml"], tmp_path / "out")
    with pytest.raises(LabError, match="not-here>=1. Install it"):
        grade(tmp_path / "out/key", tmp_path / "m.csv")


def test_a_stub_cannot_use_a_sibling(tmp_path):
    stub = SPLIT.replace("my_halved(x)", "my_halved(x, by=HALF)")
    files = {"a.toml": EXAM, "mine.py": stub, "shared/numbers.py": "HALF = 1"}
    with pytest.raises(LabError, match="but not `shared`"):
        assign([put(tmp_path, files) / "a.toml"], tmp_path / "out")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="runs a shell script")
def test_gradescopes_autograder_always_writes_a_result(tmp_path):
    files = {"midterm.toml": 'packages = ["tabulate"]' + EXAM, "mine.py": MINE}
    put(tmp_path, files | {"submission/m.ipynb": PART})
    assign([tmp_path / "midterm.toml"], tmp_path, gradescope=True)
    with zipfile.ZipFile(tmp_path / "key/autograder.zip") as archive:
        archive.extractall(tmp_path / "source")
    needs = (tmp_path / "source/requirements.txt").read_text()
    assert "ipython" in needs and "tabulate" in needs
    subprocess.run(["bash", "-n", tmp_path / "source/setup.sh"], check=True)

    def results():
        variables = os.environ | {"AUTOGRADER": str(tmp_path)}
        script = tmp_path / "source/run_autograder"
        subprocess.run(["bash", script], env=variables, check=True)
        return json.loads((tmp_path / "results/results.json").read_text())

    assert "not your mark" in results()["output"]  # there is no Python yet
    (tmp_path / "venv").symlink_to(sys.prefix)  # in place of setup.sh's
    found = results()
    marks = [(t["name"], t["score"], t["max_score"]) for t in found["tests"]]
    assert marks == [("attention_weights", 0, 3), ("halved", 1.5, 1.5)]
    assert found["score"] == 1.5 and "too sharp" in found["tests"][0]["output"]


@pytest.mark.parametrize("page", ["guide", "grading", "project"])
def test_the_instructors_commands_work_as_written(page):
    text = (ROOT / f"book/instructors/{page}.md").read_text("utf-8")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", text)
    commands = [line.split() for b in blocks for line in b.strip().split("\n")]
    assert commands
    for program, *arguments in commands:
        assert program == ".venv/bin/transformer-lab"  # as `make` installs it
        for name in vars(build_parser().parse_args(arguments)).get(
            "chapters", []
        ):
            assert name in catalogue.chapters() or (ROOT / name).is_file()
