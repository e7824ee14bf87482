import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_lfm import SettingsError, build_model, chunk_weights_model
from tests.maths import normal, randomize, run
from tests.tiny import NETWORKS

pytestmark = pytest.mark.backend

IDS = np.array([[5, 9, 2, 7, 3, 8], [4, 6, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0]], "int32")
LABELS = np.array([[1, 0], [2, -1], [0, 3]])


def small(**settings):
    defaults = {"num_kernels": 4, "num_chunks": 3, "embedding_dim": 6, "seed": 0}
    return build_model(10, 2, **{**defaults, **settings})


def test_no_arguments_give_the_slides_model_ready_for_fit():
    model = build_model()
    assert model.output_shape == (None, 5, 4)
    convolutions, block, head = (12 * 128 + 3) * 100, 4 * 300 * 300, 301 * 20
    assert model.count_params() == 30522 * 128 + convolutions + block + head
    labels = np.array([[1, 0, 0, 2, -1], [0, 3, 0, 0, 0], [0, 0, 0, 0, 0]])
    losses = model.fit(IDS, labels, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("settings", NETWORKS, ids=str)
def test_padding_and_neighbours_change_no_answer(settings):
    model = small(**settings)
    randomize(model, IDS)
    together = run(model, IDS)
    assert_allclose(together.sum(axis=-1), 1, atol=1e-5)
    assert np.abs(together[0] - together[1]).max() > 1e-4
    assert_allclose(run(model, np.pad(IDS, [(0, 0), (2, 9)])), together, atol=1e-5)
    assert_allclose(run(model, IDS[1:2, :2]), together[1:2], atol=1e-5)
    assert_allclose(run(model, IDS[2:, :0]), together[2:], atol=1e-5)


@pytest.mark.parametrize("aspect_attention", [False, True])
def test_unknown_cells_and_empty_texts_leave_training_finite(aspect_attention):
    model = small(aspect_attention=aspect_attention, dropout=0, embedding_dropout=0)
    probabilities = run(model, IDS)
    known = [probabilities[i, j, label] for (i, j), label in np.ndenumerate(LABELS) if label >= 0]
    assert model.train_on_batch(IDS, LABELS) == pytest.approx(-np.log(known).mean(), abs=1e-5)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_unknown_cells_have_no_gradient():
    model = small()
    model.compile(keras.optimizers.SGD(1.0), model.loss)
    kernel = model.get_layer("head").kernel
    before = kernel.numpy()
    model.train_on_batch(IDS, np.array([[1, -1], [2, -1], [-1, -1]]))
    assert_array_equal(kernel.numpy()[:, 1], before[:, 1])
    assert np.any(kernel.numpy()[:, 0] != before[:, 0])


def test_mixed_precision_trains_and_gives_float32():
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = small(aspect_attention=True)
        assert np.isfinite(model.train_on_batch(IDS, LABELS))
        assert run(model, IDS).dtype == np.float32
    finally:
        keras.config.set_dtype_policy("float32")


def test_another_seed_gives_other_kernels():
    pairs = zip(small(seed=1).weights, small(seed=2).weights, strict=True)
    assert all(np.any(a.numpy() != b.numpy()) for a, b in pairs if "bias" not in a.name)


def test_a_chunk_count_that_does_not_divide_lists_the_nearest():
    with pytest.raises(SettingsError, match=r"= 300; the nearest that do are 5, 6, 10, 12\. Rec"):
        build_model(num_chunks=7)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(SettingsError, match="Did you mean relation"):
        build_model(relations="dot")


@pytest.mark.parametrize("train_embeddings", [False, True])
def test_pretrained_vectors_are_frozen_unless_asked(train_embeddings):
    table = normal(10, 5)
    model = small(embeddings=table, train_embeddings=train_embeddings)
    model.train_on_batch(IDS, LABELS)
    after = model.get_layer("embedding").get_weights()[0]
    assert_allclose(after, table, atol=0.01)
    assert np.array_equal(after, table) != train_embeddings


def test_the_vocabulary_size_follows_the_vectors():
    assert build_model(embeddings=normal(7, 5)).get_layer("embedding").input_dim == 7


@pytest.mark.parametrize("table", [normal(9, 5), normal(10), np.full((10, 2), np.nan), "glove"])
def test_unusable_vectors_are_refused(table):
    with pytest.raises(SettingsError, match="embeddings must be"):
        small(embeddings=table)


@pytest.mark.parametrize(("pairing", "shape"), [("matched", (3, 2, 3)), ("all", (3, 2, 3, 3))])
def test_chunk_weights_can_be_read_out(pairing, shape):
    model = small(num_blocks=2, relation="bilinear", pairing=pairing)
    weights = run(chunk_weights_model(model), IDS)
    assert weights.shape == shape
    assert_allclose(weights.sum(axis=-1), 1, atol=1e-5)


def test_a_variant_without_chunk_weights_says_so():
    with pytest.raises(SettingsError, match="Received: traditional"):
        chunk_weights_model(small(variant="traditional"))


@pytest.mark.skipif(keras.config.backend() != "tensorflow", reason="Keras exports on TensorFlow")
def test_keras_own_export_works(tmp_path):
    import tensorflow as tf

    model = small()
    randomize(model, IDS)
    model.export(tmp_path / "export", verbose=False)
    exported = tf.saved_model.load(tmp_path / "export")
    assert_allclose(exported.serve(IDS), run(model, IDS), atol=1e-5)


def test_a_compiled_model_reloads_and_trains_on(tmp_path):
    model = small(projection="random", seed=None)
    model.train_on_batch(IDS, LABELS)
    model.save(tmp_path / "model.keras")
    assert model.get_compile_config()["jit_compile"] == "auto"
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(run(reloaded, IDS), run(model, IDS), atol=1e-6)
    assert np.isfinite(reloaded.train_on_batch(IDS, LABELS))


def test_it_takes_a_name_a_learning_rate_and_kernel_sizes():
    model = build_model(20, name="ours", learning_rate=0.25, kernel_sizes=[1, 2], num_kernels=3)
    assert (model.name, float(model.optimizer.learning_rate.numpy())) == ("ours", 0.25)
    assert model.get_layer("ngrams").kernel_sizes == (1, 2)
    assert model.get_layer("head").kernel.shape[0] == 6
    with pytest.raises(SettingsError, match="2 x num_kernels"):
        build_model(kernel_sizes=(1, 2), num_kernels=4)
