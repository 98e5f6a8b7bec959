"""What a run has tried so far, and how that steers what it tries next."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

Feature = tuple[Hashable, ...]
"""(builtin, type) for an operator, or (builtin, type, choice, value) for one of the choices made for it."""


@dataclass(frozen=True, eq=False)
class FeatureCoverage:
    tried: Mapping[Feature, int] = field(default_factory=dict)
    failed: Mapping[Feature, int] = field(default_factory=dict)
    """How often the operator was refused or at fault. Either hides the rest of its graph from the verdict."""

    def after(self, tried: Mapping[Feature, int], failed: Mapping[Feature, int]) -> "FeatureCoverage":
        return FeatureCoverage(_added(self.tried, tried), _added(self.failed, failed))

    def priority(self, feature: Feature) -> float:
        """Highest for what is untried. What always gives trouble fades fast, but is never ruled out."""
        return _priority(self.tried.get(feature, 0), self.failed.get(feature, 0))

    def risk(self, feature: Feature, untried: float) -> float:
        """The chance of trouble, given that of something `untried`."""
        return (self.failed.get(feature, 0) + untried) / (self.tried.get(feature, 0) + 1)

    def never_passed(self, feature: Feature) -> bool:
        return self.failed.get(feature) == self.tried.get(feature, 0)


@lru_cache(maxsize=4096)
def _priority(tried: int, failed: int) -> float:
    return float((1 - failed / (tried + 1)) ** 3 / (tried + 1) ** 0.5)


def _added(counts: Mapping[Feature, int], more: Mapping[Feature, int]) -> dict[Feature, int]:
    return {**counts, **{feature: counts.get(feature, 0) + count for feature, count in more.items()}}
