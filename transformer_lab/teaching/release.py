"""Write an assignment's folder: notebooks to hand out, and a key to keep."""

import json
from collections.abc import Iterable
from pathlib import Path

from transformer_lab.checking import Exercise
from transformer_lab.errors import LabError
from transformer_lab.files import write_whole
from transformer_lab.teaching import assignments, handouts
from transformer_lab.teaching.assignments import KEY_FILE, Assignment
from transformer_lab.teaching.autograder import make_suite
from transformer_lab.teaching.gradescope import autograder_zip
from transformer_lab.teaching.notebooks import chapter_path, repository_of
from transformer_lab.teaching.submissions import imported_names


def assign(
    chapters: Iterable[str | int | Path],
    out: str | Path,
    *,
    gradescope: bool = False,
    solutions: str | Path | None = None,
) -> list[Path]:
    """Write `out/students/` to hand out and `out/key/` to keep.

    Give chapters' numbers, one TOML file, or both. Returns the notebooks
    written. If any file to be written exists, none is written.
    """
    assignment, out = _read(list(chapters)), Path(out).expanduser()
    repository = repository_of(solutions)
    sources = assignments.solution_files(assignment, repository)
    known = assignments.solutions(sources)
    own = assignments.solutions(assignment.own)
    solved = assignments.solved(assignment.coded, known)
    answers = {*solved, *(each.solution.__name__ for each in solved.values())}
    remarks = _remarks(assignment, known, own)

    parts = {f"{assignment.name}.ipynb": assignment}
    if not assignment.name:
        parts = {
            chapter_path(n, repository).name: assignments.of_chapters([n])
            for n in assignment.chapters
        }
    files = {}
    for name, part in parts.items():
        student = handouts.handout(part, own, answers, repository)
        key = handouts.with_answers(student, solved)
        for place, notebook in [("students", student), ("key", key)]:
            text = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
            files[f"{place}/{name}"] = text.encode()
    notebooks = [out / name for name in files]
    files[f"key/{KEY_FILE}"] = assignment.stored()
    for number, source in enumerate(sources, start=1):
        files[f"key/solutions/problems_{number}.py"] = source.read_bytes()
        # The problems import these, and so may the key's notebook.
        for sibling in assignments.with_siblings(source)[1:]:
            name = sibling.relative_to(source.parent).as_posix()
            files[f"key/solutions/{name}"] = sibling.read_bytes()
            files[f"key/{name}"] = sibling.read_bytes()
    if gradescope:
        packed = autograder_zip(files, assignment.packages, repository)
        files["key/autograder.zip"] = packed
    try:
        for path in filter(Path.exists, map(out.joinpath, files)):
            raise LabError(f"{path} exists already. Choose another folder.")
    except OSError as error:
        raise LabError(f"Cannot write to {out}: {error.strerror}.") from None
    write_whole({out / name: content for name, content in files.items()})

    print(f"Hand out {out / 'students'}, and keep {out / 'key'} to yourself.")
    for remark in remarks:
        print(remark)
    return notebooks


def _read(given: list[str | int | Path]) -> Assignment:
    names = list(map(str, given)) or ["(none given)"]
    files = [name for name in names if name.lower().endswith(".toml")]
    numbers = [assignments.chapter_number(n) for n in names if n not in files]
    if len(files) > 1:
        raise LabError("Give one .toml file at most.")
    if files:
        return assignments.from_file(Path(files[0]).expanduser(), numbers)
    return assignments.of_chapters(dict.fromkeys(numbers))


def _remarks(
    assignment: Assignment,
    known: dict[str, Exercise],
    own: dict[str, Exercise],
) -> list[str]:
    """What would weaken the marks. A problem that fails raises LabError."""
    remarks, private = [], set[str]()
    for path in assignment.own:
        for file in assignments.with_siblings(path)[1:]:
            private.update(file.relative_to(path.parent).with_suffix("").parts)
    for name in assignment.coded:
        if name in own:
            suite = make_suite(own[name], assignment.seed)
            shared = f"{own[name].stub_source}\n{suite.task.observe}"
            for module in private.intersection(imported_names(shared)):
                raise LabError(
                    f"Students get the stub and `observe` of `{name}`, but "
                    f"not `{module}`. Move what they use into the same file."
                )
            if not suite.unseen:
                remarks.append(f"`{name}` has no random case, so none unseen.")
        elif name in assignment.counted and name not in known:
            remarks.append(f"`{name}` counts, and the book has its solution.")
    return remarks
