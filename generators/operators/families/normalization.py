"""Operators that scale each element by a sum over the last dimension."""

from typing import Any

import numpy as np

from generators.graph.elements import Array
from generators.operators.description import (
    ARRAY,
    FLOAT,
    REALS,
    REALS_BUT_INT16,
    SIGNED_UNIT_RANGE,
    UNIT_RANGE,
    Arithmetic,
    OperatorInfo,
    Site,
    Values,
    X,
)
from generators.operators.pieces import by_last_axis
from generators.operators.versions import INT8, INT8_INT16, by_type

_SMALLEST_NORM = 1e-6


def _below_peak(x: Array) -> Any:
    return x - x.max(axis=-1, keepdims=True, initial=-np.inf)


def _softmax(x: Array, *, beta: float) -> Any:
    powers = np.asarray(_below_peak(x if beta == 1 and x.dtype.kind == "f" else x * float(np.float32(beta))))
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def _log_softmax(x: Array) -> Any:
    shifted = _below_peak(x)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _l2_normalization(x: Array) -> Any:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), _SMALLEST_NORM)


def _nearby_squares(x: Array, radius: int) -> Array:
    squares = x * x
    sums = squares.copy()
    for distance in range(1, min(radius + 1, x.shape[-1])):
        sums[..., distance:] += squares[..., :-distance]
        sums[..., :-distance] += squares[..., distance:]
    return sums


def _local_response_normalization(x: Array, *, radius: int, bias: float, alpha: float, beta: float) -> Any:
    return x * (bias + alpha * _nearby_squares(x, radius)) ** -beta


def _running_sum(values: Values, result: Array, site: Site) -> Array:
    """With one sum of squares slid along the channels, each window errs like the whole row's sum."""
    x, beta = np.asarray(values[0], np.float64), site.option("beta")
    per_divisor = np.abs(result / x) ** (1 / beta if beta else 0)
    row = abs(site.option("alpha") * beta) * (x * x).sum(axis=-1, keepdims=True)
    return np.asarray(np.nan_to_num(np.abs(result) * per_divisor * row, posinf=0))


_LOG_RANGE = {"int8": (1 / 16, 127), "uint8": (1 / 16, 255)}

ROWS = {
    "SOFTMAX": OperatorInfo(
        Arithmetic.NORMALIZED,
        REALS,
        (X,),
        _softmax,
        (by_type(float16=4), *INT8_INT16),
        fixed_quantization=UNIT_RANGE,
        errs_relatively=True,
        pieces=by_last_axis,
    ),
    "LOG_SOFTMAX": OperatorInfo(
        Arithmetic.NORMALIZED, REALS_BUT_INT16, (X,), _log_softmax, INT8, fixed_quantization=_LOG_RANGE
    ),
    "L2_NORMALIZATION": OperatorInfo(
        Arithmetic.NORMALIZED,
        REALS_BUT_INT16,
        (X,),
        _l2_normalization,
        INT8,
        "L2NormOptions",
        fixed_quantization=SIGNED_UNIT_RANGE,
        squares=lambda x, _: (x * x).sum(axis=-1, keepdims=True),
    ),
    "LOCAL_RESPONSE_NORMALIZATION": OperatorInfo(
        Arithmetic.NORMALIZED,
        FLOAT,
        (ARRAY,),
        _local_response_normalization,
        running_sum=_running_sum,
        squares=lambda x, site: _nearby_squares(x, site.option("radius")),
    ),
}
