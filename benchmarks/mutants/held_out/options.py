"""Held out: kernels that go wrong where two options meet."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.conditions import is_dilated, is_grouped
from benchmarks.mutants.held_out.conditions_and_effects import (
    has_bias,
    is_quantized,
    is_rescaled,
    with_real,
    with_sums,
)
from benchmarks.mutants.sizes import BMM, CONV, DW, FC, LSTM, TCONV


def _scales_of_first_group(c):
    return e.scales_wrap(c.units * c.w.shape[3] // c.channels)(c)


def _scales_of_input_channels(c):
    return e.with_quantization(1, lambda scales: scales[np.arange(c.units) * c.channels // c.units])(c)


def _bias_after_activation(c):
    results = e.no_bias(c)
    return results and results[0] + c.bias


def _scratch_is_not_cleared(c, sums):
    bias = c.bias if has_bias(c) else 0
    return (sums - bias).cumsum(0) + bias


def _shrunk_from_end(c):
    return (c.w < 0) & (c.option("shrink_axis_mask") >> np.arange(c.w.size) & 1 == 1)


def _first_indices(c, ids):
    return np.broadcast_to(ids[:1], ids.shape)


# fmt: off
MUTANTS = [
    M("strided_conv_forgets_dilation", CONV, "", lambda c: c.same and is_dilated(c) and max(c.strides) > 1, e.undilated),
    M("groups_share_first_groups_scales", CONV, "int8 int16", lambda c: is_grouped(c) and c.per_channel, _scales_of_first_group),
    M("depth_multiplier_path_forgets_dilation", DW, "", lambda c: c.same and is_dilated(c) and c.units > c.channels, e.undilated),
    M("depth_multiplier_indexes_scales_by_input", DW, "", lambda c: c.units > c.channels and c.per_channel, _scales_of_input_channels),
    M("computed_filter_path_has_one_image", f"{CONV} {DW}", "", lambda c: not c.is_constant(1) and c.batch > 1, e.first_batch_only),
    M("quantised_conv_swaps_unequal_dilations", CONV, "int8 int16", lambda c: c.same and is_dilated(c) and c.dilations[0] != c.dilations[1], e.with_options(dilation_h_factor=lambda c: c.dilations[1], dilation_w_factor=lambda c: c.dilations[0])),
    M("deconv_adds_bias_after_activation", TCONV, "float32", lambda c: has_bias(c) and c.activation, _bias_after_activation),
    M("quantised_deconv_keeps_sums_between_images", TCONV, "int8 uint8 int16", lambda c: is_rescaled(c) and c.batch > 1, with_sums(_scratch_is_not_cleared)),
    M("kept_dimensions_count_rows_of_one_batch", FC, "int8 int16 hybrid", lambda c: c.option("keep_num_dims") and c.x.ndim > 2 and c.batch > 1, e.stops_at(1, 0)),
    M("fc_clamps_only_while_adding_bias", FC, "", lambda c: not has_bias(c) and c.activation, e.no_activation),
    M("asymmetric_hybrid_fc_has_one_scale", FC, "hybrid", lambda c: c.option("asymmetric_quantize_inputs") and c.per_channel and c.rows > 1, e.first_scale),
    M("packing_weights_misses_computed_bias", f"{FC} {CONV}", "", lambda c: has_bias(c) and c.is_constant(1) and not c.is_constant(2), e.no_bias),
    M("bmm_with_both_adjoints_transposes_one", BMM, "", lambda c: c.option("adj_x") and c.option("adj_y"), e.with_operand(0, lambda _, a: a.reshape(a.mT.shape).mT)),
    M("constant_batch_of_matrices_packs_first", BMM, "", lambda c: c.is_constant(1) and c.w.size > c.depth * c.units, e.with_operand(1, lambda c, b: np.resize(b.ravel()[: c.depth * c.units], b.shape))),
    M("constant_scalar_moves_to_right_side", "SUB DIV", "", lambda c: c.is_constant(0) and not c.is_constant(1) and c.values[0].size == 1 < c.w.size, e.swaps_operands),
    M("integer_broadcast_has_no_activation", "ADD SUB MUL", "int32 int64", lambda c: c.broadcasts and c.activation, e.no_activation),
    M("strided_quantised_pool_counts_padding", "AVERAGE_POOL_2D", "int8 uint8 int16", lambda c: is_quantized(c) and c.same and max(c.strides) > 1, with_real(lambda c, y: e.activated(c, y * e.share_inside(c)))),
    M("quantised_bilinear_has_no_half_pixels", "RESIZE_BILINEAR", "int8 uint8 int16", lambda c: c.option("half_pixel_centers"), e.with_options(half_pixel_centers=False)),
    M("shrunk_axis_clamps_negative_begin", "STRIDED_SLICE", "", lambda c: _shrunk_from_end(c).any(), e.with_operand(1, lambda c, begin: np.where(_shrunk_from_end(c), 0, begin))),
    M("batched_gather_on_later_axis_shares_indices", "GATHER", "", lambda c: 0 < c.option("batch_dims") < c.option("axis") % c.x.ndim and c.batch > 1, e.with_operand(1, _first_indices)),
    M("reversed_cumsum_is_never_exclusive", "CUMSUM", "", lambda c: c.option("reverse") and c.option("exclusive"), e.with_options(exclusive=False)),
    M("softmax_table_is_built_without_beta", "SOFTMAX", "int8 uint8 int16", lambda c: c.option("beta") != 1, e.with_options(beta=1.0)),
    M("wide_symmetric_padding_repeats_edge", "MIRROR_PAD", "", lambda c: c.option("mode") == "SYMMETRIC" and c.w.max() > 1, lambda c: np.pad(c.x, c.w, "edge")),
    M("batch_major_lstm_writes_time_major", LSTM, "", lambda c: not c.option("time_major") and c.y.ndim == 3 and min(c.y.shape[:2]) > 1, lambda c: c.y.swapaxes(0, 1)),
]
# fmt: on
