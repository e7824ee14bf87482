"""The four classes that a text can have for an aspect, in the order of the model's outputs."""

CLASSES = ("nil", "positive", "negative", "neutral")
NIL, POSITIVE, NEGATIVE, NEUTRAL = range(len(CLASSES))

UNKNOWN = -1
"""The label of a cell that adds nothing to the loss or to a metric."""
