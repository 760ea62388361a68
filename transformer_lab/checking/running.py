"""Run an answer on one case, and record what it did."""

import contextlib
import copy
import dis
import io
import linecache
import random
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch import Tensor

from transformer_lab.checking.values import (
    difference,
    float_tensors,
    snapshot,
)
from transformer_lab.errors import LabError

Answer = Callable[..., Any]
Case = tuple[Any, ...]
LIBRARIES = ("torch", "numpy", "transformer_lab")


@dataclass(frozen=True)
class Failure:
    """An exception, reduced to what a learner needs to read."""

    text: str
    place: str = ""  # the learner's line that raised it
    stub: str = ""  # the function that is still a stub, if that is the cause


@dataclass(frozen=True)
class Outcome:
    """What one answer did on one case."""

    value: Any = None
    failure: Failure | None = None
    edited: tuple[int, ...] = ()  # positions of the arguments it changed
    # One list for each argument, with an entry for each float tensor in it.
    gradients: list[list[Tensor | None]] | None = None
    backward_failure: Failure | None = None


@contextlib.contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """Run with fixed seeds and torch's defaults; restore the caller's."""
    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    dtype = torch.get_default_dtype()
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.callback(random.setstate, python_state)
        stack.callback(numpy.random.set_state, numpy_state)
        stack.callback(torch.set_default_dtype, dtype)
        torch.set_default_dtype(torch.float32)
        # torch.manual_seed would reseed the learner's GPU as well.
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        numpy.random.seed(seed)
        yield


def run(answer: Answer, case: Case, gradients: bool) -> Outcome:
    """Call `answer` on a copy of `case`. Only Ctrl-C gets through."""
    with isolated(seed=1):
        arguments = copy.deepcopy(case)
        try:
            value = snapshot(answer(*arguments))
        except (Exception, SystemExit) as error:
            return Outcome(failure=describe(error))
        edited = tuple(
            position
            for position, argument in enumerate(arguments)
            if difference(snapshot(case[position]), snapshot(argument), 0)
        )
    if not gradients or not float_tensors(case):
        return Outcome(value, edited=edited)
    # A learner's debugging prints have been shown once already.
    with isolated(seed=1), contextlib.redirect_stdout(io.StringIO()):
        try:
            found = _gradients(answer, copy.deepcopy(case))
        except (Exception, SystemExit) as error:
            failure = describe(error)
            return Outcome(value, edited=edited, backward_failure=failure)
    return Outcome(value, edited=edited, gradients=found)


def _gradients(answer: Answer, case: Case) -> list[list[Tensor | None]]:
    for tensor in float_tensors(case):
        tensor.requires_grad_()
    total = torch.zeros(())
    for number, output in enumerate(float_tensors(answer(*case))):
        # Uneven weights: the plain sum of a softmax has no gradient at all.
        probe = torch.arange(output.numel()).mul(1.7).add(number).cos()
        finite = output.where(output.isfinite(), 0)
        total = total + (finite.flatten().cpu() * probe).sum()
    if total.requires_grad:
        total.backward(inputs=float_tensors(case))
    return [
        [tensor.grad for tensor in float_tensors(argument)]
        for argument in case
    ]


def describe(error: BaseException) -> Failure:
    """Say what was raised and on which of the learner's lines."""
    if isinstance(error, LabError):
        return Failure(str(error))
    frames = list(traceback.walk_tb(error.__traceback__))
    place = ""
    for frame, line in frames:
        if not frame.f_globals.get("__name__", "").startswith(LIBRARIES):
            code = frame.f_code
            text = linecache.getline(code.co_filename, line).strip()
            place = f"In {code.co_name}, line {line}"
            place += f":\n  {text}" if text else "."
    return Failure(
        f"Your code raised {type(error).__name__}: {str(error)[:400]}".rstrip(
            ": "
        ),
        place,
        _stub_name(error),
    )


def _stub_name(error: BaseException) -> str:
    """Tell a stub's `raise` from torch's "not implemented for 'Long'"."""
    last = error.__traceback__
    if not isinstance(error, NotImplementedError) or last is None:
        return ""
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    module = last.tb_frame.f_globals.get("__name__", "")
    if not raised or module.startswith("torch"):
        return ""
    return code.co_qualname.split("<locals>.")[-1]
