"""One target on one candidate: the piece of work that a process or a machine is given."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING

from comparator.result import Result, Verdict
from comparator.runtimes.isolation.serving import described
from comparator.settings import RUNTIME_VARIABLES, Settings
from comparator.targets import has_many_cases, list_cases, stem_of
from generators.case import Case
from generators.errors import InputError

if TYPE_CHECKING:
    from comparator.expectations.case_lists import CaseList

StepProgress = Callable[[str, int, int], object]
"""Is told what a verdict is doing, and how much of that is done out of how much."""

_REPEATED_SETTINGS = (
    "reference",
    "runs",
    "rule",
    "atol",
    "rtol",
    "precision",
    "timeout",
    "min_snr",
    "min_top1",
)


def no_progress(*_: object) -> None:
    pass


def is_named(case: str, pattern: str) -> bool:
    return case == pattern or fnmatchcase(case, pattern)


@dataclass(frozen=True)
class Job:
    target: Path
    candidate: str
    settings: Settings
    input: Path | None = None
    data: tuple[Path, ...] = ()
    dataset: Path | None = None
    source: Path | None = None
    pair: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    """Names or globs of the cases to run; with none, all of them."""
    smoke: "CaseList | None" = None
    """Only the cases in it run."""
    bundle: int = 1
    needs_goldens: bool = False
    """A case without expected values is an error."""
    keep_going: bool = True
    """Bad input is an `error` result, not an InputError, so that the other cases still run."""
    label: str | None = None
    """What tells the target from others of its name."""
    copies: Mapping[Path, Path | str] = field(default_factory=dict)
    """On a machine that was sent the files: where each lies, or why it could not be sent."""

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.target, self.input, *self.data, self.dataset, self.source) if path]

    def load(self) -> Iterator[Case | Result]:
        """Each chosen case, ready to be judged, or the result that says why it cannot be."""
        try:
            listed = list_cases(self._here(self.target))
        except Exception as error:
            yield self.refused(error)
            return
        for name, build in listed:
            if not self._is_chosen(name):
                continue
            try:
                case = build()
                if isinstance(case, Case):
                    yield self._with_inputs(case)
                else:
                    yield self.failed(case, name, Verdict.NO_REFERENCE)
            except Exception as error:
                yield self.refused(error, name)

    def case_names(self) -> list[str]:
        """Those of the chosen cases. A target that cannot be read counts as one, as it gives one result."""
        names = [stem_of(self.target)]
        if has_many_cases(self.target):
            try:
                names = [name for name, _ in list_cases(self.target)]
            except InputError:
                return names
        return list(filter(self._is_chosen, names))

    def judge(self, case: Case, progress: StepProgress = no_progress) -> Result:
        """The result under the case's own name; see `labelled`."""
        progress(f"judging {case.name}", 0, 1)
        try:
            return self._verdict(case, progress)
        except Exception as error:
            return self._unjudged(case.name, Verdict.ERROR, self._explained(error))

    def failed(self, message: str, case: str | None = None, verdict: Verdict = Verdict.ERROR) -> Result:
        """The result for a case, or the whole target, that could not be judged."""
        result = self._unjudged(case or stem_of(self.target), verdict, message)
        return self.labelled(result, is_one_case=case is not None)

    def refused(self, error: Exception, case: str | None = None) -> Result:
        return self.failed(self._explained(error), case)

    def labelled(self, result: Result, is_one_case: bool = True) -> Result:
        """The result in the user's terms: its name in this run, their paths, the command that repeats it."""
        name = result.case
        if self.label:
            name = self.label if name == stem_of(self.target) else f"{self.label}::{name}"
        message = result.message
        for original, copy in self.copies.items():
            message = message if isinstance(copy, str) else message.replace(str(copy), str(original))
        start, options = self._command
        if is_one_case and result.case and has_many_cases(self.target):
            start += f" --case {shlex.quote(escape(result.case))}"
        return replace(result, case=name, message=message, repeat=f"{start} {options}")

    def _verdict(self, case: Case, progress: StepProgress) -> Result:
        from comparator.verdict import judge

        samples = None
        if self.dataset:
            from comparator.datasets import Dataset

            samples = Dataset(case.graph, self._here(self.dataset), self.settings.seed)
            case = replace(
                case, invocations=(), typed=False, must_refuse=False, notes=(*case.notes, *samples.notes)
            )
        if self.source:
            from comparator.sources import judge_against_source

            source = self._here(self.source)
            return judge_against_source(
                case, source, self.candidate, self.settings, self.pair, samples, progress
            )
        result = judge(case, self.candidate, self.settings, None, samples, progress)
        if result.verdict.passed:
            return result
        from comparator.jobs.invalid_specs import error_if_invalid
        from comparator.jobs.parts import judged_in_parts

        return judged_in_parts(error_if_invalid(result, case, self.settings), case, self.settings)

    def _is_chosen(self, name: str) -> bool:
        if self.smoke and not self.smoke.find(name):
            return False
        return not self.cases or any(is_named(name, pattern) for pattern in self.cases)

    def _unjudged(self, name: str, verdict: Verdict, message: str) -> Result:
        return Result(name, self.settings.reference, self.candidate, self.settings.seed, verdict, message)

    def _explained(self, error: Exception) -> str:
        if not self.keep_going:
            raise error
        if isinstance(error, InputError):
            return str(error)
        # Whatever went wrong, it must not cost a long run its other results.
        return f"{self.target}: could not be judged: {described(error)}"

    def _here(self, path: Path) -> Path:
        if isinstance(copy := self.copies.get(path, path), str):
            raise InputError(copy)
        return copy

    def _with_inputs(self, case: Case) -> Case:
        if self.needs_goldens:
            from golden.package import require_goldens

            require_goldens(case)
        if self.input and self.source:
            from comparator.datasets import with_inputs_of_source

            return with_inputs_of_source(case, self._here(self.input), self.settings.seed)
        if self.input or self.data:
            from golden.input_files import with_inputs

            input_file, raw_files = self.input and self._here(self.input), list(map(self._here, self.data))
            return with_inputs(case, input_file, raw_files, self.settings.seed)
        return case

    @cached_property
    def _command(self) -> tuple[str, str]:
        """The one that repeats the job: up to its target, and its options."""
        settings = self.settings
        options: list[tuple[str, object]] = [
            ("candidate", self.candidate),
            ("source", self.source),
            *(("pair", each) for each in self.pair),
            ("input", self.input),
            *(("data", path) for path in self.data),
            ("dataset", self.dataset),
            ("seed", settings.seed),
            ("profile", settings.profile and settings.profile.path),
            *(("kernels", each) for each in settings.kernels),
        ]
        for name in _REPEATED_SETTINGS:
            if getattr(settings, name) != getattr(Settings, name):
                options.append((name.replace("_", "-"), getattr(settings, name)))
        # A bare word could be taken for a subcommand or an option.
        is_bare = not self.target.is_absolute() and (not self.target.suffix or str(self.target)[0] == "-")
        words = ["tflite_comparator", "golden", "check"] if self.needs_goldens else ["tflite_comparator"]
        words += [f"./{self.target}" if is_bare else str(self.target)]
        rest = [word for name, value in options if value is not None for word in (f"--{name}", str(value))]
        rest += ["--outputs-only"] * settings.outputs_only
        variables = {"TOLERANCE": settings.tolerance} | {name: os.getenv(name) for name in RUNTIME_VARIABLES}
        prefix = [
            f"{name}={shlex.quote(str(value))} " for name, value in variables.items() if value is not None
        ]
        return "".join(prefix) + shlex.join(words), shlex.join(rest)
