from itertools import product

import numpy as np
import pytest

from tests.reports.support import write_csv


def test_a_requested_precision_is_saved_and_applied(classifier, saved_classifier, answer, refusal):
    words = ["pizza", "soup", "crème"], ["bland", "burnt"], ["monday", "friday", "foot"], "!?.,"
    texts = ["on {2}{3} the {0} was {1}".format(*each) for each in product(*words)]
    # Only the surer half of the model's complaints are right.
    sureness = classifier.predict_proba(texts)[:, classifier.aspects.index("food"), 2]
    labels = np.where(sureness > np.median(sureness), "negative", "nil")
    write_csv("data.csv", [["text", "food"], *zip(texts, labels, strict=True)])

    command = ["threshold", str(saved_classifier), "data.csv", "--out=strict"]
    choice = answer(*command, "--complaint-precision=0.8")
    for model, ending in [(saved_classifier, "_before"), ("strict", "")]:
        scores = answer("evaluate", model, "data.csv")["polarities"]["negative"]
        for name in ("precision", "recall"):
            assert scores[name] == pytest.approx(choice[name + ending])
    assert choice["precision_before"] < 0.8 <= choice["precision"]
    assert "--overwrite" in refusal(*command, "--complaint-precision=0.8")
    assert "Ask for less" in refusal(*command, "--complaint-precision=0.999", "--overwrite")
    assert "below 1" in refusal(*command, "--complaint-precision=80")
