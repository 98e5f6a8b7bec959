"""What each waiver excuses, and what it must not."""

import math
from pathlib import Path

import numpy as np
import pytest

from comparator.profile import read_profile
from comparator.reports.text import render
from comparator.settings import Settings
from comparator.verdict import with_goldens
from comparator.verdict.waivers import RULES
from generators.builder import GraphBuilder
from generators.case import Case, Invocation
from generators.errors import InputError
from generators.graph.elements import integer_range
from generators.graph.model import Quantization
from tests.comparator.verdict import faulty
from tests.comparator.verdict.crafted import judged, one_operator, outcome

f32 = np.float32
LARGEST = np.finfo(f32).max


def test_the_manual_lists_every_waiver():
    manual = (Path(__file__).parents[3] / "docs" / "verdict.md").read_text()
    assert [rule.name for rule in RULES if f"| `{rule.name}` |" not in manual] == []


def test_a_tie_excuses_only_the_index_of_an_equal_value():
    x = f32([[7, 3, 7, np.nextafter(f32(7), 0)]])
    graph = one_operator("ARG_MAX", [x], [np.int32(1)], shape=(1,), type="int32", output_type="int32")
    assert [outcome(graph, [x], [index]) for index in range(-1, 5)] == [
        "wrong",
        "right",
        "wrong",
        "tie",
        "wrong",
        "wrong",
    ]


def test_two_scales_excuse_only_values_within_the_coarser_step():
    a, b = np.int8([10, 10]), np.int8([21, 22])
    graph = one_operator("LESS", [a, b], scales=[Quantization.of(0.5), Quantization.of(0.25)], type="bool")
    assert outcome(graph, [a, b], [False, True]) == "two-scales"
    assert outcome(graph, [a, b], [True, False]) == "wrong"


def test_a_mask_excuses_only_the_huge_results_that_it_reaches():
    x, mask = f32([1, 2, 3e38]), f32([0, -np.inf, 3e38])
    graph = one_operator("ADD", [x, mask])
    assert outcome(graph, [x, mask], [1, -LARGEST, np.inf]) == "mask"
    for wrong in ([1, LARGEST, np.inf], [1, -1e30, np.inf], [1.5, -LARGEST, np.inf], [1, -LARGEST, LARGEST]):
        assert outcome(graph, [x, mask], wrong) == "wrong"


def test_an_overflow_excuses_no_finite_value_and_no_sum_within_range():
    x = f32([[3e38, 3e38, -3e38, -3e38]])
    graph = one_operator("SUM", [x], [np.int32([1])], shape=(1,))
    assert [waiver.rule for waiver in judged(graph, [x], [np.inf]).waivers] == ["overflow"]
    assert not judged(graph, [x], [1e38]).waivers
    assert not judged(graph, [x / 8], [np.inf]).waivers


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 3.4e38), ("fp16", 65504)])
@pytest.mark.parametrize("count", [2, 384])
def test_an_average_may_overflow_only_where_its_undivided_sum_does(precision, limit, count):
    x = np.full((1, 1, count, 1), limit / count, f32)
    window = {"padding": "VALID", "filter_height": 1, "filter_width": count, "stride_h": 1, "stride_w": 1}
    for graph in (
        one_operator("MEAN", [x], [np.int32([2])], shape=(1, 1, 1, 1), keep_dims=True),
        one_operator("AVERAGE_POOL_2D", [x], shape=(1, 1, 1, 1), **window),
    ):
        for share, given, rules in [(1.1, np.inf, ["overflow"]), (1.1, 0, []), (0.9, np.inf, [])]:
            result = judged(graph, [x * f32(share)], np.full((1, 1, 1, 1), given), precision=precision)
            assert [waiver.rule for waiver in result.waivers] == rules
            assert rules or result.verdict == "fault"


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 3.4e38), ("fp16", 65504)])
@pytest.mark.parametrize("builtin", ["L2_POOL_2D", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION"])
def test_a_sum_of_squares_may_overflow_only_where_it_is_beyond_the_range(precision, limit, builtin):
    window = {"padding": "VALID", "filter_height": 1, "filter_width": 4, "stride_h": 1, "stride_w": 1}
    options, honest, wrong = {
        "L2_POOL_2D": (window, np.inf, 0),
        "L2_NORMALIZATION": ({}, 0, np.inf),
        "LOCAL_RESPONSE_NORMALIZATION": ({"radius": 3, "bias": 1.0, "alpha": 1.0, "beta": 0.5}, 0, np.inf),
    }[builtin]
    x, shape = np.ones((1, 1, 4, 4), f32), (1, 1, 1 if options is window else 4, 4)
    graph = one_operator(builtin, [x], shape=shape, **options)
    for share, given, rules in [(1.1, honest, ["overflow"]), (1.1, wrong, []), (0.9, honest, [])]:
        result = judged(
            graph, [x * f32((share * limit / 4) ** 0.5)], np.full(shape, given), precision=precision
        )
        assert [waiver.rule for waiver in result.waivers] == rules
        assert rules or result.verdict == "fault"


@pytest.mark.parametrize(("rest", "verdict"), [(11, "drift"), (8, "fault")])
def test_an_overflow_that_vanishes_may_move_the_outputs_by_a_tenth(verdict_on, rest, verdict):
    builder, x = GraphBuilder(), f32([[40000, 40000, 20000, 0]])
    total = builder.apply(
        "SUM", [builder.input("x", "float32", x.shape), builder.constant(np.int32([1]))], (1,)
    )
    share = builder.apply("DIV", [builder.constant(f32([50000])), total], (1,))
    graph = builder.build([builder.apply("ADD", [share, builder.constant(f32([rest / 2 - 0.5]))])])
    result = verdict_on(graph, faulty.InFloat16, [x], precision="fp16")
    assert result.verdict == verdict
    assert (result.culprit and result.culprit.types) == (["SUM"] if verdict == "fault" else None)


def test_a_float16_sum_that_overflows_into_nan_outputs_is_a_fault(verdict_on):
    builder, x = GraphBuilder(), np.full((1, 64), 2000, f32)
    source = builder.input("x", "float32", x.shape)
    total = builder.apply("SUM", [source, builder.constant(np.int32([1]))], (1,))
    graph = builder.build([builder.apply("DIV", [total, total])])
    result = verdict_on(graph, faulty.InFloat16, [x], precision="fp16")
    assert (result.verdict, result.culprit.types) == ("fault", ["SUM"])
    assert "NaN or infinite, where the right ones are finite" in result.message


@pytest.mark.parametrize(("roundings", "expected"), [(1.8, "rounded-input"), (2.2, "wrong")])
def test_an_input_may_move_by_two_roundings(roundings, expected):
    x = f32([4096 * math.pi])
    moved = np.sin(x.astype(float) * (1 + roundings * 2.0**-24))
    assert outcome(one_operator("SIN", [x]), [x], moved) == expected


def test_a_quotient_next_to_a_whole_number_may_fall_either_side_and_no_further():
    a, b = f32([6, 6.5]), f32([3, 3])
    graph = one_operator("FLOOR_DIV", [a, b])
    assert outcome(graph, [a, b], [1, 2]) == "rounded-input"
    assert outcome(graph, [a, b], [2, 1]) == outcome(graph, [a, b], [3, 2]) == "wrong"


def test_a_nan_may_become_what_the_reference_makes_of_it_and_nothing_else():
    a, b = f32([np.nan, 1]), f32([5, 0])
    graph = one_operator("MAXIMUM", [a, b])
    assert outcome(graph, [a, b], [5, 1]) == "nan"
    assert outcome(graph, [a, b], [4, 1]) == outcome(graph, [a, b], [5, 5]) == "wrong"


def resized(type, height):
    """A row of stripes, in which LiteRT's 10-bit coordinates drift by 1/16 of a stripe, and the exact result."""
    x = (np.arange(50) % 2 * height).astype(type).reshape(1, 1, 50, 1)
    graph = one_operator(
        "RESIZE_BILINEAR", [x], [np.int32([1, 136])], [Quantization.of(0.01)], shape=(1, 1, 136, 1)
    )
    return graph, x, np.interp(np.arange(136) * 50 / 136, np.arange(50), x.ravel()).reshape(1, 1, 136, 1)


@pytest.mark.parametrize(("type", "scale"), [("int8", 1), ("int16", 256)])
@pytest.mark.parametrize(("steps", "is_waived"), [(3.6, True), (5.4, False)])
@pytest.mark.parametrize("has_expected", [False, True])
def test_the_references_approximation_is_waived_up_to_four_steps_of_eight_bits(
    verdict_on, type, scale, steps, is_waived, has_expected
):
    graph, x, exact = resized(type, round(steps * 16 * scale))
    result = verdict_on(graph, "litert-opt", [x], (np.rint(exact).astype(type),) if has_expected else None)
    assert result.verdict.passed == is_waived, result.message
    if is_waived:
        assert [waiver.rule for waiver in result.waivers] == ["like-reference"]
    else:
        assert any("the reference is wrong at operator 0" in note for note in result.notes)
        golden = with_goldens(Case("case", graph, (Invocation((x,)),)), Settings())
        assert np.abs(golden.invocations[0].expected[0] - exact).max() <= 0.51


def test_an_error_of_the_same_size_in_another_direction_does_not_follow_the_reference():
    graph, x, exact = resized("int16", 10000)
    theirs = with_goldens(Case("case", graph, (Invocation((x,)),)), Settings()).invocations[0].expected[0]
    assert outcome(graph, [x], theirs) == "like-reference"
    assert outcome(graph, [x], 2 * exact - theirs) == "wrong"


@pytest.fixture
def profile(tmp_path):
    def profile(text):
        (path := tmp_path / "npu.toml").write_text(text)
        return read_profile(path)

    return profile


def quantizing():
    x = np.random.default_rng(0).uniform(-100, 100, 2000).astype(f32)
    return one_operator("QUANTIZE", [x], type="int8", quantization=Quantization.of(1)), [x], x


def test_a_profile_allows_its_steps_for_its_operator_and_type_alone(profile):
    graph, inputs, x = quantizing()
    coarse = np.rint(x) + 3 * (np.arange(x.size) % 3 - 1)
    entry = '[[allow]]\noperator = "{}"\ntype = "{}"\nsteps = {}'.format
    assert outcome(graph, inputs, coarse, profile=profile(entry("QUANTIZE", "int8", 3))) == "profile-steps"
    for other in (entry("QUANTIZE", "int8", 2), entry("QUANTIZE", "int16", 3), entry("ADD", "int8", 3)):
        assert outcome(graph, inputs, coarse, profile=profile(other)) == "wrong"


def test_a_profile_allows_its_rounding_and_no_other(profile):
    graph, inputs, x = quantizing()
    down = profile('[[allow]]\noperator = "QUANTIZE"\nrounding = "down"')
    assert outcome(graph, inputs, np.floor(x), profile=down) == "profile-rounding"
    for other in (np.ceil(x), np.trunc(x), np.rint(x) - 1, np.floor(x) - 1):
        assert outcome(graph, inputs, other, profile=down) == "wrong"


def test_a_profile_allows_its_precision_and_no_lower(profile):
    x = np.random.default_rng(0).uniform(1, 2, 64).astype(f32)
    graph, half = one_operator("SQRT", [x]), profile('[[allow]]\noperator = "sqrt"\nprecision = "FP16"')
    assert outcome(graph, [x], np.sqrt(x).astype(np.float16), profile=half) == "profile-precision"
    assert outcome(graph, [x], np.sqrt(x) * 1.01, profile=half) == "wrong"


@pytest.mark.parametrize(
    "candidate", [faulty.CoarseLogistic, faulty.RoundsDown, faulty.InFloat16], ids=lambda each: each.__name__
)
def test_a_failing_report_prints_the_profile_that_allows_its_fault(verdict_on, profile, candidate):
    graph = faulty.dense_then_logistic("float32" if candidate is faulty.InFloat16 else "int8")
    failing = verdict_on(graph, candidate)
    assert failing.verdict == "fault" and "    [[allow]]" in render(failing)
    allowed = verdict_on(graph, candidate, profile=profile(failing.profile))
    assert allowed.verdict.passed and allowed.coverage.waived == len(failing.culprits), allowed.message
    assert "Waived: " in render(allowed)


def test_an_allowed_fault_hides_no_other(verdict_on, profile):
    graph = faulty.dense_then_logistic("int8")
    both = verdict_on(graph, faulty.CoarseLogisticAndDeadUnit)
    assert [each.types for each in both.culprits] == [["FULLY_CONNECTED"], ["LOGISTIC"]]
    allowing = profile(verdict_on(graph, faulty.CoarseLogistic).profile)
    left = verdict_on(graph, faulty.CoarseLogisticAndDeadUnit, profile=allowing)
    assert [each.types for each in left.culprits] == [["FULLY_CONNECTED"]]


def test_a_lower_precision_does_not_hide_an_int8_kernel_that_rounds_down(verdict_on):
    result = verdict_on(faulty.dense_then_logistic("int8"), faulty.RoundsDown, precision="fp16")
    assert result.verdict == "fault" and "rounds down" in result.message


def test_nor_does_it_where_large_sums_widen_the_bound():
    rng, builder = np.random.default_rng(0), GraphBuilder()
    x, weights = (rng.integers(-127, 128, shape).astype(np.int8) for shape in ((16, 2048), (64, 2048)))
    one = Quantization.of(1)
    operands = [builder.input("x", "int8", x.shape, one), builder.constant(weights, None, one), -1]
    graph = builder.build(
        [builder.apply("FULLY_CONNECTED", operands, (16, 64), quantization=Quantization.of(8192))]
    )
    exact = (x.astype(float) @ weights.T / 8192).clip(-128, 127)
    assert outcome(graph, [x], np.rint(exact), precision="fp16") == "right"
    assert outcome(graph, [x], np.floor(exact), precision="fp16") == "wrong"
    # A float16 sum may shift its results, by more than a rounding mode does.
    assert outcome(graph, [x], np.rint(exact + 0.9).clip(-128, 127), precision="fp16") == "right"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[allow]\noperator = "ADD"', "double brackets"),
        ('[[allow]]\noperator = "LOGISTC"\nsteps = 2', "did you mean LOGISTIC"),
        ('[[allow]]\noperator = "ADD"\nstep = 2', "no key 'step'"),
        ('[[allow]]\noperator = "ADD"', "allows nothing"),
        ('[[allow]]\noperator = "ADD"\nsteps = inf', "above 0"),
        ('[[allow]]\noperator = "ADD"\nrounding = "floor"', "down or up"),
        ("[[allow]\n", "line 1"),
    ],
)
def test_a_bad_profile_is_refused_with_the_cause(profile, text, cause):
    with pytest.raises(InputError, match=f"npu.toml: .*{cause}"):
        profile(text)


def test_unrounded_operands_excuse_half_a_step_in_each_and_no_more(verdict_on):
    builder, fine = GraphBuilder(), Quantization.of(0.01)
    coarse = builder.apply(
        "QUANTIZE", [builder.input("x", "int8", (256,), fine)], quantization=Quantization.of(0.1)
    )
    graph = builder.build([builder.apply("QUANTIZE", [coarse], quantization=fine)])
    honest = verdict_on(graph, faulty.ReadsUnrounded)
    assert honest.verdict.passed and [each.rule for each in honest.waivers] == ["unrounded-operands"]
    assert verdict_on(graph, faulty.ReadsTwoStepsOff).verdict == "fault"


@pytest.mark.parametrize("type", ["int8", "int4"])
def test_float16_may_scale_weights_as_unsigned_numbers_and_no_other_error_passes_for_that(type):
    rng, half = np.random.default_rng(0), np.float16
    stored = rng.integers(*integer_range(type), (2000, 2))
    scale = rng.uniform(0.3, 1, (2000, 1)).astype(f32) / -stored.min()
    builder, x = GraphBuilder(), rng.uniform(1, 9, (2, 2)).astype(f32)
    weights = builder.constant(np.int8(stored), type, Quantization.of(scale.ravel()))
    source = builder.input("x", "float32", x.shape)
    graph = builder.build([builder.apply("FULLY_CONNECTED", [source, weights], (2, 2000))])

    def shader(shift, offset):
        return half(x) @ (half(stored + shift) * half(scale) - half(offset) * half(scale)).T

    right = shader(128, 128)
    assert "unsigned-weights" in outcome(graph, [x], right, precision="fp16")
    assert outcome(graph, [x], right) == "wrong"
    for wrong in (shader(128, 127), shader(1024, 1024), right * 1.01):
        assert outcome(graph, [x], wrong, precision="fp16") == "wrong"
