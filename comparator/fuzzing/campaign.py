"""One run of the fuzzer.

A seed repeats a run whatever the number of processes, because nothing depends on who finishes first: outcomes
are taken in the order of their batches, and batch k is steered by exactly those before batch k - lag(k).
"""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from comparator.fuzzing.batches import BatchResult, FailedGraph, FuzzPlan, judge_batch, reduce_failure
from comparator.fuzzing.causes import Cause
from comparator.reduction import Reduction, write_reduction
from comparator.result import Verdict
from comparator.runtimes.runner import RunFailed
from generators.random_graphs import FeatureCoverage

_LARGEST_BATCH = 32
_LEAST_LAG, _MOST_LAG = 8, 128
_MOST_ERRORS = 5
_MOST_WAITING = 4
"""Failures that wait to be reduced while further batches run."""


@dataclass(eq=False)
class FuzzFinding:
    cause: Cause
    folder: Path
    message: str
    seconds: float
    """From the start of the run."""
    is_known: bool
    """The candidate is the reference, and this is among the reference's known faults."""
    failures: int = 1
    """How many graphs it explains."""


class Campaign:
    def __init__(self, plan: FuzzPlan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.findings: list[FuzzFinding] = []
        self.unconfirmed: Counter[Cause] = Counter()
        """Failures that did not show again in a reduced case."""
        self.total = BatchResult()
        self._started = time.time()
        self._deadline = self._started + (plan.seconds or math.inf)
        self._steering = FeatureCoverage()
        self._not_yet_steering: deque[BatchResult] = deque()
        self._taken = 0
        self._waiting: deque[FailedGraph] = deque()
        self._reducing: Future[tuple[Reduction, Cause] | None] | None = None
        """Of the first that waits. They go one at a time, since each finding may explain the next failure."""

    @property
    def seconds(self) -> float:
        return time.time() - self._started

    @property
    def graphs(self) -> int:
        return self.total.verdicts.total()

    def run(self, pool: Executor, width: int) -> Iterator[FuzzFinding | None]:
        """Yields each finding once it is stored, and None after each batch. `width` batches run at a time."""
        running: deque[Future[BatchResult]] = deque()
        for number, indices in enumerate(_batches(self.plan.count)):
            steering = max(number - _lag(number), 0)
            while running and (len(running) >= width or self._taken < steering):
                yield from self._take(pool, running.popleft().result())
            if time.time() >= self._deadline:
                break
            running.append(
                pool.submit(judge_batch, self.plan, indices, self._coverage_after(steering), self._deadline)
            )
        while running:
            yield from self._take(pool, running.popleft().result())
        yield from self._findings(pool, most_waiting=0)

    def _coverage_after(self, batches: int) -> FeatureCoverage:
        """That of exactly the first so many batches."""
        while self._taken - len(self._not_yet_steering) < batches:
            outcome = self._not_yet_steering.popleft()
            self._steering = self._steering.after(outcome.tried, outcome.failed)
        return self._steering

    def _take(self, pool: Executor, outcome: BatchResult) -> Iterator[FuzzFinding | None]:
        self._taken += 1
        self._not_yet_steering.append(outcome)
        self.total.add(outcome)
        if self.total.verdicts[Verdict.ERROR] >= max(_MOST_ERRORS, self.graphs / 2):
            raise RunFailed(Verdict.ERROR, self.total.messages[Verdict.ERROR])
        self._waiting += outcome.failures
        yield from self._findings(pool, _MOST_WAITING)
        yield None

    def _findings(self, pool: Executor, most_waiting: int) -> Iterator[FuzzFinding]:
        while self._waiting:
            failure = self._waiting[0]
            if self._reducing or not self._is_explained(failure.cause):
                self._reducing = self._reducing or pool.submit(
                    reduce_failure, self.plan, failure.case, failure.result
                )
                if len(self._waiting) <= most_waiting and not self._reducing.done():
                    return
                reduced, self._reducing = self._reducing.result(), None
                if finding := self._stored(failure, reduced):
                    yield finding
            self._waiting.popleft()

    def _is_explained(self, cause: Cause) -> bool:
        for finding in self.findings:
            if finding.cause.explains(cause):
                finding.failures += 1
                return True
        return False

    def _stored(self, failure: FailedGraph, reduced: tuple[Reduction, Cause] | None) -> FuzzFinding | None:
        if reduced is None:
            self.unconfirmed[failure.cause] += 1
            return None
        reduction, cause = reduced
        if self._is_explained(cause):
            return None
        names = (cause.folder_name + (f"_{number}" if number > 1 else "") for number in count(1))
        folder = next(self.folder / name for name in names if not (self.folder / name).exists())
        write_reduction(reduction, folder, self.plan.settings)
        self.findings.append(
            FuzzFinding(cause, folder, reduction.result.message, self.seconds, self._is_known(reduction))
        )
        return self.findings[-1]

    def _is_known(self, reduction: Reduction) -> bool:
        is_reference = self.plan.candidate == self.plan.settings.reference
        return is_reference and any("the reference is wrong" in note for note in reduction.case.notes)


def _batches(graphs: int | None) -> Iterator[range]:
    """Small at first, so that a slow candidate shows progress and a choosy one is soon learnt."""
    start = 0
    for number in count():
        end = start + min(1 + number // 4, _LARGEST_BATCH)
        if graphs is not None and end >= graphs:
            yield range(start, graphs)
            return
        yield range(start, end)
        start = end


def _lag(batch: int) -> int:
    return min(max(batch // 8, _LEAST_LAG), _MOST_LAG)
