"""Make a preset from a folder of texts. Run it again to go on where it was stopped.

    python pretraining/make_preset.py TEXTS --out my-preset
    keras-lfm train comments.xlsx --preset my-preset

docs/pretraining.md explains the stages.
"""

import argparse
import os
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

from corpus import Corpus, read_corpus
from teachers import opinion_teacher, read_opinions, read_subjects

from keras_lfm.text import Vocabulary
from keras_lfm.text.presets import read_preset

_LONGEST_TEXT_TOKENS = 64


def shards_to_read(corpus: Corpus, vocabulary: Vocabulary, words: int) -> list[list[str]]:
    """List what the teachers read, with the texts of each source sorted by their length."""
    whole_words = [t for t in vocabulary.tokens if t.isascii() and t.isalpha() and len(t) > 2]
    shards = []
    for texts in corpus.readings(words, whole_words):
        by_length = sorted(zip(map(len, vocabulary.tokenizer.encode(texts)), texts, strict=True))
        shards.append([text for length, text in by_length if 0 < length <= _LONGEST_TEXT_TOKENS])
    return [shard for shard in shards if shard]
