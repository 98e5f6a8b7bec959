"""SVDF: each filter remembers its last few features, and `rank` filters add up to a unit."""

from itertools import product

import numpy as np

from generators.suite import Examples, bias, builtin, data, state, weights

example = Examples(Example)
BATCH, DEPTH, UNITS, MEMORY = 2, 5, 3, 4


def step(x, feature_weights, time_weights, b, remembered, rank, fused_activation_function):
    history = remembered.reshape(len(x), *time_weights.shape)
    history[:] = np.dstack([history[..., 1:], x @ feature_weights.T])
    total = (history * time_weights).reshape(len(x), len(time_weights) // rank, -1).sum(-1) + (
        0 if b is None else b
    )
    return total.clip(0) if fused_activation_function == "RELU" else total


svdf = builtin("SVDF", step)

for rank, activation, (name, b) in product(
    [1, 2], ["NONE", "RELU"], {"bias": bias(UNITS), "no_bias": None}.items()
):
    filters = weights("float32", (UNITS * rank, DEPTH)), weights("float32", (UNITS * rank, MEMORY))
    remembered = state((BATCH, UNITS * rank * MEMORY))
    y = svdf(
        data("float32", (BATCH, DEPTH)),
        *filters,
        b,
        remembered,
        rank=rank,
        fused_activation_function=activation,
    )
    example(f"rank_{rank}_{activation.lower()}_{name}", y, invocations=MEMORY + 2)

filters, remembered = (weights("float32", (38, 47)), weights("float32", (38, 19))), state((11, 38 * 19))
y = svdf(data("float32", (11, 47)), *filters, bias(19), remembered, rank=2, fused_activation_function="NONE")
example("wide", y, invocations=21)


def mixed(pick):
    rank = pick("rank", 1, 1, 2, 3)
    batch, depth, units, memory = pick.sizes(
        lambda b, d, u, m: b * u * rank * (d + m), "batch", "depth", "units", "memory"
    )
    filters = weights("float32", (units * rank, depth)), weights("float32", (units * rank, memory))
    operands = data("float32", (batch, depth)), *filters, bias(units), state((batch, units * rank * memory))
    return svdf(*operands, rank=rank, fused_activation_function=pick("activation", "NONE", "RELU"))


example.mixed("mixed", "float32", mixed, 8, invocations=10, memory=[2, 3, 8, 9])
