"""Deciding whether a run may use a folder, before any work is done."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from transformer_lab import checkpoints, model_folder
from transformer_lab.data.corpora import Corpus
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.errors import LabError
from transformer_lab.translator import Translator

_AFRESH = "choose another folder, or start afresh in this one with --overwrite"


@contextmanager
def locked(folder: Path, first_process: bool) -> Iterator[None]:
    """Keep other runs out. The lock ends with its process, however it dies."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if first_process:
            lock.acquire(timeout=0)
    except Timeout:
        raise LabError(
            f"Another run is using {folder}. Stop it, wait for it, or choose "
            "another folder."
        ) from None
    except OSError as error:
        raise LabError(
            f"Cannot use {folder} as the model's folder: {error.strerror}."
        ) from error
    try:
        if lock.is_locked:
            for partial in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
                partial.unlink()  # left by a run that was killed as it wrote
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):  # Windows removes it on release instead
                Path(lock.lock_file).unlink()
            lock.release()


def inspect_out(
    folder: Path, request: dict[str, Any], resume: bool, overwrite: bool
) -> dict[str, Any] | Literal["finished"] | None:
    """Returns the checkpoint to resume, if there is one."""
    if resume and overwrite:
        raise LabError("Choose --resume or --overwrite, not both.")
    if foreign := model_folder.foreign_files(folder):
        raise LabError(
            f"{folder / foreign[0]} is damaged or from another program, and "
            "a run would replace it. Move it, or choose another folder."
        )
    # Finder, Jupyter and an interrupted write all leave hidden files.
    names = {p.name for p in folder.iterdir() if not p.name.startswith(".")}
    # This also refuses a file of that name that is somebody else's.
    saved = checkpoints.NAME in names and checkpoints.read(
        folder / checkpoints.NAME
    )
    members = (folder / checkpoints.MEMBERS).exists()
    if overwrite or not (names or members):
        return None

    if (saved or members) and not resume:
        raise LabError(
            f"{folder} holds an unfinished run. Go on with --resume, "
            f"{_AFRESH}."
        )
    if saved:
        pieces = Tokenizer(saved["tokenizer"].numpy().tobytes())
        if saved.get("raw_data") and pieces.knows_unclean_text():
            request = request | {"data": saved["request"]["data"]}
            print(
                "Cannot confirm that this is the run's data: see that it is."
            )
        _compare(folder, saved["request"], request)
        return saved
    if members:  # each member's own folder checks its request
        return None
    if names >= set(model_folder.FILES):
        if not resume:
            raise LabError(f"{folder} holds a finished model: {_AFRESH}.")
        config = model_folder.read_config(folder)
        _compare(folder, config.get("request", {}), request)
        return "finished"
    raise LabError(
        f"{folder} holds other files, such as {min(names)}: {_AFRESH} "
        "(which replaces only a model's own files)."
    )


def _compare(folder: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    changes = [
        "other data"
        if name == "data"
        else f"{name} {_shown(old.get(name))}, not {_shown(value)}"
        for name, value in new.items()
        if not _same(old.get(name), value)
    ]
    if changes:
        raise LabError(
            f"The run in {folder} was started with {'; '.join(changes)}. "
            f"Repeat its command, {_AFRESH}."
        )


def _same(old: Any, new: Any) -> bool:
    """A recipe may have gained or lost fields since the run began."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_same(old[name], new[name]) for name in old.keys() & new)
    return old == new


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "custom"
    return "unset" if value is None else str(value)


def refuse_to_replace(folder: Path, start: Translator) -> None:
    try:
        there = Translator.load(folder, "cpu")
    except LabError:
        return
    if digest_of_model(there) == digest_of_model(start):
        raise LabError(
            f"{folder} holds the model that this run starts from. Choose "
            "another folder, so that both are kept."
        )


def digest_of_model(translator: Translator) -> str:
    table = translator.model.embedding.weight.detach().cpu().numpy()
    return f"model {hashlib.sha256(table.tobytes()).hexdigest()[:12]}"


def digest_of_corpus(corpus: Corpus) -> str:
    digest = hashlib.sha256()
    for pair in chain(corpus.train, [None], corpus.validation):
        digest.update(json.dumps(pair).encode())
    return digest.hexdigest()
