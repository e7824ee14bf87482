"""Training from the shipped preset, which needs no network."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_lfm
from keras_lfm import AspectClassifier, Settings, SettingsError
from keras_lfm.text import hub, read_preset
from keras_lfm.text.presets import write_preset
from keras_lfm.training.corpus import _choose_preset, prepare_corpus
from keras_lfm.training.start import new_network, plain_network, sized
from tests.maths import run
from tests.tiny import tiny_examples


@pytest.fixture(scope="module")
def few():
    return keras_lfm.read_examples("sample").select(range(200))


@pytest.fixture(scope="module")
def trained(few):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub, "fetch", None)
        return AspectClassifier().fit(few, verbose=False)


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        (
            "The lasagne was superb; the hostess was snooty.",
            {"food": "positive", "service": "negative"},
        ),
        ("The noodles were not tasty.", {"food": "negative"}),
        ("burger😍", {"food": "positive"}),
        ("burger🤮", {"food": "negative"}),
        ("The treaty was signed in 1648.", {}),
    ],
)
def test_two_hundred_labels_are_enough_for_words_that_they_lack(trained, text, verdicts):
    assert trained.predict([text]) == [verdicts]


def test_few_labels_are_all_cross_validated(trained, few):
    assert trained.validation_scores.texts == len(few.merge_repeats()[0])


def test_the_folder_holds_the_vectors_once(trained, tmp_path):
    trained.save(tmp_path)
    vectors = read_preset("english").vocabulary.vectors.nbytes
    assert vectors < sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.2 * vectors


@pytest.mark.backend
@pytest.mark.parametrize(
    "changes", [{"num_kernels": 40}, {"num_kernels": 104, "aspect_attention": False}], ids=str
)
def test_the_maps_fold_into_the_head_for_any_number_of_kernels(changes):
    settings = Settings(**changes)
    corpus = prepare_corpus(tiny_examples(), None, settings)
    model = new_network(corpus, settings)
    plain = plain_network(model, corpus, settings)
    assert len(plain.layers) < len(model.layers)
    ids = corpus.vocabulary.tokenizer(["tasty soup, but slow staff", "rude"])
    assert_allclose(run(plain, ids), run(model, ids), atol=1e-5)
    kernels = plain.get_layer("ngrams").kernels[0].numpy()
    assert_array_equal(kernels[..., :40], corpus.preset.weights["kernel_3"][..., :40])


def test_by_default_the_context_and_the_block_are_pretrained_and_only_sentences_cut():
    corpus = prepare_corpus(tiny_examples(), None, Settings())
    model, weights = new_network(corpus, Settings()), corpus.preset.weights
    assert_array_equal(model.get_layer("context").input_bias.numpy(), weights["input_bias"])
    assert_array_equal(model.get_layer("block_0_merge").kernel.numpy(), weights["block_kernel"])
    ids = corpus.vocabulary.tokenizer(["tasty soup, but slow staff. Rude"])
    assert run(model.get_layer("segments"), ids).tolist() == [[1] * 8 + [2]]
    # The aspects' names alone tell which of them a word belongs to.
    mentions = 1 - run(model, corpus.vocabulary.tokenizer(["lasagne", "waitress"]))[..., 0]
    assert [corpus.train.aspects[best] for best in mentions.argmax(axis=1)] == ["food", "service"]


def test_chunks_that_do_not_divide_the_presets_features_get_more_kernels():
    settings = Settings(num_chunks=10)
    assert sized(settings, prepare_corpus(tiny_examples(), None, settings)).num_kernels == 50


def test_build_model_knows_polarity_before_any_training():
    model = keras_lfm.build_model(num_aspects=1, preset="english", aspect_attention=True, seed=0)
    ids = read_preset("english").vocabulary.tokenizer(["lovely", "not lovely", "dismal"])
    assert run(model, ids)[:, 0, 1:3].argmax(axis=1).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("changes", "text", "reason"),
    [
        ({}, "La comida estaba riquísima", "not in English"),
        ({"embeddings": "none"}, "good", "own word"),
    ],
)
def test_settings_and_texts_that_cannot_use_it_say_so(changes, text, reason, capsys):
    assert _choose_preset(Settings(**changes), [text]) is None
    assert reason in capsys.readouterr().err


def test_a_folder_is_a_preset_too(tmp_path):
    vectors = np.array([[0, 0], [0.5, -1], [30, 20]], np.float32)
    write_preset(tmp_path / "ours", ["[PAD]", "[UNK]", "soup"], vectors, {"bias_3": np.ones(2)})
    preset = _choose_preset(Settings(preset=tmp_path / "ours"), ["sopa"])
    assert preset.vocabulary.name == "ours"
    assert_allclose(preset.vocabulary.vectors, vectors, rtol=0.01)
    with pytest.raises(SettingsError, match="preset must be auto, english, none, or a folder"):
        read_preset("englsh")
