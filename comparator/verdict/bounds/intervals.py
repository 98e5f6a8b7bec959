"""The steps of a recurrent cell on intervals, which hold every value that a healthy kernel may have there.

An interval is an array whose first axis has the lowest and the highest values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from comparator.verdict.bounds.floats import BOUNDS
from comparator.verdict.bounds.formats import roundoff, smallest_normal
from comparator.verdict.bounds.hybrid_layers import dot_share
from comparator.verdict.bounds.hybrid_schemes import TIE_WIDTH, Scheme
from comparator.verdict.bounds.quantized import TABLE_STEPS
from comparator.verdict.bounds.sums import RUNNING_SUM_DEVIATIONS
from generators.graph.elements import Array, integer_range
from generators.graph.model import Tensor
from generators.operators import Arithmetic
from generators.operators.families.recurrent_cells import LAYER_NORM_EPSILON, Calculator, Products, weigh

PRODUCT_ROUNDINGS = 2
"""Of a product, and of the sum that it goes into."""
INNER_STEPS = 1
"""For each value that an integer kernel rescales, since it may round twice."""
DOUBLE_ROUNDING = 1 / 16
"""In steps: how near to a tie a rescaling to 8 bits may go either way, if its multiplier is below 1/8."""
_GATE_STEP, _GATE_SUM_STEP, _NORMALIZED_STEP = 2.0**-15, 2.0**-12, 2.0**-10
_SMOOTH = ("TANH", "LOGISTIC")


def interval(middle: Array, radius: Array | float = 0.0) -> Array:
    return np.array([middle - radius, middle + radius])


def middle_and_radius(x: Array) -> tuple[Array, Array]:
    return (x[0] + x[1]) / 2, (x[1] - x[0]) / 2


def _widened(x: Array, amount: Array | float) -> Array:
    return np.array([x[0] - amount, x[1] + amount])


def _size(x: Array) -> Array:
    return np.asarray(np.abs(x).max(0))


def _weighted(x: Array, weights: Array) -> Array:
    middle, radius = middle_and_radius(x)
    return interval(weigh(middle, weights), weigh(radius, np.abs(weights)) if radius.any() else 0)


def _corners(a: Array, b: Array) -> Array:
    """The product of an interval and another, or a constant."""
    products = np.array([a * b, a[::-1] * b])
    return np.array([products.min((0, 1)), products.max((0, 1))])


def _standardized(x: Array, variance_error: Array | float) -> Array:
    middle, radius = middle_and_radius(x)
    centred = interval(middle - middle.mean(-1, keepdims=True), radius + radius.mean(-1, keepdims=True))
    # A standard deviation is a norm, so it moves by no more than the norm of the errors.
    deviation = interval(middle.std(-1, keepdims=True), np.sqrt(np.square(radius).mean(-1, keepdims=True)))
    variance = _widened(np.square(deviation.clip(0)), variance_error).clip(0) + LAYER_NORM_EPSILON
    largest = math.sqrt(x.shape[-1])
    return _corners(centred, variance**-0.5).clip(-largest, largest)


@dataclass(frozen=True)
class _Restarted(Calculator):
    """Each time step reads the candidate's own previous output, so errors add up only in unseen state."""

    outputs: Sequence[Array]
    """The candidate's real results, as [time, batch, units]."""

    def fed_back(self, output: Array, time: int, backwards: bool) -> Array:
        units, result = output.shape[-1], self.outputs[-1 if backwards else 0]
        if result.ndim != 3 or time >= len(result):
            return output
        seen = result[time, :, -units:] if backwards else result[time, :, :units]
        return np.where(np.isfinite(seen), seen, output) if seen.shape == output.shape[1:] else output


@dataclass(frozen=True)
class FloatIntervals(_Restarted):
    working: str
    scheme: Scheme
    """How a hybrid kernel quantises what it multiplies by a matrix."""

    def _share(self, terms: int) -> float:
        in_order = RUNNING_SUM_DEVIATIONS * math.sqrt(terms) * (self.working == "float16")
        return dot_share(terms, self.working) + in_order * roundoff("float16")

    def _rounded(self, x: Array, amount: Array | float) -> Array:
        return _widened(x, amount + smallest_normal(self.working))

    def _quantized(self, x: Array) -> Array:
        if self.scheme.group is None:
            return x
        middle, radius = middle_and_radius(x)
        # Either end of the range is as unsure as any element, and a range spans 127 steps or more.
        steps = interval(self.scheme.steps(middle), radius.max(-1, keepdims=True) / 127)
        counts = np.rint(_widened(_corners(x, 1 / steps.clip(smallest_normal("float32"))), TIE_WIDTH))
        return _corners(counts.clip(-255, 255), steps.clip(0))

    def weighted_sum(self, products: Products, bias: Array | None, gate: int | None = None) -> Array:
        products = [(self._quantized(x) if weights.ndim == 2 else x, weights) for x, weights in products]
        total, magnitude = (0, 0) if bias is None else (bias, np.abs(bias))
        for x, weights in products:
            total, magnitude = total + _weighted(x, weights), magnitude + weigh(_size(x), np.abs(weights))
        terms = sum(weights.shape[1] if weights.ndim == 2 else 1 for _, weights in products)
        return self._rounded(np.asarray(total), magnitude * self._share(terms))

    def row_sums(self, x: Array, weights: Array, bias: Array | None) -> Array:
        terms, start = _corners(x, weights), 0 if bias is None else bias
        magnitude = _size(terms).sum(-1) + np.abs(start)
        return self._rounded(terms.sum(-1) + start, magnitude * self._share(x.shape[-1]))

    def multiply(self, a: Array, b: Array) -> Array:
        product = _corners(a, b)
        return self._rounded(product, _size(product) * (PRODUCT_ROUNDINGS * roundoff(self.working)))

    def activate(self, name: str, x: Array) -> Array:
        # What TANH and LOGISTIC get as operators, at their largest result: roundings of |y| + 1.
        row = BOUNDS[Arithmetic.FUNCTION]
        roundings = 2 * (row.roundings if self.working == "float32" else row.short_roundings)
        return _widened(super().activate(name, x), roundings * roundoff(self.working) * (name in _SMOOTH))

    def clip(self, x: Array, limit: float) -> Array:
        return _widened(super().clip(x, limit), max(limit, 0) * roundoff(self.working))

    def layer_norm(self, x: Array, weights: Array, bias: Array, gate: int) -> Array:
        share = self._share(x.shape[-1])
        x = _widened(x, share * _size(x).mean(-1, keepdims=True))
        standardized = _standardized(x, share * np.square(_size(x)).mean(-1, keepdims=True))
        return self.row_sums(standardized[..., None], weights[..., None], bias)


def _step(tensor: Tensor) -> float:
    assert tensor.quantization
    return float(tensor.quantization.scale[0])


def real_range(tensor: Tensor) -> Array:
    assert tensor.quantization
    return tensor.quantization.dequantize(np.array(integer_range(tensor.type)))


def _held_in(tensor: Tensor, x: Array) -> Array:
    step = _step(tensor)
    if tensor.dtype.itemsize > 1:
        return _widened(x, INNER_STEPS * step).clip(*real_range(tensor))
    return np.asarray((np.rint(_widened(x / step, DOUBLE_ROUNDING)) * step).clip(*real_range(tensor)))


def _in_16_bits(x: Array, step: float) -> Array:
    """Kernels saturate here, but one with wider sums need not."""
    limit = 2**15 * step
    return np.stack([np.minimum(x[0], limit), np.maximum(x[1], -limit)])


@dataclass(frozen=True)
class IntegerIntervals(_Restarted):
    """The formats are those of TFLite's quantisation of an LSTM: gates in Q0.15, and their sums in Q3.12."""

    memory: Tensor
    hidden: Tensor | None = None
    norms: Sequence[tuple[Tensor, Tensor] | None] = (None,) * 4
    """For each gate with a layer norm, the tensors of its sum and of its weights."""

    def _sum_step(self, gate: int) -> float:
        return _step(norm[0]) if (norm := self.norms[gate]) else _GATE_SUM_STEP

    def weighted_sum(self, products: Products, bias: Array | None, gate: int | None = None) -> Array:
        first, *others = (_weighted(x, weights) for x, weights in products)
        total = first if bias is None else first + bias
        if gate is None:
            return total
        step = self._sum_step(gate)
        total = _in_16_bits(total, step)
        for term in others:
            total = _in_16_bits(total + _in_16_bits(term, step), step)
        return _widened(total, INNER_STEPS * step * len(products))

    def row_sums(self, x: Array, weights: Array, bias: Array | None) -> Array:
        return np.asarray(_corners(x, weights).sum(-1) + (0 if bias is None else bias))

    def multiply(self, a: Array, b: Array) -> Array:
        return _widened(_corners(a, b), INNER_STEPS * _GATE_STEP)

    def activate(self, name: str, x: Array) -> Array:
        return _widened(super().activate(name, x), TABLE_STEPS * _GATE_STEP * (name in _SMOOTH))

    def layer_norm(self, x: Array, weights: Array, bias: Array, gate: int) -> Array:
        norm = self.norms[gate]
        assert norm
        # The kernel keeps the variance in whole squared steps, and takes 2^20 / n for a whole number.
        squares = np.square(_size(x)).mean(-1, keepdims=True)
        standardized = _standardized(x, _step(norm[0]) ** 2 + squares * x.shape[-1] * _NORMALIZED_STEP**2)
        scaled = _corners(_widened(standardized, INNER_STEPS * _NORMALIZED_STEP), weights) + bias
        return _in_16_bits(_widened(scaled, INNER_STEPS * (_step(norm[1]) + _GATE_SUM_STEP)), _GATE_SUM_STEP)

    def as_memory(self, x: Array) -> Array:
        return _held_in(self.memory, x)

    def as_hidden(self, x: Array) -> Array:
        assert self.hidden
        return _held_in(self.hidden, x)
