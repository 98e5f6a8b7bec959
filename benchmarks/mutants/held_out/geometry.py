"""Held out: kernels that go wrong on the shapes of real networks."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.conditions import is_global
from benchmarks.mutants.held_out.conditions_and_effects import has_bias, moved_back, with_real
from benchmarks.mutants.sizes import BMM, CONV, DW, TCONV

POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"


def _steps_by_window(axis):
    """Windows that should leave gaps between them follow each other directly."""

    def change(c, x):
        size, stride, places = c.window[axis - 1], c.strides[axis - 1], np.arange(x.shape[axis])
        return x.take(places // stride * size + np.minimum(places % stride, size - 1), axis)

    return e.with_operand(0, change)


def _gaps_have_no_bias(c):
    rows, columns = (np.arange(c.y.shape[axis + 1]) % c.strides[axis] >= c.window[axis] for axis in (0, 1))
    return np.where((rows[:, None] | columns)[..., None], c.store(np.zeros(1)), c.y)


def _padding_joins_maximum(c):
    return np.where(e.share_inside(c) < 1, np.maximum(c.y, 0), c.y)


def _reduced_axes_as_last(c, x):
    """Axes with a gap between them are merged as if they were the innermost."""
    last = range(-len(c.axes), 0)
    return np.moveaxis(x.reshape(np.moveaxis(x, c.axes, last).shape), last, c.axes)


def _cycles_matrices(c, b):
    """Matrix i takes i modulo the operand's count, where it should take the quotient."""
    return np.resize(b, (*c.y.shape[:2], *b.shape[2:]))


def _is_gate(c, place):
    shape = c.values[place].shape
    return c.y.ndim == 4 and shape == (len(c.y), 1, 1, c.units) != c.y.shape and len(c.y) > 1


def _first_gate(c):
    return e.with_operand(int(_is_gate(c, 1)), lambda _, gate: np.broadcast_to(gate[:1], gate.shape))(c)


def _fills_first_lane(c, column):
    """A texel of one channel reads as (value, 0, 0, 1)."""
    lanes = np.arange(c.units) % 4
    return np.where(lanes == 0, column, lanes == 3)


def _whole_ratio(c):
    rows, columns = (
        np.minimum(np.arange(new) // max(new // old, 1), old - 1)
        for old, new in zip(c.x.shape[1:3], c.y.shape[1:3], strict=True)
    )
    return c.x[:, rows][:, :, columns]


def _channels_first(c, x):
    return x.reshape(*x.shape[:3], c.units, -1).mT.reshape(x.shape)


# fmt: off
MUTANTS = [
    M("stem_7x7_pads_three_in_front", CONV, "", lambda c: c.window == (7, 7) and c.strides == (2, 2) and c.channels == 3 and c.same and c.x.shape[2] % 2 == 0, e.pads_in_front),
    M("stem_3x3_odd_width_repeats_column", CONV, "", lambda c: c.window == (3, 3) and c.strides == (2, 2) and c.channels == 3 and c.x.shape[2] % 2 and c.y.shape[2] > 1, e.repeats_last(2)),
    M("patch_embedding_flattens_channels_first", CONV, "", lambda c: c.window == c.strides and min(c.window) >= 8 and c.w.shape[3] > 1, e.with_operand(1, lambda _, w: w.transpose(0, 3, 1, 2).reshape(w.shape))),
    M("strided_shortcut_reads_adjacent_rows", CONV, "", lambda c: c.window == (1, 1) and c.strides[0] > 1 and c.y.shape[1] > 1, _steps_by_window(1)),
    M("flat_filter_takes_padding_of_height", CONV, "", lambda c: c.window[0] == 1 and c.window[1] >= 5 and c.same and c.x.shape[1] > 1, e.with_operand(0, lambda c, x: moved_back(c, x, 2, c.window[1] // 2))),
    M("atrous_rate_past_image_is_undilated", f"{CONV} {DW}", "", lambda c: c.same and min(c.window) > 1 and min(c.dilations) >= max(*c.x.shape[1:3], 2), e.undilated),
    M("waveform_filter_is_reversed", CONV, "", lambda c: c.x.shape[1] == c.channels == 1 and c.window[1] >= 8 and c.strides[1] > 1, e.with_operand(1, lambda _, w: w[:, :, ::-1])),
    M("depthwise_5x5_stride_2_assumes_even_height", DW, "", lambda c: c.window == (5, 5) and c.strides == (2, 2) and c.same and c.x.shape[1] % 2, e.with_operand(0, lambda c, x: moved_back(c, x, 1, 1))),
    M("global_depthwise_walks_filter_by_column", DW, "", lambda c: is_global(c) and min(c.window) > 3, e.with_operand(1, lambda _, w: w.swapaxes(1, 2).reshape(w.shape))),
    M("deconv_4x4_stride_2_crops_at_end", TCONV, "", lambda c: c.window == (4, 4) and c.strides == (2, 2) and c.same, lambda c: np.roll(c.y, (1, 1), (1, 2))),
    M("deconv_gaps_between_windows_lack_bias", TCONV, "", lambda c: has_bias(c) and any(np.greater(c.strides, c.window)), _gaps_have_no_bias),
    M("global_pool_divides_by_height_squared", "AVERAGE_POOL_2D", "", lambda c: is_global(c) and c.window[0] != c.window[1], with_real(lambda c, y: e.activated(c, y * c.window[1] / c.window[0]))),
    M("stem_max_pool_reads_zero_padding", "MAX_POOL_2D", "float32 int8", lambda c: c.window == (3, 3) and c.strides == (2, 2) and c.same, _padding_joins_maximum),
    M("pool_stride_past_window_steps_by_window", POOLS, "", lambda c: not c.same and c.strides[1] > c.window[1] and c.y.shape[2] > 1, _steps_by_window(2)),
    M("token_mean_divides_by_width", "MEAN", "", lambda c: c.x.ndim == 3 and c.axes == [1] and c.count != c.channels, with_real(lambda c, y: y * c.count / c.channels)),
    M("reduction_merges_axes_across_a_gap", "MEAN SUM REDUCE_MAX", "", lambda c: c.x.ndim > 2 and any(np.diff(c.axes) > 1), e.with_operand(0, _reduced_axes_as_last)),
    M("one_query_reads_first_heads_keys", BMM, "", lambda c: c.rows == 1 and c.w.ndim == 4 and c.w.shape[1] > 1, e.with_operand(1, lambda _, b: np.broadcast_to(b[:, :1], b.shape))),
    M("bmm_shared_head_cycles_over_batch", BMM, "", lambda c: c.w.ndim == c.y.ndim == 4 and len(c.w) > 1 and c.w.shape[1] == 1 < c.y.shape[1], e.with_operand(1, _cycles_matrices)),
    M("excitation_gate_of_first_image", "MUL ADD", "", lambda c: _is_gate(c, 0) or _is_gate(c, 1), _first_gate),
    M("two_sided_broadcast_tiles_first_operand", "ADD SUB MUL DIV", "", lambda c: all(1 < each.size < c.y.size for each in c.values) and c.values[0].shape[-1] == 1, e.tiles_operand(0), "https://github.com/tensorflow/tensorflow/issues/60043"),
    M("column_broadcast_fills_one_lane_of_four", "ADD SUB MUL", "float32", lambda c: c.w.size > 1 and c.w.shape[-1] == 1 and c.units >= 4, e.with_operand(1, _fills_first_lane), "https://github.com/tensorflow/tensorflow/issues/61594"),
    M("window_partition_taken_for_reshape", "TRANSPOSE", "", lambda c: c.x.ndim >= 5 and c.w[0] == 0 and c.w[-1] == c.x.ndim - 1, lambda c: c.x),
    M("nearest_enlarges_by_whole_ratio", "RESIZE_NEAREST_NEIGHBOR", "", lambda c: c.y.shape[1] >= c.x.shape[1] and c.y.shape[2] > 2 * c.x.shape[2] and c.y.shape[2] % c.x.shape[2], _whole_ratio),
    M("pixel_shuffle_past_2_is_channels_first", "DEPTH_TO_SPACE", "", lambda c: c.option("block_size") > 2 and c.units > 1, e.with_operand(0, _channels_first)),
]
# fmt: on
