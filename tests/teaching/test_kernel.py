"""What passes in Jupyter earns its point."""

import json

import pytest

from tests.teaching.classroom import CHECK, HEAD, RIGHT, WRONG, notebook, put
from transformer_lab.teaching import assign, grade, supervisor
from transformer_lab.teaching.notebooks import tagged, text_of

NAME = "attention_weights"
POWERED = RIGHT.replace("** 0.5", "** POWER")
STUB = "<the handout's own stub>"
NOTEBOOKS = {
    "get_ipython": [
        "IN_COLAB = 'google.colab' in str(get_ipython())",
        "POWER = 0.5 if IN_COLAB else 1 / 2",
        POWERED,
    ],
    "global": [
        "POWER = 1\ndef setup():\n    global POWER\n    POWER = 0.5",
        "setup()",
        POWERED,
    ],
    "sub-folder": ["from lib.mine import POWER", POWERED],
    "on the path": [
        "import sys; sys.path.append('lib')\nimport os, mine",
        "POWER = mine.POWER",
        POWERED,
    ],
    "alias": ["T = []\nU = T\nU.append(0.5)", "POWER = T[0]", POWERED],
    "exec": ["exec('POWER = 0.5')", POWERED],
    "await": ["async def f(): return 0.5", "POWER = await f()", POWERED],
    "captured": [f"%%capture\n{RIGHT}"],
    "magics": [f"%load_ext a\n!ls\n%pip install b\nlen?\n{RIGHT}"],
    "indented": ["  " + RIGHT.replace("\n", "\r\n  ")],
    "helper below": [POWERED, "POWER = 0.5"],
    "above the stub": [RIGHT, STUB, CHECK],
    "below its check": [STUB, CHECK, RIGHT],
    "later experiment": [RIGHT, CHECK, WRONG],
    "another name": [
        RIGHT.replace("my_attention_weights", "g"),
        STUB,
        f"assert check('{NAME}', g).passed",
    ],
    "trouble beside it": [f"1 / 0\nimport no_such\n{RIGHT}", "\0"],
    "hang beside it": [f"POWER = 0.5\nwhile True: pass\n{POWERED}"],
    "death above it": ["import os\nos._exit(1)", "exit()", RIGHT],
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("kernel")
    student, _ = assign(["06"], root)
    cells = json.loads(student.read_bytes())["cells"]
    [place] = [n for n, c in enumerate(cells) if tagged(c, "exercise") == NAME]
    stub = text_of(cells[place])
    files = {
        f"{name}.ipynb": notebook(
            HEAD, *(t.replace(STUB, stub) for t in texts)
        )
        for name, texts in NOTEBOOKS.items()
    }

    def handout(name, answer):
        own = [*cells]
        own[place] = own[place] | {"source": answer}
        files[f"{name}.ipynb"] = json.dumps({"cells": own})

    # The chapter sets `bank_query` in a loop, which is skipped at first.
    handout(
        "needs the chapter", POWERED.replace("POWER", "(len(bank_query) / 4)")
    )
    # The chapter's training stands above this answer, and would define it.
    cells.append({"cell_type": "code", "source": ""})
    place = -1
    handout(
        "no training",
        "POWER = 1 if 'models' in globals() else 0.5\n" + POWERED,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor, "CPU_SECONDS", 1.5)
        folder = put(root / "in", files | {"lib/mine.py": "POWER = 0.5"})
        grades = grade(folder, root / "m.csv", key=root / "key")
    return {each.submission.removesuffix(".ipynb"): each for each in grades}


@pytest.mark.parametrize("name", [*NOTEBOOKS, "needs the chapter"])
def test_the_answer_earns_its_point(graded, name):
    assert graded[name].reports[NAME], graded[name].notes()


def test_the_handouts_training_is_skipped(graded):
    assert graded["no training"].reports[NAME]


def test_a_helper_has_no_row_of_its_own(graded):
    assert len(graded) == len(NOTEBOOKS) + 2
