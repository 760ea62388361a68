"""Chapter 15 is marked on the questions that it was handed out with."""

import json

import pytest

from chapters.ch15 import problems as problems_15
from chapters.ch32 import problems as problems_32
from tests.teaching.classroom import notebook, put
from transformer_lab.checking import catalogue
from transformer_lab.teaching import grade

SOLVED = {
    each.name: each
    for each in [
        *catalogue.exercises("15"),
        *catalogue.exercises("32"),
        *problems_15.EXERCISES,
        *problems_32.EXERCISES,
    ]
}
EARLIER = ["rarest_counts", "orthogonal_step", "disagreement"]
NOW = ["early_stop", "rarest_counts", "without_leaks"]


@pytest.mark.parametrize(
    "format, with_key, practice, graded",
    [
        (1, False, EARLIER, ["split_rare_pieces"]),
        (2, False, EARLIER, ["split_rare_pieces", "swap_names"]),
        (2, True, EARLIER, ["split_rare_pieces", "swap_names"]),
        (3, False, NOW, ["split_rare_pieces", "missed_words"]),
    ],
)
def test_a_solved_handout_gets_full_marks(
    tmp_path, format, with_key, practice, graded
):
    cells = [
        f"<!-- transformer-lab assignment, format {format}, chapter 15 -->"
    ]
    for name in practice + graded:
        cells.append(f"{SOLVED[name].solution_source}\nmy_{name} = {name}")
    put(tmp_path, {"class/ada.ipynb": notebook(*cells)})
    questions = [{"name": name, "practice": True} for name in practice]
    questions += [{"name": name} for name in graded]
    key = {"format": format, "title": "15", "chapters": ["15"], "seed": 1}
    stored = json.dumps(key | {"questions": questions})
    put(tmp_path, {"key/assignment.json": stored})

    [result] = grade(
        tmp_path / "class",
        tmp_path / "grades.csv",
        key=tmp_path / "key" if with_key else None,
    )
    assert result.chapter == "15"
    assert list(result.reports) == practice + graded
    assert all(result.reports.values())
    assert result.points == result.possible == len(graded)
