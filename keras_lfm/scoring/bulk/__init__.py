"""Predictions for a file of any size: in batches, in flat memory, and resumed after a failure."""
