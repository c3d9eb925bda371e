"""Adding seeds in rounds until the entries are told apart, under a rule that holds whenever it stops.

Each look between rounds spends a tenth of the 5%, and the last look spends what is left.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import scipy

from seatrial.records import Record
from seatrial.stats.contest import Contest, Pair
from seatrial.stats.moderation import MIN_ENTRIES
from seatrial.stats.uncertainty import Estimate
from seatrial.stats.verdicts import ALPHA

INTERIM_SHARE = 0.1
MAX_ROUNDS = 6
_GROWTH = 1.5
_ENDLESS = 1000
"""A multiple of the seeds that leaves only the test scenes' variance."""
_SURPRISE = 0.1
"""The chance of a swing by further seeds that is too rare to train for."""
_SMALL_SEED_SHARE = 0.2

Reason = Literal["decided", "scenes", "budget", "rounds"]
"""Why it stopped: all is decided; what is open hangs on the test scenes; or the budget or the rounds ran out."""


class Round(Record):
    seeds: int
    entries: list[str]
    """Those that are brought up to so many seeds."""


class Ending(NamedTuple):
    rounds: list[Round]
    reason: Reason
    share: float
    """Of the 5%, for the verdicts."""


def list_pairs(names: Sequence[str], baseline: str | None) -> list[Pair]:
    return [(name, baseline) for name in names if name != baseline] if baseline else list(combinations(names, 2))


def could_seeds_settle(gap: Estimate, alpha: float, margin: float) -> bool:
    """Whether enough more seeds might turn this gap into a verdict at the level `alpha`."""
    seed_variance = sum(max(part.raise_to_limit(2 * _SURPRISE).variance, part.overlap) for part in gap.seed_variances)
    endless = gap.extrapolate(_ENDLESS, 1)
    if seed_variance <= _SMALL_SEED_SHARE * (seed_variance + endless.variance):
        return False
    swing = -scipy.special.ndtri(_SURPRISE) * math.sqrt(seed_variance)
    could_clear_zero = abs(gap.value) + swing > endless.half_width(alpha)
    could_fit_margin = max(abs(gap.value) - swing, 0) + endless.equivalence_half_width(alpha) <= margin
    return could_clear_zero or could_fit_margin


def _list_undecided(contest: Contest, baseline: str | None) -> dict[Pair, float]:
    """The pairs that the study's question hangs on, each with the number of tests that it is corrected for.

    With a baseline the question is how each entry stands to it. Otherwise it is which entry is the best, and the
    leader's closest rivals come first.
    """
    judged = contest.judge(list_pairs(list(contest.samples), baseline), 1 / INTERIM_SHARE)
    undecided = {pair for pair, (_, _, decision) in judged.items() if decision.verdict == "undecided"}
    if baseline:
        return {pair: len(undecided) for pair in judged if pair in undecided}
    leader, *rivals = contest.find_possible_best(1 / INTERIM_SHARE, judged)
    rivals = [rival for rival in rivals if undecided & {(leader, rival), (rival, leader)}]
    return {(leader, rival): ALPHA / contest.find_level_to_rule_out(rival, 1) for rival in rivals}


def _list_open_pairs(
    contest: Contest, undecided: Mapping[Pair, float], baseline: str | None, share: float
) -> list[Pair]:
    """Those that are worth more seeds, if the last look is to have this share."""
    pairs = [
        pair
        for pair, tests in undecided.items()
        if could_seeds_settle(contest.estimate(*pair), ALPHA * share / tests, contest.margin)
    ]
    if baseline:
        return pairs
    # A rival that the last look would rule out as it stands can wait. It comes back if the leader falls.
    close = [pair for pair in pairs if contest.estimate(*pair).p >= ALPHA * share / undecided[pair]]
    return close or pairs[:1]


def _choose_entries(contest: Contest, pairs: Sequence[Pair], growing: Sequence[str]) -> list[str]:
    names = {name for pair in pairs for name in pair}
    for together in contest.paired:
        if names.intersection(together):
            names.update(together)
    return [name for name in growing if name in names]


def _list_next_rounds(contest: Contest, pairs: Sequence[Pair], rounds: Sequence[Round]) -> Iterator[Round]:
    """From the dearest down: half as many seeds again, then fewer, and then one more for fewer pairs."""
    seeds = rounds[-1].seeds
    growing = rounds[0].entries
    for target in range(math.ceil(_GROWTH * seeds), seeds, -1):
        yield Round(target, _choose_entries(contest, pairs, growing))
    for count in range(len(pairs) - 1, 0, -1):
        yield Round(seeds + 1, _choose_entries(contest, pairs[:count], growing))


def plan_first_round(entries: list[str], seeds: int) -> Round:
    """Two seeds agree by luck too often to stop on, unless there are other entries to borrow from."""
    return Round(max(seeds, 2 if len(entries) >= MIN_ENTRIES else 3), entries)


def run_rounds(
    first: Round,
    baseline: str | None,
    play: Callable[[Mapping[str, int]], Contest | None],
    is_affordable: Callable[[Mapping[str, int]], bool],
) -> Ending:
    """Both functions take each entry's number of seeds. `play` trains them, and gives None if there is no verdict."""
    rounds = [first]
    seeds = dict.fromkeys(first.entries, first.seeds)
    while True:
        contest = play(seeds)
        share_left = 1 - INTERIM_SHARE * (len(rounds) - 1)
        if contest is None:
            return Ending(rounds, "scenes", share_left)
        if len(rounds) == MAX_ROUNDS:
            return Ending(rounds, "rounds", share_left)
        undecided = _list_undecided(contest, baseline)
        if not undecided:
            return Ending(rounds, "decided", INTERIM_SHARE)
        pairs = _list_open_pairs(contest, undecided, baseline, share_left - INTERIM_SHARE)
        if not _choose_entries(contest, pairs, first.entries):
            return Ending(rounds, "scenes", share_left)

        for candidate in _list_next_rounds(contest, pairs, rounds):
            grown = seeds | dict.fromkeys(candidate.entries, candidate.seeds)
            if candidate.entries and is_affordable(grown):
                break
        else:
            return Ending(rounds, "budget", share_left)
        rounds.append(candidate)
        seeds = grown
