# SHIM
from keras_lfm.files.table import Table, cell_text

__all__ = ["Table", "cell_text"]
