"""The quick pass over large results lets nothing through that the full check would blame."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparator.verdict.bounds.hybrid_layers import dot_share
from comparator.verdict.nodes import nodes_of
from comparator.verdict.screening import screen
from comparator.verdict.trace import trace_of
from generators.case import Invocation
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
