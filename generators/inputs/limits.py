"""The values that a tensor may take, and how drawn values are brought inside them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from generators.graph.elements import FLOAT_TYPES, Array, integer_range
from generators.graph.model import Tensor
from generators.operators import Domain, Operand, Site

_CLEAR_OF_ZERO = 1 / 64
"""How near a float may come to a pole, such as a divisor of zero."""


class Limits(NamedTuple):
    """Real values from `low` to `high`, both included. Each is a number, or broadcasts over the tensor."""

    low: Any = -np.inf
    high: Any = np.inf
    non_zero: bool = False
    ascending: bool = False

    def __and__(self, other: "Limits") -> "Limits":
        """What both allow; failing that the lower values, which are safer as indices and sizes."""
        high = np.minimum(self.high, other.high)
        low = np.minimum(np.maximum(self.low, other.low), high)
        return Limits(low, high, self.non_zero or other.non_zero, self.ascending or other.ascending)

    @property
    def is_uniform(self) -> bool:
        return np.ndim(self.low) == 0 and np.ndim(self.high) == 0

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.high).any())

    def made_uniform(self) -> "Limits":
        """One range for every element."""
        return Limits(np.max(self.low), np.inf, self.non_zero) & Limits(high=np.min(self.high))

    def allow(self, reals: Array) -> bool:
        inside = bool((reals >= self.low).all() and (reals <= self.high).all())
        return inside and (not self.non_zero or bool(np.abs(reals).min(initial=1) >= _CLEAR_OF_ZERO))


_DOMAIN_LIMITS = {
    Domain.POSITIVE: Limits(_CLEAR_OF_ZERO),
    Domain.NON_NEGATIVE: Limits(0),
    Domain.NON_ZERO: Limits(non_zero=True),
}
_SMALL_SIZES = Limits(1, 2)


def domain_limits(domain: Domain, tensor: Tensor) -> Limits | None:
    """The limits of a domain that is the same wherever the operator stands, if it has any."""
    if domain is Domain.EXPONENT:
        return Limits(-3 if tensor.type in FLOAT_TYPES else 0, 3)
    if domain is Domain.SHIFT:
        return Limits(0, 8 * tensor.dtype.itemsize - 1)
    return _DOMAIN_LIMITS.get(domain)


def operand_limits(operand: Operand, tensor: Tensor, site: Site) -> Limits | None:
    """The valid values of one operand at a site, or None where any value is."""
    try:
        if operand.fitting:
            values = _fitted(operand.fitting(site), tensor)
            return Limits(values, values)
        if operand.limit:
            last = np.maximum(_fitted(operand.limit(site), tensor) - 1, 0)
            return Limits(0, last, ascending=operand.domain is Domain.SORTED_INDEX)
    except (ValueError, IndexError):
        # The declared shapes are placeholders, as they often are in the body of a loop.
        return _SMALL_SIZES if operand.domain is Domain.SHAPE else Limits(0, 0)
    return domain_limits(operand.domain, tensor)


def _fitted(values: Any, tensor: Tensor) -> Array:
    array = np.asarray(values, np.float64)
    return array.reshape(()) if array.size == 1 else np.broadcast_to(array, tensor.shape)


def confine(rng: Generator, stored: Array, tensor: Tensor, limits: Limits) -> Array:
    """Values inside the limits: the same ones, mirrored at a lower limit, or drawn anew between two."""
    limits = limits if limits.is_uniform or stored.shape == tensor.shape else limits.made_uniform()
    if tensor.type == "bool":
        return np.asarray(stored.clip(limits.low > 0, limits.high > 0) | limits.non_zero)
    if tensor.type in FLOAT_TYPES:
        stored = _confined_floats(rng, stored, limits)
    elif tensor.dtype.kind in "iu":
        stored = _confined_integers(rng, stored, tensor, limits)
    return np.sort(stored, axis=None).reshape(stored.shape) if limits.ascending else stored


def _confined_floats(rng: Generator, values: Array, limits: Limits) -> Array:
    low, high = np.asarray(limits.low, np.float32), np.asarray(limits.high, np.float32)
    if np.isfinite(low).any():
        below = values < low
        np.abs(values, out=values, where=below)
        np.add(values, low, out=values, where=below, casting="unsafe")
    if limits.is_bounded:
        with np.errstate(invalid="ignore"):
            lowest = np.where(np.isfinite(low), low, high - 1)
            drawn = lowest + rng.random(values.shape, np.float32) * (high - lowest)
        np.copyto(values, drawn, "unsafe", where=values > high)
    if limits.non_zero:
        np.copyto(values, 1, "unsafe", where=(values > -_CLEAR_OF_ZERO) & (values < _CLEAR_OF_ZERO))
    return values


def _confined_integers(rng: Generator, stored: Array, tensor: Tensor, limits: Limits) -> Array:
    scale, zero = (
        (float(each.flat[0]) for each in tensor.quantization.along(1)) if tensor.quantization else (1, 0)
    )
    # Past 2^53 a float no longer converts to an integer in range.
    least, most = np.clip(np.array(integer_range(tensor.type), np.float64), -(2.0**53), 2.0**53)
    high = np.clip(np.floor(np.divide(limits.high, scale or 1)) + zero, least, most).astype(stored.dtype)
    low = np.clip(np.ceil(np.divide(limits.low, scale or 1)) + zero, least, high).astype(stored.dtype)
    if limits.is_bounded or tensor.quantization:
        drawn = rng.integers(low, high, stored.shape, stored.dtype, endpoint=True)
        np.copyto(stored, drawn, where=np.isfinite(limits.high) | (stored < low))
    else:
        np.maximum(np.abs(stored), low, out=stored, where=stored < low)
    if limits.non_zero:
        stored[stored == int(zero)] = zero + 1 if zero < most else zero - 1
    return stored
