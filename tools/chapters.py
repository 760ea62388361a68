"""Edit a chapter as plain text, and keep its notebook up to date."""

import argparse
import hashlib
import json
import sys
from difflib import SequenceMatcher
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from tools import CHAPTERS, NOTEBOOKS, ROOT, diagrams, freeze, pages
from tools.notebooks import cells, course, hygiene
from tools.notebooks.execution import execute, printed
from transformer_lab.errors import LabError

DRAFTS = ROOT / "drafts"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
# What an author sets; `accelerator` asks Colab for a GPU.
METADATA = ("course", "accelerator")
LANGUAGE = {"name": "python", "pygments_lexer": "ipython3"}


def locate(chapter: str) -> tuple[Path, Path]:
    """The notebook and the draft of a chapter; either may be missing."""
    number = chapter.split("_")[0].zfill(2)
    files = [
        *NOTEBOOKS.glob(f"{number}*.ipynb"),
        *DRAFTS.glob(f"{number}*.py"),
    ]
    names = sorted({file.stem for file in files})
    if len(names) != 1:
        raise LabError(
            f"Expected one chapter {number} in notebooks/ and drafts/, "
            f"found {', '.join(names) or 'none'}."
        )
    return NOTEBOOKS / f"{names[0]}.ipynb", DRAFTS / f"{names[0]}.py"


def fingerprint(path: Path) -> str | None:
    """Identify what an author wrote: no outputs, no generated text."""
    if not path.exists():
        return None
    notebook = jupytext.read(path)
    written = [
        (cells.tags(cell), cells.generated_tag(cell) or cell.source)
        for cell in notebook.cells
    ]
    about = [notebook.metadata.get(key) for key in METADATA]
    text = json.dumps([about, written], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def mark_in_step(notebook: Path, text: Path) -> None:
    marks = {path.suffix: fingerprint(path) for path in (notebook, text)}
    text.with_suffix(".json").write_text(json.dumps(marks))


def edited(path: Path, text: Path) -> bool:
    """Has `path` changed since the draft `text` and its notebook agreed?"""
    record = text.with_suffix(".json")
    marks = json.loads(record.read_text()) if record.exists() else {}
    return path.exists() and marks.get(path.suffix) != fingerprint(path)


def draft(chapter: str, force: bool = False) -> None:
    """Write the chapter's notebook as a plain-text draft in drafts/."""
    path, text = locate(chapter)
    if not path.exists() or (edited(text, text) and not force):
        raise LabError(
            f"drafts/{text.name} has edits that are not in the notebook. "
            "Refresh the chapter, or add --force to discard them."
        )
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.jupytext = {
        "notebook_metadata_filter": ",".join([*METADATA, "-all"]),
        "cell_metadata_filter": "-jupyter,-cellView",
    }
    DRAFTS.mkdir(exist_ok=True)
    jupytext.write(notebook, text, fmt="py:percent")
    mark_in_step(path, text)
    print(f"Wrote drafts/{text.name}")


def keep_ids(notebook: NotebookNode, path: Path) -> None:
    """Give cells the ids that they had at `path`, so that diffs are small."""
    old = nbformat.read(path, as_version=4).cells if path.exists() else []
    new = notebook.cells
    matcher = SequenceMatcher(
        a=[cell.source for cell in old], b=[cell.source for cell in new]
    )
    for cell in new:
        cell.id = nbformat.v4.new_raw_cell().id
    for _, a, a_end, b, b_end in matcher.get_opcodes():
        for before, after in zip(old[a:a_end], new[b:b_end], strict=False):
            after.id = before.id


def write_assets(chapter: str) -> None:
    """Turn what is in the chapter's folder into what the package ships."""
    if (CHAPTERS / f"ch{chapter}" / "diagrams.py").exists():
        diagrams.write(chapter)
    if (CHAPTERS / f"ch{chapter}" / "problems.py").exists():
        freeze.write(chapter)


def refresh(chapter: str, force: bool = False) -> None:
    """Take in the draft, if any; fill generated cells; lint; run; save."""
    path, text = locate(chapter)
    if text.exists() and edited(path, text) and not force:
        raise LabError(
            f"notebooks/{path.name} has edits that its draft lacks. Run "
            f"`draft {chapter} --force` to keep the notebook's text, or "
            f"`refresh {chapter} --force` to keep the draft's."
        )
    source = jupytext.read(text if text.exists() else path)
    notebook = nbformat.v4.new_notebook()
    notebook.cells = source.cells
    for key in set(METADATA) & set(source.metadata):
        notebook.metadata[key] = source.metadata[key]
    about = course.describe(notebook, path)
    write_assets(about.number)
    for cell in notebook.cells:
        for key in ("lines_to_next_cell", "lines_to_end_of_cell_marker"):
            cell.metadata.pop(key, None)
    notebook.metadata.update(kernelspec=KERNEL, language_info=LANGUAGE)
    cells.fill(notebook)
    keep_ids(notebook, path)
    notebook = cells.tidy(notebook, path.name)
    cost = execute(notebook)
    notebook.metadata.language_info = LANGUAGE
    NOTEBOOKS.mkdir(exist_ok=True)
    nbformat.write(notebook, path)
    if text.exists():
        mark_in_step(path, text)
    print(f"{path.name}: {cost}")
    opening = hygiene.opening_faults(notebook.cells[0].source, about)
    for fault in [*hygiene.faults(notebook), *opening]:
        print(f"  to mend: {fault}")


def outputs(chapter: str) -> None:
    """Print the text of the chapter's saved outputs."""
    for cell in nbformat.read(locate(chapter)[0], as_version=4).cells:
        if text := printed(cell):
            print(f"--- {cell.source.splitlines()[0]}\n{text}")


def sync() -> None:
    """Write all that is generated, without running any notebook."""
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        write_assets(course.number_of(path))
        notebook = nbformat.read(path, as_version=4)
        if changed := cells.fill(notebook):
            nbformat.write(notebook, path)
            print(f"{path.name}: {', '.join(changed)}")


def main() -> None:
    parser = argparse.ArgumentParser("tools.chapters", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action in (draft, refresh, outputs, sync):
        command = commands.add_parser(action.__name__, help=action.__doc__)
        command.set_defaults(action=action)
        if action is not sync:
            command.add_argument("chapters", nargs="+", metavar="NN")
        if action in (draft, refresh):
            command.add_argument("--force", action="store_true")
    options = vars(parser.parse_args())
    run = options.pop("action")
    try:
        if run is sync:
            sync()
        for chapter in options.pop("chapters", []):
            run(chapter, **options)
        if run in (refresh, sync):
            pages.write()
    except LabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
