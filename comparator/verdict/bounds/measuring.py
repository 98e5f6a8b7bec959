"""What an operator should give, and how far a result lies from that."""

import math
from dataclasses import dataclass

import numpy as np

from comparator.tensors.diff import identical, incomparable
from comparator.verdict.bounds.floats import Amount
from comparator.verdict.bounds.formats import is_real, smallest_normal
from generators.graph.elements import Array, integer_range, type_name_of
from generators.graph.model import Tensor


def is_plain(tensor: Tensor) -> bool:
    """Plain integers, booleans and strings are right or wrong."""
    return not (tensor.quantization or is_real(tensor))


def is_plainly_finite(values: Array) -> bool:
    """False also for some values that are only huge. It takes half the time of an exact answer."""
    return math.isfinite(np.vdot(values, values))


@dataclass(frozen=True, eq=False)
class Expectation:
    tensor: Tensor
    value: Array
    """Not rounded. A quantised one is in steps, with its zero point, and saturated."""
    bound: Amount
    is_exact: bool = True
    """From NumPy, not from the reference."""

    def stored(self, offset: Amount = 0.0) -> Array:
        """The value as the tensor would hold it, after moving it by `offset`."""
        if is_plain(self.tensor):
            return self.value
        moved = self.value + offset
        if self.tensor.quantization:
            moved = np.clip(np.rint(moved), *integer_range(self.tensor.type))
        return np.asarray(moved).astype(self.tensor.dtype)

    def errors(self, obtained: Array) -> Array:
        """Obtained less expected: zero where both are the same NaN or infinity, else infinite where one is."""
        if is_plain(self.tensor):
            differs = obtained != self.value
            if obtained.dtype.kind not in "iu" or not differs.any():
                return np.asarray(differs, np.float32)
            apart = obtained.astype(np.float64) - self.value
            return np.where(differs & (apart == 0), 1.0, apart)
        errors = np.asarray(np.subtract(obtained, self.value, dtype=self.value.dtype))
        if errors.dtype.kind == "c":
            errors = np.asarray(np.abs(errors))
        if self.tensor.quantization or is_plainly_finite(errors):
            return errors
        alike = (obtained == self.stored()) | (np.isnan(obtained) & np.isnan(self.value))
        return np.where(np.isfinite(errors), errors, np.where(alike, 0, math.inf))


@dataclass(frozen=True, eq=False)
class Measurement:
    """One result of one operator, against its expectation."""

    index: int
    expectation: Expectation
    obtained: Array
    error: float = 0.0
    """Of the element that is worst beside its `bound`."""
    bound: float = 0.0
    wrong: Array | None = None
    """The elements outside the bound, if there are any."""
    problem: str | None = None
    """A wrong shape or type, or what is wrong with random values."""

    @property
    def is_right(self) -> bool:
        return self.wrong is None and self.problem is None

    @property
    def share(self) -> float:
        """How much of the bound the error takes."""
        return self.error / self.bound if self.bound else math.inf if self.error else 0.0


def measure(
    index: int, expectation: Expectation, obtained: Array, waived: Array | None = None
) -> Measurement:
    """`waived` marks the elements that are right for a reason other than the bound."""
    type_name = type_name_of(expectation.tensor.dtype)
    if problem := incomparable(type_name, expectation.value.shape, obtained):
        return Measurement(index, expectation, obtained, math.inf, problem=problem)
    if obtained.size == 0:
        return Measurement(index, expectation, obtained)
    if isinstance(expectation.bound, float) and identical(expectation.value, obtained):
        return Measurement(index, expectation, obtained, 0.0, expectation.bound)
    errors = expectation.errors(obtained)
    np.abs(errors, out=errors)
    if waived is not None:
        errors[waived] = 0
    bound = expectation.bound
    if isinstance(bound, float) and math.isfinite(bound):
        worst, worst_bound = float(errors.max()), bound
    else:
        # No bound excuses a NaN or an infinity, and one that is itself NaN comes from a NaN among the inputs.
        bound = np.asarray(bound)
        if not math.isfinite(bound.max()):
            bound = np.nan_to_num(bound, nan=smallest_normal("float32"))
        if bound.shape != errors.shape:
            bound = np.broadcast_to(bound, errors.shape)
        shares = errors / bound
        place = shares.argmax()
        if math.isnan(shares.flat[place]):
            place = np.nan_to_num(shares).argmax()
        worst, worst_bound = float(errors.flat[place]), float(bound.flat[place])
    wrong = np.asarray(errors > bound) if worst > worst_bound else None
    return Measurement(index, expectation, obtained, worst, worst_bound, wrong)
