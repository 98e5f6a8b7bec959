"""What a generator draws one operator with: steered choices, and operands whose values are valid."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np

from generators.graph.elements import Array
from generators.graph.model import Quantization, Shape, Tensor
from generators.inputs.limits import Limits, confine, domain_limits
from generators.operators import Domain, describe
from generators.random_graphs import scales
from generators.random_graphs.coverage import Feature, FeatureCoverage
from generators.random_graphs.decomposition import Decomposition
from generators.random_graphs.numbers import NON_FINITE, ORDINARY, draw_numbers, styles
from generators.random_graphs.random_graph import QUANTIZABLE, DrawnTensor, RandomGraph
from generators.random_graphs.rng import SIZE_ODDS, Rng

MOST_ELEMENTS = 2**19
"""In any one tensor."""

_T = TypeVar("_T", bound=Hashable)
_ACTIVATIONS = {"NONE": 4, "RELU": 1, "RELU6": 1, "RELU_N1_TO_1": 1}


@dataclass
class DrawnOperator:
    """A generator's answer. The results' shapes, values and scales follow from it."""

    operands: Sequence[DrawnTensor | None]
    options: dict[str, Any] = field(default_factory=dict)
    types: Sequence[str] = ()
    """Of the results, if not one of the operator's own type."""
    keeps_scale: bool = False
    """The results are quantised as the data is, though the operator's row does not demand it."""
    shape_varies: bool = False
    """The results' shapes depend on values, which rounding may change."""
    decomposition: Decomposition | None = None
    """A composite has one, and its options are its attributes."""


class Sampler:
    def __init__(
        self, rng: Rng, graph: RandomGraph, coverage: FeatureCoverage, builtin: str, variant: str
    ) -> None:
        self.rng, self.graph, self.coverage = rng, graph, coverage
        self.builtin, self.variant, self.info = builtin, variant, describe(builtin)
        self.type = variant.removeprefix("plain ")
        self.is_quantized = variant in QUANTIZABLE
        self.features: list[Feature] = [(builtin, variant)]
        self.style = self.pick("values", styles(self.type, self.is_quantized))

    @property
    def is_ordinary(self) -> bool:
        return self.style == ORDINARY

    def pick(self, name: str, choices: Sequence[_T] | Mapping[_T, float]) -> _T:
        """One of some choices, which may have odds, leaning to the untried and away from the refused."""
        priority = self.coverage.priority
        odds = choices if isinstance(choices, dict) else dict.fromkeys(choices, 1)
        # Each in turn replaces the one before with its share of the weights so far, which takes one pass.
        total, random = 0.0, self.rng.random
        for choice, each in odds.items():
            feature = (self.builtin, self.variant, name, choice)
            total += (weight := priority(feature) * each)
            if random() * total <= weight:
                chosen = feature
        self.features.append(chosen)
        return cast(_T, chosen[3])

    def note(self, name: str, value: Hashable) -> None:
        self.features.append((self.builtin, self.variant, name, value))

    def flag(self, name: str, odds: float = 1) -> bool:
        return self.pick(name, {False: 1, True: odds})

    def flags(self, *names: str) -> dict[str, Any]:
        return {name: self.flag(name) for name in names}

    def extent(self, name: str, small: int, most: int) -> int:
        """A size or a count that no input fixes: mostly `small`, and at times one that is large but within `most`."""
        kind = self.pick(name, SIZE_ODDS | {"tiled": 0.1})
        return small if kind == "small" or (size := self.rng.size(kind)) > most else size

    def activation(self) -> dict[str, Any]:
        """None beside NaN, for which a clamp has no one right answer."""
        choices = {"NONE": 1} if self.style in NON_FINITE else _ACTIVATIONS
        return {"fused_activation_function": self.pick("fused_activation_function", choices)}

    def axis(self, rank: int, axis: int | None = None) -> int:
        """Some axis, or this one, counted from either end."""
        return (self.rng.randrange(rank) if axis is None else axis) - rank * self.flag("negative axis", 0.3)

    def fresh(
        self,
        shape: Shape,
        domain: Domain = Domain.ANY,
        quantization: Quantization | None = None,
        is_constant: bool = False,
        type: str | None = None,
    ) -> DrawnTensor:
        """A new input or constant, of the operator's type unless another is given."""
        if type is None and self.is_quantized and quantization is None:
            quantization = scales.for_input(
                self.rng, self.type, self.style, domain in (Domain.POSITIVE, Domain.NON_NEGATIVE)
            )
        tensor = Tensor("", type or self.type, shape, quantization)
        values = draw_numbers(self.rng, tensor, self.style)
        if limits := self._limits(domain, tensor):
            values = confine(self.rng.arrays, values, tensor, limits)
        return DrawnTensor(tensor, [values] * self.graph.invocations, is_constant)

    def valid(self, x: DrawnTensor, domain: Domain) -> DrawnTensor:
        """`x` if its values are in the domain, and otherwise a new input like it."""
        limits = self._limits(domain, x.tensor)
        # A computed integer that is one step off might be a divisor of zero.
        if limits is None or (x.type == "float32" and all(map(limits.allow, x.arrays))):
            return x
        return resized_like(self.fresh(x.shape, domain), x)

    def static(self, x: DrawnTensor) -> DrawnTensor:
        """`x`, or a new input like it if its shape changes between invocations."""
        return self.fresh(x.shape) if x.is_dynamic else x

    def with_fixed_channels(self, x: DrawnTensor) -> DrawnTensor:
        return x if x.shape[-1] == x.arrays[-1].shape[-1] else self.fresh(x.shape)

    def _limits(self, domain: Domain, tensor: Tensor) -> Limits | None:
        # The kernels that round a quotient refuse a divisor of zero even for floats.
        is_free = self.style in NON_FINITE and not self.builtin.startswith("FLOOR_")
        return None if is_free else domain_limits(domain, tensor)

    def partner(
        self,
        x: DrawnTensor,
        shape: Shape | None = None,
        domain: Domain = Domain.ANY,
        same_scale: bool = False,
    ) -> DrawnTensor:
        """A further operand, of the shape of `x` unless one is given: an earlier tensor, an input or a constant."""
        quantization = x.tensor.quantization if same_scale or self.info.keeps_quantization else None
        source = self.pick("other operand", {"earlier": 2, "input": 1, "constant": 1.5})
        if source == "earlier" and domain is Domain.ANY:
            shapes = [array.shape if shape is None else shape for array in x.arrays]
            earlier = [
                value
                for value in self.graph.usable
                if value.shape == shapes[0] and value.arrays[-1].shape == shapes[-1] and value.variant == x.variant
                and (quantization is None or quantization.same_as(value.tensor.quantization))
            ]  # fmt: skip
            if others := [value for value in earlier if value is not x or self.rng.chance(0.3)]:
                return self.rng.choice(others)
        if shape is None and x.is_dynamic:
            return resized_like(self.fresh(x.shape, domain, quantization), x)
        return self.fresh(x.shape if shape is None else shape, domain, quantization, source == "constant")

    def broadcasting(self, shape: Shape) -> Shape | None:
        """A shape that broadcasts with this one, or None for the same."""
        way = self.pick("broadcast", {"none": 3, "scalar": 1, "last axis": 1, "some axes": 2, "both ways": 1})
        if way == "some axes":
            return tuple(self.rng.choice((1, size)) for size in shape[self.rng.randrange(len(shape) + 1) :])
        if way == "both ways":
            sizes = (1,) * (len(shape) < 4) + shape
            return tuple(
                self.rng.randint(1, 3) if size == 1 else self.rng.choice((1, size)) for size in sizes
            )
        return {"none": None, "scalar": (), "last axis": shape[-1:]}[way]

    def given(self, values: Any, type: str = "int32", name: str = "") -> DrawnTensor:
        """An operand of known values: a constant, or with a `name` at times an input, unknown until run time."""
        array = np.array(values, type)
        is_input = bool(name) and self.flag(f"{name} at run time", 0.03)
        return DrawnTensor(Tensor("", type, array.shape), [array] * self.graph.invocations, not is_input)

    def index_type(self) -> str:
        return self.pick("index type", {"int32": 1, "int64": 0.1})

    def indices(self, shape: Shape, limit: Any, type: str = "int32") -> DrawnTensor:
        """Indices below a limit, drawn independently and so often repeated."""
        indices = self.given(self.rng.arrays.integers(0, limit, shape), type)
        indices.is_constant = self.flag("constant indices")
        return indices


def resized(value: DrawnTensor, shape: Shape) -> DrawnTensor:
    """An input whose values are repeated or cut to another shape for the last invocation."""
    later: Array = np.resize(value.arrays[0], shape)
    return replace(value, arrays=[*value.arrays[:-1], later])


def resized_like(value: DrawnTensor, x: DrawnTensor) -> DrawnTensor:
    return resized(value, x.arrays[-1].shape) if x.is_dynamic else value
