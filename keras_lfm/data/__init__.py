"""Labelled texts, and the readers that make them. Nothing here imports Keras."""
