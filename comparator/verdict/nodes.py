"""A model as it is judged: its operators in running order, with composites replaced by their decompositions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from generators.graph.cutting import reachable, with_main
from generators.graph.elements import HANDLE_TYPES, Array, byte_size
from generators.graph.exposing import all_inner_tensors, entry_subgraphs
from generators.graph.inlining import Origin, inline_composites
from generators.graph.model import Graph, Subgraph, Tensor
from generators.operators import Arithmetic, Site, Undefined, compute, describe, store

Place = tuple[int, int]
"""A subgraph, and a tensor of it."""

_MOST_LISTED = 5
_LARGE_ACTIVATIONS = 32 << 20
_LARGE_WEIGHTS = 16 << 20


class Node:
    """An operator in its place. `origin` is where the user's model has it."""

    def __init__(
        self,
        graph: Graph,
        subgraph: int,
        index: int,
        origin: Origin | None = None,
        composite: str | None = None,
        ignored: Collection[Place] = (),
        composite_at: tuple[int, int] | None = None,
    ) -> None:
        self.subgraph, self.index = subgraph, index
        self.composite, self.composite_at = composite, composite_at
        self.origin = origin or Origin(subgraph, index)
        self.home = home = graph.subgraphs[subgraph]
        self.op = op = home.operators[index]
        self.site = Site.of(home, op, graph)
        self.operands, self.results = self.site.operands, self.site.results
        self.info = describe(op)
        self.activations = [
            i
            for i, tensor in zip(op.outputs, self.results, strict=True)
            if tensor.is_activation and i not in home.unpacked_weights and (subgraph, i) not in ignored
        ]
        """The results that are judged. Weights that are only unpacked count as part of their reader."""
        calls = len(graph.subgraphs) > 1 and op.called_subgraphs
        called = [graph.subgraphs[n] for n in reachable(graph, Subgraph((), (op,), (), ()))] if calls else []
        touched = (*self.operands, *self.results, *(tensor for each in called for tensor in each.tensors))
        self.holds_state = any(tensor and tensor.is_variable for tensor in touched)
        self.shares_state = any(tensor and tensor.type in HANDLE_TYPES for tensor in touched)
        """It reaches a resource, which other operators may change."""
        runs = (op, *(inner for each in called for inner in each.operators))
        self.is_random = any(describe(each).arithmetic is Arithmetic.RANDOM for each in runs)

    def __str__(self) -> str:
        where = f" of subgraph {self.origin.subgraph}" if self.origin.subgraph else ""
        inside = f", in {self.composite}" if self.composite else ""
        return f"operator {self.origin.operator} ({self.op.name}){where}{inside}"

    def inputs(self, known: Mapping[int, Array]) -> list[Array | None] | None:
        """The values of its operands, unless one is not known.

        Omitted operands and state are None, and so are tables and packed weights, which kernels read bit by bit.
        """
        values: list[Array | None] = []
        for index, tensor in zip(self.op.inputs, self.operands, strict=True):
            value = known.get(index)
            is_needed = (
                value is None and tensor is not None and not (tensor.is_variable or self._is_lazy(tensor))
            )
            if is_needed and (value := self._weights(index)) is None:
                return None
            values.append(value)
        return values

    def _weights(self, index: int) -> Array | None:
        if self.info.narrow and index in self.home.unpacked_weights:
            packed = self.home.tensors[self.home.operators[self.home.producers[index]].inputs[0]]
            # A lookup widens only the rows that it reads.
            if packed.type == "float16" and packed.data is not None:
                return packed.value
        return _constant(self.home, index)

    def _is_lazy(self, tensor: Tensor) -> bool:
        if tensor.data is None or len(tensor.shape) < 2 or not self.results:
            return False
        if tensor.quantization:
            return bool(self.info.narrow) or self.results[0].type == "float32"
        return bool(self.info.narrow) and "float" in tensor.type


def _constant(subgraph: Subgraph, index: int) -> Array | None:
    tensor = subgraph.tensors[index]
    if index not in subgraph.unpacked_weights:
        return np.empty(tensor.shape, tensor.dtype) if 0 in tensor.shape else tensor.value
    op = subgraph.operators[subgraph.producers[index]]
    packed = _constant(subgraph, op.inputs[0])
    try:
        return store(tensor, compute(Site.of(subgraph, op), [packed], np.float32)[0])
    except Undefined:
        return None


def nodes_of(graph: Graph) -> list[Node]:
    """The operators of every subgraph that an invocation can enter, with composites left whole."""
    return [
        Node(graph, subgraph, index)
        for subgraph in entry_subgraphs(graph)
        for index in range(len(graph.subgraphs[subgraph].operators))
    ]


class FlatModel:
    """`numbers` are the indices that its subgraphs have in the user's model, if it is only a part of that."""

    def __init__(self, original: Graph, ignored: Collection[Place] = (), numbers: Sequence[int] = ()) -> None:
        self.original, self.ignored = original, ignored
        self._numbers = numbers or range(len(original.subgraphs))
        self.graph, origins = inline_composites(original)
        self.nodes = [
            Node(
                self.graph,
                subgraph,
                index,
                origin._replace(subgraph=self._numbers[origin.subgraph]),
                None
                if origin.composite is None
                else original.subgraphs[subgraph].operators[origin.composite].name,
                ignored,
                None if origin.composite is None else (self._numbers[subgraph], origin.composite),
            )
            for subgraph, own in origins.items()
            for index, origin in enumerate(own)
        ]
        self.by_subgraph: dict[int, list[Node]] = {subgraph: [] for subgraph in origins}
        for node in self.nodes:
            self.by_subgraph[node.subgraph].append(node)
        self.inner = all_inner_tensors(self.graph)
        """For each entry subgraph, the intermediate tensors."""
        self.places: list[Place] = [(n, tensor) for n, tensors in self.inner.items() for tensor in tensors]

    def called(self, number: int) -> "FlatModel":
        """A subgraph that an operator calls, as a model of its own."""
        main = self.original.subgraphs[number]
        numbers = [self._numbers[each] for each in (number, *reachable(self.original, main))]
        return FlatModel(with_main(self.original, main), (), numbers)

    def composite_of(self, node: Node) -> Node:
        """The composite that holds an operator, as an operator of the original model."""
        index = node.origin.composite
        assert index is not None
        return Node(self.original, node.subgraph, index, Origin(self._numbers[node.subgraph], index))

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The bytes of its activations, and of its weights."""
        tensors = [tensor for subgraph in self.graph.subgraphs for tensor in subgraph.tensors]
        activations = sum(byte_size(each.type, each.shape) for each in tensors if each.is_activation)
        return activations, sum(len(each.data) for each in tensors if each.data is not None)

    @cached_property
    def is_large(self) -> bool:
        """Whether the reference takes so long, and its tensors so much memory, that it should run only if needed."""
        activations, weights = self.sizes
        return activations > _LARGE_ACTIVATIONS or weights > _LARGE_WEIGHTS

    @cached_property
    def random_places(self) -> set[Place]:
        """The tensors whose values depend on a random draw, also by way of state."""
        places: set[Place] = set()
        is_in_state = False
        for node in self.nodes * 2 if any(node.is_random for node in self.nodes) else ():
            is_fed = any((node.subgraph, index) in places for index in node.op.inputs)
            if node.is_random or is_fed or (is_in_state and node.shares_state):
                places.update((node.subgraph, index) for index in node.activations)
                is_in_state = is_in_state or node.shares_state
        return places


def listed(nodes: Sequence[Node]) -> str:
    more = f" and {len(nodes) - _MOST_LISTED} more" if len(nodes) > _MOST_LISTED else ""
    return ", ".join(map(str, nodes[:_MOST_LISTED])) + more


def by_subgraph(places: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    grouped: dict[int, list[int]] = {}
    for subgraph, index in places:
        grouped.setdefault(subgraph, []).append(index)
    return grouped


def groups_of(nodes: Sequence[Node], hidden: Collection[Place]) -> list[list[Node]]:
    """The operators, grouped by the hidden tensors that join them; groups and members in running order."""
    writer: dict[Place, Node] = {}
    joined_to: dict[Node, Node] = {}

    def last_of(node: Node) -> Node:
        while (further := joined_to.get(node)) is not None:
            joined_to[node] = joined_to.get(further, further)
            node = further
        return node

    for node in nodes:
        for index in node.op.inputs:
            if (source := writer.get((node.subgraph, index))) and (last := last_of(source)) is not node:
                joined_to[last] = node
        writer.update({(node.subgraph, i): node for i in node.op.outputs if (node.subgraph, i) in hidden})
    groups: dict[Node, list[Node]] = {node: [] for node in nodes if node not in joined_to}
    for node in nodes:
        groups[last_of(node)].append(node)
    return list(groups.values())
