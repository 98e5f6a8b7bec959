"""Held out: kernels for narrow and blockwise weights, and for the composites of language models."""

# ruff: noqa: E501

import numpy as np

from benchmarks.mutants import effects as e
from benchmarks.mutants.call import Mutant as M
from benchmarks.mutants.conditions import is_int4
from benchmarks.mutants.held_out.conditions_and_effects import has_bias, replaced
from benchmarks.mutants.modern import ATTENTION, RMS_NORM
from benchmarks.mutants.sizes import CONV, DW, FC, past


def _block_scales(c):
    return c.operands[1].quantization.scale


def _blocks(c):
    """How many there are in a row of the weights, or 0."""
    return c.block and c.w.shape[-1] // c.block


def _odd_rows_start_early(_, w):
    """A row of odd length that starts in the middle of a byte is read from that byte's start."""
    rows = w.reshape(-1, w.shape[-1])
    return replaced(rows, np.s_[1::2], np.roll(rows, 1)[1::2]).reshape(w.shape)


def _swaps_nibbles_of_tail(c, w):
    start = c.units // 16 * 16
    return replaced(w, np.s_[..., start:], w[..., np.arange(start, c.units) ^ 1])


def _ends_at_last_slot(c):
    return (c.values[2] > 0) & (c.values[2] + c.w.shape == c.x.shape)


def _attribute(c, name, default=None):
    return (c.op.attributes or {}).get(name, default)


def _is_attention(c):
    """Queries, keys and values are [batch, tokens, heads, width]."""
    if len(c.values) < 3 or any(each.ndim != 4 for each in c.values[:3]):
        return False
    return c.values[2].shape[:3] == c.w.shape[:3] and c.x.shape[2] % c.w.shape[2] == 0


def _mask(c):
    mask = c.values[3] if len(c.values) > 3 and c.values[3] is not None else np.zeros(1)
    return np.where(mask, 0, -np.inf) if mask.dtype == bool else mask


def _powers(logits):
    return np.exp(logits - logits.max(-1, keepdims=True))


def _attention(c, heads=np.repeat, scale=None, mask=_mask, caps=True, powers=_powers):
    shared = heads(np.arange(c.w.shape[2]), c.x.shape[2] // c.w.shape[2])
    queries, keys, values = (each.astype(float).swapaxes(1, 2) for each in c.values[:3])
    logits = queries @ keys[:, shared].mT * (scale or _attribute(c, "scale") or c.channels**-0.5)
    cap = caps and _attribute(c, "logit_cap")
    weights = powers((cap * np.tanh(logits / cap) if cap else logits) + mask(c))
    return (weights / weights.sum(-1, keepdims=True) @ values[:, shared]).swapaxes(1, 2)


def _erring(formula, **faults):
    """A composite's decomposition defines it, so only what the fault changes in the formula is added."""
    return lambda c: c.y + (formula(c, **faults) - formula(c))


def _powers_by_block(logits):
    """Each block of 128 keys subtracts the maximum so far, and earlier blocks are not rescaled."""
    count = logits.shape[-1]
    ends = np.minimum(np.arange(count) | 127, count - 1)
    return np.nan_to_num(np.exp(logits - np.maximum.accumulate(logits, -1)[..., ends]))


def _mean_square(x):
    return np.square(x, dtype=float).mean(-1, keepdims=True)


def _epsilon(c):
    return _attribute(c, "epsilon", 1e-6)


def _epsilon_after_root(c):
    return c.y * np.sqrt(_mean_square(c.x) + _epsilon(c)) / (np.sqrt(_mean_square(c.x)) + _epsilon(c))


def _group_size(c):
    groups = _attribute(c, "num_groups", 1)
    is_last = _attribute(c, "channel_axis", -1) in (-1, c.x.ndim - 1)
    return c.channels // groups if groups > 1 and is_last and c.x.ndim > 2 and c.channels % groups == 0 else 0


def _group_norm(c, vector=1):
    """Each vector of channels takes the statistics of its first channel's group."""
    groups = c.x.astype(float).reshape(c.batch, -1, c.channels // _group_size(c), _group_size(c))
    own = np.arange(c.channels) // vector * vector // _group_size(c)
    mean, variance = (each((1, 3))[:, None, own] for each in (groups.mean, groups.var))
    normal = (c.x.reshape(c.batch, -1, c.channels) - mean) / np.sqrt(variance + _epsilon(c))
    return normal.reshape(c.x.shape) * (c.w if len(c.values) > 1 else 1)


# fmt: off
MUTANTS = [
    M("int4_odd_depth_loses_last_nibble", FC, "", lambda c: is_int4(c) and past(c.depth, 2), e.drops_terms(lambda depth: depth - 1), "https://github.com/google/XNNPACK/issues/5935"),
    M("gemv_blocks_past_32_use_first_scale", FC, "", lambda c: c.block > 32 and _blocks(c) > 1 and c.rows == 1, e.with_block_scales(lambda s: np.broadcast_to(s[:, :1], s.shape)), "https://github.com/intel/torch-xpu-ops/pull/5001"),
    M("unpaired_last_block_keeps_previous_scale", FC, "", lambda c: past(_blocks(c), 2), e.with_block_scales(lambda s: replaced(s, np.s_[:, -1], s[:, -2]))),
    M("block_scales_read_with_stride_of_8s", FC, "", lambda c: past(_blocks(c), 8) and c.units > 1, e.with_block_scales(lambda s: np.resize(s, (len(s), -(-s.shape[1] // 8) * 8))[:, : s.shape[1]]), "https://github.com/ROCm/aiter/pull/2900"),
    M("partial_panel_takes_first_block_scales", FC, "", lambda c: c.block and past(c.units, 16), e.with_block_scales(lambda s: replaced(s, np.s_[len(s) // 16 * 16 :], s[: len(s) % 16]))),
    M("subnormal_block_scales_are_flushed", FC, "", lambda c: c.block and np.abs(_block_scales(c)).min() < 2**-14, e.with_block_scales(lambda s: s * (np.abs(s) >= 2**-14))),
    M("blockwise_prefill_adds_bias_for_each_block", FC, "hybrid", lambda c: _blocks(c) > 1 and c.rows >= 4 and has_bias(c), e.with_operand(2, lambda c, bias: bias * _blocks(c))),
    M("int4_table_has_no_entry_for_minus_8", f"{FC} {CONV}", "", lambda c: is_int4(c) and c.w.min() == -8, e.with_operand(1, lambda _, w: np.where(w == -8, 0, w))),
    M("int4_filter_taps_start_on_a_byte", CONV, "", lambda c: is_int4(c) and c.w.shape[3] % 2 and max(c.window) > 1, e.with_operand(1, _odd_rows_start_early)),
    M("int4_depthwise_tail_swaps_nibbles", DW, "", lambda c: is_int4(c) and past(c.units, 16) and c.units % 2 == 0, e.with_operand(1, _swaps_nibbles_of_tail)),
    M("int4_widened_to_16_bits_without_sign", f"{FC} {CONV}", "int16", is_int4, e.with_operand(1, lambda _, w: w & 15)),
    M("int4_embedding_rows_start_on_a_byte", "EMBEDDING_LOOKUP", "", lambda c: is_int4(c) and c.w.shape[-1] % 2, e.with_operand(1, _odd_rows_start_early)),
    M("blockwise_embedding_scales_by_row_number", "EMBEDDING_LOOKUP", "", lambda c: _blocks(c) > 1, e.with_block_scales(lambda s: s.ravel()[: len(s)].repeat(s.size // len(s)).reshape(s.shape))),
    M("int2_loses_weights_after_last_word", FC, "", lambda c: c.operands[1].type == "int2" and past(c.depth, 16), e.drops_terms(lambda depth: depth // 16 * 16)),
    M("cache_update_cannot_reach_last_slot", "DYNAMIC_UPDATE_SLICE", "", lambda c: c.x.ndim >= 3 and _ends_at_last_slot(c).any(), e.with_operand(2, lambda c, start: start - _ends_at_last_slot(c))),
    M("grouped_queries_cycle_over_key_heads", ATTENTION, "", lambda c: _is_attention(c) and 1 < c.w.shape[2] < c.x.shape[2], _erring(_attention, heads=np.tile)),
    M("decoding_ignores_keys_after_last_16", ATTENTION, "", lambda c: _is_attention(c) and c.x.shape[1] == 1 and past(c.w.shape[1], 16), _erring(_attention, mask=lambda c: _mask(c) + np.where(np.arange(c.w.shape[1]) < c.w.shape[1] // 16 * 16, 0, -np.inf))),
    M("masked_attention_skips_logit_cap", ATTENTION, "", lambda c: _is_attention(c) and _attribute(c, "logit_cap") and _mask(c).any(), _erring(_attention, caps=False)),
    M("attention_derives_scale_from_width", ATTENTION, "", lambda c: _is_attention(c) and abs((_attribute(c, "scale") or c.channels**-0.5) * c.channels**0.5 - 1) > 0.01, lambda c: _erring(_attention, scale=c.channels**-0.5)(c)),
    M("batch_shares_first_attention_mask", ATTENTION, "", lambda c: _is_attention(c) and _mask(c).ndim == 4 and len(_mask(c)) > 1, _erring(_attention, mask=lambda c: _mask(c)[:1])),
    M("online_softmax_keeps_earlier_blocks_unscaled", ATTENTION, "", lambda c: _is_attention(c) and c.w.shape[1] > 128, _erring(_attention, powers=_powers_by_block)),
    M("rms_norm_of_quiet_row_adds_epsilon_to_root", RMS_NORM, "", lambda c: _mean_square(c.x).min() < 10 * _epsilon(c), _epsilon_after_root),
    M("rms_norm_squares_outlier_in_float16", RMS_NORM, "", lambda c: np.abs(c.x).max() > 256, lambda c: c.y * (np.abs(c.x).max(-1, keepdims=True) <= 256)),
    M("group_norm_vector_straddles_groups", "odml.group_norm", "", lambda c: _group_size(c) % 4, _erring(_group_norm, vector=4)),
]
# fmt: on
