"""Read one student's files: their code, its helpers, and their writing."""

import json
import re
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import PurePosixPath

from transformer_lab.checking import catalogue
from transformer_lab.errors import LabError
from transformer_lab.teaching.notebooks import ANSWER, FORMAT, MARK, text_of
from transformer_lab.teaching.sheets import digest
from transformer_lab.teaching.submissions import Files, is_notebook, unpacked

MAX_NOTEBOOKS = 20
MARK_PATTERN = re.compile(MARK.format(r"(\d{1,4})", r"(chapter|paper) (\w+)"))
PROMPT = re.escape(ANSWER).replace(r"\{\}", r"(\w+)")
# Where the text of a question, or of its answer, begins.
OPENING = re.compile(rf"{PROMPT}|## `(\w+)` \([^)\n]*\)")


@dataclass
class Work:
    """One notebook or script that was handed in."""

    file: str
    code: list[str] = field(default_factory=list)  # of each code cell
    helpers: dict[str, bytes] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)  # under each heading
    claimed: set[str] = field(default_factory=set)  # saved checks: "Correct"
    paper: str = ""  # the instructor's own assignment that it came from
    chapters: set[str] = field(default_factory=set)
    format: int = 0  # 0 without the mark that `assign` leaves

    @property
    def script(self) -> bool:
        return not is_notebook(self.file)

    def mentions(self, name: str) -> bool:
        return any(re.search(rf"\b(my_)?{name}\b", text) for text in self.code)


def defined(code: str) -> list[str]:
    """The questions that this code holds an answer to, or a stub."""
    return re.findall(r"(?m)^[ \t]*(?:def +|class +|)my_(\w+) *[(:=]", code)


def read_files(sent: Files) -> tuple[list[Work], list[str]]:
    """Their notebooks, and why any file is of no use."""
    works: list[Work] = []
    files, faults = unpacked(sent), []
    for file in sorted(files, key=lambda name: not is_notebook(name)):
        try:
            if isinstance(content := files[file], str):
                raise LabError(content)
            work = _read(file, content)
            if works and work.script and not (work.chapters or work.paper):
                continue  # a helper
            if len(works) == MAX_NOTEBOOKS:
                raise LabError(f"Only {MAX_NOTEBOOKS} files are marked.")
            work.helpers = _helpers(file, files)
            works.append(work)
        except LabError as error:
            faults.append(f"{file}: {error}")
    return works, faults if sent else ["Nothing was handed in."]


def _read(file: str, content: bytes) -> Work:
    work, texts = Work(file), []
    try:
        if work.script:  # as Jupyter, Colab and editors export a notebook
            source = decode_source(content)
            work.code = re.split(r"(?m)^# (?:%%|In\[).*", source)
            texts = [re.sub(r"(?m)^#(?: |$)", "", source)]
        for cell in [] if work.script else json.loads(content)["cells"]:
            text = text_of(cell)
            if cell.get("cell_type") != "code":
                texts.append(_with_images(text, cell))
                continue
            work.code.append(text)
            texts.append(f"```\n{text}\n```" if text.strip() else "")
            if re.search(r"Correct[.,] ", str(cell.get("outputs"))):
                work.claimed.update(re.findall(r"check\(\s*.(\w+)", text))
    except Exception:  # JSON of any shape or depth may arrive
        raise LabError("The file is corrupt, or is not a notebook.") from None

    text = "\n\n".join(texts)
    for format, kind, name in MARK_PATTERN.findall(text):
        work.format = int(format)
        if work.format > FORMAT:
            raise LabError(f"It has format {format}. Upgrade transformer-lab.")
        if kind == "paper":
            work.paper = name
        elif name in catalogue.chapters():
            work.chapters.add(name)
        else:
            raise LabError(f"This version has no chapter {name}.")
    if not work.format:
        names = defined("\n".join(work.code))
        work.chapters = set(map(catalogue.chapter_of, names)) - {""}
    parts = iter(OPENING.split(text)[1:])
    for prompted, headed, rest in zip(parts, parts, parts, strict=True):
        if work.script:  # Colab exports text as a string, which ends a line
            rest = re.split(r'(?m)(?<!\\)"""$', rest)[0].replace('\\"', '"')
        name = prompted or headed
        work.written[name] = work.written.get(name, "") + rest
    return work


def _with_images(text: str, cell: dict) -> str:
    """Jupyter keeps a pasted image beside the text. Put it into the text."""
    for name, forms in (cell.get("attachments") or {}).items():
        for kind, data in forms.items():
            link = f"](data:{kind};base64,{''.join(''.join(data).split())})"
            text = text.replace(f"](attachment:{name})", link)
            text += "" if link in text else f"\n\n![image{link}"
    return text


def _helpers(file: str, files: Files) -> dict[str, bytes]:
    """The student's scripts, under the names by which `file` imports them."""
    home, scripts = PurePosixPath(file).parent, []
    for name, content in files.items():
        # Canvas and browsers number a file that is sent again.
        found = re.fullmatch(r"(?s)(.*?)(?:-(\d+)| \((\d+)\))?\.py", name)
        if found and isinstance(content, bytes):
            path = PurePosixPath(f"{found[1]}.py")
            near = path.is_relative_to(home)
            place = str(path.relative_to(home)) if near else path.name
            if not re.search(r"^/|\.\.|:", place):
                version = int((found[2] or found[3] or "0")[:9])
                scripts.append((near, version, place, content))
    return {place: content for _, _, place, content in sorted(scripts)}


def written_answer(works: list[Work], name: str, question: str) -> str:
    """All under a question's heading but the question, from every file."""
    texts = {}
    for work in works:
        text = work.written.get(name, "")
        for line in question.splitlines():  # they come first, in this order
            text = text.replace(line.strip(), "", 1)
        if text := re.sub(r"\n{3,}", "\n\n", text).strip():
            texts[text] = work.file
    named = [f"[{file}]\n\n{text}" for text, file in texts.items()]
    return "\n\n".join(named if len(texts) > 1 else texts)


def written_digest(text: str) -> str:
    """The same for an answer as for its cell in the written sheet."""
    return digest(re.sub(r"[\s¶#`']", "", text))
