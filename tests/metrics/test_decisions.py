import numpy as np
import pytest

from keras_lfm import DataError, SettingsError
from keras_lfm.metrics import choose_complaint_thresholds, choose_threshold, decide


def test_a_mention_of_doubtful_polarity_is_still_a_mention():
    probabilities = np.array([[[0.4, 0.25, 0.3, 0.05]] * 2], np.float32)
    assert decide(probabilities, [0.5, 0.7]).tolist() == [[2, 0]]


@pytest.mark.parametrize(("mentions", "others", "threshold"), [(0.32, 0.17, 0.25), (0.9, 0.1, 0.5)])
def test_the_threshold_separates_mentions_from_the_rest(mentions, others, threshold):
    probabilities = np.array([[[1 - p, p, 0, 0]] for p in (mentions, others)], np.float32)
    assert choose_threshold(probabilities, np.array([[1], [0]])) == threshold


def test_only_a_doubtful_complaint_is_withheld():
    complaint, praise = [0.1, 0.2, 0.7, 0], [0.4, 0.5, 0.1, 0]
    probabilities = np.array([[complaint, complaint, praise]], np.float32)
    assert decide(probabilities, 0.5, [0.7, 0.71, 0.9]).tolist() == [[2, 0, 1]]


def calibrated(texts, seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet([0.4] * 4, (texts, 2))
    return probabilities.astype(np.float32), rng.multinomial(1, probabilities).argmax(-1)


def test_a_requested_precision_holds_on_new_texts():
    new, new_gold = calibrated(20_000, seed=100)
    reached = []
    for seed in range(40):
        probabilities, gold = calibrated(500, seed)
        gold[::7] = -1
        choice = choose_complaint_thresholds(probabilities, gold, 0.5, 0.8)
        given = (decide(probabilities, 0.5, choice.thresholds) == 2) & (gold >= 0)
        assert choice.precision == pytest.approx((gold[given] == 2).mean())
        assert choice.recall == pytest.approx(given[gold == 2].mean())
        assert choice.precision_before < 0.8 < choice.precision
        reached.append((new_gold[decide(new, 0.5, choice.thresholds) == 2] == 2).mean())
    assert np.mean(np.array(reached) >= 0.8) >= 0.7
    assert np.mean(reached) < 0.85


def test_a_precision_that_is_already_met_withholds_nothing():
    choice = choose_complaint_thresholds(*calibrated(500, 0), 0.5, 0.3)
    assert (choice.thresholds, choice.recall) == ((0, 0), choice.recall_before)


@pytest.mark.parametrize(
    ("texts", "precision", "error", "message"),
    [
        (500, 0.999, DataError, "the most that these labels can show is 9"),
        (5, 0.8, DataError, "Label more texts"),
        (500, 80, SettingsError, "below 1"),
    ],
)
def test_a_precision_that_cannot_be_shown_is_refused(texts, precision, error, message):
    with pytest.raises(error, match=message):
        choose_complaint_thresholds(*calibrated(texts, 0), 0.5, precision)
