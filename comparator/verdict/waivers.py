"""The one table of reasons for which a result outside its bound is still right.

A waiver covers certain elements of one operator in one run, up to a cap, and nothing else.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from comparator.profile import Allowance
from comparator.result import Waiver
from comparator.verdict.bounds.bias import CLEAR, Bias, ClearElements
from comparator.verdict.bounds.floats import Amount
from comparator.verdict.bounds.formats import (
    is_real,
    largest,
    roundoff,
    shortened,
    smallest_normal,
    working_type,
)
from comparator.verdict.bounds.hybrid import is_hybrid
from comparator.verdict.bounds.measuring import Expectation, Measurement, is_plain, measure
from comparator.verdict.bounds.quantized import HALF_STEP, approximation_cap, in_stored_units
from comparator.verdict.bounds.sums import errors_in_order, running_sum_bound, tile_bound
from comparator.verdict.nodes import Node
from generators.graph.elements import FLOAT_TYPES, Array, type_name_of
from generators.operators import Arithmetic, Domain, exact_results, summed_magnitudes
from generators.operators.description import Values

INPUT_ROUNDINGS = 2
"""How far a kernel may move one input, as when it multiplies by a rounded reciprocal."""
UNSIGNED_OFFSET = 128
"""What makes a weight an unsigned byte. LiteRT's shaders add it to 4-bit weights too."""


@dataclass(frozen=True, eq=False)
class Excess:
    """One result that is outside its bound, and all that a rule may ask of it."""

    node: Node
    inputs: Values
    found: Measurement
    precision: str
    allowances: Sequence[Allowance]
    reference: Callable[[], Array | None]
    """The reference's result for these inputs, unless it is known to be wrong there."""
    spread: Amount = 0.0
    """The part of the bound that the hidden tensors of a fused group add."""

    @property
    def expectation(self) -> Expectation:
        return self.found.expectation

    @property
    def working(self) -> str:
        return working_type(self.expectation.tensor, self.precision)

    @cached_property
    def floats(self) -> dict[int, Array]:
        given = ((place, value) for place, value in enumerate(self.inputs) if value is not None)
        return {i: value.astype(np.float64) for i, value in given if type_name_of(value.dtype) in FLOAT_TYPES}

    def exact(self, changed: dict[int, Array]) -> Array | None:
        """The real result, if some inputs were others."""
        node, inputs = self.node, [changed.get(place, value) for place, value in enumerate(self.inputs)]
        results = None if node.holds_state else exact_results(node.op, node.operands, node.results, inputs)
        result = results and np.asarray(results[node.op.outputs.index(self.found.index)])
        return (
            result if isinstance(result, np.ndarray) and result.shape == self.found.obtained.shape else None
        )

    def within(self, cap: Amount | None) -> Array | None:
        """The elements that are off by no more than their bound and this much."""
        if cap is None:
            return None
        errors = np.abs(self.expectation.errors(self.found.obtained))
        return np.asarray((errors <= self.expectation.bound + cap) & np.isfinite(errors))


def _ties(excess: Excess) -> Array | None:
    node, values = excess.node, excess.inputs[0]
    if (
        node.info.arithmetic is not Arithmetic.RANKING
        or not is_plain(excess.expectation.tensor)
        or values is None
    ):
        return None
    right, given, axis = excess.expectation.value, excess.found.obtained, -1
    if node.info.operand(1).domain is Domain.AXIS:
        axis = int(np.asarray(excess.inputs[1]).ravel()[0]) % values.ndim
        right, given = np.expand_dims(right, axis), np.expand_dims(given, axis)
    elif excess.found.index == node.op.outputs[0]:
        return None
    has_nan: Array | bool = False
    if 0 in excess.floats:
        values = shortened(values, excess.working)
        has_nan = np.asarray(np.isnan(values).any(axis, keepdims=True))
        values = np.where(np.abs(values) < smallest_normal(excess.working), 0, values)
    inside = (given >= 0) & (given < values.shape[axis])
    distinct = (np.diff(np.sort(given, axis), axis=axis) != 0).all(axis, keepdims=True)
    ties = np.take_along_axis(values, np.where(inside, given, 0), axis) == np.take_along_axis(
        values, right, axis
    )
    return np.asarray(inside & ((ties & distinct) | has_nan)).reshape(excess.found.obtained.shape)


def _two_scales(excess: Excess) -> Array | None:
    parameters = [tensor.quantization for tensor in excess.node.operands if tensor and tensor.quantization]
    scales = {float(each.scale.flat[0]) for each in parameters}
    if not excess.node.info.compares or not len(excess.inputs) == len(scales) == 2:
        return None
    first, second = (
        each.dequantize(np.asarray(x)) for each, x in zip(parameters, excess.inputs, strict=True)
    )
    return np.asarray(np.abs(first - second) < max(scales))


def _masks(excess: Excess) -> Array | None:
    if not is_real(tensor := excess.expectation.tensor):
        return None
    limit = largest(excess.working)
    marked = {
        i: np.where(np.abs(x) >= limit, np.nan, x)
        for i, x in excess.floats.items()
        if (np.abs(x) >= limit).any()
    }
    if not marked or (reached := excess.exact(marked)) is None:
        return None
    right, given = excess.expectation.value, excess.found.obtained
    is_huge = (np.abs(right) >= limit) & (given * np.sign(right) >= limit)
    return np.asarray(np.isnan(reached) & is_huge) if tensor.type in FLOAT_TYPES else None


def _overflows(excess: Excess) -> Array | None:
    node, given = excess.node, excess.found.obtained
    if excess.expectation.tensor.type not in FLOAT_TYPES:
        return None
    limit = largest(excess.working)
    has_overflowed = ~(np.abs(given) < largest(excess.expectation.tensor.type))
    if node.info.arithmetic is Arithmetic.PRODUCT and 0 in excess.floats:
        sizes = np.abs(excess.floats[0])
        parts = (np.maximum(sizes, 1), 1 / np.minimum(np.where(sizes == 0, 1, sizes), 1))
        products = [each for part in parts if (each := excess.exact({0: part})) is not None]
        return np.asarray(
            (has_overflowed | (given == 0)) & np.logical_or.reduce([x > limit / 4 for x in products])
        )
    if node.info.squares and 0 in excess.floats:
        squares = node.info.squares(excess.floats[0], node.site)
        is_explained = has_overflowed if node.info.averages else given == 0
        return np.asarray(is_explained & np.isfinite(squares) & (squares > limit))
    summed = summed_magnitudes(node.op, node.operands, node.results, excess.inputs)
    if summed and (summed[1] > 2 or node.info.averages) and np.shape(summed[0]) == given.shape:
        total = summed[0] * summed[1] if node.info.averages else summed[0]
        return np.asarray(has_overflowed & np.isfinite(total) & (total > limit))
    return np.asarray((given == shortened(excess.expectation.value, excess.working)) & np.isinf(given))


def _nearby_inputs(excess: Excess) -> Iterator[dict[int, Array]]:
    floats, info, unit = excess.floats, excess.node.info, roundoff(excess.working)
    smallest = smallest_normal(excess.working)
    yield {i: np.where(np.abs(x) < smallest, x * 0, x) for i, x in floats.items()}
    if unit > roundoff("float32"):
        yield {i: shortened(x, excess.working) for i, x in floats.items()}
    is_computed = info.arithmetic not in (Arithmetic.EXACT, Arithmetic.RANKING, Arithmetic.DOT)
    if info.rounds_inside or (is_computed and not is_plain(excess.expectation.tensor)):
        for i, x in floats.items():
            yield from ({i: x * (1 + sign * INPUT_ROUNDINGS * unit)} for sign in (-1, 1))


def _rounded_inputs(excess: Excess) -> Array | None:
    is_real_valued = excess.floats and excess.found.obtained.dtype.kind != "c"
    return _explained_by(excess, _nearby_inputs(excess)) if is_real_valued else None


def _unsigned_weights(excess: Excess) -> Array | None:
    weights = excess.node.site.operand(1)
    if not (weights and weights.quantization and is_hybrid(excess.node.site) and excess.working == "float16"):
        return None
    stored = np.asarray(weights.value if excess.inputs[1] is None else excess.inputs[1], np.float32)
    scale, zero_point = weights.quantization.along(stored.ndim)
    # The product is rounded at the size of the offset, however small the weight is.
    product, offset = (
        shortened((steps + UNSIGNED_OFFSET) * shortened(scale, "float16"), "float16")
        for steps in (stored, zero_point.astype(np.float32))
    )
    return _explained_by(excess, [{1: (product - offset) / np.where(scale, scale, 1) + zero_point}])


def _explained_by(excess: Excess, changes: Iterable[dict[int, Array]]) -> Array | None:
    """The elements that lie, but for their bound, between the exact result and that of changed inputs."""
    expectation, given, tensor = excess.expectation, excess.found.obtained, excess.expectation.tensor
    if (exact := excess.exact({})) is None:
        return None
    variants = [real for real in map(excess.exact, changes) if real is not None]
    if is_plain(tensor):
        return np.asarray(np.logical_or.reduce([given == real for real in variants]))
    covered, low, high = np.zeros(given.shape, bool), np.zeros(given.shape), np.zeros(given.shape)
    for real in variants:
        if not tensor.quantization:
            covered |= (given == real) | (np.isnan(real) & np.isnan(given))
        # A move to infinity would leave the range without a cap.
        move = np.nan_to_num(
            in_stored_units(tensor, real) - in_stored_units(tensor, exact), posinf=0, neginf=0
        )
        low, high = np.minimum(low, move), np.maximum(high, move)
    errors, slack = expectation.errors(given), np.nan_to_num(expectation.bound, posinf=0)
    return np.asarray(covered | ((errors >= low - slack) & (errors <= high + slack)))


def _tiles(excess: Excess) -> Array | None:
    site = excess.node.site
    if not excess.node.info.may_be_tiled or any(
        t and t.quantization for t in (site.operands[0], *site.results)
    ):
        return None
    is_short = roundoff(excess.working) > roundoff("float32")
    return (
        None
        if is_short or site.shape(1)[1:3] == (1, 1)
        else excess.within(tile_bound(site, excess.inputs, excess.working))
    )


def _running_sums(excess: Excess) -> Array | None:
    expectation, site = excess.expectation, excess.node.site
    is_sum = excess.node.info.terms and len(site.results) == 1 and not is_plain(expectation.tensor)
    if excess.working != "float16" or not is_sum or is_hybrid(site) or excess.found.wrong is None:
        return None
    parameters = expectation.tensor.quantization
    real = parameters.dequantize(expectation.value) if parameters else expectation.value
    if (wander := running_sum_bound(site, excess.inputs, real, excess.working)) is None:
        return None
    step = np.broadcast_to(parameters.along(real.ndim)[0] if parameters else 1, real.shape)
    errors, slack = expectation.errors(excess.found.obtained) * step, expectation.bound * step + wander
    covered = np.asarray((np.abs(errors) <= slack) & np.isfinite(errors))
    for places, in_order in errors_in_order(
        site, excess.inputs, np.flatnonzero(excess.found.wrong & ~covered)
    ):
        # A kernel that keeps several partial sums loses only some of what one that adds in order does.
        lost = errors.flat[places].clip(np.minimum(in_order, 0), np.maximum(in_order, 0))
        covered.flat[places] = np.abs(errors.flat[places] - lost) <= slack.flat[places]
        if not covered.flat[places].all():
            break
    return covered


def _nans(excess: Excess) -> Array | None:
    right, given = excess.expectation.value, excess.found.obtained
    is_open: Array | bool = given.dtype.kind == "f" and np.isnan(right)
    if not all(np.isfinite(x).all() for x in excess.floats.values()):
        is_open = given.dtype.kind != "f" or is_open | np.isnan(given)
    if not np.any(is_open) or (theirs := excess.reference()) is None:
        return None
    return np.asarray(is_open & ((given == theirs) | ((given != given) & (theirs != theirs))))


def _approximations(excess: Excess) -> Array | None:
    expectation, given = excess.expectation, excess.found.obtained
    if (
        not (expectation.tensor.quantization and expectation.is_exact)
        or (theirs := excess.reference()) is None
    ):
        return None
    own_bound = replace(expectation, bound=expectation.bound - excess.spread)
    if measure(excess.found.index, own_bound, theirs).is_right:
        return None
    ours, their_own = expectation.errors(given), expectation.errors(theirs)
    is_between = (ours * their_own > 0) & (np.abs(ours) <= np.abs(their_own))
    follows = is_between | (np.abs(ours - their_own) <= expectation.bound)
    return np.asarray(follows & (np.abs(ours) <= approximation_cap(expectation.tensor) + excess.spread))


def _profile_steps(excess: Excess) -> Array | None:
    steps = max((each.steps or 0 for each in excess.allowances), default=0)
    if not steps or not excess.expectation.tensor.quantization:
        return None
    return excess.within(steps + HALF_STEP + excess.spread - excess.expectation.bound)


class BiasedResults(NamedTuple):
    """The results of one operator in one run, in which a rounding bias shows."""

    node: Node
    measurements: Sequence[Measurement]
    bias: Bias
    allowances: Sequence[Allowance]
    reference: Callable[[], list[Array] | None]


def _profile_rounding(biased: BiasedResults) -> bool:
    return any(
        (each.steps or 0) >= 1 or (each.rounding or "") == biased.bias.rounding for each in biased.allowances
    )


def _zero_point_apart(biased: BiasedResults) -> bool:
    node = biased.node
    source, result = node.operands[0] and node.operands[0].quantization, node.results[0].quantization
    if not (node.info.may_round_zero_point and source and result):
        return False
    rescaled = float(source.zero_point[0] * source.scale[0] / result.scale[0])
    shift = rescaled - round(rescaled)
    for found in biased.measurements:
        steps = found.expectation.value + shift
        if (
            (np.abs(steps - np.rint(steps)) < CLEAR) & (found.obtained != found.expectation.stored(shift))
        ).any():
            return False
    return True


def _biased_reference(biased: BiasedResults) -> bool:
    if (theirs := biased.reference()) is None:
        return False
    pairs = list(zip(theirs, biased.measurements, strict=True))
    from_reference = sum(int((values != found.obtained).sum()) for values, found in pairs)
    from_exact = sum(int((found.expectation.stored() != found.obtained).sum()) for _, found in pairs)
    own = ClearElements.of(replace(found, obtained=values) for values, found in pairs)
    return from_reference == 0 or (from_reference <= from_exact and own.bias(significant=False) is not None)


class WaiverRule(NamedTuple):
    name: str
    reason: str
    cap: str
    elements: Callable[[Excess], Array | None] | None = None
    bias: Callable[[BiasedResults], bool] | None = None

    def waiver(self, node: Node, found: Measurement, covered: Array) -> Waiver:
        errors = np.abs(found.expectation.errors(found.obtained)[covered])
        unit = "steps" if found.expectation.tensor.quantization else ""
        place = node.origin.subgraph, node.origin.operator, node.op.name
        return Waiver(
            self.name, *place, errors.size, float(errors.max(initial=0)), unit, f"{self.reason}; {self.cap}"
        )


# Further runs of the candidate decide on these three, so they have no condition here.
LOWER_PRECISION = WaiverRule(
    "profile-precision", "the profile allows a lower precision", "up to that precision's bound"
)
UNROUNDED = WaiverRule(
    "unrounded-operands",
    "it is right alone, and reads operands before they are rounded",
    "up to half a step in each",
)
REPLAYED = WaiverRule(
    "replayed-subgraphs",
    "operators that are each right arrive at this result",
    "up to what MATCHED allows from it",
)
OVERFLOW = WaiverRule(
    "overflow",
    "a result or partial sum leaves the range that the kernel computes in",
    "the outputs must stay within 10%",
    _overflows,
)

RULES = (
    WaiverRule(
        "tie", "the order of equal values, or of a NaN, is open", "only an index of such a value", _ties
    ),
    WaiverRule(
        "two-scales",
        "a comparison brings two scales to one",
        "values less than the coarser step apart",
        _two_scales,
    ),
    WaiverRule(
        "mask",
        "an infinite operand may be clamped, and a huge one become infinite",
        "only results that are as huge",
        _masks,
    ),
    OVERFLOW,
    WaiverRule(
        "winograd",
        "a transformed convolution errs with the largest sum in its tile",
        "up to 128 roundings of that",
        _tiles,
    ),
    WaiverRule(
        "float16-sum",
        "a running sum errs with its largest partial sum",
        "up to 2√n roundings of that, and the small terms that it loses",
        _running_sums,
    ),
    WaiverRule(
        "rounded-input", "a kernel may flush, shorten or round an input", "by two roundings", _rounded_inputs
    ),
    WaiverRule(
        "unsigned-weights",
        "a float16 kernel may scale weights as unsigned numbers, and subtract the offset afterwards",
        "only what that arithmetic gives",
        _unsigned_weights,
    ),
    WaiverRule("nan", "TFLite leaves open what becomes of a NaN", "only the reference's own value", _nans),
    WaiverRule("profile-steps", "the profile allows more steps", "up to its number", _profile_steps),
    WaiverRule(
        "like-reference",
        "the reference approximates here, and the candidate follows it",
        "up to 4 steps of 8 bits",
        _approximations,
    ),
    WaiverRule(
        "profile-rounding",
        "the profile allows this rounding",
        "within the usual bound",
        bias=_profile_rounding,
    ),
    WaiverRule(
        "zero-point-apart",
        "a mean may round its input's zero point on its own",
        "only a bias of that size",
        bias=_zero_point_apart,
    ),
    WaiverRule(
        "reference-bias", "the reference has this bias too", "within the usual bound", bias=_biased_reference
    ),
    LOWER_PRECISION,
    UNROUNDED,
    REPLAYED,
)


def apply_waivers(excess: Excess) -> tuple[Measurement, list[Waiver]]:
    """The measurement without the elements that the rules cover, and a record of each rule that did."""
    found, waivers = excess.found, []
    if found.wrong is None:
        return found, []
    left = found.wrong
    for rule in RULES:
        covered = rule.elements(excess) if rule.elements and left.any() else None
        if covered is not None and (covered := covered & left).any():
            waivers.append(rule.waiver(excess.node, found, covered))
            left = left & ~covered
    return measure(
        found.index, found.expectation, found.obtained, found.wrong & ~left
    ) if waivers else found, waivers


def bias_waiver(biased: BiasedResults) -> Waiver | None:
    found = max(biased.measurements, key=lambda each: each.error)
    rule = next((rule for rule in RULES if rule.bias and rule.bias(biased)), None)
    return rule and rule.waiver(biased.node, found, found.obtained != found.expectation.stored())
