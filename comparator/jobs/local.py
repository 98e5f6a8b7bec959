"""Runs jobs in this process."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from comparator.jobs.bundler import Bundler, window_size
from comparator.jobs.bundles import bytes_of
from comparator.jobs.job import Job, StepProgress, no_progress
from comparator.jobs.links import link_is_down, stopped
from comparator.result import Result
from generators.case import Case

_WINDOW_BYTES = 2**28
_BUILT_AT_ONCE = 32
Loaded = tuple[Job, Case | Result]


def run_here(
    jobs: Sequence[Job],
    progress: Callable[[int], object] = no_progress,
    step_progress: StepProgress = no_progress,
) -> Iterator[Result]:
    """The results in the jobs' order. The jobs differ only in their targets and candidates."""
    down: set[str] = set()

    def loaded() -> Iterator[Loaded]:
        for done, job in enumerate(jobs, 1):
            for case in _cases_of(job) if job.candidate not in down else ():
                yield job, case
                if job.candidate in down:
                    break
            progress(done)

    bundlers = {job.candidate: Bundler(job.candidate, job.settings, job.bundle) for job in jobs}
    for window in _windows(loaded(), window_size(jobs[0].bundle) if jobs else 1):
        results = {place: case for place, (_, case) in enumerate(window) if isinstance(case, Result)}
        stops = []
        show = step_progress if len(window) > 1 else no_progress
        show("cases in bundles", len(results), len(window))
        try:
            for candidate, cases in _by_candidate(window).items():
                for place, result in bundlers[candidate].judge(cases, _alone(window, step_progress)):
                    results[place] = window[place][0].labelled(result)
                    show("cases in bundles", len(results), len(window))
                    if link_is_down(result):
                        down.add(candidate)
                        stops.append(stopped(candidate))
                        break
        except KeyboardInterrupt:
            # A window may hold an hour's work.
            yield from (results[place] for place in sorted(results))
            raise
        yield from (results[place] for place in sorted(results))
        yield from stops


def _cases_of(job: Job) -> Iterator[Case | Result]:
    """Several are built at once: taking turns, building and judging push each other out of the processor's cache."""
    # An error that ends the run must come after the results before it.
    cases, count = job.load(), _BUILT_AT_ONCE if job.keep_going else 1
    while several := list(islice(cases, count)):
        yield from several


def _windows(loaded: Iterable[Loaded], size: int) -> Iterator[list[Loaded]]:
    """Runs of cases that are held in memory together, so that they can be bundled."""
    window, held = [], 0
    for job, case in loaded:
        window.append((job, case))
        held += bytes_of(case) if size > 1 and isinstance(case, Case) else 0
        if len(window) >= size or held > _WINDOW_BYTES:
            yield window
            window, held = [], 0
    if window:
        yield window


def _by_candidate(window: Sequence[Loaded]) -> dict[str, dict[int, Case]]:
    cases: dict[str, dict[int, Case]] = defaultdict(dict)
    for place, (job, case) in enumerate(window):
        if isinstance(case, Case):
            cases[job.candidate][place] = case
    return cases


def _alone(window: Sequence[Loaded], progress: StepProgress) -> Callable[[int, Case], Result]:
    return lambda place, case: window[place][0].judge(case, progress)
