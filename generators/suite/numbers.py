"""The kinds of values and of scales that a mixed case picks from."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from generators.graph.elements import FLOAT_TYPES, Array, integer_range
from generators.graph.model import Quantization, Shape
from generators.operators.description import QUANTIZED
from generators.suite.sources import Leaf, data
from generators.suite.values import PLAIN, covering

CALIBRATIONS = ("fitted", "fitted", "narrow", "wide", "symmetric", "one sign", "one sign", "power of two")


@dataclass(frozen=True, eq=False)
class Numbers:
    """Called with a shape, it gives an input of random values from `low` to `high`, changed by `edit`."""

    type: str
    low: float
    high: float
    edit: Callable[[Array], Any] = np.asarray

    def __call__(self, shape: Shape) -> Leaf:
        return data(self.type, shape, self.low, self.high).edited(self.edit)

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)


def _halves(x: Array) -> Array:
    """Ties, zeros of both signs, and values on a clamp's limits or half way between whole numbers."""
    return np.asarray(np.round(2 * x) / 2)


def _uneven(x: Array) -> None:
    """Along the first axis and among the rows: zeros, tiny values and negative ones. Then an outlier."""
    for rows in (x, x.reshape(-1, x.shape[-1])[::-1]) if x.ndim > 1 else ():
        rows[1:2] = 0
        rows[2:3] *= 1e-4
        rows[3:4] = -np.abs(rows[3:4])
    x.flat[x.size // 2] *= 30


def _every_magnitude(x: Array) -> Array:
    return np.asarray(x * 10.0 ** -(np.arange(x.size).reshape(x.shape) % 13))


def _scaled(factor: float) -> Callable[[Array], Array]:
    """Quantised values that use only a few steps, so that a result's scale is far finer; or that saturate."""
    return lambda x: x * factor


def _with_limits(type: str) -> Callable[[Array], None]:
    def edit(x: Array) -> None:
        x.flat[::7], x.flat[3::7] = integer_range(type)

    return edit


@cache
def kinds_of(type: str) -> list[Numbers]:
    """Repeated as often as they should be picked."""
    kinds: list[tuple[Any, ...]]
    if type in QUANTIZED:
        steps = 2**-4 * 127 if type != "int16" else 2**-12 * 32767
        # The first four have one scale, with the zero point anywhere, at either end and in the middle.
        kinds = [(-3, 5), (0, 8), (-8, 0), (-4, 4), (-3, 5), (0, 6), (-8 * (type != "int16"), steps)]
        kinds += [(-0.3, 0.4), (-90, 110), (4, 5), (-25, 9), (0, 1), (-0.02, 0.03)]
        few_steps = (-3, 5, _scaled(1 / 400 if type == "int16" else 1 / 50))
        kinds += [few_steps, few_steps, (-3, 5, _scaled(3))]
    elif type in FLOAT_TYPES:
        kinds = [(-3, 5), (-3, 5), (-8, 8, _halves), (-8, 8, _halves), (-3, 5, _uneven), (-3, 5, _uneven)]
        kinds += [(-9, -1), (-1e-5, 2e-5), (-120, 100), (1000, 1009), (-9e5, 9e5)]
        kinds += [(-2e5, 3e5, _every_magnitude), (-3, 5, _every_magnitude)]
    elif type == "bool":
        kinds = [(0, 1)]
    else:
        low, high = integer_range(type.removeprefix(PLAIN))
        kinds = [(-100, 120), (-4, 4)]
        kinds += [(-(2**bits), 2**bits) for bits in (14, 27, 40, 59) if 2**bits < high]
        kinds += [(low // 2, high // 2 + 1, _with_limits(type.removeprefix(PLAIN)))]
    distinct = {each: Numbers(type, *each) for each in kinds}
    return [distinct[each] for each in kinds]


def _constant_rows(x: Array) -> None:
    """Every other row, and then the last image or matrix."""
    rows = x.reshape(-1, x.shape[-1] if x.ndim else 1)
    rows[::2] = rows[::2, :1]
    if x.ndim > 2 and len(x) > 1:
        x[-1] = x.flat[-1]


def _two_values(x: Array) -> Array:
    return np.asarray(np.where(x > x.mean(), x.max(), x.min()))


def _mostly_zeros(x: Array) -> Array:
    return np.where(np.arange(x.size).reshape(x.shape) % 11 == 3, x, 0)


@cache
def degenerate_kinds(type: str) -> list[Numbers]:
    """Values with no spread, or of one sign. Quantised ones have one scale and several zero points."""
    edits: list[Callable[[Array], Any]] = [_constant_rows, _two_values, _mostly_zeros, np.round]
    kinds = [Numbers(type, -3, 5, edit) for edit in edits]
    kinds += [Numbers(type, 0, 8, _constant_rows), Numbers(type, -8, 0, _two_values), Numbers(type, -8, 0)]
    return kinds + ([] if type in QUANTIZED else [Numbers(type, 2, 8), Numbers(type, -8, -2, _constant_rows)])


def calibrated(way: str, is_clamped: bool, type: str, low: float, high: float) -> Quantization | None:
    """A result's scale, in one of CALIBRATIONS. All but the fitted ways leave some values out, or some steps."""
    peak = max(-low, high) or 1
    match way:
        case "narrow":
            share = 0.3 if min(-low, high) > peak / 4 else 0.9
            low, high = low * share, high * share
        case "saturated":
            low, high = low / 12, high / 12
        case "far too fine":
            low, high = low / 600, high / 600
        case "wide":
            low, high = low * 3, high * 3
        case "symmetric":
            low, high = -peak, peak
        case "one sign" if is_clamped:
            low, high = 0, min(max(high, 1), 6) / 2
        case "one sign":
            low, high = (0, high) if high > -low else (low, 0)
        case "power of two":
            last = 32767 if type == "int16" else 127
            return Quantization.of(2 ** math.ceil(math.log2(peak / last)), 128 * (type == "uint8"))
    return covering(type, low, high)
