import os
from importlib.util import find_spec

import numpy as np
import pytest

from generators.builder import GraphBuilder
from generators.graph.model import Quantization
from tests.comparator.verdict import candidates, faulty
from tests.sample_models import chain, small_cnn
from tests.seeding.runtime import Seeded


@pytest.mark.parametrize(
    ("type", "kind", "operators"),
    [
        ("float32", "channel_dropped", [1, 2]),
        ("float32", "computed_in_fp16", [0, 1, 2]),
        ("int8", "bias_dropped", [1, 2]),
        ("int8", "output_zero_point_off_by_one", [3, 4]),
        ("int8", "rounds_down", [5, 6]),
    ],
)
def test_names_the_operators_that_are_wrong_only_together(verdict_on, seed_fault, type, kind, operators):
    seed_fault(kind, f"t{operators[-1]}", tuple(f"t{index}" for index in operators[:-1]))
    result = verdict_on(small_cnn(type), Seeded)
    assert (result.verdict, result.culprit.operators) == ("fault", operators)


def test_finds_a_fused_fault_that_never_reaches_the_output(verdict_on, seed_fault):
    seed_fault("scale_off_by_three_percent", "t2", ("t1",))
    assert verdict_on(chain(["NEG", "ABS", "SIN", "SIGN", "NEG"]), Seeded).culprit.operators == [1, 2]


def test_finds_a_buffer_that_is_reused_too_early(verdict_on):
    result = verdict_on(small_cnn(), candidates.ReusesABufferTooEarly)
    assert result.verdict == "fault"
    assert {0, 3} <= set(result.culprit.operators) and len(result.culprit.operators) <= 3


@pytest.mark.parametrize("candidate", [candidates.FusesHonestly, candidates.HandsOnUnroundedValues])
def test_honest_fusion_is_no_fault(verdict_on, candidate):
    results = [verdict_on(small_cnn("int8"), candidate, seed=seed) for seed in range(8)]
    assert all(result.verdict.passed for result in results), [result.message for result in results]
    assert any(tensor.max_abs_diff for result in results for tensor in result.tensors)


def test_xnnpack_is_wrong_where_one_transposed_tensor_is_both_factors(verdict_on):
    builder = GraphBuilder()
    x = builder.input("x", "float32", (1, 4, 4, 5))
    turned = builder.apply("TRANSPOSE", [x, builder.constant(np.int32([0, 3, 1, 2]))], (1, 5, 4, 4))
    graph = builder.build([builder.apply("BATCH_MATMUL", [turned, turned])])
    assert verdict_on(graph, "litert-opt").verdict == "match"
    result = verdict_on(graph, "xnnpack")
    assert (result.verdict, result.culprit.types) == ("fault", ["TRANSPOSE", "BATCH_MATMUL"])


@pytest.mark.skipif(find_spec("openvino") is None, reason="needs OpenVINO")
def test_openvino_may_skip_a_round_trip_through_float16(verdict_on):
    builder = GraphBuilder()
    short = builder.apply("CAST", [builder.input("x", "float32", (64,))], type="float16")
    result = verdict_on(builder.build([builder.apply("DEQUANTIZE", [short], type="float32")]), "openvino")
    assert result.verdict == "drift"


def test_a_mask_does_not_excuse_a_fused_softmax(verdict_on, seed_fault):
    builder, x = GraphBuilder(), np.random.default_rng(0).standard_normal((4, 8), np.float32)
    mask = builder.constant(np.where(np.arange(8) < 6, 0, -np.inf).astype(np.float32))
    masked = builder.apply("ADD", [builder.input("x", "float32", x.shape), mask], name="masked")
    graph = builder.build([builder.apply("SOFTMAX", [masked], name="weights", beta=1.0)])
    assert verdict_on(graph, "litert-opt", [x]).verdict.passed
    seed_fault("scale_off_by_three_percent", "weights", ("masked",))
    result = verdict_on(graph, Seeded, [x])
    assert (result.verdict, result.culprit.operators) == ("fault", [0, 1])


class OffWhenFused(candidates.FusesHonestly):
    """Its last result is OFF steps off, in alternate directions, while the one before is hidden."""

    def result(self, op, operands, results, taken):
        values = super().result(op, operands, results, taken)
        if op.inputs[0] in (*self.main.outputs, *self.main.inputs):
            return values
        return values + np.resize(np.int8([1, -1]) * int(os.environ["OFF"]), values.shape)


@pytest.mark.parametrize(("steps", "passes"), [(15, True), (18, False)])
def test_a_group_gets_one_and_a_half_times_what_its_hidden_rounding_does(
    verdict_on, monkeypatch, steps, passes
):
    """Half a step of the hidden tensor is ten steps of the result."""
    builder, x = GraphBuilder(), np.random.default_rng(0).uniform(-4, 4, 64).astype(np.float32)
    source = builder.input("x", "float32", x.shape)
    coarse = builder.apply("QUANTIZE", [source], type="int8", quantization=Quantization.of(1))
    graph = builder.build([builder.apply("QUANTIZE", [coarse], quantization=Quantization.of(0.05))])
    monkeypatch.setenv("OFF", str(steps))
    assert verdict_on(graph, OffWhenFused, [x]).verdict.passed == passes


def test_a_waived_operator_does_not_remove_its_groups_bound(verdict_on, seed_fault):
    """LiteRT's 10-bit coordinates are waived at the resize."""
    builder, x = GraphBuilder(), (np.arange(50) % 2 * 56).astype(np.int8).reshape(1, 1, 50, 1)
    operands = [
        builder.input("x", "int8", x.shape, Quantization.of(0.01)),
        builder.constant(np.int32([1, 136])),
    ]
    resized = builder.apply("RESIZE_BILINEAR", operands, (1, 1, 136, 1), name="resized")
    graph = builder.build([builder.apply("RELU", [resized], name="last")])
    assert [waiver.rule for waiver in verdict_on(graph, "litert-opt", [x]).waivers] == ["like-reference"]
    seed_fault("channel_dropped", "last", ("resized",))
    result = verdict_on(graph, Seeded, [x])
    assert (result.verdict, result.culprit.operators) == ("fault", [0, 1])


def noisy_pair(channels):
    """The hidden tensor's rounding moves the result by a dozen steps, but leaves its mean as it is."""
    rng, builder = np.random.default_rng(0), GraphBuilder()
    x = rng.uniform(-12, 12, (16384 // channels, 32)).astype(np.float32)
    source = builder.input("x", "float32", x.shape)
    coarse = builder.apply("QUANTIZE", [source], type="int8", quantization=Quantization.of(1), name="hidden")
    half = rng.integers(-127, 128, (channels, 16))
    weights = builder.constant(np.int8(np.hstack([half, -half])), quantization=Quantization.of(0.0131))
    return builder.build(
        [builder.apply("FULLY_CONNECTED", [coarse, weights], (len(x), channels), name="y")]
    ), x


class ShiftedWhenFused(candidates.FusesHonestly):
    """While the tensor before it is hidden, its last result is SHIFT steps too high before it is rounded."""

    def result(self, op, operands, results, taken):
        if op.inputs[0] in (*self.main.outputs, *self.main.inputs):
            return super().result(op, operands, results, taken)
        steps = self.steps(op, operands, results, taken) + float(os.environ["SHIFT"])
        return np.rint(steps).clip(-128, 127).astype(np.int8)


@pytest.mark.parametrize("kind", ["scale_off_by_three_percent", "rounds_down"])
def test_a_small_fused_fault_shows_under_the_noise_of_hidden_rounding(verdict_on, seed_fault, kind):
    graph, x = noisy_pair(32)
    assert verdict_on(graph, candidates.FusesHonestly, [x]).verdict.passed
    seed_fault(kind, "y", ("hidden",))
    result = verdict_on(graph, Seeded, [x])
    assert (result.verdict, result.culprit.operators) == ("fault", [0, 1])


@pytest.mark.parametrize(
    ("channels", "shift", "passes"), [(32, 0.25, True), (32, 0.56, False), (8, 0.8, False), (7, 0.8, True)]
)
def test_the_mean_shift_that_a_group_may_have(verdict_on, monkeypatch, channels, shift, passes):
    graph, x = noisy_pair(channels)
    monkeypatch.setenv("SHIFT", str(shift))
    assert verdict_on(graph, ShiftedWhenFused, [x]).verdict.passed == passes


@pytest.mark.parametrize(("shift", "passes"), [(4.5, True), (8, False)])
def test_a_quarter_of_a_hidden_step_may_shift_the_result(verdict_on, monkeypatch, shift, passes):
    builder, x = GraphBuilder(), np.random.default_rng(0).uniform(-5, 5, (512, 16)).astype(np.float32)
    source = builder.input("x", "float32", x.shape)
    coarse = builder.apply("QUANTIZE", [source], type="int8", quantization=Quantization.of(1))
    mixing = builder.constant(
        np.int8(np.eye(16) * 100 + np.eye(16)[::-1] * np.arange(-8, 8)), None, Quantization.of(0.2)
    )
    graph = builder.build([builder.apply("FULLY_CONNECTED", [coarse, mixing])])
    monkeypatch.setenv("SHIFT", str(shift))
    assert verdict_on(graph, ShiftedWhenFused, [x]).verdict.passed == passes


def test_a_mask_of_zeros_and_ones_does_not_widen_a_groups_bound(verdict_on, seed_fault):
    builder, x = GraphBuilder(), np.random.default_rng(0).standard_normal((4, 8), np.float32)
    scores, is_seen = builder.input("x", "float32", x.shape), builder.input("mask", "bool", x.shape)
    ones = builder.apply("CAST", [is_seen], type="float32", name="ones")
    kept = builder.apply("NOT_EQUAL", [ones, builder.constant(np.float32(0))], type="bool", name="kept")
    operands = [kept, scores, builder.constant(np.float32(-9))]
    graph = builder.build([builder.apply("SELECT_V2", operands, type="float32", name="masked")])
    seed_fault("last_element_not_written", "masked", ("ones", "kept"))
    result = verdict_on(graph, Seeded, [x, np.broadcast_to(np.arange(8) < 6, x.shape).copy()])
    assert (result.verdict, result.culprit.operators) == ("fault", [0, 1, 2])


def test_a_hybrid_operator_whose_scales_are_off_only_when_its_input_is_hidden(verdict_on, seed_fault):
    rng, builder = np.random.default_rng(0), GraphBuilder()
    hidden = builder.apply("TANH", [builder.input("x", "float32", (32, 64))], name="hidden")
    weights = builder.constant(rng.integers(-127, 128, (48, 64)).astype(np.int8), None, Quantization.of(0.01))
    graph = builder.build([builder.apply("FULLY_CONNECTED", [hidden, weights], (32, 48), name="y")])
    assert verdict_on(graph, "xnnpack").verdict.passed
    seed_fault("scales_off_by_one_percent", "y", ("hidden",))
    result = verdict_on(graph, Seeded)
    assert (result.verdict, result.culprit.operators) == ("fault", [0, 1])


@pytest.mark.parametrize("kind", ["input_zero_point_off_by_one", "weight_zero_point_off_by_one"])
def test_a_fused_zero_point_that_is_off_by_less_than_the_noise(verdict_on, seed_fault, kind):
    rng, builder = np.random.default_rng(0), GraphBuilder()
    x = rng.uniform(-100, 100, (256, 64)).astype(np.float32)
    source = builder.input("x", "float32", x.shape)
    hidden = builder.apply("QUANTIZE", [source], type="int8", quantization=Quantization.of(1), name="hidden")
    weights = rng.integers(-127, 128, (32, 64)).astype(np.int8)
    operands = [hidden, builder.constant(weights, None, Quantization.of(0.00131))]
    graph = builder.build([builder.apply("FULLY_CONNECTED", operands, (256, 32), name="y")])
    assert verdict_on(graph, candidates.FusesHonestly, [x]).verdict.passed
    seed_fault(kind, "y", ("hidden",))
    result = verdict_on(graph, Seeded, [x])
    assert (result.verdict, result.culprit.operators) == ("fault", [0, 1])


def test_a_softmax_that_rounds_down_in_its_few_unsaturated_elements(verdict_on, seed_fault):
    builder, x = GraphBuilder(), np.int8([[60, 55, 40, *[-100] * 37]])
    source = builder.input("x", "int8", x.shape, Quantization.of(0.11))
    unit_range = Quantization.of(1 / 256, -128)
    graph = builder.build([builder.apply("SOFTMAX", [source], quantization=unit_range, name="y", beta=1.0)])
    seed_fault("rounds_down", "y")
    assert "rounding bias" in verdict_on(graph, Seeded, [x]).message


class RoundsHiddenTiesUp(candidates.FusesHonestly):
    """It rounds twice while a tensor is hidden, and once when that is an output."""

    def result(self, op, operands, results, taken):
        if op.outputs[0] in self.main.outputs:
            return super().result(op, operands, results, taken)
        return np.floor(self.steps(op, operands, results, taken) + 0.52).astype(np.int8)


def test_a_small_result_is_not_blamed_for_a_hidden_tie(verdict_on):
    builder, x = GraphBuilder(), np.float32([[0.49, 0.45]])
    source = builder.input("x", "float32", x.shape)
    logits = builder.apply("QUANTIZE", [source], type="int8", quantization=Quantization.of(1))
    graph = builder.build(
        [builder.apply("SOFTMAX", [logits], quantization=Quantization.of(1 / 256, -128), beta=1.0)]
    )
    for each in (x, x[:, ::-1].copy()):
        assert verdict_on(graph, RoundsHiddenTiesUp, [each]).verdict.passed


def inverse_norms(builder, shape):
    x = builder.input("x", "float32", shape)
    return builder.apply("RSQRT", [builder.apply("MUL", [x, x])])


def test_a_tiny_variance_does_not_leave_a_float16_group_without_trials(verdict_on):
    """As in DINOv2. Moved down by all that float16 may flush, these squares have no root."""
    builder, signs = GraphBuilder(), np.float32([[1, -1] * 16])
    x = np.sqrt((16.5 + signs / 100) * 2**-24)
    y = builder.apply("FULLY_CONNECTED", [inverse_norms(builder, x.shape), builder.constant(signs)], (1, 1))
    assert verdict_on(builder.build([y]), faulty.HiddenInFloat16, [x], precision="fp16").verdict == "drift"


def test_a_tiny_variance_does_not_excuse_a_fused_fault(verdict_on):
    builder, x = GraphBuilder(), np.linspace(1e-3, 1.1e-3, 500, dtype=np.float32)
    graph = builder.build([builder.apply("SUB", [inverse_norms(builder, x.shape) for _ in range(2)])])
    assert verdict_on(graph, faulty.HiddenInFloat16AndNegated, [x, x], precision="fp16").verdict == "fault"


def test_a_fused_fault_is_found_in_cut_models_beside_a_result_that_nothing_reads(verdict_on, seed_fault):
    builder = GraphBuilder()
    unread, half = (builder.tensor(name, "float32", (8,)) for name in ("unread", "half"))
    operands = [builder.constant(np.int32(0)), builder.input("x", "float32", (16,))]
    builder.operator("SPLIT", operands, [unread, half], num_splits=2)
    y = builder.apply("SIN", [builder.apply("NEG", [half], name="t1")], name="t2")
    seed_fault("scale_off_by_three_percent", "t2", ("t1",))
    result = verdict_on(builder.build([builder.apply("ABS", [y])]), candidates.OutOfMemoryWhenExposed)
    assert (result.verdict, result.culprit.operators) == ("fault", [1, 2])
