"""Grade a folder of notebooks with the installed checks."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from threading import Event

import psutil
from tqdm import tqdm

from transformer_lab.checking import Report, catalogue
from transformer_lab.errors import LabError
from transformer_lab.teaching import gradebook
from transformer_lab.teaching.assigning import student_notebook
from transformer_lab.teaching.gradebook import Grade
from transformer_lab.teaching.marking import Job
from transformer_lab.teaching.notebooks import read_submission, text_of
from transformer_lab.teaching.supervising import MAX_GIGABYTES, mark_all

MAX_WORKERS = 8


def grade(folder: str | Path, csv: str | Path) -> list[Grade]:
    """Grade every notebook in `folder` and below, one row each in `csv`.

    This runs the students' code with your permissions: it is no sandbox.
    Feedback and the commonest mistakes are written beside `csv`.
    """
    folder, sheet = Path(folder).expanduser(), Path(csv).expanduser()
    feedback, _ = gradebook.companions(sheet.absolute())
    paths, others = _files(folder)
    _prepare(sheet, feedback)

    # Each worker may hold a memory hog up to its limit.
    room = psutil.virtual_memory().available / (MAX_GIGABYTES * 1e9)
    workers = max(1, min(os.cpu_count() or 1, int(room), MAX_WORKERS))
    cancelled = Event()
    pool = ThreadPoolExecutor(workers)
    try:
        results = pool.map(partial(_grade_one, folder, cancelled), paths)
        grades = list(tqdm(results, "Grading", len(paths), disable=None))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)

    chapters = {each.chapter for each in grades} - {""}
    if len(chapters) == 1:
        grades = [_in_chapter(each, *chapters) for each in grades]
    try:
        gradebook.write_results(grades, sheet)
    except OSError as error:
        raise _unwritable(error) from None

    print(f"Graded {len(grades)} submission(s): {sheet}, {feedback.name}/")
    if unread := sum(bool(each.fault) for each in grades):
        print(f"{unread} could not be marked; the notes column says why.")
    if others:
        print(
            f"Passed over {len(others)} other file(s), such as {others[0]!r}."
        )
    if mistakes := gradebook.commonest_mistakes(grades):
        print("Commonest mistakes:")
        for exercise, mistake, count in mistakes[:10]:
            print(f"{count:5}  {mistake} in {exercise}")
    return grades


def _files(folder: Path) -> tuple[list[Path], list[str]]:
    """The notebooks in `folder`, and the names of the other files."""
    if not folder.is_dir():
        raise LabError(f"{folder} is not a folder.")
    notebooks, others = [], []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
        ours = path.suffix == ".csv" or (
            path.suffix == ".txt"
            and any(part.endswith("_feedback") for part in parts)
        )
        if hidden or ours or not path.is_file():
            continue
        # Some browsers save a notebook as .ipynb.txt or .ipynb.json.
        if ".ipynb" in path.name.lower():
            notebooks.append(path)
        else:
            others.append(path.name)
    if not notebooks:
        hint = " Unpack the zip file first." if ".zip" in str(others) else ""
        raise LabError(f"There is no .ipynb file in {folder}.{hint}")
    return notebooks, others


def _prepare(sheet: Path, feedback: Path) -> None:
    """Refuse now, not after the grading, if `sheet` cannot be written."""
    header = ",".join(gradebook.FIRST_COLUMNS).encode()
    try:
        if sheet.exists():
            with sheet.open("r+b") as file:
                start = file.read(100)
            if start and header not in start:
                raise LabError(
                    f"{sheet} exists and is not a sheet that grade wrote. "
                    "Choose another name."
                )
        feedback.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(error) from None


def _unwritable(error: OSError) -> LabError:
    return LabError(f"Cannot write {error.filename}: {error.strerror}.")


def _grade_one(folder: Path, cancelled: Event, path: Path) -> Grade:
    name = path.relative_to(folder).as_posix()
    try:
        submission = read_submission(path)
    except LabError as error:
        return Grade(name, fault=str(error))
    chapter = submission.chapter
    job = Job(submission.code, _handed_out(chapter), _names(chapter))
    return Grade(name, chapter, mark_all(job, cancelled))


def _in_chapter(result: Grade, chapter: str) -> Grade:
    """Give an unreadable file a zero for each of the class's exercises."""
    if not result.fault:
        return result
    zeros = dict.fromkeys(_names(chapter), Report(False, result.fault))
    return Grade(result.submission, chapter, zeros, result.fault)


def _names(chapter: str) -> list[str]:
    return [each.name for each in catalogue.exercises(chapter)] + [
        each.name for each in catalogue.problems(chapter)
    ]


@cache
def _handed_out(chapter: str) -> list[str]:
    cells = student_notebook(chapter)["cells"]
    return [text_of(cell) for cell in cells if cell["cell_type"] == "code"]
