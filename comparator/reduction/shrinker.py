"""The smallest failing case so far, and the test that a smaller one must pass to take its place."""

from collections.abc import Sequence
from dataclasses import replace

from comparator.result import Result, Verdict
from comparator.settings import Settings
from comparator.verdict import judge
from generators.case import Case, Invocation
from generators.graph.model import Graph

_PLAINLY_WRONG = 4.0
"""An error of so many bounds. One that is larger may shrink to this, and no further towards rounding."""
_ELEMENTS_OF_A_BIAS = 32
"""A rounding bias keeps each element within its bound, and only many of them show it to a reader."""


class Shrinker:
    def __init__(self, case: Case, result: Result, settings: Settings) -> None:
        self.case, self.result, self.settings = case, result, settings
        self.trials = 0

    def attempt(self, graph: Graph, invocations: Sequence[Invocation]) -> bool:
        """Take this in place of the case, if it fails alike."""
        self.trials += 1
        case = replace(self.case, graph=graph, invocations=tuple(invocations))
        result = judge(case, self.result.candidate, self.settings)
        if is_alike := self._is_alike(result):
            self.case, self.result = case, result
        return is_alike

    def _is_alike(self, result: Result) -> bool:
        before, after = self.result.culprit, result.culprit
        if result.verdict is not self.result.verdict:
            return False
        if before is None or result.verdict is not Verdict.FAULT:
            return True
        if after is None:
            return False
        # A fault that needs several operators may be narrowed to other ones in a smaller model.
        is_group = min(len(before.types), len(after.types)) > 1 and set(after.types) & set(before.types)
        if not (is_group or set(after.types) <= set(before.types)):
            return False
        if not (before.error and before.bound and after.error and after.bound):
            return True
        if after.error <= after.bound and after.evidence and before.evidence:
            return after.evidence.obtained.size >= min(before.evidence.obtained.size, _ELEMENTS_OF_A_BIAS)
        return not after.error / after.bound < min(before.error / before.bound / 2, _PLAINLY_WRONG)
