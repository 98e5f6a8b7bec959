"""The difference of two tensors, in the terms of nnfw's TfLiteInterpMatchApp."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from comparator.tensors.blocks import BLOCK, Differences, in_blocks
from comparator.tensors.rules import DEFAULT, EXACTLY, FLOAT32_EPSILON, Rule, Tolerance
from generators.graph.elements import Array, type_name_of
from generators.graph.model import Quantization, Tensor

_QUANTIZED_TYPES = ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Element:
    """One place in a tensor, with the values as they are stored."""

    index: tuple[int, ...]
    expected: Any
    obtained: Any
    absolute_diff: float
    relative_diff: float
    real: tuple[float, float] | None = None
    """The expected and the obtained value of a quantised tensor, dequantised."""


@dataclass(frozen=True)
class Diff:
    """The maxima are infinite where a shape, a type, a NaN or an infinity is wrong."""

    matched: bool
    diffs: int = 0
    max_abs_diff: float = 0.0
    max_rel_diff: float = 0.0
    tolerance_level: float = 0.0
    max_abs_at: Element | None = None
    max_rel_at: Element | None = None
    problem: str | None = None
    """Why the elements could not be compared: a wrong shape or type, or no tensor at all."""

    def __getitem__(self, key: str) -> Any:
        """Fields by key too, so that code reads a result and its JSON alike."""
        return vars(self)[key]


@dataclass(frozen=True, eq=False)
class ComparedValues:
    """Two comparable tensors, and what they are held to."""

    expected: Array
    obtained: Array
    tolerance: Tolerance = EXACTLY
    quantization: Quantization | None = None

    def differing(self) -> Iterator[tuple[Array, Array, Array]]:
        """The elements outside the tolerance, in blocks: flat indices, absolute diffs and relative diffs."""
        for block in Differences(self.expected, self.obtained, self.tolerance):
            if block.wrong is not None and (places := np.flatnonzero(block.wrong)).size:
                yield block.start + places, block.absolute[places], block.relative[places]

    def element(self, place: int) -> Element:
        index = tuple(int(i) for i in np.unravel_index(place, self.expected.shape))
        expected, obtained = self.expected.item(index), self.obtained.item(index)
        if isinstance(expected, bytes | str):
            return Element(index, expected, obtained, 1.0, 1.0)
        absolute = abs(expected - obtained)
        relative = absolute / (max(abs(expected), abs(obtained)) or 1)
        if not math.isfinite(absolute):
            absolute = relative = math.inf
        real = None
        if self.quantization:
            scale, zero_point = (
                np.broadcast_to(each, self.expected.shape).item(index)
                for each in self.quantization.along(self.expected.ndim)
            )
            real = (expected - zero_point) * scale, (obtained - zero_point) * scale
        return Element(index, expected, obtained, float(absolute), relative, real)

    def summary(self) -> Diff:
        diffs = 0
        max_absolute, max_relative = (0, 0), (0, 0)
        for block in Differences(self.expected, self.obtained, self.tolerance):
            if block.wrong is not None:
                diffs += int(np.count_nonzero(block.wrong))
            if block.largest > max_absolute[0]:
                max_absolute = block.largest, block.start + int(block.absolute.argmax())
            if (largest := np.fmax.reduce(block.relative)) > max_relative[0]:
                max_relative = largest, block.start + int((block.relative == largest).argmax())
        if not max_absolute[0]:
            return Diff(matched=True)
        absolute, relative = self.element(max_absolute[1]), self.element(max_relative[1])
        level = relative.relative_diff / FLOAT32_EPSILON
        return Diff(
            not diffs, diffs, absolute.absolute_diff, relative.relative_diff, level, absolute, relative
        )


@dataclass(frozen=True)
class TensorReport(Diff):
    index: int = 0
    """The tensor's index in the model."""
    name: str = ""
    type: str = ""
    shape: list[int] = field(default_factory=list)
    values: ComparedValues | None = field(default=None, repr=False, compare=False)
    """With `Settings.keep_values`, unless there is a `problem`."""


def identical(first: Array, second: Array) -> bool:
    """Whether two arrays are the same in shape, type and every bit."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.dtype.kind == "O":
        return bool((first == second).all())
    if first.size <= BLOCK:
        return first.tobytes() == second.tobytes()
    return (first.ctypes.data, first.strides) == (second.ctypes.data, second.strides) or all(
        ours.tobytes() == theirs.tobytes() for _, (ours, theirs) in in_blocks([first, second], first.dtype)
    )


def incomparable(type_name: str, shape: tuple[int, ...], obtained: Array | None) -> str | None:
    """Why a tensor cannot be the expected one, whatever its values."""
    if obtained is None:
        return "no tensor was obtained"
    if type_name != type_name_of(obtained.dtype):
        return f"expected type {type_name}, obtained {type_name_of(obtained.dtype)}"
    if shape != obtained.shape:
        return f"expected shape {list(shape)}, obtained {list(obtained.shape)}"
    return None


def _compared(
    expected: Array, obtained: Array | None, rule: Rule, quantized: bool, quantization: Quantization | None
) -> tuple[Diff, ComparedValues | None]:
    type_name = type_name_of(expected.dtype)
    problem = incomparable(type_name, expected.shape, obtained)
    if problem or obtained is None:
        return Diff(False, max(expected.size, 1), math.inf, math.inf, math.inf, problem=problem), None
    values = ComparedValues(expected, obtained, rule.tolerance(type_name, quantized), quantization)
    is_plainly_equal = expected.size <= 4096 and identical(expected, obtained)
    return Diff(matched=True) if is_plainly_equal else values.summary(), values


def diff(
    expected: ArrayLike, obtained: ArrayLike, rule: Rule = DEFAULT, quantized: bool | None = None
) -> Diff:
    """Compare two arrays. Those of int8, uint8 and int16 count as quantised unless `quantized` is False."""
    expected, obtained = np.asarray(expected), np.asarray(obtained)
    if quantized is None:
        quantized = type_name_of(expected.dtype) in _QUANTIZED_TYPES
    return _compared(expected, obtained, rule, quantized, None)[0]


def report_tensor(
    index: int,
    tensor: Tensor,
    expected: Array,
    obtained: Array | None,
    rule: Rule = DEFAULT,
    keep_values: bool = False,
) -> TensorReport:
    """Compare the values of one of a model's tensors."""
    summary, values = _compared(
        expected, obtained, rule, tensor.quantization is not None, tensor.quantization
    )
    return TensorReport(
        **vars(summary),
        index=index,
        name=tensor.name,
        type=type_name_of(expected.dtype),
        shape=list(expected.shape),
        values=values if keep_values else None,
    )
