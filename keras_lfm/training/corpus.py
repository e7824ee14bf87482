"""All that training needs of the data, and what it starts from, prepared once for many runs."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_lfm.common.classes import UNKNOWN
from keras_lfm.common.messages import logger
from keras_lfm.data.examples import Examples, all_aspects
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.errors import SettingsError
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import Trained
from keras_lfm.text import Vocabulary, load_vocabulary
from keras_lfm.text.languages import foreignness_for_training
from keras_lfm.text.presets import ENGLISH_PRESET, Preset, read_preset
from keras_lfm.text.segments import ESSENTIAL_MARKS
from keras_lfm.text.sources import is_english
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.guesses import ENOUGH_LABELS, Guesses
from keras_lfm.training.split import learnable, split_examples
from keras_lfm.training.targets import Targets, as_targets

# The parent's own answer keeps this share of a labelled cell, for the texts that are not here.
_PARENT_SHARE = 0.25
_LONGEST_NOISE = 12


@dataclass(frozen=True, eq=False)
class Corpus:
    """Training and validation examples, their vocabulary and token ids, and a starting point.

    Attributes:
        is_held_out: The validation texts were taken from the training data, not given.
        preset: The pretrained kernels that go with the vocabulary, if any.
        parent: The classifier that training goes on from, if any.
        parent_answers: Its probabilities for the training and then the validation texts.
        guesses: More texts to train on, with guesses for labels. There may then be no examples.
    """

    train: Examples
    validation: Examples
    vocabulary: Vocabulary
    is_held_out: bool = False
    preset: Preset | None = None
    parent: Trained | None = None
    parent_answers: Targets | None = None
    guesses: Guesses | None = None

    @property
    def is_pretrained(self) -> bool:
        return bool(self.preset or self.parent)

    @cached_property
    def train_ids(self) -> list[Ids]:
        return self.vocabulary.tokenizer.encode(self.train.texts)

    @cached_property
    def validation_ids(self) -> list[Ids]:
        return self.vocabulary.tokenizer.encode(self.validation.texts)

    @cached_property
    def guess_ids(self) -> list[Ids]:
        return self.vocabulary.tokenizer.encode(self.guesses.texts) if self.guesses else []

    @cached_property
    def foreignness(self) -> NDArray[np.int32] | None:
        """The tokens' scores by which the network leaves other languages unread, if it should."""
        if self.parent and self.parent.model.get_layer("segments").foreignness is None:
            return None
        sequences = [*self.train_ids, *self.validation_ids, *self.guess_ids]
        return foreignness_for_training(self.vocabulary.tokens, sequences)

    @cached_property
    def targets(self) -> Targets:
        """What to train towards, for the training and then the validation texts."""
        aspects = len(self.train.aspects)
        targets = as_targets(np.vstack([self.train.labels, self.validation.labels[:, :aspects]]))
        if self.parent_answers is not None:
            own = targets[:, : self.parent_answers.shape[1]]
            own *= 1 - _PARENT_SHARE
            own += (1 - own.sum(axis=-1, keepdims=True)) * self.parent_answers
        return targets

    @cached_property
    def noise(self) -> list[Ids]:
        """Runs of random tokens. Labelled nil, they teach silence on what is unlike any review."""
        rng, size = np.random.default_rng(0), len(self.vocabulary.tokens)
        count = len(self.train) + len(self.validation) + len(self.guess_ids)
        return [rng.integers(1, size, n, np.int32) for n in rng.integers(1, _LONGEST_NOISE, count)]

    @cached_property
    def guess_weights(self) -> NDArray[np.float32]:
        """For each aspect, what a guess counts beside a label."""
        labels = self.train.labels
        return self.guesses.weights(labels) if self.guesses else np.zeros(labels.shape[1], "f")

    @cached_property
    def mostly_guessed(self) -> NDArray[np.bool_]:
        """For each aspect, whether it has guesses, and too few labels to choose a threshold on."""
        return (self.guess_weights > 0) & ((self.train.labels != UNKNOWN).sum(0) < ENOUGH_LABELS)

    @cached_property
    def inherited(self) -> NDArray[np.bool_]:
        """For each aspect, whether only the parent knows it."""
        is_parents = np.arange(len(self.train.aspects)) < (
            len(self.parent.metadata.aspects) if self.parent else 0
        )
        return is_parents & (self.train.labels == UNKNOWN).all(axis=0)

    @property
    def inherited_complaint_thresholds(self) -> tuple[float, ...] | None:
        """The parent's thresholds for complaints, if it has any. New aspects get the strictest."""
        if not self.parent or not (own := self.parent.metadata.complaint_thresholds):
            return None
        return own + (max(own),) * (len(self.train.aspects) - len(own))

    @cached_property
    def digest(self) -> str:
        """Changes with any text, label or word vector."""
        parts = [
            (part.texts, part.aspects, part.labels.tolist())
            for part in (self.train, self.validation)
        ]
        digest = hashlib.sha256(json.dumps([parts, self.vocabulary.tokens]).encode())
        if self.vocabulary.vectors is not None:
            digest.update(self.vocabulary.vectors.tobytes())
        return digest.hexdigest()


def prepare_corpus(
    examples: Examples,
    validation: Examples | None,
    settings: Settings,
    guesses: Guesses | None = None,
) -> Corpus:
    """Split `examples` unless `validation` is given, and load the preset or the word vectors."""
    examples = learnable(examples, described=guesses.aspects if guesses else ())
    if guesses:
        examples = _widened(examples, all_aspects([guesses.aspects, examples.aspects]))
        guesses = guesses.with_aspects(examples.aspects)
    train, held_out = _split(examples, validation, settings, guesses)
    texts = train.texts + guesses.texts if guesses else train.texts
    preset = _choose_preset(settings, texts)
    vocabulary = preset.vocabulary if preset else load_vocabulary(settings.embeddings, texts)
    if settings.segments:
        vocabulary = vocabulary.with_tokens(ESSENTIAL_MARKS)
    return Corpus(train, held_out, vocabulary, validation is None, preset, guesses=guesses)


def prepare_sequel(
    parent: Trained,
    predict: Callable[[Sequence[str]], Targets],
    examples: Examples,
    validation: Examples | None,
    settings: Settings,
    guesses: Guesses | None = None,
) -> Corpus:
    """Prepare to go on from `parent`, whose probabilities `predict` gives."""
    old, described = parent.metadata.aspects, guesses.aspects if guesses else ()
    examples = learnable(examples, old, described)
    examples = _widened(examples, all_aspects([old, described, examples.aspects]))
    if guesses:
        has_learned = [name not in parent.metadata.guessed_aspects for name in old]
        guesses = guesses.with_aspects(examples.aspects)
        guesses = guesses.overruled(predict(guesses.texts), has_learned)
    given = None if validation is None else replace(validation, unlisted=UNKNOWN)
    train, held_out = _split(examples, given, settings, guesses, parent.fingerprints)
    seen = np.isin(fingerprint(held_out.texts), parent.fingerprints)
    if (held_out.labels[seen, : len(parent.metadata.aspects)] != UNKNOWN).any():
        logger.warning(
            "The first model saw %d of the %d validation texts, so their scores run high.",
            seen.sum(),
            len(seen),
        )
    if parent.metadata.complaint_thresholds and settings.complaint_precision is None:
        logger.info("The complaint thresholds are kept. --complaint-precision chooses new ones.")
    tokenizer = parent.tokenizer
    vectors = parent.model.get_layer("embedding").embeddings.numpy()
    vocabulary = Vocabulary(
        parent.metadata.vocabulary, tokenizer.tokens, tokenizer.splitter, vectors
    )
    answers = predict([*train.texts, *held_out.texts])
    return Corpus(train, held_out, vocabulary, validation is None, None, parent, answers, guesses)


def _widened(examples: Examples, aspects: Sequence[str]) -> Examples:
    """Labels for some aspects say nothing of the others."""
    return replace(examples, unlisted=UNKNOWN).with_aspects(aspects)


def _split(
    examples: Examples,
    validation: Examples | None,
    settings: Settings,
    guesses: Guesses | None,
    seen: ArrayLike = (),
) -> tuple[Examples, Examples]:
    if guesses and not len(examples):
        return examples, examples
    if guesses and validation is not None:
        validation = replace(validation, unlisted=UNKNOWN)
    fraction, seed = settings.validation_fraction, settings.seed
    return split_examples(examples, validation, fraction=fraction, seed=seed, seen=seen)


def _choose_preset(settings: Settings, texts: Sequence[str]) -> Preset | None:
    if settings.preset == "none":
        return None
    if settings.embeddings != "auto":
        if settings.preset != "auto":
            raise SettingsError(
                "A preset's kernels fit only its own word vectors. Leave out preset or embeddings."
            )
        logger.info("No preset is used, since its kernels fit only its own word vectors.")
        return None
    if settings.preset == "auto" and not is_english(texts):
        logger.info("No preset is used, since the texts are not in English.")
        return None
    preset = read_preset(ENGLISH_PRESET if settings.preset == "auto" else settings.preset)
    logger.info("Starting from the preset %s.", preset.vocabulary.name)
    return preset
