"""Runs models on a runtime, in a worker that outlives them and is replaced when it dies."""

import math
import os
import threading
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from comparator.result import Verdict
from comparator.runtimes.contract import Traits
from comparator.runtimes.failure import LinkDown, RunFailed
from comparator.runtimes.history import CauseOfDeath, History, RunRequest, cause_of_death
from comparator.runtimes.hosting import Host, Task, Unload
from comparator.runtimes.isolation.launching import allow_fork
from comparator.runtimes.isolation.serving import Early
from comparator.runtimes.isolation.worker import Worker, WorkerDied, close_workers
from comparator.runtimes.loaded import LoadedModels
from comparator.runtimes.registry import installed_version, resolve
from generators.case import Invocation
from generators.graph.elements import Array
from generators.graph.model import Graph
from generators.operators import with_unused_zeroed

__all__ = ["Run", "RunFailed", "Runner", "Traits", "WorkerDied", "allow_fork", "close_runners", "runner"]

_MOST_WORKERS = 16
_NOT_REPEATED = (
    "in a fresh worker this case survives: it dies at random, or an earlier case's model corrupted its memory"
)
_RUNTIME_VARIABLES = ("BACKENDS", "NUM_THREADS")
"""These are for the candidate. A reference that shared them would share a fault that needs them."""


class Run(NamedTuple):
    outputs: list[list[Array]]
    """For each invocation, in the order of its subgraph's outputs, as the runtime gave them."""
    delegated: tuple[int, int] | None = None
    """How many operators a delegate took, and of how many."""
    device: str | None = None
    """The hardware that ran it, where the runtime says so."""
    earlier_death: str | None = None
    """How a first attempt died, if that was traced to the model of an earlier case."""


class _Pending(NamedTuple):
    request: RunRequest
    tasks: list[Task]
    order: list[int]
    """The invocations' indices, as the tasks run them."""
    is_early: bool


class Runner:
    def __init__(self, name: str, role: str = "candidate") -> None:
        self.name = name
        self.loads = 0
        """How many times a model has been loaded, replays included."""
        self.lost_links = 0
        """How many runs in a row, up to the last, could not reach the device."""
        self._is_reference = role == "reference"
        self._spec = resolve(name)
        self._known_traits = self._spec.traits or Traits()
        """Those that need no worker to tell."""
        self._worker: Worker | None = None
        self._pending: _Pending | None = None
        self._environment: object = None
        self._case = 0

    @cached_property
    def traits(self) -> Traits:
        return self._spec.traits or self._live_worker().description.traits

    @cached_property
    def version(self) -> str:
        own = "" if self._spec.traits else self._live_worker().description.version
        return own or installed_version(self._spec.distributions) or "unknown"

    def warm_up(self) -> None:
        """Start the worker now, so that it gets ready while the caller does."""
        self._live_worker()

    def run(self, graph: Graph, invocations: Sequence[Invocation], timeout: float) -> Run:
        """Run the invocations in turn, from fresh state. Raises RunFailed.

        A graph without state that the worker still holds is not loaded again, whatever the inputs' shapes.
        """
        self.start(graph, invocations, timeout)
        return self.finish()

    def run_package(self, folder: Path, invocations: Sequence[Invocation], timeout: float) -> Run:
        if not self.traits.runs_packages:
            raise RunFailed(Verdict.UNSUPPORTED, "it runs .tflite models, not whole nnpackages")
        try:
            self.start(Path(folder).absolute(), invocations, timeout)
            return self.finish()
        finally:
            # A package's configuration file changes onert's settings for the rest of the process.
            self.close()

    def start(
        self, graph: Graph | Path, invocations: Sequence[Invocation], timeout: float, is_early: bool = False
    ) -> None:
        """Begin a run and return at once. One that was begun and not finished is abandoned.

        An early one leaves large outputs in the runtime until `finish`, so that they can take the memory of
        those that the caller is still busy with.
        """
        self._send(RunRequest(graph, invocations, timeout, self._case), is_early)

    def has_finished(self) -> bool:
        """Whether `finish` would not wait for the run."""
        return self._worker is not None and self._worker.has_answer()

    def finish(self) -> Run:
        """A death raises WorkerDied, unless replays show that the model of an earlier case caused it."""
        try:
            return self._receive()
        except WorkerDied as death:
            requests, last = self._history.requests, self._history.requests[-1]
            if self._is_reference and any(each.model is not last.model for each in requests):
                # The reference is not under test, so any answer that it gives in a fresh worker will do.
                return self._replay([last])
            if (cause := cause_of_death(requests, self._fatal_request)) is CauseOfDeath.THIS_CASE:
                raise
            if cause is CauseOfDeath.UNKNOWN:
                raise WorkerDied(death.verdict, f"{death.message} ({_NOT_REPEATED})") from None
            own = [each for each in requests if each.case == last.case]
            return self._replay(own)._replace(earlier_death=death.message)

    def new_case(self) -> None:
        """Say that the runs from here on belong to another case than those before."""
        self._case += 1

    def unload(self, graph: Graph | None = None) -> None:
        """Free the memory that this graph, or every graph, takes in the worker. Its next run loads it afresh.

        A run that has begun ends first.
        """
        if self._worker is None or not self._worker.alive:
            return
        if tokens := self._loaded.forget_graph(graph):
            self._worker.notify(Unload(tokens))
        if self._pending is None:
            self._loaded.remove_unused_files()

    def _send(self, request: RunRequest, is_early: bool = False) -> None:
        if self._pending is not None or self._environment != self._current_environment():
            self.close()
        worker = self._live_worker()
        if request.loads and isinstance(request.model, Graph):
            self._loaded.forget_graph(request.model)
        try:
            tasks, order = self._tasks(request.model, request.invocations)
            message = tasks, request.timeout, self._custom_kernels()
            worker.send(Early(message) if is_early else message)
        except BaseException:
            self.close()
            raise
        loaded = [task.token for task in tasks if task.source is not None]
        self.loads += len(loaded)
        self._history.add(request._replace(loads=bool(loaded)), sum(map(self._loaded.size, loaded)))
        self._pending = _Pending(request, tasks, order, is_early)

    def _receive(self) -> Run:
        pending, self._pending = self._pending, None
        assert pending is not None and self._worker is not None, "no run was started"
        if pending.is_early:
            self._worker.want_answer()
        try:
            replies = self._worker.receive(math.inf if self.traits.times_itself else pending.request.timeout)
        except Exception as failure:
            self.lost_links = self.lost_links + 1 if isinstance(failure, LinkDown) else 0
            for task in pending.tasks:
                self._loaded.forget(task.token)
            raise
        finally:
            self._loaded.remove_unused_files()
        self.lost_links = 0
        outputs = (each for reply in replies for each in reply.outputs)
        as_run = dict(zip(pending.order, outputs, strict=True))
        given, request = [as_run[index] for index in range(len(as_run))], pending.request
        if isinstance(graph := request.model, Graph):
            entries = [graph.entry(each.signature) for each in request.invocations]
            given = list(map(with_unused_zeroed, entries, given))
        return Run(given, replies[0].delegated, replies[0].device)

    def _fatal_request(self, requests: Sequence[RunRequest]) -> RunRequest | None:
        """Replay requests in a fresh worker, and give the one that kills it."""
        self.close()
        for request in requests:
            self._send(request)
            try:
                self._receive()
            except WorkerDied:
                return request
            except RunFailed:
                continue
        return None

    def _replay(self, requests: Sequence[RunRequest]) -> Run:
        """The result of the last request, after the others, in a fresh worker."""
        self._fatal_request(requests[:-1])
        self._send(requests[-1])
        return self._receive()

    def close(self) -> None:
        """End the worker. The next run starts another."""
        self._pending = None
        if self._worker is not None:
            self._worker.close()

    def _custom_kernels(self) -> bytes:
        if not self._known_traits.uses_kernels:
            return b""
        from generators.operators import export_kernels

        return export_kernels()

    def _live_worker(self) -> Worker:
        if self._worker is None or not self._worker.alive:
            self._environment = self._current_environment()
            unset = _RUNTIME_VARIABLES if self._is_reference else ()
            self._worker = Worker(partial(Host, self._spec.target, self._spec.arguments, unset))
            self._history = History()
            self._loaded = LoadedModels(self._worker.folder, self._known_traits.shares_weights)
        return self._worker

    def _current_environment(self) -> object:
        """What a worker took from this process as it started, and must start anew to see changed."""
        if self._spec.reads_environment:
            return os.getcwd(), {**os.environ, "PYTEST_CURRENT_TEST": ""}
        return [os.environ.get(name) for name in _RUNTIME_VARIABLES]

    def _tasks(self, model: Graph | Path, invocations: Sequence[Invocation]) -> tuple[list[Task], list[int]]:
        """What the worker is to do, and the invocations' indices in that order."""
        everything = list(range(len(invocations)))
        if isinstance(model, Path):
            return [
                self._loaded.package_task(model, [(None, each.inputs) for each in invocations])
            ], everything
        entries = [model.entry_index(each.signature) for each in invocations]
        enters = not any(entries) or self.traits.signatures
        calls = [
            (each.signature if entry and enters else None, each.inputs)
            for each, entry in zip(invocations, entries, strict=True)
        ]
        groups = (
            {0: everything} if enters else {e: [i for i in everything if entries[i] == e] for e in entries}
        )
        # Asking a user's class for its traits waits for its worker, which the first model need not do.
        room = self.traits.models_at_once if self._loaded.count else 1
        tasks = [
            self._loaded.task(model, entry, [calls[i] for i in group], room)
            for entry, group in groups.items()
        ]
        return tasks, [index for group in groups.values() for index in group]


class _Runners(threading.local):
    """A worker serves one run at a time, so each thread has its own."""

    def __init__(self) -> None:
        self.by_use: dict[tuple[str, str], Runner] = {}


_runners = _Runners()


def runner(name: str, role: str = "candidate") -> Runner:
    """The runner of a runtime. Two roles never share a worker, so neither can corrupt the other's heap."""
    known = _runners.by_use
    known[name, role] = found = known.pop((name, role), None) or Runner(name, role)
    if len(known) > _MOST_WORKERS:
        del known[next(iter(known))]
    return found


def close_runners() -> None:
    _runners.by_use.clear()
    close_workers()
