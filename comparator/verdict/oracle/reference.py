"""The reference: its run of the whole model, put right where it is wrong, and its word on single operators."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from comparator.result import Verdict
from comparator.runtimes.runner import RunFailed, Runner, runner
from comparator.settings import DEFAULT_REFERENCE, Settings
from comparator.tensors.diff import identical
from comparator.verdict.nodes import FlatModel, Node, by_subgraph, listed
from comparator.verdict.oracle.known_faults import (
    LITERT_FAMILY,
    fault_out_of_reach,
    known_fault,
    may_overwrite_shared_buffer,
    possible_faults,
)
from comparator.verdict.trace import (
    Outputs,
    Trace,
    frames_by_subgraph,
    frames_of,
    outputs_of,
    part_of,
    trace_of,
)
from generators.case import Invocation
from generators.graph.elements import Array
from generators.graph.exposing import expose, fed_from_outside, islands
from generators.graph.model import Graph
from generators.operators import stored_results

NUMPY = "numpy"
GROSS = 32
"""A float error of this many bounds is another answer, not a less careful one."""

Results = list[dict[int, Array]]
"""For each frame, by tensor."""


class ReferenceRun(NamedTuple):
    """The right values for one set of inputs."""

    trace: Trace
    own_outputs: Outputs | None
    """What the reference itself gave, before anything was put right; None if NumPy computed all."""
    corrected: Mapping[Node, str] = {}
    """The operators at which NumPy stood in, and why."""
    failure: str | None = None
    """Why NumPy computed all."""

    @property
    def notes(self) -> list[str]:
        if self.failure:
            return [f"NumPy stands in, as {self.failure}"]
        alike: dict[str, list[Node]] = {}
        for node, what in self.corrected.items():
            alike.setdefault(what, []).append(node)
        return [
            f"the reference is wrong at {listed(own)}: it {what}; NumPy stands in"
            for what, own in alike.items()
        ]


class _Pending(NamedTuple):
    invocations: Sequence[Invocation]
    runner: Runner
    failure: str | None = None
    """Why NumPy runs in the reference's place."""


def needs_audit(model: FlatModel) -> bool:
    """Whether the reference's outputs can be trusted only after a look at its intermediate tensors."""
    return any(map(_is_doubtful, model.nodes)) or may_overwrite_shared_buffer(model.graph)


def _is_doubtful(node: Node) -> bool:
    return bool(possible_faults(node) or (node.info.is_approximated and node.results[0].quantization))


class Reference:
    """With `exposes`, its runs give the intermediate tensors too."""

    def __init__(self, model: FlatModel, settings: Settings, exposes: bool) -> None:
        self.model, self.settings, self.exposes = model, settings, exposes
        self.runner: Runner = runner(settings.reference, "reference")
        # These fuse nothing, so one exposed run serves. Another runtime runs the user's model too.
        self._is_plain = settings.reference in (DEFAULT_REFERENCE, NUMPY)
        is_litert = settings.reference in LITERT_FAMILY
        self._fault = fault_out_of_reach(model.graph, model.nodes) if is_litert else None
        self._runs: dict[Invocation, ReferenceRun | RunFailed] = {}
        self._pending: _Pending | None = None
        self._waiting: list[Sequence[Invocation]] = []
        self._shared: tuple[Trace, Results | None] | None = None

    @cached_property
    def _exposed(self) -> Graph:
        return expose(self.model.graph, self.model.inner) if self.model.places else self.model.graph

    @property
    def _for_numpy(self) -> Graph:
        return self._exposed if self.exposes else self.model.graph

    def exposing(self) -> "Reference":
        """One that gives the intermediate tensors, whatever they cost."""
        if self.exposes:
            return self
        self.settle()
        return Reference(self.model, self.settings, exposes=True)

    def start(self, invocations: Sequence[Invocation]) -> None:
        """Begin a run in the background, unless another is going on."""
        if not self._pending and not self._fault and invocations[0] not in self._runs:
            model = self._exposed if self.exposes and self._is_plain else self.model.original
            self._begin(model, _Pending(invocations, self.runner))

    def _start_numpy(self, invocations: Sequence[Invocation], why: str) -> None:
        self._begin(self._for_numpy, _Pending(invocations, runner(NUMPY, "reference"), why))

    def _begin(self, model: Graph, pending: _Pending) -> None:
        pending.runner.start(model, pending.invocations, self.settings.timeout)
        self._pending = pending
        if self.model.is_large and (self._is_plain or pending.failure):
            # These load at once, and seldom run twice.
            pending.runner.unload()

    def enqueue(self, sets: Iterable[Sequence[Invocation]]) -> None:
        """Have these run in the background, one after another as `advance` is called."""
        self._waiting = list(sets)
        self.advance()

    def advance(self) -> None:
        """It never waits for a run."""
        self.settle(waits=False)
        while self._waiting and not self._pending:
            self.start(self._waiting.pop(0))

    def run(self, invocations: Sequence[Invocation]) -> ReferenceRun | RunFailed:
        """Where the reference fails, NumPy computes all if it can."""
        if invocations[0] not in self._runs:
            self.settle()
            if self._fault:
                self._start_numpy(invocations, self._fault)
            self.start(invocations)
            self.settle()
        self._waiting = [each for each in self._waiting if each is not invocations]
        self.advance()
        return self._runs[invocations[0]]

    def release(self, invocations: Sequence[Invocation]) -> None:
        self._runs.pop(invocations[0], None)
        self._shared = None

    def settle(self, waits: bool = True) -> None:
        """Take the result of the run in the background."""
        while self._pending:
            invocations, running, why = self._pending
            try:
                if not (waits or running.has_finished()):
                    return
                self._pending = None
                outputs = running.finish().outputs
                self._runs[invocations[0]] = (
                    ReferenceRun(self._trace_from_numpy(invocations, outputs), None, failure=why)
                    if why
                    else self._own_run(invocations, outputs)
                )
            except RunFailed as failure:
                self._pending = None
                self._failed(invocations, failure, why)

    def _failed(self, invocations: Sequence[Invocation], failure: RunFailed, earlier: str | None) -> None:
        why = earlier or f"the reference, {self.runner.name}, cannot run the model: {failure.message}"
        if failure.verdict is Verdict.ERROR:
            if earlier:
                raise failure
            self._runs[invocations[0]] = RunFailed(Verdict.ERROR, why)
        elif earlier or self.runner.name == NUMPY:
            self._runs[invocations[0]] = RunFailed(Verdict.NO_REFERENCE, why)
        else:
            self._start_numpy(invocations, why)

    def numpy_trace(self, invocations: Sequence[Invocation]) -> Trace | None:
        self.settle()
        try:
            outputs = (
                runner(NUMPY, "reference").run(self._for_numpy, invocations, self.settings.timeout).outputs
            )
        except RunFailed as failure:
            if failure.verdict is Verdict.ERROR:
                raise
            return None
        return self._trace_from_numpy(invocations, outputs)

    def _trace_from_numpy(self, invocations: Sequence[Invocation], outputs: Outputs) -> Trace:
        return trace_of(self.model.graph, invocations, outputs, self.model.inner if self.exposes else None)

    def _own_run(self, invocations: Sequence[Invocation], outputs: Outputs) -> ReferenceRun:
        graph = self.model.graph
        if any(
            len(own) < len(graph.entry(each.signature).outputs)
            for each, own in zip(invocations, outputs, strict=True)
        ):
            raise RunFailed(Verdict.CRASH, "it gave too few outputs")
        trace = trace_of(graph, invocations, outputs, self.model.inner if self._is_plain else None)
        if self.exposes and not self._is_plain and self.model.places:
            with suppress(RunFailed):
                inner = trace_of(graph, invocations, self._run(self._exposed, invocations), self.model.inner)
                trace = [each.with_values(frame.values) for each, frame in zip(inner, trace, strict=True)]
        run = ReferenceRun(trace, outputs_of(graph, trace))
        return self._put_right(run, ()) if self.exposes and self.runner.name != NUMPY else run

    def _run(self, graph: Graph, invocations: Sequence[Invocation]) -> Outputs:
        self.settle()
        return self.runner.run(graph, invocations, self.settings.timeout).outputs

    def audited(self, run: ReferenceRun, nodes: Collection[Node]) -> ReferenceRun:
        """The run, with NumPy standing in at those of these operators at which the reference is far off."""
        with suppress(RunFailed):
            return run if run.failure else self._put_right(run, nodes)
        return run

    def _put_right(self, run: ReferenceRun, audited: Collection[Node]) -> ReferenceRun:
        """Replace the first wrong operator's results by NumPy's, run the rest again, and so on to the end."""
        given, frames = run, frames_by_subgraph(run.trace)
        for node in [n for n in self.model.nodes if n in audited or n in run.corrected or _is_doubtful(n)]:
            if node in run.corrected:
                # Its inputs are new only if an earlier operator has just been put right.
                what = None if run is given else run.corrected[node]
            else:
                what = _fault_at(node, frames[node.subgraph], node in audited)
            if what and (right := _with_exact_results(node, run.trace)):
                corrected = {**run.corrected, node: what}
                run = run._replace(trace=self._rerun(right, corrected), corrected=corrected)
                frames = frames_by_subgraph(run.trace)
        return run

    def _rerun(self, trace: Trace, given: Collection[Node]) -> Trace:
        """The trace again, with these operators taken out and their results fed in."""
        if len(given) == len(self.model.nodes):
            return trace
        model = fed_from_outside(self.model.graph, by_subgraph((node.subgraph, node.index) for node in given))
        fed = [
            Invocation(
                tuple(frame.values[i] for i in model.subgraphs[frame.subgraph].inputs), None, frame.signature
            )
            for frame in trace
        ]
        return trace_of(model, fed, self._run(model, fed))

    def results(self, node: Node, trace: Trace) -> Results | None:
        """For each frame of the operator, what the reference makes of the trace's own inputs to it.

        An operator that shares state needs the whole trace, as the others that share it run too.
        """
        if node.shares_state:
            if self._shared is None or self._shared[0] is not trace:
                self._shared = trace, self._shared_results(trace)
            pairs = zip(trace, self._shared[1] or (), strict=False)
            return [values for frame, values in pairs if frame.subgraph == node.subgraph] or None
        frames = frames_of(node, trace)
        if known := self._known_results(node, frames):
            return known
        part = part_of(self.model.graph, [node], frames, node.activations)
        if not part.invocations or (self._fault and (possible_faults(node) or node.op.called_subgraphs)):
            own = runner(NUMPY, "reference")
        else:
            own = self.runner
        with suppress(RunFailed):
            outputs = (
                own.run(part.graph, part.invocations, self.settings.timeout).outputs
                if part.invocations
                else []
            )
            return [dict(zip(part.results, arrays, strict=False)) for arrays in outputs] or None
        return None

    def _known_results(self, node: Node, frames: Trace) -> Results | None:
        """The reference's own run has the answer if it fed the operator the same values."""
        self.settle()
        for run in self._runs.values():
            if isinstance(run, RunFailed) or run.failure or node in run.corrected or not self._is_plain:
                continue
            own = frames_of(node, run.trace)
            if len(own) == len(frames) and all(
                all(i in ours.values for i in node.activations)
                and all(
                    i in ours.values and identical(ours.values[i], theirs.values[i])
                    for i in node.op.inputs
                    if i in theirs.values
                )
                for ours, theirs in zip(own, frames, strict=True)
            ):
                return [frame.values for frame in own]
        return None

    def _shared_results(self, trace: Trace) -> Results | None:
        sharing = by_subgraph(
            (node.subgraph, node.index)
            for node in self.model.nodes
            if node.shares_state or (node.op.called_subgraphs and not node.op.outputs)
        )
        model, sources, results = islands(self.model.graph, sharing)
        frames = [frame for frame in trace if frame.subgraph in sources]
        if any(index not in frame.values for frame in frames for index in sources[frame.subgraph]):
            return None
        fed = [
            Invocation(tuple(frame.values[i] for i in sources[frame.subgraph]), None, frame.signature)
            for frame in frames
        ]
        try:
            outputs = iter(self._run(model, fed))
        except RunFailed:
            return None
        return [
            dict(zip(results[frame.subgraph], next(outputs), strict=False))
            if frame.subgraph in sources
            else {}
            for frame in trace
        ]


def _fault_at(node: Node, frames: Trace, is_audited: bool) -> str | None:
    """What the reference does wrong at an operator, beyond what it may approximate."""
    # Most goldens are made without these, and start-up is most of their time.
    from comparator.verdict.bounds.measuring import measure
    from comparator.verdict.bounds.quantized import approximation_cap
    from comparator.verdict.oracle.operators import ExactKernels

    for frame in frames:
        inputs = node.inputs(frame.values)
        if inputs is None or node.holds_state or not all(index in frame.values for index in node.op.outputs):
            continue
        known = known_fault(node, inputs, [frame.values[index] for index in node.op.outputs])
        if not (known or is_audited or node.info.is_approximated):
            continue
        for expectations in ExactKernels().expectations(node, [frame], "fp32") or ():
            for index, expectation in expectations.items():
                if (found := measure(index, expectation, frame.values[index])).is_right:
                    continue
                if known:
                    return known.what
                tensor = expectation.tensor
                if found.error > (approximation_cap(tensor) if tensor.quantization else GROSS * found.bound):
                    return "is far from NumPy's result"
    return None


def _with_exact_results(node: Node, trace: Trace) -> Trace | None:
    right = []
    for frame in trace:
        if frame.subgraph == node.subgraph:
            inputs = node.inputs(frame.values)
            if inputs is None or not (
                results := stored_results(node.op, node.operands, node.results, inputs)
            ):
                return None
            frame = frame.with_values(dict(zip(node.op.outputs, results, strict=True)))
        right.append(frame)
    return right
