"""Which vocabulary the `embeddings` setting means."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from keras_lfm.common.messages import logger
from keras_lfm.text.learned import learn_vocabulary
from keras_lfm.text.multilingual import reduce_vocabulary
from keras_lfm.text.presets import ENGLISH_PRESET, read_preset
from keras_lfm.text.tokenizer import UNKNOWN_TOKEN, WordSplitter
from keras_lfm.text.transformer_vectors import read_transformer
from keras_lfm.text.vocabulary import Vocabulary
from keras_lfm.text.word_vectors import read_word_vectors

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "google-bert/bert-base-multilingual-cased"

# English reviews reach about 0.9; Spanish, German or Vietnamese, under 0.5.
_LEAST_WHOLE_SHARE = 0.7
_MOST_UNKNOWN_SHARE = 0.2


def load_vocabulary(source: str, texts: Sequence[str]) -> Vocabulary:
    """The vocabulary for training on `texts`.

    Args:
        source: "auto", "none", a model's name on the Hugging Face hub, a model's folder, or a
            text file of word vectors.
        texts: The training texts.
    """
    word_counts = _count_words(texts)
    if source == "auto":
        return _best_fit(word_counts)
    if source == "none":
        return learn_vocabulary(word_counts)
    vocabulary = _read(source, word_counts)
    if (unknown := coverage(vocabulary, word_counts)[1]) > _MOST_UNKNOWN_SHARE:
        logger.warning(
            "%s cannot read %.0f%% of the texts' letters. Vectors of their language, or "
            "--embeddings auto, should do better.",
            vocabulary.name,
            100 * unknown,
        )
    return vocabulary


def is_english(texts: Sequence[str]) -> bool:
    """Tell, without a network, whether an English vocabulary knows most words of `texts`."""
    english = read_preset(ENGLISH_PRESET).vocabulary
    return coverage(english, _count_words(texts))[0] >= _LEAST_WHOLE_SHARE


def coverage(vocabulary: Vocabulary, word_counts: Counter[str]) -> tuple[float, float]:
    """The shares of letters that are in words of one known token, and in unreadable words."""
    letters = {word: sum(map(str.isalpha, word)) * count for word, count in word_counts.items()}
    unknown_id = vocabulary.tokens.index(UNKNOWN_TOKEN)
    whole = unknown = 0
    for count, ids in zip(letters.values(), vocabulary.tokenizer.encode([*letters]), strict=True):
        if unknown_id in ids:
            unknown += count
        elif len(ids) == 1:
            whole += count
    total = sum(letters.values())
    return (whole / total, unknown / total) if total else (1.0, 0.0)


def _count_words(texts: Sequence[str]) -> Counter[str]:
    splitter = WordSplitter()
    return Counter(word for text in texts for word in splitter(text))


def _best_fit(word_counts: Counter[str]) -> Vocabulary:
    english = _from_hub(ENGLISH)
    whole, _ = coverage(english, word_counts)
    if whole >= _LEAST_WHOLE_SHARE:
        logger.info("Word vectors: %s (English).", ENGLISH)
        return english
    logger.info("English word vectors know the words of only %.0f%% of the text.", 100 * whole)
    multilingual = reduce_vocabulary(_from_hub(MULTILINGUAL), word_counts)
    if coverage(multilingual, word_counts)[1] <= _MOST_UNKNOWN_SHARE:
        tokens = len(multilingual.tokens)
        logger.info("Word vectors: %s, reduced to %s tokens.", MULTILINGUAL, f"{tokens:,}")
        return multilingual
    logger.info("Word vectors: learned from the texts, which %s cannot read.", MULTILINGUAL)
    return learn_vocabulary(word_counts)


def _read(source: str, word_counts: Counter[str]) -> Vocabulary:
    path = Path(source).expanduser()
    if path.is_dir():
        files = {file.name: file for file in path.iterdir()}
        return read_transformer(path.resolve().name, files.get)
    if path.exists():
        return read_word_vectors(path, word_counts.keys())
    return _from_hub(source)


def _from_hub(name: str) -> Vocabulary:
    from keras_lfm.text import hub

    return read_transformer(name, partial(hub.fetch, name))
