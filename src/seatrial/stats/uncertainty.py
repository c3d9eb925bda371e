"""The variance of a mean score or of a difference, from the test scenes and from the seeds.

docs/verdicts.md derives the rule and measures how well it keeps its promise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy


class Sample(NamedTuple):
    """One model's S runs."""

    scores: np.ndarray  # (S,) on the test set
    resampled: np.ndarray  # (S, R) on its resamples

    def __neg__(self) -> "Sample":
        return Sample(-self.scores, -self.resampled)

    def less(self, other: "Sample") -> "Sample":
        """Run by run, for two entries that share their weights."""
        return Sample(self.scores - other.scores, self.resampled - other.resampled)


class Evidence(NamedTuple):
    groups: float
    folds: int = 1


class SeedPart(NamedTuple):
    seeds: int
    variance: float
    """Of the mean of the seeds' scores."""
    overlap: float
    """How much of that the test scenes' variance holds already."""

    @property
    def extra(self) -> float:
        return max(self.variance - self.overlap, 0)

    @property
    def freedom(self) -> float:
        """Two seeds so often agree by luck that, with a whole degree of freedom, false wins pass 6%."""
        return self.seeds - 1 if self.seeds > 2 else 2 / 3


@dataclass(frozen=True)
class Estimate:
    value: float
    test_variance: float
    test_freedom: float
    seed_parts: tuple[SeedPart, ...]
    """One for each sample with several runs."""

    @property
    def variance(self) -> float:
        return self.test_variance + sum(part.extra for part in self.seed_parts)

    @property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom."""
        noise = self.test_variance**2 / self.test_freedom + sum(p.variance**2 / p.freedom for p in self.seed_parts)
        fewest = min([self.test_freedom, *(part.seeds - 1 for part in self.seed_parts)])
        return max(self.variance**2 / noise, fewest) if noise > 0 else fewest

    @property
    def seed_share(self) -> float | None:
        """The share of the variance that more seeds would remove."""
        if not self.seed_parts or not self.variance:
            return None
        return min(sum(max(part.variance, part.overlap) for part in self.seed_parts) / self.variance, 1)

    def quantile(self, alpha: float) -> float:
        """Student's two-sided critical value."""
        return float(scipy.special.stdtrit(self.freedom, 1 - alpha / 2))

    def reach(self, alpha: float) -> float:
        """Half the width of the interval that misses with probability `alpha`."""
        return self.quantile(alpha) * float(np.sqrt(self.variance))

    @property
    def p(self) -> float:
        if self.variance < 1e-24:
            return float(abs(self.value) < 1e-12)
        return float(2 * scipy.special.stdtr(self.freedom, -abs(self.value) / np.sqrt(self.variance)))

    def grown(self, seeds: float, scenes: float) -> "Estimate":
        """What to expect with these multiples of the seeds and of the test scenes."""
        overlap = min(sum(part.overlap for part in self.seed_parts), self.test_variance)
        return replace(
            self,
            test_variance=(self.test_variance - overlap + overlap / seeds) / scenes,
            test_freedom=(self.test_freedom + 1) * scenes - 1,
            seed_parts=tuple(
                SeedPart(round(p.seeds * seeds), (p.extra + p.overlap / scenes) / seeds, p.overlap / scenes / seeds)
                for p in self.seed_parts
            ),
        )


def estimate(samples: Sequence[Sample], evidence: Evidence) -> Estimate:
    """The sum of the samples' means: one sample for a model's score, `[a, -b]` for a difference."""
    usable = ~np.isnan(sum(sample.resampled.sum(0) for sample in samples))
    resampled = [sample.resampled[:, usable] for sample in samples]
    groups, folds = evidence
    inflation = groups / (groups - folds)
    parts = tuple(
        SeedPart(
            seeds,
            float(sample.scores.var(ddof=1) / seeds),
            float(inflation * (runs - runs.mean(0)).var(1, ddof=1).sum() / (seeds * (seeds - 1))),
        )
        for sample, runs in zip(samples, resampled, strict=True)
        if (seeds := len(runs)) > 1
    )
    test_variance = inflation * np.sum([runs.mean(0) for runs in resampled], 0).var(ddof=1)
    return Estimate(float(sum(sample.scores.mean() for sample in samples)), float(test_variance), groups - folds, parts)
