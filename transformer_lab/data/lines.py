"""From a UTF-8 file, gzipped or not, to its text or its lines."""

import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from transformer_lab.errors import LabError

MAX_LINE = 1_000_000  # characters; far beyond any sentence or paragraph

_CHUNK = 1 << 16


def read_bytes(path: Path) -> bytes:
    with _open(path) as stream:
        return b"".join(_chunks(stream, str(path)))


def read_text(path: Path) -> str:
    """The whole file, with its line endings as they are."""
    content = read_bytes(path)
    # A whole JSON array is often written on one line.
    is_json = re.match(rb'\W*[\[{]\s*"', content[:100])
    limit = len(content) if is_json else MAX_LINE
    lines = enumerate(content.splitlines(keepends=True), start=1)
    return "".join(_decode(raw, limit, path, n) for n, raw in lines)


def file_lines(path: Path, limit: int) -> Iterator[list[str]]:
    """`arriving_lines`, for a file."""
    with _open(path) as stream:
        yield from arriving_lines(stream, str(path), limit)


def arriving_lines(
    stream: BufferedReader, name: str, limit: int
) -> Iterator[list[str]]:
    """Yield the lines that have arrived, without waiting for any more.

    Only a line feed ends a line, as for `wc -l` and sacreBLEU, so that a stray
    carriage return shifts nothing. A bad line is refused after the lines
    before it are out.
    """
    number = 0
    for group in _split(_chunks(stream, name), most_bytes=4 * limit + 4):
        lines: list[str] = []
        for raw in group:
            number += 1
            try:
                lines.append(_decode(raw, limit, name, number).rstrip("\r\n"))
            except LabError:
                yield lines
                raise
        yield lines


def suffix(path: Path) -> str:
    """The ".tmx" of "Memory.TMX" or "memory.tmx.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error


def _decode(raw: bytes, limit: int, name: str | Path, number: int) -> str:
    if len(raw) <= 4 * limit + 4:  # or it may stop in mid-character
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            line = "\0"
        if "\0" in line:
            raise LabError(
                f"{name}, line {number}: the text is not UTF-8, or has a NUL "
                'byte. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"); '
                "unpack any archive but gzip."
            )
        if len(line.rstrip("\r\n")) <= limit:
            return line
    raise LabError(
        f"{name}, line {number}: the line is over the limit of {limit:,} "
        "characters. Put one sentence on each line."
    )


def _chunks(stream: BufferedReader, name: str) -> Iterator[bytes]:
    try:
        if not (start := stream.peek(2)):
            return  # reading again would ask a terminal for a second Ctrl-D
        packed = start.startswith(b"\x1f\x8b")
        source = gzip.GzipFile(fileobj=stream) if packed else stream
        while chunk := source.read1(_CHUNK):
            yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise LabError(
            f"{name} is a truncated or damaged gzip file. Fetch it again."
        ) from error
    except OSError as error:
        raise LabError(f"Cannot read {name}: {error.strerror}.") from error


def _split(chunks: Iterator[bytes], most_bytes: int) -> Iterator[list[bytes]]:
    # Excel's "CSV (Macintosh)" ends lines with carriage returns alone. It is
    # known by having no line feed where the longest line would have ended.
    ending, pending = b"", b""
    for chunk in chunks:
        pending += chunk
        if not ending and b"\n" in chunk:
            ending = b"\n"
        elif not ending and len(pending) > most_bytes:
            ending = b"\r"
        if ending:
            *complete, pending = pending.split(ending)
            yield [line + ending for line in complete]
        if len(pending) > most_bytes:
            yield [pending]  # to be refused, however long it would go on
            return
    yield [pending] if ending and pending else pending.splitlines(True)
