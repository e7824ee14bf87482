import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lfm
from keras_lfm.metrics import calibration_error, decide
from keras_lfm.training.calibration import fit_tempering, temper_head, tempering
from keras_lfm.training.targets import as_targets, join_targets


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)


def test_the_temperatures_that_made_a_model_overconfident_are_found():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(3000, 2, 4))
    gold = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)
    gold[::7, 0] = -1
    boastful = softmax(logits @ tempering(1 / 1.5, 1 / 3))
    found = fit_tempering(boastful, gold)
    assert_allclose(found, tempering(1.5, 3), rtol=0.15)
    modest = softmax(np.log(boastful) @ found)
    errors = [calibration_error(gold, each, decide(each, 0.5)) for each in (boastful, modest)]
    assert errors[0] > 0.1 > 0.03 > errors[1]


def test_a_few_right_answers_change_little():
    gold = np.array([[1], [0], [2]])
    probabilities = as_targets(gold) * 0.8 + 0.05
    assert_allclose(fit_tempering(probabilities, gold), tempering(1, 1), rtol=0.25)


@pytest.mark.backend
@pytest.mark.parametrize("attention", [False, True])
def test_the_head_takes_the_temperatures_into_its_weights(attention):
    model = keras_lfm.build_model(
        9, 3, num_kernels=4, num_chunks=2, embedding_dim=4, aspect_attention=attention, seed=0
    )
    rng = np.random.default_rng(0)
    model.set_weights([0.4 * rng.normal(size=weight.shape) for weight in model.weights])
    ids, matrix = rng.integers(9, size=(5, 6)), tempering(0.7, 2.5)
    expected = softmax(np.log(model.predict_on_batch(ids)) @ matrix)
    temper_head(model.get_layer("head"), matrix)
    assert_allclose(model.predict_on_batch(ids), expected, atol=1e-5)


def test_calibration_error_counts_only_predicted_pairs_with_a_known_label():
    probabilities = np.array([[[0.1, 0.9, 0, 0]]] * 3 + [[[0.4, 0, 0.6, 0]], [[1, 0, 0, 0]]], "f")
    gold = np.array([[1], [0], [-1], [2], [3]])
    error = calibration_error(gold, probabilities, decide(probabilities, 0.5))
    assert error == pytest.approx((2 * 0.4 + 0.4) / 3)


def test_joined_parts_are_silent_only_together_and_share_the_polarity():
    parts = as_targets(np.array([[0, 1, 1, -1], [0, 0, 2, 1]]))
    assert join_targets(parts).tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0.5, 0.5, 0], [0] * 4]
