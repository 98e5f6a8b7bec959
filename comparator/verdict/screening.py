"""Passes a large result that is plainly right, at a fraction of the cost of measuring all of it exactly.

Whatever it does not pass gets the full check, so it can only save time.
"""

import math

import numpy as np

from comparator.tensors.diff import identical
from comparator.verdict.bounds.bias import may_be_biased
from comparator.verdict.bounds.hybrid import is_hybrid
from comparator.verdict.bounds.hybrid_layers import dot_share
from comparator.verdict.bounds.measuring import Expectation, Measurement, is_plainly_finite, measure
from comparator.verdict.nodes import Node
from comparator.verdict.oracle.operators import bounded_results, exact_dtype, expect
from comparator.verdict.trace import Trace
from generators.graph.elements import Array
from generators.operators import Arithmetic, Domain, Undefined, compute
from generators.operators.description import Piece
from generators.operators.pieces import PIECE, by_element

FLOAT32_SHARE = 0.5
"""Of a bound. NumPy's own float32 errs by far less than the other half, and is twice as fast as its float64."""
_TERMS_ADDED = 1 / 6
"""The share of a dot product's terms whose sizes are added up, for a bound that is smaller than the real one."""
_FEWEST_TERMS_ADDED = 16
_MOST_DOUBTFUL = 1 / 128
"""The share of elements beyond that bound which get their real one, each on its own."""


def screen(node: Node, frames: Trace, precision: str, is_of_large_model: bool = False) -> Measurement | None:
    """The measurement of the worst piece, if all are plainly right. Small results are left to the full check,
    but for the floats of a large model, which has thousands.
    """
    if node.info.pieces is None or len(node.results) > 1:
        return None
    takes_small = is_of_large_model and node.results[0].type == "float32"
    if not (takes_small or _has_large_tensor(node, frames)) or is_hybrid(node.site):
        return None
    worst = None
    for frame in (takes_small and len(frames) > 1 and _as_one_batch(node, frames)) or frames:
        inputs, obtained = node.inputs(frame.values), frame.values.get(node.op.outputs[0])
        if inputs is None or obtained is None or not obtained.size:
            return None
        for piece in node.info.pieces(node.site, inputs, obtained) or [Piece(node.site, inputs, obtained)]:
            if (
                found := _in_float32(node, piece, precision, worst) or _exactly(node, piece, precision)
            ) is None:
                return None
            worst = found if worst is None or found.share > worst.share else worst
    return worst


def _has_large_tensor(node: Node, frames: Trace) -> bool:
    known, tensors = frames[0].values if frames else {}, node.home.tensors
    for index in node.op.outputs + node.op.inputs:
        if (
            index >= 0
            and (known[index].size if index in known else math.prod(tensors[index].shape)) >= PIECE // 2
        ):
            return True
    return False


def _as_one_batch(node: Node, frames: Trace) -> Trace | None:
    """A language model's steps, joined along the first axis, so that its weights are read once for all."""
    first, *others = (frame.values for frame in frames)
    if (result := first.get(node.op.outputs[0])) is None or result.ndim < 2:
        return None
    varying = {
        index: node.info.operand(place) for place, index in enumerate(node.op.inputs) if index in first
    }
    if any(operand.domain in (Domain.WEIGHTS, Domain.BIAS) for operand in varying.values()):
        return None
    joined = {}
    for index in (*varying, node.op.outputs[0]):
        own = first[index]
        if (own.ndim, own.shape[:1]) != (result.ndim, result.shape[:1]) or own.size > PIECE:
            return None
        if any(
            index not in each or (each[index].shape, each[index].dtype) != (own.shape, own.dtype)
            for each in others
        ):
            return None
        joined[index] = np.concatenate([own, *(each[index] for each in others)])
    return [frames[0]._replace(values=joined)]


def _exactly(node: Node, piece: Piece, precision: str) -> Measurement | None:
    index, expected = node.op.outputs[0], expect(piece.site, piece.values, precision, exact_dtype(node))
    found = expected and measure(index, expected[index], piece.result)
    return found if found and found.is_right and not may_be_biased(found) else None


def _in_float32(node: Node, piece: Piece, precision: str, worst: Measurement | None) -> Measurement | None:
    if node.results[0].type != "float32":
        return None
    index, (site, values, obtained) = node.op.outputs[0], piece
    try:
        [right] = compute(site, values, np.float32)
    except Undefined:
        return None
    if node.info.arithmetic is Arithmetic.DOT and not is_plainly_finite(right):
        # A partial sum may have overflowed where the whole does not.
        return None
    if identical(right, obtained):
        if worst:
            return worst
        if node.info.pieces is by_element:
            # Only one element's bound is reported.
            values = [each if each is None else _corner(each) for each in values]
            right = obtained = _corner(right)
    if precision == "fp32" and (found := _by_some_terms(node, piece, right)):
        return found
    found = measure(index, bounded_results(site, values, [right], precision)[index], obtained)
    return found if found.is_right and found.share <= FLOAT32_SHARE else None


def _corner(values: Array) -> Array:
    return values[(slice(1),) * values.ndim + (...,)]


def _by_some_terms(node: Node, piece: Piece, right: Array) -> Measurement | None:
    """For a matrix product. The sizes of all its terms would take as long to add up as the product itself."""
    site, values, obtained = piece
    is_float = all(each is None or each.dtype == np.float32 for each in (*values, obtained))
    if not (node.info.factors and node.info.terms and is_float) or right.size != obtained.size:
        return None
    left, other, bias = node.info.factors(site, values)
    count = max(round(left.shape[-1] * _TERMS_ADDED), _FEWEST_TERMS_ADDED)
    sizes = np.abs(left[..., :count]) @ np.abs(other[..., :count, :])
    if sizes.shape != obtained.shape:
        return None
    right = right.reshape(obtained.shape)
    # No sum is larger than the sizes of all its terms together.
    np.maximum(sizes, shares := np.abs(right), out=sizes)
    np.subtract(obtained, right, out=shares)
    shares /= sizes
    np.abs(shares, out=shares)
    share = dot_share(node.info.terms(values, right, site), "float32")
    places = np.array([shares.argmax()])
    # A NaN is the largest, and fails such a test.
    if not shares.flat[places[0]] <= FLOAT32_SHARE * share:
        places = np.flatnonzero(~(shares <= FLOAT32_SHARE * share))
        if len(places) > _MOST_DOUBTFUL * shares.size:
            return None
    *batch, row, column = place = np.unravel_index(places, shares.shape)
    rows, columns = (np.broadcast_to(x, (*sizes.shape[:-2], *x.shape[-2:])) for x in (left, other.mT))
    sizes = np.abs(rows[*batch, row] * columns[*batch, column]).sum(-1)
    sizes += 0 if bias is None else np.abs(bias[column])
    expectation = Expectation(node.results[0], right[place], sizes * share)
    found = measure(node.op.outputs[0], expectation, obtained[place])
    return found if found.is_right and found.share <= FLOAT32_SHARE and np.isfinite(sizes).all() else None
