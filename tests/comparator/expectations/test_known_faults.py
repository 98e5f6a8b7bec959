from argparse import Namespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparator.cli.known_faults import run
from comparator.expectations.case_lists import CaseList, Entry, read_entries
from comparator.expectations.failures import FailureRecord, combined, failure_of, unexpected
from comparator.expectations.known_faults import lists_for
from comparator.reports.json_report import JsonReport
from comparator.result import Culprit
from generators.errors import InputError
from tests.sample_results import plain, written

CULPRITS = st.builds(
    Culprit,
    st.integers(0, 2),
    st.lists(st.integers(0, 3), min_size=1, max_size=2),
    st.lists(st.sampled_from(["ADD", "odml.rms_norm", "my op, at #1; x@y -> z"]), min_size=1, max_size=2),
    model=st.none() | st.just("my model.tflite"),
    largest_error=st.none() | st.floats(0, 1e300),
    wrong_share=st.none() | st.floats(0, 1),
)
RESULTS = st.builds(
    plain, verdict=st.sampled_from(["fault", "crash", "timeout"]), culprits=st.lists(CULPRITS, max_size=3)
)


@given(st.lists(RESULTS, min_size=1, max_size=3))
def test_a_written_line_accepts_the_failures_that_it_was_made_from(tmp_path_factory, results):
    failures = list(map(failure_of, results))
    path = tmp_path_factory.getbasetemp() / "line.txt"
    path.write_text(f"net -> {'; '.join(map(str, combined(failures)))}  # why")
    [entry] = read_entries(path)
    assert (entry.reason, [unexpected(each, entry.failures) for each in failures]) == (
        "why",
        [[]] * len(results),
    )


@given(st.text("a #->\n\x85;", min_size=1))
def test_a_cases_name_stays_one_name(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "name.txt"
    path.write_text(str(Entry(name, "why", path, (FailureRecord.parse("crash"),))))
    [entry] = read_entries(path)
    assert CaseList([entry]).find(name) and (entry.reason, str(*entry.failures)) == ("why", "crash")


def test_a_line_may_leave_out_the_place_and_the_size():
    now = FailureRecord.parse("ADD@3 off by 9 in 100%")
    assert [
        bool(unexpected(now, [FailureRecord.parse(text)])) for text in ("add", "ADD@3", "ADD@4", "MUL")
    ] == [
        0,
        0,
        1,
        1,
    ]


def test_a_line_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "l.txt").write_text("\nnet -> ADD is off\n")
    with pytest.raises(InputError, match=r"l\.txt:2: 'ADD is off' is not a fault"):
        read_entries(tmp_path / "l.txt")


@pytest.mark.parametrize("name", ["xnnpak.txt", "XNNPACK.txt", "xnnpack", "xnnpack.lst"])
def test_a_misnamed_list_is_refused(tmp_path, name):
    for each in ("onert.txt", "README.md", "my.module:Npu.txt"):
        (tmp_path / each).touch()
    assert list(lists_for([tmp_path], "xnnpack")) == []
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"{name}: is named after no runtime"):
        list(lists_for([tmp_path], "xnnpack"))


def off_by(case, error):
    return plain(case, "fault", culprits=[Culprit(0, [0], ["ADD"], largest_error=error)])


def renew(tmp_path, results, output, **more):
    report = written(JsonReport(), results, tmp_path / "r.json")
    return run(
        Namespace(**{"reports": [report], "output": output, "unsupported": False, "dry_run": False} | more)
    )


def test_renewing_keeps_the_fault_of_another_version(tmp_path):
    (path := tmp_path / "npu.txt").write_text(before := "mended -> crash  # before 2.5: aborts\n")
    renew(tmp_path, [plain("mended")], path)
    assert path.read_text() == before


def test_renewing_keeps_reasons_comments_and_the_lines_of_other_cases(tmp_path):
    before = (
        "# ADD\nall_*  # coarse\n\nsome_*  # lost\nmended  # old\nflaky  # varies: heap\nelsewhere  # kept\n"
    )
    (path := tmp_path / "npu.txt").write_text(before)
    results = [off_by("all_1", 1), off_by("all_2", 3), off_by("some_1", 2), plain("some_2"), plain("mended")]
    results += [plain("flaky"), plain("new", "crash"), plain("refused", "unsupported"), plain("bad", "error")]
    renew(tmp_path, results, tmp_path, dry_run=True)
    assert path.read_text() == before
    renew(tmp_path, results, tmp_path)
    assert path.read_text().splitlines() == [
        "# ADD",
        "all_* -> ADD@0 off by 3  # coarse",
        "",
        "some_1 -> ADD@0 off by 2  # lost",
        "flaky  # varies: heap",
        "elsewhere  # kept",
        "new -> crash",
    ]
    renew(tmp_path, results, path, unsupported=True)
    assert path.read_text().endswith("new -> crash\nrefused -> unsupported\n")


@pytest.mark.parametrize(
    ("candidates", "output", "said"),
    [
        ("ab", "list.txt", "for one runtime"),
        ("a", "r.json", "ends in .txt"),
        (["cmd:./x"], "new", "name the list"),
    ],
)
def test_a_list_is_not_written_where_it_does_not_belong(tmp_path, candidates, output, said):
    with pytest.raises(InputError, match=said):
        renew(tmp_path, [plain(verdict="crash", candidate=name) for name in candidates], tmp_path / output)
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]
