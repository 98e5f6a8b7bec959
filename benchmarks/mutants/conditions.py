"""Conditions that mutants of several kinds share. Each takes a call."""


def is_global(c):
    return c.window == c.x.shape[1:3] and not c.same


def is_grouped(c):
    return c.channels > c.w.shape[3]


def is_dilated(c):
    return max(c.dilations) > 1 and max(c.window) > 1


def is_int4(c):
    return c.operands[1].type == "int4"


def is_pattern(c, place, *kept):
    """Whether a broadcast operand has the result's size on just these axes, and 1 on the others."""
    shape = (1,) * (c.y.ndim - c.values[place].ndim) + c.values[place].shape
    return len(kept) == c.y.ndim and all(
        size == whole > 1 if keeps else size == 1 < whole or not axis
        for axis, (size, whole, keeps) in enumerate(zip(shape, c.y.shape, kept, strict=True))
    )


def permutes(c, *order):
    return tuple(c.w) == order and min(c.x.shape[1:]) > 1


def has_multiplier(c):
    """Whether a product is rescaled by one number for each unit."""
    return bool(c.out.quantization) and not c.block
