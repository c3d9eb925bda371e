"""How well the rules for many entries and for rounds of seeds keep their promises, and what they save.

    python benchmarks/calibration_rules.py [--trials 2000] [--only TEXT]

A run's score is a mean over test scenes of normal terms for the entry, the scene, the seed and their interactions.
That is far quicker than drawing boxes, and a study may hold hundreds of runs. It prints Markdown, and fails if false
wins or false equivalence pass 6%, or the possible winners miss the true best in over 5% of the trials.
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np

from seatrial.stats.contest import Contest
from seatrial.stats.moderation import moderate
from seatrial.stats.resampling import Clusters
from seatrial.stats.sequential import list_pairs, plan_first_round, run_rounds
from seatrial.stats.uncertainty import Sample
from seatrial.stats.verdicts import decide, holm

RESAMPLES = 160
MARGIN = 0.01
MOST_SEEDS = 27
FIXED_SEEDS = 5


class World(NamedTuple):
    """Deviations are of a whole test score."""

    skills: tuple[float, ...]
    seed_sd: float | tuple[float, ...] = 0.015
    scene_sd: float = 0.008
    """Of how the test scenes happen to suit one entry."""
    scenes: int = 60
    lopsided: float = 0
    stalls: float = 0
    """The chance that a run stalls, and loses four deviations."""

    def draw(self, rng):
        """The test set's worth, and each entry's sample of MOST_SEEDS runs."""
        entries = len(self.skills)
        sizes = np.exp(self.lopsided * rng.standard_normal(self.scenes))
        clusters = Clusters.from_labels(np.arange(self.scenes))
        weights = np.column_stack([np.ones(self.scenes), clusters.resample(rng, RESAMPLES)]) * sizes[:, None]
        luck = rng.standard_normal((entries, MOST_SEEDS, 1))
        luck += 4 * (self.stalls - (rng.random(luck.shape) < self.stalls))
        by_scene = (
            0.02 * rng.standard_normal(self.scenes)
            + self.scene_sd * rng.standard_normal((entries, 1, self.scenes))
            + 0.6 * self.scene_sd * rng.standard_normal((entries, MOST_SEEDS, self.scenes))
        ) * np.sqrt(self.scenes)
        scores = by_scene @ (weights / weights.sum(0))
        scores += 0.5 + np.reshape(self.skills, (-1, 1, 1)) + np.reshape(self.seed_sd, (-1, 1, 1)) * luck
        return clusters.measure_size(sizes, objects=50 * self.scenes), scores


def stage(size, scores, seeds, borrows=True):
    samples = {name: Sample(scores[name, :count, 0], scores[name, :count, 1:]) for name, count in seeds.items()}
    return Contest(moderate(samples, ()) if borrows else samples, size, is_share=True, sign=1, margin=MARGIN)


class Design(NamedTuple):
    seeds: int
    runs: int | None = None
    """The budget, for a study in rounds."""
    baseline: int | None = None

    def run(self, size, scores):
        """The verdicts, the possible winners and the runs that were spent."""
        names = list(range(len(scores)))
        contests = []

        def play(seeds):
            contests.append(stage(size, scores, seeds))
            return contests[-1]

        share = 1
        if self.runs:
            first = plan_first_round(names, self.seeds)
            share = run_rounds(first, self.baseline, play, lambda seeds: sum(seeds.values()) <= self.runs).share
        else:
            play(dict.fromkeys(names, self.seeds))
        contest = contests[-1]
        judged = contest.judge(list_pairs(names, self.baseline), 1 / share)
        verdicts = {pair: each.decision.verdict for pair, each in judged.items()}
        runs = sum(len(sample.scores) for sample in contest.samples.values())
        return verdicts, contest.find_possible_best(1 / share, judged), runs


class PlainHolm(NamedTuple):
    """The design to beat: fixed seeds, each entry's own variance, and Holm's correction over all pairs."""

    seeds: int
    baseline: int | None = None

    def run(self, size, scores):
        names = list(range(len(scores)))
        contest = stage(size, scores, dict.fromkeys(names, self.seeds), borrows=False)
        gaps = {pair: contest.estimate(*pair) for pair in list_pairs(names, self.baseline)}
        tests = holm([gap.p for gap in gaps.values()])
        verdicts = {pair: decide(gaps[pair], test, MARGIN, 1).verdict for pair, test in zip(gaps, tests, strict=True)}
        beaten = {
            b if verdict == "better" else a for (a, b), verdict in verdicts.items() if verdict in ("better", "worse")
        }
        return verdicts, [name for name in names if name not in beaten], len(names) * self.seeds


def run_trial(world, design, rng):
    verdicts, possible, runs = design.run(*world.draw(rng))
    gaps = {(a, b): world.skills[a] - world.skills[b] for a, b in verdicts}
    signs = {pair: {"better": 1, "worse": -1}.get(verdict, 0) for pair, verdict in verdicts.items()}
    best = int(np.argmax(world.skills))
    worse = [name for name, skill in enumerate(world.skills) if skill < world.skills[best] - MARGIN]
    return (
        any(signs[pair] and signs[pair] * gap <= 0 for pair, gap in gaps.items()),
        any(verdicts[pair] == "equivalent" and abs(gap) > MARGIN for pair, gap in gaps.items()),
        best in possible,
        np.mean([name not in possible for name in worse]) if worse else np.nan,
        possible == [best],
        len(possible) / 100,
        runs / 100,
    )


def equal(entries, **settings):
    return World((0.0,) * entries, **settings)


ONE_ERRATIC = (0.06, *[0.01] * 9)
THREE_ERRATIC = (0.05, 0.01, 0.01) * 3 + (0.01,)
SPREAD = World(tuple(np.linspace(0.12, 0, 10)))
ONE_AHEAD = World((0.06, *[0.0] * 9))
TWO_AHEAD = World((0.1, 0.05, *[0.0] * 8))
ROWS = [
    ("2 equal, 2 seeds, one erratic", equal(2, seed_sd=(0.05, 0.01)), Design(2), 2),
    ("2 equal, 3 seeds, one erratic", equal(2, seed_sd=(0.05, 0.01)), Design(3), 2),
    ("4 equal, 2 seeds, one erratic", equal(4, seed_sd=ONE_ERRATIC[:4]), Design(2), 1),
    ("4 equal, 3 seeds, one erratic", equal(4, seed_sd=ONE_ERRATIC[:4]), Design(3), 1),
    ("5 equal, 2 seeds", equal(5), Design(2), 1),
    ("10 equal, 3 seeds", equal(10), Design(3), 1),
    ("10 equal, 3 seeds, against a baseline", equal(10), Design(3, baseline=9), 1),
    ("10 equal, 3 seeds, one erratic", equal(10, seed_sd=ONE_ERRATIC), Design(3), 1),
    ("10 equal, 2 seeds, three erratic", equal(10, seed_sd=THREE_ERRATIC), Design(2), 1),
    ("10 equal, 3 seeds, three erratic", equal(10, seed_sd=THREE_ERRATIC), Design(3), 1),
    ("10 equal, 3 seeds, a tenth of the runs stall", equal(10, stalls=0.1), Design(3), 1),
    ("10 equal, 3 seeds, 15 lopsided videos", equal(10, scenes=15, lopsided=1, scene_sd=0.02), Design(3), 1),
    ("50 equal, 3 seeds, five erratic", equal(50, seed_sd=ONE_ERRATIC * 5), Design(3), 0.3),
    ("Rounds: 2 equal", equal(2), Design(3, runs=36), 2),
    ("Rounds: 2 equal, both erratic", equal(2, seed_sd=0.05), Design(3, runs=54), 2),
    ("Rounds: 2 equal, one erratic", equal(2, seed_sd=(0.05, 0.01)), Design(3, runs=16), 2),
    ("Rounds: 2 equal, 15 lopsided videos", equal(2, scenes=15, lopsided=1, scene_sd=0.02), Design(3, runs=24), 2),
    ("Rounds: 2 just past the margin", World((0.0105, 0), 0.005, 0.003, scenes=100), Design(3, runs=54), 1),
    ("Rounds: 10 equal", equal(10), Design(2, runs=50), 0.5),
    ("Rounds: 10 equal, three erratic", equal(10, seed_sd=THREE_ERRATIC), Design(2, runs=50), 0.5),
    ("Rounds: 10 equal, against a baseline", equal(10), Design(2, runs=50, baseline=9), 0.5),
    ("Power: 2 entries, 5 seeds", World((0.04, 0)), PlainHolm(FIXED_SEEDS), 0.5),
    ("Power: 2 entries, rounds up to 10 runs", World((0.04, 0)), Design(3, runs=10), 0.5),
    *(
        (f"Power: 10 {name}, {label}", world, design, 0.2)
        for name, world in {"evenly spread": SPREAD, "with one ahead": ONE_AHEAD, "with two ahead": TWO_AHEAD}.items()
        for label, design in {
            "5 seeds and plain Holm": PlainHolm(FIXED_SEEDS),
            "5 seeds": Design(FIXED_SEEDS),
            "rounds up to 25 runs": Design(2, runs=25),
            "rounds up to 50 runs": Design(2, runs=50),
        }.items()
    ),
    ("5 equal, 2 seeds, one very erratic", equal(5, seed_sd=(0.15, *[0.01] * 4)), Design(2), 1),
]
"""Each with its multiple of the trials."""
COLUMNS = (
    "False wins",
    "False equivalence",
    "Best among the possible",
    "Worse entries ruled out",
    "Best alone",
    "Possible winners",
    "Runs",
)


def main(options):
    print(f"| Study | Trials | {' | '.join(COLUMNS)} |\n|---|--:|{'--:|' * len(COLUMNS)}")
    holds = True
    for row, (name, world, design, multiple) in enumerate(ROWS):
        if options.only not in name:
            continue
        rng = np.random.default_rng([options.seed, row])
        trials = round(multiple * options.trials)
        values = 100 * np.mean([run_trial(world, design, rng) for _ in range(trials)], 0)
        holds &= values[0] <= 6 and values[1] <= 6 and values[2] >= 95
        texts = ["n/a" if np.isnan(value) else f"{value:.1f}" for value in values]
        print(f"| {name} | {trials:,} | {' | '.join(texts)} |", flush=True)
    print("\nPercentages, but for the last two columns, which are means.")
    return 0 if holds else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    parser.add_argument("--seed", type=int, default=0)
    sys.exit(main(parser.parse_args()))
