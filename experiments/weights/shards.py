"""The prepared corpus on disk: small compressed files and a manifest.

Reading it needs no download and no package but this project's.
"""

import json
import lzma
import random
from pathlib import Path
from typing import Any

from transformer_lab.data.corpora import Corpus
from transformer_lab.data.text import Pair
from transformer_lab.errors import LabError
from transformer_lab.files import write_whole

FOLDER = Path("runs/corpus/prepared")
MANIFEST = "manifest.json"
SHARD = 50_000  # pairs; about 4 MB


def write(name: str, pairs: list[Pair], folder: Path) -> dict[str, Any]:
    """Save a source's pairs, and return its entry for the manifest."""
    files = []
    for start in range(0, len(pairs), SHARD):
        text = "\n".join(map("\t".join, pairs[start : start + SHARD]))
        files.append(f"{name}-{start // SHARD:02}.tsv.xz")
        content = lzma.compress(text.encode(), preset=2)
        write_whole({folder / files[-1]: content})
    words = sum(len(english.split()) for english, _ in pairs)
    return {"pairs": len(pairs), "words": words, "files": files}


def manifest(folder: Path = FOLDER) -> dict[str, Any]:
    if not (folder / MANIFEST).exists():
        raise LabError(
            f"There is no prepared corpus in {folder}. Copy one there, or "
            "make it with: python -m experiments.weights.corpus"
        )
    return json.loads((folder / MANIFEST).read_bytes())


def read(entry: dict[str, Any], folder: Path = FOLDER) -> list[Pair]:
    pairs = []
    for name in entry["files"]:
        try:
            text = lzma.decompress((folder / name).read_bytes()).decode()
        except (OSError, lzma.LZMAError) as error:
            raise LabError(
                f"{folder / name} is missing or damaged. Copy it again."
            ) from error
        for line in text.split("\n"):
            english, german = line.split("\t")
            pairs.append((english, german))
    return pairs


def validation_sets(folder: Path = FOLDER) -> dict[str, list[Pair]]:
    entries = manifest(folder)["validation"]
    return {name: read(entry, folder) for name, entry in entries.items()}


def load(
    folder: Path = FOLDER, repeats: dict[str, int] | None = None
) -> Corpus:
    """Each source as often as `repeats`, or else the manifest, says."""
    train, validation = [], []
    for name, entry in manifest(folder)["train"].items():
        times = (repeats or {}).get(name, entry["repeats"])
        train += read(entry, folder) * times
    for pairs in validation_sets(folder).values():
        validation += pairs[::3]  # enough to watch the loss
    random.Random(0).shuffle(train)
    return Corpus(train, validation, languages=("en", "de"))
