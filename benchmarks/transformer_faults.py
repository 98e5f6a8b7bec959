"""False alarms and misses on the transformers that benchmarks/conversions/convert_transformers.py writes.

python -m benchmarks.transformer_faults FOLDER healthy [--candidate RT]... [--model GLOB]...
python -m benchmarks.transformer_faults FOLDER faults [--seed 1] [--model GLOB]...
"""

import os
import random
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.seeding.choosing import beyond_rounding, type_of
from comparator.result import Verdict
from comparator.runtimes.runner import allow_fork
from comparator.settings import Settings
from comparator.verdict import judge
from generators.case import Case
from generators.graph.exposing import expose_all
from generators.graph.inlining import inline_composites
from generators.graph.reader import read_model
from generators.inputs import draw_generation, draw_inputs
from tests.seeding.kinds import KINDS, DoesNotApply
from tests.seeding.runtime import NAME, VARIABLE, Seed, call_of, loaded

CANDIDATES = ("xnnpack", "litert-opt", "litert-cpu")
FAULTS = {"minilm": 60, "dinov2": 8, "whisper": 1, "smollm2": 6}
"""In each of a model's four forms, 300 in all. The slower a model's verdict, the fewer it gets."""
PLACES = ("outside composites", "in a decomposition", "in a composite's own kernel")
# The optimised kernels take a minute for one run of Whisper with blockwise weights.
TIMEOUT = 1200


def healthy(cases, args):
    rows = []
    for case in cases:
        for candidate in args.candidate or CANDIDATES:
            start = time.perf_counter()
            result = judge(case, candidate, Settings(seed=args.seed, runs=args.runs, timeout=TIMEOUT))
            counts = vars(result.coverage) if result.coverage else {}
            rows.append({"model": case.name, "candidate": candidate, "verdict": result.verdict, **counts})
            print(*rows[-1].values(), f"{time.perf_counter() - start:.0f} s:", result.message, flush=True)
            named = Counter(
                f"{each.types} of {[operand.shape for operand in each.inputs]}" for each in result.culprits
            )
            for what, count in named.items():
                print(f"  {count} wrong: {what}", flush=True)
    print(tabulate(rows, "keys", "github"))


def healthy_values(graph, seed):
    """For each entry subgraph, every tensor in each invocation of the verdict's first set of inputs."""
    exposed = expose_all(graph)
    kernels, frames = loaded(exposed), defaultdict(list)

    def run(invocation):
        key = invocation.signature
        outputs = kernels.run_signature(key, invocation.inputs) if key else kernels.run(invocation.inputs)
        return [np.array(each) for each in outputs]

    for invocation in draw_generation(graph, seed, 0, run) or draw_inputs(graph, seed, 0):
        entry = exposed.entry(invocation.signature)
        values = zip((*entry.inputs, *entry.outputs), (*invocation.inputs, *run(invocation)), strict=True)
        frames[graph.entry_index(invocation.signature)].append(dict(values))
    return frames


def seeded_faults(case, count, seed):
    """A kind and an operator are drawn until they make more than rounding. PLACES take turns, given composites."""
    graph, origins = inline_composites(case.graph)
    rng, frames, faults = random.Random(f"{case.name} {seed}"), healthy_values(graph, seed), {}
    sites = defaultdict(list)
    for entry, placed in origins.items():
        subgraph = graph.subgraphs[entry]
        for index, origin in enumerate(placed):
            if subgraph.operators[index].outputs[0] not in subgraph.unpacked_weights:
                sites[origin.composite is not None].append((entry, index))
    while len(faults) < count:
        place = len(faults) % len(PLACES) if sites[True] else 0
        kind, (entry, index) = rng.choice(list(KINDS)), rng.choice(sites[place > 0])
        calls = [call_of(graph.subgraphs[entry], index, values) for values in frames[entry]]
        try:
            if not beyond_rounding(calls, kind):
                continue
        except DoesNotApply:
            continue
        origin, is_whole = origins[entry][index], place == 2
        culprit = (entry, [origin.composite]) if is_whole else (origin.subgraph, [origin.operator])
        labels = PLACES[place], f"type: {type_of(calls[0])}", f"kind: {kind}"
        faults[Seed(kind, calls[0].result.name, whole=is_whole)] = culprit, calls[0].op.name, labels
    return faults


def faults(cases, args):
    seeded, missed = Counter(), Counter()
    for case in cases:
        count = FAULTS[case.name.partition("_")[0]]
        for fault, (culprit, operator, labels) in seeded_faults(case, count, args.seed).items():
            os.environ[VARIABLE] = fault.to_json()
            result = judge(case, NAME, Settings(seed=args.seed, runs=args.runs, timeout=TIMEOUT))
            named = [(each.subgraph, each.operators) for each in result.culprits]
            rows = "all", f"model: {case.name}", *labels
            seeded.update(rows)
            if result.verdict is not Verdict.FAULT or named != [culprit]:
                missed.update(rows)
                print(
                    f"miss: {case.name}, {operator} {culprit}, {fault.to_json()}: {result.message}",
                    flush=True,
                )
                for each in result.culprits:
                    print(
                        f"  named: {each.types} {each.operators}, off by {each.error}; {each.pattern}",
                        flush=True,
                    )
        print(f"{case.name}: missed {missed[f'model: {case.name}']} of {count}", flush=True)
    print(
        tabulate(
            [(row, seeded[row], missed[row]) for row in sorted(seeded)], ["", "Seeded", "Missed"], "github"
        )
    )


def main():
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("job", choices=("healthy", "faults"))
    parser.add_argument("--candidate", action="append")
    parser.add_argument(
        "--model", action="append", metavar="GLOB", help="such as minilm_*; each keeps its faults"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=Settings().runs)
    args = parser.parse_args()
    allow_fork()
    found = (sorted(args.folder.glob(f"{pattern}.tflite")) for pattern in args.model or ["*"])
    paths = [path for each in found for path in each]
    if not paths:
        parser.error(f"{args.folder} holds no such model")
    cases = (Case(path.stem, read_model(path)) for path in paths)
    (healthy if args.job == "healthy" else faults)(cases, args)


if __name__ == "__main__":
    main()
