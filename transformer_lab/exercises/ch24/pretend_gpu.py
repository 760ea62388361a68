"""Find the tensors that would stay on the CPU, without needing a GPU.

torch accepts the device "cpu:1", and computes on the CPU as usual. We let it
stand for a GPU, mark each tensor that would be there, and refuse what CUDA
refuses: an operation on tensors from both places.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from transformer_lab.checking.values import leaves

GPU = torch.device("cpu", 1)
# These give a CPU tensor unless they are told otherwise.
FACTORIES = ("tensor", "arange", "zeros", "ones", "full", "empty")
# These may mix devices. Their result is where their first argument is.
TOLERANT = {"__getitem__", "__setitem__", "copy_", "new_tensor"}
TOLERANT |= {"expand_as", "view_as", "reshape_as"}


class LeftBehind(Exception):
    """`tensor` is on the CPU, and an operation needs it on the GPU."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


def on_gpu(tensor: Any) -> bool:
    return getattr(tensor, "on_pretend_gpu", False)


def _mark(tensor: Any) -> None:
    tensor.on_pretend_gpu = True


def _tensors(values: Any) -> list[Tensor]:
    return [x for x in leaves(values) if isinstance(x, Tensor)]


def _destination(name: str, args: Any, kwargs: Any) -> bool | None:
    """Whether a call asks for the GPU or the CPU. None if it does not ask."""
    if name == "cpu":
        return False
    places = [kwargs.get("device")]
    if name in ("to", "type_as"):
        places += args[1:]
    for place in places:
        if isinstance(place, Tensor):
            return on_gpu(place)
        if isinstance(place, str | torch.device):
            return torch.device(place) == GPU
    if name in FACTORIES and not (args and on_gpu(args[0]) and args[0].dim()):
        return False
    return None


def _refuse_mixing(name: str, given: list[Tensor]) -> None:
    # A tensor with no axes is only a number, and may come from anywhere.
    arrays = [x for x in given if x.dim()]
    if name == "__getitem__" and not on_gpu(given[0]):
        if any(map(on_gpu, arrays)):  # a GPU index into a CPU tensor
            raise LeftBehind(given[0])
    elif name not in TOLERANT and any(map(on_gpu, given)):
        for tensor in arrays:
            if not on_gpu(tensor):
                raise LeftBehind(tensor)


class _Devices(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        given = _tensors([args, kwargs])
        wanted = _destination(name, args, kwargs)
        if wanted is None:
            _refuse_mixing(name, given)
            deciding = given[:1] if name in TOLERANT else given
            wanted = any(map(on_gpu, deciding))
        elif args and torch.is_tensor(args[0]) and on_gpu(args[0]) != wanted:
            args = args[0].clone(), *args[1:]  # a move leaves the original
        result = func(*args, **kwargs)
        if wanted:
            if isinstance(result, torch.device):
                return GPU
            for tensor in _tensors(result):
                _mark(tensor)
        return result


def run_on_gpu(
    function: Callable[..., Any], model: nn.Module, *arguments: Any
) -> Any:
    """Move the model and the tensor arguments, and call the function."""
    for tensor in (*model.parameters(), *model.buffers()):
        _mark(tensor)  # these are all that `model.to(device)` moves
    with _Devices():
        moved = [x.to(GPU) if isinstance(x, Tensor) else x for x in arguments]
        return function(model, *moved)
