"""Grows a random graph, one operator at a time."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate

from generators.case import Case, Invocation
from generators.graph.elements import Array
from generators.random_graphs.coverage import Feature, FeatureCoverage
from generators.random_graphs.families import GENERATORS, TARGETS, Target
from generators.random_graphs.families.fusions import FOLLOWERS
from generators.random_graphs.random_graph import DrawnTensor, RandomGraph
from generators.random_graphs.results import is_usable, results_of
from generators.random_graphs.rng import Rng
from generators.random_graphs.sampler import DrawnOperator, Sampler, resized

MAX_OPERATORS = 20
_RANK_ODDS = (0.3, 1, 2, 2, 5, 0.7, 0.2)
_MOST_RISK = 0.6
"""A graph stops growing once its operators are this likely to give trouble, which would hide the others."""
_READ_OUTPUT: Feature = ("graph", "", "an output that is also read", True)
_OPEN_DIMENSIONS: Feature = ("graph", "", "open dimensions", True)


@dataclass(frozen=True, eq=False)
class RandomCase:
    case: Case
    features: list[list[Feature]]
    """What was chosen for each operator."""
    values: list[Array]
    """Each tensor in the first invocation, as NumPy computes it."""
    expected: list[tuple[Array, ...]]
    """The outputs of each invocation."""

    def with_expected(self) -> Case:
        pairs = zip(self.case.invocations, self.expected, strict=True)
        invocations = tuple(Invocation(each.inputs, outputs) for each, outputs in pairs)
        return replace(self.case, invocations=invocations, is_drawn=True)


@cache
def _fitting(variant: str, rank: int) -> list[Target]:
    return [each for each in TARGETS if each[1] == variant and rank in GENERATORS[each[0]].ranks]


class _Odds:
    """The odds of each operator and type, for one state of coverage."""

    def __init__(self, coverage: FeatureCoverage) -> None:
        self.coverage = coverage
        seen = [target for target in TARGETS if target in coverage.tried]
        # An operator that has been refused in several types, and taken in none, is likely to be missing.
        taken = {target[0] for target in seen if not coverage.never_passed(target)}
        refusals = Counter(builtin for builtin, _ in seen if builtin not in taken)
        self.odds = {
            target: odds * coverage.priority(target) / (1 + refusals[target[0]])
            for target, odds in TARGETS.items()
        }
        self.untried_risk = sum(map(coverage.never_passed, seen)) / (len(seen) + 1)
        self._lists: dict[tuple[str, int] | None, tuple[list[Target], list[float]]] = {}

    def draw(self, rng: Rng, x: DrawnTensor | None) -> Target | None:
        """An operator that takes `x`, or any operator."""
        key = (x.variant, x.rank) if x else None
        if key not in self._lists:
            targets = (
                list(TARGETS)
                if x is None
                else [t for t in _fitting(x.variant, x.rank) if self._is_open(t, x.rank)]
            )
            self._lists[key] = targets, list(accumulate(map(self.odds.__getitem__, targets)))
        targets, odds = self._lists[key]
        return rng.choices(targets, cum_weights=odds)[0] if targets else None

    def takes(self, target: Target, x: DrawnTensor) -> bool:
        """Whether it can, and has not already proved to be refused."""
        return target in _fitting(x.variant, x.rank) and self._is_open(target, x.rank)

    def _is_open(self, target: Target, rank: int) -> bool:
        never_passed = self.coverage.never_passed
        return target not in self.coverage.failed or not (
            never_passed(target) or never_passed((*target, "rank", rank))
        )

    def allows(self, rng: Rng, feature: Feature, probability: float) -> bool:
        return rng.chance(probability * (1 - self.coverage.risk(feature, 0)) ** 4)


_odds_of = lru_cache(maxsize=1)(_Odds)
_NOTHING_TRIED = FeatureCoverage()


def random_case(
    seed: int, index: int, coverage: FeatureCoverage = _NOTHING_TRIED, size: int | None = None
) -> RandomCase:
    """Graph number `index` of a seed, of `size` operators or else of 1 to 20."""
    rng, odds = Rng(seed, index), _odds_of(coverage)
    graph = RandomGraph(invocations=1 + odds.allows(rng, _OPEN_DIMENSIONS, 0.06))
    wanted, risk = size or rng.randint(1, MAX_OPERATORS), 0.0
    while len(graph.features) < wanted and (size or risk < _MOST_RISK):
        target, x = _next(rng, graph, odds)
        if _add(Sampler(rng, graph, coverage, *target), x):
            risk += coverage.risk(target, odds.untried_risk)
    model, invocations = graph.finish(_outputs(rng, graph, odds))
    values = [value.arrays[0] for value in graph.values]
    expected = [
        tuple(graph.values[each].arrays[turn] for each in model.main.outputs)
        for turn in range(len(invocations))
    ]
    return RandomCase(Case(f"graph_{index}", model, invocations), graph.features, values, expected)


def _next(rng: Rng, graph: RandomGraph, odds: _Odds) -> tuple[Target, DrawnTensor | None]:
    """The next operator, and the tensor that it continues from: mostly the latest, and at times none."""
    x = None
    if graph.usable and rng.chance(0.9):
        x = graph.usable[-1] if rng.chance(0.7) else rng.choice(graph.usable)
        last = graph.builder.operators[-1]
        if x.index in last.outputs and last.type in FOLLOWERS and rng.chance(0.4):
            follower = rng.choice(FOLLOWERS[last.type]), x.variant
            if odds.takes(follower, x):
                return follower, x
    if target := odds.draw(rng, x):
        return target, x
    return _next(rng, graph, odds)


def _add(sampler: Sampler, x: DrawnTensor | None) -> bool:
    generator, graph = GENERATORS[sampler.builtin], sampler.graph
    size = sampler.pick("size", generator.size_odds)
    if x is None or not sampler.is_ordinary or size != "small":
        x = _start(sampler, generator.ranks, size)
    else:
        sampler.note("rank", x.rank)
    drawn = generator.draw(sampler, x)
    _fix_an_input(sampler, drawn, x)
    results = results_of(sampler, drawn)
    if results is None:
        return False
    operands = dict.fromkeys(value for value in drawn.operands if value)
    new_inputs = [value for value in operands if value.index is None and not value.is_constant]
    if any(value.is_dynamic for value in operands):
        sampler.features.append(_OPEN_DIMENSIONS)
    inner = (
        drawn.decomposition.write(graph.builder.subgraph(f"body_{len(graph.features)}"))
        if drawn.decomposition
        else None
    )
    graph.add(sampler.builtin, drawn.operands, results, drawn.options, sampler.features, inner)
    if sampler.is_ordinary:
        offered = [value for value in new_inputs if value is x] + ([] if drawn.shape_varies else results)
        graph.usable += filter(is_usable, offered)
    return True


def _fix_an_input(sampler: Sampler, drawn: DrawnOperator, x: DrawnTensor) -> None:
    """At times the data is the constant, and another operand the input: a table, or a left-hand side."""
    is_new = x.index is None and not x.is_dynamic and not drawn.decomposition
    if is_new and any(each and each is not x and not each.is_constant for each in drawn.operands):
        x.is_constant = x in drawn.operands and sampler.flag("constant data", 0.2)


def _start(sampler: Sampler, ranks: range, size: str) -> DrawnTensor:
    rank = sampler.pick("rank", {rank: _RANK_ODDS[rank] for rank in ranks})
    x = sampler.fresh(sampler.rng.shape(rank, size))
    if sampler.graph.invocations == 1 or not x.rank:
        return x
    later = list(x.shape)
    later[sampler.rng.choice((0, sampler.rng.randrange(x.rank)))] += sampler.rng.randint(1, 2)
    return resized(x, tuple(later))


def _outputs(rng: Rng, graph: RandomGraph, odds: _Odds) -> list[int]:
    read = {tensor for op in graph.builder.operators for tensor in op.inputs}
    keeps_read = odds.allows(rng, _READ_OUTPUT, 0.1)
    outputs = []
    for op, features in zip(graph.builder.operators, graph.features, strict=True):
        for tensor in op.outputs:
            if tensor not in read:
                outputs.append(tensor)
            elif keeps_read and rng.chance(0.3):
                outputs.append(tensor)
                features.append(_READ_OUTPUT)
    return outputs
