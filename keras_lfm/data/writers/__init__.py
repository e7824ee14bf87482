"""From batches of rows to a file's bytes, one format a file.

A writer is given at least one batch, which may have no rows.
"""
