"""Faults that the fuzzer found in LiteRT's built-in kernels."""

import numpy as np

from generators.suite import Examples, builtin, data, values, weights

example = Examples(Example)

product = builtin("REDUCE_PROD", lambda x, axis: x.prod(axis.item()))
example("product_of_one_element", product(data("int8", (4, 1)), [1]).to("int8", 0.125, 3))

differs = builtin("NOT_EQUAL", np.not_equal)
steps = np.arange(1000, 1008)
example(
    "neighbouring_steps_differ", differs(values("int16", steps, 2**-14), values("int16", steps + 1, 2**-14))
)

matmul = builtin("BATCH_MATMUL", np.matmul)
example("hybrid_batches_of_weights", matmul(data("float32", (2, 3, 4, 8)), weights("int8", (2, 3, 8, 5))))

reshape, negative = builtin("RESHAPE", np.reshape), builtin("NEG", np.negative)
shared = reshape(negative(data("float32", (16,))), [2, 8])
doubled = builtin("MUL", np.multiply)(reshape(shared, [4, 4]), np.float32([2]))
example("read_after_two_reshapes", negative(doubled), negative(shared))

softmax = builtin("SOFTMAX", lambda x, beta: np.exp(beta * x) / np.exp(beta * x).sum())
example("softmax_of_a_long_row", softmax(data("uint8", (1, 2048), -1, 1), beta=1.0))

example("hybrid_product_of_rank4", matmul(data("float32", (2, 3, 4, 8)), weights("int8", (8, 5))))
