"""The examples that a spec declares, and the shorthands for their variations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from generators.errors import InputError
from generators.language.assembly import Feed
from generators.language.data import as_array
from generators.language.mistakes import here
from generators.language.model import Model
from generators.language.operands import Declared, IgnoredOutput
from generators.language.variations import from_shorthand
from generators.language.variations.axes import AxisConverter, origin_and_rank
from generators.language.variations.base import DefaultVariation, RelaxedModeConverter, Variation
from generators.lowering.network import Lifetime

LayerWriter = Callable[[], tuple[Model, Sequence[Any]]]


class Example:
    """Each of `data` is one invocation: a dictionary of values by operand, or a pair of them.

    In place of both, `layers` gives a model of independent builtins and its data, once a case needs them.
    """

    def __init__(
        self, *data: Any, model: Model, name: str | None = None, layers: LayerWriter | None = None
    ) -> None:
        if not isinstance(model, Model):
            raise InputError("an Example needs a Model: declare one before it, or pass model=")
        self.model = model
        self.name = name
        self.feeds = [feed_of(each) for each in data] or [{}]
        self.layers = layers
        self.groups: list[list[Variation]] = []
        self.must_fail = False
        self.varies_lifetimes = True
        self.where = here()

    @staticmethod
    def SetVersion(version: str, *names: str) -> None:
        """NNAPI's versions mean nothing to TFLite."""

    def ExpectFailure(self) -> Self:
        self.must_fail = True
        return self

    def DisableLifeTimeVariation(self) -> Self:
        self.varies_lifetimes = False
        return self

    def WithMultinomialDistributionTolerance(self, tolerance: float) -> Self:
        """Only RANDOM_MULTINOMIAL takes it, whose draws no other runtime can repeat."""
        return self

    def AddVariations(
        self, *variations: Any, includeDefault: bool = True, defaultName: str | None = None
    ) -> Self:
        """Add a group. An example has one case for each way of picking a variation from every group."""
        default: list[Variation] = [DefaultVariation(defaultName)] if includeDefault else []
        if not (group := default + [from_shorthand(each) for each in variations]):
            raise InputError("a group of variations is empty, which leaves no cases")
        self.groups.append(group)
        return self

    def AddNchw(self, *operands: Declared, defaultName: str | None = "nhwc", **more: Any) -> Self:
        return self.AddVariations(("nchw", operands), defaultName=defaultName, **more)

    def AddRelaxed(self, isRelaxed: bool = True, **more: Any) -> Self:
        return self.AddVariations(RelaxedModeConverter(isRelaxed), **more)

    def AddInput(self, *operands: Declared, **more: Any) -> Self:
        return self.AddVariations(("as_input", operands), **more)

    def AddRelu(self, *operands: Declared, **more: Any) -> Self:
        return self.AddVariations(("relu", operands), **more)

    def AddAllActivations(self, *operands: Declared) -> Self:
        activations = [(name, operands) for name in ("none", "relu", "relu1", "relu6")]
        return self.AddVariations(*activations, includeDefault=False)

    def AddAxis(self, axes: int | Iterable[int], *operands: Declared, **more: Any) -> Self:
        return self._add_axes([(axis, []) for axis in _several(axes)], operands, **more)

    def AddAllPositiveAxis(self, *operands: Declared) -> Self:
        return self.AddAxis(range(origin_and_rank(operands)[1]), *operands, includeDefault=False)

    def AddAllAxis(self, *operands: Declared) -> Self:
        _, rank = origin_and_rank(operands)
        return self.AddAxis(range(-rank, rank), *operands, includeDefault=False)

    def AddDims(self, ranks: int | Iterable[int], *operands: Declared, **more: Any) -> Self:
        origin, rank = origin_and_rank(operands)
        others = [axis for axis in range(rank) if axis != origin]
        return self._add_axes([(origin, others[: rank - kept]) for kept in _several(ranks)], operands, **more)

    def AddAllDims(self, *operands: Declared) -> Self:
        return self.AddDims(range(origin_and_rank(operands)[1], 0, -1), *operands, includeDefault=False)

    def AddAllDimsAndPositiveAxis(self, *operands: Declared) -> Self:
        return self._add_all_dims(operands, with_negative=False)

    def AddAllDimsAndAxis(self, *operands: Declared) -> Self:
        return self._add_all_dims(operands, with_negative=True)

    def _add_all_dims(self, operands: tuple[Declared, ...], with_negative: bool) -> Self:
        _, rank = origin_and_rank(operands)
        moves = [
            (target, list(range(dropped)))
            for dropped in range(rank)
            for axis in range(dropped, rank)
            for target in ([axis, axis - rank] if with_negative else [axis])
        ]
        return self._add_axes(moves, operands, includeDefault=False)

    def _add_axes(
        self, moves: list[tuple[int, list[int]]], operands: tuple[Declared, ...], **more: Any
    ) -> Self:
        origin, rank = origin_and_rank(operands)
        converters = [AxisConverter(origin, target, rank, drop).Identify(operands) for target, drop in moves]
        return self.AddVariations(*converters, **more)


def _several(numbers: int | Iterable[int]) -> Iterable[int]:
    return [numbers] if isinstance(numbers, int) else numbers


def feed_of(given: Any) -> Feed:
    parts = given if isinstance(given, tuple | list) else [given]
    if not all(isinstance(part, Mapping) for part in parts):
        raise InputError("an Example takes dictionaries of values by operand, or pairs of them")
    feed = {}
    for operand, values in (item for part in parts for item in part.items()):
        if not isinstance(operand, Declared) or operand.lifetime not in (Lifetime.INPUT, Lifetime.OUTPUT):
            raise InputError(f"an Example gives values to an Input or an Output, not to {operand!r}")
        if not isinstance(operand, IgnoredOutput):
            feed[operand] = as_array(values, operand.name, operand.type)
    return feed
