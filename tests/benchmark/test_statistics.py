import numpy as np
import pytest
from scipy import stats

from recbole_newsfb.benchmark.statistics import (
    LEVEL,
    WITH_SEEDS,
    Estimate,
    Scores,
    difference,
    holm,
    mean,
    p_among,
    session_variance,
)


def scores(values, sessions=None, random=True):
    """From values[fold][seed][case]."""
    values = np.array(values, float)
    sessions = np.arange(values.shape[2]) if sessions is None else sessions
    return Scores([sessions] * len(values), list(values.mean(axis=1)), np.nanmean(values, axis=2), random)


def simulated(rng, folds, seeds, luck, gains=(0, 0)):
    """Hits of models on the same sessions of 4 cases. Each run has its luck, and each model its pet sessions."""
    sessions = np.repeat(np.arange(100), 4)
    ease = rng.uniform(0.2, 0.6, (folds, 1, 100))
    luck = luck * np.linspace(1.5, 0.5, folds)[:, None, None]
    for gain, count in zip(gains, seeds, strict=True):
        chances = ease + gain + rng.normal(0, 0.15, (folds, 1, 100))
        chances = chances + luck * rng.normal(size=(folds, count or 1, 1)) * bool(count)
        yield scores(rng.random((folds, count or 1, 400)) < chances[:, :, sessions], sessions, random=bool(count))


def differs(estimate):
    return abs(estimate.value) > estimate.margin()


def test_the_jackknife_by_hand():
    # Leaving out each session gives the means 1/3, 2/3 and 3/4; NaN is a case without a value.
    variance, freedom = session_variance(np.array([7, 7, 3, 3, 5, 9]), np.array([1, 1, 1, 0, 0, np.nan]))
    assert (variance, freedom) == (pytest.approx(2 * np.var([1 / 3, 2 / 3, 3 / 4])), 2)


def test_the_jackknife_agrees_with_a_bootstrap_of_sessions():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 9, 400)
    sessions = np.repeat(np.arange(400), counts)
    values = (rng.random(len(sessions)) < rng.beta(0.5, 1, 400)[sessions]).astype(float)
    ratio = lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis)  # noqa: E731
    boot = stats.bootstrap((np.bincount(sessions, values), counts), ratio, paired=True, random_state=rng)
    assert session_variance(sessions, values)[0] ** 0.5 == pytest.approx(boot.standard_error, rel=0.03)
    assert boot.standard_error > 1.3 * stats.sem(values)


def test_counting_models_on_single_cases_get_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 40))
    estimate, reference = difference(scores([[a]], random=False), scores([[b]], random=False)), stats.ttest_rel(a, b)
    assert estimate.p == pytest.approx(reference.pvalue)
    assert estimate.value + estimate.margin() == pytest.approx(reference.confidence_interval().high)


def test_seeds_by_hand():
    estimate = mean(scores([[[0.1] * 3, [0.3] * 3], [[0.5] * 3, [0.9] * 3]]))
    # The folds' variances over seeds are 0.02 and 0.08, with a degree of freedom each.
    assert (estimate.value, estimate.margin()) == pytest.approx((0.45, 4.302653 * (0.05 / 4) ** 0.5))


def test_more_seeds_shrink_only_their_own_variance():
    estimate = Estimate(0.1, [(0.5, 99), (0.06, 4), (0.01, 36)], WITH_SEEDS)  # 2 and 10 seeds, on 4 folds
    assert estimate.with_seeds(3, folds=4).variances == [(0.5, 99), (pytest.approx(0.04), 8), (0.01, 36)]


def test_p_at_its_ends():
    assert Estimate(0, [(0, 5)], "sessions").p == 1
    assert Estimate(0.1, [(0, 5)], "sessions").p < 1e-9
    assert Estimate(0.1, [(np.nan, 1)], "sessions").p is None


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_other_cases_cannot_be_paired():
    with pytest.raises(ValueError, match="same cases"):
        difference(scores([[[0, 1, 1]]]), scores([[[0, 1, 1]]], np.array([0, 0, 1])))


def test_one_seed_on_one_fold_claims_nothing():
    rng = np.random.default_rng(0)
    estimates = [difference(*simulated(rng, 1, (1, 1), 0.08)) for _ in range(100)]
    assert all(estimate.p is None for estimate in estimates)
    assert np.mean([differs(estimate) for estimate in estimates]) > 0.3, "sessions alone would be fooled by the seed"


@pytest.mark.parametrize("luck", [0.01, 0.08])
@pytest.mark.parametrize(
    ("folds", "seeds"), [(1, (0, 0)), (1, (2, 0)), (1, (2, 2)), (1, (5, 5)), (4, (1, 1)), (4, (2, 0)), (4, (3, 1))]
)
def test_equal_models_differ_no_more_often_than_the_level(folds, seeds, luck):
    rng, repeats = np.random.default_rng(1), 300
    claims = sum(differs(difference(*simulated(rng, folds, seeds, luck))) for _ in range(repeats))
    assert claims <= stats.binom.ppf(0.99, repeats, LEVEL)


def test_a_table_of_equal_models_keeps_the_level_though_its_best_baseline_is_picked_on_the_test():
    rng, claims, repeats = np.random.default_rng(2), 0, 120
    for _ in range(repeats):
        models = sorted(simulated(rng, 1, [0] * 8, 0, [0] * 8), key=lambda model: -model.runs.mean())
        claims += holm([p_among(difference(model, models[0]), 8) for model in models[1:]]).min() < LEVEL
    assert claims <= stats.binom.ppf(0.99, repeats, LEVEL)


@pytest.mark.parametrize(("folds", "seeds"), [(1, (3, 3)), (4, (1, 1))])
def test_a_real_gain_is_found(folds, seeds):
    rng = np.random.default_rng(3)
    assert np.mean([differs(difference(*simulated(rng, folds, seeds, 0.01, (0.2, 0)))) for _ in range(50)]) > 0.8
