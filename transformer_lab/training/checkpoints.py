"""Keeping an unfinished run safe: checkpoint.pt, and when to write it."""

import io
import pickle
import shutil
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

FORMAT = 3
NAME = "checkpoint.pt"
MEMBERS = ".members"  # the folder in which an ensemble's members train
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
    if version < 3:
        # Format 1 from 0.1.0 summed the data as it was spelt in the files.
        saved["raw_data"] = "typed" not in saved["plan"]
        stages = [*saved["plan"].get("members", []), saved["plan"]]
        *saved["member_plans"], saved["plan"] = (
            _upgraded(stage, saved["plan"]) for stage in stages
        )
    return saved


def _upgraded(stage: dict[str, Any], run: dict[str, Any]) -> dict[str, Any]:
    """A plan of format 1 or 2, with the fields of `Plan`."""
    stage["settings"].pop("graphs", None)
    if stage["settings"]["consistency"]:
        stage["settings"]["sampling"] = 1
    return {
        **{
            name: stage[name]
            for name in ("model", "settings", "length_penalty")
        },
        **stage["variation"],
        "conventions": run.get("typed"),
        "augmented": run.get("augmented", False),
        "parts": 1,
        "length_ratio": stage.get("length_ratio", 2.0),
    }


def split_members(
    folder: Path, saved: dict[str, Any], requests: list[dict[str, Any]]
) -> None:
    """Format 2 kept all members in one checkpoint: give each its own."""
    finished = [
        {
            **member,
            "update": None,
            "snapshots": [],
            "place": [member["history"]["steps"][-1], 0, 0],
        }
        for member in saved["members"]
    ]
    for number, state in enumerate([*finished, saved["state"]]):
        header = {
            "request": requests[number],
            "plan": saved["member_plans"][number],
            "tokenizer": saved["tokenizer"],
        }
        Checkpoints(folder / MEMBERS / str(number) / NAME, header).save(state)
    processes.wait()
    (folder / NAME).unlink(missing_ok=True)


def remove(folder: Path) -> None:
    """Delete what an unfinished run keeps in the folder."""
    if processes.rank() == 0:
        (folder / NAME).unlink(missing_ok=True)
        shutil.rmtree(folder / MEMBERS, ignore_errors=True)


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
