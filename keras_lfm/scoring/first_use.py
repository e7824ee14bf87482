"""The lock around imports and compilation on first use, for which a fork waits.

A child has only the thread that forked. A lock that another thread held then, be it Python's for
an import or Numba's for its compiler, would never be released in it.
"""

import concurrent.futures.thread  # noqa: F401
import os
import threading

import filelock  # noqa: F401

FIRST_USE = threading.RLock()

# The last to register is the first to be called. The two modules above, and `logging` with them,
# lock themselves for a fork too, and must stay usable by the thread that this waits for.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=FIRST_USE.acquire,
        after_in_parent=FIRST_USE.release,
        after_in_child=FIRST_USE.release,
    )
