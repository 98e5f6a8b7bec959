"""The runs of the user's model, a few at a time, so that each derived model is loaded once for all of them."""

from collections.abc import Callable, Iterable, Iterator, Sized

from comparator.result import DatasetSummary, Verdict
from comparator.runtimes.runner import RunFailed
from comparator.verdict.evidence import ModelRun, Sample, Source
from comparator.verdict.life import Life
from comparator.verdict.outputs import OutputChecker
from generators.case import Case

Progress = Callable[[str, int, int], object]
"""Is told what is being done, how much of it is done, and of how much."""

_MOST_RUNS = 4
_MOST_BYTES = 1 << 28


class Batches:
    """Of the case's own inputs, of drawn ones, or of the first and the worst `samples` of a dataset."""

    def __init__(
        self,
        case: Case,
        life: Life,
        outputs: OutputChecker,
        source: Source | None,
        samples: Iterable[Sample] | None,
        progress: Progress,
        repeats: bool,
    ) -> None:
        self._repeats = repeats
        self._case, self._life, self._outputs = case, life, outputs
        self._source, self._samples, self._progress = source, samples, progress
        self.dataset: DatasetSummary | None = None

    def __iter__(self) -> Iterator[list[ModelRun]]:
        batch: list[ModelRun] = []
        size = 0
        for run in self._runs():
            batch.append(run)
            size += sum(
                x.nbytes for own in (*run.outputs, *(i.inputs for i in run.sample.invocations)) for x in own
            )
            if len(batch) == _MOST_RUNS or (len(batch) > 1 and size > _MOST_BYTES):
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _runs(self) -> Iterable[ModelRun]:
        case, source, outputs = self._case, self._source, self._outputs
        if self._samples is not None:
            from comparator.verdict.dataset import survey

            runs = self._compared(self._streamed(self._samples))
            count = 1 if outputs.model.is_large else outputs.settings.runs
            chosen, self.dataset = survey(case.graph, runs, outputs.right_outputs, outputs.fails, count)
            return chosen
        if case.invocations:
            sample = Sample("", case.invocations)
            return self._compared(self._life.given_runs(sample, outputs.needs_reference, self._repeats))
        if case.is_circle:
            raise RunFailed(
                Verdict.NO_REFERENCE, "the reference cannot run a .circle model that has no goldens"
            )
        return self._compared(self._life.drawn_runs(source.prepare) if source else self._life.drawn_runs())

    def _streamed(self, samples: Iterable[Sample]) -> Iterator[ModelRun]:
        for number, sample in enumerate(samples):
            self._progress("samples", number, len(samples) if isinstance(samples, Sized) else 0)
            yield from self._life.given_runs(
                sample, starts_reference=not (self._source or self._case.is_circle)
            )

    def _compared(self, runs: Iterable[ModelRun]) -> Iterator[ModelRun]:
        for run in runs:
            yield run._replace(source=self._source.compare(run.sample, run.outputs)) if self._source else run
