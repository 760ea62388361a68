"""Choosing where to compute, and in what precision."""

import platform
from pathlib import Path

import torch

from transformer_lab.errors import LabError


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device or, with no name, CUDA, Apple's MPS or the CPU."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        cards = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
        present = ["cuda", *cards, *present]
    if name is not None and str(name) not in present:
        raise LabError(
            f"There is no device {str(name)!r} here. "
            f"Choose from: {', '.join(present)}."
        )
    return torch.device(name or present[0])


def fastest_precision(
    device: torch.device, parameters: int = 0
) -> torch.dtype:
    """The narrowest type that the device multiplies natively.

    On a CPU, a small model spends on converting what it gains on products.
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
