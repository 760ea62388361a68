"""A hand mark belongs to the answer that was marked."""

import shutil
from functools import partial

import pytest

from tests.teaching.classroom import (
    FULL,
    HALVED,
    MARK,
    PART,
    RIGHT,
    WRONG,
    notebook,
    put,
    rows_of,
    save_rows,
    zipped,
)
from tools import ROOT
from transformer_lab.errors import LabError
from transformer_lab.teaching import autograder, grade
from transformer_lab.teaching.notebooks import ANSWER

ATTENTION, NAME = "needs your attention", "attention_weights"


def essay(text):
    prompt = f"md {ANSWER.format('why')}\n{text}"
    return {"a.ipynb": notebook(MARK, RIGHT, HALVED, prompt)}


@pytest.fixture
def type_in(tmp_path):
    def type_in(sheet="m.csv", **cells):
        first, *rest = rows_of(tmp_path / sheet)
        save_rows(tmp_path / sheet, [first | cells, *rest])

    return type_in


def test_a_mark_is_flagged_when_its_code_changes(run, type_in):
    run({"a.ipynb": PART})
    type_in(attention_weights="0.5")
    other_answer = notebook(MARK, WRONG, HALVED + " + 1")
    assert run({"a.ipynb": other_answer})["a.ipynb"]["points"] == "0.5"
    for _ in range(2):
        row = run({"a.ipynb": FULL})["a.ipynb"]
        assert row[NAME] == row["points"] == ""
        assert "0.5 was for an earlier answer" in row[ATTENTION]
    type_in(attention_weights="3")
    row = run()["a.ipynb"]
    assert (row["points"], row[ATTENTION]) == ("4.5", "")
    assert run({"a.ipynb": PART})["a.ipynb"][NAME] == "0.5"


def test_a_changed_helper_changes_the_answer(run, type_in):
    answer = RIGHT.replace("0.5", "POWER")
    run({"a.ipynb": notebook(MARK, "POWER = 1", answer)})
    type_in(points="1")
    row = run({"a.ipynb": notebook(MARK, "POWER = 0.5", answer)})["a.ipynb"]
    assert row["points"] == "" and "earlier answer" in row[ATTENTION]


def test_an_old_written_sheet_marks_no_new_answer(run, type_in, tmp_path):
    run(essay("First."), written=True)
    old = (tmp_path / "m_written.csv").read_bytes()
    run(essay("Second."), written=True)
    put(tmp_path, {"m_written.csv": old})
    type_in("m_written.csv", points="2")
    row = run(written=True)["a.ipynb"]
    assert row["why"] == "" and "2 was for an earlier answer" in row[ATTENTION]


def test_the_newest_mark_counts_in_either_sheet(run, type_in):
    run = partial(run, written=True)
    run(essay("First."))
    type_in(why="0.5")
    assert run(essay("Second."))["a.ipynb"]["why"] == ""
    type_in("m_written.csv", points="2")
    assert run()["a.ipynb"]["points"] == "6.5"
    type_in(why="20")
    row = run()["a.ipynb"]
    assert row["points"] == "" and "20 is outside 0 to 2" in row[ATTENTION]
    type_in(why="1")
    type_in("m_written.csv", points="1.5")
    with pytest.raises(LabError, match="disagree on why of a.ipynb"):
        run()


def test_deleted_rows_lose_nothing(run, type_in, tmp_path):
    run(essay("First."), written=True)
    type_in(halved="1", adjustment="-1", comment="Late.")
    type_in("m_written.csv", points="2", comment="Good.")
    run(written=True)
    for path in (tmp_path / "m.csv", tmp_path / "m_written.csv"):
        path.write_bytes(path.read_bytes().splitlines()[0])
    row = run(written=True)["a.ipynb"]
    assert (row["points"], row["comment"]) == ("5", "Late.")
    assert rows_of(tmp_path / "m_written.csv")[0]["comment"] == "Good."


def test_entering_marks_runs_only_new_code(run, type_in, monkeypatch):
    run({"a.ipynb": PART, "b.ipynb": FULL})
    ran, real = [], autograder.run

    def counted(job, *rest):
        ran.append(job.work.file)
        return real(job, *rest)

    monkeypatch.setattr(autograder, "run", counted)
    type_in(attention_weights="1")
    assert run()["a.ipynb"]["points"] == "2.5" and not ran
    run({"a.ipynb": PART, "b.ipynb": notebook(MARK, RIGHT)})
    assert ran == ["b.ipynb"]


def test_an_adjustment_leaves_the_total_following(run, type_in, tmp_path):
    run({"a.ipynb": PART})
    type_in(adjustment="-10%")
    assert run()["a.ipynb"]["points"] == "1.35"
    assert run({"a.ipynb": FULL})["a.ipynb"]["points"] == "4.05"
    assert "-10%" in (tmp_path / "m_feedback/a.ipynb.txt").read_text()
    for change, total in [("+1", "5.5"), ("-9", "0"), ("", "4.5")]:
        type_in(adjustment=change)
        assert run()["a.ipynb"]["points"] == total
    type_in(adjustment="a day")
    with pytest.raises(LabError, match="adjustment of a.ipynb is 'a day'"):
        run()


def test_a_mark_follows_a_file_that_the_roster_matches(run, type_in):
    run({"hw_ann_ash.ipynb": PART})
    type_in(attention_weights="1", seat="7")
    [row] = run(roster="Name\nAnn Ash").values()
    assert (row["student"], row["points"], row["seat"]) == (
        "Ann Ash",
        "2.5",
        "7",
    )


@pytest.fixture
def old(tmp_path):
    """What version 0.3.0 wrote, with edits from before and after its last run.

    m_as_regraded.csv is the sheet that it then made of these.
    """
    folder = tmp_path / "old"
    shutil.copytree(ROOT / "tests/fixtures/grading_0_3_0", folder)

    def again():
        options = {"key": folder / "key", "roster": folder / "roster.csv"}
        grade(folder / "class.zip", folder / "m.csv", **options)
        return rows_of(folder / "m.csv")

    return folder, again


def test_an_assignment_and_sheets_of_0_3_0_open_whole(old):
    folder, again = old
    expected = rows_of(folder / "m_as_regraded.csv")
    # It had cut this answer short, so its mark was for another text.
    expected[1] |= {"why": "", "points": ""}
    expected[2]["why"] = ""  # not found, which it called 0
    expected[3]["points"] = ""  # awaits its written mark
    for _ in range(2):
        rows = again()
        for row, wanted in zip(rows, expected, strict=True):
            kept = wanted.keys() - {"notes", "run"}
            assert {c: row[c] for c in kept} == {c: wanted[c] for c in kept}
    assert "0.5 was for an earlier answer" in rows[1][ATTENTION]
    assert "Of what?" in (folder / "m_feedback/Ash, Ann (1).txt").read_text()
    upload = [row["Midterm"] for row in rows_of(folder / "m_canvas.csv")]
    assert upload == ["6.5", "5.5", "1", "2"]


def test_a_mark_of_0_3_0_is_flagged_if_the_verdict_changed(old):
    folder, again = old
    names = ["ashann_1_5", "birchbo_2_6", "cedarcy_3_7", "elmdi_4_8"]
    put(folder, {"class.zip": zipped({f"{n}_m.ipynb": FULL for n in names})})
    assert "2,5 was for an earlier answer" in again()[1][ATTENTION]
