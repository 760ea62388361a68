"""Grade a class: from a folder or a zip to the sheet and its companions."""

import re
from collections import Counter
from importlib.metadata import distributions
from pathlib import Path

from transformer_lab.errors import LabError
from transformer_lab.teaching import assessment, review, sandbox
from transformer_lab.teaching.assignments import KEY_FILE, from_key
from transformer_lab.teaching.gradebook import COMPANIONS, Gradebook
from transformer_lab.teaching.grades import Grade
from transformer_lab.teaching.notebooks import repository_of
from transformer_lab.teaching.roster import Roster
from transformer_lab.teaching.sheets import as_text, printable, table
from transformer_lab.teaching.submissions import collect
from transformer_lab.teaching.uploads import Upload, zipped

NO_SANDBOX = (
    "This system has no sandbox for students' code; Linux with Landlock has. "
    "To let that code read and change your files and use the network, add "
    "--trust-students-code."
)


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
    source = Path(folder).expanduser()
    sheet = Path(csv).expanduser().absolute()
    keys, listed = (Path(p).expanduser() if p else None for p in (key, roster))
    if not (sandbox.available() or trust_students_code):
        raise LabError(NO_SANDBOX)
    if not keys and (source / KEY_FILE).is_file():
        keys = source  # the instructor is trying out the key
    assignment = from_key(keys) if keys else None
    for package in assignment.packages if assignment else []:
        if not any(distributions(name=re.split("[<>=!~]", package)[0])):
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

    grades = assessment.plan(submissions, assignment, bool(platform or names))
    seed = assignment.seed if assignment else book.record["seed"]
    reports, repository = book.record["reports"], repository_of(solutions)
    assessment.assess(grades, seed, reports, keys, repository, jobs)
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


def _write(
    book: Gradebook, grades: list[Grade], platform: str, upload: Upload | None
) -> list[str]:
    """Write every file. Returns the lines to print."""
    files, feedback = {}, {}
    for result in grades:
        book.apply(result)
        path = book.feedback_path(result)
        files[path] = text = result.feedback().encode()
        if home := result.handed_in.home:
            text = path.read_bytes() if book.is_theirs(path) else text
            feedback[f"{printable(home)}.txt"] = text
    reports = [item for result in grades for item in result.reports.items()]
    counts = Counter((name, r.mistake) for name, r in reports if r.mistake)
    mistakes = [(*mistake, n) for mistake, n in counts.most_common()]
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
    ours = [path for path in map(book.beside, extras) if path not in theirs]
    lines += [f"Wrote {path.name}" for path in ours]
    lines += [f"Left {p.name} alone: it is yours, or edited." for p in theirs]
    lines += ["Commonest mistakes:"] * bool(mistakes)
    lines += [f"{n:5}  {what} in {name}" for name, what, n in mistakes[:10]]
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
