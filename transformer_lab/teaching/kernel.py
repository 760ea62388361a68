"""Run one notebook in IPython, in a process that is the student's to ruin.

Its `check` is given inputs, and sends back what the answer did, as JSON. It is
never told what the answer should have done on the unseen cases.
"""

import ast
import contextlib
import json
import multiprocessing
import os
import pickle
import re
import sys
import threading
from dataclasses import dataclass, field, replace
from importlib import invalidate_caches
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import matplotlib
import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from transformer_lab import checking
from transformer_lab.checking import Report, catalogue, check
from transformer_lab.checking.borrowing import borrowing
from transformer_lab.checking.freezing import encode
from transformer_lab.checking.graded import rebuilt
from transformer_lab.checking.key import Key
from transformer_lab.checking.running import Answer, describe, isolated
from transformer_lab.checking.sources import bound_names
from transformer_lab.teaching import sandbox
from transformer_lab.teaching.answers import Work, defined

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LANG")
MISSING = re.compile(r"NameError: name '(\w+)'")


@dataclass(frozen=True)
class Task:
    """Inputs for one answer. The package has those of the book's exercises."""

    inputs: Key | None = None  # with no results in it
    observe: tuple[str, str] | None = None  # its name and its source


@dataclass
class Job:
    work: Work
    handout: dict[str, bool]  # each statement's tree, and whether it is cheap
    tasks: dict[str, Task]
    stopped: dict[str, str] = field(default_factory=dict)  # steps, and why
    in_full: int = 0  # up to this cell, no statement counts as expensive


def main(
    pickled: bytes, folder: str, sandboxed: bool, supervisor: Connection
) -> None:
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    kept = {k: os.environ[k] for k in KEPT_VARIABLES if k in os.environ}
    os.environ.clear()
    os.environ.update(kept, HOME=folder, TMPDIR=folder, IPYTHONDIR=folder)
    sys.dont_write_bytecode = True
    matplotlib.use("agg")  # or plt.show() would wait for a click
    job = pickle.loads(pickled)
    shell = Shell.instance(config=Config(HistoryManager={"enabled": False}))
    if sandboxed:
        sandbox.enter(folder)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(1)
    sys.path.insert(0, folder)
    invalidate_caches()  # forget the instructor's folders, now unreadable
    for name, content in job.work.helpers.items():
        with contextlib.suppress(OSError, ValueError):  # an impossible name
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)
    with isolated():
        shell.run_notebook(job, supervisor)


def _end_with_parent() -> None:
    """Leave no endless loop running if the grader itself is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class Shell(InteractiveShell):
    """Jupyter's shell, which tells the supervisor of each step beforehand."""

    def run_notebook(self, job: Job, supervisor: Connection) -> None:
        self.job, self.supervisor = job, supervisor
        self.troubles: list[tuple[str, str]] = []  # a cell, and its error
        self.skipped: dict[str, int] = {}  # a name, and the cell that sets it
        self.checked: dict[str, bool] = {}  # whether each attempt passed
        checking.check = self.user_ns["check"] = self.check
        self.send(ready=True)
        for self.cell, self.text in enumerate(job.work.code, start=1):
            if error := self.run_cell(self.text).error_before_exec:
                self.note(f"Syntax error: {error}.")
        self.step = "the end"
        for name in job.tasks:  # an answer counts even if no check met it
            if name not in self.checked:
                self.submit(name, self.user_ns.get(f"my_{name}"))
        self.send(done=True)

    async def run_ast_nodes(  # type: ignore[override]
        self, nodes: list[ast.stmt], cell_name: str, **options: Any
    ) -> bool:
        """Run a cell's statements. One that fails does not stop the rest."""
        cheap = [self.job.handout.get(ast.dump(node)) for node in nodes]
        # A script's cells cannot be told apart, so its statements stand alone.
        untouched = None not in cheap or self.job.work.script
        options["interactivity"], result = "none", options["result"]
        for node, is_cheap in zip(nodes, cheap, strict=True):
            ours = untouched and is_cheap is not None
            name = getattr(node, "name", "")
            if ours and name.startswith("my_") and name in self.user_ns:
                continue  # a stub does not replace an answer written above it
            if ours and not is_cheap and self.cell > self.job.in_full:
                self.skipped |= dict.fromkeys(bound_names(node), self.cell)
                continue
            self.step = f"{self.cell} {ast.unparse(node)[:500]}"
            if self.step in self.job.stopped:
                self.note(self.job.stopped[self.step])
                continue
            self.send(step=self.step)
            if await super().run_ast_nodes([node], cell_name, **options):
                self.note(describe(result.error_in_exec or OSError()).text)
        return False

    def showtraceback(self, *arguments: Any, **options: Any) -> None:
        """Nobody is there to read it."""

    def system(self, command: str) -> None:
        """`!pip install` and its like change nothing on this machine."""

    def note(self, error: str) -> None:
        self.troubles.append((self.text, f"In code cell {self.cell}: {error}"))

    def send(self, **message: Any) -> None:
        self.supervisor.send_bytes(json.dumps(message).encode())

    def check(self, name: str, answer: Answer) -> Report:
        if name in list(self.job.tasks) and callable(answer):
            return self.submit(name, answer)
        return check(name, answer)

    def submit(self, name: str, answer: Answer | None) -> Report:
        """Try it as it is and, if it fails, on our earlier solutions."""
        report = self.attempt(name, answer, {})
        if report.attempted:
            self.checked[name] = report.passed
        if not report and answer and (given := self.earlier(name)):
            theirs = {key: self.user_ns.get(key) for key in given}
            self.user_ns.update(given)
            self.attempt(name, answer, given)
            self.user_ns.update(theirs)
        return report

    def earlier(self, name: str) -> dict[str, Answer]:
        """Solutions to the earlier exercises that the student has failed."""
        chapter = catalogue.chapter_of(name) or "99"
        used = set(re.findall(r"\bmy_(\w+)", "\n".join(self.job.work.code)))
        given = {}
        for number in set(map(catalogue.chapter_of, used)) - {""}:
            for each in catalogue.exercises(number) * (number <= chapter):
                if each.name == name:
                    break
                if each.name in used and not self.checked.get(each.name):
                    given[f"my_{each.name}"] = each.solution
        return given

    def attempt(self, name: str, answer: Answer | None, given: dict) -> Report:
        step = f"{self.step}, {name}, {len(given)}"
        self.send(step=step, check=name)
        outcomes: list = []
        borrowed, errors = set[str](), ""
        if answer is not None and step not in self.job.stopped:
            task = self.job.tasks[name]
            exercise: Any = None if task.inputs else catalogue.find(name)
            inputs = task.inputs or exercise.questions()
            if task.observe:
                inputs = replace(inputs, observe=rebuilt(*task.observe))
            with borrowing(exercise, answer) as borrowed:
                outcomes = inputs.run(answer)
            errors = " ".join(o.failure.text for o in outcomes if o.failure)
        # The errors that matter: in the answer's cell, or in one that was to
        # supply a name which the answer lacks.
        lacks, troubles = set(MISSING.findall(errors)), []
        for text, error in reversed(self.troubles):
            words = lacks if "import *" in text else re.findall(r"\w+", text)
            if name in defined(text) or lacks.intersection(words):
                troubles.append(error)
                lacks.update(MISSING.findall(error))
        if step in self.job.stopped:
            troubles.insert(0, self.job.stopped[step])
        self.send(
            outcomes=encode(outcomes),
            borrowed=bool(borrowed),
            given=sorted(given),
            troubles=troubles[:5],
            needs=max([0, *(self.skipped.get(each, 0) for each in lacks)]),
        )
        return self.supervisor.recv()
