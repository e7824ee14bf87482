"""From a file's bytes to rows and back. Nothing here knows about labels or models."""
