"""Faults that show only on a model that has run before."""

import numpy as np
import pytest

from comparator.runtimes.runner import runner
from tests.comparator.verdict import candidates, faulty
from tests.language_models import tiny_llama
from tests.sample_models import chain, small_cnn

RESIZABLE = chain(["SIN", "NEG"], (-1, 8))
IMAGE = [np.random.default_rng(0).standard_normal((1, 12, 12, 3), np.float32)]


@pytest.mark.parametrize(
    "candidate",
    [
        faulty.FirstOutputForEver,
        faulty.NeverClearsAccumulators,
        faulty.WrongOnTheFirstRun,
        faulty.RefusesASecondRun,
    ],
)
@pytest.mark.parametrize("inputs", [None, IMAGE], ids=["drawn", "given"])
def test_an_answer_that_depends_on_earlier_runs_is_a_fault(verdict_on, candidate, inputs):
    result = verdict_on(small_cnn(), candidate, inputs)
    assert result.verdict == "fault"
    assert any(
        words in " ".join([result.message, *result.notes])
        for words in ("earlier runs", "two answers", "ran before")
    )


def test_a_stale_answer_is_no_operators_fault(verdict_on):
    assert verdict_on(small_cnn(), faulty.FirstOutputForEver).culprits == []


def test_wrong_once_resized_after_a_run(verdict_on):
    result = verdict_on(RESIZABLE, faulty.WrongOnceResized)
    assert (result.verdict, result.culprit) == ("fault", None)
    assert "earlier runs" in result.message


@pytest.mark.parametrize("candidate", [faulty.AbortsEveryFourthRun, faulty.AbortsEverySeventhRun])
@pytest.mark.parametrize("runs", [1, 3])
def test_a_rare_death_is_a_crash(verdict_on, candidate, runs):
    assert [verdict_on(small_cnn(), candidate, runs=runs).verdict for _ in range(2)] == ["crash"] * 2


def test_a_death_while_a_language_models_steps_are_drawn_is_a_crash(verdict_on, monkeypatch, tmp_path):
    monkeypatch.setenv("HAS_DIED", str(tmp_path / "has died"))
    assert verdict_on(tiny_llama(), faulty.FailsOnce, outputs_only=True).verdict == "crash"


def test_an_exception_on_a_resized_input_is_a_crash_that_says_what_to_do(verdict_on):
    result = verdict_on(RESIZABLE, faulty.RaisesWhenResized)
    assert result.verdict == "crash"
    assert "NotImplementedError" in result.message and "fixed_shapes=True" in result.message
    refusing = verdict_on(RESIZABLE, faulty.RefusesWhenResized)
    assert refusing.verdict == "match" and "only the declared input shapes were checked" in refusing.notes[0]
    assert verdict_on(RESIZABLE, faulty.DeclaresFixedShapes).verdict == "match"


def test_one_wrong_answer_among_right_ones_is_a_fault(verdict_on):
    assert verdict_on(small_cnn(), candidates.Flaky).verdict == "fault"
    assert any("two answers" in note for note in verdict_on(small_cnn(), candidates.Noisy).notes)


def test_a_death_on_a_derived_model_alone_is_told_and_fails_nothing(verdict_on, seed_fault):
    seed_fault("bias_dropped", "no such tensor")
    result = verdict_on(small_cnn(), candidates.OutOfMemoryWhenExposed)
    assert result.verdict == "match" and "derived from yours" in result.notes[0]


def test_threads_are_for_the_candidate_alone(verdict_on, monkeypatch):
    monkeypatch.setenv("NUM_THREADS", "2")
    name = f"{faulty.__name__}:WrongWithTwoThreads"
    assert verdict_on(chain(["SIN"]), name, reference=name, outputs_only=True).verdict == "fault"


@pytest.mark.parametrize(("candidate", "most"), [(candidates.Healthy, 7), (faulty.EightOutputsAtMost, 13)])
def test_each_model_is_loaded_once(verdict_on, candidate, most):
    """A chain has five different bands. Eight outputs at a time, it takes eight parts and a few refusals."""
    own = runner(f"{candidate.__module__}:{candidate.__name__}")
    before = own.loads
    result = verdict_on(chain(["SIN", "NEG"] * 32), candidate)
    assert (result.verdict, result.coverage.exact) == ("match", 64)
    assert own.loads - before <= most


def test_a_tiny_case_gets_its_three_runs_in_one_request(verdict_on):
    assert verdict_on(chain(["SIN"], (1, 8)), "xnnpack", [np.ones((1, 8), np.float32)]).candidate_runs == 1


@pytest.mark.parametrize("failing_run", [1, 2, 3])
@pytest.mark.parametrize(
    ("failure", "verdict"), [("abort", "crash"), ("raise", "crash"), ("hang", "timeout")]
)
def test_a_failure_in_any_of_the_three_counts_though_it_never_comes_back(
    verdict_on, monkeypatch, tmp_path, failing_run, failure, verdict
):
    monkeypatch.setenv("FAILS", f"{failure} {failing_run} {tmp_path / 'failed'}")
    timeout = 1 if failure == "hang" else 60
    assert verdict_on(small_cnn(), faulty.FailsInOneRun, IMAGE, timeout=timeout).verdict == verdict


@pytest.mark.parametrize("failure", ["refuse", "limit"])
@pytest.mark.parametrize(("failing_run", "verdict"), [(1, "unsupported"), (2, "match")])
def test_only_a_refusal_of_the_given_inputs_makes_a_case_unsupported(
    verdict_on, monkeypatch, tmp_path, failure, failing_run, verdict
):
    monkeypatch.setenv("FAILS", f"{failure} {failing_run} {tmp_path / 'failed'}")
    assert verdict_on(small_cnn(), faulty.FailsInOneRun, IMAGE).verdict == verdict


def test_a_runtime_that_is_too_slow_for_three_runs_in_one_request_has_not_hung(verdict_on):
    inputs = [np.ones((1, 8), np.float32)]
    assert verdict_on(chain(["SIN"], (1, 8)), faulty.TakesASecond, inputs, timeout=2.95).verdict == "match"
