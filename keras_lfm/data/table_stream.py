# SHIM
from keras_lfm.files.table import TableStream, holds_only_texts

__all__ = ["TableStream", "holds_only_texts"]
