"""How many wrong kernels a set of cases catches. Each is wrong only under a condition, as real ones are.

python -m benchmarks.mutation specs FOLDER [--only LIST] [--held-out]
python -m benchmarks.mutation fuzz [--cpu-seconds 120] [--seed 1] [--held-out]

A mutant is caught when the verdict on some case is `fault` with it, and a pass without it.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.mutants.catalogue import HELD_OUT, KINDS, MUTANTS
from benchmarks.mutants.runtime import NAME, VARIABLE, run_graph
from comparator.expectations.case_lists import CaseList, read_entries
from comparator.fuzzing.batches import FuzzPlan, judge_batch
from comparator.fuzzing.campaign import Campaign
from comparator.result import Verdict
from comparator.runtimes.runner import allow_fork
from comparator.settings import Settings
from comparator.verdict import judge
from generators.language import Inexpressible, load_spec
from generators.random_graphs import random_case


def calls_of(case):
    """Each operator's call in each invocation, and whether its results are right: NumPy's, and not zeros."""
    main, calls, guessed = case.graph.main, [], set()

    def zeros(place, _):
        guessed.add(main.operators[place])
        return tuple(np.zeros(each.shape, each.dtype) for each in main.results(main.operators[place]))

    def record(call):
        calls.append((call, call.op not in guessed))
        return call.right

    for invocation in () if case.must_refuse else case.invocations:
        with np.errstate(all="ignore"):
            run_graph(main, invocation.inputs, zeros, record)
    return calls


def triggered(case, mutants):
    """The mutants that change a result of this case, or may: only these need a verdict."""
    names = {op.name for op in case.graph.main.operators}
    mutants = [mutant for mutant in mutants if not names.isdisjoint(mutant.operators.split())]
    calls = calls_of(case) if mutants else []
    return [
        mutant
        for mutant in mutants
        if any(mutant.applies(call) and (not is_right or _differs(mutant, call)) for call, is_right in calls)
    ]


def _differs(mutant, call):
    return any(
        not np.array_equal(wrong, right, equal_nan=right.dtype.kind == "f")
        for wrong, right in zip(mutant.results(call), call.right, strict=True)
    )


def catches(case, mutant, settings):
    def verdict(name):
        Path(os.environ[VARIABLE]).write_text(name)
        # A new graph is loaded anew, with fresh state.
        return judge(replace(case, graph=replace(case.graph)), NAME, settings).verdict

    return verdict(mutant.name) is Verdict.FAULT and verdict("").passed


def survivors(cases, mutants, settings):
    alive, count = {mutant.name: mutant for mutant in mutants}, 0
    for case in cases:
        count += 1
        for mutant in triggered(case, list(alive.values())):
            if catches(case, mutant, settings):
                del alive[mutant.name]
    print(f"{count} cases", file=sys.stderr)
    return set(alive)


def spec_cases(folder, only=None):
    listed = only and CaseList(read_entries(only))
    for path in sorted(folder.rglob("*.mod.py")):
        for spec in load_spec(path):
            if not listed or listed.find(spec.name):
                try:
                    yield spec.build()
                except Inexpressible:
                    continue


class _Recorder(Executor):
    """Runs a campaign's jobs here, and remembers which graphs they drew."""

    def __init__(self):
        self.batches = []

    def submit(self, function, /, *args):
        if function is judge_batch:
            self.batches.append(args[1:3])
        done = Future()
        done.set_result(function(*args))
        return done


def _cpu_seconds():
    """Of this process and its workers, alive or not."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))


def fuzzed_cases(seconds, seed, folder):
    """The graphs that the fuzzer judges on xnnpack in so much CPU time, reducing what it finds."""
    recorder, end = _Recorder(), _cpu_seconds() + seconds
    for _ in Campaign(FuzzPlan("xnnpack", Settings(seed=seed, timeout=10)), folder).run(recorder, 1):
        if _cpu_seconds() >= end:
            break
    for indices, steering in recorder.batches:
        yield from (random_case(seed, index, steering).case for index in indices)


def show(title, names, missed):
    caught = len(names - missed)
    print(f"{title}: {caught} of {len(names)} caught ({caught / len(names):.1%})")
    for kind, members in KINDS.items():
        own = [mutant.name for mutant in members if mutant.name in names]
        lost = [name for name in own if name in missed]
        print(f"  {kind}: {len(own) - len(lost)} of {len(own)}; missed: {' '.join(lost) or 'none'}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = parser.add_subparsers(dest="job", required=True)
    specs, fuzz = jobs.add_parser("specs"), jobs.add_parser("fuzz")
    specs.add_argument("folder", type=Path)
    specs.add_argument("--only", type=Path, metavar="LIST", help="a list of cases, such as specs/smoke.txt")
    fuzz.add_argument("--cpu-seconds", type=float, default=120)
    fuzz.add_argument("--seed", type=int, default=1)
    for each in (specs, fuzz):
        each.add_argument(
            "--held-out", action="store_true", help="run the held-out mutants too; only for final figures"
        )
    args = parser.parse_args()
    mutants = [mutant for name, mutant in MUTANTS.items() if args.held_out or name not in HELD_OUT]
    allow_fork()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[VARIABLE] = str(Path(scratch, "mutant"))
        if args.job == "specs":
            missed = survivors(spec_cases(args.folder, args.only), mutants, Settings())
        else:
            cases = fuzzed_cases(args.cpu_seconds, args.seed, Path(scratch))
            missed = survivors(cases, mutants, Settings(probe_fusion=False))
    show("not held out", MUTANTS.keys() - HELD_OUT, missed)
    if args.held_out:
        show("held out", HELD_OUT, missed)


if __name__ == "__main__":
    main()
