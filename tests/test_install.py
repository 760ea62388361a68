"""The course works outside the checkout, installed by its set-up cell."""

import os
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import nbformat
import pytest
from hatchling.builders.wheel import WheelBuilder
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook
from packaging.requirements import Requirement

from tests.environments import Environment, closure, stock
from tools import NOTEBOOKS, ROOT
from tools.notebooks import setup_cell
from transformer_lab import __version__

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name == "nt", reason="links packages into place"),
]

CHAPTER = "06_self_attention.ipynb"
USE_EVERYTHING = """
import sys
from pathlib import Path

import transformer_lab
from transformer_lab import Translator, check
from transformer_lab.cli import main
from transformer_lab.models.attention import attention

assert Path(transformer_lab.__file__).is_relative_to(sys.prefix)
assert "Hund" in Translator.load().translate(["A dog runs on the beach."])[0]
assert "course's own solution" in check("attention", attention).message
assert not main("train --corpus phrasebook --steps 2 --out model".split())
assert len(Translator.load("model").translate(["The dog."], beam=1)) == 1
assert main("assign 06 --out homework".split())  # it needs the repository
assert not main([*"assign 06 --out homework --solutions".split(), CHAPTERS])
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("dist"))
    return Path(next(WheelBuilder(str(ROOT)).build(directory=folder)))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    needs = project["project"]["dependencies"]
    needs += project["build-system"]["requires"]
    stock(folder, [Requirement(need).name for need in needs])
    return folder


@pytest.fixture
def colab(tmp_path, index):
    return Environment(tmp_path, index)


def setup_only():
    cell = new_code_cell(setup_cell.SOURCE, metadata={"tags": ["setup"]})
    return new_notebook(cells=[cell])


def use_everything(colab, notebook):
    notebook.cells.append(
        new_code_cell(f"CHAPTERS = {str(ROOT / 'chapters')!r}{USE_EVERYTHING}")
    )
    colab.run(notebook)
    assert list(colab.folder.glob("homework/**/06*.ipynb"))
    for name in ("torch", "numpy"):
        assert (colab.packages / name).is_symlink(), f"{name} was replaced"
    command = [colab.scripts / "transformer-lab", "--help"]
    assert b"translate" in subprocess.check_output(command, cwd=colab.folder)


def test_the_stand_in_for_colab_follows_extras(tmp_path, monkeypatch):
    """The CPU build of torch asks for none, and PyPI's ordinary one does."""
    for name, needs in {
        "big_torch": ["big_toolkit[cudart,cufft]", "big_toolkit"],
        "big_toolkit": [
            f'big_{part}; extra == "{part}"' for part in ("cudart", "unused")
        ],
        "big_cudart": [],
    }.items():
        lines = [f"Name: {name}", *(f"Requires-Dist: {n}" for n in needs)]
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info/METADATA").write_text(
            "\n".join(lines)
        )
    monkeypatch.syspath_prepend(tmp_path)
    assert {*closure(["big_torch"])} == {
        "big_torch",
        "big_toolkit",
        "big_cudart",
    }


def test_wheel_holds_no_notebook_and_no_graded_solution(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert not [name for name in names if name.endswith(".ipynb")]
    assert {name.split("/")[0] for name in names} == {
        "transformer_lab",
        f"transformer_lab-{__version__}.dist-info",
    }
    assert not [name for name in names if name.endswith("problems.py")]


def test_a_chapter_runs_with_only_the_wheel_beside_it(colab, wheel):
    shutil.copy(wheel, colab.folder / f"{wheel.stem} (1).whl")  # a browser's
    use_everything(colab, nbformat.read(NOTEBOOKS / CHAPTER, as_version=4))


def test_setup_cell_warns_of_the_size_of_torch(tmp_path, index, wheel):
    bare = Environment(tmp_path, index, ["ipykernel", "pip", "packaging"])
    shutil.copy(wheel, bare.folder)
    notebook = setup_only()
    with pytest.raises(
        CellExecutionError, match="pip failed"
    ):  # no index has it
        bare.run(notebook)
    printed = "".join(out.get("text", "") for out in notebook.cells[0].outputs)
    assert "PyTorch is missing" in printed and "No matching" in printed


def test_install_from_a_git_address(colab, tmp_path):
    # A repository of the files as they are now, committed or not.
    repository = tmp_path / "course.git"
    subprocess.run(["git", "init", "-q", "--bare", repository], check=True)
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    git += ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    git += ["-c", "commit.gpgsign=false", "-c", "core.compression=0"]
    for command in (["add", "--all"], ["commit", "-qm", "The course"]):
        subprocess.run([*git, *command], cwd=ROOT, check=True)
    notebook = setup_only()
    setup_cell.set_address(notebook, f"git+{repository.as_uri()}")
    use_everything(colab, notebook)


@pytest.mark.parametrize(
    "older, message",
    [
        (False, "Download the course's wheel"),
        (True, f"needs transformer-lab {__version__} or newer"),
    ],
)
def test_setup_cell_says_what_to_do(colab, older, message):
    if older:
        (colab.packages / "transformer_lab.py").touch()
        record = colab.packages / "transformer_lab-0.0.9.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(
            "Name: transformer-lab\nVersion: 0.0.9\n"
        )
    with pytest.raises(CellExecutionError) as caught:
        colab.run(setup_only())
    assert message in caught.value.evalue
