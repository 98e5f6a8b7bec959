"""Splits a large operator into pieces, so that its exact result never has to be held whole."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from generators.graph.elements import Array
from generators.operators.description import Piece, Site, Values

PIECE = 1 << 16
"""Elements. A few arrays of this size stay in the processor's cache."""
_MATRIX_PIECE = 1 << 18
_WEIGHTS_PIECE = 1 << 20
_FEWEST_ROWS = 256
"""A matrix product is quick only on larger pieces."""


def _blocks(shape: tuple[int, ...], most: int) -> Iterator[tuple[slice, ...]]:
    """Boxes that cover an array in order, each with at most so many elements."""
    axis = next((axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most), None)
    if axis is None:
        yield ()
        return
    step = max(most // math.prod(shape[axis + 1 :]), 1)
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield *(slice(i, i + 1) for i in outer), slice(start, start + step)


def _by_leading_axes(
    site: Site, values: Values, result: Array, kept: int, most: int
) -> Iterator[Piece] | None:
    """The last `kept` axes stay whole; over the others, the operands broadcast."""
    arrays = [value for value in values if value is not None]
    leading = result.shape[: result.ndim - kept]
    if len(arrays) < len(values) or any(not kept <= value.ndim <= result.ndim for value in arrays):
        return None
    if max(each.size for each in (*arrays, result)) <= most:
        return iter([Piece(site, values, result)])
    arrays = [value.reshape((1,) * (result.ndim - value.ndim) + value.shape) for value in arrays]
    sizes = zip(leading, *(value.shape for value in arrays), strict=False)
    if any(size not in own or not {*own} <= {1, size} for size, *own in sizes) or any(
        t and t.quantization and t.quantization.scale.size > 1 for t in (*site.operands, *site.results)
    ):
        return None

    def cut(value: Array, box: tuple[slice, ...]) -> Array:
        return value[
            tuple(part if size > 1 else slice(None) for part, size in zip(box, value.shape, strict=False))
        ]

    largest = max(math.prod(each.shape[len(leading) :]) for each in (*arrays, result))
    boxes = _blocks(leading, max(most // largest, 1))
    return (Piece(site, [cut(value, box) for value in arrays], result[box]) for box in boxes)


def by_element(site: Site, values: Values, result: Array) -> Iterator[Piece] | None:
    return _by_leading_axes(site, values, result, 0, PIECE)


def by_last_axis(site: Site, values: Values, result: Array) -> Iterator[Piece] | None:
    return _by_leading_axes(site, values, result, 1, PIECE)


def by_matrix(site: Site, values: Values, result: Array) -> Iterator[Piece] | None:
    if len(values) != 2 or (matrices := _by_leading_axes(site, values, result, 2, _MATRIX_PIECE)) is None:
        return None
    return (piece for each in matrices for piece in _by_rows(each))


def _by_rows(piece: Piece) -> Iterator[Piece]:
    site, (a, b), result = piece
    assert a is not None
    is_turned = site.option("adj_x")
    height = max(_MATRIX_PIECE // max(result.shape[-1], a.shape[-2 if is_turned else -1], 1), _FEWEST_ROWS)
    if a.shape[-1 if is_turned else -2] != result.shape[-2]:
        yield piece
        return
    for start in range(0, result.shape[-2], height):
        rows = slice(start, start + height)
        yield Piece(site, [a[..., rows] if is_turned else a[..., rows, :], b], result[..., rows, :])


def by_row_and_unit(site: Site, values: Values, result: Array) -> Iterator[Piece] | None:
    """For FULLY_CONNECTED. Constant weights that are not given are unpacked a piece at a time."""
    if len(values) < 2 or (x := values[0]) is None or (tensor := site.operands[1]) is None or not x.size:
        return None
    weights = values[1]
    bias = [t.value if t and v is None else v for t, v in zip(site.operands[2:], values[2:], strict=True)]
    if weights is None and (tensor.data is None or tensor.sparsity is not None):
        return None
    matrix = tensor.shape if weights is None else weights.shape
    if len(matrix) != 2 or 0 in matrix or any(each is not None and each.size != matrix[0] for each in bias):
        return None
    units, depth = matrix
    shape = (*x.shape[:-1], units) if site.option("keep_num_dims") else (x.size // depth, units)
    if x.size % depth or result.shape != shape or result.size != x.size // depth * units:
        return None
    rows, sums = x.reshape(-1, depth), result.reshape(-1, units)

    def piece(own: slice, channels: slice) -> Piece:
        sliced = [
            each and replace(each, quantization=each.quantization and each.quantization.of_rows(channels))
            for each in site.operands[1:]
        ]
        biases = (each if each is None else each.reshape(-1)[channels] for each in bias)
        operands = [rows[own], tensor.rows(channels) if weights is None else weights[channels], *biases]
        return Piece(site._replace(operands=[site.operands[0], *sliced]), operands, sums[own, channels])

    width = min(max(_WEIGHTS_PIECE // depth, 1), units)
    height = max(
        _MATRIX_PIECE // max(width, depth), min(_FEWEST_ROWS, _WEIGHTS_PIECE // max(width, depth)), 1
    )
    return (
        piece(slice(row, row + height), slice(unit, unit + width))
        for unit in range(0, units, width)
        for row in range(0, len(rows), height)
    )


def by_image_rows(site: Site, values: Values, result: Array) -> Iterator[Piece] | None:
    """For a 2D convolution. Each piece of the input gets its padding written out."""
    x, weights, *bias = values
    options, tensor = site.op.options, site.operands[0]
    if (
        x is None
        or weights is None
        or tensor is None
        or not (x.ndim == weights.ndim == result.ndim == 4 and options)
    ):
        return None
    padding: list[Any] = []
    for axis, letter in ((1, "h"), (2, "w")):
        stride = options[f"stride_{letter}"]
        reach = (weights.shape[axis] - 1) * options[f"dilation_{letter}_factor"] + 1
        span = x.shape[axis] - (reach - 1 if options["padding"] == "VALID" else 0)
        if stride < 1 or result.shape[axis] != -(-span // stride) or len(result) != len(x):
            return None
        total = max((result.shape[axis] - 1) * stride + reach - x.shape[axis], 0)
        padding.append((total // 2, total - total // 2, stride, reach))
    (above, _, stride, reach), (left, right, _, _) = padding
    part = site._replace(op=replace(site.op, options={**options, "padding": "VALID"}))
    zero = tensor.quantization.zero_point[0] if tensor.quantization else 0
    count = max(max(2 * PIECE, weights.size) // result[0, 0].size, 1)

    def piece(images: slice, row: int) -> Piece:
        own = result[images, row : row + count]
        start = row * stride - above
        end = start + (own.shape[1] - 1) * stride + reach
        rows = x[images, max(start, 0) : end]
        margins = ((0, 0), (max(-start, 0), max(end - x.shape[1], 0)), (left, right), (0, 0))
        padded = np.pad(rows, margins, constant_values=zero) if np.any(margins) else rows
        return Piece(part, [padded, weights, *bias], own)

    step = max(min(count // result.shape[1], 2 * PIECE // max(x[0].size, 1)), 1)
    return (
        piece(slice(image, image + step), row)
        for image in range(0, len(x), step)
        for row in range(0, result.shape[1], count)
    )
