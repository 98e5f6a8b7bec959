"""Held out: kernels that go wrong past a tile, a vector or an index."""

# ruff: noqa: E501

import math

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.held_out.conditions_and_effects import (
    answered,
    has_bias,
    is_rescaled,
    replaced,
    stored_zero,
    with_real,
    with_sums,
)
from benchmarks.mutants.sizes import BMM, CONV, DW, FC, TCONV, past


def _tail(size, tile):
    return np.s_[size // tile * tile :]


def _skips_corner(height, width):
    """The tile that is partial in both directions is never written."""
    return lambda c: replaced(c.y, (..., _tail(c.y.shape[-2], height), _tail(c.units, width)), 0)


def _with_scales_of_first_rows(c, x):
    rows = x.reshape(-1, c.depth)
    peaks = np.abs(rows).max(1, keepdims=True)
    return (rows * np.resize(peaks[:64], peaks.shape) / np.where(peaks, peaks, 1)).reshape(x.shape)


def _corrects_first_1024_terms(c, sums):
    weights = (c.w.mT if c.option("adj_y") else c.w).astype(int) - c.zero_point(1)
    return sums + c.zero_point(0) * weights[..., 1024:, :].sum(-2, keepdims=True)


def _repeats_half_vector(c):
    """After storing 8 lanes of the remainder, the kernel does not move the upper lanes down."""
    start, left = c.units // 16 * 16, c.units % 16 - 8
    return replaced(c.y, np.s_[..., start + 8 :], c.y[..., start : start + left])


# fmt: off
MUTANTS = [
    M("gemv_long_depth_loses_tail_of_16", FC, "float32", lambda c: c.rows == 1 and c.depth > 1024 and c.depth % 16, e.drops_terms(lambda depth: depth // 16 * 16)),
    M("fc_last_panel_takes_first_biases", FC, "int8 uint8", lambda c: has_bias(c) and c.units > 32 and c.units % 16, e.with_bias(lambda b: replaced(b.ravel(), _tail(b.size, 16), b.ravel()[: b.size % 16]).reshape(b.shape))),
    M("hybrid_fc_keeps_64_row_scales", FC, "hybrid", lambda c: c.rows > 64, e.with_operand(0, _with_scales_of_first_rows)),
    M("fc_unit_counter_is_signed_16_bits", FC, "", lambda c: c.units > 32768, e.stops_at(32768, -1)),
    M("fc_rows_after_last_four_unwritten", FC, "float32", lambda c: past(c.rows, 4) and c.units >= 24, e.skips_last_rows(4), "https://github.com/Maratyszcza/NNPACK/issues/44"),
    M("bmm_corner_of_8_by_16_unwritten", BMM, "float32", lambda c: past(c.rows, 8) and past(c.units, 16), _skips_corner(8, 16)),
    M("bmm_zero_point_corrected_for_1024_terms", BMM, "int8", lambda c: is_rescaled(c) and c.depth > 1024 and c.zero_point(0), with_sums(_corrects_first_1024_terms)),
    M("pointwise_pixels_after_last_12_unwritten", CONV, "", lambda c: c.window == (1, 1) and c.rows > 1024 and c.rows % 12, e.skips_last_rows(12)),
    M("winograd_4x4_partial_tile_repeats_column", CONV, "float32", lambda c: c.window == (3, 3) and c.strides == c.dilations == (1, 1) and min(c.channels, c.units) >= 32 and past(c.y.shape[2], 4), e.repeats_last(2)),
    M("im2col_row_holds_4096_terms", CONV, "", lambda c: c.depth > 4096 and max(c.window) > 1, e.drops_terms(lambda _: 4096)),
    M("igemm_loses_channels_after_last_8", CONV, "int8 uint8", lambda c: max(c.window) > 1 and c.w.shape[3] > 16 and c.w.shape[3] % 8, e.with_operand(1, lambda c, w: replaced(w, (..., _tail(w.shape[3], 8)), stored_zero(c, 1)))),
    M("depthwise_remainder_stores_low_half_twice", DW, "int8 uint8", lambda c: c.units > 16 and c.units % 16 > 8, _repeats_half_vector),
    M("depthwise_multipass_loses_last_pass", DW, "", lambda c: c.depth > 25 and c.depth % 5, e.drops_terms(lambda depth: depth // 5 * 5)),
    M("deconv_partial_panel_has_no_bias", TCONV, "", lambda c: has_bias(c) and past(c.units, 8), e.with_bias(lambda b: replaced(b, _tail(b.size, 8), 0))),
    M("max_pool_channels_after_last_16_unwritten", "MAX_POOL_2D", "int8 uint8", lambda c: c.channels > 64 and c.channels % 16, e.skips_remainder(16, -1)),
    M("average_pool_counts_taps_in_a_byte", "AVERAGE_POOL_2D", "", lambda c: not c.same and math.prod(c.window) > 255, with_real(lambda c, y: e.activated(c, y * math.prod(c.window) / max(math.prod(c.window) % 256, 1)))),
    M("binary_split_in_four_loses_rest", "ADD SUB MUL", "", lambda c: c.y.size > 16384 and c.y.size % 4, e.skips_remainder(4)),
    M("table_lookup_leaves_tail_of_64_as_input", "LOGISTIC TANH HARD_SWISH GELU ELU", "int8 uint8", lambda c: c.y.size > 256 and c.y.size % 64, lambda c: replaced(c.y.ravel(), _tail(c.y.size, 64), c.x.ravel()[_tail(c.y.size, 64)])),
    M("softmax_long_row_sums_whole_32s", "SOFTMAX", "float32", lambda c: c.channels > 512 and c.channels % 32, answered(e.softmax_over(lambda count: count // 32 * 32))),
    M("reduction_second_stage_reads_4096", "MEAN SUM REDUCE_MAX REDUCE_MIN", "", lambda c: c.count > 4096, e.reduces_only(lambda _: 4096)),
    M("arg_extreme_index_in_byte_lanes", "ARG_MAX ARG_MIN", "int8 uint8", lambda c: c.count > 256, lambda c: c.y % 256),
    M("transpose_corner_of_32_by_32_unwritten", "TRANSPOSE", "", lambda c: c.y.ndim > 1 and c.w[-1] % c.y.ndim != c.y.ndim - 1 and past(c.y.shape[-2], 32) and past(c.units, 32), _skips_corner(32, 32)),
    M("gather_index_keeps_15_bits", "GATHER", "", lambda c: c.w.max() > 32767, e.with_operand(1, lambda _, ids: ids % 32768)),
    M("join_binds_ten_inputs", "CONCATENATION PACK", "float32 int8 uint8", lambda c: len(c.values) > 10, e.drops_inputs(10)),
]
# fmt: on
