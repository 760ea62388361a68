"""Preparing batches in other processes, so that a GPU does not wait."""

import os
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from transformer_lab.data.batches import Example, make_batch


def spare_workers(device: torch.device, processes: int) -> int:
    """While a GPU trains, the cores are free. Only Linux forks safely."""
    if device.type == "cpu" or sys.platform != "linux":
        return 0
    cores = len(os.sched_getaffinity(0)) // processes
    return min(max(cores - 1, 1), 14)


class Prefetched(Dataset):
    """Gives `prepare(number)`, padded. Ask for the numbers in order."""

    def __init__(
        self, prepare: Callable[[int], list[list[Example]]], workers: int
    ) -> None:
        self.prepare, self.workers = prepare, workers
        self.ahead: Iterator[Any] | None = None

    def __getitem__(self, number: int) -> list[Any]:
        # Arrays: torch would send each tensor in a shared file of its own.
        batches = map(make_batch, self.prepare(number))
        return [tuple(x.numpy() for x in batch) for batch in batches]

    def __call__(self, number: int) -> list[Any]:
        if self.ahead is None:
            loader = DataLoader(
                self,
                batch_size=None,
                sampler=count(number),
                num_workers=self.workers,
                collate_fn=list,
                generator=torch.Generator(),  # leave dropout's generator alone
                prefetch_factor=1,
                multiprocessing_context="fork",
            )
            self.ahead = iter(loader)
        return [
            tuple(map(torch.from_numpy, batch)) for batch in next(self.ahead)
        ]
