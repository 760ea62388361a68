"""Mark the answers of one notebook. This runs in a process of its own."""

import __future__

import ast
import inspect
import linecache
import multiprocessing
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from types import CodeType, FrameType
from typing import Any

import torch

from transformer_lab.checking import Exercise, Report, check, find
from transformer_lab.checking.running import describe, isolated
from transformer_lab.teaching.extraction import Program

CELL = "<code cell"  # how the file name of a student's code begins


@dataclass(frozen=True)
class Job:
    code: list[str]
    handed_out: list[str]
    names: list[str]


def work(job: Job, folder: str, supervisor: Connection) -> None:
    """Send, for each exercise, its key's cost in seconds and then a Report."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.environ["MPLBACKEND"] = "agg"  # plt.show() must not wait for a click
    torch.set_num_threads(1)
    program = None
    for name in job.names:
        started = time.process_time()
        find(name).key  # noqa: B018 (computed now, on our time)
        supervisor.send(time.process_time() - started)
        program = program or Program(job.code, job.handed_out)
        supervisor.send(mark(program, name))


def _end_with_parent() -> None:
    """Leave no endless loop running if the grader itself is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def mark(program: Program, name: str) -> Report:
    """Define `my_NAME` in an empty namespace, and check it."""
    statements = program.needed_for(f"my_{name}")
    namespace: dict[str, Any] = {"__name__": "__main__", "display": print}
    troubles = []
    for statement in statements:
        label = f"{CELL} {statement.cell}>"
        lines = statement.text.splitlines(keepends=True)
        linecache.cache[label] = (len(statement.text), None, lines, label)
        try:
            code = compile(
                ast.Module([statement.node], []),
                label,
                "exec",
                # A name that only a type hint uses need not exist.
                flags=__future__.annotations.compiler_flag,
            )
            with isolated():
                exec(code, namespace)
        except (Exception, SystemExit) as error:
            text = describe(error).text
            troubles.append(f"In code cell {statement.cell}: {text}")

    wanted = {f"my_{name}"}.union(*(each.reads for each in statements))
    for piece in program.broken:
        defined = re.findall(r"(?m)^(?:def +|class +|)(\w+)", piece.text)
        if wanted.intersection(defined):
            troubles.append(piece.reason)
    if f"my_{name}" not in namespace:
        missing = f"No code cell defines `my_{name}`."
        return Report(False, " ".join(troubles) or missing)
    report = _check_own_work(name, namespace[f"my_{name}"])
    if report.passed or report.mistake or not troubles:
        return report
    if not report.attempted:
        return Report(False, " ".join(troubles))
    return Report(False, " ".join([*troubles, report.message]))


def _check_own_work(name: str, answer: Callable[..., Any]) -> Report:
    """Check an answer, unless it just hands over to the package's solution."""
    exercise = find(name)
    if not isinstance(exercise, Exercise):
        return check(name, answer)
    solution = exercise.solution
    members = vars(solution).values() if inspect.isclass(solution) else []
    ours: set[CodeType] = {
        each.__code__
        for each in [inspect.unwrap(solution), *members]
        if inspect.isfunction(each)
    }
    borrowed = answer is solution

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal borrowed
        if event == "call" and frame.f_back:
            if frame.f_back.f_code.co_filename.startswith(CELL):
                borrowed |= any(frame.f_code is code for code in ours)

    sys.setprofile(watch)
    try:
        report = check(name, answer)
    finally:
        sys.setprofile(None)
    if borrowed and report.passed:
        return Report(False, "The answer calls the course's own solution.")
    return report
