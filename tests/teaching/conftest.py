import pytest

from tests.teaching.classroom import EXAM, MINE, put, rows_of, zipped
from transformer_lab.teaching import assign, grade


@pytest.fixture(scope="session")
def exam(tmp_path_factory):
    """The midterm in `out`, and without its written question in `code`."""
    folder = tmp_path_factory.mktemp("exam")
    for name, text in [("out", EXAM), ("code", EXAM.rpartition("[[")[0])]:
        as_on_windows = "\ufeff" + text.replace("\n", "\r\n")
        put(folder, {"midterm.toml": as_on_windows, "mine.py": MINE})
        assign([folder / "midterm.toml"], folder / name)
    return folder / "out"


@pytest.fixture
def run(exam, tmp_path):
    """Grade a zip of `files` into m.csv, and return that sheet's rows."""

    def run(files=None, written=False, roster=None, **options):
        if files:
            put(tmp_path, {"class.zip": zipped(files)})
        if roster:
            options["roster"] = put(tmp_path, {"r.csv": roster}) / "r.csv"
        key = (exam if written else exam.with_name("code")) / "key"
        grade(tmp_path / "class.zip", tmp_path / "m.csv", key=key, **options)
        return {row["submission"]: row for row in rows_of(tmp_path / "m.csv")}

    return run
