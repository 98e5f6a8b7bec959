"""Counts a candidate's loads and runs on some specs, with and without --bundle, and compares the verdicts.

python -m benchmarks.bundles specs --candidate xnnpack --candidate benchmarks.bundles:LacksSome --candidate tflm
"""

from argparse import ArgumentParser
from collections import Counter

from comparator import compare_many
from comparator.runtimes.adapters.litert import Interpreter
from comparator.runtimes.runner import runner


class LacksSome(Interpreter):
    """XNNPACK without four operators."""

    def load(self, model):
        if any(op.type in ("CONV_3D", "CUMSUM", "GELU", "TOPK_V2") for op in model.graph.all_operators()):
            raise NotImplementedError("no such kernel")
        super().load(model)


class EightOutputs(Interpreter):
    """XNNPACK for models of up to eight outputs."""

    def load(self, model):
        if len(model.graph.main.outputs) > 8:
            raise NotImplementedError("at most 8 outputs")
        super().load(model)


def counted(targets, candidate, **options):
    """The verdicts by case, the loads, and the invocations that the candidate was asked for."""
    live, runs = runner(candidate), []
    start, loads_before = live.start, live.loads

    def counting_start(graph, invocations, *more, **named):
        runs.append(len(invocations))
        return start(graph, invocations, *more, **named)

    live.start = counting_start
    try:
        verdicts = {each.case: each.verdict for each in compare_many(targets, candidate, **options)}
    finally:
        del live.start
    return verdicts, live.loads - loads_before, sum(runs)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--candidate", action="append")
    parser.add_argument("--bundle", type=int, default=50)
    parser.add_argument("--smoke", action="store_true", help="only the smoke tier")
    args = parser.parse_args()
    print("| Candidate | Verdicts | Loads alone | Bundled | Runs alone | Bundled | Other verdicts |")
    print("|---|---|---|---|---|---|---|")
    changed = []
    for name in args.candidate or ["xnnpack"]:
        alone, loads, runs = counted(args.targets, name, smoke=args.smoke)
        bundled, fewer_loads, fewer_runs = counted(args.targets, name, smoke=args.smoke, bundle=args.bundle)
        other = [
            f"{name}: {case}: {alone[case]} -> {bundled.get(case)}"
            for case in alone
            if bundled.get(case) != alone[case]
        ]
        tally = ", ".join(f"{count} {verdict}" for verdict, count in Counter(alone.values()).most_common())
        print(
            f"| {name} | {tally} | {loads} | {fewer_loads} ({fewer_loads / loads:.1%}) "
            f"| {runs} | {fewer_runs} ({fewer_runs / runs:.1%}) | {len(other)} |",
            flush=True,
        )
        changed += other
    print(*changed, sep="\n")
    return bool(changed)


if __name__ == "__main__":
    raise SystemExit(main())
