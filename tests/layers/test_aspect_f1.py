import keras
import numpy as np
import pytest

import keras_lfm
from keras_lfm import AspectF1, Examples, SettingsError
from keras_lfm.metrics import decide, score
from keras_lfm.text.padding import pad
from tests.tiny import tiny_examples

pytestmark = pytest.mark.backend

RNG = np.random.default_rng(0)
LABELS = RNG.integers(-1, 4, (30, 3))
PROBABILITIES = RNG.dirichlet([1, 0.3, 0.3, 0.3], (30, 3)).astype("float32")


def expected(threshold, rows=slice(None)):
    return score(LABELS[rows], decide(PROBABILITIES[rows], threshold), "abc").micro_f1


@pytest.mark.parametrize("threshold", [0.5, 0.15, (0.2, 0.5, 0.8)])
@pytest.mark.parametrize("from_logits", [False, True])
def test_it_adds_batches_up_to_the_micro_f1_of_all(threshold, from_logits):
    metric = AspectF1(threshold, from_logits=from_logits)
    assert float(metric.result()) == 0
    outputs = np.log(PROBABILITIES) + 3 if from_logits else PROBABILITIES
    for rows in np.split(np.arange(30), [4, 5]):
        metric.update_state(LABELS[rows], outputs[rows])
    assert float(metric.result()) == pytest.approx(expected(threshold))


@pytest.mark.parametrize("weights", [[2, 0, 1], [[2] * 3, [0] * 3, [1] * 3]])
def test_a_weight_counts_a_text_so_many_times(weights):
    result = AspectF1()(LABELS[3:6], PROBABILITIES[3:6], sample_weight=np.array(weights))
    assert 0 < float(result) == pytest.approx(expected(0.5, [3, 3, 5]))


@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")  # never trained
def test_a_reloaded_model_reports_the_score_of_evaluate(classifier, tmp_path):
    tiny = tiny_examples()
    labels = np.where(np.arange(len(tiny))[:, None] % 5, tiny.labels, 3)
    labels[::7, 0] = -1
    model = keras.Model(classifier.model.input, classifier.model.output)
    model.compile(loss=classifier.model.loss, metrics=[AspectF1(classifier.thresholds)])
    model.save(tmp_path / "model.keras")
    sequences = classifier.tokenizer.encode(tiny.texts)
    ids = pad(sequences, len(sequences), max(map(len, sequences)))
    logs = keras.saving.load_model(tmp_path / "model.keras").evaluate(
        ids, labels, batch_size=len(ids) // 2, return_dict=True, verbose=0
    )
    scores = classifier.evaluate(Examples(tiny.texts, tiny.aspects, labels), include_seen=True)
    assert 0.5 < logs["micro_f1"] == pytest.approx(scores.micro_f1)
    assert scores.micro_f1 < 1


def test_mistakes_are_named():
    for threshold in (50, "high", [[0.5]], float("nan")):
        with pytest.raises(SettingsError, match="threshold must be"):
            keras_lfm.AspectF1(threshold)
    with pytest.raises(SettingsError, match=r"labels of shape \(batch, aspects\)"):
        AspectF1().update_state(PROBABILITIES, PROBABILITIES)
