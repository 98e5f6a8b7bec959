"""Judges a mixed case in parts where a runtime cannot run it whole, so that no layer hides the others."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from comparator.jobs.bundler import bare_run
from comparator.jobs.bundles import bytes_of
from comparator.result import Coverage, Result, TensorInfo, Verdict, Waiver
from comparator.settings import Settings
from comparator.tensors.diff import TensorReport
from comparator.verdict import judge
from comparator.verdict.subject import subject_of
from generators.case import Case, Invocation
from generators.graph.cutting import cut, reachable
from generators.graph.model import Subgraph

_DEATHS = (Verdict.CRASH, Verdict.TIMEOUT)
_WORST_FIRST = (
    Verdict.ERROR, *_DEATHS, Verdict.FAULT, Verdict.UNSUPPORTED, Verdict.NO_REFERENCE, Verdict.DRIFT, Verdict.MATCH,
)  # fmt: skip
_LACKS_THE_KIND = [Verdict.UNSUPPORTED] * 3
"""The verdicts on a kind's smallest layers after which its others are not tried."""
_Named = TypeVar("_Named", TensorInfo, TensorReport)


def judged_in_parts(whole: Result, case: Case, settings: Settings) -> Result:
    """The worst verdict of any part, with the culprits of all. `whole` is the result of the case as one model."""
    if not (case.is_mixed and case.invocations):
        return whole
    if whole.verdict not in (Verdict.UNSUPPORTED, *_DEATHS):
        return _about_culprit(whole, case)
    layers = [_Part(case, each) for each in _layers_of(case.graph.main)]
    judged = list(_Search(case, whole, settings).results(layers)) if len(layers) > 1 else []
    results = [result for _, result in judged]
    if not results or (whole.verdict in _DEATHS and not any(each.verdict in _DEATHS for each in results)):
        results.insert(0, whole)
    worst = min(results, key=lambda each: _WORST_FIRST.index(each.verdict))
    counts = Counter[str]()
    for count, result in judged:
        counts[result.verdict] += count
    counts["not tried, as smaller ones of their kind did not run"] = len(layers) - counts.total()
    tally = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    # A refused operator is no fault, and would be listed as one.
    blamed = [each for each in results if each.verdict.exit_code == worst.verdict.exit_code]
    culprits = sorted(
        (each for result in blamed for each in result.culprits), key=lambda each: each.operators
    )
    coverages = [Counter(vars(each.coverage)) for each in results if each.coverage]
    merged = replace(
        worst,
        message=f"{worst.message.rstrip('.')} (judged in parts; the layers' verdicts: {tally})",
        culprit=next(iter(culprits), None),
        culprits=culprits,
        tensors=[each for result in results for each in result.tensors],
        layers=[each for result in results for each in result.layers],
        waivers=[each for result in results for each in result.waivers],
        notes=list(dict.fromkeys(each for result in results for each in result.notes)),
        coverage=Coverage(**sum(coverages, Counter())) if coverages else None,
        candidate_runs=sum(each.candidate_runs for each in results),
        subject=whole.subject,
        subgraphs=whole.subgraphs,
    )
    return _about_culprit(merged, case) if judged else whole


def _about_culprit(result: Result, case: Case) -> Result:
    """A conformance matrix must not blame another of the case's operators."""
    if not result.culprit or result.culprit.subgraph:
        return result
    return replace(result, subject=subject_of(cut(case.graph, result.culprit.operators)))


def _layers_of(main: Subgraph) -> list[list[int]]:
    """The operators, in groups between which no result passes."""
    layers: list[list[int]] = []
    for place, op in enumerate(main.operators):
        producers = {main.producers.get(index) for index in op.inputs}
        feeding = [layer for layer in layers if producers.intersection(layer)]
        layers = [layer for layer in layers if layer not in feeding]
        layers.append([*(each for layer in feeding for each in layer), place])
    return layers


class _Part:
    """Some layers of a case as a case of their own."""

    def __init__(self, whole: Case, operators: Sequence[int]) -> None:
        self.operators, main = sorted(operators), whole.graph.main
        graph = cut(whole.graph, self.operators)
        self._indices = {tensor.name: index for index, tensor in enumerate(main.tensors)}
        own = replace(main, operators=tuple(main.operators[each] for each in self.operators))
        self._subgraphs = [0, *reachable(whole.graph, own)]
        inputs = [main.inputs.index(self._indices[each.name]) for each in graph.main.input_tensors]
        outputs = [main.outputs.index(self._indices[each.name]) for each in graph.main.output_tensors]
        invocations = tuple(
            Invocation(
                tuple(each.inputs[place] for place in inputs),
                each.expected and tuple(each.expected[place] for place in outputs),
            )
            for each in whole.invocations
        )
        self.case = replace(whole, graph=graph, invocations=invocations)

    def in_whole(self, result: Result) -> Result:
        """With the numbers that operators and tensors have in the whole case."""

        def operator(subgraph: int, place: int) -> int:
            return place if subgraph else self.operators[place]

        def tensor(each: _Named, subgraph: int = 0) -> _Named:
            return each if subgraph else replace(each, index=self._indices.get(each.name, each.index))

        def text(said: str) -> str:
            return re.sub(r"operator (\d+)(?= \([^)]*\)(?! of subgraph))", number, said)

        def number(found: re.Match[str]) -> str:
            place = int(found[1])
            return f"operator {self.operators[place] if place < len(self.operators) else place}"

        def moved(each: Waiver) -> Waiver:
            place = operator(each.subgraph, each.operator)
            return replace(each, subgraph=self._subgraphs[each.subgraph], operator=place)

        culprits = [
            replace(
                each,
                subgraph=self._subgraphs[each.subgraph],
                operators=[operator(each.subgraph, place) for place in each.operators],
                inputs=[tensor(one, each.subgraph) for one in each.inputs],
                outputs=[tensor(one, each.subgraph) for one in each.outputs],
            )
            for each in result.culprits
        ]
        layers = [
            replace(
                each,
                subgraph=self._subgraphs[each.subgraph],
                operator=operator(each.subgraph, each.operator),
                tensor=tensor(each.tensor, each.subgraph),
                composite=each.composite and (self._subgraphs[each.composite[0]], operator(*each.composite)),
            )
            for each in result.layers
        ]
        return replace(
            result,
            message=text(result.message),
            notes=[*map(text, result.notes)],
            culprits=culprits,
            tensors=[tensor(each) for each in result.tensors],
            layers=layers,
            waivers=[*map(moved, result.waivers)],
            drift=None,
        )


class _Search:
    def __init__(self, case: Case, whole: Result, settings: Settings) -> None:
        self._case, self._candidate, self._settings = case, whole.candidate, settings
        # A part that hangs would take the time limit again for each halving.
        self._growth = 1 if whole.verdict is Verdict.TIMEOUT else 2

    def results(self, layers: Sequence[_Part]) -> Iterator[tuple[int, Result]]:
        """Each part's number of layers, and its result."""

        def kind(layer: _Part) -> tuple[str, str]:
            return subject_of(layer.case.graph)

        for _, own in groupby(sorted(layers, key=lambda each: (kind(each), bytes_of(each.case))), kind):
            for count, result in self._of_one_kind(list(own)):
                yield count, result
                if result.verdict is Verdict.ERROR:
                    return

    def _of_one_kind(self, waiting: list[_Part]) -> Iterator[tuple[int, Result]]:
        """The smallest layers come first. Parts grow while they run, and shrink when one does not.

        A hang ends the kind, as each takes the whole time limit.
        """
        size, verdicts = 1, list[Verdict]()
        while waiting and Verdict.TIMEOUT not in verdicts and verdicts != _LACKS_THE_KIND:
            size = min(size, len(waiting))
            part = _Part(self._case, [place for layer in waiting[:size] for place in layer.operators])
            if size > 1 and not bare_run(part.case, self._candidate, self._settings):
                size //= 2
                continue
            result = part.in_whole(judge(part.case, self._candidate, self._settings))
            yield size, result
            verdicts.append(result.verdict)
            del waiting[:size]
            size *= 1 if result.verdict in (Verdict.UNSUPPORTED, *_DEATHS) else self._growth
