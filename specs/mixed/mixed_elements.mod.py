"""Operators on each element. Each picks its shapes, its broadcast, its numbers and its options at once."""

from itertools import product

import numpy as np

from generators.suite import SMALL, Examples, builtin, data, fed

example = Examples(Example)
# Some operators are only defined, or only well-conditioned, for small values.
LARGEST = {"EXP": 9, "SIN": 200, "COS": 200, "POW": 9, "SQUARE": 1e6}
QUANTIZED = ("int8", "uint8", "int16")


def positive(x):
    """In the same range, and well away from zero."""
    top = x.largest
    least = max(top / 9, 0 if "float" in x.type or x.type in QUANTIZED else 1)
    return lambda shape: data(x.type, shape, least, top)


def above_zero(x):
    """Floats keep their magnitudes, however small."""
    if x.type != "float32":
        return positive(x)
    return lambda shape: x(shape).edited(lambda y: np.where(y == 0, x.largest, np.abs(y)))


def edited(x, edit):
    return lambda shape: x(shape).edited(edit)


def unary(pick):
    name = pick("op")
    x = pick.numbers(LARGEST.get(name, 2**29 if pick.type == "int32" else 2**60))
    x = (above_zero(x) if name in ("SQRT", "RSQRT", "LOG") else x)(pick.shape())
    options = {}
    if name == "GELU":
        options = {"approximate": pick.flag("approximate")}
    elif name == "LEAKY_RELU":
        options = {"alpha": pick("alpha", 0.1, 0.2, 0.01, 1.5, -0.5)}
    return pick.result(builtin(name)(x, **options))


def shapes(pick):
    """Each axis is in both operands, or in one of them alone. An operand may also lack its leading ones."""
    way = pick("broadcast", "none", "none", "scalar", "channels", "rows", "some", "some", "some", "both ways")
    shape = pick.shape(is_solid=way not in ("none", "scalar"))
    rank, side = len(shape), pick("side", 0, 0, 1)
    if way in ("none", "scalar"):
        other = shape if way == "none" else pick("scalar", (), (1,), (1,) * rank)
    else:
        # A bit for each axis that the smaller operand has too, the last axis lowest.
        if (bits := {"channels": 1, "rows": 2**rank - 2}.get(way)) is None:
            bits, side = pick(f"pattern of rank {rank}", *product(range(1, max(2**rank - 1, 2)), (0, 1)))
        kept = [place for place in range(rank) if bits >> (rank - 1 - place) & 1]
        other = tuple(size if place in kept else 1 for place, size in enumerate(shape))
        if way == "both ways":
            shape = tuple(1 if place in kept[::2] else size for place, size in enumerate(shape))
        while len(other) > 1 and other[0] == 1 and pick.flag("lower rank"):
            other = other[1:]
    return (other, shape) if side else (shape, other)


def with_constant(pick, operands):
    constant = pick("constant", None, None, None, 1, 1, 0)
    return [each.constant() if place == constant else each for place, each in enumerate(operands)]


def arithmetic(pick):
    name, is_whole = pick("op"), pick.type not in ("float32", *QUANTIZED)
    options = pick.activation() if name in ("ADD", "SUB", "MUL", "DIV") else {}
    largest = 9 if options.get("fused_activation_function", "NONE") != "NONE" else LARGEST.get(name, np.inf)
    if is_whole:
        bits = {"int32": 29, "int64": 60}.get(pick.type, 7)
        largest = min(largest, 2 ** (bits // 2 if name in ("MUL", "SQUARED_DIFFERENCE") else bits))
    a = pick.numbers(largest)
    b = a if pick("same numbers", False, False, True) else pick.numbers(largest, "right")
    if name in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        b = above_zero(b) if name == "DIV" else positive(b if is_whole else a)
        if pick.flag("negative divisor") and pick.type not in QUANTIZED:
            b = edited(b, np.negative)
    if name == "POW" and pick("any base", False):
        b = edited(positive(b), np.round)
    elif name == "POW":
        a, b = (a, positive(b)) if is_whole else (positive(a), b)
    if name == "ADD" and pick.type == "float32" and (hidden := pick("mask", *[0] * 6, -1e9, -np.inf)):
        b = edited(b, lambda x: np.where(x < np.median(x), hidden, 0))
    if name in ("ADD", "SUB"):
        options["pot_scale_int16"] = False
    left, right = shapes(pick)
    operands = with_constant(pick, [a(left), b(right)])
    if left == right and name in ("ADD", "MUL") and pick("with itself", False, False, False, True):
        operands = [a(left)] * 2
    return pick.result(builtin(name)(*operands, **options))


def choice(pick):
    """MAXIMUM, MINIMUM, the comparisons and the logical operators, with equal operands in some places."""
    name, a = pick("op"), pick.numbers()
    rescales = pick.type in QUANTIZED and name not in ("MAXIMUM", "MINIMUM") and pick.flag("other scale")
    b = pick.numbers(factor="right") if rescales else a
    left, right = shapes(pick)

    def with_ties(x):
        x.flat[1::5] = a.high // 2 * (a.low <= a.high // 2) or a.low * (pick.type != "bool")

    return builtin(name)(*with_constant(pick, [a(left).edited(with_ties), b(right).edited(with_ties)]))


def shift(pick):
    (left, right), name = shapes(pick), pick("op")
    bits = np.dtype(pick.type.removeprefix("plain_")).itemsize * 8
    b = data(pick.type, right, 0, bits - 1) if name == "RIGHT_SHIFT" else pick.numbers()(right)
    return builtin(name)(*with_constant(pick, [pick.numbers()(left), b]))


def prelu(pick):
    shape = pick.shape(2, 3, 4, 4, 4)
    slopes = [
        shape[-1:],
        shape[-1:],
        (1,) * (len(shape) - 2) + shape[-1:],
        (1,),
        shape[1:],
        (*shape[1:-1], 1),
    ]
    low, high = pick("slopes", (0, 0.3), (-0.5, 1.5), (-3, 3))
    slope = data(pick.type, slopes[pick("shape", *range(len(slopes)))], low, high)
    return pick.result(builtin("PRELU")(pick.numbers()(shape), slope.constant()))


def select(pick):
    name, x = pick("op", "SELECT", "SELECT_V2", "SELECT_V2"), pick.numbers()
    left, right = shapes(pick)
    whole = np.broadcast_shapes(left, right)
    if name == "SELECT":
        sizes = [whole[:1] if pick.flag("rows") else whole, whole, whole]
    else:
        sizes = np.roll(np.array([left, right, whole, None], object)[:3], pick("turn", 0, 1, 2))
    condition = fed(np.random.default_rng(len(whole)).random(sizes[0]) < 0.5)
    return builtin(name)(condition, *with_constant(pick, [x(sizes[1]), x(sizes[2])]))


def add_n(pick):
    count, x = pick("count", 2, 3, 5, 9, 18, 35), pick.numbers(2**20)
    shape = pick.shape(growth=count / 2)
    return builtin("ADD_N")(*[x(shape) for _ in range(count)])


def quantize(pick):
    y = builtin("QUANTIZE")(pick.numbers(2000)(pick.shape())).to(pick("to"))
    if pick.type != "float32" and pick("far finer", False, False, False, True):
        return y.to(y.type, float(y.operands[0].quantization.scale[0]) / 11, 0 if y.type == "int16" else 100)
    return pick.result(y)


def dequantize(pick):
    type = pick("from")
    low, high = pick("range", (-3, 5), (0, 6), (-6, 0), (-4, 4), (-1e-5, 2e-5), (-900, 6e4))
    return builtin("DEQUANTIZE")(data(type, pick.shape(), low, high)).to("float32")


def cast(pick):
    target = pick("to")
    limits = {"plain_int8": 127, "plain_uint8": 255, "plain_int16": 2**15 - 1, "int32": 2**31 - 1}
    # An integer wraps, but a float out of range has no defined result.
    x = pick.numbers(limits.get(target, np.inf) if pick.type == "float32" else np.inf)(pick.shape())
    return builtin("CAST", lambda x: x)(
        x.edited(np.abs) if pick.type == "float32" and "uint" in target else x
    ).to(target)


def cases(name, layer, names, types, each=4, **factors):
    """With `each` layers for each operator that takes the type."""
    for type in types.split():
        if ops := [op for op in names.split() if type in builtin(op).types]:
            example.mixed(name, type, layer, each * len(ops), op=ops, **factors)


cases("clamps", unary, "RELU RELU6 LEAKY_RELU", "float32 int8", 6)
cases("curves", unary, "LOGISTIC TANH HARD_SWISH", "float32 int8", 7)
cases("rare_activations", unary, "GELU GELU ELU RELU_N1_TO_1 RELU_0_TO_1", "float32 int8")
ACTIVATIONS = "RELU RELU6 LEAKY_RELU LOGISTIC TANH HARD_SWISH"
cases("activations", unary, ACTIVATIONS, "uint8")
cases("activations", unary, ACTIVATIONS, "int16", 5)
cases("functions", unary, "EXP LOG SQRT RSQRT ABS", "float32 int8 int16")
cases("plain_functions", unary, "SIN COS SQUARE NEG FLOOR CEIL ROUND SIGN", "float32", 3)
cases("signs", unary, "ABS NEG SIGN", "int32", 3)

for name in ["ADD", "SUB", "MUL"]:
    cases(name.lower(), arithmetic, name, "float32 int8", 24)
    cases(name.lower(), arithmetic, name, "int16", 16)
    # There are 28 ways to broadcast a part of four axes.
    cases(
        f"{name.lower()}_images",
        arithmetic,
        name,
        "float32 int8",
        28,
        most=3000,
        rank=[4],
        broadcast=["some"],
    )
cases("arithmetic", arithmetic, "ADD SUB MUL", "uint8 int32", 8)
cases("arithmetic", arithmetic, "ADD SUB MUL", "int64", 4)
cases("arithmetic_high_ranks", arithmetic, "ADD SUB MUL", "float32 int8", 5, rank=[5, 5, 6])
cases("div", arithmetic, "DIV", "float32", 20)
cases("div", arithmetic, "DIV", "uint8", 8)
cases("divisions", arithmetic, "DIV FLOOR_DIV FLOOR_MOD", "int32", 6)
cases("rare_arithmetic", arithmetic, "FLOOR_DIV FLOOR_MOD POW POW", "float32", 5)
cases("squared_difference", arithmetic, "SQUARED_DIFFERENCE", "float32 int8", 12)
cases("prelu", prelu, "PRELU", "float32 int8", 12)
cases("extremes", choice, "MAXIMUM MINIMUM", "float32 int8", 10, rank=[1, 2, 3, 4, 4, 4, 5])
cases("extremes", choice, "MAXIMUM MINIMUM", "int16 int64", 4)
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
cases("comparisons", choice, COMPARISONS, "float32 int8 int32 int64")
cases("comparisons_high_ranks", choice, COMPARISONS, "float32", 3, rank=[5, 5, 6])
cases("logic", choice, "LOGICAL_AND LOGICAL_OR", "bool", 6)
cases("bits", shift, "BITWISE_XOR RIGHT_SHIFT", "int32 plain_int8")
for type in ["float32", "int8"]:
    example.mixed("select", type, select, rank=[1, 2, 3, 4, 4, 5])
example.mixed("add_n", "float32", add_n, 6)

example.mixed("quantize", "float32", quantize, 20, to=["int8", "int8", "uint8", "int16"])
example.mixed("quantize", "int8", quantize, 20, to=["int8", "int8", "uint8", "int16"])
example.mixed("quantize", "uint8", quantize, 10, to=["int8", "uint8"])
example.mixed("quantize", "int16", quantize, 10, to=["int8", "int16"])
example.mixed(
    "dequantize", "float32", dequantize, 20, **{"from": ["int8", "int8", "uint8", "int16", "float16"]}
)
TARGETS = ["float32", "int32", "int64", "plain_int8", "plain_uint8", "plain_int16", "bool"]
for type in ["float32", "int32", "int64"]:
    example.mixed("cast", type, cast, 18, to=[each for each in TARGETS if each != type])

LONG = {"most": 75_000, "layout": ["longest"], "rank": [1, 2], "broadcast": ["none", "scalar"]}
LONG |= {"activation": ["NONE"]}
LARGE = {"most": 90_000, "layout": ["all large"], "rank": [2, 3, 4, 4]}
LARGE |= {"broadcast": ["channels", "rows", "some"]}
cases("largest_activations", unary, ACTIVATIONS, "float32 int8", 1, **LONG)
cases("largest_functions", unary, "GELU EXP RSQRT ABS", "float32", 1, **LONG)
cases("largest_arithmetic", arithmetic, "ADD SUB MUL SQUARED_DIFFERENCE", "int8", 1, **LONG)
cases("largest_arithmetic", arithmetic, "ADD SUB MUL DIV", "float32", 1, **LONG)
cases("largest_broadcasts", arithmetic, "ADD MUL", "float32 int8", 2, **LARGE)
cases("largest_choices", choice, "MAXIMUM MINIMUM LESS EQUAL GREATER", "int8", 1, **LONG)
example.mixed(
    "largest_conversions",
    "float32",
    lambda pick: pick("layer", quantize, dequantize)(pick),
    2,
    **LONG | {"to": ["int8"], "from": ["int8"]},
)

BINARY = "ADD ADD SUB MUL MUL DIV SQUARED_DIFFERENCE POW"
LAYER_OF = dict.fromkeys(BINARY.split(), arithmetic) | dict.fromkeys(["MAXIMUM", "MINIMUM", "LESS"], choice)


def any_layer(pick):
    return LAYER_OF.get(pick("op"), unary)(pick)


ANY = f"{BINARY} MAXIMUM MINIMUM LESS"
FACTORS = SMALL | {"any base": [True], "degenerate": [True], "result": ["fitted", "fitted", "saturated"]}
cases("degenerate", any_layer, f"{ANY} RELU RELU6 LEAKY_RELU LOGISTIC TANH", "float32 int8", 4, **FACTORS)
cases("small", any_layer, ANY.replace(" DIV", ""), "float32 int8", 6, **SMALL)
# Each way to broadcast has a loop of its own, which threads share out in chunks.
CHUNKS = {"most": 20_000, "layout": ["all large", "longest"], "rank": [2, 3, 4], "activation": ["NONE"]}
CHUNKS |= {"broadcast": ["scalar", "scalar", "channels", "rows"]}
cases("long_broadcasts", any_layer, "ADD SUB MUL MUL DIV MAXIMUM", "float32 int8", 5, **CHUNKS)
