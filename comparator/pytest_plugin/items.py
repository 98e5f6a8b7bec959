"""One case on one candidate, as a pytest item."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import pytest

from comparator.blas import one_thread
from comparator.expectations.case_lists import Entry
from comparator.expectations.failures import FailureRecord, failure_of, unexpected
from comparator.jobs.invalid_specs import error_if_invalid
from comparator.jobs.links import link_is_down, stopped
from comparator.jobs.parts import judged_in_parts
from comparator.pytest_plugin import summary
from comparator.pytest_plugin.plan import plan_of
from comparator.reports.terminal import harmless, one_line
from comparator.reports.text import render
from comparator.result import Result, Verdict
from generators.case import Case
from generators.errors import InputError
from generators.language import Inexpressible


class CandidateFailed(Exception):
    """The candidate is wrong, crashed or hung. Only this can be a known fault."""


class NewFailure(Exception):
    """The case fails in a way that its line in a list of known faults does not account for."""


class CaseItem(pytest.Item):
    listed: Entry | None = None
    """The entry of a skip list that names it."""

    def __init__(
        self, *, build: Callable[[], Case], candidate: str, selector: str | None, **node: Any
    ) -> None:
        """`selector` is what follows the path and :: to pick this case from its file."""
        super().__init__(**node)
        self._build, self._candidate, self._selector = build, candidate, selector
        self._accepted: tuple[FailureRecord, ...] = ()

    def expect_fault(self, entry: Entry, is_variation: bool) -> None:
        """A variation may number the operators differently, or take the runtime around the fault."""
        self._accepted = tuple(each.anywhere() if is_variation else each for each in entry.failures)
        reason = harmless(f"known fault of {self._candidate}: {entry.reason or 'no reason is given'}")
        strict = not (entry.varies or is_variation)
        self.add_marker(pytest.mark.xfail(reason=reason, strict=strict, raises=CandidateFailed))

    def case_to_bundle(self, candidate: str) -> Case | None:
        if self.listed or candidate != self._candidate:
            return None
        try:
            return self._case()
        except (Inexpressible, InputError):
            return None  # Its own run says why.

    def runtest(self) -> None:
        self.user_properties.append((summary.CANDIDATE, harmless(self._candidate)))
        if self.listed:
            self._skip(summary.LISTED, ": ".join(filter(None, [self.listed.path.name, self.listed.reason])))
        try:
            case = self._case()
            result = self._judge(case)
        except Inexpressible as reason:
            self._skip(summary.INEXPRESSIBLE, str(reason))
        except InputError:
            self.user_properties.append((summary.OUTCOME, Verdict.ERROR.value))
            raise
        if result.verdict is Verdict.NO_REFERENCE or self._may_be_refused(result):
            self._skip(result.verdict, result.message)
        is_refusal = case.must_refuse and result.verdict.passed
        self.user_properties.append(
            (summary.OUTCOME, summary.RIGHTLY_REFUSED if is_refusal else result.verdict.value)
        )
        self.user_properties += [(summary.NOTE, one_line(note)) for note in result.notes]
        if not result.verdict.passed:
            self._fail(result)

    def _case(self) -> Case:
        with one_thread():
            return self._build()

    def _judge(self, case: Case) -> Result:
        plan = plan_of(self.config)
        if self._candidate in plan.unreachable:
            raise InputError(stopped(self._candidate).message)
        result = error_if_invalid(plan.judge(self, case, self._candidate), case, plan.settings)
        result = judged_in_parts(result, case, plan.settings)
        if link_is_down(result):
            plan.unreachable.add(self._candidate)
            if plan.unreachable.issuperset(plan.candidates):
                self.session.shouldfail = stopped(self._candidate).message
        return result

    def _may_be_refused(self, result: Result) -> bool:
        is_listed = any(each.verdict is Verdict.UNSUPPORTED for each in self._accepted)
        return result.verdict is Verdict.UNSUPPORTED and (
            is_listed or not plan_of(self.config).fails_unsupported
        )

    def _skip(self, outcome: str, reason: str) -> NoReturn:
        self.user_properties.append((summary.OUTCOME, str(outcome)))
        # Or every skip would be told as that of this line.
        raise pytest.skip.Exception(f"{outcome}: {one_line(reason)}", _use_item_location=True)

    def _fail(self, result: Result) -> NoReturn:
        report = self._report(result)
        if result.verdict is Verdict.ERROR:
            raise InputError(report)
        if result.verdict is Verdict.UNSUPPORTED:
            raise NewFailure(report)
        if self._accepted and (news := unexpected(failure_of(result), self._accepted)):
            raise NewFailure(f"Not the known fault: {'; '.join(news)}\n{report}")
        raise CandidateFailed(report)

    def _report(self, result: Result) -> str:
        command = plan_of(self.config).command(self.path, self._selector, self._candidate)
        report = render(replace(result, repeat=command), verbose=self.config.get_verbosity() > 1)
        *details, verdict = report.split("\n")
        # pytest's short summary shows the first line.
        return "\n".join([verdict, *details])

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CandidateFailed | NewFailure | InputError):
            return "\n".join(map(harmless, str(excinfo.value).split("\n")))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
