"""Elements that an operator leaves unwritten hold whatever was in memory, and must not be compared."""

from collections.abc import Sequence
from typing import TypeVar

from generators.graph.elements import Array
from generators.graph.model import Subgraph
from generators.operators.table import describe

_V = TypeVar("_V", bound=Array | None)


def with_unused_zeroed(subgraph: Subgraph, outputs: Sequence[_V]) -> list[_V | Array]:
    """A subgraph's outputs, with zeros in the elements that mean nothing."""
    zeroed: dict[int, Array] = {}
    for place in {subgraph.producers[index] for index in subgraph.outputs if index in subgraph.producers}:
        if zero := describe(op := subgraph.operators[place]).zero_unused:
            values = {i: v for i, v in zip(subgraph.outputs, outputs, strict=False) if v is not None}
            if values.keys() >= set(op.outputs):
                zeroed.update(zip(op.outputs, zero(op, [values[i] for i in op.outputs]), strict=True))
    if not zeroed:
        return list(outputs)
    changed = [zeroed.get(index, value) for index, value in zip(subgraph.outputs, outputs, strict=False)]
    return [*changed, *outputs[len(changed) :]]
