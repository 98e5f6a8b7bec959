"""Short specs: write the operators as an expression over seeded data, and NumPy gives the answer.

    example = Examples(Example)
    add = builtin("ADD", np.add)
    for type in add.types:
        example("row", add(data(type, (2, 3)), data(type, (3,))))

The data are drawn from the example's name, so adding an example changes no other.
"""

from generators.suite.calls import builtin, composite, dynamic
from generators.suite.examples import Examples
from generators.suite.layers import FLOAT, HYBRID, INT8, INT16, SCHEMES, UINT8, LayerFactory, pool
from generators.suite.pairwise import pairwise
from generators.suite.shapes import (
    ACTIVATIONS,
    BROADCASTS,
    DEGENERATE,
    ONE_TALL,
    RANKS,
    SMALL,
    broadcast_shapes,
)
from generators.suite.sources import bias, block_weights, data, fed, state, values, weights

__all__ = [
    "ACTIVATIONS",
    "BROADCASTS",
    "DEGENERATE",
    "FLOAT",
    "HYBRID",
    "INT8",
    "INT16",
    "ONE_TALL",
    "RANKS",
    "SCHEMES",
    "SMALL",
    "UINT8",
    "Examples",
    "LayerFactory",
    "bias",
    "block_weights",
    "broadcast_shapes",
    "builtin",
    "composite",
    "data",
    "dynamic",
    "fed",
    "pairwise",
    "pool",
    "state",
    "values",
    "weights",
]
