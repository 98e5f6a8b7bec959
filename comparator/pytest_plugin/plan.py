"""What the options ask of one pytest run."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import pytest

from comparator.expectations.case_lists import CaseList, read_entries, smoke_list_of
from comparator.expectations.known_faults import lists_for, misnamed_lists
from comparator.pytest_plugin.bundling import BundledItems
from comparator.pytest_plugin.options import KNOWN_FAULTS_SETTING, given_options, spelling
from comparator.reports.terminal import harmless
from comparator.result import Result
from comparator.runtimes.device_lock import PARALLEL_COMMANDS
from comparator.runtimes.runner import runner
from comparator.settings import DEFAULT_CANDIDATE, RUNTIME_VARIABLES, check_bundle, settings_from_environment
from comparator.verdict import judge
from generators.case import Case
from generators.errors import InputError
from generators.language import SpecOptions

_SETTINGS = {
    "--reference": "reference",
    "--seed": "seed",
    "--runs": "runs",
    "--profile": "profile",
    "--kernels": "kernels",
    "--rule": "rule",
    "--atol": "atol",
    "--rtol": "rtol",
    "--precision": "precision",
    "--outputs-only": "outputs_only",
    "--run-timeout": "timeout",
}
_NOT_REPEATED = ("--candidate", "--skip-list", "--known-faults", "--bundle")


class Plan:
    def __init__(self, config: pytest.Config) -> None:
        self._options = options = given_options(config)
        self._config, self._folder = config, config.invocation_params.dir
        self._bundle = options.get("--bundle", 1)
        check_bundle(self._bundle)
        self._bundled: dict[str, BundledItems] = {}
        self._smoke_lists: dict[Path, CaseList] = {}
        self._smoke_tiers: dict[Path, CaseList | None] = {}
        self.fails_unsupported = "--fail-unsupported" in options
        self.unreachable: set[str] = set()
        """The candidates whose link stays down."""
        self.settings = settings_from_environment(
            **{name: options[flag] for flag, name in _SETTINGS.items() if flag in options}
        )
        self.candidates: list[str] = list(dict.fromkeys(options.get("--candidate", [DEFAULT_CANDIDATE])))
        self._idle_runners = [runner(self.settings.reference, "reference"), *map(runner, self.candidates)]
        if "--parallel-commands" in options:
            environment = pytest.MonkeyPatch()
            environment.setenv(PARALLEL_COMMANDS, "1")
            config.add_cleanup(environment.undo)
        self.spec_options = SpecOptions(
            implicit_variations="--no-implicit-variations" not in options,
            dynamic_inputs="--dynamic-inputs" in options,
            dynamic_outputs="--dynamic-outputs" in options,
        )
        self.skip_list = CaseList(each for path in self._paths("--skip-list") for each in read_entries(path))
        self._lists = [*config.getini(KNOWN_FAULTS_SETTING), *self._paths("--known-faults")]
        self.known_faults = {name: self._known_faults_of(name) for name in self.candidates}

    def _known_faults_of(self, candidate: str) -> CaseList:
        entries = (each for path in lists_for(self._lists, candidate) for each in read_entries(path))
        return CaseList(
            each for each in entries if not each.names_version or each.applies_to(runner(candidate).version)
        )

    def judge(self, item: pytest.Item, case: Case, candidate: str) -> Result:
        if self._bundle == 1:
            return judge(case, candidate, self.settings)
        if candidate not in self._bundled:
            workers = getattr(self._config, "workerinput", {}).get("workercount", 1)
            self._bundled[candidate] = BundledItems(
                item.session.items, workers, candidate, self.settings, self._bundle
            )
        return self._bundled[candidate].judge(item, case)

    def smoke_tier(self, target: Path) -> CaseList | None:
        if target not in self._smoke_tiers:
            if (path := smoke_list_of(target)) and path not in self._smoke_lists:
                self._smoke_lists[path] = CaseList(read_entries(path))
            self._smoke_tiers[target] = self._smoke_lists[path] if path else None
        return self._smoke_tiers[target]

    def notices(self) -> Iterator[str]:
        """What the summary must say of this run's set-up."""
        if notice := self.settings.tolerance_notice:
            yield notice
        for folder in filter(Path.is_dir, self._lists):
            yield from (
                harmless(f"{path}: not read, as it is named after no runtime")
                for path in misnamed_lists(folder)
            )

    def warm_up(self) -> None:
        """Let the runtimes load while the specs do."""
        while self._idle_runners:
            self._idle_runners.pop().warm_up()

    def command(self, target: Path, case: str | None, candidate: str) -> str:
        """What runs one case again."""
        shown = target.relative_to(self._folder) if target.is_relative_to(self._folder) else target
        words = ["pytest", f"{shown}::{case}" if case else str(shown), f"--candidate={candidate}"]
        for flag, value in self._options.items():
            if flag not in _NOT_REPEATED:
                name, values = spelling(self._config, flag), value if isinstance(value, list) else [value]
                words += [name if each is True else f"{name}={each}" for each in values]
        variables = (name for name in ("TOLERANCE", *RUNTIME_VARIABLES) if name in os.environ)
        return "".join(f"{name}={shlex.quote(os.environ[name])} " for name in variables) + shlex.join(words)

    def _paths(self, flag: str) -> list[Path]:
        return [self._folder / os.path.expanduser(path) for path in self._options.get(flag, ())]


_PLAN = pytest.StashKey[Plan]()


def plan_of(config: pytest.Config) -> Plan:
    if _PLAN not in config.stash:
        try:
            config.stash[_PLAN] = Plan(config)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
    return config.stash[_PLAN]
