"""The values that a run gave a model's tensors."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from comparator.tensors.diff import identical, report_tensor
from comparator.verdict.nodes import FlatModel, Node
from generators.case import Invocation
from generators.graph.cutting import boundary, cut, with_supporters, with_weights
from generators.graph.elements import Array
from generators.graph.model import Graph

Outputs = list[list[Array]]
"""For each invocation, the outputs in order."""
Expected = Sequence[Sequence[Array | None]]
"""The same, with None for an output whose values are undefined."""


class Frame(NamedTuple):
    """The known tensors of one invocation."""

    subgraph: int
    signature: str | None
    values: dict[int, Array]

    def with_values(self, more: Mapping[int, Array]) -> "Frame":
        return Frame(self.subgraph, self.signature, {**self.values, **more})

    def without(self, tensors: Collection[int]) -> "Frame":
        kept = {index: values for index, values in self.values.items() if index not in tensors}
        return Frame(self.subgraph, self.signature, kept)


Trace = list[Frame]


def trace_of(
    graph: Graph,
    invocations: Sequence[Invocation],
    outputs: Expected | None = None,
    extra: Mapping[int, Sequence[int]] | None = None,
) -> Trace:
    """The inputs, and the outputs of a run: the model's own, followed by each subgraph's `extra` tensors."""
    trace = []
    for invocation, arrays in zip(invocations, outputs or [()] * len(invocations), strict=True):
        number = graph.entry_index(invocation.signature)
        subgraph = graph.subgraphs[number]
        values = dict(zip(subgraph.inputs, invocation.inputs, strict=True))
        for tensor, array in zip([*subgraph.outputs, *(extra or {}).get(number, ())], arrays, strict=False):
            if array is not None:
                values.setdefault(tensor, array)
        trace.append(Frame(number, invocation.signature, values))
    return trace


def outputs_of(graph: Graph, trace: Trace) -> Outputs:
    return [[frame.values[index] for index in graph.subgraphs[frame.subgraph].outputs] for frame in trace]


def frames_of(node: Node, trace: Trace) -> Trace:
    return [frame for frame in trace if frame.subgraph == node.subgraph]


def frames_by_subgraph(trace: Trace) -> dict[int, Trace]:
    grouped: dict[int, Trace] = defaultdict(list)
    for frame in trace:
        grouped[frame.subgraph].append(frame)
    return grouped


def agree(model: FlatModel, first: Trace, second: Trace, exactly: bool = False) -> bool:
    """Whether the outputs of two runs are MATCHED, or the same in every bit. Random and undefined ones aside."""
    for ours, theirs in zip(first, second, strict=True):
        subgraph = model.graph.subgraphs[ours.subgraph]
        for index in subgraph.outputs:
            a, b, place = ours.values.get(index), theirs.values.get(index), (ours.subgraph, index)
            if a is None or b is None or place in model.random_places or place in model.ignored:
                continue
            if not identical(a, b) and (
                exactly or not report_tensor(index, subgraph.tensors[index], a, b).matched
            ):
                return False
    return True


class CutModel(NamedTuple):
    """Some operators as a model of their own, and a trace's inputs to it."""

    graph: Graph
    invocations: list[Invocation]
    results: Sequence[int]
    """The tensors that its outputs stand for."""


def part_of(
    graph: Graph, nodes: Sequence[Node], frames: Trace, wanted: Sequence[int] | None = None
) -> CutModel:
    """`frames` are those of the operators' subgraph. There are no invocations if an input is not known."""
    subgraph = graph.subgraphs[nodes[0].subgraph]
    indices = with_weights(subgraph, (node.index for node in nodes))
    taken, given = boundary(subgraph, with_supporters(subgraph, indices))
    given = [i for i in given if i not in subgraph.unpacked_weights] if wanted is None else list(wanted)
    if any(index not in frame.values for frame in frames for index in taken):
        frames = []
    first = frames[0].values if frames else {}
    shapes = {i: first[i].shape for i in taken if i in first and first[i].shape != subgraph.tensors[i].shape}
    if shapes:
        shapes |= {i: first[i].shape for i in given if i in first}
    invocations = [Invocation(tuple(frame.values[index] for index in taken)) for frame in frames]
    return CutModel(cut(graph, indices, nodes[0].subgraph, taken, given, shapes), invocations, given)
