"""Whole networks, put together from the layers."""

from keras_lfm.models.build import build_model, chunk_weights_model

__all__ = ["build_model", "chunk_weights_model"]
