"""An upload never holds a mark that we are unsure of."""

import json

import pytest

from tests.teaching.classroom import (
    CHECK,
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
)
from transformer_lab.errors import LabError
from transformer_lab.teaching import assign, grade
from transformer_lab.teaching.roster import Roster
from transformer_lab.teaching.submissions import collect

ATTENTION = "needs your attention"
NAMES = ["Ash, Ann", "Birch, Bo", "Cedar, Cy", "Elm, Di"]


def canvas(marks=("",) * 4, groups=None, title="Midterm (77)"):
    extra = ",Group" * bool(groups)
    lines = [f"Student,ID,SIS User ID,SIS Login ID,Section,{title}{extra}"]
    lines.append("    Points Possible,,,,,100.00")
    for n, (name, mark) in enumerate(zip(NAMES, marks, strict=True), 1):
        group = f",{groups[n - 1]}" if groups else ""
        lines.append(f'"{name}",{n},s{n},u{n},One,{mark}{group}')
    return "\n".join(lines)


def moodle(marks=("",) * 4, groups=("",) * 4, text="-", group="Group"):
    lines = [f"Identifier,Full name,Status,{group},Grade,Maximum,Online text"]
    for n, name in enumerate(NAMES):
        full = " ".join(name.split(", ")[::-1])
        about = f"Participant {n + 1},{full},,{groups[n]}"
        lines.append(f"{about},{marks[n]},9.00,{text}")
    return "\n".join(lines)


def uploaded(folder, title="Midterm (77)"):
    return {r["ID"]: r[title] for r in rows_of(folder / "m_canvas.csv")}


def filled(folder):
    return [row["Grade"] for row in rows_of(folder / "m_moodle.csv")]


def test_canvas_marks_are_scaled_and_existing_ones_stay(run, tmp_path, capsys):
    files = {"ashann_1_901_m.ipynb": FULL, "birchbo_2_902_m.ipynb": PART}
    rows = run(files, roster=canvas(["12", "", "EX", "85.00"]))
    # A blank cell would erase Canvas's mark, so those rows are left out.
    assert uploaded(tmp_path) == {"": "100", "1": "100", "2": "33.33"}
    assert "EX" in rows["Cedar, Cy (3)"][ATTENTION]
    assert "85.00" in rows["Elm, Di (4)"][ATTENTION]
    printed = capsys.readouterr().out.partition("Needs your attention")[2]
    assert "Cedar" in printed and "Elm" in printed and "Ash" not in printed

    rows["Elm, Di (4)"]["points"] = "0"
    save_rows(tmp_path / "m.csv", list(rows.values()))
    run(roster=canvas(["EX", "", "", "85.00"]))
    assert uploaded(tmp_path) == {"": "100", "2": "33.33", "3": "0", "4": "0"}


def test_canvas_needs_its_roster_and_the_right_column(run, tmp_path, capsys):
    files, roster = {"ashann_1_901_m.ipynb": FULL}, canvas(title="Quiz (77)")
    run(files, roster=roster, column="quiz")
    assert uploaded(tmp_path, "Quiz (77)")["1"] == "100"
    for given, advice in [(roster, "--column: Quiz (77)"), (None, "--roster")]:
        run(roster=given)
        assert advice in capsys.readouterr().out
        assert not (tmp_path / "m_canvas.csv").exists()


def test_canvas_with_separate_name_columns(run, tmp_path):
    roster = canvas().replace("Student,", "LastName,FirstName,")
    roster = roster.replace("Possible,", "Possible,,")
    roster = roster.replace('"', "").replace(", ", ",")
    assert "Ash, Ann (1)" in run({"ashann_1_9_m.ipynb": FULL}, roster=roster)
    assert uploaded(tmp_path)["1"] == "100"


def test_canvas_groups(run, tmp_path, capsys):
    files = {"teama_2_901_m.ipynb": FULL, "teamb_3_902_m.ipynb": PART}
    rows = run(files, roster=canvas())
    assert "`Group` column" in capsys.readouterr().out
    assert not (tmp_path / "m_canvas.csv").exists()
    assert rows["Ash, Ann (1)"]["points"] == ""
    run(roster=canvas(groups=["Team A", "Team A", "Team B", "Team C"]))
    marks = list(uploaded(tmp_path).values())
    assert marks == ["100", "100", "100", "33.33", "0"]


@pytest.mark.parametrize("heading", ["Group", "Ryhmä"])
def test_moodle_groups(run, tmp_path, heading):
    files = {"Team A_4_assignsubmission_file/m.ipynb": FULL}
    with pytest.raises(LabError, match="`Group` column"):
        run(files, roster=moodle())
    groups = ["Team A", "Team A", "Team B", "Team B"]
    run(files, roster=moodle(groups=groups, group=heading))
    assert filled(tmp_path) == ["9.00", "9.00", "0.00", "0.00"]


def test_a_groups_number_credits_no_student(run, tmp_path):
    files = {"Team A_4_assignsubmission_file/m.ipynb": FULL}
    files["Ann Ash_1_assignsubmission_file/m.ipynb"] = PART
    assert run(files, roster=moodle())["Di Elm (4)"]["points"] == ""
    assert not (tmp_path / "m_moodle.csv").exists()


def test_moodle_keeps_existing_marks_and_holds_no_formula(run, tmp_path):
    files = {"Participant_1_assignsubmission_file/m.ipynb": FULL}
    run(files, roster=moodle(["", "8.50", "", ""], text="=1+1"))
    assert filled(tmp_path) == ["9.00", "8.50", "0.00", "0.00"]
    assert rows_of(tmp_path / "m_moodle.csv")[0]["Online text"] == "'=1+1"


PEOPLE = """Name,Email
Grace Hopper,gh1906@example.org
José García,jg@example.org
Alan Turing,at@example.org
"Lovelace, Ada King",al@example.org
Na Li,nl@example.org
Wei Li,wl@example.org
"""


@pytest.mark.parametrize(
    "file, owner",
    [
        ("Grace Hopper - q.ipynb", "Grace Hopper"),
        ("hw_gh1906.ipynb", "Grace Hopper"),
        ("jose.garcia.ipynb", "José García"),
        ("hw3_alan_turing.ipynb", "Alan Turing"),
        ("hw3TuringAlan.ipynb", "Alan Turing"),
        ("ada_lovelace (1).ipynb", "Lovelace, Ada King"),
        ("week 3/Wei Li (late)/06.ipynb", "Wei Li"),
        ("li.ipynb", ""),
        ("carolina.ipynb", ""),
        ("jose.lopez.ipynb", ""),
        ("alan_turing_and_grace_hopper.ipynb", ""),
    ],
)
def test_a_loose_file_is_matched_if_one_student_fits(tmp_path, file, owner):
    put(tmp_path, {"r.csv": PEOPLE, f"in/{file}": "", "in/Na Li.py": ""})
    roster = Roster(tmp_path / "r.csv", "")
    everyone = roster.complete(collect(tmp_path / "in", [])[1])
    assert [each.name for each in everyone if file in each.files] == [owner]
    assert any(each.doubt for each in everyone) == (not owner)


def test_loose_files_go_to_canvas_too(run, tmp_path):
    run({"hw_ann_ash.ipynb": FULL, "who.ipynb": FULL}, roster=canvas())
    assert uploaded(tmp_path) == {"": "100", "1": "100"}


def test_a_stray_file_may_be_the_part_that_a_student_lacks(run):
    files = {"ann_ash.ipynb": notebook(MARK, RIGHT), "part2.ipynb": FULL}
    row = run(files, roster=canvas())["Ash, Ann (1)"]
    assert (row["attention_weights"], row["halved"]) == ("3", "")


def test_a_partial_moodle_download_gives_no_zero(run, tmp_path):
    roster = moodle().replace("Birch,,", "Birch,Submitted for grading,")
    run({"Ann Ash_1_assignsubmission_file/m.ipynb": FULL}, roster=roster)
    assert filled(tmp_path) == ["9.00", "", "0.00", "0.00"]


def test_a_failure_that_may_be_ours_is_held_back(run):
    lacking = "import no_such\nHALF = no_such.HALF"
    saved = json.loads(notebook(MARK, HALVED, WRONG, CHECK))
    saved["cells"][-1]["outputs"] = [{"data": {"text/plain": "Correct. It"}}]
    rows = run(
        {
            "a.ipynb": notebook(
                MARK, HALVED, lacking, RIGHT.replace("0.5", "HALF")
            ),
            "b.ipynb": json.dumps(saved),
            "c.ipynb": FULL[:-9],
            "d.ipynb": PART,
        }
    )
    reasons = ["no_such", "saved check", "could not be marked", ""]
    for row, reason in zip(rows.values(), reasons, strict=True):
        assert reason in row[ATTENTION]
        assert row["points"] == ("" if reason else "1.5")
        assert row["attention_weights"] == ("" if reason else "0")


def test_a_chapter_that_few_handed_in_does_not_vanish(tmp_path):
    mark = "<!-- transformer-lab assignment, format 2, chapter {} -->"
    six = notebook(mark.format("06"), RIGHT)
    files = {f"{name}/6.ipynb": six for name in ("Ann", "Bo", "Cy")}
    files["Cy/7.ipynb"] = notebook(mark.format("07"), "my_split_heads = 1")
    folder = put(tmp_path / "in", files)
    roster = put(tmp_path, {"r.csv": "Name\nAnn\nBo\nCy"}) / "r.csv"
    for each in grade(folder, tmp_path / "m.csv", roster=roster):
        assert each.possible == 4 and "--key" in each.attention()
    assign(["06"], tmp_path)
    key = tmp_path / "key"
    for each in grade(folder, tmp_path / "m.csv", roster=roster, key=key):
        assert each.possible == 2
        assert each.finished or each.submission == "Cy"
