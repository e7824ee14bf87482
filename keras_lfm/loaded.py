# SHIM
from keras_lfm.runner import PRECISIONS

__all__ = ["PRECISIONS"]
