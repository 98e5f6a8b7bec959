"""What a run has tried so far, and how that steers what it tries next."""

import pickle
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import Any

Feature = tuple[Hashable, ...]
"""(builtin, type) for an operator, or (builtin, type, choice, value) for one of the choices made for it."""


@dataclass(frozen=True, eq=False)
class FeatureCoverage:
    tried: Mapping[Feature, int] = field(default_factory=dict)
    failed: Mapping[Feature, int] = field(default_factory=dict)
    """How often the operator was refused or at fault. Either hides the rest of its graph from the verdict."""
    _pickled: tuple[bytes, ...] = field(default=(), repr=False)
    """The features of `tried`, in the order and the lots in which `after` added them."""

    def after(self, tried: Mapping[Feature, int], failed: Mapping[Feature, int]) -> "FeatureCoverage":
        both = _added(self.tried, tried)
        new = list(islice(both, len(self.tried) if self._pickled else 0, None))
        lots = (*self._pickled, pickle.dumps(new)) if new else self._pickled
        return FeatureCoverage(both, _added(self.failed, failed), lots)

    def __reduce__(self) -> tuple[Any, ...]:
        """Each batch is sent thousands of features, of which its process has seen all but the last few."""
        if not self._pickled:
            return FeatureCoverage, (self.tried, self.failed)
        return _restored, (self._pickled, list(self.tried.values()), self.failed)

    def priority(self, feature: Feature) -> float:
        """Highest for what is untried. What always gives trouble fades fast, but is never ruled out."""
        return _priority(self.tried.get(feature, 0), self.failed.get(feature, 0))

    def risk(self, feature: Feature, untried: float) -> float:
        """The chance of trouble, given that of something `untried`."""
        return (self.failed.get(feature, 0) + untried) / (self.tried.get(feature, 0) + 1)

    def never_passed(self, feature: Feature) -> bool:
        return self.failed.get(feature) == self.tried.get(feature, 0)


_features_of = lru_cache(maxsize=4096)(pickle.loads)


def _restored(
    lots: tuple[bytes, ...], tried: Sequence[int], failed: Mapping[Feature, int]
) -> FeatureCoverage:
    return FeatureCoverage(dict(zip(chain(*map(_features_of, lots)), tried, strict=True)), failed, lots)


@lru_cache(maxsize=4096)
def _priority(tried: int, failed: int) -> float:
    return float((1 - failed / (tried + 1)) ** 3 / (tried + 1) ** 0.5)


def _added(counts: Mapping[Feature, int], more: Mapping[Feature, int]) -> dict[Feature, int]:
    return {**counts, **{feature: counts.get(feature, 0) + count for feature, count in more.items()}}
