"""Judges models, packages and specs on candidates. It runs when no subcommand is named."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from comparator.cli import options
from comparator.reports.formats import FORMATS, STANDARD_OUTPUT, ReportFiles
from comparator.settings import DEFAULT_CANDIDATE
from generators.errors import InputError

if TYPE_CHECKING:
    from comparator.reports.console import Console
    from comparator.reports.report import ShardPlan
    from comparator.result import Result

_INPUT_OPTIONS = ("input", "data", "dataset", "source", "pair", "cases", "needs_goldens")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "targets",
        nargs="+",
        type=Path,
        metavar="TARGET",
        help="a .tflite, .litertlm, .task, nnpackage, .mod.py, or a folder",
    )
    add(
        "--candidate",
        action="append",
        metavar="RT",
        help=f"a runtime to judge (default: {DEFAULT_CANDIDATE}); may be repeated; see the command `runtimes`",
    )
    add("--case", dest="cases", action="append", metavar="GLOB", help="run only the cases of this name")
    add("--smoke", action="store_true", help="run only the cases in the targets' smoke.txt")
    add = parser.add_argument_group("conversions").add_argument
    add(
        "--source",
        type=Path,
        metavar="MODEL",
        help="judge against the original: ONNX, TensorFlow, Keras, a PyTorch .pt2 or the float .tflite",
    )
    add("--min-snr", type=float, metavar="DB", help="fail if an output's signal-to-noise ratio is lower")
    add("--min-top1", type=float, metavar="SHARE", help="fail if fewer of the predicted classes agree")
    add("--pair", action="append", metavar="NAME=SOURCE_NAME[@LAYOUT]", help="override a pairing")
    options.add_input_options(parser, with_dataset=True)
    options.add_verdict_options(parser)
    options.add_report_options(parser)
    options.add_job_options(parser)


def run(args: Namespace) -> int:
    return judge_targets(args.targets, args)


class _Scope(NamedTuple):
    """What a run was asked to do, beyond what its results show."""

    has_case: Callable[[str], bool] = lambda case: True
    """Whether --case and --smoke choose a case."""
    has_every_candidate: bool = False
    plan: ShardPlan | None = None
    notice: str | None = None


def judge_targets(targets: Sequence[Path], args: Namespace) -> int:
    """Run and report. `args` has the verdict and report options, and any others of this command."""
    from comparator.api import compare_many
    from comparator.targets import find_targets

    names = (*_INPUT_OPTIONS, "smoke", "bundle", "jobs", "scheduler", "shard")
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    candidates = getattr(args, "candidate", None) or [DEFAULT_CANDIDATE]
    console, settings, found = _console(args), options.settings_from(args), find_targets(targets)
    if line := console.progress:
        given |= {"progress": line.show_jobs, "step_progress": line.show_step}
    results = compare_many(found, candidates, **given, **vars(settings))
    cases, smoke, plan = given.get("cases", ()), given.get("smoke", False), None
    if "shard" in given:
        from comparator.jobs.shards import shard_plan

        plan = shard_plan(found, candidates, [*cases, *["--smoke"] * smoke], given["shard"][1])
    scope = _Scope(plan=plan, notice=settings.tolerance_notice)
    if cases or smoke:
        scope = scope._replace(has_case=_chooser(cases, found if smoke else ()))
    with closing(results):
        return _report(results, args, console, [*targets, *given.get("data", ())], scope)


def _chooser(patterns: Sequence[str], smoke_targets: Sequence[Path]) -> Callable[[str], bool]:
    from comparator.expectations.case_lists import smoke_tiers
    from comparator.jobs.job import is_named

    tiers = set(smoke_tiers(smoke_targets).values())

    def has_case(case: str) -> bool:
        name = case.rpartition("::")[2]
        is_smoke = not tiers or any(tier.find(name) for tier in tiers)
        return is_smoke and (not patterns or any(is_named(name, each) for each in patterns))

    return has_case


def report(results: Iterable[Result], args: Namespace, inputs: Iterable[Path] = ()) -> int:
    """Print the results, write the report files, and give the exit code. No report overwrites `inputs`."""
    notice = options.settings_from(args).tolerance_notice if "rule" in args else None
    return _report(results, args, _console(args), inputs, _Scope(has_every_candidate=True, notice=notice))


def _console(args: Namespace) -> Console:
    from comparator.reports.console import Console

    is_taken = STANDARD_OUTPUT in _report_paths(args).values()
    return Console(sys.stderr if is_taken else sys.stdout, args.verbose, args.quiet)


def _report_paths(args: Namespace) -> dict[str, Path]:
    return {name: path for name in FORMATS if (path := getattr(args, name))}


def _report(
    results: Iterable[Result], args: Namespace, console: Console, inputs: Iterable[Path], scope: _Scope
) -> int:
    from comparator.reports.report import Summary, run_error

    named = (
        getattr(args, name, None)
        for name in ("input", "dataset", "source", "obtained", "baseline", "profile")
    )
    files = ReportFiles(_report_paths(args), [*inputs, *(Path(path) for path in named if path)])
    baseline = None
    if args.baseline:
        from comparator.expectations.baseline import Baseline

        baseline = Baseline(args.baseline)
    summary = Summary(shard=getattr(args, "shard", None), plan=scope.plan)

    def add(results: Iterable[Result]) -> None:
        for result in results:
            files.add(result)
            summary.add(result)
            console.add(result)

    try:
        with closing(console):
            add(results)
    except KeyboardInterrupt:
        stop = run_error("(interrupted)", "The run was stopped before its end.")
        files.add(stop)
        summary.add(stop)
        files.write(summary)
        raise
    remarks = [scope.notice] if scope.notice else []
    if summary.shard and not summary.results:
        remarks.append("None of the chosen cases falls to this shard; `merge` checks that each falls to one")
    if baseline:
        # A shard cannot tell which cases of a whole run are its own; `merge --baseline` can.
        if summary.shard in (None, (1, 1), baseline.shard):
            add(list(baseline.missing(summary.results, scope.has_case, scope.has_every_candidate)))
        changes = baseline.changes(summary.results)
        summary.excused, remarks = changes.excused, remarks + changes.lines
    files.write(summary)
    if console.lone_error and summary.exit_code:
        raise InputError(console.lone_error.message)
    console.finish(summary, remarks)
    return summary.exit_code
