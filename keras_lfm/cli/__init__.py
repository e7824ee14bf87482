"""The `keras-lfm` program: one command a file."""
