"""All that changes during training, and when a checkpoint of it is saved."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from transformer_lab import checkpoints
from transformer_lab.training import processes
from transformer_lab.training.epochs import BatchStream
from transformer_lab.training.learner import Learner
from transformer_lab.training.progress import History, diverged

INTERVAL = 120.0  # seconds between checkpoints


class Saver:
    """A checkpoint's path, its `header`, and any `state` to resume from."""

    def __init__(
        self, path: Path, header: dict[str, Any], state: Any = None
    ) -> None:
        self.path, self.header, self.state = path, header, state
        self.saved_at = time.monotonic()
        self.interrupted = False

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Put off Ctrl-C and SIGTERM until the step in hand is finished."""

        def note(*_: object) -> None:
            self.interrupted = True

        before = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before[number] = signal.signal(number, note)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class State:
    def __init__(
        self, model: nn.Module, learner: Learner, stream: BatchStream
    ) -> None:
        self.model, self.learner, self.stream = model, learner, stream
        self.step, self.history = 0, History()
        self.snapshots: list[list[Tensor]] = []

    def snapshot(self) -> None:
        weights = self.learner.parameters
        self.snapshots.append([p.detach().clone() for p in weights])

    @torch.no_grad()
    def average_snapshots(self) -> None:
        for i, copies in enumerate(zip(*self.snapshots, strict=True)):
            p = self.learner.parameters[i]
            p.copy_(torch.stack([copy.to(p) for copy in copies]).mean(dim=0))

    def save_if_due(self, saver: Saver, last: bool) -> None:
        """Raises KeyboardInterrupt, once saved, if any process was stopped."""
        vote, device = int(saver.interrupted), self.learner.device
        stop = bool(processes.total(torch.tensor(vote, device=device)))
        if stop or last or time.monotonic() - saver.saved_at >= INTERVAL:
            if not all(p.isfinite().all() for p in self.learner.parameters):
                raise diverged(self.step)
            state = {
                "weights": self.model.state_dict(),
                "update": self.learner.state_dict(),
                "snapshots": self.snapshots,
                "history": asdict(self.history),
                "place": [self.step, self.stream.epoch, self.stream.position],
            }
            if processes.rank() == 0:  # every process holds the same state
                checkpoints.write(saver.path, saver.header | {"state": state})
            saver.saved_at = time.monotonic()
        if stop:
            raise KeyboardInterrupt

    def restore(self, state: dict[str, Any] | None) -> None:
        if state:
            self.model.load_state_dict(state["weights"])
            if state["update"]:  # a finished member of format 2 has none
                self.learner.load_state_dict(state["update"])
            self.snapshots = state["snapshots"]
            self.history = History(**state["history"])
            self.step, self.stream.epoch, self.stream.position = state["place"]
