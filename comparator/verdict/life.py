"""The user's own model, loaded once: it gets new inputs after old ones, other sizes, and the first inputs again."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from comparator.result import Verdict
from comparator.runtimes.failure import RefusedLater
from comparator.runtimes.runner import RunFailed, WorkerDied
from comparator.tensors.diff import identical
from comparator.verdict.candidate import Candidate
from comparator.verdict.evidence import Fault, ModelRun, Sample
from comparator.verdict.oracle.reference import Reference
from comparator.verdict.samples import drawn_sample, is_resized, other_inputs
from comparator.verdict.trace import Outputs, agree, trace_of
from comparator.verdict.weakness import weakness
from generators.case import Case, Invocation
from generators.graph.elements import Array
from generators.inputs import draw_generation
from generators.inputs.kinds import KINDS

_MOST_REPEATS = 64
_TINY_BYTES = 2**20
"""A smaller model runs in less time than it takes to ask a worker."""
_TWO_ANSWERS = "the candidate is not deterministic: it gives two answers to one input"
_STALE = "the candidate's answer depends on its earlier runs: a newly loaded model gives another"
_FIXED_SHAPES = (
    "this was on a resized input; an engine of fixed shapes should raise NotImplementedError there, "
    "or declare Traits(fixed_shapes=True)"
)


class SampleFailed(Exception):
    """The candidate gave no outputs for the user's model."""

    def __init__(self, sample: Sample, failure: RunFailed, advice: str = "") -> None:
        self.sample, self.failure, self.advice = sample, failure, advice


class _Repeat(NamedTuple):
    other: Sample
    outputs: Outputs | RunFailed
    """For the other inputs, and then for the first again."""


class Life:
    def __init__(self, case: Case, candidate: Candidate, reference: Reference) -> None:
        self._case, self._candidate, self._reference = case, candidate, reference
        self._model, self._settings = reference.model, reference.settings
        self.notes: list[str] = []
        self._steps: dict[Invocation, list[Array]] = {}
        """The outputs of the steps that were run to draw the latest set, which need not run again."""
        self._repeat: _Repeat | None = None
        """It ran in one request with the only set."""

    def given_runs(
        self, sample: Sample, starts_reference: bool, is_repeated: bool = False
    ) -> Iterator[ModelRun]:
        """With `is_repeated`, it is the only set, and `repeated` is asked for next."""
        if starts_reference and not self._case.graph.is_stateful:
            self._reference.start(sample.invocations)
        at_once = is_repeated and self._repeats_after_others and sum(self._model.sizes) < _TINY_BYTES
        for run in [self._run_and_repeat(sample)] if at_once else self._runs_of(sample):
            is_users = not sample.name and sample.invocations[0].expected is None
            if is_users and (weak := weakness(self._case.graph, run.sample.invocations, run.outputs)):
                self.notes.append(_proves_little(weak))
            yield run

    def drawn_runs(self, prepare: Callable[[Sample], Sample] = lambda sample: sample) -> Iterator[ModelRun]:
        """The sets asked for; then, if the outputs of all prove little, one that does better."""
        graph, count, first, weak = self._case.graph, self._settings.runs, None, list[str | None]()
        resizes = not self._candidate.traits.fixed_shapes
        for index in range(max(count, len(KINDS))):
            if index >= count and not all(weak):
                return
            sample = prepare(self._drawn(index, resizes and index < count))
            first = first or sample
            runs = self._drawn_runs(sample, first)
            if isinstance(runs, str) and is_resized(graph, sample):
                # Many engines take fixed shapes only, and a dimension marked as dynamic may be fixed further in.
                self.notes.append(f"only the declared input shapes were checked; on others: {runs}")
                resizes, sample = False, prepare(self._drawn(index, resize=False))
                runs = self._drawn_runs(sample, first)
            if isinstance(runs, str):
                self.notes += [f"{sample.name} was not judged: {runs}"] * (index < count)
                continue
            weak += [weakness(graph, run.sample.invocations, run.outputs) for run in runs]
            if index >= count and not all(weak):
                self.notes.append(f"{_proves_little(weak[0])}; {sample.name} does better, and was judged too")
            if index < count or not all(weak):
                yield from runs
        self.notes += [_proves_little(weak[0])] * all(weak)

    def _drawn(self, index: int, resize: bool) -> Sample:
        """A language model's steps are fed the candidate's own caches and tokens, as they are in use."""

        def step(invocation: Invocation) -> Sequence[Array]:
            try:
                [self._steps[invocation]] = self._run(Sample("", [invocation]))
                return self._steps[invocation]
            except SampleFailed as failed:
                if failed.failure.verdict is not Verdict.UNSUPPORTED:
                    raise
                # It runs again with the rest of the set, and is refused there.
                return ()

        graph, seed = self._case.graph, self._settings.seed
        steps = None if graph.is_stateful else draw_generation(graph, seed, index, step)
        return drawn_sample(graph, seed, index, resize, steps)

    def _drawn_runs(self, sample: Sample, first: Sample) -> list[ModelRun] | str:
        """A reason, if the candidate refuses a later set or the model is not valid on it."""
        if sample is first:
            self._reference.start(sample.invocations)
            return list(self._runs_of(sample))
        has_new_shapes = is_resized(self._case.graph, sample)
        try:
            runs = list(self._runs_of(sample))
        except SampleFailed as failed:
            failure = failed.failure
            if failure.verdict is Verdict.UNSUPPORTED:
                return failure.message
            if failure.verdict is not Verdict.ERROR and (why := self._why_invalid(sample, first)):
                return why
            is_exception = failure.verdict is Verdict.CRASH and not isinstance(failure, WorkerDied)
            raise SampleFailed(sample, failure, _FIXED_SHAPES * (has_new_shapes and is_exception)) from None
        return (has_new_shapes and not self._model.is_large and self._why_invalid(sample, first)) or runs

    def _why_invalid(self, sample: Sample, first: Sample) -> str | None:
        """Inputs that we made are invalid if the first set has a right answer, and they have none."""
        own, usual = (self._reference.run(each.invocations) for each in (sample, first))
        if isinstance(usual, RunFailed):
            return None
        if isinstance(own, RunFailed):
            return own.message
        # NumPy takes some shapes that a TFLite model does not.
        return own.failure if not usual.failure and is_resized(self._case.graph, sample) else None

    def _runs_of(self, sample: Sample) -> Iterator[ModelRun]:
        for invocations in self._episodes(sample.invocations):
            episode = sample._replace(invocations=invocations)
            known, self._steps = self._steps, {}
            outputs = self._run(episode, skipped=known)
            if known:
                rest = iter(outputs)
                outputs = [known[each] if each in known else next(rest) for each in invocations]
            yield ModelRun(episode, outputs)

    def _run(self, sample: Sample, reloaded: bool = False, skipped: Container[Invocation] = ()) -> Outputs:
        invocations = [each for each in sample.invocations if each not in skipped]
        try:
            return self._candidate.untouched(self._case, invocations, reloaded)
        except RunFailed as failure:
            raise SampleFailed(sample, failure) from None

    def _episodes(self, invocations: Sequence[Invocation]) -> list[Sequence[Invocation]]:
        """The sequence, or as much of it as a candidate can run that does not carry its state along."""
        if len(invocations) == 1 or not self._case.graph.is_stateful:
            return [invocations]
        signatures, traits = (
            list(dict.fromkeys(each.signature for each in invocations)),
            self._candidate.traits,
        )
        if traits.keeps_state and (traits.signatures or len(signatures) == 1):
            return [invocations]
        what = "across signatures" if traits.keeps_state else "from one invocation to the next"
        self.notes.append(f"the candidate keeps no state {what}, so the sequence is unchecked")
        own = [[each for each in invocations if each.signature == key] for key in signatures]
        if any(each.expected for each in invocations):
            own = [list(invocations[:1])]
        # New objects, as the reference knows a sequence by its first invocation.
        return [[replace(e) for e in (o if traits.keeps_state else o[:1])] for o in own]

    @property
    def _repeats_after_others(self) -> bool:
        return not self._case.graph.is_stateful and self._candidate.traits.keeps_state

    def _other_then(
        self, first: Sample, before: Sequence[Invocation] = (), reloaded: bool = False
    ) -> _Repeat:
        other = Sample(first.name, other_inputs(self._case.graph, first.invocations))
        invocations = [*before, *other.invocations, *first.invocations]
        try:
            return _Repeat(other, self._candidate.untouched(self._case, invocations, reloaded))
        except RunFailed as failure:
            return _Repeat(other, failure)

    def _run_and_repeat(self, sample: Sample) -> ModelRun:
        other, outputs = self._repeat = self._other_then(sample, before=sample.invocations)
        if not isinstance(outputs, RunFailed):
            self._repeat = _Repeat(other, outputs[len(sample.invocations) :])
            return ModelRun(sample, outputs[: len(sample.invocations)])
        if not (outputs.verdict in (Verdict.CRASH, Verdict.TIMEOUT) or isinstance(outputs, RefusedLater)):
            raise SampleFailed(sample, outputs)
        # On its own, the set shows whose failure that was.
        run = ModelRun(sample, self._run(sample))
        if outputs.verdict is Verdict.TIMEOUT:
            again = self._other_then(sample, sample.invocations, reloaded=True)
            # If that was no chance hang, three runs may just take too long for one request.
            self._repeat = None if isinstance(again.outputs, RunFailed) else self._repeat
        return run

    def repeated(self, runs: Sequence[ModelRun]) -> Fault | None:
        """Run the first inputs again, after others."""
        first = runs[0]
        if len(runs) > 1 or not self._repeats_after_others:
            return self._second_answer(first, _TWO_ANSWERS)
        other, outputs = self._repeat or self._other_then(first.sample)
        if isinstance(outputs, RunFailed):
            # These inputs are our own, and may be invalid.
            if outputs.verdict is not Verdict.UNSUPPORTED and not self._why_invalid(other, first.sample):
                raise SampleFailed(other, outputs)
            # The model is then loaded anew, so that the next run is a first one again.
            return self._second_answer(first, _TWO_ANSWERS) or self._second_answer(first, _TWO_ANSWERS)
        between, again = outputs[: len(first.outputs)], outputs[len(first.outputs) :]
        if fault := self._difference(first, again, _TWO_ANSWERS):
            return fault
        pairs = zip(other.invocations, first.sample.invocations, strict=True)
        is_other = any(
            not identical(*both) for a, b in pairs for both in zip(a.inputs, b.inputs, strict=True)
        )
        return (
            self.reloaded(ModelRun(other, between))
            if is_other and self._agree(first, between, True)
            else None
        )

    def reloaded(self, run: ModelRun) -> Fault | None:
        """Run these inputs first on a newly loaded model."""
        return self._second_answer(run, _STALE, reloaded=True)

    def repeat_often(self, run: ModelRun) -> None:
        """A death that no derived model explains may strike the user's model too, given as many runs."""
        for _ in range(min(2 * self._candidate.runs, _MOST_REPEATS)):
            self._run(run.sample)

    def _second_answer(self, run: ModelRun, sentence: str, reloaded: bool = False) -> Fault | None:
        try:
            outputs = self._run(run.sample, reloaded)
        except SampleFailed as failed:
            if failed.failure.verdict is not Verdict.UNSUPPORTED:
                raise
            return Fault(
                what=f"the candidate refuses inputs that it ran before: {failed.failure.message}",
                is_of_life=True,
            )
        return self._difference(run, outputs, sentence)

    def _difference(self, run: ModelRun, outputs: Outputs, sentence: str) -> Fault | None:
        if self._agree(run, outputs, exactly=True):
            return None
        if not self._agree(run, outputs, exactly=False):
            return Fault(what=sentence, is_of_life=True)
        self.notes.append(f"{_TWO_ANSWERS}, which differ only by rounding")
        return None

    def _agree(self, run: ModelRun, outputs: Outputs, exactly: bool) -> bool:
        if list(map(len, outputs)) != list(map(len, run.outputs)):
            return False
        if all(map(identical, chain(*outputs), chain(*run.outputs))):
            return True
        first, second = (
            trace_of(self._case.graph, run.sample.invocations, each) for each in (run.outputs, outputs)
        )
        return agree(self._model, first, second, exactly)


def _proves_little(weak: str | None) -> str:
    return f"the outputs are {weak} on these inputs, so the run proves little"
