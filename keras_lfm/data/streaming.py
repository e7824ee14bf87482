# SHIM
from keras_lfm.data.reading import TextStream, open_texts, stream_texts

__all__ = ["TextStream", "open_texts", "stream_texts"]
