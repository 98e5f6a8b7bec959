"""The Python API. The command line is a thin layer on it."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from comparator.jobs.job import Job, StepProgress, is_named, no_progress
from comparator.jobs.running import run_jobs
from comparator.jobs.shards import shard_of
from comparator.reports.report import run_error
from comparator.result import Result, Verdict, exit_code
from comparator.settings import (
    DEFAULT_CANDIDATE,
    StrPath,
    as_tuple,
    check_bundle,
    require,
    settings_from_environment,
)
from comparator.targets import find_targets, labels_for, stem_of


def compare(target: StrPath, candidate: str = DEFAULT_CANDIDATE, **options: Any) -> Result:
    """Judge a model, a package or a spec on one candidate. The options are those of `compare_many`.

    A target of several cases gives the first of its worst results. Bad input raises InputError.
    """
    results = list(compare_many(target, candidate, keep_going=False, **options))
    worst = exit_code(result.verdict for result in results)
    return next(result for result in results if result.verdict.exit_code == worst)


def compare_many(
    targets: StrPath | Iterable[StrPath],
    candidates: str | Iterable[str] = DEFAULT_CANDIDATE,
    *,
    input: StrPath | None = None,
    data: StrPath | Iterable[StrPath] = (),
    dataset: StrPath | None = None,
    source: StrPath | None = None,
    pair: str | Iterable[str] = (),
    cases: str | Iterable[str] = (),
    smoke: bool = False,
    bundle: int = 1,
    needs_goldens: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    shard: tuple[int, int] = (1, 1),
    keep_going: bool = True,
    progress: Callable[[int, int], object] = no_progress,
    step_progress: StepProgress = no_progress,
    **settings: Any,
) -> Generator[Result, None, None]:
    """Judge every case of the targets on every candidate, and yield the results in a repeatable order.

    The options are those of the command, and `settings` are fields of `Settings`. Bad usage raises
    InputError at once. With `keep_going` a bad file is an `error` result, and the rest still run.
    `progress` is told how many pairs of a target and a candidate are done, and of how many.
    `step_progress` is told what a verdict in this process is doing, and how far that is.
    """
    template = Job(
        Path(),
        DEFAULT_CANDIDATE,
        settings_from_environment(**settings),
        input=None if input is None else Path(input),
        data=tuple(map(Path, as_tuple(data))),
        dataset=None if dataset is None else Path(dataset),
        source=None if source is None else Path(source),
        pair=as_tuple(pair),
        cases=as_tuple(cases),
        bundle=bundle,
        needs_goldens=needs_goldens,
        keep_going=keep_going,
    )
    names = list(dict.fromkeys(as_tuple(candidates)))
    found = find_targets(as_tuple(targets))
    require(bool(found and names), "give at least one target and one candidate")
    require(not (template.input and template.data), "give --input or --data, not both")
    require(
        not (template.dataset and (template.input or template.data)),
        "--dataset cannot be used with --input or --data",
    )
    require(not (template.dataset and bundle > 1), "--bundle cannot be used with --dataset")
    require(bool(template.source or not template.pair), "--pair needs --source")
    check_bundle(bundle)
    require(not (template.source and bundle > 1), "--bundle cannot be used with --source")
    is_gated = template.settings.min_snr is not None or template.settings.min_top1 is not None
    require(bool(template.source or not is_gated), "--min-snr and --min-top1 need --source")
    require(jobs >= 1, f"--jobs must be 1 or more, not {jobs}")
    require(1 <= shard[0] <= shard[1], f"--shard I/N needs an I from 1 to N, not {shard[0]}/{shard[1]}")
    if not scheduler:
        _check_runtimes(template.settings.reference, names)
    labels, tiers = labels_for(found), {}
    if smoke:
        from comparator.expectations.case_lists import smoke_tiers

        tiers = smoke_tiers(found)
    planned = [
        replace(template, target=target, candidate=name, label=labels.get(target), smoke=tiers.get(target))
        for target in found
        for name in names
    ]
    own = [job for job in planned if shard_of(job.target, shard[1]) == shard[0]]
    others = [job for job in planned[:: len(names)] if shard_of(job.target, shard[1]) != shard[0]]
    return _requiring_cases(run_jobs(own, jobs, scheduler, progress, step_progress), template, labels, others)


def _check_runtimes(reference: str, candidates: Sequence[str]) -> None:
    from comparator.runtimes.registry import resolve

    for name in (reference, *candidates):
        resolve(name)


def _requiring_cases(
    results: Generator[Result, None, None], template: Job, labels: Mapping[Path, str], others: Sequence[Job]
) -> Generator[Result, None, None]:
    """A name that fits no case is an error. `others` are the jobs of other shards, where it may fit one."""
    stems = {label: stem_of(target) for target, label in labels.items()}
    unmatched, count = set(template.cases), 0
    with closing(results):
        for result in results:
            count += 1
            label, _, own = result.case.partition("::")
            name = own or stems[label] if label in stems else result.case
            unmatched = {each for each in unmatched if not is_named(name, each)}
            if result.verdict is Verdict.ERROR:
                unmatched.clear()  # The case may be in the target that could not be read.
            yield result
    for job in others:
        if count and not unmatched:
            return
        for name in job.case_names():
            count += 1
            unmatched = {each for each in unmatched if not is_named(name, each)}
    if count and not unmatched:
        return
    message = f"no case is named {' or '.join(map(repr, sorted(unmatched)))}"
    message = message if unmatched else "no case is in the smoke tier"
    require(bool(count) and template.keep_going, message)
    yield run_error("(no such case)", message)
