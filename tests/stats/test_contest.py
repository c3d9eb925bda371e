import numpy as np
import pytest
import scipy.stats
from calibration_rules import ONE_AHEAD, THREE_ERRATIC, Design, PlainHolm, World, equal, run_trial, stage

from seatrial.stats.moderation import estimate_prior
from seatrial.stats.multiplicity import count_effective_tests
from seatrial.stats.sequential import INTERIM_SHARE, Round, list_pairs, run_rounds


def test_the_count_of_tests_agrees_with_tukeys_range():
    pairs = np.array(list_pairs(range(12), None))
    limit = scipy.stats.norm.isf(0.025 / len(pairs))
    any_passes = scipy.stats.studentized_range.sf(limit * np.sqrt(2), 12, np.inf)
    assert count_effective_tests(np.eye(12), pairs, 0.05) == pytest.approx(len(pairs) * any_passes / 0.05, rel=0.04)


def test_copies_of_a_gap_count_once_and_independent_gaps_in_full():
    copies = np.array([[1.0, 0], [0, 1], [0, 1], [0, 1]])
    assert count_effective_tests(copies, np.array([(0, 1), (0, 2), (0, 3)]), 0.05) == pytest.approx(1)
    assert count_effective_tests(np.eye(8), np.arange(8).reshape(4, 2), 0.001) == pytest.approx(4, rel=0.01)


def test_entries_lend_less_the_more_their_variances_differ_and_a_failed_run_spoils_no_other():
    rng = np.random.default_rng(0)
    alike = list(rng.normal(0.5, 0.01, (50, 3)))
    unlike = list(rng.normal(0.5, 0.01 * np.exp(rng.normal(0, 1, (50, 1))), (50, 3)))
    assert estimate_prior(alike).dof > 3 * estimate_prior(unlike).dof
    assert estimate_prior([*alike[:9], np.array([0.5, 0.5, 0])]).variance < 0.02**2
    assert estimate_prior(alike[:4]) is None


def test_a_wide_gap_among_fifty_entries_of_three_seeds_is_decided():
    world = World(tuple(np.linspace(0.169, 0, 50)), seed_sd=0.01, scene_sd=0.004)
    verdicts, possible, _ = Design(3).run(*world.draw(np.random.default_rng(0)))
    assert verdicts[0, 49] == "better"
    assert 0 in possible
    assert max(possible) < 25


def test_erratic_entries_among_many_seldom_make_a_false_winner():
    rng = np.random.default_rng(0)
    assert sum(run_trial(equal(10, seed_sd=THREE_ERRATIC), Design(2), rng)[0] for _ in range(120)) <= 11


def play_out(world, runs, seeds=3, baseline=None):
    size, scores = world.draw(np.random.default_rng(1))
    spent = []

    def play(counts):
        spent.append(sum(counts.values()))
        return stage(size, scores, counts)

    first = Round(seeds, list(range(len(world.skills))))
    ending = run_rounds(first, baseline, play, lambda counts: sum(counts.values()) <= runs)
    assert spent[-1] <= runs
    assert INTERIM_SHARE * (len(ending.rounds) - 1) + ending.share <= 1 + 1e-12
    return ending


def test_each_reason_to_stop():
    decided = play_out(World((0.3, 0)), runs=100)
    assert (decided.reason, len(decided.rounds), decided.share) == ("decided", 1, INTERIM_SHARE)
    few_scenes = play_out(equal(2, seed_sd=0.001, scene_sd=0.05, scenes=10), runs=100)
    assert few_scenes.reason == "scenes"
    assert len(few_scenes.rounds) <= 2
    erratic = play_out(equal(2, seed_sd=0.05), runs=15)
    assert (erratic.reason, [each.seeds for each in erratic.rounds]) == ("budget", [3, 5, 7])
    assert play_out(equal(2, seed_sd=0.1), runs=100).reason == "rounds"


@pytest.mark.parametrize("baseline", [None, 1])
def test_an_entry_that_is_clearly_beaten_gets_no_more_seeds(baseline):
    ending = play_out(World((0.4, 0.39, 0), seed_sd=0.02), runs=20, baseline=baseline)
    assert ending.rounds[1] == Round(5, [0, 1])


def test_the_possible_winners_rule_out_more_than_all_pairs_do():
    def count_ruled_out(design):
        rng = np.random.default_rng(0)
        return np.mean([run_trial(ONE_AHEAD, design, rng)[3] for _ in range(20)])

    assert count_ruled_out(Design(5)) > count_ruled_out(PlainHolm(5))
