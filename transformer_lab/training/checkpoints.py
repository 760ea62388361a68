"""Keeping an unfinished run safe: checkpoint.pt, and when to write it."""

import io
import pickle
import signal
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from transformer_lab.errors import LabError
from transformer_lab.files import write_whole
from transformer_lab.training import processes

FORMAT = 2
NAME = "checkpoint.pt"
INTERVAL = 120.0  # seconds


def read(path: Path) -> dict[str, Any]:
    """Tensors and plain values only: no code in the file is run."""
    try:
        # torch writes a checksum for each tensor, but does not read them.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        saved = torch.load(path, map_location="cpu", weights_only=True)
        version = saved["format"]
    except (
        zipfile.BadZipFile,
        ValueError,
        TypeError,
        RuntimeError,
        OSError,
        EOFError,
        LookupError,
        pickle.UnpicklingError,
    ) as error:
        raise LabError(
            f"{path} is truncated, damaged or from another program. Copy it "
            "again, or delete it to start afresh."
        ) from error
    if version > FORMAT:
        raise LabError(
            f"{path} is in the newer checkpoint format {version}; this "
            f"version reads up to {FORMAT}. Upgrade transformer-lab."
        )
    return saved


class Checkpoints:
    """Saves the loop's `state` beside a `header` that describes the run."""

    def __init__(
        self, path: Path, header: dict[str, Any], state: Any = None
    ) -> None:
        self.path, self.header, self.state = path, header, state
        self.saved_at = time.monotonic()
        self.interrupted = False

    def due(self) -> bool:
        return time.monotonic() - self.saved_at >= INTERVAL

    def save(self, state: dict[str, Any]) -> None:
        if processes.rank() == 0:  # every process holds the same state
            content = io.BytesIO()
            saved = {**self.header, "format": FORMAT, "state": state}
            torch.save(saved, content)
            write_whole({self.path: content.getbuffer()})
        self.saved_at = time.monotonic()

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Put off Ctrl-C and SIGTERM until the step in hand is finished."""

        def note(*_: object) -> None:
            self.interrupted = True

        before = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before[number] = signal.signal(number, note)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
