"""Sums that are computed in another honest way: by Winograd's transform, or in order in float16."""

import math

import numpy as np
import pytest

from generators.graph.elements import dtype_of
from generators.operators import apply_kernel
from tests.comparator.verdict.crafted import one_operator, outcome

WINDOW = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])


def winograd(x, weights):
    """F(6x6, 3x3) in float32, for one tile of [8, 8, channels], by evaluation and interpolation at POINTS."""

    def powers(count):
        return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])

    def transformed(matrix, tile):
        matrix = np.float32(matrix)
        return np.einsum("ai,ij...,bj->ab...", matrix, tile, matrix, optimize=True)

    tile = transformed(np.linalg.inv(powers(8)).T, x)
    filters = transformed(powers(3), np.moveaxis(weights, 0, -1))
    return transformed(powers(6).T, np.einsum("abc,abco->abo", tile, filters))[None]


def convolution(x, weights):
    shape = (1, x.shape[1] - 2, x.shape[2] - 2, len(weights))
    return one_operator("CONV_2D", [x], [weights, np.zeros(len(weights), np.float32)], shape=shape, **WINDOW)


@pytest.fixture
def tile():
    """Half of it is a thousand times the rest, as next to an edge behind a ReLU."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, 8, 8, 16), np.float32)
    x[:, :, :4] *= 1000
    return x, rng.standard_normal((8, 3, 3, 16), np.float32)


def test_winograd_passes_and_a_weight_lost_inside_it_does_not(tile):
    x, weights = tile
    graph, lost = convolution(x, weights), weights.copy()
    lost[5, 1, 2, 7] = 0
    assert outcome(graph, [x], winograd(x[0], weights)) == "winograd"
    assert outcome(graph, [x], winograd(x[0], lost)) == "wrong"


@pytest.mark.parametrize("type", ["float16", "bfloat16"])
def test_a_convolution_in_short_floats_does_not_pass_as_winograd(tile, type):
    x, weights = tile
    short = [each.astype(dtype_of(type)).astype(np.float32) for each in tile]
    assert outcome(convolution(x, weights), [x], *apply_kernel("CONV_2D", short, **WINDOW)) == "wrong"


@pytest.mark.parametrize(
    ("column", "roundings", "expected"), [(15, 120, "winograd"), (15, 136, "wrong"), (16, 1, "wrong")]
)
def test_a_large_sum_excuses_its_own_tile_and_the_next(column, roundings, expected):
    x, y = np.zeros((1, 3, 42, 1), np.float32), np.zeros((1, 1, 40, 1))
    x[0, 0, 0] = y[0, 0, 0] = 1
    y[0, 0, column] = roundings * 2.0**-24
    assert outcome(convolution(x, np.ones((1, 3, 3, 1), np.float32)), [x], y) == expected


def dense(x, weights):
    return one_operator("FULLY_CONNECTED", [x], [weights], shape=(len(x), len(weights)))


def test_a_float16_sum_in_order_passes_on_outlier_channels_under_fp16_alone():
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((8, 1024), np.float32), rng.standard_normal((32, 1024), np.float32) / 32
    x[:, [3, 900]] *= 1000
    y = np.cumsum(np.float16(x)[:, None] * np.float16(weights), -1, np.float16)[..., -1]
    graph = dense(x, weights)
    assert outcome(graph, [x], y, precision="fp16") == "float16-sum"
    assert outcome(graph, [x], y) == outcome(graph, [x], y * 1.25, precision="fp16") == "wrong"


@pytest.mark.parametrize(("share", "expected"), [(0.95, "float16-sum"), (1.05, "wrong")])
def test_a_running_sum_gets_two_roundings_for_each_root_of_a_term(share, expected):
    x = np.ones((1, 255), np.float32)
    roundings = 3 * 255 + 2 * math.sqrt(256) * (255 + math.sqrt(255))
    assert outcome(dense(x, x), [x], [[255 + share * roundings * 2.0**-11]], precision="fp16") == expected


@pytest.fixture
def attention():
    """A few keys get most of the attention, and the sum then loses the small shares of the 1,500 others."""
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((2, 4, 1500)) / 2
    scores[..., :3] += 8
    shares = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
    return np.float32(shares), rng.uniform(2, 3, (1, 1500, 8)).astype(np.float32)


def in_order(a, b):
    return np.cumsum(np.float16(a)[..., None] * np.float16(b)[..., None, :, :], -2)[..., -1, :]


@pytest.mark.parametrize("layer", ["matmul", "transposed", "dense"])
def test_a_float16_product_may_lose_small_terms_and_nothing_else(attention, layer):
    a, b = attention
    exact, short = a @ b, in_order(a, b).astype(np.float32)
    assert (short < 0.94 * exact).all()
    builtin, given, options = {
        "matmul": ("BATCH_MATMUL", [a, b], {}),
        "transposed": ("BATCH_MATMUL", [a.mT.copy(), b.mT.copy()], {"adj_x": True, "adj_y": True}),
        "dense": ("FULLY_CONNECTED", [a, b[0].T.copy()], {"keep_num_dims": True}),
    }[layer]
    graph = one_operator(builtin, given, shape=exact.shape, **options)
    for honest in (short, in_order(a[..., ::2], b[:, ::2]) + in_order(a[..., 1::2], b[:, 1::2])):
        assert outcome(graph, given, honest, precision="fp16") == "float16-sum"
    for wrong in (2 * exact - short, 2 * short - exact, in_order(a[..., 1:], b[:, 1:])):
        assert outcome(graph, given, wrong, precision="fp16") == "wrong"


def test_a_float16_product_may_not_lose_terms_that_come_before_the_large_ones(attention):
    a, b = attention
    given = [a[..., ::-1].copy(), b[:, ::-1].copy()]
    graph = one_operator("BATCH_MATMUL", given, shape=(2, 4, 8))
    assert outcome(graph, given, a[..., :3] @ b[:, :3], precision="fp16") == "wrong"
