import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_lfm.metrics import corrected_rates, counted_rates, unusual_complaints

# P(verdict | true class) of a model that misses many complaints and nearly every neutral mention.
ERRORS = np.array(
    [[0.97, 0.02, 0.01, 0], [0.15, 0.8, 0.05, 0], [0.25, 0.15, 0.6, 0], [0.5, 0.3, 0.1, 0.1]]
)
COMMON, RARE = np.array([0.6, 0.25, 0.12, 0.03]), np.array([0.975, 0.015, 0.008, 0.002])
NO_PARTS = np.empty((0, 4), int)


def draw_confusion(rng, texts, shares):
    return rng.multinomial(texts, (shares[:, None] * ERRORS).ravel()).reshape(4, 4)


def covers(estimates, shares):
    truth = counted_rates(shares)[:, 0]
    return ~((truth < estimates[:, 1]) | (truth > estimates[:, 2]))


def test_mentions_are_shares_of_texts_and_polarities_of_mentions():
    assert_allclose(counted_rates(np.array([60, 20, 15, 5]))[:, 0], [0.4, 0.15, 0.5, 0.375, 0.125])
    assert np.isnan(counted_rates(np.array([9, 0, 0, 0]))[2:]).all()


def test_the_correction_worked_by_hand():
    # Of the model's silences, one in ten hides a complaint; a fifth of its praise is one too.
    confusion = np.array([[45, 0, 0, 0], [0, 16, 0, 0], [5, 4, 10, 0], [0, 0, 0, 0]])
    verdicts = np.array([700, 200, 100, 0])
    overall, (same,) = corrected_rates(verdicts, verdicts[None], confusion)
    assert_allclose(overall[:, 0], [0.37, 0.21, 16 / 37, 21 / 37, 0])
    assert_allclose(same[:, 0], overall[:, 0], atol=1e-9)


@pytest.mark.parametrize(("shares", "checked"), [(COMMON, 300), (COMMON, 30), (RARE, 100)])
def test_corrected_intervals_cover_the_truth(shares, checked):
    rng = np.random.default_rng(0)
    counted, corrected = [], []
    for seed in range(200):
        verdicts = draw_confusion(rng, 10_000, shares).sum(0)
        confusion = draw_confusion(rng, checked, shares)
        counted.append(covers(counted_rates(verdicts), shares))
        corrected.append(covers(corrected_rates(verdicts, NO_PARTS, confusion, seed)[0], shares))
    assert np.mean(counted) < 0.5
    assert np.mean(corrected, axis=0).min() >= 0.9
    assert checked < 300 or np.mean(corrected) < 0.975


def test_a_part_with_more_complaints_is_not_pulled_towards_the_average():
    worse = np.array([0.45, 0.2, 0.32, 0.03])
    whole, part = (np.round(1e6 * shares @ ERRORS).astype(int) for shares in (COMMON, worse))
    confusion = np.round(1e5 * COMMON[:, None] * ERRORS).astype(int)
    _, parts = corrected_rates(whole, np.stack([part, whole, part]), confusion)
    assert_allclose(parts[:, 1, 0], [0.32, 0.12, 0.32], atol=0.01)


def test_a_verdict_that_nobody_checked_could_be_anything():
    confusion = np.zeros((4, 4), int)
    confusion[0, 0] = 50
    value, low, high = corrected_rates(np.array([500, 0, 500, 0]), NO_PARTS, confusion)[0][1]
    assert value == 0.5
    assert low < 0.01 < 0.5 < high


def test_only_a_real_rise_stands_out_among_many_small_parts():
    rng = np.random.default_rng(0)
    parts = rng.multinomial(rng.integers(1, 60, (2000, 1)), [COMMON, RARE])
    parts[7, 1] = [40, 0, 10, 0]
    assert np.argwhere(unusual_complaints(parts.sum(0), parts)).tolist() == [[7, 1]]
