"""What the verdict learns from a source: whether the conversion is right, and what its quantisation costs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from comparator.result import LayerNoise, Result
from comparator.runtimes.failure import RunFailed
from comparator.settings import Settings
from comparator.sources import sentences
from comparator.sources.calibrated_inputs import within_calibration
from comparator.sources.float_model import has_reduced_tensors
from comparator.sources.layer_comparison import LayerComparison
from comparator.sources.paired_source import RESET, PairedSource, SourceRun, open_paired
from comparator.sources.quantization.gates import OutputErrors
from comparator.sources.sizes_and_state import fixed_size, forgotten_state
from comparator.tensors.rules import DEFAULT
from comparator.verdict import judge
from comparator.verdict.evidence import Sample, SourceEvidence
from comparator.verdict.trace import Expected, Outputs
from generators.case import Case

_FIRST_TRACED = 3
_MUCH_WORSE = 2


def judge_against_source(
    case: Case,
    source: Path,
    candidate: str,
    settings: Settings,
    pairs: Sequence[str] = (),
    samples: Iterable[Sample] | None = None,
    progress: Callable[[str, int, int], object] = lambda what, done, total: None,
) -> Result:
    """`pairs` holds the values of --pair."""
    case = replace(case, invocations=tuple(replace(each, expected=None) for each in case.invocations))
    with open_paired(case, source, settings, pairs) as paired:
        conversion = Conversion(case, paired, settings)
        result = judge(case, candidate, settings, conversion, samples, progress)
    # The verdict knows the source's scores only as the model would store them, where rounding makes ties.
    dataset = result.dataset and replace(
        result.dataset, top1_agreement=conversion.output_errors.top1_agreement
    )
    return replace(result, noise=conversion.layers, dataset=dataset)


class _Compared(NamedTuple):
    error: float
    sample: Sample
    outputs: Outputs


class Conversion:
    """Every sample is measured. The first few are traced, the worst, and of a small model any that is much worse."""

    def __init__(self, case: Case, source: PairedSource, settings: Settings) -> None:
        self.name = str(source.model.path)
        self.layers: list[LayerNoise] = []
        self.output_errors = OutputErrors()
        self._case, self._source, self._settings = case, source, settings
        self._inspects = not (settings.is_flat or settings.outputs_only)
        self._is_reduced = has_reduced_tensors(case.graph)
        self._comparison = LayerComparison(case, source, settings)
        self._first: _Compared | None = None
        self._worst_untraced: _Compared | None = None
        self._traced_shapes: list[object] = []
        self._explained = DEFAULT.float32.relative
        """The largest error of the outputs that a trace has explained."""
        self._finding: SourceEvidence | None = None
        """What makes further traces pointless: a fault, or an operator that NumPy cannot compute."""

    def prepare(self, sample: Sample) -> Sample:
        return sample._replace(invocations=within_calibration(self._case.graph, sample.invocations))

    def compare(self, sample: Sample, outputs: Outputs) -> SourceEvidence:
        is_early = self._is_tracing and self._is_among_the_first(sample)
        try:
            answers = self._answers(sample, outputs, with_all_tensors=is_early)
        except RunFailed as failure:
            if not (sample.is_drawn and self._first):
                raise
            return SourceEvidence(notes=[f"{sample.name} was not compared with the source: {failure}"])
        if not any(answer.real_outputs for answer in answers):
            return SourceEvidence(no_answer=None if self._first else sentences.nothing_compared(answers))
        compared = _Compared(self.output_errors.add(answers, outputs), sample, outputs)
        self._first, expected = self._first or compared, _expected(answers, outputs)

        is_much_worse = self._comparison.is_small and compared.error > _MUCH_WORSE * self._explained
        if is_early or (self._is_tracing and is_much_worse):
            answers = answers if is_early else self._answers(sample, outputs, with_all_tensors=True)
            self._finding = self._comparison.trace(sample, outputs, answers)
            self._explained = max(self._explained, compared.error)
            self._traced_shapes.append(_shapes(sample))
            if self._finding and self._finding.fault:
                return self._finding._replace(expected=expected)
        elif self._is_tracing:
            self._comparison.measure(sample, answers)
            self._worst_untraced = max(
                self._worst_untraced or compared, compared, key=lambda each: each.error
            )

        if self._is_tracing:
            cause = "quantisation" if self._is_reduced else "rounding"
            return SourceEvidence(
                expected, explanation=f"the outputs differ from the source's, and {cause} explains it"
            )
        if self._finding and not self._finding.fault and compared.error > DEFAULT.float32.relative:
            return self._finding._replace(expected=expected)
        return SourceEvidence(expected)

    def conclude(self) -> SourceEvidence:
        notes = [*self._source.notes, *(self.output_errors.notes() if self._is_reduced else ())]
        if self._first is None or (self._finding and self._finding.fault):
            return SourceEvidence(notes=notes)
        found = self._inspect_all(self._first) if self._inspects else SourceEvidence()
        if not found.fault and (missed := self.output_errors.missed_gate(self._settings)):
            found = sentences.missed_gate(self._case, missed, self.layers)._replace(notes=found.notes)
        if self._source.needs_reset and self._inspects and not found.fault:
            found = found._replace(explanation=f"the first invocation is right, but {RESET}")
        elif self._source.needs_reset:
            notes.append(RESET)
        return found._replace(notes=[*notes, *found.notes])

    @property
    def _is_tracing(self) -> bool:
        return self._inspects and self._finding is None

    def _is_among_the_first(self, sample: Sample) -> bool:
        """Of a large model, only the first of each size counts."""
        traced = self._traced_shapes
        if _shapes(sample) in traced:
            return self._comparison.is_small and len(traced) < _FIRST_TRACED
        return len(set(traced)) < _FIRST_TRACED

    def _answers(self, sample: Sample, outputs: Outputs, with_all_tensors: bool) -> list[SourceRun]:
        if with_all_tensors:
            return self._source.answers(
                sample.invocations, outputs, lambda pairing: pairing.function.inner_tensors
            )
        return self._source.answers(sample.invocations, outputs, self._comparison.measured_tensors)

    def _inspect_all(self, first: _Compared) -> SourceEvidence:
        if self._is_tracing and (worst := self._worst_untraced) and worst.error > self._explained:
            answers = self._answers(worst.sample, worst.outputs, with_all_tensors=True)
            if found := self._comparison.trace(worst.sample, worst.outputs, answers, measures=False):
                return found
        case, source = self._case, self._source
        if found := forgotten_state(case, source, first.sample, first.outputs) or fixed_size(
            case, source, self._settings
        ):
            return found
        self.layers, found = self._comparison.conclude(first.sample.is_drawn)
        return found


def _shapes(sample: Sample) -> object:
    return tuple((each.signature, *(x.shape for x in each.inputs)) for each in sample.invocations)


def _expected(answers: Sequence[SourceRun], outputs: Outputs) -> Expected:
    known = {answer.turn: answer.stored_outputs for answer in answers}
    return [known.get(turn, [None] * len(each)) for turn, each in enumerate(outputs)]
