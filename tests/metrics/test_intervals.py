import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_lfm.metrics import (
    Estimate,
    bootstrap_difference,
    bootstrap_scores,
    confusion_matrices,
    proportion,
    reliability_curve,
    score,
)


def noisy_labels(texts, aspects, seed=0):
    rng = np.random.default_rng(seed)
    gold = rng.integers(-1, 4, (texts, aspects))
    is_right = (rng.random((texts, 1)) < 0.7) & (gold >= 0)
    return gold, np.where(is_right, gold, rng.integers(0, 4, gold.shape))


def test_proportion_against_values_worked_by_hand():
    assert_allclose(proportion(10, 40), [0.25, 0.1402, 0.4036], atol=1e-4)
    assert_allclose(proportion(0, 10), [0, 0, 0.3209], atol=1e-4)
    assert Estimate.of(proportion(0, 0)) is None


def test_confusion_has_labels_in_rows_and_skips_unknown_ones():
    gold, predicted = np.array([[1], [1], [2], [-1]]), np.array([[1], [0], [1], [3]])
    expected = [[0, 0, 0, 0], [1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert confusion_matrices(gold, predicted).tolist() == [expected]


@pytest.mark.parametrize("aspects", [1, 6])
def test_bootstrap_agrees_with_resampling_whole_texts(aspects):
    gold, predicted = noisy_labels(400, aspects)
    names = list("abcdef")[:aspects]
    samples = np.random.default_rng(1).integers(400, size=(600, 400))
    resampled = [score(gold[rows], predicted[rows], names).micro_f1 for rows in samples]
    value, *bounds = bootstrap_scores(gold, predicted)[2]
    assert value == pytest.approx(score(gold, predicted, names).micro_f1)
    assert_allclose(bounds, np.quantile(resampled, [0.025, 0.975]), atol=0.008)


def test_a_difference_agrees_with_resampling_the_same_texts_for_both():
    gold, old = noisy_labels(400, 3)
    new = np.where(np.arange(400)[:, None] % 8 == 0, gold.clip(0), old)
    resampled = [
        score(gold[rows], new[rows], "abc").micro_f1 - score(gold[rows], old[rows], "abc").micro_f1
        for rows in np.random.default_rng(1).integers(400, size=(400, 400))
    ]
    value, low, high = bootstrap_difference(gold, old, new)
    assert_allclose([low, value, high], np.quantile(resampled, [0.025, 0.5, 0.975]), atol=0.004)
    assert_allclose(bootstrap_difference(gold, new, old), [-value, -high, -low], atol=0.002)


def test_three_right_answers_prove_little():
    gold = np.array([[1], [2], [1], [0]])
    for value, low, high in bootstrap_scores(gold, gold):
        assert (value, high) == (1, 1)
        assert low < 0.65


def test_a_score_with_nothing_to_count_is_undefined():
    gold, silent = np.array([[1], [0]]), np.zeros((2, 1), int)
    precision, recall, _ = map(Estimate.of, bootstrap_scores(gold, silent))
    assert precision is None
    assert recall.value == 0
    assert np.isnan(bootstrap_scores(silent, silent)).all()


def test_true_probabilities_lie_on_the_diagonal_and_sharpened_ones_do_not():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([0.5] * 4, (20_000, 2))
    gold = rng.multinomial(1, truth).argmax(-1)
    gold[::3, 0] = -1
    curve = reliability_curve(gold, truth)
    assert sum(each.cases for each in curve) == 3 * (gold >= 0).sum()
    assert sum(each.confirmed.low < each.probability < each.confirmed.high for each in curve) >= 8
    surest = reliability_curve(gold, np.eye(4)[truth.argmax(-1)])[-1]
    assert surest.confirmed.high < surest.probability == 1
