"""Grade a class: from a folder or a zip to the sheet and its companions."""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from importlib import metadata
from pathlib import Path
from threading import Event

import psutil
from tqdm import tqdm

from transformer_lab import __version__
from transformer_lab.checking import Report, catalogue
from transformer_lab.errors import LabError
from transformer_lab.teaching import assignments, autograder, review, sandbox
from transformer_lab.teaching.answers import (
    Work,
    defined,
    read_files,
    written_answer,
)
from transformer_lab.teaching.assignments import KEY_FILE, Assignment
from transformer_lab.teaching.gradebook import (
    COMPANIONS,
    Gradebook,
    written_digest,
)
from transformer_lab.teaching.grades import TO_MARK, Grade, commonest_mistakes
from transformer_lab.teaching.kernel import Job
from transformer_lab.teaching.notebooks import (
    FORMAT,
    REPOSITORY,
    read_notebook,
    tagged,
    text_of,
)
from transformer_lab.teaching.roster import Roster
from transformer_lab.teaching.sheets import as_text, digest, printable, table
from transformer_lab.teaching.submissions import Submission, collect
from transformer_lab.teaching.supervisor import MAX_GIGABYTES
from transformer_lab.teaching.uploads import Upload, zipped

MAX_WORKERS = 8
NO_SANDBOX = (
    "This system has no sandbox for students' code; Linux with Landlock has. "
    "To let that code read and change your files and use the network, add "
    "--trust-students-code."
)
# Failures that may come from this machine, and not from the student.
OURS = re.compile(
    rf"(ModuleNotFound|FileNotFound|Permission)Error.*|{autograder.UNFINISHED}"
)
Plan = tuple[Grade, list[Work]]


def grade(
    folder: str | Path,
    csv: str | Path,
    *,
    key: str | Path | None = None,
    roster: str | Path | None = None,
    column: str | None = None,
    solutions: str | Path | None = None,
    jobs: int | None = None,
    trust_students_code: bool = False,
) -> list[Grade]:
    """Grade all that is in a folder or a zip, with a row for each in `csv`.

    Feedback and the files for a platform are written beside `csv`.
    """
    source, sheet = (
        Path(folder).expanduser(),
        Path(csv).expanduser().absolute(),
    )
    chapters = (
        Path(solutions or REPOSITORY / "chapters").expanduser().resolve()
    )
    keys, listed = (Path(p).expanduser() if p else None for p in (key, roster))
    if not (sandbox.available() or trust_students_code):
        raise LabError(NO_SANDBOX)
    if not keys and (source / KEY_FILE).is_file():
        keys = source  # the instructor is trying out the key
    assignment = assignments.from_key(keys) if keys else None
    for package in assignment.packages if assignment else []:
        if not any(
            metadata.distributions(name=re.split("[<>=!~]", package)[0])
        ):
            raise LabError(f"Students may import {package}. Install it here.")
    book = Gradebook(sheet)
    ours = [sheet, *map(book.beside, COMPANIONS), listed or sheet]
    if keys:
        ours += [keys / n for n in (KEY_FILE, "solutions", "autograder.zip")]
    platform, submissions = collect(source, ours)
    names = Roster(listed, platform) if listed else None
    if names:
        submissions = names.complete(submissions)
    try:  # so that a refusal comes before the grading, not after it
        book.beside("feedback").mkdir(parents=True, exist_ok=True)
        if sheet.exists():
            sheet.open("r+b").close()
    except OSError as error:
        reason = f"Cannot write {error.filename}: {error.strerror}."
        raise LabError(reason) from None

    plans = plan(submissions, assignment, bool(platform or names))
    grades = [result for result, _ in plans]
    seed = assignment.seed if assignment else book.record["seed"]
    reports = book.record["reports"]
    autograde(plans, seed, reports, keys, chapters, jobs)
    book = Gradebook(sheet)  # the instructor may have gone on editing
    book.record |= {"seed": seed, "reports": reports}
    book.admit(grades)
    upload = None
    if names and names.by_id:
        titles = [assignment.title] if assignment and assignment.name else []
        upload = Upload(names, [column] if column else [*titles, sheet.stem])
        upload.hold_back(grades)
    lines = _write(book, grades, platform, upload)
    if names and names.strays:
        lines.append(f"Not on the roster: {', '.join(names.strays)}")
    print(printable("\n".join(lines)))
    return grades


def plan(
    submissions: list[Submission], key: Assignment | None, one_task: bool
) -> list[Plan]:
    """Decide what each submission is marked on, and which files count.

    Without `one_task`, each file may be just a part of the assignment.
    """
    read = [read_files(each.files) for each in submissions]
    everything = [work for works, _ in read for work in works]
    papers = [work.paper for work in everything if work.paper]
    if not key and 2 * len(papers) > len(everything):
        raise LabError(
            f'These notebooks are from the assignment "{papers[0]}". Give its '
            "key folder with --key."
        )
    held = [{c for work in works for c in work.chapters} for works, _ in read]
    counts = Counter(chapter for each in held for chapter in each)
    rare = [c for c in counts if 2 * counts[c] < sum(map(bool, held))]
    whole, plans = key or _of_chapters(everything), []
    for person, (works, faults) in zip(submissions, read, strict=True):
        result, part = Grade(person, whole, faults), _of_chapters(works)
        if not (one_task or whole.name) and {*part.chapters} & {
            *whole.chapters
        }:
            asked = [q for q in whole.questions if q.name in part.coded]
            result.assignment = replace(
                whole, title=part.title, questions=asked
            )
        if person.doubt:
            result.doubts["points"] = person.doubt
        if rare and one_task and not key:
            result.doubts["points"] = (
                f"few handed in chapter {min(rare)}; give --key to say if it was set"
            )
        plans.append((result, [w for w in works if _belongs(w, result)]))
    return plans


def _of_chapters(works: list[Work]) -> Assignment:
    chapters = sorted({c for work in works for c in work.chapters})
    formats = Counter(work.format or FORMAT for work in works if work.chapters)
    usual = max(formats, key=formats.__getitem__, default=FORMAT)
    return assignments.of_chapters(chapters, usual)


def _belongs(work: Work, result: Grade) -> bool:
    """Is the file from this assignment? If not, the grade gets a note."""
    assignment = result.assignment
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
        result.faults.append(f"{work.file}: {fault}")
    return found


def autograde(
    plans: list[Plan],
    seed: int,
    stored: dict[str, dict],
    key: Path | None,
    chapters: Path,
    jobs: int | None,
) -> None:
    """Run each notebook whose reports are not `stored`, and store them."""
    asked = {q.name: q for g, _ in plans for q in g.assignment.questions}
    whole = replace(plans[0][0].assignment, questions=list(asked.values()))
    files = assignments.solution_files(whole, chapters)
    sources = [
        f.read_bytes() for p in files for f in assignments.with_siblings(p)
    ]
    checks = digest([__version__, seed, sources])

    def name_of(result: Grade, work: Work) -> str:
        return digest(
            [checks, result.assignment.coded, work.code, work.helpers]
        )

    waiting = {
        name: (work, list(filter(work.mentions, result.assignment.coded)))
        for result, works in plans
        for work in works
        if (name := name_of(result, work)) not in stored
        or any(OURS.search(report[1]) for report in stored[name].values())
    }
    known = assignments.solutions(files)
    suites = {
        name: autograder.make_suite(name, known, seed)
        for name in (whole.coded if waiting else [])
    }
    numbers = set(map(catalogue.chapter_of, suites))
    notebooks = [*key.glob("*.ipynb")] if key else []
    for number in numbers:
        notebooks += chapters.parent.glob(f"notebooks/{number}_*.ipynb")
    handed_out = [
        text_of(cell)
        for path in notebooks
        for cell in read_notebook(path)["cells"]
        if cell["cell_type"] == "code" and not tagged(cell, "exercise")
    ]
    handed_out += [
        (known.get(n) or catalogue.find(n)).stub_source for n in suites
    ]
    handout, cancelled = autograder.costs(handed_out), Event()

    def run(name: str) -> None:
        work, questions = waiting[name]
        job = Job(work, handout, {q: suites[q].task for q in questions})
        reports = autograder.run(job, suites, cancelled)
        stored[name] = {q: astuple(report) for q, report in reports.items()}

    # Each worker may hold a memory hog up to its limit.
    room = psutil.virtual_memory().available // int(MAX_GIGABYTES * 1e9)
    pool = ThreadPoolExecutor(
        jobs or max(1, min(os.cpu_count() or 1, room, MAX_WORKERS))
    )
    try:
        list(
            tqdm(pool.map(run, waiting), "Grading", len(waiting), disable=None)
        )
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
    for result, works in plans:
        _assess(result, works, [stored[name_of(result, w)] for w in works])


def _assess(result: Grade, works: list[Work], runs: list[dict]) -> None:
    """Give each question its report, its digest, and any doubt."""
    for q in result.assignment.questions:
        name, doubt, report = q.name, "", None
        if q.text:
            text = written_answer(works, name, q.text)
            result.digests[name] = written_digest(text)
            if result.handed_in.files:
                result.written[name] = text
                result.doubts[name] = (
                    TO_MARK if text else "no written answer was found"
                )
            continue
        for fields in (run[name] for run in runs if name in run):
            report = autograder.better(report, Report(*fields))
        if report is None:
            report = Report(
                False, f"No code cell defines `my_{name}`.", None, False
            )
        if works:
            result.reports[name] = report
        # The verdict is part of the answer, since a helper may have changed.
        cells = [c for work in works for c in work.code if name in defined(c)]
        result.digests[name] = digest(
            [sorted(cells), report.passed, report.mistake]
        )
        if (
            report
            or q.practice
            or report.message.startswith(autograder.UNSEEN)
        ):
            continue
        if result.faults and result.handed_in.files and not report.attempted:
            doubt = "no answer was found, but a file could not be marked"
        elif found := OURS.search(report.message):
            doubt = found[0][:100]
        elif any(name in work.claimed for work in works):
            doubt = "it fails here, but its saved check says Correct"
        if doubt:
            result.doubts[name] = doubt
    counted = [q.name for q in result.assignment.questions if not q.practice]
    result.digests["points"] = digest([result.digests[n] for n in counted])


def _write(
    book: Gradebook, grades: list[Grade], platform: str, upload: Upload | None
) -> list[str]:
    """Write every file. Returns the lines to print."""
    files, feedback = {}, {}
    for result in grades:
        book.apply(result)
        path = book.feedback_path(result)
        files[path] = text = result.feedback().encode()
        if home := platform != "Gradescope" and result.handed_in.home:
            text = path.read_bytes() if book.is_theirs(path) else text
            feedback[f"{printable(home)}.txt"] = text
    mistakes = commonest_mistakes(grades)
    rows = [("exercise", "mistake", "submissions"), *mistakes]
    extras = {"mistakes.csv": table([*map(as_text, row)] for row in rows)}
    if feedback:
        extras["feedback.zip"] = zipped(feedback)
    if any(result.written for result in grades):
        extras["written.html"] = review.page(grades)
    if upload and not upload.refusal:
        extras[f"{upload.roster.platform.lower()}.csv"] = upload.table(grades)
    files |= {book.beside(name): content for name, content in extras.items()}
    theirs = list(filter(book.is_theirs, files))
    book.save(grades, {p: x for p, x in files.items() if p not in theirs})
    for path in map(book.beside, ["canvas.csv", "moodle.csv"]):
        if path not in files and not book.is_theirs(path):
            path.unlink(missing_ok=True)  # an earlier run's is out of date

    origin = f" from {platform}" * bool(platform)
    lines = [f"Graded {len(grades)} submission(s){origin}: {book.sheet.name}"]
    lines += [
        f"Wrote {p.name}" for p in map(book.beside, extras) if p not in theirs
    ]
    lines += [f"Left {p.name} alone: it is yours, or edited." for p in theirs]
    if mistakes:
        lines.append("Commonest mistakes:")
        lines += [
            f"{n:5}  {what} in {name}" for name, what, n in mistakes[:10]
        ]
    if faulty := sum(bool(each.faults) for each in grades):
        lines.append(f"{faulty} had something unmarked; the notes say why.")
    if unsure := [each for each in grades if not each.finished]:
        lines.append("Needs your attention, and is not uploaded:")
        lines += [f"  {g.submission}: {g.attention()}" for g in unsure]
        lines.append("Type these marks into the sheets, and grade again.")
    if upload and upload.refusal:
        lines.append(f"No upload was written. {upload.refusal}")
    elif platform in ("Canvas", "Moodle") and not upload:
        lines.append(f"For an upload, give {platform}'s sheet with --roster.")
    return lines
