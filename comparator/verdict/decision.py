"""The verdict, as a pure function of the evidence. Its sentence claims no more than the records show."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from comparator.profile import Allowance
from comparator.result import Status, Verdict, Waiver
from comparator.verdict.evidence import NO_ANSWER, Fault, OperatorCheck, SampleEvidence
from comparator.verdict.nodes import Node
from comparator.verdict.outputs import all_matched, severity

_RANKS = {status: rank for rank, status in enumerate(Status)}


class Decision(NamedTuple):
    verdict: Verdict
    message: str = ""
    """Empty where the first fault gives the sentence."""
    faults: Sequence[Fault] = ()


def decide(evidence: SampleEvidence, nodes: Sequence[Node]) -> Decision:
    """The verdict on the runtime, for one set of inputs."""
    outputs, checks = evidence.outputs, evidence.operators
    if failure := evidence.failure:
        return Decision(failure.verdict, failure.message, [failure.fault] if failure.fault else [])
    faults = [*(check.fault for check in checks or () if check.fault), *evidence.faults]
    if outputs.fault and not any(fault.nodes for fault in faults):
        faults.insert(0, outputs.fault)
    if faults:
        return Decision(Verdict.FAULT, "", faults)
    if outputs.no_answer:
        return Decision(Verdict.NO_REFERENCE, outputs.no_answer)
    by_rule = f" by the rule {outputs.flat_rule}" if outputs.flat_rule else ""
    if all_matched(outputs.reports):
        return Decision(Verdict.MATCH, f"the outputs agree{by_rule}")

    count, total = sum(not report.matched for report in outputs.reports), len(outputs.reports)
    differ = f"{count} of {total} outputs differ" if total > 1 else "the output differs"
    differ += f" from {outputs.against}{by_rule}"
    if checks is None:
        return Decision(Verdict.FAULT, differ)
    if outputs.contradicted_by:
        others = " and ".join(outputs.contradicted_by)
        message = (
            f"the expected values are in doubt: they are contradicted by {others}, and no operator is wrong"
        )
        return Decision(Verdict.FAULT, message)
    if not outputs.is_confirmed or any(c.why_unchecked == NO_ANSWER and c.node in nodes for c in checks):
        return Decision(Verdict.FAULT, differ, [Fault(nodes, remark=differ)] if len(nodes) == 1 else [])
    message = "the outputs differ, and rounding within each operator's bound explains it"
    if outputs.origins:
        starts, grows = outputs.origins
        message += f": the difference starts at {starts}"
        message += "" if grows is starts else f" and grows most at {grows}"
    return Decision(Verdict.DRIFT, message)


def without_void_faults(evidence: SampleEvidence, is_one_operator: bool) -> SampleEvidence:
    """An operator that looked wrong for a reason that lies elsewhere is unchecked."""
    is_reference_void = evidence.outputs.is_reference_contradicted and all_matched(evidence.outputs.reports)
    is_erratic = any(fault.is_of_life for fault in evidence.faults) and not is_one_operator

    def revised(check: OperatorCheck) -> OperatorCheck:
        why = ""
        if check.fault and is_reference_void and not check.fault.is_exact:
            why = "only the reference can compute it, and that disagrees with the expected values"
        elif check.fault and is_erratic and not check.fault.is_wrong_alone:
            why = "the candidate's answers change from run to run"
        return OperatorCheck(check.node, Status.UNCHECKED, why_unchecked=why) if why else check

    return evidence._replace(operators=evidence.operators and list(map(revised, evidence.operators)))


def worst_checks(checks: Iterable[OperatorCheck]) -> dict[Node, OperatorCheck]:
    worst: dict[Node, OperatorCheck] = {}
    for check in checks:
        if check.node not in worst or _RANKS[check.status] > _RANKS[worst[check.node].status]:
            worst[check.node] = check
    return worst


def widest(allowances: Iterable[Allowance]) -> Allowance:
    return max(allowances, key=lambda each: (each.steps or 0, each.precision == "bf16"))


class Evidence(NamedTuple):
    """Of all sets of inputs so far. It does not grow with their number."""

    deciding: SampleEvidence | None = None
    """The first set that fails, or else the one whose outputs differ most."""
    decision: Decision = Decision(Verdict.NO_REFERENCE, "there were no inputs")
    checks: Mapping[Node, OperatorCheck] = {}
    faults: Mapping[object, Fault] = {}
    waivers: Mapping[tuple[Node, str], Waiver] = {}
    source: SampleEvidence | None = None
    """The set that decides on the conversion."""
    notes: Sequence[str] = ()

    def plus(self, evidence: SampleEvidence, nodes: Sequence[Node]) -> "Evidence":
        evidence = without_void_faults(evidence, len(nodes) == 1)
        decision = decide(evidence, nodes)
        notes = [
            *self.notes,
            *evidence.notes,
            *evidence.outputs.notes,
            *(evidence.source.notes if evidence.source else ()),
        ]
        compared = [each for each in (self.source, evidence) if each and each.source]
        both = self._replace(
            source=max(compared, key=_source_rank, default=None), notes=list(dict.fromkeys(notes))
        )
        if self.decision.verdict.passed and decision.verdict in (Verdict.NO_REFERENCE, Verdict.UNSUPPORTED):
            return both._replace(
                notes=[*both.notes, f"{evidence.sample.name} was not judged: {decision.message}"]
            )
        if self.deciding is None or _rank(evidence, decision) > _rank(self.deciding, self.decision):
            both = both._replace(deciding=evidence, decision=decision)
        checks = evidence.operators or ()
        return both._replace(
            checks=worst_checks([*self.checks.values(), *checks]),
            faults=_with_faults(self.faults, decision.faults),
            waivers=_with_waivers(self.waivers, checks),
        )


def _rank(evidence: SampleEvidence, decision: Decision) -> tuple[object, ...]:
    if decision.verdict.passed:
        return 0, *severity(evidence.outputs.reports)
    badness = 1 + (3, 2, 255).index(decision.verdict.exit_code)
    return badness, decision.verdict is not Verdict.FAULT, any(fault.nodes for fault in decision.faults)


def _source_rank(evidence: SampleEvidence) -> tuple[object, ...]:
    assert evidence.source
    reports = evidence.source_outputs.reports if evidence.source_outputs else ()
    return (True,) if evidence.source.fault else (False, bool(evidence.source.no_answer), severity(reports))


def _with_faults(known: Mapping[object, Fault], more: Iterable[Fault]) -> dict[object, Fault]:
    """Each as it was first seen, with the size of its largest sighting."""
    faults = dict(known)
    for fault in more:
        key = tuple((node.origin, node.op.name) for node in fault.nodes) or fault.what
        if (first := faults.get(key)) is None:
            # Only the first culprit is plotted, and values take much memory.
            faults[key] = fault._replace(values=None) if faults else fault
        elif first.largest_error is not None and fault.largest_error is not None:
            faults[key] = first._replace(
                largest_error=max(first.largest_error, fault.largest_error),
                wrong_share=max(first.wrong_share or 0, fault.wrong_share or 0),
                allowance=first.allowance and fault.allowance and widest([first.allowance, fault.allowance]),
            )
    return faults


def _with_waivers(
    known: Mapping[tuple[Node, str], Waiver], checks: Iterable[OperatorCheck]
) -> dict[tuple[Node, str], Waiver]:
    waivers = dict(known)
    for check in checks:
        for waiver in check.waivers:
            first = waivers.get((check.node, waiver.rule), replace(waiver, elements=0))
            elements, error = first.elements + waiver.elements, max(first.error, waiver.error)
            waivers[check.node, waiver.rule] = replace(first, elements=elements, error=error)
    return waivers
