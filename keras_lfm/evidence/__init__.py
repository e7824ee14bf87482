"""Why a classifier gave its verdicts. Only `explainer` imports Keras."""

from keras_lfm.evidence.records import Evidence, Explanation, Phrase

__all__ = ["Evidence", "Explanation", "Phrase"]
