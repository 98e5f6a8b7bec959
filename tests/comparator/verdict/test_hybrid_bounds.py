"""Hybrid operators: real kernels are recognised, and small faults in them are outside the bound."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparator.runtimes.runner import runner
from comparator.verdict.bounds.hybrid import UNKNOWN_SCHEME, hybrid_expectation, is_hybrid
from comparator.verdict.bounds.hybrid_schemes import TIE_WIDTH, round_to_steps
from generators.builder import GraphBuilder
from generators.case import Invocation
from generators.graph.model import Quantization
from generators.operators import Site

U = 2.0**-24
WINDOW = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


class Layer:
    """One hybrid operator with random weights."""

    def __init__(self, builtin, x_shape, w_shape, y_shape, type="int8", scales=0, stored=None, **options):
        """`scales` is the axis that has a scale for each slice, None for one scale, or "blocks"."""
        rng, builder = np.random.default_rng(1), GraphBuilder()
        top = {"int8": 127, "int4": 7, "int2": 1}[type]
        stored = rng.integers(-top, top + 1, w_shape).astype(np.int8) if stored is None else stored
        if scales == "blocks":
            quantization = Quantization.blockwise(rng.uniform(0.01, 0.02, (w_shape[0], w_shape[1] // 32)), 32)
        else:
            count = 1 if scales is None else w_shape[scales]
            quantization = Quantization.of(rng.uniform(0.1, 0.2, count) / top, axis=scales or 0)
        operands = [builder.input("x", "float32", x_shape), builder.constant(stored, type, quantization)]
        if builtin == "TRANSPOSE_CONV":
            operands = [builder.constant(np.int32(y_shape)), *operands[::-1]]
        self.bias = rng.normal(size=y_shape[-1]).astype(np.float32)
        if builtin != "BATCH_MATMUL":
            operands.append(builder.constant(self.bias))
        self.graph = builder.build([builder.apply(builtin, operands, y_shape, "float32", **options)])
        self.site = Site.of(self.graph.main, self.graph.main.operators[0])
        self.weights, self.x_shape = quantization.dequantize(stored), x_shape

    def draw(self, outliers=False, seed=2):
        x = np.random.default_rng(seed).normal(size=self.x_shape).astype(np.float32)
        if outliers:
            x[..., [3, -2]] *= 60
        return x

    def run(self, runtime, x):
        return runner(runtime).run(self.graph, [Invocation((x,))], 60).outputs[0][0]

    def expect(self, x, obtained, working="float32", preferred=None):
        values = [x if tensor.data is None else tensor.value for tensor in self.site.operands]
        return hybrid_expectation(self.site, values, obtained, working, preferred)

    def scheme(self, x, obtained, working="float32"):
        """The scheme that fits, or None."""
        name, expected, bound = self.expect(x, obtained, working)
        assert expected.shape == bound.shape == obtained.shape
        return name if (np.abs(obtained - expected) <= bound).all() else None

    def dense(self, x, weights=None):
        return (x @ (self.weights if weights is None else weights).T + self.bias).astype(np.float32)


def dense(rows=4, depth=256, units=48, **more):
    return Layer("FULLY_CONNECTED", (rows, depth), (units, depth), (rows, units), **more)


def rounded(x, steps):
    return np.rint(x / steps) * steps


def largest(x):
    return np.abs(x).max(-1, keepdims=True).astype(np.float64)


def conv(**more):
    return Layer("CONV_2D", (2, 5, 5, 8), (6, 3, 3, 8), (2, 5, 5, 6), **WINDOW, **more)


BUILT_IN = ("litert-ref", "litert-opt")
ALL = (*BUILT_IN, "xnnpack")
LAYERS = {
    "dense": (lambda: dense(scales=None), ALL),
    "dense_asymmetric": (lambda: dense(asymmetric_quantize_inputs=True, fused_activation_function="RELU"), ALL),
    "dense_in_slabs": (lambda: dense(2, 4096, 130, asymmetric_quantize_inputs=True), ("xnnpack",)),
    "dense_rank_3": (lambda: Layer("FULLY_CONNECTED", (2, 3, 64), (8, 64), (2, 3, 8), keep_num_dims=True), ALL),
    "int4": (lambda: dense(type="int4"), ALL),
    "int2": (lambda: dense(type="int2", asymmetric_quantize_inputs=True), ALL),
    "blockwise": (lambda: dense(type="int4", scales="blocks"), ("litert-opt", "xnnpack")),
    "conv": (lambda: conv(scales=None), ALL),
    "conv_per_channel": (conv, ALL),
    "depthwise": (
        lambda: Layer("DEPTHWISE_CONV_2D", (2, 5, 5, 8), (1, 3, 3, 8), (2, 5, 5, 8), scales=3, **WINDOW), ALL
    ),
    "transposed": (lambda: Layer("TRANSPOSE_CONV", (2, 5, 5, 8), (6, 3, 3, 8), (2, 5, 5, 6), **WINDOW), ALL),
    "matmul": (lambda: Layer("BATCH_MATMUL", (2, 3, 64), (64, 8), (2, 3, 8), scales=None), ALL),
    "matmul_adjoint": (
        lambda: Layer("BATCH_MATMUL", (2, 64, 5), (8, 64), (2, 5, 8), scales=None, adj_x=True, adj_y=True), ALL
    ),
}  # fmt: skip


@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize(("name", "runtime"), [(name, each) for name in LAYERS for each in LAYERS[name][1]])
def test_a_real_kernel_is_recognised_and_its_small_faults_are_not_excused(name, runtime, outliers):
    layer = LAYERS[name][0]()
    x = layer.draw(outliers)
    y = layer.run(runtime, x)
    assert is_hybrid(layer.site)
    assert layer.scheme(x, y) not in (None, UNKNOWN_SCHEME)

    bias = layer.bias if len(layer.site.operands) > 2 else 0
    one_channel = np.where(np.arange(y.shape[-1]) == y.max(tuple(range(y.ndim - 1))).argmax(), 1.03, 1)
    for gain in (1.01, 0.99, one_channel):
        assert layer.scheme(x, np.where(y == 0, 0, (y - bias) * gain + bias)) is None


@pytest.mark.parametrize("rows", [1, 8])
@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize("channels", [5, slice(None)])
def test_one_block_doubled(rows, outliers, channels):
    layer, wrong = (dense(rows, type="int4", scales="blocks") for _ in range(2))
    wrong.site.operands[1].quantization.scale[channels, 2] *= 2
    x = layer.draw(outliers)
    assert layer.scheme(x, wrong.run("xnnpack", x)) is None


@pytest.mark.parametrize("depth", [576, 4096])
def test_a_row_of_zeros_is_held_to_the_rounding_of_its_zero_point(depth):
    stored = np.random.default_rng(0).integers(-8, 8, (48, depth)).astype(np.int8)
    layer = dense(depth=depth, type="int4", scales="blocks", stored=stored)
    x = layer.draw()
    x[0] = 0
    y = layer.run("xnnpack", x)
    assert layer.scheme(x, y) not in (None, UNKNOWN_SCHEME)
    y[0] += depth * 1e-5
    assert layer.scheme(x, y) is None


@pytest.mark.parametrize("scales", [0, None])
@pytest.mark.parametrize("depth", [64, 1024])
def test_a_channel_of_zeros_is_held_to_the_rounding_of_its_offset(depth, scales):
    stored = np.random.default_rng(0).integers(-7, 8, (48, depth)).astype(np.int8)
    stored[::2] = 0
    layer = dense(depth=depth, type="int4", scales=scales, stored=stored)
    x = np.abs(layer.draw())
    y = layer.run("litert-opt", x)
    assert layer.scheme(x, y) == "symmetric per row"
    share = 7 * layer.site.operands[1].quantization.scale[0] * x[0].sum()
    for roundings, fits in [(6.5, True), (9, False)]:
        y[0, 0] = layer.bias[0] + roundings * U * share + (not fits) * 1e-5 * abs(layer.bias[0])
        assert bool(layer.scheme(x, y)) == fits


def test_xnnpack_keeps_block_scales_in_bfloat16():
    layer = dense(type="int4", scales="blocks")
    x = layer.draw()
    assert layer.scheme(x, layer.run("xnnpack", x)) == "asymmetric per row, bfloat16 scales"
    assert layer.scheme(x, layer.run("litert-opt", x)) == "asymmetric per row"


@pytest.mark.parametrize("runtime", ["litert-opt", "xnnpack"])
def test_a_zero_point_that_cancels_large_sums(runtime):
    layer = dense(2, 2048, type="int4", scales="blocks", stored=np.full((48, 2048), 7, np.int8))
    x = np.zeros((2, 2048), np.float32)
    x[:, 0] = -5, 5
    assert layer.scheme(x, layer.run(runtime, x)) not in (None, UNKNOWN_SCHEME)


@settings(max_examples=30)
@given(st.lists(st.integers(-4, 4), min_size=8, max_size=8), st.integers(-20, 20), st.sampled_from(ALL))
def test_ties_zeros_and_one_sided_rows(values, exponent, runtime):
    layer = dense(2, 32, 4, asymmetric_quantize_inputs=exponent % 2 == 0)
    x = np.float32([np.resize(values, 32), np.abs(np.resize(values, 32))]) * np.float32(3.0**exponent)
    assert layer.scheme(x, layer.run(runtime, x)) not in (None, UNKNOWN_SCHEME)


def test_a_scale_for_each_block_of_32_inputs():
    layer = dense(depth=80)
    x = layer.draw()
    blocks = [rounded(block, largest(block) / 127) for block in np.split(x, [32, 64], 1)]
    assert layer.scheme(x, layer.dense(np.hstack(blocks))) == "symmetric per block"


@pytest.mark.parametrize(("distance", "fits"), [(0.8, True), (1.3, False)])
def test_only_an_input_next_to_a_tie_goes_either_way(distance, fits):
    layer = dense(1, 64)
    x = np.rint(layer.draw() * 20)
    x[0, :2] = 127, 0.5 - distance * 1024 * U
    read = x.copy()
    read[0, 1] = 1
    name, expected, bound = layer.expect(x, layer.dense(read), preferred="symmetric per row")
    is_inside = (np.abs(layer.dense(read) - expected) <= bound).all()
    assert (is_inside and name == "symmetric per row") == fits


@pytest.mark.parametrize("working", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(("share", "fits"), [(0.9, True), (1.1, False)])
def test_the_bound_is_a_float_kernels(working, share, fits):
    layer = dense(4, 15)
    x = layer.draw()
    product, bias, root = x @ layer.weights.T, np.abs(layer.bias), math.sqrt(15 + 1)
    terms = np.abs(x) @ np.abs(layer.weights.T) + bias
    partial_sums = np.abs(product) + np.sqrt(x**2 @ layer.weights.T**2)
    norms = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(layer.weights, axis=1))
    bound = {
        "float32": (8 + 4 * root) * U * (norms + bias),
        "float16": 2.0**-11 * (3 * terms + 2 * root * partial_sums) + root * 2.0**-14,
        "bfloat16": 2.0**-8 * 3 * terms,
    }[working]
    y = product + layer.bias
    y[1, 2] += share * bound[1, 2]
    name, expected, found = layer.expect(x, y, working, "float input")
    assert (name == "float input" and (np.abs(y - expected) <= found).all()) == fits


def test_a_float16_sum_in_order_on_outliers():
    layer = dense(4, 1024)
    x = layer.draw(outliers=True)
    terms = x.astype(np.float16)[:, None] * layer.weights.astype(np.float16)
    y = np.cumsum(terms, -1, np.float16)[..., -1] + layer.bias.astype(np.float16)
    assert layer.scheme(x, y.astype(np.float32), "float16")
    assert not layer.scheme(x, y.astype(np.float32))


UNKNOWN_SCHEMES = {
    "powers of two": lambda x: rounded(x, 2 ** np.floor(np.log2(largest(x) / 127))),
    "headroom": lambda x: rounded(x, largest(x) / 120),
    "zero is no step": lambda x: rounded(x - x.min(), np.ptp(x) / 255) + x.min(),
}


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize("name", UNKNOWN_SCHEMES)
def test_an_honest_engine_with_an_unknown_scheme(name, outliers, rows):
    layer = dense(rows)
    x = layer.draw(outliers)
    assert layer.scheme(x, layer.dense(UNKNOWN_SCHEMES[name](x))) == UNKNOWN_SCHEME


@pytest.mark.parametrize(
    ("where", "gain"), [(np.s_[:], 1.01), (np.s_[7], 1.03), (np.s_[:, 64:96], 1.05), (np.s_[7, 64:96], 2)]
)
def test_faults_of_an_engine_with_an_unknown_scheme(where, gain):
    layer = dense(32)
    x, weights = layer.draw(), layer.weights.copy()
    weights[where] *= gain
    assert layer.scheme(x, layer.dense(UNKNOWN_SCHEMES["headroom"](x), weights)) is None


def deviation(layer, x):
    return largest(x) / 127 * np.linalg.norm(layer.weights, axis=1) / math.sqrt(12)


@pytest.mark.parametrize(("share", "fits"), [(0.95, True), (1.05, False)])
def test_an_element_of_an_unknown_scheme_gets_seven_deviations(share, fits):
    layer = dense(8)
    x = layer.draw()
    x[0, 0] = 5
    y, alike = layer.dense(UNKNOWN_SCHEMES["headroom"](x)), largest(x) / 254 * abs(layer.weights[3].sum())
    y[0, 3] = (layer.dense(x) + share * (7 * deviation(layer, x) + alike))[0, 3]
    assert bool(layer.scheme(x, y)) == fits


@pytest.mark.parametrize(
    ("distance", "close", "fits"), [(1 / 18, 25, False), (1 / 14, 25, True), (1 / 18, 21, True)]
)
def test_a_kernel_that_mostly_follows_a_known_scheme_is_held_to_it(distance, close, fits):
    layer = dense(1)
    x = layer.draw()
    signs = np.resize([1, 1, -1, -1], 48)
    y = layer.dense(x) + deviation(layer, x) * signs * np.where(np.arange(48) < close, distance, 1)
    assert bool(layer.scheme(x, y)) == fits


@pytest.mark.parametrize(("deviations", "fits"), [(7, True), (13, False)])
def test_the_gain_of_an_unknown_scheme_gets_ten_deviations(deviations, fits):
    layer = dense(16)
    x = layer.draw()
    product = x @ layer.weights.T
    errors = (UNKNOWN_SCHEMES["headroom"](x) - x) @ layer.weights.T
    errors -= product * (errors * product).sum() / (product**2).sum()
    # The simulated steps are from a half to the whole of the tensor's, and 0.76 of it in the mean square.
    by_chance = 0.76 * largest(x).max() / 127 / math.sqrt(12) * np.linalg.norm(product @ layer.weights)
    gain = deviations * by_chance / (product**2).sum()
    assert bool(layer.scheme(x, product * (1 + gain) + errors + layer.bias)) == fits


def test_a_wrong_result_is_reported_against_its_own_scheme():
    layer = dense()
    x = layer.draw()
    right = layer.run("litert-ref", x)
    wrong = np.where(np.arange(48) == 5, np.nan, right)
    name, expected, bound = layer.expect(x, wrong)
    assert name == "symmetric per row"
    assert (np.abs(right - expected) <= bound).all()
    assert layer.expect(x, right[:, :5])[1].shape == right.shape


@pytest.mark.parametrize("preferred", [None, UNKNOWN_SCHEME, "asymmetric per row, bfloat16 scales"])
def test_inside_a_fused_group_any_rounding_is_allowed(preferred):
    layer = dense(type="int4", scales="blocks")
    x = layer.draw()
    y = layer.run("xnnpack", x)
    for _, expected, bound in (
        layer.expect(x, None, preferred=preferred),
        layer.expect(x.astype(np.float64) * (1 + 1e-4), y, preferred=preferred),
    ):
        assert (np.abs(y - expected) <= bound).all()
        assert not (np.abs(y * 1.2 - expected) <= bound).all()


def test_weights_are_read_from_the_model_when_they_are_not_given():
    layer = dense(2, 4096, 130, type="int4", scales="blocks")
    x = layer.draw()
    y = layer.run("xnnpack", x)
    _, expected, bound = hybrid_expectation(layer.site, [x, None, layer.bias], y, "float32", None)
    assert (np.abs(y - expected) <= bound).all()


def test_what_has_no_hybrid_answer():
    layer = dense()
    x, (source, weights, bias) = layer.draw(), layer.site.operands
    x[0, 0] = np.inf
    assert layer.expect(x, None) is None
    assert not is_hybrid(layer.site._replace(operands=[replace(source, type="int8"), weights, bias]))
    assert not is_hybrid(layer.site._replace(operands=[source, replace(weights, quantization=None), bias]))


@settings(max_examples=100, derandomize=True)
@given(st.integers(-255, 254), st.floats(-3, 3), st.floats(2.0**-20, 2.0**10, width=32))
def test_only_an_input_next_to_a_tie_may_go_either_way(whole, widths, step):
    x = np.float32([[(whole + 0.5 + widths * TIE_WIDTH) * step, 0]])
    count = x.item(0) / step
    is_tie = abs(count - whole - 0.5) <= TIE_WIDTH
    rounded, slack = round_to_steps(x, np.float32([[step]]))
    assert rounded.tolist() == [[np.float32((whole + 0.5 if is_tie else round(count)) * step), 0]]
    assert slack.tolist() == [[is_tie * step / 2, 0]]
