"""Faults of LiteRT's GPU accelerator. All values are exact in float16, so none of them is rounding."""

import numpy as np

from generators.suite import Examples, block_weights, builtin, fed, values

example = Examples(Example)


def floats(given):
    return values("float32", given)


def ramp(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


add, mul = builtin("ADD", np.add), builtin("MUL", np.multiply)
example("mul_by_a_constant_of_higher_rank", mul(floats([[1], [-1]]), floats([[[-1]]]).constant()))
example("add_of_a_vector", add(values("int8", ramp(1, 2, 2, 3), 1), values("int8", [10, 20, 30], 1)))
example("add_of_constant_integers", add(values("int32", [[1, 2]]), values("int32", [10, 20]).constant()))
example(
    "add_with_relu",
    add(values("int32", [[1, 9]]), values("int32", [[1, 2]]), fused_activation_function="RELU"),
)
example(
    "add_of_two_scales",
    add(values("int16", [200, 400], 0.3), values("int16", [40, 80], 0.1)).to("int16", 0.7),
)

example(
    "cast_that_wraps",
    builtin("CAST", lambda x: x.astype(np.uint8))(values("int32", [[-2, 257]])).to("plain_uint8"),
)

leaky_relu = builtin("LEAKY_RELU", lambda x, alpha: np.where(x < 0, alpha * x, x))
example("leaky_relu_steeper_than_one", leaky_relu(floats([-2, -1, 1, 2]), alpha=2.0))

softmax = builtin("SOFTMAX", lambda x, beta: np.exp(beta * x) / np.exp(beta * x).sum())
example("softmax_of_a_vector", softmax(floats([1, 1]), beta=1.0))
example("softmax_after_four_masked", softmax(floats([[-np.inf] * 4 + [0, 0]]), beta=1.0))

example("atan2_of_zeros", builtin("ATAN2", np.arctan2)(floats([[0]]), floats([[0]])))

dense = builtin("FULLY_CONNECTED", lambda x, w, b=0, **_: x.reshape(-1, w.shape[1]) @ w.T + b)
example("dense_that_flattens", dense(floats(ramp(1, 2, 2)), floats(ramp(2, 4)).constant()))
example("dense_weights_as_input", dense(floats([[1, 2, 3]]), floats(ramp(2, 3)), floats([8, 16]).constant()))

subsample = builtin("CONV_2D", lambda x, w, b, **_: x[:, ::2, ::2] * w + b)
one, zero = values("int8", [[[[1]]]], 1).constant(), values("int32", [0], 1).constant()
example("pointwise_stride", subsample(values("int8", ramp(1, 3, 3, 1), 1), one, zero, stride_h=2, stride_w=2))

multiplied = builtin("DEPTHWISE_CONV_2D", lambda x, w, b, **_: x.repeat(2, -1) * w + b)
kernel, zeros = floats(ramp(1, 1, 1, 4)).constant(), floats([0] * 4).constant()
options = {"depth_multiplier": 2, "stride_h": 1, "stride_w": 1}
example("pointwise_depth_multiplier", multiplied(floats([[[[1, 1]]]]), kernel, zeros, **options))

spread = builtin(
    "TRANSPOSE_CONV", lambda _, w, x, **__: np.pad(w * x[0, 0, 0], [(0, 0), (0, 3), (0, 5), (0, 0)])
)
corner = floats(ramp(1, 3, 4, 1) == 1)
kernel = floats(ramp(1, 3, 3, 1)).constant()
example(
    "transpose_conv_not_square", spread([1, 6, 8, 1], kernel, corner, padding="SAME", stride_h=2, stride_w=2)
)

pad = builtin("PAD", np.pad)
example("pad_of_the_batch", pad(floats(ramp(1, 1, 2, 1)), [[1, 0], [0, 0], [1, 0], [0, 0]]))
example("pad_of_integers", pad(values("int32", ramp(1, 1, 2, 1)), [[0, 0], [0, 0], [1, 0], [0, 0]]))
example("pad_of_rank_3", pad(floats(ramp(2, 1, 2)), [[0, 0], [0, 0], [0, 1]]))

mirror = builtin("MIRROR_PAD", lambda x, sizes, mode: np.pad(x, sizes, "reflect"))
example("mirror_pad_of_rank_3", mirror(floats(ramp(2, 1, 2)), [[0, 0], [0, 0], [0, 1]], mode="REFLECT"))

largest = builtin("MAX_POOL_2D", lambda x, **_: x.max((1, 2), keepdims=True))
padded = pad(floats([[[[-1]]]]), [[0, 0], [1, 1], [1, 1], [0, 0]])
window = {"padding": "VALID", "filter_height": 3, "filter_width": 3, "stride_h": 1, "stride_w": 1}
example("pad_before_a_pool", largest(padded, **window))
example("pool_of_very_low_values", largest(floats(np.full((1, 3, 3, 1), -16384)), **window))

padded = pad(floats(ramp(1, 2, 2, 1)), [[0, 0], [1, 1], [1, 1], [0, 0]])
middle = builtin("CONV_2D", lambda x, w, b, **_: x[:, 1:-1, 1:-1])
kernel, zero = floats(ramp(1, 3, 3, 1) == 5).constant(), floats([0]).constant()
example("output_that_is_read", middle(padded, kernel, zero, padding="VALID", stride_h=1, stride_w=1), padded)

reverse = builtin("REVERSE_V2", lambda x, axis: np.flip(x, axis))
example("reverse_of_five_channels", reverse(floats(ramp(1, 1, 1, 5)), [3]))

select = builtin("SELECT_V2", np.where)
example("select_of_columns", select(values("bool", [True, False]), floats(ramp(2, 2)), floats(-ramp(2, 2))))

arg_max = builtin("ARG_MAX", lambda x, axis, **_: x.argmax(axis.item()))
example("arg_max_of_negatives", arg_max(floats([[-3, -1, -2]]), 1, output_type="int32").to("int32"))
example("arg_max_of_booleans", arg_max(values("bool", [[False, True]]), 1, output_type="int32").to("int32"))

best = builtin("TOPK_V2", lambda x, k: (x.max(-1, keepdims=True), np.int32(x.argmax(-1, keepdims=True))))
example("top_k_of_five", best(floats(ramp(1, 5)), 1))
example("top_k_of_three", best(floats(ramp(1, 3)), 1))

one_hot = builtin("ONE_HOT", lambda ids, depth, on, off, **_: np.where(ids[:, None] == range(depth), on, off))
example("one_hot_values_as_inputs", one_hot(fed([1]), 2, floats(7), floats(2), axis=-1))

cumsum = builtin("CUMSUM", lambda x, axis, exclusive, **_: x.cumsum(axis) - exclusive * x)
example("cumsum_exclusive", cumsum(floats(ramp(1, 2, 2)), 1, exclusive=True))
example("cumsum_of_the_batch", cumsum(floats(ramp(2, 1, 2)), 0, exclusive=False))
example("cumsum_with_negative_axis", cumsum(floats(ramp(2, 3)), -1, exclusive=False))

update = builtin("DYNAMIC_UPDATE_SLICE", lambda x, new, start: np.concatenate([x[:1], new]))
example("update_in_the_batch", update(floats(-ramp(2, 1, 2)), floats(ramp(1, 1, 2)), fed([1, 0, 0])))

update = builtin("DYNAMIC_UPDATE_SLICE", lambda x, new, start: new)
example("update_from_a_negative_start", update(floats([[-1, -2]]), floats([[1, 2]]), fed([0, -1])))
example("update_with_a_constant", update(floats([[-1, -2]]), floats([[1, 2]]).constant(), fed([0, 0])))

lookup = builtin("EMBEDDING_LOOKUP", lambda ids, table: table[ids])
example("lookup_with_one_scale", lookup(fed([1, 0]), values("int8", ramp(2, 4), 1).constant()).to("float32"))
example("lookup_of_planes", lookup(fed([1, 0]), floats(ramp(2, 2, 2)).constant()))
example("lookup_of_blocks", lookup(fed([1, 0]), block_weights((2, 32), 32)).to("float32"))

example("transpose_with_negative_axis", builtin("TRANSPOSE", np.transpose)(floats(ramp(2, 3)), [-1, 0]))
