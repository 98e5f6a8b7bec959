"""The kinds of values that sets of inputs take in turn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from generators.graph.elements import Array

Reals = Callable[[Generator, int], Array]


class Kind(NamedTuple):
    name: str
    reals: Reals
    """Draws so many float32 values."""
    span: float | None
    """The value that stands for the end of a quantised range; None draws the whole range evenly."""
    seeks_edges: bool = False
    """Open dimensions take other sizes, and integers are wide where nothing overflows."""


def _normal(deviation: float) -> Reals:
    return lambda rng, count: rng.standard_normal(count, np.float32) * np.float32(deviation)


def _uniform(low: float, high: float) -> Reals:
    return lambda rng, count: rng.random(count, np.float32) * np.float32(high - low) + np.float32(low)


def _edges(rng: Generator, count: int) -> Array:
    """Half are multiples of 0.5, for zeros and ties; the rest have magnitudes from 0.001 to 16."""
    spread = _normal(2)(rng, count)
    magnitudes = np.exp2(_uniform(-10, 4)(rng, count))
    return np.where(
        rng.integers(2, size=count, dtype=bool), np.rint(spread * 2) / 2 + 0, magnitudes * np.sign(spread)
    )


def _smooth(rng: Generator, count: int) -> Array:
    knots = np.linspace(0, count, int(count**0.4) + 2)
    return np.interp(np.arange(count), knots, rng.uniform(-1, 1, knots.size)).astype(np.float32)


def _sparse(rng: Generator, count: int) -> Array:
    values = _normal(1)(rng, count)
    values[rng.random(count, np.float32) > 0.1] = 0
    return values


KINDS = (
    Kind("normal", _normal(2), None),
    Kind("uniform", _uniform(-1, 1), 4),
    Kind("edges", _edges, 8, seeks_edges=True),
    Kind("small", _normal(0.05), 2),
    Kind("positive", _uniform(0.01, 1), 1),
    Kind("smooth", _smooth, 1),
    Kind("sparse", _sparse, 3),
    Kind("pixels", _uniform(0, 255), 2048),
)


def kind_of(index: int) -> str:
    """The name of the kind of values in set number `index`."""
    return KINDS[index % len(KINDS)].name
