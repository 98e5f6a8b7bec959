from dataclasses import replace

import numpy as np
import pytest

from comparator import compare
from comparator.cli.main import main
from comparator.reduction import reduce_case
from comparator.reduction.failing_case import FailingCase
from comparator.reduction.shrinker import Shrinker
from comparator.reduction.spec_text import spec_text
from comparator.settings import Settings
from comparator.targets import load_cases
from comparator.verdict import judge
from generators.builder import GraphBuilder
from generators.case import Case
from generators.graph.writer import write_model
from generators.random_graphs import random_case
from golden.package import read_case
from tests.sample_models import chain, small_cnn
from tests.seeding.runtime import NAME as SEEDED
from tests.seeding.runtime import VARIABLE, Seed

CANDIDATES = "tests.comparator.verdict.candidates"


@pytest.fixture
def reduce(tmp_path):
    def reduce(graph, candidate, *options):
        write_model(graph, tmp_path / "model.tflite")
        words = [
            "reduce",
            str(tmp_path / "model.tflite"),
            "--candidate",
            candidate,
            "-o",
            str(tmp_path / "small"),
        ]
        return main([*words, "--seconds", "100", *options]), tmp_path / "small"

    return reduce


def operators(folder):
    return [op.type for op in read_case(folder).graph.all_operators()]


@pytest.mark.parametrize("type", ["float32", "int8"])
def test_a_wrong_operator_becomes_a_small_package_a_spec_and_a_report(reduce, monkeypatch, type):
    monkeypatch.setenv(VARIABLE, Seed("kernel_flipped", "t1").to_json())
    code, folder = reduce(small_cnn(type), SEEDED)
    assert (code, operators(folder)) == (0, ["DEPTHWISE_CONV_2D"])
    assert read_case(folder).invocations[0].inputs[0].size <= 9
    assert compare(folder, SEEDED).verdict == "fault"
    assert compare(folder, "xnnpack").verdict.passed
    assert compare(folder / "small.mod.py", "litert-ref").verdict.passed
    report = (folder / "report.txt").read_text()
    assert all(part in report for part in ("DEPTHWISE_CONV_2D", "padding=", "Expected: [", "Obtained: ["))


def test_the_spec_fails_as_the_model_did(reduce):
    _, folder = reduce(chain(["ABS", "TANH", "SIN", "NEG"]), f"{CANDIDATES}:CosineForSine")
    result = compare(folder / "small.mod.py", f"{CANDIDATES}:CosineForSine")
    assert (result.verdict, result.culprit.types) == ("fault", ["SIN"])
    assert read_case(folder).invocations[0].inputs[0].size == 1


def test_operators_that_fail_only_together_stay_together(reduce, monkeypatch):
    monkeypatch.setenv(VARIABLE, Seed("channel_dropped", "t2", ("t1",)).to_json())
    _, folder = reduce(small_cnn(), SEEDED)
    assert operators(folder) == ["DEPTHWISE_CONV_2D", "CONV_2D"]
    assert compare(folder, SEEDED).verdict == "fault"


@pytest.mark.parametrize("failure", ["crash", "timeout"])
def test_a_crash_or_a_hang_is_reduced(reduce, monkeypatch, failure):
    monkeypatch.setenv("FAILURE", failure)
    options = ["--timeout", "2", "--seconds", "0"] if failure == "timeout" else []
    code, folder = reduce(chain(["ABS", "TANH"]), f"{CANDIDATES}:FailsOnTanh", *options)
    assert (code, operators(folder)) == (0, ["TANH"])
    assert failure in (folder / "report.txt").read_text()


def test_a_fault_in_a_branch_leaves_the_control_flow_behind(reduce):
    builder = GraphBuilder()
    branch = builder.subgraph("branch")
    branch.outputs = [branch.apply("SIN", [branch.apply("ABS", [branch.input("x", "float32", (6,))])])]
    operands = [
        builder.input("which", "bool", (1,)),
        builder.apply("NEG", [builder.input("x", "float32", (6,))]),
    ]
    result = builder.apply("IF", operands, (6,), "float32", then_subgraph_index=1, else_subgraph_index=1)
    assert operators(reduce(builder.build([result]), f"{CANDIDATES}:CosineForSine")[1]) == ["SIN"]


def test_a_flat_rule_names_no_culprit_and_is_reduced_all_the_same(reduce):
    _, folder = reduce(
        chain(["ABS", "NEG", "SIN", "NEG", "TANH"]), f"{CANDIDATES}:CosineForSine", "--rule", "nnfw"
    )
    assert operators(folder) == ["SIN"]


def test_a_healthy_model_leaves_nothing(reduce, capsys):
    code, folder = reduce(chain(["ABS"]), "xnnpack")
    assert (code, folder.exists()) == (2, False)
    assert "nothing to reduce" in capsys.readouterr().err


def test_an_earlier_package_is_not_overwritten(reduce):
    _, folder = reduce(chain(["SIN"]), f"{CANDIDATES}:CosineForSine")
    before = (folder / "small.tflite").read_bytes()
    assert reduce(chain(["ABS", "SIN"]), f"{CANDIDATES}:CosineForSine")[0] == 2
    assert (folder / "small.tflite").read_bytes() == before


@pytest.mark.parametrize("name", ["report.txt", "small.mod.py", "small.tflite"])
def test_the_users_own_file_is_not_overwritten(reduce, tmp_path, name):
    (tmp_path / "small").mkdir()
    (tmp_path / "small" / name).write_text("mine")
    code, folder = reduce(chain(["SIN"]), f"{CANDIDATES}:CosineForSine")
    assert (code, (folder / name).read_text()) == (2, "mine")


def test_a_large_case_spends_its_first_trial_on_its_shapes(monkeypatch):
    builder = GraphBuilder()
    image = builder.input("x", "float32", (1, 64, 64, 1))
    window = {"filter_width": 3, "filter_height": 3, "stride_w": 1, "stride_h": 1}
    case = Case("pool", builder.build([builder.apply("MAX_POOL_2D", [image], padding="SAME", **window)]))
    settings = Settings(keep_values=True)
    result = judge(case, "cmd:false", settings)
    sizes = []
    monkeypatch.setattr(Shrinker, "attempt", lambda _, graph, calls: sizes.append(calls[0].inputs[0].size))
    reduce_case(case, result, settings, seconds=100)
    assert sizes[0] == 1


def test_a_written_spec_gives_the_same_graph_and_values_back(tmp_path):
    written = 0
    for index in range(150):
        case = random_case(2, index, size=2).case
        case = replace(case, invocations=case.invocations[:1])
        if text := spec_text(case, 'a "comment"\nraise SystemExit'):
            (path := tmp_path / f"s{index}.mod.py").write_text(text)
            [loaded] = load_cases(path)
            assert [op.options for op in loaded.graph.main.operators] == [
                op.options for op in case.graph.main.operators
            ]
            original, again = FailingCase.of(case), FailingCase.of(loaded)
            for ours, theirs in zip(case.graph.main.outputs, loaded.graph.main.outputs, strict=True):
                np.testing.assert_array_equal(original.values[ours], again.values[theirs])
            written += 1
    assert written > 100


def test_a_buffer_that_is_reused_too_early_reduces_to_three_operators(reduce):
    """The operator that overwrites it must stay, though nothing reads its result any more."""
    builder = GraphBuilder()
    shared = builder.apply("NEG", [builder.input("x", "float32", (2, 8))])
    branch = builder.apply("ABS", [builder.apply("TANH", [builder.apply("COS", [shared])])])
    graph = builder.build([builder.apply("LOGISTIC", [branch]), builder.apply("SIN", [shared])])
    code, folder = reduce(graph, "tests.comparator.fuzzing.faulty:WorksInPlace")
    assert code == 0 and operators(folder) == ["NEG", "COS", "SIN"]
