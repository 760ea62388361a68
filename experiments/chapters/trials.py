"""What the architectures and the ablations share: data and storage."""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
from torch import nn

from experiments.recording import RUNS, kept, record
from transformer_lab.data.batches import (
    Tensors,
    make_batch,
    token_batches,
)
from transformer_lab.data.corpora import multi30k
from transformer_lab.data.tokenizer import Tokenizer
from transformer_lab.decoding import generate
from transformer_lab.files import write_whole


@dataclass(frozen=True, kw_only=True)
class Scale:
    device: str
    vocabulary: int
    width: int
    batch_tokens: int
    workers: int = 0  # processes besides this one
    training_pairs: int | None = None  # None: all of them
    validation_pairs: int | None = None


class Data:
    """Multi30k, English to German, in the pieces of the folder's tokenizer."""

    def __init__(self, scale: Scale, folder: Path) -> None:
        self.scale = scale
        pairs = multi30k("train")[: scale.training_pairs]
        if not (path := folder / "tokenizer.model").exists():
            text = [side for pair in pairs for side in pair]
            write_whole(
                {path: Tokenizer.train(text, scale.vocabulary).serialised}
            )
        self.tokenizer = Tokenizer(path.read_bytes())
        encode = self.tokenizer.encode
        self.train = [(encode(s), encode(t)) for s, t in pairs]
        held_out = multi30k("validation")[: scale.validation_pairs]
        self.sources = [source for source, _ in held_out]
        self.references = [target for _, target in held_out]
        self.validation = [(encode(s), encode(t)) for s, t in held_out]

    def epoch(self, seed: int, number: int) -> list[Tensors]:
        """One pass over the training pairs, in a seeded order."""
        seed, size = hash((seed, number)) % 2**63, self.scale.batch_tokens
        groups = token_batches(self.train, size, seed)
        return [make_batch(group) for group in groups]

    def translate(self, model: nn.Module) -> list[str]:
        """The validation sources, translated greedily."""
        found = generate(model, [source for source, _ in self.validation])
        return [self.tokenizer.decode(ids) for ids in found]

    def describe(self) -> dict[str, Any]:
        return {
            "split": "validation",
            "beam": 1,
            "preset": asdict(self.scale),
            "training_pairs": len(self.train),
            "epoch_tokens": sum(len(target) + 1 for _, target in self.train),
            "validation_pairs": len(self.validation),
        }


@cache
def load(scale: Scale, folder: Path) -> Data:
    """The data, prepared once in each process."""
    return Data(scale, folder)


def parameters(model: nn.Module) -> int:
    return sum(p.numel() for p in model.parameters())


def parse(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--scale", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument(
        "--smoke",
        action="store_true",
        help="try the preset's code on the CPU, tiny, and record nothing",
    )
    return parser.parse_args()


def prepare(name: str, options: argparse.Namespace, scale: Scale) -> Path:
    """The folder for partial results, which must all be of one preset."""
    torch.set_num_threads(1)
    folder = RUNS / name / (options.scale + "-smoke" * options.smoke)
    folder.mkdir(parents=True, exist_ok=True)
    if kept(folder / "preset", lambda: repr(scale)) != repr(scale):
        raise SystemExit(f"{folder} holds runs of another preset. Move it.")
    return folder


def worker_pool(workers: int) -> ProcessPoolExecutor:
    """Processes of one thread each, which begin to start up at once."""
    pool = ProcessPoolExecutor(
        workers, get_context("spawn"), torch.set_num_threads, (1,)
    )
    for _ in range(workers):
        pool.submit(os.getpid)
    return pool


def publish(
    folder: Path,
    results: dict[str, Any],
    seeds: list[int],
    smoke: bool,
) -> None:
    """Record the results; a smoke test's stay in its own folder."""
    if smoke:
        write_whole({folder / "results.json": json.dumps(results).encode()})
    else:
        device = results["preset"]["device"]
        started = (folder / "preset.json").stat().st_mtime  # if resumed, too
        record(folder.parent.name, results, started, seeds, device)
