"""Judges many cases with few loads and runs, for engines that are slow to load or to reach.

Only a pass is ever taken from a bundle. Every other verdict comes from judging the case alone.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from comparator.jobs.bundles import BUNDLE_BYTES, Bundle, bundle_key, bytes_of
from comparator.result import Result, Verdict
from comparator.runtimes.runner import Run, RunFailed, runner
from comparator.settings import Settings
from comparator.verdict import judge
from generators.case import Case
from generators.errors import InputError
from generators.graph.model import Operator

Numbered = tuple[int, Case]
Judged = Iterator[tuple[int, Result]]
JudgeAlone = Callable[[int, Case], Result]
_BUNDLES_IN_A_WINDOW = 20
_LOADS_FOR_A_SEARCH = 10


def window_size(bundle: int) -> int:
    """How many cases are sorted into bundles at a time. Fewer would leave more bundles half empty."""
    return 1 if bundle == 1 else _BUNDLES_IN_A_WINDOW * bundle


def bare_run(case: Case, candidate: str, settings: Settings) -> Run | None:
    """None if the case does not run. A verdict would spend many more loads on finding out why."""
    live = runner(candidate)
    live.new_case()
    try:
        return live.run(case.graph, case.invocations, settings.timeout)
    except (RunFailed, InputError):
        return None


class _TrackRecord:
    """Guesses which cases would spoil a bundle, from the earlier cases of their kind."""

    def __init__(self) -> None:
        self._latest_was_clean: dict[Hashable, bool] = {}
        self._spoilt: set[Hashable] = set()
        self._new_kinds = self._spoilt_new_kinds = 0

    def add(self, case: Case, is_clean: bool) -> None:
        if (kind := _kind(case)) not in self._latest_was_clean:
            self._new_kinds += 1
            self._spoilt_new_kinds += not is_clean
        self._latest_was_clean[kind] = is_clean
        if not is_clean:
            self._spoilt.add(kind)

    def is_promising(self, case: Case) -> bool:
        kind = _kind(case)
        if self._spoilt_new_kinds > 2 + self._new_kinds / _LOADS_FOR_A_SEARCH:
            # The runtime refuses so much that trying a doubtful case alone is cheaper than finding it.
            return kind in self._latest_was_clean and kind not in self._spoilt
        return self._latest_was_clean.get(kind, True)


class Bundler:
    def __init__(self, candidate: str, settings: Settings, size: int) -> None:
        self._candidate, self._settings, self._size = candidate, settings, size
        self._record = _TrackRecord()
        self._limits: list[int] = []
        """The sizes past which bundles did not run, though no case was to blame."""

    def judge(self, cases: Mapping[int, Case], alone: JudgeAlone) -> Judged:
        """Each case's number and result, in any order."""
        groups: dict[Hashable, deque[Numbered]] = defaultdict(deque)
        for number, case in cases.items():
            if (key := self._key(case)) is None:
                yield number, alone(number, case)
            else:
                groups[key].append((number, case))
        for waiting in groups.values():
            while waiting:
                members: list[Numbered] = []
                room = BUNDLE_BYTES
                while waiting and len(members) < self._size and bytes_of(waiting[0][1]) <= room:
                    number, case = waiting.popleft()
                    if not self._record.is_promising(case):
                        yield number, self._alone(number, case, alone)
                    else:
                        members.append((number, case))
                        room -= bytes_of(case)
                unjudged = dict(members)
                for number, result in self._attempt(members, alone):
                    del unjudged[number]
                    yield number, result
                waiting.extendleft(reversed(unjudged.items()))

    def _key(self, case: Case) -> Hashable | None:
        if self._size == 1:
            return None
        try:
            return bundle_key(case, runner(self._candidate).traits.keeps_state)
        except (InputError, RunFailed):
            return None  # Judging the case says why the candidate cannot start.

    def _attempt(self, members: Sequence[Numbered], alone: JudgeAlone) -> Judged:
        """Judge all of these cases as one model or, failing that, those that are in the way."""
        if len(members) < 2:
            yield from ((number, self._alone(number, case, alone)) for number, case in members)
        elif not self._runs(bundle := _bundled(members)):
            yield self._first_obstacle(members, alone)
        elif (result := self._verdict(bundle)) and result.verdict.passed:
            for (number, case), part in zip(members, bundle.parts(result), strict=True):
                self._record.add(case, is_clean=True)
                yield number, part or alone(number, case)
        elif result and (suspects := bundle.suspects(result)):
            for number, case in (members[place] for place in sorted(suspects)):
                own = self._alone(number, case, alone)
                note = f"it passes alone, but not in a bundle of {len(members)} cases: {result.message}"
                yield number, replace(own, notes=[*own.notes, note]) if own.verdict is Verdict.MATCH else own
        else:
            yield from self._attempt(members[: len(members) // 2], alone)

    def _first_obstacle(self, members: Sequence[Numbered], alone: JudgeAlone) -> tuple[int, Result]:
        """Judge the case that ends the longest start of a bundle that runs."""
        place = 0
        if not runner(self._candidate).lost_links:
            places = range(len(members) - 1)
            place = bisect_left(places, True, key=lambda last: not self._runs(_bundled(members[: last + 1])))
        number, case = members[place]
        result = self._alone(number, case, alone)
        if place and self._is_clean(result):
            # Engines limit their inputs, outputs or memory. One such bundle may be chance; two are a limit.
            self._limits.append(place)
            if len(self._limits) > 1:
                self._size = max(self._limits[-2:])
        return number, result

    def _runs(self, bundle: Bundle) -> bool:
        run = bare_run(bundle.case, self._candidate, self._settings)
        return run is not None and self._is_taken_whole(run.delegated)

    def _verdict(self, bundle: Bundle) -> Result | None:
        try:
            return judge(bundle.case, self._candidate, self._settings)
        except Exception:
            return None  # The case that causes it raises it again when it is judged alone.

    def _alone(self, number: int, case: Case, alone: JudgeAlone) -> Result:
        result = alone(number, case)
        self._record.add(case, self._is_clean(result))
        return result

    def _is_clean(self, result: Result) -> bool:
        return result.verdict.passed and self._is_taken_whole(result.delegated)

    def _is_taken_whole(self, delegated: tuple[int, int] | None) -> bool:
        """A case of which an accelerator takes nothing is `unsupported` alone, and would pass beside others."""
        return (
            not delegated or delegated[0] == delegated[1] or not runner(self._candidate).traits.must_delegate
        )


def _bundled(members: Sequence[Numbered]) -> Bundle:
    return Bundle([case for _, case in members])


def _kind(case: Case) -> Hashable:
    """What mostly decides whether a runtime takes it: operators, types, constant operands, changing shapes."""
    main = case.graph.main

    def operands(op: Operator) -> Iterator[Hashable]:
        return ((each.type, each.data is None) for each in (*main.operands(op), *main.results(op)) if each)

    return frozenset((op.name, *operands(op)) for op in main.operators), len(case.invocations)
