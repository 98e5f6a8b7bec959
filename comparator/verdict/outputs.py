"""The outputs of the user's model against the right ones. They have the last word."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from comparator.result import Status, Verdict
from comparator.runtimes.runner import RunFailed
from comparator.settings import Settings
from comparator.tensors.diff import TensorReport, identical, incomparable, report_tensor
from comparator.tensors.rules import DEFAULT, Rule, Tolerance, nnapi, rule_for
from comparator.verdict.bounds.measuring import is_plainly_finite
from comparator.verdict.drift import (
    OutputPair,
    accumulated,
    drift_of,
    logits_pairs,
    number_pairs,
    origins,
    relative_error,
    token_notes,
)
from comparator.verdict.evidence import Fault, Inspection, ModelRun, OutputCheck
from comparator.verdict.nodes import FlatModel, Node, Place
from comparator.verdict.oracle.known_faults import possible_faults
from comparator.verdict.oracle.reference import Reference, ReferenceRun
from comparator.verdict.trace import Expected, Trace, frames_of, outputs_of
from comparator.verdict.waivers import OVERFLOW
from generators.case import Case, Invocation
from generators.graph.elements import Array, type_name_of
from generators.graph.model import Graph
from generators.operators import describe, with_unused_zeroed

OVERFLOW_REACH = 0.1
"""How far an overflow that was waived may take an output, as a share of its norm."""
_EXPECTED = "the expected values"
_RANDOM = "random values are checked by their distribution, and outputs that depend on them are not compared"


def rule_of(case: Case, settings: Settings) -> Rule:
    """Numbers typed into a spec are as exact as NNAPI's CTS takes them to be, and no more."""
    if settings.is_flat or not (case.typed or case.relaxed):
        return rule_for(settings, case.relaxed)
    cts, matched = nnapi(case.relaxed), DEFAULT.float32
    float32 = Tolerance(cts.float32.absolute, max(cts.float32.relative, matched.relative), matched.of_rms)
    return DEFAULT._replace(float32=float32, short_float=cts.short_float, long_float=cts.long_float)


def expected_of(invocations: Sequence[Invocation]) -> Expected | None:
    return (
        None
        if all(each.expected is None for each in invocations)
        else [each.expected or () for each in invocations]
    )


def without_unused(case: Case) -> Case:
    """Stored goldens may hold whatever was in memory, in elements that an operator does not write."""
    if not any(describe(op).zero_unused for op in case.graph.all_operators()):
        return case

    def cleaned(each: Invocation) -> Invocation:
        return replace(
            each, expected=tuple(with_unused_zeroed(case.graph.entry(each.signature), each.expected or ()))
        )

    return replace(
        case, invocations=tuple(cleaned(each) if each.expected else each for each in case.invocations)
    )


def ignored_outputs(graph: Graph, invocations: Sequence[Invocation]) -> set[Place]:
    """The outputs whose values are undefined, and that no operator reads."""
    return {
        (graph.entry_index(each.signature), index)
        for each in invocations
        for index, value in zip(graph.entry(each.signature).outputs, each.expected or (), strict=False)
        if value is None and index not in graph.entry(each.signature).readers
    }


def severity(reports: Sequence[TensorReport]) -> tuple[bool, int, float]:
    largest = max((report.max_abs_diff for report in reports), default=0.0)
    return any(report.problem for report in reports), sum(report.diffs for report in reports), largest


def all_matched(reports: Sequence[TensorReport]) -> bool:
    return all(report.matched for report in reports)


def _is_finite(values: Array | None) -> bool:
    if values is None or values.dtype.kind in "iubO":
        return True
    return (values.dtype == np.float32 and is_plainly_finite(values)) or bool(np.isfinite(values).all())


def first_not_finite(model: FlatModel, untouched: Trace, trace: Trace) -> Node | None:
    """The first operator that made a NaN or an infinity out of finite operands, if the outputs hold one."""
    if all(
        _is_finite(frame.values.get(i))
        for frame in untouched
        for i in model.graph.subgraphs[frame.subgraph].outputs
    ):
        return None
    for node in model.nodes:
        for frame in frames_of(node, trace):
            is_made = not all(_is_finite(frame.values.get(index)) for index in node.activations)
            if is_made and all(map(_is_finite, node.inputs(frame.values) or ())):
                return node
    return None


class OutputChecker:
    def __init__(self, case: Case, reference: Reference, inspects: bool) -> None:
        self._reference, self.model, self.settings = reference, reference.model, reference.settings
        self._graph, self._rule, self._inspects = case.graph, rule_of(case, reference.settings), inspects
        self._has_reference, self._is_drawn = not case.is_circle, case.is_drawn
        is_spec = str(case.origin).lower().endswith(".mod.py") and expected_of(case.invocations) is not None
        is_surely_wrong = any(
            fault.strikes is None for node in self.model.nodes for fault in possible_faults(node)
        )
        self.needs_reference = self._has_reference and (
            self.settings.keep_values or not (case.is_drawn or (is_spec and not is_surely_wrong))
        )
        """Even if the outputs agree with the expected values, for what the report says of the reference."""

    def against(self, run: ModelRun, right: Expected, name: str) -> OutputCheck:
        reports = self._reports(run, right, run.outputs, self.settings.keep_values)
        logits = logits_pairs(self._graph, run.sample.invocations, right, run.outputs)
        drift = None if all_matched(reports) else drift_of(logits or self._pairs(run, right))
        rule = self._rule.name if self.settings.is_flat else None
        notes = [*token_notes(logits), *([_RANDOM] if self._inspects and self.model.random_places else [])]
        return OutputCheck(reports, name, rule, self._malformed(run, reports), drift=drift, notes=notes)

    def of_source(self, run: ModelRun) -> OutputCheck | None:
        return (
            self.against(run, run.source.expected, "the source")
            if run.source and run.source.expected
            else None
        )

    def right_outputs(self, run: ModelRun) -> Expected | None:
        """For a sample of a dataset."""
        if run.source or not self._has_reference:
            return run.source.expected if run.source else None
        right = self._reference.run(run.sample.invocations)
        self._reference.release(run.sample.invocations)
        return outputs_of(self._graph, right.trace) if isinstance(right, ReferenceRun) else None

    def fails(self, run: ModelRun, right: Expected) -> bool:
        """Whether a sample of a dataset fails by its outputs alone."""
        reports = [] if self._inspects else self._reports(run, right, run.outputs)
        is_misshapen = any(
            a is not None and incomparable(type_name_of(a.dtype), a.shape, b)
            for ours, theirs in zip(right, run.outputs, strict=True)
            for a, b in zip(ours, theirs, strict=False)
        )
        return bool(
            is_misshapen
            or not all_matched(reports)
            or self._malformed(run, ())
            or (run.source and run.source.fault)
        )

    def check(self, run: ModelRun, inside: Inspection | None, is_first: bool) -> OutputCheck:
        if run.source and not self._inspects:
            return OutputCheck()
        invocations, reference = run.sample.invocations, self._reference
        expected, checks = expected_of(invocations), inside.checks if inside else ()
        overflows = [c.node for c in checks if any(waiver.rule == OVERFLOW.name for waiver in c.waivers)]
        is_finite = all(_is_finite(values) for arrays in run.outputs for values in arrays)
        # Exact kernels prove the later sets of a large model, and the slow reference would add nothing.
        is_proved = (
            inside
            and is_finite
            and not overflows
            and all(c.status in (Status.EXACT, Status.WAIVED) for c in checks)
        )
        if is_proved and self.model.is_large and expected is None and (run.source or not is_first):
            return OutputCheck(fault=self._malformed(run, ()))
        if is_proved and expected is not None and not self.needs_reference:
            check = self.against(run, expected, _EXPECTED)
            if all_matched(check.reports):
                return check
            if self._is_drawn and inside:
                return check._replace(
                    fault=check.fault or self._beyond_rounding(run, expected, check, inside.not_finite, ())
                )
        right: ReferenceRun | RunFailed = RunFailed(
            Verdict.NO_REFERENCE, "the reference cannot run a .circle model"
        )
        if self._has_reference:
            reference = reference.exposing() if self._inspects and not is_finite else reference
            right = reference.run(invocations)
            reference.release(invocations)
        if isinstance(right, RunFailed) and right.verdict is Verdict.ERROR:
            raise right
        trace = inside.trace if inside else None
        if expected is not None:
            check = self._against_expected(run, expected, right, trace)
        elif isinstance(right, ReferenceRun):
            may_overrule = inside is not None and not any(each.fault for each in checks)
            right, check = self._against_reference(run, right, reference, trace, may_overrule)
            expected = outputs_of(self._graph, right.trace)
        else:
            return OutputCheck(fault=self._malformed(run, ()), no_answer=right.message)
        if check.fault or not self._inspects or all_matched(check.reports):
            return check
        not_finite = inside.not_finite if inside else None
        return check._replace(fault=self._beyond_rounding(run, expected, check, not_finite, overflows))

    def _against_reference(
        self,
        run: ModelRun,
        right: ReferenceRun,
        reference: Reference,
        trace: Trace | None,
        may_overrule: bool,
    ) -> tuple[ReferenceRun, OutputCheck]:
        while True:
            check = self._with_course(
                run, outputs_of(self._graph, right.trace), "the reference", right, trace
            )
            # The candidate's operators are right, so a difference that is not rounding is the reference's.
            audited = reference.audited(right, check.origins) if may_overrule and check.origins else right
            if audited is right:
                return right, check._replace(notes=[*check.notes, *right.notes])
            right = audited

    def _with_course(
        self, run: ModelRun, values: Expected, name: str, right: ReferenceRun | RunFailed, trace: Trace | None
    ) -> OutputCheck:
        check = self.against(run, values, name)
        if not (trace and isinstance(right, ReferenceRun) and self._reference.exposes):
            return check
        differences = accumulated(self.model.nodes, right.trace, trace)
        nodes = origins(differences, right.trace) if check.drift else []
        drift = check.drift
        if drift and nodes:
            drift = replace(
                drift,
                starts_at=nodes[0].origin.operator,
                grows_at=nodes[1].origin.operator,
                subgraphs=(nodes[0].origin.subgraph, nodes[1].origin.subgraph),
            )
        return check._replace(accumulated=differences, origins=nodes, drift=drift)

    def _against_expected(
        self, run: ModelRun, expected: Expected, right: ReferenceRun | RunFailed, trace: Trace | None
    ) -> OutputCheck:
        """They outrank the reference, but rounding explains a difference only from values that are right."""

        def reproduces(outputs: Expected) -> bool:
            return all_matched(self._reports(run, expected, outputs))

        check = self._with_course(run, expected, _EXPECTED, right, trace)
        if isinstance(right, RunFailed):
            return check._replace(is_confirmed=False, notes=[f"{right.message}; the expected values decide"])
        is_confirmed = reproduces(outputs_of(self._graph, right.trace))
        is_contradicted = right.own_outputs is not None and not (
            is_confirmed and (not right.corrected or reproduces(right.own_outputs))
        )
        notes = [*check.notes, *["the reference disagrees with the expected values"] * is_contradicted]
        check = check._replace(
            is_reference_contradicted=is_contradicted,
            notes=notes + right.notes * (is_contradicted or bool(right.failure)),
        )
        if is_confirmed or all_matched(check.reports) or not self._inspects:
            return check
        exact = right.trace if right.failure else self._reference.numpy_trace(run.sample.invocations)
        if exact and reproduces(outputs_of(self._graph, exact)):
            return check
        others = ["the reference"] * is_contradicted + ["NumPy"] if exact else []
        return check._replace(is_confirmed=False, contradicted_by=others)

    def _reports(
        self, run: ModelRun, right: Expected, obtained: Expected, keep_values: bool = False
    ) -> list[TensorReport]:
        """For each output of each signature, the report of its worst invocation."""
        worst: dict[tuple[int, int], TensorReport] = {}
        for invocation, wanted, given in zip(run.sample.invocations, right, obtained, strict=True):
            number = self._graph.entry_index(invocation.signature)
            subgraph = self._graph.subgraphs[number]
            for place, (index, value) in enumerate(zip(subgraph.outputs, wanted, strict=False)):
                theirs = given[place] if place < len(given) else None
                is_random = self._inspects and (number, index) in self.model.random_places
                if value is None or (
                    is_random
                    and not incomparable(type_name_of(value.dtype), value.shape, theirs)
                    and (_is_finite(theirs) or not _is_finite(value))
                ):
                    continue
                report = report_tensor(index, subgraph.tensors[index], value, theirs, self._rule, keep_values)
                if (number, place) not in worst or severity([report]) > severity([worst[number, place]]):
                    worst[number, place] = report
        return list(worst.values())

    def _pairs(self, run: ModelRun, right: Expected) -> list[OutputPair]:
        return list(number_pairs(self._graph, run.sample.invocations, right, run.outputs))

    def _malformed(self, run: ModelRun, reports: Sequence[TensorReport]) -> Fault | None:
        """A wrong number of outputs, or a wrong shape or type."""
        for invocation, arrays in zip(run.sample.invocations, run.outputs, strict=True):
            if len(arrays) != (count := len(self._graph.entry(invocation.signature).outputs)):
                return Fault(what=f"the candidate gave {len(arrays)} outputs, and the model has {count}")
        return next(
            (Fault(what=f"tensor #{each.index}: {each.problem}") for each in reports if each.problem), None
        )

    def _beyond_rounding(
        self,
        run: ModelRun,
        right: Expected,
        check: OutputCheck,
        not_finite: Node | None,
        overflows: Sequence[Node],
    ) -> Fault | None:
        """Differences that are a fault even if every operator is within its bound."""
        pairs = self._pairs(run, right)
        if count := sum(np.count_nonzero(np.isfinite(a) & ~np.isfinite(b)) for _, a, b in pairs):
            what = f"{count} elements of the outputs are NaN or infinite, where the right ones are finite"
            return (
                Fault([not_finite], ": it leaves the finite range", what) if not_finite else Fault(what=what)
            )
        if overflows and (error := relative_error(pairs)) > OVERFLOW_REACH:
            return Fault(overflows[:1], ": it overflows", f"the outputs are then off by {error:.0%}")
        unmatched = {report.index for report in check.reports if not report.matched}
        for invocation, arrays in zip(run.sample.invocations, run.outputs, strict=True):
            subgraph = self._graph.entry(invocation.signature)
            first = dict(zip(reversed(subgraph.outputs), reversed(arrays), strict=True))
            for index, array in zip(subgraph.outputs, arrays, strict=True):
                if index in unmatched and (
                    index not in subgraph.producers or not identical(array, first[index])
                ):
                    return Fault(
                        what=f"tensor #{index} is an input, a constant or another output again, and comes out changed"
                    )
        return None
