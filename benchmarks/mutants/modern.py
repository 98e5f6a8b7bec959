"""Kernels for 4-bit and blockwise weights, and for the composites of language models."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.conditions import is_int4
from benchmarks.mutants.sizes import CONV, DW, FC, past

ATTENTION, RMS_NORM = "odml.scaled_dot_product_attention", "odml.rms_norm"


def _rows_start_on_a_byte(_, w):
    """Rows of odd length are read as if each were padded to a whole byte."""
    depth = w.size // len(w)
    return np.resize(w, (len(w), depth + 1))[:, :depth].reshape(w.shape)


# fmt: off
MUTANTS = [
    M("fc_int4_odd_depth", FC, "", lambda c: is_int4(c) and c.depth % 2, e.with_operand(1, _rows_start_on_a_byte), "openvinotoolkit/openvino#32471"),
    M("fc_int4_lowest_weight", FC, "", lambda c: is_int4(c) and c.w.min() == -8, e.with_operand(1, lambda _, w: np.where(w == -8, 0, w))),
    M("fc_int4_hybrid_units_remainder", FC, "hybrid", lambda c: is_int4(c) and not c.block and past(c.units, 4), e.skips_remainder(4, -1)),
    M("fc_int4_hybrid_depth_remainder", FC, "hybrid", lambda c: is_int4(c) and not c.block and past(c.depth, 32), e.drops_terms(lambda depth: depth // 32 * 32)),
    M("fc_int4_with_int16", FC, "int16", is_int4, e.with_operand(1, lambda _, w: w & 7)),
    M("depthwise_int4", DW, "", lambda c: is_int4(c) and c.units % 2, e.with_operand(1, lambda _, w: np.roll(w, 1, -1)), "tensorflow/tflite-micro#1713"),
    M("conv_int4_large_filter", CONV, "", lambda c: is_int4(c) and c.w.size > 4096, e.repeats_last(-1)),
    M("conv_int4_odd_channels", CONV, "", lambda c: is_int4(c) and c.w.shape[3] % 2 and max(c.window) > 1, e.with_operand(1, lambda _, w: np.roll(w, 1))),
    M("fc_block_of_64", FC, "", lambda c: c.block > 32, e.drops_terms(lambda depth: depth - 32)),
    M("fc_odd_number_of_blocks", FC, "", lambda c: c.block and past(c.depth // c.block, 2), lambda c: e.drops_terms(lambda depth: depth - c.block)(c), "ROCm/hip-ep#588"),
    M("fc_blocks_prefill", FC, "", lambda c: c.block and past(c.rows, 4), e.repeats_last()),
    M("fc_blocks_units_remainder", FC, "", lambda c: c.block and past(c.units, 16), e.skips_remainder(16, -1)),
    M("fc_blocks_with_bias", FC, "", lambda c: c.block and c.bias is not None and c.rows == 1, e.no_bias),
    M("fc_block_scales_transposed", FC, "", lambda c: c.block and c.depth > c.block and c.rows == 1, e.with_block_scales(lambda s: s.T.reshape(s.shape))),
    M("fc_block_scales_buffer", FC, "", lambda c: c.block and c.depth > 64 * c.block, e.with_block_scales(lambda s: s[:, np.arange(s.shape[1]) % 64])),
    M("fc_subnormal_block_scales", FC, "", lambda c: c.block and np.abs(c.scale(1)).min() < 2**-14, e.with_block_scales(lambda s: s * (np.abs(s) >= 2**-14))),
    M("fc_blocks_with_activation", FC, "", lambda c: c.block and c.activation, e.no_activation),
    M("fc_int4_nibbles_swapped_in_prefill", FC, "hybrid", lambda c: is_int4(c) and c.rows >= 16 and c.depth % 2 == 0, e.with_operand(1, lambda _, w: w.reshape(-1, 2)[:, ::-1].reshape(w.shape))),
    M("fc_int4_per_channel_int8", FC, "int8", lambda c: is_int4(c) and c.per_channel and past(c.units, 2), e.repeats_last(-1)),
    M("embedding_int4_per_row", "EMBEDDING_LOOKUP", "", lambda c: is_int4(c) and c.per_channel, e.with_quantization(1, lambda scales: scales[0])),
    M("embedding_blocks", "EMBEDDING_LOOKUP", "", lambda c: c.block and c.units > c.block, e.repeats_last(-1)),
    M("rms_norm_long_row", RMS_NORM, "", lambda c: c.channels > 1024, e.stops_at(1024, -1)),
    M("rms_norm_small_row", RMS_NORM, "", lambda c: np.abs(c.x).max(-1).min() < 1e-3, lambda c: c.y * (1 + (np.abs(c.x).max(-1, keepdims=True) < 1e-3))),
    M("rms_norm_for_each_head", RMS_NORM, "", lambda c: c.x.ndim == 4, e.repeats_last(2)),
    M("rms_norm_squares_in_float16", RMS_NORM, "", lambda c: (c.x.astype(float) ** 2).sum(-1).max() > 65504, lambda c: c.y * ((c.x.astype(float) ** 2).sum(-1, keepdims=True) <= 65504), "nntrainer/nntrainer#3935"),
    M("rms_norm_vector_tail", RMS_NORM, "", lambda c: past(c.channels, 16), e.skips_remainder(16, -1)),
    M("attention_grouped_heads", ATTENTION, "", lambda c: 1 < c.w.shape[2] < c.x.shape[2], e.shifted(2)),
    M("attention_one_query", ATTENTION, "", lambda c: c.x.shape[1] == 1 and c.w.shape[1] > 32, e.repeats_last(2)),
    M("attention_query_tiles", ATTENTION, "", lambda c: past(c.x.shape[1], 16), e.skips_remainder(16, 1)),
    M("attention_head_size_of_64", ATTENTION, "", lambda c: c.channels > 64, e.stops_at(64, -1), "triton-lang/triton#621"),
    M("attention_last_block_of_keys", ATTENTION, "", lambda c: past(c.w.shape[1], 128), lambda c: c.y * c.w.shape[1] / (c.w.shape[1] // 128 * 128 + 128), "pytorch/pytorch#159247"),
    M("attention_batches", ATTENTION, "", lambda c: c.batch > 1, e.first_batch_only),
    M("group_norm_batches", "odml.group_norm", "", lambda c: c.batch > 1, e.first_batch_only),
    M("group_norm_channel_slices", "odml.group_norm", "", lambda c: past(c.channels, 4), e.skips_remainder(4, -1)),
]
# fmt: on
