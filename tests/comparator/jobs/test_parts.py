import pytest

from comparator.api import compare_many
from comparator.expectations.failures import FailureRecord, failure_of, unexpected

SPEC = """
from generators.suite import Examples, builtin, data

def case(name, *layers):
    coming = iter(layers)

    def layer(_):
        op, size = next(coming)
        return builtin(op)(data("float32", (size,)))

    Examples(Example).mixed(name, "float32", layer, len(layers))
"""


@pytest.fixture
def judged(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAFFIC", str(tmp_path / "traffic"))

    def judged(engine, *layers, **options):
        (path := tmp_path / "s.mod.py").write_text(f"{SPEC}case('x', *{layers})")
        [result] = compare_many(path, f"tests.comparator.jobs.engines:{engine}", **options)
        return result

    return judged


def test_a_refused_layer_hides_no_fault(judged):
    result = judged("Troubled", ("FLOOR", 5), ("ABS", 9), ("ABS", 3), ("NEG", 7), ("NEG", 2))
    assert result.verdict == "fault" and result.message.startswith("operator 3 (NEG) is wrong")
    assert [each.operators for each in result.culprits] == [[3]] and result.subject == ("NEG", "float32")
    assert [each.name for each in result.tensors if not each.matched] == [result.culprit.outputs[0].name]
    assert (result.coverage.exact, result.coverage.wrong) == (3, 1)


def test_a_case_with_a_refused_layer_does_not_pass_and_says_what_was_judged(judged):
    result = judged("Troubled", ("ABS", 9), ("FLOOR", 5), ("ABS", 3))
    assert result.verdict == "unsupported" and "at operator 1 (FLOOR)" in result.message
    assert "2 match, 1 unsupported" in result.message


def test_a_known_crash_hides_no_fault(judged):
    known = [FailureRecord.parse("crash at ABS@0")]
    assert not unexpected(failure_of(judged("Troubled", ("ABS", 13), ("ABS", 2), ("NEG", 8))), known)
    result = judged("Troubled", ("ABS", 13), ("ABS", 2), ("NEG", 7))
    assert result.verdict == "crash" and unexpected(failure_of(result), known) == ["NEG@2 in 100% is new"]


def test_an_engine_with_few_outputs_gets_every_layer_checked(judged):
    result = judged("FewOutputs", *[("ABS", size) for size in range(1, 31)])
    assert result.verdict == "match" and result.coverage.exact == 30
    assert sorted(each.operator for each in result.layers) == list(range(30))


def test_a_kind_that_the_engine_lacks_is_given_up(judged, tmp_path):
    result = judged("Troubled", *[("FLOOR", size) for size in range(1, 61)])
    assert result.verdict == "unsupported" and "3 unsupported, 57 not tried" in result.message
    assert (tmp_path / "traffic").read_text().count("L") < 15


def test_a_hang_ends_its_kind_and_the_other_kinds_are_judged(judged):
    result = judged("Hangs", ("ABS", 30), ("ABS", 40), ("ABS", 50), ("ABS", 2), ("NEG", 99), timeout=1)
    assert result.verdict == "timeout" and "2 match, 1 timeout, 2 not tried" in result.message
