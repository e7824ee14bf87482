import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.utils.validation import check_is_fitted

from keras_lfm import AspectClassifier, DataError, SettingsError, predict_frame
from tests.tiny import TINY, tiny_texts_and_labels

TEXTS = ["the soup was burnt.", None, "our host was kind.", " ", np.nan]
INDEX = pd.Index([7, 7, 3, 2, 9], name="text")


@pytest.mark.parametrize(
    "data",
    [
        pd.Series(TEXTS, INDEX),
        pd.Series(TEXTS, INDEX, dtype="category"),
        pd.DataFrame({"stars": range(5), "review": TEXTS}, INDEX.rename("id")).convert_dtypes(),
    ],
)
def test_predictions_keep_the_index_and_missing_texts_give_empty_cells(classifier, data):
    result = predict_frame(classifier, data, probabilities=True)
    assert result.index.identical(data.index)
    verdicts = result[["pred_food", "pred_service"]].to_numpy().tolist()
    assert verdicts[0:3:2] == [["negative", None], [None, "positive"]]
    assert result.iloc[[1, 3, 4]].isna().all(axis=None)
    expected = classifier.predict_proba(TEXTS[0:3:2]).reshape(2, -1)
    assert_allclose(result.filter(like="prob_").iloc[[0, 2]], expected, atol=1e-4)


def test_a_frame_without_texts_has_the_same_columns_and_types(classifier):
    full, blank, empty = (
        predict_frame(classifier, pd.Series(texts), probabilities=True, explain=True)
        for texts in (TEXTS, [np.nan], [])
    )
    assert full.dtypes.to_dict() == blank.dtypes.to_dict() == empty.dtypes.to_dict()
    assert "burnt" in full["pred_evidence"][0]


def test_the_column_of_texts_is_never_a_guess_between_two(classifier):
    frame = pd.DataFrame({"first": ["the soup was burnt."], "second": ["our host was kind."]})
    with pytest.raises(DataError, match=r"first.*second"):
        predict_frame(classifier, frame)
    assert predict_frame(classifier, frame, text_column="second")["pred_service"][0] == "positive"
    with pytest.raises(DataError, match="Series or DataFrame"):
        predict_frame(classifier, TEXTS)


def test_a_clone_has_the_settings_and_none_of_the_training(classifier):
    copy = clone(classifier)
    assert copy.get_params() == classifier.get_params()
    # Training fills in what the settings leave open.
    assert copy.settings.settled(num_kernels=8, context=False) == classifier.settings
    check_is_fitted(classifier)
    with pytest.raises(NotFittedError):
        check_is_fitted(copy)
    assert repr(AspectClassifier().set_params(seed=3)) == "AspectClassifier(seed=3)"
    with pytest.raises(SettingsError, match="Did you mean dropout"):
        copy.set_params(dropuot=0.1)


def test_scikit_learn_cross_validates_and_searches():
    texts, labels = tiny_texts_and_labels()
    settings = {**TINY, "epochs": 4, "batch_size": 8, "weight_decay": 0.3}
    split = [next(KFold(4, shuffle=True, random_state=0).split(texts))]
    search = GridSearchCV(
        AspectClassifier(**settings),
        {"learning_rate": np.array([1e-6, 0.02])},
        cv=split,
        refit=False,
    )
    search.fit(texts, labels, verbose=False)
    assert search.best_params_ == {"learning_rate": 0.02}

    best = AspectClassifier(**settings, **search.best_params_)
    scores = cross_val_score(best, pd.Series(texts), pd.DataFrame(labels), cv=split)
    assert scores.tolist() == [pytest.approx(search.best_score_)]
