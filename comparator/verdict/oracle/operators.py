"""What one operator should give for the inputs that it had in a trace."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from comparator.verdict.bounds.floats import Amount, float_bound
from comparator.verdict.bounds.formats import is_real, working_type
from comparator.verdict.bounds.hybrid import hybrid_expectation, is_hybrid
from comparator.verdict.bounds.hybrid_layers import HybridWeights
from comparator.verdict.bounds.measuring import Expectation
from comparator.verdict.bounds.quantized import in_stored_units, step_bound
from comparator.verdict.nodes import Node
from comparator.verdict.trace import Trace
from generators.graph.elements import Array
from generators.graph.model import Tensor
from generators.operators import Arithmetic, Site, Undefined, compute
from generators.operators.description import Values

Expectations = dict[int, Expectation]
"""By tensor."""


def expect(
    site: Site, inputs: Values, precision: str, dtype: Any, obtained: Sequence[Array] | None = None
) -> Expectations | None:
    """The exact results of an operator that holds no state, computed in `dtype`, where NumPy has them."""
    try:
        return bounded_results(site, inputs, compute(site, inputs, dtype, obtained), precision)
    except Undefined:
        return None


def bounded_results(site: Site, inputs: Values, exact: Sequence[Array], precision: str) -> Expectations:
    return {
        index: _bounded(site, inputs, tensor, real, in_stored_units(tensor, real), precision)
        for index, tensor, real in zip(site.op.outputs, site.results, map(np.asarray, exact), strict=True)
    }


def expect_like(node: Node, results: Mapping[int, Array], precision: str) -> Expectations:
    """Another runtime's results, for an operator that NumPy cannot compute."""
    expectations = {}
    for index, tensor in zip(node.op.outputs, node.results, strict=True):
        if (value := results.get(index)) is not None:
            if tensor.quantization or is_real(tensor):
                value = value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)
            real = tensor.quantization.dequantize(value) if tensor.quantization else value
            expectations[index] = _bounded(node.site, None, tensor, real, value, precision)
    return expectations


def _bounded(
    site: Site, inputs: Values | None, tensor: Tensor, real: Array, value: Array, precision: str
) -> Expectation:
    bound: Amount = 0.0
    working = working_type(tensor, precision)
    if tensor.quantization:
        bound = step_bound(site, tensor, value)
        if precision != "fp32":
            # Such hardware computes a quantised operator in its short floats too.
            bound = bound + float_bound(site, inputs, real, working) / tensor.quantization.along(real.ndim)[0]
    elif is_real(tensor):
        bound = float_bound(site, inputs, value, working)
    return Expectation(tensor, value, float(bound) if np.ndim(bound) == 0 else bound, inputs is not None)


def exact_dtype(node: Node) -> Any:
    """float32 is as good as exact for values that are only moved, and for sums that end in eight bits."""
    is_narrow = all(each.quantization and each.dtype.itemsize == 1 for each in node.results)
    if node.info.arithmetic in (Arithmetic.DOT, Arithmetic.SUM):
        return np.float32 if is_narrow else np.float64
    only_moves = node.info.arithmetic is Arithmetic.EXACT and not node.info.rounds_inside
    is_float = not any(each and each.quantization for each in (*node.operands, *node.results))
    return np.float32 if only_moves and (is_narrow or is_float) else np.float64


class ExactKernels:
    """NumPy's expectations. It remembers how the candidate quantises the input of a hybrid operator."""

    def __init__(self) -> None:
        self._schemes: dict[Node | str, str] = {}

    def expectations(self, node: Node, frames: Trace, precision: str) -> list[Expectations] | None:
        """For each of the frames, which are those of the operator's subgraph."""
        calls = [inputs for frame in frames if (inputs := node.inputs(frame.values)) is not None]
        if len(calls) < len(frames):
            return None
        if node.info.arithmetic is Arithmetic.RECURRENT:
            return _recurrent(node, calls, frames, precision)
        found, weights = [], None
        for inputs, frame in zip(calls, frames, strict=True):
            if is_hybrid(node.site):
                if weights is None or inputs[1] is not None:
                    weights = HybridWeights(node.site, inputs[1], keeps=len(frames) > 1)
                expected = self._hybrid(
                    node, inputs, weights, frame.values.get(node.op.outputs[0]), precision
                )
            else:
                obtained = [frame.values[index] for index in node.op.outputs if index in frame.values]
                expected = expect(node.site, inputs, precision, exact_dtype(node), obtained or None)
            if expected is None:
                return None
            found.append(expected)
        return found

    def _hybrid(
        self, node: Node, inputs: Values, weights: HybridWeights, obtained: Array | None, precision: str
    ) -> Expectations | None:
        tensor, preferred = node.results[0], self._schemes.get(node) or self._schemes.get(node.op.name)
        fitting = hybrid_expectation(
            node.site, inputs, obtained, working_type(tensor, precision), preferred, weights
        )
        if fitting is None:
            return None
        self._schemes[node] = self._schemes[node.op.name] = fitting[0]
        return {node.op.outputs[0]: Expectation(tensor, *fitting[1:])}


def _recurrent(
    node: Node, calls: Sequence[Values], frames: Trace, precision: str
) -> list[Expectations] | None:
    from comparator.verdict.bounds.recurrent import recurrent_expectations

    if any(index not in frame.values for frame in frames for index in node.op.outputs):
        return None
    obtained = [[frame.values[index] for index in node.op.outputs] for frame in frames]
    sequence = recurrent_expectations(node.site, calls, obtained, working_type(node.results[0], precision))

    def stored(tensor: Tensor, real: Array, bound: Array) -> Expectation:
        scale = tensor.quantization.along(real.ndim)[0] if tensor.quantization else 1
        return Expectation(tensor, in_stored_units(tensor, real), bound / scale)

    if sequence is None:
        return None
    return [
        {
            i: stored(tensor, *each)
            for i, tensor, each in zip(node.op.outputs, node.results, results, strict=True)
        }
        for results in sequence
    ]
