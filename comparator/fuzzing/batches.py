"""The work that a process of the pool does: judging a batch of graphs, or reducing one failure."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace

from comparator.fuzzing.causes import Cause, cause_of
from comparator.reduction import Reduction, reduce_case
from comparator.reduction.failing_case import FailingCase
from comparator.result import Result, Verdict
from comparator.runtimes.runner import RunFailed
from comparator.settings import Settings
from comparator.verdict import judge
from generators.case import Case
from generators.random_graphs import Feature, FeatureCoverage, RandomCase, random_case

FAILURES = (Verdict.FAULT, Verdict.CRASH, Verdict.TIMEOUT)
_TRIALS = 20
"""For each stage of a reduction. Time spent on one failure finds no other."""
_LIKE_REFERENCE = "like-reference"


@dataclass(frozen=True)
class FuzzPlan:
    candidate: str
    settings: Settings
    count: int | None = None
    seconds: float | None = None
    size: int | None = None
    """Operators in each graph; None for 1 to 20."""


@dataclass(frozen=True, eq=False)
class FailedGraph:
    case: Case
    result: Result
    cause: Cause
    """Before reduction, and so with conditions that may play no part."""


@dataclass(eq=False)
class BatchResult:
    """Of one batch, or of several added up."""

    verdicts: Counter[Verdict] = field(default_factory=Counter)
    operators: int = 0
    tried: Counter[Feature] = field(default_factory=Counter)
    failed: Counter[Feature] = field(default_factory=Counter)
    failures: list[FailedGraph] = field(default_factory=list)
    messages: dict[Verdict, str] = field(default_factory=dict)
    """The first for each verdict."""
    approximated: Counter[Feature] = field(default_factory=Counter)
    """The operators that were waived because the candidate approximates as the reference does."""

    def add(self, other: "BatchResult") -> None:
        """Take in another's counts, and not its failures."""
        self.operators += other.operators
        self.messages = other.messages | self.messages
        self.verdicts.update(other.verdicts)
        self.tried.update(other.tried)
        self.failed.update(other.failed)
        self.approximated.update(other.approximated)


def judge_batch(plan: FuzzPlan, indices: range, coverage: FeatureCoverage, deadline: float) -> BatchResult:
    """`deadline` is by the wall clock, which machines share."""
    outcome = BatchResult()
    settings = replace(plan.settings, probe_fusion=False)
    # All are drawn first: taking turns, the two steps push each other's code out of the processor's cache.
    for drawn in [random_case(settings.seed, index, coverage, plan.size) for index in indices]:
        if time.time() >= deadline:
            break
        _record(outcome, drawn, judge(drawn.with_expected(), plan.candidate, settings))
    return outcome


def _record(outcome: BatchResult, drawn: RandomCase, result: Result) -> None:
    outcome.verdicts[result.verdict] += 1
    outcome.messages.setdefault(result.verdict, result.message)
    outcome.operators += len(drawn.features)
    if result.verdict.passed:
        for features in drawn.features:
            outcome.tried.update(set(features))
    elif culprits := [each for each in result.culprits if not each.subgraph]:
        blamed = {
            feature for each in culprits for place in each.operators for feature in drawn.features[place]
        }
        outcome.tried.update(blamed)
        outcome.failed.update(blamed)
    if result.verdict in FAILURES:
        cause = cause_of(drawn.case.graph.main, result, dict(enumerate(drawn.values)))
        outcome.failures.append(
            FailedGraph(drawn.case, replace(result, invocations=drawn.case.invocations), cause)
        )
    outcome.approximated.update(
        drawn.features[each.operator][0]
        for each in result.waivers
        if each.rule == _LIKE_REFERENCE and not each.subgraph
    )


def reduce_failure(plan: FuzzPlan, case: Case, result: Result) -> tuple[Reduction, Cause] | None:
    """None where the failure does not show again, or has no right values to be stored with."""
    try:
        reduction = reduce_case(case, result, plan.settings, trials=_TRIALS)
    except RunFailed:
        return None
    if reduction.result.verdict is not result.verdict:
        return None
    main, failing = reduction.case.graph.main, FailingCase.of(reduction.case)
    values = (
        failing.values
        if failing
        else dict(zip(main.inputs, reduction.case.invocations[0].inputs, strict=True))
    )
    return reduction, cause_of(main, reduction.result, values, is_reduced=True)
