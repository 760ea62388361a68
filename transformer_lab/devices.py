"""Choosing where to compute, and in what precision."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from transformer_lab.errors import LabError

_NO_MEMORY = re.compile(
    "out of memory|(can't|cannot) allocate memory|not enough memory|"
    "bad_alloc|STATUS_ALLOC_FAILED",
    re.IGNORECASE,
)


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device or, with no name, a CUDA card that works, or the CPU.

    Apple's MPS is used only when it is named.
    """
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.append("mps")
    if torch.cuda.is_available():
        cards = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
        present = ["cuda", *cards, *present]
    if name is not None and str(name) not in present:
        raise LabError(
            f"There is no device {str(name)!r} here. "
            f"Choose from: {', '.join(present)}."
        )
    device = torch.device(name or present[0])
    if device.type == "cuda":
        card = device.index or int(os.environ.get("LOCAL_RANK", 0))
        if fault := _cuda_fault(card):
            if name is not None:
                raise LabError(f"{fault}. Use --device cpu, or another torch.")
            print(f"{fault}, so the CPU is used.", file=sys.stderr)
            return torch.device("cpu")
    return device


@cache
def _cuda_fault(card: int) -> str:
    """torch also lists cards for which it was built with no kernels."""
    try:
        torch.ones(2, device=f"cuda:{card}").sum().item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return f"This torch cannot compute on the GPU ({reason})"
    return ""


def send(batch: Sequence[Tensor], device: torch.device) -> tuple[Tensor, ...]:
    """Move tensors to a device, without waiting for a GPU to take them."""
    if device.type != "cuda":
        return tuple(x.to(device) for x in batch)
    pinned = (x.pin_memory() if x.is_cpu else x for x in batch)
    return tuple(x.to(device, non_blocking=True) for x in pinned)


def out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator, and some of CUDA, raise a plain RuntimeError."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        _NO_MEMORY.search(str(error))
    )


@contextmanager
def memory_advice(accumulate: int) -> Iterator[None]:
    """Say what to do if a run, now in `accumulate` parts, does not fit."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not out_of_memory(error):
            raise
        raise LabError(
            "Ran out of memory. The last checkpoint, if any, is kept. Close "
            "other programs and resume, or start again with a smaller recipe "
            f"or smaller batches (--accumulate {4 * accumulate} quarters "
            "them)."
        ) from error


def fastest_precision(
    device: torch.device, parameters: int = 0
) -> torch.dtype:
    """The narrowest type that the device multiplies natively.

    On a CPU, a small model gains only about a tenth, as it must convert every
    tensor, and it needs more than twice the memory.
    """
    if device.type == "cpu" and parameters > 3_000_000:
        if torch.cpu._is_avx512_bf16_supported():
            return torch.bfloat16
    if device.type == "cuda":
        # torch.cuda.is_bf16_supported() also says yes to a T4, which only
        # emulates bfloat16. The real thing came with capability 8.
        major, _ = torch.cuda.get_device_capability(device)
        if major >= 8:
            return torch.bfloat16
        return torch.float16 if major == 7 else torch.float32
    return torch.float32


def describe(device: torch.device) -> str:
    """The hardware's name, to print beside a figure."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    name = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists():
        for line in info.read_text().splitlines():
            if line.startswith("model name"):
                name = line.partition(":")[2].strip()
    threads = torch.get_num_threads()
    return f"{name} CPU, {threads} thread{'s' * (threads > 1)}"
