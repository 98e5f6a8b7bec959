"""Holds one operator to its bound, on the inputs that it had in a trace."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice, starmap
from typing import NamedTuple

import numpy as np

from comparator.profile import Allowance
from comparator.result import Status, Waiver, WrongValues
from comparator.tensors.diff import incomparable
from comparator.verdict.bounds.bias import Bias
from comparator.verdict.bounds.distributions import distribution_problem
from comparator.verdict.bounds.floats import Amount
from comparator.verdict.bounds.formats import PRECISION_TYPES, is_real, roundoff
from comparator.verdict.bounds.measuring import Expectation, Measurement, measure
from comparator.verdict.bounds.quantized import HALF_STEP
from comparator.verdict.evidence import NO_ANSWER, Distance, Fault, OperatorCheck
from comparator.verdict.nodes import Node
from comparator.verdict.oracle.known_faults import known_fault
from comparator.verdict.oracle.operators import ExactKernels, Expectations, expect_like
from comparator.verdict.oracle.reference import Reference, Results
from comparator.verdict.patterns import pattern_of
from comparator.verdict.screening import screen
from comparator.verdict.trace import Trace, frames_of
from comparator.verdict.waivers import LOWER_PRECISION, BiasedResults, Excess, apply_waivers, bias_waiver
from generators.graph.elements import Array

_THREADS = min(os.cpu_count() or 1, 4)
_BYTES_FOR_THREADS = 400_000
"""Of the average operator. On smaller ones, threads spend their time handing each other Python's lock."""


class Measured(NamedTuple):
    """Each result of an operator in each frame, without the elements that were waived."""

    measurements: Sequence[Measurement]
    waivers: Sequence[Waiver] = ()
    waived_share: float = 0.0

    @property
    def is_right(self) -> bool:
        return all(found.is_right for found in self.measurements)


class Checker:
    def __init__(self, reference: Reference, precision: str) -> None:
        self.reference, self.precision = reference, precision
        self.model, self.settings = reference.model, reference.settings
        self._exact = ExactKernels()

    def expectations(
        self, node: Node, trace: Trace, precision: str | None = None
    ) -> list[Expectations] | None:
        """For each frame of the operator: from NumPy, or else from the reference."""
        precision = precision or self.precision
        if not node.shares_state and (
            exact := self._exact.expectations(node, frames_of(node, trace), precision)
        ):
            return exact
        results = None if node.is_random else self.reference.results(node, trace)
        return [expect_like(node, values, precision) for values in results] if results else None

    def measure_all(self, pairs: Sequence[tuple[Node, Trace]]) -> Iterator[Measured | None]:
        """In order. Large operators that are plainly right are measured on several cores."""
        model = self.model
        if len(pairs) < 2 or not model.is_large or sum(model.sizes) < _BYTES_FOR_THREADS * len(model.nodes):
            yield from starmap(self.measure, pairs)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_THREADS) as pool:
            submitted = (pool.submit(self._if_plainly_right, *pair) for pair in pairs)
            ahead = deque(islice(submitted, 4 * _THREADS))
            for pair in pairs:
                ahead.extend(islice(submitted, 1))
                yield ahead.popleft().result() or self.measure(*pair)

    @np.errstate(all="ignore")
    def _if_plainly_right(self, node: Node, frames: Trace) -> Measured | None:
        """It asks nothing of the reference, whose worker serves one thread."""
        if node.shares_state or node.is_random:
            return None
        if worst := screen(node, frames, self.precision, self.model.is_large):
            return Measured([worst])
        expectations = self._exact.expectations(node, frames, self.precision)
        measured = self.against(node, frames, expectations, waives=False) if expectations else None
        return measured if measured and measured.is_right else None

    def measure(self, node: Node, trace: Trace) -> Measured | None:
        """None if nothing can give the right answer."""
        frames = frames_of(node, trace)
        if node.info.distribution:
            return _measure_draws(node, frames)
        if worst := screen(node, frames, self.precision, self.model.is_large):
            return Measured([worst])
        if (expectations := self.expectations(node, trace)) is None:
            return None
        measured = self.against(node, trace, expectations)
        lower = self.lower_precision(node)
        if measured.is_right or not lower or not (coarse := self.expectations(node, trace, lower)):
            return measured
        allowed = self.against(node, trace, coarse, lower)
        waivers = [
            LOWER_PRECISION.waiver(node, each, each.wrong)
            for each in measured.measurements
            if each.wrong is not None
        ]
        return allowed._replace(waivers=[*waivers, *allowed.waivers]) if allowed.is_right else allowed

    def against(
        self,
        node: Node,
        trace: Trace,
        expectations: Sequence[Expectations],
        precision: str | None = None,
        spreads: Sequence[dict[int, Amount]] = (),
        waives: bool = True,
    ) -> Measured:
        """`spreads` are what the hidden tensors of a fused group add to each bound."""
        measurements, waivers, share = [], [], 0.0
        theirs = None
        for number, (frame, expected) in enumerate(zip(frames_of(node, trace), expectations, strict=True)):
            for index in (i for i in node.activations if i in expected and i in frame.values):
                spread = spreads[number].get(index, 0.0) if spreads else 0.0
                expectation = (
                    replace(expected[index], bound=expected[index].bound + spread)
                    if spreads
                    else expected[index]
                )
                found = measure(index, expectation, frame.values[index])
                if waives and found.wrong is not None and (inputs := node.inputs(frame.values)) is not None:
                    theirs = theirs or cache(partial(self._reference_results, node, trace))
                    own = partial(_result_at, theirs, number, index)
                    excess = Excess(
                        node, inputs, found, precision or self.precision, self.allowances(node), own, spread
                    )
                    found, used = apply_waivers(excess)
                    waivers += used
                    share = max(
                        share, excess.found.share if used and math.isfinite(excess.found.share) else 0
                    )
                measurements.append(found)
        return Measured(measurements, waivers, share)

    def _reference_results(self, node: Node, trace: Trace) -> list[dict[int, Array]] | None:
        """Where the reference is known to be wrong, following it is no excuse."""
        results, frames = self.reference.results(node, trace), frames_of(node, trace)
        for frame, values in zip(frames, results or (), strict=False):
            theirs = [
                values[i]
                for i in node.activations
                if i in values and values[i].shape == frame.values[i].shape
            ]
            if len(theirs) < len(node.activations) or known_fault(
                node, node.inputs(frame.values) or (), theirs
            ):
                return None
        return results

    def allowances(self, node: Node) -> list[Allowance]:
        profile, names = self.settings.profile, filter(None, (node.op.name, node.composite))
        return (
            [each for name in names for each in profile.allowed(name, node.results[0].type)]
            if profile
            else []
        )

    def lower_precision(self, node: Node) -> str | None:
        allowed = (each.precision for each in self.allowances(node) if each.precision)
        lowest = max((self.precision, *allowed), key=lambda name: roundoff(PRECISION_TYPES[name]))
        return None if lowest == self.precision else lowest

    def bias_waiver(self, node: Node, trace: Trace, measured: Measured, bias: Bias) -> Waiver | None:
        def reference() -> list[Array] | None:
            results = self._reference_results(node, trace)
            return [values[node.op.outputs[0]] for values in results] if results else None

        return bias_waiver(BiasedResults(node, measured.measurements, bias, self.allowances(node), reference))

    def record(
        self, node: Node, trace: Trace, measured: Measured | None, bias: Bias | None = None
    ) -> OperatorCheck:
        """The record holds no array, so that a run's tensors can be released."""
        if measured is None or not measured.measurements:
            return OperatorCheck(node, Status.UNCHECKED, why_unchecked=NO_ANSWER)
        worst = max(
            measured.measurements, key=lambda found: (not found.is_right, bool(found.problem), found.share)
        )
        shape = frames_of(node, trace)[0].values[worst.index].shape
        distance = Distance(
            worst.index, worst.expectation.value.shape if worst.problem else shape, worst.error, worst.bound
        )
        if bias or not worst.is_right:
            precision = self._precision_needed(node, trace, worst)
            fault = _fault(node, measured.measurements, worst, distance, bias, precision)
            fault = fault if self.settings.keep_values else fault._replace(values=None)
            return OperatorCheck(node, Status.WRONG, distance, fault=fault)
        status = (
            Status.WAIVED
            if measured.waivers
            else Status.EXACT
            if worst.expectation.is_exact
            else Status.REFERENCE
        )
        return OperatorCheck(node, status, distance, measured.waivers, measured.waived_share)

    def _precision_needed(self, node: Node, trace: Trace, worst: Measurement) -> str | None:
        tensor = worst.expectation.tensor
        if worst.problem or not is_real(tensor) or not self.settings.probe_fusion:
            return None
        for precision in ("fp16", "bf16"):
            expectations = self.expectations(node, trace, precision)
            if expectations and self.against(node, trace, expectations, precision).is_right:
                return precision
        return None


def _result_at(results: Callable[[], Results | None], frame: int, index: int) -> Array | None:
    return known[frame].get(index) if (known := results()) else None


def _measure_draws(node: Node, frames: Trace) -> Measured | None:
    assert node.info.distribution
    measurements, index, tensor = [], node.op.outputs[0], node.results[0]
    for frame in frames:
        inputs, draws = node.inputs(frame.values), frame.values.get(index)
        if inputs is None or draws is None:
            return None
        shape = node.info.distribution.shape(*inputs)
        problem = incomparable(tensor.type, shape, draws)
        problem = problem or distribution_problem(*node.info.distribution.chances(draws, *inputs), draws)
        expectation = Expectation(tensor, np.broadcast_to(0.0, shape), 0.0)
        measurements.append(
            Measurement(index, expectation, draws, math.inf if problem else 0.0, problem=problem)
        )
    return Measured(measurements)


def _fault(
    node: Node,
    measurements: Iterable[Measurement],
    worst: Measurement,
    distance: Distance,
    bias: Bias | None,
    precision: str | None,
) -> Fault:
    expectation, tensor = worst.expectation, worst.expectation.tensor
    fault = Fault([node], f": {worst.problem}", distance=distance, is_exact=expectation.is_exact)
    if worst.problem:
        return fault
    wrong = [(each, each.wrong) for each in measurements if each.wrong is not None]
    largest = max(
        (float(np.abs(each.expectation.errors(each.obtained)[mask]).max()) for each, mask in wrong),
        default=worst.error,
    )
    allowance = Allowance(node.op.name, tensor.type, precision=precision) if precision else None
    pattern = bias.text if bias else pattern_of(worst, precision)
    if worst.wrong is None:
        assert bias
        what, count = f": {bias.text}", 0
        allowance = Allowance(node.op.name, tensor.type, None if bias.rounding else 1, bias.rounding)
    else:
        count = int(np.count_nonzero(worst.wrong))
        what, unit = f" in {count} of {worst.wrong.size} elements", " steps" if tensor.quantization else ""
        if math.isfinite(worst.error) and worst.obtained.dtype.kind not in "Ob":
            what += f", by {worst.error:.4g}{unit} where rounding allows {worst.bound:.3g}"
        what += f" ({pattern})" if pattern else ""
        if tensor.quantization:
            allowance = Allowance(node.op.name, tensor.type, max(math.ceil(largest - HALF_STEP), 1))
    values = WrongValues(expectation.value, worst.obtained, np.asarray(expectation.bound))
    return fault._replace(
        what=what,
        largest_error=largest,
        wrong_share=count / max(worst.obtained.size, 1),
        pattern=pattern,
        values=values,
        allowance=allowance,
    )
