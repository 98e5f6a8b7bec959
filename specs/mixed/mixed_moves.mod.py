"""Operators that move values. Each picks its shapes, its indices, its numbers and its options at once."""

import math
from itertools import permutations

import numpy as np

from generators.suite import ONE_TALL, SMALL, Examples, block_weights, builtin, data, fed, weights

example = Examples(Example)
RARE = {"rank": [2, 3, 4, 5, 5, 5], "fed": [False, True], "index": [np.int32, np.int64]}


def with_size(shape, axis, size):
    changed = list(shape)
    changed[axis] = size
    return tuple(changed)


def indices(pick, shape, limits):
    """Random, and so with repeats, and with the last and the first row among them."""
    chosen = np.random.default_rng(pick.rng.getrandbits(32)).integers(0, limits, shape)
    rows = chosen.reshape(-1, np.size(limits))
    rows[0], rows[-1] = 0, np.subtract(limits, 1)
    return chosen.astype(pick("index", np.int32))


def transpose(pick):
    shape = pick.shape(2, 3, 3, 4, 4, 4, 4, is_solid=True)
    usual = {
        4: [(0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3), (0, 1, 3, 2)],
        5: [(0, 1, 2, 4, 3), (0, 1, 3, 2, 4), (2, 0, 3, 1, 4), (0, 2, 3, 4, 1)],
        6: [(0, 1, 3, 2, 4, 5), (0, 1, 4, 2, 5, 3)],
    }
    orders = usual.get(len(shape)) if pick("usual", True, True, False) else None
    orders = orders or list(permutations(range(len(shape))))[1:]
    order = pick(f"order of {len(orders)}", *orders) if len(orders) < 9 else pick.rng.choice(orders)
    return builtin("TRANSPOSE")(pick.numbers()(shape), pick.given(order))


def join(pick):
    name, count, x = pick("op"), pick("parts", 2, 2, 2, 3, 4, 5, 7, 11, 35), pick.numbers()
    shape = (
        pick.shape(1, 2, 3, 3, 4, 4, 4, growth=count / 2)
        if name != "PACK"
        else pick.shape(1, 2, 3, growth=count / 2)
    )
    axis = pick.axis(len(shape) + (name == "PACK"))
    if name == "PACK":
        parts, options = [x(shape) for _ in range(count)], {"values_count": count}
    else:
        sizes = [shape[axis]] * count if pick.flag("equal") else [shape[axis], 1, 3, shape[axis] + 1] * count
        if total := pick("multiple", 0):  # The parts need not fill vectors for the whole to do so.
            sizes[count - 1] += -sum(sizes[:count]) % total
        # Only uint8 may change its scale here.
        kinds = [x, pick.numbers(9, "other")] if pick.type == "uint8" and x.largest < 9 else [x]
        parts, options = (
            [kinds[place % len(kinds)](with_size(shape, axis, sizes[place])) for place in range(count)],
            {},
        )
    match pick("operands", "inputs", "inputs", "constant last", "constant first", "repeated"):
        case "constant last":
            parts[-1] = parts[-1].constant()
        case "constant first":
            parts[0] = parts[0].constant()
        case "repeated":
            parts[-1] = parts[0]
    y = builtin(name)(*parts, axis=axis, **options)
    if pick.type == "uint8" and pick("own scale", False):
        own = pick.numbers(9, "joined")(()).quantization
        return y.to("uint8", float(own.scale[0]), int(own.zero_point[0]))
    return y.like_input()


def split(pick):
    name, count = pick("op"), pick("parts", 2, 2, 3, 3, 4, 5, 10)
    shape, x = pick.shape(growth=count / 2), pick.numbers()
    axis = pick.axis(len(shape))
    if name == "UNPACK":
        return builtin(name)(x(with_size(shape, axis, count)), axis=axis, num=count)
    if name == "SPLIT":
        return builtin(name)(axis, x(with_size(shape, axis, shape[axis] * count)), num_splits=count)
    sizes = np.resize(np.int32([shape[axis], 1, 3]), count)
    whole = x(with_size(shape, axis, int(sizes.sum())))
    if (rest := pick("rest", None, 0, -1)) is not None:
        sizes[rest] = -1
    return builtin(name)(whole, sizes, axis, num_splits=count)


def pad(pick):
    name, x, shape = pick("op"), pick.numbers(), pick.shape(growth=pick("growth", 3), is_solid=True)
    rank = len(shape)
    axes = {"inner": range(1, rank - 1), "last": [rank - 1], "first": [0], "all": range(rank)}
    axes = axes.get(pick("axes", "inner", "inner", "last", "first", "all", "one")) or [pick.axis(rank) % rank]
    amounts = pick("amounts", (1, 1), (0, 1), (2, 0), (3, 3), (1, 2), (19, 17))
    paddings = np.zeros((rank, 2), int)
    for turn, axis in enumerate(sorted(axes, key=lambda axis: -shape[axis])):
        paddings[axis] = np.minimum(
            amounts[:: -1 if turn % 2 and sum(amounts) == 3 else 1],
            (2 if shape[axis] > 2 else 1) if turn else 99,
        )
    if name == "MIRROR_PAD":
        mode = pick("mode", "REFLECT", "SYMMETRIC")
        paddings = np.minimum(paddings, np.c_[list(shape)] - (mode == "REFLECT"))
        return builtin(name)(x(shape), pick.given(paddings), mode=mode)
    value = [x((1,)) if pick("fed", False) else x((1,)).constant()] * (name == "PADV2")
    return builtin(name)(x(shape), pick.given(paddings), *value)


def box(pick, shape):
    """A start and a size for each axis."""
    ways = [
        pick(f"part {axis}", "whole", "whole", "start", "end", "inside", "last") for axis in range(len(shape))
    ]
    parts = [
        {"start": (0, (size + 1) // 2), "end": (size // 3, size - size // 3), "last": (size - 1, 1)}.get(
            way, (0, size)
        )
        if way != "inside" or size < 3
        else (1, size - 2)
        for way, size in zip(ways, shape, strict=True)
    ]
    return np.transpose(parts)


def slicing(pick):
    name, x, shape = pick("op"), pick.numbers(), pick.shape(is_solid=True)
    begin, size = box(pick, shape)
    if name == "DYNAMIC_UPDATE_SLICE":
        beyond = pick("start", 0, 0, 0, 5, -5)
        return builtin(name)(x(shape), x(tuple(size.tolist())), fed(np.int32(begin + beyond)))
    size = np.where((begin + size == shape) & pick.flag("to the end"), -1, size)
    return builtin(name)(x(shape), pick.given(begin), pick.given(size))


def strided_slice(pick):
    shape = pick.shape(1, 2, 3, 3, 4, 4, 4, is_solid=True)
    rank, (begin, size) = len(shape), box(pick, shape)
    way = pick("strides", "ones", "ones", "inner", "last", "backwards", "any", "any")
    strides = {
        "ones": [1] * rank,
        "inner": [1, *[2] * (rank - 2), 1][:rank],
        "last": [1] * (rank - 1) + [2],
    }.get(way)
    strides = np.array(
        strides or [pick.rng.choice([1, -1] if way == "backwards" else [1, 2, 3, -1, -2]) for _ in shape]
    )
    bits = 1 << np.arange(rank)
    shrunk = bits == bits[pick.axis(rank)] if rank > 1 and pick("shrink", False, False, True) else bits < 0
    strides[shrunk] = 1
    end = np.where(shrunk, begin + 1, begin + size)
    begin, end = np.where(strides > 0, begin, end - 1), np.where(strides > 0, end, begin - 1)
    end = np.where(end < 0, -1 - np.array(shape), end)
    match pick("ends", "plain", "negative", "beyond"):
        case "negative":
            begin, end = begin - shape, np.where((end >= 0) & (end < shape), end - shape, end)
        case "beyond":
            end = np.where((end == shape) & ~shrunk, 2**31 - 1 if strides.max() == 1 else end + 9, end)
    masks = {f"{name}_mask": int(bits @ ~shrunk) & pick(name, 0, 0, 21, 10, 31) for name in ("begin", "end")}
    operands = pick.numbers()(shape), *map(pick.given, (begin, end, strides))
    return builtin("STRIDED_SLICE")(*operands, shrink_axis_mask=int(bits @ shrunk), **masks)


def repeat(pick):
    times, again = pick("times", 2, 3, 4, 7, 19, 67), pick("again", 1, 2)
    name, x, shape = pick("op"), pick.numbers(), pick.shape(growth=times * again / 2, is_solid=True)
    multiples = np.ones(len(shape), int)
    multiples[pick.axis(len(shape))] = times
    multiples[pick.rng.randrange(len(shape))] *= again
    if name == "TILE":
        return builtin(name)(x(shape), pick.given(multiples))
    small = np.where(multiples > 1, 1, shape)
    whole = (*pick("leading", (), (2,)), *np.where(multiples > 1, np.maximum(shape, multiples), shape))
    return builtin(name)(x(tuple(small.tolist())), pick.given(whole))


def reverse(pick):
    name, shape = pick("op"), pick.shape(2, 3, 4, is_solid=True)
    x, axis = pick.numbers()(shape), int(np.argmax(shape)) if pick.flag("longest") else pick.axis(len(shape))
    axis %= len(shape)
    if name == "REVERSE_V2":
        return builtin(name)(x, list(range(axis, min(axis + pick("axes", 1, 1, 2), len(shape)))))
    batch = (axis + pick("batch", -1, 1)) % len(shape)
    lengths = indices(pick, shape[batch], shape[axis] + 1)
    return builtin(name)(x, fed(lengths), seq_dim=axis, batch_dim=batch)


def blocks(pick):
    name, x = pick("op"), pick.numbers()
    if "DEPTH" in name:
        block = pick("block", 2, 2, 3, 4, 8)
        batch, height, width, channels = pick.shape(4, growth=block**2 / 2, is_solid=True)
        is_split = name == "SPACE_TO_DEPTH"
        shape = (
            (height * block, width * block, channels) if is_split else (height, width, channels * block**2)
        )
        return builtin(name)(x((batch, *shape)), block_size=block)
    block = np.array(pick("blocks", (2, 2), (2, 2), (3, 2), (1, 4), (4, 4), (3,)))
    batch, *sizes, channels = pick.shape(len(block) + 2, growth=block.prod() / 2, is_solid=True)
    margins = np.resize(pick("margins", [0], [1], [0, 1, 1, 0], [1, 2, 0, 1]), (len(block), 2))
    sizes = np.maximum(sizes, margins.sum(1) // block + 1)
    if name == "SPACE_TO_BATCH_ND":
        shape = (batch, *(sizes * block - margins.sum(1)).tolist(), channels)
    else:
        shape = (batch * int(block.prod()), *sizes.tolist(), channels)
    return builtin(name)(x(shape), np.int32(block), np.int32(margins))


def with_constant(pick, x, chosen):
    constant = pick("constant", None, "table", "indices")
    return x.constant() if constant == "table" else x, chosen if constant == "indices" else fed(chosen)


def gather(pick):
    shape = pick.shape(1, 2, 2, 3, 3, 4, is_solid=True)
    axis = (
        int(np.argmax(shape)) - len(shape) * pick.flag("negative")
        if pick.flag("longest")
        else pick.axis(len(shape))
    )
    batch_dims = min(pick("batch_dims", 0, 0, 1, 2), axis % len(shape))
    room = max(pick.most * shape[axis] // math.prod(shape), 2)
    own = pick("indices", (), (1,), (5,), (2, 3), (min(room, 19),), (min(room, 1039),))
    own = own or (1,) * bool(batch_dims)
    operands = with_constant(
        pick, pick.numbers()(shape), indices(pick, shape[:batch_dims] + own, shape[axis])
    )
    return builtin("GATHER")(*operands, axis=axis, batch_dims=batch_dims)


def by_coordinates(pick):
    name, x, shape = pick("op"), pick.numbers(), pick.shape(1, 2, 3, 4, is_solid=True)
    depth = min(pick("depth", 1, 2, 3, 4), len(shape))
    room = max(pick.most // math.prod(shape[depth:]), 2)
    own = pick("indices", (1,), (5,), (2, 3), (min(room, 35),), (min(room, 527),))
    chosen = indices(pick, (*own, depth), shape[:depth])
    if name == "GATHER_ND":
        return builtin(name)(*with_constant(pick, x(shape), chosen))
    if name == "SCATTER_ND":
        return builtin(name)(
            fed(np.int32(chosen)), pick.numbers(2**16, "updates")(own + shape[depth:]), shape
        )
    chosen = np.unique(chosen.reshape(-1, depth), axis=0)
    return builtin(name)(fed(np.int32(chosen)), shape[:depth], x((len(chosen),)), x(()))


def one_hot(pick):
    *shape, depth = pick.shape(2, 3, 4)
    chosen, x = indices(pick, shape, depth + 2) - 1, data(pick.type, (), 2, 9)
    chosen.flat[0] = depth - 1
    axis = pick("axis", -1, -1, 0, 1)
    return builtin("ONE_HOT")(fed(chosen), depth, x, data(pick.type, (), -3, 1), axis=axis)


def embedding(pick):
    count, rows, depth = pick.sizes(lambda n, r, d: max(n, r / 4) * d, "ids", "rows", "depth")
    shape = (rows + 1, depth)
    match pick("table"):
        case "blocks":
            block = pick("block", 32, 64)
            table = block_weights(
                (shape[0] if depth > 32 else min(shape[0], 527), -(-depth // block) * block), block
            )
            rows, count = table.quantization.scale.shape[0] - 1, min(count, 143)
        case "float32":
            table = pick.numbers()(shape).constant()
        case type:
            table = weights(
                type,
                (rows + 1, depth + depth % 2 * (type == "int4" and pick("even", True))),
                pick("axis", 0, 0, None),
            )
    return builtin("EMBEDDING_LOOKUP")(fed(indices(pick, count, rows + 1)), table).to("float32")


def reshape(pick):
    name, shape = pick("op"), pick.shape(1, 2, 3)
    x, axis = pick.numbers(), pick.axis(len(shape) + 1)
    if name == "RESHAPE":
        return builtin(name)(x(shape), pick("shape", [-1], [1, -1, 1], None) or [*shape[:0:-1], -1])
    if name == "EXPAND_DIMS":
        return builtin(name)(x(shape), axis)
    return builtin(name)(
        x(np.expand_dims(np.empty(shape), axis).shape), squeeze_dims=pick("dims", (), None) or (axis,)
    )


def making(pick):
    name, shape = pick("op"), pick.shape(1, 2, 3)
    x = pick.numbers()
    match name:
        case "FILL":
            return builtin(name)(shape, x(()))
        case "RANGE":
            start, step = pick("start", 0, -7, 100), pick("step", 1, 3, -2)
            limits = np.array(
                [start, start + step * shape[-1] + pick("more", 0, 1) * np.sign(step), step], pick.type
            )
            return builtin(name)(*map(fed, limits))
        case "WHERE":
            return builtin(name)(data(pick.type, (2, *shape), -1.5, 1.5).edited(np.round)).to("int64")
        case "UNIQUE":
            return builtin(name)(
                data(pick.type, (math.prod(shape) + 3,), -300, 300).edited(np.round), idx_out_type="int32"
            )
        case "MATRIX_DIAG":
            return builtin(name)(x((2, min(shape[-1], 47))))
    rows, columns = min(shape[-1], 79) + 1, pick("columns", 3, 19, 35)
    return builtin(name)(x((2, rows, columns)), x((2, min(rows, columns))))


LAYERS = {
    transpose: "TRANSPOSE",
    join: "CONCATENATION PACK",
    split: "SPLIT SPLIT_V UNPACK",
    pad: "PAD PADV2 MIRROR_PAD",
    slicing: "SLICE DYNAMIC_UPDATE_SLICE",
    strided_slice: "STRIDED_SLICE",
    repeat: "TILE BROADCAST_TO",
    reverse: "REVERSE_V2 REVERSE_SEQUENCE",
    blocks: "SPACE_TO_DEPTH DEPTH_TO_SPACE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
    gather: "GATHER",
    by_coordinates: "GATHER_ND SCATTER_ND SPARSE_TO_DENSE",
    one_hot: "ONE_HOT",
    reshape: "RESHAPE EXPAND_DIMS SQUEEZE",
    making: "FILL RANGE WHERE UNIQUE MATRIX_DIAG MATRIX_SET_DIAG",
}
LAYER_OF = {name: layer for layer, names in LAYERS.items() for name in names.split()}


def move(pick):
    return LAYER_OF[pick("op")](pick)


def cases(name, names, types, each, **factors):
    """With `each` layers for each operator that takes the type."""
    for type in types.split():
        if ops := [op for op in names.split() if type in builtin(op).types]:
            example.mixed(name, type, move, each * len(ops), op=ops, **factors)


MAIN, OTHERS = "float32 int8", "uint8 int16 int32 int64"
cases("transpose", "TRANSPOSE", MAIN, 36, rank=[2, 3, 3, 4, 4, 4, 4, 4, 4, 5, 5, 6])
cases("joins", "CONCATENATION CONCATENATION CONCATENATION PACK", MAIN, 6)
cases("splits", "SPLIT SPLIT_V UNPACK", MAIN, 4)
cases("pads", "PAD PAD PADV2", MAIN, 7)
cases("slices", "SLICE STRIDED_SLICE STRIDED_SLICE", MAIN, 8)
cases("gather", "GATHER", MAIN, 20, index=[np.int32, np.int32, np.int32, np.int64], most=9000)
cases("depth_blocks", "SPACE_TO_DEPTH DEPTH_TO_SPACE", MAIN, 6)
cases("batch_blocks", "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", MAIN, 6)
cases("mirrors", "MIRROR_PAD MIRROR_PAD REVERSE_V2", MAIN, 5)
cases("repeats", "TILE TILE BROADCAST_TO", MAIN, 5)
cases("updates", "GATHER_ND DYNAMIC_UPDATE_SLICE", MAIN, 8)
cases("scatters", "SCATTER_ND SCATTER_ND SPARSE_TO_DENSE ONE_HOT REVERSE_SEQUENCE", "float32 int32", 4)
cases("rare", "TRANSPOSE CONCATENATION PAD PADV2 SLICE STRIDED_SLICE", MAIN, 4, **RARE)
cases("common", "TRANSPOSE CONCATENATION CONCATENATION PAD SLICE STRIDED_SLICE GATHER SPLIT", OTHERS, 3)
cases("reshapes", "RESHAPE EXPAND_DIMS SQUEEZE", "int8", 3)
cases("making", LAYERS[making], "float32 int32", 3)
LARGEST = {
    "most": 150_000,
    "layout": ["longest"],
    "rank": [1, 2],
    "parts": [2],
    "growth": [1],
    "times": [2],
    "again": [1],
}
LARGEST |= {"amounts": [(1, 2)], "longest": [True], "indices": [(19,)], "depth": [4]}
cases("largest_copies", "CONCATENATION SPLIT PAD SLICE STRIDED_SLICE TILE", MAIN, 1, **LARGEST)
cases("largest_lookups", "GATHER GATHER GATHER_ND SCATTER_ND DYNAMIC_UPDATE_SLICE", "float32", 1, **LARGEST)
cases(
    "largest_orders",
    "TRANSPOSE TRANSPOSE REVERSE_V2 MIRROR_PAD GATHER PACK",
    "int8",
    1,
    **LARGEST | {"rank": [2]},
)
IMAGES = {"most": 100_000, "layout": ["all large"], "rank": [4], "thin axis": [0], "parts": [2, 3]}
cases("largest_images", "TRANSPOSE CONCATENATION PAD STRIDED_SLICE DEPTH_TO_SPACE", MAIN, 1, **IMAGES)
TABLES = {"table": ["float32", "int8"], "layout": ["longest"], "ids": [19], "depth": [4]}
example.mixed("largest_embedding", "float32", embedding, 2, 150_000, **TABLES)
example.mixed("embedding", "float32", embedding, 12, table=["float32", "int8", "int8"])
example.mixed("embedding_int4", "float32", embedding, 12, table=["int4", "blocks"])

USUAL = (
    "TRANSPOSE TRANSPOSE PAD PAD SLICE STRIDED_SLICE GATHER SPLIT TILE MIRROR_PAD REVERSE_V2 CONCATENATION"
)
cases("tall", USUAL, MAIN, 4, **ONE_TALL | {"parts": [2, 3], "times": [2, 3], "thin axis": [0, -2, -1]})
JOINS = SMALL | {"multiple": [0, 4, 8], "parts": [2, 3, 3, 4], "axis": [-1, -1, 1], "degenerate": [True]}
cases("joins_small", "CONCATENATION", "float32 uint8", 24, **JOINS | {"own scale": [False, True]})
cases("small", f"{USUAL} DEPTH_TO_SPACE SPACE_TO_DEPTH", MAIN, 3, **SMALL | {"rank": [4], "times": [2, 3]})
TABLES = {"table": ["int4", "int8"], "even": [False], "ids": [1, 5], "rows": [4, 9], "depth": [1, 7, 33]}
example.mixed("embedding_odd", "float32", embedding, 6, **TABLES)
