import numpy as np
import pytest

from comparator.runtimes.runner import runner
from comparator.settings import Settings
from comparator.verdict import with_goldens
from generators.builder import GraphBuilder
from generators.case import Case, Invocation
from generators.graph.model import Quantization
from tests.sample_models import chain, small_cnn
from tests.seeding.runtime import NAME

X = np.float32([1, -2, 3, 4, -5, 6]).reshape(1, 1, 1, 6)
NORMALIZED = X / np.sqrt(1 + np.convolve(X.ravel() ** 2, np.ones(3), "same")).astype(np.float32)


def normalization_then_neg():
    builder = GraphBuilder()
    x = builder.input("x", "float32", X.shape)
    y = builder.apply("LOCAL_RESPONSE_NORMALIZATION", [x], radius=1, bias=1.0, alpha=1.0, beta=0.5)
    return builder.build([builder.apply("NEG", [y])])


def one_operator(builtin, inputs, constants=(), **result):
    builder = GraphBuilder()
    operands = [builder.input("x", each.dtype.name, each.shape) for each in inputs]
    return builder.build([builder.apply(builtin, [*operands, *map(builder.constant, constants)], **result)])


@pytest.mark.parametrize("settings", [{}, {"outputs_only": True}, {"rule": "nnfw"}])
def test_a_right_candidate_is_not_blamed_for_a_fault_of_the_reference(verdict_on, settings):
    result = verdict_on(normalization_then_neg(), "litert-opt", **settings)
    assert result.verdict == "match"
    assert any("the reference is wrong at operator 0" in note for note in result.notes)


def test_a_candidate_that_shares_a_known_fault_is_blamed(verdict_on):
    assert verdict_on(normalization_then_neg(), "litert-ref").culprit.operators == [0]


@pytest.mark.parametrize(
    ("graph", "inputs", "right"),
    [
        (normalization_then_neg(), [X], -NORMALIZED),
        (one_operator("DIV", [X, X]), [X, np.zeros_like(X)], np.sign(X) * np.inf),
        (
            one_operator("QUANTIZE", [X], type="int8", quantization=Quantization.of(1)),
            [abs(X) * 1e20],
            X * 0 + 127,
        ),
        (
            one_operator("REDUCE_MAX", [X], [np.int32([3])], shape=(1, 1, 1)),
            [np.where(X == 3, np.nan, X)],
            np.nan,
        ),
    ],
)
def test_goldens_hold_the_right_value_where_the_reference_is_wrong(graph, inputs, right):
    case = with_goldens(Case("case", graph, (Invocation(tuple(inputs)),)), Settings())
    np.testing.assert_allclose(case.invocations[0].expected[0], right, rtol=1e-6)
    assert "NumPy stands in" in case.notes[0]


def test_a_faulty_reference_of_the_users_is_overruled(verdict_on, seed_fault):
    seed_fault("channel_dropped", "t1")
    result = verdict_on(small_cnn(), "xnnpack", reference=NAME)
    assert result.verdict == "match"
    assert any("the reference is wrong at operator 1" in note for note in result.notes)


def test_expected_values_outrank_the_reference(verdict_on):
    result = verdict_on(chain(["ABS", "NEG"], X.shape), "xnnpack", [X], (-abs(X) * np.float32(1.001),))
    assert result.verdict == "fault"
    assert "the reference disagrees with the expected values" in result.notes


@pytest.mark.parametrize(
    ("graph", "inputs"),
    [
        (one_operator("MUL", [X, X]), [X * np.float32(1e-39), X * np.float32(1e37)]),
        (
            one_operator("SUM", [np.zeros(64, np.float32)], [np.int32([0])], shape=()),
            [np.tile(np.float32([1e4, 0.1, -1e4, -0.1]), 16)],
        ),
    ],
    ids=["subnormals", "cancellation"],
)
def test_an_open_answer_is_drift(verdict_on, graph, inputs):
    assert verdict_on(graph, "xnnpack", inputs).verdict == "drift"


def test_the_index_of_a_nan_is_open(verdict_on):
    pytest.importorskip("tflite_micro")
    x = np.float32([[np.nan, 5, 1]])
    graph = one_operator("ARG_MAX", [x], [np.int32(1)], shape=(1,), type="int32", output_type="int32")
    assert verdict_on(graph, "tflm", [x]).verdict == "drift"


def test_an_infinite_operand_may_be_clamped_with_expected_values_too(verdict_on):
    graph, inputs = one_operator("ADD", [X, X]), [X, np.full_like(X, -np.inf)]
    assert verdict_on(graph, "litert-opt", inputs).verdict == "drift"
    assert verdict_on(graph, "litert-opt", inputs, (inputs[1],)).verdict == "drift"


def svdf_with_int8_state():
    builder, one = GraphBuilder(), Quantization.of(1)
    x = builder.input("x", "int8", (1, 1), one)
    weights = [builder.constant(np.int8(values), None, one) for values in ([[1]], [[10, 1]])]
    state = builder.tensor("state", "int8", (1, 2), one, is_variable=True)
    operands = [x, *weights, builder.constant(np.int32([0]), None, one), state]
    return builder.build([builder.apply("SVDF", operands, rank=1, fused_activation_function="RELU")])


def test_numpy_stands_in_for_an_svdf_with_int8_state(verdict_on):
    graph, inputs = svdf_with_int8_state(), [np.int8([[3]])]
    assert verdict_on(graph, "litert-ref", inputs).verdict in ("fault", "crash")
    case = with_goldens(Case("case", graph, (Invocation(tuple(inputs)),)), Settings())
    assert case.invocations[0].expected[0].tolist() == [[3]]


def test_goldens_are_right_where_the_reference_overwrites_a_shared_buffer(verdict_on):
    builder, x = GraphBuilder(), np.arange(16, dtype=np.float32)
    shared = builder.apply("NEG", [builder.input("x", "float32", (16,))])
    shared = builder.apply("RESHAPE", [shared, builder.constant(np.int32([2, 8]))], (2, 8))
    renamed = builder.apply("RESHAPE", [shared, builder.constant(np.int32([4, 4]))], (4, 4))
    scores = builder.apply("SOFTMAX", [renamed], beta=1.0)
    graph = builder.build([builder.apply("NEG", [scores]), builder.apply("NEG", [shared])])
    is_mended = not runner("litert-ref").version.startswith("2.4.")
    assert verdict_on(graph, "litert-ref", [x]).verdict == ("match" if is_mended else "fault")
    case = with_goldens(Case("case", graph, (Invocation((x,)),)), Settings())
    assert case.invocations[0].expected[1].ravel().tolist() == x.tolist()
