"""The service in a runtime's worker: it makes the runtime, keeps models loaded and runs them."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comparator.result import Verdict
from comparator.runtimes.contract import Idling, Model, Traits, Unloading
from comparator.runtimes.failure import RefusedLater, RunFailed
from comparator.runtimes.isolation.serving import Early, reason_for
from comparator.runtimes.isolation.shared_memory import SMALLEST_SHARED_TOTAL, Segment, SegmentWriter
from comparator.runtimes.pages import keep_freed_memory
from generators.errors import InputError
from generators.graph.elements import Array
from generators.graph.sharing import SharedModel

Call = tuple[str | None, Sequence[Array]]
"""A signature and its inputs."""


class Task(NamedTuple):
    """Calls to make in turn on one model."""

    token: int
    calls: Sequence[Call]
    keep: Sequence[int]
    """The other models that stay loaded."""
    source: bytes | Path | SharedModel | None = None
    """The model, or a package's folder. None for the one that is already loaded under this token."""
    input_types: Sequence[str] = ()
    output_types: Sequence[str] = ()
    is_package: bool = False


class Unload(NamedTuple):
    tokens: Sequence[int]


class RuntimeInfo(NamedTuple):
    version: str
    traits: Traits


class Reply(NamedTuple):
    outputs: list[list[Array]]
    """For each call of a task."""
    delegated: tuple[int, int] | None
    device: str | None


class Host:
    def __init__(self, target: str, arguments: Sequence[object], unset: Sequence[str], folder: Path) -> None:
        for name in unset:
            os.environ.pop(name, None)
        keep_freed_memory()
        self._folder = folder
        self._loaded: dict[int, tuple[Any, Model]] = {}
        self._segments: list[Segment] = []
        self._make = _factory(target, arguments)
        self._first = self._make()
        self.description = RuntimeInfo(
            str(getattr(self._first, "version", "")), getattr(self._first, "traits", Traits())
        )

    def answer(self, request: tuple[Sequence[Task], float, bytes] | Early | Unload) -> list[Reply]:
        if isinstance(request, Unload):
            self._unload(self._loaded.keys() & set(request.tokens))
            self._segments = []
            return []
        (tasks, timeout, kernels), wait = request if isinstance(request, Early) else Early(request)
        if kernels:
            from generators.operators import import_kernels

            import_kernels(kernels)
        try:
            return self._run(tasks, timeout, wait)
        finally:
            if isinstance(self._first, Idling):
                self._first.idle()

    def _run(self, tasks: Sequence[Task], timeout: float, wait: Callable[[], object]) -> list[Reply]:
        answers: list[Reply] = []
        writer, self._segments = SegmentWriter(self._segments, wait), []
        for task in tasks:
            runtime = self._runtime_for(task, timeout)
            outputs: list[list[Array]] = []
            for number, (signature, inputs) in enumerate(task.calls, 1):
                given = _invoked(runtime, signature, inputs, is_first=not (answers or outputs))
                is_last = task is tasks[-1] and number == len(task.calls)
                outputs.append(_to_send(_arrays(given), writer, len(task.calls), is_last))
                del given
            answers.append(
                Reply(outputs, getattr(runtime, "delegated", None), getattr(runtime, "device", None))
            )
        self._segments = writer.segments
        return answers

    def _unload(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            runtime, model = self._loaded.pop(token)
            if isinstance(runtime, Unloading):
                runtime.unload()
            model.discard()

    def _runtime_for(self, task: Task, timeout: float) -> Any:
        self._unload(self._loaded.keys() - {task.token, *task.keep})
        if task.source is None:
            runtime, model = self._loaded[task.token]
            model.timeout = timeout
            return runtime
        # A runtime that holds one model at a time is made once: making it may mean opening a device.
        first_is_busy = any(runtime is self._first for runtime, _ in self._loaded.values())
        runtime = self._make() if first_is_busy else self._first
        source = task.source if isinstance(task.source, bytes | Path) else task.source.content()
        model = Model(source, task.input_types, task.output_types, self._folder / str(task.token))
        model.timeout = timeout
        self._loaded[task.token] = runtime, model
        if task.is_package:
            runtime.load_package(task.source)
        else:
            runtime.load(model)
        return runtime


def _invoked(runtime: Any, signature: str | None, inputs: Sequence[Array], is_first: bool) -> Any:
    try:
        return runtime.run(inputs) if signature is None else runtime.run_signature(signature, inputs)
    except (NotImplementedError, RunFailed) as refusal:
        if is_first or getattr(refusal, "verdict", Verdict.UNSUPPORTED) is not Verdict.UNSUPPORTED:
            raise
        raise RefusedLater(Verdict.UNSUPPORTED, reason_for(refusal)) from None


def _arrays(outputs: Any) -> list[Array]:
    if not isinstance(outputs, list | tuple):
        raise RunFailed(Verdict.CRASH, f"run() gave {type(outputs).__name__}, not a list of arrays")
    return [np.asarray(output, order="C") for output in outputs]


def _to_send(outputs: list[Array], writer: SegmentWriter, calls: int, is_last: bool) -> list[Any]:
    """A later run could overwrite the outputs of all but the last."""
    if calls * sum(each.nbytes for each in outputs) >= SMALLEST_SHARED_TOTAL:
        return writer.copies(outputs)
    return outputs if is_last else [each.copy() for each in outputs]


def _factory(target: str, arguments: Sequence[object]) -> Callable[[], Any]:
    module, _, name = target.rpartition(":")
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).absolute().parent))
        module = Path(module).stem
    sys.path.append(os.getcwd())
    try:
        found: Any = import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    except Exception as error:
        raise InputError(
            f"the runtime {target} cannot be imported: {type(error).__name__}: {error}"
        ) from None
    if lacking := [method for method in ("load", "run") if not hasattr(found, method)]:
        raise InputError(f"the runtime {target} has no method {lacking[0]}()")
    return lambda: found(*arguments)
