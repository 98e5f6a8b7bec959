"""A worker process, as its parent sees it."""

import atexit
import math
import os
import pickle
import signal
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from comparator.result import Verdict
from comparator.runtimes.failure import RunFailed
from comparator.runtimes.isolation.channel import Channel
from comparator.runtimes.isolation.launching import launch
from comparator.runtimes.isolation.printed import ending, printed, with_stderr
from comparator.runtimes.isolation.reaper import Reaper
from comparator.runtimes.isolation.serving import Notice, Service
from comparator.runtimes.isolation.shared_memory import unnamed_file

STARTUP_SECONDS = 300
"""For imports and set-up, which no run's time limit counts."""

_live: "weakref.WeakSet[Worker]" = weakref.WeakSet()


class WorkerDied(RunFailed):
    pass


class Worker:
    """Answers one request at a time with the service that `setup` makes of a scratch folder.

    A death, a timeout or an interruption closes it, which ends all that it started and removes the folder.
    """

    alive = False

    def __init__(self, setup: Callable[[Path], Service]) -> None:
        self.folder = Path(tempfile.gettempdir(), f"tflite_comparator-{os.urandom(8).hex()}")
        their_requests, self._requests = Channel.pair()
        self._replies, their_replies = Channel.pair()
        self._log = unnamed_file()
        ends = [their_requests.link, their_requests.spool, their_replies.link, their_replies.spool]
        self._process = launch(ends, self._log)
        self._reaper = Reaper(self._process.pid, str(self.folder))
        their_requests.close()
        their_replies.close()
        self._greeting: tuple[Any, float] | None = None
        self.alive = True
        _live.add(self)
        self.folder.mkdir(0o700)
        self.send((setup, self.folder))

    @property
    def description(self) -> Any:
        """The service's own; waits for it to be set up."""
        return self._greeted()[0]

    def send(self, request: Any) -> None:
        # A dead worker is found out by `receive`.
        with suppress(ConnectionError):
            self._requests.send(request)
        self._sent_at = time.monotonic()

    def notify(self, request: Any) -> None:
        """Send a small request that gets no answer. If it fails, the worker dies, as the next request finds."""
        with suppress(ConnectionError):
            self._requests.send(Notice(request))

    def want_answer(self) -> None:
        """To an `Early` request, whose time limit counts from now."""
        self.send(Notice(None))

    def has_answer(self) -> bool:
        """Whether `receive` would not wait."""
        if self._greeting is None and self._replies.wait(0):
            self._greeted()
        return self._greeting is not None and self._replies.wait(0)

    def receive(self, timeout: float = math.inf) -> Any:
        """The answer to the last request, which has `timeout` seconds from when the worker could begin."""
        began = max(self._sent_at, self._greeted()[1])
        reply = self._next_message(began, timeout)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> int:
        """End it, and give its exit code."""
        if not self.alive:
            return 0
        self.alive = False
        self.kill()
        # It is mostly empty, and the reaper would have to start a program.
        with suppress(OSError):
            self.folder.rmdir()
        self._reaper.clean_up()
        self._close_descriptors()
        return self._process.wait()

    def kill(self) -> None:
        os.kill(self._process.pid, signal.SIGKILL)

    def __del__(self) -> None:
        self.close()

    def disown(self) -> None:
        """In a forked child: leave the worker to the parent."""
        if self.alive:
            self.alive = False
            self._reaper.disown()
            self._close_descriptors()

    def _close_descriptors(self) -> None:
        self._requests.close()
        self._replies.close()
        os.close(self._log)

    def _greeted(self) -> tuple[Any, float]:
        if self._greeting is None:
            try:
                greeting = self._next_message(time.monotonic(), STARTUP_SECONDS)
                if isinstance(greeting[0], Exception):
                    self.close()
                    raise greeting[0]
            except RunFailed as failure:
                raise RunFailed(Verdict.ERROR, f"could not be started: {failure}") from None
            self._greeting = greeting
        return self._greeting

    def _next_message(self, began: float, timeout: float) -> Any:
        try:
            if self._replies.wait(began + timeout - time.monotonic()):
                return self._replies.receive()
            raise RunFailed(Verdict.TIMEOUT, f"gave no answer in {timeout:g} s")
        except (EOFError, pickle.UnpicklingError):
            log = printed(self._log)
            raise WorkerDied(Verdict.CRASH, with_stderr(ending(self.close()), log)) from None
        except BaseException:
            self.close()
            raise


@atexit.register
def close_workers() -> None:
    workers = [worker for worker in _live if worker.alive]
    # Each takes milliseconds to die, which they can do side by side.
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.close()


def _disown_workers() -> None:
    for worker in list(_live):
        worker.disown()


os.register_at_fork(after_in_child=_disown_workers)
