"""Untrained classifiers: an export must follow any weights, and training takes seconds."""

from dataclasses import replace

import keras_lfm
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.models.build import silent_on_nothing
from keras_lfm.storage.folder import Trained


def untrained(classifier, tokenizer=None, foreignness=None, **settings):
    tokenizer = tokenizer or classifier.tokenizer
    settings = {"num_kernels": 4, "num_chunks": 2, "embedding_dim": 8, **settings}
    if settings.get("segments"):
        settings["tokenizer"] = tokenizer
    model = keras_lfm.build_model(tokenizer.size, 3, seed=0, **settings)
    if foreignness is not None:
        model = silent_on_nothing(model, tokenizer, foreignness)
    # Larger weights than the first ones, so that texts differ by far more than the tolerance.
    for weight in model.trainable_weights:
        if "bias" not in weight.name:
            weight.assign((10 if weight.name == "embeddings" else 4) * weight.numpy())
    metadata = replace(
        classifier._trained.metadata, aspects=("food", "décor", "値段"), thresholds=(0.2, 0.3, 0.5)
    )
    return Trained(model, tokenizer, metadata, fingerprint([]))
