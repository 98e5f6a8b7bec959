"""Gets the intermediate tensors out of a black box, in the least intrusive way that works."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from comparator.tensors.diff import identical
from comparator.verdict.candidate import Candidate
from comparator.verdict.checking import Checker
from comparator.verdict.evidence import CaptureMode
from comparator.verdict.nodes import FlatModel, Node, Place, groups_of
from comparator.verdict.trace import Trace, frames_of, trace_of
from generators.case import Invocation
from generators.graph.elements import Array
from generators.graph.exposing import expose
from generators.graph.model import Graph, Shape


class Band(NamedTuple):
    """The tensors that stay hidden in a run."""

    hidden: frozenset[Place] = frozenset()
    keeps_composites: bool = False


NONE_HIDDEN = Band()


def composite_band(model: FlatModel) -> Band:
    """Hides the tensors inside composites, and keeps those whole, so that the candidate's kernels for them run."""
    own = [len(subgraph.tensors) for subgraph in model.original.subgraphs]
    return Band(frozenset((n, index) for n, index in model.places if index >= own[n]), keeps_composites=True)


Upcoming = tuple[Sequence[Invocation], Band]
"""A run that is likely to be the next."""


class _Instrumented(NamedTuple):
    graph: Graph
    extra: dict[int, list[int]]
    """For each subgraph, the tensors that follow its own outputs."""
    copied: dict[Place, Shape]


class Captured(NamedTuple):
    trace: Trace
    filled_in: Collection[Node] = ()
    """The operators that cannot run on their own, whose results are the right ones and not the candidate's."""


class Capture:
    def __init__(self, candidate: Candidate, checker: Checker) -> None:
        self._candidate, self._checker, self._model = candidate, checker, checker.model
        self._models: dict[object, Graph] = {}
        self._width = 1 << max(len(self._model.places).bit_length() - 1, 0)
        self._ready: dict[Invocation, Captured] = {}
        self._begun: dict[object, _Instrumented] = {}

    def run(
        self,
        mode: CaptureMode,
        invocations: Sequence[Invocation],
        untouched: Trace | None,
        band: Band = NONE_HIDDEN,
        batch: Sequence[Sequence[Invocation]] = (),
        upcoming: Upcoming | None = None,
    ) -> Captured | None:
        """The candidate's values for all but the hidden tensors; None if this mode fails.

        Cut models run the later sets of the `batch` too, so that each is loaded once. Of a large model, the
        `upcoming` run goes on while the caller checks this one.
        """
        model = self._model
        if mode >= CaptureMode.SEGMENTS and not band.keeps_composites:
            return self._in_parts(mode, invocations, untouched, band.hidden, batch)
        begun = self._begun.pop((mode, invocations[0], band), None)
        graph, extra, copied = begun or self._instrumented(mode, invocations, band)
        if (outputs := self._candidate.attempt(graph, invocations)) is None:
            return None
        if upcoming and model.is_large and mode < CaptureMode.SEGMENTS:
            begun = self._instrumented(mode, *upcoming)
            self._begun = {(mode, upcoming[0][0], upcoming[1]): begun}
            self._candidate.begin(begun.graph, upcoming[0])
        trace = trace_of(model.graph, invocations, outputs, extra)
        for frame in trace if copied else ():
            for index, values in frame.values.items():
                if copied.get((frame.subgraph, index)) == () and values.shape == (1,):
                    frame.values[index] = values.reshape(())
        return Captured(trace)

    def _instrumented(
        self, mode: CaptureMode, invocations: Sequence[Invocation], band: Band
    ) -> _Instrumented:
        model = self._model
        extra = {n: [t for t in tensors if (n, t) not in band.hidden] for n, tensors in model.inner.items()}
        copied = self._shapes(invocations) if mode is CaptureMode.COPIES else {}
        # A worker keeps a model loaded for as long as it is given the same object.
        key = band, *copied.items()
        if key not in self._models:
            # A scalar is copied to a vector of one, since CompiledModel refuses some scalars as outputs.
            shapes = {place: shape or (1,) for place, shape in copied.items()}
            graph = model.original if band.keeps_composites else model.graph
            self._models[key] = expose(graph, extra, shapes)
        return _Instrumented(self._models[key], extra, copied)

    def _shapes(self, invocations: Sequence[Invocation]) -> dict[Place, Shape]:
        """A copy is a RESHAPE, so only a tensor that has one known shape throughout the run can be copied."""
        graph = self._model.graph
        tensors = {(n, index): graph.subgraphs[n].tensors[index] for n, index in self._model.places}
        shapes = {place: {t.shape} for place, t in tensors.items() if -1 not in (t.shape_signature or ())}
        reference = self._checker.reference
        if reference.exposes or len(shapes) < len(tensors):
            seen: dict[Place, set[Shape]] = {}
            for frame in getattr(reference.exposing().run(invocations), "trace", ()):
                for index, values in frame.values.items():
                    seen.setdefault((frame.subgraph, index), set()).add(values.shape)
            shapes |= {place: own for place, own in seen.items() if place in tensors}
        known = {place: min(own) for place, own in shapes.items() if len(own) == 1}
        # With its one open dimension left open, a copy also loads at the declared size, and serves every other.
        return known | {
            place: t.shape_signature
            for place, t in tensors.items()
            if t.shape_signature
            and t.shape_signature.count(-1) == 1
            and _all_fit(shapes.get(place, ()), t.shape_signature)
        }

    def _in_parts(
        self,
        mode: CaptureMode,
        invocations: Sequence[Invocation],
        untouched: Trace | None,
        hidden: Collection[Place],
        batch: Sequence[Sequence[Invocation]],
    ) -> Captured | None:
        model, sets = self._model, [invocations]
        if mode is CaptureMode.SEGMENTS and not hidden:
            if invocations[0] in self._ready:
                return self._ready.pop(invocations[0])
            if invocations in batch and not (model.is_large or model.graph.is_stateful):
                later = batch[batch.index(invocations) + 1 :]
                sets += [each for each in later if _input_shapes(each) == _input_shapes(invocations)]
        trace = trace_of(model.graph, [each for own in sets for each in own])
        groups = [
            each
            for each in groups_of(model.nodes, hidden)
            if each[-1].activations and frames_of(each[-1], trace)
        ]
        filled_in, start, usual_width = set(), 0, self._width
        while start < len(groups):
            count = self._segment_length(groups[start:]) if mode is CaptureMode.SEGMENTS else 1
            nodes = [node for group in groups[start : start + count] for node in group]
            wanted = [i for node in nodes for i in node.activations if (node.subgraph, i) not in hidden]
            frames, after = frames_of(nodes[0], trace), None
            if not any(node.shares_state for node in nodes):
                after = self._candidate.run_alone(model.graph, nodes, frames, wanted)
            if after and not (untouched and self._repeats_whole_model(nodes[-1], after, untouched)):
                results = [frame.values for frame in after]
                usual_width = self._width if count > 1 and not start else usual_width
            elif count > 1:
                self._width //= 2
                continue
            elif not hidden and (right := self._right_results(nodes[0], trace, invocations)):
                results = right
                filled_in.add(nodes[0])
                # This operator explains the refusals, and not the number of outputs.
                self._width = usual_width
            else:
                return None
            for frame, values in zip(frames, results, strict=True):
                frame.values.update({index: values[index] for index in wanted})
            start += count
        if len(filled_in) == len(groups):
            return None
        size = len(invocations)
        self._ready |= {
            own[0]: Captured(trace[n * size :][:size], filled_in) for n, own in enumerate(sets) if n
        }
        return Captured(trace[:size], filled_in)

    def _segment_length(self, groups: Sequence[Sequence[Node]]) -> int:
        first, outputs = groups[0][-1], 0
        for count, group in enumerate(groups):
            outputs += len(group[-1].activations)
            is_apart = group[-1].subgraph != first.subgraph or group[-1].shares_state or first.shares_state
            if count and (is_apart or outputs > self._width):
                return count
        return len(groups)

    def _repeats_whole_model(self, last: Node, after: Trace, untouched: Trace) -> bool:
        """A candidate with the model compiled in gives that model's output, whatever it is asked to run."""
        given, whole = after[0].values.get(last.activations[0]), frames_of(last, untouched)[0].values
        return (
            given is not None
            and given.shape != last.results[0].shape
            and any(
                i in whole and identical(given, whole[i]) for i in {*last.home.outputs} - {*last.activations}
            )
        )

    def _right_results(
        self, node: Node, trace: Trace, invocations: Sequence[Invocation]
    ) -> list[dict[int, Array]] | None:
        if node.shares_state:
            right = frames_of(node, getattr(self._checker.reference.run(invocations), "trace", []))
            results = [frame.values for frame in right]
        else:
            expectations = self._checker.expectations(node, trace) or []
            results = [{index: each.stored() for index, each in own.items()} for own in expectations]
        return results if results and all(each.keys() >= {*node.activations} for each in results) else None


def _all_fit(shapes: Collection[Shape], signature: Shape) -> bool:
    return all(
        len(shape) == len(signature)
        and all(size and fixed in (-1, size) for size, fixed in zip(shape, signature, strict=True))
        for shape in shapes
    )


def _input_shapes(invocations: Sequence[Invocation]) -> list[object]:
    return [(each.signature, [values.shape for values in each.inputs]) for each in invocations]
