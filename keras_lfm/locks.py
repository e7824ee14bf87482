# SHIM
from keras_lfm.files.atomic import take_lock

__all__ = ["take_lock"]
