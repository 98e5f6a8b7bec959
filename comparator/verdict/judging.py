"""The one function that turns a case and a candidate into a result. Its steps are those of docs/verdict.md."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from comparator.blas import one_thread
from comparator.result import Result, Verdict
from comparator.runtimes.pages import keep_freed_memory
from comparator.runtimes.runner import RunFailed, runner
from comparator.settings import Settings
from comparator.verdict.batches import Batches, Progress
from comparator.verdict.candidate import Candidate, Dump, LiveCandidate
from comparator.verdict.capture import NONE_HIDDEN, Upcoming
from comparator.verdict.checking import Checker
from comparator.verdict.decision import Evidence
from comparator.verdict.evidence import ModelRun, Sample, SampleEvidence, Source
from comparator.verdict.life import Life, SampleFailed
from comparator.verdict.locate.fusion import ExposedRun, FusionEvidence, FusionSearch
from comparator.verdict.locate.operators import OperatorSearch
from comparator.verdict.nodes import FlatModel
from comparator.verdict.oracle.reference import Reference, needs_audit
from comparator.verdict.outputs import OutputChecker, all_matched, ignored_outputs, without_unused
from comparator.verdict.results import result_of, subgraph_names, with_source
from comparator.verdict.subject import subject_of
from comparator.verdict.trace import Outputs, trace_of
from generators.case import Case
from generators.operators import KernelError, with_unused_zeroed


def judge(
    case: Case,
    candidate: str,
    settings: Settings,
    source: Source | None = None,
    samples: Iterable[Sample] | None = None,
    progress: Progress = lambda what, done, total: None,
) -> Result:
    """A runtime's failure is a verdict; bad usage raises InputError. `samples` are those of a dataset."""
    live = LiveCandidate(runner(candidate), settings.timeout)
    comparison = Comparison(case, live, settings, source, samples, progress)
    result = comparison.result(candidate)
    if comparison.is_large:
        live.runner.unload()
        runner(settings.reference, "reference").unload()
    return result


def judge_obtained(case: Case, obtained: Outputs, settings: Settings, name: str) -> Result:
    """Judge outputs that were computed elsewhere. If they hold every layer, the operator is named."""
    entries = [case.graph.entry(each.signature) for each in case.invocations]
    obtained = [*map(with_unused_zeroed, entries, obtained), *obtained[len(entries) :]]
    return Comparison(case, Dump(obtained), replace(settings, probe_fusion=False)).result(name)


class Comparison:
    """One candidate on one case."""

    def __init__(
        self,
        case: Case,
        candidate: Candidate,
        settings: Settings,
        source: Source | None = None,
        samples: Iterable[Sample] | None = None,
        progress: Progress = lambda what, done, total: None,
    ) -> None:
        keep_freed_memory()
        self._case = case = without_unused(case)
        self._candidate, self._settings = candidate, settings
        self._source, self._progress = source, progress
        self._inspects = not (settings.outputs_only or settings.is_flat or case.is_circle)
        self._probes = self._inspects and settings.probe_fusion
        self._model = model = FlatModel(case.graph, ignored_outputs(case.graph, case.invocations))
        self.is_large = model.is_large
        exposes = (settings.keep_values or not model.is_large) if self._inspects else needs_audit(model)
        self._reference = Reference(model, settings, exposes)
        self._outputs = OutputChecker(case, self._reference, self._inspects)
        self._life = Life(case, candidate, self._reference)
        self._batches = Batches(case, self._life, self._outputs, source, samples, progress, self._probes)

    def _evidence(self) -> Iterator[SampleEvidence]:
        turn = 0
        try:
            # 1. The user's model is loaded once, and runs on one set of inputs after another.
            for batch in self._batches:
                yield from self._evidence_of(batch, turn)
                turn += len(batch)
                del batch  # Its memory serves the next.
        except SampleFailed as failed:
            from comparator.verdict.locate.failures import explain_failure

            reference = None if self._case.is_circle else self._reference
            failure = explain_failure(failed, reference, self._search if self._inspects else None)
            yield SampleEvidence(failed.sample, failure)

    def _evidence_of(self, batch: Sequence[ModelRun], first_turn: int) -> Iterator[SampleEvidence]:
        probes = self._probes
        if self._inspects and self._outputs.needs_reference and not self._model.is_large:
            self._reference.enqueue(run.sample.invocations for run in batch)

        # 2. The first inputs run again, and must get the same answer.
        two_answers = self._life.repeated(batch) if probes and not first_turn else None

        # 3. Every intermediate tensor is exposed, and each operator is checked on its own inputs.
        exposed = self._inspect_all(batch, probes and not (two_answers or first_turn))

        # 4. Tensors are hidden again, for the faults of fused operators.
        fused: dict[ExposedRun | None, FusionEvidence] = {}
        if not two_answers and (runs := _captured(exposed)):
            self._progress("fused operators", 0, 1)
            fused |= zip(runs, FusionSearch(self._search, runs).evidence(probes, first_turn), strict=True)
        if self._candidate.has_died_by_chance:
            self._life.repeat_often(batch[0])

        for turn, (run, inside) in enumerate(zip(batch, exposed, strict=True), first_turn):
            faults, waived = fused.get(inside, ([], []))
            checks = [*inside.inspection.checks, *waived] if inside else None

            # 5. The outputs have the last word.
            self._progress("outputs", turn - first_turn, len(batch))
            outputs = self._outputs.check(run, inside.inspection if inside else None, is_first=not turn)

            # 6. A fault that a newly loaded model does not have is the runtime's, and no operator's.
            is_wrong = any(each.fault for each in checks) if checks else not all_matched(outputs.reports)
            if not turn and two_answers:
                faults = [two_answers]
            elif turn and self._inspects and (faults or is_wrong) and (stale := self._life.reloaded(run)):
                faults = [stale]

            notes = inside.inspection.notes if inside else ()
            yield SampleEvidence(
                run.sample, None, outputs, checks, faults, run.source, self._outputs.of_source(run), notes
            )

    def _inspect_all(self, batch: Sequence[ModelRun], probes_next: bool) -> list[ExposedRun | None]:
        if not self._inspects:
            return [None] * len(batch)
        exposed = [
            self._inspect(run, batch, (following.sample.invocations, NONE_HIDDEN))
            for run, following in pairwise(batch)
        ]
        runs = _captured(exposed) if probes_next and self._model.is_large else []
        probe = FusionSearch(self._search, runs).first_probe() if runs else None
        return [*exposed, self._inspect(batch[-1], batch, probe)]

    def _inspect(
        self, run: ModelRun, batch: Sequence[ModelRun], upcoming: Upcoming | None
    ) -> ExposedRun | None:
        invocations, sets = run.sample.invocations, [each.sample.invocations for each in batch]
        untouched = trace_of(self._model.graph, invocations, run.outputs)
        inspection = self._search.inspect(invocations, untouched, sets, upcoming)
        return ExposedRun.of(self._model, invocations, untouched, inspection) if inspection else None

    @cached_property
    def _search(self) -> OperatorSearch:
        precision = self._settings.precision
        if precision == "fp32":
            precision = "fp16" if self._case.relaxed else self._candidate.traits.precision
        checker = Checker(self._reference, precision)
        return OperatorSearch(self._candidate, checker, lambda *done: self._progress("operators", *done))

    def result(self, name: str) -> Result:
        case, settings, source, candidate = self._case, self._settings, self._source, self._candidate
        against = source.name if source else settings.reference
        make = partial(
            Result,
            case.name,
            against,
            name,
            settings.seed,
            notes=list(case.notes),
            subject=subject_of(case.graph),
            subgraphs=subgraph_names(case),
        )
        evidence = Evidence()
        try:
            with np.errstate(all="ignore"), one_thread():
                if case.must_refuse:
                    return make(*_refusal(case, candidate), candidate_runs=1)
                for each in self._evidence():
                    evidence = evidence.plus(each, self._model.nodes)
                    if not (evidence.decision.verdict.passed or settings.probe_fusion):
                        break
                conclusion = source.conclude() if source else None
        except RunFailed as failure:
            return make(failure.verdict, failure.message)
        except KernelError as error:
            return make(Verdict.ERROR, f"a bug in a NumPy kernel, not in the candidate: {error}")
        make = partial(
            make,
            delegated=candidate.last_run.delegated,
            device=candidate.last_run.device,
            candidate_runs=candidate.runs,
            dataset=self._batches.dataset,
        )
        notes = [*case.notes, *self._life.notes, *candidate.notes]
        result = result_of(case, evidence, self._model.nodes if self._inspects else None, notes, make)
        result = with_source(result, evidence.source, conclusion) if conclusion else result
        return result if settings.keep_values or not result.invocations else replace(result, invocations=())


def _captured(runs: Iterable[ExposedRun | None]) -> list[ExposedRun]:
    """Those that needed a derived model, and so have tensors to hide."""
    return [each for each in runs if each and each.inspection.mode]


def _refusal(case: Case, candidate: Candidate) -> tuple[Verdict, str]:
    try:
        candidate.untouched(case, case.invocations)
    except RunFailed as failure:
        if failure.verdict is not Verdict.UNSUPPORTED:
            raise
        return Verdict.MATCH, f"the candidate refuses the invalid case, as it should: {failure.message}"
    return Verdict.FAULT, "the case is invalid, and the candidate runs it"
