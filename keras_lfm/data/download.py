# SHIM
from keras_lfm.files.download import cache_folder, download

__all__ = ["cache_folder", "download"]
