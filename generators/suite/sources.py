"""The leaves of an example's expression: its inputs, constants and state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from generators.graph.elements import FLOAT_TYPES, Array, dtype_of, integer_range, type_name_of
from generators.graph.model import Quantization, Shape
from generators.operators.description import QUANTIZED
from generators.suite.values import PLAIN, ExampleTensor, Role, covering, stored_as

# Lopsided, so that a zero point is never the middle of its type.
_REAL_RANGE = (-3, 5)
_WHOLE_RANGE = (-100, 120)
_WEIGHT_TYPES = {"int16": "int8"}
PEAKS = (1, 1 / 2, 1 / 3)


@dataclass(frozen=True, eq=False)
class Leaf:
    role: Role
    type: str
    draw: Callable[[np.random.Generator, int], Any]
    """Gives the real values for an invocation."""
    quantization: Quantization | None = None
    invocations: int = 1
    """How many it has values for."""
    names_case: bool = False
    """The case is named after the type of the first such source."""
    shape: Shape | None = None
    """Known to a composite's decomposition."""

    def constant(self) -> Self:
        return replace(self, role=Role.CONSTANT)

    def as_input(self) -> Self:
        return replace(self, role=Role.INPUT)

    def edited(self, change: Callable[[Array], Any]) -> Self:
        """With other real values, and the same scale. `change` returns them, or changes them in place."""

        def draw(rng: np.random.Generator, invocation: int) -> Any:
            reals = np.array(self.draw(rng, invocation))
            changed = change(reals)
            return reals if changed is None else changed

        return replace(self, draw=draw)

    def value(self, rng: np.random.Generator, invocations: int) -> ExampleTensor:
        if self.role is Role.INPUT:
            reals = [self.draw(rng, invocation) for invocation in range(invocations)]
        else:
            reals = [self.draw(rng, 0)] * invocations
        if self.role is Role.STATE:
            return ExampleTensor(self.role, self.type, reals, self.quantization)
        return stored_as(self.role, self.type, reals, self.quantization)


@dataclass(frozen=True, eq=False)
class BiasOperand:
    """Takes its type and scale from the operator's other operands."""

    size: int
    low: float = -2
    high: float = 2
    role: Role = Role.CONSTANT
    type: str | None = None

    def as_input(self) -> Self:
        return replace(self, role=Role.INPUT)

    def beside(self, factors: Sequence[ExampleTensor]) -> Leaf:
        source = replace(data("float32", (self.size,), self.low, self.high), role=self.role)
        scales = [factor.quantization.scale for factor in factors if factor.quantization]
        if len(scales) < len(factors):
            return source
        type = self.type or ("int64" if any(factor.type == "int16" for factor in factors) else "int32")
        scale = scales[0] * scales[1]
        # As converters do, leave the accumulator room for the products.
        limit = scale * (integer_range(type)[1] // 2)
        source = source.edited(lambda reals: reals.clip(-limit, limit))
        return replace(source, type=type, quantization=Quantization.of(scale))


bias = BiasOperand


def data(type: str, shape: Shape, low: float | None = None, high: float | None = None) -> Leaf:
    """An input of random values from `low` to `high`, over which a quantised type is spread."""
    stored_type = type.removeprefix(PLAIN)
    is_real = type in FLOAT_TYPES or type in QUANTIZED or type.startswith("complex")
    usual = _REAL_RANGE if is_real else (0, 1) if type == "bool" else _WHOLE_RANGE
    first, last = usual[0] if low is None else low, usual[1] if high is None else high

    def draw(rng: np.random.Generator, _: int) -> Any:
        if type.startswith("complex"):
            return rng.uniform(first, last, shape) + 1j * rng.uniform(first, last, shape)
        if is_real:
            return rng.uniform(first, last, shape)
        least = max(int(first), 0) if stored_type.startswith("u") else int(first)
        whole = rng.integers(least, int(last), shape, endpoint=True)
        return np.strings.encode(np.strings.add("é", whole.astype(str))) if type == "string" else whole

    return Leaf(Role.INPUT, type, draw, covering(type, first, last), names_case=True)


def values(type: str, given: Any, scale: float | None = None, zero_point: int = 0) -> Leaf:
    """An input of these real values or, with a scale, of these stored ones."""
    if scale is not None:
        quantization: Quantization | None = Quantization.of(scale, zero_point)
        given = Quantization.of(scale, zero_point).dequantize(np.asarray(given))
    else:
        quantization = covering(type, np.min(given), np.max(given)) if type in QUANTIZED else None
    return Leaf(Role.INPUT, type, lambda *_: given, quantization, names_case=True)


def fed(*given: Any) -> Leaf:
    """An input that steers an operator, such as a shape or indices. Several values are fed in turn."""
    arrays = [_array(each) for each in given]
    type = type_name_of(arrays[0].dtype)
    return Leaf(Role.INPUT, type, lambda _, turn: arrays[turn % len(arrays)], invocations=len(arrays))


def weights(type: str, shape: Shape, axis: int | None = None, peaks: Sequence[float] = PEAKS) -> Leaf:
    """Constant weights for an input of `type`, quantised as converters do.

    With an axis each channel has its own scale, and the channels' largest weights are `peaks` in turn.
    """
    type = _WEIGHT_TYPES.get(type, type)
    if type in FLOAT_TYPES or type == "uint8":
        return replace(data(type, shape, -peaks[0], 0.9 * peaks[0]).constant(), names_case=False)
    first, last = integer_range(type)
    scales = Quantization.of(np.resize(peaks, 1 if axis is None else shape[axis]) / last, 0, axis or 0)

    def draw(rng: np.random.Generator, _: int) -> Array:
        # Kernels rely on int8 weights leaving out -128.
        return scales.dequantize(rng.integers(max(first, -127), last, shape, endpoint=True))

    return Leaf(Role.CONSTANT, type, draw, scales)


def block_weights(shape: Shape, block_size: int, type: str = "int4", peak: float = 1) -> Leaf:
    """Constant weights with a float16 scale for each block of a row, as language models have them."""
    first, last = integer_range(type)
    rows, blocks = np.ogrid[: shape[0], : shape[1] // block_size]
    scales = Quantization.blockwise(peak / (1 + (rows + 2 * blocks) % 5) / last, block_size)
    return Leaf(
        Role.CONSTANT, type, lambda rng, _: scales.dequantize(rng.integers(first, last + 1, shape)), scales
    )


def argument(value: ExampleTensor) -> Leaf:
    """The input of a subgraph that gets this value."""
    return Leaf(Role.INPUT, value.type, lambda *_: value.real(0), value.quantization, shape=value.shape)


def state(shape: Shape, type: str = "float32", scale: float | None = None) -> Leaf:
    """A variable tensor. An answer gets its real values, zeros at first, and updates them in place."""
    return Leaf(Role.STATE, type, lambda *_: np.zeros(shape), Quantization.of(scale) if scale else None)


def _array(given: Array | Sequence[Any] | float) -> Array:
    """Python's numbers become the types that TFLite's operands mostly have."""
    array = np.asarray(given)
    if isinstance(given, np.ndarray | np.generic) or array.dtype.kind not in "if":
        return array
    return array.astype(dtype_of("float32" if array.dtype.kind == "f" and array.size else "int32"))
