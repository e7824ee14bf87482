"""What keeps the server's memory bounded. docs/serving.md states each of these."""

MAX_BODY_BYTES = 4 * 1024 * 1024
"""Room for the longest text allowed, even if JSON spells each character in twelve bytes."""

MAX_NESTING = 16
MAX_REQUEST_TEXTS = 1_000

MAX_ANSWER_IDS = 2_000_000
"""The `tokenize` signature pads each text to the longest, so its answer can dwarf the request."""

MAX_BATCH_CHARACTERS = 50_000
"""A longer text has a batch to itself."""

MAX_QUEUED_TEXTS = 10_000
MAX_QUEUED_CHARACTERS = 16_000_000

SHUTDOWN_SECONDS = 30
"""How long requests in flight get after SIGTERM, so that a stalled client cannot hold the exit."""
