"""Keeps Keras from importing TensorFlow while it runs on JAX or torch."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_tensorflow_probe() -> Iterator[None]:
    """Wrap building, saving and opening a model, which otherwise cost a TensorFlow import.

    Keras imports it, if installed, only to ask whether a shape is a `tf.TensorShape`, and has no
    public switch. Hiding the module instead would make Keras deny it to the user's own code for
    good. So this answers Keras's private question for a moment, and does nothing if that moves.
    """
    probe = getattr(sys.modules.get("keras.src.utils.module_utils"), "tensorflow", None)
    state = getattr(probe, "__dict__", {})
    if "tensorflow" in sys.modules or state.get("_available", True) is not None:
        yield
        return
    state["_available"] = False
    try:
        yield
    finally:
        state["_available"] = None
