"""One attitude for each frame from all sources, by robust least squares over the whole video.

Each of roll, pitch and yaw is a chain. Levels pin its links, steps join them, and a gyro's steps carry a drift
that wanders slowly and is solved for too. Readings that the others contradict lose their weight.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from seatrial.video.camera import turn_to_angles
from seatrial.video.measuring import Measured, Reading

_FASTEST = np.radians(30)
"""Of a turn that nothing measured, a second."""
_KNOT_SECONDS, _DRIFT, _WANDER = 5, np.radians(2), np.radians(0.01)
_ROUNDS, _OUTLIER, _DRAWS = 5, 3, 48


class Logged(NamedTuple):
    """What a log says at the frames' times."""

    steps: Reading
    is_gyro: bool
    """Whether the steps are drifting turns about the camera's axes, and not changes of its angles."""
    levels: Reading


class Fused(NamedTuple):
    angles: np.ndarray  # (N, 3)
    spread: np.ndarray  # (N, 3) standard deviations
    level: bool
    """Whether roll and pitch are from the true level. Otherwise they are from their mean."""
    drift: np.ndarray  # (3,) the gyro's mean, a second
    used: dict[str, np.ndarray]
    """For each source, the frames in which it had a say."""


def _as_changes(turns: Reading, angles: np.ndarray) -> Reading:
    matrices, known = turn_to_angles((angles[1:] + angles[:-1]) / 2), np.isfinite(turns.variances).all(1, keepdims=True)
    variances = np.einsum("nij,nj->ni", matrices**2, np.where(known, turns.variances, 0))
    return Reading(np.einsum("nij,nj->ni", matrices, turns.values), np.where(known, variances, np.inf))


def _longest_run(joined: np.ndarray) -> slice:
    """Of frames, given which are joined to the next."""
    breaks = np.concatenate([[0], np.flatnonzero(~joined) + 1, [len(joined) + 1]])
    longest = np.diff(breaks).argmax()
    return slice(breaks[longest], breaks[longest + 1])


class _Chain:
    """The equations of one angle. The unknowns are its N values, and then the drift at the knots."""

    def __init__(self, seconds: np.ndarray, is_gyro: bool) -> None:
        frames, self.gaps = len(seconds), np.diff(seconds)
        knots, places = int(seconds[-1] // _KNOT_SECONDS) + 2, seconds[:-1] / _KNOT_SECONDS
        unknowns = sparse.eye_array(frames + knots, format="csr")
        self.levels, self.drifts = unknowns[:frames], unknowns[frames:]
        self.steps, before, share = self.levels[1:] - self.levels[:-1], places.astype(int), places[:, None] % 1
        drift = self.drifts[before].multiply(1 - share) + self.drifts[before + 1].multiply(share)
        self.logged = self.steps + is_gyro * drift.multiply(self.gaps[:, None])

    def solve(self, readings: dict[str, tuple], trust: dict[str, np.ndarray], draws: int) -> np.ndarray:
        """(unknowns, 1 + draws): the solution, then others with noise added to every reading.

        `readings` are matrices, values and variances. `trust` holds their robust weights, and is brought up to date.
        """
        priors = [(self.steps, 0, (_FASTEST * self.gaps) ** 2), (self.drifts[:1], 0, _DRIFT**2)]
        priors.append((self.drifts[1:] - self.drifts[:-1], 0, _WANDER**2))
        parts = [
            *priors,
            *((m, values, variances / trust.get(name, 1)) for name, (m, values, variances) in readings.items()),
        ]
        weights = np.concatenate([np.broadcast_to(variances, m.shape[0]) ** -0.5 for m, _, variances in parts])
        matrix = sparse.vstack([m for m, _, _ in parts]).multiply(weights[:, None]).tocsc()
        targets = np.concatenate([np.broadcast_to(values, m.shape[0]) for m, values, _ in parts]) * weights
        rng, solver = np.random.default_rng(0), splu((matrix.T @ matrix).tocsc())
        sides = [matrix.T @ targets, *(matrix.T @ rng.standard_normal(len(targets)) for _ in range(draws))]
        solutions = solver.solve(np.column_stack(sides))
        for name, (own, values, variances) in readings.items():
            trust[name] = 1 / (1 + (own @ solutions[:, 0] - values) ** 2 / variances / _OUTLIER**2)
        return solutions


def fuse(measured: Measured, logged: Logged | None = None) -> Fused:
    frames = len(measured.seconds)
    logged = logged or Logged(Reading.nothing(frames - 1), False, Reading.nothing(frames))
    seen = np.isfinite(measured.horizon.variances).any()
    levels = measured.horizon if seen else logged.levels  # a log's level is only as good as the stated mounting
    chain, trust = _Chain(measured.seconds, logged.is_gyro), [dict[str, np.ndarray]() for _ in range(3)]
    angles, spread, drift, used = np.zeros((frames, 3)), np.zeros((frames, 3)), np.zeros(3), dict[str, np.ndarray]()
    for last in (np.arange(_ROUNDS) == _ROUNDS - 1).tolist():
        turns = _as_changes(measured.turns, angles)
        steps = _as_changes(logged.steps, angles) if logged.is_gyro else logged.steps
        kinds = {"level": (chain.levels, levels), "features": (chain.steps, turns), "log": (chain.logged, steps)}
        for axis in range(3):
            readings: dict[str, tuple] = {
                name: (m, own.values[:, axis], own.variances[:, axis]) for name, (m, own) in kinds.items()
            }
            run = _longest_run(np.isfinite(np.minimum(turns.variances, steps.variances)[:, axis]))
            if floating := not np.isfinite(levels.variances[:, axis]).any():
                readings["anchor"] = (chain.levels[[(run.start + run.stop) // 2]], 0, 1e-10)
            solutions = chain.solve(readings, trust[axis], _DRAWS * last)
            angles[:, axis] = solutions[:frames, 0] - floating * solutions[run, 0].mean()
            if last:
                spread[:, axis], drift[axis] = (
                    np.sqrt((solutions[:frames, 1:] ** 2).mean(1)),
                    solutions[frames:, 0].mean(),
                )
                spread[:, axis] += np.inf if floating and run.stop - run.start == 1 else 0
    if seen:  # the same shore misleads every frame alike, so their number does not help
        errors = levels.variances[np.isfinite(levels.variances[:, 0]), :2] ** 0.5
        spread[:, :2] = np.maximum(spread[:, :2], np.median(errors, 0))
    for name, (_, own) in kinds.items():
        say = np.isfinite(own.variances[:, 0]) & (trust[0][name] > 0.2)
        say = say if name == "level" else np.append(say, False) | np.append(False, say)
        source = name if name != "level" else "horizon" if seen else "log"
        used[source] = used.get(source, False) | say
    return Fused(angles, spread, bool(np.isfinite(levels.variances).any()), drift, used)
