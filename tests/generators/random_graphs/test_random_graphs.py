import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comparator.runtimes.runner import RunFailed, runner
from generators.graph.validation import validate
from generators.graph.writer import serialize
from generators.random_graphs import GENERATORS, TARGETS, FeatureCoverage, random_case


@pytest.fixture(scope="module")
def drawn():
    return [random_case(1, index) for index in range(600)]


@settings(max_examples=30)
@given(st.integers(0, 2**64), st.integers(0, 10**6), st.integers(1, 20))
def test_a_graph_has_the_size_asked_for_and_repeats(seed, index, size):
    first, again = (random_case(seed, index, size=size).case for _ in range(2))
    validate(first.graph)
    assert len(first.graph.main.operators) == size
    assert serialize(first.graph) == serialize(again.graph)
    assert [x.tobytes() for x in first.invocations[-1].inputs] == [
        x.tobytes() for x in again.invocations[-1].inputs
    ]


def test_litert_runs_them_and_gives_the_declared_shapes(drawn):
    refused = 0
    for each in drawn:
        try:
            outputs = runner("litert-opt").run(each.case.graph, each.case.invocations, 30).outputs[0]
        except RunFailed:
            refused += 1
            continue
        declared = each.case.graph.main.output_tensors
        assert [(y.shape, y.dtype) for y in outputs] == [(tensor.shape, tensor.dtype) for tensor in declared]
    assert refused <= len(drawn) / 100


def test_they_cover_the_operators_and_the_hard_cases(drawn):
    mains = [each.case.graph.main for each in drawn]
    tensors = [tensor for main in mains for tensor in main.tensors]
    values = [value for each in drawn for value in each.values]
    assert len({op.type for main in mains for op in main.operators}) > 0.95 * len(GENERATORS) > 90
    assert {len(main.operators) for main in mains} == set(range(1, 21))
    assert any(tensor.quantization and tensor.quantization.scale.size > 1 for tensor in tensors)
    assert any(len(readers) > 1 for main in mains for readers in main.readers.values())
    assert any(tensor.shape_signature for tensor in tensors)
    assert any(value.dtype == np.int64 and (value > 2**32).any() for value in values)
    assert any(value.dtype == np.float32 and np.isnan(value).any() for value in values)


def test_they_reach_the_sizes_and_weights_of_real_models(drawn):
    mains = [each.case.graph.main for each in drawn]
    tensors = [tensor for main in mains for tensor in main.tensors]
    powers = {size.bit_length() for tensor in tensors for size in tensor.shape}
    assert powers >= {*range(1, 14), 17}
    assert any(len(op.inputs) > 16 for main in mains for op in main.operators)
    assert any(op.is_composite for main in mains for op in main.operators)
    quantizations = [tensor.quantization for tensor in tensors if tensor.quantization]
    assert any(each.block_size for each in quantizations)
    assert any(each.scale.max() / 1e6 > each.scale.min() for each in quantizations if not each.block_size)
    assert {-128, 127} <= {each.zero_point.flat[0] for each in quantizations}


def counts(coverage, graphs=800):
    return Counter(
        feature
        for index in range(graphs)
        for features in random_case(1, index, coverage, 5).features
        for feature in features
    )


def test_what_is_always_refused_fades_and_what_is_untried_comes_first():
    refused = [("CONV_2D", "float32"), ("ADD", "float32", "broadcast", "none")]
    untried = ("SIN", "float32")
    tried = dict.fromkeys([*(target for target in TARGETS if target != untried), *refused], 30)
    before, after = counts(FeatureCoverage()), counts(FeatureCoverage(tried, dict.fromkeys(refused, 30)))
    assert all(before[feature] > 5 * max(after[feature], 1) for feature in refused)
    assert after[untried] > 2 * before[untried]


def test_graphs_stay_small_while_the_candidate_refuses_most_operators():
    tried = dict.fromkeys(list(TARGETS)[::4], 1)
    sizes = [len(random_case(1, index, FeatureCoverage(tried, tried)).features) for index in range(20)]
    assert max(sizes) == 1


COUNTS = st.dictionaries(st.tuples(st.sampled_from("abc"), st.integers(0, 3)), st.integers(1, 9))


@settings(max_examples=50, derandomize=True)
@given(COUNTS, st.lists(st.tuples(COUNTS, COUNTS), max_size=4))
def test_coverage_reaches_another_process_whole(start, batches):
    coverage, tried, failed = FeatureCoverage(start), Counter(start), Counter()
    for batch in batches:
        coverage = pickle.loads(pickle.dumps(coverage)).after(*batch)
        tried.update(batch[0])
        failed.update(batch[1])
    sent = pickle.loads(pickle.dumps(coverage))
    assert (sent.tried, sent.failed) == (tried, failed)
