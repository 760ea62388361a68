"""A model as a folder of web pages."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from string import Template

from transformer_lab.errors import LabError
from transformer_lab.files import write_whole
from transformer_lab.translator import Translator
from transformer_lab.web.scripts import read, scripts

FOLDER = "translator"  # of the scripts
PAGES = {"index.html": "Translate", "follow.html": "Follow a sentence"}
_OURS = b'<meta name="generator" content="transformer-lab export">'
_SEAL = b"<!-- As exported: "  # a comment in a script, as well as in a page


def stage(name: str, inside: str = "") -> str:
    """The element in which page.js draws a stage."""
    element = Template(read("page/stage.html").strip())
    return element.substitute(name=name, inside=inside)


def export(
    translator: Translator,
    out: str | Path,
    languages: Sequence[str] | None = None,
    examples: Sequence[str] = (),
) -> int:
    """Write the site in `out`, and keep any edited page. Returns the size."""
    out = Path(out).expanduser()
    _protect(out)
    found = scripts(translator, languages, examples)
    found["page.js"] = _sealed(found["page.js"])
    files = {out / FOLDER / name: content for name, content in found.items()}
    for name, title in PAGES.items():
        body = Template(read(f"page/{name}"))
        stages = {
            n: stage(n.replace("_", "-")) for n in body.get_identifiers()
        }
        page = Template(read("page/layout.html")).substitute(
            title=title, body=body.substitute(stages), folder=FOLDER
        )
        # A page holds nothing of the model, so an edited one goes on working.
        if not edited(out / name):
            files[out / name] = _sealed(page.encode())
    write_whole(files)
    for old in set((out / FOLDER).glob(f"model-*-{'[0-9a-f]' * 12}.js")):
        if old not in files:
            old.unlink()
    return sum(map(len, files.values()))


def edited(file: Path) -> bool:
    """Whether the file exists, and is not known to be as export left it."""
    if not file.exists():
        return False
    content = file.read_bytes().replace(b"\r\n", b"\n")  # as Git may change it
    return content != _sealed(content.rpartition(_SEAL)[0])


def _sealed(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest().encode()
    return content + _SEAL + digest + b" -->\n"


def _protect(out: Path) -> None:
    script = out / FOLDER / "page.js"
    source = script.read_bytes() if script.is_file() else b""
    pages = [out / name for name in PAGES if (out / name).exists()]
    lost = [page for page in pages if _OURS not in page.read_bytes()]
    if _SEAL in source and edited(script):
        lost += [script]
    # With a page of ours there, an unfinished copy of the scripts is ours too.
    if not pages and script.parent.exists() and _SEAL not in source:
        lost += [script.parent]
    if lost:
        raise LabError(
            f"{lost[0]} was edited, or not written by export, and would be "
            "lost. Move it away, or choose another --out."
        )
