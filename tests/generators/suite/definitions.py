"""Operators written out from their definitions, sharing nothing with the operator table's kernels.

A window is a matrix of zeros and ones for each axis: [output, tap, input].
"""

import math
from itertools import product

import numpy as np

# By default einsum keeps no intermediate result larger than an operand, and then loops over all indices.
CHEAPEST = ("greedy", 2**24)


def taps(size, window, stride, dilation, padding):
    span = dilation * (window - 1) + 1
    count = math.ceil(size / stride) if padding == "SAME" else (size - span) // stride + 1
    before = max(0, (count - 1) * stride + span - size) // 2
    output, tap, source = np.ogrid[:count, :window, :size]
    return (source == output * stride + tap * dilation - before).astype(float)


def taps_of(sizes, window, options):
    padding = options.get("padding", "SAME")
    return [
        taps(size, width, options[f"stride_{axis}"], options.get(f"dilation_{axis}_factor", 1), padding)
        for axis, size, width in zip("dhw"[-len(sizes) :], sizes, window, strict=True)
    ]


def patches(x, window, options):
    """[batch, *outputs, channels, *taps]."""
    for axis, matrix in enumerate(taps_of(x.shape[1:-1], window, options), 1):
        x = np.moveaxis(np.tensordot(x, matrix, (axis, 2)), -2, axis)
    return x


def conv_2d(x, w, b, **options):
    groups = x.shape[3] // w.shape[3]
    parts = zip(np.split(patches(x, w.shape[1:3], options), groups, 3), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nhwcij,oijc->nhwo", *each) for each in parts], 3) + b


def depthwise_conv_2d(x, w, b, depth_multiplier, **options):
    sources = np.arange(w.shape[3]) // depth_multiplier
    return np.einsum("nhwcij,ijc->nhwc", patches(x, w.shape[1:3], options)[:, :, :, sources], w[0]) + b


def conv_3d(x, w, b=0, **options):
    return np.einsum("ndhwckij,kijco->ndhwo", patches(x, w.shape[:3], options), w) + b


def transpose_conv(shape, w, x, b=0, **options):
    rows, columns = taps_of(shape[1:3], w.shape[1:3], options)
    return np.einsum("nhwc,oijc,hiy,wjx->nyxo", x, w, rows, columns, optimize=CHEAPEST) + b


def conv_3d_transpose(shape, w, x, b=0, **options):
    matrices = taps_of(shape[1:4], w.shape[:3], options)
    return np.einsum("ndhwc,kijoc,dkz,hiy,wjx->nzyxo", x, w, *matrices, optimize=CHEAPEST) + b


def pooling(reduce):
    def pool(x, filter_height, filter_width, **options):
        values, inside = (patches(each, (filter_height, filter_width), options) for each in (x, x * 0 + 1))
        return reduce(np.where(inside, values, np.nan), (4, 5))

    return pool


def resize_bilinear(x, size, align_corners=False, half_pixel_centers=False):
    for axis, new in enumerate(size, 1):
        old = x.shape[axis]
        places = np.arange(new) * old / new
        if align_corners:
            places = np.linspace(0, old - 1, new)
        elif half_pixel_centers:
            places += (old / new - 1) / 2
        x = np.apply_along_axis(lambda row, places=places: np.interp(places, range(len(row)), row), axis, x)
    return x


def resize_nearest_neighbor(x, size, align_corners=False, half_pixel_centers=False):
    """In whole numbers. The specs have no size at which float32 would land on the other side of a pixel."""
    for axis, new in enumerate(size, 1):
        old, twice = x.shape[axis], 2 * np.arange(new)
        if align_corners:
            sources = (twice * (old - 1) + new - 1) // (2 * max(new - 1, 1))
        else:
            sources = (twice + half_pixel_centers) * old // (2 * new)
        x = x.take(sources, axis)
    return x


def space_to_depth(x, block_size):
    corners = product(range(block_size), repeat=2)
    return np.concatenate([x[:, row::block_size, column::block_size] for row, column in corners], 3)


def space_to_batch_nd(x, block, paddings):
    x = np.pad(x, [(0, 0), *paddings, (0, 0)])
    return np.concatenate([x[:, *map(slice, corner, x.shape[1:], block)] for corner in np.ndindex(*block)])


def undoing(move, shape, moved):
    """The tensor of this shape that `move` turns into `moved`."""
    result = np.zeros(math.prod(shape), moved.dtype)
    result[move(np.arange(result.size).reshape(shape))] = moved
    return result.reshape(shape)


def depth_to_space(x, block_size):
    shape = len(x), x.shape[1] * block_size, x.shape[2] * block_size, x.shape[3] // block_size**2
    return undoing(lambda places: space_to_depth(places, block_size), shape, x)


def batch_to_space_nd(x, block, crops):
    shape = len(x) // math.prod(block), *(x.shape[1:-1] * block), x.shape[-1]
    whole = undoing(lambda places: space_to_batch_nd(places, block, crops * 0), shape, x)
    return whole[:, *[slice(before, -after or None) for before, after in crops]]


def dilate(x, dilations, value):
    result = np.full((np.array(x.shape) - 1) * dilations + 1, value)
    for place in np.ndindex(x.shape):
        result[*(place * dilations)] = x[place]
    return result


def reverse_sequence(x, lengths, seq_dim, batch_dim):
    result = x.copy()
    for place in np.ndindex(x.shape):
        source = list(place)
        if place[seq_dim] < (length := lengths[place[batch_dim]]):
            source[seq_dim] = length - 1 - place[seq_dim]
        result[place] = x[*source]
    return result


def reduce_window(x, start, window, strides, dilations, reduce_function):
    reduce = {"ADD": sum, "MUL": math.prod, "MAXIMUM": max, "MINIMUM": min}[reduce_function]
    result = np.zeros((x.shape - (window - 1) * dilations - 1) // strides + 1, x.dtype)
    for place in np.ndindex(result.shape):
        result[place] = reduce(
            [start, *(x[*(place * strides + tap * dilations)] for tap in np.ndindex(*window))]
        )
    return result


def fake_quant(x, min, max, num_bits):
    step = (max - min) / (2**num_bits - 1)
    levels = (np.arange(2**num_bits) - round(-min / step)) * step
    return levels[np.abs(x[..., None] - levels).argmin(-1)]


def hashtable_lookup(wanted, keys, rows):
    table = dict(zip(keys, rows, strict=True))
    return np.array([table.get(key, rows[0] * 0) for key in wanted]), np.isin(wanted, keys)


def embedding_lookup_sparse(ids, places, shape, shares, table, combiner="SUM"):
    bags = (np.arange(shape[0])[:, None] == places[:, 0]) * shares
    divisors = {"SUM": np.ones(len(bags)), "MEAN": bags.sum(1), "SQRTN": np.linalg.norm(bags, axis=1)}[
        combiner
    ]
    return np.tensordot(bags / np.where(divisors, divisors, 1)[:, None], table[ids], 1)


def overlap(a, b):
    spans = [[sorted(box[axis::2]) for box in (a, b)] for axis in (0, 1)]
    shared = math.prod(max(0, min(p[1], q[1]) - max(p[0], q[0])) for p, q in spans)
    return shared / (sum(abs((box[2] - box[0]) * (box[3] - box[1])) for box in (a, b)) - shared)


def non_max_suppression_v5(boxes, scores, most, most_overlap, least_score, sigma=0):
    left, chosen = {index: score for index, score in enumerate(scores) if score > least_score}, {}
    while left and len(chosen) < most:
        best = max(left, key=left.get)
        chosen[best] = left.pop(best)
        for index in list(left):
            shared = overlap(boxes[best].tolist(), boxes[index].tolist())
            left[index] *= math.exp(-(shared**2) / (2 * sigma)) if sigma else 1
            if shared >= most_overlap or left[index] <= least_score:
                del left[index]
    padding = [0] * (most - len(chosen))
    return [*chosen, *padding], [*chosen.values(), *padding], len(chosen)


DEFINITIONS = {
    function.__name__.upper(): function
    for function in (
        conv_2d, depthwise_conv_2d, conv_3d, transpose_conv, conv_3d_transpose, resize_bilinear,
        resize_nearest_neighbor, space_to_depth, space_to_batch_nd, depth_to_space, batch_to_space_nd, dilate,
        reverse_sequence, reduce_window, fake_quant, hashtable_lookup, embedding_lookup_sparse,
        non_max_suppression_v5,
    )
} | {
    "MAX_POOL_2D": pooling(np.nanmax),
    "AVERAGE_POOL_2D": pooling(np.nanmean),
    "L2_POOL_2D": pooling(lambda x, axes: np.sqrt(np.nanmean(x * x, axes))),
    "NON_MAX_SUPPRESSION_V4": lambda *operands: non_max_suppression_v5(*operands)[::2],
}  # fmt: skip
