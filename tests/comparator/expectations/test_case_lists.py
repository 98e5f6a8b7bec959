import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparator.expectations.case_lists import CaseList, Entry, read_entries
from generators.errors import InputError

NAMES = st.text("abé_01", min_size=1, max_size=5)
BLANKS = st.text(" \t", max_size=2)
REASONS = st.text("ab #:*", max_size=8).map(str.strip)


@st.composite
def lines(draw):
    """A line as someone might write it, and the name and reason that it holds."""
    name, reason = draw(st.just("") | NAMES), draw(REASONS)
    suite = draw(st.sampled_from(["", "GeneratedTests."])) if name else ""
    comment = f" #{draw(BLANKS)}{reason}" if reason else ""
    return f"{draw(BLANKS)}{suite}{name}{comment}{draw(BLANKS)}", name, reason


@given(st.lists(lines()), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_a_list_reads_alike_however_it_is_saved(tmp_path_factory, written, newline, encoding):
    path = tmp_path_factory.getbasetemp() / "list.txt"
    path.write_bytes(newline.join(line for line, _, _ in written).encode(encoding))
    assert [entry[:2] for entry in read_entries(path)] == [
        (name, reason) for _, name, reason in written if name
    ]


@given(st.lists(st.text("ab*?[]!.", min_size=1, max_size=5)), st.text("ab[].", max_size=4))
def test_a_name_finds_its_own_entry_or_the_first_glob(patterns, name):
    found = CaseList(Entry(pattern, "", None) for pattern in patterns).find(name)
    matching = [name] if name in patterns else [each for each in patterns if fnmatch.fnmatchcase(name, each)]
    assert (found and found.pattern) == next(iter(matching), None)


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("a".encode("utf-16"), "UTF-8")])
def test_a_list_that_cannot_be_read_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"list\.txt: .*{cause}"):
        read_entries(tmp_path / "list.txt")


@pytest.mark.parametrize(
    ("reason", "versions", "others"),
    [
        ("before 2.5: lost", ["2.4.1", "2", "1.30", "unknown"], ["2.5", "2.5.1", "2.10.0", "v3"]),
        ("Since 2.5.0: varies: lost", ["2.5", "2.5.0rc1", "10.0", "unknown"], ["2.4.9"]),
        ("lost before 2.5: twice", ["2.4", "2.6"], []),
    ],
)
def test_a_line_may_hold_for_some_versions_only(reason, versions, others):
    entry = Entry("case", reason, None)
    assert list(filter(entry.applies_to, versions + others)) == versions
    assert entry.varies == ("varies" in reason)
