import numpy as np
import pytest

from keras_lfm import DataError, Examples, SettingsError
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.settings import Settings
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.split import learnable, split_examples
from tests.tiny import tiny_examples


def examples(texts, labels=None, aspects=("food",)):
    return Examples(texts, aspects, np.ones((len(texts), 1)) if labels is None else labels)


def split(data, validation=None, seed=0):
    return split_examples(data, validation, fraction=0.25, seed=seed)


def test_no_text_is_on_both_sides_even_respelled():
    texts = [form.format(n) for form in ("dish {}", "DISH  {} ") for n in range(40)]
    train, validation = split(examples(texts))
    assert (len(train), len(validation)) == (30, 10)
    assert sorted(train.texts + validation.texts) == sorted(texts[:40])


def test_the_seed_fixes_the_split():
    data = examples([f"dish {n}" for n in range(40)])
    assert split(data, seed=1)[1].texts == split(data, seed=1)[1].texts != split(data)[1].texts


@pytest.mark.parametrize("seed", range(10))
def test_an_aspects_only_mention_is_trained_on(seed):
    data = examples(list("abcd"), [[1, 0], [1, 2], [1, 0], [1, 0]], ("food", "view"))
    assert "b" in split(data, seed=seed)[0].texts


def test_given_validation_texts_leave_the_training_set(capsys):
    given = examples(["B", "c"], [[2, 1], [0, 3]], ("view", "FOOD"))
    train, validation = split(examples(["a", "b"]), given)
    assert train.texts == ["a"]
    assert (validation.aspects, validation.labels.tolist()) == (("food", "view"), [[1, 2], [3, 0]])
    notices = capsys.readouterr().err
    assert "Left 1 texts out" in notices
    assert "view" in notices.partition("no such aspect")[2]


def test_repeats_that_disagree_and_unlabelled_texts_are_counted(capsys):
    train, validation = split(examples(list("aabc"), [[1], [2], [1], [1]]))
    assert sorted(train.texts + validation.texts) == ["b", "c"]
    notices = capsys.readouterr().err
    assert "1 labels disagreed" in notices
    assert "Left out 1 texts" in notices
    assert "only 1 opinions" in notices


@pytest.mark.parametrize(
    ("data", "validation", "message"),
    [
        (examples([]), None, "too few"),
        (examples(["a", "A"]), None, "too few"),
        (examples(["a", "b"], [[0], [0]]), None, "nothing to learn"),
        (examples(["a"]), examples(["a"]), "Every training text is also a validation text"),
        (examples(["a"]), examples(["b"], aspects=("view",)), "same aspect names"),
        (examples(["a"]), examples(["b"], [[-1]]), "validation texts have no known label"),
    ],
)
def test_data_that_cannot_be_split_is_refused(data, validation, message):
    with pytest.raises(DataError, match=message):
        split(data, validation)


def test_an_aspect_without_labels_is_not_guessed_at():
    examples = Examples(list("abc"), ("food", "view"), [[1, -1], [0, -1], [2, -1]])
    assert prepare_corpus(examples, None, Settings(embeddings="none")).train.aspects == ("food",)


def test_an_aspect_that_is_labelled_only_where_it_is_mentioned_is_refused():
    examples = Examples(list("abc"), ("overall", "view"), [[1, 1], [1, -1], [2, -1]])
    with pytest.raises(DataError, match="Only texts that mention 'view' have"):
        learnable(examples)
    assert learnable(examples, known=["View"]) is examples


def test_texts_that_a_first_model_saw_are_not_held_out():
    texts = [f"soup {number}" for number in range(1000)]
    examples, seen = Examples(texts, ("food",), [[1]] * 1000), fingerprint(texts[:900])
    train, held_out = split_examples(examples, None, fraction=0.1, seed=0, seen=seen)
    assert (len(train), len(held_out)) == (950, 50)
    assert set(held_out.texts) < set(texts[900:])


def test_a_preset_that_was_asked_for_is_not_passed_over():
    with pytest.raises(SettingsError, match="Leave out preset or embeddings"):
        prepare_corpus(tiny_examples(), None, Settings(preset="english", embeddings="none"))
