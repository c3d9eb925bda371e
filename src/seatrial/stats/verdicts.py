"""From estimates of differences to verdicts, and to what would settle those left open."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from seatrial.records import Record
from seatrial.stats.uncertainty import Estimate, Sample

ALPHA = 0.05
MIN_GROUPS = 8
_POWER = 0.8
_MOST_SEEDS = 100
_MOST_GROWTH = 1000

Verdict = Literal["better", "worse", "equivalent", "undecided"]


class Corrected(NamedTuple):
    p: float
    alpha: float
    """The level at which Holm's procedure tests this pair. Its interval at that level agrees with its verdict."""


class Settling(Record):
    """What would give a verdict four times in five if the difference stays as it is. None: not within reason."""

    more_seeds: int | None
    """For each model, with the test set as it is."""
    more_groups: int | None
    """Test scenes, with the seeds as they are."""
    times_both: int | None
    """How many times as many seeds and scenes."""


def holm(p_values: Sequence[float], looks: int = 1) -> list[Corrected]:
    """Holm's step-down correction, on top of Bonferroni's for repeated looks."""
    corrected: dict[int, Corrected] = {}
    latest = Corrected(0, ALPHA)
    for place, index in enumerate(np.argsort(p_values, kind="stable").tolist()):
        tests = (len(p_values) - place) * looks
        alpha = ALPHA / tests if latest.p < ALPHA else latest.alpha
        corrected[index] = latest = Corrected(min(max(latest.p, tests * p_values[index]), 1), alpha)
    return [corrected[index] for index in range(len(p_values))]


def judge(difference: Estimate, test: Corrected, margin: float, sign: int) -> Verdict:
    """`sign` is -1 where a lower score is better. A real difference inside the margin counts as equivalent."""
    if abs(difference.value) + difference.reach(test.alpha) <= margin:
        return "equivalent"
    if test.p < ALPHA:
        return "better" if sign * difference.value > 0 else "worse"
    return "undecided"


def settling(difference: Estimate, alpha: float, margin: float, groups: int) -> Settling:
    # The interval has to clear zero or fit inside the margin, whichever leaves it more room.
    room = max(abs(difference.value), margin - abs(difference.value))
    seeds = min((part.seeds for part in difference.seed_parts), default=0)

    def least(steps: Sequence[int], grow: Callable[[int], Estimate]) -> int | None:
        return next((n for n in steps if grow(n).reach(alpha) + grow(n).reach(2 * (1 - _POWER)) <= room), None)

    growth = sorted({math.ceil(1.1**power) for power in range(round(math.log(_MOST_GROWTH * groups, 1.1)))})
    return Settling(
        least(range(1, _MOST_SEEDS) if seeds else (), lambda more: difference.grown(1 + more / seeds, 1)),
        least(growth, lambda more: difference.grown(1, 1 + more / groups)),
        least([n for n in growth if 1 < n <= _MOST_GROWTH], lambda times: difference.grown(times, times)),
    )


def chance_first(samples: Sequence[Sample], means: Sequence[Estimate], rng: np.random.Generator) -> np.ndarray:
    """How often each model has the highest score when the test scenes and the seeds are both redrawn."""
    resampled = np.array([sample.resampled.mean(0) for sample in samples])
    resampled = resampled[:, ~np.isnan(resampled).any(0)]
    draws = resampled - resampled.mean(1, keepdims=True)
    for row, mean in zip(draws, means, strict=True):
        row *= np.sqrt(mean.test_variance / max(row.var(ddof=1), 1e-300))
        row += mean.value + sum(np.sqrt(p.extra) * rng.standard_t(p.seeds - 1, len(row)) for p in mean.seed_parts)
    best = np.isclose(draws, draws.max(0), rtol=0, atol=1e-12)
    return (best / best.sum(0)).mean(1)
