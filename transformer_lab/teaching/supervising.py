"""Keep a submission's process within its limits, and outlive it."""

import contextlib
import multiprocessing
import tempfile
import time
from dataclasses import replace
from multiprocessing.connection import Connection
from threading import Event
from typing import Any

import psutil

from transformer_lab.checking import Report
from transformer_lab.errors import LabError
from transformer_lab.teaching import marking
from transformer_lab.teaching.marking import Job

CPU_SECONDS = 10.0  # for one answer, beyond twice what its key takes
WAITING = 6  # an answer that sleeps gets this many times as long
MAX_GIGABYTES = 2.0  # on top of what the process starts with
START_SECONDS = 300.0

# A fork server imports torch once for the whole class. Windows has none.
CONTEXT: Any
if "forkserver" in multiprocessing.get_all_start_methods():
    CONTEXT = multiprocessing.get_context("forkserver")
else:
    CONTEXT = multiprocessing.get_context("spawn")


class Stopped(Exception):
    """The process gave no answer. The message is for the student."""


def mark_all(job: Job, cancelled: Event) -> dict[str, Report]:
    """Mark every answer, with a fresh process after each that is stopped."""
    reports: dict[str, Report] = {}
    while names := [name for name in job.names if name not in reports]:
        if cancelled.is_set():
            break
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            reports |= _attempt(replace(job, names=names), folder, cancelled)
    return reports


def _attempt(job: Job, folder: str, cancelled: Event) -> dict[str, Report]:
    if CONTEXT.get_start_method() == "forkserver":
        CONTEXT.set_forkserver_preload([marking.__name__])
    receiver, sender = CONTEXT.Pipe(duplex=False)
    worker = CONTEXT.Process(target=marking.work, args=(job, folder, sender))
    worker.start()
    sender.close()
    reports: dict[str, Report] = {}
    try:
        for name in job.names:
            try:
                cost = _receive(receiver, worker, START_SECONDS, cancelled)
            except Stopped:
                if reports or cancelled.is_set():
                    break  # the last answer left the process unfit
                raise LabError(
                    f"Could not start the check of {name}. In a script, call "
                    'grade() under `if __name__ == "__main__":`.'
                ) from None
            try:
                seconds = CPU_SECONDS + 2 * cost
                reports[name] = _receive(receiver, worker, seconds, cancelled)
            except Stopped as reason:
                reports[name] = Report(False, str(reason))
                break
    finally:
        if worker.is_alive():
            for process in reversed(_family(worker.pid)):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        worker.join()
        worker.close()
        receiver.close()
    return reports


def _receive(
    receiver: Connection, worker: Any, seconds: float, cancelled: Event
) -> Any:
    started = time.monotonic()
    first_cpu, first_memory = _usage(worker.pid)
    try:
        while not receiver.poll(0.05):
            cpu, memory = _usage(worker.pid)
            if not worker.is_alive() and not receiver.poll():
                raise EOFError
            if cancelled.is_set():
                raise Stopped("Grading was interrupted.")
            if memory - first_memory > MAX_GIGABYTES * 1e9:
                raise Stopped(
                    f"Out of memory: stopped at {MAX_GIGABYTES:g} GB."
                )
            # CPU time, so that a busy machine costs nobody a point.
            waited = time.monotonic() - started
            if cpu - first_cpu > seconds or waited > WAITING * seconds:
                raise Stopped(
                    "Timed out. Is there an endless loop? An answer may "
                    f"compute for about {CPU_SECONDS:g} seconds."
                )
        return receiver.recv()
    except (EOFError, OSError):
        worker.join(1)
        raise Stopped(
            f"The Python process died (exit code {worker.exitcode})."
        ) from None


def _family(pid: int) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def _usage(pid: int) -> tuple[float, int]:
    """The CPU seconds and bytes that a process has used; 0 once it is gone."""
    try:
        process = psutil.Process(pid)
        times = process.cpu_times()
        return times.user + times.system, process.memory_info().rss
    except psutil.Error:
        return 0.0, 0
