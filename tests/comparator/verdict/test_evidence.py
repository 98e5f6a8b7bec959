"""What a verdict may claim: random and unknown operators, subgraphs, composites and expected values."""

import numpy as np
import pytest

from comparator.reports.json_report import as_json
from comparator.reports.text import render
from comparator.result import Coverage
from comparator.settings import Settings
from comparator.verdict import judge, nodes, with_goldens
from comparator.verdict.candidate import LiveCandidate
from generators.builder import GraphBuilder
from generators.case import Case, Invocation
from generators.operators import OPERATORS
from tests.comparator.verdict import candidates, faulty
from tests.comparator.verdict.crafted import one_operator, outcome
from tests.comparator.verdict.test_coverage import accumulating, two_signatures
from tests.language_models import tiny_llama
from tests.sample_models import chain, small_cnn

X = np.float32([[1, -2, 3, 4]])


def drawing(builtin):
    """Draws, and beside them a chain that does not depend on them."""
    builder = GraphBuilder()
    if builtin == "MULTINOMIAL":
        operands = [builder.constant(np.float32([[0, 1, 2, -99]])), builder.constant(np.int32(4000))]
        drawn = builder.apply(builtin, operands, (1, 4000), "int32")
    else:
        drawn = builder.apply(builtin, [builder.constant(np.int32([4000]))], (4000,), "float32")
    sine = builder.apply("SIN", [builder.input("x", "float32", (8,))])
    return builder.build([drawn, builder.apply("NEG", [sine])])


@pytest.mark.parametrize("builtin", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"])
def test_random_values_are_held_to_their_distribution(verdict_on, monkeypatch, builtin):
    assert verdict_on(drawing(builtin), "litert-opt").coverage == Coverage(exact=3)
    for spoil in ("nan", "zeros", "halved", "shifted"):
        monkeypatch.setenv("SPOIL", spoil)
        assert verdict_on(drawing(builtin), faulty.SpoilsDraws, runs=1).culprit.types == [builtin]


def test_a_random_operator_excuses_no_other_output(verdict_on):
    assert verdict_on(drawing("RANDOM_UNIFORM"), faulty.SpoilsTheLastOutput).verdict == "fault"


def branching():
    builder = GraphBuilder()
    branches = [builder.subgraph(name) for name in ("then", "else")]
    for branch, builtin in zip(branches, ("NEG", "SIN"), strict=True):
        branch.outputs = [branch.apply(builtin, [branch.input("x", "float32", X.shape)])]
    operands = [builder.input("condition", "bool", (1,)), builder.input("x", "float32", X.shape)]
    return builder.build(
        [builder.apply("IF", operands, X.shape, "float32", then_subgraph_index=1, else_subgraph_index=2)]
    )


def test_the_branch_that_the_inputs_do_not_take_is_checked_too(verdict_on):
    inputs = [np.array([True]), X]
    assert verdict_on(branching(), "xnnpack", inputs).coverage == Coverage(exact=2, reference=1)
    culprit = verdict_on(branching(), candidates.CosineForSine, inputs).culprit
    assert (culprit.subgraph, culprit.types) == (2, ["SIN"])


def test_a_replay_excuses_no_result_of_the_wrong_branch():
    assert outcome(branching(), [np.array([True]), X], np.sin(X)) == "wrong"


def with_composite():
    builder = GraphBuilder()
    body = builder.subgraph("body")
    body.outputs = [body.apply("SIN", [body.apply("ABS", [body.input("x", "float32", X.shape)])])]
    x, y = (
        builder.apply("NEG", [builder.input("x", "float32", X.shape)]),
        builder.tensor("y", "float32", X.shape),
    )
    builder.composite("my.wave", [x], [y], body.index, {})
    return builder.build([builder.apply("NEG", [y])])


def test_a_composite_is_judged_operator_by_operator(verdict_on):
    assert verdict_on(with_composite(), "xnnpack").coverage == Coverage(exact=4)
    result = verdict_on(with_composite(), candidates.CosineForSine)
    assert [(each.subgraph, each.operators, each.layer) for each in result.culprits] == [(1, [1], "my.wave")]
    assert "operator 1 (SIN) of subgraph 1, in operator 1 (my.wave), is wrong" in result.message


def test_a_kernel_for_a_composite_is_judged_as_a_group(verdict_on):
    result = verdict_on(with_composite(), faulty.WrongKernelForComposites)
    assert [(each.subgraph, each.operators, each.types) for each in result.culprits] == [
        (0, [1], ["my.wave"])
    ]


def test_a_crash_is_narrowed_in_a_composite_and_in_every_signature(verdict_on):
    inside = verdict_on(with_composite(), faulty.CrashesOnSine)
    assert (inside.verdict, inside.culprit.types, inside.culprit.layer) == ("crash", ["SIN"], "my.wave")
    first_only = verdict_on(two_signatures(), faulty.CrashesOnSine, [np.ones((4, 16), np.float32)])
    assert (first_only.verdict, first_only.culprit.subgraph, first_only.culprit.types) == (
        "crash",
        1,
        ["SIN"],
    )


def test_an_operator_that_nothing_can_compute_is_named_and_the_others_are_judged(verdict_on):
    builder = GraphBuilder()
    x, y = builder.input("x", "float32", X.shape), builder.tensor("y", "float32", X.shape)
    builder.custom("FlexDouble", [builder.apply("NEG", [x])], [y], b"")
    graph = builder.build([builder.apply("SIN", [y])])
    result = verdict_on(graph, faulty.HasAnUnknownOperator)
    assert (result.verdict, result.coverage) == ("no-reference", Coverage(exact=2, unchecked=1))
    assert any("unchecked" in note and "operator 1 (FlexDouble)" in note for note in result.notes)
    assert verdict_on(graph, faulty.HasAnUnknownOperatorAndAWrongSine).culprit.types == ["SIN"]


def test_a_bug_in_a_numpy_kernel_is_an_error(verdict_on, monkeypatch):
    monkeypatch.setitem(OPERATORS, "SIN", OPERATORS["SIN"]._replace(kernel=lambda x: x + "1"))
    result = verdict_on(chain(["SIN"]), "xnnpack")
    assert result.verdict == "error" and "NumPy kernel of SIN" in result.message


def test_expected_values_that_everything_contradicts_are_blamed_and_no_operator(verdict_on):
    result = verdict_on(chain(["ABS"], X.shape), "xnnpack", [X], (np.abs(X) + 1,))
    assert (result.verdict, result.culprit) == ("fault", None)
    assert result.message.startswith("the expected values are in doubt")


def test_expected_values_do_not_excuse_a_wrong_operator(verdict_on):
    assert verdict_on(chain(["SIN"], X.shape), candidates.CosineForSine, [X], (np.cos(X),)).culprit.types == [
        "SIN"
    ]


@pytest.mark.parametrize("candidate", ["litert-ref", "litert-opt", "xnnpack"])
def test_a_golden_whose_inputs_hold_an_infinite_mask_passes(candidate):
    builder = GraphBuilder()
    masked = builder.apply("ADD", [builder.input(name, "float32", X.shape) for name in ("x", "mask")])
    graph = builder.build([builder.apply("SOFTMAX", [masked], beta=1.0)])
    case = Case("case", graph, (Invocation((X, np.float32([[0, 0, -np.inf, 0]]))),))
    assert judge(with_goldens(case, Settings()), candidate, Settings()).verdict == "match"


def test_infinite_outputs_are_never_drift():
    builder, x = GraphBuilder(), np.float32([-20])
    small = builder.apply("LOGISTIC", [builder.input("x", "float32", (1,))])
    graph = builder.build([small, builder.apply("LOG", [small])])
    assert outcome(graph, [x], [np.exp(-20)], [-20]) == "right"
    assert outcome(graph, [x], [0], [-np.inf]) == "wrong"


def test_every_report_says_what_was_checked(verdict_on):
    result = verdict_on(accumulating(), "xnnpack")
    assert as_json(result)["coverage"] == {
        "exact": 2,
        "reference": 1,
        "waived": 0,
        "unchecked": 0,
        "wrong": 0,
    }
    assert "2 against exact arithmetic, 1 against the reference only, 0 waived, 0 unchecked" in render(result)
    assert verdict_on(accumulating(), "xnnpack", outputs_only=True).coverage is None


def test_a_signature_that_no_input_enters_is_unchecked(verdict_on):
    result = verdict_on(two_signatures(), "xnnpack", [np.float32(np.arange(64).reshape(4, 16))])
    assert result.coverage == Coverage(exact=2, unchecked=3)
    assert result.message == "the outputs agree; 3 of 5 operators are unchecked"


def test_a_language_model_runs_as_it_is_used(verdict_on):
    result = verdict_on(tiny_llama(), "xnnpack")
    assert result.verdict.passed and not result.coverage.unchecked
    assert any("chosen tokens are the right ones" in note for note in result.notes)


def test_a_language_models_steps_run_once_each(verdict_on, monkeypatch):
    steps, untouched = [], LiveCandidate.untouched

    def recorded(candidate, case, invocations, reloaded=False):
        steps.extend(invocations)
        return untouched(candidate, case, invocations, reloaded)

    monkeypatch.setattr(LiveCandidate, "untouched", recorded)
    assert verdict_on(tiny_llama(), "xnnpack", runs=2).verdict.passed
    # The first set runs again after the other.
    assert steps[-4:] == steps[:4] and len(set(steps)) == len(steps) - 4 == 9


@pytest.mark.parametrize(
    ("kind", "fused", "operators"), [("channel_dropped", (), [2]), ("channel_dropped", ("t1",), [1, 2])]
)
def test_a_large_model_is_judged_as_closely(verdict_on, seed_fault, monkeypatch, kind, fused, operators):
    monkeypatch.setattr(nodes, "_LARGE_WEIGHTS", 0)
    assert verdict_on(small_cnn("int8"), "xnnpack").coverage == Coverage(exact=7)
    seed_fault(kind, "t2", fused)
    assert verdict_on(small_cnn(), candidates.Seeded).culprit.operators == operators


def test_a_drift_says_which_class_became_which(verdict_on):
    x = np.float32([[0, 1, 1.0004]])
    result = verdict_on(one_operator("ABS", [x]), faulty.InFloat16, [x], precision="fp16")
    assert result.verdict == "drift" and "class 2 became class 1" in render(result)
