import keras
import numpy as np
import pytest

import keras_lfm

pytestmark = pytest.mark.backend


@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")
def test_one_weight_a_text(tmp_path):
    ids, labels = np.arange(1, 13).reshape(3, 4), np.array([[1, 0, 2], [0, -1, 3], [2, 2, 0]])
    weights = np.array([3.0, 0, 1])  # as many texts as aspects, which Keras would mix up
    small = {"num_kernels": 4, "num_chunks": 2, "embedding_dim": 8}
    keras_lfm.build_model(50, 3, **small).save(tmp_path / "m.keras")
    model = keras.saving.load_model(tmp_path / "m.keras")
    by_cell = model.evaluate(ids, labels, sample_weight=np.tile(weights[:, None], 3), verbose=0)
    assert model.evaluate(ids, labels, sample_weight=weights, verbose=0) == pytest.approx(by_cell)
    model = keras_lfm.build_model(50, 3, metrics=[keras_lfm.AspectF1()], **small)
    model.fit(ids, labels, sample_weight=weights, batch_size=2, verbose=0)
    model.fit(ids, labels, sample_weight=np.array([1, 2, 3, 2])[labels], batch_size=2, verbose=0)
    with pytest.raises(keras_lfm.SettingsError, match="Weigh the cells"):
        model.fit(ids, labels, class_weight={0: 1, 1: 2})
    assert len(keras.models.clone_model(model).layers) == len(model.layers)
