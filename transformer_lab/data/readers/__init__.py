"""A corpus from a user's own files, with an account of every line."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import StatisticsError, correlation

from transformer_lab.data.corpora import Corpus
from transformer_lab.data.lines import read_text, suffix
from transformer_lab.data.readers.columns import language
from transformer_lab.data.readers.memories import FORMATS
from transformer_lab.data.readers.rows import read_rows
from transformer_lab.data.readers.tables import Numbered, read_table
from transformer_lab.data.splits import count_seen, gist, split
from transformer_lab.data.text import Pair, clean, counted, excerpt, on_lines
from transformer_lab.errors import LabError

Files = str | Path | Sequence[str | Path] | None

_WINDOW = 50  # pairs; chance cannot mimic a shift over so many
_SHIFTS = [shift for size in range(1, 21) for shift in (size, -size)]
# What a spreadsheet shows for a failed formula, in several of its languages.
_SHEET_ERROR = re.compile(
    r"#(N/?[ABDV]|Н/Д|[¡¿]?[A-ZÀ-ÞА-Я/0_]+[!?])|Err:\d{3}"
)


def read_corpus(
    source: Files = None,
    target: Files = None,
    *,
    pairs: Files = None,
    validation_source: Files = None,
    validation_target: Files = None,
    validation_pairs: Files = None,
    separator: str | None = None,
    columns: Sequence[int | str] | None = None,
    header: bool | None = None,
) -> Corpus:
    """Read aligned files (`source`, `target`) or tables (`pairs`).

    Each is one file or a list. With no validation files, some pairs are held
    out. A table's `separator` ("tab", "comma", "semicolon"), `columns` (two
    names, or numbers from 1) and `header` are worked out unless given. Show
    the user the `notes`.
    """
    given = _paths("", source, target, pairs, required=True)
    own = _paths(
        "validation-", validation_source, validation_target, validation_pairs
    )
    layout = separator, columns, header
    if layout != (None, None, None) and not (pairs or validation_pairs):
        raise LabError(
            "--separator, --columns and --header describe a table, so they "
            "go with --pairs."
        )
    names: list[str] = []  # of the first table's source and target
    directions: set[tuple[str, str]] = set()

    def read(files: list[tuple[Path, ...]]) -> tuple[list[Pair], list[str]]:
        found: dict[Pair, None] = {}
        notes: list[str] = []
        count = 0
        for file in files:
            if len(file) == 1:
                rows, said, chosen = read_table(file[0], *layout, names)
                names[:] = names or chosen
            else:
                rows, said = _read_two(*file)
                chosen = [suffix(side) for side in file]  # train.en, train.de
            if chosen and all(map(language, chosen)):
                directions.add((language(chosen[0]), language(chosen[1])))
            kept = _keep(rows, " and ".join(map(str, file)), said)
            found |= dict.fromkeys(kept)
            notes, count = notes + said, count + len(kept)
        if repeats := count - len(found):
            notes.append(f"Dropped {counted(repeats, 'pair')} in two files.")
        return list(found), notes

    train, notes = read(given)
    if own:
        validation, more = read(own)
        notes += [f"Validation: {note}" for note in more]
        sources = [[s for s, _ in side] for side in (validation, train)]
        if seen := count_seen(*sources):
            notes.append(overlap_warning(seen, len(validation), "validation"))
    else:
        train, validation = split(train)
        if not validation:
            raise LabError(
                f"{given[0][0]} has only one distinct source sentence. "
                "It takes two to hold one out, and thousands to learn from."
            )
        notes.append(
            f"Held out {counted(len(validation), 'pair')} for validation, "
            "with no source sentence that is in training; "
            f"{len(train):,} left to train on."
        )
    languages = directions.pop() if len(directions) == 1 else None
    return Corpus(train, validation, notes, languages)


def read_aligned(source: Path, target: Path) -> tuple[list[str], list[str]]:
    """The raw lines of two files that must have equally many."""
    for path in (source, target):
        if kind := FORMATS.get(suffix(path)):
            raise LabError(
                f"{path} is a {kind} file, not one sentence a line. To train "
                "on it, use --pairs."
            )
    texts = read_text(source), read_text(target)
    for path, text in zip((source, target), texts, strict=True):
        if tag := re.search(r"(?m)^\s*<seg[ >]", text):
            raise LabError(
                f"{path}, line {text.count(chr(10), 0, tag.end()) + 1}: the "
                "text is wrapped in <seg> tags. Give plain sentences."
            )
    first, second = (_lines(text, r"\r*\n") for text in texts)
    # A lone CR is a stray, unless both files need it to end a line.
    returns = [[line.count("\r") for line in side] for side in (first, second)]
    if _last_text(first) != _last_text(second) or returns[0] == returns[1]:
        short = [_lines(text, r"\r*\n|\r") for text in texts]
        if _last_text(short[0]) == _last_text(short[1]):
            first, second = short
    counts = len(first), len(second)
    ends = _last_text(first), _last_text(second)
    for path, end in zip((source, target), ends, strict=True):
        if not end:
            raise LabError(f"{path} has no text in it.")
    if counts[0] == counts[1]:
        return first, second
    if ends[0] == ends[1]:  # they differ only in blank lines at the end
        return first[: ends[0]], second[: ends[1]]
    shift = _find_shift(list(zip(first, second, strict=False)))
    where = f", probably near line {shift + 1}" if shift is not None else ""
    raise LabError(
        f"{source} has {counted(counts[0], 'line')} but {target} has "
        f"{counts[1]:,}. Each line of one must translate the same line of "
        f"the other: look for a missing, extra or broken line{where}."
    )


def reference_warnings(
    sources: list[str], references: list[list[str]], files: Sequence[Path]
) -> list[str]:
    """What would make a score misleading. Many blanks are refused."""
    warnings = []
    for lines, file in zip(references, files, strict=True):
        pairs = list(zip(sources, lines, strict=True))
        if (shift := _find_shift(pairs)) is not None:
            warnings.append(f"{_shift_warning(shift + 1)} ({file})")
    blank = [
        number
        for number, (source, *rest) in enumerate(
            zip(sources, *references, strict=True), start=1
        )
        if clean(source) and not any(map(clean, rest))
    ]
    fault = f"{files[0]} is blank for {counted(len(blank), 'sentence')} "
    fault += f"({on_lines(blank)}), which lowers any score."
    if len(blank) > max(1, len(sources) / 20):
        raise LabError(f"{fault} Fill them in, or take them out of both.")
    return warnings + [f"Warning: {fault}"] * bool(blank)


def overlap_report(
    sources: list[str], files: Sequence[Path], separator: str | None
) -> str:
    """How many test sources are in the training files, in any column."""
    texts: list[str] = []
    for file in files:
        memory = suffix(file) in FORMATS
        texts += [] if memory else _lines(read_text(file), r"\r*\n|\r")
        try:
            rows = read_rows(file, separator).rows
        except LabError:
            if memory or separator is not None:
                raise
        else:  # plain lines can look like a table, so keep both readings
            texts += [cell for row in rows for cell in row.cells]
    sources = [clean(source) for source in sources]
    seen = count_seen(sources, map(clean, texts))
    # A table that we could not cut still has the sentences inside its lines.
    inside = "\n".join(gist(clean(text)) for text in texts)
    probes = [g for g in map(gist, sources) if len(g) > 9][:50]
    share = sum(probe in inside for probe in probes) / max(len(probes), 1)
    if share > seen / len(sources) + 0.25:
        raise LabError(
            f"Many test sources lie inside longer lines of {files[0]}. If it "
            "is a table, name its separator with --separator."
        )
    if not seen:
        return f"No test source is in {' or '.join(map(str, files))}."
    return overlap_warning(seen, len(sources), "test")


def overlap_warning(seen: int, total: int, kind: str) -> str:
    return (
        f"Warning: the training text has {seen:,} of the "
        f"{counted(total, f'{kind} source')} too, so scores on them flatter "
        "the model. Take them out of one or the other."
    )


def _paths(
    prefix: str,
    source: Files,
    target: Files,
    pairs: Files,
    required: bool = False,
) -> list[tuple[Path, ...]]:
    """Each table alone, or each source with its target."""
    sources, targets, tables = lists = [
        [files] if isinstance(files, str | Path) else list(files or ())
        for files in (source, target, pairs)
    ]
    if any("" in files for files in lists):
        raise LabError("A file's name is empty.")
    given = list(map(bool, lists))
    if given not in ([True, True, False], [False, False, True]) and (
        required or any(given)
    ):
        raise LabError(
            f"Give either both --{prefix}source and --{prefix}target (a "
            f"file for each language) or --{prefix}pairs (one with columns)."
        )
    if len(sources) != len(targets):
        raise LabError(f"Give one --{prefix}target for each --{prefix}source.")
    groups = [*zip(sources, targets, strict=True), *zip(tables, strict=True)]
    return [tuple(Path(file).expanduser() for file in each) for each in groups]


def _lines(text: str, ending: str) -> list[str]:
    lines = re.split(ending if "\n" in text else "\r", text)
    return lines if lines[-1] else lines[:-1]


def _last_text(lines: list[str]) -> int:
    """The number of the last line that is not blank."""
    numbers = range(len(lines), 0, -1)
    return next((n for n in numbers if clean(lines[n - 1])), 0)


def _read_two(source: Path, target: Path) -> tuple[list[Numbered], list[str]]:
    sides = [map(clean, lines) for lines in read_aligned(source, target)]
    pairs = list(zip(*sides, strict=True))
    rows = [(n, s, t) for n, (s, t) in enumerate(pairs, 1) if s or t]
    notes = [f"Read {counted(len(pairs), 'line')} from {source} and {target}."]
    if blank := len(pairs) - len(rows):
        notes.append(f"Skipped {counted(blank, 'line')} blank in both.")
    return rows, notes


def _keep(rows: list[Numbered], name: str, notes: list[str]) -> list[Pair]:
    """The distinct, complete pairs. `notes` gains the fate of the rest."""
    kept: dict[Pair, None] = {}
    dropped: dict[str, list[int]] = {}
    for line, source, target in rows:
        if not source or not target:
            reason = f"with no {'target' if source else 'source'}"
        elif any(map(_SHEET_ERROR.fullmatch, (source, target))):
            reason = "with a spreadsheet's error, such as #N/A"
        elif (source, target) in kept:
            reason = "seen earlier in the file"
        else:
            kept[source, target] = None
            continue
        dropped.setdefault(reason, []).append(line)
    if not kept:
        raise LabError(f"No line of {name} has both a source and a target.")
    notes += [
        f"Dropped {counted(len(lines), 'pair')} {reason} ({on_lines(lines)})."
        for reason, lines in dropped.items()
    ]
    source, target = next(iter(kept))
    notes.append(
        f"Kept {counted(len(kept), 'pair')}, starting with {excerpt(source)} "
        f"-> {excerpt(target)}."
    )
    if all(source == target for source, target in kept):
        notes.append("Warning: every target is a copy of its source.")
    if (shift := _find_shift([row[1:] for row in rows])) is not None:
        notes.append(_shift_warning(rows[shift][0]))
    return list(kept)


def _shift_warning(line: int) -> str:
    return (
        f"Warning: from about line {line}, each source matches a "
        "neighbouring target in length far better than its own. The two "
        "sides look shifted: check them there."
    )


def _find_shift(pairs: list[Pair]) -> int | None:
    """Roughly where the sides fall out of step, if they plainly do.

    Equal line counts prove little: one line lost and another broken in two
    cancel out. But long sentences have long translations, in any language.
    """
    sources = [len(source) for source, _ in pairs]
    targets = [len(target) for _, target in pairs]

    def fit(start: int, shift: int) -> float:
        moved = max(start + shift, 0)
        try:
            return correlation(
                sources[moved - shift : moved - shift + _WINDOW],
                targets[moved : moved + _WINDOW],
            )
        except StatisticsError:  # lengths all alike, or the file has ended
            return 0.0

    for start in range(0, len(pairs) - _WINDOW + 1, _WINDOW // 2):
        if fit(start, 0) < 0.3 and any(
            fit(start, shift) > 0.7 for shift in _SHIFTS
        ):
            return start
    return None
