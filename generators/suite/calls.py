"""The operators of an example's expression, and their answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from generators.graph.elements import Array, type_name_of
from generators.graph.model import Options, Quantization, Shape
from generators.operators import Arithmetic, Domain, apply_kernel, describe
from generators.operators.description import DATA_DOMAINS, QUANTIZED
from generators.operators.evaluation import ACTIVATION_RANGES
from generators.suite.sources import BiasOperand, Leaf, data, fed
from generators.suite.values import PLAIN, ExampleTensor, Role, covering, stored_as

Answer = Callable[..., Any]
_ACTIVATION = "fused_activation_function"


@dataclass(frozen=True, eq=False)
class Expression:
    """As an operand it stands for its first result, and as an example's output for all of them."""

    builtin: str
    answer: Answer | None
    operands: tuple["Leaf | BiasOperand | Expression | None", ...]
    options: Options
    type: str | None = None
    quantization: Quantization | None = None
    keeps_quantization: bool = False
    composite: "Composite | None" = None
    calibrate: Callable[[str, float, float], Quantization | None] = covering
    """Gives a quantised result's scale from its type, and its least and largest value."""

    def like_input(self) -> Self:
        """Give the result its input's scale, though the operator does not demand it of every type."""
        return replace(self, keeps_quantization=True)

    def to(self, type: str, scale: float | None = None, zero_point: int = 0) -> Self:
        """Give the first result this type, and this scale rather than one that fits its values."""
        return replace(self, type=type, quantization=Quantization.of(scale, zero_point) if scale else None)

    def results(self, operands: Sequence[ExampleTensor | None], invocations: int) -> list[ExampleTensor]:
        info = describe(self.builtin)
        present = [(info.operand(place).domain, value) for place, value in enumerate(operands) if value]
        # Results take their type from the first data, rather than from weights or indices.
        _, like = min(present, key=lambda pair: (pair[0] not in DATA_DOMAINS, pair[0] is Domain.WEIGHTS))
        with np.errstate(all="ignore"):
            answers = [
                self._answer([value.real(turn) if value else None for value in operands])
                for turn in range(invocations)
            ]
            by_result = zip(*answers, strict=True)
            return [self._result(list(reals), like, not index) for index, reals in enumerate(by_result)]

    def _answer(self, reals: Sequence[Array | None]) -> Sequence[Array]:
        options = {name: value for name, value in self.options.items() if name != _ACTIVATION}
        if self.answer is None:
            return apply_kernel(self.builtin, reals, **options)
        answer = self.answer(*reals, **(self.options if self._is_recurrent else options))
        return [np.array(each) for each in (answer if isinstance(answer, tuple | list) else [answer])]

    @property
    def _is_recurrent(self) -> bool:
        """Such an operator's activation acts inside it, so its answer gets that option too."""
        return describe(self.builtin).arithmetic is Arithmetic.RECURRENT

    def _result(self, reals: list[Array], like: ExampleTensor, is_first: bool) -> ExampleTensor:
        type = (self.type if is_first else None) or self._type(reals[0], like, is_first)
        quantization = (self.quantization if is_first else None) or self._quantization(reals, like, type)
        if (limits := ACTIVATION_RANGES.get(self.options.get(_ACTIVATION, ""))) and not self._is_recurrent:
            reals = [real.clip(*limits) for real in reals]
        return stored_as(Role.COMPUTED, type, reals, quantization)

    def _type(self, real: Array, like: ExampleTensor, is_first: bool) -> str:
        kind, like_kind = real.dtype.kind, like.stored[0].dtype.kind
        if kind == "f":
            return type_name_of(like.stored[0].real.dtype) if like_kind == "c" else like.type
        if kind == "c":
            return like.type if like_kind == "c" else "complex64"
        if kind in "iu" and like_kind in "iu" and not like.quantization and is_first:
            return PLAIN + like.type
        return PLAIN + type_name_of(real.dtype)

    def _quantization(self, reals: list[Array], like: ExampleTensor, type: str) -> Quantization | None:
        """It covers the values before the activation, so that the activation has something to clamp."""
        if type not in QUANTIZED:
            return None
        info = describe(self.builtin)
        if info.keeps_quantization or self.keeps_quantization:
            return like.quantization
        if fixed := info.fixed_quantization.get(type):
            return Quantization.of(*fixed)
        finite = np.concatenate([real[np.isfinite(real)] for real in reals])
        return self.calibrate(type, finite.min(initial=0), finite.max(initial=0))


@dataclass(frozen=True)
class Builtin:
    """An operator, to be called with its operands and options. A bare array or number is a constant.

    `answer` gets the operands' real values and the options but for a fused activation, which is applied
    after it. Without one, the answer is that of the operator table's kernel.
    """

    name: str
    answer: Answer | None = None

    @property
    def types(self) -> list[str]:
        info = describe(self.name)
        return [PLAIN + type if type in QUANTIZED and not info.quantized else type for type in info.types]

    @property
    def main_types(self) -> list[str]:
        """For cases that take long: float32 and int8, for which engines have their own kernels, or else any one."""
        return [type for type in self.types if type in ("float32", "int8")] or self.types[:1]

    def __call__(self, *operands: Any, **options: Any) -> Expression:
        nodes = (
            each if isinstance(each, Leaf | BiasOperand | Expression | None) else fed(each).constant()
            for each in operands
        )
        return Expression(self.name, self.answer, tuple(nodes), options)

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Composite:
    """A STABLEHLO_COMPOSITE, to be called with its operands and attributes.

    `answer` gets the operands' real values, and `decomposition` the operands, each with its `shape`, to write
    the same in builtins. Both get the attributes.
    """

    name: str
    answer: Answer
    decomposition: Callable[..., Expression]

    def __call__(self, *operands: Any, **attributes: Any) -> Expression:
        return replace(Builtin("STABLEHLO_COMPOSITE", self.answer)(*operands, **attributes), composite=self)


builtin, composite = Builtin, Composite


def dynamic(type: str, *shapes: Shape, low: float | None = None, high: float | None = None) -> Expression:
    """Random data that a RESHAPE gives each of these shapes in turn, so that it has none until run time."""
    return builtin("RESHAPE", np.reshape)(data(type, (math.prod(shapes[0]),), low, high), fed(*shapes))
