"""Training from the aspects' descriptions and unlabelled texts, with labels or without."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_lfm.classifier import AspectClassifier, ModelLike, as_classifier, as_examples
from keras_lfm.common.classes import NIL
from keras_lfm.common.messages import counted, listing, logger
from keras_lfm.data.examples import Examples, all_aspects
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.settings import Settings
from keras_lfm.text.segments import split_sentences
from keras_lfm.text.spelling import respell
from keras_lfm.training.guesses import THRESHOLD, Guesses
from keras_lfm.workflows.aspect_file import Aspects, read_descriptions
from keras_lfm.workflows.sampling import Texts, draw_sample

SAMPLE_SIZE = 30_000
FEWEST_SENTENCES = 100

# Matching is cheap, so a rare aspect is sought in far more sentences than are trained on.
_MATCHED_SENTENCES, _TRAINED_SENTENCES = 40_000, 3000
_LONGEST_SENTENCE = 250  # characters
_FEW_MATCHES = 5


def train_from_descriptions(
    aspects: Aspects,
    unlabelled: Texts,
    labelled: Any = None,
    *,
    validation: Any = None,
    start_from: "ModelLike | None" = None,
    options: ReadOptions | None = None,
    settings: Settings | None = None,
    verbose: bool = True,
    **changes: Any,
) -> AspectClassifier:
    """Train a classifier for English on what the aspects' descriptions say. It needs no network.

    Args:
        aspects: A TOML file of aspects, or a mapping from their names to their descriptions.
        unlabelled: A file of texts, a dataset's name, a DataFrame, or the texts themselves.
        labelled: Labels too, as for `AspectClassifier.fit`. They win as they grow in number.
        validation: As for `fit`, if there are labels.
        start_from: A classifier, or its folder, to which the new aspects are added.
        options: How to read `unlabelled`, where that is not detected.
        settings: The network and its training.
        verbose: Show a progress bar on standard error.
        **changes: Any field of `Settings`.
    """
    from keras_lfm.scoring.descriptions import match_descriptions

    classifier = AspectClassifier(settings, **changes)
    settings = classifier.settings
    descriptions, general = read_descriptions(aspects)
    if labelled is not None:
        examples = as_examples(labelled, "train")
    elif validation is None and settings.complaint_precision is None:
        examples = Examples([], (), np.zeros((0, 0), np.int8))
    else:
        raise SettingsError(
            "--validation and --complaint-precision need labels to train on. Add some, or leave "
            "those out and then give your labels to `keras-lfm evaluate` or `keras-lfm threshold`."
        )
    parent = None if start_from is None else as_classifier(start_from)
    names = all_aspects([[*descriptions], examples.aspects, parent.aspects if parent else ()])
    if len(names) < 2:
        raise DataError(
            "One aspect is too few: a description is told from the others. Also describe what "
            "else the texts speak of. `keras-lfm discover` drafts a list."
        )

    sample = draw_sample(unlabelled, SAMPLE_SIZE, settings.seed, options)
    sentences = english_sentences(sample.strings(0), sample.name)
    # An aspect without a description still keeps its sentences from the others.
    matches = match_descriptions(dict.fromkeys(names, "") | descriptions, general, sentences)
    guesses = Guesses(sentences, names, matches, descriptions, general)
    guesses = _varied(guesses.with_aspects([*descriptions]), settings.seed)
    return classifier.fit(
        examples, validation=validation, start_from=parent, guesses=guesses, verbose=verbose
    )


def english_sentences(texts: Sequence[str], source: str) -> list[str]:
    """Give the distinct sentences of the first English texts, if there are enough to learn from."""
    from keras_lfm.scoring.subjects import english_texts

    if not (english := english_texts(texts)):
        raise DataError(
            f"Most texts of {source} are not in English, and only English can be learned from "
            "descriptions. Have a sample labelled with `keras-lfm label`, and train on that."
        )
    sentences = list(dict.fromkeys(itertools.islice(_sentences(english), _MATCHED_SENTENCES)))
    if len(sentences) < FEWEST_SENTENCES:
        raise DataError(
            f"{source} has only {counted(len(sentences), 'different sentence')}, and learning "
            f"takes at least {FEWEST_SENTENCES}. Give more texts, and check --text-column."
        )
    return sentences


def _sentences(texts: Sequence[str]) -> Iterator[str]:
    for sentence in itertools.chain.from_iterable(split_sentences(respell(t)) for t in texts):
        is_long = len(sentence) > _LONGEST_SENTENCE
        yield from textwrap.wrap(sentence, _LONGEST_SENTENCE) if is_long else [sentence]


def _varied(guesses: Guesses, seed: int) -> Guesses:
    """Draw the sentences to train on, so that those on rare aspects are less rare."""
    mentions = 1 - guesses.probabilities[..., NIL]
    counts = (mentions >= THRESHOLD).sum(axis=0)
    logger.info("Matched the descriptions with %s.", counted(len(mentions), "sentence"))
    if rare := np.compress(counts < _FEW_MATCHES, guesses.aspects).tolist():
        logger.info(
            "Hardly any sentence fits %s. If people do write of it, describe it in their words.",
            listing(rare),
        )
    kinds = np.where(mentions.max(axis=1) >= THRESHOLD, 1 + mentions.argmax(axis=1), 0)
    lots = np.random.default_rng(seed).exponential(np.bincount(kinds)[kinds] ** 0.7)
    rows = np.argsort(lots)[:_TRAINED_SENTENCES]
    texts = [guesses.texts[row] for row in rows]
    return replace(guesses, texts=texts, probabilities=guesses.probabilities[rows])
