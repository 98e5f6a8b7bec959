"""The values of a random graph's inputs and weights, among them those that plain random inputs miss."""

from functools import cache, partial

import numpy as np

from generators.graph.elements import Array, integer_range
from generators.graph.model import Tensor
from generators.inputs.kinds import KINDS, Reals
from generators.inputs.values import draw_values, widen_integers
from generators.random_graphs.rng import Rng

ORDINARY, FEW_STEPS, FAR_SCALES, POWERS_OF_TWO = "ordinary", "few steps", "far scales", "powers of two"
NON_FINITE = {"nan": (np.nan,), "infinite": (np.inf, -np.inf), "poles": (0.0, -0.0, -1.0)}
"""The values that each of these styles strews among ordinary ones, whatever the operator's domain."""

_POOL = 2**15


@cache
def _pool(reals: Reals) -> Array:
    return reals(np.random.default_rng(0), 2 * _POOL)


def _from_pool(reals: Reals, rng: np.random.Generator, count: int) -> Array:
    """A stretch of values that were drawn once. Most tensors are so small that a call costs more than its values."""
    if count > _POOL:
        return reals(rng, count)
    start = int(rng.random() * _POOL)
    return _pool(reals)[start : start + count]


_PLAIN_KINDS = [
    kind._replace(reals=partial(_from_pool, kind.reals))
    for kind in KINDS
    if kind.name in ("normal", "uniform", "edges")
]


def styles(type_name: str, is_quantized: bool) -> dict[str, float]:
    """The styles of values that a type has, and their odds."""
    if type_name == "float32":
        return {
            ORDINARY: 1,
            "wide": 0.06,
            "uneven rows": 0.03,
            "one sign": 0.01,
            **dict.fromkeys(NON_FINITE, 0.004),
        }
    if is_quantized:
        return {ORDINARY: 1, "extreme": 0.04, FEW_STEPS: 0.02, FAR_SCALES: 0.04, POWERS_OF_TWO: 0.01}
    if type_name == "bool":
        return {ORDINARY: 1, "nearly constant": 0.2}
    return {ORDINARY: 1, "wide": 0.2} if type_name in ("int32", "int64") else {ORDINARY: 1}


def draw_numbers(rng: Rng, tensor: Tensor, style: str = ORDINARY) -> Array:
    values = draw_values(rng.arrays, tensor, tensor.shape, rng.choice(_PLAIN_KINDS))
    if style == "extreme" and tensor.quantization:
        return _extreme(rng, tensor)
    if style == FEW_STEPS and tensor.quantization:
        # Small sums need a multiplier above 1 to fill the result's range.
        steps = tensor.quantization.zero_point.flat[0] + rng.arrays.integers(-2, 3, tensor.shape)
        return np.asarray(np.clip(steps, *integer_range(tensor.type)), tensor.dtype)
    if style == "nearly constant" and tensor.type == "bool":
        return np.asarray((rng.arrays.random(tensor.shape) < 1 / values.size) ^ rng.chance(0.5))
    if style == "uneven rows" and tensor.type == "float32" and values.ndim:
        _make_uneven(rng, values)
    elif style == "one sign" and tensor.type == "float32":
        values[...] = (np.abs(values) + 1) * rng.choice((-1, 1, -1e5))
    elif style == "wide" and tensor.type in ("int32", "int64"):
        widen_integers(rng.arrays, values)
    elif style == "wide" and tensor.type == "float32":
        # Their squares are normal float32 numbers too, so no honest intermediate result overflows.
        lowest, highest = rng.choice(((-15, 0), (0, 1.5), (0, 4), (4, 12), (-15, 12)))
        values *= 10 ** rng.arrays.uniform(lowest, highest, tensor.shape)
    elif style in NON_FINITE and tensor.type == "float32":
        for _ in range(1 + values.size // 8):
            values.flat[rng.randrange(values.size)] = rng.choice(NON_FINITE[style])
    return values


def _make_uneven(rng: Rng, values: Array) -> None:
    """A row of zeros, a row of tiny values, a row far from the others, or an outlier channel."""
    row = rng.randrange(len(values))
    match rng.randrange(4):
        case 0 | 1 as kind:
            values[row] *= kind * 1e-4
        case 2:
            values[row] += rng.choice((-300, 300))
        case _:
            values[..., rng.randrange(values.shape[-1])] *= 1000


def _extreme(rng: Rng, tensor: Tensor) -> Array:
    """All near one end of the range, so that sums grow as large as they can."""
    low, high = integer_range(tensor.type)
    margin = (high - low) // 8
    near = rng.choice(((low, low + margin), (high - margin, high)))
    return rng.arrays.integers(*near, tensor.shape, tensor.dtype, endpoint=True)
