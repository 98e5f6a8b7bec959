"""The ways in which hybrid kernels quantise their float input to 8 bits as they run."""

from typing import NamedTuple

import numpy as np

from comparator.verdict.bounds.formats import roundoff
from generators.graph.elements import Array

BLOCK_SIZE = 32
"""How many inputs share a scale in the kernels that go by blocks: OpenVINO's, and KleidiAI's qsi8d32p."""
TIE_WIDTH = 4 * 256 * roundoff("float32")
"""In steps. A kernel rounds the range, the scale, its reciprocal and the product, which is below 256."""


class Scheme(NamedTuple):
    """Asymmetric kernels round their zero point to a whole step, so in every scheme zero is a step and the
    step's size says all. The rounded zero point clamps an extreme input only when that is a tie.
    """

    group: str | None
    """The inputs that share a scale: row, batch, tensor or block. None if only the weights are dequantised."""
    is_symmetric: bool = True

    @property
    def name(self) -> str:
        if self.group is None:
            return "float input"
        return f"{'symmetric' if self.is_symmetric else 'asymmetric'} per {self.group}"

    def steps(self, x: Array) -> Array:
        """The size of each input's step, to broadcast over `x`, whose last axis is the one that is summed."""
        if self.group is None:
            return np.zeros((), x.dtype)
        if self.group == "block":
            starts = np.arange(0, x.shape[-1], BLOCK_SIZE)
            low, high = (
                extreme.reduceat(x, starts, -1).repeat(BLOCK_SIZE, -1)[..., : x.shape[-1]]
                for extreme in (np.minimum, np.maximum)
            )
        else:
            axes = tuple(range({"row": x.ndim - 1, "batch": 1, "tensor": 0}[self.group], x.ndim))
            low, high = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
        below, above = (-low).clip(0), high.clip(0)
        return np.asarray(np.maximum(below, above) / 127 if self.is_symmetric else below / 255 + above / 255)


FLOAT_INPUT = Scheme(None)
SCHEMES = (
    Scheme("row", is_symmetric=False),
    Scheme("row"),
    FLOAT_INPUT,
    *(
        Scheme(group, is_symmetric)
        for group in ("batch", "tensor", "block")
        for is_symmetric in (False, True)
    ),
)


def round_to_steps(x: Array, steps: Array) -> tuple[Array, Array]:
    """The inputs as a kernel reads them, and by how much each may differ from that.

    An input next to a tie may go either way, so it is put in the middle, half a step from both.
    """
    if not steps.any():
        return x, np.zeros_like(x)
    divisors = np.where(steps > 0, steps, np.inf)
    counted = np.divide(x, divisors, order="C")
    nearest = np.rint(counted)
    counted -= nearest
    # The few that come near a tie are counted again, exactly.
    near = np.unravel_index(np.flatnonzero(np.abs(counted, out=counted) >= 0.5 - 2 * TIE_WIDTH), x.shape)
    own_steps = np.broadcast_to(divisors, x.shape)[near]
    exact = np.divide(x[near], own_steps, dtype=np.float64)
    middle = np.floor(exact) + 0.5
    is_tie = np.abs(exact - middle) <= TIE_WIDTH
    nearest[near] = np.where(is_tie, middle, np.rint(exact))
    nearest *= steps
    slack = np.zeros(x.shape, x.dtype)
    slack[near] = is_tie * (own_steps / 2)
    return nearest, slack
