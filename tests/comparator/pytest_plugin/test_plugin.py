"""Runs pytest as users do, in a folder of their own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from generators.language import load_spec
from golden.package import write_case
from tests.real_command import ROOT

SPEC = """
x, y = Input("x", "TENSOR_FLOAT32", "{2}"), Output("y", "TENSOR_FLOAT32", "{2}")
Model().Operation("NEG", x).To(y)
Example({x: [1, 2], y: [-1, -2]}, name="right")
Example({x: [1, 2], y: [-1, -2.0005]}, name="wrong")
Model().Operation("ROI_ALIGN", x).To(y)
Example({x: [1, 2], y: [0, 0]}, name="lacking")
Model().Builtin("LOGICAL_NOT", x).To(y)
Example({x: [1, 2], y: [0, 0]}, name="refused")
"""
MANY = """
for size in range(1, 80):
    x = np.linspace(-2, 3, size, dtype=np.float32)
    Example(model=Model().Builtin("ABS", Input("x", x)).To(Output("y", abs(x))), name=size)
"""
WRITTEN_ONLY = "--no-implicit-variations"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "s.mod.py").write_text(SPEC)

    def run(*words, **environment):
        # The other plugins that are installed would take most of the time.
        plugins = ["-p", "comparator.pytest_plugin", "-p", "xdist.plugin", "-p", "no:cacheprovider"]
        variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
        variables |= {"PYTHONPATH": str(ROOT)} | environment
        command = [sys.executable, "-m", "pytest", *plugins, "-rA", *words]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def outcomes(done):
    return {
        name: word for word, name in re.findall(r"^(PASSED|FAILED|XFAIL|XPASS) \S*::(\S+)", done.stdout, re.M)
    }


def test_a_spec_given_by_name_is_judged_and_summed_up_under_xdist(run, tmp_path):
    done = run("s.mod.py", "-n", "2", "--junitxml", "out.xml", WRITTEN_ONLY)
    assert done.returncode == 1
    assert outcomes(done) == {"s_right": "PASSED", "s_wrong": "FAILED"}
    assert "Passed: 1 (1 match)\nFailed: 1 (1 fault)\nKnown faults: 0\nSkipped: 2 (1 " in done.stdout
    assert "not expressible in TFLite: TFLite has no builtin like ROI_ALIGN" in done.stdout
    assert "unsupported: " in done.stdout
    assert "UNMATCHED" in ElementTree.parse(tmp_path / "out.xml").find(".//failure").text


def test_a_failure_prints_the_tensor_report_and_a_command_that_repeats_it(run):
    done = run("--candidate", "litert-opt", "--dynamic-inputs", "-k", "wrong_dynamic_input")
    assert "Max absolute diff at [1]" in done.stdout and "items.py" not in done.stdout
    _, *words = shlex.split(re.search(r"Repeat: (.*)", done.stdout)[1])
    again = run(*words)
    assert outcomes(again) == {"s_wrong_dynamic_input": "FAILED"}
    assert "litert-opt against litert-ref" in again.stdout


@pytest.mark.parametrize(("words", "environment"), [(["--atol", "0.01"], {}), ([], {"TOLERANCE": "1"})])
def test_a_flat_rule_decides(run, words, environment):
    done = run("-q", *words, **environment)
    assert done.returncode == 0 and ("TOLERANCE=1 is set" in done.stdout) == bool(environment)


def test_a_candidate_that_refuses_everything_fails_the_run(run, tmp_path):
    (tmp_path / "s.mod.py").write_text(
        SPEC + 'Example({x: [1, 2], y: [0, 0]}, name="invalid").ExpectFailure()'
    )
    done = run("-k", "not s_wrong", "--candidate=xnnpack", "--candidate=tests.wrong_runtimes:Refuses")
    assert done.returncode == 1 and "FAILED" not in outcomes(done).values()
    assert re.findall(r"no case could be judged on (\S+);", done.stdout) == ["tests.wrong_runtimes:Refuses"]


def test_a_known_fault_hides_no_larger_one_and_no_new_refusal(run, tmp_path):
    more = 'Example({x: [3, 4], y: [0, 0]}, name="refused_too")\nModel().Operation("NEG", x).To(y)\n'
    (tmp_path / "s.mod.py").write_text(SPEC + more + 'Example({x: [1, 2], y: [-1, -3]}, name="wrong_more")')
    (tmp_path / "faults.txt").write_text("s_wrong* -> NEG, output off by 0.001\ns_refused -> unsupported\n")
    done = run("--known-faults=faults.txt", "--fail-unsupported", WRITTEN_ONLY)
    assert outcomes(done) == {
        "s_right": "PASSED",
        "s_wrong": "XFAIL",
        "s_wrong_more": "FAILED",
        "s_refused_too": "FAILED",
    }
    assert "Not the known fault: " in done.stdout


def test_bundles_are_shared_out_among_workers(run, tmp_path):
    (tmp_path / "s.mod.py").write_text(MANY)
    (tmp_path / "smoke.txt").write_text("s_?\ns_[2-6]?\n")
    engine = "--candidate=tests.comparator.jobs.engines:Troubled"
    done = run("--bundle=50", "-n2", "-m", "smoke", engine, TRAFFIC=str(tmp_path / "traffic"))
    assert "Passed: 58 (58 match)\nFailed: 1 (1 fault)" in done.stdout and outcomes(done)["s_7"] == "FAILED"
    assert (tmp_path / "traffic").read_text().count("L") < 10


def test_a_profile_allows_what_the_hardware_does(run, tmp_path):
    (tmp_path / "s.mod.py").write_text(MANY)
    (tmp_path / "npu.toml").write_text('[[allow]]\noperator = "ABS"\nprecision = "fp16"\n')
    words = ["s.mod.py::s_10", "--candidate=tests.comparator.jobs.engines:HalfPrecision"]
    assert (run(*words).returncode, run(*words, "--profile", "npu.toml").returncode) == (1, 0)


def test_a_link_that_stays_down_stops_the_session(run, tmp_path):
    (tmp_path / "s.mod.py").write_text(MANY)
    done = run("--candidate=cmd:sh -c 'exit 75' {model} {input} {output}")
    assert done.returncode == 1 and len(outcomes(done)) <= 3 and "other cases were not run" in done.stdout


def test_an_option_yields_its_short_name_to_a_projects_own(run, tmp_path):
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser):\n    parser.addoption('--runs')\n")
    done = run("--seed", "7", "--runs", "many", "--tflite-runs", "2", WRITTEN_ONLY)
    assert "seed 7" in done.stdout and " --seed=7 --tflite-runs=2" in done.stdout


def test_a_skip_list_covers_the_implicit_variations(run, tmp_path):
    (tmp_path / "nnapi_gtest.skip.cpu").write_text("GeneratedTests.s_wrong\n")
    done = run("--skip-list", "nnapi_gtest.skip.cpu", "--dynamic-outputs")
    assert done.returncode == 0 and "4 in a skip list" in done.stdout


def test_known_faults_are_strict_and_belong_to_one_runtime(run, tmp_path):
    (tmp_path / "faults").mkdir()
    (tmp_path / "pytest.ini").write_text("[pytest]\ntflite_known_faults = faults\n")
    (tmp_path / "faults/xnnpack.txt").write_text("s_wr*  # a little off\ns_right  # since mended\n")
    (tmp_path / "faults/litert-opt.txt").write_text("s_right  # varies: with the weather\n")
    done = run("--candidate", "xnnpack", "--candidate", "litert-opt", WRITTEN_ONLY)
    assert outcomes(done) == {
        "s_right[xnnpack]": "FAILED",
        "s_wrong[xnnpack]": "XFAIL",
        "s_right[litert-opt]": "XPASS",
        "s_wrong[litert-opt]": "FAILED",
    }
    assert "known fault of xnnpack: a little off" in done.stdout and "Known faults: 1" in done.stdout


def test_a_known_fault_of_other_versions_excuses_nothing(run, tmp_path):
    (tmp_path / "faults.txt").write_text("s_right  # before 2.0: mended\ns_wrong  # since 99: to come\n")
    done = run("--known-faults=faults.txt", WRITTEN_ONLY)
    assert outcomes(done) == {"s_right": "PASSED", "s_wrong": "FAILED"}


def test_a_mistake_in_a_spec_has_no_traceback_and_is_no_known_fault(run, tmp_path):
    (tmp_path / "s.mod.py").write_text(SPEC.replace('"NEG", x', '"NEG", x, x'))
    (tmp_path / "test_other.mod.py").write_text("\nModle()\n")
    (tmp_path / "faults.txt").write_text("*\n")
    done = run("--known-faults", "faults.txt", "--continue-on-collection-errors", WRITTEN_ONLY)
    assert outcomes(done) == {"s_right": "FAILED", "s_wrong": "FAILED"}
    assert "s.mod.py:3: NEG: it takes" in done.stdout and "test_other.mod.py:2: NameError" in done.stdout
    assert "Traceback" not in done.stdout and "generators/" not in done.stdout and "1 error" in done.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--candidate", "nope", "-n", "2"], "unknown runtime 'nope'"),
        (["--skip-list", "gone"], "No such file"),
    ],
)
def test_bad_usage_is_told_once(run, words, cause):
    done = run(*words)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert (done.stdout + done.stderr).count(cause) == 1 and "Traceback" not in done.stderr


def test_packages_with_goldens_are_collected_from_folders_and_zips(run, tmp_path):
    cases = {case.name: case for case in load_spec(tmp_path / "s.mod.py")}
    packages = tmp_path / "packages"
    for folder, name in (("good", "s_right"), ("bad", "s_wrong"), ("half", "s_right"), ("bare", "s_right")):
        write_case(cases[name].build(), packages / folder, {})
    shutil.make_archive(packages / "zipped", "zip", packages / "good")
    (packages / "unrelated.zip").write_bytes(b"PK not a zip")
    (packages / "half/metadata/tc/expected.h5").unlink()
    shutil.rmtree(packages / "bare/metadata/tc")
    shutil.copytree(packages / "good", packages / "unlisted", ignore=shutil.ignore_patterns("MANIFEST"))
    (packages / "cut.zip").write_bytes((packages / "zipped.zip").read_bytes()[:-40])
    shutil.copytree(packages / "bad", packages / "half/more/inner")
    failed = dict.fromkeys(["inner", "bad", "half", "bare", "unlisted", "cut"], "FAILED")
    assert outcomes(run("packages")) == {"good": "PASSED", "zipped": "PASSED"} | failed
    done = run("packages/good", "packages/bare", "packages/zipped.zip")
    assert outcomes(done) == {"good": "PASSED", "zipped": "PASSED", "bare": "FAILED"}
    assert "the golden is missing" in done.stdout


def test_other_projects_runs_load_nothing_heavy_and_print_nothing(run, tmp_path):
    (tmp_path / "s.mod.py").unlink()
    (tmp_path / "test_light.py").write_text(
        "import sys\ndef test():\n    assert 'numpy' not in sys.modules\n"
    )
    done = run()
    assert done.returncode == 0 and "= tflite_comparator =" not in done.stdout


def test_a_cases_name_cannot_steer_the_terminal(run, tmp_path):
    (tmp_path / "s.mod.py").write_text(SPEC.replace('"wrong"', r'"wrong\x1b[2J"'))
    done = run("s.mod.py", WRITTEN_ONLY)
    assert outcomes(done)[r"s_wrong\x1b[2J"] == "FAILED"
    assert "\x1b" not in done.stdout
