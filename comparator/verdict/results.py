"""The evidence and its verdict as a Result, from which every report is made."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from comparator.profile import Allowance
from comparator.result import Coverage, Layer, Result, Status, Verdict
from comparator.verdict.culprits import culprit_of, operand, place_of, sentence
from comparator.verdict.decision import Evidence, widest, worst_checks
from comparator.verdict.evidence import Fault, OperatorCheck, OutputCheck, SampleEvidence, SourceEvidence
from comparator.verdict.nodes import Node, listed
from comparator.verdict.outputs import all_matched
from generators.case import Case


def result_of(
    case: Case,
    evidence: Evidence,
    nodes: Sequence[Node] | None,
    notes: list[str],
    make: Callable[..., Result],
) -> Result:
    """`nodes` are the operators that were to be checked. `make` adds the fields that no evidence gives."""
    deciding, (verdict, message, own_faults) = evidence.deciding, evidence.decision
    if deciding is None:
        return make(verdict=verdict, message=message, notes=notes)
    faults = own_faults if deciding.failure else sorted(evidence.faults.values(), key=_running_order)
    named = [fault for fault in faults if fault.nodes]
    notes, coverage, outputs = [*notes, *evidence.notes], None, deciding.outputs
    if nodes is not None and not deciding.failure:
        checks = _all_checks(nodes, evidence.checks, named)
        coverage = Coverage(**Counter(check.status.value for check in checks))
        notes += _unchecked(checks)
    if verdict is Verdict.FAULT and faults:
        message = sentence(case, faults[0])
        if len(named) > 1:
            message += f"; {len(named) - 1} more {'are' if len(named) > 2 else 'is'} wrong"
        notes += [fault.what for fault in faults[1:] if not fault.nodes]
        if named and outputs.reports and all_matched(outputs.reports):
            notes.append("the fault does not reach the outputs on these inputs")
    elif named:
        message = message.replace(":", f" at {place_of(case, named[0]).rstrip(',')}:", 1)
    elif coverage and verdict.passed:
        message += _extent(coverage, verdict)
    if not verdict.passed and deciding.sample.name and not deciding.sample.name.startswith("input set 0 "):
        notes.append(f"found on {deciding.sample.name}")
    culprits = [culprit_of(case, fault) for fault in named]
    return make(
        verdict=verdict,
        message=message,
        culprit=next(iter(culprits), None),
        culprits=culprits,
        tensors=list(outputs.reports),
        layers=_layers(deciding),
        drift=outputs.drift if verdict is Verdict.DRIFT else None,
        notes=list(dict.fromkeys(notes)),
        coverage=coverage,
        waivers=list(evidence.waivers.values()),
        profile=_profile(fault.allowance for fault in named),
        invocations=() if verdict.passed else tuple(deciding.sample.invocations),
    )


def subgraph_names(case: Case) -> list[str]:
    keys = {signature.subgraph: signature.key for signature in reversed(case.graph.signatures)}
    names = [each.name or keys.get(number, "") for number, each in enumerate(case.graph.subgraphs)]
    return [] if case.pipeline and len(case.pipeline.models) > 1 else names


def _running_order(fault: Fault) -> tuple[object, ...]:
    return not fault.nodes, [(node.subgraph, node.index) for node in fault.nodes[-1:]]


def _all_checks(
    nodes: Sequence[Node], checks: Mapping[Node, OperatorCheck], faults: Sequence[Fault]
) -> list[OperatorCheck]:
    """One for each operator. All those of a wrong group or composite count as wrong."""
    why = (
        "no input enters its signature"
        if checks
        else "the candidate runs neither instrumented nor cut models"
    )
    unseen = {
        node: OperatorCheck(node, Status.UNCHECKED, why_unchecked=why) for node in nodes if node.activations
    }
    wrong = {(node.subgraph, *node.origin) for fault in faults for node in fault.nodes}

    def is_wrong(node: Node) -> bool:
        composite = node.subgraph, node.subgraph, node.origin.composite, None
        return (node.subgraph, *node.origin) in wrong or composite in wrong

    return [
        each._replace(status=Status.WRONG) if is_wrong(each.node) else each
        for each in {**unseen, **checks}.values()
    ]


def _unchecked(checks: Iterable[OperatorCheck]) -> Iterable[str]:
    by_reason: dict[str, list[Node]] = {}
    for check in checks:
        if check.status is Status.UNCHECKED:
            by_reason.setdefault(check.why_unchecked, []).append(check.node)
    return (f"unchecked, as {reason}: {listed(nodes)}" for reason, nodes in by_reason.items())


def _extent(coverage: Coverage, verdict: Verdict) -> str:
    total, counts = sum(vars(coverage).values()), {"waived": coverage.waived, "unchecked": coverage.unchecked}
    if parts := [
        f"{n} of {total} operators {'is' if n == 1 else 'are'} {what}" for what, n in counts.items() if n
    ]:
        return f"; {' and '.join(parts)}"
    return ", and every operator is within its bound" if verdict is Verdict.MATCH else ""


def _layers(evidence: SampleEvidence) -> list[Layer]:
    return [
        Layer(
            node.origin.subgraph,
            node.origin.operator,
            node.op.name,
            operand(node.home, distance.tensor, distance.shape),
            distance.error,
            distance.bound,
            "steps" if node.home.tensors[distance.tensor].quantization else "",
            check.status is not Status.WRONG,
            evidence.outputs.accumulated.get(node),
            check.status,
            node.composite_at,
        )
        for node, check in worst_checks(evidence.operators or ()).items()
        if (distance := check.distance)
    ]


def _profile(allowances: Iterable[Allowance | None]) -> str | None:
    """One table for each operator and type, wide enough for all its faults."""
    alike: dict[object, list[Allowance]] = {}
    for each in filter(None, allowances):
        alike.setdefault((each.operator, each.type, each.rounding), []).append(each)
    return "\n\n".join(str(widest(own)) for own in alike.values()) or None


def with_source(own: Result, deciding: SampleEvidence | None, conclusion: SourceEvidence) -> Result:
    """The conversion is judged first, and then the runtime, whose result is `own`."""
    own = replace(own, notes=list(dict.fromkeys([*own.notes, *conclusion.notes])))
    if deciding is None or deciding.source is None:
        return own
    source, outputs = deciding.source, deciding.source_outputs or OutputCheck()
    result = replace(own, tensors=list(outputs.reports), drift=None)
    if wrong := next((each for each in (conclusion, source) if each.fault), None):
        also = [f"the runtime fails too: {own.message}"] if own.verdict.exit_code == 255 else []
        return replace(
            result,
            verdict=Verdict.FAULT,
            message=wrong.fault or "",
            culprit=next(iter(wrong.culprits), None),
            culprits=[*wrong.culprits, *own.culprits],
            notes=[*own.notes, *also],
            invocations=tuple(deciding.sample.invocations),
        )
    if own.verdict is Verdict.NO_REFERENCE:
        result = replace(
            result, notes=[*own.notes, f"only the source could judge the outputs, as {own.message}"]
        )
    elif not own.verdict.passed:
        return replace(own, notes=[*own.notes, "this verdict is on the runtime, not on the conversion"])
    if why := conclusion.no_answer or source.no_answer:
        return replace(result, verdict=Verdict.NO_REFERENCE, message=why)
    if outputs.fault:
        return replace(result, verdict=Verdict.FAULT, message=outputs.fault.what)
    if all_matched(outputs.reports):
        return replace(
            result,
            verdict=Verdict.MATCH,
            message=conclusion.explanation or "the outputs agree with the source's",
        )
    if explanation := conclusion.explanation or source.explanation:
        return replace(result, verdict=Verdict.DRIFT, message=explanation, drift=outputs.drift)
    return replace(result, verdict=Verdict.FAULT, message="the outputs differ from the source's")
