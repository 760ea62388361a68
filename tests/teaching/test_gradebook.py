"""An instructor's own assignment, from a platform's zip to its import file."""

import zipfile
from functools import partial

import nbformat
import pytest
from nbclient import NotebookClient

from tests.teaching.classroom import (
    CHECK,
    ESSAY,
    EXAM,
    FULL,
    HALVED,
    MARK,
    MINE,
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
from transformer_lab.teaching import assign, grade, submissions


@pytest.mark.slow
def test_a_handout_shows_its_points_and_checks_the_instructors_problem(exam):
    student = nbformat.read(exam / "students/midterm.ipynb", 4)
    text = "\n".join(cell.source for cell in student.cells)
    assert "| `halved` | 1.5 |" in text and "(3 points)" in text
    assert "Compute the weights $A$" in text and "x * 0.5" not in text
    key = nbformat.read(exam / "key/midterm.ipynb", 4)
    NotebookClient(key).execute(cwd=exam)
    assert sum("Correct." in str(c.get("outputs")) for c in key.cells) == 2


@pytest.mark.parametrize(
    "change, words",
    [
        (("points = 3", "point = 3"), "`point`, which is none of"),
        (("points = 3", 'points = "3"'), "`points` cannot be '3'"),
        (("points = 3", "points = 0"), "above 0"),
        (('"halved"', '"atention"'), 'Did you mean "attention"'),
        (('"halved"', '"why"'), "a `name` of its own"),
        (("mine.py", "gone.py"), "Cannot read"),
        (('"Midterm"', "“Midterm”"), "not valid TOML"),
    ],
)
def test_a_faulty_assignment_file_is_explained(tmp_path, change, words):
    put(tmp_path, {"a.toml": EXAM.replace(*change), "mine.py": MINE})
    with pytest.raises(LabError, match=words):
        assign([tmp_path / "a.toml"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_final_project_can_be_assigned(tmp_path):
    student, _ = assign([ROOT / "book/instructors/project.toml"], tmp_path)
    text = student.read_text("utf-8")
    assert "my_searcher" in text and "class Attention" not in text
    assert "Your answer to `experiment`" in text


def test_canvas(run, tmp_path):
    roster = (
        "Student,ID,SIS User ID,SIS Login ID,Section,Midterm (77)\n"
        "    Points Possible,,,,,4.5\n"
        + "".join(
            f'"{name}, A",{n},s{n},u{n},One,\n'
            for n, name in enumerate(
                ["Ash", "Birch", "Cedar", "Elm", "Fir", "Oak"], 1
            )
        )
    )
    rows = run(
        {
            "asha_1_901_midterm.ipynb": FULL,
            "asha_1_902_photo.png": "not code",
            "bircha_LATE_2_903_my_work.zip": zipped(
                {"a/b.zip": zipped({"c.ipynb": PART})}
            ),
            "cedara_3_904_midterm.py": f"# {MARK}\n{RIGHT}",
            "elma_4_905_x.ipynb": notebook(
                MARK.replace("midterm", "quiz"), RIGHT
            ),
            "oaka_6_906_x.ipynb": ESSAY,
        },
        roster=roster,
    )
    by_name = {row["student"][:3]: row for row in rows.values()}
    assert [name for name, row in by_name.items() if row["late"]] == ["Bir"]
    assert "photo.png" in by_name["Ash"]["notes"]
    assert 'from the assignment "quiz"' in by_name["Elm"]["notes"]
    assert "Nothing was handed in" in by_name["Fir"]["notes"]
    upload = rows_of(tmp_path / "m_canvas.csv")
    assert {row["ID"]: row["Midterm (77)"] for row in upload} == {
        "": "4.5",
        "1": "4.5",
        "2": "1.5",
        "3": "3",
        "5": "0",
        "6": "3",
    }
    assert upload[1]["SIS User ID"] == "s1" and upload[1]["Section"] == "One"
    with zipfile.ZipFile(tmp_path / "m_feedback.zip") as feedback:
        assert b"too sharp" in feedback.read(
            "bircha_LATE_2_903_my_work.zip.txt"
        )


@pytest.mark.parametrize("tail", ["", "_"])
def test_moodle_in_german(run, tmp_path, tail):
    worksheet = (
        "ID,Vollständiger Name,Status,Bewertung,Bestwertung,Geändert\n"
        'Teilnehmer/in11,Zoë Ash,abgegeben,,"13,00",-\n'
        'Teilnehmer/in12,Bo Birch,keine Abgabe,,"13,00",-\n'
    )
    folder = f"Zoë Ash_11_assignsubmission_file{tail}"
    run({f"{folder}/m.ipynb": FULL}, roster=worksheet)
    filled = rows_of(tmp_path / "m_moodle.csv")
    assert [row.pop("Bewertung") for row in filled] == ["13,00", "0,00"]
    assert filled == [
        {k: v for k, v in row.items() if k != "Bewertung"}
        for row in rows_of(tmp_path / "r.csv")
    ]
    with zipfile.ZipFile(tmp_path / "m_feedback.zip") as feedback:
        assert feedback.namelist() == [f"{folder}/feedback.txt"]


def test_gradescopes_export_with_a_group(run, tmp_path):
    metadata = """
submission_5:
  :submitters:
  - {":name": Ann Ash, ":email": ash@example.org}
  - {":name": Bo Birch}
"""
    roster = "Name,Email\nA. Ash,ASH@example.org\nBo Birch,\nCy Cedar,\n"
    rows = run(
        {
            "export/submission_metadata.yml": metadata,
            "export/submission_5/m.ipynb": FULL,
        },
        roster=roster,
    )
    assert {row["student"]: row["points"] for row in rows.values()} == {
        "A. Ash": "4.5",
        "Bo Birch": "4.5",
        "Cy Cedar": "0",
    }


def test_the_instructors_edits_survive(run, tmp_path):
    sheet, written = tmp_path / "m.csv", tmp_path / "m_written.csv"
    put(tmp_path, {"m_mistakes.csv": "my own list"})
    run = partial(run, written=True)
    rows = run({"a.ipynb": ESSAY, "b.ipynb": PART, "c.ipynb": PART})
    answer, *blanks = rows_of(written)
    assert answer["answer"] == "'=Variance. ¶ More."
    answer |= {"points": "1.5", "comment": "Of what?"}
    save_rows(written, [answer, *(row | {"points": "0"} for row in blanks)])
    for row in rows.values():
        row["seat"] = row["submission"][0]
    rows["b.ipynb"] |= {"attention_weights": "2,5", "comment": "Nearly."}
    rows["c.ipynb"]["points"] = "0"
    save_rows(sheet, list(rows.values()), delimiter=";")
    (tmp_path / "m_feedback/c.ipynb.txt").write_text("See me.")

    for _ in range(2):
        rows = run()
        assert [row["points"] for row in rows.values()] == ["4.5", "4", "0"]
        assert [row["seat"] for row in rows.values()] == ["a", "b", "c"]
    feedback = {
        p.name[0]: p.read_text() for p in tmp_path.glob("m_feedback/*")
    }
    assert "Of what?" in feedback["a"] and "Nearly." in feedback["b"]
    assert feedback["c"] == "See me."
    assert (tmp_path / "m_mistakes.csv").read_text() == "my own list"

    rows["c.ipynb"]["points"] = ""  # which takes the edit back
    save_rows(sheet, list(rows.values()))
    assert (rows := run())["c.ipynb"]["points"] == "1.5"
    rows["c.ipynb"]["halved"] = "half"
    save_rows(sheet, list(rows.values()))
    with pytest.raises(LabError, match="halved of c.ipynb is 'half'"):
        run()
    assert "half" in sheet.read_text()


def test_zips_have_limits_and_write_nowhere(run, tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_MEGABYTES", 1)
    deep = zipped({"2.zip": zipped({"3.zip": zipped({"m.ipynb": FULL})})})
    rows = run(
        {
            "../../out.ipynb": FULL,
            "deep.zip": deep,
            "big.ipynb": " " * 1_000_001,
            "many.zip": zipped({f"{n}.py": " " * 900_000 for n in range(3)}),
            "cut.zip": deep[:40],
            "essay.pdf": "",
        }
    )
    assert rows.pop("../../out.ipynb")["points"] == "4.5"
    reasons = [
        "larger than 1 MB",
        "damaged",
        "zips within",
        "not a notebook",
        "over 2 MB",
    ]
    for row, reason in zip(rows.values(), reasons, strict=True):
        assert reason in row["notes"]
    assert len(list(tmp_path.glob("m_feedback/*.txt"))) == 6
    assert not list(tmp_path.parent.glob("out.ipynb*"))
    monkeypatch.setattr(submissions, "MAX_FILES", 5)
    with pytest.raises(LabError, match="over 5 files"):
        run()


def test_several_chapters_in_one_notebook_and_a_missing_key(tmp_path):
    shares = "my_split_heads = lambda x, h: torch.stack(x.chunk(h, 2), 1)"
    folder = put(
        tmp_path / "in", {"a.ipynb": notebook("import torch", RIGHT, shares)}
    )
    [result] = grade(folder, tmp_path / "a.csv")
    assert result.chapter == "06, 07" and result.total(practice=True)[0] == 2
    put(folder, {"a.ipynb": FULL, "b.ipynb": FULL})
    with pytest.raises(LabError, match='"midterm". Give its key'):
        grade(folder, tmp_path / "a.csv")


ROSTER = "Last name,First name,Section\nLi,Wei,A\nLi,Na,A\nDoe,Ann,A\n"


def test_numbered_names_are_not_taken_for_canvas(run):
    rows = run(
        {"exam_2026_10_ann.ipynb": FULL, "exam_2026_10_bob.ipynb": PART}
    )
    assert [row["points"] for row in rows.values()] == ["4.5", "1.5"]


def test_a_roster_gathers_a_students_files_and_loses_nobody(run, tmp_path):
    roster = ROSTER
    files = {
        "A/Ann Doe/first.ipynb": notebook(MARK, RIGHT),
        "A/Ann Doe/second.ipynb": notebook(MARK, HALVED),
        "A/li_na.ipynb": PART,
        "A/stranger.ipynb": FULL,
    }
    rows = run(files, roster=roster)
    assert {label: row["points"] for label, row in rows.items()} == {
        "Li Wei": "",
        "Li Na": "1.5",
        "Doe Ann": "4.5",
        "A/stranger.ipynb": "4.5",
    }
    with pytest.raises(LabError, match="Li Na was graded before"):
        run({"Wei Li.ipynb": FULL}, roster=roster)
    with pytest.raises(LabError, match="No submission matches"):
        run({"stranger.ipynb": FULL}, roster=roster)


def test_a_stale_copy_of_the_sheet_pins_no_mark(run, tmp_path):
    stale = run({"roe_12_1_m.ipynb": PART})
    run({"roe_12_2_m.ipynb": FULL})
    [row] = stale.values()
    save_rows(tmp_path / "m.csv", [row | {"comment": "Good."}])
    roster = 'Student,ID\n"Roe, Bob",12\n'
    [row] = run(roster=roster).values()
    assert (row["points"], row["comment"]) == ("4.5", "Good.")


def test_a_sheet_is_not_reused_for_another_assignment(run, tmp_path):
    run({"a.ipynb": FULL})
    folder = put(tmp_path / "in", {"a.ipynb": notebook(RIGHT)})
    with pytest.raises(LabError, match="another assignment's"):
        grade(folder, tmp_path / "m.csv")


def test_a_crowded_zip_costs_nothing(run):
    uses = notebook(
        MARK, "from utils.half import my_halved\nfrom mine import *", CHECK
    )
    crowd = {f"data/{n}.txt": "" for n in range(2500)}
    crowd |= {f"{n}.py": "x = 1" for n in range(25)}
    crowd |= {
        "w/utils/half.py": HALVED,
        "w/mine (1).py": RIGHT,
        "w/mine.py": WRONG,
    }
    files = {"a.zip": zipped(crowd | {"w/m.ipynb": uses})}
    for _ in range(2):
        assert run(files)["a.zip"]["points"] == "4.5"
