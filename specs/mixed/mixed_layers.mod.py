"""Layers with weights. Each picks its geometry, sizes, numbers and options at once."""

import math
from dataclasses import replace

import numpy as np

from generators.suite import (
    DEGENERATE,
    FLOAT,
    HYBRID,
    INT8,
    INT16,
    UINT8,
    Examples,
    bias,
    block_weights,
    builtin,
    data,
    weights,
)

example = Examples(Example)
INT4, HYBRID_INT4 = (
    INT8.but(name="int4", weight_type="int4"),
    HYBRID.but(name="hybrid_int4", weight_type="int4"),
)
PRODUCTS = 32  # So many of them cost as much as one element.


def with_dead_channels(w):
    w[1::6] = 0


def with_gaps(w):
    w[np.abs(w) < np.quantile(np.abs(w), 0.8)] = 0


def scheme(pick, depth, activation):
    """Its numbers. Under an activation the results are about 3 in size, so that it clamps only some."""
    s, x = pick("scheme"), pick.numbers()
    typical = x.largest * depth**0.5 / 3
    size = typical if activation["fused_activation_function"] == "NONE" else 3
    peak = 2 ** round(math.log2(size / typical)) * 127 / 128
    s = s.but(inputs=(x.low, x.high), edit_input=x.edit, biases=(-size, size), fed=pick("fed operand", ""))
    s = s.but(
        peaks=(peak, peak / 2, peak / 1.3),
        per_channel=s.per_channel and pick("per channel", True, True, False),
    )
    if s.type == "int16" and pick("narrow bias", False):
        s = s.but(bias_type="int32")
    if s.type == "uint8":
        low, high = pick("weight range", (-1, 0.9), (-0.8, 1), (-1, 1), (-0.2, 1), (0, 1), (-1, 0))
        s = s.but(weight_range=(low * peak, high * peak))
    match pick("weights", "alike", "pruned", "uneven", "uneven", "large sums", "large bias", "few steps"):
        case "pruned":
            return s.but(edit_weights=with_gaps)
        case "uneven":
            least = 1e-3 if s.type == "int16" else 1e-9
            peaks = np.multiply(peak, (1, 0.5, 1e-2, 1, 1e-3 if s.type == "int16" else 1e-4, 0.7, least))
            return s.but(peaks=peaks, edit_weights=with_dead_channels)
        case "large sums" if size == typical:
            return s.but(edit_weights=lambda w: np.abs(w) / 4 + np.abs(w).max() * 0.75)
        case "large bias" if size == typical:
            return s.but(biases=(-30 * size, 30 * size))
        case "few steps" if s.type in ("int8", "uint8") and depth < 300 and s.weight_type != "int4":
            # A step of the sums is then about a step of the result, or several.
            few = {"edit_input": lambda x: x / 80, "edit_weights": lambda w: w / 80}
            return s.but(**few, biases=(-size / 6400, size / 6400))
    return s


def dense(pick):
    rows, depth, units = pick.sizes(
        lambda m, k, n: max(m * k * n / PRODUCTS, m * k, k * n / 2, m * n), "rows", "depth", "units"
    )
    s = scheme(pick, depth, options := pick.activation())
    batch = next((each for each in (2, 3, 5) if rows % each == 0), 1)
    shapes = [(rows,), (rows,), (batch, rows // batch), (rows, 1), (1, rows), (batch, 1, rows // batch)]
    shape = shapes[pick("shape", *range(len(shapes)))]
    options["keep_num_dims"] = pick.flag("keep_num_dims")
    if s.type == "float32" != s.weight_type:
        options["asymmetric_quantize_inputs"] = pick.flag("asymmetric")
    s = s if pick("bias", True, True, False) else s.but(biases=None)
    y = s.dense((*shape, depth), units, **options)
    if not options["keep_num_dims"] and pick.flag("flattens"):
        height = next((each for each in (7, 5, 3, 2) if depth % each == 0), 1)
        image = y.operands[0].edited(lambda x: x.reshape(rows, height, 1 + (depth // height % 2 == 0), -1))
        y = replace(y, operands=(image, *y.operands[1:]))
    return pick.result(y)


def blockwise(pick):
    block = pick("block", 32, 32, 64, 128, 256)
    rows, blocks, units = pick.sizes(
        lambda m, k, n: max(m * n / PRODUCTS, m, n / 4) * k * block, "rows", "blocks", "units"
    )
    units = max(units, 4)  # The fewest that LiteRT takes.
    x = pick.numbers(200)((*pick("leading", (), (1,), (2,)), rows, blocks * block))
    peak = pick("peak", 1, 1, 2**-6, 2**-12, 64)
    w = block_weights((units, blocks * block), block, peak=peak)
    operands = x, w, bias(units, -peak, peak) if pick.flag("bias") else None
    return builtin("FULLY_CONNECTED")(*operands, keep_num_dims=True, **pick.activation())


def matmul(pick):
    s, count = pick("scheme"), pick("batch rank", 0, 1, 1, 2, 2)
    batches, rows, depth, columns = pick.sizes(
        lambda b, m, k, n: (
            (b if count else 1) * max(count, 1) * max(m * k * n / PRODUCTS, m * k, k * n, m * n)
        ),
        *["batches", "rows", "depth", "columns"],
    )
    whole = (*(2, 1)[: count - 1], batches) if count else ()
    parts = [whole, whole, whole, (), (1,) * count, (1, *whole[1:])[:count], (*whole[:-1], 1)[:count]]
    part = parts[pick("broadcast", *range(len(parts)))]
    left, right = (part, whole) if s is not HYBRID and pick("side", 0, 0, 1) else (whole, part)
    if count > 1 and pick("both broadcast", False):
        left, right = (1, *whole[1:]), (*whole[:-1], 1)
    options = {"adj_x": pick("adj_x", False, False, True), "adj_y": pick.flag("adj_y")}
    x = pick.numbers()
    a = x(left + ((depth, rows) if options["adj_x"] else (rows, depth)))
    matrix = (columns, depth) if options["adj_y"] else (depth, columns)
    if s is HYBRID:
        options["asymmetric_quantize_inputs"] = pick.flag("asymmetric")
        return builtin("BATCH_MATMUL")(a, weights("int8", matrix), **options)
    b = (x if pick.flag("same numbers") else pick.numbers(200, "right"))(right + matrix)
    constant = pick("constant", None, None, 1)
    operands = [each.constant() if place == constant else each for place, each in enumerate([a, b])]
    return pick.result(builtin("BATCH_MATMUL")(*operands, **options))


def sliding(pick, cost):
    """The input's shape, the output's channels and the geometry. `cost` gives a pixel's products and results."""
    window, stride = (
        np.broadcast_to(each, 2).tolist() for each in pick("window and stride") or pick.window()
    )
    dilation = np.broadcast_to(pick("dilation", 1), 2).tolist()
    padding, unused = pick("padding", "SAME", "SAME", "VALID"), pick.remainders().tolist()

    def image(*sizes):
        return [
            (size - 1) * step
            + 1
            + (taps - 1) * gap * (padding == "VALID")
            + (step - 1) * more * (taps > 1 or size > 1)
            for size, step, taps, gap, more in zip(sizes, stride, window, dilation, unused, strict=True)
        ]

    def total(batch, height, width, inputs, outputs):
        products, read, written = cost(inputs, outputs)
        products, pixels = products * math.prod(window), batch * height * width
        return max(
            pixels * max(products / PRODUCTS, written),
            products / 2,
            batch * math.prod(image(height, width)) * read / 2,
        )

    batch, height, width, inputs, outputs = pick.sizes(total, "batch", "height", "width", "inputs", "outputs")
    geometry = {
        "window": tuple(window),
        "stride": tuple(stride),
        "dilation": tuple(dilation),
        "padding": padding,
    }
    return (batch, *image(height, width)), inputs, outputs, geometry


def conv(pick):
    groups = pick("groups", 1)
    image, inputs, outputs, geometry = sliding(pick, lambda i, o: (i * o * groups, i * groups, o * groups))
    s = scheme(pick, inputs * math.prod(geometry["window"]), options := pick.activation())
    return pick.result(
        s.conv((*image, inputs * groups), outputs * groups, groups=groups, **geometry, **options)
    )


def depthwise(pick):
    image, inputs, multiplier, geometry = sliding(pick, lambda i, m: (2 * i * m, i, i * m))
    s = scheme(pick, math.prod(geometry["window"]), options := pick.activation())
    return pick.result(s.depthwise((*image, inputs), multiplier=multiplier, **geometry, **options))


def transposed(pick):
    window, stride = (
        tuple(np.broadcast_to(each, 2).tolist()) for each in pick("window and stride") or pick.window()
    )
    taps, spread = math.prod(window), math.prod(stride)
    *shape, outputs = pick.sizes(
        lambda b, h, w, i, o: max(b * h * w * max(i * o * taps / PRODUCTS, i, o * spread), i * o * taps / 2),
        *["batch", "height", "width", "inputs", "outputs"],
    )
    s = scheme(pick, shape[-1] * max(taps / spread, 1), options := pick.activation())
    s = s if pick("bias", True, True, False) else s.but(biases=None)
    padding = pick("padding", "SAME", "VALID")
    y = s.transpose_conv(tuple(shape), outputs, window, stride, padding, **options)
    size = np.array(y.operands[0].draw(None, 0))
    if pick.flag("odd size"):  # Several sizes of output fit one input.
        size[1:3] += np.subtract(stride, 1) * (1 if padding == "VALID" else -1)
    return pick.result(replace(y, operands=(pick.given(size), *y.operands[1:])))


def conv_3d(pick):
    window = pick("window", (3, 3, 3), (1, 1, 1), (2, 3, 2), (1, 3, 3), (3, 1, 1))
    stride = pick("stride", (1, 1, 1), (2, 2, 2), (1, 2, 3), (2, 1, 1))
    dilation = pick("dilation", (1, 1, 1), (1, 1, 1), (2, 2, 2), (2, 1, 1), (1, 1, 2))
    padding = pick("padding", "SAME", "VALID")
    batch, *small, inputs, outputs = pick.sizes(
        lambda b, d, h, w, i, o: b * (d + 1) * (h + 1) * (w + 1) * max(i * o, 4 * i, 4 * o),
        *["batch", "depth", "height", "width", "inputs", "outputs"],
    )
    span = np.subtract(window, 1) * dilation * (padding == "VALID") + 1
    large = (batch, *(np.subtract(small, 1) * stride + span).tolist(), inputs)
    options = {f"stride_{axis}": each for axis, each in zip("dhw", stride, strict=True)} | pick.activation()
    options |= {f"dilation_{axis}_factor": each for axis, each in zip("dhw", dilation, strict=True)}
    filters = weights("float32", (*window, inputs, outputs), peaks=[2 / (inputs * math.prod(window)) ** 0.5])
    op, x = builtin(pick("op")), pick.numbers(9)
    is_forward = op.name == "CONV_3D"
    operands = [x(large), filters] if is_forward else [large, filters, x((batch, *small, outputs))]
    biases = [bias(outputs if is_forward else inputs)] * pick.flag("bias")
    return op(*operands, *biases, padding=padding, **options)


POINTWISE, THREE = [(1, 1), (1, 1), (1, 1), (1, 2)], [(3, 1), (3, 1), (3, 2)]
STEMS = [
    (3, 2),
    (3, 2),
    (3, 1),
    (5, 2),
    (7, 2),
    (6, 2),
    (11, 4),
    (4, 4),
    (16, 16),
    (2, 2),
    (8, 8),
    ((10, 4), 2),
]
ROWS = [
    ((1, 3), 1),
    ((1, 5), (1, 2)),
    ((1, 7), 1),
    ((7, 1), 1),
    ((3, 1), (2, 1)),
    ((1, 31), 1),
    ((1, 10), (1, 5)),
]
OTHERS = [
    (5, 1),
    (5, 2),
    (7, 1),
    (2, 1),
    (2, 2),
    (2, 3),
    (3, (1, 2)),
    ((2, 5), (3, 1)),
    (4, 2),
    (3, 4),
    (9, 1),
]
ANY = [*POINTWISE[2:], *THREE, *THREE, *ROWS[1:4], *OTHERS[:7]]
UPSAMPLING = [
    (3, 2),
    (2, 2),
    (4, 2),
    (3, 1),
    (1, 1),
    (1, 2),
    (2, 3),
    (4, 4),
    (5, 2),
    (8, 4),
    ((1, 4), (1, 2)),
    ((3, 2), (3, 1)),
]
DILATIONS = [2, 2, 3, (1, 2), (3, 1), 6, 12]
SOME_DILATIONS, SOME_MULTIPLIERS = [1, 1, 1, 1, 2, (1, 3)], [1, 1, 1, 1, 2, 3]
BATCHES, FED = [1, 1, 1, 1, 2, 2, 3, 5], ["weights", "weights", "bias", "weights and bias"]
LARGE = {"most": 160_000, "layout": ["all large", "all large", "one long"], "batch": [1, 1, 2]}


def case(name, s, layer, /, windows=(), count=20, most=20_000, **factors):
    factors = {"batch": BATCHES} | {key.replace("_", " "): value for key, value in factors.items()}
    factors |= {"scheme": [s], "window and stride": windows}
    name += "" if s in (FLOAT, INT8, UINT8, INT16) else f"_{s}"
    example.mixed(name, s.type, layer, count, most, **factors)


for s in [FLOAT, INT8]:
    for name in ["a", "b"] if s is INT8 else ["a"]:
        case(f"conv_pointwise_{name}", s, conv, POINTWISE)
        case(f"conv_3x3_{name}", s, conv, THREE)
        case(f"depthwise_3x3_{name}", s, depthwise, THREE, outputs=[1])
    case("conv_stems", s, conv, STEMS, batch=[1, 1, 2], inputs=[3, 3, 3, 1, 4])
    case("conv_rows", s, conv, ROWS, height=[1, 1, 1, 4, 19])
    case("conv_windows", s, conv, OTHERS)
    case("conv_dilated", s, conv, THREE * 2 + ROWS[:2] + OTHERS[:4], dilation=DILATIONS)
    case("conv_grouped", s, conv, ANY, groups=[2, 2, 3, 4, 8, 32], dilation=SOME_DILATIONS)
    case("conv_fed", s, conv, ANY, 12, dilation=SOME_DILATIONS, fed_operand=FED)
    case(
        "depthwise_windows",
        s,
        depthwise,
        OTHERS[:3] * 2 + OTHERS + ROWS[1::2],
        24,
        batch=BATCHES,
        outputs=[1],
    )
    case("depthwise_dilated", s, depthwise, ANY[2:], dilation=DILATIONS, outputs=SOME_MULTIPLIERS)
    case(
        "depthwise_multiplied", s, depthwise, ANY, outputs=[2, 2, 3, 4, 5, 8, 16, 20], dilation=SOME_DILATIONS
    )
    case(
        "depthwise_fed",
        s,
        depthwise,
        ANY,
        12,
        outputs=SOME_MULTIPLIERS,
        dilation=SOME_DILATIONS,
        fed_operand=FED,
    )
    case("transpose_conv_doubling", s, transposed, UPSAMPLING[:3])
    case("transpose_conv", s, transposed, UPSAMPLING[2:], 20, fed=[0, 0, 0, 1], fed_operand=[""] * 9 + FED)
    case("dense_fed", s, dense, (), 12, fed_operand=FED)
    case("matmul", s, matmul, (), 20)
    case("matmul_rare", s, matmul, (), 16, batch_rank=[1, 2, 3], constant=[None, 0, 1])
    case("matmul_one_row", s, matmul, (), 8, rows=[1])
    case("largest_conv", s, conv, POINTWISE[2:] + THREE, 7, **LARGE)
    case("largest_conv_stems", s, conv, STEMS[:5], 2, **LARGE | {"batch": [1], "inputs": [3]})
    case("largest_depthwise", s, depthwise, THREE, 4, outputs=[1], **LARGE)
    case("largest_dense", s, dense, (), 3, **LARGE | {"layout": ["longest"]})
    case("largest_products", s, lambda pick: pick("layer", dense, matmul)(pick), (), 6, **LARGE)

for s in [FLOAT, INT8, HYBRID]:
    case("dense_a", s, dense)
    case("dense_b", s, dense)
    case("dense_few_rows", s, dense, rows=[1, 1, 1, 1, 2, 3, 4])

for s in [UINT8, INT16, HYBRID]:
    case("conv_common", s, conv, POINTWISE + THREE * 2)
    groups = [1] if s is HYBRID else [1, 1, 1, 2]
    case("conv", s, conv, ANY + STEMS[3:8], 20, dilation=[*SOME_DILATIONS, 2], groups=groups)
    scales = {"per_channel": [True]} if s is HYBRID else {}  # As converters write it.
    case("depthwise_3x3", s, depthwise, THREE, 12, outputs=[1], **scales)
    case("depthwise", s, depthwise, ANY, outputs=[1, 1, 1, 2, 3, 8], dilation=[*SOME_DILATIONS, 2], **scales)

for s in [UINT8, INT16]:
    case("transpose_conv", s, transposed, UPSAMPLING)
    case("dense", s, dense, (), 24)

case("matmul", INT16, matmul)
case("matmul", HYBRID, matmul, batch_rank=[0, 1, 1])

for s in [INT4, INT4.but(type="int16"), HYBRID_INT4]:
    case("dense", s, dense)
case("conv", INT4, conv, ANY, dilation=SOME_DILATIONS)
case("depthwise", INT4, depthwise, ANY, outputs=SOME_MULTIPLIERS, dilation=SOME_DILATIONS)
case("dense_blockwise", FLOAT, blockwise, (), 20, most=24_000)

for name in ["CONV_3D", "CONV_3D_TRANSPOSE"]:
    example.mixed(name.lower(), "float32", conv_3d, 12, 20_000, op=[name], batch=[1, 1, 2, 5])

# Kernels have special cases for a few channels, for one output pixel and for one side of a window.
FEW = [1, 2, 3, 4, 4, 8, 8, 16, 16, 32]
FREE = {"height": [1, 2, 3, 4, 5], "width": [1, 2, 3, 4, 7], "inputs": FEW, "sides_differ": [True]}
FREE |= {"batch": [1, 1, 2], "dilation": [1] * 6 + [2, (1, 2), (2, 1)]}
NARROW = {"inputs": [1, 2, 4, 4, 8], "form": [0, 0, 0, 3, 4, 6], "taps": [3, 3, 3, 5]}
USUAL = ["alike", "pruned", "uneven", "large sums"]
MATRICES = {"rows": [1, 2, 3, 4, 6], "depth": [*FEW, 7, 24], "units": [*FEW, 7]}


# Each dimension is moderate, and their product passes 2^20 weights or 2^16 results.
TOTALS = [
    lambda s: s.dense((2, 1039), 1039),
    lambda s: s.conv((1, 3, 3, 271), 143, padding="SAME"),
    lambda s: builtin("BATCH_MATMUL")(data(s.type, (2, 271, 3)), data(s.type, (2, 3, 271))),
]


def any_layer(pick):
    return pick("layer")(pick)


for s in [FLOAT, INT8]:
    case("conv_small", s, conv, [None], 64, outputs=FEW, groups=[1, 1, 1, 2, 4], **FREE)
    case("depthwise_small", s, depthwise, [None], 64, outputs=[1, 1, 1, 1, 2, 4], **FREE)
    case("transpose_conv_small", s, transposed, [None], 24, outputs=FEW, weights=USUAL, **FREE)
    case("conv_groups_small", s, conv, [None], 32, outputs=FEW[:7], groups=[2, 3, 4, 8], **FREE | NARROW)
    products = {"layer": [matmul, matmul, dense], "batches": [2, 3], "columns": FEW, "both_broadcast": [0, 1]}
    case("products_small", s, any_layer, (), 30, batch_rank=[1, 2, 2, 3], **products, **MATRICES)
    case("largest_totals", s, lambda pick: pick("layer", *TOTALS)(pick("scheme")), (), len(TOTALS))

for s in [FLOAT, INT8, UINT8, INT16, HYBRID]:
    factors = FREE | MATRICES | DEGENERATE | {"layer": [dense, dense, conv, depthwise], "outputs": [1, 2, 4]}
    factors |= {"per_channel": [True]} if s is HYBRID else {}
    if s is INT16:  # Its depthwise kernel takes only the wide bias.
        factors |= {"layer": [dense, conv], "narrow_bias": [False, True]}
    case("degenerate", s, any_layer, [None], 28, weights=USUAL, **factors)
    if s not in (FLOAT, INT8):
        factors = FREE | MATRICES | {"layer": [conv, conv, depthwise, depthwise, dense], "outputs": FEW[:7]}
        case("small", s, any_layer, [None], 45, weights=USUAL, per_channel=[True], **factors)

BLOCKS = {"block": [32, 96, 512, 1024], "rows": [1, 3], "blocks": [1, 2, 3], "units": [4, 9]}
case("dense_long_blocks", FLOAT, blockwise, (), 8, **BLOCKS)
