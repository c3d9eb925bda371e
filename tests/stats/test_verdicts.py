import numpy as np
import pytest
from scipy import stats

from seatrial.stats.resampling import Clusters, bootstrap
from seatrial.stats.uncertainty import EffectiveSize, Estimate, Sample, SeedVariance, estimate_sum
from seatrial.stats.verdicts import decide, holm, required_sample_size


def sample_of_means(values, clusters, resamples=20_000):
    """Runs whose metric is the plain mean of a value for each image."""
    scorers = [lambda weights, row=row: row @ weights / weights.sum(0) for row in values]
    return Sample(values.mean(1), bootstrap(scorers, clusters, resamples, seed=0))


def test_with_one_run_each_it_is_the_paired_t_test():
    values, clusters = np.random.default_rng(0).normal(0.2, 1, (2, 1, 25)), Clusters.from_labels(np.arange(25))
    a, b = (sample_of_means(row, clusters) for row in values)
    difference, oracle = estimate_sum([a, -b], EffectiveSize(25, 24)), stats.ttest_rel(values[0, 0], values[1, 0])
    assert difference.dof == pytest.approx(24)
    assert difference.half_width(0.05) == pytest.approx(np.ptp(oracle.confidence_interval()) / 2, rel=0.02)


def test_without_test_noise_it_is_welchs_test():
    scores = [np.array([0.5, 0.56, 0.61, 0.52]), np.array([0.4, 0.41, 0.45, 0.47])]
    a, b = (Sample(row, np.tile(row[:, None], 50)) for row in scores)
    assert estimate_sum([a, -b], EffectiveSize(100, 99)).p == pytest.approx(
        stats.ttest_ind(*scores, equal_var=False).pvalue
    )


@pytest.mark.parametrize("seeds", [(2, 2), (2, 5), (3, 3), (5, 5)])
@pytest.mark.parametrize("erratic", [3, 10, 30])
def test_one_erratic_entry_does_not_raise_false_wins_much_past_the_promise(seeds, erratic):
    """The gap is normal, so each draw of the variances gives its exact chance of a false win."""
    variances = (erratic, 0.04 * erratic)
    half_widths = []
    for shares in stats.qmc.Sobol(3, rng=0).random(256):
        drawn = stats.chi2.ppf(shares, (seeds[0] - 1, seeds[1] - 1, 59)) / (seeds[0] - 1, seeds[1] - 1, 59)
        parts = tuple(SeedVariance(seeds[entry], variances[entry] * drawn[entry], overlap=0) for entry in (0, 1))
        half_widths.append(Estimate(0, drawn[2], 59, parts).half_width(0.05))
    assert 0.02 < 2 * stats.norm.sf(half_widths, scale=np.sqrt(1 + sum(variances))).mean() < 0.062


def test_noise_shared_by_seeds_and_scenes_is_counted_once():
    """Two-way analysis of variance: the variance of the grand mean is (rows + columns - residual) / n."""
    rng = np.random.default_rng(1)
    values = rng.normal(0, 1, (4, 30)) + rng.normal(0, 1, (4, 1)) + rng.normal(0, 1, 30)
    residual = values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()
    squares = 30 * values.mean(1).var(ddof=1) + 4 * values.mean(0).var(ddof=1) - (residual**2).sum() / (3 * 29)
    found = estimate_sum([sample_of_means(values, Clusters.from_labels(np.arange(30)))], EffectiveSize(30, 29))
    assert found.variance == pytest.approx(squares / 120, rel=0.02)


def test_whole_groups_are_drawn_within_their_fold():
    group = np.repeat(np.arange(9), 2)
    weights = Clusters.from_labels(group, group // 3).resample(np.random.default_rng(0), 50)
    assert np.array_equal(weights[::2], weights[1::2])
    assert (weights[::2].reshape(3, 3, 50).sum(1) == 3).all()


def test_lopsided_groups_are_worth_fewer():
    even, lopsided = np.repeat(np.arange(10), 10), np.append(np.repeat([0, 1], 46), np.arange(2, 10))
    assert Clusters.from_labels(even).measure_size(np.ones(100)).groups == 10
    assert Clusters.from_labels(lopsided).measure_size(np.ones(100)).groups == pytest.approx(100**2 / (2 * 46**2 + 8))


def test_holm_by_hand():
    assert [test.p for test in holm([0.04, 0.01, 0.03, 0.005])] == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.03], looks=2)[0].p == 0.06


def centred(value, spread):
    return estimate_sum([Sample(np.array([value]), np.array([[-spread, 0, spread]]))], EffectiveSize(50, 49))


@pytest.mark.parametrize("seed", range(20))
def test_corrected_intervals_agree_with_corrected_p_values(seed):
    differences = [centred(value, 0.02) for value in np.random.default_rng(seed).normal(0, 0.06, 5)]
    for difference, test in zip(differences, holm([row.p for row in differences]), strict=True):
        assert (abs(difference.value) > difference.half_width(test.alpha)) == (test.p < 0.05)


@pytest.mark.parametrize(
    ("value", "spread", "sign", "verdict"),
    [
        (0.1, 0.01, 1, "better"),
        (-0.1, 0.01, 1, "worse"),
        (0.1, 0.01, -1, "worse"),
        (0.005, 0.001, 1, "equivalent"),
        (0, 0, 1, "equivalent"),
        (0.005, 0.01, 1, "undecided"),
    ],
)
def test_verdicts(value, spread, sign, verdict):
    difference = centred(value, spread)
    assert decide(difference, holm([difference.p])[0], 0.01, sign).verdict == verdict


def test_settling_follows_the_usual_power_formula():
    needs = required_sample_size(centred(0.03, 0.03), 0.05, 0.01, groups=50)
    assert needs.more_seeds is None
    assert 50 + needs.more_groups == pytest.approx(50 * (1.96 + 0.84) ** 2, rel=0.12)

    scores = np.array([0.0, 0.03, 0.06])
    needs = required_sample_size(
        estimate_sum([Sample(scores, np.tile(scores[:, None], 9))], EffectiveSize(50, 49)), 0.05, 0.01, groups=50
    )
    assert (3 + needs.more_seeds, needs.more_groups) == (10, None)
