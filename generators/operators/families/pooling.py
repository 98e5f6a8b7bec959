"""Pools. Padding takes no part in a window's maximum or mean."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from generators.graph.elements import Array
from generators.operators.description import (
    FLOAT,
    IMAGE,
    NUMBERS,
    REALS,
    Arithmetic,
    Domain,
    Kernel,
    Operand,
    OperatorInfo,
    Site,
    X,
    require,
)
from generators.operators.versions import INT8_INT16
from generators.operators.windows import sliding, windows

Windows = Callable[[Array, Any], Array]
"""Gives the windows of a tensor that is padded with a value."""


def _pool(reduction: Callable[[Array, Windows], Any]) -> Kernel:
    def kernel(
        x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
    ) -> Any:
        window, strides = (filter_height, filter_width), (stride_h, stride_w)
        return reduction(x, lambda values, fill: windows(values, window, strides, (1, 1), padding, fill))

    return kernel


def _maximum(x: Array, windows_of: Windows) -> Any:
    return windows_of(x, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min).max(axis=(3, 4))


def _mean(x: Array, windows_of: Windows) -> Any:
    counts = windows_of(np.ones((1, *x.shape[1:3], 1), x.dtype), 0).sum(axis=(3, 4))
    return np.einsum("nhwijc->nhwc", windows_of(x, 0)) / counts


def _root_mean_square(x: Array, windows_of: Windows) -> Any:
    return np.sqrt(_mean(x * x, windows_of))


def _window_squares(x: Array, site: Site) -> Array:
    window = site.option("filter_height"), site.option("filter_width")
    strides = site.option("stride_h"), site.option("stride_w")
    return np.asarray(windows(x * x, window, strides, (1, 1), site.option("padding"), 0).sum(axis=(3, 4)))


def _window_size(_: Sequence[Any], __: Array, site: Site) -> int:
    return int(site.option("filter_height") * site.option("filter_width"))


def _reduce_window(
    x: Array, initial: Array, window: Array, strides: Array, dilations: Array, *, reduce_function: str
) -> Any:
    require(reduce_function in _REDUCTIONS, "the function is unknown")
    views = sliding(x, window.tolist(), strides.tolist(), dilations.tolist())
    return _REDUCTIONS[reduce_function].reduce(
        views, tuple(range(x.ndim, views.ndim)), initial=initial.item()
    )


_REDUCTIONS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "ALL": np.logical_and,
    "ANY": np.logical_or,
}
_WINDOW = (
    Operand("window", Domain.SHAPE, fitting=lambda site: np.subtract(site.shape(), site.result_shape) + 1),
    Operand("strides", Domain.SHAPE, fitting=lambda _: 1),
    Operand("dilations", Domain.SHAPE, fitting=lambda _: 1),
)
_TABLE = "Pool2DOptions"

ROWS = {
    "MAX_POOL_2D": OperatorInfo(
        Arithmetic.EXACT, REALS, (IMAGE,), _pool(_maximum), INT8_INT16, _TABLE, keeps_quantization=True
    ),
    "AVERAGE_POOL_2D": OperatorInfo(
        Arithmetic.SUM,
        REALS,
        (IMAGE,),
        _pool(_mean),
        INT8_INT16,
        _TABLE,
        keeps_quantization=True,
        terms=_window_size,
        averages=True,
    ),
    "L2_POOL_2D": OperatorInfo(
        Arithmetic.NORMALIZED,
        FLOAT,
        (IMAGE,),
        _pool(_root_mean_square),
        options_table=_TABLE,
        averages=True,
        squares=_window_squares,
    ),
    "REDUCE_WINDOW": OperatorInfo(
        Arithmetic.SUM,
        NUMBERS,
        (X, Operand("initial"), *_WINDOW),
        _reduce_window,
        quantized=False,
        terms=lambda values, *_: values[2].prod() + 1,
    ),
}
