import numpy as np
import pytest
from scipy import stats

from keras_lfm.metrics.differences import beyond_chance, excess, find_changes

TEXTS = np.full(24, 333)


def draw(rates, series, seed=0):
    return np.random.default_rng(seed).binomial(TEXTS[:, None], np.c_[rates], (len(TEXTS), series))


@pytest.mark.parametrize("odds", [1, 1.5])
@pytest.mark.parametrize(
    ("hits", "texts", "other_hits", "others"),
    [(60, 1000, 105, 7000), (10, 1000, 0, 7000), (3, 4, 50, 5000), (380, 500, 900, 2000)],
)
def test_an_excess_is_near_fisher_s_exact_test(hits, texts, other_hits, others, odds):
    exact = stats.nchypergeom_fisher(texts + others, texts, hits + other_hits, odds)
    chance = exact.pmf(np.arange(hits, texts + 1)).sum()
    found = excess(hits, texts, other_hits, others, odds)
    assert found == pytest.approx(stats.norm.isf(chance), rel=0.06)


def test_fewer_hits_and_empty_sides_are_no_excess():
    assert not excess([1, 0, 5, 5], [100, 0, 10, 5], [50, 3, 0, 9], [100, 10, 0, 9]).round(4).any()


def test_only_a_real_difference_stands_out_among_many_small_groups():
    rng = np.random.default_rng(0)
    texts = rng.integers(1, 60, (2000, 1))
    hits = rng.binomial(texts, [0.12, 0.008])
    texts[7], hits[7] = 50, [6, 10]
    found = excess(hits, texts, hits.sum(0) - hits, texts.sum() - texts)
    assert np.argwhere(found > beyond_chance(0.05, found.size)).tolist() == [[7, 1]]


def test_a_rise_in_the_last_periods_is_found_and_dated():
    trends, peaks = find_changes(draw([0.015] * 21 + [0.06] * 3, 100), TEXTS, 0.05)
    assert len(trends) >= 95
    assert all(each.strength > 0 for each in trends)
    assert np.mean([each.start == 21 for each in trends]) > 0.85
    assert not peaks


def test_a_slow_fall_is_found():
    trends, peaks = find_changes(draw(np.linspace(0.2, 0.1, 24), 20), TEXTS, 0.05)
    assert [each.strength < 0 for each in trends] == [True] * 20
    assert not peaks


@pytest.mark.parametrize(("start", "stop"), [(3, 4), (9, 15), (19, 21)])
def test_a_past_peak_is_no_trend(start, stop):
    rates = np.full(24, 0.03)
    rates[start:stop] = 0.3
    trends, peaks = find_changes(draw(rates, 5), TEXTS, 0.05)
    assert [(each.start, each.stop) for each in peaks] == [(start, stop)] * 5
    assert not trends


@pytest.mark.parametrize("rate", [0.001, 0.02, 0.4])
def test_where_nothing_changes_under_one_trial_in_twenty_says_so(rate):
    trials = (find_changes(draw([rate] * 24, 6, seed), TEXTS, 0.05) for seed in range(100))
    assert np.mean([any(found) for found in trials]) <= 0.05


def test_a_tiny_change_in_very_many_texts_is_no_news():
    assert find_changes(np.array([[300_000], [310_000]]), np.full(2, 10**6), 0.05) == ([], [])
