"""A subgraph as an engine like TinyEngine lowers it, with some chains of operators fused into one layer.

Chains are matched on data flow. A tensor inside a layer is never stored, so nothing else may read it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from generators.graph.model import OMITTED, Operator, Subgraph

Chain = tuple[int, ...]


class EngineLayer(NamedTuple):
    name: str
    operators: Chain


def engine_layers(subgraph: Subgraph) -> list[EngineLayer]:
    """Every operator in exactly one layer, in an order in which the layers can run."""
    layers: list[EngineLayer] = []
    fused: set[int] = set()
    for index, op in enumerate(subgraph.operators):
        if index not in fused:
            layer = next(
                (each for each in _fusions_from(subgraph, index) if fused.isdisjoint(each.operators)),
                EngineLayer(op.name, (index,)),
            )
            fused.update(layer.operators)
            layers.append(layer)
    return sorted(layers, key=lambda layer: max(layer.operators))


def fused_layer_name(subgraph: Subgraph, operators: Sequence[int]) -> str | None:
    """The fused layer that holds two or more of these operators."""
    for layer in engine_layers(subgraph):
        if len(set(operators).intersection(layer.operators)) > 1:
            return layer.name
    return None


def _fusions_from(subgraph: Subgraph, first: int) -> Iterator[EngineLayer]:
    for name, types, applies in _FUSIONS:
        chain = _chain(subgraph, first, types)
        if chain and applies(subgraph, *(subgraph.operators[index] for index in chain)):
            yield EngineLayer(name, chain)


def _chain(subgraph: Subgraph, first: int, types: Sequence[str]) -> Chain | None:
    """Operators of these types, each the only reader of the one before it."""
    chain = [first]
    for type in types:
        op = subgraph.operators[chain[-1]]
        if op.type != type or len(op.inputs) < 2 or OMITTED in op.inputs[:2] or len(op.outputs) != 1:
            return None
        if len(chain) < len(types):
            readers = subgraph.readers.get(op.outputs[0], [])
            if len(readers) != 1 or op.outputs[0] in subgraph.outputs:
                return None
            chain.append(readers[0])
    return tuple(chain)


def _second_operand(subgraph: Subgraph, op: Operator) -> list[int]:
    """The paddings, permutation or axes of an operator; none unless they are constant."""
    tensor = subgraph.tensors[op.inputs[1]]
    values = tensor.value if tensor.type in ("int32", "int64") else None
    return [] if values is None else list(values.ravel().tolist())


def _pads_the_image(subgraph: Subgraph, pad: Operator, convolution: Operator) -> bool:
    """A convolution can take over the padding of its input's height and width, and of nothing else."""
    paddings = _second_operand(subgraph, pad)
    return (
        pad.outputs[0] not in convolution.inputs[1:]
        and len(paddings) == 8
        and not any(paddings[:2] + paddings[6:])
        and min(paddings) >= 0
    )


def _gates_a_feature_map(subgraph: Subgraph, add: Operator, scale: Operator, gate: Operator) -> bool:
    """(x + constant) * constant is a hard sigmoid, which then multiplies a computed tensor."""
    constants = [
        sum(subgraph.tensors[i].data is not None for i in op.inputs[:2]) for op in (add, scale, gate)
    ]
    return constants == [1, 1, 0] and gate.inputs[0] != gate.inputs[1]


def _averages_two_axes(subgraph: Subgraph, transpose: Operator, first: Operator, second: Operator) -> bool:
    """Each MEAN takes away a different one of the four axes."""
    first_axis, second_axis = _second_operand(subgraph, first), _second_operand(subgraph, second)
    if len(_second_operand(subgraph, transpose)) != 4 or len(first_axis) != 1 or len(second_axis) != 1:
        return False
    return not first.options.get("keep_dims") or first_axis[0] % 4 != second_axis[0] % 4


_FUSIONS: tuple[tuple[str, tuple[str, ...], Callable[..., bool]], ...] = (
    ("PADDED_CONV_2D", ("PAD", "CONV_2D"), _pads_the_image),
    ("PADDED_DEPTHWISE_CONV_2D", ("PAD", "DEPTHWISE_CONV_2D"), _pads_the_image),
    ("SQUEEZE_AND_EXCITE", ("ADD", "MUL", "MUL"), _gates_a_feature_map),
    ("MEAN_2D", ("TRANSPOSE", "MEAN", "MEAN"), _averages_two_axes),
)
