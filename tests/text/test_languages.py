"""Which texts count as another language, and which classifiers leave those unread."""

from types import SimpleNamespace

import numpy as np
import pytest

from keras_lfm.scoring.encoder import Encoder
from keras_lfm.scoring.kernels.segments import Segmenter
from keras_lfm.scoring.languages import in_other_language
from keras_lfm.text import load_vocabulary, read_preset, token_roles
from keras_lfm.text.languages import foreignness_for_training, token_foreignness

ENGLISH = [
    "",
    "10/10",
    "🦞🦞🦞🦞🦞🦞",
    "https://example.org/la-casa-de-los-tacos-muy-ricos",
    "Boeuf bourguignon was divine",
    "Loved the huevos rancheros con chorizo",
    "Giuseppe Di Lorenzo was rude",
    "The хачапури was great",
    "The 麻婆豆腐 was hot",
    "teh waitres was realy rood n teh fod wasnt gr8",
    "meh ¯\\_(ツ)_/¯",
    "Kubernetes autoscaler misconfigured",
    "(Translated by Google) The soup was cold (Original) Die Suppe war kalt",
]
FOREIGN = [
    "La sopa llegó fría y nadie vino a preguntarnos nada.",
    "Le poisson manquait de fraîcheur et la sauce était insipide.",
    "Die Suppe war kalt und der Wein schmeckte nach Kork.",
    "De soep was koud en de wijn smaakte naar kurk.",
    "Çorba soğuktu ve kimse bizimle ilgilenmedi.",
    "Toit oli väga hea, aga teenindus oli aeglane",
    "Суп был холодный.",
    "Ужасно",
    "الطعام لذيذ جدا",
    "料理はとても美味しかったです",
    "服务很慢",
    "อาหารอร่อยมาก",
]


@pytest.fixture(scope="module")
def tokenizer():
    return read_preset("english").vocabulary.tokenizer


def found(tokenizer, foreignness, texts):
    segmenter = Segmenter(token_roles(tokenizer), foreignness, whole_texts=False)
    engine = SimpleNamespace(encode=Encoder(tokenizer), segmenter=segmenter)
    return np.array(texts)[in_other_language(engine, texts)].tolist()


def test_other_languages_are_found_and_names_dishes_and_slang_are_not(tokenizer):
    assert found(tokenizer, token_foreignness(tokenizer.tokens), ENGLISH + FOREIGN) == FOREIGN


def test_a_network_without_the_scores_finds_none(tokenizer):
    assert found(tokenizer, None, FOREIGN) == []


@pytest.mark.parametrize(
    ("english", "spanish", "reads_only_english"),
    [(30, 0, True), (200, 1, True), (90, 10, False), (0, 30, False), (10_000, 60, False)],
)
def test_a_classifier_reads_what_it_was_trained_on(tokenizer, english, spanish, reads_only_english):
    one, other = tokenizer.encode(["The soup was cold", FOREIGN[0]])
    scores = foreignness_for_training(tokenizer.tokens, [one] * english + [other] * spanish)
    assert (scores is not None) == reads_only_english


def test_another_vocabulary_has_no_scores():
    assert token_foreignness(load_vocabulary("none", ENGLISH).tokens) is None
