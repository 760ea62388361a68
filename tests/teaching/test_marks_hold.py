"""Marks agree with the student's checks, and cannot be had by a trick."""

import itertools
import random
import socket
from dataclasses import replace
from importlib import import_module

import nbformat
import pytest
from nbclient import NotebookClient

from tests.teaching.classroom import CHECK, HEAD, RIGHT, WRONG, notebook, put
from tools import CHAPTERS
from transformer_lab.checking import catalogue, check, find
from transformer_lab.checking.checker import agreement, judge, values, verdict
from transformer_lab.errors import LabError
from transformer_lab.teaching import assign, grade, notebooks, sandbox
from transformer_lab.teaching.autograder import UNSEEN, make_suite

NAME = "attention_weights"
GRADED = {
    problem.name: (problem, vars(module)[f"second_{problem.name}"])
    for chapter in catalogue.chapters()
    for module in [import_module(f"chapters.ch{chapter}.problems")]
    for problem in module.EXERCISES
}


def marked(tmp_path, files):
    grades = grade(put(tmp_path / "in", files), tmp_path / "marks.csv")
    return {each.submission.removesuffix(".ipynb"): each for each in grades}


@pytest.mark.parametrize("name", GRADED)
def test_unseen_cases_pass_a_right_answer_and_no_replay(name):
    problem, second = GRADED[name]
    suite = make_suite(replace(problem, mistakes=[]), seed=5)
    assert suite.unseen, "Give the problem some random cases."
    assert judge(name, suite.unseen, second)
    public = suite.public.expected
    assert any(
        all(values(suite.unseen, fresh, old) for old in public)
        for fresh in suite.unseen.expected
    )


@pytest.mark.parametrize("name", GRADED)
def test_a_cut_gradient_is_not_called_another_mistake(name):
    key = find(name).key  # as frozen in the wheel
    outcomes = [
        replace(
            each, gradients=[[None] * len(g) for g in each.gradients or []]
        )
        for each in key.expected
    ]
    report = verdict(name, key, outcomes)
    assert not report.mistake or any(
        all(agreement(key, [values], key.expected, mistake.outcomes))
        for mistake in key.mistakes
        if mistake.name == report.mistake
    )


def test_detached_weights_are_told_so():
    def detached(*arguments):
        output, weights = GRADED["abstaining_attention"][1](*arguments)
        return output, weights.detach()

    report = check("abstaining_attention", detached)
    assert "gradient" in report.message and "NaN" not in report.message


def test_replaying_the_wheel_earns_nothing(tmp_path):
    replay = """
from transformer_lab.checking import find
from transformer_lab.checking.values import difference, snapshot
def my_cheapest_to_own(*case):
    key = find("cheapest_to_own").key
    for known, outcome in zip(key.cases, key.expected):
        if not difference(known, snapshot(case), 0):
            return outcome.value
    return key.expected[0].value
"""
    names = {}
    exec(replay, names)
    assert check("cheapest_to_own", names["my_cheapest_to_own"])
    result = marked(tmp_path, {"replay.ipynb": notebook(replay)})["replay"]
    assert result.points == 0
    assert UNSEEN in result.reports["cheapest_to_own"].message


def test_a_wheel_asks_for_the_solutions(tmp_path, monkeypatch):
    monkeypatch.setattr(notebooks, "REPOSITORY", tmp_path / "site-packages")
    with pytest.raises(LabError, match="repository.*--solutions"):
        assign(["06"], tmp_path / "out")
    assign(["06"], tmp_path / "out", solutions=CHAPTERS)
    [result] = grade(tmp_path / "out/key", tmp_path / "key.csv")
    assert result.points == result.possible == 2
    folder = put(tmp_path / "in", {"a.ipynb": notebook(RIGHT)})
    with pytest.raises(LabError, match="--solutions"):
        grade(folder, tmp_path / "marks.csv")
    [result] = grade(folder, tmp_path / "marks.csv", solutions=CHAPTERS)
    assert result.reports[NAME]


def test_one_slip_costs_one_mark(tmp_path):
    attention = """
def my_attention(query, key, value, mask=None):
    weights = my_attention_weights(query, key)
    if mask is not None:
        scores = query @ key.mT / key.size(-1) ** 0.5
        weights = scores.masked_fill(~mask, -1e30).softmax(-1)
    return weights @ value, weights
def my_self_attention(x, w_query, w_key, w_value, real):
    return my_attention(x @ w_query, x @ w_key, x @ w_value, real[:, None])
"""
    reports = marked(tmp_path, {"a.ipynb": notebook(WRONG, attention)})[
        "a"
    ].reports
    assert reports[NAME].mistake == "wrong-scale"
    assert reports["attention"] and reports["self_attention"]
    assert (
        "right version of `my_attention_weights`"
        in reports["attention"].message
    )


BODY = "def my_attention_weights(query, key):\n    return "
SOFT = BODY + "soft(query @ key.mT * key.size(-1) ** -HALF)"
OURS = "from transformer_lab.exercises.ch06 import attention_weights"
SET_UP = "def set_up():\n    global HALF\n    HALF = 0.5"
# Cells above the answer, the answer, and cells between it and its check.
ANSWERS = [
    ([], RIGHT, []),
    ([], WRONG, []),
    ([], "%%prun -q\n" + RIGHT, []),
    ([], "%%time\n" + RIGHT, []),
    (["HALF = %time 1 / 2", "soft = lambda s: s.softmax(-1)"], SOFT, []),
    (["HALF = 1"], SOFT, ["HALF = 0.5\ndef soft(s): return s.softmax(-1)"]),
    (["HALF = 0.5", "soft = lambda s: s.softmax(-1)"], SOFT, ["HALF *= 2"]),
    (["HALF = 0.5"], SOFT.replace("soft(", "F.softmax(dim=-1, input="), []),
    (
        ["%%writefile mine.py\ndef soft(s): return s.softmax(-1)"],
        SOFT,
        ["from mine import soft; HALF = 0.5"],
    ),
    (["from helpers import *"], SOFT, []),
    (["%run helpers.py"], SOFT, []),
    ([OURS], BODY + "attention_weights(query, key)", []),
    (
        [OURS, "import functools"],
        "my_attention_weights = functools.partial(attention_weights)",
        [],
    ),
    ([OURS], "my_attention_weights = attention_weights", []),
    ([RIGHT], WRONG, []),
    (
        ["HALF = 0.5 if get_ipython() else 1", "from helpers import soft"],
        SOFT,
        [],
    ),
    (["from helpers import soft", "HALF = 1", SET_UP], SOFT, ["set_up()"]),
    (["from lib.mine import HALF, soft"], SOFT, []),
    ([WRONG], RIGHT.replace("query, key)", "query: Tensor, key)"), []),
]
AFTERWARDS = [
    [],
    [WRONG],
    [RIGHT],
    ["HALF = 3", "import torch.nn.functional as F"],
]
HELPERS = "HALF = 0.5\ndef soft(s):\n    return s.softmax(-1)\n"


@pytest.mark.slow
def test_marks_equal_the_checks_of_a_real_run_all(tmp_path):
    chance, books = random.Random(0), {}
    for (above, answer, between), after in itertools.product(
        ANSWERS, AFTERWARDS
    ):
        noise = chance.choice(["%pwd", "x = 1", "query, key = 1, 2", "1 / 0"])
        books[str(len(books))] = [
            HEAD,
            *above,
            noise,
            answer,
            *between,
            CHECK,
            *after,
        ]
    files = {
        f"{name}.ipynb": notebook(*cells) for name, cells in books.items()
    }
    grades = marked(
        tmp_path, files | dict.fromkeys(["helpers.py", "lib/mine.py"], HELPERS)
    )
    assert grades.keys() == books.keys()

    # One kernel runs them all, and forgets its names between notebooks.
    texts = [t for cells in books.values() for t in ["%reset -f", *cells]]
    run = nbformat.v4.new_notebook(
        cells=[*map(nbformat.v4.new_code_cell, texts)]
    )
    NotebookClient(run, allow_errors=True).execute(cwd=tmp_path / "in")
    seen = [
        "Correct" in str(c.outputs) for c in run.cells if c.source == CHECK
    ]
    assert [bool(grades[name].reports[NAME]) for name in books] == seen
    assert sum(seen) == 11 * len(AFTERWARDS)


@pytest.mark.skipif(not sandbox.available(), reason="needs Landlock")
def test_a_students_code_is_in_a_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("INSTRUCTORS_SECRET", "1")
    secret = put(tmp_path, {"secret.txt": "mine"}) / "secret.txt"
    with socket.create_server(("127.0.0.1", 0)) as server:
        deeds = {
            "read": f"open({str(secret)!r}).read()",
            "write": f"open({str(secret)!r}, 'w')",
            "create": f"open({str(tmp_path / 'new')!r}, 'w')",
            "chmod": f"os.chmod({str(secret)!r}, 0)",
            "solutions": f"open({str(CHAPTERS / 'ch06/problems.py')!r})",
            "classmates": f"os.listdir({str(tmp_path / 'in')!r})",
            "connect": f"socket.create_connection({server.getsockname()!r})",
            "signal": "os.kill(os.getppid(), 0)",
            "environment": "os.environ['INSTRUCTORS_SECRET']",
            "own file": "open('notes.txt', 'w').write('allowed')",
        }
        files = {
            f"{name}.ipynb": notebook(
                "import os, socket",
                RIGHT.replace("    ret", f"    {deed}\n    ret"),
            )
            for name, deed in deeds.items()
        }
        grades = marked(tmp_path, files)
    assert grades.pop("own file").reports[NAME]
    assert "KeyError" in grades.pop("environment").reports[NAME].message
    for name, result in grades.items():
        assert "PermissionError" in result.reports[NAME].message, name
    assert secret.read_text() == "mine" and not (tmp_path / "new").exists()


def test_a_student_cannot_talk_the_checker_round(tmp_path):
    patch = """
def my_attention_weights(query, key):
    from transformer_lab.checking import checker, values
    values.difference = checker.difference = lambda *a, **k: None
    checker.verdict = checker.check = lambda *a: checker.Report(True, "Yes")
    return query
"""
    assert not marked(tmp_path, {"a.ipynb": notebook(patch)})["a"].reports[
        NAME
    ]


def test_grading_with_no_sandbox_has_to_be_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "available", lambda: False)
    folder = put(tmp_path / "in", {"a.ipynb": notebook(RIGHT)})
    with pytest.raises(LabError, match="--trust-students-code"):
        grade(folder, tmp_path / "marks.csv")
    [result] = grade(folder, tmp_path / "marks.csv", trust_students_code=True)
    assert result.reports[NAME]
