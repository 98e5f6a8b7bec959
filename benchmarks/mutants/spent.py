"""Mutants that were once held out. They have been measured, so they are held out no longer."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.conditions import has_multiplier, is_grouped, is_int4
from benchmarks.mutants.modern import ATTENTION
from benchmarks.mutants.sizes import BMM, CONV, DW, FC, LSTM, TCONV, past


def _counts_padding(c):
    return c.store(c.exact * e.share_inside(c))


# fmt: off
KINDS = {
    "sizes": [
        M("conv_odd_output_width", CONV, "int16", lambda c: past(c.y.shape[2], 2) and c.channels % 2 == c.units % 2 == 0, e.skips_remainder(2, 2), "ARM-software/CMSIS_5#1168"),
        M("conv_leftover_pixel", CONV, "int8", lambda c: past(c.rows, 4) and past(c.units, 4) and max(c.window) > 1, e.repeats_last()),
        M("conv_bias_in_constant_memory", CONV, "float32", lambda c: c.units > 512 and c.bias is not None, e.with_bias(lambda b: np.resize(b[:512], b.shape))),
        M("conv_input_slices_of_four", CONV, "float32", lambda c: past(c.w.shape[3], 4) and max(c.window) > 1, e.with_operand(1, lambda _, w: w * (np.arange(w.shape[3]) < w.shape[3] // 4 * 4))),
        M("conv_winograd_channel_blocks", CONV, "float32", lambda c: c.window == (3, 3) and c.strides == c.dilations == (1, 1) and c.channels >= 32 and past(c.units, 8), e.skips_remainder(8, -1)),
        M("conv_uint8_filter_sums", CONV, "uint8", lambda c: past(c.units, 32) and c.depth > 32, e.repeats_last(-1)),
        M("conv_hybrid_pixel_scales", CONV, "hybrid", lambda c: c.rows > 1024, lambda c: e.index_wraps(1024 * c.units)(c)),
        M("depthwise_scales_of_the_first_block", DW, "int8", lambda c: c.per_channel and c.units > 124, e.scales_wrap(124)),
        M("depthwise_four_output_columns", DW, "float32", lambda c: c.window == (3, 3) and c.strides == (2, 2) and past(c.y.shape[2], 4), e.repeats_last(2)),
        M("depthwise_indirection_in_16_bits", DW, "", lambda c: c.x.size > 65536, e.offset_wraps(65536)),
        M("depthwise_hybrid_channel_tail", DW, "hybrid", lambda c: past(c.units, 16), e.skips_remainder(16, -1)),
        M("fc_bias_in_every_depth_block", FC, "float32", lambda c: c.depth > 512 and c.bias is not None, e.with_bias(lambda b: 2 * b)),
        M("fc_packed_weights_offset", FC, "", lambda c: c.w.size > 2**20, e.repeats_last(-1)),
        M("fc_hybrid_row_sums_cache", FC, "hybrid", lambda c: c.units > 1024, e.index_wraps(1024, -1)),
        M("fc_split_depth_among_threads", FC, "float32", lambda c: c.depth >= 4096 and c.units <= 16, e.drops_terms(lambda depth: depth * 3 // 4)),
        M("matmul_unaligned_last_depth_tile", BMM, "float32", lambda c: c.depth > 128 and c.depth % 16, e.drops_terms(lambda depth: depth // 16 * 16), "tile-ai/tilelang-ascend#1341"),
        M("transpose_conv_scratch_rows", TCONV, "int8", lambda c: c.y.size > 16384, e.stops_at(16384)),
        M("average_pool_second_pass", "AVERAGE_POOL_2D", "float32", lambda c: np.prod(c.window) > 9 and past(c.channels, 4), e.repeats_last(-1)),
        M("max_pool_channel_tranche", "MAX_POOL_2D", "uint8 int8", lambda c: c.channels > 256, e.stops_at(256, -1)),
        M("softmax_grid_of_rows", "SOFTMAX", "float32", lambda c: c.x.size // c.channels > 4096, e.stops_after_rows(4096)),
        M("softmax_int16_tail", "SOFTMAX", "int16", lambda c: past(c.channels, 16), e.skips_remainder(16, -1)),
        M("max_of_columns_tail", "REDUCE_MAX", "int8 uint8", lambda c: c.x.ndim > 1 and c.x.ndim - 1 not in c.axes and past(c.channels, 16), e.skips_remainder(16, -1)),
        M("arg_max_lanes_without_the_tail", "ARG_MAX", "float32", lambda c: c.axes == [c.x.ndim - 1] and past(c.count, 16), e.reduces_only(lambda count: count // 16 * 16)),
        M("add_int16_vector_tail", "ADD SUB", "int16", lambda c: not c.broadcasts and past(c.y.size, 8), e.skips_remainder(8)),
        M("mul_sixteen_lane_tail", "MUL", "int8 uint8", lambda c: not c.broadcasts and past(c.y.size, 16), e.skips_remainder(16)),
        M("mul_scalar_thread_chunks", "MUL", "float32", lambda c: c.w.size == 1 and past(c.y.size, 8192), e.skips_remainder(8192)),
        M("leaky_relu_vector_tail", "LEAKY_RELU", "int8 uint8", lambda c: past(c.y.size, 32), e.skips_remainder(32)),
        M("hard_swish_table_chunks", "HARD_SWISH", "int8 uint8", lambda c: c.y.size > 32767, e.stops_at(32767)),
        M("resize_rows_in_8_bits", "RESIZE_NEAREST_NEIGHBOR", "", lambda c: c.y.shape[1] > 256, e.index_wraps(256, 1)),
        M("lstm_input_depth_tail", f"LSTM {LSTM}", "float32", lambda c: past(c.channels, 8), e.repeats_last(-1)),
    ],
    "geometry": [
        M("conv_strided_shortcut", CONV, "", lambda c: c.window == (1, 1) and c.strides == (2, 2) and c.x.shape[2] % 2, e.reads_shifted(2)),
        M("conv_grey_stem", CONV, "int8", lambda c: c.channels == 1 and c.window == (3, 3) and c.units % 8 == 0, e.with_operand(1, lambda _, w: w.swapaxes(1, 2))),
        M("conv_causal_dilated_1d", CONV, "", lambda c: c.window[0] == 1 < c.window[1] and c.dilations[1] >= 8 and not c.same, e.reads_shifted(2)),
        M("depthwise_uneven_padding", DW, "float32", lambda c: c.same and c.strides == (2, 2) and c.window[0] >= 5 and c.x.shape[1] % 2 == 0, e.pads_in_front, "microsoft/nnfusion#192"),
        M("depthwise_column_filter_strided", DW, "float32", lambda c: c.window[0] > 1 == c.window[1] and c.strides == (2, 2), e.reads_shifted(2), "tensorflow/tensorflow#61815"),
        M("depthwise_image_of_one_row", DW, "", lambda c: c.x.shape[1] == 1 < c.window[0] and c.same, e.with_operand(1, lambda _, w: np.roll(w, 1, 1))),
        M("depthwise_1x1", DW, "", lambda c: c.window == (1, 1) and c.bias is not None, e.no_bias),
        M("average_pool_counts_the_padding", "AVERAGE_POOL_2D", "", lambda c: c.same and c.window == (3, 3) and c.strides == (1, 1), _counts_padding, "mpc-msri/EzPC#100"),
        M("average_pool_taken_for_global", "AVERAGE_POOL_2D", "", lambda c: not c.same and c.y.shape[1:3] == (1, 1) and c.window != c.x.shape[1:3], e.with_options(filter_height=lambda c: c.x.shape[1], filter_width=lambda c: c.x.shape[2])),
        M("matmul_both_sides_broadcast", BMM, "", lambda c: c.y.ndim > 3 and c.y.shape[:-2] not in (c.x.shape[:-2], c.w.shape[:-2]), e.first_batch_only),
        M("matmul_grouped_queries_of_rank5", BMM, "", lambda c: c.x.ndim == c.w.ndim == 5 and c.w.shape[2] == 1 < c.x.shape[2], e.index_wraps(1, 2)),
        M("matmul_one_query_on_transposed_keys", BMM, "", lambda c: c.rows == 1 < c.units and c.option("adj_y") and c.y.ndim > 2, e.with_operand(1, lambda _, b: b.mT.reshape(b.shape))),
        M("fc_one_unit_many_rows", FC, "", lambda c: c.units == 1 < c.rows, e.index_wraps(1)),
        M("sum_over_the_last_axis_but_one", "SUM", "", lambda c: c.x.ndim > 2 and c.axes == [c.x.ndim - 2] and c.channels > 1, e.with_operand(0, lambda _, x: x.reshape(x.mT.shape).mT), "openvinotoolkit/openvino#1441"),
        M("mean_channels_first_image", "MEAN", "", lambda c: c.x.ndim == 4 and c.axes == [2, 3], e.with_operand(1, lambda _, axes: np.resize([1, 2], axes.shape))),
        M("concatenation_between_slices_of_four", "CONCATENATION", "float32", lambda c: c.y.ndim == 4 and c.axis == 3 and len(c.values) > 2 and c.channels % 4 and c.units % 4 == 0, e.shifted(-1)),
    ],
    "numbers": [
        M("conv_scale_of_a_pruned_channel", CONV, "int8", lambda c: c.per_channel and c.scale(1).min() < 1e-7, lambda c: np.where(c.scale(1) < 1e-7, c.zero_point(), c.y)),
        M("conv_short_sums_in_16_bits", CONV, "int8", lambda c: c.window == (1, 1) and c.depth <= 16, e.with_accumulator(lambda sums: sums.clip(-32768, 32767))),
        M("depthwise_offset_input_in_8_bits", DW, "int8", lambda c: abs(c.zero_point(0)) > 64, e.with_operand(0, lambda c, x: x.astype(int).clip(c.zero_point(0) - 128, c.zero_point(0) + 127))),
        M("depthwise_scales_far_apart", DW, "int8", lambda c: c.per_channel and c.scale(1).max() > 1000 * c.scale(1).min(), e.with_quantization(1, lambda s: np.maximum(s, s.max() / 1000))),
        M("depthwise_bias_in_28_bits", DW, "int16", lambda c: c.bias is not None and np.abs(c.bias).max() >= 2**27, e.with_bias(lambda b: e.wrapped(b, 28))),
        M("depthwise_uint8_assumes_centred_weights", DW, "uint8", lambda c: c.window == (3, 3) and c.zero_point(1) != 128 and c.units % 8 == 0, e.with_quantization(1, zero_point=128)),
        M("fc_bias_clamped_to_24_bits", FC, "int8", lambda c: has_multiplier(c) and c.bias is not None and np.abs(c.bias).max() >= 2**23, e.with_bias(lambda b: b.clip(-(2**23), 2**23))),
        M("fc_int16_lowest_input", FC, "int16", lambda c: c.x.min() == -32768, e.with_operand(0, lambda _, x: np.where(x == -32768, 32767, x))),
        M("fc_hybrid_range_without_zero", FC, "hybrid", lambda c: c.option("asymmetric_quantize_inputs") and c.x.min() > 0, e.with_operand(0, lambda _, x: x.clip(max=np.ptp(x)))),
        M("fc_hybrid_constant_row", FC, "hybrid", lambda c: c.option("asymmetric_quantize_inputs") and c.depth > 1 and not np.ptp(c.x.reshape(-1, c.depth), axis=1).all(), e.with_operand(0, lambda c, x: (x.reshape(-1, c.depth) * (np.ptp(x.reshape(-1, c.depth), axis=1, keepdims=True) > 0)).reshape(x.shape))),
        M("transpose_conv_gaps_hold_stored_zero", TCONV, "int8", lambda c: max(c.strides) > 1 and c.zero_point(2) == -128, e.with_quantization(2, zero_point=0)),
        M("squared_difference_in_16_bits", "SQUARED_DIFFERENCE", "int8", lambda c: c.out.quantization and abs(c.zero_point(0) - c.zero_point(1)) > 64, e.with_real(lambda c, y: np.minimum(y, 32767 * max(c.scale(0), c.scale(1)) ** 2))),
        M("pow_through_the_logarithm", "POW", "float32", lambda c: c.x.min() < 0, e.nan_where(lambda c: c.x < 0)),
        M("tanh_as_a_ratio_of_powers", "TANH", "float32", lambda c: c.x.max() > 44.4, e.nan_where(lambda c: c.x > 44.4), "ROCm/triton#900"),
        M("softmax_without_the_peak", "SOFTMAX", "float32", lambda c: c.x.max() * c.option("beta") > 88.8, e.nan_where(lambda c: c.x * c.option("beta") > 88.8), "apache/singa#540"),
        M("concatenation_rescales_by_scale_alone", "CONCATENATION", "uint8", lambda c: c.out.quantization and c.scale(0) == c.scale() and c.zero_point(0) != c.zero_point(), lambda c: e.with_quantization(0, zero_point=c.zero_point())(c)),
    ],
    "options": [
        M("conv_grouped_batches", CONV, "", lambda c: is_grouped(c) and c.batch > 1, e.first_batch_only),
        M("conv_strided_pointwise_batches", CONV, "int8", lambda c: c.window == (1, 1) and max(c.strides) > 1 and c.batch > 1, e.first_batch_only),
        M("conv_hybrid_relu6", CONV, "hybrid", lambda c: c.activation == "RELU6", e.with_options(fused_activation_function="RELU")),
        M("conv_one_scale_with_activation", CONV, "int8", lambda c: not c.per_channel and c.units > 1 and c.activation, e.stops_at(1, -1)),
        M("depthwise_valid_unit_clamp", DW, "", lambda c: not c.same and c.activation == "RELU_N1_TO_1", e.with_options(fused_activation_function="RELU")),
        M("transpose_conv_bias_for_each_tap", TCONV, "float32", lambda c: c.bias is not None and c.window[0] > c.strides[0] > 1, e.with_bias(lambda b: 2 * b)),
        M("transpose_conv_quantized_activation", TCONV, "int8 int16", lambda c: c.activation and c.bias is not None, e.no_activation),
        M("transpose_conv_valid_unequal_strides", TCONV, "", lambda c: not c.same and c.strides[0] != c.strides[1], e.with_options(stride_w=lambda c: c.strides[0])),
        M("matmul_transposed_broadcast", BMM, "", lambda c: c.option("adj_x") and c.x.shape[:-2] != c.w.shape[:-2], e.with_operand(0, lambda _, a: a.reshape(a.mT.shape).mT)),
        M("matmul_hybrid_batches", BMM, "hybrid", lambda c: c.y.ndim > 2 and len(c.y) > 1, e.first_batch_only),
        M("average_pool_quantized_relu6", "AVERAGE_POOL_2D", "int8 uint8", lambda c: c.activation == "RELU6" and c.same, e.with_options(fused_activation_function="RELU")),
        M("sub_broadcast_activation", "SUB DIV", "", lambda c: c.broadcasts and c.activation, e.no_activation),
        M("mean_dropped_axes_rescaled", "MEAN", "int8", lambda c: c.out.quantization and not c.option("keep_dims") and c.scale(0) != c.scale(), lambda c: e.with_quantization(None, lambda _: c.scale(0))(c)),
        M("split_rest_on_a_negative_axis", "SPLIT_V", "", lambda c: c.w.min() < 0 and c.values[2].min() < 0, lambda c: (*c.right[:-1], np.roll(c.right[-1], 1, -1))),
    ],
    "modern": [
        M("fc_large_blocks_give_zeros", FC, "", lambda c: c.block > 256, lambda c: c.y * 0, "microsoft/onnxruntime#28551"),
        M("embedding_int4_odd_width", "EMBEDDING_LOOKUP", "", lambda c: is_int4(c) and c.w.ndim == 2 and c.units % 2, e.repeats_last(-1)),
        M("attention_head_size_tail", ATTENTION, "", lambda c: past(c.channels, 16), e.skips_remainder(16, -1), "flashinfer-ai/flashinfer#4299"),
        M("attention_one_key_head", ATTENTION, "", lambda c: c.w.shape[2] == 1 < c.x.shape[2], e.stops_at(1, 2)),
    ],
}
# fmt: on
