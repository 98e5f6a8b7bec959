"""A large model's next run goes on while the last is checked. That changes no verdict, and adds no run."""

import numpy as np
import pytest

from comparator.runtimes.runner import RunFailed, Runner
from comparator.verdict import nodes
from comparator.verdict.candidate import Candidate, LiveCandidate
from tests.comparator.runtimes.test_runner import REFUSE, SCRIPTED, SEGFAULT, asking
from tests.comparator.verdict import candidates
from tests.comparator.verdict.crafted import one_operator
from tests.language_models import tiny_llama
from tests.sample_models import small_cnn

GRAPH = one_operator("ABS", [np.zeros(3, np.float32)])


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(nodes, "_LARGE_WEIGHTS", 0)


@pytest.mark.parametrize("action", [REFUSE, SEGFAULT])
def test_the_failure_of_a_begun_run_is_its_own_and_not_that_of_one_that_overtakes_it(action):
    candidate, failing = LiveCandidate(Runner(SCRIPTED), 60), asking(action)
    candidate.begin(GRAPH, failing)
    assert candidate.run(GRAPH, asking())
    with pytest.raises(RunFailed):
        candidate.run(GRAPH, failing)
    assert candidate.runs == 2


def test_a_begun_run_answers_once_and_only_for_its_own_inputs():
    candidate, first, second = LiveCandidate(Runner("litert-opt"), 60), asking(-1), asking(-2)
    candidate.begin(GRAPH, first)
    assert [candidate.run(GRAPH, each)[0][0][0] for each in (second, first, first)] == [2, 1, 1]
    assert candidate.runs == 3


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize(
    ("model", "candidate", "fault"),
    [
        (small_cnn, "xnnpack", None),
        (tiny_llama, "xnnpack", None),
        (small_cnn, candidates.OutOfMemoryWhenExposed, ("channel_dropped", "t2")),
        (small_cnn, candidates.Seeded, ("channel_dropped", "t2")),
        (small_cnn, candidates.Seeded, ("channel_dropped", "t2", ("t1",))),
        (lambda: small_cnn("int8"), candidates.Seeded, ("rounds_down", "t6")),
    ],
)
def test_the_result_is_that_of_one_run_after_another(
    verdict_on, seed_fault, monkeypatch, model, candidate, fault
):
    if fault:
        seed_fault(*fault)
    overlapped = verdict_on(model(), candidate)
    monkeypatch.setattr(LiveCandidate, "begin", Candidate.begin)
    assert overlapped == verdict_on(model(), candidate)
    assert overlapped.verdict.passed == (fault is None)


@pytest.mark.usefixtures("large")
def test_the_later_sets_and_every_band_are_begun_early(verdict_on, monkeypatch):
    early, start = [], Runner.start

    def recorded(runner, graph, invocations, timeout, is_early=False):
        early.extend([is_early] * (runner.name == "xnnpack"))
        start(runner, graph, invocations, timeout, is_early)

    monkeypatch.setattr(Runner, "start", recorded)
    assert verdict_on(small_cnn(), "xnnpack").verdict.passed
    assert early == [False] * 5 + [True] * 5
