"""The ways in which a kernel goes wrong. Each takes a call, and gives its stored results."""

from dataclasses import replace

import numpy as np

from generators.graph.model import Quantization
from generators.operators.evaluation import ACTIVATION_RANGES
from generators.operators.windows import windows


def _along(y, axis, change):
    """`change` gets the result with that axis first; with no axis, flat."""
    y = y.copy()
    change(y.reshape(-1) if axis is None else np.moveaxis(y, axis, 0))
    return y


def skips_remainder(tile, axis=None):
    """What is left after the last whole tile is never written."""
    return lambda c: _along(c.y, axis, lambda y: y[len(y) // tile * tile :].fill(0))


def stops_at(count, axis=None):
    return lambda c: _along(c.y, axis, lambda y: y[count:].fill(0))


def index_wraps(count, axis=None):
    """A counter is too narrow, or a tile's offset is forgotten."""
    return lambda c: _along(c.y, axis, lambda y: np.copyto(y, y[np.arange(len(y)) % count]))


def repeats_last(axis=None):
    """The last row, column or channel is computed from its neighbour's data."""
    return lambda c: _along(c.y, axis, lambda y: np.copyto(y[-1:], y[max(len(y) - 2, 0)]))


def shifted(axis):
    return lambda c: np.roll(c.y, 1, axis)


def first_batch_only(c):
    return np.broadcast_to(c.y[:1], c.y.shape)


def with_options(**options):
    """An option's value may be a function of the call."""

    def effect(c):
        changed = {name: value(c) if callable(value) else value for name, value in options.items()}
        return c.computed(op=replace(c.op, options={**c.op.options, **changed}))

    return effect


no_activation = with_options(fused_activation_function="NONE")


def with_operand(place, change):
    """`change` gets the call and the operand's stored values."""

    def effect(c):
        values = list(c.values)
        values[place] = np.asarray(change(c, values[place])).astype(values[place].dtype)
        return c.computed(values=values)

    return effect


def with_quantization(place, scale=None, zero_point=None):
    """Of an operand or, with no place, of the result. `scale` is a function of the right one."""

    def effect(c):
        tensor = c.out if place is None else c.operands[place]
        own = tensor.quantization
        changed = Quantization.of(
            np.broadcast_to(scale(own.scale), own.scale.shape) if scale else own.scale,
            own.zero_point if zero_point is None else zero_point,
            own.axis,
        )
        if place is None:
            return c.computed(results=[replace(tensor, quantization=changed)])
        operands = list(c.operands)
        operands[place] = replace(tensor, quantization=changed)
        return c.computed(operands=operands)

    return effect


def with_real(change):
    """`change` gets the call and the result's real values."""
    return lambda c: c.store(change(c, c.exact))


def activated(c, real):
    return np.clip(real, *ACTIVATION_RANGES[c.activation]) if c.activation else real


def _before_activation(c):
    return replace(c, op=replace(c.op, options={**c.op.options, "fused_activation_function": "NONE"})).exact


def with_accumulator(change):
    """`change` gets the integer sums of a quantised product, with their bias."""

    def effect(c):
        sums = np.rint(_before_activation(c) / c.product_scale).astype(np.int64)
        return c.store(activated(c, change(sums) * c.product_scale))

    return effect


def with_multiplier(change):
    return lambda c: c.store(activated(c, _before_activation(c) * change(c.multiplier) / c.multiplier))


def wrapped(values, bits):
    return (np.asarray(values).astype(np.int64) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def does_not_saturate(c):
    return (np.rint(c.exact / c.scale()) + c.zero_point()).astype(np.int64).astype(c.y.dtype)


def drops_terms(first):
    """A product leaves out its terms from `first(depth)` on."""

    def change(c, weights):
        kept = weights.copy()
        if c.name == "BATCH_MATMUL":
            terms = kept if c.option("adj_y") else kept.mT
        else:
            terms = kept.reshape(-1, c.units).T if "DEPTHWISE" in c.name else kept.reshape(c.units, -1)
        terms[..., first(c.depth) :] = c.zero_point(1) if c.operands[1].quantization else 0
        return kept

    return with_operand(1, change)


def no_bias(c):
    return with_operand(3 if c.name == "TRANSPOSE_CONV" else 2, lambda _, bias: bias * 0)(c)


def pads_with_stored_zero(c):
    """The padding of a quantised convolution holds 0, not the zero point."""
    offset = np.full_like(c.x, c.zero_point(0)), np.zeros_like(c.x)
    plain = replace(c, op=replace(c.op, options={**c.op.options, "fused_activation_function": "NONE"}))
    bias_alone, inside = (replace(plain, values=[each, *c.values[1:]]).exact for each in offset)
    weights = c.real(1).reshape(-1, c.units).T if "DEPTHWISE" in c.name else c.real(1).reshape(c.units, -1)
    everywhere = -c.zero_point(0) * c.scale(0) * weights.sum(1)
    return c.store(activated(c, plain.exact + everywhere - (inside - bias_alone)))


def reduces_only(count):
    """A reduction reads only so many elements, and then its first again."""

    def change(c, x):
        moved = np.moveaxis(x, c.axes, range(len(c.axes)))
        terms = moved.reshape(c.count, -1).copy()
        terms[count(c.count) :] = terms[0]
        return np.moveaxis(terms.reshape(moved.shape), range(len(c.axes)), c.axes)

    return with_operand(0, change)


def through(dtype):
    """The stored operands pass through another type."""
    return lambda c: c.computed(
        values=[
            each.astype(dtype).astype(each.dtype) if each.dtype == c.x.dtype else each for each in c.values
        ]
    )


def swaps_operands(c):
    return c.computed(operands=c.operands[::-1], values=c.values[::-1])


def tiles_operand(place):
    """An operand is repeated in memory order where it should be broadcast."""
    return with_operand(place, lambda c, value: np.resize(value, c.y.shape))


def softmax_over(count):
    """The sum covers only the first so many classes."""

    def change(c, right):
        return right / right[..., : count(c.channels)].sum(-1, keepdims=True)

    return with_real(change)


def drops_inputs(count):
    return lambda c: c.computed(values=[each * (place < count) for place, each in enumerate(c.values)])


def nan_where(find):
    return lambda c: np.where(find(c), np.nan, c.y)


undilated = with_options(dilation_h_factor=1, dilation_w_factor=1)
first_scale = with_quantization(1, lambda scales: scales[0])


def with_bias(change):
    return lambda c: with_operand(3 if c.name == "TRANSPOSE_CONV" else 2, lambda _, bias: change(bias))(c)


def keeps_last_block(size):
    """Each block of a convolution's terms overwrites the sums of those before it."""

    def change(c, weights):
        return weights * (np.arange(c.depth) >= (c.depth - 1) // size * size).reshape(weights.shape[1:])

    return with_operand(1, change)


def repeats_at(step, axis):
    """The first row of each further stripe is computed from the one before it."""

    def effect(c):
        places = np.arange(c.y.shape[axis])
        return c.y.take(places - ((places > 0) & (places % step == 0)), axis)

    return effect


def offset_wraps(count):
    """The input is read through an offset that is too narrow."""
    return with_operand(0, lambda _, x: np.resize(x.ravel()[:count], x.shape))


def skips_last_rows(tile):
    """Of the result as a matrix, the rows after the last whole tile are never written."""
    return lambda c: skips_remainder(tile * c.units)(c)


def stops_after_rows(count):
    return lambda c: stops_at(count * c.units)(c)


def scales_wrap(count):
    """Later channels take the scales of the first so many."""
    return with_quantization(1, lambda scales: np.resize(scales[:count], scales.shape))


def with_block_scales(change):
    def effect(c):
        x, weights, *rest = c.operands
        changed = replace(weights.quantization, scale=change(weights.quantization.scale))
        return c.computed(operands=[x, replace(weights, quantization=changed), *rest])

    return effect


def reads_shifted(axis, by=1):
    return with_operand(0, lambda _, x: np.roll(x, by, axis))


def pads_in_front(c):
    """The odd row and column of SAME padding come first, as in the mirrored image."""
    mirrored = [each[:, ::-1, ::-1] if place < 2 else each for place, each in enumerate(c.values)]
    results = c.computed(values=mirrored)
    return results and results[0][:, ::-1, ::-1]


def share_inside(c):
    """For each window of a pool, how much of it is not padding."""
    inside = windows(np.ones((1, *c.x.shape[1:3], 1)), c.window, c.strides, (1, 1), c.option("padding"))
    return inside.mean(axis=(3, 4))


def adds_zero_point_in_16_bits(c):
    """The rescaled sum saturates at 16 bits, but adding the zero point to it wraps."""
    steps = np.rint(c.exact / c.scale()).clip(-32768, 32767)
    return wrapped(steps + c.zero_point(), 16).clip(np.iinfo(c.y.dtype).min, np.iinfo(c.y.dtype).max)


def filter_sums(c):
    return c.w.reshape(c.units, -1).sum(1, dtype=int)


def wraps_filter_sums(c):
    """The input's zero point is folded into the bias, times each filter's sum in 16 bits."""
    lost = filter_sums(c) - wrapped(filter_sums(c), 16)
    return with_accumulator(lambda sums: sums + c.zero_point(0) * lost)(c)
