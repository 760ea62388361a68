"""An unfinished run on disk: checkpoint.pt, in this format and older ones."""

import io
import pickle
import shutil
import zipfile
from pathlib import Path
from typing import Any

import torch

from transformer_lab.errors import LabError
from transformer_lab.files import write_whole

FORMAT = 3
NAME = "checkpoint.pt"
MEMBERS = ".members"  # the folder in which an ensemble's members train


def write(path: Path, saved: dict[str, Any]) -> None:
    """`saved` holds the run's request, plan, tokenizer and state."""
    content = io.BytesIO()
    torch.save(saved | {"format": FORMAT}, content)
    write_whole({path: content.getbuffer()})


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
        plans = [_upgraded(stage, saved["plan"]) for stage in stages]
        *members, saved["plan"] = plans
        if len(saved.get("members", [])) < len(members):  # one is unfinished
            saved["member_plans"] = members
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
        write(folder / MEMBERS / str(number) / NAME, header | {"state": state})
    (folder / NAME).unlink(missing_ok=True)


def remove(folder: Path) -> None:
    """Delete what an unfinished run keeps in the folder."""
    (folder / NAME).unlink(missing_ok=True)
    shutil.rmtree(folder / MEMBERS, ignore_errors=True)
