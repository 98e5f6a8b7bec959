"""Conditions and effects that held-out mutants of several kinds share."""

import numpy as np

from benchmarks.mutants import effects as e


def is_quantized(c):
    return bool(c.out.quantization and c.operands[c.data].quantization)


def is_rescaled(c):
    """Whether a product's integer sums are rescaled by one number for each unit."""
    return is_quantized(c) and bool(c.operands[1].quantization) and not c.block


def has_bias(c):
    return c.bias is not None


def stored_zero(c, place):
    return c.zero_point(place) if c.operands[place].quantization else 0


def answered(effect):
    """An effect that starts from NumPy's answer changes nothing where there is none."""
    return lambda c: None if c.exact is None else effect(c)


def with_real(change):
    return answered(e.with_real(change))


def with_sums(change):
    """`change` gets the call and a quantised product's integer sums, with their bias."""
    return answered(lambda c: e.with_accumulator(lambda sums: change(c, sums))(c))


def replaced(array, index, values):
    array = array.copy()
    array[index] = values
    return array


def moved_back(c, x, axis, by):
    """The input as a window sees it that has `by` too little padding in front."""
    rest = np.moveaxis(x, axis, 0)[by:]
    blank = np.full_like(np.moveaxis(x, axis, 0), stored_zero(c, 0))
    return np.moveaxis(replaced(blank, np.s_[: len(rest)], rest), 0, axis)
