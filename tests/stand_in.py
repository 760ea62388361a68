"""A second device for a machine that has none, to find device mistakes.

Its tensors say that they are on "meta", and each holds a real CPU tensor. As
with CUDA, they meet CPU tensors only as scalars, as indices or in a copy. It
says nothing about a GPU's own kernels, autocast or GRUs.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


class WrongDevice(Exception):
    pass


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            held.shape,
            held.stride(),
            held.storage_offset(),
            dtype=held.dtype,
            device=DEVICE,
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        return compute(function, arguments, options or {})

    def tolist(self):
        return self.held.tolist()

    def __format__(self, style):
        return format(self.held, style)

    def __reduce_ex__(self, protocol):  # as if loaded with map_location="cpu"
        return self.held.__reduce_ex__(protocol)


def tensors(values):
    return [x for x in tree_leaves(values) if isinstance(x, torch.Tensor)]


def compute(function, arguments, options):
    """Run one operation on the held tensors, if CUDA would allow it."""
    name, given = function.overloadpacket.__name__, (arguments, options)
    remote = any(isinstance(x, Remote) for x in tensors(given))
    checked = tensors(given)
    if name in INDEXING:
        checked = tensors([arguments[0], arguments[2:]])
    if remote and name != "copy_":
        if any(x.dim() and not isinstance(x, Remote) for x in checked):
            raise WrongDevice(f"{name} was given tensors on two devices")
    if options.get("device"):
        remote = options["device"] == DEVICE
        options = options | {"device": torch.device("cpu")}
    held = tree_map_only(Remote, lambda x: x.held, (arguments, options))
    result = function(*held[0], **held[1])
    # An operation in place returns the very tensor that it was given.
    same = dict(zip(map(id, tensors(held)), tensors(given), strict=True))

    def placed(x):
        return same[id(x)] if id(x) in same else Remote(x) if remote else x

    return tree_map_only(torch.Tensor, placed, result)


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return compute(function, arguments, options or {})


class Literals(TorchFunctionMode):
    """torch would drop the values of a Python list on the way to "meta"."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        first = arguments[0] if arguments else None
        if name == "tensor" and (place := options.pop("device", None)):
            return function(*arguments, **options).to(place)
        if name == "new_tensor" and isinstance(first, Remote):
            return function(first.held, *arguments[1:], **options).to(DEVICE)
        if name in ("__getitem__", "__setitem__") and type(first) is Remote:
            index, *value = arguments[1:]
            index = tuple(
                torch.tensor(x) if isinstance(x, list) else x
                for x in (index if isinstance(index, tuple) else [index])
            )
            value = [
                x if torch.is_tensor(x) else torch.tensor(x, dtype=first.dtype)
                for x in value
            ]
            arguments = (first, index, *value)
        return function(*arguments, **options)


@contextmanager
def second_device():
    future = torch.__future__
    future.set_overwrite_module_params_on_conversion(True)
    try:
        with (
            patch("torch.optim.adam._device_dtype_check_for_fused"),
            patch("torch.autocast", lambda *_, **__: nullcontext()),
            torch.autograd.set_multithreading_enabled(False),
            Literals(),
            Operations(),
        ):
            yield DEVICE
    finally:
        future.set_overwrite_module_params_on_conversion(False)
