"""All that training needs of the data, prepared once for any number of runs."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from keras_lfm.data.examples import Examples
from keras_lfm.settings import Settings
from keras_lfm.text import Vocabulary, load_vocabulary
from keras_lfm.text.segments import ESSENTIAL_MARKS
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.split import split_examples


@dataclass(frozen=True, eq=False)
class Corpus:
    """Training and validation examples, the vocabulary chosen for them, and their token ids.

    `is_held_out` says that the validation texts were taken from the training data, not given.
    """

    train: Examples
    validation: Examples
    vocabulary: Vocabulary
    is_held_out: bool = False

    @cached_property
    def train_ids(self) -> list[Ids]:
        return self.vocabulary.tokenizer.encode(self.train.texts)

    @cached_property
    def validation_ids(self) -> list[Ids]:
        return self.vocabulary.tokenizer.encode(self.validation.texts)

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


def prepare_corpus(examples: Examples, validation: Examples | None, settings: Settings) -> Corpus:
    """Split `examples` unless `validation` is given, and load the word vectors."""
    is_held_out = validation is None
    train, validation = split_examples(
        examples, validation, fraction=settings.validation_fraction, seed=settings.seed
    )
    vocabulary = load_vocabulary(settings.embeddings, train.texts)
    if settings.segments:
        vocabulary = vocabulary.with_tokens(ESSENTIAL_MARKS)
    return Corpus(train, validation, vocabulary, is_held_out)
