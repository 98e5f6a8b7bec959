from dataclasses import replace

import numpy as np
import pytest

from comparator.settings import Settings
from comparator.verdict import judge_obtained, with_goldens
from generators.builder import GraphBuilder
from generators.case import Case
from generators.graph.exposing import expose_all
from generators.graph.model import Quantization
from tests.comparator.verdict import candidates
from tests.sample_models import chain, small_cnn
from tests.seeding.runtime import Seeded


@pytest.mark.parametrize("type", ["float32", "int8"])
@pytest.mark.parametrize("candidate", ["litert-opt", "xnnpack"])
def test_healthy_runtimes_pass_within_six_runs_a_set(verdict_on, type, candidate):
    for seed in range(5):
        result = verdict_on(small_cnn(type), candidate, seed=seed, runs=2)
        assert result.verdict.passed and result.culprit is None, result.message
        assert [layer.operator for layer in result.layers] == list(range(7))
        assert result.candidate_runs <= 12


def test_runs_do_not_grow_with_depth(verdict_on):
    assert verdict_on(chain(["SIN", "NEG"] * 100), "litert-opt", runs=1).candidate_runs <= 7


@pytest.mark.parametrize(
    ("type", "kind", "operator", "pattern"),
    [
        ("int8", "rounds_down", 2, "rounds down"),
        ("int8", "rounds_down", 6, "rounds down"),
        ("int8", "rounds_towards_zero", 1, "towards zero"),
        ("int8", "output_zero_point_off_by_one", 3, "offset of +1"),
        ("int8", "channel_dropped", 1, "a single channel, 4"),
        ("float32", "last_column_repeated", 2, "the border"),
        ("float32", "scale_off_by_three_percent", 0, "factor of 1.03"),
        ("float32", "computed_in_bf16", 2, "bf16"),
        ("float32", "computed_in_fp16", 6, "fp16"),
        ("float32", "last_element_not_written", 3, "a single element"),
    ],
)
def test_names_the_operator_and_the_pattern(verdict_on, seed_fault, type, kind, operator, pattern):
    seed_fault(kind, f"t{operator}")
    result = verdict_on(small_cnn(type), Seeded)
    assert result.verdict == "fault"
    assert result.culprit.operators == [operator]
    assert pattern in result.culprit.pattern
    assert [layer.within_bound for layer in result.layers] == [index != operator for index in range(7)]


def test_finds_a_fault_that_never_reaches_the_output(verdict_on, seed_fault):
    seed_fault("scale_off_by_three_percent", "t0")
    graph = chain(["SIN", "SIGN"])
    assert verdict_on(graph, Seeded, outputs_only=True).verdict == "match"
    result = verdict_on(graph, Seeded)
    assert (result.verdict, result.culprit.types) == ("fault", ["SIN"])
    assert all(tensor.matched for tensor in result.tensors)


@pytest.mark.parametrize(
    "candidate", [candidates.OneOutputOnly, candidates.IgnoresExtraOutputs, candidates.OutOfMemoryWhenExposed]
)
def test_falls_back_to_cut_models(verdict_on, seed_fault, candidate):
    seed_fault("bias_dropped", "t2")
    assert verdict_on(small_cnn(), candidate).culprit.operators == [2]
    seed_fault("bias_dropped", "no such tensor")
    assert verdict_on(small_cnn("int8"), candidate).verdict.passed


def test_a_fault_of_the_instrumented_model_is_not_blamed_on_the_users(verdict_on):
    assert verdict_on(small_cnn(), candidates.SpoilsExtraOutputs).verdict == "match"


def test_a_difference_that_nothing_explains_does_not_pass(verdict_on):
    result = verdict_on(chain(["SIN", "NEG"] * 6), candidates.WrongInDeepModelsOnly)
    assert (result.verdict, result.culprit) == ("fault", None)


@pytest.mark.parametrize(
    ("candidate", "precision"), [(candidates.InHalfFloats, "fp16"), (candidates.InBrainFloats, "bf16")]
)
def test_precision_widens_the_bounds_and_still_names_the_operator(
    verdict_on, monkeypatch, candidate, precision
):
    assert verdict_on(small_cnn(), candidate).culprit.operators == [0]
    assert verdict_on(small_cnn(), candidate, precision=precision).verdict == "drift"
    monkeypatch.setenv("WRONG", "t2")
    assert verdict_on(small_cnn(), candidate, precision=precision).culprit.operators == [2]


def test_a_nan_does_not_hide_a_wrong_element_beside_it(verdict_on, seed_fault):
    seed_fault("last_element_not_written", "t0")
    result = verdict_on(chain(["SQRT"], (3,)), Seeded, [np.float32([-1, 4, 9])])
    assert (result.verdict, result.culprit.error) == ("fault", 3)


def test_amplified_rounding_is_drift_and_is_traced(verdict_on):
    builder = GraphBuilder()
    x = builder.input("x", "int8", (64, 4), Quantization.of(0.01, -128))
    mean = builder.apply(
        "MEAN", [x, builder.constant(np.int32([1]))], (64,), quantization=Quantization.of(0.03, -128)
    )
    graph = builder.build([builder.apply("RSQRT", [mean], quantization=Quantization.of(0.025, -128))])
    values = np.random.default_rng(0).integers(-126, -118, (64, 4)).astype(np.int8)
    result = verdict_on(graph, "xnnpack", [values])
    assert result.verdict == "drift"
    assert (result.drift.starts_at, result.drift.grows_at) == (0, 1)
    assert result.drift.max_steps > 10 and 0.9 < result.drift.cosine_similarity < 1


@pytest.mark.parametrize("failure", ["crash", "timeout", "unsupported"])
def test_a_failure_is_narrowed_to_its_operator(verdict_on, monkeypatch, failure):
    monkeypatch.setenv("FAILURE", failure)
    result = verdict_on(
        chain(["SIN", "NEG", "TANH", "ABS"]),
        candidates.FailsOnTanh,
        timeout=1 if failure == "timeout" else 60,
    )
    assert (result.verdict, result.culprit.operators) == (failure, [2])


def test_no_operator_is_blamed_when_the_model_is_only_too_long_for_the_timeout(verdict_on):
    result = verdict_on(chain(["SIN", "NEG", "TANH", "ABS"]), candidates.SlowOnLongModels, timeout=1)
    assert (result.verdict, result.culprit) == ("timeout", None)
    assert "runs out at operator 3 (ABS)" in result.message
    assert result.message.endswith("raise --timeout")


def test_no_operator_is_blamed_when_everything_crashes(verdict_on):
    result = verdict_on(small_cnn(), candidates.AlwaysCrashes)
    assert (result.verdict, result.culprit) == ("crash", None)


def test_a_dump_of_all_layers_names_the_operator():
    case = with_goldens(Case("layers", expose_all(small_cnn())), Settings())
    dump = [np.array(each) for each in case.invocations[0].expected]
    assert judge_obtained(case, [dump], Settings(), "dump").verdict == "match"
    dump[[tensor.name for tensor in case.graph.main.output_tensors].index("t2")][0, 3, 3, 1] += 0.01
    assert judge_obtained(case, [dump], Settings(), "dump").culprit.operators == [2]


def large_model(builtin, constant_shape, shape, result_shape, **options):
    builder = GraphBuilder()
    constant = builder.constant(np.random.default_rng(0).standard_normal(constant_shape, np.float32))
    bias = [builder.constant(np.ones(result_shape[-1], np.float32))] if builtin != "MUL" else []
    operands = [builder.input("x", "float32", shape), constant, *bias]
    return builder.build([builder.apply(builtin, operands, result_shape, name="t0", **options)])


@pytest.mark.parametrize(
    "graph",
    [
        large_model("MUL", (8,), (300, 300, 8), (300, 300, 8)),
        large_model("FULLY_CONNECTED", (1500, 1000), (2, 1000), (2, 1500)),
        large_model(
            "CONV_2D",
            (8, 4, 3, 2),
            (2, 401, 200, 2),
            (2, 201, 200, 8),
            padding="SAME",
            stride_h=2,
            stride_w=1,
        ),
    ],
    ids=["elements", "channels", "rows"],
)
def test_a_large_operator_is_checked_in_pieces_to_its_last_element(
    verdict_on, seed_fault, monkeypatch, graph
):
    seed_fault("last_element_not_written", "t0")
    assert verdict_on(graph, Seeded, runs=1).culprit.operators == [0]
    assert verdict_on(graph, "xnnpack", runs=1).verdict == "match"


def test_an_input_that_comes_out_changed_is_a_fault(verdict_on):
    graph = chain(["SIN"])
    graph = replace(graph, subgraphs=(replace(graph.main, outputs=(1, 0)),))
    assert verdict_on(graph, "xnnpack").verdict == "match"
    assert verdict_on(graph, candidates.SpoilsExtraOutputs).verdict == "fault"


def test_float16_weights_are_part_of_the_operator_that_reads_them(verdict_on):
    rng, builder = np.random.default_rng(0), GraphBuilder()
    x = builder.input("x", "float32", (2, 8))
    for name in ("t0", "t1"):
        weights = builder.apply(
            "DEQUANTIZE", [builder.constant(rng.random((8, 8)), "float16")], type="float32"
        )
        x = builder.apply("FULLY_CONNECTED", [x, weights, -1], name=name)
    graph = builder.build([builder.apply("SIN", [x])])
    result = verdict_on(graph, "xnnpack")
    assert result.verdict.passed and not result.notes
    assert [layer.operator for layer in result.layers] == [1, 3, 4]
    assert verdict_on(graph, candidates.CosineForSine).culprit.operators == [4]


@pytest.mark.parametrize("ratio", [1.1, 1.35, 1.6, 2.9])
def test_a_mean_may_round_its_zero_point_apart(verdict_on, seed_fault, ratio):
    builder = GraphBuilder()
    x = builder.input("x", "int8", (1, 3, 3, 512), Quantization.of(0.1, -7))
    axes, parameters = builder.constant(np.int32([1, 2])), Quantization.of(0.1 / ratio, 3)
    graph = builder.build(
        [builder.apply("MEAN", [x, axes], (1, 1, 1, 512), None, parameters, "t0", keep_dims=True)]
    )
    assert verdict_on(graph, "litert-opt").verdict == "match"
    seed_fault("output_zero_point_off_by_one", "t0")
    assert verdict_on(graph, Seeded).verdict == "fault"


def test_a_wrong_shape_is_blamed_for_the_failure_that_follows(verdict_on, seed_fault):
    builder = GraphBuilder()
    x = builder.input("x", "float32", (2, 3))
    shape = builder.apply("SHAPE", [x], (2,), "int32", name="t0", out_type="int32")
    seed_fault("last_element_not_written", "t0")
    result = verdict_on(builder.build([builder.apply("RESHAPE", [builder.apply("NEG", [x]), shape])]), Seeded)
    assert (result.verdict, result.culprit.types) == ("fault", ["SHAPE"])
