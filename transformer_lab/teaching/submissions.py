"""Find out who handed in what, from a folder or a course platform's zip.

Nothing is unpacked to disk, so no name in a zip can reach outside anything.
"""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from transformer_lab.errors import LabError

MAX_MEGABYTES = 100  # of one file
MAX_TOTAL_MEGABYTES = 2000
MAX_FILES = 20_000
MAX_NESTING = 2  # zips within a student's files
METADATA = "submission_metadata.yml"
JUNK = re.compile(
    r"(^|/)(__MACOSX|__pycache__|\.ipynb_checkpoints|\.git|\.?venv)/"
    r"|(^|/)(\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini|)$"
)
READ = re.compile(rf"(?i)\.ipynb[^/]*$|\.(py|zip)$|{METADATA}$")
IMPORT = re.compile(r"(?:import|from|%run)(?: +-i)? +(\w+(?:, *\w+)*)")
# Each finds a student and a file in a path, below any wrapping folder.
PLATFORMS = {
    "Moodle": r"(?P<home>(?P<name>[^/]+)_(?P<id>\d+)_assignsubmission_"
    r"[a-z]+_?)/?(?P<file>.+)",
    "Gradescope": r"(?P<id>submission_\d+)/(?P<file>.+)",
    "Canvas": r"(?:(?P<name>[^/_\d][^/_]*)_(?=(?:LATE_)?\d)|"
    r"(?=(?:LATE_)?anon))"
    r"(?P<late>LATE_)?(?P<id>anon_[^_/]+|\d+)"
    r"_(?:(?P<attachment>\d+)_|(?=text\.|link\.))(?P<file>[^/]+)",
}

Files = dict[str, bytes | str]  # the content, or why it could not be read


@dataclass
class Submission:
    label: str  # unique; it names the row
    files: Files = field(default_factory=dict)
    name: str = ""
    ids: list[str] = field(default_factory=list)  # the platform's comes first
    late: bool = False
    home: str = ""  # where the platform wants the feedback
    account: str = ""  # their id in Canvas or Moodle
    former: list[str] = field(default_factory=list)  # its files' own labels
    doubt: str = ""  # why we cannot tell that all of their work is here


def is_notebook(file: str) -> bool:
    """Some browsers save one as .ipynb.txt or .ipynb.json."""
    return bool(re.search(r"(?i)\.ipynb[^/]*(?<!\.py)(?<!\.zip)$", file))


class Reader:
    """Reads folders and zips, up to a limit for them all together."""

    def __init__(self, megabytes: int = MAX_TOTAL_MEGABYTES) -> None:
        self.megabytes, self.size, self.count = megabytes, 0, 0

    def folder(self, folder: Path, ours: list[Path]) -> Files:
        files: Files = {}
        skipped = {path.resolve() for path in ours}
        for path in sorted(folder.rglob("*")):
            name, place = path.relative_to(folder).as_posix(), path.resolve()
            own = skipped & {place, *place.parents}
            if own or JUNK.search(name) or path.is_dir():
                continue
            files[name] = "It is a link, and not a file."
            if path.is_file() and not path.is_symlink():
                opener = partial(path.open, "rb")
                files[name] = self._read(name, path.stat().st_size, opener)
        return files

    def zip(self, source: Path | io.BytesIO) -> Files:
        files: Files = {}
        try:
            archive = zipfile.ZipFile(source)
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            raise LabError("The zip is damaged.") from None
        with archive:
            for entry in archive.infolist():
                name = entry.filename.replace("\\", "/")
                if not JUNK.search(name):
                    while name in files:
                        name = "again " + name
                    opener = partial(archive.open, entry)
                    files[name] = self._read(name, entry.file_size, opener)
        return files

    def _read(self, name: str, size: int, opener: Callable) -> bytes | str:
        """No more is read than the `size` that a zip declares."""
        wanted, large = READ.search(name), size > MAX_MEGABYTES * 10**6
        self.count += 1
        self.size += size if wanted and not large else 0
        if self.size > self.megabytes * 10**6 or self.count > MAX_FILES:
            raise LabError(
                f"There is over {self.megabytes:,} MB of notebooks and zips, "
                f"or over {MAX_FILES:,} files."
            )
        if not wanted:
            return "It is not a notebook, a .py file or a zip."
        if large:
            return f"It is larger than {MAX_MEGABYTES} MB."
        try:
            with opener() as stream:
                return stream.read(size)
        except Exception:  # each decompressor has errors of its own
            return "It is damaged, locked, or has a password."


def collect(source: Path, ours: list[Path]) -> tuple[str, list[Submission]]:
    """The platform's name, if any, and the submissions. `ours` is skipped."""
    if not (source.is_dir() or zipfile.is_zipfile(source)):
        raise LabError(f"{source} is not a folder or a whole zip file.")
    read = Reader()
    files = read.folder(source, ours) if source.is_dir() else read.zip(source)
    platform, submissions, rest = _by_student(files)
    submissions += _by_file(rest)
    if not submissions:
        raise LabError(f"There is nothing to grade in {source}.")
    return platform, sorted(submissions, key=lambda each: each.label)


def unpacked(files: Files) -> Files:
    """A student's files, with each zip replaced by what it holds."""
    read = Reader(2 * MAX_MEGABYTES)
    waiting = [(name, content, 0) for name, content in files.items()]
    found: Files = {}
    for name, content, depth in waiting:
        try:
            if isinstance(content, str) or not name.lower().endswith(".zip"):
                found[name] = content
                continue
            if depth == MAX_NESTING:
                raise LabError("It has too many zips within zips.")
            inside = read.zip(io.BytesIO(content))
            if len(_by_student(inside)[1]) > 2:
                raise LabError("It is a whole class's export. Grade it alone.")
            if not inside:
                raise LabError("The zip is empty.")
            for inner, held in inside.items():
                waiting.append((f"{name}/{inner}", held, depth + 1))
        except LabError as error:
            found[name] = str(error)
    return found


def _by_student(files: Files) -> tuple[str, list[Submission], Files]:
    """Group the files, if they are named as a platform names them."""
    metadata = [name for name in files if name.endswith(METADATA)]
    for platform, pattern in PLATFORMS.items():
        wrapped = re.compile(rf"(?:[^/]+/)??{pattern}")
        matches = list(filter(None, map(wrapped.fullmatch, files)))
        rest = {n: x for n, x in files.items() if not wrapped.fullmatch(n)}
        if platform == "Gradescope":
            if metadata:
                found, about = _students(matches, files), rest.pop(metadata[0])
                return platform, _submitters(found, about), rest
        elif 2 * len(rest) < len(files):
            if platform == "Moodle" or _as_canvas_numbers(matches):
                return platform, _students(matches, files), rest
    return "", [], files


def _students(matches: list[re.Match], files: Files) -> list[Submission]:
    students: dict[str, Submission] = {}
    for match in matches:
        part, path = defaultdict(str, match.groupdict("")), match[0]
        label = f"{part['name']} ({part['id']})".strip()
        home = part["home"] and f"{part['home']}/feedback"
        new = Submission(label, {}, part["name"], [part["id"]])
        student = students.setdefault(label, new)
        student.home = student.home or home or PurePosixPath(path).name
        student.late |= bool(part["late"])
        student.account = part["id"] * part["id"].isdecimal()
        name = path if part["file"] in student.files else part["file"]
        student.files[name] = files[path]
    return list(students.values())


def _as_canvas_numbers(matches: list[re.Match]) -> bool:
    """Names such as exam_2026_10_ann.ipynb fit Canvas's pattern by chance."""
    attachments = [m["attachment"] for m in matches if m["attachment"]]
    several = len(matches) == 1 or len({m["id"] for m in matches}) > 1
    return several and len(set(attachments)) == len(attachments)


def _submitters(found: list[Submission], text: Any) -> list[Submission]:
    """A row for each person, since a group hands in once."""
    files = {each.ids[0]: each.files for each in found}
    students: list[Submission] = []
    try:
        about = yaml.load(text, yaml.BaseLoader)  # every value stays a string
        for folder in dict.fromkeys([*about, *files]):
            for person in about.get(folder, {}).get(":submitters") or [{}]:
                name = str(person.get(":name") or "")
                ids = [str(person.get(k) or "") for k in (":sid", ":email")]
                label = f"{name} ({ids[0] or ids[1] or name or folder})"
                label = label.strip()
                label += " again" * any(s.label == label for s in students)
                sent = files.get(folder, {})
                students.append(Submission(label, sent, name, ids))
    except (yaml.YAMLError, AttributeError, TypeError):
        raise LabError(f"{METADATA} is damaged. Export it again.") from None
    return students


def _by_file(files: Files) -> list[Submission]:
    """One for each file, but for a notebook's helpers and other extras."""
    homes = {PurePosixPath(name).parent for name in filter(is_notebook, files)}
    folders: dict[PurePosixPath, Files] = defaultdict(dict)
    for name, content in files.items():
        path = PurePosixPath(name)
        nearest = next((p for p in path.parents if p in homes), path.parent)
        folders[nearest][name] = content
    submissions = []
    for folder, here in folders.items():
        notebooks = list(filter(is_notebook, here))
        helpers = {name: _imported(name, here) for name in notebooks}
        for name, content in here.items():
            extra = folder.name and notebooks and not READ.search(name)
            if extra or any(name in used for used in helpers.values()):
                continue
            *above, file = PurePosixPath(name).parts
            ids = [re.sub(r"(?i)\.(ipynb.*|\w+)$", "", file), *above[::-1]]
            own = {name: content} | helpers.get(name, {})
            submissions.append(Submission(name, own, ids=ids))
    return submissions


def imported_names(code: str) -> list[str]:
    return re.findall(r"\w+", " ".join(IMPORT.findall(code)))


def _imported(notebook: str, neighbours: Files) -> Files:
    """The scripts that it imports or runs, and those that they import."""
    depth, found = notebook.count("/"), [notebook]
    for file in found:
        modules = set(imported_names(str(neighbours[file])))
        found += [
            name
            for name in neighbours
            if name.endswith(".py") and name not in found
            if modules.intersection(name[:-3].split("/")[depth:])
        ]
    return {name: neighbours[name] for name in found[1:]}
