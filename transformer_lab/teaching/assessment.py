"""From submissions to grades: what each is marked on, and what it earns."""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from pathlib import Path
from threading import Event

import psutil
from tqdm import tqdm

from transformer_lab import __version__
from transformer_lab.checking import Report, catalogue
from transformer_lab.errors import LabError
from transformer_lab.teaching import answers, assignments, autograder
from transformer_lab.teaching.answers import Work
from transformer_lab.teaching.assignments import Assignment
from transformer_lab.teaching.grades import Grade
from transformer_lab.teaching.kernel import Job
from transformer_lab.teaching.notebooks import FORMAT
from transformer_lab.teaching.sheets import digest
from transformer_lab.teaching.submissions import Submission
from transformer_lab.teaching.supervisor import MAX_GIGABYTES

MAX_WORKERS = 8
# Failures that may come from this machine, and not from the student.
DOUBTFUL = re.compile(
    rf"(ModuleNotFound|FileNotFound|Permission)Error.*|{autograder.UNFINISHED}"
)


def plan(
    submissions: list[Submission], key: Assignment | None, one_task: bool
) -> list[Grade]:
    """Decide what each submission is marked on, and which files count.

    Without `one_task`, each file may be just a part of the assignment.
    """
    read = [answers.read_files(each.files) for each in submissions]
    everything = [work for works, _ in read for work in works]
    papers = [work.paper for work in everything if work.paper]
    if not key and 2 * len(papers) > len(everything):
        raise LabError(f'These are from "{papers[0]}". Give its key, --key.')
    held = [{c for work in works for c in work.chapters} for works, _ in read]
    counts = Counter(chapter for each in held for chapter in each)
    rare = [c for c in counts if 2 * counts[c] < sum(map(bool, held))]
    whole, grades = key or _of_chapters(everything), []
    for person, (works, faults) in zip(submissions, read, strict=True):
        grade = Grade(person, whole, faults)
        if not (one_task or whole.name):
            part = _of_chapters(works)
            if asked := [q for q in whole.questions if q.name in part.coded]:
                part = replace(whole, title=part.title, questions=asked)
                grade.assignment = part
        if person.doubt and not person.files:
            grade.doubts["points"] = person.doubt
        if rare and one_task and not key:
            doubt = f"was chapter {min(rare)} set? Few sent it. Give --key"
            grade.doubts["points"] = doubt
        grade.works = [work for work in works if _belongs(work, grade)]
        grades.append(grade)
    return grades


def _of_chapters(works: list[Work]) -> Assignment:
    chapters = sorted({c for work in works for c in work.chapters})
    formats = Counter(work.format or FORMAT for work in works if work.chapters)
    usual = max(formats, key=formats.__getitem__, default=FORMAT)
    return assignments.of_chapters(chapters, usual)


def _belongs(work: Work, grade: Grade) -> bool:
    """Is the file from this assignment? If not, the grade gets a note."""
    assignment = grade.assignment
    found = any(work.mentions(f"my_{name}") for name in assignment.coded)
    found |= any(q.name in work.written for q in assignment.questions)
    if work.paper or (assignment.name and work.format):
        found = work.paper == assignment.name
    if not found:
        fault = "It holds none of the course's exercises."
        if work.paper:
            fault = f'It is from the assignment "{work.paper}".'
        elif work.chapters:
            fault = f"It is from chapter {', '.join(sorted(work.chapters))}."
        grade.faults.append(f"{work.file}: {fault}")
    return found


def assess(
    grades: list[Grade],
    seed: int,
    stored: dict[str, dict],
    key: Path | None,
    repository: Path,
    jobs: int | None,
) -> None:
    """Run each notebook whose reports are not `stored`, and store them."""
    asked = {q.name: q for g in grades for q in g.assignment.questions}
    whole = replace(grades[0].assignment, questions=list(asked.values()))
    files = assignments.solution_files(whole, repository)
    sources = [f for path in files for f in assignments.with_siblings(path)]
    checks = digest([__version__, seed, *map(Path.read_bytes, sources)])

    def name_of(grade: Grade, work: Work) -> str:
        asked = grade.assignment.coded
        return digest([checks, asked, work.code, work.helpers])

    waiting = {
        name: (work, list(filter(work.mentions, grade.assignment.coded)))
        for grade in grades
        for work in grade.works
        if (name := name_of(grade, work)) not in stored
        or DOUBTFUL.search(str(stored[name]))
    }
    known = assignments.solutions(files)
    solved = assignments.solved(whole.coded if waiting else [], known)
    suites = {
        name: autograder.make_suite(exercise, seed if name in known else None)
        for name, exercise in solved.items()
    }
    handouts = [*key.glob("*.ipynb")] if key else []
    for number in set(map(catalogue.chapter_of, solved)):
        handouts += repository.glob(f"notebooks/{number}_*.ipynb")
    stubs = [exercise.stub_source for exercise in solved.values()]
    handout = autograder.costs(handouts, stubs)
    cancelled = Event()

    def run(name: str) -> None:
        work, questions = waiting[name]
        job = Job(work, handout, {q: suites[q].task for q in questions})
        reports = autograder.run(job, suites, cancelled)
        stored[name] = {q: astuple(report) for q, report in reports.items()}

    # Each worker may hold a memory hog up to its limit.
    room = psutil.virtual_memory().available // int(MAX_GIGABYTES * 1e9)
    workers = jobs or max(1, min(os.cpu_count() or 1, room, MAX_WORKERS))
    pool = ThreadPoolExecutor(workers)
    try:
        results = pool.map(run, waiting)
        list(tqdm(results, "Grading", len(waiting), disable=None))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
    for grade in grades:
        runs = [stored[name_of(grade, work)] for work in grade.works]
        for q in grade.assignment.questions:
            if q.text:
                _writing(grade, q.name, q.text)
            else:
                _code(grade, q.name, [r[q.name] for r in runs if q.name in r])
        counted = [grade.digests[name] for name in grade.assignment.counted]
        grade.digests["points"] = digest(counted)


def _writing(grade: Grade, name: str, question: str) -> None:
    text = answers.written_answer(grade.works, name, question)
    grade.digests[name] = answers.written_digest(text)
    if grade.handed_in.files:
        grade.written[name] = text
        grade.doubts[name] = "to be marked" if text else "no written answer"


def _code(grade: Grade, name: str, stored: list[tuple]) -> None:
    report = Report(False, f"No code cell defines `my_{name}`.", None, False)
    for fields in stored:
        report = autograder.better(report, Report(*fields))
    if grade.works:
        grade.reports[name] = report
    cells = [cell for work in grade.works for cell in work.code]
    own = sorted(cell for cell in cells if name in answers.defined(cell))
    # The verdict is part of the answer, since a helper may have changed.
    grade.digests[name] = digest([own, report.passed, report.mistake])
    sure = report or report.message.startswith(autograder.UNSEEN)
    if sure or name not in grade.assignment.counted:
        return
    if grade.faults and grade.handed_in.files and not report.attempted:
        grade.doubts[name] = "no answer, but a file could not be marked"
    elif grade.works and not stored and grade.handed_in.doubt:
        grade.doubts[name] = grade.handed_in.doubt
    elif found := DOUBTFUL.search(report.message):
        grade.doubts[name] = found[0][:100]
    elif any(name in work.claimed for work in grade.works):
        grade.doubts[name] = "it fails here, but its saved check says Correct"
