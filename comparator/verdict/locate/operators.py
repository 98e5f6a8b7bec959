"""Checks every operator on the candidate's own inputs to it, and makes sure that looking did not cause a fault."""

from collections.abc import Callable, Sequence

from comparator.result import Status
from comparator.verdict.candidate import Candidate, Dump
from comparator.verdict.capture import Capture, Captured, Upcoming
from comparator.verdict.checking import Checker
from comparator.verdict.evidence import CaptureMode, Fault, Inspection, OperatorCheck
from comparator.verdict.groups import GroupCheck
from comparator.verdict.locate.bias import BiasSearch
from comparator.verdict.locate.subgraphs import RunSubgraph, SubgraphSearch
from comparator.verdict.nodes import FlatModel, Node
from comparator.verdict.oracle.reference import Reference
from comparator.verdict.trace import Trace, agree, frames_by_subgraph, frames_of, outputs_of
from generators.case import Invocation
from generators.graph.elements import Array
from generators.operators import Arithmetic

_MOST_CONFIRMED = 8
"""Once so many operators are wrong on their own too, the exposed run is believed."""


class OperatorSearch:
    """From one set of inputs to the next, it keeps the capture mode that works and the evidence of a bias."""

    def __init__(
        self, candidate: Candidate, checker: Checker, progress: Callable[[int, int], object] = max
    ) -> None:
        self.candidate, self.checker, self.model = candidate, checker, checker.model
        self.capture, self.bias = Capture(candidate, checker), BiasSearch(candidate, checker)
        self._subgraphs, self._progress = SubgraphSearch(checker, self._for_subgraph), progress
        self._modes = list(CaptureMode)
        if candidate.traits.overwrites_read_outputs:
            self._modes = [CaptureMode.COPIES, CaptureMode.CUTS]
        if isinstance(candidate, Dump):
            self._modes = []
        self._wrong_alone: set[Node] = set()

    def inspect(
        self,
        invocations: Sequence[Invocation],
        untouched: Trace | None,
        batch: Sequence[Sequence[Invocation]] = (),
        upcoming: Upcoming | None = None,
    ) -> Inspection | None:
        """None if the candidate runs no derived model. `batch` holds the sets of inputs that are being judged."""
        if untouched and not self.model.places and self.model.graph is self.model.original:
            return Inspection(untouched, self._check_all(Captured(untouched)))
        doubted: Inspection | None = None
        for mode in list(self._modes):
            if doubted and mode is CaptureMode.SEGMENTS:
                continue
            captured = self.capture.run(mode, invocations, untouched, batch=batch, upcoming=upcoming)
            if captured is None:
                if self._modes[0] is mode and mode is not CaptureMode.CUTS:
                    self._modes.remove(mode)
                continue
            inspection = self._confirmed(Inspection(captured.trace, self._check_all(captured), mode))
            if not inspection.suspect:
                return self._in_context(doubted, inspection, untouched)
            self.bias.forget(inspection.suspect.nodes[0])
            doubted = inspection
            if mode is CaptureMode.OUTPUTS:
                self._modes.remove(mode)
        return self._in_context(doubted, None, untouched)

    def _check_all(self, captured: Captured) -> list[OperatorCheck]:
        checks: list[OperatorCheck] = []
        by_subgraph = frames_by_subgraph(captured.trace)
        pairs = [
            (node, captured.trace if node.shares_state else by_subgraph[node.subgraph])
            for node in self.model.nodes
            if node.activations and node.subgraph in by_subgraph
        ]
        for count, ((node, trace), measured) in enumerate(
            zip(pairs, self.checker.measure_all(pairs), strict=True)
        ):
            self._progress(count, len(pairs))
            self.checker.reference.advance()
            if node in captured.filled_in:
                check = OperatorCheck(
                    node, Status.UNCHECKED, why_unchecked="the candidate cannot run it on its own"
                )
            elif measured and measured.is_right and not (node.shares_state or node.holds_state):
                check = self.bias.check(node, trace, measured)
            else:
                check = self.checker.record(node, trace, measured)
            calls = node.op.called_subgraphs and node.info.arithmetic in (
                Arithmetic.CONTROL,
                Arithmetic.OPAQUE,
            )
            checks += self._subgraphs.check(trace, check) if calls else [check]
        return checks

    def _confirmed(self, inspection: Inspection) -> Inspection:
        """Run the wrong operators on their own. The first that is right there becomes the suspect."""
        checks = list(inspection.checks)
        for place, check in enumerate(checks):
            node, fault = check.node, check.fault
            if fault is None or fault.is_wrong_alone:
                continue
            is_believed = inspection.mode is CaptureMode.CUTS or len(self._wrong_alone) >= _MOST_CONFIRMED
            is_called = node.home is not self.model.graph.subgraphs[node.subgraph]
            if not (is_believed or is_called or node in self._wrong_alone):
                frames = frames_of(node, inspection.trace)
                is_right = self._is_right_alone(node, frames, fault)
                if is_right and fault.wrong_share:
                    unrounded = next(
                        GroupCheck(self.checker, [node], frames, {}).operators(is_right_alone=True)
                    )
                    if unrounded.status is Status.WAIVED:
                        checks[place] = unrounded
                        continue
                if is_right is not False:
                    remark = "on its own it is right" if is_right else ""
                    return inspection._replace(checks=checks, suspect=fault._replace(remark=remark))
                self._wrong_alone.add(node)
            checks[place] = check._replace(fault=fault._replace(is_wrong_alone=True))
        return inspection._replace(checks=checks)

    def _is_right_alone(self, node: Node, frames: Trace, fault: Fault) -> bool | None:
        """None if it cannot run alone."""
        alone = None if node.shares_state else self.candidate.run_alone(self.model.graph, [node], frames)
        if alone is None or (measured := self.checker.measure(node, alone)) is None:
            return None
        if fault.wrong_share == 0:
            pairs = zip(alone, frames, strict=True)
            return not all(
                (a.values[node.op.outputs[0]] == b.values[node.op.outputs[0]]).all() for a, b in pairs
            )
        return measured.is_right

    def _in_context(
        self, doubted: Inspection | None, clean: Inspection | None, untouched: Trace | None
    ) -> Inspection | None:
        """An operator that is wrong only inside the model is to blame if the user's model bears its mark."""
        if doubted is None or doubted.suspect is None:
            return clean
        suspect = doubted.suspect

        def likeness(inspection: Inspection | None) -> int:
            if inspection is None or untouched is None:
                return 0
            return sum(agree(self.model, inspection.trace, untouched, exactly) for exactly in (True, False))

        unchecked = clean and any(
            c.node in suspect.nodes and c.status is Status.UNCHECKED for c in clean.checks
        )
        # If its readers look wrong too, they had other values than those that came out.
        node = suspect.nodes[0]
        is_misread = any(
            c.fault and c.node.home is node.home and {*node.activations} & {*c.node.op.inputs}
            for c in doubted.checks
        )
        # One operator can spoil all others: a GPU drops a whole run for one shader that does not compile.
        has_other_cause = clean and any(c.fault for c in clean.checks)
        if is_misread or has_other_cause or likeness(doubted) <= (0 if unchecked else likeness(clean)):
            return clean and clean._replace(suspect=suspect)
        checks = [
            check._replace(fault=suspect) if check.node in suspect.nodes else check
            for check in doubted.checks
        ]
        return doubted._replace(checks=checks, suspect=None)

    def _for_subgraph(self, model: FlatModel) -> RunSubgraph:
        reference = Reference(model, self.checker.settings, exposes=False)
        search = OperatorSearch(self.candidate, Checker(reference, self.checker.precision))

        def run(inputs: Sequence[Array]) -> tuple[Sequence[OperatorCheck], list[Array] | None]:
            # The two share the reference's worker.
            self.checker.reference.settle()
            if (inspection := search.inspect([Invocation(tuple(inputs))], None)) is None:
                return (), None
            is_whole = inspection.trace[0].values.keys() >= {*model.graph.main.outputs}
            return inspection.checks, outputs_of(model.graph, inspection.trace)[0] if is_whole else None

        return run
