"""Whole layers in one call: the input, the weights and the bias, quantised in one of the usual ways."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from generators.graph.elements import Array
from generators.graph.model import Shape
from generators.suite.calls import Expression, builtin
from generators.suite.sources import PEAKS, BiasOperand, Leaf, data, weights

Plane = int | tuple[int, int]
"""For the height and the width, or one number for both."""


@dataclass(frozen=True)
class LayerFactory:
    """How a layer with weights is quantised, and what numbers it holds."""

    name: str
    type: str
    weight_type: str
    per_channel: bool = False
    inputs: tuple[float, float] = (-3, 5)
    """The input's range, from which its scale and zero point follow."""
    peaks: Sequence[float] = PEAKS
    """The largest weight of each channel in turn."""
    weight_range: tuple[float, float] | None = None
    """For uint8 weights, whose zero point follows from it."""
    biases: tuple[float, float] | None = (-2, 2)
    """The bias's range; None for no bias."""
    bias_type: str | None = None
    """Of a quantised bias, if it is not the usual one."""
    edit_input: Callable[[Array], Any] = np.asarray
    edit_weights: Callable[[Array], Any] = np.asarray
    """Gets the real weights with the output channels first."""
    fed: str = ""
    """Which of "weights" and "bias" are inputs of the model, not constants."""

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def __str__(self) -> str:
        return self.name

    def dense(self, shape: Shape, units: int, **options: Any) -> Expression:
        operands = self._input(shape), self._weights((units, shape[-1]), 0), self._bias(units)
        return builtin("FULLY_CONNECTED")(*operands, **options)

    def conv(
        self, shape: Shape, units: int, window: Plane = 3, stride: Plane = 1, dilation: Plane = 1,
        groups: int = 1, **options: Any,
    ) -> Expression:  # fmt: skip
        filters = self._weights((units, *_both(window), shape[-1] // groups), 0)
        options |= _strides(stride) | _dilations(dilation)
        return builtin("CONV_2D")(self._input(shape), filters, self._bias(units), **options)

    def depthwise(
        self, shape: Shape, window: Plane = 3, stride: Plane = 1, dilation: Plane = 1, multiplier: int = 1,
        **options: Any,
    ) -> Expression:  # fmt: skip
        units = shape[-1] * multiplier
        operands = self._input(shape), self._weights((1, *_both(window), units), 3), self._bias(units)
        options |= _strides(stride) | _dilations(dilation)
        return builtin("DEPTHWISE_CONV_2D")(*operands, depth_multiplier=multiplier, **options)

    def transpose_conv(
        self, shape: Shape, units: int, window: Plane = 3, stride: Plane = 2, padding: str = "SAME", **options: Any
    ) -> Expression:  # fmt: skip
        size = [
            count * step if padding == "SAME" else (count - 1) * step + width
            for count, step, width in zip(shape[1:3], _both(stride), _both(window), strict=True)
        ]
        operands = self._weights((units, *_both(window), shape[-1]), 0), self._input(shape), self._bias(units)
        options |= _strides(stride)
        return builtin("TRANSPOSE_CONV")(
            [shape[0], *size, units], *filter(None, operands), padding=padding, **options
        )

    def _input(self, shape: Shape) -> Leaf:
        return data(self.type, shape, *self.inputs).edited(self.edit_input)

    def _weights(self, shape: Shape, axis: int) -> Leaf:
        def edit(reals: Array) -> Any:
            changed = self.edit_weights(reals.swapaxes(0, axis))
            return None if changed is None else changed.swapaxes(0, axis)

        source = weights(self.weight_type, shape, axis if self.per_channel else None, self.peaks)
        if self.weight_range:
            source = replace(data(self.weight_type, shape, *self.weight_range).constant(), names_case=False)
        source = source.edited(edit)
        return source.as_input() if "weights" in self.fed else source

    def _bias(self, units: int) -> BiasOperand | None:
        bias = BiasOperand(units, *self.biases, type=self.bias_type) if self.biases else None
        return bias.as_input() if bias and "bias" in self.fed else bias


FLOAT = LayerFactory("plain", "float32", "float32")
INT8 = LayerFactory("per_channel", "int8", "int8", per_channel=True)
UINT8 = LayerFactory("per_tensor", "uint8", "uint8")
INT16 = LayerFactory("per_channel", "int16", "int8", per_channel=True)
HYBRID = LayerFactory("hybrid", "float32", "int8", per_channel=True)
SCHEMES = (FLOAT, INT8, UINT8, INT16, HYBRID)


def pool(name: str, x: Leaf, window: Plane, stride: Plane = 1, **options: Any) -> Expression:
    height, width = _both(window)
    return builtin(name)(x, filter_height=height, filter_width=width, **_strides(stride), **options)


def _both(plane: Plane) -> tuple[int, int]:
    return (plane, plane) if isinstance(plane, int) else plane


def _strides(stride: Plane) -> dict[str, int]:
    return dict(zip(("stride_h", "stride_w"), _both(stride), strict=True))


def _dilations(dilation: Plane) -> dict[str, int]:
    return dict(zip(("dilation_h_factor", "dilation_w_factor"), _both(dilation), strict=True))
