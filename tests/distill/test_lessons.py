from collections import Counter

import numpy as np

from keras_lfm import Examples, Settings
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.text.tokenizer import WordSplitter
from keras_lfm.text.vocabulary import pretrained_vocabulary
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.targets import as_targets
from keras_lfm.workflows.distill import lessons
from keras_lfm.workflows.distill.lessons import augment, prefer_rare_opinions, sample_pool
from tests.tiny import TINY, tiny_examples

CORPUS = prepare_corpus(tiny_examples(), None, Settings(**TINY))
NOTHING = fingerprint([])


def test_a_sample_ignores_order_repeats_and_batches():
    texts = [f"text {n}" for n in range(2000)]
    sample = sample_pool([texts], 200, NOTHING, seed=0)
    assert len(set(sample)) == 200
    assert 80 < sum(text in texts[:1000] for text in sample) < 120
    assert sample_pool([texts[::-1], [" "], texts[:9] * 500], 200, NOTHING, seed=0) == sample
    assert len(set(sample) & set(sample_pool([texts], 200, NOTHING, seed=1))) < 40


def test_no_lesson_is_a_validation_text_in_any_spelling():
    pool = [f" {text.upper()}" for text in CORPUS.validation.texts] + ["something new"]
    candidates = lessons.draw_candidates([pool], CORPUS, None, seed=0)
    assert candidates == ["something new"]
    texts = lessons.choose_texts(candidates, CORPUS, 3000, None, seed=0)
    assert 2000 < len(texts) <= 3000
    assert not np.isin(fingerprint(texts), fingerprint(CORPUS.validation.texts)).any()


def test_a_pool_that_looks_like_the_wrong_column_is_pointed_out(caplog):
    lessons.draw_candidates([[f"text {n}" for n in range(500)]], CORPUS, None, seed=0)
    assert not caplog.records
    lessons.draw_candidates([["Harbour"] * 500], CORPUS, None, seed=0)
    assert "such as 'Harbour'" in caplog.text


def test_rare_opinions_are_preferred():
    labels = {"common": [1, 0], "rare": [0, 2], "silent": [0, 0]}
    texts = ["common"] * 5000 + ["rare"] * 200 + ["silent"] * 4000

    def predict(part):
        return as_targets(np.array([labels[text] for text in part]))

    drawn = Counter(prefer_rare_opinions(texts, 500, predict, seed=0))
    assert drawn.total() == 500
    assert drawn["rare"] / 200 > 3 * drawn["common"] / 5000 > 30 * drawn["silent"] / 4000


def test_whole_reviews_get_a_smaller_budget_than_sentences():
    sentences, reviews = (lessons.usual_budget(CORPUS, ["soup " * n]) for n in (10, 200))
    assert sentences > 5 * reviews > 0


def test_made_up_texts_mix_clauses_and_bring_in_similar_words():
    words = [
        f"{start}{end}" for start in ("food", "wine") for end in "abcdefghijklmnopqrstuvwxyzäöüé"
    ]
    vectors = np.repeat(np.eye(2, dtype=np.float32), len(words) // 2, axis=0)
    rows = {word: row for row, word in enumerate(words)}
    vocabulary = pretrained_vocabulary("two kinds", rows, vectors, WordSplitter())
    texts = augment(["ok fooda, a", "no fooda, b"], 200, vocabulary, seed=0)
    assert any(text.startswith("ok") and text.endswith("b") for text in texts)
    assert any("foodz" in text for text in texts)
    assert not any("wine" in text for text in texts)


def test_an_aspect_that_given_labels_never_name_is_unknown_not_nil():
    given = Examples(["new", "NEW", CORPUS.validation.texts[0]], ("service",), [[1], [1], [2]])
    chosen = lessons.choose_given(given, CORPUS, None, seed=0)
    assert (chosen.texts, chosen.labels.tolist()) == (["new"], [[-1, 1]])
