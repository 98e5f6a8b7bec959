"""The further error of sums that a kernel computes in another honest way."""

import math
from collections.abc import Iterator

import numpy as np

from comparator.verdict.bounds.formats import roundoff
from generators.graph.elements import Array
from generators.graph.model import Tensor
from generators.operators import Arithmetic, Site, describe, summed_magnitudes
from generators.operators.description import DATA_DOMAINS, Values

TILE = 8
"""The side of the largest Winograd tile in use: 6 by 6 results of a 3 by 3 filter."""
TILE_ROUNDINGS = 128
"""Its transforms multiply by up to 32 and by 1/90, and so round far larger values than a plain sum."""
RUNNING_SUM_DEVIATIONS = 2
"""Times √n roundings of the largest partial sum: six deviations of their total."""
_TERMS_AT_ONCE = 1 << 18


def tile_bound(site: Site, inputs: Values, working: str) -> Array | None:
    """For a convolution by Winograd's or Fourier's transform: it errs with the largest sum in its tile."""
    if (summed := summed_magnitudes(site.op, site.operands, site.results, inputs)) is None:
        return None
    largest = np.nan_to_num(summed[0], posinf=0)
    for axis in (1, 2):
        size = largest.shape[axis]
        tiles = np.maximum.reduceat(largest, np.arange(0, size, TILE), axis)
        # The kernel's own tiles may start anywhere.
        near = [tiles.take(np.arange(size) // TILE + step, axis, mode="clip") for step in (-1, 0, 1)]
        largest = np.maximum.reduce(near)
    return np.asarray(largest * (TILE_ROUNDINGS * roundoff(working)))


def running_sum_bound(site: Site, inputs: Values, result: Array, working: str) -> Array | None:
    """For a sum that is rounded to a short float after each term. In real units.

    Its partial sums wander from the result by about the root of the sum of the squared terms.
    """
    info = describe(site.op)

    def summed(power: int) -> tuple[Array, int] | None:
        operands, values = list(site.operands), list(inputs)
        for place, (tensor, value) in enumerate(zip(site.operands, inputs, strict=True)):
            if tensor and value is not None and info.operand(place).domain in DATA_DOMAINS:
                operands[place] = Tensor(tensor.name, "float64", tensor.shape)
                values[place] = _real(tensor, value) ** power
        results = [Tensor(each.name, "float64", each.shape) for each in site.results]
        return summed_magnitudes(site.op, operands, results, values)

    if (found := summed(2)) is None:
        return None
    squares, terms = found
    if info.arithmetic is Arithmetic.SUM and (weights := summed(0)):
        # A mean weighs each term, and the weight must be squared too.
        squares = squares * weights[0] / terms
    largest = np.nan_to_num(np.abs(result) + np.sqrt(squares), posinf=0)
    return np.asarray(largest * (RUNNING_SUM_DEVIATIONS * math.sqrt(terms) * roundoff(working)))


def errors_in_order(site: Site, inputs: Values, places: Array) -> Iterator[tuple[Array, Array]]:
    """What a matrix product errs by if it adds its terms in order in float16. In real units.

    A term below half a step of the partial sum is lost, so the errors of many small terms of one sign add up.
    `places` index the flat result. They are given back in parts, so that a caller can stop early.
    """
    if (factors := describe(site.op).factors) is None or any(each is None for each in inputs[:2]):
        return
    reals = [_real(t, x) for t, x in zip(site.operands[:2], inputs, strict=False) if t and x is not None]
    left, right, _ = factors(site, reals)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    rows, columns = (np.broadcast_to(each, (*batch, *each.shape[-2:])) for each in (left, right.mT))
    step = max(_TERMS_AT_ONCE // max(left.shape[-1], 1), 1)
    for part in (places[start : start + step] for start in range(0, places.size, step)):
        *outer, row, column = np.unravel_index(part, (*batch, rows.shape[-2], columns.shape[-2]))
        a, b = rows[*outer, row], columns[*outer, column]
        # Unlike its sum, NumPy's cumulative sum rounds after each term.
        partial_sums = np.cumsum(a.astype(np.float16) * b.astype(np.float16), -1)
        yield part, np.nan_to_num(partial_sums[:, -1:].sum(-1) - np.vecdot(a, b), posinf=0, neginf=0)


def _real(tensor: Tensor, value: Array) -> Array:
    return tensor.quantization.dequantize(value) if tensor.quantization else value.astype(np.float64)
