"""Kernels that go wrong on the scales, zero points and values that converted models have."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.conditions import has_multiplier
from benchmarks.mutants.sizes import BMM, CONV, DW, FC, TCONV


def _ratio(c):
    return max(c.scale(0) / c.scale(1), c.scale(1) / c.scale(0))


def _rows(c):
    return c.x.reshape(-1, c.depth) if c.name == FC else c.x.reshape(c.batch, -1)


def _nan_for_zero_rows(c):
    return np.where(_rows(c).any(1, keepdims=True), c.y.reshape(len(_rows(c)), -1), np.nan)


def _dead(c):
    """For each unit, whether its weights are all zero."""
    return ~(c.w.reshape(-1, c.units).any(0) if c.name == DW else c.w.reshape(c.units, -1).any(1))


def _sum_wraps(bits):
    def effect(c):
        count = c.x.size // c.y.size if c.name == "MEAN" else np.prod(c.window)
        stored = (c.exact / c.scale(0) + c.zero_point(0)) * count
        return c.store((e.wrapped(np.rint(stored), bits) / count - c.zero_point(0)) * c.scale(0))

    return effect


def _saturates_pairs(c):
    """x86's multiply-add of unsigned and signed bytes saturates each pair at 16 bits."""
    x, w = _rows(c).astype(int)[:4] + 128, c.w.astype(int)[:64]
    pairs = (x[:, None, : c.depth // 2 * 2] * w[:, : c.depth // 2 * 2]).reshape(len(x), len(w), -1, 2).sum(-1)
    lost = np.zeros((c.rows, c.units))
    lost[: len(x), : len(w)] = (pairs.clip(-32768, 32767) - pairs).sum(-1)
    return e.with_accumulator(lambda sums: sums + lost.reshape(sums.shape))(c)


def _clips_input(limit):
    return e.with_operand(0, lambda _, x: x.clip(-limit, limit))


_in_16_bits = e.with_accumulator(lambda sums: e.wrapped(sums, 16))
_no_left_shift = e.with_multiplier(lambda m: np.where(m >= 1, np.frexp(m)[0], m))

# fmt: off
MUTANTS = [
    M("conv_negated_zero_point", CONV, "int8", lambda c: c.zero_point(0) == -128, e.with_quantization(0, zero_point=-127)),
    M("conv_padding_at_top_zero_point", CONV, "int8", lambda c: c.same and c.zero_point(0) == 127, e.pads_with_stored_zero),
    M("depthwise_padding_at_bottom_zero_point", DW, "int8", lambda c: c.same and c.zero_point(0) == -128, e.pads_with_stored_zero),
    M("fc_symmetric_path_drops_bias", FC, "int8", lambda c: c.zero_point(0) == 0 and c.bias is not None, e.no_bias),
    M("fc_output_zero_point_at_top", FC, "int8", lambda c: c.zero_point() == 127, e.with_quantization(None, zero_point=-128)),
    M("conv_weight_zero_point_far_out", f"{CONV} {DW}", "uint8", lambda c: abs(c.zero_point(1) - 128) > 64, e.with_quantization(1, zero_point=128)),
    M("matmul_both_zero_points_low", BMM, "int8", lambda c: c.zero_point(0) == -128, e.with_quantization(1, zero_point=0)),
    M("conv_multiplier_above_one", CONV, "int8 uint8", lambda c: np.max(c.multiplier) >= 1, _no_left_shift),
    M("fc_multiplier_above_one", FC, "int8", lambda c: np.max(c.multiplier) >= 1, _no_left_shift, "espressif/esp-nn#22"),
    M("depthwise_multiplier_above_one", DW, "int8", lambda c: np.max(c.multiplier) >= 1, _no_left_shift),
    M("conv_shift_beyond_31", CONV, "int8", lambda c: np.min(c.multiplier) < 2**-31, e.with_multiplier(lambda m: np.where(m < 2**-31, m * 2**32, m))),
    M("depthwise_shift_in_4_bits", DW, "int8", lambda c: np.min(c.multiplier) < 2**-16, e.with_multiplier(lambda m: np.maximum(m, 2**-16))),
    M("fc_multiplier_in_16_fraction_bits", FC, "int8", lambda c: np.min(c.multiplier) < 2**-14, e.with_multiplier(lambda m: np.floor(m * 2**16) / 2**16)),
    M("fc_multiplier_rounds_up_to_one", FC, "int16", lambda c: np.max(np.frexp(c.multiplier)[0]) > 1 - 2**-16, e.with_multiplier(lambda m: np.where(np.frexp(m)[0] > 1 - 2**-16, -m, m)), "tensorflow/tensorflow#42134"),
    M("conv_multiplier_is_a_power_of_two", CONV, "int8", lambda c: np.any(np.frexp(c.multiplier)[0] == 0.5), e.with_multiplier(lambda m: np.where(np.frexp(m)[0] == 0.5, m / 2, m))),
    M("conv_one_shift_for_all_channels", CONV, "int8", lambda c: c.per_channel and c.scale(1).max() > 256 * c.scale(1).min(), e.with_multiplier(lambda m: np.floor(m / m.max() * 256) / 256 * m.max())),
    M("conv_dead_channel_loses_bias", CONV, "", lambda c: _dead(c).any(), e.with_operand(2, lambda c, b: b * ~_dead(c))),
    M("depthwise_dead_channel_loses_bias", DW, "int8", lambda c: _dead(c).any(), e.with_operand(2, lambda c, b: b * ~_dead(c))),
    M("fc_hybrid_dead_unit", FC, "hybrid", lambda c: _dead(c).any(), e.nan_where(_dead)),
    M("conv_bias_in_24_bits", CONV, "int8", lambda c: np.abs(c.bias).max() >= 2**23, e.with_operand(2, lambda _, b: e.wrapped(b, 24))),
    M("depthwise_bias_in_16_bits", DW, "int8 uint8", lambda c: np.abs(c.bias).max() >= 2**15, e.with_operand(2, lambda _, b: e.wrapped(b, 16))),
    M("fc_bias_in_32_bits", f"{FC} {CONV}", "int16", lambda c: c.bias is not None and np.abs(c.bias).max() >= 2**31, e.with_operand(2, lambda _, b: e.wrapped(b, 32))),
    M("transpose_conv_bias_in_20_bits", TCONV, "int8", lambda c: c.bias is not None and np.abs(c.bias).max() >= 2**19, e.with_operand(3, lambda _, b: e.wrapped(b, 20))),
    M("depthwise_sum_in_16_bits", DW, "int8", lambda c: c.window == (3, 3), _in_16_bits),
    M("fc_sum_in_24_bits", FC, "int8", lambda c: c.depth > 256, e.with_accumulator(lambda sums: e.wrapped(sums, 24))),
    M("conv_sum_in_32_bits", CONV, "int16", lambda c: c.depth > 512, e.with_accumulator(lambda sums: e.wrapped(sums, 32)), "tensorflow/tflite-micro#3598"),
    M("matmul_sum_in_32_bits", BMM, "int16", lambda c: c.depth > 2, lambda c: c.store(e.wrapped(np.rint(c.exact / c.product_scale), 32) * c.product_scale), "tensorflow/tensorflow#53763"),
    M("matmul_zero_point_product_dropped", BMM, "int8", lambda c: has_multiplier(c) and c.zero_point(0) and c.zero_point(1), e.with_real(lambda c, y: y - c.depth * c.zero_point(0) * c.zero_point(1) * c.product_scale)),
    M("matmul_multiplier_above_one", BMM, "int8 int16", lambda c: has_multiplier(c) and np.max(c.multiplier) >= 1, e.with_real(lambda c, y: y * np.frexp(c.multiplier)[0] / c.multiplier)),
    M("matmul_scores_in_float16", BMM, "float32", lambda c: np.abs(c.y).max() > 65504, lambda c: np.where(np.abs(c.y) > 65504, c.y * np.inf, c.y)),
    M("fc_pairs_saturate", FC, "int8", lambda c: 64 <= c.depth <= 8192, _saturates_pairs),
    M("average_pool_sum_in_16_bits", "AVERAGE_POOL_2D", "int8 uint8", lambda c: np.prod(c.window) > 256 and not c.same, _sum_wraps(16), "tensorflow/tensorflow#23598"),
    M("average_pool_int16_sum", "AVERAGE_POOL_2D", "int16", lambda c: np.prod(c.window) > 256 and not c.same, _sum_wraps(24), "apache/tvm#20298"),
    M("mean_sum_in_16_bits", "MEAN", "int8", lambda c: c.count > 256, _sum_wraps(16)),
    M("sum_does_not_saturate", "SUM", "int8", lambda c: True, e.does_not_saturate, "tensorflow/tensorflow#102490"),
    M("mean_same_scale_ignores_zero_point", "MEAN", "int8", lambda c: c.scale(0) == c.scale() and c.zero_point(0) != c.zero_point(), lambda c: e.with_quantization(None, zero_point=c.zero_point(0))(c)),
    M("mean_multiplier_above_one", "MEAN", "int8 uint8", lambda c: c.out.quantization and c.scale(0) > 4 * c.scale(), e.with_real(lambda c, y: y * 4 * c.scale() / c.scale(0))),
    M("arg_max_last_of_equals", "ARG_MAX", "int8 uint8", lambda c: c.count > 1, lambda c: c.count - 1 - np.flip(c.x, c.axes[0]).argmax(c.axes[0]), "pytorch/pytorch#93630"),
    M("arg_max_starts_at_zero", "ARG_MAX", "float32", lambda c: c.count > 1 and c.x.max(c.axes[0]).min() < 0, e.with_operand(0, lambda _, x: x.clip(0))),
    M("fc_hybrid_row_of_zeros", FC, "hybrid", lambda c: not _rows(c).any(1).all(), _nan_for_zero_rows),
    M("conv_hybrid_image_of_zeros", f"{CONV} {DW}", "hybrid", lambda c: not _rows(c).any(1).all(), _nan_for_zero_rows),
    M("fc_hybrid_one_scale_for_all_rows", FC, "hybrid", lambda c: np.abs(c.x).max() > 100 * np.abs(_rows(c)).max(1).min(), e.with_operand(0, lambda _, x: np.rint(x / np.abs(x).max() * 127) * np.abs(x).max() / 127)),
    M("fc_hybrid_negative_peak", FC, "hybrid", lambda c: c.x.max() < 0, e.with_operand(0, lambda _, x: x * 0)),
    M("fc_outliers_in_float16", f"{FC} {BMM}", "float32", lambda c: np.abs(c.x).max() > 65504, _clips_input(65504)),
    M("fc_weight_offset_in_8_bits", FC, "uint8", lambda c: abs(c.zero_point(1) - 128) > 16, e.with_operand(1, lambda c, w: w.astype(int).clip(c.zero_point(1) - 128, c.zero_point(1) + 127))),
    M("fc_shift_limited_to_20", FC, "int8 int16", lambda c: has_multiplier(c) and np.min(c.multiplier) < 2**-20, e.with_multiplier(lambda m: np.maximum(m, 2**-20))),
    M("fc_hybrid_tiny_row_taken_for_zeros", FC, "hybrid", lambda c: 0 < np.abs(c.x).max() < 1e-4, e.with_operand(0, lambda _, x: x * 0)),
    M("add_scales_far_apart", "ADD", "int8", lambda c: _ratio(c) > 256, e.with_real(lambda _, y: y / 2)),
    M("add_output_scale_far_finer", "ADD SUB", "int8 int16", lambda c: c.out.quantization and max(c.scale(0), c.scale(1)) > 16 * c.scale(), e.with_real(lambda _, y: y / 2), "tensorflow/tensorflow#61698"),
    M("add_equal_scales_ignore_zero_point", "ADD", "int8", lambda c: c.scale(0) == c.scale(1) and c.zero_point(0) != c.zero_point(1), lambda c: e.with_quantization(1, zero_point=c.zero_point(0))(c)),
    M("add_sum_clamped_to_the_inputs_range", "ADD", "int8", lambda c: c.out.quantization and c.zero_point(0) == c.zero_point(1) == -128, e.with_real(lambda c, y: np.minimum(y, 255 * max(c.scale(0), c.scale(1))))),
    M("add_second_scale_is_the_larger", "ADD SUB", "int8 uint8", lambda c: c.out.quantization and c.scale(1) > 4 * c.scale(0), lambda c: e.with_quantization(1, lambda _: 4 * c.scale(0))(c)),
    M("add_int16_scales_taken_for_powers_of_two", "ADD SUB", "int16", lambda c: c.out.quantization and np.frexp(c.scale())[0] == 0.5 != np.frexp(c.scale(0))[0], e.with_quantization(0, lambda s: 2 ** np.round(np.log2(s)))),
    M("add_mask_of_minus_infinity", "ADD", "float32", lambda c: np.isneginf(c.w).any(), e.nan_where(lambda c: np.isneginf(c.y))),
    M("sub_negates_lowest_value", "SUB", "int8", lambda c: c.zero_point(1) == 127, e.with_quantization(1, zero_point=-1)),
    M("mul_product_in_16_bits", "MUL", "int8", lambda c: c.zero_point(0) == c.zero_point(1) == -128, lambda c: c.store(e.wrapped(np.rint(c.exact / c.product_scale), 16) * c.product_scale)),
    M("mul_does_not_saturate", "MUL", "int16", lambda c: c.out.quantization, e.does_not_saturate),
    M("mul_output_zero_point_unused", "MUL", "int8", lambda c: c.out.quantization and c.zero_point() != 0, e.with_quantization(None, zero_point=0), "ARM-software/CMSIS_5#664"),
    M("mul_multiplier_above_one", "MUL", "int8 uint8", lambda c: c.out.quantization and c.multiplier >= 1, e.with_real(lambda c, y: y * np.frexp(c.multiplier)[0] / c.multiplier)),
    M("div_reciprocal_of_a_tiny_divisor", "DIV", "float32", lambda c: np.abs(c.w).min() < 1e-6, e.with_operand(1, lambda _, b: np.copysign(np.maximum(np.abs(b), 1e-6), b))),
    M("rsqrt_of_a_tiny_variance", "RSQRT", "float32", lambda c: ((c.x > 0) & (c.x < 6e-8)).any(), e.with_operand(0, lambda _, x: np.where(x < 6e-8, 0, x))),
    M("relu6_limit_beyond_the_type", f"{CONV} {DW} ADD", "int8", lambda c: c.activation == "RELU6" and 6 / c.scale() + c.zero_point() > 255, lambda c: np.minimum(c.y, e.wrapped(6 / c.scale() + c.zero_point(), 8))),
    M("conv_zero_point_added_in_16_bits", f"{CONV} {FC}", "int8", lambda c: has_multiplier(c) and c.zero_point() != 0 and np.max(c.multiplier) > 2**-4, e.adds_zero_point_in_16_bits, "google/ruy#272"),
    M("conv_relu_clamps_at_stored_zero", CONV, "int8", lambda c: c.activation == "RELU" and c.zero_point() > -128, lambda c: np.maximum(e.no_activation(c), 0)),
    M("conv_filter_sums_in_16_bits", CONV, "int8", lambda c: c.zero_point(0) != 0 and np.abs(e.filter_sums(c)).max() > 32767, e.wraps_filter_sums),
    M("conv_bias_through_float16", CONV, "float32", lambda c: c.bias is not None and np.abs(c.bias).max() > 65504, e.with_bias(lambda b: b.astype(np.float16))),
    M("conv_small_weights_flushed", CONV, "float32", lambda c: np.abs(c.w).reshape(c.units, -1).max(1).min() < 6e-5, e.with_operand(1, lambda _, w: w * (np.abs(w) >= 6e-5))),
    M("conv_int16_does_not_saturate", CONV, "int16", lambda c: c.out.quantization and not c.activation, e.does_not_saturate),
    M("conv_uint8_input_clamped_as_signed", CONV, "uint8", lambda c: c.zero_point(0) == 0 and c.x.max() > 127, e.with_operand(0, lambda _, x: np.minimum(x, 127))),
    M("conv_sparse_path_skips_bias", CONV, "float32", lambda c: c.window == (1, 1) and c.bias is not None and np.mean(c.w == 0) > 2 / 3, e.no_bias),
    M("softmax_coarse_input", "SOFTMAX", "int8", lambda c: c.scale(0) * c.option("beta") > 0.25, e.with_quantization(0, lambda s: s * 0 + 0.25)),
    M("softmax_certain_class_wraps", "SOFTMAX", "int8 uint8", lambda c: c.channels > 1 and c.y.itemsize == 1, e.does_not_saturate),
    M("softmax_masked_first_block", "SOFTMAX", "float32", lambda c: c.channels > 16, e.nan_where(lambda c: np.isneginf(c.x[..., :16]).all(-1, keepdims=True))),
    M("softmax_one_peak_for_all_rows", "SOFTMAX LOG_SOFTMAX", "float32", lambda c: c.x.ndim > 1, e.nan_where(lambda c: c.x.max(-1, keepdims=True) < c.x.max() - 104)),
    M("softmax_sum_of_a_flat_row", "SOFTMAX", "int8 uint8", lambda c: c.channels > 32 and c.scale(0) * c.option("beta") < 1 / 128, e.with_real(lambda c, y: y * np.maximum(1, 1 / y.max(-1, keepdims=True) / 16))),
    M("logistic_coarse_int16", "LOGISTIC TANH", "int16", lambda c: c.scale(0) > 2**-9, e.with_quantization(0, lambda s: s * 0 + 2**-9), "tensorflow/tflite-micro#2023"),
    M("logistic_exponent_wraps", "LOGISTIC", "float32", lambda c: c.x.min() < -88.8, lambda c: np.where(c.x < -88.8, 1, c.y)),
    M("logistic_table_assumes_symmetric_input", "LOGISTIC TANH", "int8", lambda c: abs(c.zero_point(0)) > 32, e.with_quantization(0, zero_point=0)),
    M("gelu_cube_overflows", "GELU", "float32", lambda c: np.abs(c.x).max() > 40, e.nan_where(lambda c: c.x > 40)),
    M("gelu_fast_tanh_overflows", "GELU", "float32", lambda c: c.option("approximate") and c.x.max() > 10.1, e.nan_where(lambda c: c.x > 10.1), "pytorch/pytorch#186278"),
    M("hard_swish_fine_input", "HARD_SWISH", "int8 uint8", lambda c: c.scale(0) < 3 / 256, e.with_real(lambda c, _: c.real(0).clip(0))),
    M("leaky_relu_multiplier_above_two", "LEAKY_RELU PRELU", "int8", lambda c: c.scale(0) > 2 * c.scale(), e.with_real(lambda _, y: y / 2)),
    M("leaky_relu_keeps_the_input_scale", "LEAKY_RELU", "uint8 int8", lambda c: c.scale(0) != c.scale(), lambda c: e.with_quantization(None, lambda _: c.scale(0))(c), "tensorflow/tensorflow#37279"),
    M("prelu_as_a_maximum", "PRELU", "float32", lambda c: c.w.max() > 1, lambda c: np.maximum(c.x, c.x * c.w)),
    M("requantize_far_finer", "QUANTIZE", "int8 uint8", lambda c: c.y.itemsize == 1 and c.scale(0) > 8 * c.scale(), e.does_not_saturate),
    M("quantize_zero_point_at_the_end", "QUANTIZE", "float32", lambda c: c.zero_point() == -128, lambda c: np.minimum(c.y, -1)),
    M("quantize_converts_before_clamping", "QUANTIZE", "float32", lambda c: c.out.quantization.scale.size == 1 and c.x.max() > 2**31 * c.scale(), lambda c: np.where(c.x > 2**31 * c.scale(), np.iinfo(c.y.dtype).min, c.y)),
    M("cast_through_float32", "CAST", "int32 int64", lambda c: c.y.dtype.kind == "i" and np.abs(c.x).max() > 2**24, e.through(np.float32)),
    M("dequantize_difference_in_8_bits", "DEQUANTIZE", "int8", lambda c: abs(c.zero_point(0)) >= 127, lambda c: e.wrapped(c.x.astype(int) - c.zero_point(0), 8) * c.scale(0)),
    M("pad_zero_point_at_the_end", "PAD", "int8", lambda c: c.out.quantization and c.zero_point() == -128, lambda c: np.pad(c.x, c.w), "tensorflow/tensorflow#37544"),
    M("l2_norm_squares_in_float16", "L2_NORMALIZATION", "float32", lambda c: np.abs(c.x).max() > 256, lambda c: c.y * (np.abs(c.x).max(-1, keepdims=True) <= 256)),
    M("max_starts_at_lowest_float16", "MAX_POOL_2D REDUCE_MAX", "float32", lambda c: c.y.min() < -65504, lambda c: c.y.clip(-65504)),
    M("max_pool_pads_with_zero", "MAX_POOL_2D", "float32", lambda c: c.same and c.y.min() < 0, lambda c: np.where(e.share_inside(c) < 1, np.maximum(c.y, 0), c.y), "dmlc/nnvm#486"),
    M("sum_of_integers_in_float32", "SUM CUMSUM", "int32", lambda c: np.abs(c.x).max() > 2**24, e.through(np.float32)),
    M("move_int64_in_32_bits", "CONCATENATION TRANSPOSE STRIDED_SLICE", "int64", lambda c: np.abs(c.x).max() > 2**32, lambda c: e.wrapped(c.y, 32)),
]
# fmt: on
