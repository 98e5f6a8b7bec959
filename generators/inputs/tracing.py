"""Follows what operators require of their operands back to the model's inputs."""

import math
from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from generators.graph.elements import FLOAT_TYPES
from generators.graph.model import Graph, Operator, Subgraph, Tensor
from generators.inputs.limits import Limits, operand_limits
from generators.operators import Arithmetic, Domain, KernelError, Site, apply_kernel, describe

ByPosition = Iterator[tuple[int, Limits]]

# The position of the side that is smaller while the loop goes on.
_LOOP_TESTS = {"LESS": 0, "LESS_EQUAL": 0, "NOT_EQUAL": 0, "GREATER": 1, "GREATER_EQUAL": 1}
_LOOP_START = Limits(0.5, 1)
_LOOP_ROUNDS = Limits(2, 6)

_traced: WeakKeyDictionary[Graph, dict[int, Mapping[int, Limits]]] = WeakKeyDictionary()


def input_limits(graph: Graph, subgraph: int) -> Mapping[int, Limits]:
    """For those inputs of a subgraph that cannot take every value, by position, the values that they can."""
    known = _traced.setdefault(graph, {})
    if subgraph not in known:
        known[subgraph] = _trace(graph, graph.subgraphs[subgraph], {}, tests_loop=False)
    return known[subgraph]


def _trace(
    graph: Graph, subgraph: Subgraph, of_inputs: Mapping[int, Limits], tests_loop: bool
) -> dict[int, Limits]:
    found: dict[int, Limits] = {}

    def require(index: int, limits: Limits) -> None:
        if index >= 0 and subgraph.tensors[index].data is None:
            if (
                not limits.is_uniform
                and np.broadcast(limits.low, limits.high).shape != subgraph.tensors[index].shape
            ):
                limits = limits.made_uniform()
            found[index] = found[index] & limits if index in found else limits

    for position, index in enumerate(subgraph.inputs):
        if position in of_inputs:
            require(index, of_inputs[position])
    for op in reversed(subgraph.operators):
        site = Site(op, subgraph.operands(op), subgraph.results(op))
        needs = [*_own(site), *_of_called(graph, op)]
        if tests_loop and op.type in _LOOP_TESTS and len(op.inputs) == 2:
            needs += _of_loop_test(site, found)
        for position, index in enumerate(op.outputs):
            if index in found:
                needs += _through(site, position, found[index])
        for position, limits in needs:
            if position < len(op.inputs):
                require(op.inputs[position], limits)
    return {position: found[index] for position, index in enumerate(subgraph.inputs) if index in found}


def _computed(site: Site) -> list[tuple[int, Tensor]]:
    return [
        (position, tensor) for position, tensor in enumerate(site.operands) if tensor and tensor.data is None
    ]


def _own(site: Site) -> ByPosition:
    info = describe(site.op)
    for position, tensor in _computed(site):
        if limits := operand_limits(info.operand(position), tensor, site):
            yield position, limits


def _of_called(graph: Graph, op: Operator) -> ByPosition:
    if op.type == "WHILE" and op.options:
        in_body = input_limits(graph, op.options["body_subgraph_index"])
        yield from _trace(
            graph, graph.subgraphs[op.options["cond_subgraph_index"]], in_body, tests_loop=True
        ).items()
        return
    for called in op.called_subgraphs:
        # An operator's own operands, such as a condition, come before those that it hands on.
        own = len(op.inputs) - len(graph.subgraphs[called].inputs)
        if own >= 0:
            yield from ((own + position, limits) for position, limits in input_limits(graph, called).items())


def _of_loop_test(site: Site, found: Mapping[int, Limits]) -> ByPosition:
    """A loop runs a few rounds, and no more than its counter can index."""
    smaller = _LOOP_TESTS[site.op.type]
    counter = found.get(site.op.inputs[smaller], Limits())
    yield smaller, _LOOP_START if site.type() in FLOAT_TYPES else Limits(0, 1)
    is_inclusive = site.op.type in ("LESS_EQUAL", "GREATER_EQUAL")
    yield 1 - smaller, _LOOP_ROUNDS & Limits(high=np.min(counter.high) + (not is_inclusive))


def _through(site: Site, result: int, limits: Limits) -> ByPosition:
    """What the operands must be for one of the results to be within limits."""
    info, computed = describe(site.op), _computed(site)
    data = [
        (position, tensor) for position, tensor in computed if info.operand(position).domain is Domain.ANY
    ]
    if info.keeps_quantization or info.keeps_values:
        yield from _through_move(site, result, limits, data)
    elif len(computed) == 1 and (undone := _undone(site, computed[0][0], limits)):
        yield computed[0][0], undone
    elif limits.is_bounded:
        if info.arithmetic in (Arithmetic.SUM, Arithmetic.ROUNDED, Arithmetic.PRODUCT):
            # Sums and products of zeros and ones make small indices, and those of ones small sizes.
            small = Limits(np.clip(np.max(limits.low), 0, 1), 1)
            yield from ((position, small) for position, tensor in data if tensor.type not in FLOAT_TYPES)
    elif limits.non_zero and info.keeps_non_zero:
        yield from ((position, Limits(non_zero=True)) for position, _ in data)
    elif info.keeps_sign and not (site.op.type == "MUL" and len(set(site.op.inputs)) == 1):
        yield from ((position, Limits(max(np.max(limits.low), limits.non_zero / 2))) for position, _ in data)


def _through_move(site: Site, result: int, limits: Limits, data: list[tuple[int, Tensor]]) -> ByPosition:
    made = site.results[result]
    if site.op.type == "CAST" and made.type not in FLOAT_TYPES:
        # Fractions are cut off.
        limits = limits._replace(low=np.ceil(np.maximum(limits.low, 1) if limits.non_zero else limits.low))
    for position, tensor in data:
        if limits.is_uniform:
            yield position, limits
        elif describe(site.op).keeps_order and math.prod(tensor.shape) == math.prod(made.shape):
            low, high = (
                np.broadcast_to(end, made.shape).reshape(tensor.shape) for end in (limits.low, limits.high)
            )
            yield position, limits._replace(low=low, high=high)
        else:
            yield position, _by_element(site, position, result, limits) or limits.made_uniform()


def _by_element(site: Site, position: int, result: int, limits: Limits) -> Limits | None:
    """Numbers one operand's elements and runs the operator, to see where each of them ends up."""
    info, shape = describe(site.op), site.shape(position)
    values = [
        tensor and (np.full(tensor.shape, -1) if info.operand(place).domain is Domain.ANY else tensor.value)
        for place, tensor in enumerate(site.operands)
    ]
    values[position] = np.arange(math.prod(shape)).reshape(shape)
    low, high = np.full(shape, -np.inf), np.full(shape, np.inf)
    try:
        sources = apply_kernel(site.op.type, values, **site.op.options)[result]
        taken = sources >= 0
        np.maximum.at(low.reshape(-1), sources[taken], np.broadcast_to(limits.low, sources.shape)[taken])
        np.minimum.at(high.reshape(-1), sources[taken], np.broadcast_to(limits.high, sources.shape)[taken])
    except (ValueError, IndexError, KernelError):
        return None
    return Limits(low, high, limits.non_zero)


def _undone(site: Site, position: int, limits: Limits) -> Limits | None:
    """The limits before a constant was added, subtracted or multiplied."""
    other = site.operand(1 - position) if site.op.type in ("ADD", "SUB", "MUL") and position < 2 else None
    if other is None or (value := other.value) is None or not value.size or limits.non_zero:
        return None
    constant: Any = (
        other.quantization.dequantize(value) if other.quantization else value.real.astype(np.float64)
    )
    constant = constant.flat[0] if np.ptp(constant) == 0 else constant
    if site.op.type == "MUL":
        if not np.all(constant):
            return None
        ends = limits.low / constant, limits.high / constant
    elif site.op.type == "ADD":
        ends = limits.low - constant, limits.high - constant
    elif position == 0:
        ends = limits.low + constant, limits.high + constant
    else:
        ends = constant - limits.low, constant - limits.high
    low, high = np.minimum(*ends), np.maximum(*ends)
    if np.ndim(low) and np.broadcast_shapes(low.shape, site.shape(position)) == site.shape(position):
        low, high = (np.broadcast_to(end, site.shape(position)) for end in (low, high))
    return Limits(low, high)
