"""The variance of a mean score or of a difference, from the test scenes and from the seeds.

docs/verdicts.md derives the rule and measures how well it keeps its promise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

_NO_VARIANCE = 1e-24
_LUCKY_AGREEMENT = 1 / 3
"""The chance beyond which seeds are not taken to have agreed by luck. With it, false wins stay at 6% or less."""


class Prior(NamedTuple):
    """What other entries say of the variance between one entry's seeds."""

    variance: float
    dof: float


class Sample(NamedTuple):
    """One entry's S runs."""

    scores: np.ndarray  # (S,) on the test set
    resampled: np.ndarray  # (S, R) on its resamples
    sparse_terms: np.ndarray = np.empty(0)
    """What each class that lies in only a few groups adds to the mean score, over the root of their number."""
    prior: Prior | None = None

    def __neg__(self) -> "Sample":
        return Sample(-self.scores, -self.resampled, -self.sparse_terms, self.prior)

    def subtract(self, other: "Sample") -> "Sample":
        """Run by run, for two entries that share their weights."""
        return Sample(
            self.scores - other.scores, self.resampled - other.resampled, self.sparse_terms - other.sparse_terms
        )


class EffectiveSize(NamedTuple):
    """What the test set is worth for one metric."""

    groups: float
    dof: float
    """Of the variance between them."""
    folds: int = 1
    objects: float = math.inf
    """How many things, each found or missed, the metric averages."""


def t_quantile(dof: float, alpha: float) -> float:
    """Student's two-sided critical value."""
    return float(scipy.special.stdtrit(dof, 1 - alpha / 2))


class SeedVariance(NamedTuple):
    seeds: int
    variance: float
    """Of the mean of the seeds' scores."""
    overlap: float
    """How much of that the test scenes' variance holds already."""
    borrowed_dof: float = 0

    @property
    def extra(self) -> float:
        return max(self.variance - self.overlap, 0)

    @property
    def dof(self) -> float:
        """Two seeds so often agree by luck that, with a whole degree of freedom, false wins pass 6%."""
        return (self.seeds - 1 if self.seeds > 2 else 2 / 3) + self.borrowed_dof

    def raise_to_limit(self, chance: float) -> "SeedVariance":
        """To the variance at which seeds would agree as well as these with only that `chance`."""
        dof = self.seeds - 1 + self.borrowed_dof
        return self._replace(variance=self.variance * dof / float(scipy.special.chdtri(dof, 1 - chance)))


@dataclass(frozen=True)
class Estimate:
    value: float
    test_variance: float
    test_dof: float
    seed_variances: tuple[SeedVariance, ...]
    """One for each sample with several runs."""
    resolution: float = 0
    """By how much one independent object can move the value. See `estimate_resolution`."""

    @property
    def variance(self) -> float:
        return self.test_variance + sum(part.extra for part in self.seed_variances)

    def _count_satterthwaite_dof(self, parts: Sequence[SeedVariance]) -> float:
        variance = self.test_variance + sum(part.extra for part in parts)
        noise = self.test_variance**2 / self.test_dof + sum(part.variance**2 / part.dof for part in parts)
        return variance**2 / noise if noise > 0 else 0

    @cached_property
    def dof(self) -> float:
        """Satterthwaite's, with the seeds' variances as they are or somewhat higher, whichever gives fewer.

        Erratic seeds that agree by luck seem a small part of the variance, and so would get the scenes' many degrees.
        """
        parts = self.seed_variances
        raised = [part.raise_to_limit(_LUCKY_AGREEMENT) for part in parts]
        dof = min(self._count_satterthwaite_dof(parts), self._count_satterthwaite_dof(raised))
        fewest = min([self.test_dof, *(part.seeds - 1 + part.borrowed_dof for part in parts)])
        return max(dof, fewest)

    @property
    def seed_share(self) -> float | None:
        """The share of the variance that more seeds would remove."""
        if not self.seed_variances or not self.variance:
            return None
        return min(sum(max(part.variance, part.overlap) for part in self.seed_variances) / self.variance, 1)

    def _student_width(self, alpha: float) -> float:
        return t_quantile(self.dof, alpha) * math.sqrt(self.variance)

    def _unseen_width(self, alpha: float) -> float:
        """The rule of three: a disagreement that n objects never show may still have a rate of -ln(alpha) / n."""
        return -math.log(alpha) * self.resolution

    def half_width(self, alpha: float) -> float:
        """Of the interval that misses with probability `alpha`."""
        return max(self._student_width(alpha), self._unseen_width(alpha))

    def equivalence_half_width(self, alpha: float) -> float:
        """A sample with too few disagreements has too small a gap and too small a variance at once.

        So a claim that the gap is small allows for the disagreements that were not seen on top of those that were.
        """
        return math.hypot(self._student_width(alpha), self._unseen_width(alpha))

    @property
    def p(self) -> float:
        """The `alpha` at which `half_width` reaches zero."""
        gap = abs(self.value)
        if self.variance < _NO_VARIANCE:
            student = float(gap**2 < _NO_VARIANCE)
        else:
            student = float(2 * scipy.special.stdtr(self.dof, -gap / math.sqrt(self.variance)))
        return max(student, math.exp(-gap / self.resolution)) if self.resolution else student

    def extrapolate(self, seeds: float, scenes: float) -> "Estimate":
        """What to expect with these multiples of the seeds and of the test scenes."""
        overlap = min(sum(part.overlap for part in self.seed_variances), self.test_variance)
        seed_variances = tuple(
            SeedVariance(
                seeds=round(part.seeds * seeds),
                variance=(part.extra + part.overlap / scenes) / seeds,
                overlap=part.overlap / scenes / seeds,
                borrowed_dof=part.borrowed_dof,
            )
            for part in self.seed_variances
        )
        return replace(
            self,
            test_variance=(self.test_variance - overlap + overlap / seeds) / scenes,
            test_dof=(self.test_dof + 1) * scenes - 1,
            seed_variances=seed_variances,
            resolution=self.resolution / scenes,
        )


def _estimate_seed_variance(sample: Sample, overlap: float) -> SeedVariance:
    """A prior only ever raises it: seeds may agree by luck, but those that differ widely may really be erratic."""
    seeds = len(sample.scores)
    variance = float(sample.scores.var(ddof=1))
    if sample.prior is None:
        return SeedVariance(seeds, variance / seeds, overlap)
    return SeedVariance(seeds, max(variance, sample.prior.variance) / seeds, overlap, sample.prior.dof)


def estimate_sum(samples: Sequence[Sample], size: EffectiveSize) -> Estimate:
    """The sum of the samples' means: one sample for an entry's score, `[a, -b]` for a difference."""
    defined = ~np.isnan(sum(sample.resampled.sum(0) for sample in samples))
    # The bootstrap's variance is short by one degree of freedom for each fold.
    inflation = size.groups / (size.groups - size.folds)
    resampled_sum = np.zeros(defined.sum())
    seed_variances = []
    for sample in samples:
        runs = sample.resampled[:, defined]
        resampled_sum += runs.mean(0)
        seeds = len(runs)
        if seeds > 1:
            overlap = inflation * (runs - runs.mean(0)).var(1, ddof=1).sum() / (seeds * (seeds - 1))
            seed_variances.append(_estimate_seed_variance(sample, float(overlap)))
    return Estimate(
        value=float(sum(sample.scores.mean() for sample in samples)),
        test_variance=float(inflation * resampled_sum.var(ddof=1)),
        test_dof=size.dof,
        seed_variances=tuple(seed_variances),
    )


def estimate_resolution(samples: Sequence[Sample], size: EffectiveSize, is_share: bool) -> float:
    """One over the number of independent objects, as the scores' own variance shows it.

    A share p of G groups that are each found or missed whole has a variance of p(1 - p) / G, and a rate r one of
    r / G. The variance over that is the correlation within groups. At 1, a group is worth one object. A low
    correlation mostly shows scenes of different difficulty, which entries share, so it counts for less than in full.
    """
    scores = np.concatenate([sample.scores for sample in samples])
    variance = sum(np.nanvar(sample.resampled, axis=1).sum() for sample in samples)
    shares = scores.clip(0, 1)
    variance_of_one = (shares * (1 - shares)).sum() if is_share else scores.sum()
    correlation = min(size.groups * variance / variance_of_one, 1) if variance_of_one > 1e-12 else 1
    return float(max(correlation**1.5 / size.groups, 1 / size.objects))


def estimate_difference(a: Sample, b: Sample, size: EffectiveSize, paired: bool, is_share: bool) -> Estimate:
    """`paired` entries share their weights, run by run."""
    difference = estimate_sum([a.subtract(b)] if paired else [a, -b], size)
    # Resampling G groups shows (G - 1) / G of a class's variance, and so none for a class in one group.
    # Between equal entries, the square of the class's own gap over G is the rest of it on average.
    sparse_variance = float(np.square(a.sparse_terms - b.sparse_terms).sum())
    return replace(
        difference,
        test_variance=difference.test_variance + sparse_variance,
        resolution=estimate_resolution([a, b], size, is_share),
    )
