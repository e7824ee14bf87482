# SHIM
from keras_lfm.data.counts import FEW_LABELS, count_labels

__all__ = ["FEW_LABELS", "count_labels"]
