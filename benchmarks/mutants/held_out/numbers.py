"""Held out: kernels that go wrong on the numbers of real converted models."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.held_out.conditions_and_effects import (
    answered,
    has_bias,
    is_quantized,
    is_rescaled,
    with_real,
    with_sums,
)
from benchmarks.mutants.sizes import BMM, CONV, DW, FC, TCONV

WEIGHTED = f"{CONV} {DW} {FC}"


def _with_multiplier(change):
    return answered(e.with_multiplier(change))


def _centred(c, place):
    return c.values[place].astype(np.int64) - c.zero_point(place)


def _largest_bias(c):
    return np.abs(c.bias.astype(float)).max() if has_bias(c) else 0


def _pairs_saturate(c, sums):
    """As in PMADDUBSW, two products of an unsigned input and a weight are added in 16 bits."""
    weights, lost = c.w.astype(np.int32).reshape(c.units, -1, 2), []
    for row in c.x.astype(np.int32).reshape(c.rows, -1, 2) + 128:
        pairs = (row * weights).sum(-1)
        lost.append((pairs - pairs.clip(-32768, 32767)).sum(-1))
    return sums - np.reshape(lost, sums.shape)


def _ratio_saturates(c):
    place = int(c.scale(1) > c.scale(0))
    return e.with_quantization(place, lambda _: 16 * c.scale())(c)


def _product_wraps(c):
    return c.store(e.activated(c, e.wrapped(_centred(c, 0) * _centred(c, 1), 16) * c.product_scale))


def _negation_wraps(c):
    return c.store(e.activated(c, c.real(0) + e.wrapped(-_centred(c, 1), 16) * c.scale(1)))


def _rows(c):
    return c.x.reshape(-1, c.depth)


def _range_leaves_out_zero(c, x):
    """The zero point of a positive row is clamped, so its values end at the width of its range."""
    rows = _rows(c)
    return np.where(
        rows.min(1, keepdims=True) > 0, np.minimum(rows, np.ptp(rows, 1, keepdims=True)), rows
    ).reshape(x.shape)


def _softmax_without_maximum(c):
    powers = np.exp(c.x * np.float32(c.option("beta")))
    return powers / powers.sum(-1, keepdims=True)


def _differences_wrap(c):
    steps = e.wrapped(c.x.astype(int) - c.x.max(-1, keepdims=True), 8)
    powers = np.exp(-np.abs(steps) * c.scale(0) * c.option("beta"))
    return c.store(powers / powers.sum(-1, keepdims=True))


def _stored_sums(c):
    return c.x.sum(tuple(c.axes), dtype=np.int64).reshape(c.y.shape)


def _mean_sum_wraps(c, mean):
    return mean + (e.wrapped(_stored_sums(c), 16) - _stored_sums(c)) * c.scale(0) / c.count


def _narrows_before_clamping(c):
    limits = np.iinfo(c.y.dtype)
    return e.wrapped(np.rint(c.x / c.scale()) + c.zero_point(), 16).clip(limits.min, limits.max)


def _six(c):
    return round(6 / c.scale()) + c.zero_point()


def _slopes(c):
    return c.real(1) if c.name == "PRELU" else c.option("alpha")


# fmt: off
MUTANTS = [
    M("lowest_zero_point_pads_with_0", DW, "int8", lambda c: is_rescaled(c) and c.zero_point(0) == -128 and c.same and max(c.window) > 1, answered(e.pads_with_stored_zero)),
    M("uint8_weights_centred_in_8_bits", WEIGHTED, "uint8", lambda c: is_rescaled(c) and abs(c.zero_point(1) - 128) > 32, e.with_operand(1, lambda c, _: _centred(c, 1).clip(-128, 127) + c.zero_point(1))),
    M("dead_channels_shift_is_modulo_32", WEIGHTED, "int8", lambda c: is_rescaled(c) and np.min(c.multiplier) < 2**-32, _with_multiplier(lambda m: np.where(m < 2**-32, m * 2**32, m))),
    M("multiplier_from_1_loses_left_shift", f"{CONV} {FC} {TCONV}", "int8 uint8", lambda c: is_rescaled(c) and np.max(c.multiplier) >= 1, _with_multiplier(lambda m: np.where(m >= 1, np.frexp(m)[0], m))),
    M("right_shift_has_four_bits", f"{WEIGHTED} {BMM}", "int8", lambda c: is_rescaled(c) and np.min(c.multiplier) < 2**-16, _with_multiplier(lambda m: np.where(m < 2**-16, np.frexp(m)[0] * 2**-15, m))),
    M("bias_is_packed_in_24_bits", WEIGHTED, "int8 uint8", lambda c: _largest_bias(c) > 2**23, e.with_bias(lambda b: e.wrapped(b, 24))),
    M("wide_bias_is_read_as_32_bits", f"{WEIGHTED} {TCONV}", "int16", lambda c: _largest_bias(c) > 2**31, e.with_bias(lambda b: e.wrapped(b, 32))),
    M("int16_product_sums_in_32_bits", f"{CONV} {FC} {BMM}", "int16", lambda c: is_rescaled(c) and c.depth > (2 if c.name == BMM else 512), with_sums(lambda _, sums: e.wrapped(sums, 32))),
    M("fc_pairs_of_products_saturate", FC, "int8", lambda c: is_rescaled(c) and c.depth % 32 == 0 and np.abs(_centred(c, 1)).max() > 64, with_sums(_pairs_saturate)),
    M("depthwise_3x3_sums_saturate_at_16_bits", DW, "int8 uint8", lambda c: is_rescaled(c) and c.window == (3, 3), with_sums(lambda _, sums: sums.clip(-32768, 32767))),
    M("add_input_ratio_ends_at_16", "ADD SUB", "int8 uint8", lambda c: is_quantized(c) and max(c.scale(0), c.scale(1)) > 20 * c.scale(), _ratio_saturates),
    M("mul_of_two_rectified_wraps_16_bits", "MUL", "int8", lambda c: is_quantized(c) and max(c.zero_point(0), c.zero_point(1)) < -64, _product_wraps),
    M("sub_negates_lowest_int16_to_itself", "SUB", "int16", lambda c: is_quantized(c) and c.w.min() == -32768, _negation_wraps),
    M("hybrid_fc_divides_by_range_of_zero_row", FC, "hybrid", lambda c: not _rows(c).any(1).all(), e.nan_where(lambda c: (~_rows(c).any(1)).repeat(c.units).reshape(c.y.shape))),
    M("hybrid_fc_range_leaves_out_zero", FC, "hybrid", lambda c: c.option("asymmetric_quantize_inputs") and (_rows(c).min(1) > 0).any(), e.with_operand(0, _range_leaves_out_zero)),
    M("softmax_of_masked_row_has_no_maximum", "SOFTMAX", "float32", lambda c: (c.x.max(-1) * c.option("beta") < -104).any(), _softmax_without_maximum),
    M("softmax_distance_to_maximum_in_int8", "SOFTMAX", "int8", lambda c: is_quantized(c) and np.ptp(c.x.astype(int), -1).max() > 128, _differences_wrap),
    M("tanh_by_exponentials_overflows_on_outlier", "TANH GELU", "float32", lambda c: c.x.max() > 45 and (c.name == "TANH" or c.option("approximate")), e.nan_where(lambda c: c.x > 45)),
    M("mean_of_stored_values_wraps_16_bits", "MEAN", "int8 uint8", lambda c: is_quantized(c) and c.count > 128, with_real(_mean_sum_wraps)),
    M("quantize_narrows_outlier_before_clamping", "QUANTIZE", "float32", lambda c: c.out.quantization and np.size(c.scale()) == 1 and np.abs(c.x).max() > 32768 * c.scale(), _narrows_before_clamping),
    M("relu6_bound_past_type_wraps", f"{CONV} {DW} ADD", "int8", lambda c: is_quantized(c) and c.activation == "RELU6" and _six(c) > 127, lambda c: np.minimum(c.y, e.wrapped(_six(c), 8))),
    M("pad_takes_negated_zero_point", "PAD", "int8", lambda c: is_quantized(c) and c.zero_point() not in (0, -128), lambda c: np.pad(c.x, c.w, constant_values=-c.zero_point())),
    M("l2_normalization_of_zero_row_lacks_epsilon", "L2_NORMALIZATION", "float32", lambda c: not c.x.any(-1).all(), e.nan_where(lambda c: ~c.x.any(-1, keepdims=True))),
    M("slope_above_1_computed_as_maximum", "PRELU LEAKY_RELU", "", lambda c: np.max(_slopes(c)) > 1, lambda c: c.store(np.maximum(c.real(0), c.real(0) * _slopes(c)))),
]
# fmt: on
