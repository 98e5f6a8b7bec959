"""Operators along axes and over windows. Each picks its shape, its axes, its numbers and its options at once."""

import math

import numpy as np

from generators.suite import DEGENERATE, ONE_TALL, SMALL, Examples, builtin, data, fed, pool

example = Examples(Example)
RARE = {"rank": [2, 3, 4, 5, 5, 6], "fed": [False, True]}


def with_peaks(numbers, shape, axes):
    """The terms of each result have their extremes last, first, in the middle or twice, and drift between them.

    So a kernel that misses some terms is far off.
    """

    def edit(x):
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        rows = moved.reshape(-1, count := math.prod(shape[axis] for axis in axes)).copy()
        if x.dtype.kind == "f":
            rows += (
                (numbers.low - rows)
                * np.linspace(0.5, 0.1, count)
                * (1 + np.arange(len(rows))[:, None] % 3)
                / 3
            )
        elif numbers.type == "bool":
            rows[::2], rows[1::2] = 0, 1
        last, middle = count - 1, count // 2
        for turn, (top, bottom) in enumerate(
            [(last, last - 1), (last - 1, last), ([middle, last], 0), (0, [middle, last])]
        ):
            some = rows[turn::6]
            least, largest = some.min(1, keepdims=True), some.max(1, keepdims=True)
            if numbers.type == "bool":
                least, largest = largest * 0, largest * 0 + 1
            elif x.dtype.kind == "f":
                least, largest = (least + numbers.low) / 2, (largest + numbers.high) / 2
            some[:, np.ravel(bottom)], some[:, np.ravel(top)] = least, largest
        moved[...] = rows.reshape(moved.shape)

    # Other kinds of numbers have a pattern of their own, but only a peak shows a lost term among thousands.
    is_plain = numbers.edit is np.asarray or math.prod(shape[axis] for axis in axes) > 2048
    return numbers(shape).edited(edit) if is_plain and numbers.largest < 2**50 else numbers(shape)


def reduction(pick):
    name, shape = pick("op"), pick.shape()
    rank, longest = len(shape), int(np.argmax(shape))
    way = pick("axes", "last", "inner", "inner", "longest", "first", "all", "any", "any")
    axes = {
        "last": [-1],
        "inner": range(1, rank - 1),
        "longest": [longest],
        "first": [0],
        "all": range(rank),
    }.get(way)
    axes = list(axes or [axis for axis in range(rank) if pick.flag(f"reduces {axis}")] or [rank // 2])
    is_whole = pick.type in ("int32", "int64")
    sums = {"int32": 2**30, "int64": 2**62}.get(pick.type, np.inf) / math.prod(shape[axis] for axis in axes)
    x = with_peaks(pick.numbers(sums if is_whole and name in ("SUM", "MEAN") else np.inf), shape, axes)
    if name == "REDUCE_PROD":
        spread = 1 / math.prod(shape[axis] for axis in axes) ** 0.5
        x = data(pick.type, shape, -1, 1).edited(lambda x: np.sign(x + 0.5) * (1 + x * spread / 2))
    match pick("axes written", "plain", "plain", "negative", "reversed"):
        case "negative":
            axes = [axis % rank - rank for axis in axes]
        case "reversed":
            axes.reverse()
    y = builtin(name)(x, pick.given(axes), keep_dims=pick.flag("keep_dims"))
    if name == "MEAN" and x.quantization and (way := pick("scale", "own", "own", "same", "moved")) != "own":
        moved = 0 if pick.type == "int16" else int(x.quantization.zero_point[0]) // 2 + 20
        return y.like_input() if way == "same" else y.to(pick.type, float(x.quantization.scale[0]), moved)
    return pick.result(y)


def search(pick):
    shape = pick.shape()
    axis = int(np.argmax(shape)) if pick.flag("longest") else pick.axis(len(shape))
    index = pick("index", "int32", "int32", "int64")
    x = with_peaks(pick.numbers(), shape, [axis])
    return builtin(pick("op"))(x, pick.given(axis), output_type=index).to(index)


def scan(pick):
    shape = pick.shape()
    axis = int(np.argmax(shape)) if pick.flag("longest") else pick.axis(len(shape))
    x = pick.numbers({"int32": 2**31 / shape[axis], "int64": 2**62 / shape[axis]}.get(pick.type, np.inf))(
        shape
    )
    return builtin("CUMSUM")(
        x, pick.given(axis), exclusive=pick.flag("exclusive"), reverse=pick.flag("reverse")
    )


def top_k(pick):
    *others, count = pick.shape(1, 2, 2, 3, 4)
    k = min(pick("k", 1, 3, 10, 40, 300, 5000), count := count + 2)
    return builtin("TOPK_V2")(with_peaks(pick.numbers(), (*others, count), [-1]), pick.given(k))


def segments(pick):
    name, (rows, *rest) = pick("op"), pick.shape(1, 2, 2, 3)
    count = max(rows // pick("rows in each", 1, 2, 5, 9 if "PROD" in name else 40), 1)
    x = pick.numbers(9 if "PROD" in name else 2**16)
    ids = np.arange(rows, dtype=np.int32) * count // rows
    if name == "SEGMENT_SUM":
        return builtin(name)(x((rows, *rest)), ids)
    ids = np.random.default_rng(rows).permutation(ids)
    ids = np.append(ids, np.int32([-1, 0][: pick("more", 0, 1, 2)]))
    return builtin(name)(x((len(ids), *rest)), fed(ids) if pick.flag("fed ids") else ids, count)


def norm(pick):
    name, numbers = pick("op"), pick.numbers()
    *others, classes = pick.shape(*[[4], [1, 2, 2, 3, 4, 4]][name != "LOCAL_RESPONSE_NORMALIZATION"])
    # Shares of less than a step would all be zero, and the sums of LiteRT's 8-bit kernels end at 2^12.
    shape = (*others, max(classes, 2) if pick.type == "float32" else min(max(classes, 2), 1039))
    x, options = with_peaks(numbers, shape, [-1]), {}
    if name == "SOFTMAX":
        options = {"beta": pick("beta", 1.0, 1.0, 1.0, 0.125, 2.5)}
    elif name == "LOCAL_RESPONSE_NORMALIZATION":
        options = {"radius": pick("radius", 1, 2, 5, 9), "beta": pick("beta", 0.5, 0.75, 1.0, 0.6)}
        options |= {"bias": pick("bias", 1.0, 2.0), "alpha": pick("alpha", 0.25, 1e-2)}
    if "SOFTMAX" in name and pick.type == "float32":
        x = x.edited(
            pick(
                "rows",
                np.asarray,
                np.asarray,
                far_apart,
                masked(-1e9),
                masked(-np.inf if name == "SOFTMAX" else -1e4),
            )
        )
    return builtin(name)(x, **options)


def far_apart(x):
    x += np.resize([0, 500, -500, 90], (*x.shape[:-1], 1))


def masked(hidden):
    def edit(x):
        rows, half = x.reshape(-1, x.shape[-1]), x.shape[-1] // 2
        rows[::3, :half], rows[1::3, half:] = hidden, hidden

    return edit


WINDOWS = [
    (2, 2),
    (2, 2),
    (3, 2),
    (3, 2),
    (3, 1),
    (2, 1),
    (5, 1),
    (4, 4),
    (9, 1),
    (13, 1),
    (1, 2),
    (2, 3),
    (7, 3),
]
WINDOWS += [((3, 1), (2, 1)), ((1, 4), (1, 2)), ((2, 5), (3, 1)), *["global"] * 4]


def pooling(pick):
    name, geometry = pick("op"), pick("window and stride", *WINDOWS)
    geometry = geometry or pick.window()
    window, stride = (np.broadcast_to(each, 2) for each in ((1, 1) if geometry == "global" else geometry))
    padding = "VALID" if geometry == "global" else pick("padding", "SAME", "SAME", "VALID")
    more = (window - 1) * (padding == "VALID" or pick.flag("whole window")) + (stride - 1) * pick.remainders()

    def image(*sizes):
        return tuple((np.subtract(sizes, 1) * stride + 1 + more).tolist())

    batch, *sizes, channels = pick.sizes(
        lambda b, h, w, c: b * c * max(math.prod(image(h, w)) / 2, h * w * window.prod() / 16),
        *["batch", "height", "width", "channels"],
    )
    shape, options = (batch, *image(*sizes), channels), pick.activation()
    x = pick.numbers()
    x = with_peaks(x, shape, [1, 2]) if geometry == "global" else x(shape)
    if options["fused_activation_function"] != "NONE":
        # Each channel has a level of its own, so that the activation clamps some results and not all.
        levels = np.resize([0.5, -3, 7, 3, -1], channels) - (1.5 if name == "MAX_POOL_2D" else 0)
        x = data(pick.type, shape, -8, 10).edited(lambda x: x / 4 + levels)
    window = shape[1:3] if geometry == "global" else tuple(window.tolist())
    return pool(name, x, window, tuple(stride.tolist()), padding=padding, **options)


def is_on_an_edge(old, new, align_corners=False, half_pixel_centers=False):
    """Whether a sample lies exactly between two pixels, and float32 rounds it to the lower one."""
    ratio = (old - 1, max(new - 1, 1)) if align_corners else (old, new)
    places = np.arange(new, dtype=np.float32) + half_pixel_centers / 2
    rounded, exact = places * np.float32(ratio[0] / ratio[1]), np.float64(places) * ratio[0] / ratio[1]
    return (np.floor(np.float64(rounded) + align_corners / 2) != np.floor(exact + align_corners / 2)).any()


def resize(pick):
    factors = np.broadcast_to(
        pick("factors", 2, 2, 2, 4, 8, 3, 1.5, 2.3, 0.5, 0.7, 0.2, (1, 2), (2.5, 0.5), 1), 2
    )
    batch, *sizes, channels = pick.sizes(
        lambda b, h, w, c: b * (h + 1) * (w + 1) * c * np.maximum(factors, 1 / factors).prod() / 2,
        *["batch", "height", "width", "channels"],
    )
    sizes = np.add(sizes, pick("more", 0, 1, 1))
    old = np.ceil(sizes / np.minimum(factors, 1)).astype(int).tolist()
    new = np.ceil(sizes * np.maximum(factors, 1)).astype(int)
    mode = pick("mode", {}, {"align_corners": True}, {"half_pixel_centers": True})
    for axis in (0, 1):
        while pick("op") == "RESIZE_NEAREST_NEIGHBOR" and is_on_an_edge(old[axis], new[axis], **mode):
            new[axis] += 1
    return builtin(pick("op"))(pick.numbers()((batch, *old, channels)), pick.given(new), **mode)


def cases(name, layer, names, types, each, **factors):
    """With `each` layers for each operator that takes the type."""
    for type in types.split():
        if ops := [op for op in names.split() if type in builtin(op).types]:
            example.mixed(
                name, type, layer, each * len(ops), op=ops, **{"batch": [1, 1, 1, 2, 3, 5]} | factors
            )


for name in ["MEAN", "SUM"]:
    cases(name.lower(), reduction, name, "float32 int8", 20, most=9000)
cases(
    "mean_of_images",
    reduction,
    "MEAN",
    "int8 uint8",
    14,
    rank=[4],
    axes=["inner", "inner", "inner", "any"],
    most=16_000,
)
cases("sums", reduction, "MEAN SUM", "int16 int32", 9)
cases("extremes", reduction, "REDUCE_MAX REDUCE_MIN", "float32 int8", 10)
cases("extremes", reduction, "REDUCE_MAX REDUCE_MIN SUM", "int64", 4)
cases("rare_reductions", reduction, "MEAN MEAN SUM REDUCE_MAX", "float32 int8", 5, **RARE)
cases("prod", reduction, "REDUCE_PROD", "float32", 10)
cases("logic", reduction, "REDUCE_ANY REDUCE_ALL", "bool", 8)
cases("search", search, "ARG_MAX ARG_MIN", "float32 int8", 12, most=9000)
cases("search", search, "ARG_MAX ARG_MIN", "uint8 int32", 5)
cases("cumsum", scan, "CUMSUM", "float32 int32", 12)
cases("top_k", top_k, "TOPK_V2", "float32 int8", 10)
UNSORTED = " ".join(f"UNSORTED_SEGMENT_{name}" for name in ["SUM", "MAX", "MIN", "PROD"])
cases("segments", segments, f"SEGMENT_SUM {UNSORTED}", "float32", 4)

cases("softmax", norm, "SOFTMAX", "float32 int8", 20, most=9000)
cases("softmax", norm, "SOFTMAX", "uint8 int16", 10)
cases("norms", norm, "LOG_SOFTMAX L2_NORMALIZATION", "float32 int8", 10, most=9000)
cases("lrn", norm, "LOCAL_RESPONSE_NORMALIZATION", "float32", 10, most=1500)

for name in ["MAX_POOL_2D", "AVERAGE_POOL_2D"]:
    cases(name.lower(), pooling, name, "float32 int8", 24)
    cases(
        f"{name.lower()}_global", pooling, name, "int8", 10, most=12_000, **{"window and stride": ["global"]}
    )
cases("pools", pooling, "MAX_POOL_2D AVERAGE_POOL_2D", "uint8 int16", 12)
cases("l2_pool_2d", pooling, "L2_POOL_2D", "float32", 10)
for name in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]:
    cases(name.lower(), resize, name, "float32 int8", 20)
cases("resize", resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "uint8 int16", 8)
cases("resize_fed", resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "float32", 5, fed=[True])

LONG = {
    "most": 150_000,
    "layout": ["longest"],
    "rank": [1, 2],
    "axes": ["longest"],
    "longest": [True],
    "k": [3],
}
LARGE = {"most": 100_000, "layout": ["all large"], "rank": [2, 3, 4, 4]}
cases("largest_reductions", reduction, "MEAN SUM REDUCE_MAX REDUCE_MIN", "float32 int8", 1, **LONG)
OTHERS = {"ARG_MAX": search, "ARG_MIN": search, "TOPK_V2": top_k, "CUMSUM": scan, "MEAN": reduction}
OTHERS |= {"SUM": reduction, "SOFTMAX": norm, "MAX_POOL_2D": pooling, "AVERAGE_POOL_2D": pooling}
OTHERS |= {"RESIZE_BILINEAR": resize, "RESIZE_NEAREST_NEIGHBOR": resize}


def other(pick):
    return OTHERS[pick("op")](pick)


cases("largest_rows", other, "ARG_MAX ARG_MIN TOPK_V2 CUMSUM SOFTMAX", "float32", 1, **LONG | {"rank": [1]})
IMAGES = "ARG_MAX MEAN SUM SOFTMAX MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"
cases("largest_images", other, IMAGES, "float32 int8", 1, **LARGE)

OTHERS |= dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], reduction)
OTHERS |= dict.fromkeys(["LOG_SOFTMAX", "L2_NORMALIZATION"], norm)
ALONG_AXES = (
    "MEAN MEAN SUM SUM REDUCE_MAX REDUCE_MIN ARG_MAX ARG_MIN SOFTMAX LOG_SOFTMAX L2_NORMALIZATION CUMSUM"
)
ON_IMAGES = "MAX_POOL_2D AVERAGE_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"
FREE = {"window and stride": [None], "sides differ": [True], "batch": [1, 1, 2], "height": [1, 1, 2, 3, 4]}
FREE |= {"width": [1, 1, 2, 4, 7], "channels": [1, 2, 3, 4, 8, 16], "padding": ["SAME", "VALID"]}
WAYS = ["last", "last", "inner", "first", "any"]
cases("images_small", other, ON_IMAGES, "float32 int8", 12, **FREE)
cases("tall", other, ALONG_AXES, "float32 int8", 5, **ONE_TALL)
cases("tall_sums", other, "MEAN SUM SUM REDUCE_MAX", "float32", 12, **ONE_TALL | {"rank": [4]}, axes=WAYS)
cases("small", other, f"{ALONG_AXES} {ON_IMAGES}", "uint8 int16", 3, **SMALL | FREE)
cases("degenerate", other, f"{ALONG_AXES} {ON_IMAGES}", "float32 int8", 3, **SMALL | FREE | DEGENERATE)
# Few terms for each of very many results.
MANY = {"rank": [3], "axis -3": [143], "axis -2": [143], "axis -1": [3], "axes": ["last"], "axis": [-1]}
cases(
    "largest_results", other, "ARG_MAX ARG_MIN MEAN SUM REDUCE_MAX SOFTMAX", "float32", 1, **MANY, longest=[0]
)
