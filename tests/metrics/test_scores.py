from dataclasses import asdict

import numpy as np
import pytest
from sklearn.metrics import f1_score

from keras_lfm.metrics import AspectScores, Scores, score


def test_scores_of_a_worked_example():
    gold = np.array([[1, 2], [2, 0], [-1, 3], [0, 0]])
    predicted = np.array([[1, 2], [1, 0], [1, 0], [0, 2]])
    scores = score(gold, predicted, ["food", "service"])
    assert (scores.texts, scores.gold_pairs) == (4, 4)
    assert scores.micro_f1 == 2 * 2 / (4 + 4)
    assert scores.detection_f1 == 2 * 3 / (4 + 4)
    assert scores.polarity_accuracy == 2 / 3
    assert scores.macro_f1 == pytest.approx((2 / 3 + 0 + 2 / 3 + 0) / 4)
    assert scores.aspects["food"] == AspectScores(support=2, precision=0.5, recall=0.5, f1=0.5)
    assert scores.polarities == {
        "positive": AspectScores(support=1, precision=0.5, recall=1, f1=2 / 3),
        "negative": AspectScores(support=2, precision=0.5, recall=0.5, f1=0.5),
        "neutral": AspectScores(support=1, precision=0, recall=0, f1=0),
    }


@pytest.mark.parametrize("seed", range(5))
def test_f1_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    gold, predicted = rng.integers(-1, 4, (80, 3)), rng.integers(0, 4, (80, 3))
    known = gold >= 0
    true_pairs, given_pairs = (
        np.where(labels > 0, labels + 10 * np.arange(3), 0)[known] for labels in (gold, predicted)
    )
    pairs = sorted(set(true_pairs) - {0})
    scores = score(gold, predicted, "abc")
    for ours, average in [(scores.micro_f1, "micro"), (scores.macro_f1, "macro")]:
        assert ours == pytest.approx(
            f1_score(true_pairs, given_pairs, labels=pairs, average=average)
        )


def test_an_aspect_that_the_model_lacks_is_missed():
    scores = score(np.array([[1, 2]]), np.array([[1]]), ["food", "view"])
    assert scores.micro_f1 == 2 / 3
    assert scores.aspects["view"] == AspectScores(support=1, precision=0, recall=0, f1=0)


def test_nothing_to_count_scores_zero():
    scores = score(np.zeros((0, 1), int), np.zeros((0, 1), int), ["food"])
    assert (scores.micro_f1, scores.macro_f1, scores.polarity_accuracy) == (0, 0, 0)


def test_scores_stored_with_or_without_polarities_open():
    scores = score(np.array([[1, 2]]), np.array([[1, 0]]), ["food", "view"])
    stored = asdict(scores)
    assert Scores.from_dict(stored) == scores
    del stored["polarities"]
    assert Scores.from_dict(stored).aspects == scores.aspects


def test_a_notebook_shows_a_table_in_which_names_stay_text():
    shown = score(np.array([[2, 0]]), np.array([[2, 1]]), ["food", "<b>view"])._repr_html_()
    assert "micro-F1 <b>66.7</b>" in shown
    assert "<td>&lt;b&gt;view</td><td>0</td><td>-</td><td>-</td><td>-</td>" in shown
    assert "<td>negative</td><td>1</td><td>100.0</td>" in shown
