# SHIM
from keras_lfm.scoring.explanations import Evidence, Explanation, Phrase

__all__ = ["Evidence", "Explanation", "Phrase"]
