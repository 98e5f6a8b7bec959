"""The choices of a mixed case's layers: options, sizes and numbers that meet in ever new ways."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any, Self

import numpy as np

from generators.graph.elements import Array
from generators.graph.model import Shape
from generators.operators.description import QUANTIZED
from generators.suite.calls import Expression
from generators.suite.numbers import CALIBRATIONS, Numbers, calibrated, degenerate_kinds, kinds_of
from generators.suite.sources import Leaf, fed

_RAGGED = (1, 2, 3, 5, 11, 19, 35, 47, 67, 79, 143, 271, 527, 1039, 2063, 4367, 8719, 16_911, 33_039, 70_127)
_WHOLE = tuple(2**power for power in range(15))
_LAYOUTS = ("any", "any", "any", "one long", "one long", "all large", "all large", "all whole")
_KINDS = ("one", "few", "few", "whole", "ragged", "long", "long", "long and whole")
_LAYOUTS_KINDS = {"all large": ("long", "long", "long and whole"), "all whole": ("whole", "long and whole")}
_MOST_RECENT = 12
_MEETINGS = [count + math.comb(count, 2) for count in range(_MOST_RECENT + 3)]
"""In how many ways a value meets so many picks, alone and in twos."""


class Picker:
    """Each pick is the value that has least often met the row's earlier picks, alone and in twos.

    So a few rows cover the pairs of choices, and as many triples as they can.
    """

    def __init__(self, seed: str, type: str, most: int, factors: Mapping[str, Sequence[Any]]) -> None:
        self.type, self.most, self.rng = type, most, Random(seed)
        self._factors = factors
        self._row: list[int] = []
        """A bit for each pick of this row."""
        self._picked: dict[str, Any] = {}
        self._bits: dict[tuple[str, int], int] = {}
        self._met: dict[tuple[str, int], list[int]] = defaultdict(list)
        """For each time that a value was picked, the bits of the picks before it."""

    def next_row(self) -> Self:
        self._row, self._picked = [], {}
        return self

    def __call__(self, factor: str, *values: Any) -> Any:
        """One of the values, or of those that the case gives for this factor. Repeat one to get it more often.

        A factor that the case gives is picked once in a row.
        """
        if factor in self._factors and factor in self._picked:
            return self._picked[factor]
        values = tuple(self._factors.get(factor, values))
        if len(values) == 1:
            return values[0]
        recent = sum({*self._row[:2], *self._row[-_MOST_RECENT:]})
        all_meetings = _MEETINGS[recent.bit_count()] or 1
        places = [*map(values.index, values)]

        def staleness(place: int) -> tuple[float, float]:
            earlier = self._met[factor, place]
            meetings = sum([_MEETINGS[(bits & recent).bit_count()] for bits in earlier])
            return (len(earlier) + 0.5 + 4 * meetings / all_meetings) / places.count(place), self.rng.random()

        chosen = min(dict.fromkeys(places), key=staleness)
        self._met[factor, chosen].append(recent)
        self._row.append(self._bits.setdefault((factor, chosen), 1 << len(self._bits)))
        self._picked[factor] = values[chosen]
        return values[chosen]

    def flag(self, factor: str) -> bool:
        return bool(self(factor, False, True))

    def sizes(self, cost: Callable[..., float], *axes: str) -> Shape:
        """A size for each axis, such that their cost is within `most`. The case may give an axis its sizes.

        Each is 1, small, a few vectors or as long as fits, with or without a remainder. In some rows one axis
        takes nearly all the room, and with the layout "longest" all of it.
        """
        layout = self("layout", *_LAYOUTS)
        ladders = {axis: self._ladder(axis, _LAYOUTS_KINDS.get(layout, _KINDS)) for axis in axes}
        free = [axis for axis in axes if axis not in self._factors]
        steps = dict.fromkeys(axes, 0)

        def climb(among: Sequence[str], top: float = math.inf) -> None:
            growing = self.rng.sample(among, len(among))
            while growing:
                steps[axis := growing.pop(0)] += 1
                if (
                    steps[axis] < len(ladders[axis])
                    and ladders[axis][steps[axis]] <= top
                    and cost(*(ladders[each][steps[each]] for each in axes)) <= self.most
                ):
                    growing.append(axis)
                else:
                    steps[axis] -= 1

        if layout == "longest":
            ladders[longest := self("long axis", *free)] = _RAGGED
            climb([longest])
        else:
            if free and layout == "one long":
                ladders[longest := self("long axis", *free)] = self("ladder", _RAGGED, _RAGGED, _WHOLE)
                climb([longest], 1039)
                climb(self.rng.sample(axes, min(len(axes), 2)), 2)
                climb([longest])
            climb(axes)
        return tuple(ladders[axis][steps[axis]] for axis in axes)

    def _ladder(self, axis: str, kinds: Sequence[str]) -> Sequence[int]:
        """The sizes through which an axis grows while there is room."""
        if axis in self._factors:
            return [self(axis)]
        match self(f"{axis} of {len(kinds)}", *kinds):
            case "one":
                return [1]
            case "few":
                return range(1, self.rng.choice((2, 3, 3, 3, 4, 4, 5, 6, 7)) + 1)
            case "whole":
                return 1, 2, 4, 8, self.rng.choice((8, 16, 16, 24, 32, 48, 64))
            case "ragged":
                return 1, 2, 3, 5, 9, self.rng.choice((9, 10, 12, 13, 17, 18, 20, 23, 30, 33, 41))
            case "long":
                return _RAGGED
        return _WHOLE

    def shape(self, *ranks: int, growth: float = 1, is_solid: bool = False) -> Shape:
        """Of one of these ranks. `growth` is how many times larger the layer's largest tensor is.

        A solid shape has at most one axis of 1, as those hide a mix-up of axes.
        """
        rank = self("rank", *ranks or (1, 2, 2, 3, 3, 4, 4, 4, 4))
        least = [2 if is_solid else 1] * rank
        if is_solid and (thin := self("thin axis", None, None, 0, 0, -2)) is not None:
            least[thin % rank] = 1
        axes = [f"axis {axis}" for axis in range(-rank, 0)]
        sizes = self.sizes(lambda *sizes: math.prod(map(max, sizes, least)) * growth, *axes)
        return tuple(map(max, sizes, least))

    def axis(self, rank: int) -> int:
        """Counted from either end."""
        axis: int = self("axis", -1, -1, 0, 1, -2) % rank
        return axis - rank * self.flag("negative axis")

    def window(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """A window and its strides, each side on its own, where no list of usual ones will do."""
        taps, other = self("taps", 3, 3, 3, 2, 2, 4, 5, 5, 7), self.rng.choice((2, 3, 4, 5))
        forms = [(taps, taps), (taps, taps), (taps, taps), (1, taps), (taps, 1), (taps, other), (1, 1)]
        window = forms[self("form", *range(len(forms)))]
        return window, self("strides", *[(1, 1)] * 3, *[(2, 2)] * 3, (3, 3), (4, 4), (1, 2), (2, 1), (3, 2))

    def remainders(self) -> Array:
        """For the height and the width, whether the image has pixels past the last window."""
        if self("sides differ", False):
            return np.array([self.flag("remainder of rows"), self.flag("remainder of columns")])
        return np.repeat(self.flag("remainder"), 2)

    def activation(self) -> dict[str, str]:
        return {
            "fused_activation_function": self("activation", "NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")
        }

    def given(self, values: Any) -> Leaf:
        """A shape, axes or the like: constant int32 unless the case says otherwise."""
        source = fed(np.array(values, np.int32))
        return source if self("fed", False) else source.constant()

    def numbers(self, largest: float = math.inf, factor: str = "numbers") -> Numbers:
        """A kind of values of the case's type, among those that stay within `largest`. Call it with a shape."""
        kinds = degenerate_kinds(self.type) if self("degenerate", False) else kinds_of(self.type)
        chosen: Numbers = self(factor, *[each for each in kinds if each.largest <= largest])
        return chosen

    def result(self, call: Expression) -> Expression:
        """With its scale and zero point chosen in one of the ways of converted models."""
        if (call.type or self.type) not in QUANTIZED:
            return call
        is_clamped = call.options.get("fused_activation_function", "NONE") != "NONE"
        way = self("result", *CALIBRATIONS)
        return replace(call, calibrate=partial(calibrated, way, is_clamped))
