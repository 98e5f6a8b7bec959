"""The shapes and activations over which many specs loop, by the names that they give to cases."""

from itertools import product

from generators.graph.model import Shape

RANKS = {
    "rank0": (),
    "rank1": (37,),
    "rank2": (5, 7),
    "rank3": (2, 3, 17),
    "rank4": (2, 3, 4, 5),
    "rank5": (2, 3, 1, 4, 3),
    "rank6": (2, 1, 3, 2, 2, 3),
}
"""The sizes are odd, so that a vector kernel has a remainder to deal with."""

BROADCASTS = {name: (shape, shape) for name, shape in RANKS.items()} | {
    "scalar_right": ((3, 11), ()),
    "scalar_left": ((), (3, 11)),
    "channels": ((2, 3, 4, 5), (5,)),
    "outer": ((5, 1), (1, 7)),
    "middle": ((2, 1, 1, 5), (2, 3, 4, 5)),
    "interleaved5": ((2, 1, 3, 1, 2), (3, 1, 4, 1)),
    "interleaved6": ((2, 1, 2, 1, 3, 1), (1, 2, 1, 2, 1, 3)),
}

ACTIVATIONS = {"relu": "RELU", "relu6": "RELU6", "relu1": "RELU_N1_TO_1"}

SIZES = (11, 23, 47, 64, 79, 143, 271, 527, 1024, 1039, 2063, 4367, 70_127)
"""Past the powers of two at which kernels start a new vector, tile or buffer, or an index overflows.

Most leave a remainder for every width of vector, and two leave none.
"""


SMALL = {f"axis {axis}": [1, 2, 3, 4, 5, 8] for axis in range(-4, -1)}
SMALL |= {"axis -1": [1, 2, 3, 3, 4, 5, 6, 7, 8, 12, 16, 32], "rank": [2, 3, 4, 4, 4]}
"""For a mixed case: the few sizes for which kernels have special cases, each axis on its own."""
ONE_TALL = {"layout": ["one long"], "rank": [3, 4, 4, 4], "most": 2400}
"""For a mixed case: any one axis of an image is long, the batch too."""
DEGENERATE = {"degenerate": [True], "result": ["fitted", "fitted", "saturated", "far too fine"]}
"""For a mixed case: values with no spread, and results far outside their range."""


def broadcast_shapes(shape: Shape) -> list[Shape]:
    """Every shape of the same rank that broadcasts to this one."""
    return list(product(*[(size, 1) for size in shape]))[1:]
