"""Aspect-based sentiment with Local Featuring Modeling, on Keras 3."""
