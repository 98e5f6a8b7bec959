"""Chooses the smoke tier, and prints it: python -m benchmarks.smoke_tier specs > specs/smoke.txt

Every mixed case is in it. Then each case in turn is the one that adds most: mutants that it catches, and kinds
of work that no earlier case has. The held-out mutants take no part.
"""

import argparse
import heapq
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.mutants.catalogue import HELD_OUT, MUTANTS
from benchmarks.mutants.features import features_of
from benchmarks.mutants.runtime import VARIABLE
from benchmarks.mutation import calls_of, catches, spec_cases, survivors, triggered
from comparator.runtimes.runner import allow_fork
from comparator.settings import Settings

_MUTANT_WEIGHT = 0.5
_UNLISTED_OPERATOR = 0.1
"""An operator counts for as many mutants as it has, and this many more."""
_WHOLE_MODELS = ("control_flow", "dynamic", "fusion")
"""These folders test what no mutant of one kernel stands for, so each of their specs counts as a mutant."""
_TYPE_WEIGHTS = {"float32": 1, "int8": 1, "hybrid": 0.6, "int16": 0.3, "uint8": 0.1}


def features(case):
    """Each is (operator, type, kind, feature). With no type, it is covered by a case of any."""
    return {
        (call.name, type, kind, feature)
        for call, _ in calls_of(case)
        if call.values and call.right and call.x is not None
        for kind, found in features_of(call).items()
        for feature in found
        for type in (None, call.type)
    }


def weights_of(all_features, mutants):
    """The weight of an operator and kind is shared by its features."""
    interest = Counter()
    for mutant in mutants:
        interest.update(dict.fromkeys(names := mutant.operators.split(), 1 / len(names)))
    counts = Counter(feature[:3] for feature in all_features)
    weights = {}
    for feature in all_features:
        operator, type, _, _ = feature
        share = (2 if type is None else _TYPE_WEIGHTS.get(type, 0.05)) / 20
        weights[feature] = (interest[operator] + _UNLISTED_OPERATOR) * share / counts[feature[:3]]
    return weights


def choose(covers, weights, count, confirms):
    """`covers` has what each case adds. `confirms` tells whether a case does cover one of these."""
    covered, chosen = set(), []

    def gain(name):
        return round(sum(weights[each] for each in covers[name] - covered), 9)

    # A case's gain only falls, so only the best is worked out anew.
    heap = sorted((-gain(name), name) for name in covers)
    while len(chosen) < count:
        _, name = heapq.heappop(heap)
        if -gain(name) <= heap[0][0]:
            covers[name] = {each for each in covers[name] - covered if confirms(name, each)}
        if -gain(name) <= heap[0][0]:
            covered |= covers[name]
            chosen.append(name)
        else:
            heapq.heappush(heap, (-gain(name), name))
    return chosen


def smoke_tier(cases, mutants, count):
    mixed = [case for case in cases if case.is_mixed]
    others = {case.name: case for case in cases if not case.is_mixed}
    covered = set().union(*map(features, mixed))
    covers = {name: features(case) for name, case in others.items()}
    weights = weights_of(covered.union(*covers.values()), mutants)
    missed = survivors(mixed, mutants, Settings())
    for name, case in others.items():
        own = {mutant.name for mutant in triggered(case, [MUTANTS[each] for each in missed])}
        own |= {case.origin} if case.origin.parent.name in _WHOLE_MODELS else set()
        weights |= dict.fromkeys(own, _MUTANT_WEIGHT)
        covers[name] = covers[name] - covered | own

    def confirms(name, each):
        return each not in MUTANTS or catches(others[name], MUTANTS[each], Settings())

    return mixed + [others[name] for name in choose(covers, weights, count - len(mixed), confirms)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=330)
    args = parser.parse_args()
    np.seterr(all="ignore")
    mutants = [mutant for name, mutant in MUTANTS.items() if name not in HELD_OUT]
    allow_fork()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ[VARIABLE] = str(Path(scratch, "mutant"))
        chosen = smoke_tier(list(spec_cases(args.folder)), mutants, args.count)
    by_folder = defaultdict(list)
    for case in chosen:
        by_folder[case.origin.parent.name].append(case.name)
    print("# The smoke tier. Written by: python -m benchmarks.smoke_tier specs > specs/smoke.txt")
    for folder, names in sorted(by_folder.items()):
        print(f"\n# {folder}", *sorted(names), sep="\n")


if __name__ == "__main__":
    main()
