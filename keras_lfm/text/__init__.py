"""From raw text to token ids, and the word vectors of those ids. Nothing here imports Keras."""

from keras_lfm.text.presets import read_preset
from keras_lfm.text.segments import token_roles
from keras_lfm.text.sources import load_vocabulary
from keras_lfm.text.tokenizer import Tokenizer
from keras_lfm.text.vocabulary import Vocabulary

__all__ = ["Tokenizer", "Vocabulary", "load_vocabulary", "read_preset", "token_roles"]
