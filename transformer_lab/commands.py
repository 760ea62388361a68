"""What each `transformer-lab` command does.

Imports are inside the functions, and after the checks that need none: torch
takes seconds to load, and neither `--help` nor a mistyped name should wait.
"""

import math
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from transformer_lab.data.lines import arriving_lines, file_lines
from transformer_lab.data.text import counted
from transformer_lab.errors import CutShort, LabError
from transformer_lab.files import write_whole

if TYPE_CHECKING:
    from transformer_lab.translator import Translator

LINES_AT_ONCE = 256  # enough to sort by length, few enough to answer soon


def rank() -> int:
    """This process's number under torchrun, and otherwise 0."""
    under_torchrun = "LOCAL_RANK" in os.environ
    return int(os.environ.get("RANK", 0)) if under_torchrun else 0


def translate(
    file: Path | None,
    model: str | None,
    beam: int,
    device: str | None,
    engine: str,
) -> None:
    file = None if file == Path("-") else file
    if file and not file.exists():
        raise LabError(
            f"There is no file {str(file)!r}. To translate a sentence, pipe "
            'it in: echo "A dog runs." | transformer-lab translate'
        )
    if not sys.stdout or not (file or sys.stdin):
        raise LabError("Standard input or output is closed.")
    translator = _load(model, beam, device, engine)
    from transformer_lab.translator import MAX_CHARACTERS

    name = str(file or "standard input")
    if file is None:
        if sys.stdin.isatty():
            end = "Ctrl-Z, Enter" if os.name == "nt" else "Ctrl-D"
            print(f"Type a sentence, then Enter. {end} ends.", file=sys.stderr)
        stream = cast(BufferedReader, sys.stdin.buffer)
        groups = arriving_lines(stream, name, MAX_CHARACTERS)
    else:
        groups = file_lines(file, MAX_CHARACTERS)
    groups = _fitting(groups, translator, name)
    if file and file.is_file():
        # A file can be read twice: find its faults now, not in an hour.
        for _ in groups:
            pass
        groups = file_lines(file, MAX_CHARACTERS)
    done = 0
    for lines in _in_parts(groups):
        found = _translated(translator, lines, beam, name, done)
        print(*found, sep="\n", flush=True)
        done += len(lines)


def train(
    corpus: str | None,
    out: Path,
    recipe: str | None,
    start: str | None,
    steps: int | None,
    seed: int,
    device: str | None,
    accumulate: int | None,
    resume: bool,
    overwrite: bool,
    **files: Any,
) -> None:
    from transformer_lab.data.corpora import load_corpus
    from transformer_lab.data.readers import read_corpus

    given = [name for name, value in files.items() if value is not None]
    if corpus is not None and given:
        raise LabError(
            f"--corpus brings its own text, so it cannot go with "
            f"--{given[0].replace('_', '-')}. Give one or the other."
        )
    if corpus is None and not given:
        raise LabError(
            "Say what to learn from: --corpus NAME, or --source FILE "
            "--target FILE, or --pairs FILE."
        )
    text = read_corpus(**files) if corpus is None else load_corpus(corpus)
    if not rank():
        print(*text.notes, sep="\n", flush=True)

    from transformer_lab.training import train_translator

    train_translator(
        text,
        out,
        recipe,
        steps=steps,
        seed=seed,
        device=device,
        resume=resume,
        overwrite=overwrite,
        accumulate=accumulate,
        start=_load(start, 1, "cpu") if start else None,
    )


def evaluate(
    source: Path,
    reference: list[Path],
    model: str | None,
    beam: int,
    device: str | None,
    engine: str,
    output: Path | None,
    overwrite: bool,
    trained_on: list[Path] | None,
    separator: str | None,
) -> None:
    from transformer_lab.data import readers

    if separator is not None and not trained_on:
        raise LabError("--separator describes --trained-on, so give that too.")
    aligned = [readers.read_aligned(source, file) for file in reference]
    # They may differ in blank lines at the end.
    length = min(len(lines) for lines, _ in aligned)
    sources = aligned[0][0][:length]
    references = [lines[:length] for _, lines in aligned]
    for warning in readers.reference_warnings(sources, references, reference):
        print(warning)
    if output:
        inputs = [source, *reference, *(trained_on or [])]
        _check_output(output, inputs, model, overwrite)
    if trained_on:
        print(readers.overlap_report(sources, trained_on, separator))
    translator = _load(model, beam, device, engine)
    for _ in _fitting([sources], translator, str(source)):
        pass

    from transformer_lab.metrics import score

    hypotheses = _translated(translator, sources, beam, str(source))
    print(f"{counted(len(sources), 'sentence')}, beam {beam}")
    print(score(hypotheses, *references), flush=True)
    if output:
        write_whole({output: "".join(f"{h}\n" for h in hypotheses).encode()})


def export(
    model: str | None,
    out: Path,
    format: str,
    languages: list[str] | None,
    example: list[str],
) -> None:
    if format != "web" and (languages or example):
        raise LabError("--languages and --example are only for --format web.")
    translator = _load(model, 1, "cpu")
    if format == "ctranslate2":
        from transformer_lab import ctranslate

        size = ctranslate.export(translator.model, translator.tokenizer, out)
        print(f"Wrote {size / 1e6:.1f} MB in {out}, for CTranslate2 to load.")
        return
    from transformer_lab.web.export import PAGES, edited, export

    size = export(translator, out, languages, example)
    for page in filter(edited, (out / name for name in PAGES)):
        print(f"Kept {page}, in case you edited it. It now runs this model.")
    print(
        f"Wrote {size / 1e6:.1f} MB in {out}. Open its index.html, or put the "
        "whole folder on any web host."
    )


def assign(chapters: list[str], out: Path, **options: Any) -> None:
    from transformer_lab import teaching

    teaching.assign(chapters, out, **options)


def grade(folder: Path, csv: Path, **options: Any) -> None:
    from transformer_lab import teaching

    teaching.grade(folder, csv, **options)


def _folder(model: str | None) -> Path:
    """A folder of the user's comes before a shipped model of the same name."""
    from transformer_lab.translator import SHIPPED, SHIPPED_NAMES

    if model is None:
        return SHIPPED / "everyday"
    folder = Path(model).expanduser()
    own = any(
        (folder / name).exists() for name in ("config.json", "checkpoint.pt")
    )
    return SHIPPED / model if model in SHIPPED_NAMES and not own else folder


def _load(
    model: str | None, beam: int, device: str | None, engine: str = "torch"
) -> "Translator":
    from transformer_lab.translator import Translator

    translator = Translator.load(_folder(model), device, engine)
    translator.translate([], beam)  # refuses a bad beam before any input comes
    return translator


def _translated(
    translator: "Translator",
    lines: list[str],
    beam: int,
    name: str,
    done: int = 0,
) -> list[str]:
    """Translate, and name each line that was cut short. `done` came before."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CutShort)
        found = translator.translate(lines, beam)
    for warning in caught:
        if isinstance(warning.message, CutShort):
            print(
                f"Warning: {name}, line {done + warning.message.number}: the "
                "translation was cut short at its length limit.",
                file=sys.stderr,
            )
    return found


def _fitting(
    groups: Iterable[list[str]], translator: "Translator", name: str
) -> Iterator[list[str]]:
    """Pass groups of lines on, up to the first that is too long."""
    number = 0
    for group in groups:
        lines: list[str] = []
        for line in group:
            number += 1
            try:
                translator.read(line, f"{name}, line {number}: the line")
            except LabError:
                yield lines
                raise
            lines.append(line)
        yield lines


def _in_parts(groups: Iterable[list[str]]) -> Iterator[list[str]]:
    """Cut each group into equal parts, since a small last part is slow."""
    for group in groups:
        size, parts = len(group), math.ceil(len(group) / LINES_AT_ONCE)
        for part in range(parts):
            yield group[size * part // parts : size * (part + 1) // parts]


def _check_output(
    output: Path, inputs: list[Path], model: str | None, overwrite: bool
) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise LabError(
            f"Cannot write {output}: name a file in a folder that exists."
        )
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise LabError(f"Cannot write {output}: permission denied.")
    from transformer_lab.model_folder import FILES

    inputs = inputs + [_folder(model) / name for name in FILES]
    if output.exists() and any(
        path.exists() and output.samefile(path) for path in inputs
    ):
        raise LabError(
            f"--output would overwrite {output}, which this command reads. "
            "Choose another name."
        )
    if output.is_file() and output.stat().st_size and not overwrite:
        raise LabError(
            f"{output} exists. Choose another name, or add --overwrite."
        )
