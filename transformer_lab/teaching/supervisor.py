"""Keep a submission's process within its limits, and outlive it."""

import contextlib
import json
import multiprocessing
import pickle
import tempfile
from threading import Event, Timer
from typing import Any

import psutil

from transformer_lab.errors import LabError
from transformer_lab.teaching import kernel, sandbox

CPU_SECONDS = 10.0  # for one statement or check, beyond twice its key's time
WAITING = 6  # code that sleeps gets this many times as long
MAX_GIGABYTES = 2.0  # on top of what the process starts with
START_SECONDS = 60.0
TICK = 0.05  # seconds between two looks at a process
LONGEST_MESSAGE = 20_000_000  # bytes

# A fork server imports torch once for the whole class. Windows has none.
CONTEXT: Any = multiprocessing.get_context("spawn")
if "forkserver" in multiprocessing.get_all_start_methods():
    CONTEXT = multiprocessing.get_context("forkserver")
PRELOADED = [kernel.__name__, "transformer_lab.figures", "torch._dynamo"]


class Stopped(Exception):
    """The process gave no answer. The message is for the student."""


class Kernel:
    """The process that runs one notebook, for as long as a `with` lasts."""

    def __init__(self, job: kernel.Job, cancelled: Event) -> None:
        if CONTEXT.get_start_method() == "forkserver":
            CONTEXT.set_forkserver_preload(PRELOADED)
        self.cancelled, self.first_memory = cancelled, float("inf")
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.pipe, theirs = CONTEXT.Pipe()
        # Plain pickle, as torch would share tensors through a socket.
        arguments = pickle.dumps(job), self.folder.name, sandbox.available()
        self.process = CONTEXT.Process(
            target=kernel.main, args=(*arguments, theirs)
        )
        self.process.start()
        theirs.close()

    def __enter__(self) -> "Kernel":
        try:
            self.receive(START_SECONDS)
        except Stopped:
            self.__exit__()
            raise LabError(
                "Could not start a process for students' code. In a script, "
                'call grade() under `if __name__ == "__main__":`.'
            ) from None
        self.first_memory = self.usage()[1]
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(self.process.pid)
            for child in parent.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
        self.process.kill()
        self.process.join()
        self.process.close()
        self.pipe.close()
        self.folder.cleanup()

    def usage(self) -> tuple[float, int, bool]:
        """Its CPU seconds and bytes, and whether it is busy. 0 once gone."""
        try:
            process = psutil.Process(self.process.pid)
            cpu, memory = sum(process.cpu_times()[:2]), process.memory_info()
            # Only Linux tells a process that waits from one that could run.
            busy = psutil.LINUX and process.status() == psutil.STATUS_RUNNING
            return cpu, memory.rss, busy
        except psutil.Error:
            return 0.0, 0, False

    def receive(self, seconds: float) -> Any:
        """A message, which only the student vouches for. Raises Stopped."""
        first_cpu, waited = self.usage()[0], 0.0
        try:
            while not self.pipe.poll(TICK):
                cpu, memory, busy = self.usage()
                if not self.process.is_alive() and not self.pipe.poll():
                    raise EOFError
                if self.cancelled.is_set():
                    raise Stopped("Grading was interrupted.")
                if memory - self.first_memory > MAX_GIGABYTES * 1e9:
                    raise Stopped(
                        f"Out of memory: stopped at {MAX_GIGABYTES:g} GB."
                    )
                # Not the clock, so that a busy machine costs nobody a point.
                waited += 0 if busy else TICK
                if cpu - first_cpu > seconds or waited > WAITING * seconds:
                    raise Stopped(
                        "Timed out. Is there an endless loop? A statement may "
                        f"compute for about {CPU_SECONDS:g} seconds."
                    )
            # A message that stops half way must not hold up the class.
            guard = Timer(WAITING * seconds, self.process.kill)
            guard.start()
            try:
                return json.loads(self.pipe.recv_bytes(LONGEST_MESSAGE))
            finally:
                guard.cancel()
        except (EOFError, OSError):
            self.process.join(1)
            raise Stopped(
                f"The Python process died (exit code {self.process.exitcode})."
            ) from None
