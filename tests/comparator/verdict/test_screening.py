"""The quick pass over large results lets nothing through that the full check would blame."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparator.settings import Settings
from comparator.verdict import judge_obtained, nodes
from comparator.verdict.bounds.hybrid_layers import dot_share
from comparator.verdict.nodes import nodes_of
from comparator.verdict.screening import screen
from comparator.verdict.trace import trace_of
from generators.case import Case, Invocation
from tests.comparator.verdict.crafted import one_operator, outcome

f32 = np.float32


def product(form, seed=0):
    """A model, its inputs, its exact result and the bound of that."""
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, 300, 96), f32), rng.standard_normal((96, 130), f32)
    exact, sizes = a.astype(float) @ b, np.abs(a) @ np.abs(b)
    if form == "dense":
        bias = rng.standard_normal(130, f32)
        graph = one_operator("FULLY_CONNECTED", [a], [b.T.copy(), bias], shape=(600, 130))
        bound = (sizes + np.abs(bias)).reshape(600, 130) * dot_share(97, "float32")
        return graph, [a], (exact + bias).reshape(600, 130), bound
    turned = form == "turned"
    inputs = [a.mT.copy(), b.T.copy()] if turned else [a, b]
    graph = one_operator("BATCH_MATMUL", inputs, shape=exact.shape, adj_x=turned, adj_y=turned)
    return graph, inputs, exact, sizes * dot_share(96, "float32")


def screened(graph, inputs, result):
    trace = trace_of(graph, [Invocation(tuple(inputs))], [[result.astype(f32)]])
    return screen(nodes_of(graph)[0], trace, "fp32")


FORMS = ("dense", "batched", "turned")


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sampled_from(FORMS), st.integers(0, 77_999), st.sampled_from([1.2, -1.2, np.nan, np.inf]))
def test_one_element_just_outside_its_bound_is_wrong(form, place, share):
    graph, inputs, exact, bound = product(form, place)
    exact.flat[place] += share * bound.flat[place]
    assert outcome(graph, inputs, exact) == "wrong"


@pytest.mark.parametrize("form", FORMS)
def test_an_element_is_reported_with_its_whole_bound(form):
    graph, inputs, exact, bound = product(form)
    found = screened(graph, inputs, exact)
    assert found.obtained.size == 1
    assert np.isclose(bound[exact.astype(f32) == found.obtained], found.bound, rtol=1e-4, atol=0).any()


def test_what_it_does_not_pass_may_still_be_right():
    graph, inputs, exact, bound = product("dense")
    assert screened(graph, inputs, exact + 0.8 * bound).share > 0.5
    assert outcome(graph, inputs, exact + 0.8 * bound) == "right"


@pytest.mark.parametrize("form", FORMS)
def test_a_few_doubtful_elements_get_their_whole_bound_and_no_more(form):
    graph, inputs, exact, bound = product(form)
    exact.flat[::1000] += 0.4 * bound.flat[::1000]
    found = screened(graph, inputs, exact)
    assert 1 < found.obtained.size < 100 and 0.35 < found.share < 0.5
    exact.flat[-1000] += 0.8 * bound.flat[-1000]
    assert outcome(graph, inputs, exact) == "wrong"


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.sampled_from([40_000, 200_000]), st.integers(1, 39_999))
def test_a_first_element_that_is_right_to_the_bit_excuses_no_other(size, from_end):
    a, b = np.random.default_rng(from_end).uniform(1, 2, (2, size)).astype(f32)
    graph, result = one_operator("ADD", [a, b]), a + b
    found = screened(graph, [a, b], result)
    assert found.error == 0 and found.bound == pytest.approx(9 * 2**-24 * result[0])
    result[-from_end] *= 1 + 2**-20
    assert outcome(graph, [a, b], result) == "wrong"


def test_a_product_that_overflows_as_numpys_float32_does_is_not_plainly_right():
    x, weights = np.tile(f32([3e38, 3e38, -3e38]), (2**14, 1)), np.ones((1, 3), f32)
    graph = one_operator("FULLY_CONNECTED", [x], [weights, f32([-2e38])], shape=(2**14, 1))
    assert screened(graph, [x], np.full((2**14, 1), 1e38)).is_right
    x[:, 2] = 0.5e38
    x[:, 1] = 1e38
    assert screened(graph, [x], np.full((2**14, 1), np.inf)) is None


STEPS = 3
STEP_FORMS = {
    "dense": ("FULLY_CONNECTED", [(1, 8)], [(5, 8)], (1, 5), lambda x, w: x @ w.T),
    "dense with weights as an input": ("FULLY_CONNECTED", [(5, 8), (5, 8)], [], (5, 5), lambda x, w: x @ w.T),
    "scaled": ("MUL", [(1, 2, 3)], [(3,)], (1, 2, 3), np.multiply),
    "a constant for each row": ("MUL", [(2, 3)], [(2, 3)], (2, 3), np.multiply),
    "a scalar input": ("SUB", [(1, STEPS), (1,)], [], (1, STEPS), np.subtract),
    "a row for all": ("SUB", [(STEPS, 2), (1, 2)], [], (STEPS, 2), np.subtract),
    "matrices": ("BATCH_MATMUL", [(2, 2), (2, 2)], [], (2, 2), np.matmul),
    "batches": ("BATCH_MATMUL", [(1, 2, 4), (1, 4, 3)], [], (1, 2, 3), np.matmul),
}


def nudged(results):
    results[-1].flat[-1] *= 1.001
    return results


@pytest.mark.parametrize("form", STEP_FORMS)
@pytest.mark.parametrize(
    ("runtime", "is_right"),
    [
        (lambda results: results, True),
        (nudged, False),
        (lambda results: results[::-1], False),
        (lambda results: [results[0]] * STEPS, False),
        (lambda results: [*results[:-1], results[-1].astype(float)], False),
        (lambda results: [results[0][:0], np.concatenate(results[:2]), results[2]], False),
    ],
    ids=["healthy", "nudged", "reversed", "stale", "wide", "split elsewhere"],
)
def test_each_step_of_a_large_model_is_checked_on_its_own_inputs(monkeypatch, form, runtime, is_right):
    monkeypatch.setattr(nodes, "_LARGE_ACTIVATIONS", 0)
    builtin, varying, fixed, shape, answer = STEP_FORMS[form]
    rng = np.random.default_rng(0)
    constants, *steps = (
        [rng.uniform(1, 2, each).astype(f32) for each in shapes] for shapes in (fixed, *[varying] * STEPS)
    )
    graph = one_operator(builtin, steps[0], constants, shape=shape)
    results = runtime([answer(*step, *constants) for step in steps])
    case = Case("case", graph, tuple(Invocation(tuple(step)) for step in steps))
    result = judge_obtained(case, [[each] for each in results], Settings(), "crafted")
    assert (result.coverage.exact, result.coverage.wrong) == (is_right, not is_right)
