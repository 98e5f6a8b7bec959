"""Each bound of docs/verdict.md, from just inside and from just outside."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparator.settings import Settings
from comparator.verdict.bounds.distributions import distribution_problem
from comparator.verdict.bounds.floats import float_bound
from comparator.verdict.nodes import FlatModel
from comparator.verdict.oracle.reference import Reference, ReferenceRun
from comparator.verdict.trace import trace_of
from generators.builder import GraphBuilder
from generators.case import Invocation
from generators.graph.model import Operator, Quantization, Tensor
from generators.operators import Site
from tests.comparator.verdict.crafted import one_operator, outcome

U, U16 = 2.0**-24, 2.0**-11
f32 = np.float32


def alternating(count):
    return f32([[1, -1] * (count // 2)])


def sum_of(count):
    x = alternating(count)
    return one_operator("SUM", [x], [np.int32([1])], shape=(1,)), [x], np.zeros(1)


def dot_of(count):
    x = alternating(count)
    return (
        one_operator("FULLY_CONNECTED", [x], [np.ones_like(x), f32([0])], shape=(1, 1)),
        [x],
        np.zeros((1, 1)),
    )


def product_of(count):
    x = f32([[1.9375] + [1] * (count - 1)])
    return one_operator("REDUCE_PROD", [x], [np.int32([1])], shape=(1,)), [x], np.array([1.9375])


def function(builtin, exact, *values, **options):
    inputs = [f32(each) for each in values]
    return one_operator(builtin, inputs, **options), inputs, exact(*(each.astype(float) for each in inputs))


def normalised(count):
    x = f32([[0] + [1] * (count - 1)])
    return one_operator("L2_NORMALIZATION", [x]), [x], x / math.sqrt(count - 1)


def dequantized():
    x = np.int8([0])
    return one_operator("DEQUANTIZE", [x], scales=[Quantization.of(1)], type="float32"), [x], np.zeros(1)


def looked_up():
    builder, ids = GraphBuilder(), np.int32([0])
    operands = [
        builder.input("ids", "int32", (1,)),
        builder.constant(np.int8([[0]]), None, Quantization.of(1)),
    ]
    return (
        builder.build([builder.apply("EMBEDDING_LOOKUP", operands, (1, 1), "float32")]),
        [ids],
        np.zeros((1, 1)),
    )


PRODUCT = function("MUL", np.multiply, [1.9375], [1])
TANH = function("TANH", np.tanh, [0])
TINY = math.exp(-40)
FLOAT_BOUNDS = {
    "rounded": (PRODUCT, "fp32", 16 * U * 1.9375),
    "sum of 2": (sum_of(2), "fp32", (8 + 1) * U * 2),
    "sum of 256": (sum_of(256), "fp32", (8 + 128) * U * 256),
    "dot of 2": (dot_of(2), "fp32", (8 + 4 * math.sqrt(3)) * U * 2),
    "dot of 1024": (dot_of(1024), "fp32", (8 + 4 * math.sqrt(1025)) * U * 1024),
    "product of 2": (product_of(2), "fp32", (8 + 4) * U * 1.9375),
    "product of 64": (product_of(64), "fp32", (8 + 128) * U * 1.9375),
    "function": (TANH, "fp32", 32 * U),
    "exponential": (function("EXP", np.exp, [-40]), "fp32", (32 + 80) * U * TINY),
    "normalised over 4": (normalised(4), "fp32", (32 + 4) * U / math.sqrt(3)),
    "normalised over 1024": (normalised(1024), "fp32", (32 + 64) * U / math.sqrt(1023)),
    "dequantised": (dequantized(), "fp32", 4 * U * 256),
    "looked up": (looked_up(), "fp32", 4 * U * 256),
    "exact in fp16": (function("NEG", np.negative, [3]), "fp16", U16 * 3),
    "rounded in fp16": (PRODUCT, "fp16", 4 * U16 * 1.9375),
    "rounded in bf16": (PRODUCT, "bf16", 4 * 2.0**-8 * 1.9375),
    "sum in fp16": (sum_of(2), "fp16", 3 * U16 * 2 + 2.0**-14 * math.sqrt(2)),
    "dot in fp16": (dot_of(2), "fp16", 3 * U16 * 2 + 2.0**-14 * math.sqrt(3)),
    "function in fp16": (TANH, "fp16", 4 * U16 + 2.0**-14),
}


@pytest.mark.parametrize("name", FLOAT_BOUNDS)
def test_a_float_bound(name):
    (graph, inputs, exact), precision, bound = FLOAT_BOUNDS[name]

    def off_by(share):
        obtained = np.array(exact, float)
        obtained.flat[0] += share * bound
        return outcome(graph, inputs, obtained, precision=precision)

    assert off_by(0.9) == "right"
    assert off_by(1.1) != "right"
    assert off_by(2.2) == "wrong"


def test_a_float_that_is_only_moved_must_keep_every_bit():
    x = f32([1.5])
    assert outcome(one_operator("NEG", [x]), [x], -x) == "right"
    assert outcome(one_operator("NEG", [x]), [x], np.nextafter(-x, 0)) == "wrong"


def test_ranked_values_are_only_moved():
    site = Site(Operator("TOPK_V2", (0,), (1,)), [], [])
    assert float_bound(site, None, np.ones(1), "float32") < 1e-30
    assert float_bound(site, None, np.ones(1), "float16") == pytest.approx(U16 + 2.0**-14)


@pytest.mark.parametrize(("working", "share"), [("float32", 1e-4), ("float16", 1e-4 + 16 * U16)])
def test_an_unknown_operator_is_held_to_what_matched_means(working, share):
    site = Site(Operator("CUSTOM", (), (0,), custom_code="unknown"), [], [Tensor("y", "float32", (2,))])
    assert float_bound(site, None, np.array([100.0, -100.0]), working) == pytest.approx(200 * share, rel=1e-3)


@pytest.mark.parametrize("builtin", ["EXP", "SOFTMAX"])
def test_a_small_result_may_not_become_zero(builtin):
    x = f32([[0, -30]])
    graph = one_operator(builtin, [x], **{"beta": 1.0} if builtin == "SOFTMAX" else {})
    assert outcome(graph, [x], [[1, math.exp(-30)]]) == "right"
    assert outcome(graph, [x], [[1, 0]]) == "wrong"


def test_a_softmax_may_round_its_input_times_beta():
    x = f32([[94.3, 94.7, 95.193344]])
    graph, scaled = one_operator("SOFTMAX", [x], beta=2.5), x * f32(2.5)
    powers = np.exp(scaled - scaled.max())
    assert outcome(graph, [x], powers / powers.sum()) == "right"
    assert outcome(graph, [x], powers / powers.sum() * f32(1.0001)) == "wrong"


def added(type, value):
    x, one = np.array([value], type), Quantization.of(1)
    options = {"pot_scale_int16": False} if type == "int16" else {}
    return one_operator("ADD", [x, x], scales=[one, one], **options), [x, x * 0], value


def reshaped():
    x = np.int8([5])
    return one_operator("RESHAPE", [x], [np.int32([1])], scales=[Quantization.of(1)]), [x], 5


def clamped():
    x = np.int8([5])
    return one_operator("RELU", [x], scales=[Quantization.of(1)]), [x], 5


def tabulated():
    x = np.int16([0])
    return (
        one_operator("TANH", [x], scales=[Quantization.of(2**-12)], quantization=Quantization.of(2**-15)),
        [x],
        0,
    )


@pytest.mark.parametrize(
    ("case", "steps"),
    [
        (reshaped(), 0),
        (clamped(), 1),
        (added("int8", 5), 1),
        (added("int16", 5), 1),
        (added("int16", 20000), 2),
        (tabulated(), 16),
    ],
    ids=["moved", "clamped", "int8", "int16", "int16 of a large value", "int16 table"],
)
def test_a_quantised_bound(case, steps):
    graph, inputs, exact = case
    for sign in (1, -1):
        assert outcome(graph, inputs, [exact + sign * steps]) == "right"
        assert outcome(graph, inputs, [exact + sign * (steps + 1)]) == "wrong"


@pytest.mark.parametrize(("fraction", "expected"), [(0.49, "right"), (0.475, "wrong")])
def test_steps_count_from_the_correctly_rounded_result(fraction, expected):
    x = f32([fraction])
    assert (
        outcome(one_operator("QUANTIZE", [x], type="int8", quantization=Quantization.of(1)), [x], [2])
        == expected
    )


def test_plain_integers_are_right_or_wrong():
    x = np.int64([2**60])
    assert outcome(one_operator("ADD", [x, x]), [x, x], 2 * x) == "right"
    assert outcome(one_operator("ADD", [x, x]), [x, x], 2 * x + 1) == "wrong"


@pytest.mark.parametrize(("share", "is_right"), [(0.995, True), (1.005, False)])
def test_the_bound_on_a_distribution(share, is_right):
    count = 10_000
    limit = math.sqrt(math.log(2 / 1e-9) / (2 * count))
    draws = (np.arange(count) + 0.5) / count * (1 - share * limit)
    assert (distribution_problem(draws, draws, draws) is None) == is_right


@given(st.integers(0, 2**32), st.integers(1, 3000))
def test_right_draws_pass(seed, count):
    draws = np.random.default_rng(seed).random(count)
    assert distribution_problem(draws, draws, draws) is None


@pytest.mark.parametrize(("bounds", "is_overruled"), [(30, False), (34, True)])
def test_a_reference_is_overruled_once_it_is_32_bounds_off(bounds, is_overruled):
    graph, inputs, exact = PRODUCT
    model, theirs = FlatModel(graph), [[f32(exact * (1 + bounds * 16 * U))]]
    run = ReferenceRun(trace_of(graph, [Invocation(tuple(inputs))], theirs), theirs)
    assert (
        bool(Reference(model, Settings(), exposes=True).audited(run, model.nodes).corrected) == is_overruled
    )
