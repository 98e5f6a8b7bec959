import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from comparator import compare
from comparator.cli.main import main
from comparator.fuzzing.causes import Cause
from comparator.result import Verdict

FAULTY = "tests.comparator.fuzzing.faulty:IgnoresSomeOptions"
ROOT = Path(__file__).parents[3]


def words(folder, candidate, *options):
    return ["fuzz", "--candidate", candidate, "-o", str(folder), "--json", f"{folder}.json", *options]


def fuzz(folder, candidate, *options):
    code = main(words(folder, candidate, *options))
    return code, json.loads(Path(f"{folder}.json").read_text())


def test_seeded_faults_are_found_once_each_and_reduced(tmp_path):
    code, summary = fuzz(tmp_path / "found", FAULTY, "--count", "150", "-j", "1")
    assert code == 255
    for builtin, trait in (("CUMSUM", "reverse"), ("CONV_2D", "fused_activation_function")):
        [finding] = [
            each for each in summary["findings"] if each["operators"] == [builtin] and not each["non_finite"]
        ]
        assert finding["traits"] == [trait]
        assert compare(finding["package"], FAULTY).verdict == "fault"
        assert compare(finding["package"], "litert-ref").verdict.passed


def test_a_seed_repeats_a_run_whatever_the_number_of_processes(tmp_path):
    def run(jobs):
        summary = fuzz(tmp_path / jobs, FAULTY, "--count", "80", "--seed", "7", "-j", jobs)[1]
        models = {path.name: path.read_bytes() for path in (tmp_path / jobs).glob("*/*.tflite")}
        return summary["verdicts"], summary["coverage"], models

    alone = run("1")
    assert alone[2]
    assert run("3") == alone


def test_exact_arithmetic_has_no_finding(tmp_path, capsys):
    code, summary = fuzz(tmp_path / "found", "numpy", "--count", "150", "-j", "1")
    assert (code, summary["graphs"], summary["findings"]) == (0, 150, [])
    assert capsys.readouterr().out.endswith("PASSED\n")


def test_the_known_faults_of_the_reference_are_told_apart(tmp_path):
    findings = fuzz(tmp_path / "found", "litert-ref", "--count", "400", "-j", "1")[1]["findings"]
    known = {operator for each in findings if each["known"] for operator in each["operators"]}
    assert known & {"DIV", "LOCAL_RESPONSE_NORMALIZATION", "QUANTIZE"}


def test_a_candidate_that_refuses_everything_does_not_pass(tmp_path):
    code, summary = fuzz(
        tmp_path / "found", "cmd:sh -c 'exit 77' {model} {input} {output}", "--count", "2", "--operators", "1"
    )
    assert (code, summary["verdicts"]) == (3, {"unsupported": 2})


def test_an_interrupted_run_keeps_its_findings_and_prints_the_summary(tmp_path):
    command = [
        sys.executable,
        "-m",
        "comparator",
        *words(tmp_path / "found", FAULTY, "--seconds", "300", "-j", "2"),
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=ROOT
    ) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        rest, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, "")
    assert "fault in" in first and "Coverage:" in rest
    assert list((tmp_path / "found").glob("*/metadata/tc/expected.h5"))


@pytest.mark.parametrize(
    "options", [("--count", "0"), ("--seconds", "nan"), ("--operators", "21"), ("-j", "0")]
)
def test_bad_options_are_refused(tmp_path, capsys, options):
    assert main(words(tmp_path / "found", "xnnpack", *options)) == 2
    assert "must be above 0" in capsys.readouterr().err


def test_a_finding_explains_failures_that_have_all_that_it_needs():
    def cause(arithmetic, *conditions):
        return Cause(Verdict.FAULT, ("CONV_2D",), arithmetic, frozenset(conditions))

    assert cause("float", "groups").explains(cause("8-bit", "groups", "stride"))
    assert not cause("float", "groups").explains(cause("float", "stride"))
    assert not cause("float").explains(cause("8-bit"))
    assert not cause("float", "NaN").explains(cause("float"))


def test_the_summary_replaces_an_earlier_one_and_no_other_file(tmp_path):
    assert [fuzz(tmp_path / "found", "xnnpack", "--count", "1", "-j", "1")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "found.json").write_text('{"mine": 1}')
    assert fuzz(tmp_path / "found", "xnnpack", "--count", "1") == (2, {"mine": 1})
