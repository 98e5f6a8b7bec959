"""How far rounding can take a float result, by its operator's arithmetic."""

import math
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from comparator.tensors.blocks import root_mean_square
from comparator.verdict.bounds.formats import roundoff, smallest_normal
from generators.graph.elements import Array
from generators.operators import Arithmetic, Site, Undefined, compute_magnitudes, describe
from generators.operators.description import Values

Amount = Array | float


class Scale(Enum):
    """What an error is proportional to."""

    RESULT = auto()
    TERMS = auto()
    RESULT_AND_ONE = auto()
    RESULT_AND_LARGEST = auto()
    RESULT_AND_RMS = auto()


class FloatBound(NamedTuple):
    scale: Scale
    roundings: float
    """In float32 and wider types; the next two add to it for `n` terms."""
    per_root_term: float = 0
    per_term: float = 0
    short_roundings: float = 4
    """Further roundings of a 16-bit float, where the tensor or the precision calls for one."""


BOUNDS = {
    Arithmetic.EXACT: FloatBound(Scale.RESULT, 0, short_roundings=1),
    Arithmetic.RANKING: FloatBound(Scale.RESULT, 0, short_roundings=1),
    Arithmetic.ROUNDED: FloatBound(Scale.RESULT, 16),
    Arithmetic.SUM: FloatBound(Scale.TERMS, 8, per_term=0.5, short_roundings=3),
    Arithmetic.DOT: FloatBound(Scale.TERMS, 8, per_root_term=4, short_roundings=3),
    Arithmetic.PRODUCT: FloatBound(Scale.RESULT, 8, per_term=2),
    Arithmetic.FUNCTION: FloatBound(Scale.RESULT_AND_ONE, 32),
    Arithmetic.NORMALIZED: FloatBound(Scale.RESULT_AND_LARGEST, 32, per_root_term=2),
}
UNKNOWN = FloatBound(Scale.RESULT_AND_RMS, 1e-4 * 2**24, short_roundings=16)
"""An operator whose arithmetic is not known is held to what MATCHED means."""
EXPONENT_ROUNDINGS = 2
"""Of the argument of an exponential; each moves the result y by |ln y| roundings."""
RANGE_ROUNDINGS = 4
"""Dequantising may start from the ends of the range, and round those."""


def float_bound(site: Site, inputs: Values | None, result: Array, working: str) -> Amount:
    """In real units, for a kernel that computes in the type `working`. `inputs` is None if NumPy has no answer."""
    info = describe(site.op)
    row, summed = BOUNDS.get(info.arithmetic, UNKNOWN), None
    unit = roundoff(working)
    if not row.roundings and unit <= roundoff("float32"):
        return smallest_normal(working) + _range_error(site, unit)
    if row.scale is Scale.TERMS:
        dtype = np.float32 if result.dtype == np.float32 else np.float64
        with suppress(Undefined):
            summed = compute_magnitudes(site, inputs, dtype) if inputs else None
        row = row if summed else UNKNOWN
        # Of several results, only the first is a sum.
        summed = summed if summed and np.shape(summed[0]) == result.shape else None
    size, terms = summed or (np.abs(result), _terms(site, inputs, result) if any(row[2:4]) else 1)

    long_unit = min(unit, roundoff("float32"))
    share: Any = (row.roundings + row.per_root_term * math.sqrt(terms) + row.per_term * terms) * long_unit
    if unit > long_unit:
        share += (row.short_roundings + terms * (info.arithmetic is Arithmetic.PRODUCT)) * unit
    if info.errs_relatively:
        logarithm = np.abs(np.log(np.clip(size, smallest_normal(working), 1 / smallest_normal(working))))
        share = (logarithm + _scaled_peak(site, inputs)) * (EXPONENT_ROUNDINGS * unit) + share
    elif row.scale is Scale.RESULT_AND_ONE:
        size = size + 1
    elif row.scale is Scale.RESULT_AND_LARGEST:
        size = size + np.max(size, initial=0, where=np.isfinite(size))
    elif row.scale is Scale.RESULT_AND_RMS:
        size = size + root_mean_square(result)
    if info.running_sum and inputs:
        size = size + info.running_sum(inputs, result, site)

    # A subnormal term or result may be flushed to zero.
    floor = smallest_normal(working) * (terms if unit == long_unit else math.sqrt(terms))
    bound: Amount = size * share
    bound += floor + _range_error(site, unit)
    return bound


def _scaled_peak(site: Site, inputs: Values | None) -> Amount:
    """A SOFTMAX may multiply by beta before it subtracts a row's peak, which rounds but for a power of two."""
    beta = site.op.options.get("beta", 1)
    if not inputs or inputs[0] is None or inputs[0].dtype.kind != "f" or math.frexp(beta)[0] == 0.5:
        return 0.0
    peaks = inputs[0].max(axis=-1, keepdims=True, initial=-np.inf)
    return np.asarray(np.abs(beta * np.where(np.isfinite(peaks), peaks, 0)))


def _range_error(site: Site, unit: float) -> float:
    """Of an operator that dequantises its input, or the rows of a table."""
    is_lookup = describe(site.op).narrow is not None
    source = next((each for each in site.operands[: 1 + is_lookup] if each and each.quantization), None)
    if source is None or source.quantization is None or any(each.quantization for each in site.results):
        return 0.0
    span = float(source.quantization.scale.max()) * 256.0 ** min(source.dtype.itemsize, 2)
    return RANGE_ROUNDINGS * unit * span


def _terms(site: Site, inputs: Values | None, result: Array) -> int:
    shape = inputs[0].shape if inputs and inputs[0] is not None else site.shape()
    return max(math.prod(shape) // max(result.size, 1), *shape[-1:], 1)
