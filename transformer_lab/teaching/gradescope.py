"""Gradescope's autograder: the zip that `assign` writes, and what it runs."""

import json
import tomllib
from pathlib import Path

from transformer_lab.teaching import assessment, assignments
from transformer_lab.teaching.autograder import UNSEEN
from transformer_lab.teaching.notebooks import PACKAGE
from transformer_lab.teaching.submissions import Reader, Submission
from transformer_lab.teaching.uploads import zipped


def autograder_zip(
    written: dict[str, bytes], packages: list[str], repository: Path
) -> bytes:
    """The key, the two scripts, the versions to install, and this package."""
    files = {n: x for n, x in written.items() if n.startswith("key/")}
    project = tomllib.loads((repository / "pyproject.toml").read_text("utf-8"))
    needs = project["project"]["dependencies"] + packages
    files["requirements.txt"] = "\n".join(needs).encode()
    files["constraints.txt"] = (repository / "requirements.txt").read_bytes()
    for script in (PACKAGE / "assets" / "gradescope").iterdir():
        files[script.name] = script.read_text("utf-8").encode()  # no CRLF
    for path in filter(Path.is_file, PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE.parent)
        if not {"__pycache__", "everyday"} & set(name.parts):
            files[name.as_posix()] = path.read_bytes()
    return zipped(files)


def run() -> None:
    """Mark the one submission, with Gradescope's folder as the current one."""
    key = Path("source", "key").absolute()
    assignment = assignments.from_key(key)
    person = Submission("submission", Reader().folder(Path("submission"), []))
    [grade] = assessment.plan([person], assignment, one_task=True)
    assessment.assess([grade], assignment.seed, {}, key, PACKAGE.parent, 1)
    tests: list[dict] = []
    notes = list(grade.faults)
    for q in (q for q in assignment.questions if not q.text):
        report, worth = grade.reports.get(q.name), q.points * (not q.practice)
        message = "Not handed in." if report is None else report.message
        tests.append(
            {
                "name": q.name + " (practice)" * q.practice,
                "score": worth * bool(report),
                "max_score": worth,
                "status": "passed" if report else "failed",
                # A student may hand in again, so unseen cases stay unseen.
                "output": UNSEEN if message.startswith(UNSEEN) else message,
            }
        )
        if q.name in grade.doubts:
            notes.append(f"Tell your instructor: {grade.doubts[q.name]}")
    score = sum(test["score"] for test in tests)
    results = {"score": score, "output": "\n".join(notes), "tests": tests}
    Path("results", "results.json").write_text(json.dumps(results))
