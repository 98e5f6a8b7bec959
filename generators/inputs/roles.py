"""Which inputs of a transformer are its masks, positions, tokens and caches."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from generators.graph.elements import FLOAT_TYPES
from generators.graph.model import Graph, Signature, Subgraph, Tensor
from generators.inputs.uses import MASKED, Purpose, Use, UseTracer, attention_scores

# Names that mean the same in any model. Vaguer ones count only in a transformer.
_POSITION_NAMES = re.compile(r"input_pos|position_ids|cache_position")
_MASK_NAMES = re.compile(r"att(entio)?n_mask")


class Mask(NamedTuple):
    shown: float
    hidden: float


@dataclass(frozen=True)
class Roles:
    """The inputs of one signature, by their positions."""

    masks: dict[int, Mask] = field(default_factory=dict)
    positions: list[int] = field(default_factory=list)
    tokens: dict[int, int] = field(default_factory=dict)
    """With the size of the vocabulary."""
    token_types: list[int] = field(default_factory=list)
    ranges: list[int] = field(default_factory=list)
    """LiteRT-LM's `param_tensor`, which tells fused kernels what part of the cache is in use."""
    caches: dict[int, int] = field(default_factory=dict)
    """With the position of the output that holds the cache once it is updated."""


_found: WeakKeyDictionary[Graph, Mapping[int, Roles]] = WeakKeyDictionary()


def input_roles(graph: Graph, subgraph: int) -> Roles:
    """The roles in a subgraph that callers enter. In a model that is no transformer, there are usually none."""
    if graph not in _found:
        tracer, is_transformer = UseTracer(), _is_transformer(graph)
        entries = {0: None} | {each.subgraph: each for each in graph.signatures}
        _found[graph] = {
            index: _roles(
                graph.subgraphs[index],
                signature,
                tracer.of_inputs(graph, graph.subgraphs[index]),
                is_transformer,
            )
            for index, signature in entries.items()
        }
    return _found[graph][subgraph]


def port_names(subgraph: Subgraph, signature: Signature | None) -> tuple[list[str], list[str]]:
    """The inputs' and the outputs' names in lower case: the signature's, or else the tensors' own."""

    def names(indices: tuple[int, ...], given: Mapping[str, int]) -> list[str]:
        by_tensor = {index: name for name, index in given.items()}
        return [by_tensor.get(index, subgraph.tensors[index].name).lower() for index in indices]

    return (
        names(subgraph.inputs, signature.inputs if signature else {}),
        names(subgraph.outputs, signature.outputs if signature else {}),
    )


def _is_transformer(graph: Graph) -> bool:
    names = {op.name for op in graph.all_operators()}
    if any("attention" in name.lower() for name in names):
        return True
    return "SOFTMAX" in names and any(map(attention_scores, graph.subgraphs))


def _roles(
    subgraph: Subgraph, signature: Signature | None, uses: Mapping[int, Use], is_transformer: bool
) -> Roles:
    roles = Roles()
    names, output_names = port_names(subgraph, signature)
    namesakes = {name: position for position, name in enumerate(output_names)}
    has_tokens = is_transformer and any(use.purpose is Purpose.ROW for use in uses.values())
    for position, (name, tensor) in enumerate(zip(names, subgraph.input_tensors, strict=True)):
        use = uses.get(position)
        is_index = tensor.type in ("int32", "int64") and tensor.quantization is None
        output = namesakes.get(name, use.output if use and use.purpose is Purpose.CACHE else None)
        if is_index and _is_positions(name, tensor, use, is_transformer):
            roles.positions.append(position)
        elif is_index and name.endswith("param_tensor") and is_transformer:
            roles.ranges.append(position)
        elif is_index and use and use.purpose is Purpose.ROW:
            if is_transformer and (use.rows == 2 or (use.rows > 2 and re.search("type|segment", name))):
                roles.token_types.append(position)
            elif is_transformer:
                roles.tokens[position] = use.rows
        elif mask := _mask(name, tensor, use, has_tokens):
            roles.masks[position] = mask
        elif (
            not is_index
            and output is not None
            and _is_alike(tensor, subgraph.tensors[subgraph.outputs[output]])
        ):
            roles.caches[position] = output
    return roles


def _is_alike(first: Tensor, second: Tensor) -> bool:
    return (first.type, first.shape) == (second.type, second.shape)


def _is_positions(name: str, tensor: Tensor, use: Use | None, is_transformer: bool) -> bool:
    if not is_transformer:
        return bool(_POSITION_NAMES.search(name))
    # One number whose sine is taken may as well be a diffusion model's time step.
    is_rotary = use is not None and use.purpose is Purpose.ANGLE and max(tensor.shape, default=1) > 1
    is_written_at = use is not None and use.purpose is Purpose.POSITION
    return is_rotary or is_written_at or bool(re.search(r"(\b|_)pos(ition)?s?(\b|_)", name))


def _mask(name: str, tensor: Tensor, use: Use | None, has_tokens: bool) -> Mask | None:
    if tensor.dtype.kind not in "biu" and tensor.type not in FLOAT_TYPES:
        return None
    holds_reals = tensor.type in FLOAT_TYPES or tensor.quantization is not None
    if use and use.purpose in (Purpose.MASK, Purpose.ADDEND):
        # Features may be compared with a padding value, and a learnt bias is added to scores as a mask is.
        is_certain = use.purpose is Purpose.MASK and not (use.compared and holds_reals) and "bias" not in name
        if (is_certain or "mask" in name) and (holds_reals or use.hidden != MASKED):
            return Mask(use.shown, use.hidden)
    if _MASK_NAMES.search(name) or (has_tokens and "mask" in name):
        return Mask(0, MASKED) if holds_reals and len(tensor.shape) > 2 else Mask(1, 0)
    return None
