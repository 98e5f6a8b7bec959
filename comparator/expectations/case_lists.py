"""Lists of cases: ONE's nnapi_gtest.skip.* files, a runtime's known faults, and a smoke tier."""

import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from comparator.expectations.failures import FailureRecord
from generators.errors import InputError

SMOKE_LIST = "smoke.txt"
_GTEST_SUITE = "GeneratedTests."
_CONDITIONS = re.compile(r"(?:(before|since) +(\d+(?:\.\d+)*): *)?(varies:)?", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)#")
_ARROW = re.compile(r"\s+->")
# In a case's name these would end the line or the name, so a glob's ? stands for each.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]|^[\s#]|\s(?=#|->|$)")


class Entry(NamedTuple):
    pattern: str
    reason: str
    path: Path
    failures: tuple[FailureRecord, ...] = ()
    """How a known fault shows. With none, any fault, crash or timeout is taken for it."""

    @property
    def varies(self) -> bool:
        """The fault comes and goes from run to run."""
        return bool(self._conditions[2])

    @property
    def names_version(self) -> bool:
        return bool(self._conditions[0])

    def applies_to(self, version: str) -> bool:
        """A reason may start with `before 2.5:` or `since 2.5:`. Both apply if the version has no number."""
        word, limit, _ = self._conditions
        if not (word and (found := re.search(r"\d+(\.\d+)*", version))):
            return True
        own, other = ([*map(int, each.split("."))] for each in (found[0], limit))
        return (own + [0] * len(other) < other) == (word.lower() == "before")

    @property
    def _conditions(self) -> tuple[str, ...]:
        found = _CONDITIONS.match(self.reason)
        assert found
        return found.groups("")

    def __str__(self) -> str:
        failures = f" -> {'; '.join(map(str, self.failures))}" if self.failures else ""
        return _UNWRITABLE.sub("?", self.pattern) + failures + (f"  # {self.reason}" if self.reason else "")


def read_lines(path: Path) -> list[Entry | str]:
    """A line is `NAME_OR_GLOB [-> FAILURE] [# a reason]`. Blank lines and comments stay text."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not a list of cases in UTF-8") from None
    lines: list[Entry | str] = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            lines.append(_entry(line, path) or line)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    return lines


def _entry(line: str, path: Path) -> Entry | None:
    listed, *reason = (part.strip() for part in _COMMENT.split(line, maxsplit=1))
    if not listed:
        return None
    pattern, *rest = _ARROW.split(listed, maxsplit=1)
    failures = (
        FailureRecord.parse(" ".join(each.split())) for each in "".join(rest).split(";") if each.strip()
    )
    return Entry(pattern.removeprefix(_GTEST_SUITE), "".join(reason), path, tuple(failures))


def read_entries(path: Path) -> list[Entry]:
    return [line for line in read_lines(path) if isinstance(line, Entry)]


class CaseList:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_name = {entry.pattern: entry for entry in entries}
        self._globs = [entry for entry in self._by_name.values() if re.search(r"[*?[]", entry.pattern)]
        alternatives = (f"(?P<_{i}>{fnmatch.translate(each.pattern)})" for i, each in enumerate(self._globs))
        self._any_glob = re.compile("|".join(alternatives))

    def find(self, name: str) -> Entry | None:
        """The entry with this very name, or else the first glob that matches it."""
        if name in self._by_name:
            return self._by_name[name]
        match = self._any_glob.match(name)
        return self._globs[int(match.lastgroup[1:])] if match and match.lastgroup else None


def smoke_list_of(target: Path) -> Path | None:
    """The nearest one beside or above the target."""
    return next(
        filter(os.path.isfile, (each / SMOKE_LIST for each in Path(os.path.abspath(target)).parents)), None
    )


def smoke_tiers(targets: Iterable[Path]) -> dict[Path, CaseList]:
    lists: dict[Path, CaseList] = {}
    tiers = {}
    for target in targets:
        if (path := smoke_list_of(target)) is None:
            raise InputError(
                f"{target}: --smoke needs a list of cases, {SMOKE_LIST}, in its folder or one above"
            )
        tiers[target] = lists[path] = lists.get(path) or CaseList(read_entries(path))
    return tiers
