import os
import shlex
import shutil

import numpy as np
import pytest

from comparator import InputError, compare
from comparator.api import compare_many
from comparator.settings import settings_from_environment
from comparator.targets import find_targets
from generators.graph.writer import serialize, write_model
from tests.embedding_files import task_bytes
from tests.real_command import ROOT
from tests.sample_models import chain

SPEC = """
import numpy as np
x = np.float32([[1, -2, 3, -4]])
for name, y in [("right", abs(x)), ("wrong", x)]:
    Example(model=Model().Builtin("ABS", Input("x", x)).To(Output("y", y)), name=name)
"""


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TOLERANCE", raising=False)
    write_model(chain(["ABS"]), "abs.tflite")


def test_compare_gives_a_result_like_the_json_report():
    result = compare("abs.tflite", candidate="tests.wrong_runtimes:WrongValue")
    assert (result.verdict, result.culprit["operators"], result.tensors[0]["diffs"]) == ("fault", [0], 4)
    assert compare("abs.tflite", candidate="tests.wrong_runtimes:WrongValue", atol=1.01).verdict == "match"


def test_a_spec_gives_its_worst_result_or_the_chosen_case(tmp_path):
    (tmp_path / "s.mod.py").write_text(SPEC)
    worst = compare("s.mod.py")
    assert (worst.case, worst.verdict) == ("s_wrong", "fault")
    assert shlex.split(worst.repeat)[1:4] == ["s.mod.py", "--case", "s_wrong"]
    assert compare("s.mod.py", cases="*right").verdict == "match"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"runs": 0}, "--runs"),
        ({"seed": -1}, "--seed"),
        ({"seed": 1.5}, "--seed"),
        ({"timeout": float("nan")}, "--timeout"),
        ({"atol": -1}, "--atol"),
        ({"rule": "exact", "rtol": 0.1}, "not both"),
        ({"rule": "loose"}, "--rule"),
        ({"precision": "fp8"}, "--precision"),
        ({"jobs": 0}, "--jobs"),
        ({"min_snr": 20}, "need --source"),
        ({"min_top1": 99}, "from 0 to 1"),
        ({"kernels": "absent.py"}, "absent.py"),
        ({"bundle": 0}, "--bundle"),
        ({"smoke": True}, "smoke.txt"),
        ({"profile": "absent.toml"}, "absent.toml"),
        ({"shard": (3, 2)}, "--shard"),
        ({"pair": "a=b"}, "--source"),
        ({"cases": "other"}, "no case is named 'other'"),
        ({"reference": "nosuch"}, "unknown runtime"),
        ({"input": "absent.npy"}, "absent.npy"),
    ],
)
def test_bad_options_are_refused(options, said):
    with pytest.raises(InputError, match=said):
        compare("abs.tflite", **options)


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ([np.zeros((4, 16), np.float32)] * 2, "2"),
        ([np.zeros((3, 16), np.float32)], r"3, 16"),
        ([np.zeros((4, 16), np.float64)], "float64"),
    ],
)
def test_inputs_of_the_wrong_count_shape_or_type_are_refused(arrays, said):
    np.savez("in.npz", *arrays)
    with pytest.raises(InputError, match=f"in.npz.*{said}"):
        compare("abs.tflite", input="in.npz")


def test_each_model_in_a_task_file_is_a_case(tmp_path):
    (tmp_path / "in").mkdir()
    whole = serialize(chain(["ABS"]))
    (tmp_path / "in/hands.task").write_bytes(task_bytes({"a.tflite": whole, "b.tflite": whole[:60]}))
    good, bad = compare_many("in")
    assert (good.case, good.verdict, bad.case, bad.verdict) == ("hands.a", "match", "hands.b", "error")
    assert "in/hands.task --case hands.a " in good.repeat


def test_a_package_that_lost_its_manifest_is_an_error():
    shutil.copytree(
        ROOT / "golden/packages/cnn_float32", "all/lost", ignore=shutil.ignore_patterns("MANIFEST")
    )
    [result] = compare_many("all")
    assert result.verdict == "error" and "MANIFEST" in result.message


def test_a_package_hides_no_package_inside_it():
    for folder in ("outer", "outer/more/inner"):
        shutil.copytree(ROOT / "golden/packages/cnn_float32", folder)
    assert list(map(str, find_targets(["outer"]))) == ["outer", "outer/more/inner"]


def test_a_model_that_nothing_can_run_is_a_mistake_in_the_spec(tmp_path):
    (tmp_path / "s.mod.py").write_text(
        SPEC
        + 'Example(model=Model().Builtin("ADD", Input("x", x), x[:, :3]).To(Output("y", x)), name="misfit")'
    )
    results = compare_many("s.mod.py", "tests.wrong_runtimes:Refuses", cases=["*right", "*misfit"])
    right, misfit = results
    assert (right.verdict, misfit.verdict) == ("unsupported", "error")
    assert "s.mod.py: the model is invalid" in misfit.message


def test_the_results_before_a_mistake_come_before_its_error(tmp_path):
    (tmp_path / "s.mod.py").write_text(
        SPEC + 'Example(model=Model().Builtin("ADD", Input("x", x)).To(Output("y", x)), name="mistake")'
    )
    results = compare_many("s.mod.py", keep_going=False)
    assert [next(results).verdict for _ in range(2)] == ["match", "fault"]
    with pytest.raises(InputError, match="ADD"):
        next(results)


def test_a_profile_reaches_the_processes_of_a_pool_and_the_repeated_command(tmp_path):
    (tmp_path / "npu.toml").write_text('[[allow]]\noperator = "ABS"\nprecision = "fp16"\n')
    write_model(chain(["NEG"]), "neg.tflite")
    allowed, other = compare_many(
        ".", "tests.comparator.jobs.engines:HalfPrecision", profile="npu.toml", jobs=2
    )
    assert (allowed.verdict.passed, allowed.coverage.waived, other.verdict) == (True, 1, "fault")
    assert " --profile npu.toml" in other.repeat


def test_the_smoke_tier_is_the_nearest_list(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/s.mod.py").write_text(SPEC)
    (tmp_path / "smoke.txt").write_text("s_right  # and not abs\n")
    assert [result.case for result in compare_many(".", smoke=True)] == ["s_right"]
    with pytest.raises(InputError, match="no case is in the smoke tier"):
        compare("abs.tflite", smoke=True)


def test_tolerance_yields_to_another_rule(monkeypatch):
    monkeypatch.setenv("TOLERANCE", "4")
    assert (settings_from_environment().rule, settings_from_environment(rule="nnfw").tolerance) == ("nnfw", 4)
    assert settings_from_environment(rule="exact").tolerance is None
    monkeypatch.setenv("TOLERANCE", "lots")
    with pytest.raises(InputError, match="TOLERANCE"):
        settings_from_environment()


def test_targets_of_one_name_are_told_apart():
    for folder in ("a/v1", "b/v1"):
        os.makedirs(folder)
        write_model(chain(["ABS"]), f"{folder}/net.tflite")
    names = [result.case for result in compare_many(".", runs=1)]
    assert names == ["a/v1/net.tflite", "abs", "b/v1/net.tflite"]


def test_a_walk_takes_each_target_once_and_does_not_enter_packages(tmp_path):
    package = next(path for path in (ROOT / "golden/packages").iterdir() if path.is_dir())
    (tmp_path / "package").symlink_to(package)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "UPPER.TFLITE").touch()
    (tmp_path / "._abs.tflite").touch()
    (tmp_path / "notes.txt").touch()
    assert list(map(str, find_targets([".", "abs.tflite"]))) == ["UPPER.TFLITE", "abs.tflite", "package"]


def test_a_package_that_needs_goldens_is_repeated_by_golden_check():
    shutil.copytree(ROOT / "golden/packages/cnn_float32", "bare", ignore=shutil.ignore_patterns("tc"))
    [result] = compare_many("bare", needs_goldens=True)
    assert result.verdict == "error"
    assert result.repeat.startswith("tflite_comparator golden check ./bare ")
