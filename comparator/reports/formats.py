"""The report files that a run can write. A format is a row here and a `Report` in a module of its own."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from generators.errors import InputError

if TYPE_CHECKING:
    from comparator.reports.report import Report, Summary
    from comparator.result import Result
    from golden.files.guard import OutputFile


class Format(NamedTuple):
    report: str
    help: str
    signature: bytes
    """A regular expression that finds an earlier report of this format, which alone a new one may replace."""


FORMATS = {
    "json": Format(
        "comparator.reports.json_report:JsonReport",
        "every result, as strict JSON",
        rb'\A(\xef\xbb\xbf)?\s*\{\s*"format": ?\d+,(?!\s*"models").*"results": ?\[',
    ),
    "junit": Format(
        "comparator.reports.junit:JunitReport", "JUnit XML, for CI", rb"\A[^<]{0,9}(<\?.*?>)?\s*<testsuite"
    ),
    "html": Format(
        "comparator.reports.html.page:HtmlReport",
        "one page with plots, which works offline",
        rb"\A<!doctype html>.*tflite_comparator</title>",
    ),
    "markdown": Format(
        "comparator.reports.markdown:MarkdownReport",
        "the conformance matrix",
        rb"\nWritten by `tflite_comparator --markdown`",
    ),
    "model-explorer": Format(
        "comparator.reports.model_explorer:ModelExplorerReport",
        "each operator's error, as custom node data for Model Explorer",
        rb'\A\{\s*"[^\n]*": \{\s*"name": "[^\n]*\(tflite_comparator\)",\s*"results"',
    ),
}
STANDARD_OUTPUT = Path("-")


class ReportFiles:
    """The reports that were asked for, by format. A bad path is refused before any work is done."""

    def __init__(self, paths: Mapping[str, Path], inputs: Iterable[Path]) -> None:
        self._reports: list[tuple[Report, OutputFile | None]] = []
        if not paths:
            return
        from golden.files.guard import FileKind, Guard, head_matches

        if sum(map(is_standard_output, paths.values())) > 1:
            raise InputError("only one report can go to the standard output")
        guard = Guard(inputs)
        for name, path in paths.items():
            kind, file = FileKind(f"the --{name} report", head_matches(FORMATS[name].signature)), None
            if not is_standard_output(path):
                file = guard.claim(path, kind)
                if not path.parent.is_dir():
                    raise InputError(f"{path}: cannot write {kind.name}: No such file or directory")
            from pkgutil import resolve_name

            self._reports.append((resolve_name(FORMATS[name].report)(), file))

    def add(self, result: Result) -> None:
        for report, _ in self._reports:
            report.add(result)

    def write(self, summary: Summary) -> None:
        """One report that cannot be written does not cost the others."""
        problems = []
        for report, file in self._reports:
            write = partial(_write, report, summary)
            try:
                if file:
                    file.write(write)
                else:
                    sys.stdout.flush()
                    write(sys.stdout.buffer)
            except BrokenPipeError:
                continue
            except InputError as error:
                problems.append(f"cannot write the report {error}")
        if problems:
            raise InputError("; ".join(problems))


def is_standard_output(path: Path) -> bool:
    from golden.files.replacing import is_same_file

    return path == STANDARD_OUTPUT or (path != Path(os.devnull) and is_same_file(path, Path("/dev/stdout")))


def _write(report: Report, summary: Summary, file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, "utf-8")
    try:
        report.write(summary, text)
    finally:
        text.detach()
