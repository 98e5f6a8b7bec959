"""Holds a group of operators, whose intermediate tensors were not seen, to a bound for the group.

A runtime that fuses them rounds in other places, or not at all. So the group's result must be within the last
operator's bound of the chain computed without rounding, plus the most that it moves when each hidden tensor
moves by as much as its own rounding can.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from comparator.result import Status
from comparator.verdict.bounds.bias import (
    LEAD,
    LEAST_SHIFT,
    OFFSET,
    Bias,
    ClearElements,
    by_channel,
    is_past_a_step,
    may_be_biased,
    patterns,
)
from comparator.verdict.bounds.floats import Amount
from comparator.verdict.bounds.hybrid import is_hybrid
from comparator.verdict.bounds.measuring import Expectation, is_plain
from comparator.verdict.bounds.quantized import HALF_STEP
from comparator.verdict.checking import Checker, Measured
from comparator.verdict.evidence import OperatorCheck
from comparator.verdict.nodes import Node
from comparator.verdict.oracle.operators import Expectations, expect, expect_like
from comparator.verdict.oracle.reference import GROSS
from comparator.verdict.trace import Frame, Trace
from comparator.verdict.waivers import UNROUNDED
from generators.graph.elements import FLOAT_TYPES, Array
from generators.operators import Arithmetic, Domain, exact_results

TIE_SHARE = 0.5
"""Of a hidden tensor's reach: another rule for ties moves its mean by up to a quarter of a step."""
MARGIN = 1.5
"""The largest of a few trials falls short of the largest possible."""
_RANDOM_TRIALS = 4
_SMALL_RESULT, _MORE_TRIALS = 400, 48
"""Before a small result is blamed: the largest move of a few elements in a few trials falls far short."""
_STRAY_SHARE = 0.02
"""Of the elements, which a hidden tie that went the other way may take outside the unfused bound."""

Perturbation = Callable[[tuple[int, ...]], Amount]
"""For a tensor's shape: how far to move each element, from -1 to 1 of its reach."""
SeenResults = dict[Node, list[Expectations]]
Spreads = dict[Node, list[dict[int, Amount]]]


class GroupCheck:
    """`frames` are those of the group's subgraph. `exposed` holds what is kept of the run in which every tensor
    was seen, and `checks` how each operator did in it. `is_fed_alike`: the group had the same inputs there."""

    def __init__(
        self,
        checker: Checker,
        group: Sequence[Node],
        frames: Trace,
        checks: Mapping[Node, OperatorCheck],
        exposed: Sequence[Frame] = (),
        is_fed_alike: bool = False,
    ) -> None:
        self._checker, self._group, self._frames = checker, group, frames
        self._checks, self._exposed, self._is_fed_alike = checks, exposed, is_fed_alike
        # The reference, which computes what NumPy cannot, takes whole steps only.
        self._is_whole = any(node.holds_state or node.info.kernel is None for node in group)
        # A hybrid operator's rounding of a hidden input cannot be followed, which float64 values tell its bound.
        self._hybrid_inputs = {
            i for node in group if is_hybrid(node.site) and not self._is_whole for i in node.op.inputs
        }

    def operators(self, is_right_alone: bool = False) -> Iterator[OperatorCheck]:
        """For each operator whose result was seen. A fault names the operators up to that one."""
        filled = [frame.with_values({}) for frame in self._frames]
        for count, node in enumerate(self._group, 1):
            if any(index in self._frames[0].values for index in node.activations) and not node.shares_state:
                check = self._check(node, filled, is_right_alone)
                yield check._replace(fault=check.fault and check.fault._replace(nodes=self._group[:count]))
            if not self._fill_unfused(node, filled):
                yield self._checker.record(node, filled, None)
                return

    def _fill_unfused(self, node: Node, filled: Trace) -> bool:
        """Give the operator's hidden results the values that they would have without fusion."""
        hidden = [index for index in node.activations if index not in self._frames[0].values]
        for number, frame in enumerate(filled if hidden else ()):
            own = self._exposed[number].values if self._is_fed_alike and self._exposed else {}
            if all(index in own for index in hidden):
                frame.values.update({index: own[index] for index in hidden})
            elif (
                _is_float_kernel(node)
                and (inputs := node.inputs(frame.values))
                and (results := exact_results(node.op, node.operands, node.results, inputs, np.float32))
            ):
                frame.values[hidden[0]] = (
                    results[0].astype(np.float64) if hidden[0] in self._hybrid_inputs else results[0]
                )
            else:
                expectations = self._expectations(node, filled)
                for each, expected in zip(filled, expectations or (), strict=False):
                    each.values.update({i: self._moved(node, i, expected[i], None) for i in hidden})
                return expectations is not None
        return True

    def _expectations(self, node: Node, filled: Trace) -> list[Expectations] | None:
        """Resources hold what was put in them, so for those the exposed run's values serve."""
        checker = self._checker
        found = (
            None if node.shares_state else checker.expectations(node, filled, checker.lower_precision(node))
        )
        found = found or [expect_like(node, frame.values, checker.precision) for frame in self._exposed]
        return found if found and all(each.keys() >= {*node.activations} for each in found) else None

    def _check(self, node: Node, filled: Trace, is_right_alone: bool) -> OperatorCheck:
        checker = self._checker
        unfused = measured = checker.measure(node, filled)
        if unfused and not unfused.is_right and (len(self._group) > 1 or is_right_alone):
            measured = self._when_fused(node, filled, self._spreads)
            is_small = any(each.obtained.size < _SMALL_RESULT for each in unfused.measurements)
            count = _MORE_TRIALS if is_small else _RANDOM_TRIALS
            if measured and not measured.is_right and is_small:
                measured = self._when_fused(node, filled, self._trials(count=count))
            if measured and not measured.is_right and is_right_alone:
                loose = self._when_fused(node, filled, self._trials(reads_unrounded=True, count=count))
                if loose and loose.is_right:
                    wrong = [(each, each.wrong) for each in measured.measurements if each.wrong is not None]
                    measured = loose._replace(waivers=[UNROUNDED.waiver(node, *each) for each in wrong])
        bias = None
        if unfused and measured and measured.is_right and self._may_show_bias(node, unfused):
            bias = self._bias(node, filled, unfused) or self._shift(node, filled, unfused)
        elif unfused and measured and measured.is_right and not unfused.is_right:
            bias = self._shift(node, filled, unfused) if self._follows_hybrid(node, filled) else None
        return checker.record(node, filled, measured, bias)

    def _when_fused(self, node: Node, filled: Trace, trials: tuple[SeenResults, Spreads]) -> Measured | None:
        centres, spreads = trials
        if node not in centres:
            return None
        if not any(map(is_plain, node.results)):
            return self._checker.against(
                node, filled, centres[node], self._checker.lower_precision(node), spreads[node]
            )
        # An index or a truth value that a trial changed is open.
        opened = [
            {
                i: _with_open(each, spread[i], frame.values[i])
                for i, each in centre.items()
                if i in frame.values
            }
            for centre, spread, frame in zip(centres[node], spreads[node], filled, strict=True)
        ]
        return self._checker.against(node, filled, opened)

    def _earlier(self, node: Node) -> list[Node]:
        return [each for each in self._group if each.index < node.index]

    def _has_waiver(self, node: Node) -> bool:
        return node in self._checks and bool(self._checks[node].waivers)

    def _may_show_bias(self, node: Node, unfused: Measured) -> bool:
        earlier, measurements = self._earlier(node), unfused.measurements
        if not earlier or node.holds_state or len(node.results) > 1 or not node.results[0].quantization:
            return False
        if self._checker.precision != "fp32" and any(map(is_past_a_step, measurements)):
            return False
        # A bias that was waived earlier in the group shifts the result by an amount that is not known.
        return (
            measurements[0].expectation.is_exact
            and (not unfused.is_right or any(map(may_be_biased, measurements)))
            and not any(map(self._has_waiver, earlier))
        )

    def _follows_hybrid(self, node: Node, filled: Trace) -> bool:
        """Whether it is a hybrid operator whose unfused input is known, and with it how it would round that."""
        known = (filled[0].values[index] for index in node.op.inputs if index in filled[0].values)
        return (
            is_hybrid(node.site)
            and self._checker.precision == "fp32"
            and all(each.dtype != np.float64 for each in known)
            and not any(map(self._has_waiver, self._earlier(node)))
        )

    def _bias(self, node: Node, filled: Trace, unfused: Measured) -> Bias | None:
        """One that shows whether or not the hidden tensors were rounded.

        Rounding in other places makes a group noisy, and a noisy group needs a larger bias to be significant.
        """
        measurements, earlier = unfused.measurements, self._earlier(node)
        only_moves = all(each.info.arithmetic is Arithmetic.EXACT for each in earlier)
        stray = sum(np.count_nonzero(each.wrong) for each in measurements if each.wrong is not None)
        is_quiet = stray <= _STRAY_SHARE * sum(each.obtained.size for each in measurements)
        least = LEAD if only_moves else 2 * LEAD if is_quiet else OFFSET
        if self._has_waiver(node):
            least = OFFSET
        if not (bias := ClearElements.of(measurements).bias(least=least)):
            return None
        fused = None if only_moves else self._when_fused(node, filled, self._spreads)
        # A result that is far nearer to that of the rounded tensors was computed from those.
        may_be_unrounded = fused and _distance(fused) < 2 * _distance(unfused)
        if fused and may_be_unrounded and not ClearElements.of(fused.measurements).bias(least=LEAD / 2):
            return None
        return None if self._checker.bias_waiver(node, filled, unfused, bias) else bias

    def _shift(self, node: Node, filled: Trace, unfused: Measured) -> Bias | None:
        """An offset, a wrong scale or a wrong zero point, within the group's bound but beyond chance.

        It must show with the hidden tensors rounded and unrounded, and exceed what their rounding shifts.
        For a hybrid result, a hundredth of its root mean square counts as a step.
        """
        tensor, index, measurements = node.results[0], node.op.outputs[0], unfused.measurements
        parameters = tensor.quantization
        if (
            (parameters and tensor.dtype.itemsize > 1)
            or self._has_waiver(node)
            or self._checker.allowances(node)
        ):
            return None
        if not all(each.obtained.ndim and each.obtained.size and not each.problem for each in measurements):
            return None

        rounded = by_channel(each.expectation.value for each in measurements)
        step = 1 if parameters else np.sqrt(np.square(rounded).mean()) / 100
        obtained, rounded = by_channel(each.obtained for each in measurements) / step, rounded / step
        errors, zero_point = obtained - rounded, int(parameters.zero_point[0]) if parameters else 0

        @cache
        def moved(share: float) -> Array:
            return by_channel(each[index].value for each in self._chain(lambda _: share, False)[node]) / step

        raised = {} if unfused.is_right or not parameters else _with_raised_factors(node, filled)
        others = {f"a wrong zero point of its {name}": result - rounded for name, result in raised.items()}
        shifts = {each: each.shift(errors) for each in patterns(rounded, errors, zero_point, others)}
        for pattern, shift in sorted(shifts.items(), key=lambda pair: -abs(pair[1].steps)):
            if abs(shift.steps) <= LEAST_SHIFT + shift.by_chance or node not in self._spreads[0]:
                continue
            fused = pattern.shift(obtained - moved(0))
            honest = abs(shift.steps - fused.steps)
            honest += abs(pattern.shift(moved(TIE_SHARE) - moved(0)).steps) if parameters else 0
            if min(abs(each.steps) - each.by_chance for each in (shift, fused)) > LEAST_SHIFT + honest:
                return pattern.bias(shift, " steps" if parameters else "%")
        return None

    @cached_property
    def _spreads(self) -> tuple[SeenResults, Spreads]:
        return self._trials()

    def _trials(
        self, reads_unrounded: bool = False, count: int = _RANDOM_TRIALS
    ) -> tuple[SeenResults, Spreads]:
        """The seen results without rounding, and how far they move.

        Trials that move everything one way speak for each element; random ones for the whole tensor.
        """
        generator = np.random.default_rng(0)

        def randomly(shape: tuple[int, ...]) -> Amount:
            return generator.random(shape, np.float32) * 2 - 1

        centres = self._chain(lambda _: 0.0, reads_unrounded)
        spreads: Spreads = {node: [dict.fromkeys(each, 0.0) for each in own] for node, own in centres.items()}
        keeps_positive = False
        for direction in (None, lambda _: 1.0, lambda _: -1.0, *[randomly] * count):
            moved = self._chain(direction, reads_unrounded, keeps_positive)
            if direction and not keeps_positive and _count_not_finite(moved) > _count_not_finite(centres):
                # A variance that is moved to zero or below gives NaN, and such a trial measures nothing.
                moved = self._chain(direction, reads_unrounded, keeps_positive := True)
            for node in moved.keys() & centres.keys():
                for results, centre, spread in zip(moved[node], centres[node], spreads[node], strict=True):
                    for index in (i for i in centre if results[i].value.shape == centre[i].value.shape):
                        distance = np.nan_to_num(np.abs(centre[index].errors(results[index].value)), posinf=0)
                        if direction is randomly and not is_plain(centre[index].tensor):
                            distance = distance.max(initial=0)
                        spread[index] = np.maximum(spread[index], MARGIN * distance)
        return centres, spreads

    def _chain(
        self, direction: Perturbation | None, reads_unrounded: bool, keeps_positive: bool = False
    ) -> SeenResults:
        """The group's seen results, with each hidden tensor moved, or else rounded as it would be stored.

        With `keeps_positive`, no value of a float tensor without negative ones falls by more than half.
        """
        filled = [frame.with_values({}) for frame in self._frames]
        if reads_unrounded and direction and not self._is_whole:
            filled = [_unrounded(self._group, frame, direction) for frame in filled]
        last_reader = {index: node for node in self._group for index in node.op.inputs}
        seen: SeenResults = {}
        for node in self._group:
            if not node.activations:
                continue
            if (expectations := self._expectations(node, filled)) is None:
                break
            if any(index in self._frames[0].values for index in node.activations):
                seen[node] = expectations
            for given, frame, expected in zip(self._frames, filled, expectations, strict=True):
                for index in expected.keys() - given.values.keys():
                    frame.values[index] = self._moved(node, index, expected[index], direction, keeps_positive)
                for index in node.op.inputs:
                    if last_reader[index] is node and index not in given.values:
                        frame.values.pop(index, None)
        return seen

    def _moved(
        self,
        node: Node,
        index: int,
        expectation: Expectation,
        direction: Perturbation | None,
        keeps_positive: bool = False,
    ) -> Array:
        tensor, offset = expectation.tensor, None
        if direction and not is_plain(tensor):
            offset = self._reach(node, expectation) * direction(expectation.value.shape)
            if keeps_positive and tensor.type in FLOAT_TYPES and (expectation.value >= 0).all():
                offset = np.maximum(offset, expectation.value / -2)
        if tensor.quantization and offset is not None and not self._is_whole:
            return np.asarray(expectation.value + offset)
        stored = expectation.stored(0.0 if offset is None else offset)
        return (
            stored.astype(np.float64) if index in self._hybrid_inputs and tensor.type == "float32" else stored
        )

    def _reach(self, node: Node, expectation: Expectation) -> Amount:
        """How far the candidate may take a hidden tensor: a waiver counts at the size that it was used at."""
        check = self._checks.get(node) or OperatorCheck(node, Status.UNCHECKED)
        if not expectation.tensor.quantization:
            reach: Array = np.nan_to_num(expectation.bound, posinf=0) * min(max(check.waived_share, 1), GROSS)
            source, real = node.operands[0] if node.operands else None, expectation.value
            if node.info.arithmetic is Arithmetic.EXACT or (
                node.info.converts and source and is_plain(source)
            ):
                # Every float type holds these exactly. Moving them would flip a mask that is compared with 0 or 1.
                reach = np.where((real == np.rint(real.real)) & (np.abs(real) <= 256), np.float32(0), reach)
            return reach
        if np.all(expectation.bound == HALF_STEP):
            return 0.0
        steps = expectation.value
        is_end = (steps == steps.min(initial=np.inf)) | (steps == steps.max(initial=-np.inf))
        errors = [check.distance.error if check.distance else 0, *(waiver.error for waiver in check.waivers)]
        most = max(1.0 if self._is_whole else 0.5, *errors)
        return np.where(is_end & (steps % 1 == 0), np.float32(0), np.float32(most))


def _count_not_finite(seen: SeenResults) -> int:
    values = (each.value for own in seen.values() for results in own for each in results.values())
    return sum(int((~np.isfinite(each)).sum()) for each in values if each.dtype.kind == "f")


def _distance(measured: Measured) -> float:
    """From the expected values, as a root of the sum of squares."""
    return math.hypot(
        *(np.linalg.norm(each.expectation.errors(each.obtained)) for each in measured.measurements)
    )


def _with_raised_factors(node: Node, frames: Trace) -> dict[str, Array]:
    """For each factor of a quantised dot product, the result if all its elements were a step higher."""
    raised = {}
    for place, operand in enumerate(node.info.operands if node.info.arithmetic is Arithmetic.DOT else ()):
        if operand.domain not in (Domain.ANY, Domain.WEIGHTS):
            continue
        results = []
        for frame in frames:
            inputs = node.inputs(frame.values) or []
            moved = [x if i != place or x is None else x + np.float32(1) for i, x in enumerate(inputs)]
            if not inputs or not (expected := expect(node.site, moved, "fp32", np.float32)):
                return {}
            results.append(expected[node.op.outputs[0]].value)
        raised[operand.name] = by_channel(results)
    return raised


def _is_float_kernel(node: Node) -> bool:
    is_float = [tensor.type for tensor in node.results] == ["float32"]
    return is_float and not node.holds_state and not is_hybrid(node.site)


def _with_open(centre: Expectation, spread: Amount, obtained: Array) -> Expectation:
    if not is_plain(centre.tensor):
        return replace(centre, bound=centre.bound + spread)
    if (obtained.shape, obtained.dtype) != (centre.value.shape, centre.value.dtype):
        return centre
    return replace(centre, value=np.where(np.asarray(spread) > 0, obtained, centre.value))


def _unrounded(group: Sequence[Node], frame: Frame, direction: Perturbation) -> Frame:
    """The frame, with the operands that earlier operators rounded moved by up to half a step."""
    home, moved = group[0].home, {}
    for index in sorted(
        {i for node in group for i in node.op.inputs} & frame.values.keys() & home.producers.keys()
    ):
        values, tensor = frame.values[index], home.tensors[index]
        if tensor.quantization or tensor.type == "float16":
            step = np.float32(1 if tensor.quantization else np.spacing(values))
            moved[index] = np.asarray(values + direction(values.shape) * step / 2, np.float32)
    return frame.with_values(moved)
