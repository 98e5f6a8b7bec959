"""Where LiteRT's reference kernels are known to be wrong. Each row is proved by a spec or a test."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from comparator.verdict.bounds.hybrid import is_hybrid
from comparator.verdict.nodes import Node
from generators.graph.elements import Array
from generators.graph.model import Graph
from generators.operators import OPERATORS, Arithmetic
from generators.operators.description import Values

LITERT_FAMILY = ("litert-ref", "litert-opt", "litert-cpu", "xnnpack", "tensorflow")


class KnownFault(NamedTuple):
    operators: tuple[str, ...]
    what: str
    applies: Callable[[Node], bool]
    strikes: Callable[[Node, Values, Sequence[Array]], bool] | None = None
    """Whether these inputs and results of the reference may show it; None if nearly all do."""


def _is_float(node: Node) -> bool:
    return node.operands[0] is not None and node.operands[0].type == "float32"


def _is_quantized(node: Node) -> bool:
    return node.operands[0] is not None and node.operands[0].quantization is not None


def _has_extreme_scale(node: Node) -> bool:
    return any(t and t.quantization and not 1 / 256 <= t.quantization.scale[0] < 1 for t in node.operands)


def _has_one_weight_scale(node: Node) -> bool:
    return is_hybrid(node.site) and any(
        t and t.quantization and t.quantization.scale.size == 1 for t in node.operands
    )


def _has_batched_weights(node: Node) -> bool:
    return is_hybrid(node.site) and any(
        t and t.quantization and math.prod(t.shape[:-2]) > 1 for t in node.operands
    )


def _has_int8_state(node: Node) -> bool:
    return any(t and t.is_variable and t.type == "int8" for t in node.operands)


def _merges_batches(node: Node) -> bool:
    options, x = node.op.options, node.operands[0]
    return (
        not options.get("time_major")
        and bool(options.get("merge_outputs"))
        and bool(x and x.shape[:1] > (1,))
    )


def _has_auxiliary_batches(node: Node) -> bool:
    return not node.op.options.get("time_major") and any(node.operands[9:])


def _has_hybrid_auxiliary(node: Node) -> bool:
    return any(t and t.quantization for t in node.operands[10:])


def _gives_largest_float(node: Node, inputs: Values, results: Sequence[Array]) -> bool:
    extremes = (reduce(results[0], axis=None, initial=0) for reduce in (np.fmin.reduce, np.fmax.reduce))
    return any(abs(extreme) == np.finfo(np.float32).max for extreme in extremes)


def _is_beyond_int32(node: Node, inputs: Values, results: Sequence[Array]) -> bool:
    parameters = node.results[0].quantization
    return parameters is not None and bool(
        (np.abs(np.asarray(inputs[0])) >= 2.0**30 * parameters.scale.min()).any()
    )


def _has_nan(node: Node, inputs: Values, results: Sequence[Array]) -> bool:
    return bool(np.isnan(np.asarray(inputs[0])).any())


def _may(node: Node, inputs: Values, results: Sequence[Array]) -> bool:
    return True


_CLAMPING = (
    "ADD", "SUB", "MUL", "DIV", "FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D",
    "CONV_3D_TRANSPOSE", "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D", "REDUCE_MAX", "REDUCE_MIN",
)  # fmt: skip
_COMPARISONS = tuple(name for name, info in OPERATORS.items() if info.compares)

KNOWN_FAULTS = (
    KnownFault(("LOCAL_RESPONSE_NORMALIZATION",), "leaves the last channel out of the window", _is_float),
    KnownFault(("REDUCE_MAX", "REDUCE_MIN"), "drops a NaN", _is_float, _has_nan),
    KnownFault(_CLAMPING, "gives the largest float for an infinite result", _is_float, _gives_largest_float),
    KnownFault(("QUANTIZE",), "does not saturate a value beyond the range of int32", _is_float, _is_beyond_int32),
    KnownFault(("DIV",), "saturates where a small dividend's quotient rounds to zero", _is_quantized, _may),
    KnownFault(_COMPARISONS, "misreads scales of 1 or more, or below 1/256", _has_extreme_scale, _may),
    KnownFault(("DEPTHWISE_CONV_2D",), "reads past the end of a hybrid layer's one scale", _has_one_weight_scale),
    KnownFault(("BATCH_MATMUL",), "is wrong where hybrid weights have batches", _has_batched_weights),
    KnownFault(("SVDF",), "takes an int8 state for int16, and writes past its end", _has_int8_state),
    KnownFault(("BIDIRECTIONAL_SEQUENCE_LSTM",), "reads the state of later batches past its end", _merges_batches),
    KnownFault(("BIDIRECTIONAL_SEQUENCE_RNN",), "reads the main input for the auxiliary one", _has_auxiliary_batches),
    KnownFault(("BIDIRECTIONAL_SEQUENCE_RNN",), "is wrong with hybrid auxiliary weights", _has_hybrid_auxiliary),
)  # fmt: skip
_AT_RISK = {name for fault in KNOWN_FAULTS for name in fault.operators}


def possible_faults(node: Node) -> list[KnownFault]:
    if node.op.type not in _AT_RISK or not node.operands or not node.results:
        return []
    return [fault for fault in KNOWN_FAULTS if node.op.type in fault.operators and fault.applies(node)]


def may_overwrite_shared_buffer(graph: Graph) -> bool:
    """Behind two operators that only rename a buffer, LiteRT may work in place on one that is still to be read.

    It never does so on an output, so a run with every tensor exposed is right.
    """
    return any(
        len(subgraph.readers.get(index, ())) > 1
        for subgraph in graph.subgraphs
        for op in subgraph.operators
        if op.type in ("RESHAPE", "EXPAND_DIMS", "SQUEEZE", "BITCAST")
        for index in (*op.inputs[:1], *op.outputs)
    )


def known_fault(node: Node, inputs: Values, results: Sequence[Array]) -> KnownFault | None:
    striking = (f for f in possible_faults(node) if not f.strikes or f.strikes(node, inputs, results))
    return next(striking, None)


def fault_out_of_reach(graph: Graph, entered: Sequence[Node]) -> str | None:
    """A sure fault at an operator whose results cannot be replaced: one with state, or in a called subgraph."""
    entries = {node.subgraph for node in entered}
    called = [
        Node(graph, number, index)
        for number, subgraph in enumerate(graph.subgraphs)
        for index, op in enumerate(subgraph.operators)
        if number not in entries and op.type in _AT_RISK
    ]
    for node in (*(each for each in entered if each.info.arithmetic is Arithmetic.RECURRENT), *called):
        for fault in possible_faults(node):
            if fault.strikes is None:
                return f"the reference is wrong at {node}: it {fault.what}"
    return None
