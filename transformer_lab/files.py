"""Writing files so that a failure leaves the old ones, never half of any."""

import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from transformer_lab.errors import LabError


def write_whole(files: Mapping[Path, bytes | memoryview]) -> None:
    """Write them all under other names, and only then put them in place."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            if path.exists() and not path.is_file():  # such as /dev/stdout
                path.write_bytes(content)
                continue
            place = path.resolve()  # a link goes on pointing at the file
            place.parent.mkdir(parents=True, exist_ok=True)
            partial = place.with_name(f".{uuid.uuid4().hex}.partial")
            staged[partial] = place
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if place.exists():
                shutil.copymode(place, partial)
        for partial, path in staged.items():
            partial.replace(path)
    except OSError as error:
        raise LabError(
            f"Cannot write {path}: {error.strerror}. What was saved before "
            "is intact; make room or allow writing there, and try again."
        ) from error
    finally:
        for partial in staged:
            partial.unlink(missing_ok=True)
