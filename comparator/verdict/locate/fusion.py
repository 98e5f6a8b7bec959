"""Finds operators that are wrong only together.

Exposing a tensor switches off fusion and buffer reuse around it, and their faults with them. So runs with
some tensors hidden, and in the end the user's own model, must be explained by the run in which all were seen.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import xxhash

from comparator.result import Status
from comparator.runtimes.isolation.shared_memory import SMALLEST_SHARED_ARRAY
from comparator.tensors.diff import identical
from comparator.verdict.capture import Band, Upcoming, composite_band
from comparator.verdict.evidence import CaptureMode, Fault, Inspection, OperatorCheck
from comparator.verdict.groups import GroupCheck
from comparator.verdict.locate.bias import ENOUGH_ELEMENTS
from comparator.verdict.locate.bisection import fewest
from comparator.verdict.locate.operators import OperatorSearch
from comparator.verdict.nodes import FlatModel, Node, Place, groups_of
from comparator.verdict.outputs import first_not_finite
from comparator.verdict.trace import Frame, Trace, agree, frames_by_subgraph, frames_of
from generators.case import Invocation
from generators.graph.elements import Array
from generators.operators import Arithmetic

GROUP = 3
"""Three runs, each with bands of this depth hidden, hold every chain of this many operators in one band."""
_BANDS = ((GROUP, False), (2, False), (GROUP, True))
"""For the sets of inputs in turn: the depth of a band, and whether it also hides tensors that a later band reads.

Smaller groups have tighter bounds, but a shortcut's tensor may be the one that is fused or overwritten.
"""
_MOST_NARROWED = 4
_TOGETHER = "each is right on its own, so fusion or buffer reuse is the cause"
_UNEXPLAINED = (
    "the outputs differ, although each operator is right while its tensors are outputs; nothing explains it"
)

Fingerprints = dict[Place, list[Hashable]]
"""For each tensor, one for each invocation."""


@dataclass(frozen=True, eq=False)
class ExposedRun:
    """What is kept of an inspection. Of a large model's intermediate tensors, that is only their fingerprints."""

    invocations: Sequence[Invocation]
    untouched: Trace
    inspection: Inspection
    fingerprints: Fingerprints
    checks: dict[Node, OperatorCheck]

    @staticmethod
    def of(
        model: FlatModel, invocations: Sequence[Invocation], untouched: Trace, inspection: Inspection
    ) -> "ExposedRun":
        trace = inspection.trace
        fingerprints = _fingerprints(trace) if inspection.mode else {}
        inspection = inspection._replace(not_finite=first_not_finite(model, untouched, trace))
        if model.is_large and inspection.mode:
            kept = list(map(_ends_and_small_tensors, trace, untouched))
            inspection = inspection._replace(trace=kept)
        return ExposedRun(
            invocations, untouched, inspection, fingerprints, {c.node: c for c in inspection.checks}
        )


def _ends_and_small_tensors(frame: Frame, untouched: Frame) -> Frame:
    kept = {}
    for index, values in frame.values.items():
        if (same := untouched.values.get(index)) is not None and (same is values or identical(same, values)):
            kept[index] = same
        elif same is not None or values.size < ENOUGH_ELEMENTS:
            # A view would keep all the memory that it lies in.
            kept[index] = values.copy()
    return frame._replace(values=kept)


def _fingerprints(trace: Trace) -> Fingerprints:
    by_address: dict[tuple[int, int], int] = {}

    def of(values: Array) -> Hashable:
        if values.dtype.kind == "O":
            return values.shape, *values.flat
        if values.nbytes < SMALLEST_SHARED_ARRAY or not values.flags.c_contiguous:
            return values.shape, values.dtype, xxhash.xxh3_64_intdigest(values.tobytes())
        if (place := (values.ctypes.data, values.nbytes)) not in by_address:
            by_address[place] = xxhash.xxh3_64_intdigest(np.ravel(values).view(np.uint8).data)
        return values.shape, values.dtype, by_address[place]

    found: Fingerprints = {}
    for frame in trace:
        for index, values in frame.values.items():
            found.setdefault((frame.subgraph, index), []).append(of(values))
    return found


class BandRun(NamedTuple):
    trace: Trace
    checks: list[OperatorCheck]
    """Of the groups whose results or inputs differ from the exposed run's."""

    @property
    def faults(self) -> list[Fault]:
        return [check.fault for check in self.checks if check.fault]


class FusionEvidence(NamedTuple):
    faults: list[Fault]
    waived: list[OperatorCheck]


class FusionSearch:
    """For some sets of inputs, so that each derived model is loaded once for all that need it."""

    def __init__(self, search: OperatorSearch, runs: Sequence[ExposedRun]) -> None:
        self._search, self._model, self._runs = search, search.model, runs
        entered = {frame.subgraph for run in runs for frame in run.untouched}
        self._nodes = [node for node in self._model.nodes if node.subgraph in entered]
        self._wrong = {check.node for run in runs for check in run.checks.values() if check.fault}
        # No bound for a group follows from these, so their tensors stay exposed.
        pinned = {
            (node.subgraph, index)
            for node in self._nodes
            if node in self._wrong
            or node.shares_state
            or node.is_random
            or node.info.arithmetic is Arithmetic.CONTROL
            or any(node in run.checks and run.checks[node].status is Status.UNCHECKED for run in runs)
            for index in node.op.inputs + node.op.outputs
        }
        self._places = [place for place in self._model.places if place[0] in entered and place not in pinned]
        self._is_flat = self._model.graph is self._model.original
        self._named: set[Node] = set()

    def evidence(self, probes: bool, first_turn: int) -> list[FusionEvidence]:
        """For each run. With `probes`, bands are hidden also when the outputs show nothing."""
        found = [FusionEvidence([], []) for _ in self._runs]
        is_explained = [agree(self._model, run.inspection.trace, run.untouched) for run in self._runs]
        rounds_when_fused = [False] * len(self._runs)
        plan: dict[Band, list[int]] = {}
        for number, run in enumerate(self._runs):
            is_cut = (run.inspection.mode or 0) >= CaptureMode.SEGMENTS
            if run.inspection.suspect and is_cut and self._wrong:
                # The wrong operator spoils others in any model that holds it, and so in every band.
                continue
            if not is_explained[number] or (probes and not is_cut):
                for band in self._bands_for(first_turn + number, is_thorough=not is_explained[number]):
                    plan.setdefault(band, []).append(number)
        steps = [(number, band) for band, numbers in plan.items() for number in numbers]
        upcoming = [self._upcoming(self._runs[number], band) for number, band in steps[1:]]
        for (number, band), following in zip_longest(steps, upcoming):
            run = self._runs[number]
            if (seen := self._run(run, band, following)) is None:
                continue
            faults = seen.faults or self._followed_up(run, seen, band)
            found[number].faults.extend(self._narrowed(run, faults, band))
            found[number].waived.extend(check for check in seen.checks if check.status is Status.WAIVED)
            rounds_when_fused[number] |= bool(seen.checks)
            is_explained[number] |= agree(self._model, seen.trace, run.untouched, exactly=True)
            del seen  # Its memory serves the next run.
        for number, run in enumerate(self._runs):
            if not (is_explained[number] or self._wrong or self._named):
                found[number].faults.extend(self._explanation(run, rounds_when_fused[number]))
        return found

    def first_probe(self) -> Upcoming | None:
        """The run with which the probes of a large model begin, unless further sets show a fault."""
        bands = self._bands_for(0, is_thorough=True)
        return self._upcoming(self._runs[0], bands[0]) if bands else None

    def _upcoming(self, run: ExposedRun, band: Band) -> Upcoming | None:
        return None if self._is_users_model(band) else (run.invocations, band)

    def _is_users_model(self, band: Band) -> bool:
        return len(band.hidden) == len(self._model.places) and (self._is_flat or band.keeps_composites)

    def _bands_for(self, turn: int, is_thorough: bool) -> list[Band]:
        bands = self._bands(*_BANDS[0 if self._model.is_large else turn % len(_BANDS)])
        if self._model.is_large and len(self._runs) >= GROUP and not is_thorough:
            bands = bands[turn % GROUP :][:1]
        return bands if self._is_flat else [*bands, composite_band(self._model)]

    def _bands(self, width: int, hides_shortcuts: bool) -> list[Band]:
        depth: dict[Place, int] = {}
        last_read: dict[Place, int] = {}
        for node in self._nodes:
            read = [(node.subgraph, index) for index in node.op.inputs]
            level = max((depth[place] + 1 for place in read if place in depth), default=0)
            depth.update({(node.subgraph, index): level for index in node.activations})
            last_read.update({place: max(level, last_read.get(place, 0)) for place in read})
        if hides_shortcuts:
            last_read = {place: level + 1 for place, level in depth.items()}
        bands = dict.fromkeys(
            frozenset(
                p
                for p in self._places
                if (depth[p] + phase) // width == (last_read.get(p, depth[p]) + phase) // width
            )
            for phase in range(width)
        )
        return [Band(band) for band in bands if band and not any(band < other for other in bands)]

    def _run(self, run: ExposedRun, band: Band, upcoming: Upcoming | None = None) -> BandRun | None:
        self._search.checker.reference.advance()
        trace, mode = run.untouched, run.inspection.mode
        if not self._is_users_model(band):
            assert mode
            captured = self._search.capture.run(mode, run.invocations, trace, band, upcoming=upcoming)
            if captured is None:
                return None
            trace = captured.trace
        changed = {place for place, own in _fingerprints(trace).items() if own != run.fingerprints.get(place)}
        checks: list[OperatorCheck] = []
        by_subgraph = frames_by_subgraph(trace)
        for group in groups_of(self._nodes, band.hidden) if changed else ():
            written = {(node.subgraph, index) for node in group for index in node.op.outputs}
            read = {(node.subgraph, index) for node in group for index in node.op.inputs} - written
            if (
                changed & (written | read)
                and self._wrong.isdisjoint(group)
                and (frames := by_subgraph[group[0].subgraph])
            ):
                checks += self._check(run, group, frames, is_fed_alike=changed.isdisjoint(read))
        return BandRun(trace, checks)

    def _check(
        self, run: ExposedRun, group: Sequence[Node], frames: Trace, is_fed_alike: bool
    ) -> list[OperatorCheck]:
        checker, exposed = self._search.checker, frames_of(group[0], run.inspection.trace)
        check = GroupCheck(checker, group, frames, run.checks, exposed, is_fed_alike)
        checks = list(check.operators())
        is_rounded = any(
            t and (t.quantization or t.type == "float16") for node in group for t in node.operands
        )
        if is_rounded and any(each.fault for each in checks) and self._is_right_alone(run, group, frames):
            checks = list(check.operators(is_right_alone=True))
        return checks

    def _is_right_alone(self, run: ExposedRun, nodes: Sequence[Node], frames: Trace) -> bool:
        if any(node.shares_state for node in nodes) or len(nodes) == len(self._nodes):
            return False
        alone = self._search.candidate.run_alone(self._model.graph, nodes, frames, nodes[-1].activations)
        return bool(
            alone
            and not any(
                c.fault for c in GroupCheck(self._search.checker, nodes, alone, run.checks).operators()
            )
        )

    def _followed_up(self, run: ExposedRun, seen: BandRun, band: Band) -> list[Fault]:
        """A result that fusion moves mostly one way may have a bias that it is too small to show."""
        changed = {check.node for check in seen.checks}
        for group in groups_of(self._nodes, band.hidden) if changed and not self._model.is_large else ():
            last, exposed = group[-1], frames_of(group[-1], run.inspection.trace)
            if (
                last not in changed
                or not 1 < len(group) <= GROUP
                or not _moves_one_way(last, seen.trace, exposed)
            ):
                continue
            for nodes in dict.fromkeys([tuple(group[-2:]), tuple(group)]):
                if more := self._search.bias.follow_up(nodes, exposed):
                    checks = GroupCheck(self._search.checker, nodes, more, run.checks).operators()
                    if faults := [check.fault._replace(remark=_TOGETHER) for check in checks if check.fault]:
                        return faults
        return []

    def _narrowed(self, run: ExposedRun, faults: Sequence[Fault], band: Band) -> Iterator[Fault]:
        """Each fault that is new, cut down to the tensors that must be hidden for it to show."""
        for fault in faults:
            if not self._named.isdisjoint(fault.nodes):
                continue
            last, group = fault.nodes[-1], fault.nodes
            if band.keeps_composites and last.composite:
                fault = fault._replace(
                    nodes=[self._model.composite_of(last)], remark="its decomposition is right"
                )
            elif not fault.remark:
                fault = self._fewest_hidden(run, fault, sorted(band.hidden))
                group = fault.nodes
            self._named.update(group)
            yield fault

    def _fewest_hidden(self, run: ExposedRun, fault: Fault, hidden: Sequence[Place]) -> Fault:
        found: dict[frozenset[Place], Fault | None] = {frozenset(hidden): fault}

        def fails(fewer: Sequence[Place]) -> bool:
            if (key := frozenset(fewer)) not in found:
                seen = self._run(run, Band(key))
                found[key] = next(
                    (f for f in (seen.faults if seen else ()) if f.nodes[-1] in fault.nodes), None
                )
            return found[key] is not None

        own = {(node.subgraph, index) for node in fault.nodes for index in node.op.outputs}
        nearby, least = [place for place in hidden if place in own], None
        if len(self._named) < GROUP * _MOST_NARROWED:
            least = fewest(nearby if nearby and fails(nearby) else hidden, fails)
        if least and fails(least):
            return self._with_operators(run, found[frozenset(least)] or fault, least)
        return self._with_operators(run, fault, nearby)

    def _with_operators(self, run: ExposedRun, fault: Fault, hidden: Collection[Place]) -> Fault:
        """The operator with the wrong result and those that write the hidden tensors.

        If these are right on their own, the other readers belong too: one may have overwritten the tensor.
        """
        last = fault.nodes[-1]
        others = [node for node in self._model.by_subgraph[last.subgraph] if node is not last]
        others.sort(key=lambda node: (node.index > last.index, abs(node.index - last.index)))
        writers = [node for node in others if any((node.subgraph, i) in hidden for i in node.op.outputs)]
        readers = [node for node in others if any((node.subgraph, i) in hidden for i in node.op.inputs)]
        nodes, exposed = _in_order([last, *writers]), frames_of(last, run.inspection.trace)
        if len(nodes) < GROUP and set(readers) - set(writers) and self._is_right_alone(run, nodes, exposed):
            nodes = _in_order([last, *writers, *readers])
        return fault._replace(nodes=nodes, remark=_TOGETHER)

    def _explanation(self, run: ExposedRun, rounds_when_fused: bool) -> list[Fault]:
        """No band gave the outputs of the user's model. Either rounding has added up, or a fault has a longer reach."""

        def is_within_bound() -> bool:
            """The whole model as one group. This bound is wide, and counts only once the bands have passed."""
            whole = self._run(run, Band(frozenset(self._model.places), keeps_composites=True))
            return whole is not None and not any(
                c.status in (Status.WRONG, Status.UNCHECKED) for c in whole.checks
            )

        def deviates(hidden: Sequence[Place]) -> bool:
            seen = self._run(run, Band(frozenset(hidden)))
            return seen is not None and (
                bool(seen.faults)
                if rounds_when_fused
                else not agree(self._model, run.inspection.trace, seen.trace)
            )

        if rounds_when_fused and is_within_bound():
            return []
        hidden = fewest(self._places, deviates) if self._places and deviates(self._places) else None
        if hidden and (seen := self._run(run, Band(frozenset(hidden)))):
            if seen.faults:
                self._named.update(seen.faults[0].nodes)
                return [self._with_operators(run, seen.faults[0], hidden)]
            if is_within_bound():
                return []
        suspect = run.inspection.suspect
        return [
            suspect._replace(remark="nothing else explains the outputs")
            if suspect
            else Fault(what=_UNEXPLAINED)
        ]


def _moves_one_way(node: Node, trace: Trace, exposed: Trace) -> bool:
    parameters = node.results[0].quantization
    ours, theirs = (frames_of(node, each)[0].values.get(node.op.outputs[0]) for each in (trace, exposed))
    if (
        parameters is None
        or ours is None
        or theirs is None
        or not 0 < ours.size == theirs.size < ENOUGH_ELEMENTS
    ):
        return False
    moves = ours.astype(np.int64) - theirs
    lead = max(abs(moves.sum()), abs((moves * np.sign(theirs - parameters.zero_point[0])).sum()))
    return bool(lead >= max(np.abs(moves).sum() / 2, 1))


def _in_order(nodes: Sequence[Node]) -> list[Node]:
    return sorted(list(dict.fromkeys(nodes))[:GROUP], key=lambda node: node.index)
