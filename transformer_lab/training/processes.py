"""Training as one of several processes, started by torchrun."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from transformer_lab.data.batches import Tensors


def _together() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    return dist.get_rank() if _together() else 0


def world() -> int:
    return dist.get_world_size() if _together() else 1


def total(value: torch.Tensor) -> torch.Tensor:
    """The sum of a tensor over all the processes."""
    if _together():
        dist.all_reduce(value := value.clone())
    return value


def wait() -> None:
    """Until every process has come here."""
    if _together():
        dist.barrier()


def syncing_after_last(
    batches: Sequence[Tensors], module: torch.nn.Module
) -> Iterator[Tensors]:
    """The batches, with DDP held back from sharing gradients until the end."""
    shared = isinstance(module, DistributedDataParallel)
    with module.no_sync() if shared else nullcontext():  # type: ignore[operator]
        yield from batches[:-1]
    yield batches[-1]


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's other processes, if any, each on its own GPU."""
    launched = "LOCAL_RANK" in os.environ and not _together()
    if device.type == "cuda":
        index = int(os.environ["LOCAL_RANK"]) if launched else device.index
        device = torch.device("cuda", index or 0)
        torch.cuda.set_device(device)
    if launched:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if launched:
            dist.destroy_process_group()


def say(message: str) -> None:
    """Print once, however many processes there are."""
    if rank() == 0:
        print(message, flush=True)
