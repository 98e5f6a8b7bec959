"""Operators that reduce, scan or rank along axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from generators.graph.elements import Array
from generators.operators.description import (
    ARRAY,
    FLOAT,
    INTEGERS,
    NUMBERS,
    SCALAR,
    Arithmetic,
    Domain,
    Kernel,
    Operand,
    OperatorInfo,
    Site,
    VersionRule,
    X,
    require,
    require_indices,
)
from generators.operators.versions import INT8, INT8_INT16, by_type, when


def _along_axes(reduction: Callable[..., Any]) -> Kernel:
    def kernel(x: Array, axes: Array, *, keep_dims: bool) -> Any:
        """An axis may repeat, and any axis of a scalar is none."""
        distinct = {normalize_axis_index(axis, x.ndim) for axis in axes.ravel().tolist() if x.ndim}
        return reduction(x, axis=tuple(distinct), keepdims=keep_dims)

    return kernel


def _mean(x: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    """Integers round towards zero."""
    count = math.prod(x.shape[each] for each in axis)
    require(count, "the mean of nothing")
    total = x.sum(axis=axis, keepdims=keepdims)
    return total / count if x.dtype.kind == "f" else np.sign(total) * (np.abs(total) // count)


def _cumsum(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
    terms = x.swapaxes(0, axis.item())[:: -1 if reverse else 1]
    sums = terms.cumsum(axis=0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return sums[:: -1 if reverse else 1].swapaxes(0, axis.item())


def _ordered(x: Array) -> Array:
    require(x.dtype.kind != "f" or not np.isnan(x).any(), "NaN has no place in an order")
    return x


def _arg(find: Callable[..., Any]) -> OperatorInfo:
    """Of equal values it gives the first."""

    def kernel(x: Array, axis: Array, *, output_type: str) -> Any:
        return find(_ordered(x), axis.item()).astype(np.int64 if output_type == "int64" else np.int32)

    types = (*FLOAT, "int8", "uint8", "int32", "bool")
    return OperatorInfo(Arithmetic.RANKING, types, (X, _AXES), kernel, (by_type(bool=3, int8=2),))


def _top_k(x: Array, k: Array) -> tuple[Array, Array]:
    """Of equal values the earlier comes first."""
    require_indices(k, x.shape[-1] + 1)
    descending = -_ordered(x) if x.dtype.kind == "f" else ~x
    indices = np.argsort(descending, axis=-1, kind="stable")[..., : k.item()]
    return np.take_along_axis(x, indices, -1), indices.astype(np.int32)


def _unique(x: Array, *, idx_out_type: str) -> tuple[Array, Array]:
    """In the order in which they first appear."""
    _, firsts, inverse = np.unique(_ordered(x), return_index=True, return_inverse=True)
    return x[np.sort(firsts)], firsts.argsort().argsort()[inverse].astype(idx_out_type)


def _by_segment(combine: np.ufunc, start: Callable[[Any], Any]) -> Kernel:
    """`start` picks, from the limits of the type, what an empty segment holds."""

    def kernel(x: Array, ids: Array, count: Array) -> Array:
        # The limits are those of the stored type, and the only float that these operators take is float32.
        limits = np.finfo(np.float32) if x.dtype.kind == "f" else np.iinfo(x.dtype)
        result = np.full((count.item(), *x.shape[ids.ndim :]), start(limits), x.dtype)
        kept = ids >= 0
        require_indices(ids[kept], len(result))
        combine.at(result, ids[kept], x[kept])
        return result

    return kernel


_unsorted_segment_sum = _by_segment(np.add, lambda _: 0)


def _segment_sum(x: Array, ids: Array) -> Any:
    require((np.diff(ids, prepend=0) >= 0).all(), "the segments are not sorted")
    return _unsorted_segment_sum(x, ids, ids.max(initial=-1) + 1)


def _reduced_axes(site: Site) -> list[int]:
    """The axes that the result lacks or has shrunk to 1, repeated to fill the operand."""
    kept, axes = list(site.result_shape), []
    for axis, size in enumerate(site.shape()):
        if kept[:1] != [size]:
            axes.append(axis)
        if kept[:1] == [size] or len(site.result_shape) == len(site.shape()):
            del kept[0]
    axes = axes or [axis for axis, size in enumerate(site.shape()) if size == 1] or [0]
    return list(np.resize(axes, site.shape(1) or 1))


def _reduced_size(values: Sequence[Any], result: Array, _: Site) -> int:
    return int(values[0].size) // max(result.size, 1)


def _segment_count(site: Site) -> int:
    return site.result_shape[0]


_AXES = Operand("axis", Domain.AXIS, fitting=_reduced_axes)
_SEGMENT_TYPES = (*FLOAT, "int32")


def _reducer(
    arithmetic: Arithmetic, types: tuple[str, ...], reduction: Callable[..., Any], *versions: VersionRule
) -> OperatorInfo:
    return OperatorInfo(
        arithmetic,
        types,
        (X, _AXES),
        _along_axes(reduction),
        versions,
        "ReducerOptions",
        keeps_quantization=arithmetic is Arithmetic.EXACT,
        keeps_sign=arithmetic is Arithmetic.SUM,
        terms=_reduced_size if arithmetic is Arithmetic.SUM else None,
    )


def _unsorted_segments(arithmetic: Arithmetic, kernel: Kernel) -> OperatorInfo:
    ids = Operand("segment_ids", Domain.INDEX, limit=_segment_count)
    operands = (X, ids, Operand("num_segments", Domain.SHAPE, fitting=_segment_count, ranks=SCALAR))
    terms = _id_count if arithmetic is Arithmetic.SUM else None
    return OperatorInfo(arithmetic, _SEGMENT_TYPES, operands, kernel, terms=terms)


def _id_count(values: Sequence[Any], *_: Any) -> int:
    return int(values[1].size)


ROWS = {
    "SUM": _reducer(Arithmetic.SUM, NUMBERS, np.add.reduce, *INT8),
    "MEAN": _reducer(Arithmetic.SUM, NUMBERS, _mean, *INT8_INT16)._replace(
        averages=True, may_round_zero_point=True
    ),
    "REDUCE_PROD": _reducer(
        Arithmetic.PRODUCT, (*FLOAT, "int8", "int16", *INTEGERS), np.multiply.reduce, by_type(int8=2, int16=2)
    ),
    "REDUCE_MAX": _reducer(Arithmetic.EXACT, NUMBERS, np.maximum.reduce, *INT8_INT16),
    "REDUCE_MIN": _reducer(Arithmetic.EXACT, NUMBERS, np.minimum.reduce, *INT8_INT16),
    "REDUCE_ANY": _reducer(Arithmetic.EXACT, ("bool",), np.logical_or.reduce),
    "REDUCE_ALL": _reducer(Arithmetic.EXACT, ("bool",), np.logical_and.reduce),
    "CUMSUM": OperatorInfo(
        Arithmetic.SUM,
        (*FLOAT, *INTEGERS),
        (X, Operand("axis", Domain.AXIS, fitting=lambda _: -1)),
        _cumsum,
        terms=lambda values, *_: values[0].shape[values[1].item()],
        keeps_sign=True,
    ),
    "ARG_MAX": _arg(np.argmax),
    "ARG_MIN": _arg(np.argmin),
    "TOPK_V2": OperatorInfo(
        Arithmetic.RANKING,
        NUMBERS,
        (ARRAY, Operand("k", Domain.SHAPE, fitting=lambda site: site.result_shape[-1], ranks=SCALAR)),
        _top_k,
        (when(3, lambda site: any(t and t.type == "int16" for t in (*site.operands, *site.results))), *INT8),
        keeps_quantization=True,
    ),
    "UNIQUE": OperatorInfo(
        Arithmetic.EXACT, NUMBERS, (Operand("input", ranks=(1,)),), _unique, keeps_quantization=True
    ),
    "SEGMENT_SUM": OperatorInfo(
        Arithmetic.SUM,
        _SEGMENT_TYPES,
        (X, Operand("segment_ids", Domain.SORTED_INDEX, limit=_segment_count)),
        _segment_sum,
        terms=_id_count,
    ),
    "UNSORTED_SEGMENT_SUM": _unsorted_segments(Arithmetic.SUM, _unsorted_segment_sum),
    "UNSORTED_SEGMENT_PROD": _unsorted_segments(Arithmetic.PRODUCT, _by_segment(np.multiply, lambda _: 1)),
    "UNSORTED_SEGMENT_MAX": _unsorted_segments(
        Arithmetic.EXACT, _by_segment(np.maximum, lambda limits: limits.min)
    ),
    "UNSORTED_SEGMENT_MIN": _unsorted_segments(
        Arithmetic.EXACT, _by_segment(np.minimum, lambda limits: limits.max)
    ),
}
