"""Whole jobs on top of the classifier. Whatever a command does, one function here does too."""
