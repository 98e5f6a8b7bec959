"""Specs and packages as pytest's collectors."""

from collections.abc import Callable, Iterator
from functools import partial

import pytest

from comparator.blas import one_thread
from comparator.pytest_plugin.items import CaseItem
from comparator.pytest_plugin.plan import plan_of
from comparator.reports.terminal import harmless
from comparator.targets import is_spec, stem_of
from generators.case import Case
from generators.errors import InputError
from generators.language import load_spec


class SpecFile(pytest.File):
    def collect(self) -> Iterator[CaseItem]:
        plan = plan_of(self.config)
        if not self.config.getoption("collectonly"):
            plan.warm_up()
        try:
            with one_thread():
                cases = load_spec(self.path, plan.spec_options)
        except InputError as error:
            raise self.CollectError(harmless(str(error))) from None
        for case in cases:
            yield from _items(self, case.name, case.written_name, case.build)


class PackageZip(pytest.File):
    def collect(self) -> Iterator[CaseItem]:
        return _package_items(self)


class PackageFolder(pytest.Directory):
    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        yield from _package_items(self)
        for path in sorted(self.path.iterdir()):
            if self.ihook.pytest_ignore_collect(collection_path=path, config=self.config):
                continue
            if not path.is_dir():
                if is_spec(path) or path.suffix.lower() == ".zip":
                    yield from self.ihook.pytest_collect_file(file_path=path, parent=self)
            elif path.name != "metadata" and (
                inner := self.ihook.pytest_collect_directory(path=path, parent=self)
            ):
                yield inner


def _package_items(package: pytest.Collector) -> Iterator[CaseItem]:
    from golden.package import read_golden_case

    name = stem_of(package.path)
    return _items(package, name, name, partial(read_golden_case, package.path))


def _items(
    parent: pytest.Collector, name: str, written_name: str, build: Callable[[], Case]
) -> Iterator[CaseItem]:
    plan = plan_of(parent.config)
    smoke = plan.smoke_tier(parent.path)
    for candidate in plan.candidates:
        item = CaseItem.from_parent(
            parent,
            name=harmless(name if len(plan.candidates) == 1 else f"{name}[{candidate}]"),
            build=build,
            candidate=candidate,
            selector=harmless(name) if isinstance(parent, SpecFile) else None,
        )
        item.listed = plan.skip_list.find(name) or plan.skip_list.find(written_name)
        faults = plan.known_faults[candidate]
        if fault := faults.find(name):
            item.expect_fault(fault, is_variation=False)
        elif fault := faults.find(written_name):
            item.expect_fault(fault, is_variation=True)
        if smoke and smoke.find(name):
            item.add_marker("smoke")
        yield item
