"""Finds a runtime's lists of known faults, and renews them from results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from comparator.expectations.case_lists import CaseList, Entry
from comparator.expectations.failures import FailureRecord, combined, failure_of
from comparator.result import Result, Verdict
from generators.errors import InputError

SUFFIX = ".txt"


def list_in(folder: Path, candidate: str) -> Path:
    if "/" in candidate:
        raise InputError(f"{folder}: no file can be named after {candidate!r}; name the list itself")
    return folder / f"{candidate}{SUFFIX}"


def lists_for(paths: Iterable[Path], candidate: str) -> Iterator[Path]:
    """Each path is a list, or a folder with a list for each runtime."""
    for path in paths:
        if not path.is_dir():
            yield path
        elif own := [each for each in path.iterdir() if each.name == candidate + SUFFIX]:
            yield from own
        elif stray := misnamed_lists(path):
            raise InputError(
                f"{stray[0]}: is named after no runtime, and {candidate} has no list in that folder; "
                f"a list's name is that of its runtime and {SUFFIX}"
            )


def misnamed_lists(folder: Path) -> list[Path]:
    from comparator.runtimes.registry import available

    runtimes = {listing.name for listing in available()}
    return [
        path
        for path in sorted(folder.iterdir())
        if path.is_file()
        and not path.name.upper().startswith((".", "README", "LICENSE"))
        and path.suffix not in (".md", ".py")
        and not (path.suffix == SUFFIX and (path.stem in runtimes or ":" in path.stem))
    ]


def renewed(
    lines: Sequence[Entry | str], results: Iterable[Result], path: Path, with_unsupported: bool
) -> list[Entry | str]:
    """A list that fits one runtime's results. Comments, reasons and the lines of other cases stay."""
    known = CaseList(line for line in lines if isinstance(line, Entry))
    covered: dict[Entry | None, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        # A list goes by a case's own name, without the label that tells specs of one name apart.
        name = result.case.rpartition("::")[2]
        covered[known.find(name)][name].append(result)
    renewal: list[Entry | str] = []
    for line in lines:
        if isinstance(line, Entry) and line in covered:
            renewal += _renewed_entry(line, covered[line], with_unsupported)
        else:
            renewal.append(line)
    for name, own in covered[None].items():
        if failures := _failures(own, with_unsupported):
            renewal.append(Entry(name, "", path, failures))
    return renewal


def _renewed_entry(entry: Entry, cases: dict[str, list[Result]], with_unsupported: bool) -> list[Entry]:
    with_unsupported |= any(each.verdict is Verdict.UNSUPPORTED for each in entry.failures)
    failing = {name: found for name, own in cases.items() if (found := _failures(own, with_unsupported))}
    failures = [each for found in failing.values() for each in found]
    if entry.varies or entry.names_version:
        # One run cannot tell how large such a fault gets, or on which versions, so its line only ever widens.
        return [entry._replace(failures=combined([*entry.failures, *failures])) if entry.failures else entry]
    mended = [name for name, own in cases.items() if all(each.verdict.passed for each in own)]
    if not mended:
        return [entry._replace(failures=combined(failures) or entry.failures)]
    # A glob that also matches cases that pass gives way to the names of the others.
    return [
        entry._replace(pattern=name, failures=failing.get(name, entry.failures))
        for name in cases
        if name not in mended
    ]


def _failures(results: Iterable[Result], with_unsupported: bool) -> tuple[FailureRecord, ...]:
    return combined(
        failure_of(each)
        for each in results
        if each.verdict.exit_code == 255 or (with_unsupported and each.verdict is Verdict.UNSUPPORTED)
    )
