# SHIM
from keras_lfm.storage.folder import check_model_folder as check_target

__all__ = ["check_target"]
